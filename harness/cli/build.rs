//! Says how to link the command, and notes where it is built from.

use std::path::{Path, PathBuf};
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    link_at_a_fixed_address();
    note_source();
}

/// The command starts itself again for each case, and to relocate it takes a millisecond each time.
fn link_at_a_fixed_address() {
    let is = |variable: &str, value: &str| env::var(variable).is_ok_and(|set| set == value);
    let is_static =
        env::var("CARGO_CFG_TARGET_FEATURE").is_ok_and(|features| features.contains("crt-static"));
    if is("CARGO_CFG_TARGET_OS", "linux") && is("CARGO_CFG_TARGET_ENV", "gnu") && !is_static {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}

/// `tfacc new` takes the SDK and the harness from where the command was built.
fn note_source() {
    println!("cargo::rerun-if-env-changed=TFACC_SOURCE_GIT");
    println!("cargo::rerun-if-env-changed=TFACC_SOURCE_REV");
    // A released binary is used far from the folder that it was built in.
    if let (Ok(url), Ok(commit)) = (env::var("TFACC_SOURCE_GIT"), env::var("TFACC_SOURCE_REV")) {
        return note_repository(&url, &commit);
    }
    let package = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
    // A checkout, or else a folder of unpacked packages.
    let levels_up = if package.ends_with("harness/cli") { 2 } else { 1 };
    let Some(root) = package.ancestors().nth(levels_up) else { return };
    // Cargo marks its own copies, and deletes them when it likes.
    if root.join(".cargo-ok").exists() {
        if let Some((url, commit)) = fetched_url(root).zip(commit(root)) {
            note_repository(&url, &commit);
        }
    } else if let Some(root) = root.to_str()
        && !root.contains(char::is_control)
        && !package.join(".cargo-ok").exists()
    {
        println!("cargo::rustc-env=TFACC_BUILT_FROM_PATH={root}");
    }
}

fn note_repository(url: &str, commit: &str) {
    println!("cargo::rustc-env=TFACC_BUILT_FROM_GIT={url}");
    println!("cargo::rustc-env=TFACC_BUILT_FROM_REV={commit}");
}

/// Cargo clones `git/checkouts/NAME/COMMIT` from `git/db/NAME`, and only that knows the URL.
fn fetched_url(checkout: &Path) -> Option<String> {
    let database = checkout.ancestors().nth(3)?.join("db").join(checkout.parent()?.file_name()?);
    let fetched = fs::read_to_string(database.join("FETCH_HEAD")).ok()?;
    // A line ends in the URL, alone or as in "branch 'main' of URL".
    let url = fetched.lines().next()?.rsplit(['\t', ' ']).next()?;
    // Git leaves the user's name out, without which an SSH URL is of no use.
    let is_whole = ["file://", "git://", "http://", "https://"].iter().any(|scheme| url.starts_with(scheme));
    is_whole.then(|| url.into())
}

/// Read from the files, since cargo needs no `git` on the PATH.
fn commit(checkout: &Path) -> Option<String> {
    let read =
        |name: &str| Some(fs::read_to_string(checkout.join(".git").join(name)).ok()?.trim().to_owned());
    let head = read("HEAD")?;
    match head.strip_prefix("ref: ") {
        Some(branch) => read(branch),
        None => Some(head),
    }
}
