//! A whole config after validation.

use std::path::PathBuf;
use std::sync::Arc;

use super::camera::CameraSettings;
use super::outputs::{HttpSettings, OutputSettings};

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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BackendChoice {
    #[default]
    Auto,
    Cuda,
    Cpu,
}
