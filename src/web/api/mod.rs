//! The routes, and what their handlers share. `docs/api.md` describes each.

mod arming;
mod events;
mod files;
mod frames;
mod records;
mod rules;
mod saving;
mod setup;
mod status;
mod values;

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, FromRequestParts, Query};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::Redirect;
use axum::routing::{get, post, put};
use axum::{Router, middleware};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::sync::{Mutex, Semaphore};

use self::saving::RecentChanges;
use super::draft_preview::DraftPreviews;
use super::guard::{self, Guard};
use super::live::{CameraView, Live};
use super::problem::Problem;
use super::setup::Validator;
use super::{assets, connections, sign_in};
use crate::model::command::NodeHandle;
use crate::status::Monitor;

const MAX_BODY_BYTES: usize = 256 << 10;
const MOST_TESTS: usize = 4;

pub struct Api {
    live: Arc<Live>,
    commands: NodeHandle,
    monitor: Monitor,
    previews: Arc<DraftPreviews>,
    streams: Arc<Semaphore>,
    tests: Arc<Semaphore>,
    /// Held while the config file is read, changed and written.
    saving: Arc<Mutex<RecentChanges>>,
    validate: Validator,
}

impl Api {
    pub fn new(
        live: Arc<Live>,
        commands: NodeHandle,
        monitor: Monitor,
        validate: Validator,
    ) -> Self {
        // Streams never end, so they must leave connections for everything else.
        let streams = Arc::new(Semaphore::new(connections::MAX_CONNECTIONS_PER_ADDRESS / 2));
        let (previews, saving) = Default::default();
        let tests = Arc::new(Semaphore::new(MOST_TESTS));
        Self { live, commands, monitor, previews, streams, tests, saving, validate }
    }

    /// For plain HTTP on the port of HTTPS. A container's health check may know no TLS.
    pub fn plain_router(self: Arc<Self>) -> Router {
        let redirect = async |headers: HeaderMap, uri: Uri| {
            let host = headers
                .get(header::HOST)
                .and_then(|it| it.to_str().ok()?.parse::<Authority>().ok());
            let path = uri.path_and_query().map_or("/", |it| it.as_str());
            let target = host.map(|host| Redirect::temporary(&format!("https://{host}{path}")));
            target.ok_or_else(|| Problem::bad_request("this port speaks HTTPS"))
        };
        let refusal =
            async || Problem::bad_request("this port speaks HTTPS; start the URL with https://");
        Router::new()
            .route("/livez", get(status::liveness))
            .fallback(get(redirect).fallback(refusal))
            .with_state(self)
    }

    pub fn router(self: Arc<Self>, guard: Guard) -> Router {
        let guard = Arc::new(guard);
        Router::new()
            .route("/", get(assets::index))
            .route("/page/{name}", get(assets::file))
            .route(
                "/login",
                post(sign_in::login).get(async || Redirect::to("./")).with_state(guard.clone()),
            )
            .route(
                "/logout",
                post(sign_in::logout).get(async || Redirect::to("./")).with_state(guard.clone()),
            )
            .route("/metrics", get(status::metrics))
            .route("/healthz", get(status::health))
            .route("/livez", get(status::liveness))
            .route("/api/status", get(status::status))
            .route("/api/history", get(status::history))
            .route("/api/records", get(records::records))
            .route("/api/events", get(events::events))
            .route("/api/names", get(events::names))
            .route("/api/values", get(values::values))
            .route("/api/frames", get(frames::frames))
            .route("/api/pixel", get(frames::pixel))
            .route("/api/trial", post(frames::trial))
            .route("/api/rules", get(rules::read).put(rules::write))
            .route("/api/setup", get(setup::read))
            .route("/api/setup/{section}", put(setup::write).delete(setup::remove))
            .route("/api/setup/{section}/test", post(setup::test))
            .route("/api/discover", post(setup::discover))
            .route("/api/accept-view", post(rules::accept_view))
            .route("/api/arm", post(arming::switch::<true>))
            .route("/api/disarm", post(arming::switch::<false>))
            .route("/files/{*path}", get(files::file))
            .fallback(async || Problem::not_found("there is no such route"))
            .method_not_allowed_fallback(async || {
                Problem::new(StatusCode::METHOD_NOT_ALLOWED, "this route takes another method")
            })
            .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
            .layer(middleware::from_fn_with_state(guard, guard::admit))
            .with_state(self)
    }

    /// `look` runs under the lock that the rules thread takes for every frame, so it only copies.
    fn camera<T>(&self, name: &str, look: impl FnOnce(&mut CameraView) -> T) -> Result<T, Problem> {
        self.live.node().cameras.get_mut(name).map(look).ok_or_else(|| Problem::no_camera(name))
    }
}

/// A request's query, refused with a [`Problem`] like everything else.
struct Parameters<T>(T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Parameters<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        Ok(Self(Query::try_from_uri(&parts.uri)?.0))
    }
}

/// All pairs of a query, for the parameters that may be repeated.
type Pairs = Parameters<Vec<(String, String)>>;

impl Pairs {
    /// Sorted, and each once.
    fn all(&self, name: &str) -> Vec<String> {
        let named = self.0.iter().filter(|(key, _)| key == name);
        let mut values: Vec<_> = named.map(|(_, value)| value.clone()).collect();
        values.sort_unstable();
        values.dedup();
        values
    }
}

/// Cameras are named in the query, because a name such as `..` would not survive in a path.
#[derive(Deserialize)]
struct OneCamera {
    camera: String,
}
