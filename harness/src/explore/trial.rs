//! One derived case, and how it is written as a directory.

use std::path::{Path, PathBuf};
use std::{fs, io};

use tfacc_engine::internal::is_configuration_file;
use tfacc_value::quote;

use super::edit::{self, Edits};
use super::example::{Example, StepSettings};
use crate::case::case_file::FILE;
use crate::case::config::path;
use crate::store::run_dir::RunDir;
use crate::support::files::{self, holds_configuration, name_of};
use crate::view::action::Action;

#[derive(Clone, Default)]
pub(super) struct Trial {
    /// Each becomes a step.
    pub stages: Vec<Stage>,
    pub destroyed: bool,
    pub deny_logged_secrets: bool,
}

#[derive(Clone)]
pub(super) enum Stage {
    /// Applies the example as it is.
    Example,
    /// The same, with an older release of one provider.
    Older {
        provider: String,
        path: PathBuf,
    },
    /// Plans the changed example, so that nothing is created for a value that the provider refuses.
    Preview(Edits),
    Variant(Edits),
    Refresh,
    PlanAgain,
    Import(Import),
    Disappears {
        address: String,
        plans: Action,
    },
}

#[derive(Clone)]
pub(super) struct Import {
    pub address: String,
    pub key: Key,
    pub way: Way,
    pub ignored: Vec<String>,
}

#[derive(Clone, PartialEq)]
pub(super) enum Key {
    Attribute(String),
    Id(String),
    Identity,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Way {
    /// Its plan shows what arrived, and must be empty.
    Block,
    Command,
}

impl Trial {
    pub fn of(stages: impl IntoIterator<Item = Stage>) -> Self {
        Self { stages: stages.into_iter().collect(), ..Self::default() }
    }

    /// The least that repeats a failure of the stage at `index`.
    pub fn up_to(&self, index: usize) -> Self {
        let earlier = self.stages[..index].iter().filter(|stage| !matches!(stage, Stage::Preview(_)));
        Self { stages: earlier.chain([&self.stages[index]]).cloned().collect(), ..self.clone() }
    }

    /// `heading` is a comment for the top of its `tfacc.hcl`.
    pub fn write(&self, example: &Example, heading: &str, directory: &Path) -> io::Result<()> {
        fs::create_dir_all(directory)?;
        let mut text: String = heading.lines().map(|line| format!("# {line}\n")).collect();
        text += &example.settings;
        for (is_set, name) in
            [(self.destroyed, "destroyed"), (self.deny_logged_secrets, "deny_logged_secrets")]
        {
            if is_set {
                text += &format!("{name} = true\n");
            }
        }
        for (index, stage) in self.stages.iter().enumerate() {
            let number = (index + 1).to_string();
            let mut lines = Vec::new();
            if let Some(edits) = stage.edits() {
                path(example.configuration()).copy_to(&directory.join(&number), &|_| false)?;
                edit::apply(edits, &directory.join(&number))?;
                lines.push(format!("config = \"{number}\""));
                lines.extend(self.settings_of_step(index, &example.step_settings));
            }
            lines.extend(stage.arguments());
            text += &format!("\nstep \"{number}: {}\" {{\n  {}\n}}\n", stage.title(), lines.join("\n  "));
        }
        if !example.settings.is_empty() || !example.step_settings.is_empty() {
            copy_companions(&example.directory(), directory)?;
        }
        fs::write(directory.join(FILE), text)
    }

    fn settings_of_step(&self, index: usize, settings: &StepSettings) -> Option<String> {
        let mut text = settings.for_each.clone();
        if index == 0 {
            text += &settings.for_first;
        }
        if self.stages[index + 1..].iter().all(|stage| stage.edits().is_none()) {
            text += &settings.for_last;
        }
        (!text.is_empty()).then(|| text.trim_end().to_owned())
    }
}

/// Copies the scripts and data that the example's `tfacc.hcl` may name.
fn copy_companions(example: &Path, directory: &Path) -> io::Result<()> {
    let is_for_steps = |path: &Path| {
        let name = name_of(path);
        let is_step_or_case = path.is_dir() && (holds_configuration(path) || directory.starts_with(path));
        let is_read = is_configuration_file(&name) || name.contains(".tfvars") || name == FILE;
        is_step_or_case
            || is_read
            || name.starts_with("terraform-provider-")
            || RunDir::is_named_like_one(path)
    };
    for file in files::list(example, &is_for_steps)? {
        files::copy(&example.join(&file), &directory.join(&file))?;
    }
    Ok(())
}

impl Stage {
    /// None if it has no configuration of its own.
    fn edits(&self) -> Option<&[edit::Edit]> {
        match self {
            Self::Example | Self::Older { .. } => Some(&[]),
            Self::Preview(edits) | Self::Variant(edits) => Some(edits),
            _ => None,
        }
    }

    fn title(&self) -> &'static str {
        match self {
            Self::Example => "the example",
            Self::Older { .. } => "the example, on the older release",
            Self::Preview(_) => "plan the variant",
            Self::Variant(_) => "the variant",
            Self::Refresh => "refresh",
            Self::PlanAgain => "plan",
            Self::Import(_) => "import",
            Self::Disappears { .. } => "delete it unseen",
        }
    }

    fn arguments(&self) -> Vec<String> {
        match self {
            Self::Example | Self::Variant(_) => Vec::new(),
            Self::Older { provider, path } => {
                vec![format!("providers = {{ {} = {} }}", quote(provider), quote(&path.to_string_lossy()))]
            }
            Self::Preview(_) => vec!["plan_only = true".into(), "non_empty_plan = true".into()],
            Self::Refresh => vec!["refresh = true".into()],
            Self::PlanAgain => vec!["plan_only = true".into()],
            Self::Import(import) => import.arguments(),
            Self::Disappears { address, plans } => {
                let mut lines =
                    vec![format!("disappears = {}", quote(address)), "disappears_if_remote = true".into()];
                if *plans != Action::Create {
                    lines.push(format!("plans = {{ {} = \"{plans}\" }}", quote(address)));
                }
                lines
            }
        }
    }
}

impl Import {
    fn arguments(&self) -> Vec<String> {
        let mut lines = vec![format!("import = {}", quote(&self.address))];
        match &self.key {
            Key::Attribute(name) if name == "id" => {}
            Key::Attribute(name) => lines.push(format!("import_id_from = {}", quote(name))),
            Key::Id(id) => lines.push(format!("import_id = {}", quote(id))),
            Key::Identity => lines.push("import_by = \"identity\"".into()),
        }
        if self.way == Way::Block && self.key != Key::Identity {
            lines.push("import_by = \"block\"".into());
        }
        if !self.ignored.is_empty() {
            let names: Vec<_> = self.ignored.iter().map(|name| quote(name)).collect();
            lines.push(format!("import_ignore = [{}]", names.join(", ")));
        }
        lines
    }
}
