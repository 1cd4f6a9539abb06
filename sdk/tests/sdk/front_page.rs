//! What the front page promises.

use std::io::Write;
use std::process::{Command, Stdio};

pub fn the_example_fits_in_45_formatted_lines() {
    let page = include_str!("../../src/lib.rs").split("```").nth(1).unwrap();
    let code: Vec<_> = page.lines().skip(1).map(|line| line.trim_start_matches("//!")).collect();
    // With empty settings, so at the default width.
    let mut rustfmt = Command::new("rustfmt");
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("rustfmt.toml"), "").unwrap();
    rustfmt.args(["--edition", "2024", "--config-path"]).arg(dir.path());
    let mut rustfmt = rustfmt.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    rustfmt.stdin.take().unwrap().write_all(code.join("\n").as_bytes()).unwrap();
    let formatted = String::from_utf8(rustfmt.wait_with_output().unwrap().stdout).unwrap();
    assert!(formatted.contains("async fn import") && formatted.contains("fn main"), "{formatted}");
    assert!(formatted.lines().count() <= 45, "{formatted}");
}

pub fn a_provider_links_no_engine_harness_or_allocator() {
    let arguments = "tree --offline --edges normal,build --prefix none --package terraform-provider-notes";
    let mut cargo = Command::new(env!("CARGO"));
    let output = cargo.args(arguments.split(' ')).current_dir(tfacc_peers::workspace()).output().unwrap();
    let tree = String::from_utf8(output.stdout).unwrap();
    let crates: Vec<_> = tree.lines().filter_map(|line| line.split(' ').next()).collect();
    assert!(crates.contains(&"tfacc-sdk"), "{}", String::from_utf8_lossy(&output.stderr));
    // Only the allocator wrapper needs `backtrace`.
    for unwanted in ["tfacc", "tfacc-engine", "tfacc-hcl", "backtrace"] {
        assert!(!crates.contains(&unwanted), "{unwanted} is in:\n{tree}");
    }
}
