//! The rules as state machines: numbers in, records out.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::rule::RuleState;
use super::tracker::FrameContext;
use super::{Origin, RuleEngine};
use crate::analyzer::outcome::{Layout, Measurement};
use crate::analyzer::rules::kind::{Limit, Sample};
use crate::analyzer::rules::range::PixelRange;
use crate::analyzer::rules::{Measure, Rule};
use crate::analyzer::settings::CameraSettings;
use crate::model::geometry::{Grid, Orientation, PixelAspect, Size};
use crate::model::health::HealthMeasurement;
use crate::model::measurement::{RuleMeasurement, Stamp};
use crate::model::motion::Scene;
use crate::model::picture::Depth;
use crate::model::record::{EndReason, Event, EventState, Kind, Record};
use crate::model::time::MediaTime;

/// Five tiles by four of 100 pixels each.
const GRID: Grid = Grid { size: Size::new(50, 40), tile: 10 };

fn range(name: &str, limit: Limit, hold: f64, release: f64) -> Rule {
    let pixels = PixelRange { luma: 200..=255, thermal: false, colour: None };
    let [hold, release] = [hold, release].map(Duration::from_secs_f64);
    Rule { name: name.into(), limit, hold, release, ..Rule::new(Measure::Range(pixels)) }
}

fn lamp(hold: f64, release: f64) -> Rule {
    range("lamp", Limit::Above(0.5), hold, release)
}

fn layout(rules: &[Rule]) -> Layout {
    let usual = CameraSettings::new("gate");
    Layout {
        camera: Arc::new(CameraSettings { rules: rules.to_vec(), ..usual }),
        source: GRID.size,
        orientation: Orientation::Upright,
        pixel_aspect: PixelAspect::SQUARE,
        depth: Depth::U8,
        colour: false,
        grid: GRID,
        fine_grid: None,
        areas: vec![vec![100; GRID.tiles()]; rules.len()],
    }
}

struct Bench {
    engine: RuleEngine,
    rules: Vec<Rule>,
    records: Vec<Record>,
    period: Duration,
    frame: u32,
    time: Option<SystemTime>,
}

impl Bench {
    fn new(rules: &[Rule]) -> Self {
        let mut bench = Self {
            engine: RuleEngine::new(
                Origin { live_prefix: "node-1f-7".into(), ..Origin::default() },
                false,
            ),
            rules: Vec::new(),
            records: Vec::new(),
            period: Duration::from_secs(1),
            frame: 0,
            time: None,
        };
        bench.configure(rules);
        bench
    }

    fn configure(&mut self, rules: &[Rule]) {
        self.rules = rules.to_vec();
        self.engine.begin(Arc::new(layout(rules)), &mut self.records);
    }

    fn observe(&mut self, counts: &[u32], scene: Scene, health: Option<HealthMeasurement>) {
        let pts = MediaTime(self.period * self.frame);
        let stamp = Stamp {
            live: self.time.is_some(),
            time: self.time,
            ..Stamp::recorded(self.frame.into(), pts)
        };
        let measure = |rule: &Rule| match rule.measure {
            Measure::Motion(_) => RuleMeasurement::Motion {
                counts: counts.to_vec(),
                scene,
                blocks: [Default::default(); 12].into(),
            },
            _ => RuleMeasurement::Range { counts: counts.to_vec() },
        };
        let rules = self.rules.iter().map(measure).collect();
        self.engine.observe(
            Measurement {
                stamp,
                rules,
                health,
                picture: None,
                frame: None,
                sighting: None,
                tracks: None,
            },
            &mut self.records,
        );
        self.frame += 1;
    }

    /// A frame for each of `percents` of the picture.
    fn show(&mut self, percents: &[u32]) -> &mut Self {
        percents.iter().for_each(|&it| self.observe(&[it; 20], Scene::default(), None));
        self
    }

    fn go_blind(&mut self) {
        let blank = HealthMeasurement { brightness: 128.0, ..HealthMeasurement::default() };
        (0..7).for_each(|_| self.observe(&[100; 20], Scene::default(), Some(blank.clone())));
    }

    fn events(&self) -> Vec<&Event> {
        self.records
            .iter()
            .filter_map(|it| if let Record::Event(it) = it { Some(it) } else { None })
            .collect()
    }

    fn story(&self) -> String {
        let word = |event: &Event| event.reason.map_or("start", EndReason::as_str);
        let line = |event: &&Event| format!("{} {} {}", event.rule, word(event), event.pts);
        self.events().iter().map(line).collect::<Vec<_>>().join(", ")
    }
}

#[test]
fn hold_and_release_each_need_an_unbroken_run() {
    let mut bench = Bench::new(&[lamp(2.0, 2.0)]);
    bench.show(&[60, 60, 0, 60, 60, 60, 0, 0, 60, 0, 0, 0]);
    assert_eq!(bench.story(), "lamp start 5, lamp released 11");
}

#[test]
fn times_mean_the_same_at_any_frame_rate() {
    for fps in [2, 10, 50] {
        let mut bench = Bench::new(&[lamp(1.5, 0.5)]);
        bench.period /= fps;
        bench.show(&[0, 90, 90, 0].map(|it| vec![it; fps as usize]).concat());
        assert_eq!(bench.story(), "lamp start 2.5, lamp released 3.5");
    }
}

#[test]
fn the_limit_itself_starts_nothing_and_a_value_just_within_it_ends_nothing() {
    let mut bench = Bench::new(&[lamp(0.0, 0.0)]);
    assert_eq!(bench.show(&[50, 51, 50, 41, 51, 39, 45]).story(), "lamp start 1, lamp released 5");

    let flame = Rule { hysteresis: Some(0.3), ..range("flame", Limit::Below(0.2), 0.0, 0.0) };
    let mut bench = Bench::new(&[flame]);
    assert_eq!(bench.show(&[20, 19, 49, 51]).story(), "flame start 1, flame released 3");
}

#[test]
fn no_hysteresis_is_so_wide_that_an_event_cannot_end() {
    for limit in [0.0, 0.1] {
        let wide = Rule { hysteresis: Some(0.9), ..range("lamp", Limit::Above(limit), 0.0, 0.0) };
        assert_eq!(Bench::new(&[wide]).show(&[60, 0]).story(), "lamp start 0, lamp released 1");
    }
}

#[test]
fn the_peak_is_the_farthest_value_of_its_own_event() {
    let mut bench = Bench::new(&[lamp(1.0, 0.0)]);
    bench.show(&[99, 0, 80, 60, 90, 70, 0, 55, 52]);
    let values = Vec::from_iter(bench.events().iter().map(|event| (event.value, event.peak)));
    assert_eq!(values, [(0.6, 0.8), (0.0, 0.9), (0.52, 0.55)]);
}

#[test]
fn boxes_go_around_tiles_that_touch_the_largest_group_first() {
    let mut bench = Bench::new(&[range("lamp", Limit::Above(0.0), 0.0, 0.0)]);
    let counts = [[0, 0, 0, 0, 90], [50, 0, 0, 49, 0], [0, 70, 0, 0, 0], [0, 70, 70, 0, 0]];
    bench.observe(&counts.concat(), Scene::default(), None);
    assert_eq!(bench.events()[0].boxes, [[0.0, 0.25, 0.6, 0.75], [0.8, 0.0, 0.2, 0.25]]);
}

#[test]
fn a_file_repeats_its_ids_and_a_live_camera_never_does() {
    let ids = |time| {
        let mut bench = Bench { time, ..Bench::new(&[range("a:b", Limit::Above(0.5), 0.0, 0.0)]) };
        Vec::from_iter(bench.show(&[60, 0, 60]).events().iter().map(|event| event.id.clone()))
    };
    assert_eq!(ids(None), ["gate:a%3Ab:0", "gate:a%3Ab:0", "gate:a%3Ab:2"]);
    assert_eq!(ids(Some(SystemTime::UNIX_EPOCH)), ["node-1f-7-1", "node-1f-7-1", "node-1f-7-2"]);
}

#[test]
fn the_end_of_a_run_ends_its_events_and_the_next_run_holds_anew() {
    let mut bench = Bench::new(&[lamp(1.0, 9.0)]);
    bench.show(&[60, 60, 60]);
    bench.engine.end(EndReason::Offline, None, &mut bench.records);
    bench.engine.end(EndReason::Shutdown, None, &mut bench.records);
    assert_eq!(bench.show(&[60, 60]).story(), "lamp start 1, lamp offline 2, lamp start 4");
}

#[test]
fn a_reload_ends_only_the_events_of_rules_that_it_changes() {
    let other = |hold| range("other", Limit::Above(0.5), hold, 0.0);
    let mut bench = Bench::new(&[lamp(0.0, 0.0), other(0.0)]);
    bench.show(&[60]).configure(&[other(5.0), lamp(0.0, 0.0)]);
    assert_eq!(
        bench.show(&[60, 0]).story(),
        "lamp start 0, other start 0, other reconfigured 0, lamp released 2"
    );
}

#[test]
fn a_disarmed_camera_raises_health_events_only() {
    let mut bench = Bench::new(&[lamp(0.0, 0.0)]);
    bench.show(&[60]);
    bench.engine.arm(false, None, &mut bench.records);
    bench.go_blind();
    assert_eq!(bench.story(), "lamp start 0, lamp disarmed 0, covered start 6");
}

#[test]
fn a_check_gives_way_to_a_rule_of_its_name() {
    let mut bench = Bench::new(&[]);
    bench.go_blind();
    bench.configure(&[range("covered", Limit::Below(0.5), 0.0, 0.0)]);
    bench.go_blind();
    assert_eq!(bench.story(), "covered start 5, covered reconfigured 6, health_covered start 12");
}

#[test]
fn whatever_happens_every_start_gets_one_end() {
    let motion = Rule::new(Measure::Motion(Default::default()));
    let choices = [lamp(0.0, 2.0), range("covered", Limit::Below(0.3), 1.0, 0.0), motion];
    let mut kinds = HashSet::new();
    for seed in 0..100 {
        let (mut random, mut bench) = (fastrand::Rng::with_seed(seed), Bench::new(&choices));
        bench.time = Some(SystemTime::UNIX_EPOCH);
        for _ in 0..100 {
            match random.u8(..12) {
                0 => bench.engine.end(EndReason::Offline, None, &mut bench.records),
                1 => bench.engine.arm(random.bool(), None, &mut bench.records),
                2 => bench
                    .configure(&Vec::from_iter(choices.iter().filter(|_| random.bool()).cloned())),
                3 => bench.go_blind(),
                4 => bench.observe(
                    &[100; 20],
                    Scene { changed: 900, restarting: true, learning: false },
                    None,
                ),
                _ => _ = bench.show(&[random.u32(..=100)]),
            }
        }
        bench.engine.end(EndReason::Shutdown, None, &mut bench.records);

        let (mut open, mut seen) = (HashSet::new(), HashSet::new());
        for Event { id, rule, state, kind, .. } in bench.events() {
            kinds.insert(*kind);
            match state {
                EventState::Start => assert!(seen.insert(id) && open.insert((id, rule))),
                EventState::End => assert!(open.remove(&(id, rule)), "seed {seed}"),
            }
        }
        assert!(open.is_empty() && bench.events().is_sorted_by_key(|event| event.frame));
    }
    assert_eq!(kinds, [Kind::Range, Kind::Motion, Kind::SceneChange, Kind::Covered].into());
}

#[test]
fn each_subject_of_a_rule_has_events_of_its_own() {
    let (layout, mut records) = (layout(&[lamp(0.0, 0.0)]), Vec::new());
    let (mut rule, origin) = (RuleState::new(&layout, 0), &mut Origin::default());
    for (number, subjects) in (0..).zip([&[1, 2][..], &[2], &[]]) {
        let stamp = Stamp::recorded(number, MediaTime(Duration::from_secs(number)));
        let frame = &mut FrameContext { layout: &layout, stamp, origin, records: &mut records };
        let seen = |&subject| (Some(subject), Sample { value: 1.0, ..Sample::default() });
        rule.step(frame, subjects.iter().map(seen).collect(), &[], &[], true);
    }
    let told = records.iter().map(|record| match record {
        Record::Event(it) => format!("{} {} {}", it.id, it.state.as_str(), it.frame),
        other => panic!("{other:?}"),
    });
    let expected = [
        "gate:lamp#1:0 start 0",
        "gate:lamp#2:0 start 0",
        "gate:lamp#1:0 end 1",
        "gate:lamp#2:0 end 2",
    ];
    assert_eq!(Vec::from_iter(told), expected);
}
