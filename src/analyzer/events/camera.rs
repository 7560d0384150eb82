//! All the rules of one camera, through its runs and its changes of settings.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::health::HealthEvents;
use super::reports::Reports;
use super::rule::RuleState;
use super::tracker::{Description, EventTracker, FrameContext, Origin};
use super::trigger::{Signal, Trigger};
use crate::analyzer::objects::Tracks;
use crate::analyzer::outcome::{Layout, Measurement, Observation, Reading};
use crate::analyzer::rules::kind::{Limit, Sample, SceneVerdict};
use crate::model::measurement::Stamp;
use crate::model::record::{self, EndReason, Kind, Record, Tiles, TrackedObject};

/// Turns one camera's measurements into `tiles`, `tracks`, `event` and `notice` records.
pub struct RuleEngine {
    origin: Origin,
    tiles: bool,
    pub writes_tracks: bool,
    armed: bool,
    layout: Option<Arc<Layout>>,
    /// The last frame, which an end that no frame causes is dated by.
    last: Option<Stamp>,
    trackers: Trackers,
    pub reports: Reports,
}

struct Trackers {
    rules: Vec<RuleState>,
    scene: EventTracker,
    health: HealthEvents,
}

impl Trackers {
    fn close_rules(&mut self, frame: &mut FrameContext, reason: EndReason) {
        self.rules.iter_mut().for_each(|rule| rule.close(frame, reason));
        self.scene.close(frame, reason);
    }
}

impl RuleEngine {
    /// `tiles` asks for `tiles` records.
    pub fn new(origin: Origin, tiles: bool) -> Self {
        // The motion rule has already waited for the picture to settle.
        let scene = EventTracker::new(
            Description::built_in(Kind::SceneChange, Limit::Above(0.0)),
            Trigger::new(Duration::ZERO, Duration::ZERO),
        );
        Self {
            origin,
            tiles,
            writes_tracks: false,
            armed: true,
            reports: Reports::default(),
            layout: None,
            last: None,
            trackers: Trackers { rules: Vec::new(), scene, health: HealthEvents::default() },
        }
    }

    /// Starts on a layout. Unchanged rules carry on; the others' events end.
    pub fn begin(&mut self, layout: Arc<Layout>, records: &mut Vec<Record>) {
        let settings = &layout.camera;
        let mut rules: Vec<_> =
            (0..settings.rules.len()).map(|index| RuleState::new(&layout, index)).collect();
        if let Some(before) = &self.layout {
            for rule in &mut rules {
                let earlier = &mut self.trackers.rules;
                if let Some(at) = earlier.iter().position(|it| rule.continues(&layout, it, before))
                {
                    rule.succeed(earlier.remove(at));
                }
            }
        }
        self.between_frames(None, records, |trackers, frame| {
            trackers.rules.iter_mut().for_each(|rule| rule.close(frame, EndReason::Reconfigured));
            if !settings.rules.iter().any(|rule| rule.measure.kind() == Kind::Motion) {
                trackers.scene.close(frame, EndReason::Reconfigured);
            }
            trackers.scene.close_if_renamed(frame, &layout);
            trackers.health.close_obsolete(frame, &layout);
        });
        self.reports.flush(&settings.rules, records);
        self.trackers.rules = rules;
        self.trackers.scene.rename(&layout);
        self.trackers.health.begin(&layout);
        self.layout = Some(layout);
    }

    pub fn warnings(&self) -> Vec<String> {
        self.trackers.rules.iter().filter_map(RuleState::warning).collect()
    }

    /// Evaluates one frame of the layout that `begin` was last given.
    pub fn observe(&mut self, measurement: Measurement, records: &mut Vec<Record>) -> Observation {
        let Measurement { stamp, rules, health, picture, frame: full_frame, tracks, .. } =
            measurement;
        let none = Tracks::default();
        let tracked = tracks.as_deref().unwrap_or(&none);
        let layout = self.layout.clone().expect("a run begins before its first measurement");
        self.last = Some(stamp);
        let first_record = records.len();
        let frame = &mut FrameContext { layout: &layout, stamp, origin: &mut self.origin, records };

        let mut readings = Vec::with_capacity(rules.len() + 1 + layout.camera.health.kinds.len());
        let mut scene: Option<SceneVerdict> = None;
        for (rule, measured) in self.trackers.rules.iter_mut().zip(rules) {
            let (reading, seen) = rule.observe(frame, measured, tracked, self.armed);
            readings.push(reading);
            scene = scene.filter(|scene| scene.changing).or(seen).or(scene);
        }
        if let Some(SceneVerdict { changing, value, threshold }) = scene {
            let tracker = &mut self.trackers.scene;
            tracker.description.limit = Limit::Above(threshold);
            let signal = if changing && self.armed { Signal::Past } else { Signal::Clear };
            tracker.step(frame, signal, Sample { value, ..Sample::default() }, &[]);
            readings.push(tracker.reading(Vec::new(), Vec::new()));
        }
        if let Some(health) = &health {
            self.trackers.health.observe(frame, health);
        }
        readings.extend(self.trackers.health.readings());
        let source = (&*layout, stamp, &self.origin.file);
        let values = self.reports.observe(source, &readings, &records[first_record..], self.armed);

        if self.writes_tracks || layout.camera.writes_tracks {
            records.insert(first_record, tracks_record(&layout, stamp, tracked));
        }
        if self.tiles || layout.camera.writes_tiles {
            // A frame's counts come before the events that they cause.
            let counted = readings.iter().filter(|it| !it.counts.is_empty());
            let tiles = counted.map(|reading| tiles_record(&layout, stamp, reading));
            records.splice(first_record..first_record, tiles);
        }
        records.splice(first_record..first_record, values);
        Observation { layout, stamp, readings, tracks, picture, frame: full_frame }
    }

    /// The run is over: ends every open event. `time` is the wall clock, which files ignore.
    pub fn end(&mut self, reason: EndReason, time: Option<SystemTime>, records: &mut Vec<Record>) {
        self.between_frames(time, records, |trackers, frame| {
            trackers.close_rules(frame, reason);
            trackers.rules.iter_mut().for_each(|rule| rule.restart(frame.layout));
            trackers.health.close(frame, reason);
        });
        self.reports.flush(&[], records);
    }

    /// A disarmed camera goes on measuring, but raises health events only.
    pub fn arm(&mut self, armed: bool, time: Option<SystemTime>, records: &mut Vec<Record>) {
        self.armed = armed;
        if !armed {
            self.between_frames(time, records, |trackers, frame| {
                trackers.close_rules(frame, EndReason::Disarmed);
            });
        }
    }

    /// Does nothing before the first frame, when no event can be open.
    fn between_frames(
        &mut self,
        time: Option<SystemTime>,
        records: &mut Vec<Record>,
        act: impl FnOnce(&mut Trackers, &mut FrameContext),
    ) {
        let (Some(layout), Some(last)) = (&self.layout, self.last) else { return };
        let stamp = Stamp { time: last.time.map(|last| time.unwrap_or(last)), ..last };
        act(
            &mut self.trackers,
            &mut FrameContext { layout, stamp, origin: &mut self.origin, records },
        );
    }
}

fn tiles_record(layout: &Layout, stamp: Stamp, reading: &Reading) -> Record {
    let grid = layout.grid;
    Record::Tiles(Tiles {
        camera: layout.camera.name.clone(),
        time: stamp.time,
        frame: stamp.frame,
        pts: stamp.pts.seconds(),
        rule: reading.rule.to_string(),
        width: grid.size.width,
        height: grid.size.height,
        tile: grid.tile,
        columns: grid.columns(),
        rows: grid.rows(),
        counts: reading.counts.clone(),
        active: reading.active.clone(),
    })
}

fn tracks_record(layout: &Layout, stamp: Stamp, tracks: &Tracks) -> Record {
    let objects = tracks.visible().filter_map(|track| {
        let label = layout.camera.label_for(track.class.as_deref())?.to_owned();
        Some(TrackedObject { track: track.number, label, score: track.score, bounds: track.bounds })
    });
    Record::Tracks(record::Tracks {
        camera: layout.camera.name.clone(),
        time: stamp.time,
        frame: stamp.frame,
        pts: stamp.pts.seconds(),
        objects: objects.collect(),
    })
}
