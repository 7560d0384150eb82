//! The policy on a clock of its own, the words, the requests and the config's errors.

use std::path::Path;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Value, json};

use super::policy::{Policy, Present};
use super::request::Request;
use super::settings::{AlertSettings, Destination};
use super::wording::{self, Text};
use crate::model::record::{EndReason, Event, Record};
use crate::sinks::SinkSettings;

const NTFY: &str = "ntfy = 'http://127.0.0.1/barn'";
const RELAY: &str = "command = ['relay']\non = ['start', 'end']";
const HOUR: u64 = 3600;
const CAMERAS: &str = "[http]\npublic_url = 'https://barn.example/watch'\n\
    [[camera]]\nname = 'gate'\nsource = 'a.mp4'\n[[camera]]\nname = 'yard'\nsource = 'b.mp4'";

fn read(keys: &str) -> Result<AlertSettings, String> {
    let text = format!("[[alert]]\n{keys}\n{CAMERAS}");
    let settings = crate::config::parse(&text, Path::new("a.toml")).map_err(|it| it.to_string())?;
    let [SinkSettings::Alert(alert)] = &settings.outputs.sinks[..] else { unreachable!() };
    Ok(alert.clone())
}

/// Seconds after 21:00 local time, on a Friday.
fn at(seconds: u64) -> SystemTime {
    let evening: Timestamp = "2027-01-01T21:00+01".parse().unwrap();
    SystemTime::try_from(evening).unwrap() + Duration::from_secs(seconds)
}

/// Every event is open, and every camera offline, or none is.
struct All(bool);

impl Present for All {
    fn is_open(&self, _: &Event) -> bool {
        self.0
    }

    fn is_offline(&self, _: &str) -> Option<bool> {
        Some(self.0)
    }
}

struct Alert(Policy);

impl Alert {
    fn new(keys: &[&str]) -> Self {
        let (settings, zone) = (read(&keys.join("\n")).unwrap(), TimeZone::posix("CET-1").unwrap());
        Self(Policy { settings, memory: Default::default(), zone })
    }

    /// `what` is a camera, a kind and a state. A camera's events of one kind share their id.
    fn record(what: &str, second: u64) -> Record {
        let [camera, kind, state] = Vec::from_iter(what.split(' '))[..] else { unreachable!() };
        let kind_of_record = if ["camera", "notice"].contains(&kind) { kind } else { "event" };
        let reason = if kind_of_record == "event" { Value::Null } else { state.into() };
        let record = json!({
            "type": kind_of_record, "camera": camera, "id": format!("{camera}:{kind}"),
            "time": humantime::format_rfc3339(at(second)).to_string(), "rule": kind, "kind": kind,
            "state": state, "frame": second, "pts": second, "value": 0.5, "threshold": 0.1,
            "peak": 0.5, "boxes": [], "reason": reason, "detail": "why",
        });
        serde_json::from_value(record).unwrap()
    }

    fn note(&mut self, what: &str, second: u64) -> &mut Self {
        self.0.note(&Self::record(what, second), at(second), false);
        self
    }

    fn tick(&mut self, second: u64) -> &mut Self {
        self.0.tick(at(second), &All(true));
        self
    }

    fn restart(&mut self) -> &mut Self {
        self.0.memory = serde_json::from_str(&json!(self.0.memory).to_string()).unwrap();
        self
    }

    fn told(&mut self) -> Vec<String> {
        let waiting = std::mem::take(&mut self.0.memory.waiting);
        waiting.iter().map(|message| wording::message(&self.0, message, "barn").body).collect()
    }
}

#[test]
fn the_cooldown_is_per_camera_and_rule_outlasts_a_restart_and_counts_what_it_held_back() {
    let mut alert = Alert::new(&[NTFY]);
    alert.note("gate motion start", 0).note("gate motion end", 5).note("gate motion start", 10);
    alert.note("yard motion start", 11).note("gate range start", 12);
    alert.restart().note("gate motion start", 59).note("gate motion start", 60);
    let expected = [
        "motion at gate, Fri 1 Jan 21:00:00",
        "motion at yard, Fri 1 Jan 21:00:11",
        "range at gate, Fri 1 Jan 21:00:12\nIt is 50.0%, and the limit is 10.0%.",
        "motion at gate, Fri 1 Jan 21:01:00\n2 more were held back since the last message.",
    ];
    assert_eq!(alert.told(), expected);
    // A clock that goes back silences nothing.
    assert_eq!(alert.note("gate motion start", 20).told().len(), 1);
}

#[test]
fn an_event_that_is_open_when_the_schedule_begins_is_told_and_its_end_whenever_it_comes() {
    let mut alert = Alert::new(&[RELAY, "during = '22:00-23:00'"]);
    alert.note("yard motion start", 0).note("yard motion end", 9).note("gate motion start", 10);
    assert!(alert.tick(HOUR - 1).told().is_empty());
    alert.0.tick(at(HOUR), &All(false));
    assert!(alert.told().is_empty(), "it was left open by an earlier run");
    assert_eq!(alert.tick(HOUR).tick(HOUR + 1).told(), ["motion at gate, Fri 1 Jan 21:00:10"]);
    let end = alert.restart().note("gate motion end", 3 * HOUR + 10).told();
    assert_eq!(end, ["motion ended at gate, Sat 2 Jan 00:00:10, after 3h"]);
}

#[test]
fn a_command_gets_no_stale_start_no_end_without_its_start_and_one_end_for_each_start() {
    let mut alert = Alert::new(&[RELAY]);
    assert!(alert.0.note(&Alert::record("gate motion start", 0), at(0), true));
    assert!(alert.note("gate motion end", 1).told().is_empty());
    alert.note("gate motion start", 2).note("gate motion end", 3).note("gate motion start", 4);
    alert.0.abandon(EndReason::Shutdown, at(5), |_| true);
    assert_eq!(alert.note("gate motion end", 6).told().len(), 4);
}

#[test]
fn a_scene_change_is_told_only_by_name() {
    for (keys, told) in [
        ("", 0),
        ("rules = 'motion'", 0),
        ("kinds = 'scene_change'", 1),
        ("rules = 'scene_change'", 1),
    ] {
        assert_eq!(
            Alert::new(&[NTFY, keys]).note("gate scene_change start", 0).told().len(),
            told,
            "{keys}"
        );
    }
}

#[test]
fn an_event_that_outlasts_the_cooldown_that_held_it_back_is_told_then() {
    let mut alert = Alert::new(&[NTFY, "on = ['start', 'end']"]);
    alert.note("gate motion start", 0).note("gate motion end", 1).note("gate motion start", 2);
    assert_eq!(alert.tick(30).restart().tick(59).told().len(), 2);
    assert_eq!(alert.tick(60).tick(200).told(), ["motion at gate, Fri 1 Jan 21:00:02"]);
    assert_eq!(alert.note("gate motion end", 201).told().len(), 1);
}

#[test]
fn ends_alone_have_the_cooldown() {
    let mut alert = Alert::new(&[NTFY, "on = 'end'"]);
    for second in [0, 10] {
        alert.note("gate motion start", second).note("gate motion end", second + 5);
    }
    assert_eq!(alert.told(), ["motion ended at gate, Fri 1 Jan 21:00:05, after 5s"]);
}

#[test]
fn a_long_outage_of_a_camera_and_its_return_are_told_once_a_day_whatever_the_schedule() {
    let mut alert = Alert::new(&[NTFY, "during = 'Mon'"]);
    alert.note("gate camera offline", 0).tick(599).note("gate camera online", 599);
    assert!(alert.note("gate camera offline", 700).tick(1299).told().is_empty());
    alert.tick(1300).restart().tick(1400).note("gate camera online", 1900);
    let expected = [
        "Camera gate is offline, since Fri 1 Jan 21:11:40\nwhy",
        "Camera gate is back online, Fri 1 Jan 21:31:40, after 20m",
    ];
    assert_eq!(alert.told(), expected);
    alert.note("gate camera offline", 2000).tick(3000).note("gate camera online", 3001);
    assert!(alert.note("gate camera offline", 4000).tick(24 * HOUR).told().is_empty());
    assert_eq!(alert.tick(25 * HOUR).told().len(), 1);
}

#[test]
fn trouble_follows_the_filters_and_reaches_a_command_only_by_its_kind() {
    for (keys, expected) in [
        (&[NTFY][..], 4),
        (&[NTFY, "cameras = 'yard'"], 0),
        (&[NTFY, "kinds = ['motion']"], 0),
        (&[NTFY, "kinds = ['health']"], 1),
        (&[NTFY, "rules = ['motion']"], 2),
        (&[RELAY], 0),
        (&[RELAY, "kinds = ['offline', 'Evidence_Lost']"], 2),
    ] {
        let mut alert = Alert::new(keys);
        for second in [0, 1] {
            alert.note("gate covered start", second).note("gate covered end", second);
            alert
                .note("gate notice rule_inactive", second)
                .note("gate notice evidence_lost", second);
            alert.note("gate notice reloaded", second).note("gate camera offline", second);
        }
        assert_eq!(alert.tick(HOUR).told().len(), expected, "{keys:?}");
    }
}

#[test]
fn an_outage_ends_in_one_summary_that_counts_everything() {
    let mut alert = Alert::new(&[NTFY]);
    alert.note("yard motion start", 0).note("gate motion start", 1);
    alert.0.condense(at(30), true);
    assert!(alert.0.memory.summary.is_none());
    for second in (60..=6060).step_by(30) {
        alert.note("gate motion start", second + 1).restart().0.condense(at(second + 1), true);
    }
    let summary = wording::summary(&alert.0, alert.0.memory.summary.as_ref().unwrap(), "barn");
    let expected = "Summary of 203 alerts that could not be sent in time:\n\
        motion at yard, Fri 1 Jan 21:00:00\n\
        motion at gate, 202 times from Fri 1 Jan 21:00:01 to Fri 1 Jan 22:41:01";
    assert_eq!((&*summary.body, alert.told().len()), (expected, 0));
}

#[test]
fn a_template_words_events_but_not_trouble_and_the_link_names_the_event() {
    let mut alert = Alert::new(&[
        NTFY,
        "message = '{{ label | upper }} at {{ camera }}{{ zone }}, {{ time }}'",
    ]);
    alert.note("gate motion start", 0).note("gate dark start", 1);
    let link = wording::message(&alert.0, &alert.0.memory.waiting[0], "barn").link;
    assert_eq!(link.unwrap(), "https://barn.example/watch/#/events?id=gate%3Amotion");
    assert_eq!(
        alert.told(),
        ["MOTION at gate, 21:00:00", "Camera gate is too dark, Fri 1 Jan 21:00:01"]
    );
}

#[test]
fn mistakes_are_refused_with_their_line_and_cause() {
    for (keys, cause) in [
        ("message = '{{ camera'", "syntax error"),
        ("message = '{% if false %}{{ camra }}{% endif %}'", "did you mean `camera`?"),
        ("message = '{{ camera | shout }}'", "unknown filter"),
        (
            "message = '{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}'",
            "fuel",
        ),
        ("message = '{% if zone and held_back %}{{ camera | uper }}{% endif %}'", "unknown filter"),
        ("cameras = ['gaet']", "did you mean `gate`?"),
        ("cameras = []", "the list is empty"),
        ("rules = ['lamp']", "no such rule"),
        ("kinds = ['ofline']", "did you mean `offline`?"),
        ("during = 'sunset-sunrise'", "latitude"),
        ("on = ['stop']", "`on` is `stop`"),
        ("slack = 'http://127.0.0.1/hook'", "its own [[alert]]"),
        ("chat_id = 5", "only for telegram"),
    ] {
        let error = read(&format!("{NTFY}\n{keys}")).unwrap_err();
        assert!(error.starts_with("a.toml:3: ") && error.contains(cause), "{keys}: {error}");
    }
    for (keys, cause) in [
        ("name = 'a'", "needs one of"),
        ("command = 'relay 3'", "expected a list"),
        ("ntfy = 'http://127.0.0.1'", "topic"),
        ("telegram = 'http://127.0.0.1/bot1:s3cret'", "needs `chat_id`"),
    ] {
        let error = read(keys).unwrap_err();
        assert!(error.contains(cause) && !error.contains("s3cret"), "{keys}: {error}");
    }
}

fn request(keys: &str, body: &str, jpeg: Option<&[u8]>) -> Request {
    let Destination::Service(endpoint) = read(keys).unwrap().destination else { unreachable!() };
    let link = Some("https://barn.example/#/a_b".into());
    Request::new(&endpoint, &Text { title: "barn".into(), body: body.into(), link }, jpeg)
}

#[test]
fn names_stay_text_and_long_messages_fit_with_their_link() {
    let name = "<!here> @everyone *a_b* & [x](y)";
    let field = |keys, body: &str, field: &str| {
        let sent: Value = serde_json::from_slice(&request(keys, body, None).body).unwrap();
        sent[field].as_str().unwrap().to_owned()
    };
    for (keys, key, limit, expected) in [
        (
            "slack = 'http://127.0.0.1/hook'",
            "text",
            4000,
            "&lt;!here&gt; @everyone *a_b* &amp; [x](y)",
        ),
        (
            "discord = 'http://127.0.0.1/hook'",
            "content",
            2000,
            r"\<!here\> \@everyone \*a\_b\* & \[x\](y)",
        ),
        ("telegram = 'http://127.0.0.1/bot1:a'\nchat_id = -5", "text", 4096, name),
    ] {
        assert_eq!(field(keys, name, key).lines().next(), Some(expected));
        let long = field(keys, &"🐄<".repeat(3000), key);
        assert!((limit - 8..=limit).contains(&long.encode_utf16().count()), "{keys}");
        assert!(long.contains("…\n") && long.contains("https://barn.example/#/a_b"));
    }
    let headers = request(NTFY, "é\r\nEmail: x", Some(b"jpeg")).headers;
    assert!(headers.contains(&("message", "=?UTF-8?B?w6kNCkVtYWlsOiB4?=".into())), "{headers:?}");
    assert!(request(NTFY, &"é".repeat(3000), None).body.len() < 4096);
}
