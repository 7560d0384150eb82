//! Object rules: an event for each tracked thing in a zone, or one for a number of them.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::kind::{Evaluation, Evaluator, Input, Quantity, RuleKind, Sample, Video};
use super::tracked::{self, Labels, Selection};
use super::units::Thermal;
use crate::model::measurement::Request;
use crate::schema::types::key_type;
use crate::schema::{Invalid, Node, values};

const LARGEST_CROWD: f64 = 100.0;

key_type!(Count: u32 = count, { "type": ["integer", "string"], "x-control": "count" });

#[derive(Deserialize, JsonSchema)]
pub struct Keys {
    /// `person`, `vehicle`, `animal`, or any of the model's own.
    #[serde(rename = "labels")]
    #[schemars(with = "Option<Labels>", title = "Labels")]
    _labels: Option<Value>,
    /// One event while there are so many, in place of one for each.
    #[serde(default, with = "Count")]
    #[schemars(title = "One event for at least")]
    at_least: Option<u32>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Object {
    /// Never empty.
    pub labels: Vec<String>,
    pub at_least: Option<u32>,
}

fn count(text: &str) -> Result<u32, Invalid> {
    let count = values::within(text, 1.0..=LARGEST_CROWD).ok().filter(|it| it.fract() == 0.0);
    Ok(count.ok_or_else(|| format!("expected a whole number from 1 to {LARGEST_CROWD}"))? as u32)
}

impl RuleKind for Object {
    type Keys = Keys;

    fn read(rule: &Node, _: Option<Thermal>) -> Result<Self, Invalid> {
        let usual = || ["person", "vehicle", "animal"].map(String::from).into();
        let labels = tracked::read_labels(rule)?.unwrap_or_else(usual);
        Ok(Self { labels, at_least: rule.read::<Keys>()?.at_least })
    }

    fn example() -> Self {
        Self { labels: vec!["person".into()], at_least: None }
    }

    fn keys(&self, _: Option<Thermal>) -> Value {
        json!({ "labels": self.labels, "at_least": self.at_least })
    }

    fn describe(&self) -> String {
        let many = self.at_least.map_or("each".into(), |count| format!("at least {count} of"));
        format!("{many} {}", self.labels.join(" or "))
    }

    fn request(&self, _: Video) -> Request {
        Request::Tracks
    }

    fn labels(&self) -> Option<&[String]> {
        Some(&self.labels)
    }

    fn evaluator(&self) -> Evaluator {
        let (mut selection, is_crowd) = (Selection::new(&self.labels), self.at_least.is_some());
        Box::new(move |input, _| {
            let trouble = selection.trouble(input);
            Evaluation { trouble, ..evaluate(&selection, is_crowd, input) }
        })
    }

    /// A number must hold for a moment, since one thing can be found twice in passing.
    fn defaults(&self) -> (f64, Duration, Duration) {
        let limit = self.at_least.map_or(0, |count| count - 1);
        (limit.into(), Duration::from_secs(limit.min(1).into()), Duration::from_secs(3))
    }

    fn quantity(&self) -> Quantity {
        Quantity::Count
    }

    fn limit(&self, _: &str, _: &str) -> Result<f64, Invalid> {
        Err("an object rule has no limit; for a number of objects, use `at_least`".into())
    }

    fn hysteresis(&self, _: &str) -> Result<f64, Invalid> {
        Err("an object rule has none; use `release`".into())
    }

    fn usual_hysteresis(&self, _: Video) -> Option<f64> {
        Some(0.0)
    }

    fn extent(&self, _: Video) -> (f64, f64) {
        (0.0, f64::MAX)
    }

    fn obstacle(&self, video: Video) -> Option<&'static str> {
        tracked::obstacle(&self.labels, video)
    }
}

fn evaluate(selection: &Selection, is_crowd: bool, input: &Input) -> Evaluation {
    let watched = input.tracks.all.iter().filter(|it| tracked::is_watched(it.position, input));
    let watched = watched.filter_map(|track| Some((track, selection.label(track)?)));
    let (present, hidden): (Vec<_>, Vec<_>) = watched.partition(|(track, _)| track.is_visible);
    let value = present.len() as f64;
    if is_crowd {
        let boxes = Some(present.iter().map(|(track, _)| track.bounds).collect());
        let tally = |label: &&str| present.iter().filter(|(_, other)| other == label).count();
        let label =
            present.iter().rev().map(|(_, label)| *label).max_by_key(tally).map(String::from);
        let samples = vec![(None, Sample { value, boxes, label, ..Sample::default() })];
        return Evaluation { samples, ..Evaluation::default() };
    }
    let samples = present.into_iter().map(|(track, label)| {
        (Some(track.number), Sample { value, ..Sample::of_track(track, label) })
    });
    Evaluation {
        samples: samples.collect(),
        hidden: hidden.iter().map(|(track, _)| track.number).collect(),
        value: Some(value),
        ..Evaluation::default()
    }
}
