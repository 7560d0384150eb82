//! The file system under the journal: its free space, and whether it is still mounted.

use std::fs::{self, DirBuilder};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

/// A database step, its log and a checkpoint fit in the least of these.
const RESERVE: (u64, u64) = (512 << 10, 4 << 20);
const RESERVED_INODES: u64 = 16;

#[derive(Clone, Copy, Debug)]
pub struct Space {
    pub device: u64,
    pub free: u64,
    /// What snapshots and clips leave free for the database.
    pub reserve: u64,
}

impl Space {
    pub fn of(folder: &Path) -> io::Result<Self> {
        let found = rustix::fs::statvfs(folder)?;
        let size = found.f_blocks.saturating_mul(found.f_frsize);
        let reserve = (size / 16).clamp(RESERVE.0, RESERVE.1);
        let mut free = found.f_bavail.saturating_mul(found.f_frsize);
        if size == 0 {
            // It has no limit, or does not tell it.
            free = u64::MAX / 2;
        } else if found.f_files > 0 && found.f_favail < RESERVED_INODES {
            // Deleting any file gives an inode back.
            free = free.min(RESERVE.0 - 1);
        }
        Ok(Self { device: device(folder)?, free, reserve })
    }

    /// How much must be deleted before `bytes` can be written.
    pub fn shortage(&self, bytes: u64) -> u64 {
        (self.reserve + bytes).saturating_sub(self.free)
    }

    /// The same, but the least reserve will do if the full one would cost most of the evidence.
    pub fn shortage_with(&self, bytes: u64, evidence_bytes: u64) -> u64 {
        match self.shortage(bytes) {
            shortage if shortage <= evidence_bytes / 2 => shortage,
            _ => (RESERVE.0 + bytes).saturating_sub(self.free),
        }
    }
}

pub fn device(path: &Path) -> io::Result<u64> {
    Ok(fs::metadata(path)?.dev())
}

/// Makes no parent: one that is missing may be on a disk that is not mounted.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    match DirBuilder::new().mode(0o700).create(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        result => result,
    }
}

/// Where the file system that holds `folder` is mounted.
pub fn mount_point(folder: &Path) -> Option<PathBuf> {
    folder.canonicalize().ok()?.ancestors().find(|it| is_mount_point(it)).map(Path::to_owned)
}

pub fn is_mount_point(path: &Path) -> bool {
    path.parent().is_none_or(|parent| device(path).is_ok_and(|it| device(parent).ok() != Some(it)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn little_evidence_is_not_deleted_for_a_reserve_that_it_cannot_give() {
        let space = |free| Space { device: 0, free, reserve: 4 << 20 };
        assert_eq!(space(1 << 20).shortage_with(1000, 100 << 20), (3 << 20) + 1000);
        assert_eq!(space(1 << 20).shortage_with(1000, 2 << 20), 0);
        assert_eq!(space(512 << 10).shortage_with(1000, 2 << 20), 1000);
    }
}
