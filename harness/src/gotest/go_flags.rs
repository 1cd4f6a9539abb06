//! The little that tfacc needs to know of the arguments of `go test`.

use std::ffi::OsString;

use crate::support::environment::variable;

pub(super) struct GoFlags<'a> {
    arguments: &'a [OsString],
    /// Those of `GOFLAGS`, and then the arguments that are not for the test binary.
    words: Vec<String>,
}

impl<'a> GoFlags<'a> {
    pub fn new(arguments: &'a [OsString]) -> Self {
        let of_environment = variable("GOFLAGS").unwrap_or_default();
        let mut words: Vec<_> = of_environment.split_whitespace().map(String::from).collect();
        let given = arguments.iter().map(|argument| argument.to_string_lossy().into_owned());
        words.extend(given.take_while(|argument| argument != "-args"));
        Self { arguments, words }
    }

    /// The last value of a flag, whose `name` has no dash.
    pub fn value_of(&self, name: &str) -> Option<&str> {
        let is_the_flag = |word: &String| {
            word.starts_with('-') && word.trim_start_matches('-').split('=').next() == Some(name)
        };
        let position = self.words.iter().rposition(is_the_flag)?;
        match self.words[position].split_once('=') {
            Some((_, value)) => Some(value),
            None => Some(self.words.get(position + 1).map_or("", String::as_str)),
        }
    }

    /// `-C` with its value, which Go wants first.
    pub fn directory(&self) -> &'a [OsString] {
        let count = match self.arguments.first().map(|first| first.to_string_lossy()) {
            Some(first) if first == "-C" => self.arguments.len().min(2),
            Some(first) if first.starts_with("-C=") => 1,
            _ => 0,
        };
        &self.arguments[..count]
    }

    /// The arguments that follow [`directory`](Self::directory).
    pub fn others(&self) -> &'a [OsString] {
        &self.arguments[self.directory().len()..]
    }
}
