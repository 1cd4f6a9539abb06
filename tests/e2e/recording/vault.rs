//! The released vault provider, recorded against a real server.

use std::net::{TcpListener, TcpStream};
use std::process::Stdio;

use tfacc_peers::{program, vault};

use super::servers::Tripwire;
use super::{FILE, lacks};
use crate::outside::{Place, exits, wait_until};
use crate::support::{says, trials};

trials! {
    with_peers: a_recording_of_vault_replays_with_the_server_stopped_and_holds_no_token;
}

const ROOT_TOKEN: &str = "d41c7a90e6b3f258";

const MAIN: &str = r#"
    variable "name" {}
    variable "round" {}

    resource "vault_mount" "shop" {
      path    = var.name
      type    = "kv"
      options = { version = "1" }
    }

    resource "vault_kv_secret" "entry" {
      count     = 3
      path      = "${vault_mount.shop.path}/entry-${count.index}"
      data_json = jsonencode({ combination = "open-sesame-${count.index}-${var.round}" })
    }

    resource "vault_policy" "reader" {
      name   = var.name
      policy = "path \"${var.name}/${var.round}\" { capabilities = [\"read\"] }"
    }

    resource "vault_token" "clerk" {
      policies = [vault_policy.reader.name]
    }
"#;

const CASE: &str = r#"
    live         = true
    recording    = "recording.json"
    random_names = { name = "tf-acc" }
    step "create" {
      config    = "main.tf"
      variables = { round = 1 }
    }
    step "update" {
      config    = "main.tf"
      variables = { round = 2 }
      assert { condition = vault_kv_secret.entry[1].data.combination == "open-sesame-1-2" }
    }
    step "import" { import = "vault_policy.reader" }
"#;

struct Server(std::process::Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn a_recording_of_vault_replays_with_the_server_stopped_and_holds_no_token() {
    let place = Place::new();
    place.write("case/main.tf", MAIN).write("case/tfacc.hcl", CASE);
    let (binary, plugins) = vault();
    let run = |options: &[&str], port: u16, token: &str| {
        let mut command = place.tfacc(&["run", "case", "--plugin-dir"]);
        command.arg(&plugins).args(options);
        // Go would not send a request for 127.0.0.1 to a proxy.
        command.env("VAULT_ADDR", format!("http://vault.localhost:{port}")).env("VAULT_TOKEN", token);
        command
    };

    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut serve = place.command(binary);
    serve.args(["server", "-dev", "-dev-no-store-token", &format!("-dev-root-token-id={ROOT_TOKEN}")]);
    serve.arg(format!("-dev-listen-address={address}")).stderr(Stdio::null());
    let server =
        Server(serve.stdout(std::fs::File::create(place.path("vault.log")).unwrap()).spawn().unwrap());
    wait_until("vault to start", || place.read("vault.log").contains("Root Token").then_some(()));
    exits(0, run(&["--http", "record"], address.port(), ROOT_TOKEN).env("TF_ACC", "1")).says(&["1 passed"]);
    drop(server);
    assert!(TcpStream::connect(address).is_err());

    // Every token that vault makes begins with `hvs.`.
    let recording = place.read(FILE);
    lacks(&recording, &[ROOT_TOKEN, "hvs.", "open-sesame"]);
    says(&recording, &[r#""client_token":"tfaccSecret"#, "x-vault-token: tfaccSecret"]);

    let tripwire = Tripwire::new();
    let engines = format!("embedded,{},{}", program("terraform").display(), program("tofu").display());
    exits(0, &mut run(&["--engine", &engines], tripwire.port(), "dummy")).says(&["3 passed"]);
    tripwire.assert_untouched();
    place.assert_tidy();
}
