//! Runs a Go suite on terraform-plugin-testing, unchanged, with a stand-in for `terraform`.
//!
//! ```text
//! tfacc go test ── go test ── a host for each package ── the test binary ── a stand-in for each command
//!     (launch)                 (host, package)                                  (stand_in)
//! ```
//!
//! A stand-in hands its command to the host, which is the test's parent and so may read its memory.

mod answer;
mod caller;
mod cases;
mod command_line;
mod directory;
mod embedded;
mod floor;
mod go_flags;
mod go_output;
pub(crate) mod host;
mod installation;
mod json_log;
pub(crate) mod launch;
mod messages;
mod module;
mod overlay;
mod package;
mod real_cli;
mod reattach;
mod recorded;
mod seat;
mod session;
pub(crate) mod stand_in;

pub(crate) use self::cases::baseline_name;
pub(crate) use self::messages::Job;
