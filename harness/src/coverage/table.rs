//! Coverage for a terminal.

use super::{Coverage, HEADINGS, Types, rows, shares, untested};
use crate::support::text::{counted, listed};

pub(crate) fn lines(coverage: &Coverage) -> Vec<String> {
    if coverage.is_empty() {
        return vec!["coverage: no test has used a resource".into()];
    }
    coverage.providers.iter().flat_map(|(provider, types)| of_provider(provider, types)).collect()
}

fn of_provider(provider: &str, types: &Types) -> Vec<String> {
    let mut table = vec![(format!("coverage of {provider}"), HEADINGS.map(String::from))];
    for (type_name, attributes) in types.iter().filter(|(_, attributes)| !attributes.is_empty()) {
        table.push((type_name.clone(), shares(attributes).map(|share| share.to_string())));
        for (name, deeds) in rows(attributes) {
            table.push((format!("  {name}"), deeds.columns().map(|deed| word(deed).into())));
        }
    }
    let width = table.iter().map(|(title, _)| title.chars().count()).max().unwrap_or(0).min(u16::MAX.into());
    let mut lines = vec![String::new()];
    for (title, cells) in table {
        let cells: String = cells.iter().map(|cell| format!("{cell:>10}")).collect();
        lines.push(format!("{title:<width$}{cells}").trim_end().into());
    }
    let untested = untested(types);
    if !untested.is_empty() {
        lines.push(format!(
            "no test has created or imported {}: {}",
            counted(untested.len(), "type"),
            listed(untested)
        ));
    }
    lines
}

fn word(deed: Option<bool>) -> &'static str {
    match deed {
        Some(true) => "yes",
        Some(false) => "NO",
        None => "",
    }
}
