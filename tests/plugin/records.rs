//! The element gives the records of `tilewatch run`, byte for byte.

use super::*;
use crate::support::detector;

const WATCH: &str = "tilewatch config=a.toml location=records.jsonl ! fakesink";
/// Rules that read every pixel of luma and of chroma.
const RULES: &str = "health = false
    zones.wedge = [[0, 0], [1, 0.2], [0.3, 1]]
    rule = [{ kind = 'motion' }, { kind = 'range', zone = 'wedge', range = '30..140', hold = 0 },
        { name = 'red', kind = 'range', hue = '300..60', saturation = '0.3..1' }]";

/// With the rules above, for each file.
fn assert_same(folder: &Folder, keys: &str, files: &[&str]) {
    for file in files {
        folder.write(
            "a.toml",
            &format!("tiles = true\n[[camera]]\nsource = '{file}'\n{keys}\n{RULES}"),
        );
        let expected = folder.run("a.toml").succeeded().records();
        let found = folder.records_of(&format!("filesrc location={file} ! decodebin ! {WATCH}"));
        assert!(
            found.len() > 10 && found == expected,
            "{file}: {:?}",
            found.iter().zip(&expected).find(|(a, b)| a != b)
        );
    }
}

#[test]
fn with_no_properties_a_file_gives_the_same_records_as_messages_and_as_lines() {
    let folder = Folder::new();
    folder.ffmpeg("-f lavfi -i color=gray:s=160x120:r=15:d=8[a];color=white:s=24x24[b];[a][b]overlay=(t-4)*90:40:shortest=1 clip.mp4");
    let expected = folder.run("clip.mp4").succeeded();
    assert_eq!(expected.matching(json!({"type": "event", "kind": "motion"})).len(), 2);
    let shown = folder.launch(
        "-m filesrc location=clip.mp4 ! decodebin ! tilewatch location=records.jsonl ! fakesink",
    );
    assert_eq!(fs::read_to_string(folder.path("records.jsonl")).unwrap(), expected.stdout);
    assert_eq!(
        shown.succeeded().stdout.matches("(element): tilewatch, type=").count(),
        expected.records().len()
    );
}

#[test]
fn what_the_caps_do_not_say_is_found_as_run_finds_it() {
    let folder = Folder::new();
    let (scene, full) =
        ("-f lavfi -i testsrc2=s=98x66:r=15:d=0.6", "-vf scale=out_range=pc -pix_fmt yuvj420p");
    let h265 = "-c:v libx265 -preset ultrafast -x265-params log-level=error";
    folder.ffmpeg(&format!("{scene} plain.mp4 {full} full.mp4 {full} full.ts {full} {h265} full-h265.ts -c:v mjpeg jpeg.avi -c:v libvpx vp8.webm"));
    folder.ffmpeg("-i plain.mp4 -c copy -metadata:s:v rotate=90 turned.mp4");
    assert_same(
        &folder,
        "",
        &["full.mp4", "full.ts", "full-h265.ts", "jpeg.avi", "vp8.webm", "turned.mp4"],
    );
    assert_same(&folder, "fps = 7\nsize = '64x40'", &["plain.mp4"]);
}

#[test]
fn every_kind_of_raw_format_gives_the_same_counts() {
    let folder = Folder::new();
    let formats = "NV12 YV12 YUY2 Y41B Y444 GRAY8 GRAY16_BE RGB xBGR P010_10LE I422_10BE RGB16 v210 ARGB64 RGB8P";
    let raw = formats.split(' ').map(|format| format!("video/x-raw,format={format}"));
    let sources = Vec::from_iter(
        raw.chain(["video/x-bayer".into()])
            .map(|caps| format!("videotestsrc num-buffers=2 ! {caps},width=66,height=50")),
    );
    let camera =
        |(index, source)| format!("[[camera]]\nname = 'c{index}'\nsource = '{source}'\n{RULES}\n");
    folder.write(
        "a.toml",
        &format!("tiles = true\n{}", String::from_iter(sources.iter().enumerate().map(camera))),
    );
    let branch = |(index, source)| {
        format!("{source} ! {} ", WATCH.replace("tilewatch", &format!("tilewatch camera=c{index}")))
    };
    let found = folder.records_of(&String::from_iter(sources.iter().enumerate().map(branch)));
    let expected = folder.run("a.toml").succeeded();
    for (index, source) in sources.iter().enumerate() {
        let own = json!({"camera": format!("c{index}"), "type": "tiles"});
        assert!(!expected.matching(own.clone()).is_empty(), "{source}");
        assert_eq!(support::matching(&found, &own), expected.matching(own), "{source}");
    }
}

#[test]
fn a_failed_gpu_is_an_element_error() {
    let mut launch = host("gst-launch-1.0");
    support::cuda_mock::install(&mut launch, "fail_launch=12");
    let line = "videotestsrc ! video/x-raw,width=64,height=48 ! tilewatch ! fakesink";
    let failed = Folder::new().start(launch, &format!("{line} {line}")).finish();
    assert!(failed.status == Some(1) && failed.stderr.contains("CUDA failed"), "{failed:?}");
}

#[test]
fn each_element_finds_objects_with_the_model_of_its_own_config() {
    let folder = Folder::new();
    let camera = detector::camera(folder.0.path(), 5, detector::walker);
    let rules = "lines.gate = [[0.5, 0], [0.5, 1]]\nrule = [{ kind = 'object' , labels = 'person' }, { kind = 'crossing', line = 'gate', labels = 'person' }]\n";
    let config = format!(
        "tracks = true\n{camera}{rules}{}",
        detector::table(folder.0.path(), &detector::model(false))
    );
    folder.write("a.toml", &config);
    folder.write("b.toml", &config.replace("['person', 'car']", "['car', 'person']"));
    let expected = folder.run("a.toml").succeeded();
    assert_eq!(expected.matching(json!({"state": "start", "label": "person"})).len(), 2);
    let found = folder.records_of(&format!(
        "filesrc location=scene.y4m ! decodebin ! tilewatch config=b.toml location=b.jsonl ! {WATCH}"
    ));
    assert_eq!(found, expected.records());
    assert!(!fs::read_to_string(folder.path("b.jsonl")).unwrap().contains("person"));
}

#[test]
fn a_config_starts_no_output_and_needs_no_password_and_a_bad_one_names_its_line() {
    let folder = Folder::with_lamp();
    let outputs =
        "[journal]\ndir = 'kept'\n[mqtt]\nurl = 'mqtt://127.0.0.1:9'\npassword = '${UNSET}'\n";
    let line = format!("filesrc location=lamp.mp4 ! decodebin ! {WATCH}");
    folder.write("a.toml", &(LAMP.replace("lamp.mp4", "rtsp://a:${UNSET}@127.0.0.1:9/") + outputs));
    assert_eq!(folder.records_of(&line).len(), 3);
    assert!(!folder.path("kept").exists());

    for (config, cause) in [
        (LAMP.replace("health", "helth"), "a.toml:4: unknown key `helth`"),
        (format!("{LAMP}[[camera]]\n"), "a.toml: there are several cameras, so set `camera`"),
    ] {
        folder.write("a.toml", &config);
        let refused = folder.launch(&line);
        assert!(refused.status != Some(0) && refused.stderr.contains(cause), "{refused:?}");
    }
}

#[test]
fn only_a_source_that_can_be_played_again_empties_its_location() {
    let folder = Folder::with_lamp();
    let (watch, file) =
        ("tilewatch location=records.jsonl ! fakesink", "filesrc location=lamp.mp4 ! decodebin");
    let once = "fakesrc num-buffers=1 sizetype=fixed sizemax=256 ! video/x-raw,format=GRAY8,width=16,height=16";
    let live = "videotestsrc is-live=true num-buffers=1";
    for (line, summaries) in [
        (format!("{file} ! {watch}"), 1),
        (format!("{live} ! {watch}"), 2),
        (format!("{once} ! {watch}"), 3),
        (format!("{file} ! {watch} {live} ! {watch}"), 5),
        (format!("videotestsrc num-buffers=1 ! {watch}"), 1),
    ] {
        let records = folder.records_of(&line);
        assert_eq!(
            support::matching(&records, &json!({"type": "summary"})).len(),
            summaries,
            "{line}"
        );
    }
    let refused = folder
        .launch(&format!("{file} ! tilewatch config=lamp.toml location=./lamp.toml ! fakesink"));
    assert!(refused.stderr.contains("`location` is the config"), "{refused:?}");
    let refused = folder.launch(
        "splitmuxsrc location=lamp.mp4 ! decodebin ! tilewatch location=lamp.mp4 ! fakesink",
    );
    assert!(refused.stderr.contains("other than records"), "{refused:?}");
    assert_eq!(folder.frames("lamp.mp4").1.len(), 40);
    let grey = "{".repeat(2560);
    folder.write("raw", &grey);
    let line = "filesrc location=raw ! rawvideoparse format=gray8 width=16 height=16 ! tilewatch location=raw ! fakesink";
    // After an error this early, gst-launch does not always exit.
    folder.start(host("gst-launch-1.0"), line).wait_for_log("is the file that is being played");
    assert_eq!(fs::read_to_string(folder.path("raw")).unwrap(), grey);

    let mut shell = host("sh");
    shell.args(["-c", &format!("gst-launch-1.0 {file} ! tilewatch config=lamp.toml location=/dev/stdout ! fakesink >log")]);
    folder.start(shell, "").finish().succeeded();
    let log = fs::read_to_string(folder.path("log")).unwrap();
    assert!(log.starts_with("Setting") && log.matches("{\"type\":").count() == 3, "{log}");
}

#[test]
fn each_file_of_a_playlist_has_its_own_records_and_an_idle_videoflip_changes_none() {
    let folder = Folder::with_lamp();
    folder.ffmpeg("-i lamp.mp4 -c copy -metadata:s:v rotate=90 turned.mp4");
    let expected = ["lamp.mp4", "turned.mp4"]
        .map(|file| folder.run(&format!("lamp.toml --replay {file}")).records());
    let found = folder.records_of(
        "concat name=list ! videoflip ! tilewatch config=lamp.toml location=records.jsonl ! fakesink \
         filesrc location=lamp.mp4 ! qtdemux ! avdec_h264 ! list.sink_0 \
         filesrc location=turned.mp4 ! qtdemux ! avdec_h264 ! list.sink_1",
    );
    assert_eq!(found, expected.concat());
}

#[test]
fn what_is_cropped_away_raises_nothing_also_before_a_sink_that_could_crop() {
    let folder = Folder::with_lamp();
    for (top, events) in [(16, 2), (128, 0)] {
        let records = folder.records_of(&format!(
            "filesrc location=lamp.mp4 ! decodebin ! videocrop top={top} \
             ! tilewatch config=lamp.toml location=records.jsonl ! fakevideosink sync=false"
        ));
        assert_eq!(support::matching(&records, &json!({"type": "event"})).len(), events);
    }
}

#[test]
fn a_gate_stalls_no_muxer_whose_sound_has_a_leaky_queue() {
    let folder = Folder::with_lamp();
    folder.ffmpeg("-i lamp.mp4 -f lavfi -i sine=d=4 -c:v copy sound.mp4");
    let records = folder.records_of(
        "filesrc location=sound.mp4 ! qtdemux name=d d.video_0 ! queue ! avdec_h264 \
         ! tilewatch config=lamp.toml gate=true location=records.jsonl ! x264enc tune=zerolatency \
         ! mp4mux name=m ! filesink location=out.mp4 d.audio_0 ! queue leaky=downstream ! aacparse ! m.",
    );
    assert_eq!(support::matching(&records, &json!({"frames": 40})).len(), 1);
    assert_eq!(folder.frames("out.mp4").1.len(), 10);
}
