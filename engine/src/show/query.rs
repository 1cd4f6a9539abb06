//! A query's results as `terraform query -json` prints them.

use tfacc_value::{Json, Marks};

use super::{Members, known_parts};
use crate::address::InstanceAddress;
use crate::plan::{Found, Listing, Query};
use crate::support::dotted;

impl Query {
    /// Each result, as the `list_resource_found` member of a message of `terraform query -json`.
    pub fn results(&self) -> Vec<Json> {
        let mut results = Vec::new();
        for (address, listing) in &self.lists {
            results.extend(listing.found.iter().map(|found| Json::from(result(address, listing, found))));
        }
        results
    }

    /// The messages about the lists, each with its `type`, its `@message` and the member that its type names.
    #[doc(hidden)]
    pub fn messages(&self) -> Vec<Json> {
        let mut messages = Vec::new();
        for (address, listing) in &self.lists {
            let mut say = |kind: &str, text: &str, content: Members| {
                let text = format!("{address}: {text}");
                messages.push(Json::object([
                    ("type", kind.into()),
                    ("@message", text.into()),
                    (kind, content.into()),
                ]));
            };
            say("list_start", "Starting query...", start(address, listing));
            for found in &listing.found {
                say("list_resource_found", "Result found", result(address, listing, found));
            }
            let mut summary = subject(address);
            summary.add("total", listing.found.len());
            say("list_complete", "List complete", summary);
        }
        messages
    }
}

fn subject(address: &InstanceAddress) -> Members {
    let mut members = Members::new();
    members.add("address", address.to_string());
    members.add("resource_type", address.kind());
    members
}

fn start(address: &InstanceAddress, listing: &Listing) -> Members {
    let mut sensitive: Vec<_> = listing.config.paths_marked(Marks::SENSITIVE).iter().map(dotted).collect();
    sensitive.sort();
    let mut members = subject(address);
    members.add_unless_empty("input_config", known_parts(&listing.config));
    members.add_unless_empty(
        "sensitive_attribute_paths",
        sensitive.into_iter().map(Json::from).collect::<Json>(),
    );
    members
}

fn result(address: &InstanceAddress, listing: &Listing, found: &Found) -> Members {
    let mut members = subject(address);
    members.add("display_name", found.display_name.as_str());
    members.add("identity", known_parts(&found.identity));
    members.add("identity_version", listing.identity_version);
    members.add_unless_empty("resource_object", known_parts(&found.object));
    if let Some(generated) = &found.generated {
        members.add("config", generated.resource.as_str());
        members.add("import_config", generated.import.as_str());
    }
    members
}
