//! A request that failed, as a status and a JSON object that says why.

use axum::Json;
use axum::extract::rejection::{JsonRejection, PathRejection, QueryRejection};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tokio::task::JoinError;

use super::edit::Refused;

#[derive(Debug)]
pub struct Problem {
    status: StatusCode,
    body: Value,
}

impl Problem {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, body: json!({ "error": message.into() }) }
    }

    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, message)
    }

    pub fn no_camera(name: &str) -> Self {
        Self::not_found(format!("there is no camera {name:?}"))
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.status, Json(self.body)).into_response()
    }
}

impl From<JsonRejection> for Problem {
    fn from(rejection: JsonRejection) -> Self {
        let text = rejection.body_text();
        let cause = text.split_once(": ").map(|(_, cause)| format!("bad request body: {cause}"));
        Self::new(rejection.status(), cause.unwrap_or(text))
    }
}

impl From<Refused> for Problem {
    fn from(refused: Refused) -> Self {
        Self { status: StatusCode::UNPROCESSABLE_ENTITY, body: json!(refused) }
    }
}

impl From<PathRejection> for Problem {
    fn from(_: PathRejection) -> Self {
        Self::not_found("there is no such route")
    }
}

impl From<QueryRejection> for Problem {
    fn from(rejection: QueryRejection) -> Self {
        Self::new(rejection.status(), rejection.body_text())
    }
}

impl From<JoinError> for Problem {
    fn from(_: JoinError) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "the request failed; the log says why")
    }
}
