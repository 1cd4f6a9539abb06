//! Terraform's values.

use std::collections::BTreeMap;
use std::sync::Arc;

use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};

use crate::typed_json::{self, Form};
use crate::{Error, Json, Marks, Number, Path, Refinements, Step, Type, set_order};

/// A Terraform value. Immutable, and cheap to clone.
///
/// `==` asks whether two values are the same in every respect, so two unknowns of one type are equal and marks
/// count. Neither `Debug` nor `Display` shows a sensitive part.
#[derive(Clone)]
pub struct Value {
    data: Data,
    marks: Marks,
    inside: Inside,
}

/// What a [`Value`] holds.
#[derive(Clone, Debug, PartialEq)]
pub enum Data {
    /// No value, of this type.
    Null(Type),
    /// A value of this type that apply will decide.
    Unknown(Type, Arc<Refinements>),
    /// True or false.
    Bool(bool),
    /// A number.
    Number(Number),
    /// Text, in Unicode form NFC.
    String(Arc<str>),
    /// The element type and the elements.
    List(Type, Arc<[Value]>),
    /// The element type and the members, in Terraform's order. Members carry no marks; the set has them.
    Set(Type, Arc<[Value]>),
    /// The elements.
    Tuple(Arc<[Value]>),
    /// The element type and the elements.
    Map(Type, Arc<BTreeMap<String, Value>>),
    /// The attributes.
    Object(Arc<BTreeMap<String, Value>>),
}

/// Facts about all the parts of a value, kept so that asking for them takes constant time.
#[derive(Clone, Copy, Default)]
struct Inside {
    marks: Marks,
    unknown: bool,
    depth: u16,
    size: u32,
    parts: u32,
}

impl Inside {
    fn add(&mut self, child: &Value) {
        self.marks |= child.marks_deep();
        self.unknown |= child.inside.unknown;
        self.depth = self.depth.max(child.inside.depth.saturating_add(1));
        self.size = self.size.saturating_add(child.inside.size);
        self.parts = self.parts.saturating_add(child.inside.parts).saturating_add(1);
    }
}

pub(crate) fn normalized(text: String) -> String {
    if text.is_ascii() || is_nfc_quick(text.chars()) == IsNormalized::Yes {
        text
    } else {
        text.nfc().collect()
    }
}

fn by_name<K: Into<String>>(entries: impl IntoIterator<Item = (K, Value)>) -> Arc<BTreeMap<String, Value>> {
    Arc::new(entries.into_iter().map(|(name, value)| (normalized(name.into()), value)).collect())
}

impl Value {
    fn new(data: Data) -> Self {
        let clamp = |size: usize| u32::try_from(size).unwrap_or(u32::MAX);
        let text = match &data {
            Data::String(text) => text.len(),
            Data::Number(number) => number.places(),
            _ => 0,
        };
        let unknown = matches!(data, Data::Unknown(..));
        let mut inside = Inside { unknown, size: clamp(text + 1), ..Inside::default() };
        match &data {
            Data::List(_, elements) | Data::Set(_, elements) | Data::Tuple(elements) => {
                for element in elements.iter() {
                    inside.add(element);
                }
            }
            Data::Map(_, entries) | Data::Object(entries) => {
                for (name, entry) in entries.iter() {
                    inside.size = inside.size.saturating_add(clamp(name.len()));
                    inside.add(entry);
                }
            }
            _ => {}
        }
        Self { data, marks: Marks::NONE, inside }
    }

    /// The null of a type.
    pub fn null(ty: Type) -> Self {
        Self::new(Data::Null(ty))
    }

    /// An unknown of a type.
    pub fn unknown(ty: Type) -> Self {
        Self::refined(ty, Refinements::default())
    }

    /// An unknown of which something is known. One of unknown type takes no refinements.
    #[doc(hidden)]
    pub fn refined(ty: Type, refinements: Refinements) -> Self {
        let refinements = if ty == Type::Dynamic { Refinements::default() } else { refinements };
        Self::new(Data::Unknown(ty, Arc::new(refinements)))
    }

    /// A string, normalised to NFC as Terraform does.
    pub fn string(text: impl Into<String>) -> Self {
        Self::new(Data::String(normalized(text.into()).into()))
    }

    /// A list. The caller sees to it that the elements are of type `element`.
    pub fn list(element: Type, elements: impl IntoIterator<Item = Self>) -> Self {
        Self::new(Data::List(element, elements.into_iter().collect()))
    }

    /// A set: sorted, without repeats of wholly known members, and with the members' marks moved to the set.
    pub fn set(element: Type, members: impl IntoIterator<Item = Self>) -> Self {
        let mut marks = Marks::NONE;
        let members = members.into_iter().map(|member| {
            marks |= member.marks_deep();
            member.unmarked_deep()
        });
        let members = set_order::arrange(members.collect());
        Self::new(Data::Set(element, members.into())).with_marks(marks)
    }

    /// A tuple.
    pub fn tuple(elements: impl IntoIterator<Item = Self>) -> Self {
        Self::new(Data::Tuple(elements.into_iter().collect()))
    }

    /// A map. The caller sees to it that the elements are of type `element`.
    pub fn map<K: Into<String>>(element: Type, entries: impl IntoIterator<Item = (K, Self)>) -> Self {
        Self::new(Data::Map(element, by_name(entries)))
    }

    /// An object.
    pub fn object<K: Into<String>>(attributes: impl IntoIterator<Item = (K, Self)>) -> Self {
        Self::new(Data::Object(by_name(attributes)))
    }

    /// The element type for a collection of `elements` that was declared to hold `declared`: where that is
    /// dynamic, the elements decide, and must agree.
    #[doc(hidden)]
    pub fn element_type<'a>(
        declared: &Type,
        elements: impl IntoIterator<Item = &'a Self>,
    ) -> Result<Type, Error> {
        if !declared.has_dynamic() {
            return Ok(declared.clone());
        }
        let mut types = elements.into_iter().map(Self::ty).filter(|ty| *ty != Type::Dynamic);
        let Some(first) = types.next() else { return Ok(declared.clone()) };
        match types.find(|ty| *ty != first) {
            None => Ok(first),
            Some(other) => Err(Error::new(format_args!(
                "all elements must have the same type, but there are both {} and {}",
                first.to_json(),
                other.to_json()
            ))),
        }
    }

    /// What the value holds, whatever its marks.
    #[doc(hidden)]
    pub fn data(&self) -> &Data {
        &self.data
    }

    /// The value's type. For tuples and objects this takes time in proportion to their size.
    pub fn ty(&self) -> Type {
        match &self.data {
            Data::Null(ty) | Data::Unknown(ty, _) => ty.clone(),
            Data::Bool(_) => Type::Bool,
            Data::Number(_) => Type::Number,
            Data::String(_) => Type::String,
            Data::List(element, _) => Type::list(element.clone()),
            Data::Set(element, _) => Type::set(element.clone()),
            Data::Map(element, _) => Type::map(element.clone()),
            Data::Tuple(elements) => Type::tuple(elements.iter().map(Self::ty)),
            Data::Object(attributes) => {
                Type::object(attributes.iter().map(|(name, value)| (name, value.ty())))
            }
        }
    }

    /// Whether this is a null.
    pub fn is_null(&self) -> bool {
        matches!(self.data, Data::Null(_))
    }

    /// Whether this is anything but an unknown. Its parts may still be unknown.
    pub fn is_known(&self) -> bool {
        !matches!(self.data, Data::Unknown(..))
    }

    /// Whether neither this nor any part of it is unknown.
    pub fn is_wholly_known(&self) -> bool {
        !self.inside.unknown
    }

    /// How many levels of parts there are; 0 for a primitive.
    #[doc(hidden)]
    pub fn depth(&self) -> usize {
        self.inside.depth.into()
    }

    /// The number of parts plus the bytes of text and the digits of huge and tiny numbers, counting a shared
    /// part each time that it occurs. It stops growing at `u32::MAX`.
    #[doc(hidden)]
    pub fn size(&self) -> usize {
        self.inside.size as usize
    }

    /// The number of parts at all levels, counted as [`size`](Self::size) counts them; 0 for a primitive.
    #[doc(hidden)]
    pub fn parts(&self) -> usize {
        self.inside.parts as usize
    }

    /// The bool, if this is one.
    pub fn as_bool(&self) -> Option<bool> {
        if let Data::Bool(value) = self.data { Some(value) } else { None }
    }

    /// The number, if this is one.
    pub fn as_number(&self) -> Option<&Number> {
        if let Data::Number(number) = &self.data { Some(number) } else { None }
    }

    /// The text, if this is a string.
    pub fn as_str(&self) -> Option<&str> {
        if let Data::String(text) = &self.data { Some(text) } else { None }
    }

    /// What is known of an unknown.
    #[doc(hidden)]
    pub fn refinements(&self) -> Option<&Refinements> {
        if let Data::Unknown(_, refinements) = &self.data { Some(refinements) } else { None }
    }

    /// The elements of a list, set or tuple. They do not carry this value's marks.
    pub fn elements(&self) -> Option<&[Self]> {
        match &self.data {
            Data::List(_, elements) | Data::Set(_, elements) | Data::Tuple(elements) => Some(elements),
            _ => None,
        }
    }

    /// The entries of a map or object. They do not carry this value's marks.
    pub fn entries(&self) -> Option<&BTreeMap<String, Self>> {
        match &self.data {
            Data::Map(_, entries) | Data::Object(entries) => Some(entries),
            _ => None,
        }
    }

    /// The elements or entries, whichever there are.
    pub fn children(&self) -> impl Iterator<Item = &Self> {
        self.elements().into_iter().flatten().chain(self.entries().into_iter().flat_map(BTreeMap::values))
    }

    /// How many elements or entries there are.
    pub fn length(&self) -> Option<usize> {
        self.elements().map(<[Self]>::len).or_else(|| self.entries().map(BTreeMap::len))
    }

    /// One entry of a map or object.
    pub fn get(&self, name: &str) -> Option<&Self> {
        self.entries()?.get(name)
    }

    /// The part one step in.
    pub fn child(&self, step: &Step) -> Option<&Self> {
        match (step, &self.data) {
            (Step::Attribute(name) | Step::Key(name), _) => self.get(name),
            (Step::Index(index), Data::List(_, elements) | Data::Tuple(elements)) => elements.get(*index),
            (Step::Index(_), _) => None,
        }
    }

    /// The part at a path.
    pub fn at(&self, path: &Path) -> Option<&Self> {
        path.steps().iter().try_fold(self, Self::child)
    }

    /// The marks on this value itself.
    #[doc(hidden)]
    pub fn marks(&self) -> Marks {
        self.marks
    }

    /// The marks on this value and on all its parts.
    #[doc(hidden)]
    pub fn marks_deep(&self) -> Marks {
        self.marks | self.inside.marks
    }

    /// This value with `marks` added.
    #[must_use]
    #[doc(hidden)]
    pub fn with_marks(mut self, marks: Marks) -> Self {
        self.marks |= marks;
        self
    }

    /// This value with `marks` taken off it, but not off its parts.
    #[must_use]
    #[doc(hidden)]
    pub fn without_marks(mut self, marks: Marks) -> Self {
        self.marks = self.marks.without(marks);
        self
    }

    /// This value with each element or entry replaced by one of the same type. A set's members have no step.
    #[must_use]
    #[doc(hidden)]
    pub fn map_children(&self, mut replace: impl FnMut(Option<&Step>, &Self) -> Self) -> Self {
        let mut indexed = |elements: &[Self]| -> Arc<[Self]> {
            elements.iter().enumerate().map(|(i, element)| replace(Some(&Step::Index(i)), element)).collect()
        };
        let rebuilt = match &self.data {
            Data::List(ty, elements) => Self::new(Data::List(ty.clone(), indexed(elements))),
            Data::Tuple(elements) => Self::new(Data::Tuple(indexed(elements))),
            Data::Set(ty, members) => {
                Self::set(ty.clone(), members.iter().map(|member| replace(None, member)))
            }
            Data::Map(ty, entries) => Self::map(
                ty.clone(),
                entries.iter().map(|(k, v)| (k, replace(Some(&Step::Key(k.clone())), v))),
            ),
            Data::Object(entries) => {
                // A copy is already in order, which a new map would have to find out.
                let mut attributes = BTreeMap::clone(entries);
                for (name, attribute) in &mut attributes {
                    *attribute = replace(Some(&Step::Attribute(name.clone())), attribute);
                }
                Self::new(Data::Object(Arc::new(attributes)))
            }
            _ => return self.clone(),
        };
        rebuilt.with_marks(self.marks)
    }

    /// Each element or entry, with the step that leads to it. A set's members have none.
    #[doc(hidden)]
    pub fn parts_by_step(&self) -> Vec<(Option<Step>, &Self)> {
        match &self.data {
            Data::List(_, elements) | Data::Tuple(elements) => {
                elements.iter().enumerate().map(|(index, part)| (Some(Step::Index(index)), part)).collect()
            }
            Data::Set(_, members) => members.iter().map(|member| (None, member)).collect(),
            Data::Map(_, entries) => {
                entries.iter().map(|(key, part)| (Some(Step::Key(key.clone())), part)).collect()
            }
            Data::Object(entries) => {
                entries.iter().map(|(name, part)| (Some(Step::Attribute(name.clone())), part)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Visits this value and then, wherever `visit` returns true, its parts. It does not enter sets.
    #[doc(hidden)]
    pub fn walk(&self, visit: &mut dyn FnMut(&Path, &Self) -> bool) {
        self.walk_from(&mut Path::default(), visit);
    }

    fn walk_from(&self, path: &mut Path, visit: &mut dyn FnMut(&Path, &Self) -> bool) {
        if !visit(path, self) {
            return;
        }
        let mut enter = |step, child: &Self| {
            path.push(step);
            child.walk_from(path, visit);
            path.pop();
        };
        match &self.data {
            Data::List(_, elements) | Data::Tuple(elements) => {
                for (index, child) in elements.iter().enumerate() {
                    enter(Step::Index(index), child);
                }
            }
            Data::Map(_, entries) => {
                for (key, child) in entries.iter() {
                    enter(Step::Key(key.clone()), child);
                }
            }
            Data::Object(entries) => {
                for (name, child) in entries.iter() {
                    enter(Step::Attribute(name.clone()), child);
                }
            }
            _ => {}
        }
    }

    /// This value with each unknown replaced by null.
    #[must_use]
    #[doc(hidden)]
    pub fn unknown_as_null(&self) -> Self {
        match &self.data {
            _ if self.is_wholly_known() => self.clone(),
            Data::Unknown(ty, _) => Self::null(ty.clone()).with_marks(self.marks),
            _ => self.map_children(|_, child| child.unknown_as_null()),
        }
    }
}

impl Value {
    /// The plain form, whatever the marks. Unknowns and infinities have none.
    pub fn to_json(&self) -> Result<Json, Error> {
        typed_json::encode(self, None)
    }

    /// The stored form of a value that the schema declares as `ty`.
    #[doc(hidden)]
    pub fn to_stored_json(&self, ty: &Type) -> Result<Json, Error> {
        typed_json::encode(self, Some(ty))
    }

    /// Reads the plain form. Where `ty` is dynamic, arrays become tuples and objects stay objects.
    pub fn from_json(json: &Json, ty: &Type) -> Result<Self, Error> {
        typed_json::decode(json, ty, Form::Plain)
    }

    /// Reads the stored form. A missing attribute is null; one that `ty` lacks is an error.
    #[doc(hidden)]
    pub fn from_stored_json(json: &Json, ty: &Type) -> Result<Self, Error> {
        typed_json::decode(json, ty, Form::Stored)
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.marks == other.marks && self.data == other.data
    }
}

impl From<bool> for Value {
    fn from(value: bool) -> Self {
        Self::new(Data::Bool(value))
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::string(text)
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::string(text)
    }
}

impl<T: Into<Number>> From<T> for Value {
    fn from(number: T) -> Self {
        Self::new(Data::Number(number.into()))
    }
}
