//! The manual's commands and `tfacc.hcl` files work as written, and the corpus matches through the command.

use std::fs;
use std::path::Path;

use tfacc_peers::{plugin_dir, program, provider, workspace};

use crate::outside::{Place, exits};
use crate::support::trials;

trials! {
    plain: the_readme_shows_a_real_report, links_lead_somewhere;
    with_peers: commands_work_as_written, the_corpus_matches;
}

fn page(name: &str) -> String {
    fs::read_to_string(workspace().join(name)).unwrap()
}

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .collect()
}

fn commands_work_as_written() {
    let place = Place::new();
    let pages = page("docs/command.md") + &page("docs/recovery.md");
    for block in blocks(&pages, "hcl") {
        place.write(block.lines().next().unwrap().strip_prefix("# ").unwrap(), block);
    }
    std::os::unix::fs::symlink(provider("random"), place.path("terraform-provider-random")).unwrap();
    let folders = [Path::new(env!("CARGO_BIN_EXE_tfacc")), &program("terraform")]
        .map(|file| file.parent().unwrap().to_owned());
    let commands: Vec<_> = blocks(&pages, "console")
        .iter()
        .flat_map(|block| block.lines())
        .filter_map(|line| line.strip_prefix("$ "))
        .collect();
    assert!(commands.len() >= 4);
    for command in commands {
        exits(
            0,
            place
                .command("/bin/sh")
                .args(["-c", command])
                .env("PATH", std::env::join_paths(&folders).unwrap()),
        );
    }
}

fn the_readme_shows_a_real_report() {
    let readme = page("README.md");
    let snapshot = page("fixtures/leaky/tests/snapshots/leaks__stop-merger.snap");
    let lines = snapshot
        .split("---\n")
        .last()
        .unwrap()
        .lines()
        .filter(|line| !line.contains("NAME") && !line.contains("COMMAND"));
    crate::support::says(blocks(&readme, "text")[0], &lines.collect::<Vec<_>>());
}

fn links_lead_somewhere() {
    let pages = fs::read_dir(workspace().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    for file in pages.chain([workspace().join("README.md")]) {
        let text = fs::read_to_string(&file).unwrap();
        for link in text
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split([')', '#']).next())
            .filter(|link| !link.contains(':'))
        {
            assert!(file.parent().unwrap().join(link).exists(), "{} links to {link}", file.display());
        }
    }
}

fn the_corpus_matches() {
    let place = Place::new();
    let mut check = place.command(program("python3"));
    check
        .arg(workspace().join("tests/conformance/check.py"))
        .arg(env!("CARGO_BIN_EXE_tfacc"))
        .arg(plugin_dir());
    exits(0, &mut check).says(&["expressions 535/535"]);
}
