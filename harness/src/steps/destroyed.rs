//! Checks that what a provider claims to have deleted is gone.

use std::time::Duration;

use super::presence::{self, Presence};
use crate::report::{About, Failure, Phase};
use crate::support::wait::Deadline;
use crate::testbed::{Halt, Testbed, reading};

/// How an entry of `not_checked` begins for an object that may or may not be gone.
pub(crate) const NO_TELLING: &str = "the deletion of";

/// `grace` is the time that an API has to admit a delete.
pub(super) fn check(testbed: &mut Testbed, grace: Duration) -> Result<(), Halt> {
    testbed.clock.enter(Phase::Check);
    testbed.expect_drift();
    let deleted = testbed.calls().inventory().deleted();
    let deadline = Deadline::after(grace);
    let outcomes =
        reading::ask(testbed, &deleted, async |reader| presence::after_delete(reader, deadline).await)?;
    for (object, outcome) in outcomes {
        match outcome.unwrap_or_else(Presence::NoTelling) {
            Presence::Gone => {}
            Presence::NoTelling(why) => {
                testbed.findings.not_checked.push(format!("{NO_TELLING} {}: {why}", object.label));
            }
            Presence::Exists => {
                let failure = Failure::new(Phase::Destroy, format!("{} still exists", object.label))
                    .detail("its delete gave no error, but a read still finds it; remove it by hand");
                testbed.note(failure.about(About::Undeleted(object.type_name)));
            }
        }
    }
    Ok(())
}
