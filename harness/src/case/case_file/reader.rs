//! Typed arguments out of a `tfacc.hcl`. A wrong one is noted, and reads as absent.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tfacc_hcl::{Body, Content, Environment, Expr, Scope, Shape};
use tfacc_value::{Diagnostic, Span, Value};

use crate::case::Sited;
use crate::case::config::Variables;
use crate::case::expected::{Expected, saying};
use crate::case::gate::{Gates, Rule};
use crate::case::provider::{Provider, binary, mirror};
use crate::settings::parse_duration;

pub(super) struct Reader {
    pub directory: PathBuf,
    scope: Scope,
    errors: RefCell<Vec<Diagnostic>>,
}

/// One block, or the file itself.
pub(super) struct Arguments<'a> {
    pub reader: &'a Reader,
    pub label: String,
    span: Span,
    content: Content,
}

pub(super) fn site(span: &Span) -> String {
    format!("{}:{}", span.file(), span.position().0)
}

impl Reader {
    pub fn new(directory: PathBuf) -> Self {
        let mut scope = Scope::new(Environment::new(&directory));
        let environment = std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, Value::string(value.to_str()?))));
        scope.define("env", Value::object(environment));
        Self { directory, scope, errors: RefCell::default() }
    }

    pub fn arguments(&self, body: &Body, shape: &Shape) -> Arguments<'_> {
        let content = body.content(shape, &mut self.errors.borrow_mut());
        Arguments { reader: self, label: String::new(), span: body.span().clone(), content }
    }

    pub fn note(&self, errors: impl IntoIterator<Item = Diagnostic>) {
        self.errors.borrow_mut().extend(errors);
    }

    pub fn faults(&self, file: &Path) -> Vec<Sited<String>> {
        let fault = |error: Diagnostic| Sited {
            site: error.span.as_ref().map_or_else(|| file.display().to_string(), site),
            item: format!("{}: {}", error.summary, error.detail),
        };
        self.errors.take().into_iter().map(fault).collect()
    }
}

impl<'a> Arguments<'a> {
    pub fn site(&self) -> String {
        site(&self.span)
    }

    pub fn expr(&self, name: &str) -> Option<&Expr> {
        self.content.get(name)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.content.attributes.iter().map(|attribute| &*attribute.name)
    }

    pub fn blocks<'s>(&'s self, kind: &'s str, shape: &'s Shape) -> impl Iterator<Item = Arguments<'a>> + 's {
        self.content.blocks_of(kind).map(|block| {
            let label = block.labels.first().map(|label| label.text.to_string()).unwrap_or_default();
            Arguments { label, span: block.span.clone(), ..self.reader.arguments(&block.body, shape) }
        })
    }

    /// Notes the error in `outcome` against the argument `name`, or against the block if there is no such one.
    pub fn checked<T>(&self, name: &str, outcome: Result<T, impl Display>) -> Option<T> {
        let (span, summary) = self
            .expr(name)
            .map_or((&self.span, "Invalid block".into()), |expr| (expr.span(), format!("Invalid {name}")));
        outcome.map_err(|error| self.reader.note([span.error(summary, error.to_string())])).ok()
    }

    /// The one of `names` that is set.
    pub fn one_of<'n>(&self, names: &[&'n str]) -> Option<&'n str> {
        let set: Vec<_> = names.iter().filter(|name| self.expr(name).is_some()).collect();
        self.checked(
            "",
            if let [name] = set[..] {
                Ok(*name)
            } else {
                Err(format!("set exactly one of {}", names.join(", ")))
            },
        )
    }

    pub fn value(&self, name: &str) -> Option<Value> {
        self.expr(name)?.evaluate(&self.reader.scope).map_err(|errors| self.reader.note(errors)).ok()
    }

    fn typed<T>(&self, name: &str, wanted: &str, read: impl FnOnce(&Value) -> Option<T>) -> Option<T> {
        let value = self.value(name)?;
        self.checked(name, read(&value).ok_or_else(|| format!("it must be {wanted}, not {value}")))
    }

    pub fn bool(&self, name: &str) -> Option<bool> {
        self.typed(name, "true or false", Value::as_bool)
    }

    pub fn flag(&self, name: &str) -> bool {
        self.bool(name).unwrap_or(false)
    }

    pub fn count(&self, name: &str) -> Option<usize> {
        self.typed(name, "a whole number of at least 0", |value| value.as_number()?.to_i64()?.try_into().ok())
    }

    pub fn string(&self, name: &str) -> Option<String> {
        self.typed(name, "a string", owned)
    }

    pub fn strings(&self, name: &str) -> Vec<String> {
        let read = |value: &Value| {
            owned(value).map(|one| vec![one]).or_else(|| value.elements()?.iter().map(owned).collect())
        };
        self.typed(name, "a string or a list of strings", read).unwrap_or_default()
    }

    pub fn string_map(&self, name: &str) -> BTreeMap<String, String> {
        let read = |value: &Value| {
            value.entries()?.iter().map(|(key, value)| Some((key.clone(), owned(value)?))).collect()
        };
        self.typed(name, "a map of strings", read).unwrap_or_default()
    }

    pub fn parsed<T, E: Display>(&self, name: &str, parse: impl FnOnce(&str) -> Result<T, E>) -> Option<T> {
        self.checked(name, parse(&self.string(name)?))
    }

    pub fn duration(&self, name: &str) -> Option<Duration> {
        self.parsed(name, parse_duration)
    }

    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.string(name).map(|path| self.reader.directory.join(path))
    }

    pub fn variables(&self) -> Variables {
        let read = |value: &Value| {
            value.entries().and(value.unmarked_deep().to_json().ok()).map(|json| json.members().clone())
        };
        self.typed("variables", "a map", read).unwrap_or_default()
    }

    /// A binary, or a mirror to take it from, for each name.
    pub fn providers(&self) -> Vec<Provider> {
        let provider = |(name, path): (String, String)| {
            let path = self.reader.directory.join(path);
            if path.is_dir() { mirror(path) } else { binary(path) }.named(name)
        };
        self.string_map("providers").into_iter().map(provider).collect()
    }

    pub fn phrases(&self, name: &str) -> Vec<Expected> {
        let site = self.expr(name).map(|expr| site(expr.span())).unwrap_or_default();
        self.strings(name).iter().map(|phrase| saying(phrase).written_at(&site)).collect()
    }

    pub fn gates(&self, gates: &mut Gates, rules: &[(&str, Rule)]) {
        for (name, rule) in rules {
            for engine in self.strings(name) {
                self.checked(name, gates.add(*rule, &engine));
            }
        }
    }
}

fn owned(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}
