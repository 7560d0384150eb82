//! `run --annotate`, and `-` for standard input.

use std::io::Write;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Stdio;

use super::*;

#[test]
fn every_frame_is_written_at_its_own_size_with_its_own_boxes_and_the_records_stay_the_same() {
    let folder = Folder::with_lamp();
    folder.write("why.mp4", &"older and longer ".repeat(100_000));
    let annotated = folder.run("lamp.toml --size 160x120 --tile 8 --annotate why.mp4").succeeded();
    assert_eq!(annotated.stdout, folder.run("lamp.toml --size 160x120 --tile 8").stdout);
    let (size, frames) = folder.frames("why.mp4");
    assert_eq!((size, frames.len()), ((320, 240), 40));
    assert!(frames[0].iter().all(|level| level.abs_diff(0x40) <= 2), "{}", frames[0][0]);
    assert_eq!(folder.boxed_frames("why.mp4"), Vec::from_iter(10..20));
    assert!(folder.path("why.mp4").metadata().unwrap().len() < 100_000);
}

#[test]
fn the_gpu_gives_the_same_video() {
    let folder = Folder::with_lamp();
    folder.run("lamp.toml --fps 2 --backend cpu --annotate cpu.mp4").succeeded();
    let mut on_gpu = support::tilewatch(["run"]);
    support::cuda_mock::install(&mut on_gpu, "");
    folder
        .start(on_gpu, "lamp.toml --fps 2 --backend cuda --annotate gpu.mp4")
        .finish()
        .succeeded();
    assert!(folder.frames("gpu.mp4") == folder.frames("cpu.mp4"));
    assert_eq!(folder.boxed_frames("gpu.mp4"), [2, 3]);
}

#[test]
fn turned_thermal_odd_and_changing_video_all_give_a_file_that_plays() {
    let folder = Folder::with_lamp();
    folder.ffmpeg("-i lamp.mp4 -t 0.5 -c copy -metadata:s:v rotate=90 turned.mp4");
    folder.ffmpeg("-i lamp.mp4 -t 0.5 -s 80x60 -pix_fmt gray16le -c:v ffv1 thermal.mkv -t 0.5 -s 161x91 -c:v mjpeg odd.avi");
    folder.ffmpeg("-i lamp.mp4 -t 0.5 first.ts -t 0.5 -s 96x64 second.ts");
    let both = ["first.ts", "second.ts"].map(|name| fs::read(folder.path(name)).unwrap());
    fs::write(folder.path("changing.ts"), both.concat()).unwrap();
    for (source, size) in [
        ("turned.mp4", (240, 320)),
        ("thermal.mkv", (640, 480)),
        ("odd.avi", (160, 90)),
        ("changing.ts", (320, 240)),
    ] {
        let run = folder.run(&format!("{source} --annotate out.mp4")).succeeded();
        let (found, frames) = folder.frames("out.mp4");
        assert_eq!(run.matching(json!({"frames": frames.len()})).len(), 1, "{source}");
        // The JPEG's pixels are not square.
        assert!(found == size || source == "odd.avi" && found.0 == 160, "{source}: {found:?}");
    }
}

#[test]
fn a_camera_that_is_stopped_leaves_a_whole_file() {
    let folder = Folder::new();
    let running = folder.start(
        support::tilewatch(["run", "videotestsrc is-live=true"]),
        "--tiles --annotate out.mp4",
    );
    running.wait_for(10, json!({"type": "tiles"}));
    running.terminate().succeeded();
    assert!(!folder.frames("out.mp4").1.is_empty());
}

#[test]
fn no_file_is_lost_to_a_mistake() {
    let folder = Folder::with_lamp();
    let before = fs::read(folder.path("lamp.mp4")).unwrap();
    std::os::unix::fs::symlink("/dev/full", folder.path("full.mp4")).unwrap();
    for (words, status, cause) in [
        ("lamp.toml --annotate ./lamp.mp4", 2, "this is the source"),
        ("filesrc location=lamp.mp4 ! decodebin --annotate lamp.mp4", 2, "could be the source"),
        ("splitmuxsrc location=lamp.mp* --annotate lamp.mp4", 2, "could be the source"),
        ("lamp.mp4 --annotate lamp.toml", 2, "it writes MP4"),
        ("lamp.mp4 lamp.mp4 --annotate new.mp4", 2, "takes one camera"),
        ("missing.mp4 --annotate lamp.mp4", 1, "no such file"),
        ("missing.mp4 --annotate new.mp4", 1, "no such file"),
        ("lamp.mp4 --annotate nowhere/new.mp4", 1, "nowhere/new.mp4: No such file"),
        ("lamp.mp4 --annotate full.mp4", 1, "--annotate: full.mp4: "),
    ] {
        let refused = folder.run(words);
        assert!(
            refused.status == Some(status) && refused.stderr.contains(cause),
            "{words}: {refused:?}"
        );
    }
    assert!(
        fs::read(folder.path("lamp.mp4")).unwrap() == before && !folder.path("new.mp4").exists()
    );
}

#[test]
fn a_dash_reads_standard_input_be_it_a_file_a_pipe_or_a_socket() {
    let folder = Folder::with_lamp();
    folder.ffmpeg("-i lamp.mp4 -c copy lamp.mkv");
    let video = fs::read(folder.path("lamp.mkv")).unwrap();
    for words in ["- --range 200..255 --annotate out.mp4", "lamp.toml --replay -"] {
        let (pipe, mut writer) = std::io::pipe().unwrap();
        let (socket, mut peer) = UnixStream::pair().unwrap();
        writer.write_all(&video).and_then(|()| peer.write_all(&video)).unwrap();
        drop((writer, peer));
        let file = fs::File::open(folder.path("lamp.mp4")).unwrap();
        let socket = words.starts_with('-').then(|| Stdio::from(OwnedFd::from(socket)));
        for input in [file.into(), pipe.into()].into_iter().chain(socket) {
            let mut command = support::tilewatch(["run"]);
            command.stdin::<Stdio>(input);
            let run = folder.start(command, words).finish().succeeded();
            assert_eq!(run.matching(json!({"type": "summary", "frames": 40})).len(), 1, "{words}");
        }
    }
    assert_eq!(folder.boxed_frames("out.mp4"), Vec::from_iter(10..20));
}
