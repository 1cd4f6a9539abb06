//! Adds to the state the objects that only the journal of a run of format 1 knows.

use tfacc_value::Json;

use crate::driver::stored_address;
use crate::store::journal::{self, Created};
use crate::testbed::{Halt, Testbed};
use crate::view::address;

/// With aliases or a backend there is no telling where an object belongs, so it stays in the journal.
pub(super) fn adopt(testbed: &mut Testbed) -> Result<(), Halt> {
    if !testbed.run.journal().exists() {
        return Ok(());
    }
    let state = testbed.run.read_state();
    let mut state = testbed.or_fail(state)?;
    let mut unadopted = Vec::new();
    // Each object may depend on any that is older.
    let mut older: Vec<_> = state.managed().map(|stored| address::without_keys(&stored.address())).collect();
    for created in journal::unrecorded(&testbed.run, &state) {
        let inspection = &testbed.workspace.inspection;
        let need = inspection.providers.get(&created.provider);
        let source = need.and_then(|need| need.sources.first()).cloned();
        let Some(source) = source.filter(|_| !inspection.has_aliases && !inspection.has_backend) else {
            unadopted.push(created);
            continue;
        };
        let provider = stored_address(&source, &testbed.identity()?);
        let name = format!("recovered_{}", fastrand::u32(..));
        let dependencies = std::mem::replace(&mut older, vec![format!("{}.{name}", created.type_name)]);
        state = state.adding(as_resource(created, name, &provider, dependencies));
        let written = state.write(&testbed.run.state());
        testbed.or_fail(written)?;
    }
    let kept = journal::keep_only(&testbed.run, &unadopted);
    testbed.or_fail(kept.map_err(|error| format!("cannot write the journal: {error}")))
}

fn as_resource(created: Created, name: String, provider: &str, dependencies: Vec<String>) -> Json {
    let instance = Json::object([
        ("schema_version", created.schema_version.into()),
        ("attributes", created.attributes),
        ("private", created.private.into()),
        ("dependencies", dependencies.into_iter().map(Json::from).collect()),
    ]);
    Json::object([
        ("mode", "managed".into()),
        ("type", created.type_name.into()),
        ("name", name.into()),
        ("provider", format!("provider[\"{provider}\"]").into()),
        ("instances", [instance].into_iter().collect()),
    ])
}
