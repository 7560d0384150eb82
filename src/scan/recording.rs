//! One recording while it is scanned, and the rows that come of its events.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use crate::analyzer::outcome::Observation;
use crate::analyzer::{FrameSender, Report};
use crate::capture::{Capture, FIRST_SECOND};
use crate::evidence::Evidence;
use crate::evidence::clips::Cutter;
use crate::model::error::Error;
use crate::model::evidence::FileStatus;
use crate::model::measurement::Stamp;
use crate::model::record::{Event, EventState, Record};

/// One event, from its start to its end.
pub struct Row {
    /// In seconds.
    pub start: f64,
    /// It has the event's peak.
    pub end: Event,
    pub time: Option<SystemTime>,
    pub snapshot: Option<FileStatus>,
    pub cut: Option<FileStatus>,
}

impl Row {
    pub fn awaits_files(&self) -> bool {
        self.snapshot.iter().chain(&self.cut).any(FileStatus::is_pending)
    }
}

pub struct OpenRecording {
    /// Its place among all that are scanned.
    pub index: usize,
    pub name: String,
    pub capture: Capture,
    pub sender: FrameSender,
    pub cutter: Option<Cutter>,
    pub events: Events,
}

#[derive(Default)]
pub struct Events {
    pub rows: Vec<Row>,
    /// Why some of them have no cut.
    pub failure: Option<Error>,
    /// The start and the cut of those that have not ended, by their ids.
    open: HashMap<String, (f64, Option<FileStatus>)>,
    last: Option<Stamp>,
    /// Reports of the first second, which are void if the file is read again.
    undecided: Vec<Report>,
    is_decided: bool,
}

impl OpenRecording {
    /// For how long the frame stands, if the report is about one.
    pub fn elapsed(&self, report: &Report) -> Option<Duration> {
        let pts = report.observation.as_ref()?.stamp.pts;
        Some(pts.since(self.events.last.map_or(pts, |last| last.pts)).min(FIRST_SECOND))
    }

    pub fn take(&mut self, report: Report, evidence: &mut Evidence) {
        let events = &mut self.events;
        let stamp = report.observation.as_ref().map(|it| it.stamp);
        if stamp.zip(events.last).is_some_and(|(now, last)| now.frame <= last.frame) {
            events.undecided.clear();
            events.is_decided = true;
        }
        events.last = stamp.or(events.last);
        events.is_decided |= report.is_last || stamp.is_some_and(|it| it.pts.0 >= FIRST_SECOND);
        if !events.is_decided {
            return events.undecided.extend(Some(report).filter(|it| !it.records.is_empty()));
        }
        for Report { records, observation, .. } in
            std::mem::take(&mut events.undecided).into_iter().chain([report])
        {
            self.note(records, observation.as_ref(), evidence);
        }
    }

    fn note(&mut self, records: Vec<Record>, frame: Option<&Observation>, evidence: &mut Evidence) {
        let files = match frame {
            Some(frame) => evidence.observe(frame, &records),
            None => records.iter().map(|record| evidence.note(record)).collect(),
        };
        for (record, files) in records.into_iter().zip(files) {
            match record {
                Record::Event(start) if start.state == EventState::Start => {
                    let cut = self.cutter.as_mut().zip(frame).and_then(|(cutter, frame)| {
                        let failed =
                            |cause| Error::failed(format!("it cannot be cut, since {cause}"));
                        let cut = cutter.begin(&start, frame);
                        cut.map_err(|cause| self.events.failure = Some(failed(cause))).ok()
                    });
                    self.events.open.insert(start.id, (start.pts, cut));
                }
                Record::Event(end) => {
                    self.cutter.iter_mut().for_each(|cutter| cutter.end(&end));
                    let (start, cut) = self.events.open.remove(&end.id).unwrap_or((end.pts, None));
                    let snapshot = files.snapshot;
                    self.events.rows.push(Row { start, end, time: None, snapshot, cut });
                }
                Record::Notice(notice) if notice.reason == "rule_inactive" => {
                    log::warn!("{}: {}", self.name, notice.detail);
                }
                _ => {}
            }
        }
        if let Some((cutter, frame)) = self.cutter.as_mut().zip(frame) {
            cutter.advance(frame);
        }
    }
}
