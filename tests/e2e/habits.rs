//! A provider on the SDK with the habits of real ones, good and bad.

use std::future::pending;
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex};
use std::time::Duration;
use std::{fs, process, thread};

use rayon::prelude::*;
use tfacc_sdk::prelude::*;
use tokio::task::JoinSet;

use crate::outside::wait_until;

#[derive(Model)]
pub struct Settings {
    /// The API to call.
    url: Option<String>,
    /// A folder in which a thing and a hook tell each other how far they are.
    meeting: Option<PathBuf>,
    #[tf(default = false)]
    close_hangs: bool,
}

pub struct Habits {
    settings: Settings,
    /// Dropping the instance aborts them.
    parked: Mutex<JoinSet<()>>,
    client: reqwest::Client,
}

impl Provider for Habits {
    const NAME: &str = "habits";
    type Config = Settings;

    fn register(registry: &mut Registry<Self>) {
        registry.resource::<Thing>("thing");
    }

    async fn configure(settings: Settings, _: &Context) -> Result<Self> {
        Ok(Self { settings, parked: Mutex::default(), client: client() })
    }

    async fn close(&self) {
        if self.settings.close_hangs {
            pending::<()>().await;
        }
    }
}

fn client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().build().unwrap()
}

#[derive(Model)]
enum Habit {
    None,
    /// Each call parks a task on the instance.
    Park,
    /// The first call parks a task on the instance.
    ParkOnce,
    Sleep,
    Rayon,
    OwnClient,
    StaticClient,
    /// Each call makes a client, and never drops it.
    LostClient,
    /// Each call connects to the API, and never closes the socket.
    LostSocket,
    /// A thread is begun after the call, while a hook runs.
    LateThread,
    LateProcess,
}

#[derive(Model)]
struct Thing {
    #[tf(forces_replacement)]
    habit: Habit,
    /// Whether reads have the habit, in place of the create.
    #[tf(default = false, forces_replacement)]
    on_read: bool,
    /// Whether the delete has it too.
    #[tf(default = false, forces_replacement)]
    on_delete: bool,
}

impl Habits {
    async fn indulge(&self, habit: &Habit) -> Result<()> {
        static CLIENT: LazyLock<reqwest::Client> = LazyLock::new(client);
        match habit {
            Habit::None => {}
            Habit::Park => self.park(usize::MAX),
            Habit::ParkOnce => self.park(1),
            Habit::Sleep => drop(tokio::spawn(tokio::time::sleep(Duration::from_secs(3600)))),
            Habit::Rayon => assert_eq!((0..100).into_par_iter().sum::<u32>(), 4950),
            Habit::OwnClient => self.call_api(&self.client).await?,
            Habit::StaticClient => self.call_api(&CLIENT).await?,
            Habit::LostClient => self.call_api(Box::leak(Box::new(client()))).await?,
            Habit::LostSocket => {
                let url = self.settings.url.as_ref().unwrap();
                std::mem::forget(std::net::TcpStream::connect(url.trim_start_matches("http://"))?);
            }
            Habit::LateThread => self.during_the_hook(start_a_parked_thread),
            Habit::LateProcess => self.during_the_hook(start_a_sleeper),
        }
        Ok(())
    }

    fn park(&self, most: usize) {
        let mut parked = self.parked.lock().unwrap();
        if parked.len() < most {
            parked.spawn(pending()); // site
        }
    }

    async fn call_api(&self, client: &reqwest::Client) -> Result<()> {
        client.get(self.settings.url.as_ref().unwrap()).send().await?.error_for_status()?.text().await?;
        Ok(())
    }

    fn during_the_hook(&self, leak: fn()) {
        let meeting = self.settings.meeting.clone().unwrap();
        let wait_and_leak = move || {
            wait_until("the hook to begin", || meeting.join("hook began").exists().then_some(()));
            leak();
            fs::write(meeting.join("leaked"), "").unwrap();
        };
        thread::Builder::new().name("waiter".into()).spawn(wait_and_leak).unwrap();
    }
}

fn start_a_parked_thread() {
    let park_for_ever = || loop {
        thread::park();
    };
    thread::Builder::new().name("late".into()).spawn(park_for_ever).unwrap();
}

#[allow(clippy::zombie_processes, reason = "it is meant to leak")]
fn start_a_sleeper() {
    process::Command::new("sleep").arg("600").spawn().unwrap();
}

impl Resource<Habits> for Thing {
    async fn create(self, cx: &Context<Habits>) -> Result<Self> {
        if !self.on_read {
            cx.indulge(&self.habit).await?;
        }
        Ok(self)
    }

    async fn read(self, cx: &Context<Habits>) -> Result<Option<Self>> {
        if self.on_read {
            cx.indulge(&self.habit).await?;
        }
        Ok(Some(self))
    }

    async fn delete(self, cx: &Context<Habits>) -> Result<()> {
        if self.on_delete {
            cx.indulge(&self.habit).await?;
        }
        Ok(())
    }
}
