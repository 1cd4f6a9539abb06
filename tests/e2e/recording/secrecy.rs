//! A recording holds no secret, and gives back all else as it was.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::TcpStream;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::write::GzEncoder;
use serde_json::json;
use tfacc_sdk::prelude::*;
use tokio::runtime::Runtime;
use wiremock::{Mock, MockServer, Request, ResponseTemplate};

use super::servers::Tripwire;
use super::{FILE, lacks, run};
use crate::outside::{Place, exits};
use crate::support::{provider_binary, says, trials};

trials! {
    plain:
        no_credential_is_stored_and_others_serve_in_a_replay, bodies_come_back_byte_for_byte,
        what_cannot_be_rid_of_secrets_is_not_stored, a_swallowed_miss_fails_and_shows_no_secret,
        a_tunnel_leads_nowhere_in_a_replay, a_providers_own_variables_neither_avoid_the_proxy_nor_are_stored;
}

/// A provider that sends whatever it is told to, once, and takes any answer.
pub struct Courier;

impl Provider for Courier {
    const NAME: &str = "courier";
    type Config = ();

    fn register(registry: &mut Registry<Self>) {
        registry.resource::<Letter>("letter");
    }

    async fn configure((): (), _: &Context) -> Result<Self> {
        Ok(Self)
    }
}

#[derive(Model)]
struct Letter {
    /// If it has no scheme, the body goes there through a tunnel, as a database's protocol would.
    url: String,
    headers: Option<BTreeMap<String, String>>,
    body: Option<String>,
    answer: Computed<String>,
    answer_base64: Computed<String>,
}

impl Resource<Courier> for Letter {
    async fn create(self, _: &Context<Courier>) -> Result<Self> {
        let body = self.body.clone().unwrap_or_default();
        let mut answer = Vec::new();
        if self.url.contains("://") {
            let mut request = reqwest::Client::new().post(&self.url).body(body);
            for (name, value) in self.headers.iter().flatten() {
                request = request.header(name, value);
            }
            answer.extend(request.send().await?.bytes().await?);
        } else {
            let mut proxy = TcpStream::connect(std::env::var("HTTPS_PROXY")?.replace("http://", ""))?;
            write!(proxy, "CONNECT {0} HTTP/1.1\r\nHost: {0}\r\n\r\n{body}", self.url)?;
            let _ = proxy.read_to_end(&mut answer);
        }
        let answer_base64 = BASE64_STANDARD.encode(&answer).into();
        Ok(Self { answer: String::from_utf8_lossy(&answer).into_owned().into(), answer_base64, ..self })
    }

    async fn read(self, _: &Context<Courier>) -> Result<Option<Self>> {
        Ok(Some(self))
    }

    async fn delete(self, _: &Context<Courier>) -> Result<()> {
        Ok(())
    }
}

const PASSWORD: &str = "Zq7 <Wx9>/Kj4+\"Vb2\"é";
/// Each is part of one secret, and no escaping changes it.
const MARKS: [&str; 17] = [
    "Zq7",
    "Wx9",
    "Kj4",
    "Vb2",
    "73910462",
    "Hy5p",
    "in-basic",
    "in-header",
    "in-cookie",
    "in-query",
    "in-form",
    "handed-json",
    "handed-xml",
    "handed-cookie",
    "handed-link",
    "handed-gzip",
    "aGFuZGVk",
];

fn answer(request: &Request) -> ResponseTemplate {
    let ok = ResponseTemplate::new(200);
    match request.url.path() {
        "/login" => ok.insert_header("set-cookie", "sid=handed-cookie-1; Path=/").set_body_json(json!({
            "access_token": "handed-json-1",
            "note": "use handed-json-1",
            "xml": "<SecretAccessKey>handed-xml-1</SecretAccessKey>",
            "link": "https://files.example/a?X-Amz-Signature=handed-link-1",
            "identity": "eyJhbGciOiJub25lIn0.eyJhGFuZGVkIjoxfQ.aGFuZGVk",
        })),
        "/gzip" => {
            let mut packed = GzEncoder::new(Vec::new(), Default::default());
            packed.write_all(br#"{"token": "handed-gzip-1"}"#).unwrap();
            ok.insert_header("content-encoding", "gzip").set_body_bytes(packed.finish().unwrap())
        }
        "/brotli" => ok.insert_header("content-encoding", "br").set_body_bytes([1, 2, 3]),
        "/binary" => ok.set_body_bytes([&[0xff, 0, 0xfe], &request.body[..]].concat()),
        _ => ok.set_body_bytes(request.body.clone()),
    }
}

/// A case of these letters, each a name with its arguments, and of conditions on them.
fn case(letters: &[(&str, &str)], conditions: &[&str]) -> Place {
    let mut config = String::from("variable \"api\" {}\n");
    config += "variable \"password\" { sensitive = true }\nvariable \"pin\" { sensitive = true }\n";
    for (name, arguments) in letters {
        config +=
            &format!("resource \"courier_letter\" \"{name}\" {{\n{}\n}}\n", arguments.replace(";; ", "\n"));
    }
    let asserts: String = conditions.iter().map(|it| format!("assert {{ condition = {it} }}\n")).collect();
    let place = Place::new();
    place
        .write("case/main.tf", config)
        .write("case/tfacc.hcl", format!("step \"send\" {{\nconfig = \"main.tf\"\n{asserts}}}"));
    place
}

fn record(place: &Place, status: i32) -> String {
    let runtime = Runtime::new().unwrap();
    let server = runtime.block_on(MockServer::builder().start());
    runtime.block_on(Mock::given(wiremock::matchers::any()).respond_with(answer).mount(&server));
    let mut command = run(place, "embedded", &["--http", "record"]);
    command.envs([
        ("TF_VAR_api", server.uri().as_str()),
        ("TF_VAR_password", PASSWORD),
        ("TF_VAR_pin", "73910462"),
    ]);
    exits(status, &mut command).text()
}

fn replay(place: &Place, status: i32) -> String {
    let mut command = run(place, "embedded", &["--http", "replay"]);
    command.envs([
        ("TF_VAR_api", "http://localhost"),
        ("TF_VAR_password", "a \"new\" one"),
        ("TF_VAR_pin", "5555"),
    ]);
    exits(status, &mut command).text()
}

pub fn case_with_variables_of_its_own() -> tfacc::Case {
    let courier = tfacc::prelude::binary(provider_binary("courier")).named("courier");
    let courier = courier.env("NO_PROXY", "127.0.0.1").env("COURIER_TOKEN", "in-variable");
    tfacc::Case::local(courier).steps_from("case").recording(FILE)
}

fn a_providers_own_variables_neither_avoid_the_proxy_nor_are_stored() {
    let place = case(&[("a", r#"url = "${var.api}/in-variable""#)], &[]);
    let runtime = Runtime::new().unwrap();
    let server = runtime.block_on(MockServer::start());
    for mode in ["record", "replay"] {
        let mut command = place.suite("recorded", &[]);
        command.env("TFACC_HTTP", mode).env("TF_VAR_api", server.uri());
        exits(0, command.envs([("TF_VAR_password", PASSWORD), ("TF_VAR_pin", "73910462")]));
    }
    assert_eq!(runtime.block_on(server.received_requests()).unwrap().len(), 1);
    lacks(&place.read(FILE), &["in-variable"]);
}

fn no_credential_is_stored_and_others_serve_in_a_replay() {
    let login = r#"url = "${var.api}/login?api_key=in-query-1";; body = "user=me&client_secret=in-form-1"
        headers = {
          authorization = "Basic ${base64encode("me:in-basic-1")}"
          x-api-key     = "in-header-1"
          x-auth-token  = "Hy5p"
          x-unusual     = "in-header-2"
          cookie        = "a=in-cookie-1; b=in-cookie-2"
          content-type  = "application/x-www-form-urlencoded"
        }"#;
    let letters = [
        ("login", login),
        (
            "later",
            r#"url = "${var.api}/use/${jsondecode(courier_letter.login.answer).access_token}";; body = "in-basic-1 Hy5p""#,
        ),
        (
            "json",
            r#"url = "${var.api}/json";; body = jsonencode({ word = var.password, n = tonumber(var.pin) })"#,
        ),
        ("nested", r#"url = "${var.api}/nested";; body = jsonencode([jsonencode(["a ${var.password}"])])"#),
        (
            "url",
            r#"url = "${var.api}/url/${replace(urlencode(var.password), "+", "%20")}?q=${urlencode(var.password)}""#,
        ),
        ("text", r#"url = "${var.api}/text";; body = "it is ${var.password}.""#),
        (
            "base64",
            r#"url = "${var.api}/base64";; body = join(" ", [for lead in ["", "a", "ab"] : base64encode("${lead}${var.password}")])"#,
        ),
        ("gzip", r#"url = "${var.api}/gzip""#),
    ];
    let echoes = ["json", "nested", "text", "base64"]
        .map(|name| format!("courier_letter.{name}.answer == courier_letter.{name}.body"));
    let place = case(&letters, &echoes.each_ref().map(String::as_str));
    record(&place, 0);
    let recording = place.read(FILE);
    lacks(&recording, &MARKS);
    for lead in ["", "a", "ab"] {
        lacks(&recording, &[&BASE64_STANDARD.encode(format!("{lead}{PASSWORD}"))[4..16]]);
    }
    lacks(&recording, &[&BASE64_STANDARD.encode("me:in-basic-1")[..16]]);
    says(&recording, &["user=me&client_secret=tfaccSecret", r#"{"token": "tfaccSecret"#, "Path=/"]);
    replay(&place, 0);
}

fn bodies_come_back_byte_for_byte() {
    let bodies = [
        r#"{ \"b\": 1.50,\"a\":123456789012345678901234567890 }"#,
        r#"[\"\\u00e9\"]\n"#,
        r#"{\r\n}\n\n"#,
        " 1",
    ];
    let arguments = bodies.map(|body| format!(r#"url = "${{var.api}}/echo";; body = "{body}""#));
    let mut letters: Vec<_> =
        ["a", "b", "c", "d"].into_iter().zip(arguments.iter().map(String::as_str)).collect();
    letters.push(("binary", r#"url = "${var.api}/binary""#));
    let echoed = "alltrue([for it in [courier_letter.a, courier_letter.b, courier_letter.c, courier_letter.d] : it.answer == it.body])";
    let place = case(&letters, &[echoed, r#"courier_letter.binary.answer_base64 == "/wD+""#]);
    record(&place, 0);
    replay(&place, 0);
}

fn what_cannot_be_rid_of_secrets_is_not_stored() {
    for (arguments, why) in [
        (
            r#"url = "${var.api}/binary";; body = var.password"#,
            "a binary body of POST http://localhost/binary holds a secret",
        ),
        (r#"url = "${var.api}/brotli""#, "cannot search a body in the encoding \"br\""),
    ] {
        let place = case(&[("a", arguments)], &[]);
        says(&record(&place, 1), &[why]);
        assert!(!place.path(FILE).exists());
    }
}

fn a_swallowed_miss_fails_and_shows_no_secret() {
    let place = case(&[("a", r#"url = "${var.api}/one""#)], &[]);
    record(&place, 0);
    let other = r#"two?token=in-query-1"
        body = base64encode("x${var.password}")"#;
    place.write("case/main.tf", place.read("case/main.tf").replace("one\"", other));
    let report = replay(&place, 1);
    says(
        &report,
        &["not recorded", "the nearest is POST http://localhost/one", "+ query token = (sensitive value)"],
    );
    says(&report, &["+ body = (sensitive value)"]);
}

fn a_tunnel_leads_nowhere_in_a_replay() {
    let place = case(&[("a", r#"url = "${var.api}/one""#)], &[]);
    record(&place, 0);
    let tripwire = Tripwire::new();
    let server = format!("127.0.0.1:{}", tripwire.port());
    let tunnel = format!("resource \"courier_letter\" \"b\" {{\nurl = \"{server}\"\nbody = \"hello\"\n}}\n");
    place.write("case/main.tf", place.read("case/main.tf") + &tunnel);
    says(&replay(&place, 1), &[&server, "connected and sent no request"]);
    tripwire.assert_untouched();
}
