//! Tells a person how a run is getting on: a line for each case that ends and, on a terminal, for each that runs.

use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use tfacc::Report;
use tfacc::command::{Observer, Printer};
use tfacc::report::{CaseReport, Status};

pub struct Progress<'a> {
    names: &'a [String],
    /// Set when standard output is meant for a machine.
    to_stderr: bool,
    printer: Printer,
    display: MultiProgress,
    running: Mutex<HashMap<usize, ProgressBar>>,
}

impl<'a> Progress<'a> {
    pub fn new(names: &'a [String], to_stderr: bool) -> Self {
        let printer = if to_stderr { Printer::new(&io::stderr()) } else { Printer::new(&io::stdout()) };
        Self { names, to_stderr, printer, display: MultiProgress::new(), running: Mutex::default() }
    }

    fn print(&self, text: &str) {
        let line = format!("{text}\n");
        let _ = self.display.suspend(|| {
            if self.to_stderr {
                io::stderr().write_all(line.as_bytes())
            } else {
                io::stdout().write_all(line.as_bytes())
            }
        });
    }

    pub fn conclude(&self, report: &Report) {
        let count = |status| report.cases.iter().filter(|case| case.status == status).count();
        self.print(&format!(
            "\n{} passed, {} failed, {} skipped",
            count(Status::Passed),
            count(Status::Failed),
            count(Status::Skipped)
        ));
    }
}

impl Observer for Progress<'_> {
    fn progress(&self, case: usize, doing: &str) {
        if self.display.is_hidden() {
            return;
        }
        let mut running = self.running.lock().unwrap_or_else(PoisonError::into_inner);
        let line = running.entry(case).or_insert_with(|| {
            let style = ProgressStyle::with_template("{elapsed:>4} {wide_msg}")
                .unwrap_or_else(|_| ProgressStyle::default_spinner());
            let line = self.display.add(ProgressBar::new_spinner().with_style(style));
            line.enable_steady_tick(Duration::from_millis(250));
            line
        });
        line.set_message(self.printer.text(&format!("{}: {doing}", self.names[case])));
    }

    fn finished(&self, case: usize, reports: &[CaseReport]) {
        if let Some(line) = self.running.lock().unwrap_or_else(PoisonError::into_inner).remove(&case) {
            line.finish_and_clear();
            self.display.remove(&line);
        }
        reports.iter().for_each(|report| self.print(&self.printer.case(report)));
    }
}
