//! Reads the journal, also while another process writes it.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension};
use serde::Serialize;

use super::search::{Filter, Search, Wanted};
use super::{Fault, file, schema, to_json};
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
    let read = || {
        let Some((connection, version)) = schema::open_to_read(dir)? else { return Ok(Vec::new()) };
        let search = Search::plan(&connection, version, filter, Wanted::Starts)?;
        let mut statement = connection.prepare(&search.sql(START_AND_END, NEWEST))?;
        let parameters = search.parameters(filter.limit);
        let found = statement.query_and_then(parameters, |row| {
            let (sequence, start, end): (i64, String, Option<String>) = row.try_into()?;
            let end = end.map(|end| serde_json::from_str(&end)).transpose()?;
            Ok(Occurrence { sequence, start: serde_json::from_str(&start)?, end })
        })?;
        found.collect::<Result<_, Fault>>()
    };
    read().map_err(|fault| fault.into_error(dir))
}

/// The names of all cameras that the journal has seen.
pub fn cameras(dir: &Path) -> Result<Vec<String>, Error> {
    let read = || {
        let (connection, _) = schema::open_to_read(dir)?.ok_or(Fault::Missing)?;
        // Earlier formats list only some. Each step is one look into an index, if there is one.
        let mut names = connection.prepare(
            "WITH RECURSIVE seen (name) AS (
                 SELECT min(camera) FROM records WHERE camera IS NOT NULL
                 UNION ALL
                 SELECT (SELECT min(camera) FROM records WHERE camera > name) FROM seen
                 WHERE name IS NOT NULL)
             SELECT name FROM seen WHERE name IS NOT NULL UNION SELECT camera FROM cameras",
        )?;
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
