//! Functions over paths and files.

use std::io;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use regex::Regex;
use tfacc_value::{Type, Value};

use crate::call::{Call, CallError, Function, Outcome, Parameter, check_size};
use crate::syntax::source::read_limited;

pub(super) fn functions() -> Vec<Function> {
    let of_path = |name, run| Function::textual(name, &["path"], run);
    vec![
        of_path("abspath", absolute),
        of_path("basename", |call| Ok(base_name(call.text(0)).into())),
        of_path("dirname", |call| {
            Ok(clean(call.text(0).trim_end_matches(|character| character != '/')).into())
        }),
        of_path("pathexpand", |call| expand_home(call, call.text(0)).map(Value::from)),
        of_path("file", |call| {
            let text = String::from_utf8(read(call)?);
            text.map(Value::from)
                .map_err(|_| CallError::new("the file is not valid UTF-8; use filebase64 to read it"))
        }),
        of_path("filebase64", |call| Ok(BASE64_STANDARD.encode(read(call)?).into())),
        Function::new("fileexists", [Parameter::text("path")], Type::Bool, file_exists),
        Function::new("fileset", ["path", "pattern"].map(Parameter::text), Type::set(Type::String), file_set),
    ]
}

/// The shortest path that means the same, by its text alone.
fn clean(path: &str) -> String {
    let root = if path.starts_with('/') { "/" } else { "" };
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => {
                parts.pop();
            }
            // The root is its own parent.
            ".." if !root.is_empty() => {}
            _ => parts.push(part),
        }
    }
    if parts.is_empty() && root.is_empty() { ".".into() } else { root.to_owned() + &parts.join("/") }
}

fn base_name(path: &str) -> &str {
    path.rsplit('/').find(|part| !part.is_empty()).unwrap_or(if path.is_empty() { "." } else { "/" })
}

fn with_slashes(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

fn absolute(call: &mut Call) -> Outcome {
    let path = std::path::absolute(Path::new(".").join(&call.environment.root).join(call.text(0)));
    Ok(clean(&with_slashes(&path.map_err(CallError::new)?)).into())
}

fn expand_home(call: &Call, path: &str) -> Result<String, CallError> {
    let Some(rest) = path.strip_prefix('~') else { return Ok(path.into()) };
    if !rest.is_empty() && !rest.starts_with(['/', '\\']) {
        return Err(CallError::new("cannot expand user-specific home dir"));
    }
    let home = call.environment.home.as_ref().ok_or_else(|| CallError::new("there is no home directory"))?;
    Ok(clean(&format!("{}/{rest}", with_slashes(home))))
}

/// Where a path leads: `~` is the home directory, and the rest starts at the root.
pub(super) fn resolve(call: &Call, path: &str) -> Result<PathBuf, CallError> {
    Ok(call.environment.root.join(clean(&expand_home(call, path)?)))
}

pub(super) fn explain(error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::NotFound => "no file exists at this path".into(),
        _ => format!("failed to read the file: {error}"),
    }
}

/// The file that the first argument names.
pub(super) fn read(call: &Call) -> Result<Vec<u8>, CallError> {
    let path = resolve(call, call.text(0)).map_err(|error| CallError::argument(0, error.message))?;
    read_limited(&path).map_err(|error| CallError::argument(0, explain(&error)))
}

fn file_exists(call: &mut Call) -> Outcome {
    match resolve(call, call.text(0))?.metadata() {
        Ok(found) if found.is_file() => Ok(true.into()),
        Ok(found) if found.is_dir() => Err(CallError::new("this is a directory, not a file")),
        Ok(_) => Err(CallError::new("this is not a regular file")),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false.into()),
        Err(error) => Err(CallError::new(explain(&error))),
    }
}

fn file_set(call: &mut Call) -> Outcome {
    // The directory is a part of the pattern, so it may hold wildcards too.
    let base = clean(call.text(0));
    let pattern = clean(&format!("{base}/{}", call.text(1)));
    let parts: Vec<_> = pattern.split_terminator('/').map(Part::parse).collect::<Result<_, _>>()?;
    // Each entry is a path, and how many parts of the pattern it has matched.
    let mut open = vec![(PathBuf::from(if pattern.starts_with('/') { "/" } else { "." }), 0)];
    let mut found = Vec::new();
    let mut visited = 0;
    while let Some((path, matched)) = open.pop() {
        visited += 1;
        check_size(visited + open.len(), 0)?;
        let place = call.environment.root.join(&path);
        let names = || place.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
        match parts.get(matched) {
            None if place.is_file() => found.push(relative(&clean(&with_slashes(&path)), &base).into()),
            None => {}
            Some(Part::Name(name)) => open.push((path.join(name), matched + 1)),
            Some(Part::Pattern(pattern)) => {
                let matching = names().filter(|name| pattern.is_match(&name.to_string_lossy()));
                open.extend(matching.map(|name| (path.join(name), matched + 1)));
            }
            Some(Part::AnyDepth) => {
                let is_last_part = matched + 1 == parts.len();
                for name in names() {
                    open.push((path.join(&name), matched));
                    if is_last_part {
                        open.push((path.join(&name), matched + 1));
                    }
                }
                if place.is_dir() {
                    open.push((path.clone(), matched + 1));
                }
            }
        }
    }
    Ok(call.sequence(found))
}

/// The way from `base` to `path`, which are both clean.
fn relative(path: &str, base: &str) -> String {
    let is_name = |part: &&str| !matches!(*part, "" | ".");
    let path: Vec<_> = path.split('/').filter(is_name).collect();
    let base: Vec<_> = base.split('/').filter(is_name).collect();
    let shared = path.iter().zip(&base).take_while(|(a, b)| a == b).count();
    clean(&("../".repeat(base.len() - shared) + &path[shared..].join("/")))
}

fn bad_pattern() -> CallError {
    CallError::new("syntax error in the pattern")
}

/// What stands between two slashes of a pattern.
enum Part {
    Name(String),
    Pattern(Regex),
    AnyDepth,
}

impl Part {
    fn parse(text: &str) -> Result<Self, CallError> {
        if text == "**" {
            return Ok(Self::AnyDepth);
        }
        if !text.contains(['*', '?', '[', '{', '\\']) {
            return Ok(Self::Name(text.into()));
        }
        let mut pattern = String::from("(?s)^");
        let mut characters = text.chars();
        let mut in_class = false;
        let mut braces = 0;
        while let Some(character) = characters.next() {
            let literal = |character: char| format!("\\x{{{:x}}}", character as u32);
            match character {
                '\\' => pattern += &literal(characters.next().ok_or_else(bad_pattern)?),
                '*' if !in_class => pattern += ".*",
                '?' if !in_class => pattern.push('.'),
                '[' | ']' if in_class == (character == ']') => {
                    in_class = !in_class;
                    pattern.push(character);
                }
                '{' if !in_class => {
                    pattern += "(?:";
                    braces += 1;
                }
                ',' if !in_class && braces > 0 => pattern.push('|'),
                '}' if !in_class && braces > 0 => {
                    pattern.push(')');
                    braces -= 1;
                }
                '^' if pattern.ends_with('[') => pattern.push('^'),
                '-' if in_class => pattern.push('-'),
                _ => pattern += &literal(character),
            }
        }
        Regex::new(&(pattern + "$")).map(Self::Pattern).map_err(|_| bad_pattern())
    }
}
