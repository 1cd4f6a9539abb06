//! Running one command of a CLI.

use std::io;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicU32, Ordering};

use rustix::process::{Signal, kill_process};
use tokio::process::Command;
use tokio_util::sync::CancellationToken;

use super::orphans::pid_of;

/// The id of the command that is running, or 0. A worker runs one at a time.
static RUNNING: AtomicU32 = AtomicU32::new(0);

pub(crate) fn running() -> Option<u32> {
    Some(RUNNING.load(Ordering::SeqCst)).filter(|id| *id != 0)
}

/// Runs `command` to its end, with one SIGINT if `stop` is cancelled. A second would make it drop its state.
pub(crate) async fn run(mut command: Command, stop: &CancellationToken) -> io::Result<ExitStatus> {
    // In a group of its own it is not killed along with a worker, and has time to save the state.
    command.process_group(0);
    interrupt_when_orphaned(&mut command);
    let mut child = command.spawn()?;
    drop(command);
    RUNNING.store(child.id().unwrap_or(0), Ordering::SeqCst);
    if stop.run_until_cancelled(child.wait()).await.is_none()
        && let Some(pid) = child.id().and_then(pid_of)
    {
        let _ = kill_process(pid, Signal::INT);
    }
    let status = child.wait().await;
    RUNNING.store(0, Ordering::SeqCst);
    status
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn interrupt_when_orphaned(command: &mut Command) {
    let arm = || Ok(rustix::process::set_parent_process_death_signal(Some(Signal::INT))?);
    // SAFETY: between fork and exec the closure makes one system call, and neither allocates nor locks.
    unsafe { command.pre_exec(arm) };
}

#[cfg(not(target_os = "linux"))]
fn interrupt_when_orphaned(_: &mut Command) {}
