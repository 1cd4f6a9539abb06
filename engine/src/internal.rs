//! What tfacc's own crates use. Any of it may change in any release.

pub use tfacc_value::Cause;

pub use crate::config::files::{Dialect, Directory, Role, is_configuration_file};
pub use crate::config::inspect::{DeclaredVariable, Inspection, Need, speaks_of_secrets};
pub use crate::config::installed::MODULES_FOLDER;
pub use crate::config::secrets::Secrets;
pub use crate::config::variables::names_in_variable_files;
pub use crate::config::version::{Constraint, Version};
pub use crate::show::cli::{cli_diagnostics, diagnostic_json, plan_text};
pub use crate::show::render::{LongLine, excerpt};
pub use crate::state::file::encode as encode_state;
