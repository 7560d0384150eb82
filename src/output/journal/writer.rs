//! The journal's threads: one commits what the outbox holds, one sweeps old files.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use rusqlite::ErrorCode;

use super::database::{Database, identity, set_aside};
use super::{Fault, retention};
use crate::model::error::Error;
use crate::model::outputs::JournalSettings;
use crate::model::record::Record;
use crate::output::hub::Hub;
use crate::output::outbox::{Cursors, JournalState, QUEUE_LIMIT};
use crate::output::worker::{Control, Order, Worker};

/// How long a cursor may stay unsaved. After a crash, so much is delivered again.
const BEAT: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_secs(3);
const SWEEP: Duration = Duration::from_secs(3);
/// A disk that is nearly full can fail and recover all the time.
const BETWEEN_ALARMS: Duration = Duration::from_secs(60);

/// What the owner and the two threads share.
#[derive(Default)]
struct Desk {
    settings: Mutex<Option<JournalSettings>>,
    file_bytes: AtomicU64,
    /// A failure has been announced, and no recovery yet.
    alarm_is_out: AtomicBool,
}

impl Desk {
    /// Says whether this is news.
    fn raise_alarm(&self, hub: &Hub, cause: &str) -> bool {
        let Some(settings) = self.settings.lock().clone() else { return false };
        let is_news = !self.alarm_is_out.swap(true, Ordering::Relaxed);
        if is_news {
            let detail = format!(
                "journal {}: {cause}; detection and delivery go on, and up to {QUEUE_LIMIT} \
                 records wait in memory",
                settings.dir.display()
            );
            hub.announce("journal_failed", detail);
        }
        is_news
    }
}

pub struct Journal {
    desk: Arc<Desk>,
    writer: Worker,
    _sweeper: Worker,
}

impl Journal {
    /// Opens the journal on this thread, so that its views are there before the first camera.
    /// Trouble with the disk is reported and retried. Only a refusal is an error.
    pub fn start(hub: &Arc<Hub>, settings: &JournalSettings) -> Result<Self, Error> {
        let mut writer = Writer::new(hub, settings);
        match writer.open(settings) {
            Err(fault) if fault.is_refusal() => return Err(fault.into_error(&settings.dir)),
            Err(fault) => writer.fail(&fault, settings),
            Ok(()) => {}
        }
        Ok(Self::spawn(writer))
    }

    /// For a reload, which must not wait for a disk.
    pub fn start_in_background(hub: &Arc<Hub>, settings: &JournalSettings) -> Self {
        Self::spawn(Writer::new(hub, settings))
    }

    fn spawn(writer: Writer) -> Self {
        let (hub, desk, control) = (writer.hub.clone(), writer.desk.clone(), Control::default());
        let sweep = {
            let (hub, desk, control) = (hub.clone(), desk.clone(), control.clone());
            move || sweep(&hub, &desk, &control)
        };
        Self {
            desk,
            writer: Worker::spawn("journal", hub.writer.clone(), None, || writer.run()),
            _sweeper: Worker::spawn("retention", control, None, sweep),
        }
    }

    pub fn reconfigure(&self, settings: Option<&JournalSettings>) {
        *self.desk.settings.lock() = settings.cloned();
        self.writer.wake();
    }

    /// Lets records pass a writer that hangs.
    pub fn watch(&self, hub: &Hub) {
        let mut outbox = hub.outbox.lock();
        if outbox.is_stalled(Instant::now()) {
            outbox.set_journal(JournalState::Failing);
            drop(outbox);
            self.desk.raise_alarm(hub, "the disk does not answer");
        }
    }

    pub fn finish(self, deadline: Instant) {
        self.writer.order(Order::Drain);
        self.writer.wait(deadline);
    }
}

fn sweep(hub: &Hub, desk: &Desk, control: &Control) {
    while control.order() == Order::Run {
        let (started, settings) = (Instant::now(), desk.settings.lock().clone());
        if let Some(settings) = settings {
            let bytes = retention::sweep_files(&settings, SystemTime::now());
            desk.file_bytes.store(bytes, Ordering::Relaxed);
            let bytes = bytes + retention::database_bytes(&settings.dir);
            hub.present.lock().journal_bytes = bytes;
        }
        // With many files, walk them less often.
        control.rest((started.elapsed() * 200).clamp(SWEEP, SWEEP * 100));
    }
}

struct Writer {
    hub: Arc<Hub>,
    desk: Arc<Desk>,
    dir: Option<PathBuf>,
    database: Option<Database>,
    /// The file that the outbox's cursors belong to.
    attached: Option<(u64, u64)>,
    /// The cursors on the disk. `None` until the first commit after opening.
    saved_cursors: Option<Cursors>,
    saved_revision: u64,
    last_commit: Instant,
    next_attempt: Instant,
    next_prune: Instant,
    next_alarm: Instant,
    has_set_aside: bool,
}

impl Writer {
    fn new(hub: &Arc<Hub>, settings: &JournalSettings) -> Self {
        hub.outbox.lock().set_journal(JournalState::Writing);
        let now = Instant::now();
        Self {
            hub: hub.clone(),
            desk: Arc::new(Desk { settings: Some(settings.clone()).into(), ..Desk::default() }),
            dir: Some(settings.dir.clone()),
            database: None,
            attached: None,
            saved_cursors: None,
            saved_revision: 0,
            last_commit: now,
            next_attempt: now,
            next_prune: now,
            next_alarm: now,
            has_set_aside: false,
        }
    }

    fn run(mut self) {
        loop {
            let is_last = self.hub.writer.order() != Order::Run;
            let settings = self.desk.settings.lock().clone();
            self.follow(settings.as_ref().map(|settings| settings.dir.clone()));
            if let Some(settings) = &settings
                && (is_last || Instant::now() >= self.next_attempt)
                && let Err(fault) = self.work(settings, is_last)
            {
                self.fail(&fault, settings);
            }
            if is_last {
                return self.database.iter().for_each(Database::checkpoint);
            }
            self.hub.writer.bell.wait(BEAT);
        }
    }

    /// Lets go of a journal that a reload has moved or removed.
    fn follow(&mut self, dir: Option<PathBuf>) {
        if dir == self.dir {
            return;
        }
        let _ = self.commit(true);
        self.detach();
        let state = if dir.is_some() { JournalState::Writing } else { JournalState::Off };
        self.hub.outbox.lock().set_journal(state);
        (self.dir, self.next_attempt) = (dir, Instant::now());
    }

    fn work(&mut self, settings: &JournalSettings, is_last: bool) -> Result<(), Fault> {
        if self.attached.is_some() && identity(&settings.dir) != self.attached {
            self.detach();
            let detail = format!("journal {}: the database has gone", settings.dir.display());
            self.hub.announce("journal_damaged", detail);
        }
        if self.database.is_none() {
            self.open(settings)?;
        }
        self.hub.unreadable.lock().take().map_or(Ok(()), Err)?;
        let committed = self.commit(is_last);
        // Also after a failure: on a full disk, this is what makes room.
        let pruned = if is_last { Ok(()) } else { self.prune(settings) };
        committed.and(pruned)?;
        self.hub.outbox.lock().set_journal(JournalState::Writing);
        if self.desk.alarm_is_out.swap(false, Ordering::Relaxed) {
            let detail = format!("journal {}: working again", settings.dir.display());
            self.hub.announce("journal_recovered", detail);
        }
        Ok(())
    }

    fn open(&mut self, settings: &JournalSettings) -> Result<(), Fault> {
        let database = Database::open(&settings.dir)?;
        let (shelf, cameras) = (database.shelf()?, database.cameras()?);
        self.hub.kept.lock().load(cameras);
        self.hub.outbox.lock().attach(shelf);
        *self.hub.unreadable.lock() = None;
        (self.attached, self.saved_cursors) = (identity(&settings.dir), None);
        self.database = Some(database);
        Ok(())
    }

    fn detach(&mut self) {
        (self.database, self.attached, self.saved_revision) = (None, None, 0);
        self.hub.outbox.lock().detach();
    }

    fn commit(&mut self, is_last: bool) -> Result<(), Fault> {
        let Some(database) = &mut self.database else { return Ok(()) };
        let mut ends = if self.saved_cursors.is_none() { database.missing_ends()? } else { vec![] };
        let (cameras, revision) = self.hub.kept.lock().since(self.saved_revision);
        let outbox = self.hub.outbox.lock();
        ends.retain(|end| !outbox.is_open(&end.id));
        let cursors = outbox.shelf().map(|shelf| shelf.cursors.clone()).unwrap_or_default();
        let batch = outbox.waiting();
        drop(outbox);
        let cursors_are_due = self.saved_cursors.as_ref().is_none_or(|saved| {
            *saved != cursors && (is_last || self.last_commit.elapsed() >= BEAT)
        });
        if batch.is_empty() && cameras.is_empty() && !cursors_are_due {
            return Ok(());
        }
        let ends: Vec<_> = ends.into_iter().map(Record::Event).collect();
        let records = ends.iter().chain(batch.iter().map(|queued| &*queued.record));
        let last = database.write(records, &cursors, &cameras)?;
        self.hub.outbox.lock().committed(&batch, last);
        self.hub.reports.lock().extend(ends);
        (self.saved_cursors, self.saved_revision) = (Some(cursors), revision);
        self.last_commit = Instant::now();
        Ok(())
    }

    fn prune(&mut self, settings: &JournalSettings) -> Result<(), Fault> {
        let due = Instant::now() >= self.next_prune;
        let Some(database) = self.database.as_ref().filter(|_| due) else { return Ok(()) };
        let file_bytes = self.desk.file_bytes.load(Ordering::Relaxed);
        match retention::prune_records(database, settings, file_bytes, SystemTime::now())? {
            Some(row) => {
                self.hub.outbox.lock().pruned(row);
                self.hub.writer.bell.ring();
            }
            None => self.next_prune = Instant::now() + SWEEP,
        }
        Ok(())
    }

    fn fail(&mut self, fault: &Fault, settings: &JournalSettings) {
        let dir = settings.dir.display();
        // Only a new connection notices that a disk can be written again. A full one keeps its
        // connection, since opening takes room.
        if fault.code() != Some(ErrorCode::DiskFull) {
            self.database = None;
        }
        // Once only, or a dying disk would fill up with damaged databases.
        if fault.is_damage()
            && !self.has_set_aside
            && let Ok(damaged) = set_aside(&settings.dir)
        {
            self.has_set_aside = true;
            self.detach();
            let damaged = damaged.display();
            let detail =
                format!("journal {dir}: {fault}; it is now {damaged}, and a new one starts");
            return self.hub.announce("journal_damaged", detail);
        }
        self.hub.outbox.lock().set_journal(JournalState::Failing);
        let now = Instant::now();
        self.next_attempt = now + RETRY;
        if now >= self.next_alarm && self.desk.raise_alarm(&self.hub, &fault.to_string()) {
            self.next_alarm = now + BETWEEN_ALARMS;
        }
    }
}
