//! A whole config after validation.

use std::path::PathBuf;
use std::sync::Arc;

use super::camera::CameraSettings;
use super::outputs::{HttpSettings, OutputSettings};
use super::secret::{Secret, is_secret_name};

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub node: String,
    pub backend: BackendChoice,
    pub cameras: Vec<Arc<CameraSettings>>,
    /// Write a `tiles` record per frame for each motion or range rule.
    pub tiles: bool,
    pub outputs: OutputSettings,
    pub http: Option<HttpSettings>,
    /// The config file, if the settings came from one.
    pub file: Option<PathBuf>,
}

impl Settings {
    /// Everything that must be struck from the log.
    pub fn secrets(&self) -> Vec<Secret> {
        let cameras = self.cameras.iter().flat_map(|camera| &camera.capture.secrets);
        let broker = self.outputs.mqtt.iter().flat_map(|mqtt| &mqtt.password);
        let webhooks = self.outputs.webhooks.iter().flat_map(|webhook| {
            let logins = webhook.headers.iter().filter(|(name, _)| is_secret_name(name));
            logins.map(|(_, value)| value).chain([&webhook.url])
        });
        let page = self.http.iter().flat_map(|http| &http.token);
        cameras.chain(broker).chain(webhooks).chain(page).cloned().collect()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BackendChoice {
    #[default]
    Auto,
    Cuda,
    Cpu,
}
