//! The `step` block.

use std::sync::Arc;

use tfacc_hcl::Shape;

use super::reader::Arguments;
use super::{checks, command};
use crate::case::config::{Config, path};
use crate::case::gate::Rule;
use crate::case::import::{ImportSpec, Key};
use crate::case::step::{StepSpec, Task};
use crate::case::step_kinds::{Call, DisappearsSpec, InterruptSpec};
use crate::view::address;

pub(super) const SHAPE: Shape = Shape {
    required: &[],
    optional: &[
        "config",
        "inline",
        "variables",
        "providers",
        "skip",
        "only_on",
        "skip_on",
        "timeout",
        "workspace",
        "allow_deferral",
        "taint",
        "non_empty_plan",
        "plan_only",
        "refresh",
        "destroy",
        "disappears",
        "disappears_if_remote",
        "growth",
        "max_bytes_per_round",
        "invoke",
        "query",
        "import",
        "import_by",
        "import_id",
        "import_id_from",
        "import_identity",
        "import_ignore",
        "import_verify",
        "import_persist",
        "import_generate_config",
        "interrupt",
        "interrupt_call",
        "interrupt_within",
        "interrupt_when_exists",
        "plans",
        "replans",
        "plans_nothing",
        "invokes",
        "invokes_nothing",
        "defers",
        "defers_nothing",
        "expect_error",
        "expect_warning",
        "deny_warnings",
    ],
    blocks: &[
        ("assert", 0),
        ("assert_plan", 0),
        ("expect", 1),
        ("expect_planned", 1),
        ("snapshot", 1),
        ("snapshot_plan", 1),
        ("error", 0),
        ("warning", 0),
        ("before", 0),
        ("after", 0),
        ("disappears_by", 0),
    ],
};

/// The kinds of step that have the argument `name`; none if all have it.
fn kinds_with(name: &str) -> Option<&'static [&'static str]> {
    Some(match name {
        "taint" => &["apply", "plan"],
        "non_empty_plan" => &["apply", "plan", "refresh", "import"],
        "disappears_if_remote" => &["disappears"],
        "replans" => &["apply"],
        "max_bytes_per_round" => &["growth"],
        "config" | "inline" => {
            &["apply", "plan", "refresh", "destroy", "import", "interrupt", "growth", "invoke", "query"]
        }
        _ if name.starts_with("import_") => &["import"],
        _ if name.starts_with("interrupt_") => &["interrupt"],
        _ => return None,
    })
}

pub(super) fn read(block: &Arguments) -> StepSpec {
    let mut step = StepSpec::new(block.site(), task(block), config(block));
    let kind = step.task.name();
    for name in block.names().filter(|name| kinds_with(name).is_some_and(|kinds| !kinds.contains(&kind))) {
        block.refuse(name, format!("it does not go with a step of kind {kind}"));
    }
    if matches!(kind, "apply" | "interrupt") && block.names().all(|name| name != "config" && name != "inline")
    {
        block.refuse_block(format!("a step of kind {kind} needs `config` or `inline`"));
    }
    if kind != "disappears" && !command::hooks(block, "disappears_by").is_empty() {
        block.refuse_block(format!("`disappears_by` does not go with a step of kind {kind}"));
    }
    step.before = command::hooks(block, "before");
    step.after = command::hooks(block, "after");
    step.name = Some(block.label.clone());
    step.variables = block.variables();
    step.providers = block.providers();
    step.skip = block.words("skip");
    step.timeout = block.duration("timeout");
    step.workspace = block.parsed("workspace", str::parse);
    step.allow_deferral = block.flag("allow_deferral");
    step.taints = block.strings("taint");
    step.non_empty_plan = block.flag("non_empty_plan");
    step.deny_warnings = block.flag("deny_warnings");
    block.gates(&mut step.gates, &[("only_on", Rule::OnlyOn), ("skip_on", Rule::SkipOn)]);
    checks::read(block, &mut step);
    step
}

fn config(block: &Arguments) -> Option<Config> {
    match (block.path("config"), block.string("inline")) {
        (Some(_), Some(_)) => {
            block.refuse("inline", "set either `config` or `inline`");
            None
        }
        (Some(file), None) => Some(path(file)),
        (None, text) => text.map(Config::from),
    }
}

fn task(block: &Arguments) -> Task {
    let max_bytes_per_round = block.count("max_bytes_per_round").map(|bytes| bytes as u64);
    let mut tasks = [
        block.flag("plan_only").then_some(Task::Plan),
        block.flag("refresh").then_some(Task::Refresh),
        block.flag("destroy").then_some(Task::Destroy),
        block.string("import").map(|address| Task::Import(import(block, address))),
        block.string("interrupt").map(|address| Task::Interrupt(interrupt(block, address))),
        block.string("disappears").map(|address| Task::Disappears(disappears(block, address))),
        block.count("growth").map(|rounds| Task::Growth { rounds, max_bytes_per_round }),
        block.string("invoke").map(Task::Invoke),
        block.string("query").map(Task::Query),
    ]
    .into_iter()
    .flatten();
    let task = tasks.next().unwrap_or(Task::Apply);
    if let Some(other) = tasks.next() {
        block.refuse_block(format!(
            "a step cannot be both of kind {} and of kind {}",
            task.name(),
            other.name()
        ));
    }
    task
}

fn import(block: &Arguments, address: String) -> ImportSpec {
    let mut import = ImportSpec::new(address);
    let by = block.parsed("import_by", |text| {
        ["command", "block", "identity"]
            .into_iter()
            .find(|way| *way == text)
            .ok_or("it must be \"command\", \"block\" or \"identity\"")
    });
    let identity =
        block.value("import_identity").and_then(|value| block.checked("import_identity", value.to_json()));
    let keys = [
        block.string("import_id").map(|id| Key::Id(Arc::new(move |_| Ok(id.clone())))),
        block.parsed("import_id_from", address::parse).map(Key::Attribute),
        (by == Some("identity") || identity.is_some()).then_some(Key::Identity(identity)),
    ];
    let mut keys = keys.into_iter().flatten();
    import.key = keys.next().unwrap_or(import.key);
    import.generate_config = block.flag("import_generate_config");
    if import.generate_config && by == Some("command") {
        block.refuse("import_generate_config", "only an import by block generates a configuration");
    }
    import.by_block = by == Some("block") || import.generate_config || matches!(import.key, Key::Identity(_));
    if keys.next().is_some() || (matches!(import.key, Key::Identity(_)) && by == Some("command")) {
        block.refuse_block("an import takes one ID or else an identity, and an identity only by block");
    }
    import.persist = block.flag("import_persist");
    import.verify = block.bool("import_verify").unwrap_or(true);
    import.ignored = block
        .strings("import_ignore")
        .iter()
        .filter_map(|text| block.checked("import_ignore", address::parse(text)))
        .collect();
    import
}

fn disappears(block: &Arguments, address: String) -> DisappearsSpec {
    let mut hooks = command::hooks(block, "disappears_by");
    if hooks.len() > 1 {
        block.refuse_block("a step takes one `disappears_by`");
    }
    DisappearsSpec { address, by: hooks.pop(), if_remote: block.flag("disappears_if_remote") }
}

fn interrupt(block: &Arguments, address: String) -> InterruptSpec {
    let call = block.parsed("interrupt_call", |text| match text {
        "create" => Ok(Call::Create),
        "read" => Ok(Call::Read),
        "update" => Ok(Call::Update),
        "delete" => Ok(Call::Delete),
        _ => Err("it must be \"create\", \"read\", \"update\" or \"delete\""),
    });
    let mut interrupt = InterruptSpec::new(call.unwrap_or(Call::Create), address);
    interrupt.within = block.duration("interrupt_within").unwrap_or(interrupt.within);
    if let Some(file) = block.string("interrupt_when_exists") {
        interrupt.when = Some(crate::case::Sited {
            site: block.site(),
            item: Arc::new(move |()| Ok(std::fs::exists(&file)?)),
        });
    }
    interrupt
}
