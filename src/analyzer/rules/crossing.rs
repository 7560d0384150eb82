//! Crossing rules: an event each time that a track passes over a line.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::kind::{Evaluation, Evaluator, Quantity, RuleKind, Sample, Video};
use super::tracked::{self, Labels, Selection};
use super::units::Thermal;
use crate::analyzer::objects::Track;
use crate::model::measurement::Request;
use crate::model::record::Direction;
use crate::schema::types::{Name, key_type};
use crate::schema::{Invalid, Node};

/// How far past the line a track must get, as a part of the picture and of its box's shorter
/// side, whichever is more.
const PAST: [f64; 2] = [0.007, 0.15];
/// The same for crossing back, until the track has once got this far from the line.
const WELL_PAST: [f64; 2] = [0.03, 0.75];

key_type!(Way: Option<Direction>, one of "both" => None, "in" => Some(Direction::In), "out" => Some(Direction::Out));

#[derive(Deserialize, JsonSchema)]
pub struct Keys {
    /// One of the camera's lines.
    #[serde(with = "Name")]
    #[schemars(title = "Line", extend("x-control" = "line"))]
    line: String,
    /// `person`, `vehicle`, `animal`, or any of the model's own. Without labels, a crossing rule
    /// counts whatever moves.
    #[serde(rename = "labels")]
    #[schemars(with = "Option<Labels>", title = "Labels")]
    _labels: Option<Value>,
    /// `in` is to the right of someone who walks from the line's first point to its second.
    #[serde(default, with = "Way")]
    #[schemars(title = "Direction")]
    direction: Option<Direction>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Crossing {
    pub line: String,
    /// Without any, it counts patches of motion.
    pub labels: Vec<String>,
    /// `None` for both.
    pub direction: Option<Direction>,
}

impl Crossing {
    pub fn directions(&self) -> impl Iterator<Item = Direction> + use<> {
        let only = self.direction;
        [Direction::In, Direction::Out]
            .into_iter()
            .filter(move |&it| only.is_none_or(|only| it == only))
    }
}

impl RuleKind for Crossing {
    type Keys = Keys;

    fn read(rule: &Node, _: Option<Thermal>) -> Result<Self, Invalid> {
        if let Some(field) =
            ["hold", "release", "above", "below", "hysteresis"].iter().find_map(|key| rule.get(key))
        {
            return Err(field.error("a crossing starts and ends in one frame, so it has none"));
        }
        rule.require("line")?;
        let Keys { line, direction, .. } = rule.read()?;
        Ok(Self { line, labels: tracked::read_labels(rule)?.unwrap_or_default(), direction })
    }

    fn example() -> Self {
        Self { line: "line".into(), labels: Vec::new(), direction: None }
    }

    fn keys(&self, _: Option<Thermal>) -> Value {
        let labels = Some(&self.labels).filter(|labels| !labels.is_empty());
        json!({ "line": self.line, "labels": labels, "direction": self.direction })
    }

    fn describe(&self) -> String {
        let what =
            if self.labels.is_empty() { "whatever moves".into() } else { self.labels.join(" or ") };
        let way = self.direction.map_or("either way", Direction::as_str);
        format!("{what} going {way} over the line {}", self.line)
    }

    fn request(&self, _: Video) -> Request {
        Request::Tracks
    }

    fn labels(&self) -> Option<&[String]> {
        Some(&self.labels)
    }

    fn evaluator(&self) -> Evaluator {
        let (rule, mut selection) = (self.clone(), Selection::new(&self.labels));
        let (mut passages, mut total) = (BTreeMap::<u64, Passage>::new(), 0);
        // What a track did before this rule, or this line, existed does not count.
        let mut known_ends = None;
        Box::new(move |input, _| {
            let Some(ends) = input.camera.line(&rule.line) else { return Evaluation::default() };
            let (all, mut instants) = (&input.tracks.all, Vec::new());
            if known_ends.replace(ends) != Some(ends) {
                let from_now = |it: &Track| Passage {
                    steps: it.steps.saturating_sub(1),
                    ..Passage::default()
                };
                passages = all.iter().map(|track| (track.number, from_now(track))).collect();
            }
            passages.retain(|number, _| all.iter().any(|track| track.number == *number));
            for track in all {
                let crossed = passages.entry(track.number).or_default().follow(track, ends);
                let Some(label) = selection.label(track) else { continue };
                for (direction, place) in crossed {
                    if rule.directions().any(|it| it == direction)
                        && tracked::is_watched(place, input)
                    {
                        let mut sample = Sample::of_track(track, label);
                        sample.crossing = Some((rule.line.clone(), direction));
                        instants.push((Some(track.number), sample));
                    }
                }
            }
            total += instants.len();
            let (value, trouble) = (Some(total as f64), selection.trouble(input));
            Evaluation { instants, value, trouble, ..Evaluation::default() }
        })
    }

    fn defaults(&self) -> (f64, Duration, Duration) {
        (0.0, Duration::ZERO, Duration::ZERO)
    }

    fn quantity(&self) -> Quantity {
        Quantity::Count
    }

    fn obstacle(&self, video: Video) -> Option<&'static str> {
        tracked::obstacle(&self.labels, video)
    }
}

/// One track's way about one line.
#[derive(Default)]
struct Passage {
    /// How many points of its trail have been read, and the last of them.
    steps: usize,
    last: Option<[f64; 2]>,
    /// The side that it counts as being on, as the direction that leads there.
    side: Option<Direction>,
    /// It has crossed, and not yet gone well past.
    is_near: bool,
    /// Where it last met the line, unless that was beyond an end.
    met: Option<[f64; 2]>,
}

impl Passage {
    /// Reads the new points of the trail, and gives each crossing with its place. Only places
    /// where the track was found count, since a box that is carried forward may overshoot.
    fn follow(&mut self, track: &Track, [from, to]: [[f64; 2]; 2]) -> Vec<(Direction, [f64; 2])> {
        let along = [to[0] - from[0], to[1] - from[1]];
        let length = along[0].hypot(along[1]);
        let right =
            |[x, y]: [f64; 2]| (along[0] * (y - from[1]) - along[1] * (x - from[0])) / length;
        let [past, well_past] = [PAST, WELL_PAST]
            .map(|[least, share]| least.max(share * track.bounds[2].min(track.bounds[3])));
        let new = track.steps.saturating_sub(std::mem::replace(&mut self.steps, track.steps));
        let mut crossed = Vec::new();
        for &point in &track.trail[track.trail.len().saturating_sub(new)..] {
            let distance = right(point);
            if let Some(last) =
                self.last.replace(point).filter(|&it| (right(it) > 0.0) != (distance > 0.0))
            {
                let part = right(last) / (right(last) - distance);
                let place = [0, 1].map(|axis| last[axis] + part * (point[axis] - last[axis]));
                let reach =
                    (along[0] * (place[0] - from[0]) + along[1] * (place[1] - from[1])) / length;
                self.met = (-PAST[0]..=length + PAST[0]).contains(&reach).then_some(place);
            }
            let side = if distance > 0.0 { Direction::In } else { Direction::Out };
            if distance.abs() > if self.is_near { well_past } else { past } {
                let has_crossed = self.side.replace(side).is_some_and(|before| before != side);
                crossed.extend(self.met.filter(|_| has_crossed).map(|place| (side, place)));
                self.is_near = has_crossed && distance.abs() <= well_past;
            }
        }
        crossed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DOWN_THE_MIDDLE: [[f64; 2]; 2] = [[0.5, 0.2], [0.5, 0.8]];

    fn crossings(line: [[f64; 2]; 2], points: &[[f64; 2]]) -> Vec<&'static str> {
        let mut passage = Passage::default();
        let steps = (1..=points.len()).flat_map(|steps| {
            let trail = points[steps.saturating_sub(3)..steps].into();
            passage.follow(
                &Track { trail, steps, bounds: [0.0, 0.0, 0.04, 0.1], ..Track::default() },
                line,
            )
        });
        steps.map(|(direction, _)| direction.as_str()).collect()
    }

    fn across(places: &[f64]) -> Vec<&'static str> {
        crossings(DOWN_THE_MIDDLE, &Vec::from_iter(places.iter().map(|&x| [x, 0.5])))
    }

    #[test]
    fn in_is_to_the_right_of_someone_who_walks_along_the_line() {
        assert_eq!(across(&[0.6, 0.4, 0.6]), ["in", "out"]);
        assert_eq!(crossings([[0.0, 0.5], [1.0, 0.5]], &[[0.3, 0.4], [0.3, 0.6]]), ["in"]);
    }

    #[test]
    fn dithering_on_the_line_counts_once() {
        assert_eq!(across(&[0.4, 0.52, 0.48, 0.52, 0.48, 0.52, 0.6]), ["out"]);
        assert_eq!(across(&[0.4, 0.503, 0.497, 0.503, 0.4]), [""; 0]);
    }

    #[test]
    fn turning_back_counts_both_ways_so_that_the_totals_balance() {
        assert_eq!(across(&[0.4, 0.52, 0.48, 0.4]), ["out", "in"]);
    }

    #[test]
    fn going_round_an_end_is_no_crossing() {
        let round = [[0.4, 0.5], [0.4, 0.9], [0.6, 0.9], [0.6, 0.5], [0.4, 0.5]];
        assert_eq!(crossings(DOWN_THE_MIDDLE, &round), ["in"]);
    }
}
