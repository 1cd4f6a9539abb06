//! Sends a request on to the real API. Only a session that records has one of these.

use std::error::Error;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use hudsucker::hyper::Response;
use hudsucker::hyper::body::Bytes;
use hudsucker::hyper::http::request::Parts;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Client, redirect};

use super::message::{HEADERS_OF_CONNECTION, LARGEST_BODY, is_local, too_large};

pub(super) struct Upstream {
    /// It honours the proxy and the certificates that this process was given.
    remote: Client,
    local: Client,
}

/// Not every system's resolver knows the names under `localhost`.
struct ThisMachine;

impl Resolve for ThisMachine {
    fn resolve(&self, _: Name) -> Resolving {
        let addresses = [SocketAddr::from((Ipv4Addr::LOCALHOST, 0)), (Ipv6Addr::LOCALHOST, 0).into()];
        Box::pin(async move { Ok(Box::new(addresses.into_iter()) as Addrs) })
    }
}

impl Upstream {
    pub fn new() -> Result<Self, String> {
        let builder = || Client::builder().redirect(redirect::Policy::none());
        Ok(Self {
            remote: builder().build().map_err(with_causes)?,
            local: builder().no_proxy().dns_resolver(ThisMachine).build().map_err(with_causes)?,
        })
    }

    pub async fn send(&self, head: &Parts, body: Bytes) -> Result<Response<Vec<u8>>, String> {
        let mut headers = head.headers.clone();
        for name in HEADERS_OF_CONNECTION {
            headers.remove(name);
        }
        // The answer must be in an encoding that tfacc reads. A client that asks for none may have signed that header.
        if headers.get("accept-encoding").is_some_and(|wanted| wanted != "identity" && wanted != "gzip") {
            headers.remove("accept-encoding");
        }
        let client = if head.uri.host().is_some_and(is_local) { &self.local } else { &self.remote };
        let request = client.request(head.method.clone(), head.uri.to_string()).headers(headers).body(body);
        let mut answer = request.send().await.map_err(with_causes)?;

        let mut response = Response::new(Vec::new());
        while let Some(chunk) = answer.chunk().await.map_err(with_causes)? {
            response.body_mut().extend(chunk);
            if response.body().len() > LARGEST_BODY {
                return Err(too_large());
            }
        }
        *response.status_mut() = answer.status();
        *response.headers_mut() = answer.headers().clone();
        for name in HEADERS_OF_CONNECTION {
            response.headers_mut().remove(name);
        }
        Ok(response)
    }
}

/// Without the URL, which may hold a secret.
fn with_causes(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
