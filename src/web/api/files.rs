//! Snapshots and clips from the journal's folder, and nothing else of it or outside it.

use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{self, Request, State};
use axum::http::{HeaderValue, header};
use axum::response::Response;
use tokio::task::spawn_blocking;
use tower_http::services::ServeFile;

use super::Api;
use crate::web::problem::Problem;

pub async fn file(
    State(api): State<Arc<Api>>,
    extract::Path(path): extract::Path<PathBuf>,
    request: Request,
) -> Result<Response, Problem> {
    let missing =
        || Problem::not_found("there is no such snapshot or clip; the journal deletes the oldest");
    let journal = api.live.settings().outputs.journal.clone().ok_or_else(missing)?;
    let file = spawn_blocking(move || resolve(&journal.dir, &path)).await?;
    let file = file.map_err(|_| missing())?;
    let mut response = ServeFile::new(file).try_call(request).await.map_err(|_| missing())?;
    // A clip grows while its event lasts, so a browser has to ask whether its copy is still good.
    let caching = HeaderValue::from_static("private, no-cache");
    response.headers_mut().insert(header::CACHE_CONTROL, caching);
    Ok(response.map(Body::new))
}

/// Links are followed first, so that none leads out of the folder or to the database.
fn resolve(folder: &Path, path: &Path) -> io::Result<PathBuf> {
    if path.components().all(|part| matches!(part, Component::Normal(_))) {
        let file = folder.join(path).canonicalize()?;
        let is_evidence = file.extension().is_some_and(|ending| ending == "jpg" || ending == "mp4");
        if is_evidence && file.starts_with(folder.canonicalize()?) && file.is_file() {
            return Ok(file);
        }
    }
    Err(io::ErrorKind::NotFound.into())
}
