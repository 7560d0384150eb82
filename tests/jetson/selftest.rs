//! What `tilewatch selftest` tells the owner of a board about zero-copy.

use crate::board::{Board, assert_says};

fn verdict(board: &Board) -> (String, Option<i32>) {
    let finished = board.run(&["selftest", "--quick", "--only", "jetson"]);
    (finished.stdout, finished.status)
}

#[test]
fn it_passes_where_both_paths_give_the_same_pixels() {
    let board = Board::new();
    let (report, status) = verdict(&board);
    assert_says(&report, "ok       cuda  jetson, zero-copy equals copying");
    assert_eq!(status, Some(0));
    assert!(!board.saw("download").is_empty() && !board.saw("register").is_empty());
}

#[test]
fn it_fails_with_the_cause_and_never_falls_back() {
    for (quirk, cause) in [
        ("stale", "frame 9 differs from its copy; cached registrations go stale"),
        (
            "shifted-chroma",
            "frame 0 differs from its copy; a new registration for each frame does not help",
        ),
        ("no-egl", "NvBufSurfaceMapEglImage failed"),
    ] {
        let (report, status) = verdict(&Board::with(quirk));
        assert_says(&report, &format!("jetson, zero-copy equals copying: {cause}"));
        assert_eq!(status, Some(3), "{quirk}");
    }
}

#[test]
fn the_hardware_decoder_is_checked_and_software_cannot_stand_in_for_it() {
    let arguments = ["selftest", "--only", "in hardware"];
    let report = Board::new().run(&arguments).succeeded().stdout;
    assert_says(&report, "ok       cuda  decoder, H.264 in hardware");
    let broken = Board::with("decoder-fails").run(&arguments);
    assert_says(&broken.stdout, "software took over");
    assert_eq!(broken.status, Some(3));
}
