//! What passes between a case's process, the *worker*, and the process that started it, the *supervisor*.
//!
//! Each message is a line of JSON on a socket, which is the worker's standard input. The worker's messages are
//! [events](crate::report::progress::Event).

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::recording::diversion::Diversion;
use crate::report::progress::SlowAnswer;
use crate::settings::{Engine, Settings};
use crate::store::run_dir::Recipe;

/// Set in a worker to its supervisor's process id, so that the worker's own children are not taken for one.
pub(crate) const WORKER_VARIABLE: &str = "TFACC_WORKER_OF";

/// The supervisor's first message. After it, any byte means "interrupt", and the end of input "I am gone".
#[derive(Serialize, Deserialize)]
pub(crate) struct Job {
    pub name: String,
    /// Only tear down, after another worker that did not.
    pub recover: bool,
    pub engine: Engine,
    pub settings: Settings,
    pub directory: PathBuf,
    pub sockets: PathBuf,
    pub recipe: Recipe,
    pub diversion: Option<Diversion>,
    pub answers: Vec<SlowAnswer>,
}
