//! The back ends and the benchmark, through the real program. Its GPU is the CUDA mock.

#[path = "../support/mod.rs"]
mod support;

use std::process::Command;

use serde_json::{Value, json};
use support::{Finished, Running, cuda_mock, ffmpeg, run, tilewatch};

fn ball(frames: u32, caps: &str) -> String {
    format!("videotestsrc pattern=ball num-buffers={frames} ! video/x-raw,{caps}")
}

fn on_mock(options: &str, arguments: &[&str]) -> Finished {
    Running::start(cuda_mock::install(&mut tilewatch(arguments), options)).finish()
}

#[test]
fn each_camera_has_the_same_records_on_both_back_ends() {
    let sources = [
        ball(20, "format=I420,width=161,height=91"),
        ball(15, "format=GRAY16_LE,width=80,height=60"),
        ball(25, "format=RGB,width=64,height=48"),
    ];
    let arguments =
        [&["run", "--tiles", "--range", "100..65535"], &sources.each_ref().map(|it| &**it)[..]]
            .concat();
    let cpu = run([&arguments[..], &["--backend", "cpu"]].concat()).succeeded();
    for options in ["delay=2000", "integrated"] {
        let cuda = on_mock(options, &arguments).succeeded();
        for summary in cpu.matching(json!({"type": "summary"})) {
            let camera = &summary["camera"];
            let tiles = json!({"type": "tiles", "camera": camera});
            assert_eq!(cpu.matching(tiles.clone()).len() as u64, summary["frames"]);
            assert_eq!(cuda.matching(tiles.clone()), cpu.matching(tiles));
        }
        assert_eq!(
            cuda.matching(json!({"type": "summary", "backend": "cuda", "dropped": 0})).len(),
            3
        );
    }
}

#[test]
fn a_device_fault_ends_open_events_and_gives_status_3() {
    let source = "videotestsrc pattern=white num-buffers=2000 ! video/x-raw,width=32,height=32,framerate=2/1";
    let finished = on_mock("fail_launch=40", &["run", source, "--range", "200..255"]);
    assert_eq!(finished.status, Some(3), "{}", finished.stderr);
    assert_eq!(finished.stderr.matches("CUDA failed").count(), 1, "{}", finished.stderr);
    for state in ["start", "end"] {
        assert_eq!(finished.matching(json!({"type": "event", "state": state})).len(), 1);
    }
}

#[test]
fn auto_says_in_one_line_why_it_uses_the_cpu() {
    for (options, reason) in [("absent", "no CUDA-capable device"), ("driver=10020", "CUDA 10.2")] {
        let finished = on_mock(options, &["run", &ball(1, "width=32,height=32")]).succeeded();
        assert_eq!(finished.matching(json!({"type": "summary", "backend": "cpu"})).len(), 1);
        assert!(
            finished.stderr.lines().count() == 1 && finished.stderr.contains(reason),
            "{}",
            finished.stderr
        );
    }
}

#[test]
fn more_frames_take_no_more_allocations_of_pixel_memory() {
    let folder = tempfile::tempdir().unwrap();
    let counter = folder.path().join("allocations.so");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/engine/allocations.c");
    let built = Command::new("cc").args(["-shared", "-fPIC", source, "-o"]).arg(&counter).status();
    assert!(built.unwrap().success());
    // Fast enough that the health checks, which come once a second, see only the first frame.
    let count = |backend, frames| {
        let source = ball(frames, "format=YUY2,width=160,height=120,framerate=1000/1");
        let mut command = tilewatch(["run", &source, "--backend", backend]);
        let finished =
            Running::start(cuda_mock::install(&mut command, "delay=0").env("LD_PRELOAD", &counter))
                .finish();
        finished.succeeded().stderr.matches("large\n").count()
    };
    for backend in ["cpu", "cuda"] {
        let (few, many) = (count(backend, 20), count(backend, 120));
        // Pools may grow by a few buffers, depending on how the threads run.
        assert!(few > 0 && many < few + 25, "{backend}: {few} for 20 frames, {many} for 120");
    }
}

#[test]
fn the_benchmark_reports_figures_that_follow_from_each_other() {
    let folder = tempfile::tempdir().unwrap();
    let clip = folder.path().join("clip.mp4").display().to_string();
    ffmpeg([
        "-f",
        "lavfi",
        "-i",
        "testsrc2=size=160x120:rate=25:duration=200",
        "-preset",
        "ultrafast",
        &clip,
    ]);
    let finished =
        run(["bench", "--cameras", "2", "--seconds", "1", "--json", "--backend", "cpu", &clip])
            .succeeded();
    let report = &finished.records()[0];
    let number = |pointer| report.pointer(pointer).and_then(Value::as_f64).expect(pointer);

    assert_eq!(
        report["video"],
        json!({"codec": "H.264", "width": 160, "height": 120, "rate": 25.0, "decoder": "software"})
    );
    assert_eq!(number("/capacity"), (0.8 * number("/whole/frames_per_second") / 25.0).floor());
    assert!(
        0.0 < number("/live/delay_median_ms")
            && number("/live/delay_median_ms") <= number("/live/delay_p99_ms")
    );
    let decoder_is_slower =
        number("/decoding/frames_per_second") <= number("/analysis/0/frames_per_second");
    assert_eq!(report["bottleneck"] == "decoder", decoder_is_slower);
    assert_eq!(report["analysis"][0]["stages"].as_array().unwrap().len(), 4);
}

#[test]
fn the_benchmark_names_a_file_that_it_cannot_use() {
    for file in ["absent.mp4", "Cargo.toml"] {
        let finished = run(["bench", file]);
        assert_eq!(finished.status, Some(1));
        assert!(finished.stderr.contains(file), "{}", finished.stderr);
    }
}
