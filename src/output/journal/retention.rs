//! Keeps the journal's folder within its age and its size.
//!
//! When the folder is too large, the oldest snapshots and clips go first, as long as the records
//! take less than half of the room. Beyond that the oldest records go.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rusqlite::OptionalExtension;

use super::database::Database;
use super::{Fault, file, millis};
use crate::model::outputs::JournalSettings;

/// The start of 2020. A board without a battery counts from 1970 until it finds a time server.
/// What it stored until then ages from the moment that the clock is set.
const CLOCK_IS_SET: Duration = Duration::from_secs(1_577_836_800);
/// The most rows in one transaction, so that a new record never waits long.
const STEP: i64 = 2000;
/// Size never takes the newest rows, which destinations may be about to read.
const FEWEST: i64 = 100;
/// What SQLite's index of the log takes when the log is empty.
const SIDE_FILES: u64 = 32 << 10;

fn is_set(clock: SystemTime) -> bool {
    clock >= UNIX_EPOCH + CLOCK_IS_SET
}

fn oldest_kept(settings: &JournalSettings, now: SystemTime) -> SystemTime {
    now.checked_sub(settings.max_age).unwrap_or(UNIX_EPOCH)
}

pub fn database_bytes(dir: &Path) -> u64 {
    let sizes = ["", "-wal", "-shm"].map(|suffix| fs::metadata(file(dir, suffix)));
    sizes.iter().flatten().map(fs::Metadata::len).sum()
}

/// Deletes snapshots and clips, and gives the size of those that stay.
pub fn sweep_files(settings: &JournalSettings, now: SystemTime) -> u64 {
    let mut files = Vec::new();
    for folder in ["snapshots", "clips"] {
        list(&settings.dir.join(folder), &mut files);
    }
    for (modified, _, path) in &mut files {
        if is_set(now) && !is_set(*modified) {
            let _ = File::open(path).and_then(|file| file.set_modified(now));
            *modified = now;
        }
    }
    files.sort_unstable();
    let room = settings.max_bytes - database_bytes(&settings.dir).min(settings.max_bytes / 2);
    let mut bytes: u64 = files.iter().map(|(_, size, _)| size).sum();
    for (modified, size, path) in files {
        if bytes <= room && modified >= oldest_kept(settings, now) {
            break;
        }
        if fs::remove_file(path).is_ok() {
            bytes -= size;
        }
    }
    bytes
}

/// Links inside `folder` are neither followed nor deleted.
fn list(folder: &Path, files: &mut Vec<(SystemTime, u64, PathBuf)>) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        match entry.metadata() {
            Ok(found) if found.is_dir() => list(&entry.path(), files),
            Ok(found) if found.is_file() => {
                files.push((found.modified().unwrap_or(UNIX_EPOCH), found.len(), entry.path()));
            }
            _ => {}
        }
    }
}

/// Deletes some of the oldest records, if any must go, and gives the last row deleted.
pub fn prune_records(
    database: &Database,
    settings: &JournalSettings,
    file_bytes: u64,
    now: SystemTime,
) -> Result<Option<i64>, Fault> {
    let connection = &database.connection;
    let oldest = "SELECT sequence, time, (SELECT max(sequence) FROM records)
                  FROM records ORDER BY sequence LIMIT 1";
    let found = connection.query_row(oldest, [], |row| row.try_into()).optional()?;
    let Some((first, time, last)): Option<(i64, i64, i64)> = found else { return Ok(None) };
    let (last_of_step, cutoff) = (last.min(first + STEP), millis(oldest_kept(settings, now)));

    let room = settings.max_bytes - file_bytes.min(settings.max_bytes / 2);
    if database_bytes(&settings.dir) > room {
        database.checkpoint();
    }
    // Pages, and not the files: a reader can keep the log from being emptied.
    let pages = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
    let bytes: i64 = connection.query_row(pages, [], |row| row.get(0))?;
    let through = if bytes.unsigned_abs() + SIDE_FILES > room && last - first >= FEWEST {
        last_of_step.min(first + (last - first) / 10)
    } else if time < cutoff {
        let unset = "UPDATE records SET time = ? WHERE sequence <= ? AND time < ?";
        connection
            .execute(unset, (millis(now), last_of_step, millis(UNIX_EPOCH + CLOCK_IS_SET)))?;
        // Only ever the oldest rows go, so that those that stay are consecutive.
        let expired = "SELECT coalesce(min(sequence) - 1, ?1) FROM records
                       WHERE sequence <= ?1 AND time >= ?2";
        connection.query_row(expired, (last_of_step, cutoff), |row| row.get(0))?
    } else {
        return Ok(None);
    };
    if connection.execute("DELETE FROM records WHERE sequence <= ?", [through])? == 0 {
        return Ok(None);
    }
    // It frees one page for each row that is fetched. If it fails, the pages are used again.
    let _ = connection.pragma_query(None, "incremental_vacuum", |_| Ok(()));
    Ok(Some(through))
}
