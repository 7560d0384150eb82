//! What every change of the config file shares: one at a time, then a reload.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::http::StatusCode;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::Api;
use crate::model::command::Command;
use crate::web::edit::Unsaved;
use crate::web::problem::Problem;

const RELOAD_TIMEOUT: Duration = Duration::from_secs(10);
const REMEMBERED: usize = 64;

/// The latest changes by their clients' words for them, each with the name of its entry.
#[derive(Default)]
pub struct RecentChanges(VecDeque<(String, Option<String>)>);

impl RecentChanges {
    pub fn find(&self, word: Option<&str>) -> Option<Option<String>> {
        self.0.iter().find(|(known, _)| Some(known.as_str()) == word).map(|(_, name)| name.clone())
    }

    pub fn add(&mut self, word: Option<String>, name: Option<String>) {
        self.0.truncate(REMEMBERED - 1);
        word.into_iter().for_each(|word| self.0.push_front((word, name.clone())));
    }
}

impl Api {
    /// Gives what `write` does, and why the node does not run the new file if that is so.
    pub(super) async fn save<T: Send + 'static>(
        self: &Arc<Self>,
        write: impl FnOnce(&Self, &mut RecentChanges) -> Result<T, Unsaved> + Send + 'static,
    ) -> Result<Result<(T, Option<String>), Unsaved>, Problem> {
        let (api, mut turn) = (self.clone(), self.saving.clone().lock_owned().await);
        let (reply, reloaded) = oneshot::channel();
        // All in one task, which runs to its end even if the client hangs up.
        let saving = spawn_blocking(move || {
            let saved = write(&api, &mut turn)?;
            // A node that is stopping reads the file at its next start.
            let _ = api.commands.request(Command::Reload, Box::new(|it| drop(reply.send(it))));
            Ok(saved)
        });
        let saved = match saving.await? {
            Ok(saved) => saved,
            Err(unsaved) => return Ok(Err(unsaved)),
        };
        let reason = match timeout(RELOAD_TIMEOUT, reloaded).await {
            Ok(Ok(result)) => result.err().map(|error| error.to_string()),
            _ => Some("the config is still being read".to_owned()),
        };
        Ok(Ok((saved, reason)))
    }
}

pub fn unsaved(why: Unsaved, conflict: &str) -> Result<Json<Value>, Problem> {
    match why {
        Unsaved::ReadOnly { reason, toml, advice } => {
            Ok(Json(json!({ "saved": false, "reason": reason, "toml": toml, "advice": advice })))
        }
        Unsaved::Invalid(refused) => Err(refused.into()),
        Unsaved::Conflict => Err(Problem::new(StatusCode::CONFLICT, conflict)),
    }
}
