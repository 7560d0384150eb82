//! The detector and a camera's queue, with the tiny model of the program's tests.

#[path = "../../../tests/support/detector.rs"]
#[allow(dead_code, reason = "the tests that run the program use the rest")]
mod tiny;

use std::time::Instant;

use super::camera::{Actions, TrackedCamera};
use super::detector::{Detector, Query, Runtime};
use super::*;
use crate::analyzer::engine::plan::{Plan, Shape};
use crate::analyzer::outcome::{Layout, Measurement, Outcome};
use crate::analyzer::settings::CameraSettings;
use crate::analyzer::{Format, Sample};
use crate::model::geometry::{Rect, Size};
use crate::model::measurement::{RuleMeasurement, Stamp};
use crate::model::motion::{BlockReport, Scene, Verdict};
use crate::model::record::Looks;
use crate::model::time::MediaTime;
use crate::ops::crop::Planar;

const SIZE: Size = Size::new(128, 128);

fn model() -> Model {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, tiny::model(false)).unwrap();
    Model::load(&Runtime::load(tiny::runtime()).unwrap(), file, &["person".into(), "car".into()])
        .unwrap()
}

/// Grey, with a red square of 20 pixels whose left edge is at `left`.
fn frame(left: u32) -> Arc<FullFrame> {
    let format = Planar { size: SIZE, has_chroma: true };
    let planes = format.planes().zip(tiny::RED).flat_map(|((_, size), red)| {
        let step = SIZE.width / size.width;
        let is_red = move |at: u32| {
            (left..left + 20).contains(&(at % size.width * step))
                && (40..60).contains(&(at / size.width * step))
        };
        (0..size.area() as u32).map(move |at| if is_red(at) { red } else { 128 })
    });
    Arc::new(FullFrame { format, store: FrameStore::Host(Arc::new(planes.collect())) })
}

#[test]
fn a_graph_for_one_picture_is_rewritten_to_take_several_cameras_at_once() {
    let regions = vec![Rect::new(0, 0, 128, 128)];
    let queries = [10, 50, 90].map(|left| Query {
        frame: frame(left),
        regions: regions.clone(),
        classes: [0, 1].into(),
    });
    let mut detector = Detector::new(model(), None).unwrap();
    let alone = detector.detect(&queries.each_ref(), false).unwrap();
    assert_eq!(
        Vec::from_iter(alone.iter().map(|it| it[0].bounds.centre()[0].round())),
        [20.0, 60.0, 100.0]
    );
    detector.add_network(4).unwrap();
    assert_eq!(detector.detect(&queries.each_ref(), false).unwrap(), alone);
}

/// A camera whose tiles all change at every look, and whose detector answers when it is told to.
struct Bench {
    camera: TrackedCamera,
    layout: Arc<Layout>,
    model: Model,
    looks: Arc<parking_lot::Mutex<Looks>>,
    started: Instant,
    frames: u32,
}

impl Bench {
    fn new() -> Self {
        let settings =
            CameraSettings::from_keys(&serde_json::json!({ "rule": [{ "kind": "object" }] }));
        let layout =
            Plan::new(settings.unwrap().into(), Shape::of(&Format::grey(SIZE, 128, Sample::Byte)))
                .layout;
        let (mut camera, model, started) = (TrackedCamera::default(), model(), Instant::now());
        camera.take(Outcome::Began(layout.clone()), Some(&model), started, &mut Actions::default());
        Self { camera, layout, model, looks: Arc::default(), started, frames: 0 }
    }

    fn now(&self) -> Instant {
        self.started + LOOK_INTERVAL * self.frames
    }

    fn look(&mut self, waits: bool) -> Actions {
        let stamp = Stamp::recorded(self.frames.into(), MediaTime(LOOK_INTERVAL * self.frames));
        let mut random = fastrand::Rng::with_seed(self.frames.into());
        let counts =
            (0..self.layout.fine_grid.unwrap().tiles()).map(|_| random.u32(..=16)).collect();
        let blocks =
            vec![BlockReport::new(Verdict::Object, true, 0); self.layout.grid.tiles()].into();
        let measured = vec![RuleMeasurement::Motion { counts, scene: Scene::default(), blocks }];
        let sighting = Some(Sighting {
            measured,
            frame: Some(frame(0)),
            picture: None,
            waits,
            looks: self.looks.clone(),
        });
        let measurement = Measurement {
            stamp,
            rules: Vec::new(),
            health: None,
            picture: None,
            frame: None,
            sighting,
            tracks: None,
        };
        let (mut actions, now) = (Actions::default(), self.now());
        self.camera.take(Outcome::Measured(measurement), Some(&self.model), now, &mut actions);
        self.frames += 1;
        actions
    }

    fn answer(&mut self) -> Actions {
        let mut actions = Actions::default();
        self.camera.answer(Ok(Vec::new()), self.now(), &mut actions);
        actions
    }

    /// The trouble after 60 live looks, of which the detector answers one in `every`.
    fn trouble(&mut self, every: u32) -> String {
        let mut trouble = None;
        for look in 1..=60 {
            let [Outcome::Measured(passed)] = &self.look(false).outcomes[..] else {
                panic!("a live frame waits")
            };
            trouble = passed.tracks.as_ref().unwrap().trouble.clone();
            if look % every == 0 {
                self.answer();
            }
        }
        trouble.as_deref().unwrap_or_default().to_owned()
    }
}

#[test]
fn a_live_camera_skips_looks_and_is_in_trouble_while_the_detector_is_slow_or_silent() {
    let mut bench = Bench::new();
    assert_eq!((bench.trouble(1), bench.looks.lock().skipped), (String::new(), 0));
    assert!(bench.trouble(4).contains("cannot keep up"));
    assert_eq!(bench.looks.lock().skipped, 44);
    assert!(bench.trouble(100).contains("does not answer"));
    assert_eq!(bench.trouble(1), "");
}

#[test]
fn a_files_frames_wait_for_their_looks_and_none_is_skipped() {
    let mut bench = Bench::new();
    assert!((0..3).all(|_| bench.look(true).outcomes.is_empty()));
    for more in [true, true, false] {
        let Actions { outcomes, query, released } = bench.answer();
        assert_eq!((outcomes.len(), released, query.is_some()), (1, 1, more));
    }
    assert_eq!(bench.looks.lock().skipped, 0);
}
