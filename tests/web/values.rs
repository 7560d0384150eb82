//! Arming, charts, and the link in an alert.

use serde_json::json;

use crate::browser::Page;
use crate::node::{JOURNAL, LAMP, Node, camera};

#[test]
fn a_camera_is_disarmed_for_a_time_and_all_are_armed_again() {
    let node = Node::start(&(camera("gate", LAMP) + &camera("yard", "")));
    node.process.wait_for(1, json!({ "rule": "lamp", "state": "start" }));
    for (query, status) in [("camra=gate", 400), ("camera=", 404), ("for=soon", 400)] {
        assert_eq!(
            node.ask(&format!("POST /api/disarm?{query}"), &[], "").status,
            status,
            "{query}"
        );
    }
    let page = Page::open(&node.url("#/camera?name=gate"));
    page.click("Disarm…");
    page.choose("How long", "For 1 hour");
    page.click("Disarm");
    page.wait_for_text("Disarmed until ");
    node.process.wait_for(1, json!({ "state": "end", "reason": "disarmed" }));
    assert_eq!(node.get("/api/status").json()["cameras"][1]["armed"], true);

    page.go(&node.url("#/"));
    page.click("Arm all…");
    page.click("Arm");
    node.process.wait_for(2, json!({ "rule": "lamp", "state": "start" }));
    assert_eq!(node.get("/api/status").json()["cameras"][0]["until"], json!(null));
}

#[test]
fn values_are_charted_and_a_link_opens_its_event() {
    let node = Node::start(&(camera("gate", &format!("{LAMP}report = 1")) + JOURNAL));
    node.wait("/api/values?camera=gate&rule=lamp&since=2020-01-01T00:00:00Z&step=999999", |it| {
        (it["points"][0]["mean"] == 0.5).then_some(())
    });
    let page = Page::open(&node.url("#/camera?name=gate"));
    page.wait_for_text("mean 50");
    page.choose("Period", "Month");
    page.wait("document.querySelector('.chart svg')?.viewBox.baseVal.width === 360");

    let start = node.process.wait_for(1, json!({ "state": "start" }));
    let id: String =
        url::form_urlencoded::byte_serialize(start["id"].as_str().unwrap().as_bytes()).collect();
    page.go(&node.url(&format!("#/events?id={id}")));
    page.wait_for("dialog img");
}
