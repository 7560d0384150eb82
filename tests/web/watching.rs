//! Looking at cameras and events on the page.

use serde_json::json;
use tempfile::TempDir;

use crate::browser::Page;
use crate::node::{JOURNAL, LAMP, Node, camera};
use crate::support::camera::{Camera, Scene};
use crate::support::{Signal, ffmpeg, matching, poll};

const HOSTILE: &str = r#"<img src=x onerror="window.hit=1"></h1>&amp;'/../?#%2F${x}"#;
const NOTHING_OVERFLOWS: &str = "document.documentElement.scrollWidth <= innerWidth";

fn network_camera(camera: &Camera, more: &str) -> Node {
    Node::start(&format!("[[camera]]\nname = 'gate'\nsource = '{}'\n{more}", camera.url()))
}

#[test]
fn a_camera_that_goes_offline_loses_its_picture_until_it_returns() {
    let mut camera = Camera::start();
    let node = network_camera(&camera, "");
    let pages = [Page::open(&node.url("")), Page::open(&node.url("#/camera?name=gate"))];
    let all_live = || {
        for page in &pages {
            page.wait_for(".picture img");
            page.wait_for_text(" fps");
        }
    };
    all_live();

    camera.kill();
    node.process.wait_for(1, json!({ "state": "offline" }));
    for page in &pages {
        page.wait_for_text("Offline: ");
        page.wait_for(".absence .detail");
        page.wait_until_hidden(".picture img");
    }
    camera.restart();
    all_live();
}

#[test]
fn a_node_that_falls_silent_leaves_no_still_picture() {
    let node = Node::start(&camera("gate", ""));
    let page = Page::open(&node.url(""));
    page.wait_for(".picture img");
    node.process.signal(Signal::STOP);
    page.wait_until_hidden(".picture img");
    node.process.signal(Signal::KILL);
    page.wait_for_text("No connection to tilewatch");
}

#[test]
fn a_source_that_has_run_out_says_so_while_others_go_on() {
    let short = camera("short", "").replace("pattern=white", "num-buffers=3");
    let node = Node::start(&format!("{short}{}", camera("gate", "")));
    Page::open(&node.url("")).wait_for_text("1 online · 1 ended");
}

#[test]
fn hostile_names_are_text_in_every_view() {
    let written = HOSTILE.replace('$', "$$");
    let (key, quoted) = (json!(HOSTILE), json!(written));
    let rule = LAMP.replace("'lamp'", &quoted.to_string());
    let more = format!("{rule}zone = {quoted}\n[camera.zones]\n{key} = [[0, 0], [0.4, 0], [0, 1]]");
    let node = Node::start(&format!("node = {quoted}\n{}{JOURNAL}", camera(&written, &more)));
    let page = Page::open(&node.url(""));
    page.resize(360, 700);
    let is_text = |selectors: &[&str]| {
        for selector in selectors {
            page.wait(&format!("document.querySelector('{selector}').textContent === {key}"));
        }
        assert_eq!(page.eval("!window.hit && !document.querySelector('[onerror]')"), true);
        assert_eq!(page.eval(NOTHING_OVERFLOWS), true, "beside {selectors:?}");
    };
    is_text(&["#node", ".camera-card h2", ".camera-card .chip"]);
    page.click_at(page.point(".camera-card", [0.5, 0.5]));
    page.wait_for(".picture img");
    is_text(&["h1", ".gauge h3", ".shape-label", ".events strong"]);
    page.click("Edit");
    is_text(&[".sketch .shape-label", ".editor h3"]);
    page.click("Cancel");
    page.click("Show all");
    is_text(&[".lane-name", ".filters option:checked"]);
    page.click_at(page.point(".events button", [0.5, 0.5]));
    page.wait("document.querySelector('dialog img').naturalWidth > 0");
    is_text(&["dialog dl > :nth-child(3) dd"]);
}

#[test]
fn thirty_two_cameras_fit_a_phone_and_only_those_in_view_are_fetched() {
    let cameras = (1..=32).map(|number| camera(&format!("camera {number}"), "rule = []"));
    let node = Node::start(&String::from_iter(cameras).replace("10/1", "2/1"));
    let page = Page::open("about:blank");
    page.resize(360, 700);
    page.go(&node.url(""));
    page.wait_for_text("32 online");
    page.wait_for(".camera-card:first-child .picture img");
    assert_eq!(page.eval(NOTHING_OVERFLOWS), true);
    assert_eq!(page.eval("document.querySelector('.camera-card:last-child img').src"), "");
    page.point(".camera-card:last-child", [0.5, 0.5]);
    page.wait_for(".camera-card:last-child .picture img");
}

#[test]
fn the_heat_map_covers_the_counted_tiles_and_each_rule_has_a_plot() {
    let node = Node::start(&camera("gate", LAMP));
    let page = Page::open(&node.url("#/camera?name=gate"));
    let is_tinted = |x: f64| {
        format!(
            "((it) => it.getContext('2d').getImageData(it.width * {x}, it.height * 0.3, 1, 1).data[3] > 0)
             (document.querySelector('canvas'))"
        )
    };
    page.wait(&is_tinted(0.25));
    assert_eq!(page.eval(&is_tinted(0.75)), false);
    page.wait_for_text("above 25\u{202f}%");
    page.wait_for_text("50\u{202f}% to 50\u{202f}%");
    page.wait("document.querySelector('.plot .band').getBBox().width > 0");

    let resources = "performance.getEntriesByType('resource').map((it) => new URL(it.name).host)";
    assert_eq!(page.eval(&format!("[...new Set({resources})]")), json!([node.host]));
}

#[test]
fn a_thermal_picture_has_a_scale_and_shows_degrees_under_the_pointer() {
    let thermal = "thermal = { scale = 0.001, offset = 10 }\nrule = []";
    let source = "videotestsrc is-live=true pattern=bar \
        ! video/x-raw,format=GRAY16_LE,width=160,height=120,framerate=5/1";
    let node = Node::start(&format!("[[camera]]\nname = 'oven'\nsource = '{source}'\n{thermal}"));
    let page = Page::open(&node.url("#/camera?name=oven"));
    page.wait_for(".picture img");
    let degrees = [0.05, 0.75].map(|x| {
        let counts =
            node.wait(&format!("/api/pixel?camera=oven&x={x}&y=0.5"), |it| it["value"].as_f64());
        let text = format!("{}\u{202f}°C", (counts / 100.0 + 100.0).round() / 10.0);
        page.hover(page.point(".surface", [x, 0.5]));
        page.wait(&format!("document.querySelector('.probe').textContent === '{text}'"));
        text
    });
    assert_ne!(degrees[0], degrees[1]);
    let scale = page.eval("document.querySelector('.scale').textContent");
    assert_eq!(scale, format!("{}{}", degrees[1], degrees[0]));
}

#[test]
fn the_button_accepts_a_moved_view() {
    let mut camera = Camera::start();
    let node = network_camera(&camera, "rule = []\nhealth = ['moved']");
    let page = Page::open(&node.url("#/camera?name=gate"));
    node.process.wait_for_log("the new reference");
    camera.show(Scene::Turned);
    node.process.wait_for(1, json!({ "kind": "moved", "state": "start" }));
    page.wait_for("summary .chip.firing");
    // The banner moves the button when it comes.
    page.wait_for_text("Events may be missed");
    page.click("Accept this view");
    node.process.wait_for(1, json!({ "kind": "moved", "reason": "accepted" }));
    page.wait_for("summary .chip.good");
}

#[test]
fn the_page_asks_before_it_accepts_a_covered_view() {
    let mut camera = Camera::start();
    let node = network_camera(&camera, "rule = []\nhealth = ['covered']");
    let page = Page::open(&node.url("#/camera?name=gate"));
    node.process.wait_for_log("the new reference");
    camera.show(Scene::Black);
    page.wait_for("summary .chip.firing");
    // The banner moves the button when it comes.
    page.wait_for_text("Camera gate is covered.");
    page.click("Accept this view");
    page.click("Keep the old view");
    page.click("Accept this view");
    assert_eq!(matching(&node.process.records(), &json!({ "reason": "view_accepted" })), [""; 0]);
    page.click("Accept anyway");
    node.process.wait_for(1, json!({ "kind": "covered", "reason": "accepted" }));
}

#[test]
fn the_pointer_tells_why_a_tile_counts() {
    let mut camera = Camera::start();
    let node = network_camera(&camera, "health = false");
    let page = Page::open(&node.url("#/camera?name=gate"));
    page.wait_for(".ignored span");
    camera.show(Scene::Visit);
    page.eval(
        "document.querySelector('.surface').dispatchEvent(new KeyboardEvent('keydown', { key: 'ArrowDown' }))",
    );
    let label = || page.eval("document.querySelector('.probe output').textContent");
    poll(|| label().as_str()?.contains("counts: something").then_some(())).unwrap();
}

#[test]
fn the_timeline_filters_events_and_shows_their_snapshots_and_clips() {
    let footage = TempDir::new().unwrap();
    let video = footage.path().join("yard.mp4").display().to_string();
    let flash = "color=black:s=160x120:r=5:d=240,drawbox=c=white:t=fill:enable='between(t,1,2)'";
    ffmpeg(["-f", "lavfi", "-i", flash, "-g", "5", "-preset", "ultrafast", &video]);
    let rule = LAMP.replace("'lamp'", "'flash'");
    let yard =
        format!("[[camera]]\nname = 'yard'\nsource = '{video}'\nlive = true\nhealth = false\n");
    let clips = "clip_after = '1s'";
    let node =
        Node::start(&format!("{}{yard}{rule}release = 0\n{JOURNAL}{clips}", camera("gate", LAMP)));
    let page = Page::open(&node.url("#/events"));
    let lists = |rules: &str| {
        let listed = "[...document.querySelectorAll('.events strong')].map((it) => it.textContent)";
        page.wait(&format!("{listed}.sort().join() === '{rules}'"));
    };
    lists("flash,lamp");
    page.choose("Rule", "lamp");
    lists("lamp");
    page.choose("Camera", "yard");
    page.wait_for_text("No events match.");
    page.go(&node.url("#/events?hours=custom&to=2001-01-01T00:00"));
    page.wait("document.querySelector('input').checkVisibility()");
    page.wait_for_text("No events match.");
    page.choose("Time", "Last hour");
    page.choose("Camera", "yard");
    lists("flash");

    let end = node.process.wait_for(1, json!({ "camera": "yard", "state": "end" }));
    let clip = format!("/files/{}", end["clip"].as_str().unwrap());
    poll(|| node.get(&clip).text().contains("mdat").then_some(())).unwrap();
    page.wait("!document.querySelector('.events .chip')");
    page.click_at(page.point(".events button", [0.5, 0.5]));
    page.wait("document.querySelector('dialog img').naturalWidth > 0");
    page.click("Play clip");
    page.wait(
        "((it) => it.videoWidth === 160 && it.currentTime > 0)(document.querySelector('video'))",
    );
}
