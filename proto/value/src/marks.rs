//! Sensitive and ephemeral values.

use std::collections::BTreeMap;
use std::ops::{BitOr, BitOrAssign};

use crate::{Path, Step, Value};

/// Flags that follow a value through expressions. They never cross the wire.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Marks(u8);

impl Marks {
    /// No mark.
    pub const NONE: Self = Self(0);
    /// The value must not be shown.
    pub const SENSITIVE: Self = Self(1);
    /// The value must not be stored.
    pub const EPHEMERAL: Self = Self(2);
    /// Every mark.
    pub const ALL: Self = Self(u8::MAX);

    /// Whether any of `marks` is among these.
    pub fn has(self, marks: Self) -> bool {
        self.0 & marks.0 != 0
    }

    /// Whether there is no mark.
    pub fn is_empty(self) -> bool {
        self == Self::NONE
    }

    /// These marks, less `marks`.
    #[must_use]
    pub fn without(self, marks: Self) -> Self {
        Self(self.0 & !marks.0)
    }
}

impl BitOr for Marks {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Marks {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl Value {
    /// This value with `marks` taken off it and off all its parts.
    #[must_use]
    #[doc(hidden)]
    pub fn without_marks_deep(&self, marks: Marks) -> Self {
        if !self.marks_deep().has(marks) {
            return self.clone();
        }
        self.map_children(|_, child| child.without_marks_deep(marks)).without_marks(marks)
    }

    /// This value with no mark anywhere in it.
    #[must_use]
    #[doc(hidden)]
    pub fn unmarked_deep(&self) -> Self {
        self.without_marks_deep(Marks::ALL)
    }

    /// The paths of the parts that carry any of `marks`.
    #[doc(hidden)]
    pub fn paths_marked(&self, marks: Marks) -> Vec<Path> {
        let mut found = Vec::new();
        self.walk(&mut |path, part| {
            if part.marks().has(marks) {
                found.push(path.clone());
            }
            part.marks_deep().has(marks)
        });
        found
    }

    /// This value with `marks` put on the part at each path. A path that leads into a set marks the set; one
    /// that leads nowhere marks nothing.
    #[must_use]
    #[doc(hidden)]
    pub fn mark_paths<'a>(&self, paths: impl IntoIterator<Item = &'a Path>, marks: Marks) -> Self {
        let paths: Vec<_> = paths.into_iter().map(Path::steps).collect();
        self.mark_steps(&paths, marks)
    }

    fn mark_steps(&self, paths: &[&[Step]], marks: Marks) -> Self {
        if paths.is_empty() {
            return self.clone();
        }
        let as_key = |step: &Step| match step {
            Step::Attribute(name) => Step::Key(name.clone()),
            other => other.clone(),
        };
        let mut rests = BTreeMap::<_, Vec<_>>::new();
        for (first, rest) in paths.iter().filter_map(|path| path.split_first()) {
            rests.entry(as_key(first)).or_default().push(rest);
        }
        let marked = self.map_children(|step, child| match step {
            None if !rests.is_empty() => child.clone().with_marks(marks),
            None => child.clone(),
            Some(step) => child.mark_steps(rests.get(&as_key(step)).map_or(&[], Vec::as_slice), marks),
        });
        if paths.iter().any(|path| path.is_empty()) { marked.with_marks(marks) } else { marked }
    }
}
