//! Seeded configurations that change from step to step, each held against terraform.
//!
//! Some provisioners fail. What a failed apply leaves in the state shows which changes waited for which, so the
//! order of work is compared too. The last step holds a mistake, whose whole error is compared.
//!
//! Such a story costs a dozen commands. So after the first few, most seeds give one step with a mistake alone.
//! `TFACC_SEEDS=500` runs that many seeds.

use std::fmt::Write;

use fastrand::Rng;
use tfacc_peers::{Trial, peer_trial};

use crate::compare::{Step, compare};
use crate::mistakes::{DECLARED, misdeclaration, mistake};

const RESOURCES: usize = 6;

/// Seeds that reach a rule which the first few dozen do not.
const RARE_STORIES: [u64; 4] = [154, 332, 3725, 6400];
const RARE_MISTAKES: [u64; 2] = [2703, 4527];

const FIRST_STORIES: u64 = 20;
const SEEDS_FOR_A_STORY: u64 = 25;

pub fn trials() -> Vec<Trial> {
    let seeds =
        std::env::var("TFACC_SEEDS").map_or(64, |count| count.parse().expect("a number in TFACC_SEEDS"));
    (0..seeds)
        .chain(RARE_STORIES.into_iter().chain(RARE_MISTAKES).filter(|seed| *seed >= seeds))
        .map(|seed| {
            peer_trial(format!("generator::agrees_with_terraform::seed_{seed:03}"), move || {
                compare(&steps(seed))
            })
        })
        .collect()
}

#[derive(Clone, Copy, PartialEq)]
enum Repeat {
    Absent,
    Single,
    Count(usize),
    /// A bit for each of three keys.
    Keys(u8),
}

#[derive(Clone, Copy, PartialEq)]
enum Link {
    Input,
    InputOfFirst,
    ThroughLocal,
    Trigger,
    DependsOn,
    ReplaceTriggeredBy,
}

#[derive(Clone)]
struct Resource {
    repeat: Repeat,
    input: u8,
    trigger: u8,
    /// To resources with a lower number, so that the configuration has no cycle.
    links: Vec<(usize, Link)>,
    create_before_destroy: bool,
    ignore_input: bool,
    fails: Option<&'static str>,
}

fn repeat(rng: &mut Rng) -> Repeat {
    match rng.u8(..10) {
        0..2 => Repeat::Absent,
        2..6 => Repeat::Single,
        6..8 => Repeat::Count(rng.usize(..4)),
        _ => Repeat::Keys(rng.u8(..8)),
    }
}

fn links(rng: &mut Rng, number: usize) -> Vec<(usize, Link)> {
    let sorts = [
        Link::Input,
        Link::InputOfFirst,
        Link::ThroughLocal,
        Link::Trigger,
        Link::DependsOn,
        Link::ReplaceTriggeredBy,
    ];
    let mut links = Vec::new();
    for other in 0..number {
        if rng.u8(..3) == 0 {
            links.push((other, sorts[rng.usize(..sorts.len())]));
        }
    }
    links
}

fn steps(seed: u64) -> Vec<Step> {
    let rng = &mut Rng::with_seed(seed);
    if seed < FIRST_STORIES || seed.is_multiple_of(SEEDS_FOR_A_STORY) || RARE_STORIES.contains(&seed) {
        return story(rng);
    }
    let config = if rng.bool() { mistake(rng) } else { misdeclaration(rng) + DECLARED };
    vec![Step { config, flags: Vec::new() }]
}

fn story(rng: &mut Rng) -> Vec<Step> {
    let new = |number| Resource {
        repeat: repeat(rng),
        input: 0,
        trigger: 0,
        links: links(rng, number),
        create_before_destroy: rng.u8(..4) == 0,
        ignore_input: rng.u8(..8) == 0,
        fails: None,
    };
    let mut resources: Vec<_> = (0..RESOURCES).map(new).collect();
    let mut steps = vec![Step { config: config(&resources), flags: Vec::new() }];
    for last in [false, true] {
        for (number, resource) in resources.iter_mut().enumerate() {
            change(rng, number, resource);
        }
        let chosen = format!("terraform_data.r{}", rng.usize(..RESOURCES));
        let flag = match rng.u8(..12) {
            0 => Some(format!("-replace={chosen}")),
            1 => Some("-refresh=false".to_owned()),
            2 | 3 if last => Some("-destroy".to_owned()),
            _ => None,
        };
        steps.push(Step { config: config(&resources), flags: flag.into_iter().collect() });
    }
    steps.push(Step { config: config(&resources) + &mistake(rng), flags: Vec::new() });
    steps
}

fn change(rng: &mut Rng, number: usize, resource: &mut Resource) {
    resource.fails = [Some("create"), Some("destroy")].get(rng.usize(..16)).copied().flatten();
    for _ in 0..2 {
        match rng.u8(..14) {
            0 | 1 => resource.input += 1,
            2..5 => resource.trigger += 1,
            5 | 6 => resource.repeat = repeat(rng),
            7 => resource.links = links(rng, number),
            8 => resource.create_before_destroy ^= true,
            _ => {}
        }
    }
}

fn keys(bits: u8) -> Vec<&'static str> {
    ["a", "b", "c"]
        .into_iter()
        .enumerate()
        .filter(|(bit, _)| bits >> bit & 1 == 1)
        .map(|(_, key)| key)
        .collect()
}

#[derive(PartialEq)]
enum Instances {
    All,
    First,
}

/// An expression for one attribute of a resource's instances.
fn reference(resources: &[Resource], number: usize, attribute: &str, instances: Instances) -> String {
    let first = instances == Instances::First;
    let name = format!("terraform_data.r{number}");
    match resources[number].repeat {
        Repeat::Absent => "null".into(),
        Repeat::Single => format!("{name}.{attribute}"),
        Repeat::Count(1..) if first => format!("{name}[0].{attribute}"),
        Repeat::Keys(bits @ 1..) if first => format!("{name}[{:?}].{attribute}", keys(bits)[0]),
        _ => format!("[for one in {name} : one.{attribute}]"),
    }
}

fn config(resources: &[Resource]) -> String {
    let mut text = String::new();
    for (number, resource) in resources.iter().enumerate() {
        let repetition = match resource.repeat {
            Repeat::Absent => continue,
            Repeat::Single => String::new(),
            Repeat::Count(count) => format!("count = {count}"),
            Repeat::Keys(bits) => format!("for_each = toset({:?})", keys(bits)),
        };
        let linked = |sort: Link, write: &dyn Fn(usize) -> String| -> String {
            let present = resource
                .links
                .iter()
                .filter(|(other, link)| *link == sort && resources[*other].repeat != Repeat::Absent);
            present.map(|(other, _)| write(*other) + ", ").collect()
        };
        let id = |other| reference(resources, other, "id", Instances::All);
        let whole = |other| format!("terraform_data.r{other}");
        let inputs = linked(Link::Input, &id)
            + &linked(Link::InputOfFirst, &|other| reference(resources, other, "output", Instances::First))
            + &linked(Link::ThroughLocal, &|other| format!("local.r{other}"));
        let Resource { input, trigger, .. } = resource;
        writeln!(text, "locals {{ r{number} = {} }}", id(number)).unwrap();
        writeln!(text, "resource \"terraform_data\" \"r{number}\" {{\n  {repetition}").unwrap();
        writeln!(
            text,
            "  input = [{inputs}{input}]\n  triggers_replace = [{}{trigger}]",
            linked(Link::Trigger, &id)
        )
        .unwrap();
        writeln!(text, "  depends_on = [{}]", linked(Link::DependsOn, &whole)).unwrap();
        writeln!(text, "  lifecycle {{\n    create_before_destroy = {}", resource.create_before_destroy)
            .unwrap();
        writeln!(text, "    ignore_changes = [{}]", if resource.ignore_input { "input" } else { "" })
            .unwrap();
        writeln!(text, "    replace_triggered_by = [{}]\n  }}", linked(Link::ReplaceTriggeredBy, &whole))
            .unwrap();
        if let Some(when) = resource.fails {
            writeln!(
                text,
                "  provisioner \"local-exec\" {{\n    when = {when}\n    command = \"false\"\n  }}"
            )
            .unwrap();
        }
        text += "}\n";
    }
    text + &format!(
        "output \"last\" {{ value = {} }}\n",
        reference(resources, RESOURCES - 1, "output", Instances::All)
    )
}
