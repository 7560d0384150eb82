//! What `tilewatch doctor` finds, and the remedies that it gives.

use std::fs;

use crate::board::{Board, assert_says, clip};
use crate::support::camera::{Camera, Options};
use crate::support::{self, Finished, Running};

/// The report with single spaces, so that a problem and its remedy are one phrase.
fn report(finished: &Finished) -> String {
    finished.stdout.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn a_sound_board_has_no_problem() {
    let board = Board::new();
    let report = report(&board.run(&["doctor", &board.config(&clip(), "")]).succeeded());
    for line in [
        "ok driver CUDA 11.4 on CUDA mock",
        "ok kernels all of them load",
        "ok decoder H.264 on the CPU: avdec_h264",
        "ok jetson nvv4l2decoder decodes in hardware",
        "ok camera gate: H.264 162x122 at 10 fps, jetson, then the GPU through mapped memory",
    ] {
        assert_says(&report, line);
    }
    assert!(!report.contains("BLOCKING MODE"));
}

#[test]
fn it_shows_the_path_that_frames_really_take() {
    for (board, keys, path, status) in [
        (Board::new(), "zero_copy = true", "jetson zero-copy, then the GPU in place", 0),
        (
            Board::with("no-egl"),
            "zero_copy = true",
            "jetson, then the GPU through mapped memory remedy",
            1,
        ),
        (
            Board { cuda: "", ..Board::new() },
            "decoder = 'software'",
            "software, then the GPU by upload",
            0,
        ),
        (Board { cuda: "driver=10020", ..Board::new() }, "", "jetson, then the CPU", 0),
    ] {
        let finished = board.run(&["doctor", &board.config(&clip(), keys)]);
        assert_says(&report(&finished), path);
        assert_eq!(finished.status, Some(status), "{path}");
    }
}

#[test]
fn each_camera_gets_its_finding_and_no_password_is_shown() {
    let camera = Camera::with(Options {
        login: Some(("viewer".into(), "right-one".into())),
        ..Options::default()
    });
    let dead = Camera::absent(Options::default());
    let cameras = [
        ("good", &camera, "${PASSWORD}"),
        ("locked", &camera, "wrong-one"),
        ("dead", &dead, "third-one"),
    ];
    let text = cameras.map(|(name, camera, password)| {
        let url = camera.url().replace("://", &format!("://viewer:{password}@"));
        format!("[[camera]]\nname = '{name}'\nsource = '{url}'\n")
    });
    let board = Board::new();
    let config = board.folder.path().join("cameras.toml");
    fs::write(&config, text.concat()).unwrap();
    let mut command = board.command(&["doctor", config.to_str().unwrap()]);
    let finished = Running::start(command.env("PASSWORD", "right-one")).finish();

    for line in ["ok camera good: H.264 160x120", "remedy correct `user`", "remedy check the port"]
    {
        assert_says(&report(&finished), line);
    }
    assert_says(&finished.stderr, "found 2 problems");
    assert_eq!(finished.status, Some(1));
    assert!(!format!("{finished:?}").contains("-one"), "{finished:?}");
}

#[test]
fn a_bad_config_still_gets_the_report_of_the_machine() {
    let board = Board::new();
    let finished = board.run(&["doctor", &board.config("csi://0", "misspelt = 1")]);
    assert_says(&report(&finished), "ok gstreamer");
    assert_says(&finished.stderr, "misspelt");
    assert_eq!(finished.status, Some(2));
}

#[test]
fn display_is_a_problem() {
    let board = Board::new();
    let finished =
        Running::start(board.command(&["doctor"]).env("DISPLAY", "localhost:10.0")).finish();
    assert_says(&report(&finished), "remedy unset DISPLAY");
    assert_eq!(finished.status, Some(1));
}

#[test]
fn missing_plugins_name_their_packages() {
    let board = Board::new();
    let mut command = board.command(&["doctor"]);
    let report = report(
        &Running::start(command.env("GST_PLUGIN_SYSTEM_PATH_1_0", board.folder.path())).finish(),
    );
    assert_says(&report, "rtspsrc is missing remedy sudo apt install gstreamer1.0-plugins-good");
    assert_says(
        &report,
        "nothing decodes H.265 on the CPU remedy sudo apt install gstreamer1.0-libav",
    );
}

#[test]
fn the_remedy_for_the_static_tls_error_works() {
    let board = Board { plugins: "static-tls", ..Board::new() };
    let broken = report(&board.run(&["doctor"]));
    assert_says(&broken, "cannot allocate memory in the static TLS block");
    assert_says(&broken, "in the package nvidia-l4t-gstreamer");
    assert_says(&board.run(&["run", "videotestsrc ! nvvidconv"]).stderr, "static TLS block");

    let library = broken.split_once("LD_PRELOAD=").unwrap().1.split(' ').next().unwrap();
    fs::remove_file(board.folder.path().join("registry")).unwrap();
    let mended = Running::start(board.command(&["doctor"]).env("LD_PRELOAD", library)).finish();
    assert_says(&report(&mended), "ok jetson nvvidconv");
}

#[test]
fn elsewhere_a_csi_camera_says_that_it_needs_a_jetson() {
    if std::path::Path::new("/etc/nv_tegra_release").exists() {
        return eprintln!("skipped: this is a Jetson");
    }
    let board = Board::new();
    let finished = support::run(["doctor", &board.config("csi://0", "")]);
    assert_says(&report(&finished), "note board not a Jetson");
    assert_says(&report(&finished), "nvarguscamerasrc; it exists on Jetson boards only");
}
