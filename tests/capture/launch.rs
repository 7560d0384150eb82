//! gst-launch lines as people paste them.

use serde_json::json;

use crate::rig::*;
use crate::support::Running;
use crate::support::camera::{Camera, Options};

#[test]
fn a_pasted_line_gives_the_frames_of_its_file_however_it_ends() {
    let folder = Folder::new();
    folder
        .film("-f lavfi -i sine=d=2 -map 1 -map 0 -c:v libx264 -preset veryfast -c:a aac clip.mp4");
    folder.write("my clip!.mp4", folder.read("clip.mp4"));
    let uri = url::Url::from_file_path(folder.path("clip.mp4")).unwrap();
    let (file, decoded) = (
        "filesrc location=clip.mp4",
        "filesrc location=clip.mp4 ! qtdemux ! h264parse ! avdec_h264",
    );
    let lines = [
        file.to_owned(),
        format!("{file} ! qtdemux"),
        format!("{file} ! qtdemux ! h264parse"),
        format!("{file} ! decodebin"),
        format!("{file} ! decodebin3 ! videoconvert ! autovideosink"),
        format!("{decoded} ! appsink name=sink emit-signals=true max-buffers=1 drop=true"),
        format!("{decoded} ! 'video/x-raw, format=(string)I420' ! fakesink sync=true"),
        format!("{decoded} ! tee name=t t. ! queue ! fakesink t. ! queue ! appsink"),
        format!("{decoded} ! tee name=t ! queue ! videoflip method=2 ! appsink t. ! queue ! appsink name=tilewatch"),
        format!("{decoded} ! tee name=t ! queue ! jpegenc ! avimux ! filesink location=copy.avi"),
        format!("{file} ! qtdemux name=d d.audio_0 ! queue ! fakesink d.video_0 ! queue ! decodebin ! xvimagesink"),
        "gst-launch-1.0 -v -e filesrc location=\"my clip!.mp4\" \\\n  ! decodebin \\\n  ! videoconvert ! appsink".to_owned(),
        format!("uridecodebin uri={uri} ! videoconvert ! appsink"),
        format!("playbin uri={uri}"),
    ];
    let run = folder.count(&[&lines.each_ref().map(String::as_str)[..], &["clip.mp4"]].concat());
    let records = run.succeeded().records();
    let seen =
        |name: &str| ["pts", "counts"].map(|field| column(&of(&records, name, "tiles"), field));
    assert_eq!(seen("clip")[0].len(), 20);
    for (number, line) in (1..).zip(&lines) {
        assert_eq!(seen(&format!("camera{number}")), seen("clip"), "{line}");
    }
    assert_eq!(
        folder.count(&["copy.avi"]).succeeded().matching(json!({"type": "tiles"})).len(),
        20
    );
}

#[test]
fn white_is_white_in_every_raw_format() {
    let formats = [
        "I420",
        "NV12",
        "NV21",
        "YUY2",
        "UYVY",
        "Y444",
        "v210",
        "P010_10LE",
        "GRAY8",
        "BGR",
        "RGBA",
        "RGB16",
        "ARGB64",
    ];
    let lines = formats.map(|format| {
        format!("videotestsrc num-buffers=1 pattern=white ! video/x-raw,format={format},width=50,height=34")
    });
    let records = Folder::new().count(&lines.each_ref().map(String::as_str)).succeeded().records();
    for (number, format) in (1..).zip(formats) {
        let counts = column(&of(&records, &format!("camera{number}"), "tiles"), "counts");
        assert_eq!(
            counts,
            [json!([256, 256, 256, 32, 256, 256, 256, 32, 32, 32, 32, 4])],
            "{format}"
        );
    }
}

#[test]
fn a_line_that_cannot_work_is_refused_with_its_cause() {
    let cases = [
        ("videotestsrc ! videoconvrt", 2, "did you mean videoconvert?"),
        ("videotestsrc colour=red", 2, "colour"),
        ("videotestsrc videoconvert ! appsink", 2, "nothing feeds videoconvert"),
        ("videotestsrc ! jpegenc ! filesink location=out", 2, "no video to analyse"),
        ("audiotestsrc ! appsink", 2, "no video to analyse"),
        ("appsrc ! appsink", 2, "appsrc needs a program"),
        ("videotestsrc ! video/x-raw,width=30000,height=30000", 2, "the limit is"),
        ("filesrc location=missing.mp4 ! decodebin", 1, "missing.mp4"),
    ];
    for (line, status, cause) in cases {
        let run = Folder::new().run(&[line]);
        assert!(run.status == Some(status) && run.stderr.contains(cause), "{line}: {run:?}");
    }
}

#[test]
fn a_live_line_reconnects_and_its_own_recordings_all_play() {
    let (folder, mut source) =
        (Folder::new(), Camera::with(Options { sound: true, ..Options::default() }));
    let line = format!(
        "rtspsrc location={} latency=0 ! rtph264depay ! h264parse ! tee name=t \
         t. ! queue ! mp4mux ! filesink location=kept.mp4 t. ! queue ! avdec_h264 ! videoconvert ! appsink",
        source.url()
    );
    let run = Running::start(&mut folder.watch(&camera("line", &line, "")));
    await_frames(&run, "line", 5);
    source.drop_clients();
    await_state(&run, "line", 2, "online");
    await_frames(&run, "line", 5);
    assert_no_event_and_no_step_back(&run.terminate().succeeded().records(), "line");
    let records = folder.count(&["kept.mp4", "kept-1.mp4"]).succeeded().records();
    assert!(["kept", "kept-1"].iter().all(|name| of(&records, name, "tiles").len() >= 4));
}
