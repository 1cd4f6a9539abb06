//! What becomes of each request that reaches the proxy.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::Ordering;

use http_body_util::{BodyExt, Limited};
use hudsucker::hyper::{self, StatusCode};
use tfacc_proto::BoxFuture;

use super::RequestCount;
use super::complaint::Miss;
use super::format::{Exchange, Moment};
use super::message::{Body, LARGEST_BODY, Request, Response, too_large};
use super::player::Player;
use super::proxy::Responder;
use super::upstream::Upstream;
use crate::support::files::read_json;
use crate::support::lock;

pub(super) struct Traffic {
    pub source: Source,
    pub moment_file: PathBuf,
    pub log: Mutex<Log>,
    pub requests: RequestCount,
}

/// Where answers come from.
pub(super) enum Source {
    Api(Upstream),
    Recording(Mutex<Player>),
}

#[derive(Default)]
pub(super) struct Log {
    /// With the API. Their secrets are still in them.
    pub exchanges: Vec<Exchange>,
    pub misses: Vec<Miss>,
    /// Why some traffic cannot be recorded or replayed.
    pub faults: BTreeSet<String>,
    /// Why the API gave no answer to some requests.
    pub outages: BTreeSet<String>,
}

impl Responder for Traffic {
    fn respond(&self, request: hyper::Request<hudsucker::Body>) -> BoxFuture<'_, hyper::Response<Vec<u8>>> {
        Box::pin(async {
            let host = request.uri().host().unwrap_or_default().to_owned();
            self.answer(request, &host).await.unwrap_or_else(|fault| {
                let response = refusal(&fault);
                lock(&self.log).faults.insert(format!("{host}: {fault}"));
                response
            })
        })
    }
}

impl Traffic {
    async fn answer(
        &self,
        sent: hyper::Request<hudsucker::Body>,
        host: &str,
    ) -> Result<hyper::Response<Vec<u8>>, String> {
        self.requests.0.fetch_add(1, Ordering::SeqCst);
        let during = read_json(&self.moment_file).ok().map(|(stage, phase)| Moment { stage, phase });
        let (head, body) = sent.into_parts();
        if head.headers.get("upgrade").is_some_and(|protocol| protocol != "h2c") {
            return Err("the provider asked for another protocol, such as WebSocket".into());
        }
        let body = match Limited::new(body, LARGEST_BODY).collect().await {
            Ok(body) => body.to_bytes(),
            Err(error) if error.is::<http_body_util::LengthLimitError>() => return Err(too_large()),
            Err(_) => return Ok(refusal("the request broke off")),
        };
        let request = Request::of(&head.method, &head.uri, &head.headers, &body);
        let upstream = match &self.source {
            Source::Api(upstream) => upstream,
            Source::Recording(player) => return self.replay(&mut lock(player), request?, during),
        };
        let answer = upstream.send(&head, body).await.unwrap_or_else(|cause| {
            lock(&self.log).outages.insert(format!("{host}: {cause}"));
            with_status(StatusCode::BAD_GATEWAY, &format!("no answer from the API: {cause}"))
        });
        // The provider gets the answer even if it cannot be recorded, or it might lose track of a real object.
        let mut log = lock(&self.log);
        match (request, Response::of(&head.method, answer.status(), answer.headers(), answer.body())) {
            (Ok(request), Ok(response)) => log.exchanges.push(Exchange { during, request, response }),
            (Err(fault), _) | (_, Err(fault)) => drop(log.faults.insert(format!("{host}: {fault}"))),
        }
        Ok(answer)
    }

    fn replay(
        &self,
        player: &mut Player,
        request: Request,
        during: Option<Moment>,
    ) -> Result<hyper::Response<Vec<u8>>, String> {
        let Some(recorded) = player.answer(&request, during) else {
            if !player.is_census_read(&request, during) {
                lock(&self.log).misses.push(Miss { request, during });
            }
            return Ok(refusal("this request was not recorded"));
        };
        let mut response = hyper::Response::builder().status(recorded.status);
        for header in recorded.headers {
            response = response.header(header.name, header.value);
        }
        let body = recorded.body.map(Body::into_bytes).unwrap_or_default();
        response.body(body).map_err(|error| format!("a recorded answer is not valid: {error}"))
    }
}

/// Of the server errors, this is the one that clients do not try again.
fn refusal(why: &str) -> hyper::Response<Vec<u8>> {
    with_status(StatusCode::NOT_IMPLEMENTED, why)
}

fn with_status(status: StatusCode, text: &str) -> hyper::Response<Vec<u8>> {
    let mut response = hyper::Response::new(format!("tfacc: {text}").into_bytes());
    *response.status_mut() = status;
    response
}
