//! The page's files, which are part of the binary.

use axum::extract::Path;
use axum::http::header;
use axum::response::{Html, IntoResponse, Response};

use super::problem::Problem;

#[derive(rust_embed::Embed)]
#[folder = "src/web/page"]
struct Files;

pub async fn index() -> Html<&'static str> {
    Html(include_str!("page/index.html"))
}

/// Whether the sign-in form needs this file.
pub fn is_public(path: &str) -> bool {
    matches!(path, "/page/base.css" | "/page/controls.css" | "/page/icon.svg" | "/page/sign-in.js")
}

pub async fn file(Path(name): Path<String>) -> Result<Response, Problem> {
    let missing = || Problem::not_found("the page has no such file");
    let kind = match name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => return Err(missing()),
    };
    Ok(([(header::CONTENT_TYPE, kind)], Files::get(&name).ok_or_else(missing)?.data)
        .into_response())
}
