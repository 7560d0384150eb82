//! Alerts, against mocks of the services and with real commands. `tests/long/ntfy` has a real server.

use std::fs;

use serde_json::{Value, json};

use crate::rig::{Endpoint, Request, Site, blinker, events, wait_until};
use crate::support::{self, Finished, Running};

const JPEG: &[u8] = &[0xff, 0xd8, 0xff];
/// It logs each run, and keeps the last one's input, variables and picture.
const RELAY: &str = r#"[[alert]]
    on = ["start", "end"]
    command = ["sh", "-c", 'cat >input; env >variables; cp "$TILEWATCH_SNAPSHOT" picture; echo $TILEWATCH_STATE $TILEWATCH_REASON >>runs']"#;

fn alert(service: &str, endpoint: &Endpoint) -> String {
    let path =
        if service == "telegram" { "/bot12:s3cret-token?chat_id=-42" } else { "/s3cret-topic" };
    format!("[[alert]]\n{service} = '{}'\n", endpoint.url.replace("/hook", path))
}

#[track_caller]
fn nth_request(endpoint: &Endpoint, index: usize) -> Request {
    wait_until("a request", || endpoint.requests().len() > index);
    endpoint.requests().remove(index)
}

/// The content of one part of a `multipart/form-data` body.
fn part<'a>(request: &'a Request, name: &str) -> &'a [u8] {
    let (_, boundary) = request.headers["content-type"].split_once("boundary=").unwrap();
    let find = |bytes: &[u8], text: &str| memchr::memmem::find(bytes, text.as_bytes()).unwrap();
    assert!(request.bytes.ends_with(format!("\r\n--{boundary}--\r\n").as_bytes()));
    let rest = &request.bytes[find(&request.bytes, &format!("form-data; name=\"{name}\""))..];
    &rest[find(rest, "\r\n\r\n") + 4..find(rest, &format!("\r\n--{boundary}"))]
}

fn send_test(site: &Site, parts: &[&str]) -> Finished {
    site.configure(parts);
    let mut command = support::tilewatch(["alert"]);
    Running::start(command.arg(site.path("node.toml")).env("NO_PROXY", "*")).finish()
}

#[track_caller]
fn await_memory(site: &Site, text: &str) {
    let query = "SELECT count(*) FROM memories WHERE instr(json, ?)";
    wait_until(text, || site.database().query_row(query, [text], |row| row.get(0)) == Ok(1));
}

#[track_caller]
fn await_runs(site: &Site, expected: &str) {
    let runs = || fs::read_to_string(site.path("runs")).unwrap_or_default();
    wait_until(expected, || runs().len() >= expected.len());
    assert_eq!(runs(), expected);
}

#[test]
fn each_service_gets_words_a_link_and_the_picture_without_a_journal_and_beside_a_dead_one() {
    let [ntfy, telegram, slack, discord] = [200; 4].map(|it| Endpoint::answering(&[it]));
    let (site, dead) = (Site::new(), Endpoint::answering(&[Endpoint::SILENCE]));
    let services =
        [("ntfy", &ntfy), ("telegram", &telegram), ("slack", &slack), ("discord", &discord)];
    let alerts = services.map(|(service, endpoint)| alert(service, endpoint)).concat();
    let page = "[http]\nlisten = 0\npublic_url = 'https://barn.example'";
    let node =
        site.start(&[&site.camera("gate"), page, &alert("ntfy", &dead), "timeout = 300", &alerts]);
    assert_eq!(site.switch(&node, true)["snapshot"], Value::Null);
    let [ntfy, telegram, slack, discord] = services.map(|(_, endpoint)| nth_request(endpoint, 0));

    assert_eq!((&*ntfy.line, &*ntfy.headers["title"]), ("POST /s3cret-topic HTTP/1.1", "barn"));
    assert!(
        ntfy.bytes.starts_with(JPEG)
            && ntfy.headers["click"].starts_with("https://barn.example/#/events?id=")
    );
    assert_eq!(telegram.line, "POST /bot12:s3cret-token/sendPhoto HTTP/1.1");
    assert_eq!(
        (part(&telegram, "chat_id"), part(&telegram, "photo")),
        (&b"-42"[..], &ntfy.bytes[..])
    );
    assert_eq!(
        (&*discord.line, part(&discord, "files[0]")),
        ("POST /s3cret-topic?wait=true HTTP/1.1", &ntfy.bytes[..])
    );
    let payload: Value = serde_json::from_slice(part(&discord, "payload_json")).unwrap();
    assert_eq!(
        (&payload["allowed_mentions"], &slack.body["mrkdwn"]),
        (&json!({ "parse": [] }), &json!(false))
    );
    let caption = str::from_utf8(part(&telegram, "caption")).ok();
    for text in
        [caption, payload["content"].as_str(), slack.body["text"].as_str()].map(Option::unwrap)
    {
        assert!(
            text.starts_with("lamp at gate in door, ") && text.contains(&ntfy.headers["click"]),
            "{text}"
        );
    }
    let finished = node.terminate().succeeded();
    assert!(finished.stderr.contains("given up at exit"), "{}", finished.stderr);
    assert!(!format!("{finished:?}").contains("s3cret"), "{finished:?}");
}

#[test]
fn waiting_messages_outlast_a_restart_as_one_summary_and_so_does_the_cooldown() {
    let (site, slack) = (Site::new(), Endpoint::answering(&[503]));
    let (camera, alert) = (site.camera("gate"), alert("slack", &slack));
    let config = [&*camera, Site::JOURNAL, &alert, "cooldown = '1ms'"];
    let node = site.start(&config);
    (0..5).for_each(|_| _ = site.flash(&node));
    wait_until("a summary", || {
        slack.requests().iter().any(|it| it.body.to_string().contains("5 times"))
    });
    node.terminate().succeeded();

    slack.answer(&[200]);
    let node = site.start(&[&camera, Site::JOURNAL, &alert, "cooldown = '1h'"]);
    site.flash(&node);
    wait_until("the summary", || !slack.accepted().is_empty());
    await_memory(&site, r#""held_back":1"#);
    site.reload(&node, &config);
    site.flash(&node);
    wait_until("the next message", || slack.accepted().len() > 1);
    let texts = Vec::from_iter(slack.accepted().iter().map(|it| it["text"].to_string()));
    assert!(
        texts[0].contains("lamp at gate in door, 5 times")
            && texts[1].contains("1 more was held back"),
        "{texts:?}"
    );
}

#[test]
fn a_command_gets_the_record_and_no_secret_and_its_end_at_exit_after_a_crash_and_at_its_removal() {
    let site = Site::new();
    let camera = site.camera("gate; $(touch x)");
    let config = [&*camera, Site::JOURNAL, RELAY];
    let node = Running::start(site.configure(&[&camera, RELAY]).env("GATE_PASSWORD", "s3cret"));
    let start = site.switch(&node, true);
    await_runs(&site, "start\n");
    let read = |name| fs::read(site.path(name)).unwrap();
    let variables = String::from_utf8(read("variables")).unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&read("input")).unwrap(), start);
    assert!(
        variables.contains("TILEWATCH_CAMERA=gate; $(touch x)\n") && !variables.contains("s3cret")
    );
    assert!(read("picture").starts_with(JPEG));
    node.terminate().succeeded();
    await_runs(&site, "start\nend shutdown\n");

    fs::remove_file(site.path("runs")).unwrap();
    let node = site.start(&config);
    await_runs(&site, "start\n");
    await_memory(&site, "OwesEnd");
    drop(node);
    let node = site.start(&config);
    await_runs(&site, "start\nend crash\nstart\n");
    site.reload(&node, &config[..2]);
    await_runs(&site, "start\nend crash\nstart\nend reconfigured\n");
}

#[test]
fn a_slow_end_outlives_the_node_and_is_run_again_at_the_next_start() {
    let site = Site::new();
    let wait = "while [ -e slow ]; do sleep 0.05; done; echo off >&2; cat >input";
    let (camera, relay) = (site.camera("gate"), RELAY.replace("cat >input", wait));
    let config = [&*camera, Site::JOURNAL, &relay];
    let node = site.start(&config);
    site.switch(&node, true);
    await_runs(&site, "start\n");
    fs::write(site.path("slow"), "").unwrap();
    node.terminate().succeeded();
    fs::remove_file(site.path("slow")).unwrap();
    await_runs(&site, "start\nend shutdown\n");

    site.light(false);
    let _node = site.start(&config);
    await_runs(&site, "start\nend shutdown\nend shutdown\n");
}

#[test]
fn a_start_that_an_earlier_run_left_in_the_journal_is_not_run() {
    let site = Site::new();
    let camera = site.camera("gate");
    site.start(&[&camera, Site::JOURNAL, RELAY]).terminate().succeeded();
    let node = site.start(&[&camera, Site::JOURNAL]);
    site.flash(&node);
    node.terminate().succeeded();

    let node = site.start(&[&camera, Site::JOURNAL, RELAY]);
    node.wait_for_log("too old to act on");
    site.switch(&node, true);
    await_runs(&site, "start\n");
    node.terminate().succeeded();
    await_runs(&site, "start\nend shutdown\n");
}

#[test]
fn a_camera_that_stays_offline_is_told_and_so_is_its_return() {
    let (site, ntfy) = (Site::new(), Endpoint::answering(&[200]));
    let node = site.start(&[&site.camera("gate"), &alert("ntfy", &ntfy), "offline_after = 0"]);
    site.unplug();
    assert!(nth_request(&ntfy, 0).bytes.starts_with(b"Camera gate is offline, since "));
    site.light(false);
    assert!(nth_request(&ntfy, 1).bytes.starts_with(b"Camera gate is back online, "));
    node.terminate().succeeded();
}

#[test]
fn telegrams_pause_is_kept_and_a_refused_picture_does_not_cost_the_words() {
    let (site, telegram) = (Site::new(), Endpoint::answering(&[400, 429, 400, 200]));
    telegram
        .say(r#"{"ok":false,"description":"Too Many Requests","parameters":{"retry_after":2}}"#);
    let node = site.start(&[&site.camera("gate"), &alert("telegram", &telegram)]);
    site.switch(&node, true);
    let [limited, again, sent] = [1, 2, 3].map(|index| nth_request(&telegram, index));
    assert!((again.at - limited.at).as_secs() >= 2);
    assert!(sent.line.contains("/sendMessage ") && sent.body["chat_id"] == "-42", "{sent:?}");
}

#[test]
fn the_test_message_says_why_it_failed() {
    let (site, [good, bad]) = (Site::new(), [200, 400].map(|it| Endpoint::answering(&[it])));
    bad.say(r#"{"ok":false,"description":"Bad Request: chat not found for 12:s3cret-token"}"#);
    let commands = "[[alert]]\ncommand = ['sh', '-c', 'echo stuck >&2; exit 3']\n\
        [[alert]]\ncommand = ['sleep', '100']\ntimeout = 0.1\n[[alert]]\ncommand = ['./absent']";
    let slow = alert("slack", &Endpoint::answering(&[Endpoint::SILENCE])) + "timeout = 0.1";
    let finished =
        send_test(&site, &[&alert("ntfy", &good), &alert("telegram", &bad), &slow, commands]);
    assert!(finished.status == Some(1) && !finished.stderr.contains("s3cret"), "{finished:?}");
    for cause in [
        "alert ntfy: sent to ntfy at 127.0.0.1",
        "400 Bad Request: Bad Request: chat not found",
        "does not answer within 100ms",
        "sh failed with exit status: 3: stuck",
        "killed at its timeout of 100ms",
        "absent cannot be started: No such file",
    ] {
        assert!(finished.stderr.contains(cause), "{cause}: {}", finished.stderr);
    }
    assert!(nth_request(&good, 0).bytes.starts_with(JPEG));
    assert_eq!(send_test(&site, &["node = 'barn'"]).status, Some(2));
}

#[test]
fn a_webhook_with_filters_gets_only_what_they_name() {
    let (site, endpoint) = (Site::new(), Endpoint::answering(&[200]));
    let cameras = blinker("gate", 10, Some(4)) + &blinker("yard", 10, Some(4));
    let config = [&*cameras, &endpoint.config("pager"), "cameras = ['Yard']\nkinds = 'range'"];
    let finished = Running::start(&mut site.configure(&config)).finish().succeeded();
    let expected = events(&finished.matching(json!({ "camera": "yard" })));
    assert_eq!((endpoint.accepted(), expected.len()), (expected.clone(), 4));
}

#[test]
fn cameras_are_disarmed_from_the_command_line_and_a_timer_outlasts_a_restart() {
    let site = Site::new();
    let http = format!("[http]\nlisten = {}\ntoken = 's3cret'", support::free_port());
    let cameras = site.camera("gate") + &site.camera("yard");
    let node = site.start(&[&cameras, Site::JOURNAL, &http]);
    let config = site.path("node.toml");
    let ask =
        |verb, rest: &[&str]| support::run([verb, config.to_str().unwrap()].iter().chain(rest));
    assert_eq!(ask("disarm", &[]).succeeded().stderr, "disarmed: gate, yard\n");
    let typo = ask("arm", &["gaet"]);
    assert!(typo.status == Some(2) && typo.stderr.contains("did you mean `gate`?"), "{typo:?}");
    assert!(
        ask("disarm", &["gate", "--for", "3s"]).succeeded().stderr.starts_with("disarmed until 2")
    );
    node.terminate().succeeded();
    assert!(ask("arm", &[]).stderr.contains("is it running?"));

    site.light(true);
    let node = site.start(&[&cameras, Site::JOURNAL, &http]);
    node.wait_for(1, json!({ "camera": "gate", "state": "start" }));
    assert!(node.terminate().matching(json!({ "camera": "yard", "type": "event" })).is_empty());
}
