//! The configs in `pipelines/` and in the docs.

use std::fs;

use super::support::run;
use super::*;

fn shipped(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

/// Checks a config with each of its variables set.
#[track_caller]
fn assert_valid(path: &Path) {
    let mut command = tilewatch(["check", text(path)]);
    for after in fs::read_to_string(path).unwrap().split("${").skip(1) {
        command.env(after.split('}').next().unwrap(), "value");
    }
    Running::start(&mut command).finish().succeeded();
}

/// The rule and the state of each event, in order.
fn story(finished: Finished) -> Vec<String> {
    let events = finished.succeeded().matching(json!({"type": "event"}));
    let word = |value: &Value| value.as_str().unwrap().to_owned();
    events.iter().map(|event| word(&event["rule"]) + ": " + &word(&event["state"])).collect()
}

#[test]
fn every_shipped_config_opens_with_a_comment_and_is_valid() {
    let paths = fs::read_dir(shipped("pipelines")).unwrap().map(|it| it.unwrap().path());
    let paths = Vec::from_iter(paths.filter(|path| path.extension().unwrap() != "sh"));
    assert!(paths.len() >= 5);
    for path in paths {
        assert!(fs::read_to_string(&path).unwrap().starts_with("# "), "{path:?}");
        assert_valid(&path);
    }
}

#[test]
fn the_examples_of_the_reference_are_valid() {
    let page = fs::read_to_string(shipped("docs/configuration.md")).unwrap();
    let examples = Vec::from_iter(page.split("```toml").skip(1));
    assert!(!examples.is_empty());
    for example in examples {
        assert_valid(&Site::new(example.split("```").next().unwrap()).config);
    }
}

#[test]
fn in_the_demo_a_crate_passes_and_the_lamp_goes_on_and_off() {
    // The first thirteen seconds, as fast as they can be drawn.
    let demo = fs::read_to_string(shipped("pipelines/demo.toml")).unwrap();
    let short = demo.replace("live = true", "").replace("=900", "=195").replace("=10 ", "=2 ");
    let site = Site::new(&short.replace("1/60", "1/13"));
    let finished = site.start(&["--size=160x90", "--tile=4", "--fps=5", "--http=0"]).finish();
    assert!(finished.stderr.contains("the page is at http://127.0.0.1:"), "{}", finished.stderr);
    assert_eq!(
        story(finished),
        ["crate in the gate: start", "red lamp: start", "crate in the gate: end", "red lamp: end"]
    );
}

#[test]
fn the_yard_config_sees_the_drive_and_not_the_road() {
    let site = Site::new("");
    let clip = site.path("yard.mp4");
    let scene = "color=0x505050:s=160x120:r=5:d=8,\
                 drawbox=60:20:30:8:white:fill:enable='between(t,1,3)',\
                 drawbox=30:80:30:20:white:fill:enable='gte(t,5)'";
    support::ffmpeg(["-f", "lavfi", "-i", scene, "-preset", "ultrafast", text(&clip)]);
    let finished = run(["run", text(&shipped("pipelines/yard.toml")), "--replay", text(&clip)]);
    let starts = finished.succeeded().matching(event("gate", "start"));
    assert_eq!(Vec::from_iter(starts.iter().map(|it| &it["rule"])), ["arrival", "headlights"]);
    assert!(starts.iter().all(|it| it["zone"] == "drive" && it["pts"].as_f64() > Some(5.0)));
}

#[test]
fn the_health_config_reports_a_cover_and_no_motion() {
    let site = Site::new("");
    let clip = site.path("bay.mp4");
    let scene = "testsrc2=s=160x120:r=2:d=24,drawbox=c=gray:t=fill:enable='gte(t,12)'";
    support::ffmpeg(["-f", "lavfi", "-i", scene, "-g", "2", "-preset", "ultrafast", text(&clip)]);
    let config = shipped("pipelines/health.toml");
    let finished = run(["run", text(&config), "--camera", "entrance", "--replay", text(&clip)]);
    assert_eq!(story(finished), ["covered: start", "covered: end"]);
}

#[test]
fn the_signal_lamp_config_tells_red_from_green() {
    let site = Site::new("");
    let clip = site.path("lamp.mp4");
    let scene = "testsrc=s=320x240:r=5:d=14,hue=s=0,\
                 drawbox=144:44:32:36:red:fill:enable='between(t,2,4)',\
                 drawbox=144:116:32:36:lime:fill:enable='lt(t,8)'";
    support::ffmpeg([
        "-f",
        "lavfi",
        "-i",
        scene,
        "-pix_fmt",
        "yuv420p",
        "-preset",
        "ultrafast",
        text(&clip),
    ]);
    let events =
        story(run(["run", text(&shipped("pipelines/signal-lamp.toml")), "--replay", text(&clip)]));
    assert_eq!(events, ["fault: start", "fault: end", "stopped: start", "stopped: end"]);
}

#[test]
fn the_thermal_config_finds_a_hot_pixel_and_gives_its_temperature() {
    let site = Site::new("");
    let clip = site.path("cabinet.mkv");
    let scene = "nullsrc=s=80x60:r=5:d=5,format=gray16le,\
                 geq=lum='if(eq(X,40)*eq(Y,30)*gte(T,1),36315,29315+X)':i=n";
    support::ffmpeg(["-f", "lavfi", "-i", scene, "-c:v", "ffv1", text(&clip)]);
    let finished = run(["run", text(&shipped("pipelines/thermal.toml")), "--replay", text(&clip)]);
    let starts = finished.succeeded().matching(event("cabinet", "start"));
    let expected = json!({"rule": "hot spot", "pts": 3.0, "value": 90.0, "unit": "°C"});
    assert_eq!((support::matching(&starts, &expected).len(), starts.len()), (1, 1), "{starts:?}");
}
