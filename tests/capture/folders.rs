//! Many files in one run: folders, taking turns, and telling recordings apart.

use std::fs;
use std::process::Command;

use serde_json::json;

use crate::rig::*;
use crate::support::Running;

const CLIP: &str = "-f lavfi -i color=white:s=32x32:r=2:d=5";

#[test]
fn a_folder_is_its_videos_or_else_one_video_of_its_pictures() {
    let folder = Folder::new();
    for name in ["videos", "frames"] {
        fs::create_dir(folder.path(name)).unwrap();
    }
    folder.ffmpeg(&format!(
        "{CLIP} videos/a.mp4 videos/B.MKV frames/%d.BMP -frames:v 1 videos/Folder.JPG -frames:v 1 frames/cover.bmp"
    ));
    let summaries =
        folder.count(&["videos", "frames"]).succeeded().matching(json!({"type": "summary"}));
    let mut found =
        Vec::from_iter(summaries.iter().map(|it| format!("{} {}", it["camera"], it["frames"])));
    found.sort();
    assert_eq!(found, [r#""B" 10"#, r#""a" 10"#, r#""frames" 10"#]);

    let run = Running::start(&mut folder.watch(&camera("all", "videos", ""))).finish();
    assert!(run.status == Some(1) && run.stderr.contains("folder of videos"), "{}", run.stderr);
}

#[test]
fn more_files_than_descriptors_are_all_analysed() {
    let folder = Folder::new();
    folder.ffmpeg(&format!("{CLIP} a.mp4"));
    let mut command = Command::new("prlimit");
    command.args(["--nofile=64", env!("CARGO_BIN_EXE_tilewatch"), "run", "--backend", "cpu"]);
    command.args(["a.mp4"; 70]).current_dir(folder.path(""));
    let run = Running::start(&mut command).finish().succeeded();
    assert_eq!(run.matching(json!({"type": "summary", "frames": 10})).len(), 70);
}

#[test]
fn a_demuxer_that_fails_at_once_is_always_heard() {
    let folder = Folder::new();
    folder.ffmpeg(&format!("{CLIP} a.avi"));
    folder.write("a.avi", &folder.read("a.avi")[..97]);
    let run = folder.count(&["a.avi"; 60]);
    assert_eq!(run.stderr.matches("a.avi: avidemux").count(), 60, "{}", run.stderr);
}

#[test]
fn live_files_do_not_wait_for_their_turn() {
    let folder = Folder::new();
    folder.ffmpeg("-f lavfi -i color=s=32x32:r=1:d=600 a.mp4");
    let run = Running::start(&mut folder.command(&[&["--live"][..], &["a.mp4"; 33]].concat()));
    run.wait_for(33, json!({"state": "online"}));
}

#[test]
fn recordings_of_one_name_have_their_own_ids_and_keep_them() {
    let folder = Folder::new();
    for day in ["mon", "tue"] {
        fs::create_dir(folder.path(day)).unwrap();
    }
    folder.ffmpeg(&format!("{CLIP} mon/08-00.mp4 tue/08-00.mp4"));
    let start =
        |file| folder.count(&[file]).succeeded().matching(json!({"state": "start"})).remove(0);
    let (monday, tuesday) = (start("mon/08-00.mp4"), start("tue/08-00.mp4"));
    assert_ne!(monday["id"], tuesday["id"]);
    assert!(monday["file"].as_str().unwrap().ends_with("/mon/08-00.mp4"));
    assert_eq!(start("tue/../mon/08-00.mp4")["id"], monday["id"]);

    folder.ffmpeg(&format!("{CLIP} -crf 10 mon/08-00.mp4"));
    let replaced = start("mon/08-00.mp4");
    assert!(replaced["frame"] == monday["frame"] && replaced["id"] != monday["id"]);
}
