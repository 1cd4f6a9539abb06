//! The bookmarks example as a Windows program, under wine. `.ci/windows` builds it and runs these.

use std::env;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::Command;

use tfacc_peers::{Project, Trial, assert_says, trial, write_script};

use crate::bookmarks_api::Account;
use crate::outside::{Place, Started, exits, start, wait_until};

const PROGRAM: &str = "E2E_WINDOWS_PROVIDER";
const COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";

pub fn trials() -> Vec<Trial> {
    let all = [
        trial("windows::terraform_takes_it_through_a_life", || goes_through_a_life("terraform")),
        trial("windows::tofu_takes_it_through_a_life", || goes_through_a_life("tofu")),
        trial(
            "windows::it_listens_on_a_free_port_of_the_hosts_range",
            it_listens_on_a_free_port_of_the_hosts_range,
        ),
        trial("windows::it_ends_with_its_host", it_ends_with_its_host),
        trial("windows::debug_mode_serves_a_reattaching_cli", debug_mode_serves_a_reattaching_cli),
        trial("windows::a_release_takes_it", a_release_takes_it),
    ];
    all.map(|trial| trial.with_ignored_flag(env::var_os(PROGRAM).is_none())).into()
}

fn program() -> String {
    env::var(PROGRAM).unwrap()
}

fn goes_through_a_life(cli: &str) {
    let place = Place::new();
    let launcher = place.path("terraform-provider-bookmarks");
    write_script(&launcher, &format!("exec wine \"${PROGRAM}\""));
    let mut project = Project::new(cli, launcher);
    project.env("TF_LOG", "debug");
    project.env("TF_LOG_PATH", "log");
    let account = Account::start();
    for title in ["Recipes", "Soups"] {
        project.apply(&account.config(title), 0);
        assert_eq!(account.titles(), [title]);
    }
    project.run("destroy -auto-approve", 0);
    assert_eq!(account.titles(), [""; 0]);
    assert_says(&project.read("log").unwrap(), &["automatic mTLS", "using plugin: version=6"]);
}

/// wine with these arguments, as a host starts a plugin.
fn as_plugin(place: &Place, arguments: &[&str]) -> Command {
    let mut command = place.command("wine");
    command.args(arguments).env("TF_PLUGIN_MAGIC_COOKIE", COOKIE);
    command
}

fn line_with(started: &Started, phrase: &str) -> String {
    wait_until(phrase, || {
        let printed = started.printed("stdout");
        printed
            .split_inclusive('\n')
            .find(|line| line.contains(phrase) && line.ends_with('\n'))
            .map(Into::into)
    })
}

fn address_of(plugin: &Started) -> SocketAddr {
    line_with(plugin, "|tcp|127.0.0.1:").split('|').nth(3).unwrap().parse().unwrap()
}

fn it_listens_on_a_free_port_of_the_hosts_range() {
    let place = Place::new();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let lowest = taken.local_addr().unwrap().port();
    let up_to = |highest: u16| {
        let mut command = as_plugin(&place, &[&program()]);
        command.env("PLUGIN_MIN_PORT", lowest.to_string()).env("PLUGIN_MAX_PORT", highest.to_string());
        command
    };
    exits(1, &mut up_to(lowest)).says(&[&format!("from {lowest} to {lowest} is free")]);
    let plugin = start(&mut up_to(lowest + 50));
    assert!((lowest + 1..=lowest + 50).contains(&address_of(&plugin).port()));
}

fn it_ends_with_its_host() {
    let place = Place::new();
    let host = start(&mut as_plugin(&place, &["cmd", "/c", &format!("Z:{}", program().replace('/', "\\"))]));
    let address = address_of(&host);
    TcpStream::connect(address).unwrap();
    drop(host);
    wait_until("the plugin to end", || TcpStream::connect(address).err());
}

fn debug_mode_serves_a_reattaching_cli() {
    let place = Place::new();
    let provider = start(place.command("wine").args([&program(), "-debug"]));
    let line = line_with(&provider, "$env:TF_REATTACH_PROVIDERS='");
    let mut project = Project::new("terraform", "terraform-provider-other");
    project.env("TF_REATTACH_PROVIDERS", line.split('\'').nth(1).unwrap());
    let account = Account::start();
    project.apply(&account.config("Recipes"), 0);
    assert_eq!(account.titles(), ["Recipes"]);
    // wine turns this into Ctrl-C.
    provider.signal(rustix::process::Signal::INT);
    provider.exits(0);
}

fn a_release_takes_it() {
    let place = Place::new();
    let release = |platform: &str| {
        let binary = format!("{platform}={}", program());
        place.tfacc(&["release", "--name", "bookmarks", "--version", "1.0.0", "--unsigned", &binary])
    };
    exits(2, &mut release("windows_arm64")).says(&["is no program for windows_arm64"]);
    exits(0, &mut release("windows_amd64")).says(&["terraform-provider-bookmarks_1.0.0_windows_amd64.zip"]);
}
