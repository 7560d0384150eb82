//! Hands each record and observation to everyone who wants it.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use super::Observer;
use super::outputs::Outputs;
use crate::analyzer::engine::Engine;
use crate::analyzer::outcome::Observation;
use crate::config::settings::Settings;
use crate::evidence::{Evidence, Files, HeldRecords, Item, Trouble};
use crate::model::command::NodeHandle;
use crate::model::error::Error;
use crate::model::measurement::Totals;
use crate::model::record::{Notice, Record};
use crate::model::redaction;
use crate::status::Progress;
use crate::web::Web;

pub struct Dispatcher<'a> {
    pub observer: &'a mut dyn Observer,
    pub outputs: Outputs,
    pub evidence: Evidence,
    held: HeldRecords,
    web: Web,
}

impl<'a> Dispatcher<'a> {
    pub fn start(
        settings: &Settings,
        commands: NodeHandle,
        observer: &'a mut dyn Observer,
    ) -> Result<Self, Error> {
        let outputs = Outputs::start(settings, commands.clone())?;
        let storage = outputs.monitor.storage.clone();
        let mut evidence = Evidence::start(storage, Arc::new(outputs.snapshots()))?;
        configure(&mut evidence, settings);
        evidence.make_folder()?;
        let validate = |loaded: &_| super::validate(loaded).map(drop);
        let web = Web::start(settings, commands, outputs.monitor.clone(), validate)?;
        Ok(Self { observer, outputs, evidence, held: HeldRecords::default(), web })
    }

    pub fn reconfigure(&mut self, settings: &Settings) {
        self.outputs.reconfigure(settings);
        configure(&mut self.evidence, settings);
        self.web.reconfigure(settings);
    }

    /// Records that no frame caused.
    pub fn send(&mut self, records: &mut [Record]) {
        for record in records {
            let files = self.evidence.note(record);
            self.enqueue(record, files);
        }
        self.release();
    }

    pub fn send_frame(&mut self, observation: &Observation, records: &mut [Record]) {
        let files = self.evidence.observe(observation, records);
        records.iter().zip(files).for_each(|(record, files)| self.enqueue(record, files));
        self.release();
        self.outputs.observe(observation);
        self.web.observe(observation);
        self.observer.observe(observation);
    }

    /// Tells the log, and everyone else by a `notice` record.
    pub fn notify(
        &mut self,
        level: log::Level,
        camera: Option<String>,
        reason: &str,
        detail: String,
    ) {
        let detail = redaction::redact(&detail);
        match &camera {
            Some(camera) => log::log!(level, "{camera}: {detail}"),
            None => log::log!(level, "{detail}"),
        }
        let (time, reason) = (Some(SystemTime::now()), reason.to_owned());
        self.enqueue(&Record::Notice(Notice { camera, time, reason, detail }), Files::default());
    }

    fn report(&mut self, troubles: Vec<Trouble>) {
        for Trouble { camera, reason, detail } in troubles {
            self.notify(log::Level::Warn, Some(camera), reason, detail);
        }
    }

    /// An event's record waits for its files, and every later record for it.
    fn enqueue(&mut self, record: &Record, files: Files) {
        match self.held.is_empty() && files.snapshot.is_none() && files.clips.is_empty() {
            true => self.deliver(record),
            false => self.held.push(Item::Record(record.clone().into()), files),
        }
    }

    /// Delivers the records whose files have been stored.
    pub fn release(&mut self) {
        while let Some(item) = self.held.pop_ready(Instant::now()) {
            self.pass_on(item);
        }
    }

    /// Whether [`Self::release`] should be called again soon.
    pub fn is_holding(&self) -> bool {
        !self.held.is_empty()
    }

    fn pass_on(&mut self, item: Item) {
        match item {
            Item::Record(record) => self.deliver(&record),
            Item::SourceEnded(camera) => {
                self.outputs.source_ended(&camera);
                self.web.source_ended(&camera);
            }
        }
    }

    fn deliver(&mut self, record: &Record) {
        self.outputs.record(record);
        self.show(record);
    }

    /// For those who watch now, and not for the journal and its destinations.
    fn show(&mut self, record: &Record) {
        self.web.record(record);
        self.observer.record(record);
    }

    pub fn tick(
        &mut self,
        engine: &Engine,
        totals: Vec<(String, Totals)>,
        hung_stage: Option<&str>,
        progress: Option<(Duration, Duration)>,
    ) {
        let progress_so_far = Progress {
            backend: engine.backend(),
            totals,
            stages: engine.statistics().stages().into(),
            hung_stage: hung_stage.map(str::to_owned),
        };
        self.release();
        self.outputs.set_evidence_failing(self.evidence.is_failing() || self.held.is_disk_hung());
        self.evidence.probe();
        let troubles = self.evidence.troubles();
        self.report(troubles);
        for record in self.outputs.tick(progress_so_far) {
            self.show(&record);
        }
        for record in self.observer.tick(progress) {
            self.enqueue(&record, Files::default());
        }
    }

    /// Files wait while this is true. Live cameras cannot.
    pub fn is_behind(&self) -> bool {
        self.observer.is_behind() || self.evidence.is_behind() || self.held.is_behind()
    }

    /// A run whose sources have ended waits for its snapshots and clips, however slow the disk.
    pub fn is_writing(&self) -> bool {
        self.evidence.is_writing() || self.is_holding()
    }

    /// The camera's source is over, and no other takes its place.
    pub fn source_ended(&mut self, camera: &str) {
        self.held.push(Item::SourceEnded(camera.to_owned()), Files::default());
        self.release();
    }

    pub fn is_watched(&self, camera: &str) -> bool {
        self.web.is_watched(camera)
    }

    pub fn wants_picture(&mut self, observation: &Observation) -> bool {
        self.evidence.wants_picture(observation)
            || self.web.wants_picture(&observation.layout.camera.name)
    }

    /// An error says what had to be given up.
    pub fn finish(mut self, deadline: Instant) -> Result<(), Error> {
        // A slow disk must leave time for the records.
        let half_way = deadline - deadline.saturating_duration_since(Instant::now()) / 2;
        let (troubles, kept) = self.evidence.finish(half_way);
        while let Some(item) = self.held.pop() {
            self.pass_on(item);
        }
        self.report(troubles);
        let (reports, result) = self.outputs.finish(deadline);
        reports.iter().for_each(|record| self.observer.record(record));
        self.web.finish(deadline);
        result.and(kept)
    }
}

fn configure(evidence: &mut Evidence, Settings { outputs, cameras, .. }: &Settings) {
    let (in_journal, for_alerts) = (outputs.journal.is_some(), outputs.want_pictures());
    evidence.reconfigure(outputs.evidence.clone(), in_journal, for_alerts, cameras);
}
