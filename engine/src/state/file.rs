//! Terraform's state file, format 4.

use std::collections::{BTreeMap, HashMap};
use std::io::ErrorKind;
use std::sync::Arc;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tfacc_value::{Cause, Diagnostic, Json, Marks, Path, Step, Type, Value};

use super::{Object, State};
use crate::address::{Key, Mode, ModulePath, ProviderAddress, ResourceAddress, ResourceName, Target};
use crate::state::checks::Checks;
use crate::support::Fallible;
use crate::support::TERRAFORM_VERSION;

pub(super) const NAME: &str = "terraform.tfstate";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct File<'a> {
    version: u64,
    terraform_version: String,
    serial: u64,
    lineage: String,
    outputs: BTreeMap<String, Output>,
    #[serde(borrow)]
    resources: Vec<Resource<'a>>,
    check_results: Json,
}

#[derive(Serialize, Deserialize)]
struct Output {
    value: Json,
    #[serde(rename = "type")]
    ty: Json,
    #[serde(default, skip_serializing_if = "is_default")]
    sensitive: bool,
}

#[derive(Serialize, Deserialize)]
struct Resource<'a> {
    #[serde(default, skip_serializing_if = "is_default")]
    module: String,
    mode: String,
    #[serde(rename = "type")]
    kind: String,
    name: String,
    provider: String,
    #[serde(borrow, default)]
    instances: Vec<Instance<'a>>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Instance<'a> {
    #[serde(skip_serializing_if = "is_default")]
    index_key: Json,
    #[serde(skip_serializing_if = "is_default")]
    status: String,
    #[serde(skip_serializing_if = "is_default")]
    deposed: String,
    schema_version: i64,
    #[serde(borrow)]
    attributes: Option<&'a RawValue>,
    sensitive_attributes: Json,
    identity_schema_version: i64,
    #[serde(skip_serializing_if = "is_default")]
    identity: Json,
    #[serde(skip_serializing_if = "is_default")]
    private: String,
    #[serde(skip_serializing_if = "is_default")]
    dependencies: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    create_before_destroy: bool,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl State {
    /// The state in `root`, which is empty if there is no file.
    pub(crate) fn read(root: &std::path::Path) -> Fallible<Self> {
        let path = root.join(NAME);
        let unusable = |reason: String| {
            Diagnostic::error(
                "Failed to load state",
                format!("The file {} cannot be used: {reason}.", path.display()),
            )
        };
        let bytes = match std::fs::read(&path) {
            Ok(bytes) => bytes,
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            Err(error) => return Err(unusable(error.to_string()).into()),
        };
        if bytes.is_empty() {
            return Ok(Self::default());
        }
        let file: File = serde_json::from_slice(&bytes).map_err(|error| unusable(error.to_string()))?;
        if file.version != 4 {
            let reason = format!(
                "it has format {}, and only format 4 is read; use `--engine terraform`",
                file.version
            );
            return Err(unusable(reason).with_cause(Cause::Unsupported).into());
        }
        Ok(state_of(file).map_err(unusable)?)
    }

    pub(super) fn to_bytes(&self) -> Result<Vec<u8>, Box<dyn std::error::Error>> {
        let mut outputs = BTreeMap::new();
        for (name, value) in &self.outputs {
            let (ty, sensitive) = (value.ty(), value.marks().has(Marks::SENSITIVE));
            outputs.insert(
                name.to_string(),
                Output { value: value.to_stored_json(&ty)?, ty: ty.to_json(), sensitive },
            );
        }
        let resources = self.resources.iter().map(|(address, stored)| Resource {
            module: address.module.to_string(),
            mode: address.name.mode.name().into(),
            kind: address.name.kind.to_string(),
            name: address.name.name.to_string(),
            provider: stored.provider.to_string(),
            instances: stored
                .objects
                .iter()
                .map(|((key, deposed), object)| Instance::of(key, deposed.as_deref(), object))
                .collect(),
        });
        let file = File {
            version: 4,
            terraform_version: TERRAFORM_VERSION.into(),
            serial: self.serial,
            lineage: self.lineage.clone(),
            outputs,
            resources: resources.collect(),
            check_results: self.checks.to_stored(),
        };
        Ok(serde_json::to_vec(&file)?)
    }
}

fn state_of(file: File) -> Result<State, String> {
    let mut state = State {
        lineage: file.lineage,
        serial: file.serial,
        checks: Checks::from_stored(&file.check_results),
        ..State::default()
    };
    for (name, output) in file.outputs {
        let value = Type::from_json(&output.ty).and_then(|ty| Value::from_stored_json(&output.value, &ty));
        let value = value.map_err(|error| format!("the output {name:?} is malformed: {error}"))?;
        state.outputs.insert(
            name.into(),
            value.with_marks(if output.sensitive { Marks::SENSITIVE } else { Marks::NONE }),
        );
    }
    let mut dependencies = HashMap::new();
    for resource in file.resources {
        let malformed =
            |what: &str| format!("the {what} of {}.{} is malformed", resource.kind, resource.name);
        let mode = [Mode::Managed, Mode::Data]
            .into_iter()
            .find(|mode| mode.name() == resource.mode)
            .ok_or_else(|| malformed("mode"))?;
        let module = match resource.module.as_str() {
            "" => ModulePath::default(),
            path => Target::parse(path).map_err(|_| malformed("module"))?.module,
        };
        let address = ResourceAddress {
            module,
            name: ResourceName {
                mode,
                kind: resource.kind.as_str().into(),
                name: resource.name.as_str().into(),
            },
        };
        let provider = ProviderAddress::parse(&resource.provider).ok_or_else(|| malformed("provider"))?;
        for instance in &resource.instances {
            let key = match &instance.index_key {
                Json::Null => Key::None,
                key => Value::from_json(key, &Type::Dynamic)
                    .ok()
                    .as_ref()
                    .and_then(Key::from_value)
                    .ok_or_else(|| malformed("key"))?,
            };
            let object = instance.object(&mut dependencies).map_err(malformed)?;
            let deposed = (!instance.deposed.is_empty()).then(|| instance.deposed.as_str().into());
            state.set(&address.instance(key), &deposed, &provider, Some(Arc::new(object)));
        }
    }
    Ok(state)
}

impl<'a> Instance<'a> {
    fn of(key: &Key, deposed: Option<&str>, object: &'a Object) -> Self {
        Self {
            index_key: key.to_json().unwrap_or_default(),
            status: if object.tainted { "tainted".into() } else { String::new() },
            deposed: deposed.unwrap_or_default().into(),
            schema_version: object.schema_version,
            attributes: Some(&object.attributes),
            sensitive_attributes: object
                .sensitive
                .iter()
                .map(|path| path.steps().iter().map(write_step).collect::<Json>())
                .collect(),
            identity_schema_version: object.identity_version,
            identity: object.identity.clone().unwrap_or_default(),
            private: STANDARD.encode(&object.private),
            dependencies: object.dependencies.iter().map(ToString::to_string).collect(),
            create_before_destroy: object.create_before_destroy,
        }
    }

    /// The error names the part that is malformed. Instances with equal dependencies share them.
    fn object(
        &self,
        shared: &mut HashMap<Vec<String>, Arc<[ResourceAddress]>>,
    ) -> Result<Object, &'static str> {
        if !shared.contains_key(&self.dependencies) {
            let parsed = self
                .dependencies
                .iter()
                .map(|text| Some(Target::parse(text).ok()?.instance()?.resource.in_config()));
            shared.insert(
                self.dependencies.clone(),
                parsed.collect::<Option<_>>().ok_or("list of dependencies")?,
            );
        }
        let path = |steps: &Json| steps.items().iter().map_while(read_step).collect::<Path>();
        Ok(Object {
            attributes: self.attributes.ok_or("set of attributes")?.to_owned().into(),
            value: None,
            schema_version: self.schema_version,
            sensitive: self.sensitive_attributes.items().iter().map(path).collect(),
            identity: Some(self.identity.clone()).filter(|identity| !identity.is_null()),
            identity_version: self.identity_schema_version,
            private: STANDARD.decode(&self.private).map_err(|_| "private data")?,
            dependencies: shared[&self.dependencies].clone(),
            tainted: self.status == "tainted",
            create_before_destroy: self.create_before_destroy,
        })
    }
}

fn write_step(step: &Step) -> Json {
    let typed = |ty: &str, value: Json| Json::object([("type", ty.into()), ("value", value)]);
    match step {
        Step::Attribute(name) => typed("get_attr", name.as_str().into()),
        Step::Key(key) => typed("index", typed("string", key.as_str().into())),
        Step::Index(index) => typed("index", typed("number", (*index).into())),
    }
}

fn read_step(step: &Json) -> Option<Step> {
    match (step["value"].as_str(), &step["value"]["value"]) {
        (Some(name), _) => Some(Step::Attribute(name.into())),
        (None, Json::String(key)) => Some(Step::Key(key.clone())),
        (None, index) => Some(Step::Index(index.as_i64()?.try_into().ok()?)),
    }
}

/// `json` without the attributes that the schema no longer has.
pub(super) fn known_attributes(json: Json, ty: &Type) -> Json {
    match (json, ty.attributes(), ty.element()) {
        (Json::Object(members), Some(types), _) => {
            Json::object(members.into_iter().filter_map(|(name, member)| {
                let member = known_attributes(member, types.get(&name)?);
                Some((name, member))
            }))
        }
        (Json::Object(members), _, Some(ty)) => {
            Json::object(members.into_iter().map(|(key, member)| (key, known_attributes(member, ty))))
        }
        (Json::Array(items), _, Some(ty)) => {
            items.into_iter().map(|item| known_attributes(item, ty)).collect()
        }
        (json, ..) => json,
    }
}
