//! However a Rust provider begins a leak, the report has the provider's own line and the call.

use std::future::pending;
use std::io::pipe;
use std::mem::forget;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{fs, net, thread};

use tfacc::Kind;
use tfacc::prelude::{Case, apply, binary, in_process};
use tfacc::report::Leak;
use tfacc_proto::BoxFuture;
use tfacc_sdk::prelude::*;
use tokio::runtime::{Builder, Handle};
use tokio::task::{JoinSet, spawn_blocking};
use wiremock::MockServer;

use crate::support::{fails, passes, provider_binary, trials};

trials! {
    plain: each_leak_in_process_has_its_line_and_call, each_leak_in_a_child_has_its_line_and_call,
        what_a_worker_leaks_has_the_call_that_it_worked_for, what_a_call_closes_is_not_named;
}

#[derive(Model)]
pub struct Settings {
    /// Where a server listens.
    address: Option<String>,
}

pub struct Planter {
    address: String,
    /// Leads to a thread that Configure began.
    jobs: mpsc::Sender<tokio::sync::oneshot::Sender<()>>,
}

impl Provider for Planter {
    const NAME: &str = "planter";
    type Config = Settings;

    fn register(registry: &mut Registry<Self>) {
        registry.resource::<Bed>("bed");
    }

    async fn configure(settings: Settings, _: &Context) -> Result<Self> {
        let (jobs, queue) = mpsc::channel::<tokio::sync::oneshot::Sender<()>>();
        thread::spawn(move || {
            for done in queue {
                forget(fs::File::open("/dev/null")); // by the worker
                let _ = done.send(());
            }
        });
        Ok(Self { address: settings.address.unwrap_or_default(), jobs })
    }
}

#[derive(Model)]
enum Crop {
    Everything,
    ByTheWorker,
    Nothing,
}

#[derive(Model)]
struct Bed {
    #[tf(forces_replacement)]
    crop: Crop,
}

impl Resource<Planter> for Bed {
    async fn create(self, cx: &Context<Planter>) -> Result<Self> {
        match self.crop {
            Crop::Everything => {
                plant_tasks().await?;
                plant_threads()?;
                plant_files().await?;
                plant_processes()?;
                plant_sockets(&cx.address).await?;
                plant_clients(&cx.address).await?;
            }
            Crop::ByTheWorker => {
                let (done, is_done) = tokio::sync::oneshot::channel();
                cx.jobs.send(done)?;
                is_done.await?;
            }
            Crop::Nothing => {
                drop((fs::File::open("/dev/null")?, fs::read_dir(".")?, net::UdpSocket::bind(ANY_PORT)?));
                thread::spawn(|| Command::new("true").status()).join().unwrap()?;
            }
        }
        Ok(self)
    }

    async fn read(self, _: &Context<Planter>) -> Result<Option<Self>> {
        Ok(Some(self))
    }

    async fn delete(self, _: &Context<Planter>) -> Result<()> {
        Ok(())
    }
}

const ANY_PORT: &str = "127.0.0.1:0";

fn park() {
    loop {
        thread::park();
    }
}

// Each line that ends in the name of a kind leaks one of that kind. Where a library's function is all that a thread or
// a task runs, the line can only be found through the parent.

async fn plant_tasks() -> Result<()> {
    let runtime = Handle::current();
    let set = Box::leak(Box::new(JoinSet::new()));
    tokio::spawn(pending::<()>()); // task
    runtime.spawn(pending::<()>()); // task
    set.spawn(pending()); // task
    set.spawn_blocking(park); // blocking-task
    spawn_blocking(park); // blocking-task
    let handle = runtime.clone();
    thread::spawn(move || drop(handle.spawn_blocking(park))).join().unwrap(); // blocking-task
    tokio::spawn(async { drop(tokio::spawn(pending::<()>())) }).await?; // task
    spawn_blocking(|| drop(tokio::spawn(pending::<()>()))).await?; // task
    thread::spawn(move || drop(runtime.spawn(pending::<()>()))).join().unwrap(); // task
    Ok(())
}

fn plant_threads() -> Result<()> {
    thread::spawn(park); // thread
    thread::Builder::new().name("named".into()).spawn(park)?; // thread
    thread::spawn(|| drop(thread::spawn(park))).join().unwrap(); // thread
    forget(rayon::ThreadPoolBuilder::new().num_threads(1).build()?); // thread
    forget(Builder::new_multi_thread().worker_threads(1).enable_all().build()?); // thread
    Ok(())
}

async fn plant_files() -> Result<()> {
    let file = fs::File::create("planted")?;
    forget(fs::File::open("planted")?); // file
    forget(file.try_clone()?); // file
    forget(fs::read_dir(".")?); // file
    forget(pipe()?); // file
    forget(tempfile::tempfile()?); // file
    forget(tokio::fs::File::open("planted").await?); // file
    forget(tokio::fs::read_dir(".").await?); // file
    Ok(())
}

#[allow(clippy::zombie_processes, reason = "they are meant to leak")]
fn plant_processes() -> Result<()> {
    let sleep = || {
        let mut command = Command::new("sleep");
        command.arg("600").stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        command
    };
    sleep().spawn()?; // process
    // With a user to become, the standard library forks.
    sleep().uid(rustix::process::getuid().as_raw()).spawn()?; // process
    forget(sleep().stdout(Stdio::piped()).spawn()?); // file
    tokio::process::Command::from(sleep()).spawn()?; // process
    Command::new("sh").args(["-c", "sleep 600; :"]).spawn()?; // process
    Ok(())
}

async fn plant_sockets(address: &str) -> Result<()> {
    let listener = net::TcpListener::bind(ANY_PORT)?;
    let client = net::TcpStream::connect(listener.local_addr()?)?;
    forget(listener.accept()?); // socket
    drop(client);
    forget(net::TcpListener::bind(ANY_PORT)?); // socket
    forget(net::TcpStream::connect(address)?); // socket
    forget(net::UdpSocket::bind(ANY_PORT)?); // socket
    forget(UnixStream::pair()?); // socket
    forget(UnixListener::bind(format!("socket-{}", fastrand::u32(..)))?); // socket
    forget(tokio::net::TcpStream::connect(address).await?); // socket
    forget(tokio::net::TcpListener::bind(ANY_PORT).await?); // socket
    forget(tokio::net::UdpSocket::bind(ANY_PORT).await?); // socket
    forget(tokio::net::TcpSocket::new_v4()?); // socket
    forget(tokio::net::TcpStream::connect(address).await?.into_std()?); // socket
    Ok(())
}

async fn plant_clients(address: &str) -> Result<()> {
    let client = || Box::leak(Box::new(reqwest::Client::builder().no_proxy().build().unwrap()));
    let url = format!("http://{address}");
    client().get(&url).send().await?.text().await?; // rpc-client
    tokio::spawn(client().get(&url).send()).await??.text().await?; // rpc-client
    forget(tonic::transport::Endpoint::from_shared(url.clone())?.connect_lazy()); // rpc-client
    let mut layered: BoxFuture<'_, _> = Box::pin(client().get(&url).send());
    for _ in 0..300 {
        layered = Box::pin(tokio::task::unconstrained(layered));
    }
    layered.await?.text().await?; // rpc-client
    let request = client().get(&url).send();
    let runtime = Handle::current();
    spawn_blocking(move || runtime.block_on(request)).await??.text().await?; // rpc-client
    Ok(())
}

fn lines_ending_in(comment: &str) -> Vec<String> {
    let lines = include_str!("sites.rs").lines().zip(1..);
    let marked = lines.filter(|(line, _)| line.ends_with(&format!("; // {comment}")));
    marked.map(|(_, number)| format!("sites.rs:{number}")).collect()
}

fn is_at(leak: &Leak, line: &str) -> bool {
    leak.survivor.site.as_ref().is_some_and(|site| site.ends_with(line))
}

fn planting(provider: tfacc::Provider, crop: &str) -> Case {
    let server = tfacc::fixture(async || {
        let server = MockServer::start().await;
        tfacc::set_var("address", server.address())?;
        Ok(server)
    });
    let config = format!(
        "variable \"address\" {{}}\nprovider \"planter\" {{ address = var.address }}\n\
         resource \"planter_bed\" \"a\" {{ crop = {crop:?} }}"
    );
    Case::local(provider).engine("embedded").fixture(server).step(apply(config))
}

fn each_leak_has_its_line_and_call(provider: tfacc::Provider) {
    let report = fails(planting(provider, "everything").grace(Duration::from_millis(500)), &[]);
    let leaks = &report.steps[0].leaks;
    let kinds = [
        Kind::Task,
        Kind::BlockingTask,
        Kind::Thread,
        Kind::File,
        Kind::Process,
        Kind::Socket,
        Kind::RpcClient,
    ];
    let mut lacking = Vec::new();
    for kind in kinds {
        let lines = lines_ending_in(&kind.to_string());
        assert!(lines.len() > 1, "too few lines leak a {kind}");
        let is_found =
            |line: &String| leaks.iter().any(|leak| leak.survivor.kind == kind && is_at(leak, line));
        lacking.extend(lines.into_iter().filter(|line| !is_found(line)));
    }
    assert_eq!(lacking, [""; 0], "\n{report}");
    for Leak { survivor, .. } in leaks {
        assert!(survivor.site.as_ref().is_some_and(|site| site.contains("sites.rs:")), "{survivor}");
        let is_of_create = survivor.during.keys().eq(["ApplyResourceChange planter_bed.a"]);
        assert!(is_of_create || survivor.during.keys().all(|it| it.starts_with("Configure")), "{survivor}");
        assert!(!survivor.during.is_empty(), "{survivor}");
    }
}

fn each_leak_in_process_has_its_line_and_call() {
    each_leak_has_its_line_and_call(in_process::<Planter>());
}

fn each_leak_in_a_child_has_its_line_and_call() {
    each_leak_has_its_line_and_call(binary(provider_binary("planter")));
}

fn what_a_worker_leaks_has_the_call_that_it_worked_for() {
    let report =
        fails(planting(in_process::<Planter>(), "by_the_worker").grace(Duration::from_millis(500)), &[]);
    let line = &lines_ending_in("by the worker")[0];
    let leak = report.steps[0].leaks.iter().find(|leak| is_at(leak, line)).expect("the file");
    assert_eq!(Vec::from_iter(leak.survivor.during.keys()), ["ApplyResourceChange planter_bed.a"]);
}

fn what_a_call_closes_is_not_named() {
    assert_eq!(passes(planting(in_process::<Planter>(), "nothing")).to_string(), "");
}
