//! The census, against real tasks, clients, processes and providers.
//!
//! A [`leakcheck::Process`] blames all that appears in its process, so each test runs in one of its own.

mod children;
mod gallery;
mod go;
mod harness;
mod hooks;
mod leaks;
mod load;
mod origins;
mod pools;
mod providers;
mod rules;
mod support;

use std::process::ExitCode;

use support::alone;
use tfacc_peers::{plain, with_peers};

fn main() -> ExitCode {
    if let Some(exit) = support::play_role() {
        return exit;
    }
    let anywhere = [
        plain![
            rules::an_allowance_bounds_the_sum_of_what_it_selects,
            rules::a_narrow_allowance_is_used_before_a_wide_one,
            rules::idle_connections_pass_only_by_a_users_allowance,
            rules::selectors_match_whole_names_and_path_parts,
            rules::carried_survivors_are_blamed_once,
            rules::only_the_go_sdk_is_spared,
            rules::reports_escape_control_characters,
            go::any_text_reads_as_a_dump,
            go::a_dump_with_labels_and_ancestors_is_read,
            go::an_old_dump_tells_the_idle_set_by_its_creators,
        ],
        alone![
            harness::a_report_names_kind_site_call_and_state,
            harness::a_call_is_inherited_through_unlabelled_parents,
            harness::a_guard_gathers_its_parts,
            harness::only_uncaught_panics_in_tasks_count,
            harness::a_call_that_blocks_is_warned_of,
            harness::tolerated_survivors_do_not_wait_out_the_grace,
            harness::the_shortest_grace_still_gives_names,
            harness::a_current_thread_runtime_runs_while_it_settles,
            harness::a_task_that_respawns_itself_is_never_missed,
        ],
    ];
    let on_linux = [
        plain![gallery::is_judged_right, gallery::has_the_same_verdicts_without_names],
        alone![
            harness::a_thread_that_respawns_itself_is_never_missed,
            harness::threads_that_have_stopped_respawning_raise_no_alarm,
            harness::what_the_harness_opens_can_be_exempt,
            harness::an_old_descriptor_does_not_hide_a_new_one,
            harness::tokios_own_things_raise_no_alarm,
            children::any_child_shows_what_the_system_sees,
            children::a_child_that_has_exited_is_not_checked,
            children::what_appears_has_the_calls_that_were_in_flight,
            children::a_call_that_shares_its_look_is_still_a_candidate,
            children::what_appears_between_calls_may_be_of_any_that_is_remembered,
            children::a_temporary_folder_shows_what_is_new_at_any_depth,
            hooks::a_plugin_is_exempt_with_its_descendants_and_pipes,
            hooks::only_threads_of_an_exempt_name_are_exempt,
            hooks::what_the_provider_begins_during_a_hook_counts,
            hooks::what_descends_from_a_hook_is_exempt_also_later,
            hooks::a_mock_servers_late_event_loop_and_connections_are_exempt,
            hooks::a_mock_from_before_the_baseline_keeps_its_connections,
            pools::rayons_global_pool_is_shared_and_hides_no_other_thread,
            pools::a_rayon_pool_of_ones_own_is_not_shared,
            pools::a_global_pool_that_a_hook_started_hides_no_thread,
            pools::one_http_client_is_a_shared_pool_and_two_are_not,
            load::only_the_leaky_one_of_eight_fails,
            load::clean_steps_raise_no_alarm,
        ],
        with_peers![
            gallery::has_the_same_verdicts_when_stripped,
            go::the_gallery_is_judged_right,
            go::where_no_process_can_be_seen_the_file_tells_a_go_program,
            go::an_allowed_client_does_not_cover_its_streams,
            go::a_goroutine_that_respawns_itself_is_never_missed,
            go::the_reader_attaches_at_every_start,
            go::a_dump_gives_the_same_verdicts,
            go::part_of_a_dump_is_judged_as_a_part,
            go::damaged_memory_never_panics_the_reader,
            origins::what_a_library_begins_has_the_authors_line,
            origins::the_authors_line_is_found_without_build_information,
            origins::a_dump_has_the_authors_files_too,
            origins::idle_connections_are_counted_by_their_transports,
            origins::a_connection_that_no_goroutine_serves_may_be_pooled,
            origins::only_a_goroutine_in_time_sleep_is_sleeping,
            origins::a_lost_file_stays_open_while_the_collector_is_held,
            origins::the_pipes_kept_for_splice_are_no_leak_and_others_are,
            origins::temporary_files_have_one_name_and_their_calls,
            providers::a_goroutine_has_the_call_whose_handler_began_it,
            providers::what_a_worker_leaks_for_later_calls_is_theirs_too,
            providers::the_go_fixture_leaks_under_terraform,
            providers::old_random_leaks_a_merger_per_configure,
            providers::old_randoms_dump_shows_its_mergers,
            providers::current_providers_are_clean,
        ],
        with_peers![go::the_gallery_is_judged_right_on_arm64]
            .into_iter()
            .map(|test| test.with_ignored_flag(true))
            .collect(),
    ];
    let linux = cfg!(target_os = "linux");
    let on_linux = on_linux.map(|group| {
        let ignore_elsewhere =
            |test: tfacc_peers::Trial| if linux { test } else { test.with_ignored_flag(true) };
        group.into_iter().map(ignore_elsewhere).collect()
    });
    tfacc_peers::run(anywhere.into_iter().chain(on_linux))
}
