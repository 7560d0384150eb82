//! Says how long the journal's room will last, for `check` and `doctor`. It writes nothing.

use std::fmt;
use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, ErrorCode};

use super::disk::Space;
use super::{Fault, adoption, inventory, retention, schema};
use crate::model::error::Error;
use crate::model::outputs::{EvidenceSettings, JournalSettings};

const HOUR: f64 = 3600.0;
const DAY: f64 = 24.0 * HOUR;
/// The rate of growth is measured over at most the first, and at least the second, in seconds.
const MEASURED: (f64, f64) = (7.0 * DAY, HOUR);

// What is assumed of each camera until the journal has a history.
const EVENTS_A_DAY: f64 = 100.0;
const EVENT_SECONDS: f64 = 10.0;
const MEGABITS: f64 = 4.0;
const SNAPSHOT_BYTES: f64 = 15e3;
const RECORDS_BYTES: f64 = 1500.0;

#[derive(Debug)]
pub struct Forecast {
    /// The smaller of `max_size` and what the disk has for the journal.
    room: u64,
    max_bytes: u64,
    max_age: Duration,
    bytes_a_day: f64,
    basis: Basis,
}

#[derive(Debug, PartialEq)]
enum Basis {
    /// Over so many seconds.
    Measured(f64),
    Assumed {
        has_clips: bool,
    },
}

impl Forecast {
    pub fn of(
        journal: &JournalSettings,
        evidence: Option<&EvidenceSettings>,
        cameras: usize,
    ) -> Result<Self, Error> {
        let read = || {
            let space = space(&journal.dir)?;
            let (held, measured) = match history(&journal.dir) {
                // It is another user's.
                Err(Fault::Folder(it)) if it.kind() == ErrorKind::PermissionDenied => (0, None),
                Err(fault) if fault.code() == Some(ErrorCode::CannotOpen) => (0, None),
                history => history?,
            };
            let (bytes_a_day, basis) = measured.unwrap_or_else(|| assumed(evidence, cameras));
            let room = (held + space.free).saturating_sub(space.reserve).min(journal.max_bytes);
            let JournalSettings { max_bytes, max_age, .. } = *journal;
            Ok(Self { room, max_bytes, max_age, bytes_a_day, basis })
        };
        read().map_err(|fault: Fault| fault.into_error(&journal.dir))
    }

    /// Whether evidence is deleted for room before it reaches `max_age`.
    pub fn is_short(&self) -> bool {
        self.seconds() < self.max_age.as_secs_f64()
    }

    pub fn has_no_room(&self) -> bool {
        self.room == 0
    }

    fn seconds(&self) -> f64 {
        self.room as f64 / self.bytes_a_day * DAY
    }
}

impl fmt::Display for Forecast {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (room, max_size) = (size(self.room as f64), size(self.max_bytes as f64));
        match self.room < self.max_bytes {
            true => write!(f, "the disk's room of {room}, less than max_size {max_size},")?,
            false => write!(f, "max_size {max_size}")?,
        }
        write!(f, " lasts about {} at {} a day, ", time(self.seconds()), size(self.bytes_a_day))?;
        match self.basis {
            Basis::Measured(seconds) => write!(f, "as measured over {}", time(seconds))?,
            Basis::Assumed { has_clips } => {
                write!(f, "assuming {EVENTS_A_DAY} events a day for each camera")?;
                if has_clips {
                    write!(f, ", of {EVENT_SECONDS} s at {MEGABITS} Mbit/s")?;
                }
            }
        }
        let max_age = time(self.max_age.as_secs_f64());
        match self.is_short() {
            true => write!(f, "; the oldest evidence then goes, before max_age of {max_age}"),
            false => write!(f, "; max_age of {max_age} comes first"),
        }
    }
}

/// A journal that is not there yet will be made in its parent.
fn space(dir: &Path) -> Result<Space, Fault> {
    match Space::of(dir) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let dir = std::path::absolute(dir)?;
            Space::of(dir.parent().unwrap_or(&dir)).map_err(|error| Fault::in_parent(&dir, error))
        }
        space => Ok(space?),
    }
}

/// The bytes that the journal holds, and its growth in a day if that can be measured.
fn history(dir: &Path) -> Result<(u64, Option<(f64, Basis)>), Fault> {
    let Some((connection, version)) = schema::open_to_read(dir)? else { return Ok((0, None)) };
    let database_bytes = retention::database_bytes(dir);
    if version < schema::VERSION {
        // By their names alone, since reading all records would take long.
        let files = adoption::find(dir, None)?;
        return Ok((database_bytes + files.iter().map(|it| it.bytes).sum::<u64>(), None));
    }
    Ok((database_bytes + inventory::totals(&connection)?.0, growth(&connection)?))
}

fn growth(connection: &Connection) -> rusqlite::Result<Option<(f64, Basis)>> {
    let now: f64 = connection.query_row("SELECT clock FROM retention", [], |row| row.get(0))?;
    let seconds = (now / 1000.0).min(MEASURED.0);
    if seconds < MEASURED.1 {
        return Ok(None);
    }
    // Where retention has already cut into that time, the oldest row that is left begins it.
    // Adopted files, which have no camera, and migrated records do not tell when they came.
    let rate = |table: &str, bytes: &str, is_dated: &str| {
        let query = format!(
            "SELECT total({bytes}), (SELECT iif(sequence > 1, stored, 0) FROM {table}
                 ORDER BY sequence LIMIT 1)
             FROM {table} WHERE stored > ? AND {is_dated}"
        );
        let (bytes, complete_from): (f64, Option<f64>) =
            connection.query_row(&query, [now - seconds * 1000.0], |row| row.try_into())?;
        let covered = ((now - complete_from.unwrap_or(0.0)) / 1000.0).clamp(60.0, seconds);
        Ok::<_, rusqlite::Error>(bytes / covered * DAY)
    };
    // A row's other columns and its index entries take about 200 bytes.
    let bytes_a_day = rate("records", "octet_length(json) + 200", "stored > 0")?
        + rate("evidence", "bytes", "camera IS NOT NULL")?;
    Ok((bytes_a_day > 0.0).then_some((bytes_a_day, Basis::Measured(seconds))))
}

fn assumed(evidence: Option<&EvidenceSettings>, cameras: usize) -> (f64, Basis) {
    let clips = evidence.and_then(|it| it.clips);
    let clip_seconds = clips.map_or(0.0, |it| (it.before + it.after).as_secs_f64() + EVENT_SECONDS);
    let snapshot = if evidence.is_some_and(|it| it.snapshots) { SNAPSHOT_BYTES } else { 0.0 };
    let event = RECORDS_BYTES + snapshot + clip_seconds * MEGABITS * 1e6 / 8.0;
    (cameras.max(1) as f64 * EVENTS_A_DAY * event, Basis::Assumed { has_clips: clips.is_some() })
}

fn size(bytes: f64) -> String {
    let units = [(1e12, "TB"), (1e9, "GB"), (1e6, "MB")];
    let (unit, name) = units.into_iter().find(|(unit, _)| bytes >= *unit).unwrap_or((1e3, "kB"));
    format!("{} {name}", (bytes / unit * 10.0).round() / 10.0)
}

fn time(seconds: f64) -> String {
    let units = [(365.0 * DAY, "years"), (DAY, "days"), (HOUR, "hours"), (60.0, "minutes")];
    let unit = units.into_iter().find(|(unit, _)| seconds >= 2.0 * unit);
    let (unit, name) = unit.unwrap_or((1.0, "seconds"));
    format!("{:.0} {name}", seconds / unit)
}
