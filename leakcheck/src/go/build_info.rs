//! What Go's linker notes in a program's file about how it was built.

use std::io::Read;

use super::elf::Executable;
use super::memory::{self, Memory, varint, word_in};

const MARK: &[u8] = b"\xff Go buildinf:";
/// The mark is aligned so in memory, and a segment keeps its alignment in the file.
const ALIGNMENT: usize = 16;
const FLAGS: usize = 15;
/// From Go 1.18 the texts follow the header. Before, the header points to them.
const TEXTS_FOLLOW: u8 = 0b10;
const MODULES_POINTER: usize = 24;
const HEADER_BYTES: usize = 32;
/// The main module comes ahead of the long list of dependencies.
const BYTES_READ: usize = 1024;

#[derive(Debug)]
pub(super) struct BuildInfo {
    /// The main module's path. A program that was built outside a module has none.
    pub module: Option<String>,
}

impl BuildInfo {
    /// Call it before the executable is relocated.
    pub fn find(file: &impl Memory, executable: &Executable) -> Option<Self> {
        let offset = executable.data().find_map(|segment| {
            let start = segment.offset - segment.offset % ALIGNMENT as u64;
            memory::blocks(file, start, segment.size_in_file, 0).find_map(|(offset, block)| {
                let index = block.chunks(ALIGNMENT).position(|chunk| chunk.starts_with(MARK))?;
                offset.checked_add((index * ALIGNMENT) as u64)
            })
        })?;
        let modules = list_of_modules(file, executable, offset).unwrap_or_default();
        Some(Self { module: main_module(&String::from_utf8_lossy(&modules)) })
    }

    /// Searches a whole file of any format, such as Mach-O. It finds what Go 1.18 and later write.
    pub fn search(mut file: impl Read) -> Option<Self> {
        const BLOCK: u64 = 1 << 20;
        let mut block = Vec::new();
        loop {
            let is_last = file.by_ref().take(BLOCK).read_to_end(&mut block).ok()? < BLOCK as usize;
            // What begins near the end of a block is looked at with the next.
            let searched = if is_last { block.len() } else { block.len() - BYTES_READ };
            let mut starts =
                (0..searched).step_by(ALIGNMENT).filter(|&start| block[start..].starts_with(MARK));
            // A program that reads Go programs holds the mark too, but no version after it.
            let found = starts
                .find_map(|start| texts_after(&block[start..]).filter(|(version, _)| is_go_version(version)));
            if let Some((_, modules)) = found {
                let modules = String::from_utf8_lossy(&modules[..modules.len().min(BYTES_READ)]);
                return Some(Self { module: main_module(&modules) });
            }
            if is_last {
                return None;
            }
            block.drain(..searched);
        }
    }
}

/// The start of the list that `go version -m` prints.
fn list_of_modules(file: &impl Memory, executable: &Executable, offset: u64) -> Option<Vec<u8>> {
    let info = file.some_bytes(offset, BYTES_READ)?;
    if info.get(FLAGS)? & TEXTS_FOLLOW == 0 {
        let string = executable.offset_of(word_in(&info, MODULES_POINTER)?)?;
        return file.some_bytes(executable.offset_of(file.word(string)?)?, BYTES_READ);
    }
    texts_after(&info).map(|(_, modules)| modules.into())
}

/// The version of Go, and what follows it.
fn texts_after(header: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut texts = header.get(HEADER_BYTES..)?;
    let version_length = varint(&mut texts)?;
    texts.split_at_checked(version_length as usize)
}

fn is_go_version(text: &[u8]) -> bool {
    text.starts_with(b"go1") || text.starts_with(b"devel")
}

fn main_module(modules: &str) -> Option<String> {
    let (_, line) = modules.split_once("\nmod\t")?;
    let (path, _version) = line.split_once('\t')?;
    // That is the name which some releases of Go give to a list of files.
    (path != "command-line-arguments").then(|| path.into())
}
