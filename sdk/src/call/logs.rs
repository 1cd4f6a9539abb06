//! `tracing` events as the JSON lines that Terraform shows under `TF_LOG`.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;
use std::{env, fmt};

use tfacc_value::Json;
use tracing::field::{Field, Visit};
use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Metadata, Subscriber};

use super::life::{Call, lock};

type Sink = Arc<dyn Fn(&str) + Send + Sync>;

static SINK: Mutex<Option<Sink>> = Mutex::new(None);

/// Crates that log each frame of each call, secrets included. Only their warnings and errors pass.
const TRANSPORT: [&str; 7] = ["h2", "hyper", "hyper_util", "mio", "rustls", "tokio_util", "tonic"];

tokio::task_local! {
    static CALL: (&'static str, Arc<str>);
}

/// Adds the call's name and subject to the events of `work`.
pub(crate) fn about<F: Future>(call: &Call, work: F) -> impl Future<Output = F::Output> + use<F> {
    CALL.scope((call.wire.rpc, call.type_name.clone()), work)
}

/// Sends this process's events to `sink` as JSON lines, in place of any earlier sink.
///
/// It does nothing if the program has set a subscriber of its own. `provider` is the name in the variable
/// `TF_LOG_PROVIDER_<NAME>`; the first call fixes the level.
pub fn route_logs(provider: &str, sink: impl Fn(&str) + Send + Sync + 'static) {
    *lock(&SINK) = Some(Arc::new(sink));
    let own = format!("TF_LOG_PROVIDER_{}", provider.to_uppercase().replace('-', "_"));
    let asked = [&own, "TF_LOG_PROVIDER", "TF_LOG"]
        .into_iter()
        .find_map(|name| env::var(name).ok().filter(|level| !level.is_empty()));
    // Terraform takes any other word, such as JSON, to mean trace.
    let level = asked.map_or(LevelFilter::DEBUG, |level| level.parse().unwrap_or(LevelFilter::TRACE));
    let _ = tracing::subscriber::set_global_default(JsonLines(level));
}

struct JsonLines(LevelFilter);

impl Subscriber for JsonLines {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        let is_transport = || TRANSPORT.contains(&metadata.target().split("::").next().unwrap_or_default());
        metadata.is_event()
            && *metadata.level() <= self.0
            && (*metadata.level() <= Level::WARN || !is_transport())
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(self.0)
    }

    fn event(&self, event: &Event<'_>) {
        let Some(sink) = lock(&SINK).clone() else { return };
        let metadata = event.metadata();
        let mut line = Line::default();
        event.record(&mut line);
        let message = line.0.remove("message").unwrap_or_else(|| "".into());
        line.set("@message", message);
        line.set("@level", metadata.level().as_str().to_lowercase());
        line.set("@timestamp", timestamp(SystemTime::now()));
        line.set("@module", metadata.target());
        if let (Some(file), Some(number)) = (metadata.file(), metadata.line()) {
            line.set("@caller", format!("{file}:{number}"));
        }
        let _ = CALL.try_with(|(rpc, type_name)| {
            line.set("tf_rpc", *rpc);
            if !type_name.is_empty() {
                line.set("tf_resource_type", &**type_name);
            }
        });
        sink(&Json::Object(line.0).to_string());
    }

    // Spans are never enabled.
    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }
    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

#[derive(Default)]
struct Line(BTreeMap<String, Json>);

impl Line {
    fn set(&mut self, name: &str, value: impl Into<Json>) {
        self.0.insert(name.into(), value.into());
    }
}

impl Visit for Line {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.set(field.name(), format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.set(field.name(), value);
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.set(field.name(), value);
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.set(field.name(), value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.set(field.name(), value);
    }
}

/// RFC 3339 in UTC with microseconds, the one form that go-plugin reads.
fn timestamp(time: SystemTime) -> String {
    // humantime panics on a clock that is set before 1970.
    humantime::format_rfc3339_micros(time.max(SystemTime::UNIX_EPOCH)).to_string()
}

#[test]
fn a_timestamp_has_microseconds_and_is_never_before_1970() {
    let span = std::time::Duration::from_micros(1_709_251_199_000_042);
    assert_eq!(timestamp(SystemTime::UNIX_EPOCH + span), "2024-02-29T23:59:59.000042Z");
    assert_eq!(timestamp(SystemTime::UNIX_EPOCH - span), "1970-01-01T00:00:00.000000Z");
}
