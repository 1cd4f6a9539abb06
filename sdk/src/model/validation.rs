//! Checks a configuration against its shape.

use tfacc_value::{Diagnostic, Diagnostics, Nesting, Path, Step, Type, Value};

use super::error::{Error, Result};
use super::field::Field;
use super::shape::Shape;
use super::validate::{INVALID, Subject};

/// Whether a configuration may set a write-only attribute.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum WriteOnly {
    Allowed,
    /// The block is not a resource's, or the host is too old.
    Refused,
}

/// Errors and warnings about `config`. What is unknown is checked in a later call, once it is known.
pub(crate) fn validate_config(shape: &Shape, config: &Value, write_only: WriteOnly) -> Diagnostics {
    let mut validation = Validation { write_only, found: Diagnostics::new() };
    validation.object(shape, config, &Path::default());
    validation.found
}

struct Validation {
    write_only: WriteOnly,
    found: Diagnostics,
}

impl Validation {
    fn fail(&mut self, error: Error, path: &Path) {
        self.found.push(error.within(path).into_parts().0);
    }

    fn warn(&mut self, summary: &str, advice: &str, path: &Path) {
        self.found.push(Diagnostic::warning(summary, advice).with_attribute(path.clone()));
    }

    fn object(&mut self, shape: &Shape, object: &Value, path: &Path) {
        if object.entries().is_none() {
            return;
        }
        if let Some(advice) = &shape.deprecated {
            self.warn("Deprecated", advice, path);
        }
        // To a validator, a block that is not written is not set.
        let parent = &shape.map_fields(object, |_, field, value| match field.to_block() {
            Some(block) if *value == block.empty_value() => Value::null(field.ty()),
            _ => value.clone(),
        });
        for (name, field) in &shape.fields {
            if let Some(value) = object.get(name) {
                self.field(
                    field,
                    &Subject { name, value, parent },
                    &path.join(Step::Attribute(name.clone())),
                );
            }
        }
        for validator in &shape.validators {
            if let Err(error) = validator.check(&Subject { name: "", value: object, parent }) {
                self.fail(error, path);
            }
        }
    }

    fn field(&mut self, field: &Field, subject: &Subject<'_>, path: &Path) {
        let Subject { name, value, .. } = *subject;
        if value.is_null() && field.is_required() && field.ty() != Type::Dynamic {
            let summary = if field.is_block { "Missing required block" } else { "Missing required argument" };
            self.fail(Error::new(summary).detail(format!("{name} must be set.")), path);
        }
        if value.is_null() || !value.is_known() {
            return;
        }
        let is_written = !field.is_block || value.length() != Some(0);
        if let Some(advice) = field.deprecated.as_ref().filter(|_| is_written) {
            self.warn("Deprecated attribute", advice, path);
        }
        if field.write_only && self.write_only == WriteOnly::Refused {
            let detail = format!("{name} is write-only, which needs Terraform 1.11 or OpenTofu 1.11.");
            self.fail(Error::new("Write-only attribute not allowed").detail(detail), path);
        }
        let found_before = self.found.len();
        if let Some((nesting, shape)) = field.nested_shape() {
            self.nested_objects(nesting, shape, value, path);
        }
        // An error within would fail the conversion of the whole too, and be shown twice.
        let has_error_within = self.found[found_before..].iter().any(Diagnostic::is_error);
        if !has_error_within && let Err(error) = check_conversion(field, name, value) {
            self.fail(error, path);
            return;
        }
        for validator in &field.validators {
            if let Err(error) = validator.check(subject) {
                self.fail(error, path);
            }
        }
    }

    fn nested_objects(&mut self, nesting: Nesting, shape: &Shape, value: &Value, path: &Path) {
        if nesting == Nesting::Single {
            self.object(shape, value, path);
            return;
        }
        for (step, object) in value.parts_by_step() {
            let found_before = self.found.len();
            match step {
                Some(step) => self.object(shape, object, &path.join(step)),
                None => {
                    self.object(shape, object, path);
                    // No path leads into a set.
                    for found in &mut self.found[found_before..] {
                        found.attribute = path.clone();
                    }
                }
            }
        }
    }
}

/// Fails if the field's Rust type cannot hold `value`.
fn check_conversion(field: &Field, name: &str, value: &Value) -> Result<()> {
    let Some(convert) = field.converts.filter(|_| value.is_wholly_known()) else { return Ok(()) };
    let with_defaults = match field.nested_shape() {
        Some((nesting, shape)) => nesting.map_objects(value, |object| shape.with_defaults(object)),
        None => value.clone(),
    };
    let Err(error) = convert(&with_defaults) else { return Ok(()) };
    let within_field = error.path.clone();
    let error = error.within(Step::Attribute(name.into()));
    Err(Error::new(INVALID).detail(format!("{} {}.", error.path, error.message)).at(within_field))
}
