//! Variables, locals, outputs and checks.

use tfacc_hcl::{Block, Expr, Shape, Traversal, TypeConstraint};
use tfacc_value::{Diagnostics, Span, Type, Value};

use super::arguments::{Condition, Declaration, depends_on, flag, text};
use crate::address::Name;

#[derive(Debug)]
pub(crate) struct Variable {
    pub name: Name,
    pub span: Span,
    /// `None` if no type is declared.
    pub constraint: Option<TypeConstraint>,
    pub default: Option<Value>,
    pub description: Option<String>,
    pub deprecated: Option<String>,
    pub sensitive: bool,
    pub ephemeral: bool,
    pub nullable: bool,
    pub validations: Vec<Condition>,
}

const RESERVED_VARIABLES: [&str; 9] =
    ["source", "version", "providers", "count", "for_each", "depends_on", "lifecycle", "locals", "provider"];

impl Variable {
    pub(super) fn read(declaration: &Declaration, diagnostics: &mut Diagnostics) -> Self {
        let optional =
            &["description", "default", "type", "sensitive", "ephemeral", "nullable", "const", "deprecated"];
        let content = declaration
            .body()
            .content(&Shape { optional, blocks: &[("validation", 0)], ..Shape::default() }, diagnostics);
        let (name, span) = (declaration.name(0, "variable", diagnostics), declaration.block.span.clone());
        if RESERVED_VARIABLES.contains(&&*name) {
            diagnostics.push(span.error(
                "Invalid variable name",
                format!("The name {name:?} has a meaning of its own in module blocks."),
            ));
        }
        // `const` only allows a variable in a module's source, where the engine refuses any.
        let is_const = flag(&content, "const", diagnostics).unwrap_or(false);
        let mut variable = Self {
            constraint: content.get("type").map(|expr| constraint(expr, diagnostics)),
            default: None,
            description: text(&content, "description", diagnostics),
            deprecated: text(&content, "deprecated", diagnostics),
            sensitive: flag(&content, "sensitive", diagnostics).unwrap_or(false),
            ephemeral: flag(&content, "ephemeral", diagnostics).unwrap_or(false),
            nullable: flag(&content, "nullable", diagnostics).unwrap_or(true),
            validations: Condition::read_all(&content, "validation", diagnostics),
            name,
            span,
        };
        for (what, is) in [("sensitive", variable.sensitive), ("ephemeral", variable.ephemeral)] {
            let detail = "A constant is needed before any such value can be had.";
            diagnostics.extend(
                (is_const && is)
                    .then(|| variable.span.error(format!("Const variable cannot be {what}"), detail)),
            );
        }
        variable.default = content
            .get("default")
            .and_then(|expr| variable.read_default(expr).map_err(|e| diagnostics.extend(e)).ok());
        for validation in &variable.validations {
            let own = |used: &Traversal| {
                &*used.root == "var"
                    && used.steps.first().and_then(|step| step.name()) == Some(&variable.name)
            };
            if !validation.test.references().iter().any(own) {
                let detail = format!(
                    "The condition must refer to var.{} in order to test incoming values.",
                    variable.name
                );
                diagnostics
                    .push(validation.test.span().error("Invalid variable validation condition", detail));
            }
        }
        variable
    }

    fn read_default(&self, expr: &Expr) -> Result<Value, Diagnostics> {
        let invalid = |detail: String| expr.span().error("Invalid default value for variable", detail);
        let value = self.convert(&expr.constant()?);
        let value = value.map_err(|error| {
            invalid(format!(
                "This default value is not compatible with the variable's type constraint: {error}."
            ))
        })?;
        if value.is_null() && !self.nullable {
            return Err(invalid("A null default value is not valid when nullable=false.".into()).into());
        }
        Ok(value)
    }

    pub fn convert(&self, value: &Value) -> Result<Value, tfacc_value::Error> {
        self.constraint.as_ref().map_or_else(|| Ok(value.clone()), |constraint| constraint.convert(value))
    }

    pub fn ty(&self) -> Type {
        self.constraint.as_ref().map_or(Type::Dynamic, |constraint| constraint.ty().without_optional())
    }
}

fn constraint(expr: &Expr, diagnostics: &mut Diagnostics) -> TypeConstraint {
    let read = match expr.keyword().as_deref() {
        _ if expr.is_quoted() => {
            Err(expr.span().error("Invalid quoted type constraints", "Write the type without quotes.").into())
        }
        Some("list") => Ok(Type::list(Type::Dynamic).into()),
        Some("map") => Ok(Type::map(Type::Dynamic).into()),
        _ => TypeConstraint::from_expr(expr),
    };
    read.map_err(|errors| diagnostics.extend(errors)).unwrap_or_else(|()| Type::Dynamic.into())
}

#[derive(Debug)]
pub(crate) struct Local {
    pub name: Name,
    pub span: Span,
    pub expr: Expr,
}

#[derive(Debug)]
pub(crate) struct Output {
    pub name: Name,
    pub span: Span,
    pub expr: Expr,
    pub constraint: Option<TypeConstraint>,
    pub description: Option<String>,
    pub deprecated: Option<String>,
    pub sensitive: bool,
    pub ephemeral: bool,
    pub depends_on: Vec<Traversal>,
    pub preconditions: Vec<Condition>,
}

impl Output {
    pub(super) fn read(declaration: &Declaration, diagnostics: &mut Diagnostics) -> Option<Self> {
        let optional = &["description", "depends_on", "sensitive", "ephemeral", "deprecated", "type"];
        let shape =
            Shape { required: &["value"], optional, blocks: &[("precondition", 0), ("postcondition", 0)] };
        let content = declaration.body().content(&shape, diagnostics);
        for block in content.blocks_of("postcondition") {
            diagnostics.push(
                block
                    .span
                    .error("Postconditions are not allowed", "Output values can only have preconditions."),
            );
        }
        Some(Self {
            name: declaration.name(0, "output", diagnostics),
            span: declaration.block.span.clone(),
            constraint: content.get("type").map(|expr| constraint(expr, diagnostics)),
            description: text(&content, "description", diagnostics),
            deprecated: text(&content, "deprecated", diagnostics),
            sensitive: flag(&content, "sensitive", diagnostics).unwrap_or(false),
            ephemeral: flag(&content, "ephemeral", diagnostics).unwrap_or(false),
            depends_on: depends_on(&content, diagnostics),
            preconditions: Condition::read_all(&content, "precondition", diagnostics),
            expr: content.get("value")?.clone(),
        })
    }
}

#[derive(Debug)]
pub(crate) struct Check {
    pub name: Name,
    pub assertions: Vec<Condition>,
}

impl Check {
    /// The check, and the block of its own data source.
    pub(super) fn read(declaration: &Declaration, diagnostics: &mut Diagnostics) -> (Self, Option<Block>) {
        let content = declaration
            .body()
            .content(&Shape { blocks: &[("data", 2), ("assert", 0)], ..Shape::default() }, diagnostics);
        let span = declaration.block.span.clone();
        for extra in content.blocks_of("data").skip(1) {
            diagnostics.push(
                extra.span.error("Multiple data resource blocks", "A check block can have one data source."),
            );
        }
        if content.blocks_of("assert").next().is_none() {
            diagnostics
                .push(span.error("Zero assert blocks", "Check blocks must have at least one assert block."));
        }
        let (name, assertions) = (
            declaration.name(0, "check block", diagnostics),
            Condition::read_all(&content, "assert", diagnostics),
        );
        (Self { name, assertions }, content.blocks_of("data").next().cloned())
    }
}
