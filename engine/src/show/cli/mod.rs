//! Text as `terraform -no-color` prints it when it is not on a terminal. Test suites match patterns on it.

mod actions;
mod align;
mod compare;
mod diagnostics;
mod diff;
mod plan;
mod print;
mod strings;
mod wrap;

pub use self::diagnostics::{cli_diagnostics, diagnostic_json};
pub use self::plan::plan_text;
