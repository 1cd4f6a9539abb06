//! A process's open descriptors.

use std::collections::BTreeSet;
use std::io;

use super::fresh::Descriptor;

/// Reads each link from the open folder, since finding that anew for each takes as long as the reading.
#[cfg(all(target_os = "linux", feature = "os"))]
pub(super) fn descriptors(pid: u32) -> io::Result<BTreeSet<Descriptor>> {
    use std::mem::MaybeUninit;
    use std::os::fd::AsRawFd;

    use rustix::fs::{Mode, OFlags, RawDir, open, readlinkat};
    use rustix::io::Errno;

    let folder = open(format!("/proc/{pid}/fd"), OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
    let own = (pid == std::process::id()).then_some(folder.as_raw_fd());
    let (mut descriptors, mut buffer) = (BTreeSet::new(), [MaybeUninit::uninit(); 4096]);
    let mut entries = RawDir::new(&folder, &mut buffer);
    while let Some(entry) = entries.next() {
        let entry = entry?;
        let number = entry.file_name().to_str().ok().and_then(|name| name.parse().ok());
        let Some(number) = number.filter(|number| Some(*number) != own) else { continue };
        match readlinkat(&folder, entry.file_name(), Vec::new()) {
            Ok(target) => {
                // A file that is removed while open is still the same file.
                let target = target.to_string_lossy().trim_end_matches(" (deleted)").to_owned();
                descriptors.insert(Descriptor { number, target });
            }
            Err(error @ (Errno::ACCESS | Errno::PERM)) => return Err(error.into()),
            Err(_closed_since) => {}
        }
    }
    Ok(descriptors)
}

#[cfg(not(all(target_os = "linux", feature = "os")))]
pub(super) fn descriptors(_: u32) -> io::Result<BTreeSet<Descriptor>> {
    Err(io::ErrorKind::Unsupported.into())
}
