//! gst-launch lines as people paste them.

use serde_json::json;

use crate::rig::*;
use crate::support::camera::{Camera, Options};
use crate::support::{Running, tilewatch};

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

#[test]
fn trying_a_camera_writes_nothing_and_a_run_writes_over_nothing() {
    let branches = [
        "t. ! queue ! mpegtsmux ! filesink location=plain.ts",
        "( queue name=q ! mpegtsmux ! filesink location=nested.ts ) t. ! q.",
        "t. ! queue ! multifilesink location=frame%02d.h264",
        "t. ! queue ! h264parse ! s.video splitmuxsink name=s location=split%d.mp4",
        "t. ! queue ! h264parse ! splitmuxsink location=whole.mp4",
        "t. ! queue ! h264parse ! hlssink2 location=hls%05d.ts playlist-location=list.m3u8",
    ];
    let old = "plain.ts nested.ts frame00.h264 split0.mp4 whole.mp4 hls00000.ts list.m3u8";
    let new = "plain-1.ts nested-1.ts frame01.h264 split1.mp4 whole-1.mp4 hls00000-1.ts list.m3u8";
    let folder = Folder::new();
    let line = format!(
        "videotestsrc num-buffers=5 ! video/x-raw,format=I420,width=64,height=48 \
         ! x264enc tune=zerolatency ! video/x-h264,stream-format=byte-stream ! tee name=t {} \
         t. ! queue ! appsink",
        branches.join(" ")
    );
    folder.write("node.toml", camera("gate", &line, ""));
    old.split(' ').for_each(|name| folder.write(name, name));
    let run = |arguments: &[&str]| {
        Running::start(tilewatch(arguments).current_dir(folder.path(""))).finish()
    };
    let changed = || Vec::from_iter(old.split(' ').filter(|it| folder.read(it) != it.as_bytes()));

    let files = || folder.path("").read_dir().unwrap().count();
    let before = files();
    run(&["check", "node.toml"]).succeeded();
    let report = run(&["doctor", "node.toml"]).stdout;
    assert!(report.contains("gate: H.264 64x48"), "{report}");
    let tried = run(&["run", "node.toml", "--camera", "gate"]).succeeded();
    assert_eq!(tried.matching(json!({ "type": "summary", "frames": 5 })).len(), 1);
    assert_eq!((files(), changed()), (before, vec![]));

    run(&["run", "node.toml"]).succeeded();
    assert_eq!((changed(), folder.read("list-1.m3u8")), (vec!["list.m3u8"], b"list.m3u8".into()));
    assert!(new.split(' ').all(|name| !folder.read(name).is_empty()));
}

#[test]
fn a_config_that_cannot_fit_in_memory_is_refused() {
    let zones = (0..256).map(|it| format!("zones.z{it} = '0,0,1,0,1,1'\n"));
    let rules = (0..256)
        .map(|it| format!("[[camera.rule]]\nname = 'r{it}'\nkind = 'motion'\nzone = 'z{it}'\n"));
    let keys = format!("size = '8192x8192'\n{}", zones.chain(rules).collect::<String>());
    let cameras = (0..40).map(|it| camera(&format!("c{it}"), "videotestsrc is-live=true", &keys));
    let folder = Folder::new();
    folder.write("node.toml", cameras.collect::<String>());
    let run =
        Running::start(tilewatch(["check", "node.toml"]).current_dir(folder.path(""))).finish();
    assert!(run.status == Some(2) && run.stderr.contains("MB of memory"), "{run:?}");
}
