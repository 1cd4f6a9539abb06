//! Pairing the elements of two sequences, so that a diff shows what stayed.

/// Past this many comparisons, the part between the common ends is shown as replaced whole.
const MAX_COMPARISONS: usize = 1_000_000;

/// An element before and after. One that was removed or added has only one side.
pub(super) type Pair<'a, T> = (Option<&'a T>, Option<&'a T>);

/// Pairs equal elements. Between those, a removed and an added one are paired if `can_update` holds for both.
pub(super) fn align<'a, T: PartialEq>(
    before: &'a [T],
    after: &'a [T],
    can_update: fn(&T) -> bool,
) -> Vec<Pair<'a, T>> {
    let mut pairs = Vec::new();
    let mut removed = before.iter().peekable();
    let mut added = after.iter().peekable();
    for kept in common_subsequence(before, after).into_iter().map(Some).chain([None]) {
        while let Some(old) = removed.next_if(|old| Some(*old) != kept) {
            let new = added.next_if(|new| Some(*new) != kept && can_update(old) && can_update(new));
            pairs.push((Some(old), new));
        }
        while let Some(new) = added.next_if(|new| Some(*new) != kept) {
            pairs.push((None, Some(new)));
        }
        if kept.is_some() {
            pairs.push((removed.next(), added.next()));
        }
    }
    pairs
}

fn common_subsequence<'a, T: PartialEq>(before: &'a [T], after: &[T]) -> Vec<&'a T> {
    if before.len().saturating_mul(after.len()) > MAX_COMPARISONS {
        return common_ends(before, after);
    }
    // `lengths[i][j]` is the length of the longest one in the first `i` and `j` elements.
    let mut lengths = vec![vec![0_u32; after.len() + 1]; before.len() + 1];
    for (i, old) in before.iter().enumerate() {
        for (j, new) in after.iter().enumerate() {
            lengths[i + 1][j + 1] =
                if old == new { lengths[i][j] + 1 } else { lengths[i][j + 1].max(lengths[i + 1][j]) };
        }
    }
    let mut common = Vec::new();
    let mut i = before.len();
    let mut j = after.len();
    while i > 0 && j > 0 {
        if before[i - 1] == after[j - 1] {
            common.push(&before[i - 1]);
            i -= 1;
            j -= 1;
        } else if lengths[i - 1][j] > lengths[i][j - 1] {
            i -= 1;
        } else {
            j -= 1;
        }
    }
    common.reverse();
    common
}

fn common_ends<'a, T: PartialEq>(before: &'a [T], after: &[T]) -> Vec<&'a T> {
    let head = before.iter().zip(after).take_while(|(old, new)| old == new).count();
    let tails = before[head..].iter().rev().zip(after[head..].iter().rev());
    let tail = tails.take_while(|(old, new)| old == new).count();
    before[..head].iter().chain(&before[before.len() - tail..]).collect()
}
