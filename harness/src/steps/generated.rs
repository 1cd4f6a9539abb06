//! An import whose configuration the engine generates.
//!
//! The engine generates only for an address that no block has, so the object is imported under a spare name.

use tfacc_value::{Json, Path};

use super::running::{Running, planning};
use crate::driver::{Mode, Operation};
use crate::report::Phase;
use crate::store::state_file::StateFile;
use crate::testbed::Halt;
use crate::view::address;

/// The `to` and `provider` arguments of the import block, for the object that the state may have at `path`.
pub(super) fn target(type_name: &str, path: &Path, state: &StateFile) -> String {
    let mut arguments = format!("to = {}", spare_address(type_name));
    let stored = state.managed().find(|object| address::same(&object.address(), path));
    if let Some(alias) = stored.and_then(|object| object.root_alias()) {
        let local_name = type_name.split('_').next().unwrap_or_default();
        arguments += &format!("\n  provider = {local_name}.{alias}");
    }
    arguments
}

fn spare_address(type_name: &str) -> String {
    format!("{type_name}.tfacc_generated")
}

/// Generates the configuration, and plans with it as a user next would. In that plan the object is at `path`.
pub(super) fn plan(step: &mut Running, type_name: &str, path: &Path) -> Result<Option<Json>, Halt> {
    step.testbed.perform(Phase::Import, Operation::GenerateConfig)?;
    let json = step.testbed.perform(Phase::Import, planning(Mode::Normal))?;
    Ok(json.map(|json| renamed(&json, &spare_address(type_name), path)))
}

/// A plan in which what is at `spare` has taken the place of what is at `path`.
fn renamed(json: &Json, spare: &str, path: &Path) -> Json {
    let is_displaced = |item: &Json| item["address"].as_str().is_some_and(|it| address::same(it, path));
    match json {
        Json::Array(items) => {
            items.iter().filter(|item| !is_displaced(item)).map(|item| renamed(item, spare, path)).collect()
        }
        Json::Object(members) => Json::object(members.iter().map(|(name, member)| match name.as_str() {
            "address" if member.as_str() == Some(spare) => (name, path.to_string().into()),
            // These hold a user's data.
            "values" if json["address"].as_str().is_some() => (name, member.clone()),
            "change" => (name, member.clone()),
            _ => (name, renamed(member, spare, path)),
        })),
        _ => json.clone(),
    }
}
