//! The account of snapshots and clips on their way to the disk, and of those that were lost.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::{Condvar, Mutex};

/// Files wait for the disk beyond this many bytes.
const BEHIND: usize = 16 << 20;
/// Beyond this many, evidence is given up.
const FULL: usize = 128 << 20;

/// An end names at most this many clips, which is more than a day of them.
pub const MOST_CLIPS_NAMED: usize = 1000;

#[derive(Default)]
pub struct Backlog {
    state: Mutex<State>,
    emptied: Condvar,
}

#[derive(Default)]
struct State {
    bytes: usize,
    shares: usize,
    losses: BTreeMap<String, Losses>,
    is_failing: bool,
}

/// One camera's snapshots and clips that could not be kept.
pub struct Losses {
    pub count: u64,
    /// What became of the latest.
    pub cause: String,
}

/// Counts as waiting until it is dropped.
pub struct Share {
    backlog: Arc<Backlog>,
    bytes: usize,
}

impl Backlog {
    pub fn share(self: &Arc<Self>, bytes: usize) -> Share {
        let mut state = self.state.lock();
        state.bytes += bytes;
        state.shares += 1;
        Share { backlog: self.clone(), bytes }
    }

    pub fn is_behind(&self) -> bool {
        self.state.lock().bytes > BEHIND
    }

    pub fn is_full(&self) -> bool {
        self.state.lock().bytes > FULL
    }

    pub fn is_empty(&self) -> bool {
        self.state.lock().shares == 0
    }

    /// False if something still waits at `deadline`.
    pub fn wait(&self, deadline: Instant) -> bool {
        let mut state = self.state.lock();
        self.emptied.wait_while_until(&mut state, |state| state.shares > 0, deadline);
        state.shares == 0
    }

    pub fn lose(&self, camera: &str, cause: String) {
        let losses = &mut self.state.lock().losses;
        let count = losses.get(camera).map_or(0, |earlier| earlier.count) + 1;
        losses.insert(camera.to_owned(), Losses { count, cause });
    }

    /// A loss that is the disk's fault, so that the next event would meet it too.
    pub fn fail(&self, camera: &str, cause: String) {
        self.lose(camera, cause);
        self.set_failing(true);
    }

    pub fn is_failing(&self) -> bool {
        self.state.lock().is_failing
    }

    pub fn set_failing(&self, is_failing: bool) {
        self.state.lock().is_failing = is_failing;
    }

    /// By camera, since this was last asked.
    pub fn take_losses(&self) -> BTreeMap<String, Losses> {
        std::mem::take(&mut self.state.lock().losses)
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        let mut state = self.backlog.state.lock();
        state.bytes -= self.bytes;
        state.shares -= 1;
        if state.shares == 0 {
            self.backlog.emptied.notify_all();
        }
    }
}

/// How far a snapshot or clip has come, for the records that are to name it.
#[derive(Clone)]
pub struct FileStatus(Arc<Mutex<FileState>>);

#[derive(PartialEq)]
enum FileState {
    AwaitingPicture,
    /// It is up to the disk.
    Queued,
    /// Under this path within the folder. A clip may still grow.
    Stored(String),
    Lost,
}

/// The writer's side of a [`FileStatus`]. If it is dropped too early, the file counts as lost.
pub struct FileReporter(FileStatus);

impl FileStatus {
    pub fn pending() -> (Self, FileReporter) {
        let status = Self(Arc::new(Mutex::new(FileState::Queued)));
        (status.clone(), FileReporter(status))
    }

    pub fn is_pending(&self) -> bool {
        matches!(*self.0.lock(), FileState::AwaitingPicture | FileState::Queued)
    }

    pub fn is_queued(&self) -> bool {
        *self.0.lock() == FileState::Queued
    }

    /// `None` unless the file is there.
    pub fn name(&self) -> Option<String> {
        match &*self.0.lock() {
            FileState::Stored(name) => Some(name.clone()),
            _ => None,
        }
    }
}

impl FileReporter {
    pub fn awaiting_picture(&self) {
        *self.0.0.lock() = FileState::AwaitingPicture;
    }

    pub fn queued(&self) {
        *self.0.0.lock() = FileState::Queued;
    }

    pub fn stored(&self, name: String) {
        *self.0.0.lock() = FileState::Stored(name);
    }

    /// Whether a record is still to name the file.
    pub fn is_awaited(&self) -> bool {
        Arc::strong_count(&self.0.0) > 1
    }

    pub fn removed(&self) {
        *self.0.0.lock() = FileState::Lost;
    }
}

impl Drop for FileReporter {
    fn drop(&mut self) {
        if self.0.is_pending() {
            self.removed();
        }
    }
}

/// One of an event's clips.
#[derive(Clone)]
pub struct ClipPart {
    pub status: FileStatus,
    /// Seconds from the clip's first frame to the event's start, or 0 if that came earlier.
    pub offset: f64,
}

/// Where clips are kept. It lets the capture code write them without knowing the journal.
pub trait ClipStore: Send + Sync {
    /// Makes a new file, named after `stem`. `continues` marks a later clip of a long event.
    fn create(&self, camera: &str, stem: &str, continues: bool) -> io::Result<Box<dyn ClipFile>>;

    /// Tells `reporter` if retention deletes the complete file `name`.
    fn watch(&self, name: &str, reporter: FileReporter);

    /// The size at which an event should go on in another file. Never blocks.
    fn clip_limit(&self) -> u64;
}

pub trait ClipFile {
    /// Its path within the folder.
    fn name(&self) -> &str;

    fn file(&self) -> &File;

    /// Makes room for this much more.
    fn reserve(&mut self, bytes: u64) -> io::Result<()>;

    /// False if it had no frame, and was deleted.
    fn close(self: Box<Self>) -> bool;
}
