//! The routes that change something: a camera's rules, and its reference view.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::extract::rejection::JsonRejection;
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::broadcast::Receiver;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::{Api, OneCamera, Parameters};
use crate::model::command::Command;
use crate::model::record::{Kind, Record};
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
    let [motion, range, level] = [Kind::Motion, Kind::Range, Kind::Level].map(Rule::starting_point);
    Ok(Json(json!({
        "revision": draft.revision(),
        "draft": draft,
        "defaults": { "motion": motion, "range": range, "level": level },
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
    let (node, records) = (api.clone(), api.live.records());
    // All in one task, which runs to its end even if the client hangs up.
    let saving = spawn_blocking(move || {
        let _turn = turn;
        let revision = edit::save(settings.file.as_deref(), &running, &revision, &draft)?;
        log::info!("{}: zones and rules saved from the page", running.name);
        // A node that is stopping reads the file at its next start.
        let _ = node.send(Command::Reload);
        Ok(revision)
    });
    match saving.await? {
        Ok(revision) => {
            let reloading = timeout(RELOAD_TIMEOUT, reloaded(&api, &camera, &revision, records));
            let late = |_| Err("the config is still being read".into());
            let reason = reloading.await.unwrap_or_else(late).err();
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

/// Waits until `camera` runs with `revision`. A fault elsewhere in the file can prevent that.
async fn reloaded(
    api: &Api,
    camera: &str,
    revision: &str,
    mut records: Receiver<Arc<Record>>,
) -> Result<(), String> {
    loop {
        let running = api.camera(camera, |view| view.settings.clone());
        if running.is_ok_and(|running| Draft::of(&running).revision() == revision) {
            return Ok(());
        }
        // Whatever makes it miss records may have made it miss the reload's notice.
        while let Ok(record) = records.recv().await {
            match &*record {
                Record::Notice(it) if it.reason == "reload_refused" => {
                    return Err(it.detail.clone());
                }
                Record::Notice(_) => break,
                _ => {}
            }
        }
    }
}

pub async fn accept_view(
    State(api): State<Arc<Api>>,
    Parameters(OneCamera { camera }): Parameters<OneCamera>,
) -> Result<(StatusCode, Json<Value>), Problem> {
    api.camera(&camera, |_| ())?;
    api.send(Command::AcceptView { camera: Some(camera) })?;
    Ok((StatusCode::ACCEPTED, Json(json!({}))))
}
