//! The plugin's end of the census service.

use std::io::{self, BufRead, BufReader, Write};
use std::sync::{Arc, mpsc};
use std::{env, thread};

use leakcheck::{Probe, Process, Runtime, Snapshot};

use super::Holding;
use crate::census::{Question, VARIABLE};
use crate::os::{BlockingListener, BlockingStream};

/// If the host asks for a census, gives the runtime to serve on. Whatever is open by now is the baseline.
pub(super) fn offer(holding: Arc<Holding>) -> io::Result<Option<Runtime>> {
    let Some(path) = env::var_os(VARIABLE) else { return Ok(None) };
    // A plugin that a plugin starts inherits the variable, and finds the socket taken.
    let Ok(listener) = BlockingListener::bind(&path) else { return Ok(None) };
    let runtime = Runtime::build(&mut tokio::runtime::Builder::new_multi_thread())?;
    let (ready, is_ready) = mpsc::channel();
    let watched = runtime.clone();
    thread::Builder::new().name("tfacc-census".into()).spawn(move || {
        let mut process = Process::new([&watched]);
        process.exempt_accepted(path);
        let _ = ready.send(());
        while let Ok((stream, _)) = listener.accept() {
            let _ = answer(&stream, &mut process, &holding);
        }
    })?;
    is_ready.recv().map_err(io::Error::other)?;
    Ok(Some(runtime))
}

fn answer(mut stream: &BlockingStream, process: &mut Process, holding: &Arc<Holding>) -> io::Result<()> {
    let mut question = String::new();
    BufReader::new(stream).read_line(&mut question)?;
    let snapshot = match serde_json::from_str(&question) {
        Ok(Question::Look(detail)) => process.look(detail),
        Ok(Question::Settle { grace, rules }) => process.settle(grace, &rules),
        Ok(Question::Hold) => {
            holding.begin();
            Snapshot::default()
        }
        Ok(Question::Release { limit }) if holding.release(limit) => Snapshot::default(),
        Ok(Question::Release { .. }) => Snapshot::unchecked("a close hook that is still running".to_owned()),
        Err(error) => {
            Snapshot::unchecked(format!("everything: the provider's SDK is of another version: {error}"))
        }
    };
    stream.write_all(&serde_json::to_vec(&snapshot)?)
}
