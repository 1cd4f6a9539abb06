//! One attribute or nested block of a schema.

use std::borrow::Borrow;
use std::sync::Arc;

use tfacc_value::{Attribute, NestedBlock, NestedType, Nesting, TextKind, Type, Value};

use super::convert::Convert;
use super::environment::Variable;
use super::shape::Shape;
use super::validate::{self, Validator};

type Comparison = Arc<dyn Fn(&Value, &Value) -> bool + Send + Sync>;
type Conversion = fn(&Value) -> Result<Value, tfacc_value::Error>;

/// One attribute or nested block of a [`Shape`]. Each `#[tf(..)]` option of a field is the method of its name.
#[derive(Clone)]
#[must_use]
pub struct Field {
    pub(crate) holds: Holds,
    pub(crate) is_block: bool,
    pub(crate) optional: bool,
    pub(crate) computed: bool,
    pub(crate) sensitive: bool,
    pub(crate) write_only: bool,
    pub(crate) keep: bool,
    /// Whether null is a computed value like any other, and not the lack of one.
    pub(crate) nullable: bool,
    pub(crate) identity: bool,
    pub(crate) variadic: bool,
    pub(crate) description: String,
    pub(crate) description_kind: TextKind,
    pub(crate) deprecated: Option<String>,
    pub(crate) default: Option<Value>,
    pub(crate) variable: Option<Variable>,
    pub(crate) validators: Vec<Validator>,
    pub(crate) replaces: Option<Comparison>,
    pub(crate) same: Option<Comparison>,
    /// Converts to the field's Rust type and back, so that its errors show during validation.
    pub(crate) converts: Option<Conversion>,
    /// Reported with the schema, since a builder method has no way to fail.
    pub(crate) mistake: Option<&'static str>,
}

#[derive(Clone)]
pub(crate) enum Holds {
    Plain(Type),
    Nested(Nesting, Shape),
}

/// Compares two values as `T`. What is null or unknown, or does not convert, gives `otherwise`.
fn typed<T>(compare: fn(&T, &T) -> bool, otherwise: bool) -> Comparison
where
    T: ToOwned<Owned: Convert> + ?Sized + 'static,
{
    Arc::new(move |a, b| match (T::Owned::from_value(a), T::Owned::from_value(b)) {
        (Ok(a), Ok(b)) => compare(a.borrow(), b.borrow()),
        _ => otherwise,
    })
}

pub(crate) fn collect(nesting: Nesting, element: Type) -> Type {
    match nesting {
        Nesting::Single | Nesting::Group => element,
        Nesting::List => Type::list(element),
        Nesting::Set => Type::set(element),
        Nesting::Map => Type::map(element),
    }
}

impl Field {
    /// A required attribute of this type.
    pub fn new(ty: Type) -> Self {
        Self {
            holds: Holds::Plain(ty),
            is_block: false,
            optional: false,
            computed: false,
            sensitive: false,
            write_only: false,
            keep: false,
            nullable: false,
            identity: false,
            variadic: false,
            description: String::new(),
            description_kind: TextKind::Plain,
            deprecated: None,
            default: None,
            variable: None,
            validators: Vec::new(),
            replaces: None,
            same: None,
            converts: None,
            mistake: None,
        }
    }

    /// What a struct's field of type `T` declares.
    pub fn of<T: Convert>() -> Self {
        Self { converts: Some(|value| T::from_value(value).map(|own| own.to_value())), ..T::field() }
    }

    /// A required nested attribute: one object of this shape, or a list, set or map of them.
    pub fn nested(nesting: Nesting, shape: Shape) -> Self {
        let nesting = if nesting == Nesting::Group { Nesting::Single } else { nesting };
        Self { holds: Holds::Nested(nesting, shape), ..Self::new(Type::Dynamic) }
    }

    /// The configuration may leave it out. After [`computed`](Self::computed): the configuration may set it.
    pub fn optional(self) -> Self {
        Self { optional: true, ..self }
    }

    /// The configuration must set it.
    pub fn required(self) -> Self {
        Self { optional: false, computed: false, ..self }
    }

    /// Only the provider sets it.
    pub fn computed(self) -> Self {
        Self { nullable: self.optional, optional: false, computed: true, ..self }
    }

    /// The value where the configuration has none.
    pub fn default<T: Convert>(self, value: T) -> Self {
        Self { default: Some(value.to_value().unknown_as_null()), optional: true, computed: true, ..self }
    }

    /// In a `provider` block: the environment variable whose value it has unless it is set. That comes before a default.
    pub fn env(self, name: &str) -> Self {
        let variable =
            Variable { name: name.into(), attribute: String::new(), is_needed: self.is_required() };
        Self { variable: Some(variable), optional: true, ..self }
    }

    /// Terraform does not show it.
    pub fn sensitive(self) -> Self {
        Self { sensitive: true, ..self }
    }

    /// It reaches create and update, but neither plan nor state.
    pub fn write_only(self) -> Self {
        Self { write_only: true, ..self }
    }

    /// Its computed value lasts through updates, so plans show it as known.
    pub fn keep(self) -> Self {
        Self { keep: true, ..self }
    }

    /// It is part of the resource's identity, by which it can be imported.
    pub fn identity(self) -> Self {
        Self { identity: true, ..self }
    }

    /// As a function's last parameter, this list takes all further arguments.
    pub fn variadic(self) -> Self {
        Self { variadic: true, ..self }
    }

    /// Its documentation, as plain text.
    pub fn description(self, text: impl Into<String>) -> Self {
        Self { description: text.into(), description_kind: TextKind::Plain, ..self }
    }

    /// Its documentation, as Markdown. A doc comment becomes this.
    pub fn markdown_description(self, text: impl Into<String>) -> Self {
        Self { description: text.into(), description_kind: TextKind::Markdown, ..self }
    }

    /// Using it gives a warning with this advice.
    pub fn deprecated(self, advice: impl Into<String>) -> Self {
        Self { deprecated: Some(advice.into()), ..self }
    }

    /// Checks its configured value.
    pub fn validate(mut self, validator: Validator) -> Self {
        self.validators.push(validator);
        self
    }

    /// A change to it replaces the resource.
    pub fn forces_replacement(self) -> Self {
        Self { replaces: Some(Arc::new(|_, _| true)), ..self }
    }

    /// A change replaces the resource if `decide(old, new)` holds, or if either is null or has an unknown part.
    pub fn forces_replacement_if<T>(self, decide: fn(&T, &T) -> bool) -> Self
    where
        T: ToOwned<Owned: Convert> + ?Sized + 'static,
    {
        let decide = typed(decide, true);
        // A `Computed` or a `Value` can hold an unknown, and apply must not discover a replacement.
        Self { replaces: Some(Arc::new(move |old, new| !new.is_wholly_known() || decide(old, new))), ..self }
    }

    /// Values for which `same` holds mean the same, so going from one to the other is no change.
    pub fn same<T>(self, same: fn(&T, &T) -> bool) -> Self
    where
        T: ToOwned<Owned: Convert> + ?Sized + 'static,
    {
        Self { same: Some(typed(same, false)), ..self }
    }

    /// Its objects are written as blocks, without `=`. Protocol 5 has those, and no nested attributes.
    pub fn block(mut self) -> Self {
        if self.nested_shape().is_none() {
            self.mistake = Some("only a model, or a collection of models, can be a block");
        }
        Self { is_block: true, ..self }
    }

    /// Its objects have a plain object type, as protocol 5 allows. Every attribute must then be written.
    pub fn object(self) -> Self {
        let mut flat = Self { holds: Holds::Plain(self.ty()), ..self.clone() };
        if let Some((_, shape)) = self.nested_shape() {
            for (_, inner) in &shape.fields {
                flat = flat.holding(inner);
            }
        }
        flat
    }

    /// Notes that `inner` is now only part of a plain type, where it can have no options.
    pub(crate) fn holding(mut self, inner: &Self) -> Self {
        if inner.has_options() {
            self.mistake = Some("holds fields with options, which a plain type cannot have");
        }
        self
    }

    fn has_options(&self) -> bool {
        let flags =
            [self.computed, self.sensitive, self.write_only, self.is_block, !self.validators.is_empty()];
        let nested = |(_, shape): (_, &Shape)| {
            !shape.validators.is_empty() || shape.fields.iter().any(|(_, field)| field.has_options())
        };
        flags.contains(&true)
            || self.replaces.is_some()
            || self.variable.is_some()
            || self.same.is_some()
            || self.mistake.is_some()
            || self.nested_shape().is_some_and(nested)
    }

    /// The field of a collection of what this field holds.
    pub(crate) fn collected(self, nesting: Nesting) -> Self {
        let mut all = Self::new(collect(nesting, self.ty()));
        match self.holds {
            Holds::Nested(Nesting::Single, shape) => all.holds = Holds::Nested(nesting, shape),
            Holds::Nested(..) => return all.holding(&self),
            Holds::Plain(_) => {}
        }
        all.validators = self.validators.into_iter().map(validate::each).collect();
        all.same = self.same.map(|same| -> Comparison { Arc::new(move |a, b| all_same(a, b, &same)) });
        let mistake = (self.write_only || self.replaces.is_some() || self.default.is_some()).then_some(
            "its elements are write-only, force a replacement or have a default; say so of the collection",
        );
        Self { sensitive: self.sensitive, mistake: self.mistake.or(mistake), ..all }
    }

    pub(crate) fn nested_shape(&self) -> Option<(Nesting, &Shape)> {
        match &self.holds {
            Holds::Nested(nesting, shape) => Some((*nesting, shape)),
            Holds::Plain(_) => None,
        }
    }

    pub(crate) fn ty(&self) -> Type {
        match &self.holds {
            Holds::Plain(ty) => ty.without_optional(),
            Holds::Nested(nesting, shape) => collect(*nesting, shape.ty()),
        }
    }

    pub(crate) fn is_required(&self) -> bool {
        !self.optional && !self.computed
    }

    pub(crate) fn is_same(&self, a: &Value, b: &Value) -> bool {
        let comparable = |value: &Value| value.is_wholly_known() && !value.is_null();
        self.same.as_ref().is_some_and(|same| comparable(a) && comparable(b) && same(a, b))
    }

    /// Whether `value` is only what the field's Rust type makes of `exact`, as an `f64` does of a third.
    pub(crate) fn is_rounding(&self, exact: &Value, value: &Value) -> bool {
        self.nested_shape().is_none()
            && exact != value
            && exact.is_wholly_known()
            && !exact.is_null()
            && self.converts.is_some_and(|converts| converts(exact).is_ok_and(|rounded| rounded == *value))
    }

    pub(crate) fn to_attribute(&self) -> Attribute {
        let mut attribute = match &self.holds {
            Holds::Plain(ty) => Attribute::new(ty.clone()),
            Holds::Nested(nesting, shape) => {
                // Terraform wants every attribute within a write-only one to say so too.
                let inner =
                    |field: &Self| Self { write_only: field.write_only || self.write_only, ..field.clone() };
                let attributes =
                    shape.fields.iter().map(|(name, field)| (name.clone(), inner(field).to_attribute()));
                Attribute::new(NestedType::new(*nesting, attributes))
            }
        };
        attribute.required = self.is_required();
        attribute.optional = self.optional;
        attribute.computed = self.computed;
        attribute.sensitive = self.sensitive;
        attribute.write_only = self.write_only;
        attribute.description = self.description.clone();
        attribute.description_kind = self.description_kind;
        attribute.deprecated = self.deprecated.clone();
        attribute
    }

    pub(crate) fn to_block(&self) -> Option<NestedBlock> {
        let (nesting, shape) = self.nested_shape().filter(|_| self.is_block)?;
        let mut nested = NestedBlock::new(nesting, shape.to_block());
        if nesting == Nesting::Single && self.is_required() {
            nested.min_items = 1;
            nested.max_items = 1;
        }
        if !self.description.is_empty() {
            nested.block.description = self.description.clone();
            nested.block.description_kind = self.description_kind;
        }
        nested.block.deprecated = self.deprecated.clone().or(nested.block.deprecated);
        Some(nested)
    }
}

/// Whether two collections have the same elements, by `same`.
fn all_same(a: &Value, b: &Value, same: &Comparison) -> bool {
    let keys = |value: &Value| value.entries().map(|entries| entries.keys().cloned().collect::<Vec<_>>());
    let covered = |a: &Value, b: &Value| a.children().all(|a| b.children().any(|b| a == b || same(a, b)));
    match a.data() {
        _ if a.length() != b.length() || keys(a) != keys(b) => false,
        tfacc_value::Data::Set(..) => covered(a, b) && covered(b, a),
        _ => a.children().zip(b.children()).all(|(a, b)| a == b || same(a, b)),
    }
}
