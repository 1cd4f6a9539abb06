//! A configuration: the tree of modules that a root directory's files describe.

mod action;
mod arguments;
mod call;
mod clashes;
pub(crate) mod files;
pub(crate) mod inspect;
pub(crate) mod installed;
mod list;
mod module;
mod providers;
mod refactoring;
mod resource;
pub(crate) mod secrets;
mod settings;
mod values;
pub(crate) mod variables;
pub(crate) mod version;
mod wiring;

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashMap};
use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;

use tfacc_value::{Cause, Diagnostic, Diagnostics, Span};

pub(crate) use self::action::{ActionTrigger, Moment};
pub(crate) use self::arguments::{Condition, Repetition, argument_references};
pub(crate) use self::call::ModuleCall;
use self::installed::Installed;
pub(crate) use self::module::{FILE_SHAPE, Files, Module};
pub(crate) use self::providers::{ProviderBlock, ProviderName};
pub(crate) use self::refactoring::{Import, Moved, Removed};
pub(crate) use self::resource::{IgnoreChanges, Provisioner, Provisioners, Resource, When};
pub(crate) use self::settings::StateStore;
pub(crate) use self::values::{Check, Local, Output, Variable};
use crate::address::Target;
use crate::address::{Key, ModulePath, Name, ResourceAddress};
use crate::support::limits::{MAX_MODULE_DEPTH, MAX_MODULES};
use crate::support::{Fallible, fail_at};

/// A position in [`Config::modules`].
pub(crate) type ModuleId = usize;

pub(crate) const ROOT: ModuleId = 0;

/// A module as one call, or the root, uses it.
#[derive(Debug)]
pub(crate) struct Placed {
    pub path: ModulePath,
    /// Relative to the root directory, as `path.module` gives it.
    pub directory: String,
    /// The module that calls this one, and its `module` block.
    pub caller: Option<(ModuleId, Arc<ModuleCall>)>,
    pub children: BTreeMap<Name, ModuleId>,
    pub module: Arc<Module>,
}

#[derive(Debug)]
pub(crate) struct Config {
    /// Callers come before the modules that they call.
    pub modules: Vec<Placed>,
}

/// The error for a feature that only a real CLI has.
pub(crate) fn refusal(feature: &str, span: &Span) -> Diagnostic {
    let detail = format!(
        "The embedded engine does not implement {feature}. Use `--engine terraform` to run this \
         configuration."
    );
    span.error(format!("The embedded engine does not support {feature}"), detail)
        .with_cause(Cause::Unsupported)
}

impl Config {
    /// Reads the modules. With errors, what could be read is still returned.
    pub fn load(root: &Path, diagnostics: &mut Diagnostics) -> Self {
        Self::load_with(root, Files::Configuration, diagnostics)
    }

    pub fn load_with(root: &Path, files: Files, diagnostics: &mut Diagnostics) -> Self {
        let module = Arc::new(Module::load(root, ".", files, diagnostics));
        let root_module = Placed {
            path: ModulePath::default(),
            directory: ".".to_owned(),
            caller: None,
            children: BTreeMap::new(),
            module,
        };
        let mut config = Self { modules: vec![root_module] };
        let mut loaded = HashMap::new();
        let installed = LazyCell::new(|| Installed::in_root(root));
        // Each module that is placed joins the list, and has its own calls placed in turn.
        let mut next = ROOT;
        while let Some(module) = config.modules.get(next).map(|placed| placed.module.clone()) {
            for call in module.calls.values() {
                let Some(directory) = config.directory_of(next, call, &installed) else {
                    diagnostics.push(refusal(
                        "remote modules that `terraform get` has not installed",
                        &call.source_span,
                    ));
                    continue;
                };
                if let Err(error) = config.place(root, next, call, directory, &mut loaded, diagnostics) {
                    diagnostics.extend(error);
                    return config;
                }
            }
            next += 1;
        }
        if !diagnostics.has_errors() {
            config.check_calls(diagnostics);
            diagnostics.extend(wiring::check(&config));
        }
        config
    }

    fn directory_of(
        &self,
        parent: ModuleId,
        call: &ModuleCall,
        installed: &impl Deref<Target = Installed>,
    ) -> Option<String> {
        let caller = &self.modules[parent];
        if files::is_local_source(&call.source) {
            return Some(files::join(&caller.directory, &call.source));
        }
        let mut names: Vec<&str> = caller.path.steps().iter().map(|(name, _)| &**name).collect();
        names.push(&call.name);
        installed.directory(&names.join("."), &call.source, call.version.as_deref())
    }

    /// Adds the module that `call` names. `loaded` has the modules that have been read, by directory.
    fn place(
        &mut self,
        root: &Path,
        parent: ModuleId,
        call: &Arc<ModuleCall>,
        directory: String,
        loaded: &mut HashMap<String, Arc<Module>>,
        diagnostics: &mut Diagnostics,
    ) -> Fallible {
        let path = self.modules[parent].path.child(&call.name, Key::None);
        if path.steps().len() > MAX_MODULE_DEPTH || self.modules.len() > MAX_MODULES {
            let detail = format!(
                "Modules may nest {MAX_MODULE_DEPTH} levels deep, with {MAX_MODULES} calls in all. Does \
                 {directory:?} call itself?"
            );
            return fail_at(&call.span, "Too many modules", detail);
        }
        if !root.join(&directory).is_dir() {
            let detail = format!("The directory {directory:?} of the module {:?} does not exist.", call.name);
            return fail_at(&call.span, "Unreadable module directory", detail);
        }
        let module = loaded
            .entry(directory.clone())
            .or_insert_with(|| Arc::new(Module::load(root, &directory, Files::Configuration, diagnostics)));
        let id = self.modules.len();
        self.modules[parent].children.insert(call.name.clone(), id);
        let caller = Some((parent, call.clone()));
        self.modules.push(Placed {
            path,
            directory,
            caller,
            children: BTreeMap::new(),
            module: module.clone(),
        });
        Ok(())
    }

    pub fn root(&self) -> &Module {
        &self.modules[ROOT].module
    }

    /// The module of which `path` is an instance.
    pub fn find(&self, path: &ModulePath) -> Option<ModuleId> {
        path.steps().iter().try_fold(ROOT, |id, (name, _)| self.modules[id].children.get(name).copied())
    }

    pub fn resource(&self, address: &ResourceAddress) -> Option<(ModuleId, &Arc<Resource>)> {
        let id = self.find(&address.module)?;
        Some((id, self.modules[id].module.resources.get(&address.name)?))
    }

    pub fn resources(&self) -> impl Iterator<Item = &Arc<Resource>> {
        self.modules.iter().flat_map(|placed| placed.module.resources.values())
    }

    /// The address in the configuration of a resource that `module` declares.
    pub fn address_of(&self, module: ModuleId, resource: &Resource) -> ResourceAddress {
        ResourceAddress { module: self.modules[module].path.clone(), name: resource.name.clone() }
    }

    /// Every `removed` block, with what it removes as addressed from the root.
    pub fn removals(&self) -> impl Iterator<Item = (Target, &Removed)> {
        self.modules.iter().flat_map(|placed| {
            placed.module.removed.iter().map(|removed| (removed.from.under(&placed.path), removed))
        })
    }

    /// The `removed` block that covers a resource.
    pub fn removed_block(&self, resource: &ResourceAddress) -> Option<&Removed> {
        let resource = resource.in_config();
        let (_, removed) = self.removals().find(|(target, _)| target.contains(&resource, &Key::None))?;
        Some(removed)
    }

    /// The calls that lead from `id` up to the root, each with the module that makes it.
    pub fn callers(&self, id: ModuleId) -> impl Iterator<Item = &(ModuleId, Arc<ModuleCall>)> {
        std::iter::successors(self.modules[id].caller.as_ref(), |(parent, _)| {
            self.modules[*parent].caller.as_ref()
        })
    }

    /// Whether a call above the module has asked for no warnings of what is deprecated.
    pub fn ignores_deprecations(&self, id: ModuleId) -> bool {
        self.callers(id).any(|(_, call)| call.ignores_deprecations)
    }

    fn check_calls(&self, diagnostics: &mut Diagnostics) {
        for placed in &self.modules {
            let Some((_, call)) = &placed.caller else { continue };
            call.check_arguments(&placed.module, diagnostics);
        }
    }
}
