//! What the page says of events, rules and evidence is so.

use std::fs;

use serde_json::json;
use tempfile::TempDir;

use crate::browser::Page;
use crate::node::{JOURNAL, LAMP, Node, camera};
use crate::support::{Signal, ffmpeg};

#[test]
fn play_starts_at_the_event_and_evidence_that_cannot_be_shown_says_why() {
    let footage = TempDir::new().unwrap();
    let video = footage.path().join("yard.mp4").display().to_string();
    let flashes = "color=black:s=160x120:r=5:d=40,drawbox=c=white:t=fill:enable='between(t,10,11)+between(t,18,21)'";
    ffmpeg(["-f", "lavfi", "-i", flashes, "-g", "10", "-preset", "ultrafast", &video]);
    let yard = format!("[[camera]]\nname = 'yard'\nsource = '{video}'\nhealth = false\n{LAMP}");
    let node = Node::start(&format!("{yard}{}{JOURNAL}clips = true", camera("gate", "rule = []")));
    let [first, second] =
        [1, 2].map(|count| node.process.wait_for(count, json!({ "state": "start" })));
    assert_eq!(first["clip"], second["clip"]);
    node.wait("/api/status", |it| (it["cameras"][0]["state"] == "ended").then_some(()));

    let page = Page::open(&node.url("#/events"));
    page.wait("document.querySelectorAll('.events button').length === 2");
    page.eval(
        "addEventListener('playing', (it) => (window.began ??= it.target.currentTime), true)",
    );
    page.click_at(page.point(".events button", [0.5, 0.5]));
    page.click("Play clip");
    let early =
        second["clip_offset"].as_f64().unwrap() - page.wait("window.began").as_f64().unwrap();
    assert!(second["clip_offset"].as_f64() > Some(12.0) && early.abs() < 1.0, "{early}");

    let file = |key: &str| node.folder.path().join("journal").join(second[key].as_str().unwrap());
    ffmpeg([
        "-i",
        &video,
        "-t",
        "20",
        "-c:v",
        "mjpeg",
        "-f",
        "mov",
        &video.replace("yard", "other"),
    ]);
    fs::copy(video.replace("yard", "other"), file("clip")).unwrap();
    // This page has the clip in its memory.
    let page = Page::open(&node.url("#/events"));
    page.click_at(page.point(".events button", [0.5, 0.5]));
    page.click("Play clip");
    page.wait_for_text("cannot play the clip's codec");
    ["clip", "snapshot"].map(file).iter().for_each(|it| fs::remove_file(it).unwrap());
    page.click("Play clip");
    page.wait_for_text("The clip is gone.");
    page.call("Page.reload", json!({}));
    page.wait_for_text("Snapshot gone");
}

#[test]
fn an_open_event_is_current_and_a_hot_spot_and_an_inactive_rule_are_marked() {
    let footage = TempDir::new().unwrap();
    let video = footage.path().join("oven.mkv").display().to_string();
    let scene = "color=black:s=64x48:r=5:d=150,format=gray,geq='if(eq(X,48)*eq(Y,12),if(lt(T,1),150,250),20)'";
    ffmpeg(["-f", "lavfi", "-i", scene, "-c:v", "ffv1", &video]);
    let rules =
        "rule = [{ name = 'hot', kind = 'level', statistic = 'max', above = 100, hold = 0 },
        { name = 'red', kind = 'range', hue = '340..20' }]";
    let node = Node::start(&format!(
        "[[camera]]\nname = 'oven'\nsource = '{video}'\nlive = true\nhealth = false\n{rules}"
    ));
    let start = node.process.wait_for(1, json!({ "state": "start" }));
    let now = node.wait("/api/status", |it| {
        Some(it["cameras"][0]["events"][0]["now"].clone())
            .filter(|it| it["seconds"].as_f64() > Some(1.5))
    });
    assert!(now["peak"].as_f64() > start["peak"].as_f64(), "{now}");

    let page = Page::open(&node.url(""));
    page.wait_for_text("Inactive: red");
    page.go(&node.url("#/camera?name=oven"));
    page.wait_for("[data-rule=red] .chip.inactive");
    page.wait("((it) => it.left.startsWith('75.') && it.top.startsWith('26.'))(document.querySelector('.spot').style)");
    page.wait_for_text(&format!("Peak {}", now["peak"].as_f64().unwrap()));
    page.click_at(page.point(".events button", [0.5, 0.5]));
    page.wait_for_text("Still open, ");
    node.ask("POST /api/disarm", &[], "");
    page.wait("document.querySelector('dialog').innerText.includes('Disarmed')");
}

#[test]
fn a_span_of_time_has_the_events_that_were_open_in_it() {
    for journal in ["", JOURNAL] {
        let node = Node::start(&(camera("gate", LAMP) + journal));
        let count = |query: &str| {
            node.get(&format!("/api/events?{query}")).json()["events"].as_array().unwrap().len()
        };
        node.wait("/api/status", |it| {
            (it["cameras"][0]["events"][0]["now"]["seconds"].as_f64()? > 0.0).then_some(())
        });
        node.wait("/api/events", |it| it["events"][0].as_object().map(drop));
        let during = format!("since={}", jiff::Timestamp::now());
        assert_eq!([count(&during), count(&format!("{during}&spanning=true"))], [0, 1]);
        node.wait("/api/status", |it| {
            (it["cameras"][0]["events"][0]["now"]["seconds"].as_f64()? > 0.3).then_some(())
        });
        node.ask("POST /api/disarm", &[], "");
        node.wait("/api/events", |it| it["events"][0]["end"].as_object().map(drop));
        let after = format!(
            "since={}&spanning=true",
            jiff::Timestamp::now() + jiff::SignedDuration::from_secs(1)
        );
        assert_eq!([count(&format!("{during}&spanning=true")), count(&after)], [1, 0]);
    }
}

#[test]
fn from_and_to_take_a_date_or_a_minute_and_thumbnails_return_after_an_outage() {
    let node = Node::start(&(camera("gate", LAMP) + JOURNAL));
    let time = node.process.wait_for(1, json!({ "state": "start" }))["time"].take();
    let page = Page::open("about:blank");
    page.call("Emulation.setTimezoneOverride", json!({ "timezoneId": "UTC" }));
    page.call("Network.enable", json!({}));
    page.call("Network.setBlockedURLs", json!({ "urls": ["*/files/*"] }));
    page.go(&node.url("#/events?hours=custom"));
    page.wait_for(".thumbnail .boxes");
    page.call("Network.setBlockedURLs", json!({ "urls": [] }));
    page.wait("document.querySelector('.thumbnail img').naturalWidth > 0");

    let time = time.as_str().unwrap();
    for to in [&time[..10], &time[..16]] {
        page.fill(".filters", "To", "2001-01-01");
        page.press("Enter");
        page.wait_for_text("No events match.");
        page.fill(".filters", "To", to);
        page.press("Enter");
        page.wait_for(".events button");
    }
}

#[test]
fn seven_windows_all_get_pictures_and_all_doubt_a_node_that_hangs() {
    let node = Node::start(&camera("gate", "rule = []").replace("10/1", "2/1"));
    let first = Page::open(&node.url(""));
    let others = Vec::from_iter((0..6).map(|_| first.open_beside(&node.url(""))));
    others.iter().chain([&first]).for_each(|page| page.wait_for("[data-live] img"));
    // The request's own limit is what used to end the wait, so it is put out of the way.
    first.eval("AbortSignal.timeout = () => new AbortController().signal");
    node.process.signal(Signal::STOP);
    first.wait_for_text("No connection to tilewatch");
    assert_eq!(first.eval("/online| fps/.test(document.body.innerText)"), false);
}

#[test]
fn a_crash_does_not_add_the_downtime_to_an_open_event() {
    let node = Node::start(&(camera("gate", LAMP) + JOURNAL));
    node.wait("/api/events", |it| it["events"].get(0).cloned());
    let Node { process, folder, .. } = node;
    drop(process);
    let killed = jiff::Timestamp::now();
    let path = folder.path().join("node.toml").display().to_string();
    let end = Node::run(folder, &[&path]).process.wait_for(1, json!({ "reason": "crash" }));
    assert!(end["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap() <= killed, "{end}");
}
