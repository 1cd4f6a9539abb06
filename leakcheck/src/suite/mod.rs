//! The census of a Go test binary, which hosts a provider for each command of each of its tests.
//!
//! A goroutine's ancestors tell its test. Files and processes have none, so one is charged to a test only if it
//! appeared during that test's *turn*: a time in which the harness lets no other test do anything.

mod ownerless;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use self::ownerless::{Origin, Ownerless, Thing};
use crate::calls::{Calls, FirstSeen};
use crate::child::sockets::Sockets;
use crate::go::{Caller, Hosted, Instances, OpenSocket, Runner, Suite};
use crate::kind::Kind;
use crate::os::{self, Descriptor, Target};
use crate::report::cause::Cause;
use crate::report::snapshot::{Snapshot, Survivor};
use crate::report::tally::Tally;

/// The name of the program that stands in for `terraform`. Such a child is no survivor.
pub const STAND_IN: &str = "tfacc-terraform";

/// Five ancestors lie between a call and its test, and a gRPC client's goroutines have about as many below the call.
const ANCESTORS: usize = 24;
const STANDARD_OUTPUT: i32 = 1;
const NO_INFORMANT: &str = "this test binary gives no dumps; docs/go.md says which do";
const BEYOND_DUMPS: &str =
    "files, processes and sockets that no goroutine serves: a dump shows only goroutines";

/// The value of `GODEBUG` for a test binary. The last of two equal settings wins, so the user's come last.
pub fn go_debug(users: Option<&str>) -> String {
    let ours = format!("tracebackancestors={ANCESTORS}");
    [Some(ours.as_str()), users].into_iter().flatten().collect::<Vec<_>>().join(",")
}

/// One command of one test, with the calls that it makes.
#[derive(Debug)]
pub struct Visit {
    id: u64,
    test_id: u64,
    runner: Runner,
    calls: Calls,
    /// By goroutine id.
    first_seen: FirstSeen<u64>,
    sockets: Sockets,
    /// The number of the glance just before its first call.
    began_at: Option<u64>,
}

impl Visit {
    /// Whether it has made a call.
    pub fn has_called(&self) -> bool {
        self.began_at.is_some()
    }

    /// Notes that a call has returned.
    pub fn call_ended(&mut self, id: u64) {
        self.calls.ended(id);
    }
}

/// A census of a Go test binary, taken from outside by one of its ancestors.
#[derive(Debug)]
pub struct TestProcess {
    pid: u32,
    suite: Suite,
    ownerless: Ownerless,
    visits: u64,
}

impl TestProcess {
    /// Call it once the binary runs its tests. `temp_dir` is its own, and `module` is the one under test.
    /// `informant` is the folder that [`INFORMANT_VARIABLE`](crate::internal::INFORMANT_VARIABLE) has named to it.
    ///
    /// # Errors
    /// If its goroutines cannot be read. The text says why.
    pub fn open(pid: u32, temp_dir: PathBuf, module: Option<&str>, informant: &Path) -> Result<Self, String> {
        let from_memory = if crate::switch::switched_off("LEAKCHECK_GO_MEMORY") {
            Err("reading memory is switched off".into())
        } else {
            Suite::from_memory(pid, module)
        };
        let suite = from_memory.or_else(|reason| {
            let no_dumps = || Err(format!("{reason}, and {NO_INFORMANT}"));
            Suite::from_dumps(pid, module, informant).unwrap_or_else(no_dumps)
        })?;
        Ok(Self { pid, suite, ownerless: Ownerless::new(pid, temp_dir), visits: 0 })
    }

    /// If not, it sees goroutines alone, and each look costs a dump.
    pub fn reads_memory(&self) -> bool {
        self.suite.reads_memory()
    }

    /// The test whose provider has the one connection on which nothing has been said. None while there are several.
    pub fn caller_behind_silent_connection(&mut self) -> Option<Result<Option<Caller>, String>> {
        self.suite.caller_behind_silent_connection()
    }

    /// Whether the process `command` is a child of this one that writes to a pipe. No other has a known caller.
    pub fn may_have_called(&self, command: u32) -> bool {
        let is_child = os::process_info(command).is_some_and(|process| process.parent == self.pid);
        is_child && matches!(os::target_of(command, STANDARD_OUTPUT), Some(Target::Pipe { .. }))
    }

    /// The test that reads the output of the process `command`. None if nothing reads it yet, and `Some(None)` if
    /// no test does.
    pub fn caller_of(&mut self, command: u32) -> Option<Option<Caller>> {
        self.suite.caller_of(&os::target_of(command, STANDARD_OUTPUT)?)
    }

    /// How many tests have begun and are not paused.
    pub fn active_tests(&mut self) -> Option<usize> {
        self.suite.active_tests()
    }

    /// Descriptors of these files are no survivors. The SDK opens its log anew for each call, and never closes it.
    pub fn excuse_files(&mut self, paths: Vec<PathBuf>) {
        self.ownerless.excused_files.extend(paths);
    }

    /// Begins to watch a command of `caller`.
    pub fn visit(&mut self, caller: &Caller) -> Visit {
        self.visits += 1;
        Visit {
            id: self.visits,
            test_id: caller.test_id,
            runner: caller.runner,
            calls: Calls::default(),
            first_seen: FirstSeen::default(),
            sockets: Sockets::new(self.pid, Vec::new()),
            began_at: None,
        }
    }

    /// Notes that a call is about to be sent. A label reads like `ApplyResourceChange random_pet.a[0]`.
    pub fn call_began(&self, visit: &mut Visit, id: u64, label: &str) {
        visit.began_at.get_or_insert(self.ownerless.glances());
        visit.calls.began(id, label);
    }

    /// Charges the goroutines that are new to the calls of `visit` in flight, if their ancestors agree.
    pub fn glance_at_goroutines(&self, visit: &mut Visit) {
        let window = visit.calls.window();
        for id in self.suite.ids() {
            visit.first_seen.add(id, &window);
        }
    }

    /// Takes the files and processes that are new for anybody's. A turn begins with this.
    pub fn disown_new_things(&mut self) {
        self.ownerless.glance(&Origin::Unknown);
    }

    /// Takes the files and processes that are new for those of some write. `tests` wrote while others ran.
    pub fn doubt_new_things(&mut self, tests: BTreeSet<u64>) {
        self.ownerless.glance(&Origin::SomeWrite { tests });
    }

    /// Charges the files and processes that are new to the calls of `visit` in flight. It must have the turn.
    pub fn charge_new_things(&mut self, visit: &Visit) {
        let cause = visit.calls.window().cause();
        self.ownerless.glance(&Origin::Call { visit: visit.id, test: visit.test_id, cause });
    }

    /// Whether anything was left during `visit` that is charged to no test, as of the last glance.
    pub fn has_doubts(&mut self, visit: &Visit) -> bool {
        let Some(began_at) = visit.began_at else { return false };
        self.forget_served_sockets(|record| record.is_doubtful_since(began_at));
        self.ownerless.records().any(|(_, record)| record.is_doubtful_since(began_at))
    }

    /// Whether any file or process is charged to `visit`.
    pub fn has_charged(&self, visit: &Visit) -> bool {
        self.ownerless.records().any(|(_, record)| record.cause_in(visit.id).is_some())
    }

    /// A socket that a goroutine waits for is judged with that goroutine.
    fn forget_served_sockets(&mut self, matters: impl Fn(&ownerless::Record) -> bool) {
        if self.ownerless.records().any(|(thing, record)| thing.is_socket() && matters(record)) {
            self.ownerless.excuse_sockets(&self.suite.awaited_descriptors());
        }
    }

    /// What the calls of `visit` have left.
    pub fn look(&mut self, visit: &mut Visit) -> Snapshot {
        self.ownerless.forget_what_has_gone(visit.id);
        self.forget_served_sockets(|record| record.cause_in(visit.id).is_some());
        let mut tally = Tally::default();
        let mut bare_sockets = Vec::new();
        for (thing, record) in self.ownerless.records() {
            match (thing, record.cause_in(visit.id)) {
                (Thing::Descriptor(socket), Some(cause)) if socket.is_socket() => {
                    bare_sockets.push((socket.clone(), cause.clone()));
                }
                (_, Some(cause)) => self.ownerless.count(thing, cause, &mut tally),
                (_, None) => {}
            }
        }
        let mut snapshot = self.count_goroutines(visit, Instances::Serving, bare_sockets, tally);
        if !self.reads_memory() {
            snapshot.not_checked.push(BEYOND_DUMPS.into());
        }
        snapshot
    }

    /// What the providers of the test's earlier commands have left.
    pub fn look_back(&mut self, visit: &mut Visit) -> Snapshot {
        self.count_goroutines(visit, Instances::Ended, Vec::new(), Tally::default())
    }

    fn count_goroutines(
        &mut self,
        visit: &mut Visit,
        instances: Instances,
        bare_sockets: Vec<(Descriptor, Cause)>,
        mut tally: Tally,
    ) -> Snapshot {
        let hosted = match self.suite.hosted(visit.runner, instances) {
            Ok(hosted) => hosted,
            Err(reason) => return Snapshot::unchecked(format!("goroutines and connections: {reason}")),
        };
        let sockets = self.sockets_of(&hosted, bare_sockets, visit);
        let window = visit.calls.window();
        for id in hosted.ids() {
            visit.first_seen.add(id, &window);
        }
        let unknown = FirstSeen::default();
        let first_seen = if instances == Instances::Serving { &visit.first_seen } else { &unknown };
        self.suite.count(&hosted, sockets, first_seen, &mut tally);
        Snapshot { survivors: tally.finish(), ..Snapshot::default() }
    }

    fn sockets_of(
        &self,
        hosted: &Hosted,
        bare: Vec<(Descriptor, Cause)>,
        visit: &mut Visit,
    ) -> Vec<OpenSocket> {
        let mut open: BTreeSet<_> = bare.iter().map(|(socket, _)| socket.clone()).collect();
        for number in hosted.descriptors() {
            open.extend(os::target_of(self.pid, number).map(|target| Descriptor { number, target }));
        }
        open.retain(Descriptor::is_socket);
        let mut sockets = Vec::new();
        for socket in visit.sockets.describe(open.into_iter().collect()) {
            let cause = bare.iter().find(|(descriptor, _)| *descriptor == socket.descriptor);
            sockets.push(OpenSocket {
                cause: cause.map(|(_, cause)| cause.clone()).unwrap_or_default(),
                socket,
            });
        }
        sockets
    }

    /// Call it when the binary has ended. Its temporary files can still be listed.
    pub fn close(&mut self) {
        self.ownerless.forget_removed_temp_files();
    }

    /// Whether anything of this kind that was charged to the test was still there when last seen.
    pub fn still_holds(&self, test_id: u64, kind: Kind) -> bool {
        self.ownerless.records().any(|(thing, record)| thing.kind() == kind && record.is_of_test(test_id))
    }

    /// Whether any of the [unplaced](Self::unplaced) things appeared during a write of the test.
    pub fn may_hold(&self, test_id: u64) -> bool {
        self.ownerless.records().any(|(thing, record)| !thing.is_socket() && record.may_be_of_test(test_id))
    }

    /// The files and processes that appeared during writes while other tests ran, and were still there when last seen.
    pub fn unplaced(&self) -> Vec<Survivor> {
        let mut tally = Tally::default();
        for (thing, record) in self.ownerless.records() {
            if record.is_of_some_write() && !thing.is_socket() {
                self.ownerless.count(thing, &Cause::default(), &mut tally);
            }
        }
        tally.finish()
    }
}
