//! The health checks, on tampered films and on a live camera.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::film::{self, Depth, Frame, street};
use crate::support::camera::{Camera, Scene};
use crate::support::{self, Running, Signal, matching};
use crate::tampering::{CASES, Case, LENGTH, ONSET, OVER};

/// The events of each of `sources`, with only the health checks on.
fn watch(folder: &Path, sources: &[(&str, String)], keys: &str) -> Vec<Vec<Value>> {
    let camera = |(name, source): &(&str, String)| {
        format!("[[camera]]\nname = '{name}'\nsource = '{source}'\nrule = []\n{keys}\n")
    };
    let config = folder.join("health.toml");
    fs::write(&config, sources.iter().map(camera).collect::<String>()).unwrap();
    let records = support::run([Path::new("run"), &config]).succeeded().records();
    let of = |name| matching(&records, &json!({"type": "event", "camera": name}));
    sources.iter().map(|(name, _)| of(name)).collect()
}

fn events_of(frames: &[Frame], keys: &str) -> Vec<Value> {
    let folder = TempDir::new().unwrap();
    let source = film::source(&folder.path().join("film"), frames, Depth::Levels);
    watch(folder.path(), &[("film", source)], keys).remove(0)
}

fn brief(events: &[Value]) -> Vec<String> {
    let brief = |it: &Value| format!("{} {} {}", it["kind"], it["state"], it["pts"]);
    events.iter().map(|event| brief(event).replace('"', "")).collect()
}

fn scene() -> Vec<Frame> {
    (0..LENGTH).map(street).collect()
}

/// The cases that apply to `depth`. Light does not show in a thermal picture.
fn cases_for(depth: Depth) -> Vec<&'static Case> {
    let lit = ["dusk", "lights-off", "sun", "haze", "infrared"];
    let is_light = |it: &Case| matches!(it.kind, Some("dark" | "bright")) || lit.contains(&it.name);
    CASES.iter().filter(|case| depth == Depth::Levels || !is_light(case)).collect()
}

/// What is wrong with the events of `cases`, each of which has its source.
fn complaints(
    folder: &Path,
    cases: &[&Case],
    sources: impl Iterator<Item = String>,
) -> Vec<String> {
    let sources: Vec<_> = cases.iter().map(|case| case.name).zip(sources).collect();
    let results = cases.iter().zip(watch(folder, &sources, ""));
    results.filter_map(|(case, events)| case.complaint(&events)).collect()
}

#[test]
fn each_cause_raises_its_one_kind_in_time_and_what_is_harmless_raises_none() {
    let (folder, scene) = (TempDir::new().unwrap(), scene());
    for depth in [Depth::Levels, Depth::Counts(29_000.0)] {
        let cases = cases_for(depth);
        let store =
            |it: &&Case| film::source(&folder.path().join(it.name), &it.film(&scene), depth);
        assert_eq!(complaints(folder.path(), &cases, cases.iter().map(store)), [""; 0]);
    }
}

#[test]
fn thermal_video_is_never_dark_or_bright() {
    let (folder, scene) = (TempDir::new().unwrap(), scene());
    let sources = ["slow-fade", "slow-glare"].map(|name| {
        let frames = Case::named(name).film(&scene);
        (name, film::source(&folder.path().join(name), &frames, Depth::Counts(0.0)))
    });
    for events in watch(folder.path(), &sources, "") {
        assert_eq!(Vec::from_iter(events.iter().map(|it| &it["kind"])), ["covered"; 2]);
    }
}

#[test]
fn moved_gives_the_shift_in_analysis_pixels() {
    let events = events_of(&Case::named("knocked").film(&scene()), "");
    assert_eq!((&events[0]["shift"], &events[1]["shift"]), (&json!([-19, 12]), &json!([-19, 12])));
}

#[test]
fn no_fault_is_learned_away() {
    let (folder, scene) = (TempDir::new().unwrap(), scene());
    let names = ["hand", "defocused", "knocked", "pointed-elsewhere"];
    let sources = names.map(|name| {
        let film = Case::named(name).film(&scene);
        let trouble = film[ONSET..OVER].iter().cycle().take(300);
        let frames: Vec<_> = film[..ONSET].iter().chain(trouble).cloned().collect();
        (name, film::source(&folder.path().join(name), &frames, Depth::Levels))
    });
    for (name, events) in names.iter().zip(watch(folder.path(), &sources, "")) {
        let kind = Case::named(name).kind.unwrap();
        assert_eq!(brief(&events), [format!("{kind} start 17.0"), format!("{kind} end 311.0")]);
    }
}

#[test]
fn a_drift_of_minutes_is_not_learned_either() {
    let frames = Vec::from_iter((0..240).map(|at| street(at).shifted(at as f32 / 4000.0, 0.0)));
    let events = events_of(&frames, "");
    assert_eq!(Vec::from_iter(events.iter().map(|it| &it["kind"])), ["moved"; 2]);
    assert_eq!(events[1]["reason"], "end_of_stream");
}

#[test]
fn a_camera_that_starts_covered_says_so_and_takes_the_first_real_view() {
    let covered = |at| Case::named("grey-card").over(&street(at), at);
    let frames = Vec::from_iter((0..40).map(|at| if at < 10 { covered(at) } else { street(at) }));
    assert_eq!(brief(&events_of(&frames, "")), ["covered start 5.0", "covered end 12.0"]);
}

#[test]
fn a_camera_that_was_moved_stays_moved_under_a_cover() {
    let frame = |at| match at {
        10..20 | 30..40 => Case::named("knocked").over(&street(at), at),
        20..30 => Case::named("black-tape").over(&street(at), at),
        _ => street(at),
    };
    assert_eq!(
        brief(&events_of(&Vec::from_iter((0..45).map(frame)), "")),
        ["moved start 15.0", "covered start 25.0", "covered end 32.0", "moved end 42.0"]
    );
}

#[test]
fn a_camera_that_is_turned_to_a_plainer_view_is_moved_and_not_covered() {
    let plainer = |at| {
        street(at)
            .warped(|x, y| (y + 0.2, 0.1 - x))
            .map(|it, _, y| if y < 0.55 { 200.0 } else { it })
    };
    let frames =
        Vec::from_iter((0..20).map(|at| if at < ONSET { street(at) } else { plainer(at) }));
    assert_eq!(brief(&events_of(&frames, "")), ["moved start 17.0", "moved end 19.0"]);
}

#[test]
fn a_camera_that_shakes_hard_from_the_start_is_moved_only_while_it_is() {
    let swing = |at: usize| [0.0, 0.0, 0.05, 0.025, 0.055, 0.03, 0.05][at % 7];
    let shaking = Vec::from_iter((0..LENGTH).map(|at| street(at).shifted(0.0, swing(at))));
    for case in ["nothing", "nudged", "defocused"].map(Case::named) {
        assert_eq!(case.complaint(&events_of(&case.film(&shaking), "")), None);
    }
}

#[test]
fn frozen_is_opt_in_and_forgives_a_few_repeats() {
    let shown = |at| match at {
        3..6 => 3,
        ONSET..OVER => ONSET,
        _ => at,
    };
    let frames = Vec::from_iter((0..LENGTH).map(|at| street(shown(at))));
    assert_eq!(brief(&events_of(&frames, "")), [""; 0]);
    let events = events_of(&frames, "health = { frozen = true }");
    assert_eq!(brief(&events), ["frozen start 18.0", "frozen end 40.0"]);
}

#[test]
fn a_check_that_is_off_passes_its_cause_to_no_other() {
    let frames = Case::named("defocused").film(&scene());
    assert_eq!(brief(&events_of(&frames, "health = { blurred = false }")), [""; 0]);
}

#[test]
fn what_is_masked_does_not_count() {
    let half_covered =
        |at| street(at).map(|it, x, _| if at >= ONSET && x < 0.5 { 20.0 } else { it });
    let frames = Vec::from_iter((0..20).map(half_covered));
    assert_eq!(brief(&events_of(&frames, "")), [""; 0]);
    let events = events_of(&frames, "masks = { road = '0.5,0,1,0,1,1,0.5,1' }");
    assert_eq!(brief(&events), ["covered start 17.0", "covered end 19.0"]);
}

#[test]
fn the_reference_survives_a_reconnect_and_a_new_size_until_the_view_is_accepted() {
    let (folder, mut camera) = (TempDir::new().unwrap(), Camera::start());
    let config = folder.path().join("live.toml");
    fs::write(&config, format!("[[camera]]\nsource = '{}'\nrule = []", camera.url())).unwrap();
    let mut command = support::tilewatch([Path::new("run"), &config]);
    let run = Running::start(command.env("RUST_LOG", "tilewatch::engine::collector=trace"));
    run.wait_for_log("the new reference");

    camera.kill();
    camera.show(Scene::Turned);
    camera.resize(320, 240);
    camera.restart();
    let moved = run.wait_for(1, json!({"type": "event"}));
    assert_eq!((&moved["kind"], &moved["shift"]), (&json!("moved"), &json!([-32, 0])));

    run.signal(Signal::USR1);
    run.wait_for(1, json!({"id": moved["id"], "reason": "accepted"}));
    let accepted = run.stderr().len();
    support::poll(|| run.stderr()[accepted..].contains("shift [0, 0]").then_some(())).unwrap();
    assert_eq!(run.terminate().matching(json!({"type": "event"})).len(), 2);
}

/// A frame for each second of a real clip, which runs to and fro if it is too short. A large
/// one is halved, to save time.
fn real_scene(clip: &Path) -> (Vec<Frame>, Depth) {
    let (width, height) = film::size_of(clip);
    let (width, height) = if width > 400 { (width / 2, height / 2) } else { (width, height) };
    let decode = |format| {
        film::decode(
            clip,
            &format!("-vf fps=1,scale={width}:{height} -t {LENGTH} -pix_fmt {format}"),
        )
    };
    let (levels, depth) = if film::probe(clip, "stream=pix_fmt") == ["gray16le"] {
        let bytes = decode("gray16le");
        let counts = bytes.as_chunks().0.iter().map(|&pair| f32::from(u16::from_le_bytes(pair)));
        let black = counts.clone().take(width).sum::<f32>() / width as f32 - 256.0;
        (counts.map(|count| (count - black) / 2.0).collect(), Depth::Counts(black))
    } else {
        (Vec::from_iter(decode("gray").into_iter().map(f32::from)), Depth::Levels)
    };
    let frames = levels.chunks(width * height).map(|it| Frame { width, height, levels: it.into() });
    (frames.clone().chain(frames.rev()).cycle().take(LENGTH).collect(), depth)
}

/// Encodes the films of `cases` over `scene` into `folder`, as 0.mkv and so on.
fn encode(folder: &Path, cases: &[&Case], scene: &[Frame], depth: Depth) {
    let raw = folder.join("raw");
    let bytes = cases.iter().flat_map(|case| film::bytes(&case.film(scene), depth));
    fs::write(&raw, Vec::from_iter(bytes)).unwrap();
    let (format, codec) = match depth {
        Depth::Levels => ("gray", "libx264 -preset superfast -crf 28 -bf 0 -pix_fmt yuv420p"),
        Depth::Counts(_) => ("gray16le", "ffv1"),
    };
    let Frame { width, height, .. } = scene[0];
    let words = format!(
        "-f rawvideo -pix_fmt {format} -s {width}x{height} -r 1 -i {} -c:v {codec} -g {LENGTH} \
         -sc_threshold 0 -f segment -segment_time {LENGTH} -reset_timestamps 1 {}/%d.mkv",
        raw.display(),
        folder.display()
    );
    support::ffmpeg(words.split(' '));
    fs::remove_file(raw).unwrap();
}

/// The figures of docs/testing.md come from this. `FILMS` names a folder to keep the films in.
#[test]
#[ignore = "needs a folder of real clips in FOOTAGE, and takes minutes"]
fn tampering_over_real_footage() {
    let scratch = TempDir::new().unwrap();
    let films = std::env::var_os("FILMS").map_or(scratch.path().into(), PathBuf::from);
    let entries = fs::read_dir(std::env::var_os("FOOTAGE").expect("FOOTAGE is set")).unwrap();
    let mut clips: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    clips.retain(|clip| clip.extension().is_some_and(|it| it == "mp4" || it == "mkv"));
    clips.sort();
    let (mut tried, mut wrong) = (0, 0);
    for clip in clips {
        let (name, (scene, depth)) = (clip.file_stem().unwrap(), real_scene(&clip));
        let (folder, cases) = (films.join(name), cases_for(depth));
        if !folder.exists() {
            fs::create_dir_all(&folder).unwrap();
            encode(&folder, &cases, &scene, depth);
        }
        let sources = (0..).map(|number| format!("{}/{number}.mkv", folder.display()));
        let complaints = complaints(scratch.path(), &cases, sources);
        complaints.iter().for_each(|complaint| println!("{}, {complaint}", name.display()));
        (tried, wrong) = (tried + cases.len(), wrong + complaints.len());
    }
    println!("{} of {tried} films give what is due", tried - wrong);
    assert!(tried > 0 && wrong * 10 <= tried);
}
