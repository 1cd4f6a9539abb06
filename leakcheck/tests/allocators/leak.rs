//! The leak that each of these programs has.

use leakcheck::{Kind, Probe, Process, Runtime, Snapshot};

/// Leaks a task beside one that ends. Returns the census, and the line of the leak.
pub fn one_task() -> (Snapshot, String) {
    let runtime = Runtime::current_thread().unwrap();
    let mut process = Process::new([&runtime]);
    runtime.block_on(runtime.handle().spawn(async {})).unwrap();
    let (_task, line) = (runtime.handle().spawn(std::future::pending::<()>()), line!());
    let snapshot = process.snapshot();
    assert_eq!(Vec::from_iter(snapshot.totals()), [(Kind::Task, 1)], "{snapshot}");
    (snapshot, format!("{}:{line}", file!()))
}
