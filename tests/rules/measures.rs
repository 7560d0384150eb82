//! Range and level rules, zones and masks, from a config and pixels to records.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::film::{self, Depth, Frame};
use crate::support::{self, Finished};

fn run(folder: &TempDir, source: &str, camera: &str) -> Finished {
    let config = folder.path().join("rules.toml");
    fs::write(&config, format!("[[camera]]\nsource = '{source}'\nhealth = false\n{camera}"))
        .unwrap();
    support::run([Path::new("run"), &config, Path::new("--tiles")]).succeeded()
}

fn run_on(frames: &[Frame], depth: Depth, camera: &str) -> Finished {
    let folder = TempDir::new().unwrap();
    run(&folder, &film::source(&folder.path().join("film"), frames, depth), camera)
}

/// The `fields` of each of a rule's events.
fn events(run: &Finished, rule: &str, fields: &[&str]) -> Value {
    let events = run.matching(json!({"type": "event", "rule": rule}));
    events.iter().map(|it| Value::from_iter(fields.iter().map(|&key| it[key].clone()))).collect()
}

#[test]
fn zones_and_masks_count_the_pixels_whose_centres_they_hold() {
    let (width, height) = (52, 38);
    let run = run_on(
        &[Frame::new(width, height, |_, _| 255.0)],
        Depth::Levels,
        "zones = { wedge = '0.1,0.1,0.93,0.1,0.1,0.87' }
         masks = { clock = [[0, 0], [0.3, 0], [0.3, 0.3], [0, 0.3]] }
         rule = [{ kind = 'range', range = '255..255', zone = 'wedge', hold = 0 }]",
    );
    let mut counts = [0; 12];
    for (column, row) in (0..width * height).map(|at| (at % width, at / width)) {
        let (x, y) = ((column as f64 + 0.5) / width as f64, (row as f64 + 0.5) / height as f64);
        let in_wedge = x > 0.1 && y > 0.1 && (x - 0.1) / 0.83 + (y - 0.1) / 0.77 < 1.0;
        counts[row / 16 * 4 + column / 16] += u32::from(in_wedge && (x > 0.3 || y > 0.3));
    }
    assert_eq!(run.matching(json!({"type": "tiles"}))[0]["counts"], json!(counts));
    assert_eq!(events(&run, "range", &["zone", "value"]), json!([["wedge", 1.0], ["wedge", 1.0]]));
}

#[test]
fn a_lamp_raises_above_and_a_flame_that_goes_out_raises_below() {
    let lit = |x, y| (16..48).contains(&x) && (16..32).contains(&y);
    let frame =
        |at| Frame::new(64, 64, |x, y| 200.0 * f32::from((2..6).contains(&at) && lit(x, y)));
    let run = run_on(
        &Vec::from_iter((0..12).map(frame)),
        Depth::Levels,
        "rule = [
            { name = 'lamp', kind = 'range', range = '200..255' },
            { name = 'just-out', kind = 'range', range = '201..255' },
            { name = 'flame', kind = 'range', range = '200..255', below = '1%', hold = 3 },
         ]",
    );
    let boxes = json!([[0.25, 0.25, 0.5, 0.25]]);
    assert_eq!(
        events(&run, "lamp", &["frame", "value", "peak", "boxes", "reason"]),
        json!([[3, 0.125, 0.125, boxes, null], [9, 0.0, 0.125, boxes, "released"]])
    );
    assert_eq!(events(&run, "just-out", &["frame"]), json!([]));
    assert_eq!(
        events(&run, "flame", &["frame", "reason"]),
        json!([[9, null], [11, "end_of_stream"]])
    );
}

#[test]
fn a_colour_rule_tells_a_red_lamp_from_a_green_and_a_white_one() {
    let folder = TempDir::new().unwrap();
    let (raw, film) = (folder.path().join("raw"), folder.path().join("lamp.mp4"));
    let colours: [[u8; 3]; 4] = [[250; 3], [240, 20, 30], [20, 220, 40], [70, 60, 60]];
    fs::write(&raw, colours.map(|colour| colour.repeat(64 * 64)).concat()).unwrap();
    let input = "-f rawvideo -pix_fmt rgb24 -s 64x64 -r 1 -i".split(' ').chain(raw.to_str());
    support::ffmpeg(input.chain(["-pix_fmt", "yuv420p"]).chain(film.to_str()));
    for source in [film::raw_source(&raw, "rgb", (64, 64), 1), film.display().to_string()] {
        let run = run(
            &folder,
            &source,
            "rule = [
                { name = 'red', kind = 'range', hue = '340..20', hold = 0, release = 0 },
                { name = 'green', kind = 'range', hue = '90..150', hold = 0, release = 0 },
                { name = 'white', kind = 'range', saturation = '0..0.1', range = '200..255', hold = 0, release = 0 },
             ]",
        );
        let frames = ["white", "red", "green"].map(|rule| events(&run, rule, &["frame"]));
        assert_eq!(json!(frames), json!([[[0], [1]], [[1], [2]], [[2], [3]]]), "{source}");
    }
}

#[test]
fn heat_is_measured_in_degrees_to_the_count_and_placed_to_the_pixel() {
    // Hundredths of a kelvin: 20 °C, and one pixel that warms past 80 °C and cools.
    let spots = [35_315.0, 35_316.0, 36_315.0, 35_290.0, 29_315.0];
    let frame = |spot: f32| {
        Frame::new(40, 20, |x, y| if (x, y) == (30, 4) { spot } else { 29_315.0 } / 2.0)
    };
    let run = run_on(
        &spots.map(frame),
        Depth::Counts(0.0),
        "thermal = { scale = 0.01, offset = -273.15 }
         zones = { left = '0,0,0.75,0,0.75,1,0,1' }
         rule = [
            { name = 'hot', kind = 'level', statistic = 'max', above = '80 °C', hold = 0, release = 0 },
            { name = 'hot-f', kind = 'level', statistic = 'max', above = '176F', hold = 0, release = 0 },
            { name = 'beside', kind = 'level', statistic = 'max', above = '21C', zone = 'left', hold = 0 },
            { name = 'band', kind = 'range', range = '85..95 °C', above = 0, hold = 0, release = 0 },
         ]",
    );
    let place = json!([0.7625, 0.225]);
    assert_eq!(
        events(&run, "hot", &["frame", "value", "peak", "unit", "position"]),
        json!([[1, 80.01, 80.01, "°C", place], [4, 20.0, 90.0, "°C", place]])
    );
    assert_eq!(events(&run, "hot-f", &["frame", "peak"]), json!([[1, 176.018], [4, 194.0]]));
    assert_eq!(events(&run, "beside", &["frame"]), json!([]));
    let boxes = json!([[0.4, 0.0, 0.4, 0.8]]);
    assert_eq!(events(&run, "band", &["frame", "boxes"]), json!([[2, boxes], [3, boxes]]));
}

#[test]
fn levels_leave_out_what_is_masked() {
    let run = run_on(
        &[Frame::new(32, 16, |x, _| [255.0, 0.0, 100.0, 140.0][x / 8])],
        Depth::Levels,
        "masks = { left = '0,0,0.5,0,0.5,1,0,1' }
         rule = [
            { name = 'mean', kind = 'level', statistic = 'mean', above = 0, hold = 0 },
            { name = 'deviation', kind = 'level', statistic = 'deviation', above = 0, hold = 0 },
            { name = 'minimum', kind = 'level', statistic = 'minimum', below = 255, hold = 0 },
            { name = 'maximum', kind = 'level', statistic = 'maximum', above = 0, hold = 0 },
         ]",
    );
    let values = ["mean", "deviation", "minimum", "maximum"].map(|it| events(&run, it, &["value"]));
    assert_eq!(values.map(|events| events[0][0].clone()), [120.0, 20.0, 100.0, 140.0]);
}

#[test]
fn a_rule_that_cannot_work_on_the_video_says_so_once() {
    let run = run_on(
        &vec![Frame::new(32, 16, |_, _| 255.0); 3],
        Depth::Levels,
        "thermal = { scale = 0.01, offset = -273.15 }
         rule = [
            { name = 'cold', kind = 'level', statistic = 'min', below = '0C', hold = 0 },
            { name = 'pale', kind = 'range', saturation = '0..0.1', hold = 0 },
         ]",
    );
    let notices = run.matching(json!({"type": "notice", "reason": "rule_inactive"}));
    let says = |at: usize, words| notices[at]["detail"].as_str().unwrap().contains(words);
    assert!(notices.len() == 2 && says(0, "8 bits") && says(1, "grey"), "{notices:?}");
    assert!(run.matching(json!({"type": "event"})).is_empty());
}
