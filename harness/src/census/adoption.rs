//! Lets leaks pass in a code base that already has some: all of them, or those in its baseline.

use crate::report::{Leak, Verdict};
use crate::settings::baseline::{Counts, Identity};
use crate::settings::{Leaks, Settings};

/// Softens the verdicts of one case on one engine.
pub(crate) struct Adoption {
    leaks: Leaks,
    baseline: Allowed,
    /// What the case has leaked so far.
    found: Counts,
}

/// What a baseline lets pass.
enum Allowed {
    Nothing,
    Known(Counts),
    /// The baseline is being written.
    Everything,
}

impl Allowed {
    fn identity_of(&self, leak: &Leak) -> Identity {
        let identity = Identity::of(&leak.survivor);
        if let Self::Known(known) = self { identity.or_without_file(known) } else { identity }
    }
}

impl Adoption {
    /// `settings` are a worker's, and so name one engine.
    pub fn new(settings: &Settings, case_name: &str) -> Self {
        let engine = settings.engines.first().map_or("", String::as_str);
        let baseline = match &settings.baseline {
            None => Allowed::Nothing,
            Some(_) if settings.write_baseline => Allowed::Everything,
            Some(baseline) => Allowed::Known(baseline.known(case_name, engine)),
        };
        Self { leaks: settings.leaks, baseline, found: Counts::new() }
    }

    /// Changes the verdicts of the failed leaks that should pass. Show it each leak once, since they add up.
    pub fn relax(&mut self, leaks: &mut [Leak]) {
        let mut failed: Vec<_> = leaks.iter_mut().filter(|leak| leak.verdict == Verdict::Failed).collect();
        // Leaks of one identity stand or fall together, since the baseline cannot tell which of them is new.
        for leak in &failed {
            let total = self.found.entry(self.baseline.identity_of(leak)).or_default();
            *total = total.saturating_add(leak.survivor.count);
        }
        for leak in &mut failed {
            let identity = self.baseline.identity_of(leak);
            let found = self.found.get(&identity).copied().unwrap_or(0);
            leak.baseline = match &self.baseline {
                Allowed::Nothing => None,
                Allowed::Known(known) => Some(known.get(&identity).copied().unwrap_or(0)),
                Allowed::Everything => Some(found),
            };
            if leak.baseline.is_some_and(|known| found <= known) {
                leak.verdict = Verdict::Allowed;
            } else if self.leaks == Leaks::Report {
                leak.verdict = Verdict::Warned;
            }
        }
    }
}
