//! The results of conditions, as plans and states record them.

use std::collections::BTreeMap;

use tfacc_value::Json;

use crate::address::{Key, ModulePath, Target};

/// From best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Status {
    #[default]
    Pass,
    Unknown,
    Fail,
    Error,
}

impl Status {
    fn name(self) -> &'static str {
        ["pass", "unknown", "fail", "error"][self as usize]
    }
}

#[derive(Clone, Debug, Default)]
struct Verdict {
    status: Status,
    messages: Vec<String>,
}

/// Something that has conditions.
#[derive(Clone, Debug)]
pub(crate) struct Checked {
    /// `resource`, `output`, `check` or `var`.
    pub kind: &'static str,
    pub module: ModulePath,
    /// Its address within the module, without the key.
    pub name: String,
    pub key: Key,
}

#[derive(Clone, Debug, Default)]
struct Declared {
    /// Whether its instances are known, so that having none is a pass.
    reached: bool,
    objects: BTreeMap<String, Verdict>,
}

/// By kind and address in the configuration.
#[derive(Clone, Debug, Default)]
pub(crate) struct Checks(BTreeMap<(String, String), Declared>);

impl Checks {
    fn entry(&mut self, Checked { kind, module, name, .. }: &Checked) -> &mut Declared {
        self.0.entry(((*kind).to_owned(), module.without_keys().qualify(name))).or_default()
    }

    pub fn declare(&mut self, checked: &Checked, reached: bool) {
        self.entry(checked).reached = reached;
    }

    pub fn record(&mut self, checked: &Checked, status: Status, message: Option<String>) {
        let Checked { module, name, key, .. } = checked;
        let verdict =
            self.entry(checked).objects.entry(module.qualify(format_args!("{name}{key}"))).or_default();
        verdict.status = verdict.status.max(status);
        verdict.messages.extend(message);
    }

    /// Adds the results of `earlier` for what has not been checked again.
    pub fn fill_from(&mut self, earlier: &Self) {
        for (address, Declared { reached, objects }) in &earlier.0 {
            let own = self.0.entry(address.clone()).or_default();
            own.reached |= reached;
            objects.iter().for_each(|(object, verdict)| {
                _ = own.objects.entry(object.clone()).or_insert_with(|| verdict.clone())
            });
        }
    }

    fn each(&self) -> impl Iterator<Item = (&str, &str, Status, &BTreeMap<String, Verdict>)> {
        self.0.iter().map(|((kind, address), Declared { reached, objects })| {
            let without_objects = if *reached { Status::Pass } else { Status::Unknown };
            (
                kind.as_str(),
                address.as_str(),
                objects.values().map(|verdict| verdict.status).max().unwrap_or(without_objects),
                objects,
            )
        })
    }

    pub fn to_stored(&self) -> Json {
        let object = |(address, verdict): (&String, &Verdict)| {
            let messages = verdict.messages.iter().map(|message| Json::from(message.as_str())).collect();
            let messages = (!verdict.messages.is_empty()).then_some(("failure_messages", messages));
            Json::object(
                [("object_addr", address.as_str().into()), ("status", verdict.status.name().into())]
                    .into_iter()
                    .chain(messages),
            )
        };
        let results = self.each().map(|(kind, address, status, objects)| {
            let objects = if objects.is_empty() { Json::Null } else { objects.iter().map(object).collect() };
            Json::object([
                ("object_kind", kind.into()),
                ("config_addr", address.into()),
                ("status", status.name().into()),
                ("objects", objects),
            ])
        });
        if self.0.is_empty() { Json::Null } else { results.collect() }
    }

    pub fn from_stored(json: &Json) -> Self {
        let text = |json: &Json| json.as_str().unwrap_or_default().to_owned();
        let object = |object: &Json| {
            let status = [Status::Pass, Status::Fail, Status::Error]
                .into_iter()
                .find(|status| object["status"].as_str() == Some(status.name()));
            let messages = object["failure_messages"].items().iter().map(text).collect();
            (text(&object["object_addr"]), Verdict { status: status.unwrap_or(Status::Unknown), messages })
        };
        let result = |result: &Json| {
            (
                (text(&result["object_kind"]), text(&result["config_addr"])),
                Declared {
                    reached: result["status"].as_str() != Some("unknown"),
                    objects: result["objects"].items().iter().map(object).collect(),
                },
            )
        };
        Self(json.items().iter().map(result).collect())
    }

    /// The `checks` member of `terraform show -json`, if there is one.
    pub fn to_shown(&self) -> Option<Json> {
        let instance = |(address, verdict): (&String, &Verdict)| {
            let problems = verdict
                .messages
                .iter()
                .map(|message| Json::object([("message", message.as_str().into())]))
                .collect();
            let problems = (!verdict.messages.is_empty()).then_some(("problems", problems));
            Json::object(
                [("address", shown_address(address, None)), ("status", verdict.status.name().into())]
                    .into_iter()
                    .chain(problems),
            )
        };
        let results = self.each().map(|(kind, address, status, objects)| {
            let instances =
                (!objects.is_empty()).then(|| ("instances", objects.iter().map(instance).collect()));
            Json::object(
                [("address", shown_address(address, Some(kind))), ("status", status.name().into())]
                    .into_iter()
                    .chain(instances),
            )
        });
        (!self.0.is_empty()).then(|| results.collect())
    }
}

/// The parts of an address: with a kind, of one in the configuration; without, of an instance.
fn shown_address(address: &str, kind: Option<&str>) -> Json {
    let mut members = vec![("to_display", Json::from(address))];
    // `output.a`, `check.a` and `var.a` have the form of a resource's address.
    if let Ok(Target { module, resource: Some((name, key)) }) = Target::parse(address) {
        members.extend((!module.is_root()).then(|| ("module", module.to_string().into())));
        members.extend(key.to_json().map(|key| ("instance_key", key)));
        members
            .extend(kind.map(|kind| ("kind", if kind == "output" { "output_value" } else { kind }.into())));
        members.extend(kind.map(|_| ("name", (*name.name).into())));
        if kind == Some("resource") {
            members.extend([("mode", name.mode.name().into()), ("type", (*name.kind).into())]);
        }
    }
    Json::object(members)
}
