//! Compares the folder of pages with what it should hold. Only what tfacc wrote is ever changed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use sha2::{Digest, Sha256};

use super::pages::{Kind, MARK, Page};
use super::{entries, normalised};

/// Between these lines, a hand-written page has its schema kept up to date.
const BEGIN: &str = "<!-- begin tfacc schema -->";
const END: &str = "<!-- end tfacc schema -->";

/// The endings that the registry takes for a page, the longer before the shorter.
const ENDINGS: [&str; 4] = [".html.markdown", ".html.md", ".markdown", ".md"];

pub enum Change {
    Create(String),
    Update(String),
    Remove,
}

#[derive(Default)]
pub struct Survey {
    pub changes: BTreeMap<PathBuf, Change>,
    /// The pages of which no part is ours.
    pub hand_written: Vec<PathBuf>,
    /// The pages that have our mark and are left over, but may hold an author's work.
    pub edited: Vec<PathBuf>,
}

/// A page in the folder.
struct Found {
    file: PathBuf,
    /// The file without its ending.
    stem: PathBuf,
    bytes: Vec<u8>,
}

impl Found {
    fn text(&self) -> String {
        normalised(&String::from_utf8_lossy(&self.bytes))
    }

    fn is_generated(&self) -> bool {
        self.text().lines().nth(1).is_some_and(|line| line.starts_with(MARK))
    }

    fn is_unedited(&self) -> bool {
        let text = self.text();
        text.lines().nth(1).is_some_and(|mark| with_checksum(&text.replacen(mark, MARK, 1)) == text)
    }

    /// Whether the registry would show it for `page`, whose own file is `file`.
    fn stands_for(&self, page: &Page, file: &Path) -> bool {
        let by_full_name = page.kind != Kind::Provider && self.stem == file.with_file_name(&page.name);
        by_full_name || self.stem == file.with_extension("")
    }
}

/// A page with the checksum of its text after its mark.
fn with_checksum(text: &str) -> String {
    let checksum: String = Sha256::digest(text).iter().take(6).map(|byte| format!("{byte:02x}")).collect();
    text.replacen(MARK, &format!("{MARK} ({checksum})"), 1)
}

pub fn survey(root: &Path, pages: &[Page]) -> Result<Survey, String> {
    let (mut generated, mut others): (Vec<_>, Vec<_>) =
        existing(root)?.into_iter().partition(Found::is_generated);
    let mut survey = Survey::default();
    for page in pages {
        let file = root.join(&page.file);
        let authors: Vec<_> = others.extract_if(.., |found| found.stands_for(page, &file)).collect();
        if authors.is_empty() {
            let text = with_checksum(&page.text);
            let change = match generated.extract_if(.., |found| found.file == file).next() {
                Some(found) if found.text() == text => continue,
                Some(_) => Change::Update(text),
                // A file system may ignore case, and a link may lead nowhere.
                None if file.symlink_metadata().is_ok() => {
                    return Err(format!("{} is in the way of the page of {}", file.display(), page.name));
                }
                None => Change::Create(text),
            };
            survey.changes.insert(file, change);
        }
        for found in authors {
            match with_reference(&found, &page.reference)? {
                None => survey.hand_written.push(found.file),
                Some(text) if normalised(&text) == found.text() => {}
                Some(text) => drop(survey.changes.insert(found.file, Change::Update(text))),
            }
        }
    }
    for found in generated {
        if found.is_unedited() {
            survey.changes.insert(found.file, Change::Remove);
        } else {
            survey.edited.push(found.file);
        }
    }
    survey.hand_written.extend(others.into_iter().map(|found| found.file));
    Ok(survey)
}

/// The index and the pages in the folders of each kind. Guides are not looked at.
fn existing(root: &Path) -> Result<Vec<Found>, String> {
    let mut files = entries(root)?;
    files.retain(|file| stem_of(file) == Some(root.join("index")));
    for kind in Kind::IN_FOLDERS {
        files.extend(entries(&root.join(kind.folder()))?);
    }
    let mut pages = Vec::new();
    for file in files {
        let Some(stem) = stem_of(&file).filter(|_| file.is_file()) else { continue };
        let bytes = fs::read(&file).map_err(|error| format!("cannot read {}: {error}", file.display()))?;
        pages.push(Found { file, stem, bytes });
    }
    Ok(pages)
}

fn stem_of(file: &Path) -> Option<PathBuf> {
    let name = file.file_name()?.to_str()?;
    ENDINGS.iter().find_map(|ending| name.strip_suffix(ending)).map(|stem| file.with_file_name(stem))
}

/// A hand-written page with `reference` between its marks, and every other byte as it was. None if it has no marks.
fn with_reference(found: &Found, reference: &str) -> Result<Option<String>, String> {
    let file = found.file.display();
    let marks = [BEGIN, END].map(|mark| found.text().matches(mark).count());
    if marks == [0, 0] {
        return Ok(None);
    }
    let text = str::from_utf8(&found.bytes).map_err(|error| format!("cannot read {file}: {error}"))?;
    let around = text.split_once(BEGIN).and_then(|(before, rest)| Some((before, rest.split_once(END)?.1)));
    let (Some((before, after)), [1, 1]) = (around, marks) else {
        return Err(format!("{file} must have {BEGIN} once, and after it {END} once"));
    };
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let between = format!("\n{reference}\n").replace('\n', newline);
    Ok(Some(format!("{before}{BEGIN}{between}{END}{after}")))
}

impl Change {
    pub fn apply_to(&self, file: &Path) -> Result<(), String> {
        let outcome = match self {
            Self::Create(text) => crate::output::write_file(file, text),
            Self::Update(text) => replace(file, text),
            Self::Remove => fs::remove_file(file),
        };
        outcome.map_err(|error| format!("cannot change {}: {error}", file.display()))
    }
}

/// In one step, so that a full disk cannot cost a page its hand-written part.
fn replace(file: &Path, text: &str) -> io::Result<()> {
    let file = file.canonicalize()?;
    let draft = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(&file))?;
    fs::write(&draft, text)?;
    fs::set_permissions(&draft, file.metadata()?.permissions())?;
    draft.persist(file)?;
    Ok(())
}
