//! Lines of HCL, indented and aligned as `terraform fmt` has them.

use std::fmt::Write;

use crate::support::padded;

#[derive(Default)]
pub(super) struct Layout {
    lines: Vec<Line>,
}

#[derive(Default)]
struct Line {
    /// What stands before `=`.
    name: Option<String>,
    text: String,
    comment: Option<&'static str>,
    /// How many more brackets it opens than it closes.
    opened: isize,
}

impl Line {
    /// The `=` of a value that goes on to other lines is not aligned.
    fn aligned_name(&self) -> Option<&str> {
        self.name.as_deref().filter(|_| self.opened == 0)
    }
}

impl Layout {
    pub fn line(&mut self) -> &mut Self {
        self.lines.push(Line::default());
        self
    }

    pub fn assignment(&mut self, name: &str) -> &mut Self {
        self.lines.push(Line { name: Some(name.to_owned()), ..Line::default() });
        self
    }

    pub fn write(&mut self, text: &str) -> &mut Self {
        self.append(text, 0)
    }

    /// `text` ends with an opening bracket.
    pub fn open(&mut self, text: &str) -> &mut Self {
        self.append(text, 1)
    }

    /// `text` starts with a closing bracket.
    pub fn close(&mut self, text: &str) -> &mut Self {
        self.append(text, -1)
    }

    pub fn comment(&mut self, comment: &'static str) {
        if let Some(line) = self.lines.last_mut() {
            line.comment = Some(comment);
        }
    }

    fn append(&mut self, text: &str, opened: isize) -> &mut Self {
        if let Some(line) = self.lines.last_mut() {
            line.text += text;
            line.opened += opened;
        }
        self
    }

    /// No newline ends the text.
    pub fn finish(self) -> String {
        let mut indents = Indents::default();
        let mut shown = Vec::new();
        for run in self.lines.chunk_by(|a, b| a.aligned_name().is_some() && b.aligned_name().is_some()) {
            let width = widest(run.iter().filter_map(Line::aligned_name));
            for line in run {
                let margin = "  ".repeat(indents.of_next_line(line.opened));
                let lead = line.name.as_ref().map(|name| padded(name, width) + " = ").unwrap_or_default();
                shown.push((format!("{margin}{lead}{}", line.text), line.comment));
            }
        }
        let mut text = String::new();
        for run in shown.chunk_by(|a, b| a.1.is_some() && b.1.is_some()) {
            let width = widest(run.iter().map(|(code, _)| code.as_str()));
            for (code, comment) in run {
                let _ = match comment {
                    Some(comment) => writeln!(text, "{} # {comment}", padded(code, width)),
                    None => writeln!(text, "{code}"),
                };
            }
        }
        text.pop();
        text
    }
}

fn widest<'a>(texts: impl Iterator<Item = &'a str>) -> usize {
    texts.map(|text| text.chars().count()).max().unwrap_or(0)
}

/// For each level, how many brackets it has open. A line opens one level, however many brackets it opens.
#[derive(Default)]
struct Indents(Vec<isize>);

impl Indents {
    fn of_next_line(&mut self, opened: isize) -> usize {
        let mut closed = -opened;
        while closed > 0
            && let Some(innermost) = self.0.pop()
        {
            if innermost > closed {
                self.0.push(innermost - closed);
            }
            closed -= innermost;
        }
        let depth = self.0.len();
        if opened > 0 {
            self.0.push(opened);
        }
        depth
    }
}
