//! The API as a script uses it.

use std::io::{BufRead, BufReader};
use std::net::TcpStream;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::node::{HALVES, JOURNAL, LAMP, Node, camera};
use crate::support::{free_port, matching, poll, run};

/// The records of a stream, once the server has begun to answer.
fn records(stream: TcpStream) -> impl Iterator<Item = Value> {
    let mut lines = BufReader::new(stream).lines().map(Result::unwrap);
    assert!(lines.next().unwrap().contains("200"));
    let body = lines.skip_while(|line| !line.is_empty()).skip(1);
    body.map(|line| serde_json::from_str(&line).unwrap())
}

#[test]
fn the_stream_carries_the_records_of_standard_output_and_can_be_filtered() {
    let quiet = LAMP.replace("0.25", "0.75");
    let node =
        Node::start(&format!("tiles = true\n{}{}", camera("a", &quiet), camera("b", &quiet)));
    let mut stream = records(node.send("GET /api/records?camera=b&type=event", &[], ""));
    node.edit_config("0.75", "0.25");
    node.reload();
    let printed = node.process.wait_for(1, json!({ "type": "event", "camera": "b" }));
    assert_eq!(stream.find(|record| record["type"] != "heartbeat"), Some(printed));
}

#[test]
fn a_client_that_stops_reading_misses_records_and_holds_nothing_up() {
    let rules = (0..40).map(|number| LAMP.replace("lamp", &format!("lamp {number}")));
    let camera = camera("gate", &format!("tile = 4\n{}", String::from_iter(rules)));
    let node = Node::start(&format!("tiles = true\n{}", camera.replace("10/1", "25/1")));
    let analysed = || {
        let metrics = node.get("/metrics").text();
        let line = metrics.lines().find(|line| line.starts_with("tilewatch_frames_total"));
        line.map_or(0.0, |line| line.rsplit(' ').next().unwrap().parse().unwrap())
    };
    let stalled = node.send("GET /api/records", &[], "");
    stalled.peek(&mut [0]).unwrap();
    // 4000 records are far more than the queue and the sockets' buffers hold.
    let enough = analysed() + 100.0;
    poll(|| (analysed() > enough).then_some(())).expect("analysis goes on");
    let mut lines = BufReader::new(stalled).lines().map(Result::unwrap).take(4_000);
    assert!(lines.any(|line| line.contains(r#""reason":"records_missed""#)));
}

#[test]
fn a_frame_has_the_picture_and_the_numbers_behind_it() {
    let node = Node::start(&camera("gate", LAMP));
    let frame =
        node.wait("/api/frames?camera=gate&analysis=true", |it| it["frames"].get(0).cloned());
    let jpeg = BASE64_STANDARD.decode(frame["jpeg"].as_str().unwrap()).unwrap();
    assert!(jpeg.starts_with(&[0xff, 0xd8]));
    let reading = &frame["analysis"]["readings"][0];
    assert_eq!((&reading["rule"], &reading["value"]), (&json!("lamp"), &json!(0.5)));
    assert_eq!(
        reading["counts"].as_array().unwrap()[..10],
        [256, 256, 256, 256, 256, 0, 0, 0, 0, 0]
    );

    let pixel =
        |x: f64| node.wait(&format!("/api/pixel?camera=gate&x={x}&y=1"), |it| it["value"].as_u64());
    assert_eq!((pixel(0.0), pixel(1.0)), (255, 0));
    let point =
        node.wait("/api/history?camera=gate", |it| it["rules"][0]["points"].get(0).cloned());
    assert_eq!((&point[1], &point[2]), (&json!(0.5), &json!(0.5)));
}

#[test]
fn events_are_filtered_and_paged_alike_with_and_without_a_journal() {
    for journal in ["", JOURNAL] {
        let rules = format!("{LAMP}{}", LAMP.replace("'lamp'", "'glare'"));
        let node = Node::start(&format!("{}{}{journal}", camera("a", &rules), camera("b", LAMP)));
        let all = node
            .wait("/api/events", |it| it["events"].as_array().filter(|it| it.len() == 3).cloned());
        let found = |query: &str| node.get(&format!("/api/events?{query}")).json();
        let count = |query: &str| found(query)["events"].as_array().unwrap().len();
        assert_eq!(
            [count("camera=a"), count("rule=lamp"), count("camera=b&rule=glare")],
            [2, 2, 0]
        );
        assert_eq!([count("since=2000-01-01T00:00Z"), count("until=2000-01-01T00:00Z")], [3, 0]);

        let first = found("limit=2");
        assert_eq!(first["events"], json!(all[..2]));
        assert_eq!(
            found(&format!("before={}", first["next"])),
            json!({ "events": all[2..], "next": null })
        );
    }
}

#[test]
fn a_bad_request_gets_a_status_and_its_cause() {
    let node = Node::start(&camera("gate", ""));
    for (path, status, cause) in [
        ("/api/frames?camera=pond", 404, "no camera \"pond\""),
        ("/api/frames?camera=gate&fps=NaN", 400, "`fps`"),
        ("/api/pixel?camera=gate&x=2&y=0", 400, "from 0 to 1"),
        ("/api/events?since=yesterday", 400, "`since`"),
        ("/api/events?limit=0", 400, "`limit`"),
        ("/api/rules", 400, "`camera`"),
        ("/api/trial", 405, "another method"),
        ("/api/nothing", 404, "no such route"),
    ] {
        let answer = node.get(path);
        assert_eq!(answer.status, status, "{path}");
        assert!(answer.json()["error"].as_str().unwrap().contains(cause), "{}", answer.text());
    }
}

#[test]
fn health_is_503_while_a_camera_is_offline() {
    let source = format!("rtsp://127.0.0.1:{}/none", free_port());
    let node = Node::start(&format!("[[camera]]\nname = 'gate'\nsource = '{source}'"));
    node.process.wait_for(1, json!({ "state": "offline" }));
    let answer = node.get("/healthz");
    assert_eq!(answer.status, 503);
    assert!(answer.text().contains("gate"));
}

#[test]
fn a_port_in_use_is_an_error_at_the_start_and_keeps_the_old_address_on_a_reload() {
    let other = Node::start("");
    let refused = run(["run", HALVES, "--http", &other.host]);
    assert_eq!(refused.status, Some(1));
    assert!(refused.stderr.contains(&format!("cannot listen on {}", other.host)));

    let mut node = Node::start(&camera("gate", ""));
    node.edit_config("127.0.0.1:0", &other.host);
    node.reload();
    node.find_address(2);
    let cameras = node.get("/api/status").json()["cameras"].take();
    assert_eq!(matching(cameras.as_array().unwrap(), &json!({ "name": "gate" })).len(), 1);
}
