//! Where a plugin's `main` begins.

use std::io::{self, Write};
use std::marker::PhantomData;
use std::process::ExitCode;
use std::sync::Arc;

use tfacc_proto::Protocol;
use tfacc_proto::plugin::Server;

use super::instance::Instance;
use super::provisioner;
use crate::call::context::Context;
use crate::call::life::AnyProvider;
use crate::call::{logs, panics};
use crate::model::check::{Role, check_schema};
use crate::model::convert::Model;
use crate::provider::catalog::{Catalog, Entry, Lifecycle, input, invalid_schema};
use crate::provider::registry::Registry;
use crate::provider::traits::{Provider, Provisioner};

/// Is a provider's whole `main`: serves the Terraform or OpenTofu that started it.
///
/// Started by hand with `-debug`, it prints the `TF_REATTACH_PROVIDERS` line and serves until Ctrl-C.
pub fn serve<P: Provider>() -> ExitCode {
    run(server::<P>(), P::NAMESPACE, P::NAME)
}

/// Is a provisioner's whole `main`.
pub fn serve_provisioner<T: Provisioner>() -> ExitCode {
    run(provisioner_server::<T>(), "provisioner", "provisioner")
}

fn run(server: Server, namespace: &str, name: &str) -> ExitCode {
    logs::route_logs(name, |line| {
        let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
    });
    server.run(&format!("{namespace}/{name}"))
}

fn prepare() {
    leakcheck::library_source(concat!(env!("CARGO_MANIFEST_DIR"), "/src"));
    panics::note_locations();
}

/// The provider as a server, which makes an instance for each connection.
pub fn server<P: Provider>() -> Server {
    let lifecycle = Lifecycle {
        configure: |config, call| {
            Box::pin(async move {
                Ok(Arc::new(P::configure(input(&config)?, &Context::bare(call)).await?) as AnyProvider)
            })
        },
        close: |provider| {
            Box::pin(async move {
                if let Some(provider) = provider.downcast_ref::<P>() {
                    provider.close().await;
                }
            })
        },
    };
    let catalog = Catalog::new(P::NAME, Entry::new(P::Config::shape(), P::validate, lifecycle));
    let mut registry = Registry { catalog, provider: PhantomData };
    P::register(&mut registry);
    serve_catalog(registry.catalog, P::PROTOCOL)
}

fn serve_catalog(mut catalog: Catalog, protocol: Option<Protocol>) -> Server {
    prepare();
    let schemas = catalog.seal();
    let catalog = Arc::new(catalog);
    let server = Server::provider(schemas, move || Instance::new(catalog.clone()));
    match protocol {
        Some(protocol) => server.only(protocol),
        None => server,
    }
}

/// The provisioner as a server.
pub fn provisioner_server<T: Provisioner>() -> Server {
    serve_entry(Entry::new(T::shape(), <T as Provisioner>::validate, |(config, session), call| {
        Box::pin(async move { T::provision(input(&config)?, &session, &Context::bare(call)).await })
    }))
}

fn serve_entry(entry: provisioner::Served) -> Server {
    prepare();
    let mistake = check_schema(&entry.shape, Role::Provisioner).err();
    let diagnostics =
        mistake.map(|error| invalid_schema("the provisioner block", error)).into_iter().collect();
    Server::provisioner(entry.shape.to_schema(), diagnostics, entry)
}
