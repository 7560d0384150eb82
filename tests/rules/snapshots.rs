//! Snapshots, decoded again and looked at.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;
use tempfile::TempDir;

use crate::film::{self, Depth, Frame};
use crate::support::camera::{Camera, Scene};
use crate::support::{self, Finished, Running};

struct Snapshot {
    size: (usize, usize),
    rgb: Vec<u8>,
}

impl Snapshot {
    fn read(path: &Path) -> Self {
        Self { size: film::size_of(path), rgb: film::decode(path, "-pix_fmt rgb24") }
    }

    #[track_caller]
    fn shows(&self, colour: [u8; 3], x: usize, y: usize) {
        let found = &self.rgb[3 * (y * self.size.0 + x)..][..3];
        // JPEG pales the colour of a thin line.
        let is_close = found.iter().zip(colour).all(|(found, due)| found.abs_diff(due) <= 45);
        assert!(is_close, "{found:?} at {x}, {y}, where {colour:?} is due");
    }
}

fn replay(folder: &TempDir, frames: &[Frame], depth: Depth, camera: &str) -> (Finished, PathBuf) {
    let source = film::source(&folder.path().join("film"), frames, depth);
    let (config, pictures) =
        (folder.path().join("replay.toml"), folder.path().join("new/pictures"));
    fs::write(&config, format!("[[camera]]\nsource = '{source}'\nhealth = false\n{camera}"))
        .unwrap();
    (support::run([Path::new("run"), &config, Path::new("--snapshots"), &pictures]), pictures)
}

/// A lamp that is lit in every other frame.
fn blinking(frames: usize) -> Vec<Frame> {
    let is_lamp = |x, y| (64..96).contains(&x) && (32..64).contains(&y);
    let level = |at: usize, x, y| if at % 2 == 1 && is_lamp(x, y) { 255.0 } else { 40.0 };
    (0..frames).map(|at| Frame::new(160, 96, |x, y| level(at, x, y))).collect()
}

const LAMP: &str = "name = 'yard'
    zones = { porch = '0.25,0.125,0.75,0.125,0.75,0.875,0.25,0.875' }
    masks = { clock = '0.05,0.25,0.15,0.25,0.15,0.5,0.05,0.5' }
    rule = [{ name = 'lamp', kind = 'range', zone = 'porch', range = '200..255', hold = 0, release = 0 }]";

#[test]
fn a_snapshot_shows_the_frame_of_the_start_with_zone_mask_tiles_and_box() {
    let folder = TempDir::new().unwrap();
    let (run, pictures) = replay(&folder, &blinking(3), Depth::Levels, LAMP);
    let events = run.succeeded().matching(json!({"snapshot": "yard.lamp.000001.jpg"}));
    assert_eq!((events.len(), fs::read_dir(&pictures).unwrap().count()), (2, 1));

    let snapshot = Snapshot::read(&pictures.join("yard.lamp.000001.jpg"));
    assert_eq!(snapshot.size, (640, 384));
    snapshot.shows([255, 192, 192], 320, 192);
    snapshot.shows([40; 3], 200, 192);
    snapshot.shows([0, 255, 0], 256, 192);
    snapshot.shows([0, 220, 255], 160, 192);
    snapshot.shows([150; 3], 32, 140);
}

#[test]
fn a_thermal_snapshot_is_in_false_colours_with_a_cross_at_the_hot_spot() {
    let is_hot = |x: usize, y: usize| x.abs_diff(38) < 5 && y.abs_diff(38) < 5;
    let peak = |x, y| f32::from((x, y) == (38, 38));
    let frame = Frame::new(160, 120, |x, y| 500.0 * f32::from(is_hot(x, y)) + peak(x, y));
    let rule = "rule = [{ kind = 'level', statistic = 'max', above = 29500, hold = 0 }]";
    let folder = TempDir::new().unwrap();
    let (run, pictures) = replay(&folder, &[frame], Depth::Counts(29_000.0), rule);
    let event = run.succeeded().matching(json!({"state": "start"})).remove(0);
    let snapshot = Snapshot::read(&pictures.join(event["snapshot"].as_str().unwrap()));
    snapshot.shows([6, 6, 24], 400, 300);
    snapshot.shows([255, 252, 214], 142, 142);
    snapshot.shows([0, 255, 0], 167, 154);
}

#[test]
fn a_snapshot_has_the_shape_that_a_player_shows_and_is_small() {
    let folder = TempDir::new().unwrap();
    let (clip, pictures) = (folder.path().join("a.mp4"), folder.path().join("pictures"));
    let make = "-f lavfi -i testsrc2=s=352x288:r=5:d=3,setsar=16/11 -preset ultrafast";
    support::ffmpeg(make.split(' ').chain(clip.to_str()));
    let (clip, shots) = (clip.to_str().unwrap(), pictures.to_str().unwrap());
    let run = support::run(["run", clip, "--range", "0..255", "--snapshots", shots]).succeeded();
    let event = run.matching(json!({"state": "start"})).remove(0);
    let path = pictures.join(event["snapshot"].as_str().unwrap());
    assert_eq!(Snapshot::read(&path).size, (352, 198));
    assert!(path.metadata().unwrap().len() < 8_000);
}

#[test]
fn a_file_waits_for_the_disk_and_loses_no_snapshot() {
    let folder = TempDir::new().unwrap();
    let (run, pictures) = replay(&folder, &blinking(80), Depth::Levels, LAMP);
    assert_eq!(run.succeeded().matching(json!({"state": "start"})).len(), 40);
    assert_eq!(fs::read_dir(pictures).unwrap().count(), 40);
}

#[test]
fn a_snapshot_that_cannot_be_written_is_reported_and_the_events_still_come() {
    let folder = TempDir::new().unwrap();
    fs::create_dir_all(folder.path().join("new/pictures/yard.lamp.000001.jpg")).unwrap();
    let (run, pictures) = replay(&folder, &blinking(4), Depth::Levels, LAMP);
    assert_eq!((run.status, run.matching(json!({"type": "event"})).len()), (Some(1), 4));
    let notice = run.matching(json!({"reason": "evidence_lost", "camera": "yard"})).remove(0);
    assert!(notice["detail"].as_str().unwrap().contains("yard.lamp.000001.jpg"));
    assert_eq!(fs::read_dir(pictures).unwrap().count(), 2);

    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("new"), "a file").unwrap();
    let (run, _) = replay(&folder, &blinking(1), Depth::Levels, LAMP);
    assert!(run.status == Some(1) && run.stderr.contains("new/pictures"), "{}", run.stderr);
}

#[test]
fn a_live_camera_gives_its_picture_when_an_event_is_near() {
    let (folder, mut camera) = (TempDir::new().unwrap(), Camera::start());
    let config = folder.path().join("live.toml");
    let rule = "rule = [{ kind = 'level', statistic = 'mean', below = 20, hold = 0.5 }]";
    let text = format!("journal.dir = 'kept'\n[[camera]]\nsource = '{}'\n{rule}", camera.url());
    fs::write(&config, text).unwrap();
    let run = Running::start(&mut support::tilewatch([Path::new("run"), &config]));
    run.wait_for(1, json!({"state": "online"}));
    camera.show(Scene::Black);
    let event = run.wait_for(1, json!({"kind": "level"}));
    let name = event["snapshot"].as_str().unwrap();
    assert!(name.starts_with("snapshots/") && event["clip"].is_null(), "{event}");
    let path = folder.path().join("kept").join(name);
    support::poll(|| path.exists().then_some(())).unwrap();
    Snapshot::read(&path).shows([0; 3], 320, 240);
}
