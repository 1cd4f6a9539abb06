//! Tells a person how a run is getting on: a line for each case that ends and, on a terminal, for each that runs.

use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use tfacc::Report;
use tfacc::command::{Observer, Printer, Run};
use tfacc::report::CaseReport;

/// Where the lines go.
#[derive(Clone, Copy)]
pub enum Stream {
    Stdout,
    /// For when standard output is meant for a machine.
    Stderr,
}

pub struct Progress {
    names: Vec<String>,
    stream: Stream,
    printer: Printer,
    /// Whether cases are only named, as none runs.
    is_listing: bool,
    display: MultiProgress,
    running: Mutex<HashMap<usize, ProgressBar>>,
}

impl Progress {
    pub fn new(run: &Run, stream: Stream) -> Self {
        let printer = match stream {
            Stream::Stdout => Printer::new(&io::stdout()),
            Stream::Stderr => Printer::new(&io::stderr()),
        };
        Self {
            names: run.cases.clone(),
            stream,
            printer: printer.of_run(&run.settings),
            is_listing: false,
            display: MultiProgress::new(),
            running: Mutex::default(),
        }
    }

    pub fn print(&self, text: &str) {
        let line = format!("{text}\n");
        let _ = self.display.suspend(|| match self.stream {
            Stream::Stdout => io::stdout().write_all(line.as_bytes()),
            Stream::Stderr => io::stderr().write_all(line.as_bytes()),
        });
    }

    pub fn conclude(&self, report: &Report) {
        if !self.is_listing {
            self.print(&self.printer.end(report));
        }
    }

    pub fn only_list(&mut self) {
        self.is_listing = true;
    }
}

impl Observer for Progress {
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
        for report in reports {
            let line = if self.is_listing { self.printer.listed(report) } else { self.printer.case(report) };
            self.print(&line);
        }
    }
}
