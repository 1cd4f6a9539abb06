//! Names that differ from run to run, and come out the same again from the same seed.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::{LazyLock, Mutex};

use crate::support::environment::variable;
use crate::support::lock;

static FRESH_SEED: LazyLock<u64> = LazyLock::new(|| fastrand::u64(..1_000_000_000_000));
/// The random part of each name that this process drew.
static DRAWN: Mutex<Vec<String>> = Mutex::new(Vec::new());
static SEED: Mutex<Seed> = Mutex::new(Seed::Unused(None));

/// In a worker that replays: its case's name, and the name under which that was recorded.
pub(crate) const PRESENT_NAME: &str = "TFACC_REPLAYED_CASE";
pub(crate) const RECORDED_NAME: &str = "TFACC_RECORDED_CASE";

enum Seed {
    /// With whom to tell of its first use.
    Unused(Option<fn()>),
    Used,
}

thread_local! {
    /// Each test has a sequence of its own, so that its names do not depend on which others run.
    static SEQUENCE: RefCell<Option<fastrand::Rng>> = const { RefCell::new(None) };
}

pub(crate) fn seed() -> Result<u64, String> {
    match variable("TFACC_SEED") {
        Some(text) => text.parse().map_err(|_| format!("TFACC_SEED: {text:?} is not a whole number")),
        None => Ok(*FRESH_SEED),
    }
}

/// Mixes as FNV-1a does. std's hasher may change between releases, and a seed must keep giving the same names.
fn sequence_for(test: &str) -> fastrand::Rng {
    let mut mixed = seed().unwrap_or(0);
    let recorded = variable(RECORDED_NAME).filter(|_| variable(PRESENT_NAME).as_deref() == Some(test));
    for byte in recorded.as_deref().unwrap_or(test).bytes() {
        mixed = (mixed ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    }
    fastrand::Rng::with_seed(mixed)
}

/// Starts this thread on the sequence of `test`.
pub(crate) fn begin(test: &str) {
    SEQUENCE.set(Some(sequence_for(test)));
}

/// Calls `notify` once this process has used the seed, which may be at once.
pub(crate) fn when_drawn(notify: fn()) {
    match &mut *lock(&SEED) {
        Seed::Unused(waiting) => *waiting = Some(notify),
        Seed::Used => notify(),
    }
}

fn draw<T>(draw: impl FnOnce(&mut fastrand::Rng) -> T) -> T {
    if let Seed::Unused(Some(notify)) = std::mem::replace(&mut *lock(&SEED), Seed::Used) {
        notify();
    }
    let of_thread = || sequence_for(std::thread::current().name().unwrap_or_default());
    SEQUENCE.with_borrow_mut(|sequence| draw(sequence.get_or_insert_with(of_thread)))
}

pub(crate) fn drawn() -> Vec<String> {
    lock(&DRAWN).clone()
}

/// `prefix`, a hyphen, and ten random lower-case letters and digits.
///
/// A failure prints the seed. With `TFACC_SEED` set to it, a test gets the same names again.
pub fn random_name(prefix: &str) -> String {
    let suffix: String = draw(|random| (0..10).map(|_| random.digit(36)).collect());
    lock(&DRAWN).push(suffix.clone());
    format!("{prefix}-{suffix}")
}

/// A number in `range`, from the same seed as [`random_name`]. An empty range gives its start.
pub fn random_number(range: Range<u64>) -> u64 {
    if range.is_empty() { range.start } else { draw(|random| random.u64(range)) }
}
