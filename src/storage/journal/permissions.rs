//! Keeps the journal and its evidence from other users. Users' own files, and the folders that
//! hold any, keep their modes.

use std::collections::HashSet;
use std::fs::{self, File, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

use rusqlite::Connection;

use super::inventory::{self, FOLDERS};
use super::{FILE_NAME, file};

const GROUP_AND_OTHERS: u32 = 0o077;

/// Fails if anything has that name.
pub fn create_private_file(path: &Path) -> io::Result<File> {
    OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)
}

/// Says whether others could read the database until now.
pub fn restrict_database(dir: &Path) -> bool {
    // SQLite follows a link to the database, and keeps its other two files beside the target.
    let Ok(database) = file(dir, "").canonicalize() else { return false };
    let named = |suffix| {
        let mut path = database.clone();
        path.as_mut_os_string().push(suffix);
        path
    };
    ["-wal", "-shm", ""].map(|suffix| restrict(&named(suffix))).contains(&true)
}

/// Restricts every listed file, and each folder that holds nothing else. It walks them all.
pub fn restrict_evidence(dir: &Path, connection: &Connection) -> rusqlite::Result<()> {
    let (mut ours, mut after) = (HashSet::new(), 0);
    while let Some(listed) = inventory::next(connection, after, false)? {
        after = listed.sequence;
        ours.extend(listed.path(dir));
    }
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    ours.extend(entries.filter(|it| is_database(&it.file_name())).map(|it| it.path()));
    for path in &ours {
        restrict(path);
    }
    for folder in FOLDERS.map(|name| dir.join(name)).into_iter().chain([dir.to_owned()]) {
        let is_ours =
            |entry: io::Result<fs::DirEntry>| entry.is_ok_and(|it| ours.contains(&it.path()));
        if fs::read_dir(&folder).is_ok_and(|mut entries| entries.all(is_ours)) {
            restrict(folder.canonicalize().as_ref().unwrap_or(&folder));
            ours.insert(folder);
        }
    }
    Ok(())
}

fn is_database(name: &std::ffi::OsStr) -> bool {
    let name = name.to_string_lossy();
    let suffix = name.strip_prefix(FILE_NAME);
    suffix.is_some_and(|it| matches!(it, "" | "-wal" | "-shm") || it.starts_with(".damaged-"))
}

/// Says whether the mode has changed. A file system such as FAT has none to change. A link's
/// target, a device and a pipe are not ours, whatever their names.
fn restrict(path: &Path) -> bool {
    let found = || fs::symlink_metadata(path).ok().filter(|it| it.is_file() || it.is_dir());
    let mode = || found().map(|it| it.permissions().mode());
    let Some(before) = mode().filter(|mode| mode & GROUP_AND_OTHERS != 0) else { return false };
    let _ = fs::set_permissions(path, Permissions::from_mode(before & !GROUP_AND_OTHERS));
    mode() != Some(before)
}
