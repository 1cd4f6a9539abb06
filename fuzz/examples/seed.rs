//! Fills `corpus/` with real inputs for the fuzzers to start from. Its argument is a Go provider's binary.

use std::error::Error;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use leakcheck::internal::{self, Collector};
use tfacc_hcl::{Environment, Expr, Scope};
use tfacc_value::{Json, Type, msgpack};

fn main() -> Result<(), Box<dyn Error>> {
    let provider = env::args_os().nth(1).ok_or("give the path of a Go provider")?;
    let here = Path::new(env!("CARGO_MANIFEST_DIR"));
    let save = |target: &str, name: &str, bytes: &[u8]| {
        let folder = here.join("corpus").join(target);
        fs::create_dir_all(&folder).and_then(|()| fs::write(folder.join(name), bytes))
    };

    let mut environment = Environment::new(here.join("../tests/conformance"));
    environment.pure_only = true;
    let scope = Scope::new(environment.clone());
    for file in ["expressions.jsonl", "corners.jsonl", "planned.jsonl"] {
        for line in fs::read_to_string(environment.root.join(file))?.split_terminator('\n') {
            let case: Json = line.parse()?;
            let (id, text) = case["id"].as_str().zip(case["expr"].as_str()).ok_or("a case lacks its text")?;
            // Loops over ranges are slow, and teach the fuzzer little.
            if text.contains(" in range(") {
                continue;
            }
            save("hcl", id, text.as_bytes())?;
            if let Ok(value) = Expr::parse(id, text).and_then(|expr| expr.evaluate(&scope)) {
                save("msgpack", id, &msgpack::encode(&value.unmarked_deep(), &Type::Dynamic)?)?;
            }
        }
    }
    save("hcl", "native", b"a = 1 # one\nd \"x\" {\n  c { b = <<-E\n  ${2}\n  E\n}\n}\n")?;
    save("hcl", "json", br#"{"a": [1, "${2}"], "d": {"x": {"c": [{"b": {"k": null}}]}}}"#)?;
    save("handshake", "tcp", b"1|6|tcp|127.0.0.1:1234|grpc|MIIB")?;
    save("go_reader", "dump", DUMP.as_bytes())?;

    let sockets = here.join("corpus");
    let mut child = Command::new(&provider)
        .envs(internal::environment(Path::new(&provider), Collector::Held))
        .env("TF_PLUGIN_MAGIC_COOKIE", "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2")
        .env("PLUGIN_UNIX_SOCKET_DIR", sockets)
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    let line = child.stdout.take().and_then(|output| BufReader::new(output).lines().next());
    let memory = internal::fuzz_go_seed(child.id());
    child.kill()?;
    child.wait()?;
    save("handshake", "real", line.ok_or("the provider printed nothing")??.as_bytes())?;
    save("go_reader", "real", &memory.ok_or("the provider's memory could not be read")?)?;
    Ok(())
}

const DUMP: &str = "SIGQUIT: quit

goroutine 7 gp=0xc000007 m=nil [chan send, 2 minutes] {grpc.method: \"/a/b\"}:
main.work.func1()
\t/src/main.go:12 +0x25 fp=0xc0 sp=0xc0 pc=0x4a
created by main.work in goroutine 5
\t/src/main.go:11 +0x1a
[originating from goroutine 5]:
main.work(...)
\t/src/main.go:11 +0x1a
tfplugin5._Provider_Configure_Handler(...)
\t/pkg/mod/a.test/p@v1.0.0/plugin.go:3 +0x1a
created by google.golang.org/grpc.(*Server).serveStreams.func2
\t/vendor/google.golang.org/grpc/server.go:9 +0x1a

rip    0x46d6a1
";
