//! The pools that Rust libraries keep for the whole process.

use std::sync::LazyLock;
use std::thread;

use leakcheck::internal::ProcessExt;
use leakcheck::{Kind, Probe, Process, Runtime, Snapshot, Survivor, during};
use rayon::prelude::*;

use crate::support::{BRIEFLY, Helper, eventually, is_marked};

fn leak_a_thread() {
    thread::spawn(|| {
        loop {
            thread::park();
        }
    });
}

/// The count of each group and whether it is a shared pool, shared ones first.
fn shares(snapshot: &Snapshot) -> Vec<(usize, bool)> {
    let share = |survivor: &Survivor| (survivor.count, survivor.evidence.shared_pool);
    let mut shares: Vec<_> = snapshot.survivors.iter().map(share).collect();
    shares.sort_by_key(|(_, is_shared)| !is_shared);
    shares
}

pub fn rayons_global_pool_is_shared_and_hides_no_other_thread() {
    let runtime = Runtime::current_thread().unwrap();
    let mut process = Process::new([&runtime]);
    let sum = async { (0..100).into_par_iter().sum::<u32>() }; // site
    runtime.block_on(during("ReadResource", "a.b", sum));
    leak_a_thread();
    let snapshot = process.snapshot();
    let threads = rayon::current_num_threads();
    assert_eq!(shares(&snapshot), [(threads, true), (1, false)], "{snapshot}");
    let pool = snapshot.survivors.iter().find(|survivor| survivor.evidence.shared_pool).unwrap();
    assert!(is_marked(include_str!("pools.rs"), pool.site.as_ref().unwrap()), "{pool}");
    assert_eq!(pool.during, [("ReadResource a.b".into(), threads)].into());
}

pub fn a_rayon_pool_of_ones_own_is_not_shared() {
    let mut process = Process::new([]);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
    pool.install(|| (0..100).into_par_iter().sum::<u32>());
    assert_eq!(shares(&process.snapshot()), [(3, false)]);
}

pub fn a_global_pool_that_a_hook_started_hides_no_thread() {
    let mut process = Process::new([]);
    process.exempt_own(|| rayon::ThreadPoolBuilder::new().num_threads(1).build_global().unwrap());
    leak_a_thread();
    assert_eq!(shares(&process.snapshot()), [(1, false)]);
}

pub fn one_http_client_is_a_shared_pool_and_two_are_not() {
    static CLIENT: LazyLock<reqwest::Client> = LazyLock::new(client);
    fn client() -> reqwest::Client {
        reqwest::Client::builder().no_proxy().build().unwrap()
    }
    let server = Helper::server();
    let runtime = Runtime::multi_thread(2).unwrap();
    let mut process = Process::new([&runtime]);
    let url = format!("http://{}", server.greeting);
    let get = async |client: &reqwest::Client| client.get(&url).send().await?.text().await;
    let mut pools_after = |client: &reqwest::Client, tasks: &str| {
        runtime.block_on(get(client)).unwrap();
        let is_idle =
            |snapshot: &Snapshot| matches!(&snapshot.survivors[..], [one] if one.details.starts_with(tasks));
        eventually(&mut process, BRIEFLY, is_idle).survivors.remove(0)
    };
    for _request in 0..3 {
        let one = pools_after(&CLIENT, "2 tasks");
        assert!(one.kind == Kind::RpcClient && one.evidence.pooled && one.evidence.shared_pool, "{one:?}");
    }
    let two = pools_after(&client(), "4 tasks");
    assert!(two.evidence.pooled && !two.evidence.shared_pool, "{two:?}");
}
