//! Turns a filter into SQL that reads few rows besides the matching ones.
//!
//! SQLite has no statistics here, and would rather scan in order than sort. So the index is chosen
//! by counting, up to a limit, what each one would give.

use std::time::SystemTime;

use rusqlite::types::Value;
use rusqlite::{Connection, params_from_iter};

use super::millis;

/// So many rows are quickly counted and sorted.
const FEW: i64 = 10_000;
const BY_TIME: &str = "records_by_time";

#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub camera: Option<String>,
    pub rule: Option<String>,
    pub zone: Option<String>,
    /// An event's id.
    pub id: Option<String>,
    pub label: Option<String>,
    /// From this time on.
    pub since: Option<SystemTime>,
    /// Up to this time, but not at it.
    pub until: Option<SystemTime>,
    /// Only sequence numbers below this one, for paging.
    pub before: Option<i64>,
    /// The newest so many.
    pub limit: usize,
}

#[derive(Clone, Copy)]
pub enum Wanted<'a> {
    /// Of one `type`, or of all.
    Records(Option<&'a str>),
    Starts,
}

/// A condition, and the index that serves it.
struct Term {
    index: &'static str,
    sql: &'static str,
    values: Vec<Value>,
}

impl Term {
    fn count(&self, connection: &Connection) -> rusqlite::Result<i64> {
        let Self { index, sql, values } = self;
        let query = format!(
            "SELECT count(*) FROM (SELECT 1 FROM records INDEXED BY {index} WHERE {sql} LIMIT {FEW})"
        );
        connection.query_row(&query, params_from_iter(values), |row| row.get(0))
    }
}

pub struct Search {
    terms: Vec<Term>,
    only_starts: bool,
    /// It has no index.
    zone: Option<String>,
    access: String,
    /// The matches lie strictly between these rows.
    pub after: i64,
    pub before: i64,
}

impl Search {
    /// A journal of format 1 has no indexes until a node opens it, and one of format 2 no labels.
    pub fn plan(
        connection: &Connection,
        format: i64,
        filter: &Filter,
        wanted: Wanted,
    ) -> rusqlite::Result<Self> {
        let (kind, only_starts) = match wanted {
            Wanted::Records(kind) => (kind, false),
            Wanted::Starts => (Some("event"), true),
        };
        let equalities = [
            ("records_by_event", "event = ?", filter.id.as_deref()),
            ("records_by_rule", "rule = ?", filter.rule.as_deref()),
            ("records_by_label", "label = ?", filter.label.as_deref().filter(|_| format > 2)),
            ("records_by_camera", "camera = ?", filter.camera.as_deref()),
            ("records_by_type", "type = ?", kind),
        ];
        let mut terms = Vec::from_iter(equalities.into_iter().filter_map(|(index, sql, text)| {
            Some(Term { index, sql, values: vec![text?.to_owned().into()] })
        }));
        if filter.since.or(filter.until).is_some() {
            let times = [filter.since.map_or(0, millis), filter.until.map_or(i64::MAX, millis)];
            let values = times.map(Value::from).into();
            terms.push(Term { index: BY_TIME, sql: "time >= ? AND time < ?", values });
        }
        let end = "SELECT coalesce(max(sequence), 0) + 1 FROM records";
        let before = connection.query_row(end, [], |row| row.get::<_, i64>(0))?;
        let before = before.min(filter.before.unwrap_or(i64::MAX));
        let before = if filter.label.is_some() && format <= 2 { 0 } else { before };
        let mut search = Self {
            terms,
            only_starts,
            zone: filter.zone.clone(),
            access: "NOT INDEXED".to_owned(),
            after: 0,
            before,
        };
        if format > 1 {
            search.choose_index(connection, filter.limit)?;
        }
        Ok(search)
    }

    fn choose_index(&mut self, connection: &Connection, limit: usize) -> rusqlite::Result<()> {
        let counts = self.terms.iter().map(|term| Ok((term.count(connection)?, term)));
        let counts = counts.collect::<rusqlite::Result<Vec<_>>>()?;
        let Some(&(count, best)) = counts.iter().min_by_key(|(count, _)| *count) else {
            return Ok(());
        };
        // The index of times is not in the order of the rows, since the wall clock can jump. With
        // too many to sort, it gives the first and the last row instead.
        if count < FEW || best.index != BY_TIME {
            self.access = format!("INDEXED BY {}", best.index);
        }
        if count == FEW
            && let Some(times) = self.terms.iter().position(|term| term.index == BY_TIME)
            && !self.narrow_to_newest(connection, limit)?
        {
            let times = &self.terms[times];
            let query = format!(
                "SELECT min(sequence), max(sequence) FROM records INDEXED BY {BY_TIME} WHERE {}",
                times.sql
            );
            let (first, last): (Option<i64>, Option<i64>) =
                connection
                    .query_row(&query, params_from_iter(&times.values), |it| it.try_into())?;
            self.after = first.unwrap_or(1) - 1;
            self.before = self.before.min(last.unwrap_or(0) + 1);
        }
        Ok(())
    }

    /// Keeps to the newest few rows if `limit` of them match, and says whether it did.
    fn narrow_to_newest(
        &mut self,
        connection: &Connection,
        limit: usize,
    ) -> rusqlite::Result<bool> {
        if limit >= FEW as usize {
            return Ok(false);
        }
        self.after = (self.before - FEW).max(0);
        let query = self.sql("1", "ORDER BY sequence DESC LIMIT 1 OFFSET ?");
        connection.prepare(&query)?.exists(self.parameters(limit))
    }

    /// Selects `columns` of the matches, in a table called `found`.
    pub fn sql(&self, columns: &str, rest: &str) -> String {
        let terms: String = self.terms.iter().map(|term| format!(" AND {}", term.sql)).collect();
        let terms = terms + if self.zone.is_some() { " AND json ->> 'zone' = ?" } else { "" };
        let terms = terms + if self.only_starts { " AND state = 'start'" } else { "" };
        format!(
            "SELECT {columns} FROM records AS found {} WHERE sequence > ? AND sequence < ?{terms} {rest}",
            self.access
        )
    }

    /// For [`Self::sql`], whose `rest` has one parameter.
    pub fn parameters(&self, last: usize) -> impl rusqlite::Params + use<> {
        let terms = self.terms.iter().flat_map(|term| term.values.iter().cloned());
        let terms = terms.chain(self.zone.clone().map(Value::from));
        let last = i64::try_from(last).unwrap_or(i64::MAX);
        let all = [self.after, self.before].map(Value::from).into_iter().chain(terms);
        params_from_iter(Vec::from_iter(all.chain([last.into()])))
    }
}
