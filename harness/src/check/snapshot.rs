//! insta snapshots of a plan or a state, in a form that is the same on every engine.

use std::ffi::OsString;
use std::fmt::Write;
use std::panic::Location;
use std::path::PathBuf;

use regex::Regex;
use tfacc_value::{Path, Value};

use super::{Around, failure};
use crate::report::Failure;
use crate::support::guarded;
use crate::view::action::Action;
use crate::view::address;
use crate::view::diff::{Show, steps_of};
use crate::view::state::Role;

const CHANGING: [(&str, &str); 2] = [
    (
        r"[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]+)?(Z|[+-][0-9]{2}:[0-9]{2})",
        "[timestamp]",
    ),
    (r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}", "[uuid]"),
];

#[derive(Clone)]
pub(crate) struct Snapshot {
    folder: PathBuf,
    name: String,
    volatile: Vec<Path>,
}

/// What a case's process needs, so that insta neither runs cargo nor prints a diff of its own.
pub(crate) fn environment(directory: &std::path::Path) -> Vec<(&'static str, OsString)> {
    let workspace =
        directory.ancestors().find(|folder| folder.join("Cargo.lock").exists()).unwrap_or(directory);
    let wanted = [("INSTA_WORKSPACE_ROOT", workspace.into()), ("INSTA_OUTPUT", "none".into())];
    wanted.into_iter().filter(|(name, _)| std::env::var_os(name).is_none()).collect()
}

impl Snapshot {
    #[track_caller]
    pub fn beside_caller(name: &str, volatile: &[&str]) -> Result<Self, String> {
        // The compiler gives the file relative to the workspace, and cargo runs tests in their package.
        let (file, here) = (Location::caller().file(), std::env::current_dir().unwrap_or_default());
        let found = here.ancestors().map(|folder| folder.join(file)).find(|file| file.exists());
        let file = found.ok_or_else(|| format!("cannot find {file}, beside which the snapshots are kept"))?;
        Self::within(file.parent().unwrap_or(&here), name, volatile)
    }

    pub fn within(
        directory: &std::path::Path,
        name: &str,
        volatile: &[impl AsRef<str>],
    ) -> Result<Self, String> {
        if name.is_empty() || name.starts_with('.') || name.contains(['/', '\\', '\0']) {
            return Err(format!("{name:?} cannot be the name of a snapshot's file"));
        }
        let volatile = volatile.iter().map(|text| address::parse(text.as_ref())).collect::<Result<_, _>>()?;
        Ok(Self { folder: directory.join("snapshots"), name: name.into(), volatile })
    }

    pub fn check(&self, around: &Around) -> Result<(), Failure> {
        let actual = self.render(around);
        let file = self.folder.join(format!("{}.snap", self.name));
        let mut settings = insta::Settings::clone_current();
        settings.set_snapshot_path(&self.folder);
        settings.set_prepend_module_to_snapshot(false);
        settings.set_omit_expression(true);
        let compared = guarded(|| {
            settings.bind(|| insta::assert_snapshot!(self.name.as_str(), actual));
            Ok(())
        });
        compared.map_err(|_| {
            let stored = insta::Snapshot::from_file(&file)
                .ok()
                .and_then(|stored| stored.as_text().map(|text| format!("{text}\n")));
            let summary = format!(
                "the snapshot {} {}",
                file.display(),
                if stored.is_some() { "differs" } else { "does not exist" }
            );
            let stored = stored.unwrap_or_default();
            let diff = similar::TextDiff::from_lines(&stored, &actual)
                .unified_diff()
                .header("stored", "actual")
                .to_string();
            failure(
                summary,
                format!("{diff}to accept it: cargo insta review, or run again with INSTA_UPDATE=always"),
            )
        })
    }

    fn render(&self, around: &Around) -> String {
        let mut text = String::new();
        // Not every engine has identities.
        let mut entries: Vec<_> =
            around.now.entries().iter().filter(|entry| entry.role != Role::Identity).collect();
        entries.sort_by_key(|entry| &entry.address);
        for change in
            around.plan.iter().flat_map(|plan| plan.changes()).filter(|change| change.action != Action::NoOp)
        {
            let _ = writeln!(text, "{} {}", change.action, change.address);
        }
        for entry in entries {
            self.lines(&address::parse(&entry.address).unwrap_or_default(), &entry.value, &mut text);
        }
        if let Ok(directory) = std::env::current_dir() {
            text = text.replace(&*directory.to_string_lossy(), "[directory]");
        }
        for name in crate::settings::random::drawn() {
            text = text.replace(&name, "[random]");
        }
        for (pattern, mask) in CHANGING {
            text = Regex::new(pattern)
                .map_or(text.clone(), |pattern| pattern.replace_all(&text, mask).into_owned());
        }
        around.secrets.with(|secrets| secrets.scrubber().scrub(&mut text));
        text
    }

    fn lines(&self, path: &Path, value: &Value, text: &mut String) {
        let parts = steps_of(value).filter(|steps| !steps.is_empty() && value.marks().is_empty());
        let shown = match parts {
            _ if value.is_known()
                && self.volatile.iter().any(|volatile| address::is_alike(volatile, path)) =>
            {
                "[volatile]".into()
            }
            Some(steps) => {
                return steps.into_iter().for_each(|step| {
                    value
                        .child(&step)
                        .into_iter()
                        .for_each(|child| self.lines(&path.join(step.clone()), child, text))
                });
            }
            // A snapshot is committed, so it hides sensitive values even where reports show them.
            None => Show { sensitive: false }.value(value),
        };
        let _ = writeln!(text, "{path} = {shown}");
    }
}
