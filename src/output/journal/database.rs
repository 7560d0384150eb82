//! The one connection that writes.

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rusqlite::{Connection, Transaction, TransactionBehavior, params};

use super::{Fault, file, millis, schema, to_json};
use crate::model::health::ReferenceView;
use crate::model::record::{EndReason, Event, EventState, Record};
use crate::output::kept::Memory;
use crate::output::outbox::{Cursors, Shelf};

pub struct Database {
    pub(super) connection: Connection,
    dir: PathBuf,
    /// Held for its lock on the folder.
    _folder: File,
}

impl Database {
    pub fn open(dir: &Path) -> Result<Self, Fault> {
        fs::create_dir_all(dir)?;
        let folder = File::open(dir)?;
        // Some network file systems have no locks, which is no reason to refuse them.
        if let Err(TryLockError::WouldBlock) = folder.try_lock() {
            return Err(Fault::InUse);
        }
        let connection = schema::open_to_write(dir)?;
        Ok(Self { connection, dir: dir.to_owned(), _folder: folder })
    }

    pub fn shelf(&self) -> Result<Shelf, Fault> {
        let last = last_row(&self.connection)?;
        let first: Option<i64> =
            self.connection.query_row("SELECT min(sequence) FROM records", [], |row| row.get(0))?;
        let mut cursors = self.connection.prepare("SELECT destination, sequence FROM cursors")?;
        let cursors = cursors.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?;
        Ok(Shelf { dir: self.dir.clone(), pruned: first.map_or(last, |it| it - 1), last, cursors })
    }

    pub fn cameras(&self) -> Result<Vec<(String, Memory)>, Fault> {
        let mut cameras = self.connection.prepare("SELECT camera, armed, view FROM cameras")?;
        let cameras = cameras.query_map([], |row| {
            let view = row.get::<_, Option<Vec<u8>>>(2)?.map(|bytes| ReferenceView(bytes.into()));
            Ok((row.get(0)?, Memory { armed: row.get(1)?, view }))
        })?;
        Ok(cameras.collect::<Result<_, _>>()?)
    }

    /// For each event that the journal has no end of, the end that a crash would give it.
    pub fn missing_ends(&self) -> Result<Vec<Event>, Fault> {
        let mut open = self.connection.prepare("SELECT json FROM open_events ORDER BY rowid")?;
        let starts = open.query_map([], |row| row.get(0))?.collect::<Result<Vec<String>, _>>()?;
        let ends =
            starts.iter().filter_map(|json| serde_json::from_str(json).ok()).map(|start: Event| {
                let time = start.time.map(|started| started.max(SystemTime::now()));
                Event { time, state: EventState::End, reason: Some(EndReason::Crash), ..start }
            });
        Ok(ends.collect())
    }

    /// Commits all of it or nothing, and gives the last row.
    pub fn write<'a>(
        &mut self,
        records: impl IntoIterator<Item = &'a Record>,
        cursors: &Cursors,
        cameras: &[(String, Memory)],
    ) -> Result<i64, Fault> {
        let transaction =
            self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        for record in records {
            insert(&transaction, record)?;
        }
        for cursor in cursors {
            transaction.prepare_cached("REPLACE INTO cursors VALUES (?, ?)")?.execute(cursor)?;
        }
        for (camera, Memory { armed, view }) in cameras {
            let row = params![camera, armed, view.as_ref().map(|view| &*view.0)];
            transaction.execute("REPLACE INTO cameras VALUES (?, ?, ?)", row)?;
        }
        let last = last_row(&transaction)?;
        transaction.commit()?;
        Ok(last)
    }

    /// Moves the log into the database, as far as readers and the disk allow.
    pub fn checkpoint(&self) {
        let _ = self.connection.execute_batch("PRAGMA wal_checkpoint(truncate)");
    }
}

/// Renames a damaged database so that a new one can start, and gives its new name.
pub fn set_aside(dir: &Path) -> std::io::Result<PathBuf> {
    let damaged = format!(".damaged-{}", millis(SystemTime::now()));
    // The database goes last: its log must never be applied to the new one.
    for suffix in ["-wal", "-shm", ""] {
        if file(dir, suffix).try_exists()? {
            fs::rename(file(dir, suffix), file(dir, &format!("{damaged}{suffix}")))?;
        }
    }
    Ok(file(dir, &damaged))
}

/// Changes when somebody deletes or replaces the file, after which writing would still succeed.
pub fn identity(dir: &Path) -> Option<(u64, u64)> {
    fs::metadata(file(dir, "")).ok().map(|found| (found.dev(), found.ino()))
}

/// Also when retention has deleted it.
fn last_row(connection: &Connection) -> rusqlite::Result<i64> {
    let query = "SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'records'";
    connection.query_row(query, [], |row| row.get(0))
}

fn insert(transaction: &Transaction, record: &Record) -> rusqlite::Result<()> {
    let json = to_json(record);
    let time = match record {
        Record::Event(event) => event.time,
        Record::Camera(camera) => camera.time,
        Record::Loss(loss) => loss.time,
        Record::Notice(notice) => notice.time,
        _ => None,
    };
    let mut statement = transaction.prepare_cached(
        "INSERT INTO records (time, type, camera, rule, event, state, json)
         VALUES (?1, ?2 ->> 'type', ?2 ->> 'camera', ?2 ->> 'rule', ?2 ->> 'id', ?2 ->> 'state', ?2)",
    )?;
    statement.execute((millis(time.unwrap_or_else(SystemTime::now)), &json))?;
    match record {
        Record::Event(Event { id, state: EventState::Start, .. }) => transaction
            .prepare_cached("REPLACE INTO open_events VALUES (?, ?)")?
            .execute((id, &json)),
        Record::Event(Event { id, .. }) => {
            transaction.prepare_cached("DELETE FROM open_events WHERE event = ?")?.execute([id])
        }
        _ => Ok(0),
    }?;
    Ok(())
}
