//! The element `tilewatch` behind NVIDIA's, on NVMM buffers.

use std::fs;

use serde_json::{Value, json};

use crate::board::{Board, EXPECTED, clip};
use crate::support::{self, Running};

/// Gives the `tiles` records, and the frames that came out behind the element.
fn watch(board: &Board, before: &str, element: &str) -> (Vec<Value>, Vec<u8>) {
    let line = format!(
        "filesrc location={} ! qtdemux ! h264parse ! nvv4l2decoder {before} ! video/x-raw(memory:NVMM) \
         ! {element} ! nvvidconv ! video/x-raw,format=NV12 ! videoconvert ! video/x-raw,format=AYUV \
         ! filesink location=frames",
        clip()
    );
    board.config("unused", "");
    Running::start(board.host("gst-launch-1.0").args(line.split_whitespace())).finish().succeeded();
    let read = |name| fs::read(board.folder.path().join(name)).unwrap_or_default();
    let records = serde_json::Deserializer::from_slice(&read("records"))
        .into_iter()
        .collect::<Result<Vec<_>, _>>();
    (support::matching(&records.unwrap(), &json!({"type": "tiles"})), read("frames"))
}

#[test]
fn nvmm_buffers_pass_untouched_and_are_copied_only_if_they_cannot_be_read_in_place() {
    let (_, frames) = watch(&Board::new(), "", "identity");
    let pitch_linear = "! nvvidconv bl-output=false";
    for (board, before, downloads) in [
        (Board::new(), pitch_linear, 1),
        (Board::new(), "", 2),
        (Board { cuda: "integrated,driver=10020", ..Board::new() }, pitch_linear, 2),
    ] {
        let found = watch(&board, before, "tilewatch config=config.toml location=records");
        assert_eq!(found.0, *EXPECTED, "{before}");
        assert!(found.1 == frames, "{before}");
        assert_eq!(board.saw("download").len(), downloads * crate::board::FRAMES);
        assert!(
            board
                .lives()
                .iter()
                .all(|life| life.starts_with("allocate map register unregister unmap"))
        );
    }
}

#[test]
fn the_shipped_line_records_a_csi_camera() {
    let board = Board::new();
    let mut line = board.host(concat!(env!("CARGO_MANIFEST_DIR"), "/pipelines/jetson.sh"));
    let running = Running::start(line.args([
        "out.mp4",
        "location=/dev/stderr",
        &format!("config={}", board.config("unused", "")),
    ]));
    running.wait_for_log("\"frame\":5,");
    running.signal(support::Signal::INT);
    running.finish().succeeded();
    support::ffmpeg([
        "-i",
        board.folder.path().join("out.mp4").to_str().unwrap(),
        "-f",
        "null",
        "-",
    ]);
}
