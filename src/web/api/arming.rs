//! Arms and disarms one camera or all.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::{Api, Parameters};
use crate::model::command::Command;
use crate::schema::{names, values};
use crate::web::problem::Problem;

/// A misspelt `camera` must not disarm them all.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Wanted {
    camera: Option<String>,
    #[serde(rename = "for")]
    length: Option<String>,
}

pub async fn switch<const ARMED: bool>(
    State(api): State<Arc<Api>>,
    Parameters(Wanted { camera, length }): Parameters<Wanted>,
) -> Result<Json<Value>, Problem> {
    let length = length.as_deref().map(values::timer).transpose();
    let length = length.map_err(|cause| Problem::bad_request(format!("`for`: {cause}")))?;
    let mut cameras = Vec::from_iter(api.live.settings().cameras.iter().map(|it| it.name.clone()));
    if let Some(name) = &camera {
        if !cameras.contains(name) {
            let hint = names::suggest(name, &cameras);
            return Err(Problem::not_found(format!("there is no camera {name:?}; {hint}")));
        }
        cameras = vec![name.clone()];
    }
    let (reply, done) = oneshot::channel();
    let command = Command::Arm { camera, armed: ARMED, length };
    // A command that is not sent drops its reply.
    let _ = api.commands.request(command, Box::new(|result| drop(reply.send(result))));
    let result = done.await.map_err(|_| Problem::unavailable("the node is stopping"))?;
    result.map_err(|error| Problem::not_found(error.to_string()))?;
    Ok(Json(json!({ "cameras": cameras, "armed": ARMED, "until": length.map(time_after) })))
}

pub fn time_after(length: Duration) -> String {
    let time = (SystemTime::now() + length).max(SystemTime::UNIX_EPOCH);
    humantime::format_rfc3339_seconds(time).to_string()
}
