//! Terraform's state file, version 4, as far as the harness reads or edits it. Both engines write it.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use tfacc_value::{Json, quote};

use crate::support::files::write_json;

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

    /// Whether it is `terraform_data`, which stands for nothing outside the state.
    pub fn is_built_in(&self) -> bool {
        self.provider() == Some("terraform.io/builtin/terraform")
    }

    pub fn type_name(&self) -> &'a str {
        self.resource["type"].as_str().unwrap_or_default()
    }

    pub fn attributes(&self) -> &'a Json {
        &self.instance["attributes"]
    }

    /// The addresses of the resource blocks that it depends on.
    pub fn dependencies(&self) -> Vec<&'a str> {
        self.instance["dependencies"].items().iter().filter_map(Json::as_str).collect()
    }

    fn deposed_key(&self) -> Option<&'a str> {
        self.instance["deposed"].as_str()
    }

    /// Its address, and its key if it is deposed.
    pub fn label(&self) -> String {
        match self.deposed_key() {
            Some(key) => format!("{} (deposed {key})", self.address()),
            None => self.address(),
        }
    }

    /// Roughly its entry in what `show -json` gives.
    fn shown(&self) -> Json {
        let paths = self.instance["sensitive_attributes"].items().iter();
        let sensitive = paths.filter_map(|path| Some((path[0]["value"].as_str()?, true.into())));
        Json::object([
            ("address", self.address().into()),
            ("mode", self.resource["mode"].clone()),
            ("type", self.resource["type"].clone()),
            ("name", self.resource["name"].clone()),
            ("values", self.attributes().clone()),
            ("sensitive_values", Json::object(sensitive)),
        ])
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

    /// The alias of its provider configuration, if that is one of the root module's.
    pub fn root_alias(&self) -> Option<&'a str> {
        let configuration = self.resource["provider"].as_str()?.strip_prefix("provider[")?;
        Some(configuration.split_once("].")?.1)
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

    pub fn managed(&self) -> impl Iterator<Item = Stored<'_>> {
        self.objects().filter(Stored::is_managed)
    }

    /// A rough form of what `show -json` gives, for when no engine can give the true one.
    pub fn shown(&self) -> Json {
        let shown = Json::object([("format_version", "1.0".into())]);
        if self.0.is_null() {
            return shown;
        }
        let current = self.objects().filter(|stored| stored.deposed_key().is_none());
        let root_module = Json::object([("resources", current.map(|stored| stored.shown()).collect())]);
        let mut outputs = BTreeMap::new();
        for (name, output) in self.0["outputs"].members() {
            outputs.insert(name.clone(), with(output, "sensitive", output["sensitive"].is_true().into()));
        }
        with(
            &shown,
            "values",
            Json::object([("outputs", Json::Object(outputs)), ("root_module", root_module)]),
        )
    }

    /// This state with only the objects for which `keep` holds.
    pub fn retaining(&self, keep: impl Fn(Stored) -> bool) -> Self {
        if self.0.is_null() {
            return Self::default();
        }
        let mut resources = Vec::new();
        for resource in self.0["resources"].items() {
            let instances = resource["instances"].items().iter();
            let kept: Json =
                instances.filter(|instance| keep(Stored { resource, instance })).cloned().collect();
            if !kept.items().is_empty() {
                resources.push(with(resource, "instances", kept));
            }
        }
        Self(with(&self.0, "resources", resources.into_iter().collect()))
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

/// `object` with its member `name` set.
fn with(object: &Json, name: &str, member: Json) -> Json {
    let others = object.members().iter().filter(|(other, _)| *other != name);
    let mut members: BTreeMap<_, _> = others.map(|(other, value)| (other.clone(), value.clone())).collect();
    members.insert(name.into(), member);
    Json::Object(members)
}
