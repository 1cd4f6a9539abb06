//! Variables, locals, outputs and checks.

use tfacc_hcl::{Block, Expr, Selector, Shape, Traversal, TypeConstraint};
use tfacc_value::{Diagnostics, Marks, Span, Type, Value};

use super::arguments::{Condition, Declaration, depends_on, flag, text};
use crate::address::Name;
use crate::support::{Fallible, ok_or_report};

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
        let name = declaration.name(0, "variable", diagnostics);
        let span = declaration.block.span.clone();
        if RESERVED_VARIABLES.contains(&&*name) {
            let detail = format!("The name {name:?} has a meaning of its own in module blocks.");
            diagnostics.push(span.error("Invalid variable name", detail));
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
        if is_const {
            variable.check_constant(diagnostics);
        }
        if let Some(expr) = content.get("default") {
            variable.default = ok_or_report(variable.read_default(expr), diagnostics);
        }
        variable.check_validations(diagnostics);
        variable
    }

    fn check_constant(&self, diagnostics: &mut Diagnostics) {
        let detail = "A constant is needed before any such value can be had.";
        if self.sensitive {
            diagnostics.push(self.span.error("Const variable cannot be sensitive", detail));
        }
        if self.ephemeral {
            diagnostics.push(self.span.error("Const variable cannot be ephemeral", detail));
        }
    }

    fn check_validations(&self, diagnostics: &mut Diagnostics) {
        let name = &self.name;
        let is_own = |used: &Traversal| {
            &*used.root == "var" && used.steps.first().and_then(Selector::name) == Some(name)
        };
        for Condition { test, .. } in &self.validations {
            if !test.references().iter().any(is_own) {
                let detail =
                    format!("The condition must refer to var.{name} in order to test incoming values.");
                diagnostics.push(test.span().error("Invalid variable validation condition", detail));
            }
        }
    }

    fn read_default(&self, expr: &Expr) -> Fallible<Value> {
        let detail = match self.convert(&expr.constant()?) {
            Ok(value) if self.nullable || !value.is_null() => return Ok(value),
            Ok(_) => "A null default value is not valid when nullable=false.".to_owned(),
            Err(error) => {
                format!("This default value is not compatible with the variable's type constraint: {error}.")
            }
        };
        Err(expr.span().error("Invalid default value for variable", detail).into())
    }

    pub fn convert(&self, value: &Value) -> Result<Value, tfacc_value::Error> {
        match &self.constraint {
            Some(constraint) => constraint.convert(value),
            None => Ok(value.clone()),
        }
    }

    pub fn marks(&self) -> Marks {
        mark_if(self.sensitive, Marks::SENSITIVE) | mark_if(self.ephemeral, Marks::EPHEMERAL)
    }

    pub fn ty(&self) -> Type {
        self.constraint.as_ref().map_or(Type::Dynamic, |constraint| constraint.ty().without_optional())
    }
}

fn mark_if(condition: bool, mark: Marks) -> Marks {
    if condition { mark } else { Marks::NONE }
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
    ok_or_report(read, diagnostics).unwrap_or_else(|| Type::Dynamic.into())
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
            let detail = "Output values can only have preconditions.";
            diagnostics.push(block.span.error("Postconditions are not allowed", detail));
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

    pub fn marks(&self) -> Marks {
        mark_if(self.sensitive, Marks::SENSITIVE) | mark_if(self.ephemeral, Marks::EPHEMERAL)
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
        let name = declaration.name(0, "check block", diagnostics);
        let assertions = Condition::read_all(&content, "assert", diagnostics);
        (Self { name, assertions }, content.blocks_of("data").next().cloned())
    }
}
