//! Calls the operating system.

pub(crate) mod cli;
pub(crate) mod descendants;
pub(crate) mod files;
pub(crate) mod group;
pub(crate) mod local_socket;
mod orphans;
pub(crate) mod signals;
pub(crate) mod supervised;
pub(crate) mod thread_directory;
pub(crate) mod worker;

use std::env::consts::{ARCH, OS};

pub(crate) use self::orphans::{Orphans, ask_for_dump};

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
