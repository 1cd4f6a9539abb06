//! Has `go test` build leakcheck's informant into each test binary, where their memory cannot be read.
//!
//! Go's `-overlay` adds the file, so nothing is written into the user's packages.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use leakcheck::internal::{informant_source, memory_bar};

use super::go_flags::GoFlags;

const ADDED_FILE: &str = "tfacc_informant_test.go";
/// Prints the name and the folder of a package that has tests. Before Go 1.24, vet fails on an added file.
const LISTING: &str = r#"{{$package := .}}{{range context.ReleaseTags}}
{{- if and (eq . "go1.24") (or $package.TestGoFiles $package.XTestGoFiles)}}{{$package.Name}} {{$package.Dir}}{{end}}
{{- end}}"#;

/// Writes the overlay into `folder`, and returns the flag that names it. None if none is needed, or Go has the user's.
pub(super) fn flag(flags: &GoFlags, folder: &Path) -> Result<Option<OsString>, String> {
    if memory_bar(std::process::id()).is_none() || flags.value_of("overlay").is_some() {
        return Ok(None);
    }
    let overlay = write(&list_packages(flags), folder)
        .map_err(|error| format!("cannot write in {}: {error}", folder.display()))?;
    let mut flag = OsString::from("-overlay=");
    flag.push(overlay);
    Ok(Some(flag))
}

/// Whatever fails here fails in `go test` too, which then says why.
fn list_packages(flags: &GoFlags) -> String {
    let mut command = Command::new("go");
    command.arg("list").args(flags.directory()).args(["-e", "-find", "-f", LISTING]);
    for name in ["tags", "mod", "modfile"] {
        command.args(flags.value_of(name).map(|value| format!("-{name}={value}")));
    }
    let listed = command.arg("./...").stderr(Stdio::null()).output();
    String::from_utf8_lossy(&listed.map(|output| output.stdout).unwrap_or_default()).into_owned()
}

fn write(packages: &str, folder: &Path) -> io::Result<PathBuf> {
    let mut added = BTreeMap::new();
    for (name, directory) in packages.lines().filter_map(|line| line.split_once(' ')) {
        // Go refuses an overlay in its module cache, where each folder has a version.
        if directory.contains("@v") {
            continue;
        }
        let source = folder.join(format!("{name}.go"));
        fs::write(&source, informant_source(name))?;
        added.insert(Path::new(directory).join(ADDED_FILE), source);
    }
    let overlay = folder.join("overlay.json");
    fs::write(&overlay, serde_json::to_vec(&BTreeMap::from([("Replace", added)]))?)?;
    Ok(overlay)
}
