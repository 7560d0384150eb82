//! The live stream of records, as JSON Lines.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use axum::body::Body;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use futures_util::stream;
use tokio::sync::OwnedSemaphorePermit;
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;
use tokio::time::{Instant, timeout_at};

use super::{Api, Pairs};
use crate::model::record::{Notice, Record};
use crate::web::problem::Problem;

/// Silence for this long is broken by a line, so that both ends notice a dead link.
const HEARTBEAT: Duration = Duration::from_secs(15);

pub async fn records(
    State(api): State<Arc<Api>>,
    query: Pairs,
) -> Result<impl IntoResponse, Problem> {
    let seat = api.streams.clone().try_acquire_owned();
    let reader = Reader {
        records: api.live.records(),
        cameras: query.all("camera"),
        types: query.all("type"),
        _seat: seat.map_err(|_| Problem::unavailable("too many clients read the records"))?,
    };
    let lines = stream::unfold(reader, async |mut reader| {
        let line = reader.next_line().await?;
        Some((line.map(|line| line + "\n"), reader))
    });
    // The second header keeps nginx from holding lines back.
    let headers =
        [(header::CONTENT_TYPE.as_str(), "application/x-ndjson"), ("x-accel-buffering", "no")];
    Ok((headers, Body::from_stream(lines)))
}

struct Reader {
    records: Receiver<Arc<Record>>,
    /// Empty for all.
    cameras: Vec<String>,
    types: Vec<String>,
    _seat: OwnedSemaphorePermit,
}

impl Reader {
    async fn next_line(&mut self) -> Option<serde_json::Result<String>> {
        let heartbeat = Instant::now() + HEARTBEAT;
        loop {
            return Some(match timeout_at(heartbeat, self.records.recv()).await {
                Ok(Ok(record)) if self.wants(&record) => serde_json::to_string(&record),
                Ok(Ok(_)) => continue,
                Ok(Err(RecvError::Lagged(count))) => serde_json::to_string(&missed(count)),
                Ok(Err(RecvError::Closed)) => return None,
                Err(_) => Ok(r#"{"type":"heartbeat","camera":null}"#.into()),
            });
        }
    }

    fn wants(&self, record: &Record) -> bool {
        let among = |names: &[String], name: Option<&str>| {
            names.is_empty() || names.iter().any(|known| Some(known.as_str()) == name)
        };
        among(&self.cameras, record.camera()) && among(&self.types, Some(record.type_name()))
    }
}

fn missed(count: u64) -> Record {
    Record::Notice(Notice {
        camera: None,
        time: Some(SystemTime::now()),
        reason: "records_missed".into(),
        detail: format!("this client read too slowly, and missed up to {count} records"),
    })
}
