//! A rule's reported values, for a chart.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::task::spawn_blocking;

use super::{Api, Parameters, events};
use crate::storage::journal;
use crate::web::problem::Problem;

#[derive(Deserialize)]
pub struct Wanted {
    camera: String,
    rule: String,
    since: String,
    /// In seconds.
    step: std::num::NonZeroU32,
}

pub async fn values(
    State(api): State<Arc<Api>>,
    Parameters(Wanted { camera, rule, since, step }): Parameters<Wanted>,
) -> Result<Json<Value>, Problem> {
    let (since, step) = (events::time("since", &since)?, Duration::from_secs(step.get().into()));
    let journal = api.live.settings().outputs.journal.clone();
    let dir =
        journal.ok_or_else(|| Problem::not_found("values are kept only with a [journal]"))?.dir;
    let points =
        spawn_blocking(move || journal::series(&dir, (&camera, &rule), since, step)).await?;
    let points = points.map_err(|error| Problem::unavailable(error.to_string()))?;
    Ok(Json(json!({ "points": points })))
}
