//! Calling providers, and holding their answers to Terraform's rules.

pub(super) mod actions;
mod bug;
pub(super) mod data;
pub(super) mod diff;
pub(super) mod generate;
pub(super) mod import_key;
mod instance;
mod leases;
pub(super) mod list;
mod providers;
pub(super) mod provisioners;
pub(super) mod refresh;

pub(super) use self::bug::{Bug, Stage};
pub(super) use self::instance::Instance;
pub(super) use self::leases::Leases;
pub(super) use self::providers::Providers;
