//! Running a resource's provisioners.

use std::collections::BTreeMap;

use tfacc_value::{Attribute, Block, Marks, Type, Value};

use crate::config::{Provisioner, Provisioners};
use crate::operation::event::{Activity, Event};
use crate::provider::local_exec;
use crate::support::Fallible;
use crate::walk::calls::instance::{Instance, placed};
use crate::walk::{Site, Walk};

const CONNECTION_TEXTS: &str = "type host user password timeout script_path target_platform private_key certificate host_key \
    agent_identity proxy_scheme proxy_host proxy_user_name proxy_user_password bastion_host bastion_host_key bastion_user \
    bastion_password bastion_private_key bastion_certificate cacert";

fn connection_schema() -> Block {
    let sorts = [
        (CONNECTION_TEXTS, Type::String),
        ("port proxy_port bastion_port", Type::Number),
        ("agent https insecure use_ntlm", Type::Bool),
    ];
    let names =
        sorts.iter().flat_map(|(names, ty)| names.split_whitespace().map(move |name| (name, ty.clone())));
    Block::new(names.map(|(name, ty)| {
        (name, if name == "host" { Attribute::required(ty) } else { Attribute::optional(ty) })
    }))
}

impl Walk<'_> {
    /// The provisioner's arguments, and those of its connection.
    async fn arguments(
        &self,
        site: &Site,
        shared: &Provisioners,
        provisioner: &Provisioner,
    ) -> Fallible<(Value, Option<Value>)> {
        let config = self
            .decode(site, &provisioner.body, &self.inputs.schemas.provisioners[&provisioner.kind])
            .await?;
        let bodies = shared.connection.iter().chain(&provisioner.connection).map(|body| (**body).clone());
        let Some(body) = bodies.reduce(|base, own| base.overridden_by(&own)) else {
            return Ok((config, None));
        };
        Ok((config, Some(self.decode(site, &body, &connection_schema()).await?)))
    }

    pub(crate) async fn validate_provisioners(
        &self,
        instance: &Instance<'_>,
        provisioners: &Provisioners,
    ) -> Fallible {
        let site = Site { own: Some(Value::unknown(instance.kind.ty.clone())), ..instance.site.clone() };
        for provisioner in &provisioners.all {
            let config = self.arguments(&site, provisioners, provisioner).await?.0.unmarked_deep();
            if &*provisioner.kind != "local-exec" {
                let verdict =
                    self.operation.session.with_provisioner(&provisioner.kind, |plugin| async move {
                        Ok(plugin.validate(&config).await)
                    });
                self.heed(instance, placed(verdict.await?, None, Some(&provisioner.span)))?;
            }
        }
        Ok(())
    }

    /// Runs those for creating, or those for destroying, in order.
    pub(crate) async fn provision(
        &self,
        instance: &Instance<'_>,
        provisioners: &Provisioners,
        own: &Value,
        destroying: bool,
    ) -> Fallible {
        let site = Site { own: Some(own.clone()), ..instance.site.clone() };
        for provisioner in &provisioners.all {
            if provisioner.on_destroy != destroying {
                continue;
            }
            if self.operation.is_stopping() {
                return Err(crate::walk::halted().into());
            }
            let (config, connection) = self.arguments(&site, provisioners, provisioner).await?;
            let result = self
                .during(
                    instance,
                    Activity::Provision,
                    self.run_provisioner(instance, provisioner, &config, connection),
                )
                .await;
            if !provisioner.continue_on_failure || self.operation.is_stopping() {
                result.map_err(|errors| placed(errors, None, Some(&provisioner.span)))?;
            }
        }
        Ok(())
    }

    async fn run_provisioner(
        &self,
        instance: &Instance<'_>,
        provisioner: &Provisioner,
        config: &Value,
        connection: Option<Value>,
    ) -> Fallible {
        let hidden = [(Marks::SENSITIVE, "sensitive"), (Marks::EPHEMERAL, "ephemeral")]
            .into_iter()
            .find(|(mark, _)| config.marks_deep().has(*mark));
        let notice = hidden.map(|(_, word)| format!("(output suppressed due to {word} value in config)"));
        let output = |text: &str| {
            for line in text.lines().chain(text.is_empty().then_some("")) {
                self.operation.tell(Event::Output {
                    address: &instance.name,
                    provisioner: &provisioner.kind,
                    line: notice.as_deref().unwrap_or(line),
                });
            }
        };
        let config = config.unmarked_deep();
        if &*provisioner.kind == "local-exec" {
            let mut result =
                local_exec::run(&self.operation.root, &config, &output, self.operation.stop_requested())
                    .await;
            if let Some((errors, notice)) = result.as_mut().err().zip(notice.as_ref()) {
                errors.iter_mut().for_each(|error| error.detail = format!("The command failed. {notice}"));
            }
            return result;
        }
        let text = |(name, value): (&String, &Value)| {
            Some((name.clone(), tfacc_hcl::convert(value, &Type::String).ok()?.as_str()?.to_owned()))
        };
        let connection: Option<BTreeMap<_, _>> = connection
            .as_ref()
            .and_then(Value::entries)
            .map(|entries| entries.iter().filter_map(text).collect());
        let running = self.operation.session.with_provisioner(&provisioner.kind, |plugin| async move {
            Ok(plugin.provision(&config, connection.as_ref(), output).await)
        });
        self.heed(instance, placed(running.await?, None, Some(&provisioner.span)))
    }
}
