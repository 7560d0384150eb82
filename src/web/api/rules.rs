//! The routes that change something: a camera's rules, and its reference view.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::extract::rejection::JsonRejection;
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::{Api, OneCamera, Parameters};
use crate::analyzer::rules::{KINDS, Listed};
use crate::model::command::Command;
use crate::web::edit::{self, Draft, Rule, Unsaved};
use crate::web::problem::Problem;

const RELOAD_TIMEOUT: Duration = Duration::from_secs(10);

pub async fn read(
    State(api): State<Arc<Api>>,
    Parameters(OneCamera { camera }): Parameters<OneCamera>,
) -> Result<Json<Value>, Problem> {
    let (settings, running) = (api.live.settings(), api.camera(&camera, |it| it.settings.clone())?);
    let (draft, read_only) =
        spawn_blocking(move || edit::open(settings.file.as_deref(), &running)).await?;
    let by_kind = |show: fn(&Listed) -> Value| -> Value {
        KINDS.iter().map(|listed| (listed.example.kind().as_str(), show(listed))).collect()
    };
    Ok(Json(json!({
        "revision": draft.revision(),
        "draft": draft,
        "defaults": by_kind(|listed| json!(Rule::starting_point(listed.example.kind()))),
        "keys": by_kind(|listed| json!(listed.keys)),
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
    let turn = api.saving.clone().lock_owned().await;
    let (node, (reply, reloaded)) = (api.commands.clone(), oneshot::channel());
    // All in one task, which runs to its end even if the client hangs up.
    let saving = spawn_blocking(move || {
        let _turn = turn;
        let revision = edit::save(settings.file.as_deref(), &running, &revision, &draft)?;
        log::info!("{}: zones and rules saved from the page", running.name);
        // A node that is stopping reads the file at its next start.
        let _ = node.request(Command::Reload, Box::new(|result| drop(reply.send(result))));
        Ok(revision)
    });
    match saving.await? {
        Ok(revision) => {
            // A fault elsewhere in the file can keep the camera from running with this revision.
            let result = timeout(RELOAD_TIMEOUT, reloaded).await;
            let is_running =
                api.camera(&camera, |it| Draft::of(&it.settings).revision() == revision);
            let reason = match result {
                _ if is_running.unwrap_or(false) => None,
                Ok(Ok(Err(error))) => Some(error.to_string()),
                Ok(Ok(Ok(()))) => Some("the config file was changed again meanwhile".into()),
                _ => Some("the config is still being read".into()),
            };
            let applied = reason.is_none();
            Ok(Json(
                json!({ "saved": true, "revision": revision, "applied": applied, "reason": reason }),
            ))
        }
        Err(Unsaved::ReadOnly { reason, toml }) => {
            Ok(Json(json!({ "saved": false, "reason": reason, "toml": toml })))
        }
        Err(Unsaved::Invalid(why)) => Err(Problem::invalid(why)),
        Err(Unsaved::Conflict) => Err(Problem::new(
            StatusCode::CONFLICT,
            "this camera's zones or rules were changed in the config file meanwhile",
        )),
    }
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
