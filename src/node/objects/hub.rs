//! Models from the Hugging Face hub. It shares the cache and the login of the hub's other clients.

use std::path::PathBuf;

use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};
use hf_hub::{HFClientSync, HFError, split_id};
use indicatif::ProgressBar;

use super::{Download, download};
use crate::model::error::Error;
use crate::model::redaction::{self, redact_library};

/// `None` if the file is not in the cache, and may not be downloaded.
pub fn fetch(repository: &str, file: &str, download: Download) -> Result<Option<PathBuf>, Error> {
    std::env::var("HF_TOKEN").iter().for_each(|token| redaction::remember(token));
    let failed = |error: HFError| Error::failed(redact_library(&error.to_string()));
    let (owner, name) = split_id(repository);
    let model = HFClientSync::new().map_err(failed)?.model(owner, name);
    let request = || model.download_file().filename(file);
    let cached = request().local_files_only(true).send().ok();
    if cached.is_some() || download == Download::Never {
        return Ok(cached);
    }
    log::info!("downloading {file} of {repository}");
    let bar = download::progress_bar(0);
    let fetched = request().progress(Progress(bar.clone())).send();
    bar.finish_and_clear();
    fetched.map(Some).map_err(failed)
}

struct Progress(ProgressBar);

impl ProgressHandler for Progress {
    fn on_progress(&self, event: &ProgressEvent) {
        match event {
            ProgressEvent::Download(DownloadEvent::Start { total_bytes, .. }) => {
                self.0.set_length(*total_bytes)
            }
            ProgressEvent::Download(DownloadEvent::Progress { files }) => {
                files.iter().for_each(|file| self.0.set_position(file.bytes_completed))
            }
            ProgressEvent::Download(DownloadEvent::AggregateProgress {
                bytes_completed, ..
            }) => self.0.set_position(*bytes_completed),
            _ => {}
        }
    }
}
