//! Owners, permissions and links.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

pub(crate) fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| found.is_file() && found.mode() & 0o111 != 0)
}

/// Who can have written a folder.
pub(crate) enum Ownership {
    /// Only this user.
    Private,
    /// It is this user's, but others can write it, or it is a link.
    Open,
    Foreign,
    Gone,
}

pub(crate) fn ownership(folder: &Path) -> Ownership {
    match folder.symlink_metadata() {
        Err(_) => Ownership::Gone,
        Ok(found) if found.uid() != rustix::process::geteuid().as_raw() => Ownership::Foreign,
        Ok(found) if found.is_dir() && found.mode() & 0o022 == 0 => Ownership::Private,
        Ok(_) => Ownership::Open,
    }
}

/// Those of a folder that only this user may enter.
pub(crate) fn private_permissions() -> Permissions {
    Permissions::from_mode(0o700)
}

/// Those of an ordinary file, before the user's mask.
#[cfg(feature = "record")]
pub(crate) fn shared_permissions() -> Permissions {
    Permissions::from_mode(0o666)
}

/// Opens a file for appending. If it is new, only this user may read it.
pub(crate) fn append_privately(path: &Path) -> io::Result<File> {
    OpenOptions::new().append(true).create(true).mode(0o600).open(path)
}

/// Makes `link` lead to `target`, in place of whatever it was.
pub(crate) fn link_to(target: &Path, link: &Path) -> io::Result<()> {
    let _ = fs::remove_file(link);
    std::os::unix::fs::symlink(target, link)
}
