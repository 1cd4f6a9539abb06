//! Coverage as one page, which has no script and loads nothing.

use quick_xml::escape::escape;

use super::{Attributes, Coverage, HEADINGS, Types, rows, shares, untested};
use crate::support::text::counted;

const PAGE: &str = include_str!("page.html");

pub(crate) fn page(coverage: &Coverage) -> String {
    let mut body: String = coverage.providers.iter().map(|(name, types)| of_provider(name, types)).collect();
    if coverage.is_empty() {
        body += "<p>No test has used a resource.</p>\n";
    }
    PAGE.replace("<!-- providers -->\n", &body)
}

fn of_provider(name: &str, types: &Types) -> String {
    let untested = untested(types);
    let tested = types.len() - untested.len();
    let mut html = format!("<h2>{}</h2>\n", escape(name));
    html += &format!(
        "<p>Tests have created or imported {tested} of {}.</p>\n",
        counted(types.len(), "resource type")
    );
    if tested > 0 {
        let headings: String =
            HEADINGS.iter().map(|heading| format!("<th scope=\"col\">{heading}</th>")).collect();
        html += &format!("<table>\n<thead><tr><th scope=\"col\">attribute</th>{headings}</tr></thead>\n");
        html.extend(
            types.iter().filter(|(_, attributes)| !attributes.is_empty()).map(|(name, it)| of_type(name, it)),
        );
        html += "</table>\n";
    }
    if !untested.is_empty() {
        let items: String = untested.iter().map(|name| format!("<li>{}</li>\n", escape(*name))).collect();
        html += &format!("<h3>Types with no test</h3>\n<ul>\n{items}</ul>\n");
    }
    html
}

fn of_type(name: &str, attributes: &Attributes) -> String {
    let totals: String = shares(attributes).iter().map(|share| format!("<td>{share}</td>")).collect();
    let mut html =
        format!("<tbody>\n<tr class=\"type\"><th scope=\"rowgroup\">{}</th>{totals}</tr>\n", escape(name));
    for (name, deeds) in rows(attributes) {
        let class = if deeds.columns().contains(&Some(false)) { "gap" } else { "whole" };
        let cells: String = deeds.columns().into_iter().map(cell).collect();
        html += &format!("<tr class=\"{class}\"><th scope=\"row\">{}</th>{cells}</tr>\n", escape(name));
    }
    html + "</tbody>\n"
}

fn cell(deed: Option<bool>) -> &'static str {
    match deed {
        Some(true) => "<td class=\"yes\">yes</td>",
        Some(false) => "<td class=\"no\">no</td>",
        None => "<td></td>",
    }
}
