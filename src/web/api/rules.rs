//! The routes that change something: a camera's rules, and its reference view.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::extract::rejection::JsonRejection;
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::task::spawn_blocking;

use super::saving::unsaved;
use super::{Api, OneCamera, Parameters};
use crate::analyzer::rules::{KINDS, Listed};
use crate::config::SCHEMA;
use crate::model::command::Command;
use crate::web::edit::{self, Draft, Editable, Rule};
use crate::web::problem::Problem;

pub async fn read(
    State(api): State<Arc<Api>>,
    Parameters(OneCamera { camera }): Parameters<OneCamera>,
) -> Result<Json<Value>, Problem> {
    let (settings, running) = (api.live.settings(), api.camera(&camera, |it| it.settings.clone())?);
    let source_id = edit::source_id(&running);
    let Editable { draft, revision, read_only, camera } =
        spawn_blocking(move || edit::open(&settings, &running)).await?;
    let by_kind = |show: &dyn Fn(&Listed) -> Value| -> Value {
        KINDS.iter().map(|listed| (listed.example.kind().as_str(), show(listed))).collect()
    };
    let starting_point = |listed: &Listed| match (listed.example.kind(), camera.thermal) {
        (kind, Some(_)) => {
            json!(Rule::thermal_starting_point(kind, draft.degrees().unwrap_or("°C")))
        }
        (kind, None) => json!(Rule::starting_point(kind)),
    };
    let all_keys =
        &SCHEMA["properties"]["camera"]["items"]["properties"]["rule"]["items"]["properties"];
    let is_common =
        |(key, _): &(&String, _)| KINDS.iter().all(|kind| !kind.keys.contains_key(*key));
    let common = all_keys.as_object().into_iter().flatten().filter(is_common);
    Ok(Json(json!({
        "revision": revision,
        "draft": draft,
        "source_id": source_id,
        "thermal": camera.thermal.map(|it| json!({ "scale": it.scale, "offset": it.offset })),
        "defaults": by_kind(&starting_point),
        "common_keys": Value::from_iter(common.map(|(key, schema)| (key.clone(), schema.clone()))),
        "keys": by_kind(&|listed| json!(listed.keys)),
        "read_only": read_only,
    })))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    revision: String,
    draft: Draft,
}

pub async fn write(
    State(api): State<Arc<Api>>,
    Parameters(OneCamera { camera }): Parameters<OneCamera>,
    body: Result<Json<Edit>, JsonRejection>,
) -> Result<Json<Value>, Problem> {
    let Json(Edit { revision, draft }) = body?;
    let (settings, running) = (api.live.settings(), api.camera(&camera, |it| it.settings.clone())?);
    let saving = api.save(move |_, _| {
        let saved = edit::save(&settings, &running, &revision, draft)?;
        log::info!("{}: zones and rules saved from the page", running.name);
        Ok(saved)
    });
    let (Editable { draft, revision, camera, .. }, reason) = match saving.await? {
        Ok(saved) => saved,
        Err(why) => {
            return unsaved(
                why,
                "this camera, its zones or its rules were changed in the config file meanwhile",
            );
        }
    };
    // A fault elsewhere in the file can keep the camera from running with this revision.
    let is_running = api.camera(&camera.name, |it| Draft::of(&it.settings) == Draft::of(&camera));
    let reason = (!is_running.unwrap_or(false))
        .then(|| reason.unwrap_or_else(|| "the config file was changed again meanwhile".into()));
    Ok(Json(json!({
        "saved": true,
        "camera": camera.name,
        "revision": revision,
        "draft": draft,
        "applied": reason.is_none(),
        "reason": reason,
    })))
}

pub async fn accept_view(
    State(api): State<Arc<Api>>,
    Parameters(OneCamera { camera }): Parameters<OneCamera>,
) -> Result<(StatusCode, Json<Value>), Problem> {
    api.camera(&camera, |_| ())?;
    let sent = api.commands.send(Command::AcceptView { camera: Some(camera) });
    sent.map_err(|error| Problem::unavailable(error.to_string()))?;
    Ok((StatusCode::ACCEPTED, Json(json!({}))))
}
