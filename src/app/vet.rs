//! Finds the faults of a config that only GStreamer can see, without starting a camera.

use super::secrets;
use crate::capture::{self, Checked};
use crate::config::Loaded;
use crate::model::error::Error;

/// What each camera's source is, or why it cannot be read at present.
pub type Sources = Vec<Result<Checked, Error>>;

/// Refuses a config with a source that can never work, such as one with an unknown element.
pub fn vet(loaded: &Loaded) -> Result<Sources, Error> {
    secrets::remember(loaded.settings.secrets());
    capture::init()?;
    let mut sources = Vec::new();
    for camera in &loaded.settings.cameras {
        let place = match loaded.places.get(&camera.name) {
            Some(place) => format!("{place}: "),
            None => String::new(),
        };
        let describe = |error: Error| {
            format!("{place}{}: {}", camera.name, secrets::redact(&error.to_string()))
        };
        sources.push(match capture::check(&camera.capture) {
            Err(error) if error.exit_status() == 2 => return Err(Error::usage(describe(error))),
            checked => checked.map_err(|error| Error::failed(describe(error))),
        });
    }
    Ok(sources)
}
