//! Fails a test on the tasks, threads, sockets and processes that it leaves behind, and names the line that
//! began each. It works on stable Rust and tokio, and needs no set-up beyond the dev-dependency.
//!
//! ```
//! # #[cfg(feature = "macros")]
//! #[leakcheck::test] // in place of #[tokio::test]
//! async fn the_worker_ends() {
//!     let (jobs, mut queue) = tokio::sync::mpsc::channel::<u32>(1);
//!     tokio::spawn(async move { while queue.recv().await.is_some() {} });
//!     drop(jobs); // keep `jobs` alive instead, and the test fails, naming the line above
//! }
//! ```
//!
//! # The model
//!
//! A census takes a baseline, lets the code run, and then *settles*: it returns as soon as nothing new is
//! alive, and otherwise waits out a grace period. What remains are the [`Survivor`]s. Tokio's counters and the
//! operating system decide that something survives. A [`Label`], or for other tasks a wrapper around the
//! allocator, says what it is. What could not be measured is listed as not checked, and never called clean.
//!
//! | To | Use |
//! |---|---|
//! | check a test | [`#[leakcheck::test]`](macro@test), or [`Census`] in a runtime that you have |
//! | name things in a library | [`Label`], [`during`], [`catching`] |
//! | build a test harness | a [`Probe`]: [`Process`] with its [`Runtime`]s, or [`Child`]; then [`Rules`] |
//!
//! # Features
//!
//! All but `own-allocator` are on by default. With none, the crate is only the labels, which a released program can keep.
//!
//! | Feature | Adds |
//! |---|---|
//! | `census` | watched runtimes, snapshots, allowances and settling |
//! | `os` | threads, sockets, files and processes, on Linux |
//! | `names` | source lines for unlabelled tasks and sockets. If you have a global allocator, wrap it in a [`NamingAllocator`]. `LEAKCHECK_NAMES=off` switches it off for one run |
//! | `own-allocator` | nothing on Linux with glibc. Elsewhere `names` installs a global allocator, and this keeps it from that |
//! | `go` | the goroutines of a child process, on Linux. Start it with `GODEBUG=tracebackancestors=10`, and each has the line of its author's code that led to it |
//! | `macros` | the test attribute |

// A folder imports only those above it here. The loose files are the labels, which need no feature, and `calls`.
//
// os/      calls the operating system, with a module for each system
// report/  holds, judges and renders what a census finds
// names/   finds the lines behind unlabelled tasks and sockets
// census/  takes the census of this process
// go/      reads the goroutines of another process
// child/   takes the census of another process

mod kind;
mod label;
mod marks;
mod naming_allocator;
mod scope;
mod site;

#[cfg(feature = "census")]
mod calls;
#[cfg(feature = "census")]
mod census;
#[cfg(feature = "census")]
mod child;
#[cfg(feature = "go")]
mod go;
#[doc(hidden)]
pub mod internal;
#[cfg(feature = "census")]
mod names;
#[cfg(feature = "census")]
mod os;
#[cfg(feature = "census")]
mod report;
#[cfg(feature = "go")]
mod suite;
#[cfg(feature = "census")]
mod switch;

pub use kind::{Kind, UnknownKind};
pub use label::{Guard, Label, Labelled};
pub use naming_allocator::NamingAllocator;
pub use scope::{Scoped, catching, during};
pub use site::{begun_here, library_source};
#[cfg(feature = "census")]
pub use {
    census::guard::Census,
    census::probe::Probe,
    census::process::Process,
    census::runtime::Runtime,
    child::Child,
    report::allowance::{Allowance, Bound, Selector, at_most},
    report::rules::{Finding, Judgement, Rules, Verdict},
    report::snapshot::{Activity, Detail, Panic, Snapshot, Stall, Survivor},
};

/// Like `#[tokio::test]`, and fails the test if it leaks or one of its tasks panics.
///
/// | Option | Meaning |
/// |---|---|
/// | `flavor`, `worker_threads`, `start_paused` | as in tokio |
/// | `grace = DURATION` | see [`Census::grace`] |
/// | `allow(WHICH, at_most(N), "why")` | see [`Census::allow`]; repeatable |
/// | `own_process` | runs the test in a process of its own, where everything can be checked |
///
/// While other tests run in the process, files, `std` sockets, named threads and orphaned processes cannot be
/// attributed, and are not checked.
#[cfg(feature = "macros")]
pub use leakcheck_macros::test;

#[cfg(all(doctest, feature = "macros"))]
#[doc = include_str!("../../docs/leaks.md")]
struct Manual;
