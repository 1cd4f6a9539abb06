//! The census, against real tasks, clients, processes and providers.
//!
//! A [`leakcheck::Process`] blames all that appears in its process, so each test runs in one of its own.

mod children;
mod gallery;
mod go;
mod harness;
mod leaks;
mod load;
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
            rules::selectors_match_whole_names_and_path_parts,
            rules::carried_survivors_are_blamed_once,
            rules::only_the_go_sdk_is_spared,
            rules::reports_escape_control_characters,
            go::any_text_reads_as_a_dump,
            go::an_old_dump_tells_the_idle_set_by_its_creators,
        ],
        alone![
            harness::a_report_names_kind_site_call_and_state,
            harness::a_call_is_inherited_through_unlabelled_parents,
            harness::a_guard_gathers_its_parts,
            harness::only_uncaught_panics_in_tasks_count,
            harness::a_call_that_blocks_is_warned_of,
            harness::tolerated_survivors_do_not_wait_out_the_grace,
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
            load::only_the_leaky_one_of_eight_fails,
            load::clean_steps_raise_no_alarm,
        ],
        with_peers![
            gallery::has_the_same_verdicts_when_stripped,
            go::the_gallery_is_judged_right,
            go::an_allowed_client_does_not_cover_its_streams,
            go::a_goroutine_that_respawns_itself_is_never_missed,
            go::the_reader_attaches_at_every_start,
            go::a_dump_gives_the_same_verdicts,
            go::part_of_a_dump_is_judged_as_a_part,
            go::damaged_memory_never_panics_the_reader,
            providers::the_go_fixture_leaks_under_terraform,
            providers::old_random_leaks_a_merger_per_configure,
            providers::old_randoms_dump_shows_its_mergers,
            providers::current_providers_are_clean,
        ],
    ];
    let linux = cfg!(target_os = "linux");
    let on_linux = on_linux.map(|group| {
        let ignore_elsewhere =
            |test: tfacc_peers::Trial| if linux { test } else { test.with_ignored_flag(true) };
        group.into_iter().map(ignore_elsewhere).collect()
    });
    tfacc_peers::run(anywhere.into_iter().chain(on_linux))
}
