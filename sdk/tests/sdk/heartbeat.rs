//! The leaky provider's heartbeat, under a census.

use std::time::Duration;

use leakcheck::{Kind, Probe, Process, Rules, Runtime};
use tfacc_proto::host::Connection;
use tfacc_proto::message::ConfigureRequest;
use tfacc_sdk::value::Value;

/// Configures and closes two instances. Gives how many tasks the census fails, and the journal.
fn beat(heartbeat: &str) -> (usize, String) {
    let runtime = Runtime::current_thread().unwrap();
    let journal = tempfile::NamedTempFile::new().unwrap();
    let mut census = Process::new([&runtime]);
    let path = journal.path().to_str().unwrap();
    let config = Value::object([
        ("heartbeat", heartbeat.into()),
        ("journal", path.into()),
        ("merge_stop", false.into()),
    ]);
    runtime.block_on(crate::serving::<leaky::Leaky, _>(async |first| {
        for connection in [first, &Connection::open(first.endpoint()).await.unwrap()] {
            let request = ConfigureRequest { config: config.clone(), ..Default::default() };
            assert!(connection.configure(request).await.diagnostics.is_empty());
            connection.close().await;
        }
    }));
    // Threads and sockets may be those of the tests beside this one.
    let mut found = census.settle(Duration::from_millis(100), &Rules::default());
    found.survivors.retain(|survivor| survivor.kind == Kind::Task);
    let failed = Rules::default()
        .judge(&found)
        .findings
        .into_iter()
        .filter(|finding| finding.verdict == leakcheck::Verdict::Failed);
    (failed.map(|finding| finding.survivor.count).sum(), std::fs::read_to_string(&journal).unwrap())
}

pub fn only_a_bare_one_survives_and_each_instance_closes_once() {
    for (heartbeat, survivors) in [("owned", 0), ("bare", 2)] {
        let (failed, journal) = beat(heartbeat);
        assert_eq!(failed, survivors, "{heartbeat}");
        assert_eq!(["configured", "closed"].map(|event| journal.matches(event).count()), [2, 2]);
    }
}
