//! `tfacc release`, and the workflow that calls it.

use std::fs;
use std::process::Command;

use serde_json::json;
use tfacc_peers::{actionlint, cli, program};

use crate::bookmarks_api::Account;
use crate::outside::{Place, exits};
use crate::support::{provider_binary, says, trials};

trials! {
    plain: a_binary_must_be_for_its_platform, a_wrong_call_writes_nothing, a_release_is_never_replaced;
    with_peers: both_clis_install_the_example_from_a_mirror, the_files_are_what_the_registry_takes,
        a_passphrase_is_used_and_an_elliptic_key_is_warned_of, the_workflows_of_a_new_provider_pass_actionlint;
}

const SUMS: &str = "terraform-provider-acme_1.2.3_SHA256SUMS";

/// A keyring with one key, which ends its agent when it is dropped.
struct Keyring<'a>(&'a Place);

impl<'a> Keyring<'a> {
    fn new(place: &'a Place, algorithm: &str, passphrase: &str) -> Self {
        exits(0, place.command("mkdir").args(["-m", "700", "gnupg"]));
        // The registry refuses what the first two ask for.
        place.write("gnupg/gpg.conf", "armor\ntextmode\ndisable-dirmngr\n");
        let keyring = Self(place);
        let mut generate = keyring.with(place.command("gpg"));
        generate.args(["--batch", "--pinentry-mode=loopback", "--passphrase", passphrase]);
        exits(0, generate.args(["--quick-generate-key", "release@invalid", algorithm, "sign"]));
        keyring
    }

    fn with(&self, mut command: Command) -> Command {
        command.env("GNUPGHOME", self.0.path("gnupg"));
        command
    }

    fn verify(&self, sums: &str) -> Command {
        let mut command = self.with(self.0.command("gpg"));
        command.args(["--batch", "--verify", &format!("{sums}.sig"), sums]);
        command
    }
}

impl Drop for Keyring<'_> {
    fn drop(&mut self) {
        let _ = self.with(self.0.command("gpgconf")).args(["--kill", "gpg-agent"]).status();
    }
}

/// A place with the first bytes of a program for each of these platforms, under its name.
fn place_with_headers() -> Place {
    let elf = |machine: u8| [b"\x7fELF".as_slice(), &[0; 14], &[machine, 0]].concat();
    let place = Place::new();
    place
        .write("linux_amd64", elf(62))
        .write("linux_arm64", elf(183))
        .write("darwin_amd64", b"\xcf\xfa\xed\xfe\x07\0\0\x01")
        .write("darwin_arm64", b"\xcf\xfa\xed\xfe\x0c\0\0\x01")
        .write("windows_amd64", [b"MZ".as_slice(), &[0; 58], b"\x40\0\0\0PE\0\0\x64\x86"].concat());
    place
}

fn release(place: &Place, words: &str) -> Command {
    let mut command = place.tfacc(&["release", "--name", "acme", "--version", "v1.2.3"]);
    command.args(words.split(' '));
    command
}

fn names_in(place: &Place, folder: &str) -> Vec<String> {
    exits(0, place.command("ls").args(["-A", folder]).env("LC_ALL", "C"))
        .stdout
        .lines()
        .map(Into::into)
        .collect()
}

fn both_clis_install_the_example_from_a_mirror() {
    let place = Place::new();
    let keyring = Keyring::new(&place, "rsa2048", "");
    exits(0, place.command("strip").args(["-o", "binary"]).arg(provider_binary("bookmarks")));
    let processor = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
    let out = "mirror/example.test/acme/bookmarks";
    let mut release = place.tfacc(&["release", "--name", "bookmarks", "--version", "1.2.3", "--out", out]);
    release.arg(format!("linux_{processor}=binary"));
    exits(0, &mut keyring.with(release));
    let sums = format!("{out}/terraform-provider-bookmarks_1.2.3_SHA256SUMS");
    exits(0, &mut keyring.verify(&sums));

    let mirror = format!("filesystem_mirror {{ path = {:?} }}", place.path("mirror"));
    place.write("cli.tfrc", format!("provider_installation {{\n{mirror}\n}}"));
    for name in ["terraform", "tofu"] {
        let account = Account::start();
        let source = r#"bookmarks = { source = "example.test/acme/bookmarks", version = "~> 1.2" }"#;
        let settings = format!("terraform {{\nrequired_providers {{\n{source}\n}}\n}}\n");
        place.write(&format!("{name}/main.tf"), settings + &account.config("Recipes"));
        let run = |words: &str| {
            let mut command = cli(name);
            command.current_dir(place.path(name)).env("TF_CLI_CONFIG_FILE", place.path("cli.tfrc"));
            exits(0, command.args(words.split(' ')).arg("-no-color"))
        };
        run("init").says(&["Installed example.test/acme/bookmarks v1.2.3"]);
        run("apply -auto-approve");
        assert_eq!(account.titles(), ["Recipes"]);
    }
}

fn the_files_are_what_the_registry_takes() {
    let place = place_with_headers();
    let keyring = Keyring::new(&place, "rsa2048", "");
    place.write("legal/LICENSE", "terms");
    let words =
        "--protocol 6,5 --include legal/LICENSE darwin_arm64=darwin_arm64 windows_amd64=windows_amd64";
    let ran = exits(0, &mut keyring.with(release(&place, &format!("{words} --key release@invalid"))));
    assert!(!ran.text().contains("warning"), "{}", ran.text());
    let endings = ["SHA256SUMS", "SHA256SUMS.sig", "darwin_arm64.zip", "manifest.json", "windows_amd64.zip"];
    let names = endings.map(|ending| format!("terraform-provider-acme_1.2.3_{ending}"));
    assert_eq!(names_in(&place, "dist"), names);

    let sums = format!("dist/{SUMS}");
    let summed = exits(0, place.command("sha256sum").args(&names[2..]).current_dir(place.path("dist")));
    assert_eq!(place.read(&sums), summed.stdout);
    let manifest: serde_json::Value =
        serde_json::from_str(&place.read(&format!("dist/{}", names[3]))).unwrap();
    assert_eq!(manifest, json!({"version": 1, "metadata": {"protocol_versions": ["5.0", "6.0"]}}));
    let listing = "import sys, zipfile; print([(f.filename, oct(f.external_attr >> 16)) for f in zipfile.ZipFile(sys.argv[1]).filelist])";
    for (zip, ending) in [(&names[2], ""), (&names[4], ".exe")] {
        let listed =
            exits(0, place.command(program("python3")).args(["-c", listing, &format!("dist/{zip}")]));
        let expected =
            format!("[('terraform-provider-acme_v1.2.3{ending}', '0o100755'), ('LICENSE', '0o100644')]\n");
        assert_eq!(listed.stdout, expected);
    }

    exits(0, &mut release(&place, &format!("{words} --unsigned --out again")));
    assert_eq!(place.read(&format!("again/{SUMS}")), summed.stdout);

    let signature = format!("{sums}.sig");
    assert!(!fs::read(place.path(&signature)).unwrap().starts_with(b"-----"));
    exits(0, keyring.with(place.command("gpg")).args(["--list-packets", &signature]))
        .says(&["sigclass 0x00"]);
    exits(0, &mut keyring.verify(&sums));
    place.write(&sums, summed.stdout + "\n");
    exits(1, &mut keyring.verify(&sums));
}

fn a_passphrase_is_used_and_an_elliptic_key_is_warned_of() {
    let place = place_with_headers();
    let keyring = Keyring::new(&place, "ed25519", "open sesame");
    let signing = |passphrase: &str, key: &str| {
        let mut command = keyring.with(release(&place, &format!("linux_amd64=linux_amd64 --key {key}")));
        command.env("TFACC_GPG_PASSPHRASE", passphrase);
        command
    };
    exits(2, &mut signing("wrong", "release@invalid")).says(&["gpg did not sign"]);
    exits(2, &mut signing("open sesame", "other@invalid")).says(&["gpg did not sign", "other@invalid"]);
    assert!(!place.path("dist").exists());
    exits(0, &mut signing("open sesame", "release@invalid")).says(&["takes only RSA and DSA keys"]);
    exits(0, &mut keyring.verify(&format!("dist/{SUMS}")));
}

fn a_binary_must_be_for_its_platform() {
    let place = place_with_headers();
    let platforms = ["linux_amd64", "linux_arm64", "darwin_amd64", "darwin_arm64", "windows_amd64"];
    for platform in platforms {
        let whole = fs::read(place.path(platform)).unwrap();
        for length in 0..whole.len() {
            place.write("cut", &whole[..length]);
            exits(2, &mut release(&place, &format!("--unsigned {platform}=cut")))
                .says(&["cut is no program"]);
        }
        for other in platforms.into_iter().filter(|other| *other != platform) {
            exits(2, &mut release(&place, &format!("--unsigned {platform}={other}")))
                .says(&[&format!("{other} is no program for {platform}")]);
        }
        exits(0, &mut release(&place, &format!("--unsigned --out {platform}.out {platform}={platform}")));
    }
}

fn a_wrong_call_writes_nothing() {
    let place = place_with_headers();
    for (words, error) in [
        ("linux_amd64", "write it as OS_ARCH=PATH"),
        ("macos_x86_64=darwin_amd64", "is no platform"),
        ("linux_amd64=absent", "cannot read absent"),
        ("linux_amd64=linux_amd64 linux_amd64=linux_amd64", "is given twice"),
        ("linux_amd64=linux_amd64 --include terraform-provider-acme.txt", "could take it for the provider"),
        ("linux_amd64=linux_amd64 --include linux_arm64 --include ./linux_arm64", "two included files"),
    ] {
        exits(2, release(&place, words).arg("--unsigned")).says(&[error]);
    }
    exits(2, &mut place.tfacc(&["release", "--name", "acme", "--version", "1.2", "linux_amd64=linux_amd64"]))
        .says(&["semantic version"]);
    exits(2, release(&place, "linux_amd64=linux_amd64").env("PATH", place.path("tmp")))
        .says(&["cannot run gpg"]);
    assert!(!place.path("dist").exists());
    place.assert_tidy();
}

fn a_release_is_never_replaced() {
    let place = place_with_headers();
    let manifest = "terraform-provider-acme_1.2.3_manifest.json";
    place.write(&format!("dist/{manifest}"), "earlier");
    exits(2, &mut release(&place, "--unsigned linux_amd64=linux_amd64")).says(&["exists already"]);
    assert_eq!(names_in(&place, "dist"), [manifest]);
    assert_eq!(place.read(&format!("dist/{manifest}")), "earlier");
}

fn the_workflows_of_a_new_provider_pass_actionlint() {
    let place = Place::new();
    exits(0, &mut place.tfacc(&["new", "acme", "--git", "https://git.invalid/tfacc"]));
    let workflows =
        ["release", "test"].map(|name| format!("terraform-provider-acme/.github/workflows/{name}.yml"));
    exits(0, place.command(actionlint()).arg("-shellcheck").arg(program("shellcheck")).args(&workflows));
    says(&place.read(&workflows[0]), &["tfacc release --name acme", "release/terraform-provider-acme$"]);
}
