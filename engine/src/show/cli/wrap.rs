//! Breaking prose into lines where the CLI does.

/// The CLI takes a pipe to be 78 columns wide, and leaves the last one free.
const WIDTH: usize = 77;

/// `text` with its long lines broken. An indented line is kept as it is.
pub(super) fn wrap(text: &str) -> String {
    let lines: Vec<_> = text
        .split('\n')
        .map(|line| if line.starts_with(' ') { line.to_owned() } else { wrap_line(line) })
        .collect();
    lines.join("\n")
}

fn is_gap(character: char) -> bool {
    character.is_whitespace() && character != '\u{a0}'
}

fn wrap_line(line: &str) -> String {
    let mut wrapped = String::with_capacity(line.len());
    let mut column = 0;
    let mut rest = line;
    while !rest.is_empty() {
        let (gap, after_gap) = rest.split_at(rest.find(|character| !is_gap(character)).unwrap_or(rest.len()));
        let (word, after_word) = after_gap.split_at(after_gap.find(is_gap).unwrap_or(after_gap.len()));
        rest = after_word;
        let word_width = word.chars().count();
        let word_start = column + gap.chars().count();
        // The CLI moves a word down at its first character that does not fit, unless it fills a line by then.
        let first_to_overflow = (WIDTH + 1).saturating_sub(word_start).max(1);
        if word.is_empty() && word_start > WIDTH {
            break;
        }
        if first_to_overflow <= word_width && first_to_overflow < WIDTH {
            wrapped.push('\n');
            column = word_width;
        } else {
            wrapped.push_str(gap);
            column = word_start + word_width;
        }
        wrapped.push_str(word);
    }
    wrapped
}
