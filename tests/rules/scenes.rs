//! What the default rules make of an ordinary night: lamps, lorries, ghosts, shadows and weather.

use std::thread;
use std::time::Duration;

use serde_json::{Value, json};
use tilewatch::analyzer::{
    Analyzer, Colours, Component, Format, Frame, LumaRange, Options, Sample, WhenFull,
};
use tilewatch::ops::Size;

use crate::support::matching;

const WIDTH: usize = 256;
const HEIGHT: usize = 144;
const FPS: f64 = 10.0;

/// Luma, and Cb and Cr away from grey.
type Colour = [f64; 3];

const BLACK: Colour = [12.0, 0.0, 0.0];
const WHITE: Colour = [235.0, 0.0, 0.0];

/// From 0 to 1, and the same for the same numbers.
fn hash(numbers: [f64; 3]) -> f64 {
    let mix = |seed: u64, it: f64| {
        (seed ^ it.floor() as i64 as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29)
    };
    fastrand::Rng::with_seed(numbers.into_iter().fold(1, mix)).f64()
}

fn yard(x: f64, y: f64) -> Colour {
    [
        70.0 + 90.0 * hash([x / 10.0, y / 10.0, 0.0]) + 40.0 * hash([x / 2.0, y / 2.0, 1.0]),
        -8.0,
        6.0,
    ]
}

fn lawn(x: f64, y: f64) -> Colour {
    [116.0 + 6.0 * hash([x / 2.0, y / 2.0, 2.0]), -28.0, -28.0]
}

fn lit(colour: Colour, gain: f64) -> Colour {
    colour.map(|it| it * gain)
}

fn within(x: f64, y: f64, [left, top, width, height]: [f64; 4]) -> bool {
    (left..left + width).contains(&x) && (top..top + height).contains(&y)
}

/// Somebody who crosses the picture in four seconds from `start`.
fn walker(time: f64, start: f64, x: f64, y: f64) -> bool {
    within(x, y, [(time - start) * 68.0 - 16.0, 16.0, 16.0, 44.0])
}

/// The records of a rule with these `keys`. `scene` takes the second, x and y.
fn watch(seconds: u32, keys: Value, scene: impl Fn(f64, f64, f64) -> Colour + Sync) -> Vec<Value> {
    let mut rule = json!({ "name": "rule", "kind": "motion" });
    rule.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
    let zones = json!({ "door": [[0.75, 0], [1, 0], [1, 1], [0.75, 1]] });
    let settings = json!({ "name": "yard", "health": false, "zones": zones, "rule": [rule] });
    let mut analyzer = Analyzer::new(Options::default()).unwrap();
    let camera = analyzer.add_camera(serde_json::from_value(settings).unwrap());
    let size = Size::new(WIDTH as u32, HEIGHT as u32);
    let components =
        [0, 1, 2].map(|offset| Component { plane: 0, offset, stride: 3 * WIDTH, step: 3, size });
    let format = Format::new(Colours::Yuv { components, range: LumaRange::Full }, Sample::Byte);
    let paint = |time: f64| {
        let pixel = |at: usize| {
            let [luma, cb, cr] = scene(time, (at % WIDTH) as f64, (at / WIDTH) as f64);
            [luma, cb + 128.0, cr + 128.0].map(|it| it.round() as u8)
        };
        Vec::from_iter((0..WIDTH * HEIGHT).flat_map(pixel))
    };
    thread::scope(|scope| {
        scope.spawn(move || {
            for number in 0..seconds * FPS as u32 {
                let pts = Duration::from_millis(100) * number;
                let frame = Frame::new(number.into(), pts, format, paint(f64::from(number) / FPS));
                camera.push(frame.unwrap(), WhenFull::Wait).unwrap();
            }
        });
        let records = std::iter::from_fn(|| analyzer.recv()).flat_map(|report| report.records);
        records.map(|record| serde_json::to_value(record).unwrap()).collect()
    })
}

/// The rule has exactly these events. Each starts, and then ends, within a second after its time.
#[track_caller]
fn assert_events<const N: usize>(records: &[Value], due: [(f64, f64); N]) {
    let events = matching(records, &json!({ "type": "event", "rule": "rule" }));
    let found = Vec::from_iter(events.iter().map(|event| event["pts"].as_f64().unwrap()));
    let due = Vec::from_iter(due.iter().flat_map(|&(start, end)| [start, end]));
    let is_right = found.iter().zip(&due).all(|(found, due)| (*due..due + 1.05).contains(found));
    assert!(is_right && found.len() == due.len(), "{found:?} is not {due:?}");
}

#[test]
fn somebody_who_trips_a_floodlight_is_seen_for_as_long_as_they_stand_in_it() {
    for radius in [999.0, 60.0] {
        let records = watch(16, json!({ "zone": "door" }), |time, x, y| {
            let left = 256.0 - 50.0 * (time - 4.0).min(0.8) + 50.0 * (time - 10.0).max(0.0);
            let is_lit = time >= 4.3 && (x - 220.0).hypot(y - 100.0) < radius;
            let colour = if within(x, y, [left, 70.0, 20.0, 52.0]) { BLACK } else { yard(x, y) };
            lit(colour, if is_lit { 1.0 } else { 0.3 })
        });
        assert_events(&records, [(4.0, 13.4)]);
    }
}

#[test]
fn the_place_that_a_car_has_left_ends_its_event_whether_it_differs_in_light_or_in_colour() {
    for (car, ground) in [(BLACK, yard as fn(f64, f64) -> Colour), ([119.0, -20.0, 60.0], lawn)] {
        let records = watch(18, json!({}), |time, x, y| match () {
            _ if within(x, y, [96.0 + 80.0 * (time - 3.0).max(0.0), 80.0, 64.0, 40.0]) => car,
            _ if walker(time, 10.0, x, y) => WHITE,
            _ => ground(x, y),
        });
        assert_events(&records, [(3.0, 7.8), (10.0, 16.8)]);
    }
}

#[test]
fn a_newcomer_beside_a_parked_car_gets_a_start_and_the_car_keeps_it_open() {
    let records = watch(18, json!({}), |time, x, y| {
        let is_car = within(x, y, [80.0 * (time - 2.0).min(2.0) - 64.0, 96.0, 64.0, 40.0]);
        if is_car || walker(time, 9.0, x, y) { BLACK } else { yard(x, y) }
    });
    assert_events(&records, [(2.0, 9.0), (9.0, 17.5)]);
    assert_eq!(matching(&records, &json!({ "reason": "superseded" })).len(), 1);
}

#[test]
fn a_driver_who_steps_out_and_a_runner_soon_after_the_car_each_get_a_start() {
    let is_car =
        |time: f64, x, y| within(x, y, [80.0 * (time - 2.0).min(1.5) - 64.0, 96.0, 64.0, 40.0]);
    let records = watch(11, json!({}), |time, x, y| match () {
        _ if time > 7.0 && within(x, y, [104.0 + 45.0 * (time - 7.0), 90.0, 16.0, 44.0]) => WHITE,
        _ if is_car(time, x, y) => BLACK,
        _ => yard(x, y),
    });
    assert_events(&records, [(2.0, 7.2), (7.2, 10.5)]);
    let records = watch(7, json!({}), |time, x, y| {
        let is_runner = within(x, y, [220.0, 125.0 * (time - 3.0) - 44.0, 16.0, 44.0]);
        if is_runner || is_car(time, x, y) { BLACK } else { yard(x, y) }
    });
    assert_events(&records, [(2.0, 3.2), (3.2, 6.5)]);
}

#[test]
fn dark_clothes_of_the_grounds_own_colour_hide_nobody() {
    let scene =
        |time, x, y| if walker(time, 2.0, x, y) { [60.0, -15.0, -15.0] } else { lawn(x, y) };
    assert_events(&watch(10, json!({}), scene), [(2.3, 8.5)]);
}

#[test]
fn a_pool_of_light_on_an_empty_yard_that_is_mostly_plain_is_no_motion() {
    let records = watch(7, json!({}), |time, x, y| {
        let ground = if x < 48.0 || y < 60.0 { yard(x, y) } else { [150.0, 0.0, 0.0] };
        lit(ground, if time > 3.0 && within(x, y, [20.0, 56.0, 110.0, 76.0]) { 1.0 } else { 0.3 })
    });
    assert_events(&records, []);
}

#[test]
fn somebody_who_is_hidden_for_a_second_is_one_visit() {
    let records = watch(12, json!({}), |time, x, y| {
        let left = (time - 2.0) * 40.0 - 16.0;
        if within(x, y, [left, 40.0, 16.0, 44.0]) && !(130.0..185.0).contains(&x) {
            BLACK
        } else {
            yard(x, y)
        }
    });
    assert_eq!(matching(&records, &json!({ "rule": "rule", "state": "start" })).len(), 1);
}

#[test]
fn a_lorry_is_motion_however_much_it_fills_and_hides_nobody_beside_it() {
    let lorry = |time: f64, x: f64, y: f64, width: f64| {
        let along = x - (time - 3.0) * 300.0;
        let paint = [40.0 + 180.0 * hash([along / 40.0, y / 50.0, 3.0]), 0.0, 0.0];
        if (-600.0..0.0).contains(&along) && x < width { paint } else { yard(x, y) }
    };
    assert_events(&watch(11, json!({}), |time, x, y| lorry(time, x, y, 256.0)), [(3.0, 8.5)]);
    let records = watch(11, json!({ "zone": "door" }), |time, x, y| {
        let is_person = within(x, y, [220.0, (time - 4.0) * 94.0 - 44.0, 16.0, 44.0]);
        if is_person { BLACK } else { lorry(time, x, y, 176.0) }
    });
    assert_events(&records, [(4.0, 8.7)]);
}

#[test]
fn a_car_that_is_gone_in_under_half_a_second_is_an_event_unless_hold_is_set() {
    let scene =
        |time: f64, x, y| match within(x, y, [(time - 3.0) * 320.0 - 64.0, 80.0, 64.0, 40.0]) {
            true => BLACK,
            false => yard(x, y),
        };
    assert_events(&watch(8, json!({ "zone": "door" }), scene), [(3.5, 6.5)]);
    assert_events(&watch(8, json!({ "zone": "door", "hold": "0.5s" }), scene), []);
}

#[test]
fn a_hard_shadow_or_a_beam_is_no_motion_but_somebody_as_dark_is() {
    let crosses = |time: f64, x, y| within(x, y, [(time - 2.0) * 80.0 - 64.0, 70.0, 64.0, 42.0]);
    for (ground, gain) in [(yard as fn(f64, f64) -> Colour, 0.5), (lawn, 0.55), (yard, 1.8)] {
        let scene =
            |time, x, y| lit(ground(x, y), if crosses(time, x, y) { 0.6 * gain } else { 0.6 });
        assert_events(
            &watch(7, json!({}), |time, x, y| {
                lit(scene(time, x, y), if gain < 1.0 { 1.6 } else { 1.0 })
            }),
            [],
        );
    }
    let grey = |time, x, y| if crosses(time, x, y) { [64.0, 0.0, 0.0] } else { lawn(x, y) };
    assert_events(&watch(10, json!({}), grey), [(2.0, 8.7)]);
}

#[test]
fn clutter_neither_starts_an_event_nor_keeps_one_open() {
    type Scene = fn(f64, f64, f64) -> Colour;
    let sway: Scene =
        |time, x, y| yard(x + (2.0 * (7.0 * time).sin()).round(), y + (4.3 * time).sin().round());
    let noise: Scene =
        |time, x, y| [0.4 * yard(x, y)[0] + 50.0 * hash([x, y, time * FPS]), 0.0, 0.0];
    let snow: Scene = |time, x, y| {
        let fallen = y - time * (30.0 + 30.0 * hash([x / 6.0, 0.0, 4.0]));
        if time > 2.0 && hash([x / 6.0, fallen / 6.0, 5.0]) < 0.02 { WHITE } else { yard(x, y) }
    };
    let clock: Scene = |time, x, y| match within(x, y, [120.0, 40.0, 24.0, 16.0]) {
        true if hash([x / 2.0, y / 3.0, time]) < 0.5 => WHITE,
        true => BLACK,
        false => yard(x, y),
    };
    let drops: Scene = |time, x, y| {
        let place = |axis: f64| 220.0 * hash([time * FPS, axis, 6.0]);
        let is_drop = time > 2.0 && within(x, y, [place(0.0), place(1.0) / 2.0, 14.0, 26.0]);
        [0.5 * yard(x, y)[0] + 45.0 * f64::from(is_drop), 0.0, 0.0]
    };
    for (name, scene) in
        [("sway", sway), ("noise", noise), ("snow", snow), ("clock", clock), ("drops", drops)]
    {
        println!("{name}");
        let visit = |time, x, y| if walker(time, 6.0, x, y) { BLACK } else { scene(time, x, y) };
        assert_events(&watch(16, json!({}), visit), [(6.1, 12.7)]);
    }
}

#[test]
fn below_means_that_nothing_moves_now_in_any_light_and_not_while_learning() {
    let records = watch(18, json!({ "below": "0.1%" }), |time, x, y| {
        let travel = 60.0 * (time.min(8.0) + (time - 12.0).max(0.0));
        let is_box = within((x - travel).rem_euclid(100.0), y, [0.0, 80.0, 30.0, 30.0]);
        lit(if is_box { WHITE } else { yard(x, y) }, if time < 5.0 { 1.0 } else { 0.6 })
    });
    assert_events(&records, [(9.5, 15.0)]);

    let records = watch(8, json!({ "below": "0.1%" }), |time, x, y| {
        let is_box = within((x - 4.0 * time).rem_euclid(100.0), y, [0.0, 80.0, 30.0, 30.0]);
        if is_box { WHITE } else { yard(x, y) }
    });
    assert_events(&records, []);
}

#[test]
fn a_colour_rule_is_inactive_while_the_picture_is_grey_and_not_when_only_its_lamp_is_out() {
    let keys = json!({ "kind": "range", "zone": "door", "hue": "90..160", "saturation": "0.4..1", "below": "5%" });
    let lamp = |time: f64, x, y, ground: Colour| match within(x, y, [200.0, 40.0, 40.0, 40.0]) {
        true if time < 8.0 => [140.0, -60.0, -80.0],
        _ => ground,
    };
    let inactive =
        |records: &[Value]| matching(records, &json!({ "reason": "rule_inactive" })).len();
    let records = watch(11, keys.clone(), |time, x, y| match lamp(time, x, y, lawn(x, y)) {
        [luma, ..] if (2.0..6.0).contains(&time) => [luma, 5.0, 6.0],
        colour => colour,
    });
    assert_eq!(inactive(&records), 1);
    assert_events(&records, [(9.0, 10.9)]);

    let records = watch(11, keys, |time, x, y| lamp(time, x, y, BLACK));
    assert_eq!(inactive(&records), 0);
    assert_events(&records, [(9.0, 10.9)]);
}
