//! What Go's linker notes in a program's file about how it was built.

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
}

/// The start of the list that `go version -m` prints.
fn list_of_modules(file: &impl Memory, executable: &Executable, offset: u64) -> Option<Vec<u8>> {
    let info = file.some_bytes(offset, BYTES_READ)?;
    if info.get(FLAGS)? & TEXTS_FOLLOW == 0 {
        let string = executable.offset_of(word_in(&info, MODULES_POINTER)?)?;
        return file.some_bytes(executable.offset_of(file.word(string)?)?, BYTES_READ);
    }
    let mut texts = info.get(HEADER_BYTES..)?;
    let version_length = varint(&mut texts)?;
    texts.get(version_length as usize..).map(Vec::from)
}

fn main_module(modules: &str) -> Option<String> {
    let (_, line) = modules.split_once("\nmod\t")?;
    let (path, _version) = line.split_once('\t')?;
    // That is the name which some releases of Go give to a list of files.
    (path != "command-line-arguments").then(|| path.into())
}
