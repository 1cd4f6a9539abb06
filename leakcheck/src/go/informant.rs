//! Asks a Go test binary for dumps, where its memory cannot be read.
//!
//! SIGQUIT would end the binary before it had cleaned up. So it is built with `informant.go`, which answers through
//! the files of a folder.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::dump;
use super::goroutine::Goroutine;
use super::scheduler::Selection;

/// Names the folder, which the informant makes as the binary starts.
pub const INFORMANT_VARIABLE: &str = "LEAKCHECK_GO_INFORMANT";

const PATIENCE: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_millis(1);

/// The test file to add to the Go package of this name.
pub fn informant_source(package: &str) -> String {
    include_str!("informant.go").replacen("package informant_test", &format!("package {package}_test"), 1)
}

#[derive(Debug)]
pub(super) struct Informant {
    questions: File,
    answer: PathBuf,
    last_dump: String,
    /// Why it is asked no more. A late answer would be taken for that to the next question.
    failure: Option<String>,
}

impl Informant {
    /// None if the binary was built without one.
    pub fn at(folder: &Path) -> Option<Self> {
        let questions = File::options().append(true).open(folder.join("questions")).ok()?;
        Some(Self { questions, answer: folder.join("answer"), last_dump: String::new(), failure: None })
    }

    /// Takes a dump.
    pub fn select(&mut self, selection: Selection) -> Result<Vec<Goroutine>, String> {
        self.last_dump = self.ask("dump")?;
        if self.last_dump.is_empty() {
            self.failure = Some(
                "they have become too many for a dump; mend the leaks, or choose fewer tests with -run"
                    .into(),
            );
        }
        self.select_from_last_dump(selection)
    }

    pub fn select_from_last_dump(&self, selection: Selection) -> Result<Vec<Goroutine>, String> {
        self.check_service()?;
        // Most of a large dump is what other tests have left, which is not worth parsing.
        let mark = match selection {
            Selection::DescendantsOf(id) | Selection::Test(id) => format!("goroutine {id}"),
            _ => String::new(),
        };
        let stacks = self.last_dump.split("\n\n").filter(|stack| stack.contains(&mark));
        let goroutines = stacks.flat_map(dump::parse_stacks);
        Ok(goroutines.filter(|goroutine| selection.includes(goroutine)).collect())
    }

    /// The goroutine of `test` must be waiting for a command, since the informant follows a pointer of its.
    pub fn name_of(&mut self, test: &Goroutine) -> Option<String> {
        self.ask(&test.test_address?.to_string()).ok()
    }

    fn check_service(&self) -> Result<(), String> {
        self.failure.clone().map_or(Ok(()), Err)
    }

    fn ask(&mut self, question: &str) -> Result<String, String> {
        self.check_service()?;
        match self.exchange(question) {
            Ok(answer) => Ok(String::from_utf8_lossy(&answer).into_owned()),
            Err(error) => {
                let failure = format!("the test binary gave no dump: {error}");
                self.failure = Some(failure.clone());
                Err(failure)
            }
        }
    }

    fn exchange(&mut self, question: &str) -> io::Result<Vec<u8>> {
        self.questions.write_all(question.as_bytes())?;
        let asked = Instant::now();
        while !self.answer.exists() {
            // The informant holds the lock for as long as its process lives.
            if self.questions.try_lock().is_ok() {
                return Err(io::Error::other("it has ended"));
            }
            if asked.elapsed() > PATIENCE {
                return Err(io::ErrorKind::TimedOut.into());
            }
            std::thread::sleep(PAUSE);
        }
        let bytes = fs::read(&self.answer)?;
        fs::remove_file(&self.answer)?;
        Ok(bytes)
    }
}
