//! Keeps the journal's folder within its age and its size, and a reserve free on its disk.
//!
//! The order is that of the rows, and age is read from the [age clock](super::clock). When the folder
//! is too large, the oldest snapshots and clips go first, as long as the records take less than
//! half of the room. Beyond that the oldest records go: first `value` records, which never take more
//! than a quarter of the room, and only then the others.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use rusqlite::OptionalExtension;

use super::database::Database;
use super::disk::{self, Space};
use super::inventory::{self, BLOCK, FOLDERS};
use super::{Fault, file};

/// The most rows, and the most files, in one step, so that a new record never waits long.
const STEP: i64 = 2000;
const FILES_STEP: usize = 200;
/// Size never takes the newest rows, which destinations may be about to read.
const FEWEST: i64 = 100;
/// The same for `value` records, which must leave most of those rows to the others.
const FEWEST_VALUES: i64 = 10;
/// The room is this many times what `value` records may take.
const VALUES_IN_ROOM: u64 = 4;
/// What SQLite's index of the log takes when the log is empty.
const SIDE_FILES: u64 = 32 << 10;
/// A full disk takes records only from a database of this many times the reserve. A smaller one
/// is not what has filled it.
const LARGE_DATABASE: u64 = 4;

pub fn database_bytes(dir: &Path) -> u64 {
    let sizes = ["", "-wal", "-shm"].map(|suffix| fs::metadata(file(dir, suffix)));
    sizes.iter().flatten().map(fs::Metadata::len).sum()
}

/// The room that is wanted besides that of the complete files.
#[derive(Clone, Copy)]
pub struct Demand {
    /// Of the files that are being written.
    pub open_bytes: u64,
    /// What has to be freed on `device`.
    pub shortage: u64,
    pub device: u64,
}

/// Deletes some of the files that must go, and takes that off the shortage. True if more must go.
pub fn prune_files(
    database: &Database,
    demand: &mut Demand,
    on_deleted: impl Fn(&str),
) -> Result<bool, Fault> {
    let Database { connection, dir, settings, .. } = database;
    let room = settings.max_bytes - database_bytes(dir).min(settings.max_bytes / 2);
    let (mut bytes, mut continuation_bytes) = inventory::totals(connection)?;
    let cutoff = cutoff(database);
    // Either folder may be a link to another disk.
    let on_device = FOLDERS.map(|it| (it, disk::device(&dir.join(it)).ok() == Some(demand.device)));
    let helps = |name: &str| on_device.iter().any(|(it, is_on)| *is_on && name.starts_with(it));

    let (mut gone, mut failures, mut last_failure) = (BTreeSet::new(), 0, None);
    // How far the walks through all rows, and through the continuations, have come.
    let (mut after, mut continuations_after) = (0, 0);
    while gone.len() < FILES_STEP
        && let Some(mut listed) = inventory::next(connection, after, false)?
    {
        let is_due = listed.stored < cutoff || bytes + demand.open_bytes > room;
        if !is_due && (demand.shortage == 0 || !FOLDERS.into_iter().any(helps)) {
            break;
        }
        // One event that lasts for weeks must not push all others out.
        let takes_continuation = listed.stored >= cutoff && continuation_bytes > bytes / 2;
        let from = continuations_after.max(after);
        match takes_continuation.then(|| inventory::next(connection, from, true)).transpose()? {
            Some(Some(continuation)) => {
                (continuations_after, listed) = (continuation.sequence, continuation);
            }
            _ => after = listed.sequence,
        }
        let is_passed = listed.is_continuation && after == listed.sequence && after <= from;
        if is_passed || !is_due && !helps(&listed.name) {
            continue;
        }
        // A file that cannot be deleted counts as gone for now, or all newer ones would pay for it.
        let size = listed.bytes.max(BLOCK);
        bytes = bytes.saturating_sub(size);
        continuation_bytes =
            continuation_bytes.saturating_sub(size * u64::from(listed.is_continuation));
        match listed.path(dir).map(fs::remove_file) {
            Some(Err(error)) => {
                (failures, last_failure) = (failures + 1, Some((listed.name, error)));
                continue;
            }
            Some(Ok(())) if helps(&listed.name) => {
                demand.shortage = demand.shortage.saturating_sub(size);
            }
            _ => {}
        }
        on_deleted(&listed.name);
        gone.insert(listed.sequence);
    }
    if let Some((name, error)) = last_failure
        && !database.has_warned.replace(true)
    {
        let dir = dir.display();
        log::warn!("journal {dir}: cannot delete {failures} old files, such as {name}: {error}");
    }
    if !gone.is_empty() {
        database.write_without_sync(|connection| {
            let mut delete =
                connection.prepare_cached("DELETE FROM evidence WHERE sequence = ?")?;
            gone.iter().try_for_each(|sequence| delete.execute([sequence]).map(drop))
        })?;
    }
    Ok(gone.len() == FILES_STEP)
}

/// Deletes some of the oldest records, if any must go, and gives the row up to which all are gone.
pub fn prune_records(database: &Database, file_bytes: u64) -> Result<Option<i64>, Fault> {
    let Database { connection, dir, settings, .. } = database;
    let oldest = "SELECT sequence, stored, (SELECT max(sequence) FROM records)
                  FROM records ORDER BY sequence LIMIT 1";
    let found = connection.query_row(oldest, [], |row| row.try_into()).optional()?;
    let Some((first, stored, last)): Option<(i64, i64, i64)> = found else { return Ok(None) };
    let (last_of_step, cutoff) = (last.min(first + STEP), cutoff(database));

    let mut room = settings.max_bytes - file_bytes.min(settings.max_bytes / 2);
    let (space, on_disk) = (Space::of(dir)?, database_bytes(dir));
    if file_bytes == 0 && space.shortage(0) > 0 {
        let fitting = on_disk.saturating_sub(space.shortage(0));
        room = room.min(fitting.max(LARGE_DATABASE * space.reserve));
    }
    if on_disk > room {
        vacuum(database);
        let _ = database.checkpoint();
    }
    // Pages, and not the files: a reader can keep the log from being emptied.
    let pages = "SELECT (page_count - freelist_count) * page_size
                 FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
    let bytes: i64 = connection.query_row(pages, [], |row| row.get(0))?;
    let is_too_large = bytes.unsigned_abs() + SIDE_FILES > room;
    if prune_values(database, is_too_large, last - FEWEST_VALUES)? {
        return Ok(Some(first - 1));
    }
    let spare = "SELECT sequence FROM records ORDER BY sequence DESC LIMIT 1 OFFSET ?";
    let spare: Option<i64> = connection.query_row(spare, [FEWEST], |row| row.get(0)).optional()?;
    let through = if let Some(spare) = spare.filter(|_| is_too_large) {
        last_of_step.min(first + (last - first) / 10).min(spare)
    } else if stored < cutoff {
        let expired = "SELECT coalesce(min(sequence) - 1, ?1) FROM records
                       WHERE sequence <= ?1 AND stored >= ?2";
        connection.query_row(expired, (last_of_step, cutoff), |row| row.get(0))?
    } else {
        return Ok(None);
    };
    connection.execute("DELETE FROM records WHERE sequence <= ?", [through])?;
    vacuum(database);
    Ok(Some(through))
}

/// Deletes about a twentieth of the `value` records, the oldest up to row `through`, if they are
/// past their share or the database `is_too_large`. Says whether any went.
fn prune_values(database: &Database, is_too_large: bool, through: i64) -> Result<bool, Fault> {
    let Database { connection, settings, .. } = database;
    let bytes: i64 =
        connection.query_row("SELECT value_bytes FROM retention", [], |row| row.get(0))?;
    if !is_too_large && bytes.unsigned_abs() <= settings.max_bytes / VALUES_IN_ROOM {
        return Ok(false);
    }
    let deleted = connection.execute(
        "DELETE FROM records WHERE sequence IN (
             SELECT sequence FROM records WHERE type = 'value' AND sequence <= ? ORDER BY sequence LIMIT ?)",
        (through, (bytes / (20 * 300)).clamp(1, STEP)),
    )?;
    vacuum(database);
    Ok(deleted > 0)
}

/// What was stored before this reading of the age clock is past `max_age`.
fn cutoff(database: &Database) -> i64 {
    database.clock.now() - database.settings.max_age.as_millis() as i64
}

fn vacuum(database: &Database) {
    // It frees one page for each row that is fetched. If it fails, the pages are used again.
    let _ = database.connection.pragma_query(None, "incremental_vacuum", |_| Ok(()));
}
