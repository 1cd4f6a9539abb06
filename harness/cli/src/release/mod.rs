//! `tfacc release`.

mod platform;
mod signature;

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Cursor, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Args;
use semver::Version;
use sha2::{Digest, Sha256};
use tfacc::command::Printer;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, DateTime, ZipWriter};

use self::platform::Platform;
use self::signature::Signer;
use crate::arguments::{PREFIX, parse_name};
use crate::output::print;

pub const EXAMPLES: &str = "\
Attach all that it writes to a GitHub release with the tag vVERSION. A key's passphrase is taken from
TFACC_GPG_PASSPHRASE, or else gpg asks for it.

Examples:
  tfacc release --name acme --version 1.2.0 linux_amd64=build/linux darwin_arm64=build/mac windows_amd64=build/acme.exe
  tfacc release --name acme --version v1.2.0 --unsigned --out mirror/registry.terraform.io/me/acme linux_amd64=build/linux";

#[derive(Args)]
pub struct Release {
    /// A binary, and the platform that it was built for
    #[arg(value_name = "OS_ARCH=PATH", required = true, value_parser = parse_binary)]
    binaries: Vec<(Platform, PathBuf)>,
    /// The provider's name
    #[arg(long, value_parser = parse_name)]
    name: String,
    /// The version, such as 1.2.0 or the tag v1.2.0
    #[arg(long, value_parser = parse_version)]
    version: Version,
    /// The plugin protocols that the provider speaks
    #[arg(long, value_name = "N", value_delimiter = ',', default_value = "6", value_parser = ["5", "6"])]
    protocol: Vec<String>,
    /// A file to put in each zip, such as a licence; repeatable
    #[arg(long, value_name = "FILE")]
    include: Vec<PathBuf>,
    /// The GPG key to sign with [default: gpg's own]
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    key: Option<String>,
    /// Write no signature. A mirror needs none, and a registry does
    #[arg(long, conflicts_with = "key")]
    unsigned: bool,
    /// Where to write. No file there is replaced
    #[arg(long, value_name = "DIR", default_value = "dist")]
    out: PathBuf,
}

fn parse_binary(text: &str) -> Result<(Platform, PathBuf), String> {
    let (platform, path) =
        text.split_once('=').ok_or("write it as OS_ARCH=PATH, such as linux_amd64=./provider")?;
    Ok((platform.parse()?, path.into()))
}

fn parse_version(text: &str) -> Result<Version, String> {
    let version = text.strip_prefix('v').unwrap_or(text).parse();
    version.map_err(|error| format!("the registry takes a semantic version, such as 1.2.0: {error}"))
}

/// The contents of files, by their names.
type Files = BTreeMap<String, Vec<u8>>;

pub fn run(release: Release) -> Result<ExitCode, String> {
    let mut files = release.archives()?;
    files.insert(release.file_name("manifest.json"), release.manifest());
    let sums = checksums(&files);
    let mut signer = None;
    if !release.unsigned {
        let (signature, by) = release.sign(&sums)?;
        files.insert(release.file_name("SHA256SUMS.sig"), signature);
        signer = Some(by);
    }
    files.insert(release.file_name("SHA256SUMS"), sums.into());
    write_all(&release.out, &files)?;

    let printer = Printer::new(&io::stdout());
    for name in files.keys() {
        print(&printer.text(&format!("wrote {}", release.out.join(name).display())))?;
    }
    if let Some(signer) = signer {
        print(&printer.text(&format!("signed with the key {}", signer.fingerprint)))?;
        if !signer.is_rsa_or_dsa {
            print("warning: Terraform's registry takes only RSA and DSA keys, and this is neither")?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

impl Release {
    fn file_name(&self, ending: &str) -> String {
        format!("{PREFIX}{}_{}_{ending}", self.name, self.version)
    }

    fn archives(&self) -> Result<Files, String> {
        let included = self.included()?;
        let mut archives = Files::new();
        for (platform, path) in &self.binaries {
            let program = read(path)?;
            if !platform.can_run(&program) {
                return Err(format!("{} is no program for {platform}", path.display()));
            }
            let name = format!("{PREFIX}{}_v{}{}", self.name, self.version, platform.program_ending());
            let archive = zipped(&name, &program, &included)
                .map_err(|error| format!("cannot zip {}: {error}", path.display()))?;
            if archives.insert(self.file_name(&format!("{platform}.zip")), archive).is_some() {
                return Err(format!("{platform} is given twice"));
            }
        }
        Ok(archives)
    }

    fn included(&self) -> Result<Files, String> {
        let mut files = Files::new();
        for path in &self.include {
            let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            if name.starts_with(PREFIX) {
                return Err(format!("cannot include {name}: a CLI could take it for the provider"));
            }
            if files.insert(name.clone(), read(path)?).is_some() {
                return Err(format!("two included files have the name {name}"));
            }
        }
        Ok(files)
    }

    fn manifest(&self) -> Vec<u8> {
        let mut versions: Vec<_> = self.protocol.iter().map(|major| format!("{major}.0")).collect();
        versions.sort();
        versions.dedup();
        let manifest = serde_json::json!({"version": 1, "metadata": {"protocol_versions": versions}});
        format!("{manifest:#}\n").into()
    }

    fn sign(&self, sums: &str) -> Result<(Vec<u8>, Signer), String> {
        let no_scratch = |error| format!("cannot write a temporary file: {error}");
        let scratch = tempfile::tempdir().map_err(no_scratch)?;
        let file = scratch.path().join("SHA256SUMS");
        let signature = file.with_extension("sig");
        fs::write(&file, sums).map_err(no_scratch)?;
        let signer = signature::sign(&file, &signature, self.key.as_deref())?;
        Ok((read(&signature)?, signer))
    }
}

fn read(file: &Path) -> Result<Vec<u8>, String> {
    fs::read(file).map_err(|error| format!("cannot read {}: {error}", file.display()))
}

/// The times and modes are fixed, so that the same binary gives the same checksum.
fn zipped(name: &str, program: &[u8], included: &Files) -> zip::result::ZipResult<Vec<u8>> {
    let options = SimpleFileOptions::default()
        .compression_method(CompressionMethod::Deflated)
        .last_modified_time(DateTime::default());
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    archive.start_file(name, options.unix_permissions(0o755))?;
    archive.write_all(program)?;
    for (name, bytes) in included {
        archive.start_file(name.as_str(), options.unix_permissions(0o644))?;
        archive.write_all(bytes)?;
    }
    Ok(archive.finish()?.into_inner())
}

/// As `sha256sum` prints them.
fn checksums(files: &Files) -> String {
    let mut lines = String::new();
    for (name, bytes) in files {
        lines.extend(Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")));
        lines += &format!("  {name}\n");
    }
    lines
}

/// Writes every file or none. Users' lock files hold the checksums of a release, so none is ever replaced.
fn write_all(folder: &Path, files: &Files) -> Result<(), String> {
    fs::create_dir_all(folder).map_err(|error| format!("cannot create {}: {error}", folder.display()))?;
    let mut created = Vec::new();
    for (name, bytes) in files {
        let path = folder.join(name);
        let written = fs::File::create_new(&path).and_then(|mut file| {
            created.push(path.clone());
            file.write_all(bytes)
        });
        let Err(error) = written else { continue };
        for file in created {
            let _ = fs::remove_file(file);
        }
        return Err(match error.kind() {
            io::ErrorKind::AlreadyExists => {
                format!("{} exists already: remove it, or choose another --out", path.display())
            }
            _ => format!("cannot write {}: {error}", path.display()),
        });
    }
    Ok(())
}
