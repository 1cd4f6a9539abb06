//! Chooses the recorded answer to a request.
//!
//! Engines differ in how often they read, the census repeats reads, and parallel calls come in any order. So a *write* is
//! played once, within its step, while a *read* gets the answer that fits the writes which have been played.

use std::collections::{BTreeMap, BTreeSet};

use super::format::{Exchange, Moment};
use super::message::{Request, Response};
use super::pattern::Lines;
use super::placeholder::{self, Bindings};
use super::syntax;
use crate::report::Phase;
use crate::report::progress::Stage;

pub(super) struct Player {
    pub tracks: Vec<Track>,
    bindings: Bindings,
    /// From credentials in headers, which decide no match.
    hints: Bindings,
}

pub(super) struct Track {
    pub exchange: Exchange,
    pub lines: Lines,
    pub is_write: bool,
    pub was_played: bool,
}

/// A recorded request that is the same as the one that was sent.
struct Candidate<'a> {
    index: usize,
    track: &'a Track,
    bindings: Bindings,
    /// A write to its object that was recorded before it has not been played.
    is_early: bool,
    /// A write to its object that was recorded after it has been played.
    is_stale: bool,
}

impl Track {
    pub fn stage(&self) -> Option<Stage> {
        self.exchange.during.map(|moment| moment.stage)
    }

    /// Only the paths of a REST API say which reads a write concerns: those of the object and of what holds it.
    fn changes(&self, read: &Request) -> bool {
        let written = self.exchange.request.place_and_query().0;
        let rest = written.strip_prefix(read.place_and_query().0.trim_end_matches('/'));
        self.is_write
            && read.is_safe()
            && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', ':']))
    }
}

fn is_in_census(moment: Option<Moment>) -> bool {
    moment.is_some_and(|moment| moment.phase == Phase::Census)
}

impl Player {
    /// A POST or a PUT that was seen during a plan is a read, such as a query or a login.
    pub fn new(exchanges: Vec<Exchange>) -> Self {
        let only_reads = |moment: Moment| {
            matches!(moment.phase, Phase::Plan | Phase::Replan | Phase::Refresh | Phase::Import)
        };
        let may_read = |exchange: &&Exchange| !matches!(exchange.request.method.as_str(), "DELETE" | "PATCH");
        let planned =
            exchanges.iter().filter(may_read).filter(|exchange| exchange.during.is_some_and(only_reads));
        let reads: BTreeSet<Lines> = planned.map(|exchange| Lines::of(&exchange.request).outline()).collect();
        let mut tracks = Vec::new();
        for exchange in exchanges {
            let lines = Lines::of(&exchange.request);
            let is_write = !exchange.request.is_safe() && !reads.contains(&lines.outline());
            tracks.push(Track { exchange, lines, is_write, was_played: false });
        }
        Self { tracks, bindings: Bindings::new(), hints: Bindings::new() }
    }

    /// The exchanges without the repeated reads, which a replay answers just the same.
    pub fn essentials(self) -> Vec<Exchange> {
        let outside_census = self.tracks.iter().filter(|track| !is_in_census(track.exchange.during));
        let asked_anyway: BTreeSet<&Lines> = outside_census.map(|track| &track.lines).collect();
        let mut tracks: Vec<&Track> = self.tracks.iter().collect();
        tracks.retain(|track| {
            track.is_write || !is_in_census(track.exchange.during) || !asked_anyway.contains(&track.lines)
        });

        // Only a read's last answer is played again, so only that may stand for those before it.
        let mut last_reads = BTreeMap::<_, Option<&Response>>::new();
        let mut kept = Vec::new();
        for Track { exchange, lines, is_write, .. } in tracks.into_iter().rev() {
            if *is_write {
                for answer in last_reads.values_mut() {
                    *answer = None;
                }
            } else if let Some(last) = last_reads.get_mut(&(exchange.during.map(String::from), lines)) {
                if *last == Some(&exchange.response) {
                    continue;
                }
                *last = None;
            } else {
                last_reads.insert((exchange.during.map(String::from), lines), Some(&exchange.response));
            }
            kept.push(exchange.clone());
        }
        kept.reverse();
        kept
    }

    /// None if the request was not recorded.
    pub fn answer(&mut self, request: &Request, now: Option<Moment>) -> Option<Response> {
        let candidates = self.candidates(request, now);
        let Candidate { index, bindings, .. } = self.choose(&candidates, now)?;
        let index = *index;
        let bindings = bindings.clone();
        self.bindings.extend(bindings);

        let track = &mut self.tracks[index];
        track.was_played |= track.is_write || track.exchange.during == now;
        for recorded in &track.exchange.request.headers {
            let sent = request.headers.iter().find(|sent| sent.name == recorded.name);
            self.hints.extend(
                sent.and_then(|sent| placeholder::bind(&recorded.value, &sent.value)).unwrap_or_default(),
            );
        }
        let mut response = track.exchange.response.clone();
        syntax::change_response(&mut response, &mut |_, text| {
            placeholder::fill(text, |name| self.value_of(name))
        });
        Some(response)
    }

    /// Whether a request that got no answer is only the census's repetition of a read.
    pub fn is_census_read(&self, request: &Request, now: Option<Moment>) -> bool {
        is_in_census(now) && self.candidates(request, now).iter().any(|candidate| !candidate.track.is_write)
    }

    /// A secret that no request has held is the server's, and the placeholder itself takes its part.
    fn value_of(&mut self, name: &str) -> String {
        if let Some(value) = self.bindings.get(name).or(self.hints.get(name)) {
            return value.clone();
        }
        let made_up = if placeholder::is_of_number(name) { "0" } else { name };
        self.bindings.insert(name.into(), made_up.into());
        made_up.into()
    }

    fn candidates(&self, request: &Request, now: Option<Moment>) -> Vec<Candidate<'_>> {
        let sent = Lines::of(request);
        let stage = now.map(|moment| moment.stage);
        let mut candidates = Vec::new();
        for (index, track) in self.tracks.iter().enumerate() {
            let Some(bindings) = track.lines.bind(&sent, &self.bindings) else { continue };
            let read = &track.exchange.request;
            let (before, after) = self.tracks.split_at(index);
            let is_early = before.iter().any(|it| !it.was_played && it.stage() == stage && it.changes(read));
            let is_stale = after.iter().any(|it| it.was_played && it.changes(read));
            candidates.push(Candidate { index, track, bindings, is_early, is_stale });
        }
        candidates
    }

    fn choose<'a>(&self, candidates: &'a [Candidate<'a>], now: Option<Moment>) -> Option<&'a Candidate<'a>> {
        let stage = now.map(|moment| moment.stage);
        let is_of_step = |it: &Candidate| it.track.stage() == stage;
        let is_read = |it: &Candidate| !it.track.is_write;
        let is_read_of_now = |it: &Candidate| is_read(it) && it.track.exchange.during == now;
        let fits = |it: &Candidate| !it.is_early && !it.is_stale;
        let preferences: [&dyn Fn(&Candidate) -> bool; 6] = [
            &|it| it.track.is_write && is_of_step(it) && !it.track.was_played,
            &|it| is_read_of_now(it) && fits(it),
            &|it| is_read_of_now(it) && !it.is_stale,
            &|it| is_read(it) && is_of_step(it) && fits(it),
            &is_read_of_now,
            // Without steps, nothing tells a write from a read by POST.
            &|_| now.is_none(),
        ];
        for prefers in preferences {
            let mut preferred: Vec<_> = candidates.iter().filter(|it| prefers(it)).collect();
            let Some(best) = preferred.iter().map(|it| self.likeness(it)).max() else { continue };
            preferred.retain(|it| self.likeness(it) == best);
            return preferred.iter().find(|it| !it.track.was_played).or(preferred.last()).copied();
        }
        // A provider that was started anew asks again for what it had kept.
        candidates.iter().rfind(|it| is_read(it) && it.track.stage() < stage && !it.is_stale)
    }

    /// Of requests that differ only in their secrets, the one is meant whose secrets have been seen before.
    fn likeness(&self, candidate: &Candidate) -> isize {
        let agreement = |(name, value): (&String, &String)| match self.bindings.get(name) {
            Some(known) if known == value => 1,
            Some(_) => -1,
            None => 0,
        };
        candidate.bindings.iter().map(agreement).sum()
    }
}

#[cfg(test)]
mod tests;
