//! Characters as Terraform counts them.

use unicode_segmentation::UnicodeSegmentation;

/// The grapheme clusters of Unicode 15.0. Later versions join Indic consonants across a virama, so such
/// clusters are split again: before each letter that follows a combining mark.
pub(crate) fn graphemes(text: &str) -> impl Iterator<Item = &str> {
    text.graphemes(true).flat_map(|mut rest| {
        std::iter::from_fn(move || {
            let (first, after) = rest.split_at(first_cluster_len(rest));
            rest = after;
            (!first.is_empty()).then_some(first)
        })
    })
}

/// Where a cluster of a later version of Unicode is first split.
fn first_cluster_len(cluster: &str) -> usize {
    for (before, (at, next)) in cluster.chars().zip(cluster.char_indices().skip(1)) {
        if next.is_alphabetic() && combines(before) && !combines(next) {
            return at;
        }
    }
    cluster.len()
}

fn combines(character: char) -> bool {
    format!("a{character}").graphemes(true).count() == 1
}
