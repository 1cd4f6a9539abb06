//! Terraform's state file, version 4, as far as the harness reads or edits it. Both engines write it.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use tfacc_value::{Json, quote};

use super::run_dir::write_json;

#[derive(Clone, Default)]
pub(crate) struct StateFile(Json);

/// One object in the state, with the resource that it belongs to.
#[derive(Clone, Copy)]
pub(crate) struct Stored<'a> {
    pub resource: &'a Json,
    pub instance: &'a Json,
}

impl<'a> Stored<'a> {
    pub fn is_managed(&self) -> bool {
        self.resource["mode"].as_str() == Some("managed")
    }

    pub fn address(&self) -> String {
        let text = |name: &str| self.resource[name].as_str();
        let parts = [text("module"), text("mode").filter(|mode| *mode == "data"), text("type"), text("name")];
        let resource = parts.into_iter().flatten().collect::<Vec<_>>().join(".");
        match &self.instance["index_key"] {
            Json::Null => resource,
            Json::String(key) => format!("{resource}[{}]", quote(key)),
            index => format!("{resource}[{index}]"),
        }
    }

    /// The provider's source address, out of `provider["registry/namespace/name"].alias`.
    pub fn provider(&self) -> Option<&'a str> {
        let configuration = self.resource["provider"].as_str().or(self.instance["provider"].as_str())?;
        configuration.split_once("provider[\"")?.1.split('"').next()
    }
}

impl StateFile {
    /// A missing or empty file is an empty state.
    pub fn read(path: &Path) -> Result<Self, String> {
        let unreadable =
            |why: &dyn ToString| format!("cannot read the state {}: {}", path.display(), why.to_string());
        let bytes = match std::fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            read => read.map_err(|error| unreadable(&error))?,
        };
        if bytes.trim_ascii().is_empty() {
            return Ok(Self::default());
        }
        if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") {
            return Err(unreadable(&"it is UTF-16; save it as UTF-8"));
        }
        let json = Json::from_slice(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&bytes))
            .map_err(|e| unreadable(&e))?;
        if json["version"].as_i64() != Some(4) {
            return Err(unreadable(&"it is not a state file of version 4"));
        }
        Ok(Self(json))
    }

    pub fn write(&self, path: &Path) -> Result<(), String> {
        let written = if self.0.is_null() { std::fs::write(path, "") } else { write_json(path, &self.0) };
        written.map_err(|error| format!("cannot write the state {}: {error}", path.display()))
    }

    pub fn objects(&self) -> impl Iterator<Item = Stored<'_>> {
        let resources = self.0["resources"].items().iter();
        resources.flat_map(|resource| {
            resource["instances"].items().iter().map(move |instance| Stored { resource, instance })
        })
    }

    pub fn managed_addresses(&self) -> Vec<String> {
        let name = |stored: Stored| match stored.instance["deposed"].as_str() {
            Some(key) => format!("{} (deposed {key})", stored.address()),
            None => stored.address(),
        };
        self.objects().filter(Stored::is_managed).map(name).collect()
    }

    /// A rough form of what `show -json` gives, for when no engine can give the true one.
    pub fn shown(&self) -> Json {
        let resource = |stored: Stored| {
            let paths = stored.instance["sensitive_attributes"].items().iter();
            let sensitive = paths.filter_map(|path| Some((path[0]["value"].as_str()?, true.into())));
            let copied = ["mode", "type", "name"].map(|name| (name, stored.resource[name].clone()));
            let own = [
                ("address", stored.address().into()),
                ("values", stored.instance["attributes"].clone()),
                ("sensitive_values", Json::object(sensitive)),
            ];
            Json::object(copied.into_iter().chain(own))
        };
        let resources: Json =
            self.objects().filter(|stored| stored.instance["deposed"].is_null()).map(resource).collect();
        let outputs = self.0["outputs"]
            .members()
            .iter()
            .map(|(name, output)| (name, with(output, "sensitive", output["sensitive"].is_true().into())));
        let values =
            [("outputs", Json::object(outputs)), ("root_module", Json::object([("resources", resources)]))];
        let values = (!self.0.is_null()).then(|| ("values", Json::object(values)));
        Json::object([("format_version", "1.0".into())].into_iter().chain(values))
    }

    /// This state with only the objects for which `keep` holds.
    pub fn retaining(&self, keep: impl Fn(Stored) -> bool) -> Self {
        let resources = self.0["resources"].items().iter().filter_map(|resource| {
            let kept =
                resource["instances"].items().iter().filter(|instance| keep(Stored { resource, instance }));
            let kept: Json = kept.cloned().collect();
            (!kept.items().is_empty()).then(|| with(resource, "instances", kept))
        });
        if self.0.is_null() { Self::default() } else { Self(with(&self.0, "resources", resources.collect())) }
    }

    /// This state with one more entry in `resources`.
    pub fn adding(&self, resource: Json) -> Self {
        let blank = [
            ("version", 4.into()),
            ("serial", 1.into()),
            ("lineage", "recovered".into()),
            ("terraform_version", "1.0.0".into()),
        ];
        let base = if self.0.is_null() { &Json::object(blank) } else { &self.0 };
        Self(with(base, "resources", base["resources"].items().iter().cloned().chain([resource]).collect()))
    }
}

fn with(object: &Json, name: &str, member: Json) -> Json {
    let others = object.members().iter().filter(|(other, _)| *other != name);
    Json::Object(
        others
            .map(|(k, v)| (k.clone(), v.clone()))
            .chain([(name.into(), member)])
            .collect::<BTreeMap<_, _>>(),
    )
}
