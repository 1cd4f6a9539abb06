//! Running one command of a CLI.

use std::io;
use std::process::ExitStatus;

use rustix::process::{Pid, Signal, kill_process};
use tokio::process::Command;
use tokio_util::sync::CancellationToken;

/// Runs `command` to its end, with one SIGINT if `stop` is cancelled. A second would make it drop its state.
pub(crate) async fn run(mut command: Command, stop: &CancellationToken) -> io::Result<ExitStatus> {
    // In a group of its own it is not killed along with a worker, and has time to save the state.
    command.process_group(0);
    interrupt_when_orphaned(&mut command);
    let mut child = command.spawn()?;
    drop(command);
    if let Some(status) = stop.run_until_cancelled(child.wait()).await {
        return status;
    }
    if let Some(pid) = child.id().and_then(|pid| Pid::from_raw(pid.cast_signed())) {
        let _ = kill_process(pid, Signal::INT);
    }
    child.wait().await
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
