//! Requests and responses, without what only concerns one connection or one run.

use std::io::Read;
use std::net::IpAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::read::{MultiGzDecoder, ZlibDecoder};
use hudsucker::hyper::{HeaderMap, Method, StatusCode, Uri};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::credentials::is_credential_header;

pub(super) const LARGEST_BODY: usize = 64 << 20;

/// The headers that say what is asked for. Any other may hold a credential that its name does not betray.
pub(super) const TELLING_HEADERS: [&str; 5] =
    ["range", "soapaction", "x-amz-target", "x-http-method-override", "x-vault-namespace"];

pub(super) const HEADERS_OF_CONNECTION: [&str; 8] = [
    "connection",
    "expect",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
];

/// They would be wrong for a body that is replayed later, uncompressed and without its secrets.
const OUTDATED_HEADERS: [&str; 5] = ["content-encoding", "content-md5", "date", "digest", "x-amz-crc32"];

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Request {
    pub method: String,
    pub url: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub headers: Vec<Header>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body: Option<Body>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Response {
    pub status: u16,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub headers: Vec<Header>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body: Option<Body>,
}

/// It is stored as `name: value`.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(super) struct Header {
    pub name: String,
    pub value: String,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(into = "StoredBody", try_from = "StoredBody")]
pub(super) enum Body {
    Text(String),
    Binary(Vec<u8>),
}

/// Each form gives back the very same bytes.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredBody {
    Json(Box<RawValue>),
    /// With a line break after it.
    JsonLine(Box<RawValue>),
    Text(String),
    Base64(String),
}

impl Request {
    pub fn of(method: &Method, uri: &Uri, all_headers: &HeaderMap, body: &[u8]) -> Result<Self, String> {
        let mut bytes = uncompressed(all_headers, body)?;
        let mut headers = headers_of(all_headers);
        headers.retain(|Header { name, .. }| {
            name == "content-type" || TELLING_HEADERS.contains(&name.as_str()) || is_credential_header(name)
        });
        // The boundary between the parts of a form is random.
        for Header { value, .. } in headers.iter_mut().filter(|header| header.name == "content-type") {
            if let Some((kind, boundary)) = value.split_once("boundary=")
                && let Ok(boundary) =
                    regex::bytes::Regex::new(&format!("--{}", regex::escape(boundary.trim_matches('"'))))
            {
                bytes = boundary.replace_all(&bytes, b"--boundary").into();
                *value = format!("{kind}boundary=boundary");
            }
        }
        Ok(Self { method: method.to_string(), url: lasting_url(uri), headers, body: Body::of(bytes) })
    }

    /// Whether its method promises to change nothing.
    pub fn is_safe(&self) -> bool {
        matches!(self.method.as_str(), "GET" | "HEAD" | "OPTIONS" | "LIST" | "PROPFIND" | "QUERY")
    }

    /// The URL without its query, and the query.
    pub fn place_and_query(&self) -> (&str, &str) {
        self.url.split_once('?').unwrap_or((&self.url, ""))
    }
}

impl Response {
    pub fn of(
        method: &Method,
        status: StatusCode,
        all_headers: &HeaderMap,
        body: &[u8],
    ) -> Result<Self, String> {
        let mut headers = headers_of(all_headers);
        headers.retain(|Header { name, .. }| {
            let is_stale_length = name == "content-length" && method != Method::HEAD;
            !is_stale_length && !OUTDATED_HEADERS.contains(&name.as_str())
        });
        Ok(Self { status: status.as_u16(), headers, body: Body::of(uncompressed(all_headers, body)?) })
    }
}

fn headers_of(map: &HeaderMap) -> Vec<Header> {
    let mut headers = Vec::new();
    for (name, value) in map.iter().filter(|(name, _)| !HEADERS_OF_CONNECTION.contains(&name.as_str())) {
        headers
            .push(Header { name: name.to_string(), value: String::from_utf8_lossy(value.as_bytes()).into() });
    }
    headers.sort_by(|one, other| one.name.cmp(&other.name));
    headers
}

/// Whether a host is this machine. RFC 6761 gives it every name under `localhost`.
pub(super) fn is_local(host: &str) -> bool {
    let is_loopback = host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback());
    is_loopback || host == "localhost" || host.ends_with(".localhost")
}

/// A local server has another port in each run.
fn lasting_url(uri: &Uri) -> String {
    let scheme = uri.scheme_str().unwrap_or("http");
    let host = uri.host().unwrap_or_default().to_lowercase();
    let authority = match (scheme, uri.port_u16()) {
        _ if host.ends_with(".localhost") => host,
        _ if is_local(&host) => "localhost".into(),
        (_, None) | ("http", Some(80)) | ("https", Some(443)) => host,
        (_, Some(port)) => format!("{host}:{port}"),
    };
    format!("{scheme}://{authority}{}", uri.path_and_query().map_or("/", |rest| rest.as_str()))
}

/// No secret could be found in a compressed body.
fn uncompressed(headers: &HeaderMap, body: &[u8]) -> Result<Vec<u8>, String> {
    let encoding = headers.get("content-encoding").map(|value| String::from_utf8_lossy(value.as_bytes()));
    let reader: Box<dyn Read> = match encoding.unwrap_or_default().to_lowercase().as_str() {
        _ if body.is_empty() => return Ok(Vec::new()),
        "" | "identity" | "aws-chunked" | "utf-8" => return Ok(body.into()),
        "gzip" | "x-gzip" => Box::new(MultiGzDecoder::new(body)),
        "deflate" => Box::new(ZlibDecoder::new(body)),
        other => return Err(format!("tfacc cannot search a body in the encoding {other:?} for secrets")),
    };
    let mut bytes = Vec::new();
    match reader.take(LARGEST_BODY as u64 + 1).read_to_end(&mut bytes) {
        Ok(length) if length > LARGEST_BODY => Err(too_large()),
        Ok(_) => Ok(bytes),
        Err(error) => Err(format!("a compressed body is damaged: {error}")),
    }
}

pub(super) fn too_large() -> String {
    format!("a body has over {} MiB", LARGEST_BODY >> 20)
}

impl Body {
    fn of(bytes: Vec<u8>) -> Option<Self> {
        match String::from_utf8(bytes) {
            Ok(text) if text.is_empty() => None,
            Ok(text) => Some(Self::Text(text)),
            Err(error) => Some(Self::Binary(error.into_bytes())),
        }
    }

    pub fn into_bytes(self) -> Vec<u8> {
        match self {
            Self::Text(text) => text.into(),
            Self::Binary(bytes) => bytes,
        }
    }
}

impl From<Body> for StoredBody {
    fn from(body: Body) -> Self {
        // Line breaks within it would not survive a checkout on Windows.
        let as_json = |text: &str| {
            let is_one_line = !text.contains(['\n', '\r']) && text.trim() == text;
            RawValue::from_string(text.into()).ok().filter(|_| is_one_line)
        };
        match body {
            Body::Binary(bytes) => Self::Base64(BASE64_STANDARD.encode(bytes)),
            Body::Text(text) => match text.strip_suffix('\n') {
                Some(line) => as_json(line).map(Self::JsonLine),
                None => as_json(&text).map(Self::Json),
            }
            .unwrap_or(Self::Text(text)),
        }
    }
}

impl TryFrom<StoredBody> for Body {
    type Error = base64::DecodeError;

    fn try_from(stored: StoredBody) -> Result<Self, Self::Error> {
        Ok(match stored {
            StoredBody::Json(json) => Self::Text(json.get().into()),
            StoredBody::JsonLine(json) => Self::Text(format!("{json}\n")),
            StoredBody::Text(text) => Self::Text(text),
            StoredBody::Base64(text) => Self::Binary(BASE64_STANDARD.decode(text)?),
        })
    }
}

impl From<Header> for String {
    fn from(Header { name, value }: Header) -> Self {
        format!("{name}: {value}")
    }
}

impl TryFrom<String> for Header {
    type Error = &'static str;

    fn try_from(line: String) -> Result<Self, Self::Error> {
        let (name, value) = line.split_once(':').ok_or("a header is written as \"name: value\"")?;
        Ok(Self { name: name.to_lowercase(), value: value.trim_start().into() })
    }
}
