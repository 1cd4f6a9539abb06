//! Finding the difference between two values, as their schema describes them.

use std::collections::{BTreeMap, BTreeSet};

use tfacc_value::{
    Attribute, AttributeType, Block, Marks, NestedBlock, NestedType, Nesting, Path, Step, Type, Value,
};

use super::align::{Pair, align};
use super::diff::{Blocks, Diff, Holder, Notice, Origin, Shape, combined};
use crate::plan::Action;
use crate::support::{secrecy, untyped_null};

/// One part of an object, before and after. `None` is no value at all, which differs from a null in a collection.
#[derive(Clone)]
pub(super) struct Sides<'a> {
    before: Option<Value>,
    after: Option<Value>,
    /// What is left of each path that forces a replacement and leads here.
    replace_paths: Vec<&'a [Step]>,
}

impl<'a> Sides<'a> {
    pub fn new(before: &Value, after: &Value, replace_paths: &'a [Path]) -> Self {
        let replace_paths = replace_paths.iter().map(Path::steps).collect();
        Self { before: Some(before.clone()), after: Some(after.clone()), replace_paths }.without_nulls()
    }

    fn without_nulls(mut self) -> Self {
        self.before.take_if(|value| value.is_null());
        self.after.take_if(|value| value.is_null());
        self
    }

    fn values(&self) -> impl Iterator<Item = &Value> {
        self.before.iter().chain(&self.after)
    }

    fn part(&self, (before, after): Pair<Value>, is_step: impl Fn(&Step) -> bool) -> Self {
        let paths = self.replace_paths.iter().filter_map(|path| path.split_first());
        let replace_paths = paths.filter(|(first, _)| is_step(first)).map(|(_, rest)| rest).collect();
        // The blocks of a sensitive collection are listed one by one, so each must carry its mark.
        let marked = |part: Option<&Value>, whole: &Option<Value>| {
            Some(part?.clone().with_marks(whole.as_ref()?.marks()))
        };
        Self { before: marked(before, &self.before), after: marked(after, &self.after), replace_paths }
    }

    fn member(&self, name: &str) -> Self {
        let before = self.before.as_ref().and_then(|value| value.get(name));
        let after = self.after.as_ref().and_then(|value| value.get(name));
        self.part(
            (before, after),
            |step| matches!(step, Step::Attribute(key) | Step::Key(key) if key == name),
        )
    }

    fn entries(&self) -> impl Iterator<Item = (String, Self)> {
        let keys: BTreeSet<_> = self.values().filter_map(Value::entries).flat_map(BTreeMap::keys).collect();
        keys.into_iter().map(|key| (key.clone(), self.member(key)))
    }

    fn elements(&self) -> (&[Value], &[Value]) {
        let before = self.before.as_ref().and_then(Value::elements);
        let after = self.after.as_ref().and_then(Value::elements);
        (before.unwrap_or_default(), after.unwrap_or_default())
    }

    fn paired_by_index(&self) -> Vec<Self> {
        let (before, after) = self.elements();
        let at = |index| self.part((before.get(index), after.get(index)), |step| *step == Step::Index(index));
        (0..before.len().max(after.len())).map(at).collect()
    }

    /// The elements of a list in which some may have been inserted, removed or moved.
    fn paired_by_content(&self) -> Vec<Self> {
        let (before, after) = self.elements();
        if before.len() == after.len() && (before == after || !before.iter().all(|old| after.contains(old))) {
            return self.paired_by_index();
        }
        let mut parts = Vec::new();
        let mut before_index = 0;
        let mut after_index = 0;
        for pair in align(before, after, |element| element.entries().is_some()) {
            let index = if pair.0.is_some() { before_index } else { after_index };
            parts.push(self.part(pair, |step| *step == Step::Index(index)));
            before_index += usize::from(pair.0.is_some());
            after_index += usize::from(pair.1.is_some());
        }
        parts
    }

    /// The members of a set: the old ones, each with its equal if it stays, and then the new ones.
    fn paired_by_equality(&self) -> Vec<Self> {
        let (before, after) = self.elements();
        if before == after {
            return self.paired_by_index();
        }
        let stayed = before.iter().map(|old| (Some(old), after.iter().find(|new| *new == old)));
        let added = after.iter().filter(|new| !before.contains(new)).map(|new| (None, Some(new)));
        stayed.chain(added).map(|pair| self.part(pair, |_| false)).collect()
    }

    /// The action, as far as it does not depend on any parts.
    fn own_action(&self) -> Action {
        match (&self.before, &self.after) {
            (None, Some(_)) => Action::Create,
            (Some(_), None) => Action::Delete,
            (Some(before), Some(after)) if before.is_null() != after.is_null() => Action::Update,
            _ => Action::NoOp,
        }
    }

    fn forces_replacement(&self) -> bool {
        self.replace_paths.iter().any(|path| path.is_empty())
    }

    fn diff(&self, action: Action, shape: Shape) -> Diff {
        Diff { action, forces_replacement: self.forces_replacement(), shape }
    }

    fn keyed(&self, parts: BTreeMap<String, Diff>, shape: impl Fn(BTreeMap<String, Diff>) -> Shape) -> Diff {
        self.diff(combined(self.own_action(), parts.values()), shape(parts))
    }

    fn ordered(&self, parts: Vec<Diff>, shape: impl Fn(Vec<Diff>) -> Shape) -> Diff {
        self.diff(combined(self.own_action(), &parts), shape(parts))
    }

    /// What `compare` finds, unless a side is sensitive or unknown.
    fn unless_hidden(&self, holder: Holder, origin: Origin, compare: &dyn Fn(&Self) -> Diff) -> Diff {
        let is_secret =
            |side: &Option<Value>| side.as_ref().is_some_and(|value| secrecy(value.marks()).is_some());
        let was_sensitive = is_secret(&self.before);
        let is_now_sensitive = is_secret(&self.after);
        if was_sensitive || is_now_sensitive {
            let unmarked = |side: &Option<Value>| side.clone().map(|value| value.without_marks(Marks::ALL));
            let bare = Self { before: unmarked(&self.before), after: unmarked(&self.after), ..self.clone() };
            let inner = bare.unless_hidden(holder, origin, compare).action;
            let has_notice = was_sensitive != is_now_sensitive && self.values().count() == 2;
            let notice = has_notice.then_some(Notice {
                is_now_sensitive,
                is_value_unchanged: inner == Action::NoOp && holder == Holder::Attribute,
            });
            return self
                .diff(if has_notice { Action::Update } else { inner }, Shape::Sensitive { holder, notice });
        }
        if self.after.as_ref().is_none_or(Value::is_known) {
            return compare(self);
        }
        let Some(before) = self.before.clone().filter(|before| !before.is_null()) else {
            return self.diff(Action::Create, Shape::Unknown { before: None });
        };
        // The CLI shows the attributes of an old object as becoming unknown too, if a schema describes them.
        let has_parts = before.length().is_some();
        let after = has_parts.then(|| before.map_children(|_, part| Value::unknown(part.ty())));
        let is_keyed = before.entries().is_some() && origin == Origin::NestedAttribute;
        let old = compare(&Self {
            before: Some(before),
            after: after.filter(|_| is_keyed),
            replace_paths: Vec::new(),
        });
        self.diff(Action::Update, Shape::Unknown { before: Some(Box::new(old)) })
    }
}

pub(super) fn block(sides: &Sides, schema: &Block) -> Diff {
    sides.unless_hidden(Holder::Block, Origin::NestedAttribute, &|sides| {
        let attributes = attributes(sides, &schema.attributes);
        let blocks: Vec<_> = schema
            .blocks
            .iter()
            .map(|(name, nested)| blocks(name, &sides.member(name).without_nulls(), nested))
            .collect();
        let nested = blocks.iter().flat_map(|blocks| &blocks.items).map(|(_, diff)| diff);
        let action = combined(sides.own_action(), attributes.values().chain(nested));
        sides.diff(action, Shape::Block { attributes, blocks })
    })
}

fn blocks(name: &str, sides: &Sides, nested: &NestedBlock) -> Blocks {
    let unlabelled =
        |parts: Vec<Sides>| parts.iter().map(|part| (None, block(part, &nested.block))).collect();
    let items = match nested.nesting {
        _ if sides.values().next().is_none() => Vec::new(),
        _ if sides.values().any(|value| !value.is_known())
            && !matches!(nested.nesting, Nesting::Single | Nesting::Group) =>
        {
            let mut all = blocks(name, &Sides { after: None, ..sides.clone() }, nested).items;
            let action = if all.is_empty() { Action::Create } else { Action::Update };
            all.insert(0, (None, sides.diff(action, Shape::Unknown { before: None })));
            all
        }
        Nesting::Single | Nesting::Group => unlabelled(vec![sides.clone()]),
        Nesting::List => unlabelled(sides.paired_by_index()),
        Nesting::Set => unlabelled(sides.paired_by_equality()),
        Nesting::Map => sides.entries().map(|(key, part)| (Some(key), block(&part, &nested.block))).collect(),
    };
    Blocks {
        name: name.to_owned(),
        is_null: sides.values().next().is_none(),
        forces_replacement: sides.forces_replacement(),
        items,
    }
}

fn attributes(sides: &Sides, schema: &BTreeMap<String, Attribute>) -> BTreeMap<String, Diff> {
    let mut diffs = BTreeMap::new();
    for (name, attribute) in schema {
        let part = sides.member(name).without_nulls();
        let diff = match &attribute.ty {
            _ if attribute.write_only => {
                part.diff(sides.own_action(), Shape::WriteOnly { is_sensitive: attribute.sensitive })
            }
            _ if part.values().next().is_none() => continue,
            AttributeType::Plain(ty) => value(&part, ty),
            AttributeType::Nested(nested) => nested_attribute(&part, nested),
        };
        diffs.insert(name.clone(), diff);
    }
    diffs
}

fn nested_attribute(sides: &Sides, nested: &NestedType) -> Diff {
    const ORIGIN: Origin = Origin::NestedAttribute;
    let object = |sides: &Sides| {
        sides.unless_hidden(Holder::Attribute, ORIGIN, &|sides| {
            sides.keyed(attributes(sides, &nested.attributes), |parts| Shape::Object(ORIGIN, parts))
        })
    };
    sides.unless_hidden(Holder::Attribute, ORIGIN, &|sides| match nested.nesting {
        Nesting::Single | Nesting::Group => object(sides),
        Nesting::List => sides.ordered(sides.paired_by_index().iter().map(object).collect(), |parts| {
            Shape::List(ORIGIN, parts)
        }),
        Nesting::Set => sides.ordered(sides.paired_by_equality().iter().map(object).collect(), |parts| {
            Shape::Set(ORIGIN, parts)
        }),
        Nesting::Map => {
            let parts = sides.entries().map(|(key, part)| (key, object(&part)));
            sides.keyed(parts.collect(), |parts| Shape::Map(ORIGIN, parts))
        }
    })
}

pub(super) fn value(sides: &Sides, ty: &Type) -> Diff {
    const ORIGIN: Origin = Origin::Type;
    let each = |parts: Vec<Sides>, ty| parts.iter().map(|part| value(part, ty)).collect();
    sides.unless_hidden(Holder::Attribute, ORIGIN, &|sides| match ty {
        _ if sides.values().all(Value::is_null) => primitive(sides),
        Type::Bool | Type::Number | Type::String => primitive(sides),
        // The CLI never says that a value without a schema forces a replacement.
        Type::Dynamic => untyped(&Sides { replace_paths: Vec::new(), ..sides.clone() }),
        Type::List(element) => {
            sides.ordered(each(sides.paired_by_content(), element), |parts| Shape::List(ORIGIN, parts))
        }
        Type::Set(element) => {
            sides.ordered(each(sides.paired_by_equality(), element), |parts| Shape::Set(ORIGIN, parts))
        }
        Type::Tuple(types) => {
            let parts =
                sides.paired_by_index().into_iter().zip(types.iter()).map(|(part, ty)| value(&part, ty));
            sides.ordered(parts.collect(), |parts| Shape::List(ORIGIN, parts))
        }
        Type::Map(element) => {
            let parts = sides.entries().map(|(key, part)| (key, value(&part, element)));
            sides.keyed(parts.collect(), |parts| Shape::Map(ORIGIN, parts))
        }
        Type::Object(object) => {
            let members =
                object.attributes.iter().map(|(name, ty)| (name, ty, sides.member(name).without_nulls()));
            let present = members.filter(|(_, _, part)| part.values().next().is_some());
            let parts = present.map(|(name, ty, part)| (name.clone(), value(&part, ty)));
            sides.keyed(parts.collect(), |parts| Shape::Object(ORIGIN, parts))
        }
    })
}

/// The kinds of value that JSON tells apart, which is all that the CLI knows of a value without a schema.
#[derive(PartialEq)]
enum Form {
    Primitive(Type),
    Sequence,
    Mapping,
}

fn form(value: &Value) -> Form {
    if value.elements().is_some() {
        Form::Sequence
    } else if value.entries().is_some() {
        Form::Mapping
    } else {
        Form::Primitive(value.ty())
    }
}

fn untyped(sides: &Sides) -> Diff {
    let any = |part: &Sides| value(part, &Type::Dynamic);
    let forms: Vec<_> = sides.values().filter(|value| !value.is_null()).map(form).collect();
    match &forms[..] {
        [before, after] if before != after => {
            let before = Box::new(any(&Sides {
                before: sides.before.clone(),
                after: None,
                replace_paths: Vec::new(),
            }));
            let after =
                Box::new(any(&Sides { before: None, after: sides.after.clone(), replace_paths: Vec::new() }));
            sides.diff(Action::Update, Shape::TypeChange { before, after })
        }
        [Form::Sequence, ..] => sides.ordered(sides.paired_by_content().iter().map(any).collect(), |parts| {
            Shape::List(Origin::Type, parts)
        }),
        [Form::Mapping, ..] => {
            let parts = sides.entries().map(|(key, part)| (key, any(&part)));
            sides.keyed(parts.collect(), |parts| Shape::Object(Origin::Type, parts))
        }
        _ => primitive(sides),
    }
}

fn primitive(sides: &Sides) -> Diff {
    let before = sides.before.clone().unwrap_or_else(untyped_null);
    let after = sides.after.clone().unwrap_or_else(untyped_null);
    let action = match sides.own_action() {
        Action::NoOp if !before.is_null() && before != after => Action::Update,
        action => action,
    };
    sides.diff(action, Shape::Primitive { before, after })
}
