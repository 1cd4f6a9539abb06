//! A child that gets the signals which ask this process to end, so that this process outlives it and can report.

use std::io;
use std::process::{Child, Command, ExitStatus};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;

use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};

use super::signals::EndRequests;

pub(crate) struct Supervised {
    child: Child,
    interrupter: Interrupter,
}

/// Signals the child for as long as its id is sure to be its own.
#[derive(Clone)]
pub(crate) struct Interrupter(Arc<Mutex<Option<Pid>>>);

impl Interrupter {
    pub fn interrupt(&self) {
        self.send(Signal::INT);
    }

    fn send(&self, signal: Signal) {
        if let Some(pid) = *self.0.lock().unwrap_or_else(PoisonError::into_inner) {
            let _ = kill_process(pid, signal);
        }
    }
}

impl Supervised {
    pub fn start(command: Command) -> io::Result<Self> {
        Self::start_telling(command, || ())
    }

    /// Calls `on_signal` at each request to end. Call it from a thread that outlives the child.
    pub fn start_telling(mut command: Command, on_signal: impl Fn() + Send + 'static) -> io::Result<Self> {
        let mut requests = EndRequests::catch()?;
        end_when_orphaned(&mut command);
        let child = command.spawn()?;
        let interrupter = Interrupter(Arc::new(Mutex::new(Some(Pid::from_child(&child)))));
        let forwarder = interrupter.clone();
        thread::Builder::new().spawn(move || {
            while let Some(signal) = requests.next_signal() {
                on_signal();
                forwarder.send(signal);
            }
        })?;
        Ok(Self { child, interrupter })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn interrupter(&self) -> Interrupter {
        self.interrupter.clone()
    }

    pub fn wait(mut self) -> io::Result<ExitStatus> {
        let pid = Pid::from_child(&self.child);
        while matches!(
            waitid(WaitId::Pid(pid), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT),
            Err(Errno::INTR)
        ) {}
        *self.interrupter.0.lock().unwrap_or_else(PoisonError::into_inner) = None;
        self.child.wait()
    }
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn end_when_orphaned(command: &mut Command) {
    use std::os::unix::process::CommandExt;
    let arm = || Ok(rustix::process::set_parent_process_death_signal(Some(Signal::TERM))?);
    // SAFETY: between fork and exec the closure makes one system call, and neither allocates nor locks.
    unsafe { command.pre_exec(arm) };
}

#[cfg(not(target_os = "linux"))]
fn end_when_orphaned(_: &mut Command) {}
