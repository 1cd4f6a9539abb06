//! Lets a second worker reach a mock at the address that died with the first.
//!
//! Teardown must use the variables that made the objects. With new ones it might look in another account, find
//! nothing, and call that clean. So the variables stay, and the old address is led to the mock that was started again.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::LazyLock;

use regex::Regex;
use tokio::net::{TcpListener, TcpStream};

use crate::case::config::Variables;
use crate::support::files::{read_json, write_json};
use crate::support::hook_runtime::block_on;
use crate::testbed::{Halt, Testbed};

/// The loopback addresses in each variable, in order.
type Addresses = BTreeMap<String, Vec<SocketAddr>>;

/// Writes down the addresses in the variables that were set before the first step.
pub(super) fn record(testbed: &mut Testbed, variables: &Variables) -> Result<(), Halt> {
    let addresses = addresses_in(variables);
    if addresses.is_empty() {
        return Ok(());
    }
    let file = testbed.run.mock_addresses();
    let written = write_json(&file, &addresses);
    testbed.or_fail(written.map_err(|error| format!("cannot write {}: {error}", file.display())))
}

/// Leads each recorded address to the one that has taken its place in `variables`.
pub(super) fn revive(testbed: &mut Testbed, variables: &Variables) {
    let Ok(recorded) = read_json::<Addresses>(&testbed.run.mock_addresses()) else { return };
    let current = addresses_in(variables);
    for (name, addresses) in recorded {
        for (old, new) in addresses.into_iter().zip(current.get(&name).into_iter().flatten()) {
            if old != *new {
                // An address that is taken may be a container's, which has outlived the worker and still has the objects.
                let _ = testbed.as_users_code(|| block_on(forward(old, *new)));
            }
        }
    }
}

fn addresses_in(variables: &Variables) -> Addresses {
    static LOOPBACK: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)(localhost|127\.0\.0\.1|\[::1\]):(\d+)").expect("our own pattern is valid")
    });
    let mut addresses = Addresses::new();
    for (name, value) in variables {
        for found in LOOPBACK.captures_iter(&value.to_string()) {
            let Ok(port) = found[2].parse() else { continue };
            let host =
                if &found[1] == "[::1]" { Ipv6Addr::LOCALHOST.into() } else { Ipv4Addr::LOCALHOST.into() };
            addresses.entry(name.clone()).or_default().push(SocketAddr::new(host, port));
        }
    }
    addresses
}

async fn forward(from: SocketAddr, to: SocketAddr) -> crate::support::Result {
    let listener = TcpListener::bind(from).await?;
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            tokio::spawn(async move {
                let mut mock = TcpStream::connect(to).await?;
                tokio::io::copy_bidirectional(&mut client, &mut mock).await
            });
        }
    });
    Ok(())
}
