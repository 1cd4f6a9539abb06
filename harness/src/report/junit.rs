//! JUnit XML, for CI servers.

use std::io;
use std::path::Path;

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::text::inert;
use super::{CaseReport, Report, Status};

pub(crate) fn write(report: &Report, path: &Path) -> Result<(), String> {
    let written = render(report).and_then(|xml| {
        path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        std::fs::write(path, xml)
    });
    written.map_err(|error| format!("cannot write {}: {error}", path.display()))
}

fn render(report: &Report) -> io::Result<Vec<u8>> {
    let count = |status| report.cases.iter().filter(|case| case.status == status).count().to_string();
    let (tests, failures, skipped) =
        (report.cases.len().to_string(), count(Status::Failed), count(Status::Skipped));
    let totals = [("name", "tfacc"), ("tests", &tests), ("failures", &failures), ("skipped", &skipped)];
    let mut xml = Writer::new_with_indent(Vec::new(), b' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    xml.create_element("testsuites").write_inner_content(|xml| {
        let suite = xml.create_element("testsuite").with_attributes(totals);
        suite
            .write_inner_content(|xml| report.cases.iter().try_for_each(|case| write_case(xml, case)))
            .map(drop)
    })?;
    Ok(xml.into_inner())
}

fn write_case(xml: &mut Writer<Vec<u8>>, case: &CaseReport) -> io::Result<()> {
    let (name, engine, time) =
        (legal(&inert(&case.name)), legal(&inert(&case.engine)), format!("{:.3}", case.seconds));
    let element = xml.create_element("testcase").with_attributes([
        ("name", &*name),
        ("classname", &engine),
        ("time", &time),
    ]);
    let (tag, message) = match case.all_failures().next() {
        Some(failure) => ("failure", Some(&failure.summary)),
        None if case.status == Status::Skipped => ("skipped", case.reason.as_ref()),
        None => ("system-out", None),
    };
    let (message, text) = (message.map(|message| legal(&inert(message))), legal(&case.to_string()));
    element.write_inner_content(|xml| {
        let attributes = message.as_deref().map(|message| ("message", message));
        xml.create_element(tag)
            .with_attributes(attributes)
            .write_text_content(BytesText::new(&text))
            .map(drop)
    })?;
    Ok(())
}

/// XML has no way at all to write these two, not even escaped.
fn legal(text: &str) -> String {
    text.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
