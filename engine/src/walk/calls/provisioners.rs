//! The arguments of a provisioner, as validation and apply evaluate them.

use tfacc_value::{Attribute, Block, Type, Value};

use super::Instance;
use crate::config::{Provisioner, Provisioners};
use crate::support::Fallible;
use crate::walk::eval::Site;

const CONNECTION_TEXTS: &str = "type user password timeout script_path target_platform private_key certificate \
    host_key agent_identity proxy_scheme proxy_host proxy_user_name proxy_user_password bastion_host \
    bastion_host_key bastion_user bastion_password bastion_private_key bastion_certificate cacert";
const CONNECTION_NUMBERS: &str = "port proxy_port bastion_port";
const CONNECTION_FLAGS: &str = "agent https insecure use_ntlm";

fn connection_schema() -> Block {
    let mut attributes = vec![("host", Attribute::required(Type::String))];
    for (names, ty) in
        [(CONNECTION_TEXTS, Type::String), (CONNECTION_NUMBERS, Type::Number), (CONNECTION_FLAGS, Type::Bool)]
    {
        attributes.extend(names.split_whitespace().map(|name| (name, Attribute::optional(ty.clone()))));
    }
    Block::new(attributes)
}

pub(crate) struct Arguments {
    pub config: Value,
    pub connection: Option<Value>,
}

/// Evaluates one of `provisioners`. Its own `connection` block overrides the one that they share.
pub(crate) async fn arguments(
    instance: &Instance<'_>,
    site: &Site,
    provisioners: &Provisioners,
    provisioner: &Provisioner,
) -> Fallible<Arguments> {
    let schema = &instance.context.inputs.schemas.provisioners[&provisioner.kind];
    let config = instance.evaluator.decode(site, &provisioner.body, schema).await?;
    let bodies = provisioners.connection.iter().chain(&provisioner.connection).map(|body| (**body).clone());
    let connection = match bodies.reduce(|shared, own| shared.overridden_by(&own)) {
        Some(body) => Some(instance.evaluator.decode(site, &body, &connection_schema()).await?),
        None => None,
    };
    Ok(Arguments { config, connection })
}
