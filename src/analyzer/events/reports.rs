//! `report`: gathers a rule's values into one `value` record for each interval.

use std::ops::Range;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::analyzer::outcome::{Layout, Reading};
use crate::analyzer::rules::kind::rounded;
use crate::analyzer::rules::{Measure, Rule};
use crate::model::measurement::Stamp;
use crate::model::record::{Direction, EventState, Record, Value};
use crate::model::time::MediaTime;

/// In milliseconds, like all times here.
const HOUR: i64 = 3_600_000;

/// How many seconds the local clock is ahead of UTC at a time.
pub type UtcOffset = fn(SystemTime) -> i32;

/// The open intervals of one camera.
#[derive(Default)]
pub struct Reports {
    /// Without it, intervals are aligned to UTC.
    pub utc_offset: Option<UtcOffset>,
    open: Vec<Interval>,
}

struct Interval {
    rule: Rule,
    /// Since 1970 for a live camera, and since its first frame for a recording.
    span: Range<i64>,
    /// Its `mean` is the sum so far.
    record: Value,
    /// The frame before, if that was measured.
    last: Option<MediaTime>,
}

impl Reports {
    /// Takes a frame with its `readings` and `records`, and gives the records of the intervals
    /// that were over before it.
    pub fn observe(
        &mut self,
        (layout, stamp, file): (&Layout, Stamp, &Option<String>),
        readings: &[Reading],
        records: &[Record],
        armed: bool,
    ) -> Vec<Record> {
        let mut finished = Vec::new();
        for (rule, reading) in layout.camera.rules.iter().zip(readings) {
            let Some(length) = rule.report else { continue };
            let now = stamp.time.map_or(stamp.pts.0, since_epoch).as_millis() as i64;
            let is_own = |it: &Interval| it.rule.name == rule.name;
            let over = self.open.extract_if(.., |it| is_own(it) && !it.span.contains(&now)).next();
            let last = over.as_ref().and_then(|it| it.last);
            finished.extend(over.map(Interval::finish));
            // A disarmed camera raises no crossings, which is a gap and no count of zero.
            let value =
                reading.value.filter(|_| armed || !matches!(rule.measure, Measure::Crossing(_)));
            // One that is in trouble has no value, and yet what it does count must not be lost.
            let value = value.or_else(|| crossings(rule, records).next().map(|_| 0.0));
            let known = self.open.iter().position(is_own);
            let Some(value) = value else {
                known.into_iter().for_each(|at| self.open[at].last = None);
                continue;
            };
            if known.is_none() {
                let span = aligned(
                    now,
                    length.as_millis() as i64,
                    self.utc_offset.filter(|_| stamp.time.is_some()),
                );
                let record = empty_record(&layout.camera.name, rule, &span, stamp, file);
                self.open.push(Interval { rule: rule.clone(), span, record, last });
            }
            let at = known.unwrap_or(self.open.len() - 1);
            self.open[at].add(value, stamp.pts, records);
        }
        finished
    }

    /// Ends the intervals early, but for those of the rules that `go_on`.
    pub fn flush(&mut self, go_on: &[Rule], records: &mut Vec<Record>) {
        records
            .extend(self.open.extract_if(.., |it| !go_on.contains(&it.rule)).map(Interval::finish));
    }
}

impl Interval {
    fn add(&mut self, value: f64, pts: MediaTime, records: &[Record]) {
        let record = &mut self.record;
        record.frames += 1;
        record.covered += self.last.replace(pts).map_or(0.0, |last| pts.since(last).as_secs_f64());
        if !matches!(self.rule.measure, Measure::Crossing(_)) {
            record.minimum = Some(record.minimum.map_or(value, |least| least.min(value)));
            record.maximum = Some(record.maximum.map_or(value, |most| most.max(value)));
            *record.mean.get_or_insert(0.0) += value;
        }
        for direction in crossings(&self.rule, records) {
            let count =
                if direction == Direction::In { &mut record.inward } else { &mut record.outward };
            *count.get_or_insert(0) += 1;
        }
    }

    fn finish(self) -> Record {
        let Value { frames, seconds, covered, minimum, mean, maximum, .. } = self.record;
        Record::Value(Value {
            covered: (covered.min(seconds) * 1000.0).round() / 1000.0,
            minimum: minimum.map(rounded),
            mean: mean.map(|sum| rounded(sum / frames as f64)),
            maximum: maximum.map(rounded),
            ..self.record
        })
    }
}

fn crossings<'a>(rule: &'a Rule, records: &'a [Record]) -> impl Iterator<Item = Direction> + 'a {
    records.iter().filter_map(|record| match record {
        Record::Event(it) if it.rule == rule.name && it.state == EventState::Start => it.direction,
        _ => None,
    })
}

fn empty_record(
    camera: &str,
    rule: &Rule,
    span: &Range<i64>,
    stamp: Stamp,
    file: &Option<String>,
) -> Value {
    let zero = |direction| match &rule.measure {
        Measure::Crossing(crossing) => crossing.directions().any(|it| it == direction).then_some(0),
        _ => None,
    };
    Value {
        camera: camera.to_owned(),
        time: stamp.time.map(|_| wall(span.start)),
        file: file.clone(),
        pts: stamp.time.is_none().then(|| span.start as f64 / 1000.0),
        rule: rule.name.clone(),
        kind: rule.measure.kind(),
        zone: rule.zone.clone(),
        seconds: (span.end - span.start) as f64 / 1000.0,
        covered: 0.0,
        frames: 0,
        minimum: None,
        mean: None,
        maximum: None,
        unit: rule.measure.quantity().symbol().map(str::to_owned),
        inward: zero(Direction::In),
        outward: zero(Direction::Out),
    }
}

/// The interval around `now` that starts at a multiple of `length` on the local clock.
fn aligned(now: i64, length: i64, utc_offset: Option<UtcOffset>) -> Range<i64> {
    let offset = |time| utc_offset.map_or(0, |offset| i64::from(offset(wall(time))) * 1000);
    let start = now - (now + offset(now)).rem_euclid(length);
    // A shift or a day in which the clocks change is longer or shorter, and keeps its local ends.
    let [first, last] = [start, start + length].map(|edge| edge + offset(now) - offset(edge));
    if length > HOUR && (first..last).contains(&now) { first..last } else { start..start + length }
}

fn since_epoch(time: SystemTime) -> Duration {
    time.duration_since(UNIX_EPOCH).unwrap_or_default()
}

fn wall(milliseconds: i64) -> SystemTime {
    UNIX_EPOCH + Duration::from_millis(milliseconds.max(0) as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intervals_keep_to_the_local_clock() {
        const DAY: i64 = 24 * HOUR;
        let india: UtcOffset = |_| 19_800;
        assert_eq!(aligned(DAY + 61_500, 60_000, None), DAY + 60_000..DAY + 120_000);
        assert_eq!(aligned(DAY, HOUR, Some(india)), DAY - HOUR / 2..DAY + HOUR / 2);

        // The clocks go forward at 01:00 UTC of the second day, which then has 23 hours.
        let spring: UtcOffset = |time| if time < wall(DAY + HOUR) { 3600 } else { 7200 };
        for now in [DAY, DAY + 12 * HOUR] {
            assert_eq!(aligned(now, DAY, Some(spring)), DAY - HOUR..2 * DAY - 2 * HOUR);
        }
        assert_eq!(aligned(DAY + 5, HOUR, Some(spring)), DAY..DAY + HOUR);
    }
}
