"""Changes a small crate in many ways, and sees which of them the listing takes for a break."""

import subprocess
import tempfile
import unittest
from pathlib import Path

from listing import RUSTDOC_FLAGS, Crates

RELEASE = """
mod private {
    #[derive(Clone)]
    pub struct Case { steps: u8 }
    impl Case {
        pub const fn new(steps: u8) -> Self { Self { steps } }
        pub fn check<T: Send>(&self, _: T) -> std::io::Result<()> { Ok(()) }
        #[doc(hidden)] pub fn internal() {}
    }
    #[doc(hidden)] pub fn fuzz() {}
}
pub use private::{Case, fuzz};
pub mod prelude { pub use crate::Case; pub use crate::Action::*; }
#[doc(hidden)] pub mod wire { pub struct Stream; impl Stream { pub fn close(self) {} } }
pub use wire::Stream;
pub struct Limits { pub tasks: u32 }
pub enum Action { Create, Move(String) }
#[non_exhaustive] pub enum Kind { Task }
pub trait Probe { fn look(&self); fn settle(&self) {} }
impl Probe for u8 { fn look(&self) { } fn settle(&self) { } }
#[macro_export] macro_rules! cases { () => {} }
"""

# Each change is the text that it replaces, and the text that it puts there.
BREAKS = {
    "a method is renamed": ("fn check", "fn verify"),
    "a method is made private": ("pub fn check", "fn check"),
    "a method is hidden": ("pub fn check", "#[doc(hidden)] pub fn check"),
    "a receiver changes": ("(&self, _: T)", "(&mut self, _: T)"),
    "a parameter is added": ("_: T", "_: T, _: bool"),
    "a result changes": ("std::io::Result<()>", "std::fmt::Result"),
    "a bound is added": ("T: Send", "T: Send + Sync"),
    "a function is no longer const": ("const fn", "fn"),
    "a derive is removed": ("#[derive(Clone)]", ""),
    "a type is no longer Send": ("pub struct Stream;", "pub struct Stream(*const u8);"),
    "a private field costs an auto trait": ("Case { steps: u8 }", "Case { steps: u8, rc: std::rc::Rc<u8> }"),
    "a second path is removed": ("pub use crate::Case;", ""),
    "a glob is removed": ("pub use crate::Action::*;", ""),
    "a type from a hidden module loses a method": ("pub fn close(self) {}", ""),
    "a field changes its type": ("tasks: u32", "tasks: u64"),
    "a struct literal needs another field": ("pub tasks: u32", "pub tasks: u32, pub threads: u32"),
    "a struct gains its first private field": ("pub tasks: u32", "pub tasks: u32, threads: u32"),
    "a match needs another arm": ("Create,", "Create, Delete,"),
    "a variant changes its field": ("Move(String)", "Move(u8)"),
    "an enum is no longer exhaustive": ("pub enum Action", "#[non_exhaustive] pub enum Action"),
    "a trait loses a default": ("fn settle(&self) {}", "fn settle(&self);"),
    "a trait gains a supertrait": ("trait Probe", "trait Probe: Send"),
    "a trait is no longer dyn compatible": ("fn settle(&self) {}", "fn settle(&self) {} fn new() {}"),
    "a foreign type loses a trait": ("for u8", "for u16"),
    "a macro is no longer exported": ("#[macro_export]", ""),
}

COMPATIBLE = {
    "a private module is renamed": ("private", "inner"),
    "a parameter is renamed": ("_: T", "_value: T"),
    "Self is spelt out": ("-> Self", "-> Case"),
    "a bound moves to a where clause": (
        "<T: Send>(&self, _: T) -> std::io::Result<()>",
        "<T>(&self, _: T) -> std::io::Result<()> where T: Send",
    ),
    "a hidden method is removed": ("#[doc(hidden)] pub fn internal() {}", ""),
    "a hidden function that is exported changes": ("fn fuzz()", "fn fuzz(_: u8)"),
    "a function is added": ("pub use wire::Stream;", "pub use wire::Stream; pub fn run() {}"),
    "a non-exhaustive enum grows": ("{ Task }", "{ Task, Thread }"),
    "a trait gains a method with a default": ("fn settle(&self) {}", "fn settle(&self) {} fn rest(&self) {}"),
}


def document(source: str) -> Crates:
    with tempfile.TemporaryDirectory() as folder:
        rustdoc = Path(__file__).with_name("rustdoc")
        options = ["--crate-name=sample", "--crate-type=lib", "--edition=2024", "--cap-lints=allow", "-o", folder]
        subprocess.run([str(rustdoc), "-", *options, *RUSTDOC_FLAGS], input=source, text=True, check=True)
        return Crates([Path(folder, "sample.json")])


class ListingTest(unittest.TestCase):
    def setUp(self) -> None:
        self.released = document(RELEASE).promises_without_repeats()

    def broken_by(self, old: str, new: str) -> set[str]:
        self.assertIn(old, RELEASE)
        return self.released - document(RELEASE.replace(old, new)).promises()

    def test_a_breaking_change_breaks_a_promise(self) -> None:
        for name, change in BREAKS.items():
            with self.subTest(name):
                self.assertTrue(self.broken_by(*change))

    def test_a_compatible_change_breaks_none(self) -> None:
        for name, change in COMPATIBLE.items():
            with self.subTest(name):
                self.assertEqual(self.broken_by(*change), set())


if __name__ == "__main__":
    unittest.main()
