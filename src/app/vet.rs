//! Finds the faults of a config that only GStreamer or an output can see, without starting a camera.

use crate::capture::{self, Checked};
use crate::config::Loaded;
use crate::model::camera::{CameraSettings, Source};
use crate::model::error::Error;
use crate::model::redaction;
use crate::output::Outputs;

/// What each camera's source is, or why it cannot be read at present.
pub type Sources = Vec<Result<Checked, Error>>;

/// Refuses a config with a source that can never work, such as one with an unknown element.
pub fn vet(loaded: &Loaded) -> Result<Sources, Error> {
    redaction::remember_all(&loaded.settings.secrets());
    Outputs::vet(&loaded.settings)?;
    capture::init()?;
    let mut sources = Vec::new();
    for camera in &loaded.settings.cameras {
        let describe =
            |error: Error| redaction::redact(&format!("{}: {error}", place(loaded, camera)));
        sources.push(match capture::check(&camera.capture) {
            Err(error) if error.exit_status() == 2 => return Err(Error::usage(describe(error))),
            checked => checked.map_err(|error| Error::failed(describe(error))),
        });
    }
    Ok(sources)
}

/// Where the user named this source. A file's path says more than the name that is made of it.
fn place(loaded: &Loaded, camera: &CameraSettings) -> String {
    let source = match &camera.capture.source {
        Source::File(path) => path.display().to_string(),
        _ => format!("camera {}", camera.name),
    };
    match loaded.places.get(&camera.name) {
        Some(line) => format!("{line}: {source}"),
        None => source,
    }
}
