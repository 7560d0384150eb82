//! Finds the faults of a config that only GStreamer or an output can see, without starting a camera.

use crate::analyzer::engine::plan::memory;
use crate::capture::settings::{CameraConfig, Source};
use crate::capture::{self, Checked};
use crate::config::settings::Loaded;
use crate::model::error::Error;
use crate::model::geometry::Size;
use crate::model::redaction;
use crate::tls;

/// What each camera's source is, or why it cannot be read at present.
pub type Sources = Vec<Result<Checked, Error>>;

/// Tracks break at fewer frames a second.
const TRACKING_FPS: f64 = 5.0;

/// Refuses a config with a source that can never work, such as one with an unknown element.
pub fn validate(loaded: &Loaded) -> Result<Sources, Error> {
    redaction::remember_all(&loaded.settings.secrets());
    for sink in loaded.settings.outputs.sinks.iter().filter(|sink| sink.ca_file().is_some()) {
        tls::roots(sink.ca_file())
            .map_err(|cause| Error::usage(format!("{}: {cause}", sink.name())))?;
    }
    capture::init()?;
    let mut sources = Vec::new();
    for camera in &loaded.settings.cameras {
        let describe =
            |error: Error| redaction::redact(&format!("{}: {error}", place(loaded, camera)));
        let is_tracking = camera.analysis.needs_model() || camera.analysis.follows_patches();
        if is_tracking && camera.capture.fps.is_some_and(|fps| fps < TRACKING_FPS) {
            let cause =
                format!("with `fps` below {TRACKING_FPS}, objects and crossings are missed");
            log::warn!("{}", describe(Error::usage(cause)));
        }
        sources.push(match capture::check(&camera.capture) {
            Err(error) if error.exit_status() == 2 => return Err(Error::usage(describe(error))),
            checked => checked.map_err(|error| Error::failed(describe(error))),
        });
    }
    check_memory(loaded, &sources)?;
    Ok(sources)
}

/// Live cameras all run together, and files take turns.
fn check_memory(loaded: &Loaded, sources: &Sources) -> Result<(), Error> {
    /// The true size is checked when the first frame comes.
    const ASSUMED: Size = Size { width: 640, height: 360 };
    /// On the smallest machine.
    const FILES_AT_ONCE: usize = 4;
    let needs = |camera: &CameraConfig| memory::needed(camera, ASSUMED);
    let cameras = &loaded.settings.cameras;
    let Some(largest) = cameras.iter().max_by_key(|camera| needs(camera)) else { return Ok(()) };
    let (mut together, mut in_turn) = (Vec::new(), Vec::new());
    for (camera, source) in cameras.iter().zip(sources) {
        match source {
            Ok(source) if source.can_wait => in_turn.push(needs(camera)),
            Ok(_) => together.push(needs(camera)),
            Err(_) => {}
        }
    }
    in_turn.sort_unstable();
    together.extend(in_turn.iter().rev().take(FILES_AT_ONCE));
    memory::check(together.iter().sum(), super::memory::available(together.len() as u64))
        .map_err(|cause| Error::usage(format!("{}: {cause}", place(loaded, largest))))
}

/// Where the user named this source. A file's path says more than the name that is made of it.
fn place(loaded: &Loaded, camera: &CameraConfig) -> String {
    let source = match &camera.capture.source {
        Source::File(path) => path.display().to_string(),
        _ => format!("camera {}", camera.name),
    };
    match loaded.places.get(&camera.name) {
        Some(line) => format!("{line}: {source}"),
        None => source,
    }
}
