//! All the outputs behind one face, for the rules thread. Only `start` and `finish` ever wait.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread;
use std::time::{Duration, Instant};

use crossbeam::channel::Sender;

use crate::model::command::Command;
use crate::model::error::Error;
use crate::model::health::ReferenceView;
use crate::model::observation::Observation;
use crate::model::outputs::{MqttSettings, WebhookSettings};
use crate::model::record::Record;
use crate::model::settings::Settings;
use crate::sinks::consumer::Consumer;
use crate::sinks::{mqtt, tls, webhook};
use crate::status::Progress;
use crate::status::health::Monitor;
use crate::storage::journal::{EvidenceStore, Journal};
use crate::storage::losses::{Losses, records};
use crate::storage::outbox::JournalState;
use crate::storage::shared::Shared;
use crate::storage::worker::{Notify, StopMode, Worker};

const MQTT: &str = "mqtt";
/// The end of the time to finish, which is left to the journal to save the cursors.
const FOR_CURSORS: Duration = Duration::from_millis(250);
/// The end of the time to finish, in which a destination that fails is not tried again.
const LAST_ATTEMPT: Duration = Duration::from_secs(2);

#[derive(Clone, PartialEq)]
enum Target {
    Mqtt(MqttSettings),
    Webhook(WebhookSettings),
}

impl Target {
    /// By the name that their cursors, metrics and notices have.
    fn all(settings: &Settings) -> BTreeMap<String, Self> {
        let mqtt = settings.outputs.mqtt.iter().map(|it| (MQTT.to_owned(), Self::Mqtt(it.clone())));
        let webhooks = settings.outputs.webhooks.iter();
        mqtt.chain(webhooks.map(|it| (format!("webhook:{}", it.name), Self::Webhook(it.clone()))))
            .collect()
    }

    /// Whether `next` publishes over what this one has left on a broker.
    fn is_continued_by(&self, next: &Self) -> bool {
        match (self, next) {
            (Self::Mqtt(old), Self::Mqtt(new)) => {
                (&old.prefix, &old.discovery) == (&new.prefix, &new.discovery)
            }
            _ => true,
        }
    }
}

pub struct Outputs {
    shared: Arc<Shared>,
    commands: Sender<Command>,
    node: String,
    journal: Option<Journal>,
    destinations: BTreeMap<String, (Target, Worker)>,
    /// Rings when the cameras' present state has changed.
    news: Notify,
    losses: Losses,
}

impl Outputs {
    /// Refuses a `ca_file` that is of no use.
    pub fn validate(settings: &Settings) -> Result<(), Error> {
        for (name, target) in Target::all(settings) {
            if let Target::Mqtt(MqttSettings { ca_file: Some(path), .. })
            | Target::Webhook(WebhookSettings { ca_file: Some(path), .. }) = target
            {
                tls::roots(Some(&path))
                    .map_err(|cause| Error::usage(format!("{name}: {cause}")))?;
            }
        }
        Ok(())
    }

    /// Fails for a journal that is not ours to write. A disk, broker or endpoint that is out of
    /// order is reported and tried again.
    pub fn start(settings: &Settings, commands: Sender<Command>) -> Result<Self, Error> {
        let shared = Arc::new(Shared::default());
        shared.present.lock().configure(settings);
        shared.outbox.lock().set_renames(webhook::renames(settings));
        for name in Target::all(settings).keys() {
            // Before the journal, so that each gets what the journal has to say at its start.
            shared.outbox.lock().join(name, Notify::default());
        }
        let journal = settings.outputs.journal.as_ref().map(|it| Journal::start(&shared, it));
        let mut outputs = Self {
            journal: journal.transpose()?,
            shared,
            commands,
            node: settings.node.clone(),
            destinations: BTreeMap::new(),
            news: Notify::default(),
            losses: Losses::default(),
        };
        outputs.reconfigure(settings);
        Ok(outputs)
    }

    /// Dispatcher whose settings are unchanged keep their connections.
    pub fn reconfigure(&mut self, settings: &Settings) {
        self.shared.outbox.lock().set_renames(webhook::renames(settings));
        self.shared.present.lock().configure(settings);
        self.news.notify();
        match (&self.journal, &settings.outputs.journal) {
            (Some(journal), wanted) => journal.reconfigure(wanted.as_ref()),
            (None, Some(it)) => self.journal = Some(Journal::start_in_background(&self.shared, it)),
            (None, None) => {}
        }

        let same_node = std::mem::replace(&mut self.node, settings.node.clone()) == settings.node;
        let mut before = std::mem::take(&mut self.destinations);
        for (name, target) in Target::all(settings) {
            let worker = match before.remove(&name) {
                Some((old, worker)) if old == target && same_node => worker,
                Some((old, worker)) => {
                    let continued = same_node && old.is_continued_by(&target);
                    worker.order(if continued { StopMode::Yield } else { StopMode::Retire });
                    self.spawn(&name, target.clone(), Some(worker))
                }
                None => self.spawn(&name, target.clone(), None),
            };
            self.destinations.insert(name, (target, worker));
        }
        for (name, (_, worker)) in before {
            worker.order(StopMode::Retire);
            let lost = self.shared.outbox.lock().leave(&name);
            if lost > 0 {
                let detail = format!("{name}: {} given up, as it left the config", records(lost));
                self.shared.report("records_lost", detail);
            }
        }
    }

    fn spawn(&self, name: &str, target: Target, predecessor: Option<Worker>) -> Worker {
        let (consumer, node) = (Consumer::join(&self.shared, name), self.node.clone());
        let control = consumer.control.clone();
        match target {
            Target::Mqtt(settings) => {
                let client =
                    mqtt::Client::new(consumer, settings, &node, &self.news, &self.commands);
                Worker::spawn("mqtt", control, predecessor, || client.run())
            }
            Target::Webhook(settings) => {
                let work = move || webhook::run(&consumer, &settings, &node);
                Worker::spawn("webhook", control, predecessor, work)
            }
        }
    }

    pub fn record(&self, record: &Record) {
        let is_sent = match record {
            Record::Tiles(_) => return,
            Record::Event(_) | Record::Camera(_) | Record::Notice(_) => true,
            // Once for each spell of loss.
            Record::Loss(loss) => {
                let present = self.shared.present.lock();
                loss.lasting
                    && present.cameras.get(&loss.camera).is_some_and(|it| !it.has_lasting_loss())
            }
            Record::Summary(_) => false,
        };
        // In this order, so that a state is never published before its record is journalled.
        if is_sent {
            self.shared.send(record.clone());
        }
        self.shared.present.lock().note(record);
        self.news.notify();
    }

    pub fn observe(&self, observation: &Observation) {
        if self.shared.present.lock().observe(observation) {
            self.news.notify();
        }
    }

    pub fn source_ended(&self, camera: &str) {
        self.shared.present.lock().source_ended(camera);
        self.news.notify();
    }

    /// The heartbeat, a few times a second. Gives the outputs' own records, for standard output.
    pub fn tick(&mut self, progress: Progress) -> Vec<Record> {
        let mut present = self.shared.present.lock();
        (present.progress, present.heartbeat) = (progress, Instant::now());
        drop(present);
        if let Some(journal) = &self.journal {
            journal.watch(&self.shared);
        }
        let reports = self.reports(false);
        if !reports.is_empty() {
            // The node's health is among the retained topics.
            self.news.notify();
        }
        reports
    }

    fn reports(&mut self, last: bool) -> Vec<Record> {
        let news = self.losses.news(&self.shared.outbox.lock(), last);
        for (reason, detail) in news {
            self.shared.report(reason, detail);
        }
        std::mem::take(&mut self.shared.reports.lock())
    }

    pub fn view(&self, camera: &str) -> Option<ReferenceView> {
        self.shared.kept.lock().get(camera).view
    }

    pub fn store_view(&self, camera: &str, view: ReferenceView) {
        self.shared.kept.lock().change(camera, |memory| memory.view = Some(view));
        self.shared.writer.wake.notify();
    }

    pub fn is_armed(&self, camera: &str) -> bool {
        self.shared.kept.lock().get(camera).armed.unwrap_or(true)
    }

    pub fn set_armed(&self, camera: &str, armed: bool) {
        self.shared.kept.lock().change(camera, |memory| memory.armed = Some(armed));
        self.shared.writer.wake.notify();
        self.news.notify();
    }

    pub fn monitor(&self) -> Monitor {
        Monitor(self.shared.clone())
    }

    /// Gives the place for the evidence of a journal, by its folder.
    pub fn evidence_stores(&self) -> impl Fn(&Path) -> EvidenceStore + use<> {
        let shared = self.shared.clone();
        move |dir| EvidenceStore::new(&shared, dir)
    }

    pub fn set_evidence_failing(&self, is_failing: bool) {
        if self.shared.evidence_failing.swap(is_failing, Ordering::Relaxed) != is_failing {
            self.news.notify();
        }
    }

    /// Takes a camera's latest snapshot, as JPEG, from any thread.
    pub fn snapshots(&self) -> impl Fn(&str, Arc<[u8]>) + Clone + Send + Sync + use<> {
        let (shared, news) = (self.shared.clone(), self.news.clone());
        move |camera, jpeg| {
            if let Some(camera) = shared.present.lock().cameras.get_mut(camera) {
                camera.snapshot = Some(jpeg);
            }
            news.notify();
        }
    }

    /// Delivers what it can by `deadline`, and gives the last of its own records. It fails if
    /// records were left that no journal keeps for the next start.
    pub fn finish(mut self, deadline: Instant) -> (Vec<Record>, Result<(), Error>) {
        while Instant::now() + LAST_ATTEMPT < deadline && !self.shared.outbox.lock().is_delivered()
        {
            thread::sleep(Duration::from_millis(20));
        }
        let workers = || self.destinations.values().map(|(_, worker)| worker);
        workers().for_each(|worker| worker.order(StopMode::Drain));
        workers().for_each(|worker| _ = worker.wait(deadline - FOR_CURSORS));
        if let Some(journal) = self.journal.take() {
            journal.finish(deadline);
        }

        let outbox = self.shared.outbox.lock();
        for (name, _) in outbox.destinations() {
            let kept = outbox.undelivered(name) - outbox.queued_for(name).len() as u64;
            if kept > 0 {
                log::warn!("{name}: the journal keeps {} for the next start", records(kept));
            }
        }
        let unstored =
            if outbox.journal() == JournalState::Off { 0 } else { outbox.waiting().len() };
        let left = outbox.destinations().map(|(name, _)| (name, outbox.queued_for(name).len()));
        let left = left.chain([("journal", unstored)]).filter(|(_, count)| *count > 0);
        let left =
            left.map(|(name, count)| format!("{name}: {} given up at exit", records(count as u64)));
        let left: Vec<_> = left.collect();
        drop(outbox);
        for detail in &left {
            self.shared.report("records_lost", detail.clone());
        }
        let result = if left.is_empty() { Ok(()) } else { Err(Error::failed(left.join("; "))) };
        (self.reports(true), result)
    }
}
