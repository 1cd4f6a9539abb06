//! go-plugin's broker, through which host and plugin open further connections to each other.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{Mutex as AsyncMutex, Notify, SetOnce};
use tokio_util::sync::CancellationToken;

use crate::grpc::{Address, Channel, Listener, Receiver, Responder, Sender, Status, Stream};
use crate::lock;
use crate::security::Security;
use crate::wire::plugin::ConnInfo;
use crate::wire::{self, pack, unpack};

/// Offers that nobody has dialled yet. A peer that sends more than this is not playing the protocol.
const MOST_OFFERS: usize = 10_000;

/// Trades the addresses of further sockets with the other side of a connection.
///
/// One side [`listen`](Self::listen)s and passes the id to the other in a call of its own; the other
/// [`dial`](Self::dial)s that id. It has no task: whoever waits for an offer reads the stream, so nothing
/// of it can outlive the connection.
#[derive(Clone)]
pub struct Broker {
    shared: Arc<Shared>,
    timeout: Duration,
}

struct Shared {
    stream: SetOnce<Halves>,
    security: Security,
    next_id: AtomicU32,
    offers: Mutex<HashMap<u32, ConnInfo>>,
    offered: Notify,
    closed: CancellationToken,
}

struct Halves {
    outgoing: AsyncMutex<Outgoing>,
    incoming: AsyncMutex<Receiver>,
}

enum Outgoing {
    Host(Sender),
    Plugin(Responder),
}

fn ended(status: Status) -> io::Error {
    io::Error::new(io::ErrorKind::BrokenPipe, format!("the broker's stream has ended: {}", status.message()))
}

impl Broker {
    pub(crate) fn new(security: Security) -> Self {
        let shared = Shared {
            stream: SetOnce::new(),
            security,
            next_id: AtomicU32::new(1),
            offers: Mutex::default(),
            offered: Notify::new(),
            closed: CancellationToken::new(),
        };
        Self { shared: Arc::new(shared), timeout: Duration::from_secs(5) }
    }

    /// Opens the host's end, in plaintext. A Go plugin serves only the first broker stream of its life.
    #[doc(hidden)]
    pub async fn open(channel: &Channel) -> io::Result<Self> {
        Self::open_with(channel, Security::default()).await
    }

    pub(crate) async fn open_with(channel: &Channel, security: Security) -> io::Result<Self> {
        let (outgoing, incoming) = channel.stream(wire::BROKER).await.map_err(ended)?;
        let broker = Self::new(security);
        broker.attach(Outgoing::Host(outgoing), incoming);
        Ok(broker)
    }

    pub(crate) fn serve(&self, incoming: Receiver, responder: Responder) {
        self.attach(Outgoing::Plugin(responder), incoming);
    }

    /// Fails every wait, now and later. A stream that the host never opened would not say that it is over.
    pub(crate) fn close(&self) {
        self.shared.closed.cancel();
    }

    fn attach(&self, outgoing: Outgoing, incoming: Receiver) {
        let _ = self.shared.stream.set(Halves { outgoing: outgoing.into(), incoming: incoming.into() });
    }

    /// Sets how long to wait for the other side. The default is go-plugin's, 5 s.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Runs `work` until the timeout or the end of the connection. `what` is what it waits for.
    async fn within<T>(&self, what: String, work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
        match self.shared.closed.run_until_cancelled(tokio::time::timeout(self.timeout, work)).await {
            Some(Ok(outcome)) => outcome,
            Some(Err(_)) => {
                Err(io::Error::new(io::ErrorKind::TimedOut, format!("waited {:?} for {what}", self.timeout)))
            }
            None => Err(ended(Status::unavailable("its connection is closed"))),
        }
    }

    /// Listens on a new socket, and offers it to the other side under a new id.
    pub async fn listen(&self) -> io::Result<Offer> {
        let listener = Listener::private()?;
        let id = self.shared.next_id.fetch_add(1, Ordering::Relaxed);
        let address = listener.address();
        let info = ConnInfo {
            service_id: id,
            network: address.network().into(),
            address: address.to_string(),
            knock: None,
        };
        let sending = async {
            let sent = match &mut *self.shared.stream.wait().await.outgoing.lock().await {
                Outgoing::Host(sender) => sender.send(&pack(&info)).await,
                Outgoing::Plugin(responder) => responder.send(&pack(&info)).await,
            };
            sent.map_err(ended)
        };
        self.within("the other side to open the broker's stream".into(), sending).await?;
        Ok(Offer { id, listener, broker: self.clone() })
    }

    /// Connects to the socket that the other side offers under `id`.
    pub async fn dial(&self, id: u32) -> io::Result<Stream> {
        let dialling = async {
            let info = self.wait_for_offer(id).await?;
            let address = Address::parse(&info.network, &info.address).map_err(io::Error::other)?;
            self.shared.security.connect(address.dial().await?).await
        };
        self.within(format!("the other side to offer broker connection {id}"), dialling).await
    }

    async fn wait_for_offer(&self, id: u32) -> io::Result<ConnInfo> {
        let shared = &*self.shared;
        let halves = shared.stream.wait().await;
        loop {
            let offered = shared.offered.notified();
            if let Some(info) = lock(&shared.offers).remove(&id) {
                return Ok(info);
            }
            let message = tokio::select! {
                biased;
                () = offered => continue,
                message = async { halves.incoming.lock().await.next().await } => message.map_err(ended)?,
            };
            let message = message.ok_or_else(|| ended(Status::unavailable("the other side closed it")))?;
            let info: ConnInfo = unpack(&message).map_err(io::Error::other)?;
            let mut offers = lock(&shared.offers);
            if offers.len() >= MOST_OFFERS {
                return Err(io::Error::other(format!(
                    "the other side made {MOST_OFFERS} offers that nobody dialled"
                )));
            }
            offers.insert(info.service_id, info);
            shared.offered.notify_waiters();
        }
    }
}

/// A socket offered through a [`Broker`]. Dropping it removes the socket.
pub struct Offer {
    id: u32,
    listener: Listener,
    broker: Broker,
}

impl Offer {
    /// What the other side must dial.
    pub fn id(&self) -> u32 {
        self.id
    }

    /// Waits for the other side to dial, up to the broker's timeout.
    pub async fn accept(&self) -> io::Result<Stream> {
        let accepting = async { self.broker.shared.security.accept(self.listener.accept().await?).await };
        self.broker.within(format!("the other side to dial broker connection {}", self.id), accepting).await
    }
}
