//! Compares what an import has returned with what was created, by the report of an import with a block.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use tfacc_value::{Attribute, AttributeType, Block, Json, NestedBlock, Nesting};

use crate::explore::example::Resource;
use crate::explore::lab::{Instance, is_no_op, planned_change};
use crate::explore::values::pattern;
use crate::report::CaseReport;
use crate::report::secrets::MASK;

pub(super) struct Comparison<'a> {
    resource: &'a Resource,
    /// The object in the state.
    pub stored: Json,
    /// The plan's change, whose `before` is the imported object.
    change: Json,
}

impl<'a> Comparison<'a> {
    /// None unless the import of the step at `index` has returned an object.
    pub fn of(report: &CaseReport, index: usize, resource: &'a Resource) -> Option<Self> {
        let stored = Instance::after_step(report, index.checked_sub(1)?, resource)?;
        let change = planned_change(report, index, &stored.address);
        (!change["before"].is_null()).then_some(Self { resource, stored: stored.values, change })
    }

    pub fn imported(&self) -> &Json {
        &self.change["before"]
    }

    /// The names of the resource's own attributes and blocks.
    pub fn names(&self) -> impl Iterator<Item = &'a String> + use<'a> {
        let schema = &self.resource.schema;
        schema.attributes.keys().chain(schema.blocks.keys()).filter(|name| *name != "timeouts")
    }

    /// Whether two objects have the same value for `name`, as far as it is no secret.
    pub fn agree(&self, name: &str, one: &Json, other: &Json) -> bool {
        let schema = &self.resource.schema;
        let [one, other] = [one, other].map(|it| member(&schema.attributes, &schema.blocks, name, &it[name]));
        one == other || [one, other].iter().any(|value| value.to_string().contains(MASK))
    }

    pub fn differing(&self) -> BTreeSet<String> {
        self.names().filter(|name| !self.agree(name, &self.stored, self.imported())).cloned().collect()
    }

    /// Those that the plan changes to a value that it knows.
    pub fn planned(&self) -> BTreeSet<String> {
        let is_planned = |name: &&String| {
            let name = name.as_str();
            let is_known = !self.change["after_unknown"][name].to_string().contains("true");
            is_known && self.change["before"][name] != self.change["after"][name]
        };
        self.names().filter(is_planned).cloned().collect()
    }

    /// Those that hold a secret which the import has not returned.
    pub fn lacking_secrets(&self) -> BTreeSet<String> {
        let secrets_in = |value: &Json| value.to_string().matches(MASK).count();
        let lacks_one = |name: &&String| {
            secrets_in(&self.stored[name.as_str()]) > secrets_in(&self.imported()[name.as_str()])
        };
        self.names().filter(lacks_one).cloned().collect()
    }

    /// Whether a user would notice that `name` differs.
    pub fn matters(&self, name: &str) -> bool {
        static TIME: LazyLock<Regex> = LazyLock::new(|| pattern(r"\d\d:\d\d:\d\d|^1\d{9,18}$"));
        let is_configured =
            self.resource.arguments.iter().any(|it| it.is_written() && it.outermost() == name);
        let is_computed =
            self.resource.schema.attributes.get(name).is_some_and(|attribute| attribute.computed);
        if is_configured || !is_computed {
            // A provider may take two spellings of a value as the same.
            return !is_no_op(&self.change) && self.change["before"][name] != self.change["after"][name];
        }
        // Each read may give the time.
        ![&self.stored, self.imported()].iter().all(|object| TIME.is_match(&object[name].to_string()))
    }
}

/// `value` without its secrets, with null for all that is empty or zero, and with sets in one order.
fn member(
    attributes: &BTreeMap<String, Attribute>,
    blocks: &BTreeMap<String, NestedBlock>,
    name: &str,
    value: &Json,
) -> Json {
    match (attributes.get(name), blocks.get(name)) {
        (Some(attribute), _) if attribute.sensitive || attribute.write_only => Json::Null,
        (Some(Attribute { ty: AttributeType::Nested(nested), .. }), _) => {
            objects(nested.nesting, &Block::new(nested.attributes.clone()), value)
        }
        (_, Some(nested)) => objects(nested.nesting, &nested.block, value),
        _ => plain(value),
    }
}

fn objects(nesting: Nesting, schema: &Block, value: &Json) -> Json {
    let object = |object: &Json| {
        let members = object.members().iter();
        let members =
            members.map(|(name, value)| (name, member(&schema.attributes, &schema.blocks, name, value)));
        plain(&Json::object(members))
    };
    let mut items: Vec<_> = value.items().iter().map(object).collect();
    match nesting {
        Nesting::Single | Nesting::Group => return object(value),
        Nesting::Map => {
            return plain(&Json::object(value.members().iter().map(|(key, it)| (key, object(it)))));
        }
        Nesting::Set => items.sort_by_cached_key(Json::to_string),
        Nesting::List => {}
    }
    plain(&items.into_iter().collect())
}

fn plain(value: &Json) -> Json {
    match value {
        Json::Bool(false) => Json::Null,
        Json::Number(number) if number.is_zero() => Json::Null,
        Json::String(text) if text.is_empty() => Json::Null,
        Json::Array(items) if items.is_empty() => Json::Null,
        Json::Array(items) => items.iter().map(plain).collect(),
        Json::Object(members) => {
            let members = members.iter().map(|(name, member)| (name, plain(member)));
            let kept: Vec<_> = members.filter(|(_, member)| !member.is_null()).collect();
            if kept.is_empty() { Json::Null } else { Json::object(kept) }
        }
        _ => value.clone(),
    }
}
