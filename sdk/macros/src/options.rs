//! Reads `#[tf(..)]` and doc comments. Nearly every option becomes a call of the builder method of its name.

use proc_macro2::TokenStream;
use quote::quote_spanned;
use syn::meta::ParseNestedMeta;
use syn::{Attribute, Error, Expr, ExprLit, Ident, Lit, LitStr, Meta, MetaNameValue, Result};

#[derive(Clone, Copy)]
pub enum Form {
    Flag,
    /// `name = expression`; the text is an example.
    Value(&'static str),
    Timeouts,
}

pub type Table = &'static [(&'static str, Form)];

const RENAME: (&str, Form) = ("rename", Form::Value("\"name\""));
const DEPRECATED: (&str, Form) = ("deprecated", Form::Value("\"what to use instead\""));

pub const ON_FIELD: Table = &[
    ("block", Form::Flag),
    ("default", Form::Value("1")),
    DEPRECATED,
    ("env", Form::Value("\"API_TOKEN\"")),
    ("flatten", Form::Flag),
    ("forces_replacement", Form::Flag),
    ("forces_replacement_if", Form::Value("shrinks")),
    ("identity", Form::Flag),
    ("keep", Form::Flag),
    ("object", Form::Flag),
    ("optional", Form::Flag),
    RENAME,
    ("required", Form::Flag),
    ("same", Form::Value("str::eq_ignore_ascii_case")),
    ("sensitive", Form::Flag),
    ("skip", Form::Flag),
    ("validate", Form::Value("length(1..)")),
    ("variadic", Form::Flag),
    ("write_only", Form::Flag),
];

pub const ON_STRUCT: Table = &[
    DEPRECATED,
    ("identity_version", Form::Value("1")),
    ("timeouts", Form::Timeouts),
    ("validate", Form::Value("exactly_one_of([\"a\", \"b\"])")),
    ("version", Form::Value("1")),
];

pub const ON_VARIANT: Table = &[RENAME];

const OPERATIONS: [&str; 4] = ["create", "read", "update", "delete"];

#[derive(Default)]
pub struct Options {
    /// The builder calls, each starting with its dot.
    pub calls: TokenStream,
    pub rename: Option<LitStr>,
    pub default: Option<Expr>,
    seen: Vec<Ident>,
}

impl Options {
    pub fn read(attributes: &[Attribute], table: Table) -> Result<Self> {
        let mut options = Self::default();
        for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("tf")) {
            attribute.parse_nested_meta(|meta| options.add(&meta, table))?;
        }
        let text = documentation(attributes);
        if !text.is_empty() {
            options.calls.extend(quote::quote!(.markdown_description(#text)));
        }
        Ok(options)
    }

    pub fn find(&self, name: &str) -> Option<&Ident> {
        self.seen.iter().find(|seen| *seen == name)
    }

    pub fn count(&self) -> usize {
        self.seen.len()
    }

    fn add(&mut self, meta: &ParseNestedMeta<'_>, table: Table) -> Result<()> {
        let name = meta.path.require_ident()?;
        let Some((_, form)) = table.iter().find(|(known, _)| name == known) else {
            let known: Vec<_> = table.iter().map(|(known, _)| *known).collect();
            let known =
                if known.is_empty() { "it takes none".into() } else { format!("use {}", known.join(", ")) };
            return Err(meta.error(format!("`{name}` is not an option here; {known}")));
        };
        if name != "validate" && self.seen.contains(name) {
            return Err(meta.error(format!("`{name}` is given twice")));
        }
        self.seen.push(name.clone());
        let span = name.span();
        let has_value = meta.input.peek(syn::Token![=]);
        match form {
            Form::Flag if has_value => return Err(meta.error(format!("`{name}` takes no value"))),
            Form::Flag => self.calls.extend(quote_spanned!(span=> .#name())),
            Form::Value(example) if !has_value => {
                return Err(meta.error(format!("`{name}` needs a value, as in `{name} = {example}`")));
            }
            Form::Value(_) if name == "rename" => self.rename = Some(meta.value()?.parse()?),
            Form::Value(_) if name == "default" => self.default = Some(meta.value()?.parse()?),
            Form::Value(_) if name == "validate" => {
                let value: Expr = meta.value()?.parse()?;
                let stock = quote_spanned!(span=> #[allow(unused_imports)] use ::tfacc_sdk::validate::*;);
                self.calls.extend(quote_spanned!(span=> .validate({ #stock #value })));
            }
            Form::Value(_) => {
                let value: Expr = meta.value()?.parse()?;
                self.calls.extend(quote_spanned!(span=> .#name(#value)));
            }
            Form::Timeouts => meta.parse_nested_meta(|meta| {
                let operation = meta.path.require_ident()?.to_string();
                if !OPERATIONS.contains(&operation.as_str()) {
                    let known = OPERATIONS.join(", ");
                    return Err(Error::new_spanned(&meta.path, format!("only {known} can have a timeout")));
                }
                let limit: LitStr = meta.value()?.parse()?;
                self.calls.extend(quote_spanned!(span=> .timeout(#operation, #limit)));
                Ok(())
            })?,
        }
        Ok(())
    }
}

/// The doc comment as Markdown, with the lines of each paragraph joined.
fn documentation(attributes: &[Attribute]) -> String {
    let lines = attributes.iter().filter_map(|attribute| match &attribute.meta {
        Meta::NameValue(MetaNameValue {
            path,
            value: Expr::Lit(ExprLit { lit: Lit::Str(text), .. }),
            ..
        }) => path.is_ident("doc").then(|| text.value()),
        _ => None,
    });
    let mut text = String::new();
    let mut in_code = false;
    let mut in_prose = false;
    for line in lines {
        let line = line.strip_prefix(' ').unwrap_or(&line).trim_end();
        let is_fence = line.trim_start().starts_with("```") || line.trim_start().starts_with("~~~");
        let is_prose = !in_code && !is_fence && !line.is_empty() && !has_markup(line);
        text.push(if in_prose && is_prose { ' ' } else { '\n' });
        text.push_str(line);
        in_code ^= is_fence;
        in_prose = is_prose;
    }
    text.trim().into()
}

/// Whether the line's place matters: it is indented, or begins a list item, a heading, a quote or a table's row.
fn has_markup(line: &str) -> bool {
    let first_word = line.split(' ').next().unwrap_or_default();
    let is_numbered = first_word.strip_suffix(['.', ')']).is_some_and(|number| number.parse::<u32>().is_ok());
    is_numbered || line.starts_with(['#', '>', '|']) || first_word.chars().all(|mark| "-*+=".contains(mark))
}
