//! The page's files, which are part of the binary.

use axum::extract::Path;
use axum::http::header;
use axum::response::{Html, IntoResponse, Response};

use super::problem::Problem;

macro_rules! files {
    ($($name:literal)*) => {
        &[$(($name, include_str!(concat!("page/", $name)))),*]
    };
}

const FILES: &[(&str, &str)] = files!(
    "api.js" "camera.js" "dom.js" "editor.js" "event.js" "events.js" "format.js" "gauge.js"
    "heat.js" "main.js" "node.js" "notices.js" "overview.js" "picture.js" "plot.js" "probe.js"
    "problems.js"
    "rule-form.js" "shape-list.js" "shapes.js" "sketch.js" "stage.js" "timeline.js" "traces.js"
    "base.css" "camera.css" "controls.css" "editor.css" "events.css" "overview.css" "icon.svg"
);

pub async fn index() -> Html<&'static str> {
    Html(include_str!("page/index.html"))
}

pub fn sign_in(after_wrong_token: bool) -> Html<String> {
    let page = include_str!("page/sign-in.html");
    Html(if after_wrong_token { page.replace(" hidden", "") } else { page.into() })
}

/// Whether the sign-in form needs this file.
pub fn is_public(path: &str) -> bool {
    matches!(path, "/page/base.css" | "/page/controls.css" | "/page/icon.svg")
}

pub async fn file(Path(name): Path<String>) -> Result<Response, Problem> {
    let found = FILES.iter().find(|(known, _)| *known == name);
    let (_, text) = found.ok_or_else(|| Problem::not_found("the page has no such file"))?;
    let kind = match name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        _ => "image/svg+xml",
    };
    Ok(([(header::CONTENT_TYPE, kind)], *text).into_response())
}
