//! All that this crate knows of go-plugin, of HashiCorp's SDKs for providers, and of the gRPC server under them.

use super::goroutine::{Ancestor, Goroutine};
use crate::kind::Kind;

/// How many goroutines a function begins for a plugin's one server. Any more belong to a second server.
pub(super) type Share = (&'static str, usize);

/// The accept loop and the listener for interrupts, which start just after the handshake.
pub(super) const AFTER_HANDSHAKE: Share = ("github.com/hashicorp/go-plugin.Serve", 2);

/// Those, the broker's receiver, and the copiers of stdout and stderr.
pub(super) const AT_START_UP: [Share; 3] = [
    AFTER_HANDSHAKE,
    ("github.com/hashicorp/go-plugin.(*GRPCServer).Init", 1),
    ("github.com/hashicorp/go-plugin.newGRPCStdioServer", 2),
];

const ACCEPT_LOOP: &str = "google.golang.org/grpc.(*Server).Serve";

/// The creators of what serves a connection. It lasts as long as the host keeps the connection open.
const CONNECTION_CREATORS: [&str; 5] = [
    ACCEPT_LOOP,
    "google.golang.org/grpc.(*Server).handleRawConn",
    "google.golang.org/grpc/internal/transport.NewServerTransport",
    "google.golang.org/grpc/internal/transport.newHTTP2Server",
    "github.com/hashicorp/go-plugin.(*gRPCBrokerServer).StartStream",
];

/// The handlers of the two streams that a host holds open on each connection.
const HOST_STREAMS: [&str; 2] =
    ["go-plugin.(*gRPCBrokerServer).StartStream", "go-plugin.(*grpcStdioServer).StreamStdio"];

/// Begins a goroutine for each call.
const HANDLER_CREATOR: &str = "google.golang.org/grpc.(*Server).serveStreams";

const SDK_PACKAGES: [&str; 2] = ["github.com/hashicorp/terraform-plugin-", "github.com/hashicorp/go-plugin."];
/// The SDKv2 begins a merger in each Configure call.
const CONFIGURE_MERGER_CREATOR: &str = "(*GRPCProviderServer).StopContext";
/// Some releases of terraform-plugin-go begin one in every call.
const CALL_MERGER_CREATOR: &str = "(*server).stoppableContext";

const CONFIGURE: &str = "ConfigureProvider";

/// The rpcs that protocol 6 renamed. Reports use the new names.
const RENAMED_RPCS: [(&str, &str); 6] = [
    ("GetSchema", "GetProviderSchema"),
    ("PrepareProviderConfig", "ValidateProviderConfig"),
    ("ValidateResourceTypeConfig", "ValidateResourceConfig"),
    ("ValidateDataSourceConfig", "ValidateDataResourceConfig"),
    ("Configure", CONFIGURE),
    ("Stop", "StopProvider"),
];

pub(super) fn serves_the_host(goroutine: &Goroutine) -> bool {
    CONNECTION_CREATORS.contains(&goroutine.creator.function.as_str())
        || HOST_STREAMS.iter().any(|handler| goroutine.is_in(handler))
}

pub(super) fn is_begun_by_sdk(goroutine: &Goroutine) -> bool {
    SDK_PACKAGES.iter().any(|package| goroutine.creator.function.starts_with(package))
}

/// The kind and name of a goroutine that the SDK is known to leak.
pub(super) fn known_leak(goroutine: &Goroutine) -> Option<(Kind, &'static str)> {
    let creator = goroutine.creator.function.as_str();
    if !is_begun_by_sdk(goroutine) {
        None
    } else if creator.ends_with(CONFIGURE_MERGER_CREATOR) || creator.ends_with(CALL_MERGER_CREATOR) {
        Some((Kind::StopMerger, "stop-context merger"))
    } else if creator.ends_with("(*GRPCServer).Init") {
        Some((Kind::BrokerReceiver, "broker receiver"))
    } else {
        None
    }
}

/// The rpc that began a goroutine, where its creator alone tells.
pub(super) fn rpc_by_creator(goroutine: &Goroutine) -> Option<&'static str> {
    let is_merger =
        is_begun_by_sdk(goroutine) && goroutine.creator.function.ends_with(CONFIGURE_MERGER_CREATOR);
    is_merger.then_some(CONFIGURE)
}

/// Whether `ancestor` answered a call. Its own ancestors served the connection, and had no part in the call.
pub(super) fn is_handler(ancestor: &Ancestor) -> bool {
    ancestor.creator.function.starts_with(HANDLER_CREATOR) || rpc_of(ancestor).is_some()
}

/// The rpc that `ancestor` was answering, unless its stack was too deep for Go to keep that frame.
pub(super) fn rpc_of(ancestor: &Ancestor) -> Option<&str> {
    let rpc = ancestor.frames.iter().rev().find_map(|frame| rpc_handled_by(&frame.function))?;
    let renamed = RENAMED_RPCS.iter().find(|(old, _)| *old == rpc);
    Some(renamed.map_or(rpc, |(_, new)| new))
}

/// `ReadResource` for the generated `tfplugin5._Provider_ReadResource_Handler`.
fn rpc_handled_by(function: &str) -> Option<&str> {
    let (_package, rpc) = function.strip_suffix("_Handler")?.split_once("._Provider_")?;
    Some(rpc)
}

/// The id of the goroutine that served the plugin in which `goroutine` was begun.
pub(super) fn server_of(goroutine: &Goroutine) -> Option<u64> {
    goroutine.ancestors.iter().find(|ancestor| is_server(ancestor)).map(|server| server.id)
}

fn is_server(ancestor: &Ancestor) -> bool {
    ancestor.frames.iter().any(|frame| frame.function == AFTER_HANDSHAKE.0)
}

pub(super) fn accepts_connections(function: &str) -> bool {
    function == ACCEPT_LOOP
}

/// If `goroutine` waits for the first words on a new connection to a plugin: the ancestors of that plugin's server.
pub(super) fn behind_silent_connection(goroutine: &Goroutine) -> Option<&[Ancestor]> {
    let [_accept_loop, server, elders @ ..] = &goroutine.ancestors[..] else { return None };
    (goroutine.is_in("grpc.(*Server).handleRawConn") && is_server(server)).then_some(elders)
}

/// Whether `function` begins the goroutines that read a command's output, in terraform-exec or without it.
pub(super) fn reads_commands(function: &str) -> bool {
    function.ends_with("tfexec.(*Terraform).runTerraformCmd") || function == "os/exec.(*Cmd).Start"
}
