//! Tests of the protocol crate, over real sockets and against real plugins.
//!
//! This binary is also the plugin, and the host, that the tests start as a child.

mod broker;
mod calls;
mod children;
mod citizen;
mod probe;
mod routing;
mod streams;
mod tls;
mod wire;
#[cfg(target_os = "linux")]
mod wrappers;

use std::env;
use std::process::ExitCode;

use tfacc_peers::{plain, with_peers};

fn main() -> ExitCode {
    match env::args().nth(1).as_deref() {
        Some("--plugin") => return probe::server().run("hashicorp/probe"),
        #[cfg(target_os = "linux")]
        Some("--tcp") => wrappers::listen_on_tcp(),
        Some("--host") => children::host(),
        _ => {}
    }
    tfacc_peers::run([
        plain![
            wire::proto_files_match_the_table,
            wire::generated_code_is_fresh,
            wire::version_5_shares_the_messages_of_version_6,
            broker::a_peer_that_never_comes_is_a_timeout,
            broker::a_closed_connection_ends_its_broker,
            calls::both_protocols_carry_values_and_unknowns,
            calls::messages_may_be_large_but_have_a_limit,
            calls::stop_cancels_calls_in_flight_and_no_later_one,
            calls::a_tap_on_a_proxy_sees_calls_and_can_answer_them,
            children::what_cannot_start_is_named,
            children::what_is_no_provider_is_named_with_its_last_words,
            children::a_hang_before_the_handshake_is_ended,
            children::a_handshake_with_nothing_behind_it_fails_the_connection,
            children::a_crash_shows_its_last_words,
            children::a_log_flood_blocks_nothing_and_is_bounded,
            children::malformed_answers_are_errors_and_the_connection_lives,
            children::sockets_are_private_and_short_however_long_tmpdir_is,
            citizen::by_hand_it_explains_itself,
            citizen::it_is_healthy_and_streams_its_stdout,
            citizen::it_ignores_sigint_and_closes_on_sigterm,
            citizen::it_exits_when_its_host_dies,
            citizen::it_offers_a_census_only_when_asked,
            children::a_temp_dir_is_apart_from_the_sockets_however_long_its_path,
            routing::a_routed_connection_follows_its_router,
            routing::a_proxied_connection_follows_its_router,
            routing::a_call_in_flight_survives_a_change_of_process,
            routing::an_error_shows_the_last_words_of_the_process_that_was_called,
            streams::progress_arrives_while_the_action_runs_and_the_tap_sees_all_of_it,
            streams::an_endless_list_ends_at_its_limit,
            streams::a_state_crosses_in_chunks_both_ways,
            tls::only_the_holder_of_the_pinned_certificate_is_served,
            tls::a_plugin_that_takes_plaintext_is_started_once_and_given_no_certificate,
            tls::a_host_speaks_tls_to_a_rust_plugin_that_insists,
        ],
        #[cfg(target_os = "linux")]
        plain![
            children::a_child_dies_with_a_killed_host,
            tls::a_host_refuses_a_server_with_another_certificate_than_its_handshake,
            wrappers::the_server_behind_a_script_is_found_and_killed,
            wrappers::the_holder_of_a_tcp_port_is_the_server,
            wrappers::a_server_that_was_there_before_is_left_alive,
        ],
        with_peers![
            broker::as_host_of_go_plugin,
            broker::as_plugin_of_go_plugin,
            calls::a_go_provider_answers_and_shuts_down,
            tls::a_host_speaks_tls_to_a_go_provider_that_insists,
        ],
    ])
}
