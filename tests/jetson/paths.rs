//! Which elements a source goes through by default, and what happens when they fail.

use std::fs;

use serde_json::json;

use crate::board::{Board, EXPECTED, FRAMES, assert_says, clip, encode, in_software, tiles};
use crate::support::Running;
use crate::support::camera::Camera;

#[test]
fn a_file_goes_through_the_decoder_and_is_copied_out() {
    let board = Board::new();
    let finished = board.analyse(&clip(), "");
    assert_eq!(tiles(&finished), *EXPECTED);
    assert_eq!(finished.matching(json!({"type": "summary", "backend": "cuda"})).len(), 1);
    assert_eq!((board.saw("decoder").len(), board.saw("download").len()), (1, FRAMES));
    assert!(board.lives().is_empty(), "zero-copy is not the default");
    // The decoder prints this on standard output, where it would spoil the records.
    assert_says(&finished.stderr, "Opening in BLOCKING MODE");
}

#[test]
fn jetpack_4_decodes_in_hardware_and_analyses_on_the_cpu() {
    let board = Board { cuda: "integrated,driver=10020", ..Board::new() };
    let finished = board.analyse(&clip(), "");
    assert_eq!(tiles(&finished), *EXPECTED);
    assert_eq!(finished.matching(json!({"type": "summary", "backend": "cpu"})).len(), 1);
    assert_eq!(board.saw("download").len(), FRAMES);
}

#[test]
fn frames_that_fps_skips_are_not_copied() {
    let board = Board::new();
    let finished = board.analyse(&clip(), "fps = 2.5");
    assert_eq!((tiles(&finished).len() / 2, board.saw("download").len()), (FRAMES / 4, FRAMES / 4));
}

#[test]
fn the_software_decoder_can_be_chosen_although_the_boards_ranks_higher() {
    for source in [clip(), format!("filesrc location={} ! decodebin", clip())] {
        let board = Board::new();
        assert_eq!(tiles(&board.analyse(&source, "decoder = 'software'")), *EXPECTED);
        assert!(board.saw("decoder").is_empty());
    }
}

#[test]
fn what_the_board_cannot_decode_goes_to_the_cpu() {
    for (codec, why) in
        [("libx264 -pix_fmt yuv444p", "of profile high-4:4:4"), ("mpeg4", "does not decode")]
    {
        let board = Board::new();
        let path = board.folder.path().join("other.mp4");
        encode(&path, codec);
        let finished = board.analyse(path.to_str().unwrap(), "");
        assert_eq!(tiles(&finished), in_software(path.to_str().unwrap()));
        assert_says(&finished.stderr, why);
    }
}

#[test]
fn a_file_loses_no_frame_when_the_hardware_fails() {
    for quirk in ["no-decoder-device", "decoder-fails", "converter-fails"] {
        let finished = Board::with(quirk).analyse(&clip(), "");
        assert_eq!(tiles(&finished), *EXPECTED, "{quirk}");
        assert_says(&finished.stderr, "jetson failed, falling back");
    }
}

#[test]
fn a_pasted_line_may_end_in_nvmm_memory() {
    let decoding = format!("filesrc location={} ! qtdemux ! h264parse ! nvv4l2decoder", clip());
    let autoplugged = format!("uridecodebin uri=file://{}", clip());
    for line in [
        decoding.clone(),
        format!("{decoding} ! nvvidconv ! video/x-raw(memory:NVMM),format=NV12 ! appsink"),
        format!("{decoding} ! nvegltransform ! nveglglessink"),
        format!("{decoding} ! nvvidconv ! video/x-raw,format=I420"),
        autoplugged,
    ] {
        let board = Board::new();
        assert_eq!(tiles(&board.analyse(&line, "")), *EXPECTED, "{line}");
        assert_eq!(board.saw("download").len(), FRAMES, "{line}");
    }
}

#[test]
fn grey_frames_in_nvmm_memory_stay_grey() {
    let grey =
        "videotestsrc num-buffers=3 pattern=ball ! video/x-raw,format=GRAY8,width=64,height=48";
    let analyse = |line: &str| {
        tiles(&Board::new().run(&["run", line, "--range", "1..99", "--tiles"]).succeeded())
    };
    let expected = analyse(grey);
    assert_eq!(expected.len(), 3);
    assert_eq!(
        analyse(&format!("{grey} ! nvvidconv ! video/x-raw(memory:NVMM),format=GRAY8")),
        expected
    );
}

#[test]
fn a_csi_address_opens_that_sensor() {
    let board = Board::new();
    let running =
        Running::start(&mut board.command(&["run", "csi://3?size=160x120&rate=10", "--tiles"]));
    let online = running.wait_for(1, json!({"type": "camera", "state": "online"}));
    assert_eq!(online["detail"], "NV12 160x120 at 10 fps, jetson");
    running.wait_for(2, json!({"type": "tiles"}));
    running.terminate().succeeded();
    assert_eq!(board.saw("sensor"), [3]);
}

#[test]
fn an_rtsp_camera_stays_in_hardware_when_a_new_size_breaks_the_converter() {
    let (board, mut camera) = (Board::with("no-resize"), Camera::start());
    let running = board.start(&camera.url(), "");
    let online = running.wait_for(1, json!({"type": "camera", "state": "online"}));
    assert_says(online["detail"].as_str().unwrap(), ", jetson");
    running.wait_for(1, json!({"type": "tiles", "width": 160}));
    camera.resize(96, 64);
    running.wait_for(1, json!({"type": "tiles", "width": 96}));
    let finished = running.terminate().succeeded();
    assert_says(&finished.stderr, "jetson failed, starting it again");
    assert_eq!(board.saw("decoder").len(), 2);
    assert_eq!(board.saw("disable-dpb"), [1, 1], "the camera sends no B-frames");
}

#[test]
fn an_rtsp_camera_falls_back_to_software_without_going_offline() {
    let camera = Camera::start();
    for quirk in ["no-decoder-device", "converter-fails"] {
        let board = Board::with(quirk);
        let running = board.start(&camera.url(), "");
        let first = running.wait_for(1, json!({"type": "camera"}));
        assert_says(first["detail"].as_str().unwrap(), ", software");
        running.wait_for_log("jetson failed, falling back");
    }
}

#[test]
fn the_recording_example_records_beside_the_analysis() {
    let (board, camera) = (Board::new(), Camera::start());
    let example = include_str!("../../pipelines/record.toml")
        .replace("rtsp://gate.example/stream1", &camera.url());
    fs::write(board.folder.path().join("record.toml"), example).unwrap();
    let mut command = board.command(&["run", "record.toml", "--tiles"]);
    let running = Running::start(command.current_dir(&board.folder));
    running.wait_for(8, json!({"type": "tiles"}));
    running.terminate().succeeded();
    assert_eq!(board.saw("decoder").len(), 1);

    let recording = board.folder.path().join("gate00000.ts");
    let replayed = board.analyse(recording.to_str().unwrap(), "");
    assert!(replayed.matching(json!({"type": "tiles", "rule": "light"})).len() >= 8);
}
