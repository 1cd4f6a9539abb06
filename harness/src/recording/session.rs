//! One recording or replay, from the start of its proxy to its verdict.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{env, fs};

use super::complaint::{self, HOW_TO_RECORD, IF_OWN_SERVER, Miss, WHO_BYPASSES};
use super::credentials::is_credential;
use super::diversion::Diversion;
use super::format::{Exchange, Recording};
use super::player::{Player, Track};
use super::proxy::Proxy;
use super::redaction::Redactor;
use super::traffic::{Log, Source, Traffic};
use super::upstream::Upstream;
use super::{Mode, Names, RequestCount};
use crate::report::findings::Findings;
use crate::report::progress::Stage;
use crate::report::secrets::Secrets;
use crate::report::{CaseReport, Failure, Phase, Report, Status};
use crate::support::lock;

const PROXY_VARIABLES: [&str; 4] = ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"];
const EXCEPTION_VARIABLES: [&str; 2] = ["NO_PROXY", "no_proxy"];
const CERTIFICATE_VARIABLES: [&str; 4] =
    ["SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"];

pub(crate) struct Session {
    file: PathBuf,
    names: Names,
    certificate_file: PathBuf,
    traffic: Arc<Traffic>,
    proxy: Proxy,
    /// The credentials among the variables that a provider may have had.
    of_variables: Vec<String>,
}

impl Session {
    /// A replay takes its `names` from the file. `scratch` is a private folder that outlasts the session.
    pub fn start(file: &Path, mode: Mode, mut names: Names, scratch: &Path) -> Result<Self, String> {
        let cannot_start = |error: &dyn std::fmt::Display| format!("cannot start the proxy: {error}");
        let source = match mode {
            Mode::Record => {
                Recording::require_replaceable(file)?;
                Source::Api(Upstream::new().map_err(|error| cannot_start(&error))?)
            }
            Mode::Refuse => Source::Recording(Mutex::new(Player::new(Vec::new()))),
            Mode::Replay => {
                let missing =
                    || format!("there is no recording {}; to make it, {HOW_TO_RECORD}", file.display());
                let recording = Recording::read(file)?.ok_or_else(missing)?;
                names = recording.random_names;
                Source::Recording(Mutex::new(Player::new(recording.exchanges)))
            }
        };
        let moment_file = scratch.join("moment.json");
        let traffic = Arc::new(Traffic {
            source,
            moment_file,
            log: Mutex::default(),
            requests: RequestCount::default(),
        });
        let proxy = Proxy::start(traffic.clone()).map_err(|error| cannot_start(&error))?;
        let certificate_file = scratch.join("proxy.pem");
        fs::write(&certificate_file, &proxy.certificate).map_err(|error| cannot_start(&error))?;
        let mut session =
            Self { file: file.into(), names, certificate_file, traffic, proxy, of_variables: Vec::new() };
        let as_text =
            |(name, value): (OsString, OsString)| name.into_string().ok().zip(value.into_string().ok());
        session.note_variables(env::vars_os().filter_map(as_text));
        Ok(session)
    }

    pub fn requests(&self) -> RequestCount {
        self.traffic.requests.clone()
    }

    /// Keeps the credentials among these variables out of the recording, like those of this process.
    pub fn note_variables(&mut self, variables: impl IntoIterator<Item = (String, String)>) {
        let credentials = variables.into_iter().filter(|(name, value)| is_credential(name, value));
        self.of_variables.extend(credentials.map(|(_, value)| value));
    }

    pub fn diversion(&self) -> Diversion {
        let mut variables = BTreeMap::new();
        let mut set = |names: &[&str], value: String| {
            variables.extend(names.iter().map(|name| (name.to_string(), value.clone())));
        };
        set(&PROXY_VARIABLES, format!("http://{}", self.proxy.address));
        set(&EXCEPTION_VARIABLES, String::new());
        set(&CERTIFICATE_VARIABLES, self.certificate_file.display().to_string());
        Diversion { variables, names: self.names.clone(), moment_file: self.traffic.moment_file.clone() }
    }

    /// Judges a replay, or stores the recording of a case that has passed.
    pub fn end_case(self, secrets: &Secrets, case: &CaseReport) -> Findings {
        let (mut log, mut findings) = self.stop(secrets);
        let has_passed = case.status == Status::Passed && findings.failures.is_empty();
        match &self.traffic.source {
            Source::Recording(player) => {
                // Teardown then starts from another state than it did in the recording.
                if case.reason.is_some() || case.steps.iter().any(|step| step.status == Status::Failed) {
                    log.misses
                        .retain(|miss| miss.during.is_none_or(|moment| moment.stage != Stage::Teardown));
                }
                let tracks = &lock(player).tracks;
                let missed = self.judge_misses(log.misses, tracks, secrets);
                let unsent = || self.judge_unsent(tracks, case).filter(|_| has_passed);
                findings.failures.extend(missed.or_else(unsent));
            }
            Source::Api(_) if has_passed && log.exchanges.is_empty() => {
                findings.failures.push(self.failure("no request came to be recorded").detail(WHO_BYPASSES));
            }
            Source::Api(_) if has_passed => {
                findings.failures.extend(self.store(log.exchanges, secrets).err())
            }
            Source::Api(_) => {}
        }
        findings
    }

    /// The same for a package of Go tests. Only some of them may have been chosen to run, and they may need no HTTP.
    pub fn end_package(self, secrets: &Secrets, package: &Report) -> Findings {
        let (log, mut findings) = self.stop(secrets);
        let has_passed = package.status() == Status::Passed && findings.failures.is_empty();
        // Without TF_ACC only unit tests run, and their traffic must not take the place of a recording.
        let ran_a_provider = package.cases.iter().any(|test| test.step_count > 0);
        if self.traffic.requests.so_far() == 0 && ran_a_provider {
            if matches!(&self.traffic.source, Source::Recording(player) if !lock(player).tracks.is_empty()) {
                let detail = format!("The tests may have used the real API. {WHO_BYPASSES}\n{IF_OWN_SERVER}");
                findings.failures.push(self.failure("no request came to be replayed").detail(detail));
            } else {
                findings
                    .warnings
                    .push(format!("no request came for {}\n{WHO_BYPASSES}", self.file.display()));
            }
        }
        match &self.traffic.source {
            Source::Recording(player) => {
                findings.failures.extend(self.judge_misses(log.misses, &lock(player).tracks, secrets));
            }
            Source::Api(_) if has_passed && ran_a_provider && !log.exchanges.is_empty() => {
                findings.failures.extend(self.store(log.exchanges, secrets).err());
            }
            Source::Api(_) => {}
        }
        findings
    }

    /// What has passed through, and what the proxy could not carry.
    fn stop(&self, secrets: &Secrets) -> (Log, Findings) {
        let mut log = std::mem::take(&mut *lock(&self.traffic.log));
        let mut findings = Findings::default();
        for server in self.proxy.silent_tunnels() {
            let why =
                "the provider connected and sent no request; it must speak HTTP/1.1 and trust SSL_CERT_FILE";
            log.faults.insert(format!("{server}: {why}"));
        }
        for fault in &log.faults {
            findings.failures.push(self.failure("some traffic does not fit in a recording").detail(fault));
        }
        for outage in &log.outages {
            findings.warnings.push(format!("the proxy got no answer, and gave the provider a 502\n{outage}"));
        }
        // The name of a host may be sensitive.
        let scrubber = secrets.scrubber();
        for text in
            findings.failures.iter_mut().map(|failure| &mut failure.detail).chain(&mut findings.warnings)
        {
            scrubber.scrub(text);
        }
        (log, findings)
    }

    fn judge_misses(&self, mut misses: Vec<Miss>, tracks: &[Track], secrets: &Secrets) -> Option<Failure> {
        let count = misses.len();
        let first = misses.first_mut()?;
        match Redactor::new(secrets, &self.of_variables, &[&first.request], &[]) {
            Ok(mut redactor) => {
                redactor.redact_request(&mut first.request);
                first.request.body.take_if(|body| redactor.is_binary_with_a_secret(Some(body)));
                Some(complaint::of_misses(first, count, tracks, &self.file))
            }
            Err(error) => Some(self.failure("a request was not recorded").detail(error)),
        }
    }

    /// A recording would go on answering for a provider that no longer deletes, or that goes around the proxy.
    fn judge_unsent(&self, tracks: &[Track], case: &CaseReport) -> Option<Failure> {
        if self.traffic.requests.so_far() == 0 {
            return Some(self.failure("no request came to be replayed").detail(WHO_BYPASSES));
        }
        let was_skipped = |track: &Track| match track.stage() {
            Some(Stage::Step(index)) => {
                case.steps.get(index).is_some_and(|step| step.status == Status::Skipped)
            }
            _ => false,
        };
        let unsent: Vec<_> =
            tracks.iter().filter(|it| it.is_write && !it.was_played && !was_skipped(it)).collect();
        (!unsent.is_empty()).then(|| complaint::of_unsent(&unsent, &self.file))
    }

    fn store(&self, mut exchanges: Vec<Exchange>, secrets: &Secrets) -> Result<(), Failure> {
        let not_stored = |why: String| self.failure("the recording was not stored").detail(why);
        let (requests, responses): (Vec<_>, Vec<_>) =
            exchanges.iter().map(|it| (&it.request, &it.response)).unzip();
        let mut redactor =
            Redactor::new(secrets, &self.of_variables, &requests, &responses).map_err(not_stored)?;
        for Exchange { request, response, .. } in &mut exchanges {
            redactor.redact_request(request);
            redactor.redact_response(response);
            if [&request.body, &response.body]
                .iter()
                .any(|body| redactor.is_binary_with_a_secret(body.as_ref()))
            {
                let place = request.place_and_query().0;
                return Err(not_stored(format!(
                    "a binary body of {} {place} holds a secret",
                    request.method
                )));
            }
        }
        let essentials = Player::new(exchanges).essentials();
        Recording::new(self.names.clone(), essentials).write(&self.file).map_err(not_stored)
    }

    fn failure(&self, summary: &str) -> Failure {
        Failure::new(Phase::Check, summary).at(&self.file.to_string_lossy())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::recording::message::{Request, Response};

    fn recording_to(file: &Path) -> Result<Session, String> {
        Session::start(file, Mode::Record, Names { seed: 1, case: "a".into() }, file.parent().unwrap())
    }

    #[test]
    fn a_credential_in_a_providers_own_variable_is_not_stored() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("recording.json");
        let mut session = recording_to(&file).unwrap();
        session
            .note_variables([("A_TOKEN".into(), "9kLmQ2pZ7w".into()), ("A_ZONE".into(), "eu-west-1".into())]);
        let url = "https://api.example/eu-west-1/9kLmQ2pZ7w".into();
        let request = Request { method: "GET".into(), url, headers: Vec::new(), body: None };
        let response = Response { status: 200, headers: Vec::new(), body: None };
        assert!(
            session.store(vec![Exchange { during: None, request, response }], &Secrets::default()).is_ok()
        );
        assert!(fs::read_to_string(&file).unwrap().contains("/eu-west-1/tfaccSecret00001"));
    }

    #[test]
    fn only_a_recording_or_an_empty_file_is_recorded_over() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("recording.json");
        for foreign in [&b"resource {}"[..], b"{\"format\": 1}", b"[1, 2, 3]", b"\xff"] {
            fs::write(&file, foreign).unwrap();
            assert!(recording_to(&file).is_err_and(|error| error.contains("is no recording of tfacc")));
        }
        for own in ["\r\n", "\u{feff}{\"format\": 1,\r\n\"random_names\": {}, \"exchanges\": []}"] {
            fs::write(&file, own).unwrap();
            assert_eq!(Recording::require_replaceable(&file), Ok(()));
        }
    }
}
