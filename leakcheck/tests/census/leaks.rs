//! Mistakes that people make, each with its repair. The line to blame ends with the comment "site".

use std::any::Any;
use std::future::pending;
use std::process::Stdio;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioIo};
use leakcheck::{Kind, Label};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio::sync::{Notify, Semaphore, broadcast, oneshot, watch};
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::{interval, sleep, timeout};
use tonic::transport::Endpoint;

/// The long-lived state of a program: what is put here outlives the call.
#[derive(Clone)]
pub struct App {
    pub repaired: bool,
    pub server: String,
    pub kept: Arc<Mutex<Vec<Box<dyn Any + Send>>>>,
}

impl App {
    fn keep(&self, thing: impl Any + Send) {
        self.kept.lock().unwrap().push(Box::new(thing));
    }

    fn keep_unless_repaired(&self, thing: impl Any + Send) {
        if !self.repaired {
            self.keep(thing);
        }
    }

    fn url(&self) -> String {
        format!("http://{}", self.server)
    }
}

pub async fn broker_receiver(app: App) {
    let (stream, mut messages) = tokio::sync::mpsc::channel::<String>(1);
    let (server, stopped) = oneshot::channel::<()>();
    let receive = async move {
        tokio::select! {
            _ = messages.recv() => {}
            _ = stopped, if app.repaired => {}
        }
    };
    Label::new(Kind::BrokerReceiver, "broker").spawn(receive); // site
    app.keep(stream);
    drop(server);
}

pub async fn stop_merger(app: App) {
    let (stop, stopping) = watch::channel(false);
    for _call in 0..3 {
        let mut stopping = stopping.clone();
        let (call, returned) = oneshot::channel::<()>();
        let stopped = Label::new(Kind::StopMerger, "merger").wrap(async move { stopping.changed().await });
        let merge = async move {
            tokio::select! {
                _ = stopped => {}
                _ = returned, if app.repaired => {}
            }
        };
        tokio::spawn(merge); // site
        drop(call);
    }
    app.keep(stop);
}

pub async fn guarded_client(app: App) {
    let guard = Label::new(Kind::RpcClient, "output client").guard(); // site
    let channel = guard.own(Endpoint::from_shared(app.url()).unwrap().connect()).await.unwrap();
    app.keep_unless_repaired((guard, channel));
}

pub async fn tonic_channels(app: App) {
    for _ in 0..2 {
        let channel = Endpoint::from_shared(app.url()).unwrap().connect().await.unwrap(); // site
        app.keep_unless_repaired(channel);
    }
}

pub async fn lazy_tonic_channel(app: App) {
    app.keep_unless_repaired(Endpoint::from_shared(app.url()).unwrap().connect_lazy()); // site
}

pub async fn reqwest_pool(app: App) {
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let response = client.get(app.url()).send().await.unwrap(); // site
    assert_eq!(response.bytes().await.unwrap(), "hello");
    app.keep_unless_repaired(client);
}

pub async fn hyper_pool(app: App) {
    let client = Client::builder(TokioExecutor::new()).http2_only(true).build_http::<String>();
    let response = client.get(app.url().parse().unwrap()).await.unwrap(); // site
    assert!(response.status().is_success());
    app.keep_unless_repaired(client);
}

pub async fn hyper_connection_task(app: App) {
    let (near, far) = tokio::io::duplex(64);
    let (sender, connection) =
        hyper::client::conn::http1::handshake::<_, String>(TokioIo::new(near)).await.unwrap();
    tokio::spawn(connection); // site
    app.keep(far);
    app.keep_unless_repaired(sender);
}

pub async fn heartbeat(app: App) {
    let beat = async {
        let mut ticks = interval(Duration::from_millis(5));
        loop {
            ticks.tick().await;
        }
    };
    let task = tokio::spawn(beat); // site
    if app.repaired {
        task.abort();
    }
}

pub async fn timed_out_join(app: App) {
    let mut task = tokio::spawn(sleep(Duration::from_secs(3600))); // site
    if timeout(Duration::ZERO, &mut task).await.is_err() && app.repaired {
        task.abort();
    }
    app.keep(task);
}

pub async fn worker_holds_its_own_sender(app: App) {
    let (jobs, mut queue) = tokio::sync::mpsc::channel::<u32>(1);
    let retry = (jobs.downgrade(), (!app.repaired).then(|| jobs.clone()));
    let work = async move {
        let _retry = retry;
        while queue.recv().await.is_some() {}
    };
    tokio::spawn(work); // site
    jobs.send(1).await.unwrap();
}

pub async fn losers_of_a_race(app: App) {
    let (answers, mut first) = tokio::sync::mpsc::channel(1);
    for replica in 0..4 {
        let answers = answers.clone();
        tokio::spawn(async move { answers.send(replica).await }); // site
    }
    first.recv().await;
    app.keep_unless_repaired(first);
}

pub async fn lost_wakeup(app: App) {
    let shutdown = Arc::new(Notify::new());
    if app.repaired {
        shutdown.notify_one()
    } else {
        shutdown.notify_waiters()
    }
    tokio::spawn(async move { shutdown.notified().await }); // site
}

pub async fn forgotten_permit(app: App) {
    let permits = Arc::new(Semaphore::new(1));
    let permit = permits.clone().acquire_owned().await.unwrap();
    tokio::spawn(async move { permits.acquire().await.map(drop) }); // site
    if !app.repaired {
        permit.forget();
    }
}

pub async fn detached_join_set(app: App) {
    let mut workers = JoinSet::new();
    for _ in 0..5 {
        workers.spawn(pending::<()>()); // site
    }
    if !app.repaired {
        workers.detach_all();
    }
}

pub async fn spin_on_a_closed_channel(app: App) {
    let (_, mut events) = broadcast::channel::<u32>(1);
    let listen = async move { while events.recv().await.is_ok() || !app.repaired {} };
    tokio::spawn(listen); // site
}

pub async fn child_of_an_aborted_task(app: App) {
    let (started, has_started) = oneshot::channel();
    let parent = tokio::spawn(async move {
        let mut children = JoinSet::new();
        let nap = pending::<()>();
        if app.repaired {
            children.spawn(nap);
        } else {
            tokio::spawn(nap); // site
        }
        started.send(()).unwrap();
        pending::<()>().await;
    });
    has_started.await.unwrap();
    parent.abort();
}

pub async fn spawned_from_another_thread(app: App) {
    let runtime = tokio::runtime::Handle::current();
    let (done, wait) = oneshot::channel::<()>();
    let callback = move || drop(runtime.spawn(wait)); // site
    std::thread::spawn(callback).join().unwrap();
    app.keep_unless_repaired(done);
}

pub async fn reader_of_an_open_pipe(app: App) {
    let (mut near, far) = tokio::io::duplex(64);
    Label::new(Kind::Task, "log reader").spawn(async move { near.read_u8().await }); // site
    app.keep_unless_repaired(far);
}

pub async fn aborted_blocking_task(app: App) {
    let (jobs, queue) = mpsc::channel::<u32>();
    let (started, has_started) = oneshot::channel();
    let task = spawn_blocking(move || (started.send(()), queue.recv())); // site
    has_started.await.unwrap();
    task.abort();
    app.keep_unless_repaired(jobs);
}

pub async fn unjoined_thread(app: App) {
    let (jobs, queue) = mpsc::channel::<u32>();
    std::thread::spawn(move || queue.recv());
    app.keep_unless_repaired(jobs);
}

pub async fn named_thread_pool(app: App) {
    for _ in 0..2 {
        let (jobs, queue) = mpsc::channel::<u32>();
        std::thread::Builder::new().name("hasher".into()).spawn(move || queue.recv()).unwrap();
        app.keep_unless_repaired(jobs);
    }
}

pub async fn callback_listener(app: App) {
    app.keep_unless_repaired(TcpListener::bind("127.0.0.1:0").await.unwrap()); // site
}

pub async fn half_of_a_stream(app: App) {
    let (reader, _writer) = TcpStream::connect(&app.server).await.unwrap().into_split(); // site
    app.keep_unless_repaired(reader);
}

pub async fn metrics_socket(app: App) {
    app.keep_unless_repaired(UdpSocket::bind("127.0.0.1:0").await.unwrap()); // site
}

pub async fn cloned_std_stream(app: App) {
    let stream = std::net::TcpStream::connect(&app.server).unwrap();
    app.keep_unless_repaired(stream.try_clone().unwrap());
}

pub async fn file_in_a_cycle(app: App) {
    struct Session(Mutex<Option<Arc<Session>>>, #[expect(dead_code)] std::fs::File);
    let session = Arc::new(Session(Mutex::new(None), std::fs::File::open("/dev/zero").unwrap()));
    *session.0.lock().unwrap() = (!app.repaired).then(|| session.clone());
}

pub async fn pipe_of_a_finished_command(app: App) {
    let mut child = std::process::Command::new("true").stdout(Stdio::piped()).spawn().unwrap();
    app.keep_unless_repaired(child.stdout.take());
    child.wait().unwrap();
}

pub async fn dropped_child(app: App) {
    tokio::process::Command::new("sleep").arg("300").kill_on_drop(app.repaired).spawn().unwrap();
}

pub async fn orphan_of_a_killed_shell(app: App) {
    let script = if app.repaired { "echo; exec sleep 300" } else { "sleep 300 & echo; wait" };
    let mut shell =
        tokio::process::Command::new("sh").args(["-c", script]).stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(shell.stdout.take().unwrap()).lines().next_line().await.unwrap();
    shell.kill().await.unwrap();
}
