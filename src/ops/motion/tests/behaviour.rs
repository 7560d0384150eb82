//! What the model makes of things that come, stay and go, and of changes that are not things.

use super::scene::{Stage, assert_once, in_car, yard};

const FRAME_RATES: [f64; 3] = [1.0, 5.0, 30.0];

/// A car that crosses the picture from second 4 to second 8.
fn crossing(time: f64, x: u32, y: u32) -> bool {
    in_car((time - 4.0) * 40.5 - 34.0, x, y)
}

fn parked(time: f64, x: u32, y: u32) -> f64 {
    if time >= 4.0 && in_car(42.0, x, y) { 230.0 } else { yard(x, y) }
}

#[test]
fn a_passing_car_is_seen_and_leaves_nothing_behind_at_any_frame_rate() {
    for fps in FRAME_RATES {
        let log = Stage::new(fps, 10.0)
            .play::<u8>(|time, x, y| if crossing(time, x, y) { 15.0 } else { yard(x, y) });
        assert_once(log.motion(), 4.0..8.0, 0.2 + 1.0 / fps);
        assert_eq!(log.restarts(), []);
    }
}

#[test]
fn the_foreground_has_the_shape_of_the_object() {
    let log = Stage::new(5.0, 5.0).play::<u8>(parked);
    let foreground = log.0.last().unwrap().foreground.plane();
    let places = (0..96).flat_map(|y| (0..128).map(move |x| (x, y)));
    let wrong =
        places.filter(|&(x, y)| (foreground.row(y)[x as usize] == 255) != in_car(42.0, x, y));
    // Rounding takes one cell from each corner.
    assert!(wrong.count() <= 16);
}

#[test]
fn a_car_that_parks_is_absorbed_on_time_at_any_frame_rate() {
    for fps in FRAME_RATES {
        let log = Stage::new(fps, 13.0).absorbing(6).play::<u8>(parked);
        assert_once(log.motion(), 4.0..10.0, 0.1 + 1.0 / fps);
    }
}

#[test]
fn by_default_a_parked_car_stays_for_two_minutes() {
    assert_once(Stage::new(2.0, 130.0).play::<u8>(parked).motion(), 4.0..124.0, 1.0);
}

#[test]
fn the_gap_that_a_car_leaves_is_gone_at_once() {
    let log = Stage::new(5.0, 14.0).play::<u8>(|time, x, y| parked(7.9 - time, x, y));
    assert_once(log.motion(), 4.0..4.4, 0.3);
}

#[test]
fn a_place_is_watched_again_once_it_is_absorbed() {
    let log = Stage::new(5.0, 14.0).absorbing(3).play::<u8>(|time, x, y| {
        if time >= 10.0 && in_car(42.0, x, y) { 20.0 } else { parked(time, x, y) }
    });
    assert_once(log.motion().split_off(1), 10.0..13.0, 0.3);
}

#[test]
fn an_exposure_that_settles_at_the_start_raises_nothing() {
    for fps in FRAME_RATES {
        let log =
            Stage::new(fps, 5.0).play::<u8>(|time, x, y| yard(x, y) * (0.1 + 2.0 * time).min(1.5));
        assert_eq!((log.motion(), log.restarts()), (vec![], vec![]), "{fps}");
    }
}

#[test]
fn a_change_of_exposure_is_no_motion() {
    // The sky is burnt out, so it does not follow.
    let scene = |gain: f64, x, y| if y < 20 { 255.0 } else { yard(x, y) * gain };
    for fps in [1.0, 15.0] {
        for gain in [0.3, 0.75, 1.25, 2.2] {
            for seconds in [0.001, 2.0] {
                let ramp =
                    |time: f64| 1.0 + (gain - 1.0) * ((time - 4.0) / seconds).clamp(0.0, 1.0);
                let log = Stage::new(fps, 8.0).play::<u8>(|time, x, y| scene(ramp(time), x, y));
                assert_eq!(log.motion(), [], "{gain} in {seconds} s at {fps} fps");
            }
        }
    }
}

#[test]
fn a_visitor_is_followed_through_a_change_of_exposure() {
    let log = Stage::new(10.0, 20.0).play::<u8>(|time, x, y| {
        let exposure = 1.0 - 0.3 * (time - 5.0).clamp(0.0, 1.0);
        exposure * if time < 12.0 { parked(time, x, y) } else { yard(x, y) }
    });
    assert_once(log.motion(), 4.0..12.0, 0.2);
    assert_eq!(log.restarts(), []);
}

#[test]
fn soft_shade_that_drifts_over_the_ground_is_no_motion() {
    let log = Stage::new(5.0, 20.0).play::<u8>(|time, x, y| {
        yard(x, y) * (1.0 - 0.4 * ((time - 4.0) / 4.0 - f64::from(x) / 64.0).clamp(0.0, 1.0))
    });
    assert_eq!((log.motion(), log.restarts()), (vec![], vec![]));
}

#[test]
fn a_lamp_that_lights_one_side_is_a_change_of_scene() {
    for fps in FRAME_RATES {
        let log = Stage::new(fps, 9.0).play::<u8>(|time, x, y| {
            yard(x, y) * if time < 4.0 { 1.0 } else { 1.1 + 0.7 * (f64::from(x) / 128.0).powi(3) }
        });
        assert_eq!(log.motion(), []);
        assert_once(log.restarts(), 4.0..5.0, 0.1 + 1.0 / fps);
    }
}

#[test]
fn a_switch_to_night_is_a_change_of_scene_and_then_visitors_are_seen() {
    let night =
        |x, y| (170.0 - yard(x, y)) * 0.5 + 16.0 * (f64::from(x * 31 + y * 17 % 5) % 3.0 - 1.0);
    let log = Stage::new(10.0, 14.0).play::<u8>(|time, x, y| match time {
        ..4.0 => yard(x, y),
        _ if crossing(time - 4.0, x, y) => 130.0,
        _ => night(x, y),
    });
    assert_once(log.restarts(), 4.0..5.0, 0.2);
    assert_once(log.motion(), 8.0..12.0, 0.3);
}

#[test]
fn a_camera_that_turns_is_a_change_of_scene_and_no_motion() {
    let log = Stage::new(10.0, 12.0)
        .play::<u8>(|time, x, y| yard(x + (50.0 * (time - 3.9).clamp(0.0, 4.0)) as u32, y));
    assert!((4.0..4.5).contains(&log.restarts()[0].start));
    assert_eq!(log.motion(), []);
}

/// A flat wall with a few thin lines, `shift` pixels to the left.
fn wall(shift: u32, x: u32) -> f64 {
    if (x + shift) % 32 < 4 { 40.0 } else { 150.0 }
}

#[test]
fn a_knock_that_changes_few_pixels_is_a_change_of_scene() {
    for fps in FRAME_RATES {
        let log =
            Stage::new(fps, 12.0).play::<u8>(|time, x, _| wall(6 * u32::from(time >= 7.0), x));
        assert_once(log.restarts(), 7.25..8.25, 0.1 + 2.0 / fps);
        // Too short for a motion event.
        assert_once(log.motion(), 7.0..7.0, 0.3);
    }
}

#[test]
fn a_jolt_that_passes_at_once_is_no_change_of_scene() {
    let jolt = |time: f64| 6 * u32::from((4.0..4.1).contains(&time));
    assert_eq!(Stage::new(25.0, 6.0).play::<u8>(|time, x, _| wall(jolt(time), x)).restarts(), []);
}

#[test]
fn a_light_that_never_stops_flashing_is_learned() {
    for fps in [5.0, 10.0, 20.0] {
        let log = Stage::new(fps, 30.0).play::<u8>(|time, x, y| {
            let flash = time >= 4.0 && time.fract() < 0.25;
            yard(x, y) * if flash { 1.2 + f64::from(x) / 256.0 } else { 1.0 }
        });
        assert_once(log.restarts(), 4.0..15.0, 1.0);
        assert_eq!(log.motion(), []);
    }
}

#[test]
fn a_small_lamp_that_blinks_is_learned_whatever_its_period() {
    for period in [2, 4, 5] {
        let lit = |time: f64| ((time * 25.0).round() as u32).is_multiple_of(period);
        let log = Stage::new(25.0, 8.0).play::<u8>(|time, x, y| {
            yard(x, y) + if lit(time) && in_car(42.0, x, y) { 25.0 } else { 0.0 }
        });
        assert_eq!(log.motion(), [], "{period}");
    }
}

#[test]
fn heavy_noise_raises_nothing_and_hides_no_car() {
    let stage = Stage { noise: 40.0, ..Stage::new(10.0, 10.0) };
    let log = stage.play::<u8>(|time, x, y| if crossing(time, x, y) { 220.0 } else { yard(x, y) });
    assert_once(log.motion(), 4.0..8.0, 0.3);
}

#[test]
fn sensitivity_decides_how_faint_a_thing_may_be() {
    let sees = |sensitivity, contrast: f64| {
        let mut stage = Stage::new(5.0, 5.0);
        stage.motion.sensitivity = sensitivity;
        let faint = |time, x, y| 100.0 + contrast * f64::from(time >= 4.0 && in_car(42.0, x, y));
        !stage.play::<u8>(faint).motion().is_empty()
    };
    let faintest =
        |sensitivity| [0, 14, 30, 90].into_iter().find(|&by| sees(sensitivity, by.into()));
    assert_eq!([1.0, 0.5, 0.0].map(faintest), [Some(14), Some(30), Some(90)]);
}

#[test]
fn what_happens_under_a_mask_raises_nothing() {
    // The mask's edge cuts through cells, and hides most of the picture.
    for edge in [21, 91, 119] {
        let log = Stage::new(5.0, 8.0).watching(|x, _| x >= edge).play::<u8>(|time, x, y| {
            if x < edge && time >= 4.0 { 250.0 * (time * 1.7).fract() } else { yard(x, y) }
        });
        assert_eq!((log.motion(), log.restarts()), (vec![], vec![]), "{edge}");
    }
}

#[test]
fn a_car_that_fills_a_small_watched_window_is_motion() {
    let stage = Stage::new(5.0, 6.0).watching(|x, y| in_car(46.0, x, y));
    let log = stage.play::<u8>(parked);
    assert_once(log.motion(), 4.0..6.0, 0.3);
    assert_eq!(log.restarts(), []);
}

/// Ground of little contrast, a drift of two counts a second, and a shutter that closes at second
/// 10, holds the picture for a second and then shifts it.
fn thermal(offset: f64, time: f64, x: u32, y: u32) -> f64 {
    let drift = 2.0 * if (10.0..11.0).contains(&time) { 10.0 } else { time };
    let shutter = if time < 11.0 { 0.0 } else { f64::from(x + y) / 30.0 - 90.0 };
    offset + yard(x, y) / 2.0 + drift + shutter
}

#[test]
fn a_faint_warm_body_is_seen_in_counts_and_drift_and_shutter_are_not() {
    for offset in [100.0, 3_000.0, 29_000.0, 65_000.0] {
        let log = Stage::new(9.0, 16.0).play::<u16>(|time, x, y| {
            thermal(offset, time, x, y) + 60.0 * f64::from(crossing(time, x, y))
        });
        assert_once(log.motion(), 4.0..8.0, 0.4);
        assert_eq!(log.restarts(), []);
    }
}

#[test]
fn a_body_that_waits_through_drift_and_shutter_leaves_nothing_behind() {
    let log = Stage::new(9.0, 40.0).play::<u16>(|time, x, y| {
        let body = (4.0..35.0).contains(&time) && in_car(42.0, x, y);
        thermal(29_000.0, time, x, y) + 400.0 * f64::from(body)
    });
    assert_once(log.motion(), 4.0..35.0, 0.3);
}

#[test]
fn counts_of_any_scale_work() {
    let stage = Stage { noise: 600.0, ..Stage::new(10.0, 10.0) };
    let log = stage
        .play::<u16>(|time, x, y| 257.0 * if crossing(time, x, y) { 15.0 } else { yard(x, y) });
    assert_once(log.motion(), 4.0..8.0, 0.3);
}
