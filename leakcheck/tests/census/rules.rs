//! Judging and rendering, on snapshots made by hand.

use leakcheck::Verdict::{Allowed, Failed, Warned};
use leakcheck::{Allowance, Kind, Rules, Selector, Snapshot, Survivor, Verdict, at_most};

fn tasks(groups: &[(&str, usize)]) -> Snapshot {
    let task = |&(name, count): &(&str, usize)| {
        Survivor::new(Kind::Task, name, Some(format!("src/{name}.rs:7")), count)
    };
    let mut snapshot = Snapshot::default();
    snapshot.survivors = groups.iter().map(task).collect();
    snapshot
}

fn verdicts(rules: &Rules, snapshot: &Snapshot) -> Vec<(Verdict, usize)> {
    rules.judge(snapshot).findings.iter().map(|finding| (finding.verdict, finding.survivor.count)).collect()
}

pub fn an_allowance_bounds_the_sum_of_what_it_selects() {
    let unused = Allowance::new(Kind::Thread, at_most(1), "a logger");
    let rules = Rules::new([Allowance::new(Kind::Task, at_most(3), "a pool"), unused]);
    assert_eq!(verdicts(&rules, &tasks(&[("a", 1), ("b", 2)])), [(Allowed, 1), (Allowed, 2)]);
    assert_eq!(verdicts(&rules, &tasks(&[("a", 2), ("b", 2)])), [(Failed, 2), (Failed, 2)]);
    assert_eq!(serde_json::from_str::<Rules>(&serde_json::to_string(&rules).unwrap()).unwrap(), rules);
    insta::assert_snapshot!(rules.judge(&tasks(&[("a", 4)])), @r#"
    4 x task "a"
        spawned at  src/a.rs:7
        exceeds     at most 3 of kind task (a pool)

    stale allowance: at most 1 of kind thread (a logger)
    "#);
}

pub fn a_narrow_allowance_is_used_before_a_wide_one() {
    let rules = Rules::new([
        Allowance::new(Kind::Task, at_most(1), "any"),
        Allowance::new("a", at_most(5), "a pool"),
    ]);
    assert_eq!(verdicts(&rules, &tasks(&[("a", 5), ("b", 1)])), [(Allowed, 5), (Allowed, 1)]);
}

pub fn idle_connections_pass_only_by_a_users_allowance() {
    let idle = |count| tasks(&[("idle HTTP connection", count)]);
    assert_eq!(verdicts(&Rules::default(), &idle(1)), [(Failed, 1)]);
    let rules = Rules::new([Allowance::new("idle HTTP connection", at_most(2), "one client")]);
    assert_eq!(verdicts(&rules, &idle(2)), [(Allowed, 2)]);
    assert_eq!(verdicts(&rules, &idle(3)), [(Failed, 3)]);
}

pub fn selectors_match_whole_names_and_path_parts() {
    let survivor = &tasks(&[("client", 1)]).survivors[0];
    let site = |text: &str| Selector::Site(text.into()).matches(survivor);
    assert_eq!(["src/client.rs:7", "client.rs:7", "client.rs"].map(site), [true; 3]);
    assert_eq!(["ient.rs:7", "client.rs:70", "7", ""].map(site), [false; 4]);
    let name = |text: &str| Selector::from(text).matches(survivor);
    assert_eq!(["client", "*", "cl*", "*ent", "c*i*t"].map(name), [true; 5]);
    assert_eq!(["clien", "client*t", "c*x*t", ""].map(name), [false; 4]);
    assert_eq!("stop-merger".parse(), Ok(Kind::StopMerger));
    assert!("tsak".parse::<Kind>().unwrap_err().to_string().contains("task, blocking-task"));
}

pub fn carried_survivors_are_blamed_once() {
    let mut rules = Rules::default();
    rules.carry(&tasks(&[("a", 2)]));
    assert_eq!(verdicts(&rules, &tasks(&[("a", 2)])), []);
    assert_eq!(verdicts(&rules, &tasks(&[("a", 3), ("b", 1)])), [(Failed, 1), (Failed, 1)]);
    rules.carry(&Snapshot::default());
    assert_eq!(verdicts(&rules, &tasks(&[("a", 2)])), [(Failed, 2)]);
}

pub fn only_the_go_sdk_is_spared() {
    let mut rules = Rules::default();
    let mut snapshot = tasks(&[("a", 1), ("b", 1)]);
    snapshot.survivors[0].by_go_sdk = true;
    assert_eq!(verdicts(&rules, &snapshot), [(Failed, 1), (Failed, 1)]);
    rules.spare_go_sdk = true;
    assert_eq!(verdicts(&rules, &snapshot), [(Warned, 1), (Failed, 1)]);
}

pub fn reports_escape_control_characters() {
    let mut snapshot = Snapshot::unchecked("files: why");
    snapshot.survivors =
        vec![Survivor::new(Kind::File, "é\n\x1b[2J", None, 2), Survivor::new(Kind::Process, "sh", None, 2)];
    assert_eq!(Survivor::summary(&snapshot.survivors), "2 files and 2 processes");
    insta::assert_snapshot!(snapshot, @r#"
    2 x file "é\n\u{1b}[2J"

    2 x process "sh"

    not checked: files: why
    "#);
}
