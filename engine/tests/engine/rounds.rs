//! A program that holds an engine for long does not grow.

use std::process::Command;

use tfacc_peers::{Trial, plain};

use crate::project::{Project, block_on};
use crate::running::settle;
use crate::served::{Log, echo};

pub const ARGUMENT: &str = "--rounds";

pub fn trials() -> Vec<Trial> {
    // Memory and descriptors are counted for a whole process, so the rounds get one of their own.
    fn a_thousand_rounds_leave_nothing() {
        let output = Command::new(std::env::current_exe().unwrap()).arg(ARGUMENT).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
    if cfg!(target_os = "linux") { plain![a_thousand_rounds_leave_nothing] } else { Vec::new() }
}

#[derive(Debug, Default)]
struct Usage {
    descriptors: usize,
    /// Of memory that is not a file's.
    kibibytes: i64,
}

fn usage() -> Usage {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let memory = status
        .lines()
        .find_map(|line| line.strip_prefix("RssAnon:")?.trim().strip_suffix(" kB")?.parse().ok());
    Usage { descriptors: std::fs::read_dir("/proc/self/fd").unwrap().count(), kibibytes: memory.unwrap() }
}

pub fn run() {
    block_on(async {
        let mut project = Project::new();
        let log = Log::default();
        let mut warm = Usage::default();
        project.engine.set_plugins(echo(&log));
        for round in 1..=1000 {
            let provisioned = format!(
                "resource \"terraform_data\" \"b\" {{\n triggers_replace = {}\n provisioner \"echo\" {{ text = self.id }}\n}}",
                round / 10
            );
            project.configure(&format!("resource \"echo_thing\" \"a\" {{ text = {round} }}\n{provisioned}"));
            project.apply().await.unwrap();
            assert_eq!(log.take(), [format!("apply {round}")]);
            settle().await;
            if round == 100 {
                warm = usage();
            }
        }
        let last = usage();
        eprintln!("after 100 rounds {warm:?}, after 1,000 {last:?}");
        assert_eq!(last.descriptors, warm.descriptors);
        assert!(last.kibibytes - warm.kibibytes < 450, "memory grew by more than half a KiB a round");
    });
}
