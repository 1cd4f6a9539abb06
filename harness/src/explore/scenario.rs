//! Lists the scenarios of an example, the most telling first.

use std::collections::BTreeSet;

use super::arguments::Argument;
use super::checks::{changes, unknowns};
use super::example::{Example, Resource};
use crate::report::Check;

/// An argument with such a word in its name may keep an object from being deleted.
const ABOUT_DELETION: [&str; 16] = [
    "abandon",
    "delete",
    "deletion",
    "destroy",
    "drop",
    "force",
    "keep",
    "lock",
    "locked",
    "protect",
    "protected",
    "protection",
    "purge",
    "recovery",
    "retain",
    "skip",
];

pub(super) struct Planned<'a> {
    pub check: Check,
    pub resource: &'a Resource,
    /// One of the resource's, or for `unknown-provider-config` one of its provider's.
    pub argument: Option<Argument>,
}

impl Planned<'_> {
    /// The address of what it is about. None if that is the whole example.
    pub fn subject(&self) -> Option<String> {
        match self.check {
            Check::Destroyed | Check::SecretInLog | Check::Upgrade => None,
            Check::UnknownProviderConfig => Some(format!("provider.{}", self.resource.provider_reference)),
            _ => Some(self.resource.address.clone()),
        }
    }

    pub fn attribute(&self) -> Option<String> {
        self.argument.as_ref().map(Argument::full_name)
    }

    /// Why it must not run, if it must not.
    pub fn objection(&self, example: &Example) -> Option<String> {
        for rule in example.case.skipped_checks.iter().filter(|rule| rule.check == self.check) {
            if rule.attributes.is_empty() || self.attribute().is_some_and(|name| rule.covers(&name)) {
                return Some(format!("turned off: {}", rule.reason));
            }
        }
        let changes_value = matches!(self.check, Check::Update | Check::OmitOptional | Check::EmptyVsNull);
        let argument = self.argument.as_ref().filter(|_| changes_value)?;
        if argument.name_has_any(&ABOUT_DELETION) {
            return Some("another value might keep the object from being deleted".into());
        }
        let is_guess = self.check == Check::Update && !argument.is_written();
        (is_guess && argument.is_about_reach())
            .then(|| "a guessed value might reach, or admit, a stranger".into())
    }
}

/// `checks` are those to derive.
pub(super) fn derive<'a>(example: &'a Example, checks: &dyn Fn(Check) -> bool) -> Vec<Planned<'a>> {
    let mut all = Vec::new();
    let mut add = |check, resource, argument: Option<&Argument>| {
        all.push(Planned { check, resource, argument: argument.cloned() });
    };
    let Some(first) = example.resources.first() else { return Vec::new() };
    add(Check::Destroyed, first, None);
    for resource in &example.resources {
        add(Check::Import, resource, None);
        add(Check::Disappears, resource, None);
    }
    add(Check::SecretInLog, first, None);
    add(Check::Upgrade, first, None);
    for resource in &example.resources {
        let arguments = unknowns::provider_arguments(example, resource);
        for argument in arguments.iter().filter(|argument| unknowns::applies_to(argument)) {
            add(Check::UnknownProviderConfig, resource, Some(argument));
        }
        if unknowns::has_unset_provider_arguments(example, resource) {
            add(Check::UnknownProviderConfig, resource, None);
        }
    }
    // The example's own arguments come first, since their values are known to be good.
    for is_written in [true, false] {
        for resource in &example.resources {
            for argument in resource.arguments.iter().filter(|argument| argument.is_written() == is_written) {
                for check in checks_of(argument) {
                    add(check, resource, Some(argument));
                }
            }
        }
    }
    // A second resource of a type adds only its import, and the arguments that the first does not set.
    let mut seen = BTreeSet::new();
    all.retain(|planned| {
        let owner = match planned.check {
            Check::UnknownProviderConfig => &planned.resource.provider_reference,
            Check::Import => &planned.resource.address,
            _ => &planned.resource.type_name,
        };
        checks(planned.check) && seen.insert((planned.check, owner.clone(), planned.attribute()))
    });
    all
}

fn checks_of(argument: &Argument) -> Vec<Check> {
    let is_deprecated = argument.attribute().is_some_and(|schema| schema.deprecated.is_some());
    if argument.outermost() == "timeouts" || (is_deprecated && !argument.is_written()) {
        return Vec::new();
    }
    let applicable = [
        (Check::Update, changes::can_update(argument)),
        (Check::OmitOptional, !changes::omissions(argument).is_empty()),
        (Check::EmptyVsNull, changes::emptied(argument).is_some()),
        (Check::UnknownInput, unknowns::applies_to(argument)),
    ];
    applicable.into_iter().filter(|(_, applies)| *applies).map(|(check, _)| check).collect()
}
