//! Clips, decoded again and compared with what the camera sent.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::film;
use crate::support::camera::{Camera, Codec, Options, Scene};
use crate::support::{self, Running, Signal};

const PIXELS: usize = 64 * 48;
const FPS: usize = 5;
const FLASH: &str = "rule = [{ kind = 'range', range = '250..255', hold = 1, release = 1 }]";

fn config(folder: &TempDir, journal: &str, cameras: &[String]) -> PathBuf {
    let path = folder.path().join("clips.toml");
    let camera = |source| format!("[[camera]]\nsource = '{source}'\nhealth = false\n{FLASH}\n");
    let cameras: String = cameras.iter().map(camera).collect();
    fs::write(&path, format!("[journal]\ndir = 'kept'\n{journal}\n{cameras}")).unwrap();
    path
}

/// A video in which no two frames are alike, with a keyframe every two seconds and a white square
/// while `flashes`, an expression of ffmpeg's, holds.
fn video(folder: &TempDir, name: &str, codec: &str, seconds: u32, flashes: &str) -> String {
    let path = folder.path().join(name).display().to_string();
    let graph = format!(
        "testsrc2=s=64x48:r={FPS}:d={seconds},lutyuv=y=val/2,\
         drawbox=w=32:h=32:c=white:t=fill:enable='{flashes}'"
    );
    let words = format!("-f lavfi -i {graph} -g 10 -c:v {codec} {path}");
    support::ffmpeg(words.split(' '));
    path
}

fn frames(path: &Path) -> Vec<u8> {
    film::decode(path, "-fps_mode passthrough -pix_fmt gray")
}

fn clip_of(folder: &TempDir, event: &Value) -> PathBuf {
    folder.path().join("kept").join(event["clip"].as_str().unwrap_or_else(|| panic!("{event}")))
}

/// The first and the last second of `source` that the clip shows, bit for bit and at its pace.
#[track_caller]
fn span(clip: &Path, source: &str) -> (f64, f64) {
    let (shown, all) = (frames(clip), frames(Path::new(source)));
    let first = (0..all.len()).step_by(PIXELS).position(|at| all[at..].starts_with(&shown));
    let (first, count) =
        (first.expect("the clip is a stretch of its source"), shown.len() / PIXELS);
    let times = film::probe(clip, "frame=pts_time");
    let times: Vec<f64> = times.iter().map(|time| time.parse().unwrap()).collect();
    let is_even = times.windows(2).all(|pair| (pair[1] - pair[0] - 1.0 / FPS as f64).abs() < 0.002);
    assert!(is_even && times.len() == count, "{source}: {times:?}");
    (first as f64 / FPS as f64, (first + count - 1) as f64 / FPS as f64)
}

#[test]
fn a_clip_holds_the_cameras_own_frames_from_before_the_cause_to_after_the_end() {
    let folder = TempDir::new().unwrap();
    let x265 = "libx265 -preset ultrafast -x265-params log-level=error:scenecut=0:open-gop=0";
    let formats = [
        ("a.mp4", "libx264 -sc_threshold 0 -bf 3 -b_strategy 0", 6.0),
        ("b.ts", "libx264 -sc_threshold 0 -bf 0", 6.0),
        ("c.mkv", x265, 6.0),
        ("d.avi", "mjpeg -q:v 2 -pix_fmt yuvj420p", 7.0),
        ("e.avi", "mpeg4 -q:v 2 -sc_threshold 1000000000", 6.0),
    ];
    let sources =
        formats.map(|(name, codec, _)| video(&folder, name, codec, 20, "between(t,9,11.9)"));
    let config = config(&folder, "clip_before = 2\nclip_after = 3", &sources);
    let run = support::run([Path::new("run"), &config]).succeeded();
    for ((name, _, first), source) in formats.iter().zip(&sources) {
        let events = run.matching(json!({"type": "event", "camera": name[..1]}));
        assert_eq!([&events[0]["pts"], &events[1]["pts"]], [10.0, 13.0], "{name}");
        assert_eq!(events[0]["clip"], events[1]["clip"]);
        let (from, to) = span(&clip_of(&folder, &events[0]), source);
        // B-frames that are shown by 16 s may need a frame that is shown later, and go with it.
        assert!(from == *first && (15.4..=16.8).contains(&to), "{name}: {from} to {to}");
    }
}

#[test]
fn events_close_together_share_a_clip_and_a_long_one_takes_several() {
    let folder = TempDir::new().unwrap();
    let flashes = "between(t,2,3.9)+between(t,6,7.9)+gte(t,21)";
    let source = video(&folder, "a.mp4", "libx264 -sc_threshold 0 -bf 0", 160, flashes);
    let config = config(&folder, "clip_before = 1\nclip_after = 3", std::slice::from_ref(&source));
    let run = support::run([Path::new("run"), &config]).succeeded();
    let [starts, ends] = ["start", "end"].map(|state| run.matching(json!({"state": state})));
    let [first, second, long] = [0, 1, 2].map(|at| clip_of(&folder, &starts[at]));
    assert_eq!(first, second);
    assert_eq!(span(&first, &source), (0.0, 12.0));
    for events in [&starts, &ends] {
        assert_eq!([0, 1, 2].map(|at| &events[at]["clip_offset"]), [3.0, 7.0, 2.0]);
    }
    let parts = ends[2]["clips"].as_array().unwrap().iter();
    let parts = Vec::from_iter(parts.map(|name| clip_of(&folder, &json!({"clip": name}))));
    assert_eq!(parts[0], long);
    let spans = Vec::from_iter(parts.iter().map(|part| span(part, &source)));
    assert_eq!(spans, [(20.0, 143.0), (140.0, 159.8)]);
}

#[test]
fn a_clip_is_turned_and_mirrored_as_its_recording_is() {
    let folder = TempDir::new().unwrap();
    let upright = fs::read(video(&folder, "upright.mp4", "libx264 -bf 0", 2, "1")).unwrap();
    let matrix = upright.windows(4).rposition(|word| word == b"tkhd").unwrap() + 44;
    let turns = [[0, 1, -1, 0], [-1, 0, 0, -1], [0, -1, 1, 0]];
    let mirrors = [[-1, 0, 0, 1], [1, 0, 0, -1], [0, 1, 1, 0], [0, -1, -1, 0]];
    let tagged = turns.into_iter().chain(mirrors).enumerate().map(|(nth, [a, b, c, d])| {
        let (mut bytes, path) = (upright.clone(), folder.path().join(format!("{nth}.mp4")));
        let words = [a, b, 0, c, d].map(|word: i32| (word << 16).to_be_bytes());
        bytes[matrix..][..20].copy_from_slice(words.as_flattened());
        fs::write(&path, bytes).unwrap();
        path.display().to_string()
    });
    let sources = Vec::from_iter(tagged);
    let run =
        support::run([Path::new("run"), &config(&folder, "clips = true", &sources)]).succeeded();
    for (nth, source) in sources.iter().enumerate() {
        let start = run.matching(json!({"state": "start", "camera": nth.to_string()})).remove(0);
        assert!(frames(&clip_of(&folder, &start)) == frames(Path::new(source)), "{source}");
    }
}

#[test]
fn frames_that_share_their_timestamps_all_reach_the_clip() {
    let folder = TempDir::new().unwrap();
    let bursts = "libx264 -bf 0 -bsf:v setts=ts=floor(N/3)*600";
    let source = video(&folder, "a.mkv", bursts, 6, "gte(t,1)");
    let config = config(&folder, "clips = true", std::slice::from_ref(&source));
    let run = support::run([Path::new("run"), &config]).succeeded();
    let clip = clip_of(&folder, &run.matching(json!({"state": "start"}))[0]);
    assert!(frames(&clip) == frames(Path::new(&source)), "{}", run.stderr);
}

#[test]
fn a_launch_line_gets_clips_of_a_stream_that_sends_its_parameters_once() {
    let folder = TempDir::new().unwrap();
    let file = video(&folder, "a.h264", "libx264 -bf 0 -sc_threshold 0", 8, "gte(t,5)");
    let stream = fs::read(&file).unwrap();
    let find = |from: usize, what: &[u8]| {
        stream[from..].windows(what.len()).position(|it| it == what).map(|at| from + at)
    };
    // The parameters run from a unit of type 7 to the keyframe, which has type 5.
    let (mut kept, mut from) = (Vec::new(), 0);
    while let Some(repeat) = find(from + 8, &[0, 0, 0, 1, 0x67]) {
        kept.extend(&stream[from..repeat]);
        from = find(repeat, &[0, 0, 1, 0x65]).unwrap();
    }
    assert!(from > 0);
    fs::write(&file, [&kept, &stream[from..]].concat()).unwrap();

    let line = format!(
        "filesrc location={file} ! h264parse ! video/x-h264,stream-format=byte-stream ! avdec_h264"
    );
    let config = config(&folder, "clip_before = 1", &[line]);
    let run = support::run([Path::new("run"), &config]).succeeded();
    let clip = clip_of(&folder, &run.matching(json!({"state": "start"}))[0]);
    assert_eq!(span(&clip, &file), (4.0, 7.8));
}

#[test]
fn a_source_without_encoded_frames_gets_snapshots_only_and_is_told_so() {
    let folder = TempDir::new().unwrap();
    let source = "videotestsrc pattern=white num-buffers=3 ! video/x-raw,framerate=1/1";
    let config = config(&folder, "clips = true", &[source.to_owned()]);
    let check = support::run([Path::new("check"), &config]).succeeded();
    assert!(check.stderr.contains("snapshots only"), "{}", check.stderr);
    let run = support::run([Path::new("run"), &config]).succeeded();
    let start = run.matching(json!({"state": "start"})).remove(0);
    assert!(folder.path().join("kept").join(start["snapshot"].as_str().unwrap()).exists());
    assert!(start["clip"].is_null());
    assert_eq!(run.matching(json!({"reason": "no_clips"})).len(), 1);
}

#[test]
fn a_clip_that_cannot_be_written_is_reported_and_the_event_still_comes() {
    let folder = TempDir::new().unwrap();
    let config = config(&folder, "clips = true", &[video(&folder, "a.mp4", "libx264", 3, "1")]);
    fs::create_dir(folder.path().join("kept")).unwrap();
    fs::write(folder.path().join("kept/clips"), "a file").unwrap();
    let run = support::run([Path::new("run"), &config]).succeeded();
    let events = run.matching(json!({"type": "event"}));
    assert!(events.len() == 2 && events.iter().all(|event| event["clip"].is_null()));
    assert_eq!(run.matching(json!({"reason": "evidence_lost"})).len(), 1);
}

/// For each frame of a clip of the test camera, whether it has the white square.
fn visits(clip: &Path) -> Vec<bool> {
    let is_white = |frame: &[u8]| frame.iter().filter(|&&level| level > 240).count() > 1000;
    frames(clip).chunks(160 * 120).map(is_white).collect()
}

#[test]
fn the_clips_of_live_cameras_play_after_the_process_is_killed() {
    let folder = TempDir::new().unwrap();
    let codecs = [Codec::H264, Codec::H265, Codec::Mjpeg, Codec::HttpMjpeg];
    let mut cameras = codecs.map(|codec| Camera::with(Options { codec, ..Options::default() }));
    let config = config(&folder, "clips = true", &cameras.each_ref().map(Camera::url));
    let run = Running::start(&mut support::tilewatch([Path::new("run"), &config]));
    run.wait_for(codecs.len(), json!({"state": "online"}));
    cameras.iter_mut().for_each(|camera| camera.show(Scene::Visit));
    let clips =
        [1, 2, 3, 4].map(|nth| clip_of(&folder, &run.wait_for(nth, json!({"state": "start"}))));
    let shows_visit = |clip: &Path| visits(clip).iter().filter(|&&visit| visit).count() >= 15;
    for clip in &clips {
        let look = || {
            std::thread::sleep(std::time::Duration::from_millis(300));
            shows_visit(clip).then_some(())
        };
        assert!(support::poll(look).is_some(), "{}\n{}", clip.display(), run.stderr());
    }
    run.signal(Signal::KILL);
    run.finish();

    for clip in &clips {
        assert!(shows_visit(clip) && !visits(clip)[0]);
        // A power cut can also leave the last fragment half written.
        let bytes = fs::read(clip).unwrap();
        fs::write(clip, &bytes[..bytes.len() - 100]).unwrap();
        assert!(visits(clip).contains(&true));
    }
}

#[test]
fn a_reload_turns_clips_on_and_a_lost_camera_ends_its_clip() {
    let (folder, mut camera) = (TempDir::new().unwrap(), Camera::start());
    let path = config(&folder, "", &[camera.url()]);
    let run = Running::start(&mut support::tilewatch([Path::new("run"), &path]));
    run.wait_for(1, json!({"state": "online"}));
    config(&folder, "clips = true", &[camera.url()]);
    run.signal(Signal::HUP);
    run.wait_for(1, json!({"reason": "reloaded"}));
    camera.show(Scene::Visit);
    let clip = clip_of(&folder, &run.wait_for(1, json!({"state": "start"})));
    camera.kill();
    // The index of the fragments comes last.
    let is_complete = |bytes: Vec<u8>| bytes.windows(4).any(|word| word == b"mfro");
    support::poll(|| fs::read(&clip).is_ok_and(is_complete).then_some(())).unwrap();
    assert!(visits(&clip).iter().filter(|&&visit| visit).count() >= 10);
}
