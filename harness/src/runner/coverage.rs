//! The coverage of a whole run, in the forms that the user has asked for.

use std::path::PathBuf;

use serde::Serialize;

use crate::coverage::{Coverage, html, table};
use crate::report::Report;
use crate::report::text::inert;
use crate::support::files::write_with_folders;

/// The options for coverage.
#[derive(Clone, Default)]
pub struct CoverageForms {
    /// Whether a table is wanted.
    pub table: bool,
    /// Where to write JSON.
    pub json: Option<PathBuf>,
    /// Where to write a page.
    pub html: Option<PathBuf>,
}

#[derive(Serialize)]
struct Versioned<'a> {
    format: u32,
    #[serde(flatten)]
    coverage: &'a Coverage,
}

impl CoverageForms {
    /// Whether coverage must be recorded.
    pub fn is_any_wanted(&self) -> bool {
        self.table || self.json.is_some() || self.html.is_some()
    }

    /// Takes the coverage out of `report`, hands any table to `print`, and writes the files.
    pub fn write(&self, report: &mut Report, print: impl FnOnce(&str)) -> Result<(), String> {
        let mut coverage = Coverage::default();
        for case in &mut report.cases {
            coverage.merge(std::mem::take(&mut case.coverage));
        }
        if self.table {
            let lines: Vec<_> = table::lines(&coverage).iter().map(|line| inert(line)).collect();
            print(&(lines.join("\n") + "\n"));
        }
        if let Some(path) = &self.json {
            let text = serde_json::to_string_pretty(&Versioned { format: 1, coverage: &coverage });
            write_with_folders(path, text.map_err(|error| error.to_string())? + "\n")?;
        }
        match &self.html {
            Some(path) => write_with_folders(path, html::page(&coverage)),
            None => Ok(()),
        }
    }
}
