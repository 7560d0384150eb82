//! Pictures on request. A client asks again when it is ready, so a slow one only gets fewer.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::State;
use axum::extract::rejection::JsonRejection;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::task::spawn_blocking;
use tokio::time::timeout_at;

use super::{Api, OneCamera, Pairs, Parameters};
use crate::analyzer::outcome::Observation;
use crate::web::edit::Draft;
use crate::web::preview;
use crate::web::problem::Problem;

const LONGEST_WAIT: Duration = Duration::from_secs(2);
const MAX_FPS: f64 = 15.0;
const MIN_FPS: f64 = 0.1;

#[derive(Clone, Copy, Deserialize)]
pub struct Wanted {
    fps: Option<f64>,
    width: Option<u32>,
    #[serde(default)]
    after: u64,
    #[serde(default)]
    analysis: bool,
    /// Tells one client's preview from another's.
    #[serde(default)]
    id: u64,
    /// Seconds. A browser has few connections for all its windows, so the page waits little.
    wait: Option<f64>,
}

pub async fn frames(
    State(api): State<Arc<Api>>,
    Parameters(wanted): Parameters<Wanted>,
    query: Pairs,
) -> Result<Json<Value>, Problem> {
    let (cursor, observations) = next_pictures(&api, &query.all("camera"), wanted).await?;
    let show = move |it: &Arc<Observation>| {
        preview::frame(it, wanted.analysis.then_some(it), wanted.width)
    };
    let frames: Vec<_> =
        spawn_blocking(move || observations.iter().filter_map(show).collect()).await?;
    Ok(Json(json!({ "cursor": cursor, "frames": frames })))
}

pub async fn trial(
    State(api): State<Arc<Api>>,
    Parameters(wanted): Parameters<Wanted>,
    Parameters(OneCamera { camera }): Parameters<OneCamera>,
    body: Result<Json<Draft>, JsonRejection>,
) -> Result<Json<Value>, Problem> {
    let Json(draft) = body?;
    let running = api.camera(&camera, |view| view.settings.clone())?;
    let settings = spawn_blocking(move || draft.with_units(&running).lay_over(&running)).await??;
    let draft_preview = api.previews.join((camera.clone(), wanted.id))?;
    let (cursor, mut observations) = next_pictures(&api, &[camera], wanted).await?;
    let Some(observation) = observations.pop() else {
        return Ok(Json(json!({ "cursor": cursor, "frames": [], "warnings": [] })));
    };
    let evaluating = spawn_blocking(move || {
        let result = draft_preview.evaluate(settings, &observation);
        let (tried, warnings) = result.map_err(|error| Problem::unavailable(error.to_string()))?;
        let frames = Vec::from_iter(preview::frame(&observation, Some(&tried), wanted.width));
        Ok(Json(json!({ "cursor": cursor, "frames": frames, "warnings": warnings })))
    });
    evaluating.await?
}

/// Waits a while for one of `cameras` to have a picture that is newer than the client's cursor.
async fn next_pictures(
    api: &Api,
    cameras: &[String],
    Wanted { fps, after, wait, .. }: Wanted,
) -> Result<(u64, Vec<Arc<Observation>>), Problem> {
    let fps = fps.unwrap_or(1.0);
    if cameras.is_empty() || !(MIN_FPS..=MAX_FPS).contains(&fps) {
        let why = format!("name at least one `camera`, and an `fps` from {MIN_FPS} to {MAX_FPS}");
        return Err(Problem::bad_request(why));
    }
    let wait = wait.map_or(Ok(LONGEST_WAIT), Duration::try_from_secs_f64);
    let wait = wait.map_err(|_| Problem::bad_request("`wait` needs a number of seconds"))?;
    let (now, interval) = (Instant::now(), Duration::from_secs_f64(fps.recip()));
    for camera in cameras {
        api.camera(camera, |view| view.ask(interval, now))?;
    }
    let mut pictures = api.live.pictures();
    // A cursor from before a restart may be ahead of this run's.
    let after = if after > *pictures.borrow() { 0 } else { after };
    loop {
        let (cursor, found) = {
            // Serial numbers are given out under this lock, so none is missed or seen twice.
            let node = api.live.node();
            let latest = cameras.iter().filter_map(|name| node.cameras.get(name)?.latest.as_ref());
            let newer = latest.filter(|(serial, _)| *serial > after).map(|(_, it)| it.clone());
            (*pictures.borrow_and_update(), Vec::from_iter(newer))
        };
        let deadline = (now + wait.min(LONGEST_WAIT)).into();
        if !found.is_empty() || timeout_at(deadline, pictures.changed()).await.is_err() {
            return Ok((cursor, found));
        }
    }
}

#[derive(Deserialize)]
pub struct Spot {
    camera: String,
    x: f64,
    y: f64,
    wait: Option<f64>,
}

pub async fn pixel(
    State(api): State<Arc<Api>>,
    Parameters(Spot { camera, x, y, wait }): Parameters<Spot>,
) -> Result<Json<Value>, Problem> {
    if ![x, y].iter().all(|share| (0.0..=1.0).contains(share)) {
        return Err(Problem::bad_request("`x` and `y` run from 0 to 1"));
    }
    let wanted = Wanted { fps: None, width: None, after: 0, analysis: false, id: 0, wait };
    let (_, observations) = next_pictures(&api, &[camera], wanted).await?;
    let pixel = observations.first().and_then(|observation| preview::pixel(observation, x, y));
    pixel.map(Json).ok_or_else(|| Problem::unavailable("the camera has delivered no picture"))
}
