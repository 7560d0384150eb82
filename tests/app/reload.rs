//! SIGHUP.

use super::support::{Signal, matching};
use super::*;

fn reload(site: &Site, running: &Running, config: &str, reason: &str) -> Value {
    let notice = json!({"type": "notice", "reason": reason});
    let before = matching(&running.records(), &notice).len();
    site.write(config);
    running.signal(Signal::HUP);
    running.wait_for(before + 1, notice)
}

fn frames(records: &[Value], camera: &str) -> Vec<u64> {
    let tiles = matching(records, &json!({"type": "tiles", "camera": camera, "rule": "lit"}));
    tiles.iter().map(|tiles| tiles["frame"].as_u64().unwrap()).collect()
}

#[test]
fn cameras_come_and_go_while_an_unchanged_one_loses_no_frame() {
    // Not live, so that a busy machine cannot make it drop a frame. Only the reload could.
    let steady =
        "videotestsrc pattern=white ! video/x-raw,width=64,height=48 ! identity sleep-time=20000";
    let site = Site::new(&(lit_camera("kept", steady) + &lit_camera("removed", LIVE_WHITE)));
    let running = site.start(&["--tiles"]);
    running.wait_for(1, event("kept", "start"));
    running.wait_for(1, event("removed", "start"));

    reload(
        &site,
        &running,
        &(lit_camera("added", LIVE_WHITE) + &lit_camera("kept", steady)),
        "reloaded",
    );
    assert_eq!(running.wait_for(1, event("removed", "end"))["reason"], "reconfigured");
    running.wait_for(1, json!({"type": "summary", "camera": "removed"}));
    running.wait_for(1, json!({"type": "tiles", "camera": "added"}));
    let so_far = frames(&running.records(), "kept").len();
    running.wait_for(so_far + 5, json!({"type": "tiles", "camera": "kept"}));

    let finished = running.terminate().succeeded();
    let kept = frames(&finished.records(), "kept");
    assert_eq!(kept, Vec::from_iter(0..kept.len() as u64));
    assert_eq!(finished.matching(json!({"type": "event", "camera": "kept"})).len(), 2);
    assert_eq!(finished.matching(json!({"type": "summary"})).len(), 3);
}

#[test]
fn a_change_of_rules_alone_does_not_restart_the_pipeline_or_end_other_events() {
    let site = Site::new(&lit_camera("gate", LIVE_WHITE));
    let running = site.start(&["--tiles"]);
    running.wait_for(1, event("gate", "start"));
    let added = "[[camera.rule]]\nkind = 'level'\nstatistic = 'mean'\nabove = 100\nhold = 0";
    reload(&site, &running, &(lit_camera("gate", LIVE_WHITE) + added), "reloaded");
    running.wait_for(1, json!({"rule": "level", "state": "start"}));

    let finished = running.terminate().succeeded();
    assert!(frames(&finished.records(), "gate").is_sorted_by(|a, b| a < b));
    assert_eq!(finished.matching(json!({"type": "camera"})).len(), 1);
    assert_eq!(finished.matching(json!({"rule": "lit", "state": "end"}))[0]["reason"], "shutdown");
}

#[test]
fn a_change_of_source_restarts_the_camera_and_its_summary_counts_both() {
    let site = Site::new(&lit_camera("gate", LIVE_WHITE));
    let running = site.start(&["--tiles"]);
    let first = running.wait_for(1, event("gate", "start"));
    reload(&site, &running, &lit_camera("gate", &LIVE_WHITE.replace("64", "32")), "reloaded");
    running.wait_for(1, json!({"type": "tiles", "width": 32}));
    assert_ne!(running.wait_for(2, event("gate", "start"))["id"], first["id"]);

    let finished = running.terminate().succeeded();
    let [summary] = &finished.matching(json!({"type": "summary"}))[..] else { panic!() };
    assert_eq!(summary["frames"], frames(&finished.records(), "gate").len());
    assert_eq!(finished.matching(event("gate", "end"))[0]["reason"], "reconfigured");
}

#[test]
fn a_bad_config_is_refused_while_the_old_one_runs_on() {
    let site = Site::new(&lit_camera("gate", LIVE_WHITE));
    let running = site.start(&[]);
    running.wait_for(1, event("gate", "start"));
    for (config, cause) in [
        ("[[camera]]\nsorce = 'a'".to_owned(), "site.toml:2: unknown key"),
        (lit_camera("gate", "videotestsrc ! nosuchelement"), "nosuchelement"),
    ] {
        let notice = reload(&site, &running, &config, "reload_refused");
        assert!(notice["detail"].as_str().unwrap().contains(cause), "{notice}");
        running.wait_for_log(cause);
    }
    let finished = running.terminate().succeeded();
    assert_eq!(finished.matching(event("gate", "end"))[0]["reason"], "shutdown");
}

#[test]
fn an_idle_node_takes_up_cameras_keeps_its_flags_and_can_idle_again() {
    let site = Site::new("");
    let running = site.start(&["--tiles", "--tile", "8"]);
    running.wait_for_log("no cameras");
    let config = format!("node = 'renamed'\n{}", lit_camera("gate", LIVE_WHITE));
    let notice = reload(&site, &running, &config, "reloaded");
    assert!(notice["detail"].as_str().unwrap().contains("`node` needs a restart"), "{notice}");
    running.wait_for(1, json!({"type": "tiles", "tile": 8}));

    reload(&site, &running, "", "reloaded");
    running.wait_for(1, json!({"type": "summary"}));
    reload(&site, &running, &config, "reloaded");
    running.wait_for(2, json!({"type": "camera", "state": "online"}));
    running.terminate().succeeded();
}

#[test]
fn with_watch_a_changed_file_is_reloaded_and_the_other_cameras_run_on() {
    let first = lit_camera("first", LIVE_WHITE);
    let site = Site::new(&first);
    let running = site.start(&["--watch"]);
    running.wait_for(1, event("first", "start"));
    site.write("misspelt = 1");
    running.wait_for(1, json!({"reason": "reload_refused"}));
    // As Kubernetes does it: the path becomes a link to another file.
    fs::write(site.path("next"), first + &lit_camera("second", LIVE_WHITE)).unwrap();
    std::os::unix::fs::symlink("next", site.path("link")).unwrap();
    fs::rename(site.path("link"), &site.config).unwrap();
    running.wait_for(1, event("second", "start"));
    assert_eq!(running.terminate().succeeded().matching(event("first", "start")).len(), 1);
}
