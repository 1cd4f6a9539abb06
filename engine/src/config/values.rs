//! Variables, locals, outputs and checks.

use tfacc_hcl::{Block, Expr, Selector, Shape, Traversal, TypeConstraint, place};
use tfacc_value::{Diagnostic, Diagnostics, Marks, Span, Type, Value};

use super::arguments::{Condition, Declaration, depends_on, flag, text};
use crate::address::Name;
use crate::support::{Fallible, ok_or_report, with_path};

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
    /// Its value must be known without any provider.
    pub is_const: bool,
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
            let detail = format!(
                "The variable name {name:?} is reserved due to its special meaning inside module blocks."
            );
            diagnostics.push(declaration.block.labels[0].span.error("Invalid variable name", detail));
        }
        let mut variable = Self {
            constraint: content.get("type").map(|expr| constraint(expr, diagnostics)),
            default: None,
            description: text(&content, "description", diagnostics),
            deprecated: text(&content, "deprecated", diagnostics),
            sensitive: flag(&content, "sensitive", diagnostics).unwrap_or(false),
            ephemeral: flag(&content, "ephemeral", diagnostics).unwrap_or(false),
            is_const: flag(&content, "const", diagnostics).unwrap_or(false),
            nullable: content.get("nullable").is_none()
                || flag(&content, "nullable", diagnostics) == Some(true),
            validations: Condition::read_all(&content, "validation", diagnostics),
            name,
            span,
        };
        if variable.is_const {
            variable.check_constant(diagnostics);
        }
        if let Some(expr) = content.get("default") {
            variable.default = ok_or_report(variable.read_default(expr), diagnostics);
        }
        variable.check_validations(diagnostics);
        variable
    }

    fn check_constant(&self, diagnostics: &mut Diagnostics) {
        for (mark, is_set) in [("sensitive", self.sensitive), ("ephemeral", self.ephemeral)] {
            if is_set {
                let detail =
                    format!("A variable that is marked as \"const\" cannot also be marked as {mark:?}.");
                diagnostics.push(self.span.error(format!("Const variable cannot be {mark}"), detail));
            }
        }
    }

    fn check_validations(&self, diagnostics: &mut Diagnostics) {
        let name = &self.name;
        let is_own = |used: &Traversal| {
            &*used.root == "var" && used.steps.first().and_then(Selector::name) == Some(name)
        };
        for Condition { test, .. } in &self.validations {
            if !test.references().iter().any(is_own) {
                let detail = format!(
                    "The condition for variable {name:?} must refer to var.{name} in order to test incoming \
                     values."
                );
                diagnostics.push(test.span().error("Invalid variable validation condition", detail));
            }
        }
    }

    fn read_default(&self, expr: &Expr) -> Fallible<Value> {
        let detail = match self.convert(&expr.constant()?) {
            Ok(value) if self.nullable || !value.is_null() => return Ok(value),
            Ok(_) => "A null default value is not valid when nullable=false.".to_owned(),
            Err(error) => {
                format!(
                    "This default value is not compatible with the variable's type constraint: {}.",
                    with_path(&error)
                )
            }
        };
        Err(expr.span().error("Invalid default value for variable", detail).into())
    }

    /// The warning for giving the variable a value at `span`, if it is deprecated.
    pub fn deprecation(&self, value: &Value, span: &Span) -> Option<Diagnostic> {
        let why = self.deprecated.as_ref().filter(|_| !value.is_null())?;
        Some(span.warning("Deprecated variable got a value", why))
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
        _ if expr.is_quoted() => Err(quoted_type(expr).into()),
        Some("list") => Ok(Type::list(Type::Dynamic).into()),
        Some("map") => Ok(Type::map(Type::Dynamic).into()),
        _ => TypeConstraint::from_expr(expr),
    };
    ok_or_report(read, diagnostics).unwrap_or_else(|| Type::Dynamic.into())
}

fn quoted_type(expr: &Expr) -> Diagnostic {
    let word = expr.unquoted().and_then(|bare| bare.keyword());
    let advice = match word.as_deref() {
        Some("string") => r#""string""#.to_owned(),
        Some(kind @ ("list" | "map")) => format!(
            "{kind:?} and write {kind}(string) instead to explicitly indicate that the {kind} elements are \
             strings"
        ),
        _ => {
            let detail = "To provide a full type expression, remove the surrounding quotes and give the type \
                          expression directly.";
            return expr.span().error("Invalid legacy variable type hint", detail);
        }
    };
    let detail = format!(
        "Terraform 0.11 and earlier required type constraints to be given in quotes, but that form is now \
         deprecated and will be removed in a future version of Terraform. Remove the quotes around {advice}."
    );
    expr.span().error("Invalid quoted type constraints", detail)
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
            let detail = "Output values can only have preconditions, not postconditions.";
            diagnostics.push(block.span.error("Postconditions are not allowed", detail));
        }
        Some(Self {
            name: declaration.name(0, "output", diagnostics),
            span: declaration.block.span.clone(),
            constraint: content
                .get("type")
                .and_then(|expr| ok_or_report(TypeConstraint::from_expr(expr), diagnostics)),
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
        let data: Vec<_> = content.blocks_of("data").collect();
        for extra in data.iter().skip(1) {
            let detail =
                format!("This check block already has a data resource defined at {}.", place(&data[0].span));
            diagnostics.push(extra.span.error("Multiple data resource blocks", detail));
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
