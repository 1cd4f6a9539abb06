//! `resource`, `data` and `ephemeral` blocks.

use std::sync::Arc;

use tfacc_hcl::{Block, Body, Content, Expr, Selector, Shape, Traversal};
use tfacc_value::{Diagnostics, Span};

use super::arguments::{
    Condition, Declaration, Repetition, depends_on, flag, list, reserved, single, traversal, unescaped,
    unquote,
};
use super::providers::ProviderName;
use super::refusal;
use crate::address::{Mode, Name, ResourceName};

#[derive(Debug)]
pub(crate) struct Resource {
    pub name: ResourceName,
    pub span: Span,
    /// What the provider's schema describes.
    pub body: Body,
    pub provider: ProviderName,
    pub repetition: Repetition,
    pub depends_on: Vec<Traversal>,
    pub preconditions: Vec<Condition>,
    pub postconditions: Vec<Condition>,
    pub create_before_destroy: bool,
    pub prevent_destroy: bool,
    pub ignore_changes: IgnoreChanges,
    pub replace_triggered_by: Vec<Expr>,
    pub provisioners: Provisioners,
    /// The `check` block that this data source is inside.
    pub check: Option<Name>,
}

#[derive(Debug)]
pub(crate) enum IgnoreChanges {
    All,
    Paths(Vec<Traversal>),
}

#[derive(Debug, Default)]
pub(crate) struct Provisioners {
    pub all: Vec<Provisioner>,
    /// The `connection` block that they share.
    pub connection: Option<Arc<Body>>,
}

#[derive(Debug)]
pub(crate) struct Provisioner {
    pub kind: Name,
    pub span: Span,
    pub body: Body,
    pub connection: Option<Arc<Body>>,
    pub on_destroy: bool,
    pub continue_on_failure: bool,
}

const LIFECYCLE: Shape = Shape {
    required: &[],
    optional: &["create_before_destroy", "prevent_destroy", "ignore_changes", "replace_triggered_by"],
    blocks: &[("precondition", 0), ("postcondition", 0), ("action_trigger", 0)],
};

const BLOCKS: [(&str, usize); 5] =
    [("lifecycle", 0), ("locals", 0), ("_", 0), ("connection", 0), ("provisioner", 1)];

impl Resource {
    pub(super) fn read(
        declaration: &Declaration,
        check: Option<Name>,
        diagnostics: &mut Diagnostics,
    ) -> Self {
        let (mode, kind_word, name_word) = match &*declaration.block.kind {
            "data" => (Mode::Data, "data source", "data resource"),
            "ephemeral" => (Mode::Ephemeral, "ephemeral resource type", "ephemeral resource"),
            _ => (Mode::Managed, "resource type", "resource"),
        };
        let name = ResourceName {
            mode,
            kind: declaration.name(0, kind_word, diagnostics),
            name: declaration.name(1, name_word, diagnostics),
        };
        let blocks = if mode == Mode::Managed { &BLOCKS[..] } else { &BLOCKS[..3] };
        let shape =
            Shape { required: &[], optional: &["count", "for_each", "provider", "depends_on"], blocks };
        let (content, rest) = declaration.body().split(&shape, diagnostics);
        reserved(&content, &["locals"], &declaration.block.kind, diagnostics);
        let lifecycle = lifecycle(declaration, mode, diagnostics);
        if check.is_some() {
            refuse_in_check(&content, diagnostics);
        }
        if mode == Mode::Data && &*name.kind == "terraform_remote_state" {
            diagnostics.push(refusal("terraform_remote_state", &declaration.block.span));
        }
        let implied =
            ProviderName { name: name.kind.split('_').next().unwrap_or_default().into(), alias: None };
        Self {
            span: declaration.block.span.clone(),
            body: unescaped(&content, rest, diagnostics),
            provider: content
                .get("provider")
                .and_then(|expr| ProviderName::read(expr, diagnostics))
                .unwrap_or(implied),
            repetition: Repetition::read(&content, diagnostics),
            depends_on: depends_on(&content, diagnostics),
            preconditions: Condition::read_all(&lifecycle, "precondition", diagnostics),
            postconditions: Condition::read_all(&lifecycle, "postcondition", diagnostics),
            create_before_destroy: flag(&lifecycle, "create_before_destroy", diagnostics).unwrap_or(false),
            prevent_destroy: flag(&lifecycle, "prevent_destroy", diagnostics).unwrap_or(false),
            ignore_changes: ignore_changes(lifecycle.get("ignore_changes"), diagnostics),
            replace_triggered_by: triggers(lifecycle.get("replace_triggered_by"), diagnostics),
            provisioners: Provisioners::read(&content, diagnostics),
            name,
            check,
        }
    }

    pub fn conditions(&self) -> impl Iterator<Item = &Condition> {
        self.preconditions.iter().chain(&self.postconditions)
    }
}

/// Override files change a `lifecycle` block argument by argument, unlike other blocks.
fn lifecycle(declaration: &Declaration, mode: Mode, diagnostics: &mut Diagnostics) -> Content {
    let shape = Shape { blocks: &BLOCKS[..1], ..Shape::default() };
    let layers = declaration.layers().filter_map(|layer| {
        single(&layer.split(&shape, &mut Vec::new()).0, "lifecycle", diagnostics)
            .map(|block| (*block.body).clone())
    });
    let Some(body) = layers.reduce(|base, over| base.overridden_by(&over)) else { return Content::default() };
    let content = body.content(&LIFECYCLE, diagnostics);
    diagnostics.extend(content.blocks_of("action_trigger").map(|block| refusal("actions", &block.span)));
    for attribute in content.attributes.iter().filter(|_| mode != Mode::Managed) {
        let detail =
            format!("The lifecycle argument {:?} is defined only for managed resources.", attribute.name);
        diagnostics.push(
            attribute.name_span.error(format!("Invalid {} resource lifecycle argument", mode.name()), detail),
        );
    }
    content
}

fn refuse_in_check(content: &Content, diagnostics: &mut Diagnostics) {
    let detail = "A data source inside a check block does not support this.";
    for attribute in
        content.attributes.iter().filter(|attribute| matches!(&*attribute.name, "count" | "for_each"))
    {
        diagnostics
            .push(attribute.name_span.error(format!("Invalid {:?} attribute", attribute.name), detail));
    }
    diagnostics.extend(
        content.blocks_of("lifecycle").map(|block| block.span.error("Invalid lifecycle block", detail)),
    );
}

fn ignore_changes(expr: Option<&Expr>, diagnostics: &mut Diagnostics) -> IgnoreChanges {
    if expr.and_then(Expr::keyword).as_deref() == Some("all") {
        return IgnoreChanges::All;
    }
    let items = expr.map(|expr| list(expr, diagnostics)).unwrap_or_default();
    let path = |item: &Expr| {
        if item.constant().is_ok_and(|value| value.as_str() == Some("*")) {
            diagnostics.push(
                item.span().error("Invalid ignore_changes wildcard", "Write ignore_changes = all instead."),
            );
            return None;
        }
        traversal(&unquote(item, "references", diagnostics), diagnostics)
    };
    IgnoreChanges::Paths(items.iter().filter_map(path).collect())
}

fn triggers(expr: Option<&Expr>, diagnostics: &mut Diagnostics) -> Vec<Expr> {
    let items = expr.map(|expr| list(expr, diagnostics)).unwrap_or_default();
    let items: Vec<Expr> = items.iter().map(|item| item.native().unwrap_or_else(|| item.clone())).collect();
    for item in &items {
        let mut resources = 0;
        for used in item.references() {
            match (&*used.root, used.steps.first().and_then(Selector::name).map(|name| &**name)) {
                ("count", Some("index")) | ("each", Some("key")) => {}
                ("count" | "each" | "var" | "local" | "module" | "path" | "terraform" | "self", _) => {
                    let detail =
                        "Only resources, count.index, and each.key may be used in replace_triggered_by.";
                    diagnostics.push(
                        used.span.error("Invalid reference in replace_triggered_by expression", detail),
                    );
                }
                _ => resources += 1,
            }
        }
        if resources != 1 {
            let detail = "Each expression in replace_triggered_by must refer to exactly one resource.";
            diagnostics.push(item.span().error("Invalid replace_triggered_by expression", detail));
        }
    }
    items
}

impl Provisioners {
    pub(super) fn read(content: &Content, diagnostics: &mut Diagnostics) -> Self {
        let all: Vec<_> =
            content.blocks_of("provisioner").map(|block| Provisioner::read(block, diagnostics)).collect();
        let connection = single(content, "connection", diagnostics).map(|block| block.body.clone());
        if all.iter().any(|provisioner| provisioner.on_destroy) {
            connection.iter().for_each(|body| only_self(body, diagnostics));
        }
        Self { all, connection }
    }
}

impl Provisioner {
    fn read(block: &Block, diagnostics: &mut Diagnostics) -> Self {
        let shape = Shape {
            required: &[],
            optional: &["when", "on_failure"],
            blocks: &[("connection", 0), ("lifecycle", 0), ("_", 0)],
        };
        let (content, rest) = block.body.split(&shape, diagnostics);
        let kind = block.labels[0].text.clone();
        if matches!(&*kind, "remote-exec" | "file") {
            diagnostics.push(refusal(&format!("the {kind} provisioner"), &block.span));
        }
        reserved(&content, &["lifecycle"], "provisioner", diagnostics);
        let mut is_second = |name: &str, words: [&str; 2]| {
            let Some(expr) = content.get(name) else { return false };
            let word =
                unquote(expr, "keywords", diagnostics).keyword().filter(|word| words.contains(&&**word));
            let detail = format!("The {name:?} argument must be {} or {}.", words[0], words[1]);
            diagnostics.extend(
                word.is_none().then(|| expr.span().error(format!("Invalid {name:?} keyword"), detail)),
            );
            word.as_deref() == Some(words[1])
        };
        let (on_destroy, continue_on_failure) =
            (is_second("when", ["create", "destroy"]), is_second("on_failure", ["fail", "continue"]));
        let connection = single(&content, "connection", diagnostics).map(|block| block.body.clone());
        let body = unescaped(&content, rest, diagnostics);
        if on_destroy {
            std::iter::once(&body).chain(connection.as_deref()).for_each(|body| only_self(body, diagnostics));
        }
        Self { kind, span: block.span.clone(), body, connection, on_destroy, continue_on_failure }
    }
}

/// When an object is destroyed, the rest of the configuration may be gone already.
fn only_self(body: &Body, diagnostics: &mut Diagnostics) {
    for used in body.attributes(&mut Vec::new()).iter().flat_map(|attribute| attribute.expr.references()) {
        let first = used.steps.first().and_then(Selector::name).map(|name| &**name);
        if !matches!(
            (&*used.root, first),
            ("self" | "path" | "terraform", _) | ("count", Some("index")) | ("each", Some("key"))
        ) {
            let detail = "Destroy-time provisioners and their connections may only refer to self, count.index and each.key.";
            diagnostics.push(used.span.error("Invalid reference from destroy provisioner", detail));
        }
    }
}
