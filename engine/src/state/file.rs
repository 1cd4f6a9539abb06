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
use crate::state::{Deposed, Stored};
use crate::support::Fallible;
use crate::support::TERRAFORM_VERSION;

pub(super) const NAME: &str = "terraform.tfstate";
const FORMAT: u64 = 4;
const TAINTED: &str = "tainted";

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
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    attributes: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "is_default")]
    attributes_flat: BTreeMap<String, String>,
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

/// The state at `path`, which is empty if there is no file.
pub(crate) fn read(path: &std::path::Path) -> Fallible<State> {
    let unusable = |reason: String| {
        let detail = format!("The file {} cannot be used: {reason}.", path.display());
        Diagnostic::error("Failed to load state", detail)
    };
    let bytes = match std::fs::read(path) {
        Ok(bytes) => bytes,
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        Err(error) => return Err(unusable(error.to_string()).into()),
    };
    if bytes.is_empty() {
        return Ok(State::default());
    }
    let file: File = serde_json::from_slice(&bytes).map_err(|error| unusable(error.to_string()))?;
    if file.version != FORMAT {
        let found = file.version;
        let reason =
            format!("it has format {found}, and only format {FORMAT} is read; use `--engine terraform`");
        return Err(unusable(reason).with_cause(Cause::Unsupported).into());
    }
    Ok(decode(file).map_err(unusable)?)
}

/// The contents of its state file.
pub fn encode(state: &State) -> Result<Vec<u8>, Box<dyn std::error::Error>> {
    let mut outputs = BTreeMap::new();
    for (name, value) in &state.outputs {
        outputs.insert(name.to_string(), Output::of(value)?);
    }
    let file = File {
        version: FORMAT,
        terraform_version: TERRAFORM_VERSION.into(),
        serial: state.serial,
        lineage: state.lineage.clone(),
        outputs,
        resources: state.resources.iter().map(|(address, stored)| Resource::of(address, stored)).collect(),
        check_results: state.checks.to_stored(),
    };
    Ok(serde_json::to_vec(&file)?)
}

fn decode(file: File) -> Result<State, String> {
    let mut state = State {
        lineage: file.lineage,
        serial: file.serial,
        checks: Checks::from_stored(&file.check_results),
        ..State::default()
    };
    for (name, output) in file.outputs {
        let value = output.value().map_err(|error| format!("the output {name:?} is malformed: {error}"))?;
        state.outputs.insert(name.into(), value);
    }
    let mut dependencies = SharedDependencies::new();
    for resource in file.resources {
        if let Err(Malformed(part)) = resource.add_to(&mut state, &mut dependencies) {
            return Err(format!("the {part} of {}.{} is malformed", resource.kind, resource.name));
        }
    }
    Ok(state)
}

/// Names the part of a resource that cannot be read.
struct Malformed(&'static str);

/// Instances with equal dependencies share them.
type SharedDependencies = HashMap<Vec<String>, Arc<[ResourceAddress]>>;

impl Output {
    fn of(value: &Value) -> Result<Self, tfacc_value::Error> {
        let ty = value.ty();
        Ok(Self {
            value: value.to_stored_json(&ty)?,
            ty: ty.to_json(),
            sensitive: value.marks().has(Marks::SENSITIVE),
        })
    }

    fn value(&self) -> Result<Value, tfacc_value::Error> {
        let value = Value::from_stored_json(&self.value, &Type::from_json(&self.ty)?)?;
        Ok(value.with_marks(if self.sensitive { Marks::SENSITIVE } else { Marks::NONE }))
    }
}

impl<'a> Resource<'a> {
    fn of(address: &ResourceAddress, stored: &'a Stored) -> Self {
        let instances =
            stored.objects.iter().map(|((key, deposed), object)| Instance::of(key, deposed, object));
        Self {
            module: address.module.to_string(),
            mode: address.name.mode.name().into(),
            kind: address.name.kind.to_string(),
            name: address.name.name.to_string(),
            provider: stored.provider.to_string(),
            instances: instances.collect(),
        }
    }

    fn address(&self) -> Result<ResourceAddress, Malformed> {
        let mut stored_modes = [Mode::Managed, Mode::Data].into_iter();
        let mode = stored_modes.find(|mode| mode.name() == self.mode).ok_or(Malformed("mode"))?;
        let module = match self.module.as_str() {
            "" => ModulePath::default(),
            path => Target::parse(path).map_err(|_| Malformed("module"))?.module,
        };
        let name = ResourceName { mode, kind: self.kind.as_str().into(), name: self.name.as_str().into() };
        Ok(ResourceAddress { module, name })
    }

    fn add_to(&self, state: &mut State, dependencies: &mut SharedDependencies) -> Result<(), Malformed> {
        let address = self.address()?;
        let provider = ProviderAddress::parse(&self.provider).ok_or(Malformed("provider"))?;
        for instance in &self.instances {
            let key = instance.key().ok_or(Malformed("key"))?;
            let object = instance.object(dependencies)?;
            let deposed = (!instance.deposed.is_empty()).then(|| instance.deposed.as_str().into());
            state.set(&address.instance(key), &deposed, &provider, Some(Arc::new(object)));
        }
        Ok(())
    }
}

impl<'a> Instance<'a> {
    fn of(key: &Key, deposed: &Deposed, object: &'a Object) -> Self {
        let path = |path: &Path| path.steps().iter().map(write_step).collect::<Json>();
        Self {
            index_key: key.to_json().unwrap_or_default(),
            status: if object.tainted { TAINTED.into() } else { String::new() },
            deposed: deposed.as_deref().unwrap_or_default().into(),
            schema_version: object.schema_version,
            attributes: object.flat.is_empty().then_some(&object.attributes),
            attributes_flat: object.flat.clone(),
            sensitive_attributes: object.sensitive.iter().map(path).collect(),
            identity_schema_version: object.identity_version,
            identity: object.identity.clone().unwrap_or_default(),
            private: STANDARD.encode(&object.private),
            dependencies: object.dependencies.iter().map(ToString::to_string).collect(),
            create_before_destroy: object.create_before_destroy,
        }
    }

    fn key(&self) -> Option<Key> {
        if self.index_key.is_null() {
            return Some(Key::None);
        }
        Key::from_value(&Value::from_json(&self.index_key, &Type::Dynamic).ok()?)
    }

    fn dependencies(&self, shared: &mut SharedDependencies) -> Option<Arc<[ResourceAddress]>> {
        if let Some(parsed) = shared.get(&self.dependencies) {
            return Some(parsed.clone());
        }
        let parse = |text: &String| Some(Target::parse_own(text)?.instance()?.resource.in_config());
        let parsed: Arc<[_]> = self.dependencies.iter().map(parse).collect::<Option<_>>()?;
        shared.insert(self.dependencies.clone(), parsed.clone());
        Some(parsed)
    }

    fn object(&self, shared: &mut SharedDependencies) -> Result<Object, Malformed> {
        let path = |steps: &Json| steps.items().iter().map_while(read_step).collect::<Path>();
        let attributes = if self.attributes_flat.is_empty() { self.attributes } else { Some(RawValue::NULL) };
        Ok(Object {
            dependencies: self.dependencies(shared).ok_or(Malformed("list of dependencies"))?,
            attributes: attributes.ok_or(Malformed("set of attributes"))?.to_owned().into(),
            flat: self.attributes_flat.clone(),
            value: None,
            schema_version: self.schema_version,
            sensitive: self.sensitive_attributes.items().iter().map(path).collect(),
            identity: Some(self.identity.clone()).filter(|identity| !identity.is_null()),
            identity_version: self.identity_schema_version,
            private: STANDARD.decode(&self.private).map_err(|_| Malformed("private data"))?,
            tainted: self.status == TAINTED,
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
