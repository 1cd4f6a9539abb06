//! A plugin's standard output after the handshake. Hosts discard the real one, and read the stdio service.

use std::io::{self, Write};

use bytes::Bytes;
use tokio::sync::broadcast;

use crate::grpc::Incoming;
use crate::os::DivertedStdout;
use crate::wire::pack;
use crate::wire::plugin::{StdioData, stdio_data};

/// Passes what the process prints to the hosts that subscribe. A slow host loses output, and blocks nobody.
#[derive(Clone)]
pub(super) struct Stdout(broadcast::Sender<Bytes>);

impl Stdout {
    pub fn new() -> Self {
        Self(broadcast::Sender::new(256))
    }

    /// Reads standard output for as long as it is open. What nobody subscribes to goes to standard error.
    pub async fn pump(&self, mut printed: DivertedStdout) {
        while let Some(data) = printed.next().await {
            let chunk = StdioData { channel: stdio_data::Channel::Stdout.into(), data };
            if self.0.send(pack(&chunk)).is_err() {
                let _ = io::stderr().write_all(&chunk.data);
            }
            // A provider that prints without pause must not starve the accept loop beside us.
            tokio::task::yield_now().await;
        }
    }

    pub fn stream_to(self, incoming: Incoming) -> impl Future<Output = ()> + use<> {
        let mut printed = self.0.subscribe();
        async move {
            let Incoming { requests: _requests, mut responder, .. } = incoming;
            loop {
                tokio::select! {
                    chunk = printed.recv() => match chunk {
                        Ok(chunk) => { let _ = responder.send(&chunk).await; }
                        Err(broadcast::error::RecvError::Lagged(_)) => {}
                        Err(broadcast::error::RecvError::Closed) => return,
                    },
                    () = responder.gone() => return,
                }
            }
        }
    }
}
