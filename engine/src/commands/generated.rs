//! The file that `-generate-config-out` names.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use tfacc_value::{Diagnostic, go_quote};

use crate::operation::Operation;
use crate::plan::{Inputs, Options, Query};
use crate::support::{Fallible, fail, lock};

const HEADING: &str = "# __generated__ by Terraform";

pub(super) fn refuse_existing_file(operation: &Operation, options: &Options) -> Fallible {
    if options.generated_file.as_ref().is_none_or(|file| !operation.root.join(file).exists()) {
        return Ok(());
    }
    let detail = "Terraform can only write generated config into a new file. Either choose a different target \
                  location or move all existing configuration out of the target file, delete it and try again.";
    fail("Target generated file already exists", detail)
}

/// Writes the blocks that a plan has made, even one that has failed on them.
pub(super) fn write_imported(operation: &Operation, file: &Path, inputs: &Inputs) -> Fallible {
    let mut blocks = String::new();
    for generated in lock(&inputs.generated).values() {
        let origin = generated.id.as_ref().map(|id| format!(" from {}", go_quote(id))).unwrap_or_default();
        blocks += &format!("\n{HEADING}{origin}\n{}\n", generated.text);
    }
    write(operation, file, &blocks)?;
    if !blocks.is_empty() {
        let detail = "Generating configuration during import is currently experimental, and the generated \
                      configuration format may change in future versions.";
        operation.report([Diagnostic::warning("Config generation is experimental", detail)]);
    }
    Ok(())
}

pub(super) fn write_found(operation: &Operation, file: &Path, query: &Query) -> Fallible {
    let mut blocks = String::new();
    for listing in query.lists.values().filter(|listing| !listing.found.is_empty()) {
        blocks += &format!("\n{HEADING}\n");
        for generated in listing.found.iter().filter_map(|found| found.generated.as_ref()) {
            blocks += &format!("{}\n\n{}\n\n", generated.resource, generated.import);
        }
        blocks.push('\n');
    }
    write(operation, file, &blocks)
}

fn write(operation: &Operation, file: &Path, blocks: &str) -> Fallible {
    if blocks.is_empty() {
        return Ok(());
    }
    let advice = "# Please review these resources and move them into your main configuration files.";
    let created = File::create_new(operation.root.join(file));
    if let Err(error) = created.and_then(|mut created| write!(created, "{HEADING}\n{advice}\n{blocks}")) {
        let detail = format!(
            "Terraform could not create the generated file ({}) in the target directory: {error}.",
            file.display()
        );
        return fail("Failed to create target generated file", detail);
    }
    Ok(())
}
