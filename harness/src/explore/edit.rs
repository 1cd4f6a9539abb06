//! Changes to the text of a configuration. All else stays as its author wrote it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::{fs, io};

use tfacc_hcl::{Block, Body, Expr};
use tfacc_value::{Source, Span};

/// Holds what a trial adds to the example.
const ADDED_FILE: &str = "tfacc_explore.tf";

const LATER: &str = "\
# Its output is 0, but not before apply. So `[x][terraform_data.tfacc_later.output]` is x, and unknown in the plan.
resource \"terraform_data\" \"tfacc_later\" {
  input = 0
}
";

#[derive(Clone)]
pub(super) struct Edit {
    span: Span,
    text: String,
}

pub(super) type Edits = Vec<Edit>;

impl Edit {
    pub fn replace(span: &Span, text: impl Into<String>) -> Self {
        Self { span: span.clone(), text: text.into() }
    }

    /// Removes `span`, and its line if nothing else is on it.
    pub fn remove(span: &Span) -> Self {
        let text = span.source().text();
        let Range { start, end } = span.range();
        let line_start = text[..start].trim_end_matches([' ', '\t']).len();
        let after = text[end..].trim_start_matches([' ', '\t', '\r']);
        if text[..line_start].ends_with('\n') && after.starts_with('\n') {
            return Self::replace(&within(span, line_start..text.len() - after.len() + 1), "");
        }
        Self::replace(span, "")
    }

    pub fn add_block(text: &str) -> Self {
        Self::replace(&Span::new(&Source::new(ADDED_FILE, ""), 0..0), text)
    }

    /// Adds what [`unknown`] refers to.
    pub fn add_later() -> Self {
        Self::add_block(LATER)
    }
}

/// Another part of the file that `span` is in.
fn within(span: &Span, range: Range<usize>) -> Span {
    Span::new(span.source(), range)
}

/// An expression with the value of `text`, which is not known until apply.
pub(super) fn unknown(text: &str) -> String {
    format!("[{}][terraform_data.tfacc_later.output]", enclosable(text))
}

/// `text` such that a bracket may follow it. The end of a heredoc must stand alone on its line.
pub(super) fn enclosable(text: &str) -> String {
    if text.contains("<<") { format!("{text}\n") } else { text.into() }
}

/// Rewrites the files in `folder` that `edits` are about. No two edits may overlap.
pub(super) fn apply(edits: &[Edit], folder: &Path) -> io::Result<()> {
    let mut by_file = BTreeMap::<_, Vec<_>>::new();
    for edit in edits {
        by_file.entry(edit.span.file()).or_default().push(edit);
    }
    for (file, mut edits) in by_file {
        edits.sort_by_key(|edit| edit.span.range().start);
        let original = edits[0].span.source().text();
        let mut changed = String::new();
        let mut copied = 0;
        for edit in edits {
            let Range { start, end } = edit.span.range();
            changed.extend([&original[copied..start.max(copied)], &edit.text]);
            copied = end.max(copied);
        }
        // The copy of a read-only file is read-only.
        let _ = fs::remove_file(folder.join(file));
        fs::write(folder.join(file), changed + &original[copied..])?;
    }
    Ok(())
}

/// A block from its type to its closing brace. None in JSON.
pub(super) fn whole(block: &Block) -> Option<Span> {
    let start = block.span.range().start;
    let text = &block.span.source().text()[start..];
    let mut ends = text.match_indices('}').map(|(position, _)| position + 1);
    let is_native = !block.span.file().ends_with(".json");
    let length = ends.find(|end| is_native && Body::parse("a block", &text[..*end]).is_ok())?;
    Some(within(&block.span, start..start + length))
}

/// The braces of a block or of an object, between which an argument can be added.
#[derive(Clone)]
pub(super) struct Braces(Span);

impl Braces {
    pub fn of_block(block: &Block) -> Option<Self> {
        Some(Self(block.body.span().to(&whole(block)?)))
    }

    pub fn of_object(object: &Expr) -> Self {
        Self(object.span().clone())
    }

    pub fn text(&self) -> &str {
        self.0.text()
    }

    /// Adds `line` as the last one between them.
    pub fn insert(&self, line: &str) -> Edits {
        let Range { start, end } = self.0.range();
        let before_close = within(&self.0, end - 1..end - 1);
        let last_line = self.text().rsplit_once('\n').map(|(_, last)| last);
        match last_line.and_then(|last| last.strip_suffix('}')) {
            Some(indent) if indent.trim().is_empty() => {
                vec![Edit::replace(&before_close, format!("  {line}\n{indent}"))]
            }
            _ => vec![
                Edit::replace(&within(&self.0, start + 1..start + 1), "\n"),
                Edit::replace(&before_close, format!("\n  {line}\n")),
            ],
        }
    }
}
