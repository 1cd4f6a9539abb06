//! JUnit XML, for CI servers.

use std::io;
use std::path::Path;

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::text::inert;
use super::{CaseReport, Report, Status};
use crate::support::files::write_with_folders;

pub(crate) fn write(report: &Report, path: &Path) -> Result<(), String> {
    write_with_folders(path, render(report).map_err(|error| error.to_string())?)
}

fn render(report: &Report) -> io::Result<Vec<u8>> {
    let mut xml = Writer::new_with_indent(Vec::new(), b' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    xml.create_element("testsuites").write_inner_content(|xml| write_suite(xml, report))?;
    Ok(xml.into_inner())
}

fn write_suite(xml: &mut Writer<Vec<u8>>, report: &Report) -> io::Result<()> {
    let tests = report.cases.len().to_string();
    let failures = report.count(Status::Failed).to_string();
    let skipped = report.count(Status::Skipped).to_string();
    // The schema requires `errors`. Whatever goes wrong in a case counts as its failure.
    let totals = [
        ("name", "tfacc"),
        ("tests", &tests),
        ("failures", &failures),
        ("errors", "0"),
        ("skipped", &skipped),
    ];
    xml.create_element("testsuite").with_attributes(totals).write_inner_content(|xml| {
        for case in &report.cases {
            write_case(xml, case)?;
        }
        Ok(())
    })?;
    Ok(())
}

fn write_case(xml: &mut Writer<Vec<u8>>, case: &CaseReport) -> io::Result<()> {
    let name = legal(&inert(&case.name));
    let class = case.go.as_ref().map_or(&case.engine, |test| &test.package);
    let class = legal(&inert(class));
    let time = format!("{:.3}", case.seconds);
    let attributes = [("name", &*name), ("classname", &class), ("time", &time)];
    let element = xml.create_element("testcase").with_attributes(attributes);
    element.write_inner_content(|xml| write_outcome(xml, case))?;
    Ok(())
}

fn write_outcome(xml: &mut Writer<Vec<u8>>, case: &CaseReport) -> io::Result<()> {
    let (tag, message) = match case.all_failures().next() {
        Some(failure) => ("failure", Some(&failure.summary)),
        None if case.status == Status::Skipped => ("skipped", case.reason.as_ref()),
        None => ("system-out", None),
    };
    let mut element = xml.create_element(tag);
    if let Some(message) = message {
        element = element.with_attribute(("message", &*legal(&inert(message))));
    }
    element.write_text_content(BytesText::new(&legal(&case.to_string())))?;
    Ok(())
}

/// XML has no way at all to write these two, not even escaped.
fn legal(text: &str) -> String {
    text.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
