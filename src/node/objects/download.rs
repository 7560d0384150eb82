//! Fetches a file whose size and hash are known beforehand.

use std::env;
use std::io::Read;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use sha2::{Digest, Sha256};
use ureq::Agent;

use crate::model::error::Error;
use crate::model::redaction::redact_library;
use crate::tls;

/// Names a folder on a web server that has the files, for a network without the internet.
const MIRROR: &str = "TILEWATCH_MIRROR";
const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);
const TOTAL_TIMEOUT: Duration = Duration::from_secs(600);

pub struct Pinned<'a> {
    pub folder: &'a str,
    pub name: &'a str,
    pub bytes: usize,
    pub sha256: &'a str,
}

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// It shows only on a terminal.
pub fn progress_bar(bytes: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{wide_bar} {bytes} of {total_bytes}  {eta} left");
    ProgressBar::new(bytes).with_style(style.expect("the template is fixed"))
}

impl Pinned<'_> {
    pub fn url(&self) -> String {
        let mirror = env::var(MIRROR).ok().filter(|it| !it.is_empty());
        format!("{}/{}", mirror.as_deref().unwrap_or(self.folder).trim_end_matches('/'), self.name)
    }

    pub fn verify(&self, bytes: &[u8]) -> Result<(), Error> {
        let (found, wanted) = (bytes.len(), self.bytes);
        match sha256(bytes) {
            _ if found < wanted => {
                Err(Error::failed(format!("it is cut off at {found} of {wanted} bytes")))
            }
            hash if hash != self.sha256 => {
                Err(Error::failed(format!("its SHA-256 is not {}", self.sha256)))
            }
            _ => Ok(()),
        }
    }

    pub fn download(&self) -> Result<Vec<u8>, Error> {
        let url = self.url();
        let shown = redact_library(&url);
        log::info!("downloading {shown}");
        let bar = progress_bar(self.bytes as u64);
        let fetched = self.fetch(&url, &bar).and_then(|bytes| self.verify(&bytes).map(|()| bytes));
        bar.finish_and_clear();
        fetched.map_err(|cause| Error::failed(format!("cannot download {shown}: {cause}")))
    }

    fn fetch(&self, url: &str, bar: &ProgressBar) -> Result<Vec<u8>, Error> {
        let failed = |error: &dyn ToString| Error::failed(redact_library(&error.to_string()));
        let config = Agent::config_builder()
            .tls_config(tls::for_http(tls::roots(None).ok()))
            .timeout_connect(Some(ANSWER_TIMEOUT))
            .timeout_recv_response(Some(ANSWER_TIMEOUT))
            .timeout_global(Some(TOTAL_TIMEOUT));
        let response = config.build().new_agent().get(url).call().map_err(|it| failed(&it))?;
        let mut bytes = Vec::new();
        let body = response.into_body().into_reader().take(self.bytes as u64 + 1);
        bar.wrap_read(body).read_to_end(&mut bytes).map_err(|it| failed(&it))?;
        Ok(bytes)
    }
}
