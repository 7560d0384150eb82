//! What the user chose, and the rules that this leads to.

use std::path::Path;
use std::time::{Duration, Instant};

use gstreamer as gst;
use gstreamer::glib;
use gstreamer::prelude::*;
use tilewatch::element::{Rules, Setup};

/// `config` and `camera` are set one after the other, so for this long they need not fit.
const SECOND_PROPERTY: Duration = Duration::from_millis(500);

#[derive(Clone, Default)]
pub struct Settings {
    pub config: Option<String>,
    pub camera: Option<String>,
    pub location: Option<String>,
    pub gate: bool,
}

/// What reading `config` and `camera` has led to.
pub enum Change {
    Rules(Box<Setup>),
    /// With the time from which it counts as an error.
    NoCamera(gst::ErrorMessage, Instant),
}

impl Settings {
    pub fn properties() -> Vec<glib::ParamSpec> {
        vec![
            glib::ParamSpecString::builder("config")
                .nick("Config")
                .blurb("A tilewatch TOML file with the zones and rules. Setting it again reads it again")
                .mutable_playing()
                .build(),
            glib::ParamSpecString::builder("camera")
                .nick("Camera")
                .blurb("Which camera of the config, if it has several. Without a config, the name in records")
                .mutable_playing()
                .build(),
            glib::ParamSpecString::builder("location")
                .nick("Location")
                .blurb("A file for the records, as JSON Lines. A source that can be played again replaces it, and others add to it")
                .mutable_ready()
                .build(),
            glib::ParamSpecBoolean::builder("gate")
                .nick("Gate")
                .blurb("Pass buffers only while an event is open, and send gap events otherwise")
                .mutable_playing()
                .build(),
        ]
    }

    pub fn set(&mut self, name: &str, value: &glib::Value) {
        let text = || value.get::<String>().ok().filter(|text| !text.is_empty());
        match name {
            "config" => self.config = text(),
            "camera" => self.camera = text(),
            "location" => self.location = text(),
            _ => self.gate = value.get() == Ok(true),
        }
    }

    pub fn get(&self, name: &str) -> glib::Value {
        match name {
            "config" => self.config.to_value(),
            "camera" => self.camera.to_value(),
            "location" => self.location.to_value(),
            _ => self.gate.to_value(),
        }
    }

    /// Reads the config, and loads its model if the camera needs that.
    pub fn load(&self) -> Result<Change, gst::ErrorMessage> {
        let refused = |cause| gst::error_msg!(gst::LibraryError::Settings, ("{cause}"));
        let setup = match &self.config {
            None => Setup::new(self.camera.as_deref()),
            Some(path) => match Rules::load(Path::new(path))
                .map_err(refused)?
                .choose(self.camera.as_deref())
            {
                Ok(rules) => rules.into_setup(),
                Err(cause) => {
                    return Ok(Change::NoCamera(refused(cause), Instant::now() + SECOND_PROPERTY));
                }
            },
        };
        Ok(Change::Rules(setup.map_err(refused)?.into()))
    }
}

impl Change {
    pub fn is_due(&self) -> bool {
        !matches!(self, Self::NoCamera(_, due) if Instant::now() < *due)
    }

    pub fn into_setup(self) -> Result<Box<Setup>, gst::ErrorMessage> {
        match self {
            Self::Rules(setup) => Ok(setup),
            Self::NoCamera(error, _) => Err(error),
        }
    }
}
