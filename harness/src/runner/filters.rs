//! libtest's command line with any number of filters, of which libtest-mimic takes only one.

use libtest_mimic::{Arguments, Trial};

/// The options that take the next argument as their value.
const WITH_A_VALUE: [&str; 6] = ["--color", "--format", "--logfile", "--skip", "--test-threads", "-Z"];

/// This process's arguments, made to skip each of the `names` that they do not select.
pub(super) fn arguments_for<'a>(names: impl Iterator<Item = &'a String>) -> Arguments {
    let (options, filters) = split(std::env::args_os().map(|word| word.to_string_lossy().into_owned()));
    let arguments = Arguments::from_iter(options);
    let selects = |filter: Option<&String>, name: &String| {
        let with_filter = Arguments { filter: filter.cloned(), ..arguments.clone() };
        !with_filter.is_filtered_out(&Trial::test(name, || Ok(())).with_ignored_flag(true))
    };
    let is_selected = |name: &String| match filters[..] {
        [] => selects(None, name),
        _ => filters.iter().any(|filter| selects(Some(filter), name)),
    };
    let skip = names.filter(|name| !is_selected(name)).cloned().collect();
    Arguments { skip, exact: true, ..arguments }
}

/// Returns the program with its options, and the filters.
fn split(mut words: impl Iterator<Item = String>) -> (Vec<String>, Vec<String>) {
    let mut options = Vec::from_iter(words.next());
    let mut filters = Vec::new();
    while let Some(word) = words.next() {
        match word.as_str() {
            "--" => filters.extend(words.by_ref()),
            "--no-capture" => options.push("--nocapture".into()),
            option if WITH_A_VALUE.contains(&option) => {
                options.push(word);
                options.extend(words.next());
            }
            option if option.starts_with('-') => options.push(word),
            _ => filters.push(word),
        }
    }
    (options, filters)
}
