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

/// Open descriptors, and KiB of memory that is not a file's.
fn usage() -> (usize, i64) {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let memory = status
        .lines()
        .find_map(|line| line.strip_prefix("RssAnon:")?.trim().strip_suffix(" kB")?.parse().ok());
    (std::fs::read_dir("/proc/self/fd").unwrap().count(), memory.unwrap())
}

pub fn run() {
    block_on(async {
        let (mut project, log, mut warm) = (Project::new(), Log::default(), (0, 0));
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
            warm = if round == 100 { usage() } else { warm };
        }
        let (descriptors, memory) = usage();
        eprintln!("after 100 rounds {warm:?}, after 1,000 {:?}", (descriptors, memory));
        assert_eq!(descriptors, warm.0);
        assert!(memory - warm.1 < 450, "memory grew by more than half a KiB a round");
    });
}
