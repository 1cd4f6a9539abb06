//! Importing objects, by `import` block or by command.

use std::collections::HashMap;
use std::sync::Arc;

use tfacc_hcl::{Expr, Traversal, convert};
use tfacc_proto::message::ImportRequest;
use tfacc_value::{Diagnostic, Marks, ObjectType, Type, Value};

use crate::address::{InstanceAddress, ResourceAddress, Target};
use crate::config::{Import, Repetition};
use crate::object::with_empty_blocks;
use crate::operation::event::Activity;
use crate::state::Object;
use crate::support::{Fallible, fail};
use crate::walk::calls::instance::Instance;
use crate::walk::eval::expand::Each;
use crate::walk::{Site, Walk};

impl Walk<'_> {
    /// An address whose keys are expressions, with their values put in. `summary` is for one that is no address.
    pub(crate) async fn address_in(&self, site: &Site, expr: &Expr, summary: &str) -> Fallible<Traversal> {
        let mut keys = Vec::new();
        expr.traversal_with(|key| {
            keys.push(key.clone());
            Some(0.into())
        });
        let mut values = Vec::new();
        for key in &keys {
            values.push(self.evaluate(site, key).await?);
        }
        let mut usable =
            values.into_iter().map(|value| (value.is_known() && value.marks().is_empty()).then_some(value));
        let detail = "An address is required here, and its keys must be known and not sensitive.";
        expr.traversal_with(|_| usable.next().flatten())
            .ok_or_else(|| expr.span().error(summary, detail).into())
    }

    /// The id or identity that `import` blocks give for each instance of a resource of the configuration.
    pub(crate) async fn imports_into(
        &self,
        resource: &ResourceAddress,
    ) -> Fallible<HashMap<InstanceAddress, Value>> {
        let mut imports = HashMap::new();
        for import in &self.config.root().imports {
            for each in
                if import.resource == *resource { self.repetitions(import).await? } else { Vec::new() }
            {
                let site = Site { each, ..Site::root() };
                let target = Target::from_traversal(
                    &self
                        .address_in(&site, &import.to, "Import block 'to' address contains an invalid key")
                        .await?,
                )?;
                let Some(address) = target.instance().filter(|address| self.declared(address).is_some())
                else {
                    return Err(import
                        .to
                        .span()
                        .error(
                            "Configuration for import target does not exist",
                            format!("The configuration has no instance {target}."),
                        )
                        .into());
                };
                let by = self.import_key(&site, import, &self.instance(&address)?).await?;
                if imports.insert(address, by).is_some() {
                    return Err(import
                        .span
                        .error(
                            format!("Duplicate import configuration for \"{target}\""),
                            "An instance can have one import block.",
                        )
                        .into());
                }
            }
        }
        Ok(imports)
    }

    async fn repetitions(&self, import: &Import) -> Fallible<Vec<Each>> {
        let Some(expr) = &import.for_each else { return Ok(vec![Each::None]) };
        let value = self.evaluate(&Site::root(), expr).await?;
        // Unlike a resource, an import block can go over a list, or a set of anything.
        if let Some(elements) =
            value.elements().filter(|_| value.is_wholly_known() && value.marks().is_empty())
        {
            let key = |index: usize, element: &Value| {
                if matches!(value.data(), tfacc_value::Data::Set(..)) {
                    element.clone()
                } else {
                    index.into()
                }
            };
            return Ok(elements
                .iter()
                .enumerate()
                .map(|(index, element)| Each::Entry(key(index, element), Some(element.clone())))
                .collect());
        }
        Ok(self
            .expand(&Site::root(), &Repetition::ForEach(Expr::literal(value, expr.span().clone())))
            .await?
            .into_values()
            .collect())
    }

    async fn import_key(&self, site: &Site, import: &Import, instance: &Instance<'_>) -> Fallible<Value> {
        let summary = if import.by_identity {
            "Invalid import identity argument"
        } else {
            "Invalid import id argument"
        };
        let refuse = |why: &str| import.object.span().error(summary, format!("The value {why}."));
        let ty = match &instance.kind.identity {
            _ if !import.by_identity => Type::String,
            None => return Err(refuse("is an identity, which this resource type does not have").into()),
            Some(schema) => {
                let optional = schema
                    .block
                    .attributes
                    .iter()
                    .filter(|(_, attribute)| !attribute.required)
                    .map(|(name, _)| name.clone())
                    .collect();
                Type::Object(Arc::new(ObjectType {
                    attributes: schema.ty.attributes().cloned().unwrap_or_default(),
                    optional,
                }))
            }
        };
        let value = convert(&self.evaluate(site, &import.object).await?, &ty)
            .map_err(|error| refuse(&format!("is unsuitable: {error}")))?;
        match () {
            () if value.is_null() || value.as_str() == Some("") => {
                Err(refuse("cannot be null or empty").into())
            }
            () if !value.is_wholly_known() => {
                Err(refuse("depends on values that are not known until apply").into())
            }
            () if value.marks_deep().has(Marks::EPHEMERAL) => Err(refuse("cannot be ephemeral").into()),
            () => Ok(value.unmarked_deep()),
        }
    }

    /// Finds the object with an id or identity, and reads it.
    pub(crate) async fn import(&self, instance: &Instance<'_>, by: &Value) -> Fallible<Arc<Object>> {
        let (id, identity) =
            by.as_str().map_or_else(|| (String::new(), Some(by.clone())), |id| (id.to_owned(), None));
        let importing = async {
            let response = instance
                .provider
                .import(ImportRequest { type_name: instance.type_name(), id, identity, ..Default::default() })
                .await;
            self.heed(instance, response.diagnostics)?;
            instance.refuse_deferral(response.deferred)?;
            match <[_; 1]>::try_from(response.imported_resources) {
                Ok([found]) if found.state.is_null() => Err(instance
                    .blame("Import returned null resource", format_args!("found null for {by}"))
                    .into()),
                Ok([found]) => Ok(found),
                Err(found) if found.is_empty() => Err(instance
                    .blame("Import returned no resources", format_args!("found nothing for {by}"))
                    .into()),
                Err(_) if self.is_passive() => {
                    let summary = "The embedded engine does not support imports of several objects at once";
                    let refusal = Diagnostic::error(summary, "Use `--engine terraform` for this import.");
                    Err(refusal.with_cause(tfacc_value::Cause::Unsupported).into())
                }
                Err(_) => fail(
                    "Multiple import states not supported",
                    format!("The provider found several objects for {by}, and an import block takes one."),
                ),
            }
        };
        let found = self.during(instance, Activity::Import, importing).await?;
        instance
            .refuse_write_only("Import returned a non-null value for a write-only attribute", &found.state)?;
        let value =
            instance.kind.marked(&with_empty_blocks(&instance.kind.block, &found.state.unknown_as_null()));
        self.read(instance, Arc::new(instance.object(value, found.identity.as_ref(), found.private)?)).await?.ok_or_else(|| {
            let detail = format!("The provider found no object with {by} to import as {}. Only what exists can be imported.", instance.name);
            Diagnostic::error("Cannot import non-existent remote object", detail).into()
        })
    }

    pub async fn import_by_id(&self, address: &InstanceAddress, id: &str) -> Fallible {
        let instance = self.instance(address)?;
        let object = self.import(&instance, &id.into()).await.map_err(|errors| instance.locate(errors))?;
        self.store(&instance, &None, Some(object))
    }
}
