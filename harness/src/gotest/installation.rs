//! Finds the providers that a test does not serve itself, where `terraform init` would find them on this machine.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use tfacc_engine::internal::{Inspection, Need};
use tfacc_hcl::{Block, Body, Shape};

use super::messages::Request;
use super::reattach::{Reattached, TERRAFORMS_HOST, TOFUS_HOST, full_address};
use crate::plugins::mirror;
use crate::store::state_file::StateFile;

/// Below the home directory. A CLI looks there unless its configuration says how to install.
const IMPLIED_MIRRORS: [&str; 2] = [".terraform.d/plugins", ".local/share/terraform/plugins"];

/// A provider that comes as a binary.
#[derive(Clone)]
pub(super) struct Wanted {
    /// In full.
    pub source: String,
    pub need: Need,
}

pub(super) struct Needs {
    pub wanted: Vec<Wanted>,
    /// A name that two providers have. The embedded engine knows a provider by its name alone.
    pub namesake: Option<String>,
    pub has_state_store: bool,
}

/// What the configuration and the state in the request's directory need, less what is `reattached`.
pub(super) fn needs(request: &Request, reattached: &Reattached) -> Needs {
    let mut inspection = Inspection::of(&request.directory);
    let state = StateFile::read(&request.directory.join("terraform.tfstate")).unwrap_or_default();
    for source in state.objects().filter_map(|object| object.provider()) {
        inspection.need(source.strip_prefix(&format!("{TOFUS_HOST}/")).unwrap_or(source));
    }
    let mut needs = Needs { wanted: Vec::new(), namesake: None, has_state_store: inspection.has_state_store };
    for (name, need) in inspection.providers {
        let sources: BTreeSet<_> = need.sources.iter().map(|source| full_address(source)).collect();
        for source in sources.iter().filter(|source| !reattached.0.contains_key(*source)) {
            needs.wanted.push(Wanted { source: source.clone(), need: need.clone() });
            if sources.len() > 1 {
                needs.namesake = Some(name.clone());
            }
        }
    }
    needs
}

impl Wanted {
    pub fn find_in(&self, mirrors: &[PathBuf]) -> Option<PathBuf> {
        let for_tofu = self.source.replacen(TERRAFORMS_HOST, TOFUS_HOST, 1);
        let find = |source| mirror::find_exactly(mirrors, source, &self.need);
        find(&self.source).or_else(|| find(&for_tofu))
    }
}

/// What the user's CLI configuration says of installing providers.
#[derive(Default)]
pub(super) struct Installation {
    mirrors: Vec<Mirror>,
}

struct Mirror {
    path: PathBuf,
    /// Patterns of source addresses. With none, all are included.
    include: Vec<String>,
    exclude: Vec<String>,
}

impl Installation {
    /// A configuration that cannot be read names nothing, so a real CLI will come to say what is wrong with it.
    pub fn of(request: &Request) -> Self {
        let home = Path::new(request.variable("HOME").unwrap_or("/"));
        let named = request.variable("TF_CLI_CONFIG_FILE").or(request.variable("TERRAFORM_CONFIG"));
        let file = named.map_or_else(|| home.join(".terraformrc"), |file| request.directory.join(file));
        let body = Body::read(&file, ".terraformrc").ok();

        let mut installation = Self::default();
        let cache = body.as_ref().and_then(|body| texts(body, "plugin_cache_dir").pop());
        let cache = cache.map(|path| path.replace("$HOME", &home.to_string_lossy()));
        if let Some(cache) = request.variable("TF_PLUGIN_CACHE_DIR").or(cache.as_deref()) {
            installation.add_whole(request.directory.join(cache));
        }
        let methods = body.map(|body| blocks(&body, "provider_installation")).unwrap_or_default();
        if methods.is_empty() {
            for folder in IMPLIED_MIRRORS {
                installation.add_whole(home.join(folder));
            }
        }
        for block in &methods {
            installation.read_methods(&block.body, &request.directory);
        }
        installation
    }

    fn add_whole(&mut self, path: PathBuf) {
        self.mirrors.push(Mirror { path, include: Vec::new(), exclude: Vec::new() });
    }

    fn read_methods(&mut self, body: &Body, directory: &Path) {
        for Block { body, .. } in blocks(body, "filesystem_mirror") {
            let Some(path) = texts(&body, "path").pop() else { continue };
            let path = directory.join(path);
            self.mirrors.push(Mirror {
                path,
                include: texts(&body, "include"),
                exclude: texts(&body, "exclude"),
            });
        }
    }

    /// The user's `plugin_dirs` come first.
    pub fn find(&self, wanted: &Wanted, plugin_dirs: &[PathBuf]) -> Option<PathBuf> {
        let serving = self.mirrors.iter().filter(|mirror| mirror.serves(&wanted.source));
        let mirrors: Vec<_> = serving.map(|mirror| mirror.path.clone()).collect();
        wanted.find_in(plugin_dirs).or_else(|| wanted.find_in(&mirrors))
    }
}

impl Mirror {
    fn serves(&self, source: &str) -> bool {
        let matches = |pattern: &String| {
            let pattern = full_address(pattern);
            pattern.split('/').zip(source.split('/')).all(|(wanted, part)| wanted == "*" || wanted == part)
        };
        (self.include.is_empty() || self.include.iter().any(matches)) && !self.exclude.iter().any(matches)
    }
}

fn blocks(body: &Body, kind: &str) -> Vec<Block> {
    body.matching(&Shape { blocks: &[(kind, 0)], ..Shape::default() }).blocks
}

/// The text of an argument, or those of its elements.
fn texts(body: &Body, name: &str) -> Vec<String> {
    let Some(value) = body.argument(name).and_then(|expr| expr.constant().ok()) else { return Vec::new() };
    let elements = value.elements().unwrap_or(std::slice::from_ref(&value));
    elements.iter().filter_map(|element| Some(element.as_str()?.to_owned())).collect()
}
