//! Windows, where a process can be only a plugin. The names are those of `unix/`.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Read};
use std::os::windows::io::{AsHandle, AsRawHandle, FromRawHandle, IntoRawHandle, OwnedHandle};
use std::path::Path;
use std::{process, thread};

use tokio::net::TcpStream;
use tokio::signal::windows::{CtrlBreak, CtrlC, CtrlClose, ctrl_break, ctrl_c, ctrl_close};
use tokio::sync::mpsc;
use windows_sys::Win32::Foundation::{INVALID_HANDLE_VALUE, WAIT_OBJECT_0};
use windows_sys::Win32::System::Console::{STD_OUTPUT_HANDLE, SetStdHandle};
use windows_sys::Win32::System::Diagnostics::ToolHelp::{
    CreateToolhelp32Snapshot, PROCESSENTRY32W, Process32FirstW, Process32NextW, TH32CS_SNAPPROCESS,
};
use windows_sys::Win32::System::Threading::{OpenProcess, PROCESS_SYNCHRONIZE, WaitForSingleObject};

/// No host on Windows offers a Unix socket.
pub(crate) async fn connect_local(path: &Path) -> io::Result<TcpStream> {
    let reason = format!("{} is a Unix socket, and this is Windows", path.display());
    Err(io::Error::new(io::ErrorKind::Unsupported, reason))
}

/// The process that started this one. If it may not be opened, it is taken to live on.
pub(crate) struct Parent(Option<OwnedHandle>);

impl Parent {
    pub fn find() -> Self {
        Self(parent_id().and_then(open_for_waiting))
    }

    pub fn has_ended(&self) -> bool {
        let Some(parent) = &self.0 else { return false };
        // SAFETY: the handle is open, and a wait of no time does not block.
        unsafe { WaitForSingleObject(parent.as_raw_handle(), 0) == WAIT_OBJECT_0 }
    }
}

fn parent_id() -> Option<u32> {
    // SAFETY: the call takes no pointer.
    let snapshot = unsafe { CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0) };
    if snapshot == INVALID_HANDLE_VALUE {
        return None;
    }
    // SAFETY: the handle is open, and nothing else owns it.
    let snapshot = unsafe { OwnedHandle::from_raw_handle(snapshot) };
    let mut entry = PROCESSENTRY32W { dwSize: size_of::<PROCESSENTRY32W>() as u32, ..Default::default() };
    // SAFETY: the snapshot is open, and the entry states its own size.
    let mut found = unsafe { Process32FirstW(snapshot.as_raw_handle(), &mut entry) };
    while found != 0 {
        if entry.th32ProcessID == process::id() {
            return Some(entry.th32ParentProcessID);
        }
        // SAFETY: as for the first entry.
        found = unsafe { Process32NextW(snapshot.as_raw_handle(), &mut entry) };
    }
    None
}

fn open_for_waiting(pid: u32) -> Option<OwnedHandle> {
    // SAFETY: the call takes no pointer.
    let handle = unsafe { OpenProcess(PROCESS_SYNCHRONIZE, 0, pid) };
    // SAFETY: a handle that is not null is open, and nothing else owns it.
    (!handle.is_null()).then(|| unsafe { OwnedHandle::from_raw_handle(handle) })
}

/// The console's requests to end the process. From now on, Ctrl-C and Ctrl-Break no longer end it by themselves.
pub(crate) struct Signals {
    ctrl_c: CtrlC,
    ctrl_break: CtrlBreak,
    close: CtrlClose,
}

impl Signals {
    pub fn catch() -> io::Result<Self> {
        Ok(Self { ctrl_c: ctrl_c()?, ctrl_break: ctrl_break()?, close: ctrl_close()? })
    }

    pub async fn terminated(&mut self) {
        self.close.recv().await;
    }

    pub async fn interrupted_or_terminated(&mut self) {
        tokio::select! {
            _ = self.ctrl_c.recv() => {}
            _ = self.ctrl_break.recv() => {}
            _ = self.close.recv() => {}
        }
    }
}

/// All that this process prints. An anonymous pipe cannot be polled, so a thread reads it.
pub(crate) struct DivertedStdout(mpsc::Receiver<Vec<u8>>);

impl DivertedStdout {
    /// Also returns where standard output went before.
    pub fn begin() -> io::Result<(Self, File)> {
        let original = io::stdout().as_handle().try_clone_to_owned()?.into();
        let (mut reader, writer) = io::pipe()?;
        // SAFETY: the handle is open, and stays so for the life of the process.
        if unsafe { SetStdHandle(STD_OUTPUT_HANDLE, writer.into_raw_handle()) } == 0 {
            return Err(io::Error::last_os_error());
        }
        let (sender, receiver) = mpsc::channel(1);
        thread::Builder::new().name("tfacc-stdout".into()).spawn(move || {
            let mut buffer = [0; 16 << 10];
            while let Ok(count @ 1..) = reader.read(&mut buffer) {
                // Reading goes on when nobody listens, since `println!` panics on a closed pipe.
                let _ = sender.blocking_send(buffer[..count].into());
            }
        })?;
        Ok((Self(receiver), original))
    }

    /// The next piece, until standard output is closed.
    pub async fn next(&mut self) -> Option<Vec<u8>> {
        self.0.recv().await
    }
}

/// What sets a variable in PowerShell.
pub(crate) fn shell_assignment(name: &str, value: &str) -> String {
    format!("$env:{name}='{}'", value.replace('\'', "''"))
}
