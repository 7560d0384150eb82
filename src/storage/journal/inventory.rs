//! The table of the snapshots and clips that tilewatch wrote. Retention deletes no other file.
//!
//! A file is listed before it is made, and deleted before its row, so a crash leaves none unlisted.
//! Its row has no size until it is complete.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, OptionalExtension};

use super::database::Database;

pub const SNAPSHOTS: &str = "snapshots";
pub const CLIPS: &str = "clips";
pub const FOLDERS: [&str; 2] = [SNAPSHOTS, CLIPS];
/// What a file counts for at least, here and in the schema's triggers.
pub const BLOCK: u64 = 4096;

/// A complete file.
pub struct Listed {
    pub sequence: i64,
    /// Its path within the journal's folder.
    pub name: String,
    /// By the age clock.
    pub stored: i64,
    pub bytes: u64,
    /// A later clip of a long event.
    pub is_continuation: bool,
}

impl Listed {
    /// `None` if it has gone, or if what has its name now is no longer the file that was written.
    pub fn path(&self, dir: &Path) -> Option<PathBuf> {
        let path = path_of(dir, &self.name)?;
        let found = fs::symlink_metadata(&path).ok()?;
        (found.is_file() && found.len() == self.bytes).then_some(path)
    }
}

/// `None` for a name that leads out of the folders for evidence.
fn path_of(dir: &Path, name: &str) -> Option<PathBuf> {
    let (folder, file) = name.split_once('/')?;
    (FOLDERS.contains(&folder) && !file.contains('/')).then(|| dir.join(name))
}

/// Where a snapshot is written before it gets its name.
pub fn temporary(path: &Path) -> PathBuf {
    path.with_extension("part")
}

/// The bytes of all complete files, and of the continuations among them.
pub fn totals(connection: &Connection) -> rusqlite::Result<(u64, u64)> {
    let query = "SELECT evidence_bytes, continuation_bytes FROM retention";
    let (all, part): (i64, i64) =
        connection.prepare_cached(query)?.query_row([], |row| row.try_into())?;
    Ok((all.unsigned_abs(), part.unsigned_abs()))
}

/// The oldest complete file after the row `after`, if wanted among the continuations only.
pub fn next(
    connection: &Connection,
    after: i64,
    only_continuations: bool,
) -> rusqlite::Result<Option<Listed>> {
    let mut statement = connection.prepare_cached(&format!(
        "SELECT sequence, name, stored, bytes, continuation FROM evidence
         WHERE sequence > ? AND bytes IS NOT NULL {} ORDER BY sequence LIMIT 1",
        if only_continuations { "AND continuation" } else { "" }
    ))?;
    let found = statement.query_row([after], |row| {
        let (sequence, name, stored, bytes, is_continuation) = row.try_into()?;
        Ok(Listed { sequence, name, stored, bytes: i64::unsigned_abs(bytes), is_continuation })
    });
    found.optional()
}

/// The clips of `camera` from `first` on.
pub fn clips_from(
    connection: &Connection,
    camera: &str,
    first: &str,
) -> rusqlite::Result<Vec<String>> {
    let mut statement = connection.prepare(
        "SELECT name FROM evidence WHERE sequence >= (SELECT sequence FROM evidence WHERE name = ?)
         AND camera = ? AND name GLOB 'clips/*' ORDER BY sequence",
    )?;
    statement.query_map((first, camera), |row| row.get(0))?.collect()
}

impl Database {
    /// Lists a file as the newest. The row is on the disk when this returns.
    pub fn list(&self, name: &str, camera: &str, is_continuation: bool) -> rusqlite::Result<()> {
        let transaction = self.begin()?;
        transaction.prepare_cached("DELETE FROM evidence WHERE name = ?")?.execute([name])?;
        let row = (name, camera, self.clock.save(&transaction)?, is_continuation);
        let insert =
            "INSERT INTO evidence (name, camera, stored, continuation) VALUES (?, ?, ?, ?)";
        transaction.prepare_cached(insert)?.execute(row)?;
        transaction.commit()
    }

    pub fn is_listed(&self, name: &str) -> rusqlite::Result<bool> {
        self.connection.prepare_cached("SELECT 1 FROM evidence WHERE name = ?")?.exists([name])
    }

    pub fn is_incomplete(&self, name: &str) -> rusqlite::Result<bool> {
        let query = "SELECT 1 FROM evidence WHERE name = ? AND bytes IS NULL";
        self.connection.prepare(query)?.exists([name])
    }

    pub fn unlist(&self, name: &str) -> rusqlite::Result<()> {
        self.connection.execute("DELETE FROM evidence WHERE name = ?", [name]).map(drop)
    }

    /// Records the sizes of the files that nobody writes any more, also those left by a crash.
    pub fn record_sizes(&self, is_open: impl Fn(&Path) -> bool) -> rusqlite::Result<()> {
        let query = "SELECT sequence, name FROM evidence WHERE bytes IS NULL";
        let mut statement = self.connection.prepare_cached(query)?;
        let rows = statement.query_map([], |row| row.try_into())?;
        for (sequence, name) in rows.collect::<Result<Vec<(i64, String)>, _>>()? {
            let path = path_of(&self.dir, &name);
            if path.as_deref().is_some_and(&is_open) {
                continue;
            }
            // A file that cannot be looked at now is tried again later.
            let Ok(bytes) = path.map_or(Ok(None), |path| keep_if_usable(&path)) else { continue };
            self.write_without_sync(|connection| match bytes {
                Some(bytes) => connection
                    .prepare_cached("UPDATE evidence SET bytes = ? WHERE sequence = ?")?
                    .execute((bytes as i64, sequence)),
                None => connection.execute("DELETE FROM evidence WHERE sequence = ?", [sequence]),
            })?;
        }
        Ok(())
    }
}

/// Deletes half a snapshot, and a clip without a frame. Gives the size of a file that stays.
pub fn keep_if_usable(path: &Path) -> io::Result<Option<u64>> {
    let is_clip = path.extension().is_some_and(|ending| ending == "mp4");
    match fs::symlink_metadata(path) {
        Ok(found) if !found.is_file() => Ok(None),
        Ok(found) if is_clip && !has_frames(&File::open(path)?, found.len())? => {
            fs::remove_file(path).map(|()| None)
        }
        Ok(found) => Ok(Some(found.len())),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            if !is_clip {
                let _ = fs::remove_file(temporary(path));
            }
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

/// Whether an MP4 file has media data.
fn has_frames(file: &File, length: u64) -> io::Result<bool> {
    let (mut at, mut header) = (0, [0; 8]);
    while at + 8 < length {
        file.read_exact_at(&mut header, at)?;
        let [a, b, c, d, kind @ ..] = header;
        match u32::from_be_bytes([a, b, c, d]) {
            size if size != 8 && kind == *b"mdat" => return Ok(true),
            size @ 8.. => at += u64::from(size),
            _ => break,
        }
    }
    Ok(false)
}
