//! Reads the journal, also while another process writes it.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, ToSql};
use serde::Serialize;

use super::{Fault, millis, schema};
use crate::model::error::Error;
use crate::model::record::Event;

#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub camera: Option<String>,
    pub rule: Option<String>,
    /// From this time on.
    pub since: Option<SystemTime>,
    /// Up to this time, but not at it.
    pub until: Option<SystemTime>,
    /// Only sequence numbers below this one, for paging.
    pub before: Option<i64>,
    /// The newest so many.
    pub limit: usize,
}

/// What parameters 1 to 5 select. A `type` is the sixth.
const MATCHES: &str = "(?1 IS NULL OR camera = ?1) AND (?2 IS NULL OR rule = ?2)
    AND time >= ?3 AND time < ?4 AND sequence < ?5 AND (?6 IS NULL OR type = ?6)";

impl Filter {
    fn parameters(&self, kind: Option<&str>, more: &[i64]) -> impl rusqlite::Params + use<> {
        let texts = [self.camera.clone(), self.rule.clone()];
        let mut all: Vec<Box<dyn ToSql>> = texts.map(|text| Box::new(text) as _).into();
        all.push(Box::new(self.since.map_or(0, millis)));
        all.push(Box::new(self.until.map_or(i64::MAX, millis)));
        all.push(Box::new(self.before.unwrap_or(i64::MAX)));
        all.push(Box::new(kind.map(str::to_owned)));
        all.extend(more.iter().map(|&number| Box::new(number) as _));
        rusqlite::params_from_iter(all)
    }
}

fn count(limit: usize) -> i64 {
    limit.try_into().unwrap_or(i64::MAX)
}

/// An event's two records.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Occurrence {
    /// Of the start.
    pub sequence: i64,
    pub start: Event,
    pub end: Option<Event>,
}

/// The events whose starts match, newest first. Empty while there is no database.
pub fn events(dir: &Path, filter: &Filter) -> Result<Vec<Occurrence>, Error> {
    let read = || {
        let Some(connection) = schema::open_to_read(dir)? else { return Ok(Vec::new()) };
        // A file that is analysed twice repeats its ids, so the end is the next one with that id.
        let mut statement = connection.prepare(&format!(
            "SELECT sequence, json, (
                 SELECT json FROM records AS later
                 WHERE later.event = start.event AND later.sequence > start.sequence
                 AND later.state = 'end' ORDER BY later.sequence LIMIT 1)
             FROM records AS start WHERE {MATCHES} AND state = 'start'
             ORDER BY sequence DESC LIMIT ?7"
        ))?;
        let parameters = filter.parameters(Some("event"), &[count(filter.limit)]);
        let found = statement.query_and_then(parameters, |row| {
            let (sequence, start, end): (i64, String, Option<String>) = row.try_into()?;
            let end = end.map(|end| serde_json::from_str(&end)).transpose()?;
            Ok(Occurrence { sequence, start: serde_json::from_str(&start)?, end })
        })?;
        found.collect::<Result<_, Fault>>()
    };
    read().map_err(|fault| fault.into_error(dir))
}

/// The first `limit` of `rows`, each with its JSON.
pub fn read_rows(
    dir: &Path,
    rows: RangeInclusive<i64>,
    limit: usize,
) -> Result<Vec<(i64, String)>, Fault> {
    let connection = schema::open_to_read(dir)?.ok_or(Fault::Missing)?;
    let mut statement = connection.prepare(
        "SELECT sequence, json FROM records WHERE sequence BETWEEN ? AND ? ORDER BY sequence LIMIT ?",
    )?;
    let found =
        statement.query_map((rows.start(), rows.end(), count(limit)), |row| row.try_into())?;
    Ok(found.collect::<Result<_, _>>()?)
}

/// A stored record.
pub struct Entry {
    /// The record's own, or for one of a file the time at which it was stored.
    pub time: Timestamp,
    pub json: String,
}

impl Entry {
    /// Untyped, since a later release may have stored words that this one does not know.
    pub fn fields(&self) -> serde_json::Value {
        serde_json::from_str(&self.json).unwrap_or_default()
    }
}

/// The matching records, oldest first. It reads by pages, so that a slow reader holds up nothing.
pub struct Listing {
    connection: Connection,
    dir: PathBuf,
    filter: Filter,
    kind: Option<String>,
    after: i64,
}

impl Listing {
    const PAGE: i64 = 1000;

    /// `kind` is a record's `type`.
    pub fn open(dir: &Path, filter: Filter, kind: Option<&str>) -> Result<Self, Error> {
        let open = |mut filter: Filter| {
            let connection = schema::open_to_read(dir)?.ok_or(Fault::Missing)?;
            let end = "SELECT coalesce(max(sequence), 0) + 1 FROM records";
            filter.before.get_or_insert(connection.query_row(end, [], |row| row.get(0))?);
            let newest_left_out = format!(
                "SELECT sequence FROM records WHERE {MATCHES} ORDER BY sequence DESC LIMIT 1 OFFSET ?7"
            );
            let parameters = filter.parameters(kind, &[count(filter.limit)]);
            let after = connection.query_row(&newest_left_out, parameters, |row| row.get(0));
            let (after, kind) = (after.optional()?.unwrap_or(0), kind.map(str::to_owned));
            Ok(Self { connection, dir: dir.to_owned(), filter, kind, after })
        };
        open(filter).map_err(|fault: Fault| fault.into_error(dir))
    }

    /// Empty at the end.
    pub fn next_page(&mut self) -> Result<Vec<Entry>, Error> {
        let read = || {
            let mut statement = self.connection.prepare_cached(&format!(
                "SELECT sequence, time, json FROM records WHERE {MATCHES} AND sequence > ?7
                 ORDER BY sequence LIMIT ?8"
            ))?;
            let parameters =
                self.filter.parameters(self.kind.as_deref(), &[self.after, Self::PAGE]);
            statement.query_map(parameters, |row| row.try_into())?.collect()
        };
        let page: rusqlite::Result<Vec<(i64, i64, String)>> = read();
        let page = page.map_err(|error| Fault::from(error).into_error(&self.dir))?;
        self.after = page.last().map_or(self.after, |(sequence, ..)| *sequence);
        let entries = page.into_iter().map(|(_, time, json)| Entry {
            time: Timestamp::from_millisecond(time).unwrap_or_default(),
            json,
        });
        Ok(entries.collect())
    }
}
