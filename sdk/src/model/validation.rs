//! Checks a configuration against its shape.

use tfacc_value::{Diagnostic, Diagnostics, Nesting, Path, Step, Value};

use super::error::Error;
use super::field::Field;
use super::shape::Shape;
use super::validate::{INVALID, Subject};

/// What one validation needs and finds.
struct Walk {
    write_only_allowed: bool,
    found: Diagnostics,
}

impl Walk {
    fn fail(&mut self, error: Error, path: &Path) {
        self.found.push(error.within(path).into_parts().0);
    }
}

impl Shape {
    /// Errors and warnings about `config`. What is unknown is checked in a later call, once it is known.
    pub(crate) fn validate_config(&self, config: &Value, write_only_allowed: bool) -> Diagnostics {
        let mut walk = Walk { write_only_allowed, found: Diagnostics::new() };
        self.walk(config, &Path::default(), &mut walk);
        walk.found
    }

    fn walk(&self, object: &Value, path: &Path, walk: &mut Walk) {
        if object.entries().is_none() {
            return;
        }
        if let Some(advice) = &self.deprecated {
            walk.found.push(Diagnostic::warning("Deprecated", advice).with_attribute(path.clone()));
        }
        let parent = &self.map_fields(object, |_, field, value| match field.to_block() {
            Some(block) if *value == block.empty_value() => Value::null(field.ty()),
            _ => value.clone(),
        });
        for (name, field) in &self.fields {
            if let Some(value) = object.get(name) {
                let subject = Subject { name, value, parent };
                field.walk(&subject, &path.join(Step::Attribute(name.clone())), walk);
            }
        }
        for validator in &self.validators {
            if let Err(error) = validator.check(&Subject { name: "", value: object, parent }) {
                walk.fail(error, path);
            }
        }
    }
}

impl Field {
    fn walk(&self, subject: &Subject<'_>, path: &Path, walk: &mut Walk) {
        let Subject { name, value, .. } = *subject;
        if value.is_null() && self.is_required() && self.ty() != tfacc_value::Type::Dynamic {
            let summary = if self.is_block { "Missing required block" } else { "Missing required argument" };
            return walk.fail(Error::new(summary).detail(format!("{name} must be set.")), path);
        }
        if value.is_null() || !value.is_known() {
            return;
        }
        if let Some(advice) = self.deprecated.as_ref().filter(|_| !self.is_block || value.length() != Some(0))
        {
            walk.found.push(Diagnostic::warning("Deprecated attribute", advice).with_attribute(path.clone()));
        }
        if self.write_only && !walk.write_only_allowed {
            let detail = format!("{name} is write-only, which needs Terraform 1.11 or OpenTofu 1.11.");
            walk.fail(Error::new("Write-only attribute not allowed").detail(detail), path);
        }
        let before = walk.found.len();
        self.walk_objects(value, path, walk);
        // An error within would fail the conversion of the whole too, and be shown twice.
        if value.is_wholly_known()
            && !walk.found[before..].iter().any(Diagnostic::is_error)
            && let Some(converts) = self.converts
            && let Err(error) = converts(&self.defaulted(value))
        {
            let error = error.within(Step::Attribute(name.into()));
            let inner: Path = error.path.steps()[1..].iter().cloned().collect();
            return walk.fail(
                Error::new(INVALID).detail(format!("{} {}.", error.path, error.message)).at(inner),
                path,
            );
        }
        for error in self.validators.iter().filter_map(|validator| validator.check(subject).err()) {
            walk.fail(error, path);
        }
    }

    fn defaulted(&self, value: &Value) -> Value {
        match self.nested_shape() {
            Some((nesting, shape)) => nesting.map_objects(value, |object| shape.with_defaults(object)),
            None => value.clone(),
        }
    }

    fn walk_objects(&self, value: &Value, path: &Path, walk: &mut Walk) {
        match self.nested_shape() {
            None => {}
            Some((Nesting::Single, shape)) => shape.walk(value, path, walk),
            Some((_, shape)) => drop(value.map_children(|step, object| {
                let before = walk.found.len();
                shape.walk(object, &step.map_or_else(|| path.clone(), |step| path.join(step.clone())), walk);
                if step.is_none() {
                    // No path leads into a set.
                    walk.found[before..].iter_mut().for_each(|found| found.attribute = path.clone());
                }
                object.clone()
            })),
        }
    }
}
