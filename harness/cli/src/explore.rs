//! `tfacc explore`.

use std::process::ExitCode;

use tfacc::command::{Choices, Leaks, Settings, explore};

use crate::arguments;
use crate::run::{Prepared, prepare};

pub fn run(arguments: arguments::Explore) -> Result<ExitCode, String> {
    if arguments.run.reporting.baseline.is_some() || arguments.run.reporting.write_baseline {
        return Err(
            "a baseline has no entry for a derived case; leaks only warn here, unless you give --leaks fail"
                .into(),
        );
    }
    let mut defaults = Settings::from_env()?;
    defaults.leaks = Leaks::Report;
    defaults.baseline_file = None;
    defaults.write_baseline = false;
    let Prepared { run, mut progress, outputs } = prepare(arguments.run, defaults);
    if arguments.list {
        progress.only_list();
    }
    let choices = Choices {
        checks: arguments.check,
        budget: arguments.budget,
        from: arguments.from,
        out: arguments.out,
        list: arguments.list,
    };
    explore(run, &choices, &progress, |report| outputs.write(&progress, report))?
}
