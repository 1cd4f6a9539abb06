//! The registry's names for platforms, and whether a binary was built for the one that it is given for.

use std::fmt;
use std::str::FromStr;

const SYSTEMS: [&str; 7] = ["linux", "darwin", "windows", "freebsd", "netbsd", "openbsd", "solaris"];

/// A processor, with the number that each format has for it.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Processor {
    name: &'static str,
    elf: u16,
    mach_o: Option<u32>,
    pe: Option<u16>,
}

const PROCESSORS: [Processor; 7] = [
    Processor { name: "amd64", elf: 62, mach_o: Some(0x0100_0007), pe: Some(0x8664) },
    Processor { name: "arm64", elf: 183, mach_o: Some(0x0100_000c), pe: Some(0xaa64) },
    Processor { name: "386", elf: 3, mach_o: None, pe: Some(0x14c) },
    Processor { name: "arm", elf: 40, mach_o: None, pe: Some(0x1c4) },
    Processor { name: "ppc64le", elf: 21, mach_o: None, pe: None },
    Processor { name: "riscv64", elf: 243, mach_o: None, pe: None },
    // Its header is big-endian, and the number is read as little-endian.
    Processor { name: "s390x", elf: 22_u16.swap_bytes(), mach_o: None, pe: None },
];

/// A system and a processor, such as `linux_amd64`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Platform {
    system: &'static str,
    processor: Processor,
}

impl FromStr for Platform {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (system, processor) = text.split_once('_').unwrap_or_default();
        let system = SYSTEMS.into_iter().find(|known| *known == system);
        let processor = PROCESSORS.into_iter().find(|known| known.name == processor);
        let (Some(system), Some(processor)) = (system, processor) else {
            let processors = PROCESSORS.map(|processor| processor.name).join(", ");
            return Err(format!(
                "{text:?} is no platform: join one of {} by _ to one of {processors}",
                SYSTEMS.join(", ")
            ));
        };
        Ok(Self { system, processor })
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}", self.system, self.processor.name)
    }
}

impl Platform {
    pub fn program_ending(self) -> &'static str {
        if self.system == "windows" { ".exe" } else { "" }
    }

    /// Judges by the format and the processor. A header does not tell Linux from the BSDs.
    pub fn can_run(self, program: &[u8]) -> bool {
        let processor = self.processor;
        match (self.system, program) {
            ("windows", [b'M', b'Z', ..]) => processor.pe.is_some() && pe_machine(program) == processor.pe,
            ("windows", _) => false,
            (_, [b'#', b'!', ..]) => true,
            ("darwin", [0xcf, 0xfa, 0xed, 0xfe, a, b, c, d, ..]) => {
                Some(u32::from_le_bytes([*a, *b, *c, *d])) == processor.mach_o
            }
            // A universal binary.
            ("darwin", [0xca, 0xfe, 0xba, 0xbe, ..]) => processor.mach_o.is_some(),
            ("darwin", _) => false,
            (_, [0x7f, b'E', b'L', b'F', ..]) => {
                bytes_at(program, 18).map(u16::from_le_bytes) == Some(processor.elf)
            }
            _ => false,
        }
    }
}

fn pe_machine(program: &[u8]) -> Option<u16> {
    let header = usize::try_from(u32::from_le_bytes(bytes_at(program, 0x3c)?)).ok()?;
    match bytes_at(program, header)? {
        [b'P', b'E', 0, 0, low, high] => Some(u16::from_le_bytes([low, high])),
        _ => None,
    }
}

fn bytes_at<const N: usize>(program: &[u8], offset: usize) -> Option<[u8; N]> {
    program.get(offset..)?.first_chunk().copied()
}
