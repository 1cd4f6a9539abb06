//! Building a JSON object member by member.

use std::collections::BTreeMap;

use tfacc_value::Json;

#[derive(Default)]
pub(super) struct Members(BTreeMap<String, Json>);

impl Members {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn add(&mut self, name: &str, value: impl Into<Json>) {
        self.0.insert(name.to_owned(), value.into());
    }

    pub fn add_some(&mut self, name: &str, value: Option<impl Into<Json>>) {
        if let Some(value) = value {
            self.add(name, value);
        }
    }

    /// Leaves out what is null, false or empty, as Terraform does for most members.
    pub fn add_unless_empty(&mut self, name: &str, value: impl Into<Json>) {
        let value = value.into();
        let is_empty = match &value {
            Json::Null | Json::Bool(false) => true,
            Json::Array(items) => items.is_empty(),
            Json::Object(members) => members.is_empty(),
            _ => value.as_str() == Some(""),
        };
        if !is_empty {
            self.add(name, value);
        }
    }
}

impl From<Members> for Json {
    fn from(members: Members) -> Self {
        Self::Object(members.0)
    }
}
