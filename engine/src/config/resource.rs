//! `resource`, `data` and `ephemeral` blocks.

use std::sync::Arc;

use tfacc_hcl::{Attribute, Block, Body, Content, Expr, Selector, Shape, Traversal};
use tfacc_value::{Diagnostics, Span};

use super::action::ActionTrigger;
use super::arguments::{
    Condition, Declaration, Repetition, argument_references, depends_on, flag, list, refuse_reserved_blocks,
    single, traversal, unquote, with_escaped_arguments,
};
use super::list::Extent;
use super::providers::ProviderName;
use super::refusal;
use crate::address::{Mode, Name, ResourceName};

#[derive(Debug)]
pub(crate) struct Resource {
    pub name: ResourceName,
    pub span: Span,
    /// Where its type was written.
    pub kind_span: Span,
    /// What the provider's schema describes.
    pub body: Body,
    /// The head of the block that has `body`.
    pub body_span: Span,
    /// False for an action without a `config` block, and for a resource whose block a plan is to generate.
    pub has_body: bool,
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
    pub action_triggers: Vec<ActionTrigger>,
    /// Of a `list` block.
    pub extent: Extent,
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
    pub when: When,
    pub continue_on_failure: bool,
}

/// When a provisioner runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum When {
    Create,
    Destroy,
}

const LIFECYCLE: Shape = Shape {
    required: &[],
    optional: &["create_before_destroy", "prevent_destroy", "ignore_changes", "replace_triggered_by"],
    blocks: &[("precondition", 0), ("postcondition", 0), ("action_trigger", 0)],
};

const DATA_BLOCKS: &[(&str, usize)] = &[("lifecycle", 0), ("locals", 0), ("_", 0)];
const MANAGED_BLOCKS: &[(&str, usize)] =
    &[("lifecycle", 0), ("locals", 0), ("_", 0), ("connection", 0), ("provisioner", 1)];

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
        let blocks = if mode == Mode::Managed { MANAGED_BLOCKS } else { DATA_BLOCKS };
        let shape =
            Shape { required: &[], optional: &["count", "for_each", "provider", "depends_on"], blocks };
        let (content, rest) = declaration.body().split(&shape, diagnostics);
        refuse_reserved_blocks(&content, &["locals"], &declaration.block.kind, diagnostics);
        let lifecycle = lifecycle(declaration, mode, diagnostics);
        if check.is_some() {
            refuse_in_check(&content, diagnostics);
        }
        if mode == Mode::Data && &*name.kind == "terraform_remote_state" {
            diagnostics.push(refusal("terraform_remote_state", &declaration.block.span));
        }
        let implied = ProviderName::implied_by(&name.kind);
        Self {
            span: declaration.block.span.clone(),
            body_span: declaration.block.span.clone(),
            kind_span: declaration.block.labels[0].span.clone(),
            body: with_escaped_arguments(&content, rest, diagnostics),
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
            action_triggers: lifecycle
                .blocks_of("action_trigger")
                .map(|block| ActionTrigger::read(block, diagnostics))
                .collect(),
            has_body: true,
            extent: Extent::default(),
            name,
            check,
        }
    }

    /// A declaration with nothing in it.
    pub(super) fn bare(name: ResourceName, block: &Block) -> Self {
        Self {
            span: block.span.clone(),
            kind_span: block.labels.first().map_or(&block.span, |label| &label.span).clone(),
            body: Body::empty(block.span.clone()),
            body_span: block.span.clone(),
            has_body: true,
            provider: ProviderName::implied_by(&name.kind),
            repetition: Repetition::Single,
            depends_on: Vec::new(),
            preconditions: Vec::new(),
            postconditions: Vec::new(),
            create_before_destroy: false,
            prevent_destroy: false,
            ignore_changes: IgnoreChanges::Paths(Vec::new()),
            replace_triggered_by: Vec::new(),
            provisioners: Provisioners::default(),
            action_triggers: Vec::new(),
            extent: Extent::default(),
            check: None,
            name,
        }
    }

    /// The resource that a generated block declares.
    pub fn generated(name: ResourceName, block: &Block) -> Self {
        let shape = Shape { optional: &["provider"], ..Shape::default() };
        let (_, body) = block.body.split(&shape, &mut Diagnostics::new());
        Self { body, ..Self::bare(name, block) }
    }

    /// Whether only an `import` block names the resource, and the plan is to generate its block.
    pub fn awaits_generation(&self) -> bool {
        self.name.mode == Mode::Managed && !self.has_body
    }

    pub fn has_conditions(&self) -> bool {
        !self.preconditions.is_empty() || !self.postconditions.is_empty()
    }
}

/// Override files change a `lifecycle` block argument by argument, unlike other blocks.
fn lifecycle(declaration: &Declaration, mode: Mode, diagnostics: &mut Diagnostics) -> Content {
    let shape = Shape { blocks: &[("lifecycle", 0)], ..Shape::default() };
    let bodies = declaration.layers().filter_map(|layer| {
        let content = layer.matching(&shape);
        single(&content, "lifecycle", diagnostics).map(|block| (*block.body).clone())
    });
    let Some(body) = bodies.reduce(|base, over| base.overridden_by(&over)) else { return Content::default() };
    let content = body.content(&LIFECYCLE, diagnostics);
    if mode != Mode::Managed {
        for block in content.blocks_of("action_trigger") {
            let summary = format!("Invalid {} resource lifecycle nested block", mode.name());
            let detail = format!(
                "The lifecycle nested block \"action_trigger\" is defined only for managed resources \
                 (\"resource\" blocks), and is not valid for {} resources.",
                mode.name()
            );
            diagnostics.push(block.span.error(summary, detail));
        }
        for Attribute { name, name_span, .. } in &content.attributes {
            let summary = format!("Invalid {} resource lifecycle argument", mode.name());
            let detail = format!(
                "The lifecycle argument {name:?} is defined only for managed resources (\"resource\" \
                 blocks), and is not valid for {} resources.",
                mode.name()
            );
            diagnostics.push(name_span.error(summary, detail));
        }
    }
    content
}

fn refuse_in_check(content: &Content, diagnostics: &mut Diagnostics) {
    let detail = r#"The "count" and "for_each" meta-arguments are not supported within nested data blocks."#;
    for Attribute { name, name_span, .. } in &content.attributes {
        if matches!(&**name, "count" | "for_each") {
            diagnostics.push(name_span.error(format!("Invalid {name:?} attribute"), detail));
        }
    }
    for block in content.blocks_of("lifecycle") {
        let detail = "Nested data blocks do not support \"lifecycle\" blocks as the lifecycle is managed by \
                      the containing block.";
        diagnostics.push(block.span.error("Invalid lifecycle block", detail));
    }
}

fn ignore_changes(expr: Option<&Expr>, diagnostics: &mut Diagnostics) -> IgnoreChanges {
    let Some(expr) = expr else { return IgnoreChanges::Paths(Vec::new()) };
    if expr.keyword().as_deref() == Some("all") {
        return IgnoreChanges::All;
    }
    let mut paths = Vec::new();
    for item in list(expr, diagnostics) {
        if item.constant().is_ok_and(|value| value.as_str() == Some("*")) {
            let detail = "The [\"*\"] form of ignore_changes wildcard is was deprecated and is now invalid. \
                          Use \"ignore_changes = all\" to ignore changes to all attributes.";
            diagnostics.push(item.span().error("Invalid ignore_changes wildcard", detail));
        } else {
            paths.extend(traversal(&unquote(item, "reference", diagnostics), diagnostics));
        }
    }
    IgnoreChanges::Paths(paths)
}

/// Whether `used` is `count.index` or `each.key`.
fn is_instance_key(used: &Traversal) -> bool {
    let attribute = used.steps.first().and_then(Selector::name).map(|name| &**name);
    matches!((&*used.root, attribute), ("count", Some("index")) | ("each", Some("key")))
}

fn triggers(expr: Option<&Expr>, diagnostics: &mut Diagnostics) -> Vec<Expr> {
    let items = expr.map(|expr| list(expr, diagnostics)).unwrap_or_default();
    let items: Vec<Expr> = items.iter().map(|item| item.native().unwrap_or_else(|| item.clone())).collect();
    for item in &items {
        let mut resources = 0;
        for used in item.references().iter().filter(|used| !is_instance_key(used)) {
            if matches!(
                &*used.root,
                "count" | "each" | "var" | "local" | "module" | "path" | "terraform" | "self"
            ) {
                let detail = match &*used.root {
                    "count" => "Only count.index may be used in replace_triggered_by.",
                    "each" => "Only each.key may be used in replace_triggered_by.",
                    _ => "Only resources, count.index, and each.key may be used in replace_triggered_by.",
                };
                diagnostics
                    .push(used.span.error("Invalid reference in replace_triggered_by expression", detail));
            } else {
                resources += 1;
            }
        }
        if resources != 1 {
            let detail = match resources {
                0 => "Missing resource reference in replace_triggered_by expression.",
                _ => "Multiple resource references in replace_triggered_by expression.",
            };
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
        let provisioners = Self { all, connection };
        if let Some(connection) = &provisioners.connection
            && provisioners.any_run(When::Destroy)
        {
            check_destroy_references(connection, diagnostics);
        }
        provisioners
    }

    pub fn any_run(&self, when: When) -> bool {
        self.all.iter().any(|provisioner| provisioner.when == when)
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
        refuse_reserved_blocks(&content, &["lifecycle"], "provisioner", diagnostics);
        let when =
            choice(&content, "when", [("create", When::Create), ("destroy", When::Destroy)], diagnostics);
        let continue_on_failure =
            choice(&content, "on_failure", [("fail", false), ("continue", true)], diagnostics);
        let connection = single(&content, "connection", diagnostics).map(|block| block.body.clone());
        let body = with_escaped_arguments(&content, rest, diagnostics);
        if when == When::Destroy {
            check_destroy_references(&body, diagnostics);
            if let Some(connection) = &connection {
                check_destroy_references(connection, diagnostics);
            }
        }
        Self { kind, span: block.span.clone(), body, connection, when, continue_on_failure }
    }
}

/// The meaning of an argument that is one of two keywords. The first is the default.
fn choice<T>(content: &Content, name: &str, choices: [(&str, T); 2], diagnostics: &mut Diagnostics) -> T {
    let [(default_word, default), (other_word, other)] = choices;
    let Some(expr) = content.get(name) else { return default };
    let word = unquote(expr, "keyword", diagnostics).keyword();
    if word.as_deref() == Some(other_word) {
        return other;
    }
    if word.as_deref() != Some(default_word) {
        let mut words = [default_word, other_word];
        words.sort_unstable();
        let detail =
            format!("The {name:?} argument requires one of the following keywords: {}.", words.join(" or "));
        diagnostics.push(expr.span().error(format!("Invalid {name:?} keyword"), detail));
    }
    default
}

/// When an object is destroyed, the rest of the configuration may be gone already.
fn check_destroy_references(body: &Body, diagnostics: &mut Diagnostics) {
    for used in argument_references(body) {
        if !matches!(&*used.root, "self" | "path" | "terraform") && !is_instance_key(&used) {
            let detail = "Destroy-time provisioners and their connection configurations may only reference \
                          attributes of the related resource, via 'self', 'count.index', or \
                          'each.key'.\n\nReferences to other resources during the destroy phase can cause \
                          dependency cycles and interact poorly with create_before_destroy.";
            diagnostics.push(used.span.error("Invalid reference from destroy provisioner", detail));
        }
    }
}
