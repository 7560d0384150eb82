use std::ops::Range;
use std::time::Duration;

use super::*;

const FRAME: Size = Size::new(640, 360);
const PERSON: usize = 0;
const CAR: usize = 1;
const TRUCK: usize = 2;

struct Bench {
    tracker: Tracker,
    earlier: Foreground,
    now: MediaTime,
    issued: u64,
    is_restarting: bool,
}

fn person(x: f32, shade: f32) -> Detection {
    Detection {
        appearance: [shade; _],
        ..Detection::new(Bounds::around([x, 200.0], [24.0, 64.0]), PERSON, 0.8)
    }
}

fn car(x: f32) -> Detection {
    Detection::new(Bounds::around([x, 200.0], [100.0, 50.0]), CAR, 0.8)
}

impl Bench {
    fn new() -> Self {
        let tracker = Tracker::new(&["person", "car", "truck"].map(String::from));
        let (earlier, now) = (Foreground::of(&[]), MediaTime::default());
        Self { tracker, earlier, now, issued: 0, is_restarting: false }
    }

    /// Five looks a second. `scene` gives what differs from the background, and what is found.
    fn play(
        &mut self,
        seconds: Range<u32>,
        mut scene: impl FnMut(f32) -> (Vec<Detection>, Vec<Detection>),
    ) {
        for look in seconds.start * 5..seconds.end * 5 {
            let (filled, found) = scene(look as f32 / 5.0);
            let mut foreground = Foreground::of(&Vec::from_iter(filled.iter().map(|it| it.bounds)));
            foreground.is_restarting = self.is_restarting;
            self.now = MediaTime(Duration::from_millis(200) * look);
            let regions = &[Rect::new(0, 0, FRAME.width, FRAME.height)];
            let look = Look {
                now: self.now,
                foreground: &foreground,
                earlier: &self.earlier,
                regions,
                may_sway: false,
            };
            self.tracker.update(&look, &found, &mut self.issued);
            self.earlier = foreground;
        }
    }

    fn show(&mut self, seconds: Range<u32>, things: impl Fn(f32) -> Vec<Detection>) {
        self.play(seconds, |time| (things(time), things(time)));
    }

    /// The number of each visible track, from left to right.
    fn visible(&self) -> Vec<u64> {
        let mut tracks =
            Vec::from_iter(self.tracker.tracks(self.now, FRAME).filter(|it| it.is_visible));
        tracks.sort_by(|a, b| a.position[0].total_cmp(&b.position[0]));
        tracks.iter().map(|track| track.number).collect()
    }
}

#[test]
fn a_still_thing_gets_no_number_however_its_box_trembles_and_its_tiles_flicker() {
    let (mut bench, mut random) = (Bench::new(), fastrand::Rng::with_seed(1));
    bench.play(0..120, |_| {
        let mut found = car(300.0 + random.f32() * 6.0);
        // Someone who passes in front hides one end of it.
        found.bounds.high[0] -= if random.u8(..4) == 0 { 35.0 } else { 0.0 };
        let [filled, found] =
            [random.bool(), random.bool()].map(|is| Vec::from_iter(is.then_some(found)));
        (filled, found)
    });
    assert_eq!(bench.issued, 0);
}

#[test]
fn a_parked_car_outlasts_the_backgrounds_memory_and_a_blind_model_and_leaves_as_itself() {
    let mut bench = Bench::new();
    bench.show(0..130, |time| vec![car((60.0 + 80.0 * time).min(300.0))]);
    bench.play(130..140, |_| (vec![], vec![car(300.0)]));
    bench.play(140..170, |time| (Vec::from_iter((time < 150.0).then(|| car(300.0))), vec![]));
    bench.play(170..175, |_| (vec![], vec![car(300.0)]));
    assert_eq!(bench.visible(), [1]);
    bench.show(175..178, |time| vec![car(300.0 + 20.0 * (time - 175.0).powi(2))]);
    assert_eq!((bench.visible(), bench.issued), (vec![1], 1));
}

#[test]
fn a_person_who_stops_is_kept_unfound_until_their_place_empties() {
    let mut bench = Bench::new();
    bench.show(0..8, |time| vec![person((50.0 + 40.0 * time).min(200.0), 0.0)]);
    bench.play(8..40, |_| (vec![person(200.0, 0.0)], vec![]));
    assert_eq!(bench.visible(), [1]);
    bench.show(40..43, |_| vec![]);
    assert_eq!(bench.visible(), [0; 0]);
}

#[test]
fn two_who_meet_and_turn_back_are_told_apart_by_their_colours() {
    let mut bench = Bench::new();
    bench.show(0..8, |time| {
        let apart = 30.0 * (time - 4.0).abs();
        vec![person(300.0 - apart, 30.0), person(300.0 + apart, 160.0)]
    });
    assert_eq!((bench.visible(), bench.issued), (vec![1, 2], 2));
}

#[test]
fn a_walker_comes_out_from_behind_a_pillar_with_the_same_number() {
    let mut bench = Bench::new();
    bench.show(0..7, |time| {
        Vec::from_iter((!(3.0..5.0).contains(&time)).then(|| person(50.0 + 40.0 * time, 0.0)))
    });
    assert_eq!((bench.visible(), bench.issued), (vec![1], 1));
}

#[test]
fn votes_for_car_and_truck_add_up_against_person() {
    let mut bench = Bench::new();
    let classes = [CAR, PERSON, TRUCK, PERSON, CAR];
    bench.show(0..4, |time| {
        vec![Detection {
            class: classes[(time * 5.0).round() as usize % 5],
            ..car(100.0 + 50.0 * time)
        }]
    });
    let found = Vec::from_iter(bench.tracker.tracks(bench.now, FRAME).map(|it| it.class));
    assert_eq!(found, [Some("car".into())]);
}

#[test]
fn standing_things_are_looked_for_once_in_ten_seconds_and_one_at_a_time() {
    let mut bench = Bench::new();
    bench.show(0..8, |time| [100.0, 300.0, 500.0].map(|x| car(x + (30.0 * time).min(60.0))).into());
    assert_eq!(bench.visible(), [1, 2, 3]);
    let looks = (1..=300).map(|look| bench.now + Duration::from_millis(200) * look);
    let subjects = Vec::from_iter(looks)
        .into_iter()
        .map(|now| bench.tracker.subjects(now, &bench.earlier, &bench.earlier).len());
    assert_eq!(subjects.sum::<usize>(), 6);
}

#[test]
fn a_parked_car_that_shows_only_in_anothers_headlights_gets_no_number() {
    let mut bench = Bench::new();
    bench.show(0..10, |time| {
        let arriving = car((60.0 + 80.0 * time).min(300.0));
        [arriving].into_iter().chain((time > 3.0).then(|| car(405.0))).collect()
    });
    assert_eq!((bench.visible(), bench.issued), (vec![1], 1));
}

#[test]
fn one_who_stops_at_the_moment_of_parting_from_a_companion_is_tracked() {
    let mut bench = Bench::new();
    bench.show(0..8, |time| {
        let first = person(60.0 + 40.0 * time, 30.0);
        [first].into_iter().chain((time >= 4.0).then(|| person(200.0, 160.0))).collect()
    });
    assert_eq!(bench.visible(), [2, 1]);
}

#[test]
fn a_slow_walker_whom_the_model_loses_on_sitting_down_is_kept_while_the_tiles_show_them() {
    let mut bench = Bench::new();
    bench.show(0..6, |time| vec![person(100.0 + 8.0 * time, 0.0)]);
    bench.play(6..30, |_| (vec![person(148.0, 0.0)], vec![]));
    assert_eq!(bench.visible(), [1]);
}

#[test]
fn a_car_that_has_just_parked_outlasts_a_flash_that_hides_it_and_restarts_the_background() {
    let mut bench = Bench::new();
    bench.show(0..10, |time| vec![car((60.0 + 80.0 * time).min(300.0))]);
    bench.is_restarting = true;
    bench.show(10..11, |_| vec![]);
    bench.is_restarting = false;
    bench.show(11..16, |_| vec![]);
    bench.play(16..20, |_| (vec![], vec![car(300.0)]));
    bench.show(20..23, |time| vec![car(300.0 + 20.0 * (time - 20.0).powi(2))]);
    assert_eq!((bench.visible(), bench.issued), (vec![1], 1));
}

#[test]
fn a_still_thing_has_not_moved_when_the_camera_was_knocked() {
    let mut bench = Bench::new();
    bench.play(0..3, |_| (vec![], vec![person(200.0, 0.0)]));
    bench.is_restarting = true;
    bench.show(3..4, |time| vec![person(205.0 + 25.0 * (time - 3.0), 0.0)]);
    bench.is_restarting = false;
    bench.show(4..8, |_| vec![person(225.0, 0.0)]);
    assert_eq!(bench.issued, 0);
}

#[test]
fn one_who_is_first_found_from_the_waist_up_and_then_whole_has_one_number() {
    let mut bench = Bench::new();
    let torso = |time: f32, score| {
        Detection::new(Bounds::around([100.0 + 40.0 * time, 181.0], [22.0, 26.0]), PERSON, score)
    };
    bench.show(0..2, |time| vec![torso(time, 0.8)]);
    bench.show(2..5, |time| vec![person(100.0 + 40.0 * time, 0.0), torso(time, 0.45)]);
    assert_eq!((bench.visible(), bench.issued), (vec![1], 1));
}
