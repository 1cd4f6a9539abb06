//! insta snapshots of a plan or a state, in a form that is the same on every engine.

use std::ffi::OsString;
use std::fmt::Write;
use std::panic::Location;
use std::path::PathBuf;

use regex::Regex;
use tfacc_value::{Marks, Path, Value};

use super::{CheckContext, failure};
use crate::report::Failure;
use crate::report::secrets::Secrets;
use crate::settings::random;
use crate::support::guarded_quietly;
use crate::view::action::Action;
use crate::view::address;
use crate::view::diff::{Show, steps_of};
use crate::view::plan::Plan;
use crate::view::state::{Entry, Role};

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
        let file = Location::caller().file();
        let here = std::env::current_dir().unwrap_or_default();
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

    pub fn check(&self, context: &CheckContext) -> Result<(), Failure> {
        let actual = self.render(context);
        let mut settings = insta::Settings::clone_current();
        settings.set_snapshot_path(&self.folder);
        settings.set_prepend_module_to_snapshot(false);
        settings.set_omit_expression(true);
        let compared = guarded_quietly(|| {
            settings.bind(|| insta::assert_snapshot!(self.name.as_str(), actual));
            Ok(())
        });
        compared.map_err(|_| self.difference_from(&actual))
    }

    fn difference_from(&self, actual: &str) -> Failure {
        let file = self.folder.join(format!("{}.snap", self.name));
        let snapshot = insta::Snapshot::from_file(&file).ok();
        let stored = snapshot.and_then(|snapshot| Some(format!("{}\n", snapshot.as_text()?)));
        let problem = if stored.is_some() { "differs" } else { "does not exist" };
        let stored = stored.unwrap_or_default();
        let diff = similar::TextDiff::from_lines(stored.as_str(), actual);
        let diff = diff.unified_diff().header("stored", "actual").to_string();
        let advice = "to accept it: cargo insta review, or run again with INSTA_UPDATE=always";
        failure(format!("the snapshot {} {problem}", file.display()), format!("{diff}{advice}"))
    }

    fn render(&self, context: &CheckContext) -> String {
        let mut text = String::new();
        for change in context.plan.map(Plan::changes).unwrap_or_default() {
            if change.action != Action::NoOp {
                let _ = writeln!(text, "{} {}", change.action, change.address);
            }
        }
        // Not every engine has identities.
        let mut entries: Vec<_> =
            context.now.entries().iter().filter(|entry| entry.role != Role::Identity).collect();
        entries.sort_by_key(|entry| &entry.address);
        for entry in entries {
            let value = context.secrets.with(|secrets| with_secret_keys_marked(entry, secrets));
            self.write_lines(&address::parse(&entry.address).unwrap_or_default(), &value, &mut text);
        }
        let mut text = without_what_changes(text);
        context.secrets.with(|secrets| secrets.scrubber().scrub_values(&mut text));
        text
    }

    /// Writes a line for each part of `value` that has no parts of its own.
    fn write_lines(&self, path: &Path, value: &Value, text: &mut String) {
        if value.is_known() && self.volatile.iter().any(|volatile| address::is_alike(volatile, path)) {
            let _ = writeln!(text, "{path} = [volatile]");
            return;
        }
        let steps = steps_of(value).unwrap_or_default();
        if steps.is_empty() || !value.marks().is_empty() {
            // A snapshot is committed, so it hides sensitive values even where reports show them.
            let _ = writeln!(text, "{path} = {}", Show { sensitive: false }.value(value));
            return;
        }
        for step in steps {
            if let Some(child) = value.child(&step) {
                self.write_lines(&path.join(step), child, text);
            }
        }
    }
}

/// A provider may copy a sensitive map to an attribute that is not marked. A resource's own attributes are no keys.
fn with_secret_keys_marked(entry: &Entry, secrets: &Secrets) -> Value {
    match entry.role {
        Role::Resource => entry.value.map_children(|_, attribute| mark_secret_keys(attribute, secrets)),
        Role::Identity | Role::Output | Role::Event => mark_secret_keys(&entry.value, secrets),
    }
}

fn mark_secret_keys(value: &Value, secrets: &Secrets) -> Value {
    let has_secret_key =
        value.entries().is_some_and(|entries| entries.keys().any(|key| secrets.has_key(key)));
    if has_secret_key || value.as_str().is_some_and(|text| secrets.has_key(text)) {
        return value.clone().with_marks(Marks::SENSITIVE);
    }
    value.map_children(|_, child| mark_secret_keys(child, secrets))
}

fn without_what_changes(mut text: String) -> String {
    if let Ok(directory) = std::env::current_dir() {
        text = text.replace(&*directory.to_string_lossy(), "[directory]");
    }
    for name in random::drawn() {
        text = text.replace(&name, "[random]");
    }
    for (pattern, mask) in CHANGING {
        text = Regex::new(pattern).expect("our own pattern is valid").replace_all(&text, mask).into_owned();
    }
    text
}
