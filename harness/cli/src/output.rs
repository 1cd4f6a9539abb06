//! What the command gives back: its standard output, its files and its exit code.

use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use tfacc::Report;
use tfacc::report::Status;

/// A reader that has seen enough is no error.
pub fn print(text: &str) -> Result<(), String> {
    match writeln!(io::stdout(), "{}", text.trim_end_matches('\n')) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("cannot write to standard output: {error}"))
        }
        _ => Ok(()),
    }
}

pub fn print_json(report: &Report) -> Result<(), String> {
    print(&serde_json::to_string(report).map_err(|error| error.to_string())?)
}

pub fn exit_code(report: &Report) -> ExitCode {
    if report.status() == Status::Failed { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}

/// Creates its folder too.
pub fn write_file(file: &Path, text: &str) -> io::Result<()> {
    if let Some(folder) = file.parent() {
        fs::create_dir_all(folder)?;
    }
    fs::write(file, text)
}
