//! Reads the journal, also while another process writes it.

use std::cmp::Reverse;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension};
use serde::Serialize;

use super::search::{Filter, Search, Wanted};
use super::{Fault, file, millis, schema, to_json};
use crate::model::error::Error;
use crate::model::record::{Event, Record};

/// A file that is analysed twice repeats its ids, so an end is the next one with the start's id.
pub const START_AND_END: &str = "sequence, json, (
    SELECT json FROM records AS later
    WHERE later.event = found.event AND later.sequence > found.sequence AND later.state = 'end'
    ORDER BY later.sequence LIMIT 1)";
pub const NEWEST: &str = "ORDER BY sequence DESC LIMIT ?";
pub const OLDEST: &str = "ORDER BY sequence LIMIT ?";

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
    let read = || match schema::open_to_read(dir)? {
        Some((connection, version)) => find_events(&connection, version, filter),
        None => Ok(Vec::new()),
    };
    read().map_err(|fault: Fault| fault.into_error(dir))
}

/// As [`events`], with those that began before `filter.since` and were still open then.
pub fn events_spanning(dir: &Path, filter: &Filter) -> Result<Vec<Occurrence>, Error> {
    let read = || {
        let Some((connection, version)) = schema::open_to_read(dir)? else { return Ok(Vec::new()) };
        let mut found = find_events(&connection, version, filter)?;
        let Some(since) = filter.since.filter(|_| found.len() < filter.limit) else {
            return Ok(found);
        };
        let mut ids = connection.prepare(
            "SELECT event FROM open_events UNION
             SELECT event FROM records AS last WHERE time >= ?1 AND state = 'end' AND EXISTS (
                 SELECT 1 FROM records INDEXED BY records_by_event WHERE event = last.event AND time < ?1)",
        )?;
        let until = Some(filter.until.map_or(since, |until| until.min(since)));
        for id in ids.query_map([millis(since)], |row| row.get::<_, String>(0))? {
            let id = Some(id?);
            if filter.id.is_none() || filter.id == id {
                let earlier = Filter { id, since: None, until, limit: 1, ..filter.clone() };
                let was_open =
                    |it: &Occurrence| it.end.as_ref().is_none_or(|end| end.time >= Some(since));
                found.extend(
                    find_events(&connection, version, &earlier)?.into_iter().filter(was_open),
                );
            }
        }
        found.sort_by_key(|event| Reverse(event.sequence));
        found.truncate(filter.limit);
        Ok(found)
    };
    read().map_err(|fault: Fault| fault.into_error(dir))
}

fn find_events(
    connection: &Connection,
    version: i64,
    filter: &Filter,
) -> Result<Vec<Occurrence>, Fault> {
    let search = Search::plan(connection, version, filter, Wanted::Starts)?;
    let mut statement = connection.prepare(&search.sql(START_AND_END, NEWEST))?;
    let found = statement.query_and_then(search.parameters(filter.limit), |row| {
        let (sequence, start, end): (i64, String, Option<String>) = row.try_into()?;
        let end = end.map(|end| serde_json::from_str(&end)).transpose()?;
        Ok(Occurrence { sequence, start: serde_json::from_str(&start)?, end })
    })?;
    found.collect()
}

/// Selects each value of a column once. Each step is one look into an index, if there is one.
fn distinct(column: &str) -> String {
    format!(
        "WITH RECURSIVE seen (name) AS (
             SELECT min({column}) FROM records WHERE {column} IS NOT NULL
             UNION ALL
             SELECT (SELECT min({column}) FROM records WHERE {column} > name) FROM seen
             WHERE name IS NOT NULL)
         SELECT name FROM seen WHERE name IS NOT NULL"
    )
}

/// The cameras, the rules and the labels that its records have.
pub fn names(dir: &Path) -> Result<[Vec<String>; 3], Error> {
    let read = || {
        // A node brings its journal up to date when it opens it.
        let journal = schema::open_to_read(dir)?.filter(|(_, version)| *version == schema::VERSION);
        let Some((connection, _)) = journal else { return Ok(Default::default()) };
        let all = |column| -> rusqlite::Result<_> {
            connection.prepare(&distinct(column))?.query_map([], |row| row.get(0))?.collect()
        };
        Ok([all("camera")?, all("rule")?, all("label")?])
    };
    read().map_err(|fault: Fault| fault.into_error(dir))
}

/// The names of all cameras that the journal has seen.
pub fn cameras(dir: &Path) -> Result<Vec<String>, Error> {
    let read = || {
        let (connection, _) = schema::open_to_read(dir)?.ok_or(Fault::Missing)?;
        // Earlier formats list only some.
        let mut names =
            connection.prepare(&(distinct("camera") + " UNION SELECT camera FROM cameras"))?;
        Ok(names.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
    };
    read().map_err(|fault: Fault| fault.into_error(dir))
}

/// The first `limit` of `rows`, each with its JSON as a destination is to get it.
pub fn read_rows(
    dir: &Path,
    rows: RangeInclusive<i64>,
    limit: usize,
) -> Result<Vec<(i64, String)>, Fault> {
    let (connection, _) = schema::open_to_read(dir)?.ok_or(Fault::Missing)?;
    // Without its log the database lacks the newest rows, which would be taken for pruned.
    if !file(dir, "-wal").try_exists()? {
        return Err(Fault::LogDeleted);
    }
    let mut statement = connection.prepare(
        "SELECT sequence, json FROM records WHERE sequence BETWEEN ? AND ? ORDER BY sequence LIMIT ?",
    )?;
    let found =
        statement.query_map((rows.start(), rows.end(), count(limit)), |row| row.try_into())?;
    let found = found.map(|row| row.map(|(row, json)| (row, without_deleted_files(dir, json))));
    Ok(found.collect::<Result<_, _>>()?)
}

/// Retention may have deleted an event's files while its record waited for a destination.
pub fn without_deleted_files(dir: &Path, json: String) -> String {
    let Ok(Record::Event(mut event)) = serde_json::from_str(&json) else { return json };
    let is_gone = |name: &String| matches!(dir.join(name).try_exists(), Ok(false));
    if !event.snapshot.iter().chain(&event.clip).chain(&event.clips).any(is_gone) {
        return json;
    }
    event.snapshot.take_if(|name| is_gone(name));
    event.clips.retain(|name| !is_gone(name));
    if event.clip.take_if(|name| is_gone(name)).is_some() {
        event.clip_offset = None;
    }
    to_json(&Record::Event(event))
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
    search: Search,
}

impl Listing {
    const PAGE: usize = 1000;

    /// `kind` is a record's `type`.
    pub fn open(dir: &Path, filter: Filter, kind: Option<&str>) -> Result<Self, Error> {
        let open = || {
            let (connection, version) = schema::open_to_read(dir)?.ok_or(Fault::Missing)?;
            let mut search = Search::plan(&connection, version, &filter, Wanted::Records(kind))?;
            if count(filter.limit) < search.before - search.after {
                let left_out = search.sql("sequence", "ORDER BY sequence DESC LIMIT 1 OFFSET ?");
                let parameters = search.parameters(filter.limit);
                let newest = connection.query_row(&left_out, parameters, |row| row.get(0));
                search.after = newest.optional()?.unwrap_or(search.after);
            }
            Ok(Self { connection, dir: dir.to_owned(), search })
        };
        open().map_err(|fault: Fault| fault.into_error(dir))
    }

    /// Empty at the end.
    pub fn next_page(&mut self) -> Result<Vec<Entry>, Error> {
        let read = || {
            let query = self.search.sql("sequence, time, json", OLDEST);
            let mut statement = self.connection.prepare_cached(&query)?;
            let parameters = self.search.parameters(Self::PAGE);
            statement.query_map(parameters, |row| row.try_into())?.collect()
        };
        let page: rusqlite::Result<Vec<(i64, i64, String)>> = read();
        let page = page.map_err(|error| Fault::from(error).into_error(&self.dir))?;
        self.search.after = match page.get(Self::PAGE - 1) {
            Some((sequence, ..)) => *sequence,
            None => self.search.before,
        };
        let entries = page.into_iter().map(|(_, time, json)| Entry {
            time: Timestamp::from_millisecond(time).unwrap_or_default(),
            json,
        });
        Ok(entries.collect())
    }
}
