//! The state of the node: for the page, for Prometheus and for health probes.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::{Extension, Json};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Api, Parameters, arming};
use crate::status::{counters, metrics};
use crate::web::guard::Access;
use crate::web::live::{HISTORY_SECONDS, Trace};
use crate::web::problem::Problem;

/// Ten of the rules thread's ticks. The health verdict waits longer, since it wakes people.
const STALLED: Duration = Duration::from_millis(2500);

pub async fn metrics(State(api): State<Arc<Api>>) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, metrics::CONTENT_TYPE)], metrics::render(&api.monitor))
}

pub async fn health(
    State(api): State<Arc<Api>>,
    Extension(access): Extension<Access>,
) -> impl IntoResponse {
    let health = api.monitor.health();
    let status = if health.healthy { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    match access {
        Access::Full => (status, Json(health).into_response()),
        Access::Public => (status, Json(json!({ "healthy": health.healthy })).into_response()),
    }
}

pub async fn liveness(State(api): State<Arc<Api>>) -> impl IntoResponse {
    let alive = api.monitor.is_alive();
    let status = if alive { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    (status, Json(json!({ "alive": alive })))
}

pub async fn status(State(api): State<Arc<Api>>) -> Json<Value> {
    let settings = api.live.settings();
    let is_stalled =
        api.monitor.status.lock().heartbeat.elapsed() > STALLED || !api.monitor.is_alive();
    let cameras = settings.cameras.iter().filter_map(|camera| {
        let armed = api.monitor.is_armed(&camera.name);
        let status = api.monitor.status.lock().cameras.get(&camera.name)?.clone();
        let mut shown = api
            .camera(&camera.name, |view| view.to_json(&status, armed, is_stalled, Instant::now()))
            .ok()?;
        let persisted = api.monitor.storage.persisted.lock();
        let left = persisted.get(&camera.name).timer.map(|it| it.remaining(SystemTime::now()));
        shown["until"] = left.map(arming::time_after).into();
        shown["crossings"] = json!({});
        for (rule, way) in counters(camera) {
            shown["crossings"][rule][way.as_str()] =
                persisted.total(&camera.name, rule, way).into();
        }
        Some(shown)
    });
    let cameras: Vec<_> = cameras.collect();
    let notices = api.live.node().notices.clone();
    let event_records = api.live.node().event_records;
    Json(json!({
        "node": settings.node,
        "version": env!("CARGO_PKG_VERSION"),
        "journal": settings.outputs.journal.is_some(),
        "token": settings.http.as_ref().is_some_and(|http| http.token.is_some()),
        "event_records": event_records,
        "health": api.monitor.health(),
        "cameras": cameras,
        "notices": notices,
    }))
}

#[derive(Deserialize)]
pub struct Recent {
    camera: String,
    #[serde(default)]
    since: u32,
}

pub async fn history(
    State(api): State<Arc<Api>>,
    Parameters(Recent { camera, since }): Parameters<Recent>,
) -> Result<Json<History>, Problem> {
    let second = api.live.second();
    let since = since.max((second + 1).saturating_sub(HISTORY_SECONDS));
    let rules = api.camera(&camera, |view| view.history.since(since))?;
    Ok(Json(History { second, seconds: HISTORY_SECONDS, rules }))
}

#[derive(Serialize)]
pub struct History {
    second: u32,
    seconds: u32,
    rules: Vec<Trace>,
}
