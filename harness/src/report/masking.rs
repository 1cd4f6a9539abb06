//! Masks the sensitive values of a plan or a state. Those documents say where most of them are.

use tfacc_value::Json;

use super::secrets::{MASK, Scrubber, Secrets};

/// The member of `object` that says where its member `name` is sensitive.
fn mask_of<'a>(object: &'a Json, name: &str) -> Option<&'a Json> {
    let mask = match name {
        "config_values" => "config_sensitive",
        "values" => "sensitive_values",
        "before" => "before_sensitive",
        "after" => "after_sensitive",
        "value" | "default" => "sensitive",
        _ => return None,
    };
    object.members().get(mask)
}

/// Takes note of the sensitive values in a plan or a state.
pub(crate) fn learn(document: &Json, secrets: &mut Secrets) {
    if !matches!(document, Json::Object(_) | Json::Array(_)) {
        return;
    }
    // In a module call, the callee says which arguments are sensitive.
    for (name, variable) in document["module"]["variables"].members() {
        if variable["sensitive"].is_true() {
            secrets.add_json(&document["expressions"][name.as_str()]["constant_value"]);
        }
    }
    for (name, member) in document.members() {
        match mask_of(document, name) {
            Some(mask) => learn_masked(member, mask, secrets),
            None => learn(member, secrets),
        }
    }
    for item in document.items() {
        learn(item, secrets);
    }
}

fn learn_masked(value: &Json, mask: &Json, secrets: &mut Secrets) {
    if mask.is_true() {
        secrets.add_json(value);
    }
    for (index, mask) in mask.items().iter().enumerate() {
        learn_masked(&value[index], mask, secrets);
    }
    for (name, mask) in mask.members() {
        learn_masked(&value[name.as_str()], mask, secrets);
    }
}

/// A plan or a state without its sensitive values; none if it has none.
pub(crate) fn masked(document: &Json, secrets: &Secrets) -> Option<Json> {
    let has_any = !secrets.is_empty() || has_sensitive_part(document);
    has_any.then(|| Masker { secrets, scrubber: secrets.scrubber() }.structure(document))
}

/// Finds sensitive bools too, which leave no text to remember.
fn has_sensitive_part(json: &Json) -> bool {
    let is_sensitive = |(name, member): (&String, &Json)| match mask_of(json, name) {
        Some(mask) => has_true(mask),
        None => has_sensitive_part(member),
    };
    json.members().iter().any(is_sensitive) || json.items().iter().any(has_sensitive_part)
}

fn has_true(mask: &Json) -> bool {
    mask.is_true() || mask.items().iter().chain(mask.members().values()).any(has_true)
}

struct Masker<'a> {
    secrets: &'a Secrets,
    scrubber: Scrubber,
}

/// What the keys of an object are.
#[derive(Clone, Copy, PartialEq)]
enum Keys {
    /// A resource's, which are no secret even if a sensitive map has the same.
    Attributes,
    Any,
}

impl Masker<'_> {
    /// The parts of a document that are Terraform's own, such as addresses and actions, stay as they are.
    fn structure(&self, json: &Json) -> Json {
        match json {
            Json::Object(members) => Json::object(members.keys().map(|name| (name, self.member(json, name)))),
            Json::Array(items) => items.iter().map(|item| self.structure(item)).collect(),
            _ => json.clone(),
        }
    }

    fn member(&self, object: &Json, name: &str) -> Json {
        let member = &object[name];
        match (mask_of(object, name), name) {
            // An action's write-only values are shown, and are not in its mask.
            (mask, "config_values") => {
                let masked = self.data(member, mask.unwrap_or(&Json::Null), Keys::Attributes);
                self.data(&masked, &self.equal_to_secrets(&masked), Keys::Attributes)
            }
            (Some(mask), "values" | "before" | "after") => self.data(member, mask, Keys::Attributes),
            (Some(mask), _) => self.data(member, mask, Keys::Any),
            // These have no mask, so any value equal to a sensitive one goes, however short.
            (None, "constant_value" | "default" | "value") => {
                self.data(member, &self.equal_to_secrets(member), Keys::Any)
            }
            (
                None,
                "identity" | "before_identity" | "after_identity" | "importing" | "problems"
                | "replace_paths" | "generated_config",
            ) => self.data(member, &Json::Null, Keys::Attributes),
            // A mask has the keys of its value.
            (
                None,
                "sensitive_values" | "before_sensitive" | "after_sensitive" | "after_unknown"
                | "config_sensitive" | "config_unknown",
            ) => self.data(member, &Json::Null, Keys::Attributes),
            (None, _) => self.structure(member),
        }
    }

    fn equal_to_secrets(&self, json: &Json) -> Json {
        match json {
            Json::String(text) => self.secrets.has_text(text).into(),
            Json::Number(number) => self.secrets.has_text(&number.to_string()).into(),
            Json::Array(items) => items.iter().map(|item| self.equal_to_secrets(item)).collect(),
            _ => Json::object(
                json.members().iter().map(|(name, member)| (name, self.equal_to_secrets(member))),
            ),
        }
    }

    fn data(&self, json: &Json, mask: &Json, keys: Keys) -> Json {
        match json {
            Json::Null => Json::Null,
            _ if mask.is_true() => MASK.into(),
            Json::Array(items) => items
                .iter()
                .enumerate()
                .map(|(index, item)| self.data(item, &mask[index], Keys::Any))
                .collect(),
            Json::Object(members) => {
                let mut masked = Vec::new();
                for (key, member) in members {
                    let mut shown = key.clone();
                    if keys == Keys::Any {
                        self.scrubber.scrub(&mut shown);
                    }
                    // Without a number, masked keys would take each other's place.
                    if shown != *key {
                        shown += &format!(" {}", masked.len() + 1);
                    }
                    masked.push((shown, self.data(member, &mask[key.as_str()], Keys::Any)));
                }
                Json::object(masked)
            }
            Json::Number(number) if self.secrets.has_long_text(&number.to_string()) => MASK.into(),
            Json::String(text) => {
                let mut text = text.clone();
                self.scrubber.scrub(&mut text);
                text.into()
            }
            _ => json.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sensitive_bool_of_an_action_is_masked() {
        let action = r#"{"config_values": {"loud": true, "slow": true}, "config_sensitive": {"loud": true}}"#;
        let shown = masked(&Json::from_slice(action.as_bytes()).unwrap(), &Secrets::default()).unwrap();
        assert_eq!(shown["config_values"]["loud"].as_str(), Some(MASK));
        assert!(shown["config_values"]["slow"].is_true());
    }
}
