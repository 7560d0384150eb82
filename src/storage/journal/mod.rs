//! The journal: a folder with an SQLite database of records, and the events' snapshots and clips.

mod adoption;
mod clock;
mod database;
mod disk;
mod forecast;
mod inventory;
mod permissions;
mod query;
mod retention;
mod schema;
mod search;
mod series;
mod store;
#[cfg(test)]
mod tests;
mod writer;

use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use rusqlite::ErrorCode;

pub use self::forecast::Forecast;
pub use self::query::{
    Entry, Listing, Occurrence, cameras, events, events_spanning, names, read_rows,
};
pub use self::search::Filter;
pub use self::series::series;
pub use self::store::{EvidenceStore, Storage, has_content};
pub use self::writer::Journal;

use crate::model::error::Error;
use crate::model::record::Record;

pub const FILE_NAME: &str = "journal.db";

/// Why the journal cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error(
        "its format is version {0}, and this tilewatch knows only up to {known}; \
         upgrade tilewatch, or choose another folder",
        known = schema::VERSION
    )]
    Newer(i64),
    #[error("journal.db is another program's database; choose another folder")]
    Foreign,
    #[error("another tilewatch is writing to it; give each its own folder")]
    InUse,
    #[error("there is none here; give the folder that `[journal] dir` names, or the config")]
    Missing,
    #[error("its parent folder {} is missing; mount its disk, or make that folder", .0.display())]
    NoParent(PathBuf),
    #[error("its disk is no longer mounted at {}", .0.display())]
    Unmounted(PathBuf),
    #[error("journal.db-wal was deleted, and its records are not in journal.db yet")]
    LogDeleted,
    #[error(transparent)]
    Database(#[from] rusqlite::Error),
    #[error(transparent)]
    Folder(#[from] std::io::Error),
    #[error("a record cannot be read: {0}")]
    Record(#[from] serde_json::Error),
}

impl Fault {
    /// For an `error` from the folder above `dir`.
    fn in_parent(dir: &Path, error: std::io::Error) -> Self {
        match dir.parent().filter(|_| error.kind() == std::io::ErrorKind::NotFound) {
            Some(parent) => Self::NoParent(parent.to_owned()),
            None => error.into(),
        }
    }

    /// Whether only the user can mend it.
    fn is_refusal(&self) -> bool {
        matches!(self, Self::Newer(_) | Self::Foreign | Self::InUse)
    }

    fn code(&self) -> Option<ErrorCode> {
        match self {
            Self::Database(error) => error.sqlite_error_code(),
            _ => None,
        }
    }

    fn is_damage(&self) -> bool {
        matches!(self.code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
    }

    fn into_error(self, dir: &Path) -> Error {
        Error::failed(format!("journal {}: {self}", dir.display()))
    }
}

pub fn to_json(record: &Record) -> String {
    serde_json::to_string(record).expect("a record has a JSON form")
}

/// The database's file, or with a `suffix` one of those that SQLite keeps beside it.
fn file(dir: &Path, suffix: &str) -> PathBuf {
    dir.join(format!("{FILE_NAME}{suffix}"))
}

/// Milliseconds since 1970.
fn millis(time: SystemTime) -> i64 {
    let since = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    since.as_millis().try_into().unwrap_or(i64::MAX)
}
