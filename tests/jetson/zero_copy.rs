//! Reading NVMM buffers in place. The mocks abort the program on a call that is out of order.

use serde_json::json;

use crate::board::{Board, EXPECTED, FRAMES, assert_says, clip, tiles};
use crate::support::Running;
use crate::support::camera::Camera;

const ON: &str = "zero_copy = true";
const WHOLE_LIFE: &str = "allocate map register unregister unmap destroy";

#[test]
fn each_buffer_is_registered_once_and_released_in_order() {
    let board = Board::new();
    assert_eq!(tiles(&board.analyse(&clip(), ON)), *EXPECTED);
    assert!(board.saw("download").is_empty());
    let [pool] = board.saw("pitch-linear-pool")[..] else { panic!("not one pool") };
    assert!((pool as usize) < FRAMES, "the clip is too short to reuse buffers");
    assert_eq!(board.lives(), vec![WHOLE_LIFE; pool as usize]);
}

#[test]
fn a_buffer_is_not_reused_before_a_slow_gpu_has_read_it() {
    let board = Board { cuda: "integrated,delay=10000", ..Board::new() };
    assert_eq!(tiles(&board.analyse(&clip(), ON)), *EXPECTED);
    assert!(board.saw("download").is_empty());
}

/// With too few buffers the source would wait for the engine, and nothing would be dropped.
#[test]
fn the_pool_outlasts_all_that_a_slow_engine_holds() {
    let board = Board { cuda: "integrated,delay=200000", ..Board::new() };
    let line = "videotestsrc is-live=true num-buffers=30 ! video/x-raw,format=NV12,width=64,height=48,\
                framerate=100/1 ! nvvidconv ! video/x-raw(memory:NVMM)";
    let summary = &board.analyse(line, ON).matching(json!({"type": "summary"}))[0];
    let [frames, dropped] = ["frames", "dropped"].map(|field| summary[field].as_u64().unwrap());
    assert!(dropped > 0 && frames + dropped == 30, "{summary}");
    assert!(board.saw("download").is_empty());
}

#[test]
fn cuda_device_memory_needs_no_egl() {
    let board = Board::with("cuda-memory");
    assert_eq!(tiles(&board.analyse(&clip(), ON)), *EXPECTED);
    assert!(board.saw("download").is_empty() && board.lives().is_empty());
}

#[test]
fn the_luma_range_is_the_surfaces() {
    let dark = "videotestsrc num-buffers=1 pattern=black ! video/x-raw,format=NV12,width=16,height=16 \
                ! nvvidconv ! video/x-raw(memory:NVMM)";
    for (quirk, level) in [("", "0..0"), ("full-range", "16..16")] {
        let board = Board::with(quirk);
        let finished = board.run(&["run", &board.config(dark, ON), "--range", level]).succeeded();
        assert_eq!(tiles(&finished)[0]["counts"], json!([256]), "{quirk}");
    }
}

#[test]
fn each_failure_falls_back_to_copying_says_why_and_loses_no_frame() {
    for (board, why) in [
        (Board::with("no-egl"), "NvBufSurfaceMapEglImage failed"),
        (Board::with("no-register"), "cuGraphicsEGLRegisterImage failed with CUDA error 801"),
        (Board::with("third-fails"), "cuGraphicsEGLRegisterImage failed"),
        (Board::with("array-frame"), "two pitched planes"),
        (Board::with("block-linear"), "is block-linear"),
        (Board::with("system-memory"), "unknown memory type 6"),
        (Board::with("other-descriptor"), "not an NvBufSurface"),
        (
            Board { driver: "no-egl", ..Board::new() },
            "undefined symbol: cuGraphicsEGLRegisterImage",
        ),
        (Board { cuda: "integrated,driver=10020", ..Board::new() }, "it needs the CUDA back end"),
    ] {
        let finished = board.analyse(&clip(), ON);
        assert_says(&finished.stderr, why);
        assert_eq!(tiles(&finished), *EXPECTED, "{why}");
        assert!(!board.saw("download").is_empty(), "{why}");
        for life in board.lives() {
            assert!([WHOLE_LIFE, "allocate map unmap destroy"].contains(&&*life), "{why}: {life}");
        }
    }
}

#[test]
fn a_csi_camera_falls_back_and_blames_display() {
    let board = Board::new();
    let running =
        Running::start(board.command(&["run", &board.config("csi://0", ON)]).env("DISPLAY", ":0"));
    let first = running.wait_for(1, json!({"type": "camera"}));
    assert_eq!(first["detail"], "NV12 160x120 at 10 fps, jetson");
    running.wait_for_log("unset DISPLAY");
}

#[test]
fn a_new_size_and_a_reconnect_each_release_the_old_registrations() {
    let (board, mut camera) = (Board::new(), Camera::start());
    let running = board.start(&camera.url(), ON);
    running.wait_for(1, json!({"type": "tiles", "width": 160}));
    camera.resize(96, 64);
    running.wait_for(1, json!({"type": "tiles", "width": 96}));
    camera.drop_clients();
    let online = running.wait_for(2, json!({"type": "camera", "state": "online"}));
    assert_says(online["detail"].as_str().unwrap(), "jetson zero-copy");
    running.terminate().succeeded();

    assert_eq!(board.saw("pitch-linear-pool").len(), 3);
    assert!(board.lives().iter().all(|life| life == WHOLE_LIFE), "{:?}", board.lives());
    assert!(board.saw("download").is_empty());
}
