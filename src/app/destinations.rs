//! Hands each record and observation to everyone who wants it.

use std::time::{Duration, Instant, SystemTime};

use crossbeam::channel::Sender;

use super::{Audience, secrets};
use crate::capture::Tap;
use crate::engine::Engine;
use crate::model::command::Command;
use crate::model::error::Error;
use crate::model::health::ReferenceView;
use crate::model::measurement::Totals;
use crate::model::observation::Observation;
use crate::model::record::{Notice, Record};
use crate::model::settings::Settings;

pub struct Destinations<'a> {
    pub audience: &'a mut dyn Audience,
}

impl<'a> Destinations<'a> {
    pub fn start(
        _settings: &Settings,
        _commands: Sender<Command>,
        audience: &'a mut dyn Audience,
    ) -> Result<Self, Error> {
        Ok(Self { audience })
    }

    pub fn reconfigure(&mut self, _settings: &Settings) {}

    /// Records that no frame caused.
    pub fn send(&mut self, records: &mut [Record]) {
        records.iter().for_each(|record| self.deliver(record));
    }

    pub fn send_frame(&mut self, observation: &Observation, records: &mut [Record]) {
        records.iter().for_each(|record| self.deliver(record));
        self.audience.observe(observation);
    }

    /// Tells the log, and everyone else by a `notice` record.
    pub fn notify(
        &mut self,
        level: log::Level,
        camera: Option<String>,
        reason: &str,
        detail: String,
    ) {
        let detail = secrets::redact(&detail);
        match &camera {
            Some(camera) => log::log!(level, "{camera}: {detail}"),
            None => log::log!(level, "{detail}"),
        }
        let (time, reason) = (Some(SystemTime::now()), reason.to_owned());
        self.deliver(&Record::Notice(Notice { camera, time, reason, detail }));
    }

    fn deliver(&mut self, record: &Record) {
        self.audience.record(record);
    }

    pub fn pulse(
        &mut self,
        _engine: &Engine,
        _totals: impl FnOnce() -> Vec<(String, Totals)>,
        _hung_stage: Option<&str>,
        progress: Option<(Duration, Duration)>,
    ) {
        for record in self.audience.pulse(progress) {
            self.deliver(&record);
        }
    }

    pub fn wants_first_picture(&self) -> bool {
        false
    }

    pub fn wants_picture(&mut self, _observation: &Observation) -> bool {
        false
    }

    pub fn tap(&self, _camera: &str) -> Option<Tap> {
        None
    }

    pub fn view(&self, _camera: &str) -> Option<ReferenceView> {
        None
    }

    pub fn store_view(&mut self, _camera: &str, _view: ReferenceView) {}

    pub fn is_armed(&self, _camera: &str) -> bool {
        true
    }

    pub fn set_armed(&mut self, _camera: &str, _armed: bool) {}

    /// An error says what had to be given up.
    pub fn finish(self, _deadline: Instant) -> Result<(), Error> {
        Ok(())
    }
}
