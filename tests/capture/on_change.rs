//! `decode = "on_change"` finds what full decoding finds, in fewer frames.

use std::time::SystemTime;

use serde_json::{Value, json};

use crate::rig::{Folder, camera, each};
use crate::support::camera::{Camera, Scene};
use crate::support::{Finished, Running, cuda_mock, free_port, poll};

/// The second lies between two keyframes.
const VISITS: [(f64, f64); 2] = [(9.3, 12.0), (24.4, 25.6)];
const H264: &str = "-c:v libx264 -preset veryfast -crf 28 -sc_threshold 0";

/// An end has the boxes of its peak, which for a plain square may be any of its frames.
fn events(run: &Finished) -> Vec<Value> {
    let boxes = |it: &Value| (it["state"] == "start").then(|| it["boxes"].clone());
    let brief = |it: &Value| json!([it["rule"], it["state"], it["frame"], it["pts"], boxes(it)]);
    run.matching(json!({ "type": "event" })).iter().map(brief).collect()
}

fn frames(run: &Finished) -> u64 {
    run.matching(json!({ "type": "summary" }))[0]["frames"].as_u64().unwrap()
}

fn reasons(run: &Finished) -> String {
    Value::from(run.matching(json!({ "reason": "decoding_all" }))).to_string()
}

#[test]
fn every_kind_of_stream_gives_the_events_of_full_decoding_in_half_of_the_frames() {
    let folder = Folder::new();
    let h265 = "-c:v libx265 -preset ultrafast -g 20 -x265-params log-level=error:scenecut=0";
    let files = [
        ("plain.mp4", format!("{H264} -g 20 -bf 0")),
        ("b-frames.mkv", format!("{H264} -g 20")),
        ("b-frames.ts", format!("{H264} -g 20")),
        ("timeless.h264", format!("{H264} -g 20")),
        ("plain.h264", format!("{H264} -g 20 -bf 0")),
        ("old.avi", "-c:v mpeg4 -q:v 5 -g 20 -sc_threshold 1000000000".to_owned()),
        ("h265.mp4", h265.to_owned()),
    ];
    let outputs = files.iter().map(|(name, options)| format!("{options} {name} "));
    folder.film_visits(40.0, &VISITS, &outputs.collect::<String>());
    each(&files, |(name, _)| {
        let [all, resting] =
            ["all", "on_change"].map(|it| folder.run(&[name, "--decode", it]).succeeded());
        assert_eq!((events(&all).len(), events(&resting)), (4, events(&all)), "{name}");
        assert!(frames(&resting) < 230, "{name}: {} frames\n{}", frames(&resting), resting.stderr);
    });
}

#[test]
fn somebody_who_comes_just_before_the_video_ends_is_seen() {
    let folder = Folder::new();
    folder.film_visits(11.1, &[(10.5, 13.5)], &format!("{H264} -g 30 -bf 0 cut.mp4"));
    let [all, resting] = ["all", "on_change"].map(|it| folder.run(&["cut.mp4", "--decode", it]));
    assert_eq!((events(&all).len(), events(&resting)), (2, events(&all)));
}

#[test]
fn the_gpu_rests_and_wakes_at_the_same_frames_as_the_cpu() {
    let folder = Folder::new();
    folder.film_visits(16.0, &[(9.9, 12.0)], &format!("{H264} -g 20 clip.mp4"));
    let arguments = ["clip.mp4", "--decode", "on_change", "--tiles"];
    let mut command = crate::support::tilewatch(["run", "--backend", "cuda"]);
    cuda_mock::install(command.args(arguments).current_dir(folder.path("")), "");
    let [gpu, cpu] = [Running::start(&mut command).finish(), folder.run(&arguments)]
        .map(|run| run.succeeded().matching(json!({ "rule": "motion" })));
    assert!(gpu == cpu && gpu.len() < 120, "{} and {} records", gpu.len(), cpu.len());
}

#[test]
fn where_resting_would_miss_things_all_is_decoded_and_a_notice_says_why() {
    let folder = Folder::new();
    let constant = "-c:v libx264 -preset veryfast -b:v 40k -maxrate 40k -bufsize 200k -nal-hrd cbr";
    let outputs = format!(
        "{constant} -g 100 -sc_threshold 0 far.mp4 {H264} -g 20 near.mp4 -c:v mjpeg jpeg.avi \
         {H264} -g 20 -bf 0 -intra-refresh 1 refresh.mkv {H264} -g 20 -x264-params open-gop=1 open.ts"
    );
    folder.film_visits(40.0, &VISITS[1..], &outputs);
    let cases = [
        ("far.mp4", "", "more than 4 s apart"),
        ("jpeg.avi", "", "each of them is a keyframe"),
        ("refresh.mkv", "", "intra refresh"),
        ("open.ts", "", "open groups"),
        ("near.mp4", "rule = [{ kind = 'range', range = '250..' }]", "rule \\\"range\\\" needs"),
        (
            "near.mp4",
            "rule = [{ kind = 'level', statistic = 'mean', above = 250 }]",
            "rule \\\"level\\\" needs",
        ),
        ("near.mp4", "rule = [{ kind = 'motion', below = 0.01 }]", "rule \\\"motion\\\" needs"),
    ];
    each(cases.into_iter().enumerate(), |(index, (file, rule, cause))| {
        let config = format!("{index}.toml");
        folder.write(&config, camera("yard", file, &format!("decode = 'on_change'\n{rule}")));
        let run = folder.run(&[&config]).succeeded();
        assert!(frames(&run) == 400 && reasons(&run).contains(cause), "{file} {rule}: {run:?}");
    });
}

#[test]
fn a_live_camera_rests_wakes_for_a_visit_with_its_clip_and_rests_again_after_a_reconnect() {
    let (folder, mut source) = (Folder::new(), Camera::start());
    let keys = "decode = 'on_change'\nrule = [{ kind = 'motion', release = 0.5 }]";
    let journal = "[journal]\ndir = 'journal'\nclips = true\nclip_after = 0.5\n";
    let mut command = folder.watch(&(journal.to_owned() + &camera("yard", &source.url(), keys)));
    let node = Running::start(command.env("RUST_LOG", "tilewatch::capture::pipeline=debug"));
    let rests =
        |count| poll(|| (node.stderr().matches("resting at").count() >= count).then_some(()));
    for visit in 1..=2 {
        rests(node.stderr().matches("resting at").count() + usize::from(visit == 1)).unwrap();
        source.show(Scene::Visit);
        let start = node.wait_for(visit, json!({ "kind": "motion", "state": "start" }));
        let time = humantime::parse_rfc3339(start["time"].as_str().unwrap()).unwrap();
        assert!(time <= SystemTime::now() && start["clip"].is_string(), "{start}");
        source.show(Scene::Quiet);
        node.wait_for(visit, json!({ "kind": "motion", "state": "end" }));
        let before = node.stderr().matches("resting at").count();
        source.drop_clients();
        node.wait_for(visit + 1, json!({ "state": "online" }));
        rests(before + 1).unwrap();
    }
    let run = node.terminate().succeeded();
    assert_eq!(run.matching(json!({ "type": "summary" }))[0]["dropped"], 0);
}

#[test]
fn an_open_live_view_gets_every_frame() {
    let (folder, source, port) = (Folder::new(), Camera::start(), free_port());
    let mut command = folder.watch(&camera("yard", &source.url(), "decode = 'on_change'"));
    command
        .args(["--http", &port.to_string()])
        .env("RUST_LOG", "tilewatch::capture::pipeline=debug");
    let node = Running::start(&mut command);
    node.wait_for_log("resting at");
    let watches = || {
        let _ = ureq::get(format!("http://127.0.0.1:{port}/api/frames?camera=yard")).call();
        node.stderr().contains("somebody is watching").then_some(())
    };
    assert!(poll(watches).is_some(), "{}", node.stderr());
}
