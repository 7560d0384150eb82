//! Replaces a config file in one step, so that a power cut leaves the old text or the new.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

use crate::config;

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// The file behind any links, if it and its folder may be written.
pub fn writable(path: &Path) -> io::Result<PathBuf> {
    let file = fs::canonicalize(path)?;
    let metadata = fs::metadata(&file)?;
    // Root may write anything, but a file that was made read-only is meant to stay as it is.
    if metadata.permissions().readonly() || !metadata.is_file() {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    access(&file, Access::WRITE_OK)?;
    access(folder(&file), Access::WRITE_OK)?;
    Ok(file)
}

/// Returns false, and changes nothing, if the file no longer holds `old`.
pub fn replace(path: &Path, old: &str, new: &str) -> io::Result<bool> {
    let file = writable(path)?;
    let metadata = fs::metadata(&file)?;
    // It is made for its owner only, so the passwords in it are at no time open to others.
    let mut fresh = tempfile::Builder::new().prefix(".tilewatch-").tempfile_in(folder(&file))?;
    if fs::read(&file)?.starts_with(BYTE_ORDER_MARK) {
        fresh.write_all(BYTE_ORDER_MARK)?;
    }
    fresh.write_all(new.as_bytes())?;
    // Only root can give a file away, while any member of its group can keep that.
    let _ = fchown(&fresh, None, Some(metadata.gid()));
    let _ = fchown(&fresh, Some(metadata.uid()), None);
    fresh.as_file().set_permissions(metadata.permissions())?;
    fresh.as_file().sync_all()?;
    // Syncing can take seconds on an SD card, so this look comes after it.
    if config::read_text(&file).ok().as_deref() != Some(old) {
        return Ok(false);
    }
    fresh.persist(&file)?;
    // The new text is in place by now, whether or not the file system can sync a folder.
    let _ = File::open(folder(&file)).and_then(|folder| folder.sync_all());
    Ok(true)
}

fn folder(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}
