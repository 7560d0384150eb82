//! The one connection that writes.

use std::cell::Cell;
use std::fs::{self, File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rusqlite::{Connection, ErrorCode, Transaction, TransactionBehavior, params};

use super::clock::AgeClock;
use super::disk::{self, Space};
use super::{Fault, adoption, file, inventory, millis, permissions, retention, schema, to_json};
use crate::model::evidence::MOST_CLIPS_NAMED;
use crate::model::health::ReferenceView;
use crate::model::outputs::JournalSettings;
use crate::model::record::{EndReason, Event, EventState, Record};
use crate::storage::outbox::{Cursors, JournalOffsets};
use crate::storage::persisted::PersistedCamera;

/// A file's device and inode. They change when somebody deletes or replaces the file, after which
/// writing to it would still succeed.
pub type Identity = Option<(u64, u64)>;

pub struct Database {
    pub connection: Connection,
    pub dir: PathBuf,
    pub settings: JournalSettings,
    pub clock: AgeClock,
    /// Of files that retention cannot delete.
    pub has_warned: Cell<bool>,
    /// Of the database, its log and the log's index.
    files: [Identity; 3],
    /// Held for its lock on the folder.
    _folder: File,
}

impl Database {
    pub fn open(settings: &JournalSettings) -> Result<Self, Fault> {
        let dir = &settings.dir;
        disk::create_private_folder(dir).map_err(|error| Fault::in_parent(dir, error))?;
        let folder = File::open(dir)?;
        // Some network file systems have no locks, which is no reason to refuse them.
        if let Err(TryLockError::WouldBlock) = folder.try_lock() {
            return Err(Fault::InUse);
        }
        let (connection, clock) = match connect(dir) {
            Err(fault) if make_room_to_open(dir, &fault) => connect(dir),
            connected => connected,
        }?;
        Ok(Self {
            connection,
            dir: dir.clone(),
            settings: settings.clone(),
            clock,
            has_warned: Cell::new(false),
            files: identities(dir),
            _folder: folder,
        })
    }

    /// False once somebody has deleted or replaced one of its files, or its disk has gone.
    pub fn is_in_place(&self) -> bool {
        identities(&self.dir) == self.files
    }

    pub fn begin(&self) -> rusqlite::Result<Transaction<'_>> {
        Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)
    }

    /// A transaction that a power cut may undo, for what would then be done again.
    pub fn write_without_sync<T>(
        &self,
        write: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> rusqlite::Result<()> {
        self.connection.pragma_update(None, "synchronous", "normal")?;
        let written = self.begin().and_then(|it| write(&it).and_then(|_| it.commit()));
        self.connection.pragma_update(None, "synchronous", "full").and(written)
    }

    pub fn offsets(&self) -> Result<JournalOffsets, Fault> {
        let last = last_row(&self.connection)?;
        let first: Option<i64> =
            self.connection.query_row("SELECT min(sequence) FROM records", [], |row| row.get(0))?;
        let mut cursors = self.connection.prepare("SELECT destination, sequence FROM cursors")?;
        let cursors = cursors.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?;
        Ok(JournalOffsets {
            dir: self.dir.clone(),
            pruned: first.map_or(last, |it| it - 1),
            last,
            cursors,
        })
    }

    pub fn cameras(&self) -> Result<Vec<(String, PersistedCamera)>, Fault> {
        let mut cameras =
            self.connection.prepare("SELECT camera, armed, view, crossings, timer FROM cameras")?;
        let cameras = cameras.query_map([], |row| {
            let timer =
                row.get::<_, Option<String>>(4)?.and_then(|it| serde_json::from_str(&it).ok());
            let view = row.get::<_, Option<Vec<u8>>>(2)?.map(|bytes| ReferenceView(bytes.into()));
            let crossings = row.get::<_, Option<String>>(3)?.unwrap_or_default();
            let crossings = serde_json::from_str(&crossings).unwrap_or_default();
            Ok((row.get(0)?, PersistedCamera { armed: row.get(1)?, timer, view, crossings }))
        })?;
        Ok(cameras.collect::<Result<_, _>>()?)
    }

    pub fn memories(&self) -> Result<Vec<(String, String)>, Fault> {
        let mut memories = self.connection.prepare("SELECT destination, json FROM memories")?;
        Ok(memories.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?)
    }

    /// For each event that the journal has no end of, the end that a crash would give it. That is
    /// dated when the journal was last written, so that the downtime is no part of the event.
    pub fn missing_ends(&self) -> Result<Vec<Event>, Fault> {
        let mut open = self.connection.prepare("SELECT json FROM open_events ORDER BY rowid")?;
        let starts = open.query_map([], |row| row.get(0))?.collect::<Result<Vec<String>, _>>()?;
        let mut ends = Vec::new();
        for start in starts.iter().filter_map(|json| serde_json::from_str::<Event>(json).ok()) {
            let time = start.time.map(|started| started.max(self.clock.last_written));
            let mut clips = match &start.clip {
                Some(first) => inventory::clips_from(&self.connection, &start.camera, first)?,
                None => Vec::new(),
            };
            clips.truncate(MOST_CLIPS_NAMED);
            let (state, reason) = (EventState::End, Some(EndReason::Crash));
            ends.push(Event { time, state, reason, clips, ..start });
        }
        Ok(ends)
    }

    /// Those of `ends` whose events are open here.
    pub fn still_open(&self, ends: &[Event]) -> Result<Vec<Record>, Fault> {
        let mut open =
            self.connection.prepare_cached("SELECT 1 FROM open_events WHERE event = ?")?;
        let mut records = Vec::new();
        for end in ends {
            records.extend(open.exists([&end.id])?.then(|| Record::Event(end.clone())));
        }
        Ok(records)
    }

    /// Stores the ends of events that started here and ended while a reload had taken this journal
    /// away. Destinations got them then, so the cursors that are at the last row move with it.
    pub fn add_late_ends(&self, ends: &[Event]) -> Result<(), Fault> {
        let transaction = self.begin()?;
        let (before, now) = (last_row(&transaction)?, self.clock.save(&transaction)?);
        for end in self.still_open(ends)? {
            insert(&transaction, &end, now)?;
        }
        let advance = "UPDATE cursors SET sequence = ? WHERE sequence = ?";
        transaction.execute(advance, (last_row(&transaction)?, before))?;
        Ok(transaction.commit()?)
    }

    /// Commits all of it or nothing, and gives the last row.
    pub fn write<'a>(
        &self,
        records: impl IntoIterator<Item = &'a Record>,
        cursors: &Cursors,
        cameras: &[(String, PersistedCamera)],
        memories: &[(String, String)],
    ) -> Result<i64, Fault> {
        let transaction = self.begin()?;
        let now = self.clock.save(&transaction)?;
        for record in records {
            insert(&transaction, record, now)?;
        }
        // A former name must leave the disk, or a later webhook would inherit its cursor.
        transaction.prepare_cached("DELETE FROM cursors")?.execute([])?;
        for cursor in cursors {
            transaction.prepare_cached("INSERT INTO cursors VALUES (?, ?)")?.execute(cursor)?;
        }
        for (camera, PersistedCamera { armed, timer, view, crossings }) in cameras {
            let crossings = serde_json::json!(crossings).to_string();
            let timer = timer.and_then(|timer| serde_json::to_string(&timer).ok());
            let row = params![camera, armed, view.as_ref().map(|view| &*view.0), crossings, timer];
            transaction.execute("REPLACE INTO cameras VALUES (?, ?, ?, ?, ?)", row)?;
        }
        for (destination, json) in memories {
            transaction
                .prepare_cached("REPLACE INTO memories VALUES (?, ?)")?
                .execute((destination, json))?;
        }
        let last = last_row(&transaction)?;
        transaction.commit()?;
        Ok(last)
    }

    /// Moves the log into the database. False if readers or the disk did not allow all of it.
    pub fn checkpoint(&self) -> bool {
        let pages = self.connection.query_row("PRAGMA wal_checkpoint(truncate)", [], |row| {
            Ok((row.get::<_, i64>(1)?, row.get::<_, i64>(2)?))
        });
        pages.is_ok_and(|(logged, moved)| logged >= 0 && logged == moved)
    }
}

/// Opens the database, brings it up to date, and takes charge of the files that are ours.
fn connect(dir: &Path) -> Result<(Connection, AgeClock), Fault> {
    let mut connection = schema::open_to_write(dir)?;
    let clock = AgeClock::resume(&connection)?;
    let was_readable = permissions::restrict_database(dir);
    if !adoption::is_done(&connection)? {
        let files = adoption::find(dir, Some(&connection))?;
        let transaction = connection.transaction()?;
        adoption::list(&transaction, &files, clock.save(&transaction)?)?;
        permissions::restrict_evidence(dir, &transaction)?;
        transaction.commit()?;
        // A migration leaves a long log.
        let _ = connection.execute_batch("PRAGMA wal_checkpoint(truncate)");
    } else if was_readable {
        permissions::restrict_evidence(dir, &connection)?;
    }
    Ok((connection, clock))
}

/// On a disk that is too full to open or migrate the database, deletes the oldest evidence without
/// its help. Says whether any has gone.
fn make_room_to_open(dir: &Path, fault: &Fault) -> bool {
    use ErrorCode::{CannotOpen, DiskFull, SystemIoFailure};
    let (Some(DiskFull | SystemIoFailure | CannotOpen), Ok(space)) = (fault.code(), Space::of(dir))
    else {
        return false;
    };
    // New indexes take a third of the records' size, in the log and again in the database.
    let is_full = fault.code() == Some(DiskFull);
    let needed = if is_full { retention::database_bytes(dir) * 2 / 3 } else { 0 };
    let (shortage, mut freed) = (space.shortage(needed), 0);
    if shortage == 0 {
        return false;
    }
    let connection = schema::open_to_read(dir).ok().flatten().map(|(connection, _)| connection);
    for found in adoption::find(dir, connection.as_ref()).unwrap_or_default() {
        if freed < shortage && fs::remove_file(dir.join(found.name)).is_ok() {
            freed += found.bytes.max(inventory::BLOCK);
        }
    }
    freed > 0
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

pub fn identity(dir: &Path) -> Identity {
    identities(dir)[0]
}

fn identities(dir: &Path) -> [Identity; 3] {
    let found = ["", "-wal", "-shm"].map(|suffix| fs::metadata(file(dir, suffix)).ok());
    found.map(|found| found.map(|found| (found.dev(), found.ino())))
}

/// Also when retention has deleted it.
fn last_row(connection: &Connection) -> rusqlite::Result<i64> {
    let query = "SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'records'";
    connection.query_row(query, [], |row| row.get(0))
}

fn insert(transaction: &Transaction, record: &Record, stored: i64) -> rusqlite::Result<()> {
    let json = to_json(record);
    let mut statement = transaction.prepare_cached(
        "INSERT INTO records (time, type, camera, rule, event, state, json, stored, label) VALUES
         (?1, ?2 ->> 'type', ?2 ->> 'camera', ?2 ->> 'rule', ?2 ->> 'id', ?2 ->> 'state', ?2, ?3,
          ?2 ->> 'label')",
    )?;
    statement.execute((millis(record.time().unwrap_or_else(SystemTime::now)), &json, stored))?;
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
