//! Mistakes in a schema, found when the provider starts.

use tfacc_value::{Error, Nesting, Step, Type};

use super::duration;
use super::field::Field;
use super::shape::Shape;

/// What a schema describes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Provider,
    Resource,
    /// A data source or an ephemeral resource.
    Lookup,
    Function,
    Action,
    List,
    Provisioner,
}

impl Role {
    /// The names that Terraform keeps for itself in such a block.
    fn reserved_names(self) -> &'static [&'static str] {
        match self {
            Self::Provider => &["alias", "version"],
            Self::Resource | Self::Lookup => {
                &["connection", "count", "depends_on", "for_each", "lifecycle", "provider", "provisioner"]
            }
            Self::Function | Self::Action | Self::List => &[],
            Self::Provisioner => &["connection", "on_failure", "when"],
        }
    }

    fn has_operation(self, operation: &str) -> bool {
        match self {
            Self::Resource => matches!(operation, "create" | "read" | "update" | "delete"),
            Self::Action | Self::List => false,
            _ => operation == "read",
        }
    }
}

/// Where a field is.
#[derive(Clone, Copy)]
struct Place {
    role: Role,
    depth: usize,
    in_attribute: bool,
    in_set: bool,
    in_computed: bool,
}

/// Finds the first mistake.
pub(crate) fn check_schema(shape: &Shape, role: Role) -> Result<(), Error> {
    for (name, _) in &shape.fields {
        if role.reserved_names().contains(&name.as_str()) {
            return Err(Error::new("Terraform reserves this name").within(Step::Attribute(name.clone())));
        }
    }
    for (operation, limit) in &shape.timeouts {
        if !role.has_operation(operation) {
            return Err(Error::new(format!("there is no operation {operation:?} to have a timeout")));
        }
        if duration::parse(limit).is_none() {
            return Err(Error::new(format!("the timeout of {operation} {}", duration::EXPECTED)));
        }
    }
    check_fields(shape, Place { role, depth: 0, in_attribute: false, in_set: false, in_computed: false })?;
    shape.to_block().check()
}

fn check_fields(shape: &Shape, place: Place) -> Result<(), Error> {
    if let Some(mistake) = shape.validators.iter().find_map(|validator| validator.mistake(shape)) {
        return Err(Error::new(mistake));
    }
    for (index, (name, field)) in shape.fields.iter().enumerate() {
        let at_field = |error: Error| error.within(Step::Attribute(name.clone()));
        if shape.fields[..index].iter().any(|(earlier, _)| earlier == name) {
            return Err(at_field(Error::new("is declared twice")));
        }
        check_field(field, shape, place).map_err(at_field)?;
    }
    Ok(())
}

fn check_field(field: &Field, parent: &Shape, place: Place) -> Result<(), Error> {
    if let Some(mistake) = field.mistake.or_else(|| broken_rule(field, place)) {
        return Err(Error::new(mistake));
    }
    if let Some(mistake) = field.validators.iter().find_map(|validator| validator.mistake(parent)) {
        return Err(Error::new(mistake));
    }
    check_default(field).map_err(|error| Error::new(format!("its default does not fit: {error}")))?;
    let Some((nesting, shape)) = field.nested_shape() else { return Ok(()) };
    let within = Place {
        role: place.role,
        depth: place.depth + 1,
        in_attribute: place.in_attribute || !field.is_block,
        in_set: place.in_set || nesting == Nesting::Set,
        in_computed: place.in_computed || field.computed,
    };
    check_fields(shape, within)
}

fn check_default(field: &Field) -> Result<(), Error> {
    let Some(default) = &field.default else { return Ok(()) };
    tfacc_value::msgpack::encode(default, &field.ty())?;
    if let Some(convert) = field.converts {
        convert(default)?;
    }
    Ok(())
}

/// Why the field's options do not go with each other, or with its place.
fn broken_rule(field: &Field, place: Place) -> Option<&'static str> {
    let ty = field.ty();
    let nested = field.nested_shape();
    let is_many = nested.is_some_and(|(nesting, _)| nesting != Nesting::Single);
    let is_simple = ty.is_primitive() || matches!(&ty, Type::List(element) if element.is_primitive());
    let is_secret = field.sensitive || field.write_only;
    let why = if field.is_block && place.in_attribute {
        "a block cannot be within a nested attribute"
    } else if field.is_block && (field.computed || is_secret) {
        "a block cannot be computed, sensitive or write-only"
    } else if field.is_block && is_many && field.optional {
        "blocks that are not written are empty, so this needs no `Option`"
    } else if field.is_block && is_many && ty.has_dynamic() {
        "blocks cannot hold a dynamic value; use a nested attribute"
    } else if field.write_only && !matches!(place.role, Role::Resource | Role::Action) {
        "only a resource or an action can have a write-only attribute"
    } else if place.role == Role::Action && field.computed && field.default.is_none() {
        "an action has no result, so it cannot have a computed attribute"
    } else if place.role == Role::List && field.computed && field.default.is_none() {
        "a list's results are resources, so it cannot have a computed attribute"
    } else if field.write_only && (field.computed || place.in_computed) {
        "a write-only attribute cannot be computed, or within a computed one"
    } else if field.write_only && (matches!(ty, Type::Set(_)) || place.in_set) {
        "a write-only attribute cannot be a set, or within one"
    } else if field.write_only && field.replaces.is_some() {
        "a write-only attribute has no old value to compare with"
    } else if field.variable.is_some() && place.role != Role::Provider {
        "only the provider block reads the environment, since a saved plan may be applied in another"
    } else if field.variable.is_some() && !ty.is_primitive() {
        "an environment variable holds only a string, a number or a bool"
    } else if field.identity && (place.depth > 0 || !is_simple) {
        "an identity holds only top-level primitives and lists of them"
    } else if field.identity && is_secret {
        "an identity is shown and stored, so it cannot hold a secret"
    } else if nested.is_some_and(|(_, shape)| !shape.timeouts.is_empty()) {
        "only a resource or data source has timeouts"
    } else {
        return None;
    };
    Some(why)
}
