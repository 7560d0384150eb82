//! The journal, the sinks and the status, for the rules thread. Only `start` and `finish` ever wait.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread;
use std::time::{Duration, Instant};

use crate::analyzer::outcome::Observation;
use crate::config::settings::Settings;
use crate::model::command::NodeHandle;
use crate::model::error::Error;
use crate::model::health::ReferenceView;
use crate::model::record::{Event, EventState, Record};
use crate::sinks::consumer::Consumer;
use crate::sinks::{SinkSettings, sink};
use crate::status::{Monitor, Progress};
use crate::storage::journal::Journal;
use crate::storage::losses::{Losses, records};
use crate::storage::outbox::JournalState;
use crate::storage::timer::Timer;
use crate::storage::worker::{Notify, StopMode, Worker};

/// The end of the time to finish, which is left to the journal to save the cursors.
const FOR_CURSORS: Duration = Duration::from_millis(250);
/// The end of the time to finish, in which a destination that fails is not tried again.
const LAST_ATTEMPT: Duration = Duration::from_secs(2);

pub struct Outputs {
    pub monitor: Monitor,
    commands: NodeHandle,
    journal: Option<Journal>,
    /// By name.
    sinks: BTreeMap<String, (SinkSettings, Worker)>,
    losses: Losses,
}

impl Outputs {
    /// Fails for a journal that is not ours to write. A disk, broker or endpoint that is out of
    /// order is reported and tried again.
    pub fn start(settings: &Settings, commands: NodeHandle) -> Result<Self, Error> {
        let (monitor, sinks, losses) = Default::default();
        let mut outputs = Self { monitor, commands, journal: None, sinks, losses };
        outputs.rename_cursors(settings);
        let storage = &outputs.monitor.storage;
        for sink in &settings.outputs.sinks {
            // Before the journal, so that each gets what the journal has to say at its start.
            storage.outbox.lock().join(&sink.name(), Notify::default());
        }
        outputs.journal =
            settings.outputs.journal.as_ref().map(|it| Journal::start(storage, it)).transpose()?;
        outputs.reconfigure(settings);
        Ok(outputs)
    }

    /// A journal may hold a cursor under a name that its sink no longer has.
    fn rename_cursors(&self, settings: &Settings) {
        let sinks = &settings.outputs.sinks;
        let is_free = |name: &String| sinks.iter().all(|sink| sink.name() != *name);
        let renames = sinks.iter().flat_map(|sink| {
            sink.former_names().into_iter().filter(is_free).map(|it| (it, sink.name()))
        });
        self.monitor.storage.outbox.lock().set_renames(renames.collect());
    }

    /// Sinks whose settings are unchanged keep their connections. The node's name never changes.
    pub fn reconfigure(&mut self, settings: &Settings) {
        self.rename_cursors(settings);
        let snapshots = settings.outputs.evidence.as_ref().is_some_and(|it| it.snapshots);
        self.monitor.status.lock().configure(&settings.node, snapshots, &settings.cameras);
        self.monitor.storage.pictures.lock().are_wanted = settings.outputs.want_pictures();
        self.monitor.changed.notify();
        match (&self.journal, &settings.outputs.journal) {
            (Some(journal), wanted) => journal.reconfigure(wanted.as_ref()),
            (None, Some(it)) => {
                self.journal = Some(Journal::start_in_background(&self.monitor.storage, it))
            }
            (None, None) => {}
        }

        let mut before = std::mem::take(&mut self.sinks);
        for sink in &settings.outputs.sinks {
            let worker = match before.remove(&sink.name()) {
                Some((old, worker)) if old == *sink => worker,
                Some((old, worker)) => {
                    let is_continued = old.footprint() == sink.footprint();
                    worker.stop(if is_continued { StopMode::Yield } else { StopMode::Retire });
                    self.spawn(sink, Some(worker))
                }
                None => self.spawn(sink, None),
            };
            self.sinks.insert(sink.name(), (sink.clone(), worker));
        }
        for (name, (_, worker)) in before {
            worker.stop(StopMode::Retire);
            let lost = self.monitor.storage.outbox.lock().leave(&name);
            if lost > 0 {
                let detail = format!("{name}: {} given up, as it left the config", records(lost));
                self.monitor.storage.report("records_lost", detail);
            }
        }
    }

    fn spawn(&self, sink: &SinkSettings, predecessor: Option<Worker>) -> Worker {
        let (monitor, commands, name) = (self.monitor.clone(), self.commands.clone(), sink.name());
        let consumer = Arc::new(Consumer::join(monitor, commands, &name, sink.longest_pause()));
        let (control, client) = (consumer.control.clone(), sink.client(consumer.clone()));
        let kind = name.split(':').next().unwrap_or_default();
        Worker::spawn(kind, control, predecessor, move || sink::run(&consumer, client))
    }

    pub fn record(&self, record: &Record) {
        let is_sent = match record {
            Record::Tiles(_) | Record::Tracks(_) => return,
            Record::Event(_) | Record::Value(_) | Record::Camera(_) | Record::Notice(_) => true,
            // Once for each spell of loss.
            Record::Loss(loss) => {
                let status = self.monitor.status.lock();
                loss.lasting
                    && status.cameras.get(&loss.camera).is_some_and(|it| !it.has_lasting_loss())
            }
            Record::Summary(_) => false,
        };
        if let Record::Event(event @ Event { direction: Some(direction), .. }) = record
            && event.state == EventState::Start
        {
            self.monitor.storage.persisted.lock().count(&event.camera, &event.rule, *direction);
        }
        // In this order, so that a state is never published before its record is journalled.
        if is_sent {
            self.monitor.storage.send(record.clone());
        }
        self.monitor.status.lock().note(record);
        self.monitor.changed.notify();
    }

    pub fn observe(&self, observation: &Observation) {
        if self.monitor.status.lock().observe(observation) {
            self.monitor.changed.notify();
        }
    }

    pub fn source_ended(&self, camera: &str) {
        self.monitor.status.lock().source_ended(camera);
        self.monitor.changed.notify();
    }

    /// The heartbeat, a few times a second. Gives the outputs' own records, for standard output.
    pub fn tick(&mut self, progress: Progress) -> Vec<Record> {
        let mut status = self.monitor.status.lock();
        (status.progress, status.heartbeat) = (progress, Instant::now());
        drop(status);
        if let Some(journal) = &self.journal {
            journal.watch(&self.monitor.storage);
        }
        let reports = self.reports(false);
        if !reports.is_empty() {
            // The node's health is among the retained topics.
            self.monitor.changed.notify();
        }
        reports
    }

    fn reports(&mut self, last: bool) -> Vec<Record> {
        let news = self.losses.news(&self.monitor.storage.outbox.lock(), last);
        for (reason, detail) in news {
            self.monitor.storage.report(reason, detail);
        }
        std::mem::take(&mut self.monitor.storage.reports.lock())
    }

    pub fn view(&self, camera: &str) -> Option<ReferenceView> {
        self.monitor.storage.persisted.lock().get(camera).view
    }

    pub fn store_view(&self, camera: &str, view: ReferenceView) {
        self.monitor.storage.persisted.lock().change(camera, |memory| memory.view = Some(view));
        self.monitor.storage.writer.wake.notify();
    }

    pub fn set_armed(&self, camera: &str, armed: bool, length: Option<Duration>) {
        let switch = (Some(armed), length.map(Timer::start));
        self.monitor.storage.persisted.lock().change(camera, |it| (it.armed, it.timer) = switch);
        self.monitor.storage.writer.wake.notify();
        self.monitor.changed.notify();
    }

    pub fn set_evidence_failing(&self, is_failing: bool) {
        if self.monitor.storage.evidence_failing.swap(is_failing, Ordering::Relaxed) != is_failing {
            self.monitor.changed.notify();
        }
    }

    /// Takes a camera's latest snapshot, as JPEG, from any thread.
    pub fn snapshots(&self) -> impl Fn(&str, &str, Arc<[u8]>) + Clone + Send + Sync + use<> {
        let monitor = self.monitor.clone();
        move |camera, event, jpeg| {
            monitor.storage.pictures.lock().add(event, &jpeg);
            let mut status = monitor.status.lock();
            if status.snapshots
                && let Some(camera) = status.cameras.get_mut(camera)
            {
                camera.snapshot = Some(jpeg);
            }
            monitor.changed.notify();
        }
    }

    /// Delivers what it can by `deadline`, and gives the last of its own records. It fails if
    /// records were left that no journal keeps for the next start.
    pub fn finish(mut self, deadline: Instant) -> (Vec<Record>, Result<(), Error>) {
        while Instant::now() + LAST_ATTEMPT < deadline
            && !self.monitor.storage.outbox.lock().is_delivered()
        {
            thread::sleep(Duration::from_millis(20));
        }
        let workers = || self.sinks.values().map(|(_, worker)| worker);
        workers().for_each(|worker| worker.stop(StopMode::Drain));
        workers().for_each(|worker| _ = worker.wait(deadline - FOR_CURSORS));
        if let Some(journal) = self.journal.take() {
            journal.finish(deadline);
        }

        let outbox = self.monitor.storage.outbox.lock();
        let is_stored = outbox.journal() == JournalState::Writing;
        for (name, destination) in outbox.destinations() {
            let unsent = if is_stored { destination.unsent } else { 0 };
            let kept = outbox.undelivered(name) - outbox.queued_for(name).len() as u64 + unsent;
            if kept > 0 {
                log::warn!("{name}: the journal keeps {} for the next start", records(kept));
            }
        }
        let unstored =
            if outbox.journal() == JournalState::Off { 0 } else { outbox.waiting().len() };
        let left = outbox.destinations().map(|(name, destination)| {
            let unsent = if is_stored { 0 } else { destination.unsent as usize };
            (name, outbox.queued_for(name).len() + unsent)
        });
        let left = left.chain([("journal", unstored)]).filter(|(_, count)| *count > 0);
        let left =
            left.map(|(name, count)| format!("{name}: {} given up at exit", records(count as u64)));
        let left: Vec<_> = left.collect();
        drop(outbox);
        for detail in &left {
            self.monitor.storage.report("records_lost", detail.clone());
        }
        let result = if left.is_empty() { Ok(()) } else { Err(Error::failed(left.join("; "))) };
        (self.reports(true), result)
    }
}
