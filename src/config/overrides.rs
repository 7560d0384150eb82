//! The flags of `run`, which override the config at the start and at each reload.

use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::Arc;

use super::objects::{ModelSource, ObjectSettings};
use super::settings::{Loaded, Settings};
use super::source;
use crate::analyzer::rules::object::Object;
use crate::analyzer::rules::range::PixelRange;
use crate::analyzer::rules::{Measure, Rule};
use crate::analyzer::settings::{AnalysisSize, BackendChoice};
use crate::capture::settings::{CameraConfig, CaptureSettings, Decode};
use crate::model::error::Error;
use crate::model::health::HealthSettings;
use crate::model::outputs::{EvidenceSettings, HttpSettings};
use crate::schema::names;

#[derive(Clone, Debug, Default)]
pub struct Overrides {
    pub backend: Option<BackendChoice>,
    pub size: Option<AnalysisSize>,
    pub tile: Option<u32>,
    pub fps: Option<f64>,
    pub decode: Option<Decode>,
    pub range: Option<RangeInclusive<u16>>,
    pub objects: Option<Object>,
    pub model: Option<ModelSource>,
    pub tiles: bool,
    pub tracks: bool,
    pub live: bool,
    pub camera: Option<String>,
    pub replay: Option<PathBuf>,
    pub snapshots: Option<PathBuf>,
    pub annotate: bool,
    pub http: Option<SocketAddr>,
}

impl Overrides {
    /// One camera is tried out, perhaps beside the service, whose outputs it must leave alone.
    pub fn is_dry_run(&self) -> bool {
        self.camera.is_some() || self.replay.is_some()
    }

    pub(super) fn apply(&self, loaded: &mut Loaded) -> Result<(), Error> {
        let settings = &mut loaded.settings;
        if self.is_dry_run() {
            settings.cameras = vec![self.chosen_camera(settings)?];
        }
        if self.replay.is_some() {
            loaded.places.clear();
        }
        if self.is_dry_run() || self.range.is_some() || self.objects.is_some() {
            // The page would otherwise save what runs here over the file's own cameras and rules.
            settings.file = None;
        }
        settings.backend = self.backend.unwrap_or(settings.backend);
        settings.tiles |= self.tiles;
        settings.tracks |= self.tracks;
        if let Some(model) = self.model.clone() {
            // The config's hash and labels are those of its own model.
            let runtime = settings.objects.runtime.take();
            settings.objects = ObjectSettings { model, runtime, ..ObjectSettings::default() };
        }
        settings.cameras.iter_mut().for_each(|camera| self.apply_to(Arc::make_mut(camera)));
        if let Some(dir) = &self.snapshots {
            if settings.outputs.journal.is_some() {
                return Err(Error::usage(
                    "--snapshots: this config has a journal, which keeps its own snapshots; \
                     use --snapshots with --camera or --replay",
                ));
            }
            let evidence = EvidenceSettings { dir: dir.clone(), snapshots: true, clips: None };
            settings.outputs.evidence = Some(evidence);
        }
        if let Some(listen) = self.http {
            let closed = HttpSettings { listen, token: None, public_metrics: false, https: None };
            settings.http = Some(HttpSettings { listen, ..settings.http.take().unwrap_or(closed) });
        }
        Ok(())
    }

    fn chosen_camera(&self, settings: &Settings) -> Result<Arc<CameraConfig>, Error> {
        let known: Vec<&str> = settings.cameras.iter().map(|camera| &*camera.name).collect();
        let found = match (&self.camera, &settings.cameras[..]) {
            (Some(name), all) => all.iter().find(|camera| camera.name == *name).ok_or_else(|| {
                let (shown, hint) = (names::quoted(name), names::suggest(name, &known));
                format!("--camera: there is no camera {shown}; {hint}")
            }),
            (None, [only]) => Ok(only),
            (None, _) => {
                Err(format!("choose one camera with --camera; {}", names::suggest("", &known)))
            }
        };
        found.cloned().map_err(Error::usage)
    }

    fn apply_to(&self, camera: &mut CameraConfig) {
        if let Some(recording) = &self.replay {
            // These decide which frames the rules see. The others are about the link.
            let CaptureSettings { fps, decode, decoder, .. } = camera.capture;
            let file = source::from_path(recording.clone());
            camera.capture = CaptureSettings { fps, decode, decoder, ..file };
        }
        camera.capture.dry_run = self.is_dry_run();
        camera.keeps_frames = self.annotate;
        camera.size = self.size.unwrap_or(camera.size);
        if camera.capture.source.is_onvif() {
            camera.capture.wanted_size = camera.size;
        }
        camera.tile = self.tile.unwrap_or(camera.tile);
        camera.capture.fps = self.fps.or(camera.capture.fps);
        camera.capture.decode = self.decode.unwrap_or(camera.capture.decode);
        if self.live {
            camera.capture.live = Some(true);
        }
        if let Some(rule) = self.objects.clone() {
            camera.rules = vec![Rule::new(Measure::Object(rule))];
        }
        if let Some(luma) = self.range.clone() {
            let range = PixelRange { luma, thermal: false, colour: None };
            camera.rules = vec![Rule::new(Measure::Range(range))];
            camera.health = HealthSettings::OFF;
        }
    }
}
