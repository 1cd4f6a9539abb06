//! `list` blocks, which only query files have.

use tfacc_hcl::{Expr, Shape, is_identifier};
use tfacc_value::Diagnostics;

use super::action::config_block;
use super::arguments::{Declaration, NAME_RULE, Repetition};
use super::providers::ProviderName;
use super::resource::Resource;
use crate::address::{Mode, ResourceName};

const ARGUMENTS: &[&str] = &["count", "for_each", "provider", "include_resource", "limit"];

/// The arguments that say how much a list gives.
#[derive(Debug, Default)]
pub(crate) struct Extent {
    pub limit: Option<Expr>,
    pub include_resource: Option<Expr>,
}

/// A list is declared as a resource is. Its body holds its `config` block.
pub(super) fn read(declaration: &Declaration, diagnostics: &mut Diagnostics) -> Resource {
    let block = &declaration.block;
    let name = ResourceName {
        mode: Mode::List,
        kind: block.labels[0].text.clone(),
        name: block.labels[1].text.clone(),
    };
    if !is_identifier(&name.name) {
        diagnostics.push(block.span.error("Invalid list block name", NAME_RULE));
    }
    let (content, rest) = block.body.split(&Shape { optional: ARGUMENTS, ..Shape::default() }, diagnostics);
    let nested = rest.content(&Shape { blocks: &[("config", 0)], ..Shape::default() }, diagnostics);
    config_block(&nested, "A list block", diagnostics);

    let mut list = Resource::bare(name, block);
    list.body = rest;
    list.repetition = Repetition::read_with(&content, "", diagnostics);
    list.extent = Extent {
        limit: content.get("limit").cloned(),
        include_resource: content.get("include_resource").cloned(),
    };
    let Some(provider) = content.get("provider") else {
        let detail = "You must specify a provider attribute when defining a list block.";
        diagnostics.push(block.span.error("Missing \"provider\" attribute", detail));
        return list;
    };
    if let Some(provider) = ProviderName::read(provider, diagnostics) {
        list.provider = provider;
    }
    list
}
