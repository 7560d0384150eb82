//! The journal's thread: it commits what the outbox holds, and runs retention.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use rusqlite::ErrorCode;

use super::database::{Database, Identity, identity, set_aside};
use super::{Fault, disk, retention};
use crate::model::error::Error;
use crate::model::outputs::JournalSettings;
use crate::model::record::Record;
use crate::storage::outbox::{Cursors, JournalState, QUEUE_LIMIT};
use crate::storage::shared::Shared;
use crate::storage::worker::{StopMode, Worker};

/// How long a cursor may stay unsaved. After a crash, so much is delivered again.
const BEAT: Duration = Duration::from_secs(1);
/// How long the age clock may stay unsaved. A power cut loses so much of it.
const CLOCK_BEAT: Duration = Duration::from_secs(60);
const RETRY: Duration = Duration::from_secs(3);
const SWEEP: Duration = Duration::from_secs(3);
/// A disk that is nearly full can fail and recover all the time.
const BETWEEN_ALARMS: Duration = Duration::from_secs(60);

/// What the owner and the thread share.
#[derive(Default)]
struct WriterState {
    settings: Mutex<Option<JournalSettings>>,
    /// A failure has been announced, and no recovery yet.
    alarm_is_out: AtomicBool,
}

impl WriterState {
    /// Says whether this is news.
    fn raise_alarm(&self, shared: &Shared, cause: &str) -> bool {
        let Some(settings) = self.settings.lock().clone() else { return false };
        let is_news = !self.alarm_is_out.swap(true, Ordering::Relaxed);
        if is_news {
            let detail = format!(
                "journal {}: {cause}; detection and delivery go on, and up to {QUEUE_LIMIT} \
                 records wait in memory",
                settings.dir.display()
            );
            shared.announce("journal_failed", detail);
        }
        is_news
    }
}

pub struct Journal {
    state: Arc<WriterState>,
    writer: Worker,
}

impl Journal {
    /// Opens the journal on this thread, so that its views are there before the first camera.
    /// Trouble with the disk is reported and retried. Only a refusal is an error.
    pub fn start(shared: &Arc<Shared>, settings: &JournalSettings) -> Result<Self, Error> {
        let mut writer = Writer::new(shared, settings);
        let mut database = shared.storage.database.lock();
        match writer.open(&mut database, settings) {
            Err(fault) if fault.is_refusal() => return Err(fault.into_error(&settings.dir)),
            Err(fault) => writer.fail(&mut database, &fault, settings),
            Ok(()) => {}
        }
        drop(database);
        Ok(Self::spawn(writer))
    }

    /// For a reload, which must not wait for a disk.
    pub fn start_in_background(shared: &Arc<Shared>, settings: &JournalSettings) -> Self {
        Self::spawn(Writer::new(shared, settings))
    }

    fn spawn(writer: Writer) -> Self {
        let (state, control) = (writer.state.clone(), writer.shared.writer.clone());
        Self { state, writer: Worker::spawn("journal", control, None, || writer.run()) }
    }

    pub fn reconfigure(&self, settings: Option<&JournalSettings>) {
        *self.state.settings.lock() = settings.cloned();
        self.writer.wake();
    }

    /// Lets records pass a writer that hangs.
    pub fn watch(&self, shared: &Shared) {
        let mut outbox = shared.outbox.lock();
        if outbox.is_stalled(Instant::now()) {
            outbox.set_journal(JournalState::Failing);
            drop(outbox);
            self.state.raise_alarm(shared, "the disk does not answer");
        }
    }

    pub fn finish(self, deadline: Instant) {
        self.writer.stop(StopMode::Drain);
        self.writer.wait(deadline);
    }
}

struct Writer {
    shared: Arc<Shared>,
    state: Arc<WriterState>,
    settings: Option<JournalSettings>,
    /// The folder that was last open, and where its disk was mounted.
    mount: Option<(PathBuf, PathBuf)>,
    /// The journals that reloads have taken away while they had open events.
    former: Vec<JournalSettings>,
    /// The file that the outbox's cursors belong to.
    attached: Identity,
    /// The cursors on the disk. `None` until the first commit after opening.
    saved_cursors: Option<Cursors>,
    saved_revision: u64,
    last_commit: Instant,
    last_event: Instant,
    next_attempt: Instant,
    next_prune: Instant,
    next_alarm: Instant,
    has_set_aside: bool,
}

impl Writer {
    fn new(shared: &Arc<Shared>, settings: &JournalSettings) -> Self {
        shared.outbox.lock().set_journal(JournalState::Writing);
        let now = Instant::now();
        Self {
            shared: shared.clone(),
            state: Arc::new(WriterState {
                settings: Some(settings.clone()).into(),
                ..WriterState::default()
            }),
            settings: Some(settings.clone()),
            mount: None,
            former: Vec::new(),
            attached: None,
            saved_cursors: None,
            saved_revision: 0,
            last_commit: now,
            last_event: now,
            next_attempt: now,
            next_prune: now,
            next_alarm: now,
            has_set_aside: false,
        }
    }

    fn run(mut self) {
        let shared = self.shared.clone();
        loop {
            let is_last = shared.writer.mode() != StopMode::Run;
            let settings = self.state.settings.lock().clone();
            let mut database = shared.storage.database.lock();
            self.follow(&mut database, settings.clone());
            self.store_late_ends(is_last);
            if let Some(settings) = &settings
                && (is_last || Instant::now() >= self.next_attempt)
                && let Err(fault) = self.work(&mut database, settings, is_last)
            {
                self.fail(&mut database, &fault, settings);
            }
            if is_last {
                database.take().as_ref().map(Database::checkpoint);
                return;
            }
            MutexGuard::unlock_fair(database);
            shared.storage.opened.notify_all();
            shared.writer.wake.wait(BEAT);
        }
    }

    /// Lets go of a journal that a reload has moved or removed.
    fn follow(&mut self, database: &mut Option<Database>, settings: Option<JournalSettings>) {
        let dir = settings.as_ref().map(|it| it.dir.clone());
        let before = std::mem::replace(&mut self.settings, settings);
        if before.as_ref().map(|it| &it.dir) == dir.as_ref() {
            return;
        }
        if let Some(database) = database {
            let _ = self.commit(database, true);
            database.checkpoint();
        }
        self.detach(database);
        self.former.retain(|former| before.as_ref().is_none_or(|it| it.dir != former.dir));
        self.former.extend(before);
        let state = if dir.is_some() { JournalState::Writing } else { JournalState::Off };
        self.shared.outbox.lock().set_journal(state);
        self.next_attempt = Instant::now();
    }

    /// Gives former journals the ends of their events. Each would otherwise make up a second end,
    /// as after a crash, when it is next opened.
    fn store_late_ends(&mut self, is_last: bool) {
        self.former.retain(|former| self.shared.outbox.lock().awaits_ends(&former.dir));
        for former in &self.former {
            // An open journal gets them with its next commit.
            let is_open =
                self.shared.outbox.lock().offsets().is_some_and(|it| it.dir == former.dir);
            let is_present = self.settings.as_ref().is_some_and(|it| it.dir == former.dir);
            let ends = self.shared.outbox.lock().late_ends(&former.dir, is_last && !is_present);
            if is_open || ends.is_empty() || identity(&former.dir).is_none() {
                continue;
            }
            if Database::open(former).and_then(|it| it.add_late_ends(&ends)).is_ok() {
                self.shared.outbox.lock().late_ends_stored(&former.dir, &ends);
            }
        }
    }

    fn work(
        &mut self,
        slot: &mut Option<Database>,
        settings: &JournalSettings,
        is_last: bool,
    ) -> Result<(), Fault> {
        self.check_files(slot, settings)?;
        if slot.is_none() {
            self.open(slot, settings)?;
        }
        let database = slot.as_mut().expect("it is open");
        database.settings.clone_from(settings);
        // A deleted log has been dealt with above.
        let unreadable = self.shared.unreadable.lock().take();
        unreadable.filter(|it| !matches!(it, Fault::LogDeleted)).map_or(Ok(()), Err)?;
        let mut committed = self.commit(database, is_last);
        if committed.as_ref().is_err_and(|fault| fault.code() == Some(ErrorCode::DiskFull)) {
            let _ = self.shared.storage.prune(database);
            committed = self.commit(database, is_last);
        }
        // Also after a failure: on a full disk, this is what makes room.
        let pruned = if is_last { Ok(()) } else { self.prune(database) };
        committed.and(pruned)?;
        self.shared.outbox.lock().set_journal(JournalState::Writing);
        if self.state.alarm_is_out.swap(false, Ordering::Relaxed) {
            let detail = format!("journal {}: working again", settings.dir.display());
            self.shared.announce("journal_recovered", detail);
        }
        Ok(())
    }

    /// Closes a database whose files are no longer those in the folder.
    fn check_files(
        &mut self,
        slot: &mut Option<Database>,
        settings: &JournalSettings,
    ) -> Result<(), Fault> {
        if let Some((_, mount)) = self.mount.as_ref().filter(|(dir, _)| *dir == settings.dir)
            && !disk::is_mount_point(mount)
        {
            // It gets another device number when it returns, but is the same journal.
            self.attached = None;
            return Err(Fault::Unmounted(mount.clone()));
        }
        let has_gone = self.attached.is_some() && identity(&settings.dir) != self.attached;
        // The connection still has a deleted log open, and can move its records to the database.
        // A log that stays must be emptied too, or it would be applied to the next database.
        let is_saved = slot.as_ref().filter(|it| !it.is_in_place()).map(Database::checkpoint);
        let what = match is_saved {
            _ if has_gone => {
                self.detach(slot);
                "the database has gone, and its records with it"
            }
            Some(true) => {
                *slot = None;
                "a file beside journal.db was deleted; all records were saved"
            }
            Some(false) => return Err(Fault::LogDeleted),
            None => return Ok(()),
        };
        self.shared
            .announce("journal_damaged", format!("journal {}: {what}", settings.dir.display()));
        Ok(())
    }

    fn open(
        &mut self,
        slot: &mut Option<Database>,
        settings: &JournalSettings,
    ) -> Result<(), Fault> {
        let database = Database::open(settings)?;
        self.shared.storage.list_open_files(&database)?;
        // Before the ends of a crash name their clips. Retention reports it if this fails.
        let _ = self.shared.storage.record_sizes(&database);
        let (offsets, cameras) = (database.offsets()?, database.cameras()?);
        let memories = database.memories()?;
        self.shared.persisted.lock().load(cameras);
        self.shared.outbox.lock().memories.load(memories);
        self.shared.outbox.lock().attach(offsets);
        *self.shared.unreadable.lock() = None;
        (self.attached, self.saved_cursors) = (identity(&settings.dir), None);
        self.mount = disk::mount_point(&settings.dir).map(|mount| (settings.dir.clone(), mount));
        *slot = Some(database);
        Ok(())
    }

    fn detach(&mut self, database: &mut Option<Database>) {
        (*database, self.attached, self.saved_revision) = (None, None, 0);
        self.shared.outbox.lock().detach();
    }

    fn commit(&mut self, database: &Database, is_last: bool) -> Result<(), Fault> {
        let mut ends = if self.saved_cursors.is_none() { database.missing_ends()? } else { vec![] };
        let (cameras, revision) = self.shared.persisted.lock().since(self.saved_revision);
        let outbox = self.shared.outbox.lock();
        ends.retain(|end| !outbox.is_open(&end.id));
        let late_ends = outbox.late_ends(&database.dir, false);
        let cursors = outbox.offsets().map(|offsets| offsets.cursors.clone()).unwrap_or_default();
        let batch = outbox.waiting();
        let (memories, remembered) = outbox.memories.unsaved();
        // A crash ends an open event at the last commit, so that is kept within a tenth of its length.
        let beat = match outbox.awaits_ends(&database.dir) {
            true => (self.last_event.elapsed() / 10).clamp(BEAT, CLOCK_BEAT),
            false => CLOCK_BEAT,
        };
        drop(outbox);
        if batch.iter().any(|queued| matches!(*queued.record, Record::Event(_))) {
            self.last_event = Instant::now();
        }
        let idle = self.last_commit.elapsed();
        let is_due = is_last
            || !memories.is_empty()
            || idle >= beat
            || self.saved_cursors.as_ref().is_none_or(|saved| *saved != cursors && idle >= BEAT);
        if batch.is_empty() && cameras.is_empty() && late_ends.is_empty() && !is_due {
            return Ok(());
        }
        let ends: Vec<_> = ends.into_iter().map(Record::Event).collect();
        let late = database.still_open(&late_ends)?;
        let records = ends.iter().chain(&late).chain(batch.iter().map(|queued| &*queued.record));
        let last = database.write(records, &cursors, &cameras, &memories)?;
        let mut outbox = self.shared.outbox.lock();
        outbox.late_ends_stored(&database.dir, &late_ends);
        outbox.memories.mark_saved(remembered);
        outbox.committed(&batch, last);
        drop(outbox);
        self.shared.reports.lock().extend(ends);
        (self.saved_cursors, self.saved_revision) = (Some(cursors), revision);
        self.last_commit = Instant::now();
        Ok(())
    }

    fn prune(&mut self, database: &Database) -> Result<(), Fault> {
        if Instant::now() < self.next_prune {
            return Ok(());
        }
        let mut has_more = self.shared.storage.prune(database)?;
        let file_bytes = self.shared.storage.file_bytes(database)?;
        // The files' own rows may be what makes the database too large.
        if !has_more && let Some(row) = retention::prune_records(database, file_bytes)? {
            self.shared.outbox.lock().pruned(row);
            has_more = true;
        }
        let bytes = file_bytes + retention::database_bytes(&database.dir);
        self.shared.journal_bytes.store(bytes, Ordering::Relaxed);
        match has_more {
            true => self.shared.writer.wake.notify(),
            false => self.next_prune = Instant::now() + SWEEP,
        }
        Ok(())
    }

    fn fail(&mut self, database: &mut Option<Database>, fault: &Fault, settings: &JournalSettings) {
        let dir = settings.dir.display();
        // Only a new connection notices that a disk can be written again. A full one keeps its
        // connection, since opening takes room. So does one that alone has a deleted log.
        let has_deleted_log = database.as_ref().is_some_and(|it| !it.is_in_place())
            && self.attached.is_some()
            && !fault.is_damage();
        if fault.code() != Some(ErrorCode::DiskFull) && !has_deleted_log {
            *database = None;
        }
        // Once only, or a dying disk would fill up with damaged databases.
        if fault.is_damage()
            && !self.has_set_aside
            && let Ok(damaged) = set_aside(&settings.dir)
        {
            self.has_set_aside = true;
            self.detach(database);
            self.shared.writer.wake.notify();
            let damaged = damaged.display();
            let detail =
                format!("journal {dir}: {fault}; it is now {damaged}, and a new one starts");
            return self.shared.announce("journal_damaged", detail);
        }
        self.shared.outbox.lock().set_journal(JournalState::Failing);
        let now = Instant::now();
        self.next_attempt = now + RETRY;
        if now >= self.next_alarm && self.state.raise_alarm(&self.shared, &fault.to_string()) {
            self.next_alarm = now + BETWEEN_ALARMS;
        }
    }
}
