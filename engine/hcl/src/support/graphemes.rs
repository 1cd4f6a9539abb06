//! Characters as Terraform counts them.

use unicode_segmentation::UnicodeSegmentation;

/// The grapheme clusters of Unicode 15.0. Later versions join Indic consonants across a virama, so such
/// clusters are split again: before each letter that follows a combining mark.
pub(crate) fn graphemes(text: &str) -> impl Iterator<Item = &str> {
    let combines = |character: char| format!("a{character}").graphemes(true).count() == 1;
    text.graphemes(true).flat_map(move |mut cluster| {
        std::iter::from_fn(move || {
            let mut pairs = cluster.chars().zip(cluster.char_indices().skip(1));
            let split = pairs
                .find(|&(before, (_, next))| next.is_alphabetic() && combines(before) && !combines(next));
            let first;
            (first, cluster) = cluster.split_at(split.map_or(cluster.len(), |(_, (at, _))| at));
            Some(first).filter(|first| !first.is_empty())
        })
    })
}
