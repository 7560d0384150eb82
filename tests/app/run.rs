//! `tilewatch run`: sources, flags, statuses and messages.

use std::fs;

use super::support::run;
use super::*;

const WHITE: &str = "videotestsrc num-buffers=3 pattern=white ! video/x-raw,width=40,height=20";

#[track_caller]
fn assert_one_message(finished: &Finished, status: i32, parts: &[&str]) {
    assert_eq!(finished.status, Some(status), "{}", finished.stderr);
    assert_eq!(finished.stderr.matches("error:").count(), 1, "{}", finished.stderr);
    for part in parts {
        assert!(finished.stderr.contains(part), "no {part:?} in {}", finished.stderr);
    }
}

#[test]
fn a_range_counts_the_pixels_of_each_tile_and_edge_tiles_are_clamped() {
    let finished = run(["run", WHITE, "--range", "255..255", "--tiles", "--backend", "cpu"]);
    let records = finished.succeeded().records();
    let tiles = support::matching(&records, &json!({"type": "tiles", "rule": "range"}));
    assert_eq!(Vec::from_iter(tiles.iter().map(|it| &it["frame"])), [0, 1, 2]);
    assert_eq!(tiles[0]["counts"], json!([256, 256, 128, 64, 64, 32]));
    let summary = json!({"type": "summary", "camera": "camera1", "frames": 3, "dropped": 0, "backend": "cpu"});
    assert_eq!(records.last(), Some(&summary));
}

#[test]
fn size_tile_and_fps_change_what_is_analysed() {
    let clip = Site::new("");
    let path = clip.flash("clip.mp4");
    let finished = run(["run", text(&path), "--size=64X32", "--tile=8", "--fps=2", "--tiles"]);
    let grid = json!({"camera": "clip", "width": 64, "height": 32, "columns": 8, "rows": 4});
    let tiles = finished.succeeded().matching(grid);
    assert_eq!(Vec::from_iter(tiles.iter().map(|it| &it["frame"])), [0, 5, 10, 15, 20, 25, 30, 35]);
}

#[test]
fn a_command_pasted_without_quotes_gives_the_same_records() {
    let flags = ["--range", "1..255", "--tiles"];
    let quoted = run(["run", WHITE].into_iter().chain(flags)).succeeded();
    let pasted = ["run", "gst-launch-1.0", "-v", "-e"].into_iter().chain(WHITE.split(' '));
    assert_eq!(run(pasted.chain(flags)).succeeded().stdout, quoted.stdout);
}

#[test]
fn a_variable_reaches_an_element_whatever_it_holds() {
    let site = Site::new("[[camera]]\nsource = 'filesrc location=${CLIP} ! decodebin'");
    let clip = site.flash(r#"a "b" 'c' ! d=e, \ $é.mp4"#);
    let finished =
        Running::start(tilewatch(["run", text(&site.config)]).env("CLIP", clip)).finish();
    assert_eq!(finished.succeeded().matching(json!({"type": "summary"}))[0]["frames"], 40);
}

#[test]
fn one_bad_input_gets_one_message_with_its_place_and_cause() {
    let site = Site::new("[[camera]]\nsource = 'videotestsrc'\ntiel = 8\n");
    for (arguments, status, parts) in [
        (&["missing.mp4"][..], 1, &["missing.mp4"][..]),
        (&[""], 2, &["source 1: it is empty"]),
        (&["missing.toml"], 2, &["missing.toml", "No such file"]),
        (&[text(&site.config)], 2, &["site.toml:3:", "did you mean `tile`?"]),
        (&["videotestsrc ! nosuchelement"], 2, &["nosuchelement"]),
        (&[WHITE, "--range", "255..1"], 2, &["--range", "upside down"]),
        (&[WHITE, "--tile", "7"], 2, &["--tile", "even"]),
        (&[WHITE, "--camera", "gate"], 2, &["--camera", "no camera `gate`"]),
        (&[text(&site.config), "clip.mp4"], 2, &["runs alone"]),
    ] {
        let finished = run(["run"].iter().chain(arguments));
        assert_one_message(&finished, status, parts);
        assert_eq!(finished.stdout, "");
    }
}

#[test]
fn an_unreadable_file_gives_status_1_and_the_others_are_still_analysed() {
    let site = Site::new("");
    let (good, bad) = (site.flash("good.mp4"), site.path("bad.mp4"));
    fs::write(&bad, "no video").unwrap();
    for bad in [bad, site.path("missing.mp4")] {
        let finished = run(["run", text(&bad), text(&good)]);
        assert_one_message(&finished, 1, &[text(&bad)]);
        assert_eq!(
            finished.matching(json!({"type": "summary", "camera": "good"}))[0]["frames"],
            40
        );
    }
}

#[test]
fn asking_for_a_gpu_that_is_not_there_gives_status_3() {
    let mut command = tilewatch(["run", WHITE, "--backend", "cuda"]);
    let finished = Running::start(command.env("CUDA_VISIBLE_DEVICES", "")).finish();
    assert_one_message(&finished, 3, &[]);
    assert_eq!((finished.stderr.lines().count(), &*finished.stdout), (1, ""));
}

#[test]
fn a_replay_runs_one_cameras_rules_and_touches_no_output() {
    let cameras = lit_camera("gate", "rtsp://viewer:${TILEWATCH_UNSET}@gate.example/1")
        + "release = 0.5\n"
        + &lit_camera("other", LIVE_WHITE);
    let site = Site::new(&(cameras + "[journal]\ndir = 'journal'"));
    let clip = site.flash("clip.mp4");
    let finished = site.start(&["--camera", "gate", "--replay", text(&clip)]).finish().succeeded();
    let events = finished.matching(json!({"type": "event", "rule": "lit"}));
    assert_eq!(Vec::from_iter(events.iter().map(|event| &event["pts"])), [1.0, 2.5]);
    assert!(finished.records().iter().all(|it| it["camera"] == "gate" && it["time"].is_null()));
    assert!(!site.path("journal").exists());
}

#[test]
fn live_gives_a_files_records_a_time() {
    let finished = run(["run", WHITE, "--live", "--tiles"]).succeeded();
    assert!(!finished.matching(json!({"type": "tiles"})).is_empty());
    assert!(finished.records().iter().all(|it| it["time"].is_string()), "{}", finished.stdout);
}

#[test]
fn a_password_reaches_no_output_from_the_command_line() {
    let url = format!("rtsp://viewer:hunt@er2@127.0.0.1:{}/live", support::free_port());
    let running = Running::start(tilewatch(["run", &url]).env("RUST_LOG", "trace"));
    running.wait_for(1, json!({"type": "camera", "camera": "127.0.0.1", "state": "offline"}));
    let misspelt = format!("rtspsrc location={url} nosuchproperty=1 ! queue");
    for finished in [
        running.terminate(),
        run([&url]),
        run(["run", "clip.mp4", "--size", &url]),
        run(["run", &misspelt]),
        run(["run", "clip.mp4", "--replay", &url]),
        run(["check", &url]),
    ] {
        let said = finished.stdout + &finished.stderr;
        assert!(!said.is_empty() && !said.contains("hunt") && !said.contains("er2"), "{said}");
    }
}

#[test]
fn what_an_element_prints_stays_out_of_the_records() {
    let line = format!("{WHITE} ! tee name=t t. ! queue ! checksumsink t. ! queue ! appsink");
    let finished = run(["run", &line]).succeeded();
    assert_eq!(finished.matching(json!({"type": "summary"}))[0]["frames"], 3);
    assert!(finished.stderr.contains("0:00:00.000000000 "), "{}", finished.stderr);
}

#[test]
fn a_file_shows_a_progress_bar_on_a_terminal_only() {
    let site = Site::new("");
    let clip = site.path("long.mp4");
    support::ffmpeg([
        "-f",
        "lavfi",
        "-i",
        "color=s=64x48:r=50:d=10",
        "-preset",
        "ultrafast",
        text(&clip),
    ]);
    // The reader takes nothing until the bar has shown, which keeps the file from ending first.
    let shown = site.path("shown");
    let shell = r#""$PROGRAM" run "$CLIP" --size 320x240 --tile 4 --tiles |
                   { until grep -q left "$SHOWN"; do sleep 0.1; done; cat >/dev/null; }"#;
    let mut script = Command::new("script");
    script.args(["-qefc", shell, text(&shown)]).env("TERM", "xterm").env("SHELL", "/bin/sh");
    script.env("PROGRAM", env!("CARGO_BIN_EXE_tilewatch")).env("CLIP", &clip).env("SHOWN", &shown);
    let finished = Running::start(script.stdin(std::process::Stdio::null())).finish().succeeded();
    assert!(finished.stdout.contains('░') && finished.stdout.contains('%'), "{}", finished.stdout);
    assert!(!run(["run", text(&clip)]).succeeded().stderr.contains('%'));
}

#[test]
fn man_pages_and_completions_can_be_generated() {
    let site = Site::new("");
    run(["generate", text(site.folder.path())]).succeeded();
    for name in ["man/tilewatch-run.1", "tilewatch.bash", "_tilewatch", "tilewatch.fish"] {
        assert!(fs::read_to_string(site.path(name)).unwrap().contains("replay"), "{name}");
    }
    assert!(!run(["--help"]).succeeded().stdout.contains("generate"));
}

#[test]
fn frames_past_the_limit_are_refused_clearly_under_a_memory_cap() {
    let huge = "videotestsrc ! video/x-raw,width=20000,height=20000";
    for arguments in [&["run", huge][..], &["run", WHITE, "--size", "20000x20000"]] {
        assert_one_message(&run_in_256_mib(arguments), 2, &["the limit is 16384"]);
    }
}
