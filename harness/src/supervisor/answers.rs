//! The slow answers that this run's workers have got, for its later workers.

use std::collections::VecDeque;
use std::sync::Mutex;

use crate::report::progress::SlowAnswer;
use crate::support::lock;

/// Every worker is sent them all. The schemas of aws take a fifth of this.
const MOST_BYTES: usize = 48 << 20;

/// The eldest first.
static ANSWERS: Mutex<VecDeque<SlowAnswer>> = Mutex::new(VecDeque::new());

pub(super) fn keep(new: SlowAnswer) {
    let mut answers = lock(&ANSWERS);
    answers.retain(|known| known.question != new.question);
    answers.push_back(new);
    while answers.iter().map(|it| it.question.len() + it.answer.len()).sum::<usize>() > MOST_BYTES {
        answers.pop_front();
    }
}

pub(super) fn all() -> Vec<SlowAnswer> {
    lock(&ANSWERS).iter().cloned().collect()
}
