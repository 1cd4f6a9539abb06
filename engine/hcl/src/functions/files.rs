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
        of_path("file", |call| read_text(call).map(Value::from)),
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
    let expanded = expand_home(call, path)
        .map_err(|error| CallError::new(format_args!("failed to expand ~: {}", error.message)))?;
    Ok(call.environment.root.join(clean(&expanded)))
}

/// Why the file that the first argument names could not be read.
pub(super) fn explain(call: &Call, error: &io::Error) -> String {
    let path = clean(call.text(0));
    match error.kind() {
        io::ErrorKind::NotFound => format!("open {path}: no such file or directory"),
        io::ErrorKind::PermissionDenied => format!("open {path}: permission denied"),
        _ => format!("read {path}: {error}"),
    }
}

/// An error whose `message` is made from the quoted first argument, or from a stand-in if that is sensitive.
fn about_path(call: &Call, message: impl Fn(&str) -> String) -> CallError {
    CallError::new(message(&format!("{:?}", call.text(0)))).or_if_sensitive(message("(sensitive value)"))
}

/// The file that the first argument names.
fn read(call: &Call) -> Result<Vec<u8>, CallError> {
    let path = resolve(call, call.text(0)).map_err(|error| error.at(0))?;
    let absent = |path: &str| {
        format!(
            "no file exists at {path}; this function works only with files that are distributed as part of \
             the configuration source code, so if this file will be created by a resource in this \
             configuration you must instead obtain this result from an attribute of that resource"
        )
    };
    read_limited(&path).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => about_path(call, absent).at(0),
        _ => CallError::quoting(format_args!("failed to read file: {}", explain(call, &error))).at(0),
    })
}

pub(super) fn read_text(call: &Call) -> Result<String, CallError> {
    let not_text = |path: &str| {
        format!(
            "contents of {path} are not valid UTF-8; use the filebase64 function to obtain the Base64 \
             encoded contents or the other file functions (e.g. filemd5, filesha256) to obtain file \
             hashing results instead"
        )
    };
    String::from_utf8(read(call)?).map_err(|_| about_path(call, not_text))
}

fn file_exists(call: &mut Call) -> Outcome {
    match resolve(call, call.text(0))?.metadata() {
        Ok(found) if found.is_file() => Ok(true.into()),
        Ok(found) if found.is_dir() => {
            Err(about_path(call, |path| format!("{path} is a directory, not a file")))
        }
        Ok(_) => Err(about_path(call, |path| format!("{path} is not a regular file"))),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false.into()),
        Err(_) => Err(about_path(call, |path| format!("failed to stat {path}"))),
    }
}

fn file_set(call: &mut Call) -> Outcome {
    // The directory is a part of the pattern, so it may hold wildcards too.
    let base = clean(call.text(0));
    let pattern = clean(&format!("{base}/{}", call.text(1)));
    let Some(parts) = pattern.split_terminator('/').map(Part::parse).collect::<Option<Vec<_>>>() else {
        let message = format!("failed to glob pattern {pattern:?}: syntax error in pattern");
        return Err(CallError::quoting(message));
    };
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

/// What stands between two slashes of a pattern.
enum Part {
    Name(String),
    Pattern(Regex),
    AnyDepth,
}

impl Part {
    fn parse(text: &str) -> Option<Self> {
        if text == "**" {
            return Some(Self::AnyDepth);
        }
        if !text.contains(['*', '?', '[', '{', '\\']) {
            return Some(Self::Name(text.into()));
        }
        let mut pattern = String::from("(?s)^");
        let mut characters = text.chars();
        let mut in_class = false;
        let mut braces = 0;
        while let Some(character) = characters.next() {
            let literal = |character: char| format!("\\x{{{:x}}}", character as u32);
            match character {
                '\\' => pattern += &literal(characters.next()?),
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
        Regex::new(&(pattern + "$")).map(Self::Pattern).ok()
    }
}
