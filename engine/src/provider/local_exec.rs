//! The `local-exec` provisioner.

use std::collections::VecDeque;
use std::io;
use std::path::Path;
use std::process::{ExitStatus, Stdio};

use tfacc_value::{Attribute, Block, Type, Value};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::process::Command;

use crate::support::{EnvironmentVariables, Fallible, fail};

pub(crate) const NAME: &str = "local-exec";

/// How much of a command's output an error shows, and the longest line that a hook is given.
const KEPT_BYTES: usize = 8 << 10;

/// The most that a pipe can hold when its command ends.
const PIPE_CAPACITY: u64 = 1 << 20;

pub(crate) fn schema() -> Block {
    Block::new([
        ("command", Attribute::required(Type::String)),
        ("interpreter", Attribute::optional(Type::list(Type::String))),
        ("working_dir", Attribute::optional(Type::String)),
        ("environment", Attribute::optional(Type::map(Type::String))),
        ("quiet", Attribute::optional(Type::Bool)),
    ])
}

/// Runs the command in `root`. It is killed if `stop` ends first.
pub(crate) async fn run(
    root: &Path,
    environment: &EnvironmentVariables,
    config: &Value,
    output: &(dyn Fn(&str) + Sync),
    stop: impl Future<Output = ()>,
) -> Fallible {
    let text = |name| config.get(name).and_then(Value::as_str).unwrap_or_default();
    let script = text("command");
    if script.is_empty() {
        return fail("Invalid local-exec provisioner command", "The command must be a non-empty string.");
    }
    let mut words: Vec<_> =
        config.get("interpreter").into_iter().flat_map(Value::children).filter_map(Value::as_str).collect();
    if words.is_empty() {
        words = vec!["/bin/sh", "-c"];
    }
    words.push(script);
    let mut command = Command::new(words[0]);
    command
        .args(&words[1..])
        .current_dir(root.join(text("working_dir")))
        .stdin(Stdio::null())
        .kill_on_drop(true);
    if let EnvironmentVariables::Given(variables) = environment {
        command.env_clear().envs(variables.iter());
    }
    for (name, value) in config.get("environment").and_then(Value::entries).into_iter().flatten() {
        if let Some(value) = value.as_str() {
            command.env(name, value);
        }
    }
    if config.get("quiet").and_then(Value::as_bool) == Some(true) {
        output("local-exec: Executing: Suppressed by quiet=true");
    } else {
        let quoted: Vec<_> = words.iter().map(|word| format!("{word:?}")).collect();
        output(&format!("Executing: [{}]", quoted.join(" ")));
    }
    let mut printed = Printed { output, line: Vec::new(), tail: VecDeque::new() };
    let ended = supervise(command, &mut printed, stop).await;
    if !printed.line.is_empty() {
        printed.end_line();
    }
    let cause = match ended {
        Ok(status) if status.success() => return Ok(()),
        Ok(status) => status.code().map_or_else(|| status.to_string(), |code| format!("exit status {code}")),
        Err(error) => error.to_string(),
    };
    let tail = String::from_utf8_lossy(printed.tail.make_contiguous());
    fail("local-exec provisioner error", format!("Error running command '{script}': {cause}. Output: {tail}"))
}

async fn supervise(
    mut command: Command,
    printed: &mut Printed<'_>,
    stop: impl Future<Output = ()>,
) -> io::Result<ExitStatus> {
    let (reader, writer) = io::pipe()?;
    let mut child = command.stdout(writer.try_clone()?).stderr(writer).spawn()?;
    // The command holds the writing ends, which would keep the pipe from ever closing.
    drop(command);
    let mut reader = pipe::Receiver::from_owned_fd(reader.into())?;
    let mut buffer = vec![0; KEPT_BYTES];
    let mut open = true;
    let mut stop = std::pin::pin!(stop);
    let status = loop {
        tokio::select! {
            read = reader.read(&mut buffer), if open => match read? {
                0 => open = false,
                length => printed.add(&buffer[..length]),
            },
            status = child.wait() => break status?,
            () = &mut stop => {
                child.start_kill()?;
                break child.wait().await?;
            }
        }
    };
    // A process that the command left running may keep the pipe open, so take only what is there.
    let mut rest = Vec::new();
    let mut pipe = io::Read::take(std::fs::File::from(reader.into_nonblocking_fd()?), PIPE_CAPACITY);
    let _ = io::Read::read_to_end(&mut pipe, &mut rest);
    printed.add(&rest);
    Ok(status)
}

/// What a command has printed: passed on line by line, and its end kept for an error.
struct Printed<'a> {
    output: &'a (dyn Fn(&str) + Sync),
    line: Vec<u8>,
    tail: VecDeque<u8>,
}

impl Printed<'_> {
    fn add(&mut self, bytes: &[u8]) {
        self.tail.extend(bytes);
        self.tail.drain(..self.tail.len().saturating_sub(KEPT_BYTES));
        for &byte in bytes {
            if byte != b'\n' {
                self.line.push(byte);
            }
            if byte == b'\n' || self.line.len() >= KEPT_BYTES {
                self.end_line();
            }
        }
    }

    fn end_line(&mut self) {
        (self.output)(String::from_utf8_lossy(&self.line).trim_end_matches('\r'));
        self.line.clear();
    }
}
