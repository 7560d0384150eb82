//! Reads and saves a camera's zones, masks and rules. All of it blocks.

mod document;
mod draft;
mod file;
#[cfg(test)]
mod tests;

use std::io;
use std::path::Path;
use std::sync::Arc;

pub use self::draft::{Draft, Rule, Shape};
pub use self::file::clear_leftovers;
use crate::analyzer::settings::CameraSettings;
use crate::config;
use crate::config::settings::Settings;
use crate::model::error::Error;

/// Why a draft was not saved.
#[derive(Debug, PartialEq)]
pub enum Unsaved {
    Invalid(String),
    /// The camera's zones, masks or rules have changed in the file since the draft was made.
    Conflict,
    /// The draft is sound, but has to be pasted.
    ReadOnly {
        reason: String,
        toml: String,
    },
}

/// A camera as the config file has it now, which may be ahead of what runs.
struct OnDisk<'a> {
    path: &'a Path,
    text: String,
    settings: Settings,
    index: usize,
}

/// What to edit, and why it cannot be saved if that is so.
pub fn open(file: Option<&Path>, running: &CameraSettings) -> (Draft, Option<String>) {
    match OnDisk::read(file, &running.name) {
        Ok(disk) => (Draft::of(disk.camera()), file::writable(disk.path).err().map(unwritable)),
        Err(reason) => (Draft::of(running), Some(reason.to_string())),
    }
}

/// Returns the new revision. Whatever else was edited in the file meanwhile is kept.
pub fn save(
    file: Option<&Path>,
    running: &CameraSettings,
    revision: &str,
    draft: &Draft,
) -> Result<String, Unsaved> {
    let disk = OnDisk::read(file, &running.name);
    let camera = disk.as_ref().map_or(running, OnDisk::camera);
    let wanted = draft.lay_over(camera).map_err(|it| Unsaved::Invalid(it.to_string()))?;
    let thermal = wanted.thermal.is_some();
    let read_only = |reason| Unsaved::ReadOnly { reason, toml: document::to_paste(draft, thermal) };
    let disk = disk.map_err(|reason| read_only(reason.to_string()))?;

    let before = Draft::of(disk.camera());
    if before.revision() != revision {
        return Err(Unsaved::Conflict);
    }
    let text = document::rewrite(&disk.text, disk.index, [&before, draft], thermal);
    // An alert or a webhook may name a rule that the draft no longer has.
    if let Some(Err(error)) = text.as_ref().map(|text| config::parse(text, disk.path)) {
        return Err(read_only(format!("the config would have a fault ({error})")));
    }
    let Some((saved, text)) = text.and_then(|text| Some((disk.verify(&text, wanted)?, text)))
    else {
        return Err(read_only("the config file cannot take this change as it is written".into()));
    };
    match file::replace(disk.path, &disk.text, &text) {
        Ok(true) => Ok(saved.revision()),
        Ok(false) => Err(Unsaved::Conflict),
        Err(error) => Err(read_only(unwritable(error))),
    }
}

fn unwritable(error: io::Error) -> String {
    format!("the config file cannot be written ({})", error.kind())
}

impl<'a> OnDisk<'a> {
    fn read(file: Option<&'a Path>, camera: &str) -> Result<Self, Error> {
        let path = file.ok_or_else(|| Error::usage("this run has no config file to write"))?;
        let faulty = |error| Error::usage(format!("the config file has a fault ({error})"));
        let text = config::read_text(path).map_err(faulty)?;
        let settings = config::parse(&text, path).map_err(faulty)?;
        let index = settings.cameras.iter().position(|known| known.name == camera);
        let index =
            index.ok_or_else(|| Error::usage("the config file no longer has this camera"))?;
        Ok(Self { path, text, settings, index })
    }

    fn camera(&self) -> &CameraSettings {
        &self.settings.cameras[self.index]
    }

    /// The draft that `text` holds, if it gives the `wanted` camera and changes nothing else.
    fn verify(&self, text: &str, mut wanted: CameraSettings) -> Option<Draft> {
        let found = config::parse(text, self.path).ok()?;
        let camera = found.cameras.get(self.index)?;
        // Shapes keep the order that they have in the file, which means nothing.
        for (shapes, order) in [
            (&mut wanted.zones, &camera.zones),
            (&mut wanted.masks, &camera.masks),
            (&mut wanted.lines, &camera.lines),
        ] {
            shapes.sort_by_key(|shape| order.iter().position(|known| known.name == shape.name));
        }
        let mut expected = self.settings.clone();
        Arc::make_mut(&mut expected.cameras[self.index]).analysis = Arc::new(wanted);
        (found == expected).then(|| Draft::of(camera))
    }
}
