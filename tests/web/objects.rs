//! Lines, tracks and labels on the page, in the API and in the metrics.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use tempfile::TempDir;

use crate::browser::Page;
use crate::node::{Node, camera};
use crate::support::detector::{self, BLUE, RED};

/// A live camera at which a square of `colour` crosses the middle, and stays.
fn yard(folder: &TempDir, colour: [u8; 3], fails_on_blue: bool) -> Node {
    let scene = |time: f64| vec![([((time - 1.0) * 90.0 - 15.0).min(230.0), 100.0], 30.0, colour)];
    let objects = detector::table(folder.path(), &detector::model(fails_on_blue));
    let rules = "live = true\nsize = '160x90'\nlines.gate = [[0.5, 0], [0.5, 1]]
        [[camera.rule]]\nkind = 'object'\nlabels = ['person', 'vehicle']
        [[camera.rule]]\nkind = 'crossing'\nline = 'gate'\nlabels = 'person'";
    Node::start(&(objects + &detector::camera(folder.path(), 60, scene) + rules))
}

#[test]
fn the_live_view_shows_labels_trails_and_totals_and_events_filter_by_label() {
    let folder = TempDir::new().unwrap();
    let node = yard(&folder, RED, false);
    node.process.wait_for(1, json!({ "kind": "crossing", "state": "end" }));
    let metrics = node.get("/metrics").text();
    for (name, labels) in [("objects", "rule=\"object\""), ("crossings_total", "direction=\"out\"")]
    {
        let line = metrics
            .lines()
            .find(|it| it.starts_with(&format!("tilewatch_{name}{{")) && it.contains(labels));
        assert_eq!(line.and_then(|it| it.rsplit(' ').next()?.parse().ok()), Some(1.0), "{metrics}");
    }
    let jpeg = node.wait("/api/frames?camera=yard", |it| {
        BASE64_STANDARD.decode(it["frames"][0]["jpeg"].as_str()?).ok()
    });
    assert_eq!(image::load_from_memory(&jpeg).unwrap().width(), 320);

    let page = Page::open(&node.url("#/camera?name=yard"));
    page.wait_for_text("person 1");
    page.wait_for_text("0 in · 1 out");
    page.wait("document.querySelector('.tracks polyline')?.points.length > 3");
    page.go(&node.url("#/events"));
    page.wait_for_text("went out at gate");
    page.choose("Label", "vehicle");
    page.wait_for_text("No events match.");
}

#[test]
fn a_detector_that_fails_makes_the_node_unhealthy() {
    let folder = TempDir::new().unwrap();
    let node = yard(&folder, BLUE, true);
    let inactive = json!({ "reason": "rule_inactive", "camera": "yard", "rule": "object" });
    node.wait("/healthz", |health| (health["problems"][0] == inactive).then_some(()));
}

#[test]
fn a_drawn_line_has_an_arrow_for_in_and_is_saved_with_its_rule() {
    let node = Node::start(&camera("gate", "rule = []"));
    let page = Page::open(&node.url("#/camera?name=gate"));
    page.wait_for("[data-live] img");
    page.click("Edit");
    page.click("Add a line");
    for end in [[0.5, 0.2], [0.5, 0.8]] {
        page.click_at(page.point(".sketch", end));
    }
    let word_is_left = "document.querySelector('.sketch .arrow b').getBoundingClientRect().x
        < document.querySelector('.sketch polygon.line').getBoundingClientRect().x";
    page.wait(word_is_left);
    page.click("Swap in and out");
    page.wait(&format!("!({word_is_left})"));
    page.click("Count crossings");
    page.fill(".editor", "Name of the line", "door");
    page.click("Save");
    page.wait_for_text("Saved and applied.");

    let config: toml::Value = toml::from_str(&node.config()).unwrap();
    let camera = json!(config["camera"][0]);
    assert_eq!(
        camera["rule"],
        json!([{ "name": "line crossing", "kind": "crossing", "line": "door" }])
    );
    assert!(camera["lines"]["door"][0][1].as_f64() > camera["lines"]["door"][1][1].as_f64());
}
