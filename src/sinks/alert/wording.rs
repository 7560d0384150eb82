//! Puts messages into plain words: what, where and when.

use std::time::{Duration, SystemTime};

use jiff::tz::TimeZone;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::policy::{Message, Policy, Summary, is_trouble, timestamp};
use super::schedule::is_clock_set;
use crate::model::record::{CameraState, Event, EventState, Kind, Record};

const MOST_LINES: usize = 12;

/// A message as a service gets it, but for its markup.
#[derive(Clone, Debug, Default)]
pub struct Text {
    pub title: String,
    pub body: String,
    pub link: Option<String>,
}

/// What happened, and where.
pub fn headline(record: &Record) -> String {
    let camera = record.camera().unwrap_or("The node");
    match record {
        Record::Event(event) if is_trouble(record) => {
            let still = if event.state == EventState::Start { "is" } else { "is no longer" };
            let state = match event.kind {
                Kind::Moved => "pointing elsewhere",
                Kind::Dark => "too dark",
                Kind::Bright => "too bright",
                other => other.as_str(),
            };
            format!("Camera {camera} {still} {state}")
        }
        Record::Event(event) => {
            let what = match (&event.label, event.kind) {
                (Some(label), _) if *label != event.rule => format!("{label} ({})", event.rule),
                (_, Kind::SceneChange) => "scene change".to_owned(),
                _ => event.rule.clone(),
            };
            let verb = match (event.state, event.direction) {
                (EventState::End, _) => " ended".to_owned(),
                (_, Some(direction)) => format!(" going {}", direction.as_str()),
                _ => String::new(),
            };
            let zone = event.zone.as_ref().map(|zone| format!(" in {zone}")).unwrap_or_default();
            format!("{what}{verb} at {camera}{zone}")
        }
        Record::Camera(news) if news.state == CameraState::Online => {
            format!("Camera {camera} is back online")
        }
        Record::Camera(_) => format!("Camera {camera} is offline"),
        Record::Notice(notice) if notice.reason == "evidence_lost" => {
            format!("Camera {camera} is losing snapshots or clips")
        }
        _ => format!("Camera {camera} has an inactive rule"),
    }
}

pub fn message(policy: &Policy, message: &Message, node: &str) -> Text {
    let Message { record, held_back, .. } = message;
    let link = policy.settings.page.as_ref().map(|page| link(page, record));
    let mut text = Text { title: node.to_owned(), body: String::new(), link };
    let template = policy.settings.template.as_ref().filter(|_| !is_trouble(record));
    let own = template.and_then(|it| {
        let failed = |cause: &_| log::warn!("alert:{}: `message`: {cause}", policy.settings.name);
        let body = it.render(message, &text, &policy.zone).inspect_err(failed).ok();
        Some((body.filter(|body| !body.trim().is_empty())?, it.counts_held_back))
    });
    let (body, has_count) = own.unwrap_or_else(|| (standard(message, &policy.zone), false));
    text.body = match held_back {
        _ if has_count => body,
        0 => body,
        1 => format!("{body}\n1 more was held back since the last message."),
        _ => format!("{body}\n{held_back} more were held back since the last message."),
    };
    text
}

fn standard(Message { record, time, lasted, .. }: &Message, zone: &TimeZone) -> String {
    let when = match record {
        Record::Event(event) if event.time.is_none() => {
            format!("{} into the recording", span(event.pts))
        }
        Record::Camera(news) if news.state == CameraState::Offline => {
            format!("since {}", local(*time, zone))
        }
        _ => local(*time, zone),
    };
    let lasted = lasted.map(|it| format!(", after {}", span(it.as_secs_f64()))).unwrap_or_default();
    let detail = match record {
        Record::Event(event) => measurement(event),
        Record::Camera(news) if news.state == CameraState::Offline => Some(news.detail.clone()),
        Record::Notice(notice) => Some(notice.detail.clone()),
        _ => None,
    };
    let detail = detail.map(|detail| format!("\n{detail}")).unwrap_or_default();
    format!("{}, {when}{lasted}{detail}", headline(record))
}

/// For the kinds whose value means something to a person.
fn measurement(event: &Event) -> Option<String> {
    let amount = |value: f64| match (event.kind, &event.unit) {
        (Kind::Range, _) => format!("{:.1}%", value * 100.0),
        (_, Some(unit)) => format!("{value:.1} {unit}"),
        (_, None) => format!("{value:.1}"),
    };
    (event.state == EventState::Start && matches!(event.kind, Kind::Range | Kind::Level)).then(
        || format!("It is {}, and the limit is {}.", amount(event.value), amount(event.threshold)),
    )
}

pub fn summary(policy: &Policy, summary: &Summary, node: &str) -> Text {
    let mut lines = Vec::from_iter(&summary.lines);
    lines.sort_by_key(|(_, line)| line.last);
    let total: u64 = lines.iter().map(|(_, line)| line.count).sum();
    let mut body = format!("Summary of {total} alerts that could not be sent in time:");
    let left_out = lines.len().saturating_sub(MOST_LINES);
    for (headline, line) in &lines[left_out..] {
        let [first, last] = [line.first, line.last].map(|time| local(time, &policy.zone));
        body += &match line.count {
            1 => format!("\n{headline}, {last}"),
            count => format!("\n{headline}, {count} times from {first} to {last}"),
        };
    }
    if left_out > 0 {
        body += &format!("\nOlder lines left out: {left_out}");
    }
    let link = policy.settings.page.as_ref().map(|page| format!("{page}#/events"));
    Text { title: node.to_owned(), body, link }
}

fn link(page: &str, record: &Record) -> String {
    let encoded = |text| utf8_percent_encode(text, NON_ALPHANUMERIC);
    match (record, record.camera()) {
        (Record::Event(event), _) => format!("{page}#/events?id={}", encoded(&event.id)),
        (_, Some(camera)) => format!("{page}#/camera?name={}", encoded(camera)),
        (_, None) => page.to_owned(),
    }
}

fn local(time: SystemTime, zone: &TimeZone) -> String {
    match timestamp(time) {
        time if is_clock_set(time) => zone.to_datetime(time).strftime("%a %-d %b %T").to_string(),
        _ => "an unknown time (the clock is not set)".to_owned(),
    }
}

fn span(seconds: f64) -> String {
    let seconds = seconds.round() as u64;
    let shown = if seconds < 3600 { seconds } else { seconds / 60 * 60 };
    humantime::format_duration(Duration::from_secs(shown)).to_string()
}
