//! Decides which of the providers that a case was given answers to a name.

use tfacc_engine::internal::Need;

use super::mirror;
use crate::case::provider::{Origin, Place, echo};
use crate::support::text::listed;

/// The provider `name`, from the first group that has it. In a group, the last given wins, and mirrors come last.
pub(crate) fn resolve(name: &str, need: &Need, groups: &[Vec<Origin>]) -> Result<Origin, String> {
    for group in groups {
        let named = group.iter().rev().filter(|origin| origin.name.eq_ignore_ascii_case(name));
        let whole_mirrors = group.iter().rev().filter(|origin| origin.name.is_empty());
        for origin in named.chain(whole_mirrors) {
            let place = match &origin.place {
                Place::Mirror(directory) => mirror::find(directory, name, need)?.map(Place::Binary),
                place => Some(place.clone()),
            };
            if let Some(place) = place {
                return Ok(Origin { name: name.into(), place, env: origin.env.clone() });
            }
        }
    }
    if name == "echo" {
        return Ok(echo().origin);
    }
    let given = listed(groups.iter().flatten().map(describe));
    let advice = "name one with --provider or --plugin-dir, or with `provider` in Rust";
    Err(format!("the case has no provider {name:?}\nit was given {given}; {advice}"))
}

fn describe(origin: &Origin) -> String {
    match &origin.place {
        Place::Mirror(directory) => format!("the mirror {}", directory.display()),
        _ => origin.name.clone(),
    }
}
