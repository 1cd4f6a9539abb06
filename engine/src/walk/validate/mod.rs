//! What can be found wrong with a configuration before anything is known.

use tfacc_hcl::{Expr, Selector, Traversal};
use tfacc_proto::message::{ValidateRequest, ValidateResourceRequest};
use tfacc_value::{Diagnostic, Marks, Value};

use crate::address::reference::{Reference, Subject};
use crate::address::{Key, Mode, ResourceAddress, Target};
use crate::config::{IgnoreChanges, Repetition, Resource};
use crate::plan::moves::{rooted, statements};
use crate::support::{Fallible, unless};
use crate::walk::calls::instance::Instance;
use crate::walk::eval::expand::Each;
use crate::walk::{Phase, Site, Walk};

impl Walk<'_> {
    pub(crate) async fn validate_resource(&self, site: Site, resource: &Resource) -> Fallible {
        self.expand(&site, &resource.repetition).await?;
        self.check_depends_on(&site, &resource.depends_on)?;
        let address = ResourceAddress { module: site.path, name: resource.name.clone() };
        let mut instance = self.instance(&address.instance(Key::None))?;
        instance.site.each = Each::unknown(&resource.repetition);
        let validating = async {
            self.check_self_reference(
                resource,
                resource.repetition.expr().map(Expr::references).unwrap_or_default(),
            )?;
            check_conditions(resource)?;
            let config = self.configuration(&instance, resource).await?;
            self.check_lifecycle(&instance, resource)?;
            self.validate_config(&instance, &config).await?;
            self.preconditions(&instance).await?;
            self.conclude(&instance, Value::unknown(instance.kind.ty.clone())).await?;
            self.validate_provisioners(&instance, &resource.provisioners).await
        };
        validating.await.map_err(|errors| instance.locate(errors))
    }

    /// The value of the instance's block, with its marks.
    pub(crate) async fn configuration(
        &self,
        instance: &Instance<'_>,
        resource: &Resource,
    ) -> Fallible<Value> {
        let config = self.decode(&instance.site, &resource.body, &instance.kind.block).await?;
        if resource.name.mode != Mode::Ephemeral && config.marks_deep().has(Marks::EPHEMERAL) {
            let detail =
                "An ephemeral value can only go to a write-only attribute, since any other is stored.";
            let stored = instance.kind.without_write_only(&config).paths_marked(Marks::EPHEMERAL);
            unless(stored.into_iter().map(|path| {
                Diagnostic::error("Invalid use of ephemeral value", detail).with_attribute(path)
            }))?;
        }
        Ok(config)
    }

    pub(crate) async fn validate_config(&self, instance: &Instance<'_>, config: &Value) -> Fallible {
        let (type_name, config, provider) =
            (instance.type_name(), config.unmarked_deep(), &instance.provider);
        let verdict = match instance.address.mode() {
            Mode::Managed => {
                provider
                    .validate_resource(ValidateResourceRequest {
                        type_name,
                        config,
                        client_capabilities: self.capabilities(),
                    })
                    .await
            }
            Mode::Data => provider.validate_data_source(ValidateRequest { type_name, config }).await,
            Mode::Ephemeral => provider.validate_ephemeral(ValidateRequest { type_name, config }).await,
        };
        self.heed(instance, verdict.diagnostics)
    }

    /// Refuses those of `uses` that are of the resource itself.
    pub(crate) fn check_self_reference(&self, resource: &Resource, uses: Vec<Traversal>) -> Fallible {
        let own =
            |used: &Reference| matches!(&used.subject, Subject::Resource(name, _) if *name == resource.name);
        let uses = Reference::all(uses).filter(own);
        unless(uses.map(|used| {
            used.span.error(
                "Self-referential block",
                format!("The configuration of {} may not refer to itself.", resource.name),
            )
        }))
    }

    fn check_lifecycle(&self, instance: &Instance, resource: &Resource) -> Fallible {
        self.scope(
            &instance.site,
            &resource.replace_triggered_by.iter().flat_map(|expr| expr.references()).collect::<Vec<_>>(),
        )?;
        let IgnoreChanges::Paths(paths) = &resource.ignore_changes else { return Ok(()) };
        for path in paths {
            let root = Selector::Attribute(path.root.clone());
            std::iter::once(&root)
                .chain(&path.steps)
                .try_fold(Value::unknown(instance.kind.ty.clone()), |value, step| {
                    step.select(&value, &path.span)
                })?;
            if instance
                .kind
                .block
                .attributes
                .get(&*path.root)
                .is_some_and(|attribute| attribute.computed && !attribute.optional)
            {
                let detail = format!(
                    "Only the provider sets {}, so there is no configured value to ignore.",
                    path.root
                );
                self.operation.report([path.span.warning("Redundant ignore_changes element", detail)]);
            }
        }
        Ok(())
    }

    pub(crate) fn check_depends_on(&self, site: &Site, depends_on: &[Traversal]) -> Fallible {
        if self.phase != Phase::Validate {
            return Ok(());
        }
        let partial = Reference::all(depends_on.to_vec()).filter(|used| !used.rest.is_empty());
        unless(partial.map(|used| {
            used.span.error(
                "Invalid depends_on reference",
                "depends_on takes whole objects, not their attributes.",
            )
        }))?;
        self.scope(site, depends_on).map(drop)
    }

    /// Holds `import` and `removed` blocks against what is declared.
    pub(crate) fn validate_refactoring(&self) -> Fallible {
        let mut errors = Vec::new();
        for import in &self.config.root().imports {
            match self.config.resource(&import.resource) {
                None => errors.push(import.to.span().error(
                    "Configuration for import target does not exist",
                    format!("{} is not declared.", import.resource),
                )),
                Some((module, resource))
                    if import
                        .provider
                        .as_ref()
                        .is_some_and(|name| module != 0 || *name != resource.provider) =>
                {
                    errors.push(import.span.error(
                        "Invalid import provider argument",
                        "The provider must be the one that the resource block names.",
                    ));
                }
                Some(_) => {}
            }
        }
        for (placed, removed) in self
            .config
            .modules
            .iter()
            .flat_map(|placed| placed.module.removed.iter().map(move |removed| (placed, removed)))
        {
            let target = rooted(&placed.path, &removed.from);
            let summary = match target.instance() {
                Some(instance) => {
                    self.config.resource(&instance.resource).map(|_| "Removed resource still exists")
                }
                None => self.config.find(&target.module).map(|_| "Removed module still exists"),
            };
            errors.extend(summary.map(|summary| {
                removed.span.error(summary, format!("{target} is still declared in the configuration."))
            }));
        }
        unless(errors)
    }

    /// Holds `moved` blocks and the instances to replace against the instances that a plan has found.
    pub fn check_refactoring(&self) -> Fallible {
        let mut errors = Vec::new();
        for statement in statements(self.config) {
            for from in
                self.sites(statement.module).iter().map(|site| rooted(&site.path, &statement.block.from))
            {
                if self.still_exists(&from, statement.is_whole()) {
                    errors.push(statement.block.span.error(
                        "Moved object still exists",
                        format!("{from} is still declared in the configuration."),
                    ));
                }
            }
        }
        for address in self.inputs.replace.iter().filter(|address| address.key == Key::None) {
            if self
                .config
                .resource(&address.resource)
                .is_some_and(|(_, resource)| !matches!(resource.repetition, Repetition::Single))
            {
                let detail =
                    format!("{address} has count or for_each, so an instance's key is needed to replace it.");
                self.operation.report([Diagnostic::warning(
                    "Incompletely-matched force-replace resource instance",
                    detail,
                )]);
            }
        }
        unless(errors)
    }

    fn still_exists(&self, target: &Target, whole: bool) -> bool {
        match (target.instance(), target.module.steps().last()) {
            (Some(instance), _) if whole => self.shared().expansions.contains_key(&instance.resource),
            (Some(instance), _) => self.declared(&instance).is_some(),
            (None, Some((call, _))) if whole => {
                self.shared().values.calls.contains_key(&(target.module.parent(), call.clone()))
            }
            (None, _) => self.has_module(&target.module),
        }
    }

    pub(crate) fn has_module(&self, path: &crate::address::ModulePath) -> bool {
        self.config.find(path).is_some_and(|module| self.sites(module).iter().any(|site| site.path == *path))
    }
}

/// A condition cannot name its own resource. A postcondition has `self` for that.
fn check_conditions(resource: &Resource) -> Fallible {
    let kinds = [("precondition", &resource.preconditions), ("postcondition", &resource.postconditions)];
    unless(kinds.into_iter().flat_map(|(kind, conditions)| {
        let exprs = conditions.iter().flat_map(|condition| [&condition.test, &condition.message]);
        Reference::all(exprs.flat_map(Expr::references))
            .filter(|used| matches!(&used.subject, Subject::Resource(name, _) if *name == resource.name))
            .map(move |used| {
                let detail = format!("The conditions of {} may not name it.", resource.name);
                used.span.error(format!("Invalid reference in {kind}"), detail)
            })
    }))
}
