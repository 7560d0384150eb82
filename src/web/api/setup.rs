//! The routes that set up cameras and outputs, try them, and find cameras.

use std::sync::Arc;
use std::thread;

use axum::Json;
use axum::extract::rejection::{JsonRejection, PathRejection};
use axum::extract::{Path, State};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio::task::spawn_blocking;

use super::saving::unsaved;
use super::{Api, Parameters};
use crate::capture::discover::{self, Announced};
use crate::web::edit::{ConfigFile, Unsaved};
use crate::web::problem::Problem;
use crate::web::setup::{self, Entry, Form, Section, checks};

type Answer = Result<Json<Value>, Problem>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Which {
    name: Option<String>,
    /// For a removal, which has no body.
    revision: Option<String>,
    /// The client's own word for this change. One that is sent again is not made twice.
    once: Option<String>,
}

pub async fn read(State(api): State<Arc<Api>>) -> Answer {
    let path = api.live.settings().file.clone();
    let reading = spawn_blocking(move || {
        let file = ConfigFile::read(path.as_deref());
        let read_only = file.as_ref().map_or_else(|it| Some(it.to_string()), ConfigFile::read_only);
        json!({ "read_only": read_only, "sections": setup::show(file.as_ref().ok()) })
    });
    Ok(Json(reading.await?))
}

fn open(api: &Api) -> Result<ConfigFile, Unsaved> {
    let file = ConfigFile::read(api.live.settings().file.as_deref());
    file.map_err(|it| Unsaved::ReadOnly { reason: it.to_string(), toml: None, advice: None })
}

pub async fn write(
    State(api): State<Arc<Api>>,
    section: Result<Path<Section>, PathRejection>,
    Parameters(Which { name, once, .. }): Parameters<Which>,
    body: Result<Json<Form>, JsonRejection>,
) -> Answer {
    let (Path(section), Json(form)) = (section?, body?);
    change(api, section, once, move |api, file| {
        let entry = Entry::find(file, section, name.as_deref(), form.revision.as_deref())?;
        Ok((entry.name(), Some(entry.save(&form, api.validate)?)))
    })
    .await
}

pub async fn remove(
    State(api): State<Arc<Api>>,
    section: Result<Path<Section>, PathRejection>,
    Parameters(Which { name, revision, once }): Parameters<Which>,
) -> Answer {
    let Path(section) = section?;
    change(api, section, once, move |_, file| {
        let entry = Entry::find(file, section, name.as_deref(), revision.as_deref())?;
        entry.remove().map(|()| (entry.name(), None))
    })
    .await
}

/// `make` gives the entry's name before and after.
async fn change(
    api: Arc<Api>,
    section: Section,
    once: Option<String>,
    make: impl FnOnce(&Api, &ConfigFile) -> Result<(Option<String>, Option<String>), Unsaved>
    + Send
    + 'static,
) -> Answer {
    let saving = api.save(move |api, recent| {
        if let Some(name) = recent.find(once.as_deref()) {
            return Ok(name);
        }
        let (old, new) = make(api, &open(api)?)?;
        log::info!("[{}] was changed from the page", section.key());
        if let Some(old) = old.filter(|old| section == Section::Camera && Some(old) != new.as_ref())
        {
            move_memory(api, &old, new.as_deref());
        }
        recent.add(once, new.clone());
        Ok(new)
    });
    match saving.await? {
        Ok((name, reason)) => Ok(Json(
            json!({ "saved": true, "name": name, "applied": reason.is_none(), "reason": reason }),
        )),
        Err(why) => unsaved(why, "this entry was changed in the config file meanwhile"),
    }
}

/// A renamed camera stays disarmed, and keeps its reference view and its totals. A later camera of
/// the old name starts afresh.
fn move_memory(api: &Api, old: &str, new: Option<&str>) {
    let mut persisted = api.monitor.storage.persisted.lock();
    let memory = persisted.get(old);
    persisted.change(old, |it| *it = Default::default());
    new.inspect(|new| persisted.change(new, |it| *it = memory));
    api.monitor.storage.writer.wake.notify();
}

pub async fn test(
    State(api): State<Arc<Api>>,
    section: Result<Path<Section>, PathRejection>,
    Parameters(Which { name, .. }): Parameters<Which>,
    body: Result<Json<Form>, JsonRejection>,
) -> Answer {
    let (Path(section), Json(form)) = (section?, body?);
    let testing = on_own_thread(api, move |api| {
        let file = open(api)?;
        let entry = Entry::find(&file, section, name.as_deref(), form.revision.as_deref())?;
        let (tried, index) = entry.try_out(&form)?;
        let is_new =
            form.values.get("source").is_some_and(|it| Some(it) != entry.values().get("source"));
        Ok(checks::run(&tried.settings, section, index, is_new))
    });
    match testing.await? {
        Ok(answer) => Ok(Json(answer)),
        Err(Unsaved::ReadOnly { reason, .. }) => Err(Problem::unavailable(reason)),
        Err(why) => unsaved(why, "this entry was changed in the config file meanwhile"),
    }
}

pub async fn discover(State(api): State<Arc<Api>>) -> Answer {
    let found = on_own_thread(api, |_| discover::search()).await?;
    let cameras = found.map_err(|fault| Problem::unavailable(fault.detail))?.into_iter().map(
        |Announced { address, name, model }| {
            json!({ "address": address.to_string(), "name": name, "model": model })
        },
    );
    Ok(Json(json!({ "cameras": Vec::from_iter(cameras) })))
}

/// For work that waits on the network, and must leave the few workers to the pictures.
async fn on_own_thread<T: Send + 'static>(
    api: Arc<Api>,
    work: impl FnOnce(&Api) -> T + Send + 'static,
) -> Result<T, Problem> {
    let seat = api.tests.clone().try_acquire_owned();
    let seat = seat.map_err(|_| Problem::unavailable("too many tests are under way; try again"))?;
    let (sender, result) = oneshot::channel();
    let _ = thread::Builder::new().name("web-test".into()).spawn(move || {
        let result = work(&api);
        drop(seat);
        sender.send(result).is_ok()
    });
    result.await.map_err(|_| Problem::unavailable("the test failed to run; the log says why"))
}
