//! Stores snapshots and clips in the journal's folder, for the threads that write them.
//!
//! They write only while the journal is open, so never to a folder that another process has, nor
//! to one whose disk has gone.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, MappedMutexGuard, Mutex, MutexGuard};

use super::Fault;
use super::database::Database;
use super::disk::{self, Space};
use super::inventory::{self, CLIPS, SNAPSHOTS};
use super::permissions::create_private_file;
use super::retention::{self, Demand};
use crate::model::evidence::{ClipFile, ClipStore, FileReporter};
use crate::storage::outbox::JournalState;
use crate::storage::shared::Shared;

/// How long a file waits for a journal that a reload is opening.
const OPENING: Duration = Duration::from_secs(10);
/// A clip asks for room in steps of this size.
const CLIP_STEP: u64 = 128 << 10;
/// Retention can delete only complete clips, so each takes a small share of the room.
const CLIPS_IN_ROOM: u64 = 8;
const SMALLEST_CLIP_LIMIT: u64 = 2 << 20;

/// What the journal's thread shares with those that write evidence.
#[derive(Default)]
pub struct Storage {
    /// Held while the disk is used, so the rules thread never takes it.
    pub database: Mutex<Option<Database>>,
    pub opened: Condvar,
    /// The files that are being written, each with its size so far.
    open_files: Mutex<HashMap<PathBuf, u64>>,
    /// The files that a record is still to name, such as the end of a long event.
    watched: Mutex<HashMap<PathBuf, FileReporter>>,
    /// The smaller of `max_size` and what the disk has for evidence.
    room: AtomicU64,
}

impl Storage {
    fn open_bytes(&self) -> u64 {
        self.open_files.lock().values().sum()
    }

    /// The size of all snapshots and clips.
    pub fn file_bytes(&self, database: &Database) -> Result<u64, Fault> {
        Ok(inventory::totals(&database.connection)?.0 + self.open_bytes())
    }

    pub fn record_sizes(&self, database: &Database) -> Result<(), Fault> {
        Ok(database.record_sizes(|path| self.open_files.lock().contains_key(path))?)
    }

    /// For a new database in a folder with files that still grow, which it took for complete.
    pub fn list_open_files(&self, database: &Database) -> Result<(), Fault> {
        let paths = Vec::from_iter(self.open_files.lock().keys().cloned());
        for name in paths.iter().filter_map(|it| it.strip_prefix(&database.dir).ok()?.to_str()) {
            if !database.is_incomplete(name)? {
                database.list(name, "", false)?;
            }
        }
        Ok(())
    }

    /// One step of retention for the files. True if more must go.
    pub fn prune(&self, database: &Database) -> Result<bool, Fault> {
        let space = Space::of(&database.dir)?;
        let on_disk = (self.file_bytes(database)? + space.free).saturating_sub(space.reserve);
        self.room.store(on_disk.min(database.settings.max_bytes), Ordering::Relaxed);
        self.watched.lock().retain(|_, reporter| reporter.is_awaited());
        // This comes first, since on a full disk it makes the room to record anything.
        let has_more = self.prune_files(database, &mut self.demand(Some(database), space, 0))?;
        self.record_sizes(database)?;
        Ok(has_more)
    }

    fn prune_files(&self, database: &Database, demand: &mut Demand) -> Result<bool, Fault> {
        retention::prune_files(database, demand, |name| {
            self.watched.lock().remove(&database.dir.join(name)).inspect(|it| it.removed());
        })
    }

    fn demand(&self, database: Option<&Database>, space: Space, bytes: u64) -> Demand {
        let totals = database.and_then(|it| inventory::totals(&it.connection).ok());
        let shortage = space.shortage_with(bytes, totals.map_or(0, |(all, _)| all));
        Demand { open_bytes: self.open_bytes(), shortage, device: space.device }
    }

    /// Deletes the oldest evidence until `bytes` fit in `folder` beside the reserve.
    fn make_room(&self, database: Option<&Database>, folder: &Path, bytes: u64) -> io::Result<()> {
        let mut demand = self.demand(database, Space::of(folder)?, bytes);
        // The journal's thread reports a database that fails, and goes on with what is left.
        while database.is_some_and(|it| self.prune_files(it, &mut demand).unwrap_or(false))
            && demand.shortage > 0
        {}
        match demand.shortage {
            0 => Ok(()),
            _ => Err(io::Error::new(
                ErrorKind::StorageFull,
                "the disk is full, and no older evidence is left to delete",
            )),
        }
    }
}

/// The evidence of the journal in one folder.
#[derive(Clone)]
pub struct EvidenceStore {
    shared: Arc<Shared>,
    dir: PathBuf,
}

impl EvidenceStore {
    pub fn new(shared: &Arc<Shared>, dir: &Path) -> Self {
        Self { shared: shared.clone(), dir: dir.to_owned() }
    }

    /// Gives its path within the folder. The file appears whole or not at all.
    pub fn store_snapshot(&self, camera: &str, stem: &str, jpeg: &[u8]) -> io::Result<String> {
        self.write_snapshot(camera, stem, jpeg).map_err(|it| self.about(SNAPSHOTS, stem, "jpg", it))
    }

    fn write_snapshot(&self, camera: &str, stem: &str, jpeg: &[u8]) -> io::Result<String> {
        let database = self.database()?;
        let folder = self.dir.join(SNAPSHOTS);
        disk::create_private_folder(&folder)?;
        self.shared.storage.make_room(Some(&database), &folder, jpeg.len() as u64)?;
        for name in names(SNAPSHOTS, stem, "jpg") {
            let path = self.dir.join(&name);
            let temporary = inventory::temporary(&path);
            if !exists(&path)? && !exists(&temporary)? {
                let (mut open, mut file) =
                    self.create(database, name, camera, &temporary, false)?;
                open.count(jpeg.len() as u64);
                file.write_all(jpeg)?;
                file.sync_data()?;
                fs::rename(&temporary, &path)?;
                return Ok(open.name.clone());
            }
            // A recording that is analysed again gives the same picture, which is now the newest.
            if database.is_listed(&name).map_err(io::Error::other)? && has_content(&path, jpeg) {
                database.list(&name, camera, false).map_err(io::Error::other)?;
                return Ok(name);
            }
        }
        unreachable!("the names have no end")
    }

    fn create_clip(&self, camera: &str, stem: &str, continues: bool) -> io::Result<OpenClip> {
        let database = self.database()?;
        let folder = self.dir.join(CLIPS);
        disk::create_private_folder(&folder)?;
        self.shared.storage.make_room(Some(&database), &folder, CLIP_STEP)?;
        for name in names(CLIPS, stem, "mp4") {
            let path = self.dir.join(&name);
            if !exists(&path)? {
                let (open, file) = self.create(database, name, camera, &path, continues)?;
                // The name is then on the disk too.
                File::open(folder)?.sync_all()?;
                return Ok(OpenClip { file, open, bytes: 0, allowed: CLIP_STEP });
            }
        }
        unreachable!("the names have no end")
    }

    /// Lists `name`, and makes the file at `path` that is to have it.
    fn create(
        &self,
        database: MappedMutexGuard<'_, Database>,
        name: String,
        camera: &str,
        path: &Path,
        is_continuation: bool,
    ) -> io::Result<(OpenFile, File)> {
        database.list(&name, camera, is_continuation).map_err(io::Error::other)?;
        let file = create_private_file(path).inspect_err(|_| _ = database.unlist(&name))?;
        let mut open = OpenFile { store: self.clone(), path: self.dir.join(&name), name };
        open.count(0);
        Ok((open, file))
    }

    /// Makes room for a new file, and gives the folders in which snapshots and clips would be made.
    /// `None` while the journal is not open.
    pub fn prepare(&self, wanted: [bool; 2]) -> Option<io::Result<Vec<PathBuf>>> {
        let database = self.open_database()?;
        let folders = inventory::FOLDERS.iter().zip(wanted).filter(|(_, is_wanted)| *is_wanted);
        let folders = folders.map(|(name, _)| {
            let folder = self.dir.join(name);
            let folder = if exists(&folder)? { folder } else { self.dir.clone() };
            self.shared.storage.make_room(Some(&database), &folder, CLIP_STEP).map(|()| folder)
        });
        Some(folders.collect())
    }

    fn open_database(&self) -> Option<MappedMutexGuard<'_, Database>> {
        let database = self.shared.storage.database.lock();
        MutexGuard::try_map(database, |it| it.as_mut().filter(|it| self.is_in(it))).ok()
    }

    fn is_in(&self, database: &Database) -> bool {
        database.dir == self.dir && database.is_in_place()
    }

    fn database(&self) -> io::Result<MappedMutexGuard<'_, Database>> {
        let (storage, deadline) = (&self.shared.storage, Instant::now() + OPENING);
        let mut database = storage.database.lock();
        while !database.as_ref().is_some_and(|it| self.is_in(it)) {
            self.shared.writer.wake.notify();
            let is_failing = self.shared.outbox.lock().journal() == JournalState::Failing;
            if is_failing || storage.opened.wait_until(&mut database, deadline).timed_out() {
                return Err(io::Error::other("the journal is not open"));
            }
        }
        Ok(MutexGuard::map(database, |it| it.as_mut().expect("it is open")))
    }

    fn about(&self, folder: &str, stem: &str, ending: &str, error: io::Error) -> io::Error {
        let path = self.dir.join(folder).join(format!("{stem}.{ending}"));
        io::Error::new(error.kind(), format!("{}: {error}", path.display()))
    }
}

impl ClipStore for EvidenceStore {
    fn create(&self, camera: &str, stem: &str, continues: bool) -> io::Result<Box<dyn ClipFile>> {
        match self.create_clip(camera, stem, continues) {
            Ok(clip) => Ok(Box::new(clip)),
            Err(error) => Err(self.about(CLIPS, stem, "mp4", error)),
        }
    }

    fn watch(&self, name: &str, reporter: FileReporter) {
        self.shared.storage.watched.lock().insert(self.dir.join(name), reporter);
    }

    fn clip_limit(&self) -> u64 {
        match self.shared.storage.room.load(Ordering::Relaxed) {
            0 => u64::MAX,
            room => (room / CLIPS_IN_ROOM).max(SMALLEST_CLIP_LIMIT),
        }
    }
}

/// The names that a file may have, in the order in which they are tried.
fn names(folder: &str, stem: &str, ending: &str) -> impl Iterator<Item = String> {
    (1..).map(move |run: u64| match run {
        1 => format!("{folder}/{stem}.{ending}"),
        _ => format!("{folder}/{stem}.run{run}.{ending}"),
    })
}

/// A link counts, wherever it leads.
fn exists(path: &Path) -> io::Result<bool> {
    match fs::symlink_metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        found => found.map(|_| true),
    }
}

/// Whether `path` is a file of exactly these bytes.
pub fn has_content(path: &Path, bytes: &[u8]) -> bool {
    fs::metadata(path).is_ok_and(|found| found.is_file() && found.len() == bytes.len() as u64)
        && fs::read(path).is_ok_and(|found| found == bytes)
}

/// A listed file that is being written. Dropping it hands it to retention, or deletes it if it is
/// of no use.
struct OpenFile {
    store: EvidenceStore,
    name: String,
    path: PathBuf,
}

impl OpenFile {
    fn count(&mut self, bytes: u64) {
        self.store.shared.storage.open_files.lock().insert(self.path.clone(), bytes);
    }
}

impl Drop for OpenFile {
    fn drop(&mut self) {
        let storage = &self.store.shared.storage;
        let _ = inventory::keep_if_usable(&self.path);
        storage.open_files.lock().remove(&self.path);
        // What fails here, the journal's thread does later.
        if let Some(database) = self.store.open_database() {
            let _ = storage.record_sizes(&database);
        }
    }
}

struct OpenClip {
    file: File,
    open: OpenFile,
    /// What has been announced so far, and what there is room for.
    bytes: u64,
    allowed: u64,
}

impl ClipFile for OpenClip {
    fn name(&self) -> &str {
        &self.open.name
    }

    fn file(&self) -> &File {
        &self.file
    }

    fn reserve(&mut self, bytes: u64) -> io::Result<()> {
        self.bytes += bytes;
        if self.bytes > self.allowed {
            self.open.count(self.bytes);
            let OpenFile { store, path, .. } = &self.open;
            // The muxer still holds the frames of a fragment.
            let unwritten = (self.bytes + CLIP_STEP).saturating_sub(self.file.metadata()?.len());
            store.shared.storage.make_room(store.open_database().as_deref(), path, unwritten)?;
            self.allowed = self.bytes + CLIP_STEP;
        }
        Ok(())
    }

    fn close(self: Box<Self>) -> bool {
        let path = self.open.path.clone();
        drop(self);
        path.exists()
    }
}
