//! The commands of Terraform's that the embedded engine answers. Any other word is refused, never ignored.

use std::path::{Path, PathBuf};

use tfacc_engine::{Options, PlanMode};

const DEFAULT_PARALLELISM: usize = 10;

#[derive(Debug)]
pub(super) enum Command {
    Version(Format),
    Init,
    Plan {
        planning: Planning,
        out: Option<PathBuf>,
        changes_status: u8,
    },
    /// Plans and applies in one, as `destroy` and `refresh` do too.
    Apply(Planning),
    ApplySaved {
        plan: PathBuf,
        parallelism: usize,
    },
    Query(Options),
    ShowState,
    ShowPlan(PathBuf, Format),
    Import {
        address: String,
        id: String,
    },
    Taint(String),
    RemoveFromState(String),
    ProviderSchemas,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Format {
    Text,
    Json,
}

#[derive(Debug)]
pub(super) struct Planning {
    pub options: Options,
    pub parallelism: usize,
}

impl Command {
    /// `directory` is where it runs. The error names what is refused.
    pub fn parse(arguments: &[String], directory: &Path) -> Result<Self, String> {
        let name_length = match arguments.first().map(String::as_str) {
            Some("state" | "providers") => arguments.len().min(2),
            _ => arguments.len().min(1),
        };
        let (name, rest) = arguments.split_at(name_length);
        let name = name.join(" ");
        let mut flags = Flags::new(rest);
        // There is no colour, no prompt and no other user of the state.
        flags.take("no-color");
        flags.take_if("input", "false");
        flags.take("lock");
        flags.take("lock-timeout");
        let command = Self::named(&name, &mut flags, directory);
        match (command, flags.named.first()) {
            (None, _) => Err(format!("`terraform {name}`, in this form")),
            (Some(_), Some((flag, _))) => Err(format!("`terraform {name} -{flag}`")),
            (Some(command), None) => Ok(command),
        }
    }

    fn named(name: &str, flags: &mut Flags, directory: &Path) -> Option<Self> {
        Some(match (name, flags.operands) {
            ("version", []) => Self::Version(flags.format()),
            ("init", []) => {
                flags.take_if("backend", "true");
                flags.take_if("get", "true");
                flags.take("upgrade");
                flags.take("force-copy");
                Self::Init
            }
            ("plan", []) => Self::Plan {
                planning: flags.planning(PlanMode::Normal)?,
                out: flags.take("out").pop().map(|file| directory.join(file)),
                changes_status: if flags.switch("detailed-exitcode")? == Some(true) { 2 } else { 0 },
            },
            ("apply", [plan]) => {
                // Terraform too goes by the saved plan alone.
                flags.take("auto-approve");
                let parallelism = flags.planning(PlanMode::Normal)?.parallelism;
                Self::ApplySaved { plan: directory.join(plan), parallelism }
            }
            ("apply", []) if flags.take_if("auto-approve", "true") => {
                Self::Apply(flags.planning(PlanMode::Normal)?)
            }
            ("destroy", []) if flags.take_if("auto-approve", "true") => {
                Self::Apply(flags.planning(PlanMode::Destroy)?)
            }
            ("refresh", []) => Self::Apply(flags.planning(PlanMode::RefreshOnly)?),
            ("query", []) if flags.format() == Format::Json => Self::Query(flags.generating(Options::new())),
            ("show", []) if flags.format() == Format::Json => Self::ShowState,
            ("show", [plan]) => Self::ShowPlan(directory.join(plan), flags.format()),
            ("import", [address, id]) => {
                let is_here =
                    |folder: &&str| directory.join(folder).canonicalize().is_ok_and(|it| it == directory);
                if !flags.take("config").iter().all(is_here) {
                    return None;
                }
                Self::Import { address: address.clone(), id: id.clone() }
            }
            ("taint", [address]) => Self::Taint(address.clone()),
            ("state rm", [address]) => {
                flags.take_if("backup", "-");
                Self::RemoveFromState(address.clone())
            }
            ("providers schema", []) if flags.format() == Format::Json => Self::ProviderSchemas,
            _ => return None,
        })
    }

    pub fn parallelism(&self) -> usize {
        match self {
            Self::Plan { planning, .. } | Self::Apply(planning) => planning.parallelism,
            Self::ApplySaved { parallelism, .. } => *parallelism,
            _ => DEFAULT_PARALLELISM,
        }
    }

    pub fn saved_plan(&self) -> Option<&Path> {
        match self {
            Self::ApplySaved { plan, .. } | Self::ShowPlan(plan, _) => Some(plan),
            _ => None,
        }
    }
}

/// The flags that have not been understood yet, and what follows them.
struct Flags<'a> {
    /// A flag with no value has the value `true`.
    named: Vec<(&'a str, &'a str)>,
    operands: &'a [String],
}

impl<'a> Flags<'a> {
    fn new(arguments: &'a [String]) -> Self {
        let count = arguments.iter().take_while(|argument| argument.starts_with('-')).count();
        let (flags, operands) = arguments.split_at(count);
        let names = flags.iter().map(|flag| flag.trim_start_matches('-'));
        Self { named: names.map(|flag| flag.split_once('=').unwrap_or((flag, "true"))).collect(), operands }
    }

    /// Each value of a flag.
    fn take(&mut self, name: &str) -> Vec<&'a str> {
        self.named.extract_if(.., |(flag, _)| *flag == name).map(|(_, value)| value).collect()
    }

    /// Returns whether the flag was there with this value.
    fn take_if(&mut self, name: &str, value: &str) -> bool {
        self.named.extract_if(.., |flag| *flag == (name, value)).count() > 0
    }

    /// None if it has a value that is neither true nor false.
    fn switch(&mut self, name: &str) -> Option<Option<bool>> {
        self.take(name).pop().map(str::parse).transpose().ok()
    }

    fn format(&mut self) -> Format {
        if self.take_if("json", "true") { Format::Json } else { Format::Text }
    }

    fn generating(&mut self, options: Options) -> Options {
        match self.take("generate-config-out").pop() {
            Some(file) => options.generate_config(file),
            None => options,
        }
    }

    fn planning(&mut self, default_mode: PlanMode) -> Option<Planning> {
        let mode = match (self.take_if("destroy", "true"), self.take_if("refresh-only", "true")) {
            (true, true) => return None,
            (true, false) => PlanMode::Destroy,
            (false, true) => PlanMode::RefreshOnly,
            (false, false) => default_mode,
        };
        let mut options = Options::new().mode(mode).skip_refresh(self.switch("refresh")? == Some(false));
        for target in self.take("target") {
            options = options.target(target);
        }
        for address in self.take("replace") {
            options = options.replace(address);
        }
        match self.take("invoke")[..] {
            [] => {}
            [action] => options = options.invoke(action),
            _ => return None,
        }
        let options = self.generating(options);
        let parallelism = self.take("parallelism").pop().map_or(Ok(DEFAULT_PARALLELISM), str::parse).ok()?;
        Some(Planning { options, parallelism })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Command, String> {
        Command::parse(&line.split_whitespace().map(String::from).collect::<Vec<_>>(), Path::new("/"))
    }

    #[test]
    fn an_unknown_command_flag_or_value_is_refused() {
        assert_eq!(parse("plan -no-color -allow-deferral").unwrap_err(), "`terraform plan -allow-deferral`");
        let others =
            ["", "state", "query", "init -backend=false", "plan -refresh=maybe", "plan -var a=1", "apply"];
        for line in
            others.into_iter().chain(["plan -parallelism=x", "import -config=/dev a.b c", "show -json a b"])
        {
            assert!(parse(line).is_err(), "{line}");
        }
    }

    #[test]
    fn an_id_to_import_may_look_like_a_flag() {
        let command = parse("import -no-color -input=false -config=/ -lock=true a.b -lock");
        assert!(matches!(command, Ok(Command::Import { id, .. }) if id == "-lock"));
    }
}
