//! A rule's `value` records, gathered into steps of time for a chart.

use std::path::Path;
use std::time::{Duration, SystemTime};

use serde::Serialize;

use super::{Fault, millis, schema};
use crate::model::error::Error;

/// The most steps in one answer.
const STEPS: i64 = 2000;

/// One step that has records. A step without any is left out, since a gap is no zero.
#[derive(Debug, PartialEq, Serialize)]
pub struct Point {
    /// Its number, from 0 at `since`.
    pub step: i64,
    pub minimum: Option<f64>,
    pub mean: Option<f64>,
    pub maximum: Option<f64>,
    #[serde(rename = "in")]
    pub inward: Option<i64>,
    #[serde(rename = "out")]
    pub outward: Option<i64>,
}

pub fn series(
    dir: &Path,
    (camera, rule): (&str, &str),
    since: SystemTime,
    step: Duration,
) -> Result<Vec<Point>, Error> {
    let read = || {
        let Some((connection, _)) = schema::open_to_read(dir)? else { return Ok(Vec::new()) };
        let mut statement = connection.prepare(
            "SELECT (time - ?3) / ?4 AS step, min(json ->> 'minimum'),
                 total((json ->> 'mean') * (json ->> 'frames'))
                     / sum(json ->> 'frames') FILTER (WHERE json ->> 'mean' IS NOT NULL),
                 max(json ->> 'maximum'), sum(json ->> 'in'), sum(json ->> 'out')
             FROM records
             WHERE type = 'value' AND camera = ?1 AND rule = ?2 AND time >= ?3 AND time < ?5
             GROUP BY step ORDER BY step",
        )?;
        let (since, step) = (millis(since), step.as_millis() as i64);
        let points =
            statement.query_map((camera, rule, since, step, since + STEPS * step), |row| {
                let (step, minimum, mean, maximum, inward, outward) = row.try_into()?;
                Ok(Point { step, minimum, mean, maximum, inward, outward })
            })?;
        Ok(points.collect::<Result<_, _>>()?)
    };
    read().map_err(|fault: Fault| fault.into_error(dir))
}
