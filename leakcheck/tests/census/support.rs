//! Processes for tests to run in and to talk to, and waits with deadlines.

use std::convert::Infallible;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::process::{Child, Command, ExitCode, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use leakcheck::{Probe, Rules, Snapshot};

/// A deadline that only a fault reaches.
pub const PATIENCE: Duration = Duration::from_secs(60);
/// For a survivor that is known to stay.
pub const BRIEFLY: Duration = Duration::from_millis(20);
const ALONE: &str = "LEAKCHECK_TEST_ALONE";

/// Like `plain!`, with each test in a process of its own.
macro_rules! alone {
    ($($test:path),* $(,)?) => {
        vec![$(tfacc_peers::trial(stringify!($test), || $crate::support::run_alone(stringify!($test), $test))),*]
    };
}
pub(crate) use alone;

pub fn myself() -> Command {
    Command::new(env::current_exe().unwrap())
}

pub fn run_alone(name: &str, test: fn()) {
    if env::var_os(ALONE).is_some() {
        test();
    } else {
        let output = output_of(myself().args(["--exact", name, "--test-threads=1"]).env(ALONE, "1"));
        assert!(output.contains("1 passed"), "{output}");
    }
}

/// Through a file, since a leaked process would hold a pipe open.
pub fn output_of(command: &mut Command) -> String {
    let mut log = tempfile::tempfile().unwrap();
    let mut output = String::new();
    let status = command.stdout(log.try_clone().unwrap()).stderr(log.try_clone().unwrap()).status().unwrap();
    log.rewind().unwrap();
    log.read_to_string(&mut output).unwrap();
    assert!(status.success(), "{command:?} ended with {status}:\n{output}");
    output
}

/// This binary is also the programs that its tests run.
pub fn play_role() -> Option<ExitCode> {
    match env::args().nth(1)?.as_str() {
        "role:server" => serve(),
        "role:gallery" => crate::gallery::judge_all(env::args().nth(2).is_some_and(|word| word == "named")),
        "role:leaky-child" => crate::children::leak_on_request(),
        _ => return None,
    }
    Some(ExitCode::SUCCESS)
}

/// Answers HTTP/1 and HTTP/2 until its standard input ends.
fn serve() {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    println!("{}", listener.local_addr().unwrap());
    runtime.spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let answer = |_| async { Ok::<_, Infallible>(hyper::Response::new(String::from("hello"))) };
            tokio::spawn(async move {
                let server = auto::Builder::new(TokioExecutor::new());
                server.serve_connection(TokioIo::new(stream), hyper::service::service_fn(answer)).await
            });
        }
    });
    io::copy(&mut io::stdin(), &mut io::sink()).unwrap();
}

/// A child that says one line when it is ready, and is killed when this is dropped.
pub struct Helper {
    pub process: Child,
    pub greeting: String,
    answers: BufReader<std::process::ChildStdout>,
    stderr: fs::File,
}

impl Helper {
    pub fn start(command: &mut Command) -> Self {
        let stderr = tempfile::tempfile().unwrap();
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(stderr.try_clone().unwrap());
        let mut process = command.spawn().unwrap();
        let answers = BufReader::new(process.stdout.take().unwrap());
        let mut helper = Self { process, greeting: String::new(), answers, stderr };
        helper.greeting = helper.answer();
        helper
    }

    pub fn server() -> Self {
        Self::start(myself().arg("role:server"))
    }

    fn answer(&mut self) -> String {
        let mut line = String::new();
        assert_ne!(self.answers.read_line(&mut line).unwrap(), 0, "the helper ended:\n{}", self.stderr());
        line.trim().into()
    }

    pub fn order(&mut self, line: &str) {
        writeln!(self.process.stdin.as_mut().unwrap(), "{line}").unwrap();
        assert_eq!(self.answer(), "ok");
    }

    /// Ends a Go program, and returns its dump.
    pub fn quit(&mut self) -> String {
        // `wait` would close it, and the program would end of itself halfway through its dump.
        let _orders = self.process.stdin.take();
        signal("QUIT", self.process.id());
        self.process.wait().unwrap();
        self.stderr()
    }

    fn stderr(&mut self) -> String {
        let mut text = String::new();
        self.stderr.rewind().unwrap();
        self.stderr.read_to_string(&mut text).unwrap();
        text
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

pub fn signal(name: &str, pid: u32) {
    Command::new("sh").args(["-c", &format!("kill -{name} {pid}")]).status().unwrap();
}

/// Settles briefly, again and again, until the snapshot is as `wanted`.
#[track_caller]
pub fn eventually(probe: &mut impl Probe, grace: Duration, wanted: impl Fn(&Snapshot) -> bool) -> Snapshot {
    let deadline = Instant::now() + PATIENCE / 3;
    loop {
        let snapshot = probe.settle(grace, &Rules::default());
        if wanted(&snapshot) {
            return snapshot;
        }
        assert!(Instant::now() < deadline, "the census never became as expected; last:\n{snapshot}");
        thread::yield_now();
    }
}

#[track_caller]
pub fn assert_settles_clean(probe: &mut impl Probe) -> Snapshot {
    let snapshot = probe.settle(PATIENCE / 3, &Rules::default());
    assert!(snapshot.is_clean(), "{snapshot}");
    snapshot
}

/// Whether `site` is a line of `source` that ends with the comment "site".
pub fn is_marked(source: &str, site: &str) -> bool {
    let line = site.rsplit_once(':').and_then(|(_, line)| line.parse::<usize>().ok());
    line.and_then(|line| source.lines().nth(line - 1)).is_some_and(|line| line.ends_with("// site"))
}
