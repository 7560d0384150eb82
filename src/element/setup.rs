//! The part of a config that an element uses.

use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use crate::analyzer::settings::CameraSettings;
use crate::analyzer::{BackendChoice, Options};
use crate::config;
use crate::config::settings::{Loaded, empty};
use crate::model::error::Error;
use crate::node::objects::{self, Download, runtime};
use crate::schema::names;

/// The program finds the package's library from its own path, which says nothing in another program.
const PACKAGED_RUNTIME: &str = "/usr/lib/tilewatch/libonnxruntime.so";

/// A config's cameras, without their sources and without its outputs.
#[derive(Clone, Debug)]
pub struct Rules {
    loaded: Loaded,
    /// What messages call the file.
    name: String,
}

impl Rules {
    /// A camera needs no `source` here, and no password has to be set.
    ///
    /// # Errors
    ///
    /// If the file cannot be read or is not valid. The message has the line.
    pub fn load(path: &Path) -> Result<Self, Error> {
        Ok(Self { loaded: config::load_rules(path)?, name: path.display().to_string() })
    }

    /// Keeps only the camera of that name. Without a name there must be only one.
    ///
    /// # Errors
    ///
    /// If there is no such camera.
    pub fn choose(mut self, camera: Option<&str>) -> Result<Self, Error> {
        let cameras = &mut self.loaded.settings.cameras;
        let known = Vec::from_iter(cameras.iter().map(|it| it.name.clone()));
        cameras.retain(|it| camera.is_none_or(|name| it.name == name.trim()));
        let hint = names::suggest(camera.unwrap_or_default(), &known);
        let cause = match (cameras.len(), camera) {
            (1, _) => return Ok(self),
            (_, Some(name)) => format!("there is no camera {}; {hint}", names::quoted(name)),
            (0, None) => "there is no [[camera]]".into(),
            (_, None) => format!("there are several cameras, so set `camera`; {hint}"),
        };
        Err(Error::usage(format!("{}: {cause}", self.name)))
    }

    /// That of the [chosen](Self::choose) camera. It loads the model if a rule needs one, and
    /// downloads that first if it is missing.
    ///
    /// # Errors
    ///
    /// If no camera is chosen, or the model or its runtime cannot be used.
    pub fn into_setup(self) -> Result<Setup, Error> {
        let mut loaded = self.choose(None)?.loaded;
        let named = &mut loaded.settings.objects.runtime;
        if runtime::find(named.as_deref()).is_none() && Path::new(PACKAGED_RUNTIME).is_file() {
            *named = Some(PACKAGED_RUNTIME.into());
        }
        let (settings, camera) = (&loaded.settings, &loaded.settings.cameras[0]);
        Ok(Setup {
            camera: CameraSettings {
                model: objects::prepare(&loaded, Download::IfMissing)?,
                writes_tiles: settings.tiles,
                writes_tracks: settings.tracks,
                ..(*camera.analysis).clone()
            },
            is_named: true,
            fps: camera.capture.fps,
            backend: settings.backend,
            node: settings.node.clone(),
        })
    }
}

/// How one camera is analysed.
#[derive(Clone, Debug)]
pub struct Setup {
    camera: CameraSettings,
    is_named: bool,
    pub(super) fps: Option<f64>,
    backend: BackendChoice,
    node: String,
}

impl Setup {
    /// The default rules. A camera without a name is called after its file, or else its element.
    ///
    /// # Errors
    ///
    /// If no camera can have that name.
    pub fn new(name: Option<&str>) -> Result<Self, Error> {
        let name = name.map(names::name).transpose();
        let name = name.map_err(|cause| Error::usage(format!("camera: {cause}")))?;
        Ok(Self {
            is_named: name.is_some(),
            camera: CameraSettings::new(name.unwrap_or_default()),
            fps: None,
            backend: BackendChoice::Auto,
            node: empty().node,
        })
    }

    /// Where the config wants the pixels counted.
    pub fn backend(&self) -> BackendChoice {
        self.backend
    }

    /// For an analyzer, which other cameras can share.
    pub fn options(&self) -> Options {
        Options { node: self.node.clone(), clock: Some(SystemTime::now), ..Options::default() }
    }

    pub(super) fn settings(&self, default_name: &str) -> Arc<CameraSettings> {
        let name = if self.is_named { &self.camera.name } else { default_name };
        Arc::new(CameraSettings { name: name.to_owned(), ..self.camera.clone() })
    }
}
