//! One rule's events: a trigger, what it saw at its peak, and the records that it writes.

use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::trigger::{Edge, Signal, Trigger};
use super::{boxes, rounded};
use crate::model::geometry::Point;
use crate::model::measurement::{Layout, Stamp};
use crate::model::observation::{Phase, Reading};
use crate::model::record::{EndReason, Event, EventState, Kind, Record};
use crate::model::rule::Limit;

const ESCAPED_IN_IDS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// Gives one camera's events their ids.
#[derive(Debug)]
pub struct Ids {
    live_prefix: String,
    issued: u64,
    /// Tells a file from others of the same name.
    pub recording: Option<u64>,
}

impl Ids {
    pub fn new(live_prefix: String) -> Self {
        Self { live_prefix, issued: 0, recording: None }
    }

    fn next(&mut self, camera: &str, rule: &str, stamp: Stamp) -> String {
        self.issued += 1;
        let escaped = |name| utf8_percent_encode(name, ESCAPED_IN_IDS);
        match stamp.time {
            Some(_) => format!("{}-{}", self.live_prefix, self.issued),
            None => {
                let recording = self.recording.map(|it| format!(":{it:016x}")).unwrap_or_default();
                format!("{}:{}:{}{recording}", escaped(camera), escaped(rule), stamp.frame)
            }
        }
    }
}

/// The frame that is being evaluated, and where its records go.
pub struct FrameContext<'a> {
    pub layout: &'a Layout,
    pub stamp: Stamp,
    pub ids: &'a mut Ids,
    pub records: &'a mut Vec<Record>,
}

/// What a rule found in one frame.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sample {
    pub value: f64,
    pub position: Option<Point>,
    pub shift: Option<[i32; 2]>,
}

/// What all events of a rule have in common.
#[derive(Debug)]
pub struct Subject {
    pub name: Arc<str>,
    pub kind: Kind,
    pub zone: Option<String>,
    pub limit: Limit,
    pub unit: Option<&'static str>,
}

impl Subject {
    /// A check of the whole picture, named after its kind.
    pub fn built_in(kind: Kind, limit: Limit) -> Self {
        Self { name: kind.as_str().into(), kind, zone: None, limit, unit: None }
    }
}

#[derive(Debug)]
pub struct Alarm {
    pub subject: Subject,
    trigger: Trigger,
    id: String,
    value: Option<f64>,
    peak: Sample,
    peak_tiles: Vec<u32>,
}

impl Alarm {
    pub fn new(subject: Subject, trigger: Trigger) -> Self {
        let (id, peak, peak_tiles) = Default::default();
        Self { subject, trigger, id, value: None, peak, peak_tiles }
    }

    /// Ends a check's event if `next` gives the check's name to a rule, or gives it back.
    pub fn close_if_renamed(&mut self, frame: &mut FrameContext, next: &Layout) {
        if *self.subject.name != next.camera.check_name(self.subject.kind) {
            self.close(frame, EndReason::Reconfigured);
        }
    }

    /// Gives a check the name that it has under `layout`.
    pub fn rename(&mut self, layout: &Layout) {
        self.subject.name = layout.camera.check_name(self.subject.kind).into();
    }

    pub fn phase(&self) -> Phase {
        self.trigger.phase()
    }

    /// Takes one frame's finding. An event's boxes go around `tiles`.
    pub fn step(
        &mut self,
        frame: &mut FrameContext,
        signal: Signal,
        sample: Sample,
        tiles: &[u32],
    ) {
        self.value = Some(sample.value);
        let limit = self.subject.limit;
        let farther = limit.excess(sample.value) > limit.excess(self.peak.value);
        if signal == Signal::Past && (farther || self.phase() == Phase::Quiet) {
            self.peak = sample;
            tiles.clone_into(&mut self.peak_tiles);
        }
        match self.trigger.step(frame.stamp.pts, signal) {
            Some(Edge::Start) => {
                let camera = &frame.layout.camera.name;
                self.id = frame.ids.next(camera, &self.subject.name, frame.stamp);
                self.record(frame, sample, tiles, None);
            }
            Some(Edge::End) => self.record_end(frame, EndReason::Released),
            None => {}
        }
    }

    /// Ends the open event, if there is one, and starts afresh.
    pub fn close(&mut self, frame: &mut FrameContext, reason: EndReason) {
        if self.trigger.reset() {
            self.record_end(frame, reason);
        }
        self.value = None;
    }

    pub fn reading(&self, counts: Vec<u32>, active: Vec<u32>) -> Reading {
        Reading {
            rule: self.subject.name.clone(),
            kind: self.subject.kind,
            value: self.value.map(rounded),
            threshold: self.subject.limit.threshold(),
            phase: self.phase(),
            counts,
            active,
        }
    }

    /// By its end an event has nothing left to point at, so the record points at its peak.
    fn record_end(&self, frame: &mut FrameContext, reason: EndReason) {
        let sample = Sample { value: self.value.unwrap_or(self.peak.value), ..self.peak };
        self.record(frame, sample, &self.peak_tiles, Some(reason));
    }

    fn record(
        &self,
        frame: &mut FrameContext,
        sample: Sample,
        tiles: &[u32],
        end: Option<EndReason>,
    ) {
        let grid = frame.layout.grid;
        let centre = |pixel: u32, side: u32| rounded((f64::from(pixel) + 0.5) / f64::from(side));
        frame.records.push(Record::Event(Event {
            camera: frame.layout.camera.name.clone(),
            time: frame.stamp.time,
            file: frame.layout.camera.capture.source.file_label(),
            id: self.id.clone(),
            rule: self.subject.name.to_string(),
            kind: self.subject.kind,
            zone: self.subject.zone.clone(),
            state: if end.is_some() { EventState::End } else { EventState::Start },
            frame: frame.stamp.frame,
            pts: frame.stamp.pts.seconds(),
            value: rounded(sample.value),
            threshold: self.subject.limit.threshold(),
            peak: rounded(self.peak.value),
            unit: self.subject.unit.map(str::to_owned),
            boxes: boxes::around(grid, tiles),
            position: (sample.position)
                .map(|at| [centre(at.x, grid.size.width), centre(at.y, grid.size.height)]),
            shift: sample.shift,
            reason: end,
            snapshot: None,
            clip: None,
            clip_offset: None,
            clips: Vec::new(),
        }));
    }
}
