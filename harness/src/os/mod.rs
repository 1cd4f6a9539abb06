//! Calls the operating system.

pub(crate) mod local_socket;
pub(crate) mod thread_directory;

use std::env::consts::{ARCH, OS};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// This system, as Go names it.
pub(crate) fn platform() -> String {
    let architecture = match ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "x86" => "386",
        other => other,
    };
    format!("{}_{architecture}", if OS == "macos" { "darwin" } else { OS })
}

pub(crate) fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
}
