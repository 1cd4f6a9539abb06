//! Schemas and objects as flat lists of attributes.

use std::collections::{BTreeMap, BTreeSet};

use tfacc_value::{Attribute, AttributeType, Block, NestedBlock, Nesting, Value};

use super::{Attributes, Deeds};

type Members<'a> = (&'a BTreeMap<String, Attribute>, &'a BTreeMap<String, NestedBlock>);

static NO_BLOCKS: BTreeMap<String, NestedBlock> = BTreeMap::new();

/// Every attribute of `block`, with nothing done yet.
pub(crate) fn of_schema(block: &Block) -> Attributes {
    let mut attributes = Attributes::new();
    add_schema((&block.attributes, &block.blocks), "", &mut attributes);
    attributes
}

fn add_schema((attributes, blocks): Members, prefix: &str, found: &mut Attributes) {
    let to_do = |is_possible: bool| is_possible.then_some(false);
    for (name, attribute) in attributes {
        // The legacy SDK calls every `id` optional, and lets nobody set it.
        let is_optional = attribute.optional && !(name == "id" && attribute.computed);
        let is_argument = is_optional || attribute.required;
        let deeds = Deeds {
            set: to_do(is_argument),
            changed: to_do(is_argument && !attribute.write_only),
            removed: to_do(is_optional),
            imported: to_do(!attribute.write_only),
        };
        found.insert(format!("{prefix}{name}"), deeds);
        if let AttributeType::Nested(nested) = &attribute.ty {
            add_schema((&nested.attributes, &NO_BLOCKS), &format!("{prefix}{name}."), found);
        }
    }
    for (name, nested) in blocks {
        let removed = to_do(nested.min_items == 0);
        let deeds = Deeds { set: Some(false), changed: Some(false), removed, imported: Some(false) };
        found.insert(format!("{prefix}{name}"), deeds);
        add_schema((&nested.block.attributes, &nested.block.blocks), &format!("{prefix}{name}."), found);
    }
}

/// The values that an object has for each attribute which is not null. For what is nested, the number of objects.
#[derive(Default)]
pub(super) struct Flat(BTreeMap<String, Vec<Value>>);

impl Flat {
    pub fn of(block: &Block, object: &Value) -> Self {
        let mut flat = Self::default();
        flat.add_object((&block.attributes, &block.blocks), "", object);
        flat
    }

    pub fn names(&self) -> BTreeSet<String> {
        self.0.keys().cloned().collect()
    }

    /// Without those whose value is empty, which is how the legacy SDK often gives a null.
    pub fn filled_names(&self) -> BTreeSet<String> {
        let is_filled = |value: &Value| value.length() != Some(0) && value.as_str() != Some("");
        self.0
            .iter()
            .filter(|(_, values)| values.iter().any(is_filled))
            .map(|(name, _)| name.clone())
            .collect()
    }

    pub fn differs_in(&self, name: &str, other: &Self) -> bool {
        self.0.get(name) != other.0.get(name)
    }

    fn add_object(&mut self, (attributes, blocks): Members, prefix: &str, object: &Value) {
        for (name, value) in object.entries().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
            let full_name = format!("{prefix}{name}");
            match (attributes.get(name).map(|attribute| &attribute.ty), blocks.get(name)) {
                (Some(AttributeType::Nested(nested)), _) => {
                    self.add_nested((&nested.attributes, &NO_BLOCKS), nested.nesting, full_name, value);
                }
                (_, Some(nested)) if value.length() != Some(0) || nested.nesting == Nesting::Single => {
                    self.add_nested(
                        (&nested.block.attributes, &nested.block.blocks),
                        nested.nesting,
                        full_name,
                        value,
                    );
                }
                (Some(_), _) => self.0.entry(full_name).or_default().push(value.clone()),
                (None, _) => {}
            }
        }
    }

    fn add_nested(&mut self, members: Members, nesting: Nesting, name: String, value: &Value) {
        let is_one = matches!(nesting, Nesting::Single | Nesting::Group);
        let objects: Vec<_> = if is_one { vec![value] } else { value.children().collect() };
        for object in &objects {
            self.add_object(members, &format!("{name}."), object);
        }
        self.0.entry(name).or_default().push(Value::from(objects.len()));
    }
}
