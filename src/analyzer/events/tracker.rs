//! The events of one rule and subject: a trigger, what it saw at its peak, and its records.

use std::sync::Arc;
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::boxes;
use super::trigger::{Edge, Signal, Trigger};
use crate::analyzer::outcome::{Layout, Phase, Reading};
use crate::analyzer::rules::kind::{Limit, Sample, Subject, rounded};
use crate::model::geometry::Point;
use crate::model::measurement::Stamp;
use crate::model::record::{EndReason, Event, EventState, Kind, Record};
use crate::model::time::MediaTime;

/// A newcomer ends no younger event: the first of a run, and those after it. A crowd is no flood.
const SHORTEST_FIRST: Duration = Duration::from_secs(1);
const SHORTEST_LATER: Duration = Duration::from_secs(3);
const ESCAPED_IN_IDS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// Says where one camera's events come from, and gives them their ids.
#[derive(Debug, Default)]
pub struct Origin {
    /// Starts the ids of live events. No other camera or process has the same.
    pub live_prefix: String,
    pub file: Option<String>,
    /// Tells a file from others of the same name.
    pub recording: Option<u64>,
    pub issued: u64,
}

impl Origin {
    fn next_id(&mut self, camera: &str, rule: &str, subject: Subject, stamp: Stamp) -> String {
        self.issued += 1;
        if stamp.live {
            return format!("{}-{}", self.live_prefix, self.issued);
        }
        let [camera, rule] = [camera, rule].map(|name| utf8_percent_encode(name, ESCAPED_IN_IDS));
        let subject = subject.map(|it| format!("#{it}")).unwrap_or_default();
        let recording = self.recording.map(|it| format!(":{it:016x}")).unwrap_or_default();
        format!("{camera}:{rule}{subject}:{}{recording}", stamp.frame)
    }
}

/// The frame that is being evaluated, and where its records go.
pub struct FrameContext<'a> {
    pub layout: &'a Layout,
    pub stamp: Stamp,
    pub origin: &'a mut Origin,
    pub records: &'a mut Vec<Record>,
}

/// What all events of a rule have in common.
#[derive(Clone, Debug)]
pub struct Description {
    pub name: Arc<str>,
    pub kind: Kind,
    pub zone: Option<String>,
    pub limit: Limit,
    pub unit: Option<&'static str>,
}

impl Description {
    /// A check of the whole picture, named after its kind.
    pub fn built_in(kind: Kind, limit: Limit) -> Self {
        Self { name: kind.as_str().into(), kind, zone: None, limit, unit: None }
    }
}

#[derive(Clone, Debug)]
pub struct EventTracker {
    pub subject: Subject,
    pub description: Description,
    trigger: Trigger,
    id: String,
    started: MediaTime,
    /// The open event took the place of another.
    has_superseded: bool,
    value: Option<f64>,
    position: Option<Point>,
    peak: Sample,
    peak_tiles: Vec<u32>,
}

impl EventTracker {
    pub fn new(description: Description, trigger: Trigger) -> Self {
        let (id, started, has_superseded, peak, peak_tiles) = Default::default();
        Self {
            subject: None,
            description,
            trigger,
            id,
            started,
            has_superseded,
            value: None,
            position: None,
            peak,
            peak_tiles,
        }
    }

    /// Ends a check's event if `next` gives the check's name to a rule, or gives it back.
    pub fn close_if_renamed(&mut self, frame: &mut FrameContext, next: &Layout) {
        if *self.description.name != next.camera.check_name(self.description.kind) {
            self.close(frame, EndReason::Reconfigured);
        }
    }

    /// Gives a check the name that it has under `layout`.
    pub fn rename(&mut self, layout: &Layout) {
        self.description.name = layout.camera.check_name(self.description.kind).into();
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
        (self.value, self.position) = (Some(sample.value), sample.position);
        let limit = self.description.limit;
        let farther = limit.excess(sample.value) > limit.excess(self.peak.value);
        let now = frame.stamp.pts;
        let shortest = if self.has_superseded { SHORTEST_LATER } else { SHORTEST_FIRST };
        let is_superseded = self.phase() == Phase::Firing
            && now.since(self.started) >= shortest
            && sample.newcomer.is_some_and(|since| {
                since > self.started && self.trigger.has_held(since, now, signal)
            });
        if is_superseded {
            self.record_end(frame, EndReason::Superseded);
        }
        let is_new = is_superseded || self.phase() == Phase::Quiet;
        if signal.is_past() {
            let value = if farther || is_new { sample.value } else { self.peak.value };
            let tracks = sample.track.zip(self.peak.track);
            if is_new || tracks.map_or(farther, |(now, best)| now.quality > best.quality) {
                self.peak = sample.clone();
                tiles.clone_into(&mut self.peak_tiles);
            }
            self.peak.value = value;
        }
        match self.trigger.step(now, signal).or(is_superseded.then_some(Edge::Start)) {
            Some(Edge::Start) => {
                (self.started, self.has_superseded) = (now, is_superseded);
                let camera = &frame.layout.camera.name;
                self.id =
                    frame.origin.next_id(camera, &self.description.name, self.subject, frame.stamp);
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
            rule: self.description.name.clone(),
            kind: self.description.kind,
            value: self.value.map(rounded),
            threshold: self.description.limit.threshold(),
            peak: (self.phase() != Phase::Quiet).then(|| rounded(self.peak.value)),
            position: self.position.filter(|_| self.value.is_some()),
            phase: self.phase(),
            counts,
            active,
            blocks: None,
        }
    }

    /// By its end an event has nothing left to point at, so the record points at its peak.
    fn record_end(&self, frame: &mut FrameContext, reason: EndReason) {
        let sample = Sample { value: self.value.unwrap_or(self.peak.value), ..self.peak.clone() };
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
        let (line, direction) = sample.crossing.unzip();
        frame.records.push(Record::Event(Event {
            camera: frame.layout.camera.name.clone(),
            time: frame.stamp.time,
            file: frame.origin.file.clone(),
            id: self.id.clone(),
            rule: self.description.name.to_string(),
            kind: self.description.kind,
            zone: self.description.zone.clone(),
            state: if end.is_some() { EventState::End } else { EventState::Start },
            frame: frame.stamp.frame,
            pts: frame.stamp.pts.seconds(),
            value: rounded(sample.value),
            threshold: self.description.limit.threshold(),
            peak: rounded(self.peak.value),
            unit: self.description.unit.map(str::to_owned),
            boxes: sample.boxes.unwrap_or_else(|| boxes::around(grid, tiles)),
            label: sample.label,
            track: sample.track.map(|it| it.number),
            score: sample.track.map(|it| it.score),
            bounds: sample.track.map(|it| it.bounds),
            line,
            direction,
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
