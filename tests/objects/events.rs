//! What object and crossing rules make of a scene.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::detector::{self, BLUE, RED, Square, WHITE, walker};
use crate::support::{Finished, Running, cuda_mock, matching, tilewatch};

const OBJECTS: &str = "[[camera.rule]]\nkind = 'object'\nlabels = ['person', 'vehicle']\n";
const GATE: &str =
    "lines.gate = [[0.5, 0], [0.5, 1]]\n[[camera.rule]]\nkind = 'crossing'\nline = 'gate'\n";

struct Scene(TempDir);

impl Scene {
    fn new(seconds: usize, scene: impl Fn(f64) -> Vec<Square>, rules: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let objects = detector::table(folder.path(), &detector::model(false));
        let camera = detector::camera(folder.path(), seconds, scene);
        fs::write(folder.path().join("node.toml"), objects + &camera + rules).unwrap();
        Self(folder)
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    fn command(&self, backend: &str, more: &[&str]) -> Command {
        let mut command = tilewatch(["run", "node.toml", "--tracks", "--backend", backend]);
        command.args(more).current_dir(self.path());
        command
    }

    fn run(&self, more: &[&str]) -> Finished {
        Running::start(&mut self.command("cpu", more)).finish().succeeded()
    }
}

fn starts(run: &Finished, rule: &str) -> Vec<Value> {
    run.matching(json!({ "rule": rule, "state": "start" }))
}

fn time(record: &Value) -> f64 {
    record["pts"].as_f64().unwrap()
}

#[test]
fn a_walker_is_one_track_one_event_and_one_crossing_and_a_file_replays_alike() {
    let scene = Scene::new(9, walker, &format!("{GATE}labels = ['person']\n{OBJECTS}"));
    let run = scene.run(&[]);
    assert_eq!(run.stdout, scene.run(&[]).stdout);

    let frames = run.matching(json!({ "type": "tracks" }));
    assert_eq!(
        Vec::from_iter(frames.iter().map(|it| it["frame"].as_u64().unwrap())),
        Vec::from_iter(0..90)
    );
    // Every other one of these frames is no look.
    for frame in &frames[22..42] {
        let [object] = &frame["objects"].as_array().unwrap()[..] else { panic!("{frame}") };
        assert_eq!((&object["track"], &object["label"]), (&json!(1), &json!("person")));
        let found: [f64; 4] = serde_json::from_value(object["box"].clone()).unwrap();
        let truth = [
            (walker(time(frame))[0].0[0] - 15.0) / 320.0,
            85.0 / 180.0,
            30.0 / 320.0,
            30.0 / 180.0,
        ];
        assert!(found.iter().zip(truth).all(|(a, b)| (a - b).abs() < 0.02), "{found:?} {truth:?}");
    }

    let [start, end] = &run.matching(json!({ "kind": "object" }))[..] else {
        panic!("{}", run.stdout)
    };
    assert_eq!(
        (&start["label"], &start["track"], &start["id"]),
        (&json!("person"), &json!(1), &end["id"])
    );
    assert_eq!((&start["boxes"], &end["reason"]), (&json!([start["box"]]), &json!("released")));
    assert!(time(start) < 2.0 && start["score"].as_f64().unwrap() > 0.9);

    let crossing = json!({ "line": "gate", "direction": "out", "label": "person", "track": 1 });
    let [start, end] = &run.matching(crossing)[..] else { panic!("{}", run.stdout) };
    assert_eq!((&start["frame"], &end["state"]), (&end["frame"], &json!("end")));
    assert!((2.9..3.3).contains(&time(start)), "{start}");
}

#[test]
fn the_cuda_path_gives_the_same_records_and_snapshots() {
    let scene = Scene::new(3, walker, OBJECTS);
    let on_cpu = scene.run(&["--snapshots", "pictures"]);
    for options in ["", "integrated"] {
        let mut command = scene.command("cuda", &["--snapshots", "pictures"]);
        let on_gpu = Running::start(cuda_mock::install(&mut command, options)).finish().succeeded();
        // Another picture would have got another name.
        assert_eq!(on_gpu.stdout.replace("\"cuda\"", "\"cpu\""), on_cpu.stdout);
    }
    assert!(starts(&on_cpu, "object")[0]["snapshot"].is_string());
}

#[test]
fn a_parked_car_raises_one_event_and_a_thing_that_never_moved_raises_none() {
    let scene = |time: f64| {
        let car = ([((time - 1.0) * 60.0 - 20.0).min(130.0), 120.0], 36.0, BLUE);
        let mut squares = vec![([260.0, 40.0], 30.0, RED), car];
        // Headlights sweep over both, and hide them from the model.
        for (begins, row) in [(8.0, 120.0), (14.0, 40.0)] {
            squares.push(([(time - begins) * 80.0 - 40.0, row], 70.0, WHITE));
        }
        squares
    };
    let run = Scene::new(24, scene, OBJECTS).run(&[]);
    let events = run.matching(json!({ "type": "event" }));
    let story = events.iter().map(|it| format!("{} {} {}", it["label"], it["track"], it["reason"]));
    assert_eq!(Vec::from_iter(story), [r#""vehicle" 1 null"#, r#""vehicle" 1 "end_of_stream""#]);
}

#[test]
fn a_still_scene_costs_next_to_no_inferences() {
    let run = Scene::new(20, |_| vec![([100.0, 100.0], 30.0, RED)], OBJECTS).run(&[]);
    let looks = &run.matching(json!({ "type": "summary" }))[0]["looks"];
    assert_eq!(*looks, json!({ "done": 1, "skipped": 0, "inferences": 1 }));
}

#[test]
fn zones_hold_and_at_least_choose_among_the_tracks() {
    let scene = |time: f64| {
        let person = ([((time - 1.0) * 70.0 - 15.0).min(240.0), 50.0], 30.0, RED);
        vec![person, ([(time - 6.0) * 80.0 - 20.0, 140.0], 36.0, BLUE)]
    };
    let rules = [
        ("right", "zone = 'right'"),
        ("lingers", "zone = 'right'\nhold = '4s'"),
        ("two", "at_least = 2"),
        ("three", "at_least = 3"),
    ];
    let rules = rules.map(|(name, keys)| format!("{OBJECTS}name = '{name}'\n{keys}\n")).concat();
    let zones = "zones.right = [[0.5, 0], [1, 0], [1, 1], [0.5, 1]]\n";
    let run = Scene::new(15, scene, &format!("{zones}{rules}")).run(&[]);
    let found = |rule| {
        Vec::from_iter(starts(&run, rule).iter().map(|it| (it["track"].as_u64(), time(it).floor())))
    };
    assert_eq!(found("right"), [(Some(1), 3.0), (Some(2), 8.0)]);
    assert_eq!(found("lingers"), [(Some(1), 7.0)]);
    assert_eq!((found("two"), found("three")), (vec![(None, 7.0)], vec![]));
    let crowd = &starts(&run, "two")[0];
    assert_eq!((&crowd["value"], crowd["boxes"].as_array().unwrap().len()), (&json!(2.0), 2));
}

#[test]
fn sixty_boxes_on_a_belt_are_counted_without_a_model() {
    let belt =
        |time: f64| {
            Vec::from_iter((0..60).map(|it| {
                ([340.0 - (time - 1.0 - f64::from(it) * 0.6) * 100.0, 90.0], 30.0, WHITE)
            }))
        };
    let folder = TempDir::new().unwrap();
    let other_way =
        "[[camera.rule]]\nname = 'back'\nkind = 'crossing'\nline = 'gate'\ndirection = 'out'";
    let config = detector::camera(folder.path(), 40, belt) + GATE + other_way;
    fs::write(folder.path().join("node.toml"), config).unwrap();
    let mut command = tilewatch(["run", "node.toml"]);
    let run = Running::start(command.current_dir(&folder).env("ORT_DYLIB_PATH", "/none"))
        .finish()
        .succeeded();
    let all = run.matching(json!({ "state": "start" }));
    let expected = json!({ "rule": "crossing", "direction": "in", "label": "motion" });
    assert_eq!((matching(&all, &expected).len(), all.len()), (60, 60));
}

#[test]
fn a_dense_belt_that_is_full_from_the_start_is_counted_also_after_minutes() {
    let belt = |time: f64| {
        let shift = time * 100.0 % 50.0;
        Vec::from_iter((0..9).map(|it| ([f64::from(it) * 50.0 - shift - 25.0, 90.0], 34.0, WHITE)))
    };
    let folder = TempDir::new().unwrap();
    let config = detector::camera(folder.path(), 150, belt) + GATE;
    fs::write(folder.path().join("node.toml"), config).unwrap();
    let run = Running::start(tilewatch(["run", "node.toml"]).current_dir(&folder)).finish();
    let crossings = run.succeeded().matching(json!({ "kind": "crossing", "state": "start" }));
    let later = crossings.iter().filter(|it| (3.1..149.1).contains(&it["pts"].as_f64().unwrap()));
    assert_eq!(later.count(), 2 * 146);
}

#[test]
fn a_start_names_the_first_view_and_an_end_the_best_at_the_sources_resolution() {
    let approach = |time: f64| vec![([(time - 1.0) * 70.0 - 15.0, 90.0], 20.0 + 6.0 * time, RED)];
    let scene = Scene::new(5, approach, &format!("size = '160x90'\n{OBJECTS}"));
    let events = scene.run(&["--snapshots", "pictures"]).matching(json!({ "type": "event" }));
    let [first, best] = [&events[0], &events[1]].map(|event| {
        let picture =
            image::open(scene.path().join("pictures").join(event["snapshot"].as_str().unwrap()));
        let picture = picture.unwrap().into_rgb8();
        let count = |is: fn([u8; 3]) -> bool| picture.pixels().filter(|it| is(it.0)).count() as f64;
        // The box, the caption and the trail are green.
        assert!(count(|[r, g, b]| g > 200 && r.max(b) < 100) > 500.0);
        // A small picture is doubled. From the analysis size it would be quadrupled, and blurred.
        let side = count(|[r, g, b]| r > 200 && g.max(b) < 60).sqrt() / 2.0;
        assert!((side - event["box"][2].as_f64().unwrap() * 320.0).abs() < 8.0, "{side} {event}");
        side
    });
    assert!(first < 32.0 && best > 40.0, "{first} {best}");
}

#[test]
fn a_detector_that_fails_makes_its_rules_inactive_and_leaves_motion_alone() {
    let car = |time: f64| vec![([(time - 1.0) * 90.0 - 15.0, 100.0], 30.0, BLUE)];
    let scene = Scene::new(4, car, &format!("{OBJECTS}[[camera.rule]]\nkind = 'motion'"));
    fs::write(scene.path().join("model.onnx"), detector::model(true)).unwrap();
    let run = scene.run(&[]);
    let notice = &run.matching(json!({ "reason": "rule_inactive" }))[0];
    assert!(notice["detail"].as_str().unwrap().contains("the detector has failed"), "{notice}");
    assert_eq!((starts(&run, "object").len(), starts(&run, "motion").len()), (0, 1));
}
