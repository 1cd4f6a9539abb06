//! The baseline: the leaks that a code base is known to have, so that only new or larger ones fail.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use leakcheck::{Kind, Survivor};
use regex::Regex;
use serde::{Deserialize, Serialize};

const FORMAT: u32 = 1;

/// How many leaks of each identity one case has on one engine, over all its steps and its teardown.
pub(crate) type Counts = BTreeMap<Identity, usize>;

/// What stays the same about a leak from run to run, and when the lines around it move.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Identity {
    kind: Kind,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    name: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    file: String,
}

impl Identity {
    pub fn of(survivor: &Survivor) -> Self {
        // Such numbers count closures and threads, or are ports.
        static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"(func|wrap|\W|^)\d+"));
        static LINE_OR_VERSION: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"(:\d+)+$|[@-]v?\d+\.\d+\.\d+[^/]*"));
        let name = match survivor.kind {
            // A path or an address differs in each run, and may be a secret.
            Kind::File | Kind::TempFile | Kind::Socket => String::new(),
            _ => NUMBER.replace_all(&survivor.name, "${1}*").into_owned(),
        };
        let site = survivor.site.as_deref().unwrap_or_default();
        Self { kind: survivor.kind, name, file: LINE_OR_VERSION.replace_all(site, "").into_owned() }
    }

    /// A baseline may have been written when no line could be found for this leak, and still covers it.
    pub fn or_without_file(self, known: &Counts) -> Self {
        let without_file = Self { file: String::new(), ..self.clone() };
        if !known.contains_key(&self) && known.contains_key(&without_file) { without_file } else { self }
    }
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("our own pattern is valid")
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Entry {
    #[serde(flatten)]
    identity: Identity,
    /// By engine, since engines differ in how many calls they make.
    count: BTreeMap<String, usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Contents {
    format: u32,
    cases: BTreeMap<String, Vec<Entry>>,
}

/// What the cases of a run are, which decides their names in the file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Cases {
    /// Directories, given relative to this one. The file names them relative to itself.
    DirectoriesIn(PathBuf),
    /// The tests of this cargo target. Another target may have tests of the same names.
    TestsOf(String),
}

/// How much of a case was measured.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Coverage {
    Whole,
    /// What was not found may only have been missed, so no count is lowered.
    Partial,
}

/// A baseline file, as it was when the run began.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Baseline {
    file: PathBuf,
    cases: Cases,
    contents: Contents,
}

impl Baseline {
    pub fn read(file: &Path, cases: Cases) -> Result<Self, String> {
        let failed = |error: io::Error| {
            let hint = match error.kind() {
                io::ErrorKind::NotFound => "; write one with --write-baseline or TFACC_WRITE_BASELINE=1",
                _ => "",
            };
            format!("cannot read the baseline {}: {error}{hint}", file.display())
        };
        let file = file.canonicalize().map_err(failed)?;
        let contents = Contents::read(&file).map_err(failed)?;
        Ok(Self { file, cases, contents })
    }

    /// Writes an empty baseline, unless the file exists.
    pub fn create(file: &Path) -> Result<(), String> {
        let creating = || {
            let file = std::path::absolute(file)?;
            let _lock = lock_folder_of(&file)?;
            if !file.try_exists()? {
                Contents { format: FORMAT, cases: BTreeMap::new() }.write(&file)?;
            }
            Ok(())
        };
        creating().map_err(|error| cannot_write(file, &error))
    }

    /// A copy that knows only this case.
    pub fn only(&self, case: &str) -> Self {
        let mut cases = BTreeMap::new();
        if let Some((key, entries)) = self.contents.cases.get_key_value(&self.key(case)) {
            cases.insert(key.clone(), entries.clone());
        }
        Self {
            file: self.file.clone(),
            cases: self.cases.clone(),
            contents: Contents { format: FORMAT, cases },
        }
    }

    /// What `case` is known to leak. An engine that was never recorded gets the highest count of the others.
    pub fn known(&self, case: &str, engine: &str) -> Counts {
        let mut counts = Counts::new();
        for entry in self.contents.cases.get(&self.key(case)).into_iter().flatten() {
            let count = entry.count.get(engine_key(engine)).or(entry.count.values().max());
            counts.insert(entry.identity.clone(), count.copied().unwrap_or(0));
        }
        counts
    }

    /// Records what `case` leaked on each engine. Other cases and engines keep what they have.
    pub fn record(&self, case: &str, runs: &[(&str, Counts, Coverage)]) -> Result<(), String> {
        let recording = || {
            // Tests in other processes may be recording their own cases.
            let _lock = lock_folder_of(&self.file)?;
            let mut contents = Contents::read(&self.file)?;
            let entries = merge(contents.cases.remove(&self.key(case)).unwrap_or_default(), runs);
            if !entries.is_empty() {
                contents.cases.insert(self.key(case), entries);
            }
            contents.write(&self.file)
        };
        recording().map_err(|error| cannot_write(&self.file, &error))
    }

    fn key(&self, case: &str) -> String {
        match &self.cases {
            Cases::TestsOf(target) => format!("{target}::{case}"),
            Cases::DirectoriesIn(current) => {
                let directory = current.join(case);
                let directory = directory.canonicalize().unwrap_or(directory);
                relative(&directory, self.file.parent().unwrap_or(current)).to_string_lossy().into_owned()
            }
        }
    }
}

fn merge(earlier: Vec<Entry>, runs: &[(&str, Counts, Coverage)]) -> Vec<Entry> {
    let mut table: BTreeMap<_, _> = earlier.into_iter().map(|entry| (entry.identity, entry.count)).collect();
    for identity in runs.iter().flat_map(|(_, found, _)| found.keys()) {
        table.entry(identity.clone()).or_default();
    }
    for (identity, by_engine) in &mut table {
        for (engine, found, coverage) in runs {
            let count = found.get(identity).copied().unwrap_or(0);
            let recorded =
                by_engine.get(engine_key(engine)).or(by_engine.values().max()).copied().unwrap_or(0);
            if *coverage == Coverage::Whole || count > recorded {
                by_engine.insert(engine_key(engine).into(), count);
            }
        }
    }
    table.retain(|_, by_engine| by_engine.values().any(|&count| count > 0));
    table.into_iter().map(|(identity, count)| Entry { identity, count }).collect()
}

/// A CLI may be given by a path, which differs from machine to machine.
fn engine_key(engine: &str) -> &str {
    engine.rsplit('/').next().unwrap_or(engine)
}

/// The way from the folder `base` to `path`. Both are canonical.
fn relative(path: &Path, base: &Path) -> PathBuf {
    let mut way = PathBuf::new();
    for ancestor in base.ancestors() {
        if let Ok(rest) = path.strip_prefix(ancestor) {
            way.extend(rest);
            break;
        }
        way.push("..");
    }
    if way.as_os_str().is_empty() { ".".into() } else { way }
}

/// The file itself cannot carry the lock, since each write replaces it.
fn lock_folder_of(file: &Path) -> io::Result<File> {
    let folder = File::open(file.parent().unwrap_or(file))?;
    folder.lock()?;
    Ok(folder)
}

fn cannot_write(file: &Path, error: &io::Error) -> String {
    format!("cannot write the baseline {}: {error}", file.display())
}

impl Contents {
    fn read(file: &Path) -> io::Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let text = fs::read_to_string(file)?;
        let text = text.trim_start_matches('\u{feff}');
        let Versioned { format } = serde_json::from_str(text)?;
        if format != FORMAT {
            return Err(io::Error::other(format!(
                "it has format {format}, and this tfacc knows only {FORMAT}"
            )));
        }
        Ok(serde_json::from_str(text)?)
    }

    /// Replaces the file in one step, so that a reader or a crash never finds half of it.
    fn write(&self, file: &Path) -> io::Result<()> {
        let create = |path: &Path| File::create_new(path);
        let mut draft = tempfile::Builder::new().make_in(file.parent().unwrap_or(file), create)?;
        draft.write_all((serde_json::to_string_pretty(self)? + "\n").as_bytes())?;
        draft.persist(file)?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn identity(kind: Kind, name: &str, site: &str) -> Identity {
        Identity::of(&Survivor::new(kind, name, Some(site.into()), 1))
    }

    #[test]
    fn an_identity_outlasts_moved_lines_new_closures_and_upgrades() {
        assert_eq!(
            identity(Kind::Goroutine, "s3.create.func1", "sdk/v2@v2.40.0/s3/bucket.go:10"),
            identity(Kind::Goroutine, "s3.create.func12", "sdk/v2@v2.41.1/s3/bucket.go:97"),
        );
        assert_eq!(
            identity(Kind::TempFile, "/tmp/upload-Xa3", "hyper-1.2.0/src/a.rs:3"),
            identity(Kind::TempFile, "/tmp/upload-9bQ", "hyper-1.3.1/src/a.rs:4"),
        );
    }

    #[test]
    fn an_identity_tells_kinds_names_and_files_apart() {
        let known = identity(Kind::Goroutine, "route53.create", "a.go:1");
        assert_ne!(known, identity(Kind::Task, "route53.create", "a.go:1"));
        assert_ne!(known, identity(Kind::Goroutine, "route54.create", "a.go:1"));
        assert_ne!(known, identity(Kind::Goroutine, "route53.create", "b.go:1"));
    }

    #[test]
    fn a_run_changes_only_its_own_engine_and_a_partial_one_lowers_nothing() {
        let leak = identity(Kind::Task, "poll", "a.rs:1");
        let found = |count| Counts::from([(leak.clone(), count)]);
        let counts = |entries: &[Entry]| entries[0].count.values().copied().collect::<Vec<_>>();

        let both = [("embedded", found(2), Coverage::Whole), ("/opt/terraform", found(5), Coverage::Whole)];
        let entries = merge(Vec::new(), &both);
        assert_eq!(entries[0].count.keys().collect::<Vec<_>>(), ["embedded", "terraform"]);

        let entries = merge(entries, &[("terraform", found(1), Coverage::Partial)]);
        assert_eq!(counts(&entries), [2, 5]);
        let entries = merge(entries, &[("terraform", Counts::new(), Coverage::Whole)]);
        assert_eq!(counts(&entries), [2, 0]);
        assert!(merge(entries, &[("embedded", Counts::new(), Coverage::Whole)]).is_empty());
    }

    #[test]
    fn an_entry_without_a_file_covers_a_leak_that_has_gained_a_line() {
        let of =
            |site: Option<&str>| Identity::of(&Survivor::new(Kind::Thread, "t", site.map(Into::into), 1));
        let found = of(Some("src/a.rs:1"));
        let entry_among = |known: &[&Identity]| {
            found.clone().or_without_file(&known.iter().map(|identity| ((*identity).clone(), 1)).collect())
        };
        assert_eq!(entry_among(&[&of(None)]), of(None));
        assert_eq!(entry_among(&[&of(None), &found]), found);
        assert_eq!(entry_among(&[&of(Some("src/b.rs:1"))]), found);
    }
}
