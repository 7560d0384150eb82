//! Past events: from the journal, or from memory where there is none.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::SystemTime;

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::task::spawn_blocking;

use super::{Api, Parameters};
use crate::model::record::Event;
use crate::storage::journal::{self, Filter, Occurrence};
use crate::web::problem::Problem;

const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 1000;

#[derive(Deserialize)]
pub struct Wanted {
    camera: Option<String>,
    rule: Option<String>,
    zone: Option<String>,
    id: Option<String>,
    label: Option<String>,
    since: Option<String>,
    until: Option<String>,
    /// Also those that began before `since` and were open then.
    #[serde(default)]
    spanning: bool,
    before: Option<i64>,
    limit: Option<usize>,
}

pub async fn events(
    State(api): State<Arc<Api>>,
    Parameters(wanted): Parameters<Wanted>,
) -> Result<Json<Value>, Problem> {
    let limit = wanted.limit.unwrap_or(DEFAULT_LIMIT);
    if !(1..=MAX_LIMIT).contains(&limit) {
        return Err(Problem::bad_request(format!("`limit` runs from 1 to {MAX_LIMIT}")));
    }
    let filter = Filter {
        camera: wanted.camera,
        rule: wanted.rule,
        zone: wanted.zone,
        id: wanted.id,
        label: wanted.label,
        since: wanted.since.map(|it| time("since", &it)).transpose()?,
        until: wanted.until.map(|it| time("until", &it)).transpose()?,
        before: wanted.before,
        // The extra one tells whether there are more.
        limit: limit + 1,
    };
    let spanning = wanted.spanning;
    let read = if spanning { journal::events_spanning } else { journal::events };
    let mut events = match api.live.settings().outputs.journal.clone() {
        Some(journal) => spawn_blocking(move || read(&journal.dir, &filter))
            .await?
            .map_err(|error| Problem::unavailable(error.to_string()))?,
        None => {
            let node = api.live.node();
            let found = node.events.iter().rev().filter(|event| passes(event, &filter, spanning));
            found.take(filter.limit).cloned().collect()
        }
    };
    let next = (events.len() > limit).then(|| events[limit - 1].sequence);
    events.truncate(limit);
    Ok(Json(json!({ "events": events, "next": next })))
}

/// The cameras, rules and labels that events can be found by, those that have left the config too.
pub async fn names(State(api): State<Arc<Api>>) -> Result<Json<Value>, Problem> {
    let [cameras, rules, labels] = match api.live.settings().outputs.journal.clone() {
        Some(journal) => spawn_blocking(move || journal::names(&journal.dir))
            .await?
            .map_err(|error| Problem::unavailable(error.to_string()))?,
        None => {
            let node = api.live.node();
            let all = |name: fn(&Event) -> Option<&String>| {
                let names =
                    BTreeSet::from_iter(node.events.iter().filter_map(|it| name(&it.start)));
                Vec::from_iter(names.into_iter().cloned())
            };
            [all(|it| Some(&it.camera)), all(|it| Some(&it.rule)), all(|it| it.label.as_ref())]
        }
    };
    Ok(Json(json!({ "cameras": cameras, "rules": rules, "labels": labels })))
}

pub fn time(name: &str, text: &str) -> Result<SystemTime, Problem> {
    text.parse::<jiff::Timestamp>().and_then(SystemTime::try_from).map_err(|_| {
        Problem::bad_request(format!("`{name}` needs a time such as 2025-06-01T18:30:00Z"))
    })
}

fn passes(
    Occurrence { sequence, start, end }: &Occurrence,
    filter: &Filter,
    spanning: bool,
) -> bool {
    let last = if spanning { end.as_ref() } else { Some(start) };
    filter.camera.as_ref().is_none_or(|camera| *camera == start.camera)
        && filter.rule.as_ref().is_none_or(|rule| *rule == start.rule)
        && (filter.label.is_none() || filter.label == start.label)
        && (filter.zone.is_none() || filter.zone == start.zone)
        && filter.id.as_ref().is_none_or(|id| *id == start.id)
        && filter
            .since
            .zip(last)
            .is_none_or(|(since, last)| last.time.is_some_and(|time| time >= since))
        && filter.until.is_none_or(|until| start.time.is_some_and(|time| time < until))
        && filter.before.is_none_or(|before| *sequence < before)
}
