//! Files in the shapes that cameras and people save them in, sound and broken.

use std::io::{BufRead, BufReader, Write};
use std::mem::MaybeUninit;
use std::net::TcpListener;

use rustix::fs::inotify::{self, ReadFlags, WatchFlags};
use serde_json::{Value, json};

use crate::rig::*;
use crate::support::Running;
use crate::support::camera::Scene;

const H264: &str = "-c:v libx264 -preset veryfast -g 5 -sc_threshold 0";
const H265: &str = "-c:v libx265 -preset ultrafast -x265-params log-level=error";

fn stem(file: &str) -> &str {
    file.rsplit_once('.').map_or(file, |(stem, _)| stem)
}

/// What a file's `tiles` records say, whatever it is called.
fn contents(records: &[Value], file: &str) -> Vec<Value> {
    of(records, stem(file), "tiles")
        .iter()
        .map(|it| json!([it["frame"], it["pts"], it["counts"]]))
        .collect()
}

fn bright_pixels(tiles: &Value) -> u64 {
    tiles["counts"].as_array().unwrap().iter().map(|count| count.as_u64().unwrap()).sum()
}

#[test]
fn every_container_gives_the_same_records() {
    let folder = Folder::new();
    folder.film(&format!("{H264} plain.mp4"));
    folder.ffmpeg(
        "-i plain.mp4 -f lavfi -i sine=d=3 -c copy -an matroska.mkv -c copy -an transport.ts \
         -c copy -an raw.h264 -c copy -an -movflags frag_keyframe+empty_moov fragmented.mp4 \
         -map 1 -map 0 -c:v copy -c:a aac aac.mp4 -c:v copy -c:a pcm_alaw -ar 8000 g711.mkv",
    );
    let odd_name = "entrée cam #1 100%20 !.mp4";
    folder.write(odd_name, folder.read("plain.mp4"));
    let files = [
        "plain.mp4",
        "matroska.mkv",
        "transport.ts",
        "raw.h264",
        "fragmented.mp4",
        "aac.mp4",
        "g711.mkv",
        odd_name,
    ];
    let records = folder.count(&files).succeeded().records();
    let plain = contents(&records, "plain.mp4");
    assert_eq!((plain.len(), &plain[19][1]), (20, &json!(1.9)));
    for file in files {
        assert_eq!(contents(&records, file), plain, "{file}");
        assert_eq!(of(&records, stem(file), "notice"), [] as [Value; 0]);
    }
}

#[test]
fn another_codec_depth_or_range_gives_the_same_events() {
    let folder = Folder::new();
    let [quiet, visit] = [Scene::Quiet, Scene::Visit].map(|scene| scene.graph((160, 120), 10));
    folder.ffmpeg(&format!(
        "-f lavfi -t 12 -i {quiet} -f lavfi -i {visit} \
         -filter_complex overlay=enable='between(t,3,5)':shortest=1 -c:v rawvideo master.nut"
    ));
    let encodings = [
        ("plain.mp4", H264.to_owned()),
        ("h265.mp4", H265.to_owned()),
        ("10bit.mp4", format!("{H265} -pix_fmt yuv420p10le")),
        ("422.mp4", format!("{H264} -pix_fmt yuv422p")),
        ("full.mp4", format!("{H264} -vf scale=out_range=pc -pix_fmt yuvj420p -color_range pc")),
        ("mjpeg.avi", "-c:v mjpeg -q:v 4 -pix_fmt yuvj420p".to_owned()),
        ("interlaced.ts", format!("{H264} -vf setfield=tff -flags +ildct+ilme")),
    ];
    let outputs: String =
        encodings.iter().map(|(file, options)| format!(" {options} {file}")).collect();
    folder.ffmpeg(&format!("-i master.nut {outputs}"));
    let rules = "health = false\nsize = '80x60'\ntile = 8\n[[camera.rule]]\nkind = 'motion'\n\
                 [[camera.rule]]\nkind = 'range'\nrange = '245..255'\nabove = 0.04";
    let config: String =
        encodings.iter().map(|(file, _)| camera(stem(file), file, rules)).collect();
    folder.write("all.toml", config);
    let records = folder.run(&["all.toml"]).succeeded().records();
    let events = |file| {
        let mut events = of(&records, stem(file), "event");
        events.sort_by_key(|event| event["kind"].to_string());
        events
    };
    let plain = events("plain.mp4");
    assert_eq!(column(&plain, "kind"), ["motion", "motion", "range", "range"]);
    for (file, _) in &encodings {
        assert_eq!(of(&records, stem(file), "summary")[0]["frames"], 120, "{file}");
        assert_eq!(column(&events(file), "kind"), column(&plain, "kind"), "{file}");
        for (time, expected) in
            numbers(&events(file), "pts").into_iter().zip(numbers(&plain, "pts"))
        {
            assert!((time - expected).abs() < 0.201, "{file}: {time} and {expected}");
        }
    }
}

#[test]
fn black_and_white_are_the_same_levels_in_both_ranges_and_padding_is_not_counted() {
    let folder = Folder::new();
    folder.ffmpeg(
        "-f lavfi -i color=0x202020:s=64x64:d=0.04,scale=321:241 -c:v ffv1 -pix_fmt yuv420p limited.mkv \
         -c:v mjpeg -pix_fmt yuvj420p jpeg.avi -pix_fmt yuvj420p picture.jpg -pix_fmt rgb24 rgb.png \
         -c:v ffv1 -pix_fmt yuv444p10le deep.mkv -vf scale=out_range=pc -c:v libx264 -pix_fmt yuvj444p h264.mp4",
    );
    let files = ["limited.mkv", "jpeg.avi", "picture.jpg", "rgb.png", "deep.mkv", "h264.mp4"];
    let run =
        folder.run(&[&["--size", "source", "--range", "30..34", "--tiles"], &files[..]].concat());
    let records = run.succeeded().records();
    for file in files {
        let tiles = of(&records, stem(file), "tiles");
        assert_eq!((tiles.len(), bright_pixels(&tiles[0])), (1, 321 * 241), "{file}");
    }
}

#[test]
fn sixteen_bit_grey_keeps_every_bit_in_either_byte_order() {
    let folder = Folder::new();
    folder.write(
        "counts",
        [0x1234_u16, 0x1235, 0x3412, 0x1234]
            .repeat(64 * 12)
            .into_iter()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>(),
    );
    for name in ["png", "tiff"] {
        std::fs::create_dir(folder.path(name)).unwrap();
    }
    folder.ffmpeg(
        "-f rawvideo -pix_fmt gray16le -s 16x16 -i counts -c:v ffv1 video.mkv \
         -pix_fmt gray16be png/%d.png tiff/%d.tiff -frames:v 1 one.tiff",
    );
    let line = "multifilesrc location=png/%d.png index=1 caps=image/png,framerate=25/1 ! pngdec";
    let run = folder.run(&[
        "--range",
        "4660..4660",
        "--tiles",
        "video.mkv",
        "png",
        "tiff",
        "one.tiff",
        line,
    ]);
    let records = run.succeeded().records();
    for (name, frames) in [("video", 12), ("png", 12), ("tiff", 12), ("one", 1), ("camera5", 12)] {
        assert_eq!(
            column(&of(&records, name, "tiles"), "counts"),
            vec![json!([128]); frames],
            "{name}"
        );
    }
}

#[test]
fn a_rotated_or_mirrored_file_is_analysed_as_a_player_shows_it() {
    let folder = Folder::new();
    folder.ffmpeg(&format!(
        "-f lavfi -i color=black:s=64x32:d=0.2,drawbox=0:0:16:16:white:fill,drawbox=16:0:16:8:white:fill {H264} flat.mp4"
    ));
    let flat = folder.read("flat.mp4");
    let matrix = flat.windows(4).position(|name| name == b"tkhd").unwrap() + 44;
    for (name, [a, b, c, d]) in [
        ("right", [0, 1, -1, 0]),
        ("over", [-1, 0, 0, -1]),
        ("left", [0, -1, 1, 0]),
        ("mirrored", [-1, 0, 0, 1]),
        ("flipped", [1, 0, 0, -1]),
        ("transposed", [0, 1, 1, 0]),
        ("transverse", [0, -1, -1, 0]),
    ] {
        let mut turned = flat.clone();
        let numbers = [a, b, 0, c, d].map(|number: i32| (number << 16).to_be_bytes());
        turned[matrix..matrix + 20].copy_from_slice(numbers.as_flattened());
        folder.write(&format!("{name}.mp4"), turned);
        // ffmpeg turns the pixels as a player does.
        folder.ffmpeg(&format!("-i {name}.mp4 -c:v ffv1 shown.mkv"));
        let records =
            folder.count(&[&format!("{name}.mp4"), "shown.mkv", "flat.mp4"]).succeeded().records();
        assert_eq!(contents(&records, name), contents(&records, "shown"), "{name}");
        assert_ne!(contents(&records, name), contents(&records, "flat"), "{name}");
    }
}

#[test]
fn uneven_times_a_new_size_and_a_late_keyframe_are_followed() {
    let folder = Folder::new();
    folder.film(&format!(
        "{H264} -vf select='lt(n,3)+gte(n,18)' -vsync vfr uneven.mkv {H264} -bf 0 large.ts {H264} -bf 0 -s 80x64 small.ts"
    ));
    folder.ffmpeg("-i large.ts -ss 0.25 -c copy -copyinkf late.ts");
    folder.write("list", "file large.ts\nfile small.ts\n");
    folder.ffmpeg("-f concat -i list -c copy resized.ts");
    let records = folder.count(&["uneven.mkv", "late.ts", "resized.ts"]).succeeded().records();
    assert_eq!(numbers(&of(&records, "uneven", "tiles"), "pts"), [0.0, 0.1, 0.2, 1.8, 1.9]);
    let (late, resized) = (of(&records, "late", "tiles"), of(&records, "resized", "tiles"));
    assert_eq!(column(&late, "counts"), column(&resized[5..20], "counts"));
    assert_eq!(numbers(&resized, "width"), [[160.0; 20], [80.0; 20]].concat());
}

#[test]
fn fps_and_keyframes_pick_frames_without_changing_them() {
    let folder = Folder::new();
    folder.film(&format!("{H264} h264.mp4 -c:v mjpeg jpeg.avi"));
    let rule = "[[camera.rule]]\nkind = 'range'\nrange = '200..255'";
    let cases = [
        ("h264.mp4", "fps = 2.5", 4),
        ("h264.mp4", "decode = 'keyframes'", 5),
        ("jpeg.avi", "fps = 2.5", 4),
    ];
    for (file, key, step) in cases {
        let config = camera("all", file, rule) + &camera("some", file, &format!("{key}\n{rule}"));
        let records = Running::start(&mut folder.watch(&config)).finish().succeeded().records();
        let picked: Vec<_> = contents(&records, "all").into_iter().step_by(step).collect();
        assert_eq!(
            (contents(&records, "some"), picked.len()),
            (picked, 20 / step),
            "{file}: {key}"
        );
        assert_eq!(of(&records, "some", "summary")[0]["dropped"], 0);
    }
}

#[test]
fn decoding_allocates_no_memory_per_frame() {
    let folder = Folder::new();
    folder.film(&format!("{H264} clip.mp4"));
    let mut command = folder.command(&["clip.mp4", "--range", "1..255"]);
    let run = Running::start(command.env("GST_DEBUG", "GST_PERFORMANCE:5")).finish();
    let log = run.succeeded().stderr;
    assert!(log.contains("GST_PERFORMANCE"), "the library reports its copies");
    assert_eq!(log.lines().find(|line| line.contains("_sysmem_copy")), None);
}

#[test]
fn a_truncated_file_gives_its_results_and_a_warning_if_it_claims_more() {
    let folder = Folder::new();
    folder.film(&format!(
        "{H264} -movflags faststart a.mp4 {H264} b.mkv {H264} c.ts -c:v mjpeg d.avi"
    ));
    let files = ["a.mp4", "b.mkv", "c.ts", "d.avi"];
    for file in files {
        let whole = folder.read(file);
        folder.write(file, &whole[..whole.len() / 2]);
    }
    let run = folder.count(&files).succeeded();
    for file in files {
        let records = run.records();
        assert!((3..15).contains(&contents(&records, file).len()), "{file}");
        let claims_more = file != "c.ts";
        assert_eq!(
            column(&of(&records, stem(file), "notice"), "reason") == ["truncated"],
            claims_more,
            "{file}"
        );
        assert_eq!(
            run.stderr.contains(&format!("{file}: it is truncated")),
            claims_more,
            "{}",
            run.stderr
        );
    }
}

#[test]
fn each_unreadable_file_is_named_with_its_cause_and_the_others_are_analysed() {
    let folder = Folder::new();
    folder.film(&format!("{H264} good.mp4 -frames:v 1 huge.jpg"));
    folder.ffmpeg("-f lavfi -i sine=d=1 sound.mp4 tone.wav");
    let good = folder.read("good.mp4");
    folder.write("no-index.mp4", &good[..good.len() / 2]);
    folder.write("empty.mp4", "");
    folder.write("text.mp4", "This is a note about the camera, and not a video at all.\n");
    let mut huge = folder.read("huge.jpg");
    let frame_header = huge.windows(2).position(|marker| marker == [0xff, 0xc0]).unwrap();
    huge[frame_header + 5..frame_header + 9].fill(0xe0);
    folder.write("huge.jpg", huge);
    std::fs::create_dir(folder.path("folder")).unwrap();
    let cases = [
        ("no-index.mp4", "index"),
        ("empty.mp4", "empty"),
        ("text.mp4", "not a video"),
        ("sound.mp4", "no video track"),
        ("tone.wav", "no video track"),
        ("huge.jpg", "57568x57568; the limit is"),
        ("folder", "without PNG"),
        ("missing.mp4", "no such file"),
    ];
    let run = folder.count(&[&cases.map(|(file, _)| file)[..], &["good.mp4"]].concat());
    assert_eq!(
        (run.status, contents(&run.records(), "good").len()),
        (Some(1), 20),
        "{}",
        run.stderr
    );
    for (file, cause) in cases {
        let said: Vec<_> =
            run.stderr.lines().filter_map(|line| line.split_once(&format!("{file}: "))).collect();
        assert!(said.len() == 1 && said[0].1.contains(cause), "{file}\n{}", run.stderr);
    }
}

#[test]
fn a_file_on_a_web_server_is_read_once() {
    let folder = Folder::new();
    folder.film(&format!("{H264} clip.mkv"));
    let (clip, listener) = (folder.read("clip.mkv"), TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("http://{}/download?id=1", listener.local_addr().unwrap());
    let answer = [
        format!("HTTP/1.1 200 OK\r\nAccept-Ranges: none\r\nContent-Length: {}\r\n\r\n", clip.len())
            .as_bytes(),
        &clip,
    ]
    .concat();
    std::thread::spawn(move || {
        let mut client = listener.accept().unwrap().0;
        BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
        client.write_all(&answer).unwrap();
    });
    let records = folder.count(&["clip.mkv", &url]).succeeded().records();
    assert_eq!(contents(&records, "clip").len(), 20);
    assert_eq!(contents(&records, "127.0.0.1.mkv"), contents(&records, "clip"));
}

#[test]
fn a_named_pipe_is_opened_once_and_read_whole() {
    let folder = Folder::new();
    folder.film(&format!("{H264} clip.mkv"));
    let counts = |source| {
        column(&folder.count(&[source]).succeeded().matching(json!({"type": "tiles"})), "counts")
    };
    let (expected, pipe) = (counts("clip.mkv"), folder.path("pipe"));
    assert_eq!(expected.len(), 20);
    rustix::fs::mkfifoat(rustix::fs::CWD, &pipe, rustix::fs::Mode::RWXU).unwrap();
    for source in ["pipe", "filesrc location=pipe ! matroskademux ! h264parse ! appsink"] {
        let watch = inotify::init(inotify::CreateFlags::NONBLOCK).unwrap();
        // Opens are watched too, since equal events in a row are merged.
        inotify::add_watch(&watch, &pipe, WatchFlags::OPEN | WatchFlags::CLOSE_NOWRITE).unwrap();
        let (pipe, clip) = (pipe.clone(), folder.read("clip.mkv"));
        std::thread::spawn(move || std::fs::write(pipe, clip).unwrap());
        assert_eq!(counts(source), expected, "{source}");
        let mut buffer = [MaybeUninit::uninit(); 1024];
        let mut reader = inotify::Reader::new(&watch, &mut buffer);
        let events = std::iter::from_fn(|| reader.next().ok().map(|event| event.events()));
        assert_eq!(
            events.filter(|it| it.contains(ReadFlags::CLOSE_NOWRITE)).count(),
            1,
            "{source}"
        );
    }
}
