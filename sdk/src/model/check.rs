//! Mistakes in a schema, found when the provider starts.

use tfacc_value::{Error, Nesting, Step, Type};

use super::duration;
use super::field::Field;
use super::shape::Shape;

/// Where a field is.
#[derive(Clone, Copy)]
struct Place {
    depth: usize,
    is_resource: bool,
    in_attribute: bool,
    in_set: bool,
    in_computed: bool,
}

impl Shape {
    /// Finds the first mistake. `reserved` are the names that Terraform keeps for itself in such a block.
    pub(crate) fn check(&self, is_resource: bool, reserved: &[&str]) -> Result<(), Error> {
        if let Some((name, _)) = self.fields.iter().find(|(name, _)| reserved.contains(&name.as_str())) {
            return Err(Error::new("Terraform reserves this name").within(Step::Attribute(name.clone())));
        }
        for (operation, limit) in &self.timeouts {
            if !matches!(
                (operation.as_str(), is_resource),
                ("read", _) | ("create" | "update" | "delete", true)
            ) {
                return Err(Error::new(format_args!(
                    "there is no operation {operation:?} to have a timeout"
                )));
            }
            if duration::parse(limit).is_none() {
                return Err(Error::new(format_args!("the timeout of {operation} {}", duration::EXPECTED)));
            }
        }
        self.check_fields(Place {
            depth: 0,
            is_resource,
            in_attribute: false,
            in_set: false,
            in_computed: false,
        })?;
        self.to_block().check()
    }

    fn check_fields(&self, place: Place) -> Result<(), Error> {
        if let Some(mistake) = self.validators.iter().find_map(|validator| validator.mistake(self)) {
            return Err(Error::new(mistake));
        }
        self.fields.iter().enumerate().try_for_each(|(index, (name, field))| {
            let repeated = self.fields[..index].iter().any(|(earlier, _)| earlier == name);
            let checked =
                if repeated { Err(Error::new("is declared twice")) } else { field.check(self, place) };
            checked.map_err(|error| error.within(Step::Attribute(name.clone())))
        })
    }
}

impl Field {
    fn check(&self, parent: &Shape, place: Place) -> Result<(), Error> {
        let (ty, nested) = (self.ty(), self.nested_shape());
        let is_many = nested.is_some_and(|(nesting, _)| nesting != Nesting::Single);
        let is_set = matches!(ty, Type::Set(_));
        let simple = ty.is_primitive() || matches!(&ty, Type::List(element) if element.is_primitive());
        let rules = [
            (self.is_block && place.in_attribute, "a block cannot be within a nested attribute"),
            (
                self.is_block && (self.computed || self.sensitive || self.write_only),
                "a block cannot be computed, sensitive or write-only",
            ),
            (
                self.is_block && is_many && self.optional,
                "blocks that are not written are empty, so this needs no `Option`",
            ),
            (
                self.is_block && is_many && ty.has_dynamic(),
                "blocks cannot hold a dynamic value; use a nested attribute",
            ),
            (self.write_only && !place.is_resource, "only a resource can have a write-only attribute"),
            (
                self.write_only && (self.computed || place.in_computed),
                "a write-only attribute cannot be computed, or within a computed one",
            ),
            (
                self.write_only && (is_set || place.in_set),
                "a write-only attribute cannot be a set, or within one",
            ),
            (
                self.write_only && self.replaces.is_some(),
                "a write-only attribute has no old value to compare with",
            ),
            (
                self.identity && (place.depth > 0 || !simple),
                "an identity holds only top-level primitives and lists of them",
            ),
            (
                self.identity && (self.sensitive || self.write_only),
                "an identity is shown and stored, so it cannot hold a secret",
            ),
            (
                nested.is_some_and(|(_, shape)| !shape.timeouts.is_empty()),
                "only a resource or data source has timeouts",
            ),
        ];
        let broken = rules.into_iter().find_map(|(broken, why)| broken.then_some(why));
        let mistake = self.mistake.or(broken).map(str::to_owned);
        if let Some(mistake) =
            mistake.or_else(|| self.validators.iter().find_map(|rule| rule.mistake(parent)))
        {
            return Err(Error::new(mistake));
        }
        if let Some(default) = &self.default {
            let converts = self.converts.map_or(Ok(()), |converts| converts(default).map(drop));
            let fits = tfacc_value::msgpack::encode(default, &ty).map(drop).and(converts);
            fits.map_err(|error| Error::new(format_args!("its default does not fit: {error}")))?;
        }
        nested.map_or(Ok(()), |(_, shape)| {
            shape.check_fields(Place {
                depth: place.depth + 1,
                in_attribute: place.in_attribute || !self.is_block,
                in_set: place.in_set || is_set,
                in_computed: place.in_computed || self.computed,
                ..place
            })
        })
    }
}
