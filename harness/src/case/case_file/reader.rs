//! Typed arguments out of a `tfacc.hcl`. A wrong one is noted, and reads as absent.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tfacc_hcl::{Body, Content, Environment, Expr, Scope, Shape};
use tfacc_value::{Diagnostic, Span, Value};

use super::environment;
use crate::case::Sited;
use crate::case::config::Variables;
use crate::case::expected::{Expected, saying};
use crate::case::gate::{Gates, Rule};
use crate::case::provider::{Provider, binary, mirror};
use crate::settings::parse_duration;

const NOT_SHOWN: &str = "its value comes from the environment, and so is not shown";

pub(super) struct Reader {
    pub directory: PathBuf,
    scope: Scope,
    errors: RefCell<Vec<Diagnostic>>,
    /// The names of the variables that are set for every step, so far.
    pub shared_variables: RefCell<Vec<Sited<String>>>,
    /// The text that arguments have taken from the environment, so far.
    pub environment_values: RefCell<Vec<String>>,
    /// The names under `providers`, so far.
    pub providers: RefCell<Vec<Sited<String>>>,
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
        scope.define(environment::NAME, environment::as_value());
        Self {
            directory,
            scope,
            errors: RefCell::default(),
            shared_variables: RefCell::default(),
            environment_values: RefCell::default(),
            providers: RefCell::default(),
        }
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

    /// Where the argument `name` is written, or else the block.
    pub fn site_of(&self, name: &str) -> String {
        self.expr(name).map_or_else(|| self.site(), |expr| site(expr.span()))
    }

    /// Notes an error against the argument `name`. `why` must not quote its value.
    pub fn refuse(&self, name: &str, why: impl Display) {
        match self.expr(name) {
            Some(expr) => self.reader.note([expr.span().error(format!("Invalid {name}"), why.to_string())]),
            None => self.refuse_block(why),
        }
    }

    pub fn refuse_block(&self, why: impl Display) {
        self.reader.note([self.span.error("Invalid block", why.to_string())]);
    }

    /// Notes the error in `outcome` against the argument `name`, without its words if they may quote the environment.
    pub fn checked<T>(&self, name: &str, outcome: Result<T, impl Display>) -> Option<T> {
        match outcome {
            Ok(value) => return Some(value),
            Err(_) if self.is_from_environment(name) => self.refuse(name, NOT_SHOWN),
            Err(error) => self.refuse(name, error),
        }
        None
    }

    fn is_from_environment(&self, name: &str) -> bool {
        self.expr(name).is_some_and(environment::is_used_in)
    }

    /// The one of `names` that is set.
    pub fn one_of<'n>(&self, names: &[&'n str]) -> Option<&'n str> {
        let set: Vec<_> = names.iter().filter(|name| self.expr(name).is_some()).collect();
        if let [name] = set[..] {
            return Some(name);
        }
        self.refuse_block(format!("set exactly one of {}", names.join(", ")));
        None
    }

    pub fn value(&self, name: &str) -> Option<Value> {
        let expr = self.expr(name)?;
        match expr.evaluate(&self.reader.scope) {
            Ok(value) if self.is_from_environment(name) => {
                self.reader.environment_values.borrow_mut().extend(environment::texts_in(&value, expr));
                return Some(value.unmarked_deep());
            }
            Ok(value) => return Some(value),
            Err(errors) if self.is_from_environment(name) => {
                let summary = errors.first().map_or("", |error| &error.summary);
                self.refuse(name, environment::unset_in(expr).unwrap_or(format!("{summary}; {NOT_SHOWN}")));
            }
            Err(errors) => self.reader.note(errors),
        }
        None
    }

    fn typed<T>(&self, name: &str, wanted: &str, read: impl FnOnce(&Value) -> Option<T>) -> Option<T> {
        let value = self.value(name)?;
        let typed = read(&value);
        if typed.is_none() && self.is_from_environment(name) {
            self.refuse(name, format!("it must be {wanted}; {NOT_SHOWN}"));
        } else if typed.is_none() {
            self.refuse(name, format!("it must be {wanted}, not {value}"));
        }
        typed
    }

    /// Refuses an empty string or collection, where that would check nothing or match anything.
    pub fn refuse_empty(&self, name: &str) {
        let value = self.expr(name).and_then(|expr| expr.evaluate(&self.reader.scope).ok());
        if value.is_some_and(|value| value.as_str() == Some("") || value.length() == Some(0)) {
            self.refuse(name, "it is empty, and so would check nothing");
        }
    }

    /// A string that is not blank.
    pub fn words(&self, name: &str) -> Option<String> {
        self.typed(name, "a string that is not empty", |value| {
            owned(value).filter(|text| !text.trim().is_empty())
        })
    }

    pub fn note_shared_variable(&self, argument: &str, name: &str) {
        self.reader.shared_variables.borrow_mut().push(Sited::at(self.site_of(argument), name.into()));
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
        let mut providers = Vec::new();
        for (name, path) in self.string_map("providers") {
            self.reader
                .providers
                .borrow_mut()
                .push(Sited::at(self.site_of("providers"), name.to_lowercase()));
            let path = self.reader.directory.join(path);
            let provider = if path.is_dir() { mirror(path) } else { binary(path) };
            providers.push(provider.named(name));
        }
        providers
    }

    pub fn phrases(&self, name: &str) -> Vec<Expected> {
        let site = self.site_of(name);
        self.strings(name).iter().map(|phrase| saying(phrase).written_at(&site)).collect()
    }

    pub fn gates(&self, gates: &mut Gates, rules: &[(&str, Rule)]) {
        for (name, rule) in rules {
            if *rule != Rule::SkipOn {
                self.refuse_empty(name);
            }
            for engine in self.strings(name) {
                self.checked(name, gates.add(*rule, &engine));
            }
        }
    }
}

fn owned(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}
