//! The journal's folder without a node: its database, its files and its searches.

mod evidence;
mod search;
mod upgrade;
mod values;

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{MappedMutexGuard, MutexGuard};
use serde_json::json;
use tempfile::TempDir;

use super::database::Database;
use super::{EvidenceStore, retention};
use crate::model::evidence::ClipStore;
use crate::model::outputs::JournalSettings;
use crate::model::record::Record;
use crate::storage::outbox::Cursors;
use crate::storage::shared::Shared;

const DAY: Duration = Duration::from_secs(86_400);

struct Folder {
    _parent: TempDir,
    settings: JournalSettings,
    shared: Arc<Shared>,
}

impl Folder {
    /// With a `max_age` of 30 days. The journal is not open yet.
    fn new(max_bytes: u64) -> Self {
        let parent = TempDir::new().unwrap();
        let dir = parent.path().join("journal");
        let settings = JournalSettings { dir, max_age: 30 * DAY, max_bytes };
        Self { _parent: parent, settings, shared: Arc::default() }
    }

    /// As a new process would.
    fn open(&mut self) {
        self.shared.storage.database.lock().take();
        self.shared = Arc::default();
        *self.shared.storage.database.lock() = Some(Database::open(&self.settings).unwrap());
    }

    fn database(&self) -> MappedMutexGuard<'_, Database> {
        MutexGuard::map(self.shared.storage.database.lock(), |it| it.as_mut().unwrap())
    }

    fn store(&self) -> EvidenceStore {
        EvidenceStore::new(&self.shared, &self.settings.dir)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.settings.dir.join(name)
    }

    /// Puts a file there behind the journal's back.
    fn put(&self, name: &str, bytes: &[u8]) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path
    }

    fn snapshot(&self, stem: &str, bytes: usize) -> PathBuf {
        self.path(&self.store().store_snapshot("gate", stem, &vec![7; bytes]).unwrap())
    }

    fn clip(&self, stem: &str, bytes: usize, continues: bool) -> PathBuf {
        let mut clip = self.store().create("gate", stem, continues).unwrap();
        let path = self.path(clip.name());
        clip.reserve(bytes as u64).unwrap();
        fs::write(&path, mp4(bytes)).unwrap();
        assert!(clip.close());
        path
    }

    fn record(&self, records: &[Record]) {
        self.database().write(records, &Cursors::new(), &[], &[]).unwrap();
    }

    /// Lets `time` pass, and runs retention until it is done.
    fn prune_after(&self, time: Duration) {
        let mut database = self.database();
        database.clock.advance(time);
        while self.shared.storage.prune(&database).unwrap() {}
        let file_bytes = self.shared.storage.file_bytes(&database).unwrap();
        while retention::prune_records(&database, file_bytes).unwrap().is_some() {}
    }

    fn count(&self, table: &str) -> i64 {
        let query = format!("SELECT count(*) FROM {table}");
        self.database().connection.query_row(&query, [], |row| row.get(0)).unwrap()
    }
}

/// One box of media data.
fn mp4(bytes: usize) -> Vec<u8> {
    [&(bytes as u32).to_be_bytes()[..], b"mdat", &vec![0; bytes - 8]].concat()
}

fn start(id: &str, time: &str) -> serde_json::Value {
    json!({
        "type": "event", "camera": "gate", "time": time, "id": id, "rule": "motion",
        "kind": "motion", "state": "start", "frame": 0, "pts": 0, "value": 0, "threshold": 0,
        "peak": 0, "boxes": [],
    })
}

fn record(fields: serde_json::Value) -> Record {
    serde_json::from_value(fields).unwrap()
}
