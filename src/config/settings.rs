//! A whole config after validation.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::objects::ObjectSettings;
use crate::analyzer::settings::BackendChoice;
use crate::capture::settings::CameraConfig;
use crate::model::outputs::{EvidenceSettings, HttpSettings, JournalSettings};
use crate::model::secret::Secret;
use crate::sinks::SinkSettings;

/// Settings, and where they were written.
#[derive(Clone, Debug)]
pub struct Loaded {
    pub settings: Settings,
    /// `file:line` of each camera's source, by name, for faults that only GStreamer can find.
    pub places: HashMap<String, String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub node: String,
    pub backend: BackendChoice,
    pub cameras: Vec<Arc<CameraConfig>>,
    /// Write a `tiles` record per frame for each motion or range rule.
    pub tiles: bool,
    /// Write a `tracks` record per frame.
    pub tracks: bool,
    pub objects: ObjectSettings,
    pub outputs: OutputSettings,
    pub http: Option<HttpSettings>,
    /// The config file, if the settings came from one.
    pub file: Option<PathBuf>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct OutputSettings {
    pub journal: Option<JournalSettings>,
    pub evidence: Option<EvidenceSettings>,
    pub sinks: Vec<SinkSettings>,
}

impl OutputSettings {
    pub fn want_pictures(&self) -> bool {
        self.sinks.iter().any(|sink| sink.wants_pictures())
    }
}

impl Settings {
    /// Everything that must be masked in the log.
    pub fn secrets(&self) -> Vec<Secret> {
        let cameras = self.cameras.iter().flat_map(|camera| camera.capture.secrets.clone());
        let sinks = self.outputs.sinks.iter().flat_map(|sink| sink.secrets());
        cameras.chain(sinks).chain(self.http.iter().flat_map(|http| http.token.clone())).collect()
    }
}

/// No cameras, no outputs and every default.
pub fn empty() -> Settings {
    Settings {
        node: default_node(),
        backend: Default::default(),
        cameras: Vec::new(),
        tiles: false,
        tracks: false,
        objects: Default::default(),
        outputs: Default::default(),
        http: None,
        file: None,
    }
}

/// Boards that were flashed from one image share a host name, hence the machine id.
fn default_node() -> String {
    let host = gethostname::gethostname().to_string_lossy().into_owned();
    let machine = std::fs::read_to_string("/etc/machine-id").unwrap_or_default();
    match machine.trim().get(..6) {
        Some(part) => format!("{host}-{part}"),
        None => host,
    }
}
