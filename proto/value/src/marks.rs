use std::ops::{BitOr, BitOrAssign};

use crate::{Path, Value};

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
    pub fn without_marks_deep(&self, marks: Marks) -> Self {
        if !self.marks_deep().has(marks) {
            return self.clone();
        }
        self.map_children(|_, child| child.without_marks_deep(marks)).without_marks(marks)
    }

    /// This value with no mark anywhere in it.
    #[must_use]
    pub fn unmarked_deep(&self) -> Self {
        self.without_marks_deep(Marks::ALL)
    }

    /// The paths of the parts that carry any of `marks`.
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
    pub fn mark_paths<'a>(&self, paths: impl IntoIterator<Item = &'a Path>, marks: Marks) -> Self {
        let paths: Vec<_> = paths.into_iter().map(Path::steps).collect();
        self.mark_steps(&paths, marks)
    }

    fn mark_steps(&self, paths: &[&[crate::Step]], marks: Marks) -> Self {
        use crate::Step::{Attribute, Key};
        if paths.is_empty() {
            return self.clone();
        }
        let marked = self.map_children(|step, child| {
            let rests = paths.iter().filter_map(|path| match (path.split_first()?, step) {
                (_, None) => Some(&[][..]),
                ((Attribute(a) | Key(a), rest), Some(Attribute(b) | Key(b))) => (a == b).then_some(rest),
                ((first, rest), Some(step)) => (first == step).then_some(rest),
            });
            child.mark_steps(&rests.collect::<Vec<_>>(), marks)
        });
        if paths.iter().any(|path| path.is_empty()) { marked.with_marks(marks) } else { marked }
    }
}
