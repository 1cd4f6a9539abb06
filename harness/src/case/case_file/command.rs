//! The blocks that run a command: `before`, `after` and `disappears_by`.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use humantime::format_duration;
use tfacc_hcl::{Environment, Expr, Scope, Shape};
use tfacc_value::{Type, Value};

use super::environment;
use super::reader::Arguments;
use crate::case::{Hook, Sited};
use crate::os::descendants::Offspring;
use crate::support::wait::{Cutoff, Deadline, poll_until};
use crate::support::{Result, say};
use crate::view::state::{State, as_text};

const SHAPE: Shape = Shape { required: &[], optional: &["command", "shell", "env", "timeout"], blocks: &[] };

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
/// Less than the supervisor waits for a worker whose time is up.
const TIME_TO_END: Duration = Duration::from_secs(5);

/// Its expressions may refer to resources, so they wait for the state.
struct CommandHook {
    line: Line,
    variables: Option<Expr>,
    timeout: Duration,
    /// The case's directory.
    directory: PathBuf,
}

enum Line {
    /// A program and its arguments.
    Words(Expr),
    Shell(Expr),
}

/// The hooks of the blocks named `kind`, in the order written.
pub(super) fn hooks(parent: &Arguments, kind: &str) -> Vec<Hook> {
    parent.blocks(kind, &SHAPE).filter_map(|block| read(&block)).collect()
}

fn read(block: &Arguments) -> Option<Hook> {
    let name = block.one_of(&["command", "shell"])?;
    let expr = block.expr(name)?.clone();
    let hook = CommandHook {
        line: if name == "shell" { Line::Shell(expr) } else { Line::Words(expr) },
        variables: block.expr("env").cloned(),
        timeout: block.duration("timeout").unwrap_or(DEFAULT_TIMEOUT),
        directory: block.reader.directory.clone(),
    };
    for expr in [name, "env"].into_iter().filter_map(|name| block.expr(name)) {
        block.reader.environment_values.borrow_mut().extend(environment::values_used_in(expr));
    }
    // With no state yet, this finds all but a wrong address.
    if let Err(fault) = hook.prepare(None) {
        block.refuse_block(fault);
    }
    Some(Sited::at(block.site(), Arc::new(move |state: &State| hook.run(state))))
}

impl CommandHook {
    fn run(&self, state: &State) -> Result {
        let mut command = self.prepare(Some(state))?;
        let program = command.get_program().to_string_lossy().into_owned();
        // A server that the command leaves running would hold a pipe open.
        let mut output = tempfile::tempfile()?;
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output.try_clone()?);
        let mut child = command.spawn().map_err(|error| format!("cannot start {program}: {error}"))?;
        let deadline = Deadline::after(self.timeout);
        poll_until(deadline, || (has_ended(&mut child) || Cutoff::is_due()).then_some(()));
        let Some(ending) = child.try_wait()? else {
            stop(&mut child)?;
            let time = format_duration(self.timeout);
            let fate =
                if deadline.passed() { format!("did not end within {time}") } else { "was stopped".into() };
            return Err(format!("{program} {fate}\n{}", printed(&mut output)?).into());
        };
        let printed = printed(&mut output)?;
        if !ending.success() {
            return Err(format!("{program} ended with {ending}\n{printed}").into());
        }
        for line in printed.lines() {
            say(line);
        }
        Ok(())
    }

    /// Without a `state`, whatever refers to one is taken as unknown.
    fn prepare(&self, state: Option<&State>) -> std::result::Result<Command, String> {
        let mut command = match &self.line {
            Line::Words(expr) => self.command_of(&self.evaluate(expr, state)?)?,
            Line::Shell(expr) => {
                let script = text_of(&self.evaluate(expr, state)?).filter(|text| !text.trim().is_empty());
                let mut shell = Command::new("sh");
                shell.arg("-c").arg(script.ok_or("`shell` must be a string that is not empty")?);
                shell
            }
        };
        command.env("TFACC_CASE_DIR", &self.directory);
        let Some(expr) = &self.variables else { return Ok(command) };
        let variables = self.evaluate(expr, state)?;
        if variables.is_known() {
            let wrong = "`env` must be a map of strings";
            for (name, value) in variables.entries().ok_or(wrong)? {
                command.env(name, text_of(value).ok_or(wrong)?);
            }
        }
        Ok(command)
    }

    fn command_of(&self, list: &Value) -> std::result::Result<Command, String> {
        if !list.is_known() {
            return Ok(Command::new(""));
        }
        let words: Option<Vec<_>> = list.elements().and_then(|words| words.iter().map(text_of).collect());
        let Some((program, arguments)) = words.as_deref().and_then(<[_]>::split_first) else {
            return Err(
                "`command` must be a list of a program and its arguments; for a shell, use `shell`".into()
            );
        };
        let is_path = program.contains('/');
        let mut command = Command::new(if is_path { self.directory.join(program) } else { program.into() });
        command.args(arguments);
        Ok(command)
    }

    fn evaluate(&self, expr: &Expr, state: Option<&State>) -> std::result::Result<Value, String> {
        let mut scope = Scope::new(Environment::new(&self.directory));
        for reference in expr.references() {
            let value = match state {
                _ if &*reference.root == environment::NAME => Some(environment::as_value()),
                Some(state) => state.tree().get(&reference.root).cloned(),
                None => Some(Value::unknown(Type::Dynamic)),
            };
            if let Some(value) = value {
                scope.define(&*reference.root, value);
            }
        }
        let explain =
            |errors: tfacc_value::Diagnostics| environment::unset_in(expr).unwrap_or(errors.to_string());
        expr.evaluate(&scope).map(|value| value.unmarked_deep()).map_err(explain)
    }
}

fn has_ended(child: &mut Child) -> bool {
    !matches!(child.try_wait(), Ok(None))
}

/// Asks first, since a script may have something to clean up.
fn stop(child: &mut Child) -> std::io::Result<()> {
    let mut offspring = Offspring::ask_to_end(child.id());
    poll_until(Deadline::after(TIME_TO_END), || (has_ended(child) && offspring.have_ended()).then_some(()));
    child.kill()?;
    child.wait()?;
    offspring.kill();
    Ok(())
}

fn text_of(value: &Value) -> Option<String> {
    if value.is_known() { as_text(value) } else { Some("(not yet known)".into()) }
}

fn printed(output: &mut File) -> std::io::Result<String> {
    let mut bytes = Vec::new();
    output.rewind()?;
    output.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).trim_end().into())
}
