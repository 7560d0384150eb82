//! Cameras, zones, rules and health, and the flags that override them.

use std::time::Duration;

use super::*;
use crate::analyzer::rules::kind::Limit;
use crate::analyzer::rules::level::{Level, Statistic};
use crate::analyzer::rules::range::PixelRange;
use crate::analyzer::rules::units::Unit;
use crate::analyzer::rules::{Measure, Rule};
use crate::analyzer::settings::AnalysisSize;
use crate::capture::settings::{Decode, DecoderChoice, Source, Transport};
use crate::model::colour::Colour;
use crate::model::geometry::Size;
use crate::model::health::HealthSettings;
use crate::model::record::Kind;
use crate::schema::limits;

const LEPTON: &str = "thermal = { scale = 0.01, offset = -273.15 }";

fn rule(camera_keys: &str, keys: &str) -> Rule {
    camera(&format!("{camera_keys}\n[[camera.rule]]\n{keys}")).rules[0].clone()
}

#[test]
fn a_config_without_cameras_is_valid() {
    assert!(settings("# nothing yet\n").cameras.is_empty());
}

#[test]
fn no_rule_key_means_motion_and_an_empty_list_means_none() {
    let rules = &camera("").rules;
    assert_eq!(Vec::from_iter(rules.iter().map(|it| (&*it.name, &it.zone))), [("motion", &None)]);
    assert_eq!(camera("rule = []").rules, []);
}

#[test]
fn every_capture_key_is_read() {
    let keys = "live = false\nfps = 2.5\ndecode = 'keyframes'\ndecoder = 'software'\n\
                zero_copy = true\ntransport = 'udp'\nstall_timeout = 9\nfirst_frame_timeout = '40s'";
    let it = &camera(keys).capture;
    assert_eq!((it.live, it.fps, it.zero_copy), (Some(false), Some(2.5), true));
    assert_eq!((it.decode, it.decoder), (Decode::Keyframes, DecoderChoice::Software));
    assert_eq!(it.transport, Transport::Udp);
    assert_eq!([it.stall_timeout, it.first_frame_timeout], [9, 40].map(Duration::from_secs));
}

#[test]
fn values_mean_the_same_however_they_are_typed() {
    for size in ["640x360", "640X360", " 640 x 360 ", "640×360"] {
        let read = camera(&format!("size = '{size}'")).size;
        assert_eq!(read, AnalysisSize::Exact(Size::new(640, 360)));
    }
    for hold in ["5", "5.0", "'5'", "'5s'", "'5 S'", "'5000ms'", "'5 seconds'", "'${FIVE}s'"] {
        let read = rule("", &format!("kind = 'Motion'\nhold = {hold}")).hold;
        assert_eq!(read, Duration::from_secs(5), "{hold}");
    }
    assert_eq!(rule("", "kind = 'motion'\nhold = '1.5s'").hold, Duration::from_millis(1500));
    for share in ["0.07", "'0.07'", "'7%'", "'7 %'", "'7\u{a0}%'", "7e-2"] {
        assert_eq!(
            rule("", &format!("kind = 'MOTION'\nabove = {share}")).limit,
            Limit::Above(0.07)
        );
    }
    assert_eq!(camera("name = 'entrée du garage'").name, "entrée du garage");
    assert_eq!(camera("name = 'front\u{a0}door'").name, "front door");
    assert_eq!(camera("transport = 'UDP'\nsize = 'Source'").size, AnalysisSize::Source);
}

#[test]
fn zones_are_point_lists_or_frigates_strings_and_keep_their_order() {
    let camera = camera(
        "[camera.zones]\nz = [[0, 0.5], [1, 0.5], [0.25, 1]]\n'à côté' = '0,0.5,1,0.5,0.25,1'\n\
         [camera.masks]\nclock = '0, 0, 0.2, 0, 0.2, 0.1'\n\
         [[camera.rule]]\nkind = 'motion'\nzone = 'À côté'",
    );
    assert_eq!(Vec::from_iter(camera.zones.iter().map(|zone| &*zone.name)), ["z", "à côté"]);
    assert_eq!(camera.zones[0].corners, [[0.0, 0.5], [1.0, 0.5], [0.25, 1.0]]);
    assert_eq!(camera.zones[1].corners, camera.zones[0].corners);
    assert_eq!(camera.masks[0].corners, [[0.0, 0.0], [0.2, 0.0], [0.2, 0.1]]);
    assert_eq!(camera.rules[0].zone.as_deref(), Some("à côté"));
}

#[test]
fn a_level_keeps_the_unit_that_it_was_given_in() {
    for (typed, limit, unit) in [
        ("80 °C", 80.0, Unit::Celsius),
        ("80C", 80.0, Unit::Celsius),
        ("-5.5 c", -5.5, Unit::Celsius),
        ("176°F", 176.0, Unit::Fahrenheit),
        ("35000 counts", 35000.0, Unit::Raw),
    ] {
        let rule = rule(LEPTON, &format!("kind = 'level'\nstatistic = 'max'\nabove = '{typed}'"));
        assert_eq!(rule.measure, Measure::Level(Level { statistic: Statistic::Maximum, unit }));
        assert_eq!(rule.limit, Limit::Above(limit));
    }
    let dim = rule("", "kind = 'level'\nstatistic = 'mean'\nbelow = 40\nhysteresis = 4");
    assert_eq!((dim.limit, dim.hysteresis), (Limit::Below(40.0), Some(4.0)));
}

#[test]
fn a_range_of_temperatures_becomes_counts_with_both_ends_in() {
    for (typed, luma) in [
        ("60..100 °C", 33315..=37315),
        ("60C..100C", 33315..=37315),
        ("140..212 °F", 33315..=37315),
        ("60.004 °C..", 33316..=65535),
        ("..0 °C", 0..=27315),
    ] {
        let read = rule(LEPTON, &format!("kind = 'range'\nrange = '{typed}'")).measure;
        assert_eq!(
            read,
            Measure::Range(PixelRange { luma, thermal: true, colour: None }),
            "{typed}"
        );
    }
}

#[test]
fn a_hue_may_pass_through_red_and_leaves_out_grey_by_default() {
    let colour = Some(Colour { hue: [340.0, 20.0], saturation: 0.2..=1.0 });
    let expected = Measure::Range(PixelRange { luma: 0..=255, thermal: false, colour });
    assert_eq!(rule("", "kind = 'range'\nhue = '340..20'").measure, expected);
}

#[test]
fn health_is_a_switch_a_list_or_changes_to_the_usual() {
    assert_eq!(camera("health = true").health, HealthSettings::default());
    assert_eq!(camera("health = false").health, HealthSettings::OFF);
    assert_eq!(camera("health = ['Frozen', 'moved']").health.kinds, [Kind::Moved, Kind::Frozen]);
    assert_eq!(
        camera("health = { frozen = true, moved = false }").health.kinds,
        [Kind::Covered, Kind::Blurred, Kind::Dark, Kind::Bright, Kind::Frozen]
    );
}

#[test]
fn a_rule_may_take_the_name_of_a_health_check() {
    let camera = camera("[[camera.rule]]\nname = 'bright'\nkind = 'range'\nrange = '200..255'");
    assert_eq!(camera.check_name(Kind::Bright), "health_bright");
    assert_eq!(camera.check_name(Kind::Dark), "dark");
}

#[test]
fn a_bad_camera_is_refused_with_its_line_and_cause() {
    for (rest, line, cause) in [
        ("sise = '640x360'", 3, "unknown key `sise` in camera; did you mean `size`?"),
        ("node = 'barn'", 3, "belongs at the top"),
        ("size = 640x360", 3, "must be quoted"),
        ("size = '0x360'", 3, "such as 640x360"),
        ("size = '20000x20000'", 3, "the limit is 16384"),
        ("tile = 15", 3, "even number from 4 to 128"),
        ("fps = nan", 3, "expected a number"),
        ("fps = '2,5'", 3, "decimal point"),
        ("decode = 'keyframe'", 3, "did you mean `keyframes`?"),
        ("name = ''", 3, "cannot be empty"),
        ("name = “gate”", 3, "straight quotes"),
        ("```", 3, "remove the ```"),
        ("name = '${UNSET}'", 3, "UNSET is not set"),
        ("password = 1_000.50", 3, "expected quoted text, found float"),
        ("user = 1979-05-27", 3, "expected quoted text, found datetime"),
        ("health = ['blured']", 3, "did you mean `blurred`?"),
        ("thermal = { scale = 0.01 }", 3, "needs `offset`"),
        ("name = 'a'\n[[camera]]\nname = 'a'\nsource = 'b.mp4'", 5, "another camera has this name"),
        ("[[camera]]\nname = 'b'", 3, "needs `source`"),
        ("[camera.zones]\nz = [[0, 0], [1, 1]]", 4, "at least 3 points"),
        ("[camera.zones]\nz = [[0, 0], [0.5, 0.5], [1, 1]]", 4, "one line"),
        ("[camera.zones]\nz = [\n[0, 0],\n[640, 0],\n[0, 1]]", 6, "divide pixels"),
        ("[camera.zones]\nz = '0,0,1,0,1'", 4, "no y"),
    ] {
        assert_refused(&one_camera(rest), line, cause);
    }
}

#[test]
fn a_bad_rule_is_refused_with_its_line_and_cause() {
    for (camera_keys, keys, line, cause) in [
        ("", "kind = 'range'\nrange = '255..200'", 6, "upside down"),
        ("", "kind = 'range'", 4, "needs `range`"),
        ("", "kind = 'motion'\nrange = '1..2'", 6, "for range rules"),
        ("", "kind = 'motion'\nabove = 5", 6, "from 0 to 1"),
        ("", "kind = 'motion'\nabove = 1", 6, "never fire"),
        ("", "kind = 'motion'\nabove = 0.1\nbelow = 0.2", 7, "either"),
        ("", "kind = 'motion'\nhold = -1", 6, "expected a time"),
        ("", "kind = 'motion'\nrealease = 1", 6, "did you mean `release`?"),
        ("zones.drive = '0,0,1,0,1,1'", "kind = 'motion'\nzone = 'driv'", 6, "`drive`?"),
        ("", "kind = 'motion'\n[[camera.rule]]\nkind = 'motion'", 6, "two rules"),
        ("", "kind = 'level'\nstatistic = 'mean'", 4, "`above` or `below`"),
        ("", "kind = 'level'\nstatistic = 'max'\nabove = '80C'", 7, "thermal = {"),
        (LEPTON, "kind = 'level'\nstatistic = 'max'\nabove = 80", 7, "give the unit"),
        (LEPTON, "kind = 'range'\nrange = '900..950 C'", 6, "-273.15 to 382.20 °C"),
        (LEPTON, "kind = 'range'\nrange = '1C..2C'\nabove = '80C'", 7, "a share"),
    ] {
        assert_refused(
            &one_camera(&format!("{camera_keys}\n[[camera.rule]]\n{keys}")),
            line,
            cause,
        );
    }
}

#[test]
fn each_limit_admits_its_number_and_refuses_one_more() {
    let each = |count, item: fn(usize) -> String| (0..count).map(item).collect::<String>();
    let configs: [(usize, &dyn Fn(usize) -> String); 5] = [
        (limits::CAMERAS, &|count| one_camera("").repeat(count)),
        (limits::ZONES, &|count| {
            one_camera(&each(count, |n| format!("zones.z{n} = '0,0,1,0,1,1'\n")))
        }),
        (limits::POINTS, &|count| {
            one_camera(&format!("zones.z = '1,0,1,1{}'", ",0,0".repeat(count - 2)))
        }),
        (limits::RULES, &|count| {
            one_camera(&each(count, |n| format!("[[camera.rule]]\nkind = 'motion'\nname = {n}\n")))
        }),
        (limits::WEBHOOKS, &|count| "[[webhook]]\nurl = 'http://hook.example'\n".repeat(count)),
    ];
    for (limit, config) in configs {
        settings(&config(limit));
        assert!(refusal(&config(limit + 1)).contains(&format!("the limit is {limit}")));
    }
}

#[test]
fn flags_override_the_config() {
    let overrides = Overrides {
        size: Some(AnalysisSize::Source),
        tile: Some(8),
        fps: Some(5.0),
        range: Some(1..=255),
        live: true,
        ..Overrides::default()
    };
    let text = one_camera("size = '64x48'\ntile = 32\nfps = 1\nlive = false");
    let camera = &with(&text, &overrides, "").unwrap().cameras[0];
    assert_eq!((camera.size, camera.tile), (AnalysisSize::Source, 8));
    assert_eq!((camera.capture.fps, camera.capture.live), (Some(5.0), Some(true)));
    assert_eq!(Vec::from_iter(camera.rules.iter().map(|rule| &*rule.name)), ["range"]);
    assert_eq!(camera.health, HealthSettings::OFF);
}

#[test]
fn a_replay_keeps_one_cameras_rules_and_needs_no_password_or_output() {
    let text = "[[camera]]\nname = 'gate'\nsource = 'rtsp://u:${UNSET}@gate.example'\nlive = true\n\
                fps = 5\nrule = []\n[[camera]]\nsource = 'other.mp4'\n\
                [journal]\ndir = 'j'\n[mqtt]\nurl = 'mqtt://u:${UNSET}@broker.example'\n[http]";
    let mut overrides = Overrides { replay: Some("clip.mp4".into()), ..Overrides::default() };
    let error = with(text, &overrides, "").unwrap_err();
    assert!(error.to_string().starts_with("choose one camera with --camera"));

    overrides.camera = Some("gate".into());
    let Settings { cameras, outputs, http, file, .. } = with(text, &overrides, "").unwrap();
    assert_eq!((outputs, http, file), Default::default());
    let [camera] = &cameras[..] else { panic!("{cameras:?}") };
    assert_eq!((&*camera.name, camera.rules.len()), ("gate", 0));
    assert_eq!(camera.capture.source, Source::File("clip.mp4".into()));
    assert_eq!((camera.capture.fps, camera.capture.live), (Some(5.0), None));

    overrides.camera = Some("gaet".into());
    assert!(with(text, &overrides, "").unwrap_err().to_string().contains("did you mean `gate`?"));
}
