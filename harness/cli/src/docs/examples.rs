//! The author's examples, in the folders where terraform-plugin-docs looks for them.

use std::fs;
use std::path::{Path, PathBuf};

use super::pages::{Kind, Page};
use super::{entries, normalised};

pub struct Examples(PathBuf);

impl Examples {
    /// Only the default folder may be absent.
    pub fn at(given: Option<PathBuf>) -> Result<Self, String> {
        match given {
            Some(folder) if !folder.is_dir() => Err(format!("{} is no folder of examples", folder.display())),
            Some(folder) => Ok(Self(folder)),
            None => Ok(Self("examples".into())),
        }
    }

    fn folder_of(&self, kind: Kind, name: &str) -> PathBuf {
        match kind {
            Kind::Provider => self.0.join("provider"),
            _ => self.0.join(kind.folder()).join(name),
        }
    }

    /// The code blocks of a page's "Example Usage".
    pub fn usage(&self, kind: Kind, name: &str) -> Result<Vec<String>, String> {
        let (start, end) = kind.example_files();
        let mut blocks = Vec::new();
        for file in entries(&self.folder_of(kind, name))? {
            let file_name = file.file_name().unwrap_or_default().to_string_lossy();
            if file_name.starts_with(start) && file_name.ends_with(end) {
                blocks.push(code_block("terraform", &file)?);
            }
        }
        Ok(blocks)
    }

    /// The code block of one file among a resource's examples, if it has that file.
    pub fn of_resource(&self, name: &str, file: &str, language: &str) -> Result<Option<String>, String> {
        let file = self.folder_of(Kind::Resource, name).join(file);
        file.is_file().then(|| code_block(language, &file)).transpose()
    }

    /// The folders that are named after nothing in the provider.
    pub fn unused(&self, pages: &[Page]) -> Result<Vec<PathBuf>, String> {
        let mut folders = Vec::new();
        for kind in Kind::IN_FOLDERS {
            folders.extend(entries(&self.0.join(kind.folder()))?);
        }
        let used: Vec<_> = pages.iter().map(|page| self.folder_of(page.kind, &page.name)).collect();
        folders.retain(|folder| folder.is_dir() && !used.contains(folder));
        Ok(folders)
    }
}

fn code_block(language: &str, file: &Path) -> Result<String, String> {
    let text =
        fs::read_to_string(file).map_err(|error| format!("cannot read {}: {error}", file.display()))?;
    let code = normalised(&text);
    // An example may hold a fence of its own, in a comment or a heredoc.
    let mut fence = "```".to_owned();
    while code.contains(&fence) {
        fence.push('`');
    }
    Ok(format!("{fence}{language}\n{}\n{fence}", code.trim_start_matches('\n').trim_end()))
}
