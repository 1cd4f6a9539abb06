//! What grows with a Go provider's work fails at its author's line, and what levels off passes.

use std::time::Duration;

use tfacc::prelude::*;
use tfacc::report::{CaseReport, Leak, Per, Verdict};

use crate::support::{fails, passes, says, trials};

trials! {
    each_engine_with_peers:
        a_transport_for_each_read_fails_at_the_authors_line, a_shared_transport_is_a_pool;
    with_peers:
        a_goroutine_for_each_read_fails_and_its_twin_passes, a_worker_that_is_begun_once_passes_and_hides_no_leak,
        a_librarys_goroutine_is_placed_at_the_authors_line, files_and_processes_name_their_call,
        a_cache_that_reads_fill_explains_what_writes_left, a_pipe_for_splice_is_no_leak, a_sleeper_is_not_said_to_wait_for_stop, a_pool_stays_healthy_over_many_steps,
        a_leak_that_begins_after_the_call_is_found, a_leak_that_exhausts_a_quota_is_found,
        a_leak_in_the_last_of_many_objects_is_found, a_cache_excuses_no_other_leak_of_its_sort,
        an_allowance_for_idle_connections_still_applies;
}

#[derive(Clone, Copy, PartialEq)]
enum Code {
    Leaking,
    Repaired,
}

#[derive(Clone, Copy, PartialEq)]
enum On {
    Create,
    Read,
}

fn things(count: usize, leak: &str, on: On, code: Code) -> String {
    let on_read = on == On::Read;
    let repaired = code == Code::Repaired;
    format!(
        "resource \"leaky_thing\" \"a\" {{
           count    = {count}
           leak     = {leak:?}
           on_read  = {on_read}
           repaired = {repaired}
         }}\n"
    )
}

fn case(engine: &str) -> Case {
    Case::local(binary(tfacc::once(|| tfacc_peers::go_fixture("leaky")))).engine(engine)
}

/// A real leak never ends, so a short grace period only saves time.
#[track_caller]
fn leak_of(engine: &str, config: String) -> Leak {
    let report =
        fails(case(engine).grace(Duration::from_millis(500)).step(apply(config)), &["outlived the step"]);
    let mut failed = report.steps[0].leaks.iter().filter(|leak| leak.verdict == Verdict::Failed);
    failed.next().unwrap().clone()
}

/// The fixture marks each line that may be blamed.
#[track_caller]
fn assert_at_marked_line(leak: &Leak) {
    let site = leak.survivor.site.as_deref().unwrap_or_else(|| panic!("no site: {leak:?}"));
    let (file, line) = site.rsplit('/').next().unwrap().split_once(':').unwrap();
    let source = std::fs::read_to_string(tfacc_peers::workspace().join("fixtures/go/leaky").join(file));
    let source = source.unwrap_or_else(|_| panic!("{site} is not the author's"));
    let text = source.lines().nth(line.parse::<usize>().unwrap() - 1).unwrap();
    assert!(text.ends_with("// site"), "{site} is {text}");
}

#[track_caller]
fn assert_begun_in(leak: &Leak, rpc: &str) {
    let during = &leak.survivor.during;
    assert!(!during.is_empty() && during.keys().all(|call| call.starts_with(rpc)), "{leak:?}");
}

fn verdicts(report: &CaseReport) -> Vec<(Verdict, Option<Per>)> {
    report.steps[0].leaks.iter().map(|leak| (leak.verdict, leak.per)).collect()
}

fn a_transport_for_each_read_fails_at_the_authors_line(engine: &str) {
    let leak = leak_of(engine, things(1, "transport", On::Read, Code::Leaking));
    assert_eq!(leak.per, Some(Per::Call));
    says(&leak.why, &["more read-only calls left"]);
    assert_at_marked_line(&leak);
    assert_begun_in(&leak, "ReadResource");
}

fn a_shared_transport_is_a_pool(engine: &str) {
    for on in [On::Read, On::Create] {
        let report = passes(case(engine).step(apply(things(5, "transport", on, Code::Repaired))));
        assert_eq!(verdicts(&report), [(Verdict::Bounded, Some(Per::Instance))]);
        assert_eq!(report.to_string(), "");
    }
}

fn a_goroutine_for_each_read_fails_and_its_twin_passes() {
    let leak = leak_of("embedded", things(1, "ticker", On::Read, Code::Leaking));
    assert_eq!(leak.per, Some(Per::Call));
    assert_at_marked_line(&leak);
    let report = passes(case("embedded").step(apply(things(1, "ticker", On::Read, Code::Repaired))));
    assert_eq!(verdicts(&report), []);
}

fn a_worker_that_is_begun_once_passes_and_hides_no_leak() {
    for on in [On::Read, On::Create] {
        let report = passes(case("embedded").step(apply(things(4, "worker", on, Code::Repaired))));
        assert_eq!(verdicts(&report), [(Verdict::Bounded, Some(Per::Process))]);
        assert_at_marked_line(&leak_of("embedded", things(4, "worker", on, Code::Leaking)));
    }
}

fn a_librarys_goroutine_is_placed_at_the_authors_line() {
    for leak in ["grpc-client", "session", "database", "response-body"] {
        let leak = leak_of("embedded", things(3, leak, On::Create, Code::Leaking));
        assert_at_marked_line(&leak);
        assert_begun_in(&leak, "ApplyResourceChange");
    }
}

fn files_and_processes_name_their_call() {
    for (name, kind) in [("temp-file", Kind::TempFile), ("lost-file", Kind::File), ("process", Kind::Process)]
    {
        let leak = leak_of("embedded", things(1, name, On::Read, Code::Leaking));
        assert_eq!(leak.survivor.kind, kind);
        assert_begun_in(&leak, "ReadResource");
        let report = passes(case("embedded").step(apply(things(1, name, On::Read, Code::Repaired))));
        assert_eq!(verdicts(&report), []);
    }
}

fn a_cache_that_reads_fill_explains_what_writes_left() {
    let creates = things(3, "cache", On::Create, Code::Repaired);
    let reads = things(1, "cache", On::Read, Code::Repaired).replace("\"a\"", "\"b\"");
    let report =
        passes(case("embedded").grace(Duration::from_millis(500)).step(apply(creates.clone() + &reads)));
    assert_eq!(report.steps[0].leaks[0].verdict, Verdict::Bounded);
    says(&leak_of("embedded", creates).why, &["3 calls (create of leaky_thing) left 3"]);
}

fn a_pipe_for_splice_is_no_leak() {
    let report = passes(case("embedded").step(apply(things(3, "splice", On::Create, Code::Repaired))));
    assert_eq!(verdicts(&report), []);
}

fn a_sleeper_is_not_said_to_wait_for_stop() {
    let step = apply(things(3, "sleeper", On::Create, Code::Leaking));
    let report = fails(case("embedded").grace(Duration::from_millis(500)).step(step), &["time.Sleep"]);
    assert!(!report.to_string().contains("Stop"), "{report}");
}

fn a_pool_stays_healthy_over_many_steps() {
    let mut case = case("embedded");
    for step in 0..15 {
        case = case.step(apply(things(1 + step % 3, "transport", On::Read, Code::Repaired)));
    }
    assert_eq!(passes(case).to_string(), "");
}

fn an_allowance_for_idle_connections_still_applies() {
    let allowing =
        case("embedded").allow("idle HTTP connection", at_most(100), "the client is another team's");
    let report = passes(allowing.step(apply(things(3, "transport", On::Create, Code::Leaking))));
    assert_eq!(verdicts(&report), [(Verdict::Allowed, Some(Per::Call))]);
}

fn a_leak_that_begins_after_the_call_is_found() {
    let leak = leak_of("embedded", things(1, "late-body", On::Read, Code::Leaking));
    assert_eq!(leak.survivor.name, "unclosed HTTP response body");
    passes(case("embedded").step(apply(things(1, "late-body", On::Read, Code::Repaired))));
}

fn a_leak_that_exhausts_a_quota_is_found() {
    let leak = leak_of("embedded", things(1, "quota", On::Read, Code::Leaking));
    says(&leak.why, &["until one failed: all 6 tickets are taken"]);
}

fn a_leak_in_the_last_of_many_objects_is_found() {
    let clean = things(40, "ticker", On::Read, Code::Repaired);
    let leaking = things(1, "ticker", On::Read, Code::Leaking)
        .replace("\"a\" {", "\"z\" {\n depends_on = [leaky_thing.a]");
    assert_at_marked_line(&leak_of("embedded", clean + &leaking));
}

fn a_cache_excuses_no_other_leak_of_its_sort() {
    let creates = things(3, "database", On::Create, Code::Leaking);
    let reads = things(1, "cache", On::Read, Code::Repaired)
        .replace("\"a\" {", "\"b\" {\n depends_on = [leaky_thing.a]");
    assert_at_marked_line(&leak_of("embedded", creates + &reads));
}
