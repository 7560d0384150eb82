//! Records as columns for people.

use std::io::{self, Write};

use jiff::tz::TimeZone;
use serde_json::Value;

use crate::storage::journal::Entry;

const HEADER: [&str; 5] = ["TIME", "CAMERA", "WHAT", "STATE", "DETAIL"];

/// Columns only ever widen, so that a long journal can be written page by page.
#[derive(Default)]
pub struct Table {
    widths: [usize; 4],
}

impl Table {
    pub fn write(&mut self, out: &mut impl Write, page: &[Entry], first: bool) -> io::Result<()> {
        let zone = TimeZone::system();
        let header = first.then(|| HEADER.map(str::to_owned));
        let rows: Vec<_> = header.into_iter().chain(page.iter().map(|it| row(it, &zone))).collect();
        for row in &rows {
            for (width, cell) in self.widths.iter_mut().zip(row) {
                *width = cell.chars().count().max(*width);
            }
        }
        for [cells @ .., detail] in &rows {
            let padded = cells.iter().zip(self.widths).map(|(cell, to)| format!("{cell:to$}  "));
            writeln!(out, "{}", (padded.collect::<String>() + detail).trim_end())?;
        }
        Ok(())
    }
}

fn row(entry: &Entry, zone: &TimeZone) -> [String; 5] {
    let record = entry.fields();
    let text = |field: &str| record[field].as_str().unwrap_or_default();
    let (what, state, detail) = match text("type") {
        "event" => (text("rule"), text("state"), describe_event(&record)),
        "value" => (text("rule"), "value", describe_value(&record)),
        "notice" => ("notice", text("reason"), text("detail").to_owned()),
        "loss" => ("loss", "lasting", format!("{} packets", record["packets"])),
        other => (other, text("state"), text("detail").to_owned()),
    };
    let time = entry.time.to_zoned_datetime(zone.clone()).strftime("%F %T").to_string();
    [&time, text("camera"), what, state, &detail].map(printable)
}

pub fn amount(record: &Value, field: &str) -> String {
    let value = record[field].as_f64().unwrap_or(f64::NAN);
    match (record["unit"].as_str(), record["kind"].as_str()) {
        (Some(unit), _) => format!("{value:.1} {unit}"),
        (None, Some("motion" | "range" | "scene_change")) => format!("{:.2}%", value * 100.0),
        (None, _) => format!("{value:.2}"),
    }
}

fn describe_value(record: &Value) -> String {
    let counts = ["in", "out"].map(|way| Some(format!("{} {way}", record[way].as_u64()?)));
    let figures = ["minimum", "mean", "maximum"]
        .map(|it| record[it].is_number().then(|| format!("{it} {}", amount(record, it))));
    Vec::from_iter(counts.into_iter().chain(figures).flatten()).join(", ")
}

fn describe_event(event: &Value) -> String {
    let amount = |field| amount(event, field);
    let place = event["zone"].as_str().map(|zone| format!(" in {zone}")).unwrap_or_default();
    let text = |field: &str| event[field].as_str().unwrap_or_default();
    let object = match (&event["track"], text("line")) {
        (Value::Null, _) => {
            format!("{} of {}{place}", event["peak"].as_f64().unwrap_or(0.0), text("label"))
        }
        (track, "") => format!("{} {track}{place}", text("label")),
        (track, line) => format!("{} {track} went {} at {line}", text("label"), text("direction")),
    };
    match event["reason"].as_str() {
        Some(reason) if text("kind") == "object" => format!("{reason}, {object}"),
        _ if event["label"].is_string() => object,
        Some(reason) => format!("{reason}, peak {}", amount("peak")),
        None => format!("{}{place}, threshold {}", amount("value"), amount("threshold")),
    }
}

/// A camera's own words reach `detail`, and must not steer the terminal.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}
