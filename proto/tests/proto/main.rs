//! Tests of the protocol crate, over real sockets and against real plugins.

mod wire;

use std::process::ExitCode;

use tfacc_peers::plain;

fn main() -> ExitCode {
    tfacc_peers::run([plain![
        wire::proto_files_match_the_table,
        wire::generated_code_is_fresh,
        wire::version_5_shares_the_messages_of_version_6,
    ]])
}
