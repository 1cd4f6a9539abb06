//! The SDK's answers, over a real socket. The fixtures' own tests hold it against the real CLIs.

mod front_page;
mod heartbeat;
mod identity;
mod later;
mod lifetimes;
mod options;
mod schemas;
mod states;

use std::process::ExitCode;
use std::time::Duration;

use tfacc_peers::{plain, with_peers};
use tfacc_proto::grpc::Listener;
use tfacc_proto::host::{Connection, Endpoint};
use tfacc_sdk::Provider;
use tokio::runtime::{Builder, Handle};

/// Serves `P` for as long as `test` runs, and then until its instance has closed.
async fn serving<P: Provider, T>(test: impl AsyncFnOnce(&Connection) -> T) -> T {
    let server = tfacc_sdk::internal::server::<P>();
    let listener = Listener::private().unwrap();
    let testing = async {
        let connection = Connection::open(&Endpoint::new(listener.address(), server.protocol())).await;
        let outcome = test(&connection.unwrap()).await;
        server.shutdown();
        outcome
    };
    let runtime = Handle::current();
    let both = async { tokio::join!(testing, server.accept(&listener, &runtime)).0 };
    tokio::time::timeout(Duration::from_secs(60), both).await.expect("the test to end in a minute")
}

fn serve<P: Provider, T>(test: impl AsyncFnOnce(&Connection) -> T) -> T {
    Builder::new_current_thread().enable_all().build().unwrap().block_on(serving::<P, T>(test))
}

fn main() -> ExitCode {
    if std::env::args().nth(1).as_deref() == Some("--kitchen") {
        return options::configure_kitchen(std::env::args().nth(2));
    }
    tfacc_peers::run([
        plain![
            front_page::a_provider_links_no_engine_harness_or_allocator,
            heartbeat::only_a_bare_one_survives_and_each_instance_closes_once,
            identity::an_identity_of_several_parts_imports_and_upgrades,
            identity::a_plan_hook_can_force_a_replacement,
            later::an_error_defers_only_where_the_host_allows_it,
            later::a_plan_defers_only_where_the_host_allows_it,
            later::an_unknown_provider_block_defers_a_read,
            later::a_list_fetches_nothing_beyond_its_limit,
            later::an_action_is_validated_when_invoked_and_its_panic_is_an_error,
            lifetimes::tasks_end_with_their_owner,
            lifetimes::a_panic_in_a_task_fails_the_call_once,
            lifetimes::stop_waits_only_for_what_is_uninterrupted,
            lifetimes::a_delete_that_did_not_finish_keeps_the_state,
            lifetimes::a_create_that_forgets_a_value_fails_and_is_kept,
            lifetimes::a_held_client_is_named_if_it_outlives_its_instance,
            options::flattened_fields_are_the_models_own_and_skipped_ones_are_not,
            options::a_duration_changes_only_when_its_length_does,
            options::an_unknown_within_a_value_forces_the_replacement_that_it_may_turn_out_to_need,
            options::the_environment_fills_in_what_the_provider_block_leaves_out,
            options::a_question_mark_takes_errors_of_any_kind_with_their_causes,
            schemas::each_validator_refuses_and_accepts,
            schemas::each_mistake_in_a_schema_is_named,
            schemas::a_negative_version_is_refused,
            schemas::nested_changes_replace_and_keep,
            schemas::stored_state_follows_a_changed_schema,
            schemas::a_provider_can_be_held_to_protocol_5,
            states::what_a_handler_leaves_unknown_keeps_its_stored_value,
            states::a_result_that_does_not_fit_the_schema_is_kept_as_far_as_it_does,
            states::a_change_of_timeouts_alone_needs_no_update,
            states::a_kept_null_stays_null_and_a_third_stays_a_third,
        ],
        with_peers![front_page::the_example_fits_in_45_formatted_lines],
    ])
}
