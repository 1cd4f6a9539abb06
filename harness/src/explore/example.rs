//! An example, read: its files, the resources to explore, and what of its `tfacc.hcl` each trial takes over.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempDir;
use tfacc_engine::internal::{Dialect, Directory, Inspection};
use tfacc_hcl::{Block, Body, Shape, did_you_mean};
use tfacc_proto::Schemas;
use tfacc_value::{Block as Schema, quote};

use super::arguments::{self, Argument};
use super::edit;
use super::schemas::Library;
use crate::case::builder::Case;
use crate::case::case_file::FILE;
use crate::case::provider::{Origin, Place};
use crate::case::step::{StepSpec, Task};
use crate::coverage::attributes;
use crate::plugins::resolve::resolve;
use crate::settings::Settings;
use crate::store::run_dir::RunDir;
use crate::support::files::{absolute, name_of};

const BLOCKS: Shape =
    Shape { required: &[], optional: &[], blocks: &[("resource", 2), ("provider", 1), ("import", 0)] };

/// What holds for a trial as it does for the example. Its checks and its strictness are the example's alone.
const CARRIED: Shape = Shape {
    required: &[],
    optional: &["live", "skip", "only_on", "skip_on", "requires", "skip_on_error", "timeout", "grace"],
    blocks: &[("allow", 0), ("before", 0), ("after", 0)],
};

pub(super) struct Example {
    /// As given.
    pub name: String,
    pub case: Case,
    /// A copy of the configuration.
    files: TempDir,
    pub resources: Vec<Resource>,
    pub provider_blocks: Vec<Block>,
    /// The lines that each trial's `tfacc.hcl` begins with.
    pub settings: String,
    pub step_settings: StepSettings,
    pub warnings: Vec<String>,
}

/// What is taken over from the example's step, as lines for the steps of a trial that have a configuration.
#[derive(Default)]
pub(super) struct StepSettings {
    pub for_each: String,
    pub for_first: String,
    pub for_last: String,
}

impl StepSettings {
    pub fn is_empty(&self) -> bool {
        self.for_each.is_empty() && self.for_first.is_empty() && self.for_last.is_empty()
    }
}

/// A resource block of the root module.
pub(super) struct Resource {
    pub type_name: String,
    /// Without any key.
    pub address: String,
    pub schema: Schema,
    pub arguments: Vec<Argument>,
    /// The provider's own name, and the name and alias by which the block refers to it.
    pub provider: String,
    pub provider_reference: String,
    pub schemas: Arc<Schemas>,
}

/// Why an example is not explored.
pub(super) enum Unfit {
    Skipped(String),
    Broken(String),
}

impl<E: ToString> From<E> for Unfit {
    fn from(error: E) -> Self {
        Self::Broken(error.to_string())
    }
}

impl Example {
    /// `given` are the providers of the command line. `out` is where findings are written.
    pub fn read(
        name: &str,
        case: Case,
        given: &[Origin],
        library: &Library,
        settings: &Settings,
        out: Option<&Path>,
    ) -> Result<Self, Unfit> {
        let applies = |step: &&StepSpec| {
            matches!(step.task, Task::Apply) && !step.expects_error() && step.skip.is_none()
        };
        let step = case.steps.iter().find(applies);
        let Some((step, config)) = step.and_then(|step| Some((step, step.config.as_ref()?))) else {
            return Err(Unfit::Skipped("none of its steps applies a configuration".into()));
        };
        let files = tempfile::Builder::new().prefix("tfacc-example-").tempdir()?;
        let is_ours =
            |path: &Path| RunDir::is_named_like_one(path) || Some(path) == out || name_of(path) == FILE;
        config.copy_to(files.path(), &is_ours)?;
        let blocks = root_blocks(files.path())?;
        let inspection = Inspection::of(files.path());
        let adopts = blocks.iter().any(|block| &*block.kind == "import") || case.initial_state.is_some();
        if adopts || inspection.has_backend {
            let why = "it imports objects or has a state of its own, and each scenario would destroy what that holds";
            return Err(Unfit::Skipped(why.into()));
        }

        let groups = [case.providers.iter().map(|provider| provider.origin.clone()).collect()];
        let mut origins = Vec::new();
        let mut resources = Vec::new();
        for (provider, need) in &inspection.providers {
            let origin = resolve(provider, need, &groups)?;
            if let Some(schemas) = library.schemas_of(&origin, settings)? {
                resources.extend(blocks.iter().filter_map(|block| Resource::read(block, provider, &schemas)));
            }
            origins.push(origin);
        }
        let resources = choose(resources, name, given);
        if resources.is_empty() {
            return Err(Unfit::Skipped("its root module has no resource of any provider".into()));
        }
        require_known_attributes(&case, &resources)?;
        let mut warnings = Vec::new();
        if blocks.iter().any(|block| &*block.kind == "resource" && block.span.file().ends_with(".json")) {
            warnings.push("the arguments of resources that are written in JSON are not varied".into());
        }
        let file = Body::read(&Path::new(name).join(FILE), FILE).ok();
        let mut settings = file.as_ref().map(|file| carried(file, &case, &inspection)).unwrap_or_default();
        settings += &providers_line(&case, &origins);
        settings += &workspace_line(&case, step);
        let step_settings = file.and_then(|file| step_settings(&file, step)).unwrap_or_default();
        let provider_blocks = blocks.into_iter().filter(|block| &*block.kind == "provider").collect();
        Ok(Self {
            name: name.into(),
            case,
            files,
            resources,
            provider_blocks,
            settings,
            step_settings,
            warnings,
        })
    }

    pub fn configuration(&self) -> &Path {
        self.files.path()
    }

    pub fn directory(&self) -> PathBuf {
        absolute(self.name.as_ref())
    }
}

impl Resource {
    fn read(block: &Block, provider: &str, schemas: &Arc<Schemas>) -> Option<Self> {
        let [type_name, name] = &block.labels[..] else { return None };
        let type_name = type_name.text.to_string();
        let schema = schemas.resources.get(&type_name)?.block.clone();
        let provider_reference = match block.body.argument("provider") {
            Some(reference) => reference.span().text().trim_matches('"').into(),
            None => type_name.split('_').next()?.into(),
        };
        Some(Self {
            address: format!("{type_name}.{}", name.text),
            arguments: arguments::of(block, &schema),
            provider: provider.into(),
            provider_reference,
            schemas: Arc::clone(schemas),
            type_name,
            schema,
        })
    }
}

/// Removes any file that only shows how to import, as those of a registry's examples do.
fn root_blocks(folder: &Path) -> Result<Vec<Block>, Unfit> {
    let mut blocks = Vec::new();
    for (name, _) in Directory::list(folder)?.configuration_files(Dialect::TerraformOrTofu) {
        let file = Body::read(&folder.join(name), name)?;
        let found = file.matching(&BLOCKS).blocks;
        let has_import = found.iter().any(|block| &*block.kind == "import");
        let imports = Shape { blocks: &[("import", 0)], ..Shape::default() };
        if has_import
            && (name.starts_with("import-by-") || file.split(&imports, &mut Vec::new()).1.is_empty())
        {
            fs::remove_file(folder.join(name))?;
        } else if !name.contains("override.") {
            blocks.extend(found);
        }
    }
    Ok(blocks)
}

/// The others are there only for these to depend on.
fn choose(mut resources: Vec<Resource>, example: &str, given: &[Origin]) -> Vec<Resource> {
    let folder = name_of(&absolute(example.as_ref()));
    let is_named = |resource: &Resource| resource.type_name == folder;
    let is_under_test =
        |resource: &Resource| given.iter().any(|origin| origin.name.eq_ignore_ascii_case(&resource.provider));
    if resources.iter().any(is_named) {
        resources.retain(is_named);
    } else if resources.iter().any(is_under_test) {
        resources.retain(is_under_test);
    }
    resources
}

/// A misspelt name would leave its check on, against real objects.
fn require_known_attributes(case: &Case, resources: &[Resource]) -> Result<(), String> {
    let schemas = resources.iter().flat_map(|resource| [&resource.schema, &resource.schemas.provider.block]);
    let known: Vec<_> = schemas.flat_map(|schema| attributes::of_schema(schema).into_keys()).collect();
    let mut named = case.skipped_checks.iter().flat_map(|rule| &rule.attributes);
    let Some(name) = named.find(|name| !known.contains(name)) else { return Ok(()) };
    let nearest = did_you_mean(name, known.iter().map(String::as_str));
    Err(format!("a skip_check names {name:?}, which no resource under test has.{nearest}"))
}

/// It is taken over as text, so that what it reads from the environment is never written down.
fn carried(file: &Body, case: &Case, inspection: &Inspection) -> String {
    let mut text = text_of(file, &CARRIED);
    let has_spare = case.variables.keys().any(|name| !inspection.variables.contains_key(name));
    let declared: Vec<_> = inspection.variables.keys().map(|name| quote(name)).collect();
    for name in ["variables", "random_names"] {
        let Some(expr) = file.argument(name) else { continue };
        let mut map = expr.span().text().to_owned();
        if has_spare {
            map = format!("{{ for k, v in {map} : k => v if contains([{}], k) }}", declared.join(", "));
        }
        text += &format!("{name} = {map}\n");
    }
    text
}

fn step_settings(file: &Body, step: &StepSpec) -> Option<StepSettings> {
    let steps = file.matching(&Shape { blocks: &[("step", 1)], ..Shape::default() }).blocks;
    let own = steps.iter().find(|block| Some(&*block.labels[0].text) == step.name.as_deref())?;
    Some(StepSettings {
        for_each: text_of(&own.body, &Shape { optional: &["variables", "timeout"], ..Shape::default() }),
        for_first: text_of(&own.body, &Shape { blocks: &[("before", 0)], ..Shape::default() }),
        for_last: text_of(&own.body, &Shape { blocks: &[("after", 0)], ..Shape::default() }),
    })
}

/// In another workspace than `step` has, the example's names may be those of somebody's objects.
fn workspace_line(case: &Case, step: &StepSpec) -> String {
    let earlier = case.steps.iter().take_while(|other| !std::ptr::eq(*other, step));
    let taken = earlier.chain([step]).filter(|it| it.skip.is_none());
    let selected = taken.filter_map(|it| it.workspace.as_ref()).last().unwrap_or(&case.workspace);
    if selected.is_default() { String::new() } else { format!("workspace = {}\n", quote(selected.as_str())) }
}

fn text_of(body: &Body, shape: &Shape) -> String {
    let content = body.matching(shape);
    let arguments = content.attributes.iter().map(|argument| argument.name_span.to(argument.expr.span()));
    let spans = arguments.chain(content.blocks.iter().filter_map(edit::whole));
    spans.map(|span| format!("{}\n", span.text())).collect()
}

/// The providers that the example's `tfacc.hcl` names, by paths that hold anywhere.
fn providers_line(case: &Case, origins: &[Origin]) -> String {
    let mut entries = Vec::new();
    for named in case.directories.iter().flat_map(|directory| &directory.providers) {
        if let Some(Origin { name, place: Place::Binary(path), .. }) =
            origins.iter().find(|it| it.name == named.item)
        {
            entries.push(format!("{} = {}", quote(name), quote(&path.to_string_lossy())));
        }
    }
    if entries.is_empty() { String::new() } else { format!("providers = {{ {} }}\n", entries.join(", ")) }
}
