//! The program that a test takes for `terraform`. It only forwards its command and the answer.

use std::env;
use std::io::{self, Write};
use std::path::Path;

use super::messages::{Reply, Request, call_back, read_line};
use crate::support::files::write_json_line;

/// `link` is the name under which this process was started. Returns its exit status.
pub(crate) fn run(link: &Path) -> u8 {
    let reply =
        ask_host(link).unwrap_or_else(|error| Reply::error("tfacc did not answer", &error.to_string()));
    let _ = io::stdout().write_all(reply.stdout.as_bytes());
    let _ = io::stdout().flush();
    let _ = io::stderr().write_all(reply.stderr.as_bytes());
    reply.status
}

fn ask_host(link: &Path) -> io::Result<Reply> {
    let text = |raw: std::ffi::OsString| raw.to_string_lossy().into_owned();
    let request = Request {
        pid: std::process::id(),
        arguments: env::args_os().skip(1).map(text).collect(),
        directory: env::current_dir()?,
        environment: env::vars_os().map(|(name, value)| (text(name), text(value))).collect(),
    };
    let socket = call_back(link)?;
    write_json_line(&socket, &request)?;
    read_line(&socket)
}
