//! Reads and saves a camera's zones, masks, lines and rules. All of it blocks.

mod difference;
mod draft;
mod file;
pub mod filters;
mod paste;
#[cfg(test)]
mod tests;

use std::sync::{Arc, LazyLock};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::Serialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use self::difference::Difference;
pub use self::draft::{Draft, Rule, Shape};
pub use self::file::{ConfigFile, clear_leftovers};
use self::paste::Paste;
use crate::analyzer::settings::CameraSettings;
use crate::capture::settings::{CameraConfig, Source};
use crate::config::secrets;
use crate::config::settings::Settings;
use crate::config::text::Changes;
use crate::model::secret::Secret;

/// What is wrong with a draft or a form, and where.
#[derive(Debug, PartialEq, Serialize)]
pub struct Refused {
    /// The place and the cause.
    pub error: String,
    /// The rule's place in the draft.
    pub rule: Option<usize>,
    pub field: Option<String>,
    pub cause: String,
}

impl Refused {
    pub fn field(field: &str, cause: impl Into<String>) -> Self {
        let cause = cause.into();
        Self { error: format!("`{field}`: {cause}"), rule: None, field: Some(field.into()), cause }
    }
}

impl From<String> for Refused {
    fn from(cause: String) -> Self {
        Self { error: cause.clone(), rule: None, field: None, cause }
    }
}

/// Why a change was not saved.
#[derive(Debug, PartialEq)]
pub enum Unsaved {
    Invalid(Refused),
    /// What it changes has changed in the file since it was read.
    Conflict,
    /// The file cannot be written. A draft can be pasted instead, as `advice` says.
    ReadOnly {
        reason: String,
        toml: Option<String>,
        advice: Option<String>,
    },
}

impl From<Refused> for Unsaved {
    fn from(refused: Refused) -> Self {
        Self::Invalid(refused)
    }
}

/// A camera as the config file has it now, which may be ahead of what runs.
pub struct Editable {
    pub draft: Draft,
    pub revision: String,
    /// Why it cannot be saved.
    pub read_only: Option<String>,
    pub camera: Arc<CameraConfig>,
}

/// The tables of a key, of which a single one counts as a list of one.
pub fn tables(value: &Value) -> Vec<&Value> {
    match value {
        Value::Array(tables) => tables.iter().collect(),
        Value::Object(keys) if !keys.is_empty() => vec![value],
        _ => Vec::new(),
    }
}

fn digest(value: &Value) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(&Sha256::digest(value.to_string())[..12])
}

/// For what may hold a secret. It cannot be guessed at, and lasts as long as the process.
pub fn private_digest(value: &Value) -> String {
    static SALT: LazyLock<Secret> = LazyLock::new(secrets::random);
    digest(&json!([SALT.expose(), value]))
}

/// Stays the same while a camera's name and its place in the file change.
pub fn source_id(camera: &CameraConfig) -> String {
    private_digest(&match &camera.capture.source {
        file @ Source::File(_) => json!(file.file_label()),
        Source::Device(path) => json!(path.to_string_lossy()),
        Source::Url { url, .. } => json!(url.expose()),
        Source::Csi(sensor) => json!(sensor.number),
        Source::Launch(words) => words.iter().map(Secret::expose).collect(),
    })
}

pub fn open(running: &Settings, camera: &Arc<CameraConfig>) -> Editable {
    let reason = match ConfigFile::read(running.file.as_deref()) {
        Ok(file) => match file.find(running, camera) {
            Some(index) => return file.editable(index),
            None => "the config file no longer has this camera".to_owned(),
        },
        Err(reason) => reason.to_string(),
    };
    let draft = Draft::to_edit(camera, &Value::Null);
    let revision = digest(&json!(draft));
    Editable { draft, revision, read_only: Some(reason), camera: camera.clone() }
}

/// Gives the camera as it is saved. Whatever else was edited in the file meanwhile is kept.
pub fn save(
    running: &Settings,
    camera: &CameraConfig,
    revision: &str,
    draft: Draft,
) -> Result<Editable, Unsaved> {
    let to_paste = |reason: String, Paste { toml, advice }| Unsaved::ReadOnly {
        reason,
        toml: Some(toml),
        advice: Some(advice),
    };
    let file = match ConfigFile::read(running.file.as_deref()) {
        Ok(file) => file,
        // Nothing that could be pasted would mend it.
        Err(fault)
            if running.file.as_ref().is_some_and(|path| std::fs::File::open(path).is_ok()) =>
        {
            return Err(Refused::from(format!("{fault}; mend that, and save again")).into());
        }
        Err(reason) => {
            let draft = draft.with_units(camera);
            draft.lay_over(camera)?;
            let paste = match running.file {
                Some(_) => paste::draft(&draft),
                None => paste::whole_config(running, &camera.name, &draft),
            };
            return Err(to_paste(reason.to_string(), paste));
        }
    };
    let index = file.find(running, camera).ok_or(Unsaved::Conflict)?;
    let present = file.editable(index);
    let draft = draft.with_units(&present.camera);
    let wanted = draft.lay_over(&present.camera)?;
    if present.revision != revision {
        // A client whose answer was lost sends its save again. That is no conflict.
        let is_repeat = revision.starts_with(&file.anchor(index));
        return if is_repeat && is_same(wanted, &present.camera) {
            Ok(present)
        } else {
            Err(Unsaved::Conflict)
        };
    }

    let (path, typed) = (vec!["camera".into(), index.into()], file.table("camera", index));
    let difference = Difference { path, typed, before: &present.draft, after: &draft };
    let mut changes = Changes::default();
    filters::follow_rules(&mut changes, &file, index, &new_names(&difference, &wanted))?;
    let unfit = || {
        to_paste(
            "the config file cannot take this change as it is written".into(),
            paste::draft(&draft),
        )
    };
    let text = difference.apply(changes, &file.text).ok_or_else(unfit)?;
    let changed = file
        .with_text(text)
        .map_err(|invalid| Refused::from(format!("the config would have a fault: {invalid}")))?;
    if !changed.differs_only_by(&file, index, wanted) {
        return Err(unfit());
    }
    file.replace_with(&changed).map_err(|unsaved| match unsaved {
        Unsaved::ReadOnly { reason, .. } => {
            let mut paste = paste::tables(&changed.text, &difference.path);
            paste.advice += &filters::advice(&file, &changed);
            to_paste(reason, paste)
        }
        other => other,
    })?;
    Ok(changed.editable(index))
}

/// Each old rule's name, and its new one. A new rule takes the place of one whose name it has.
fn new_names<'a>(
    difference: &Difference<'a>,
    wanted: &'a CameraSettings,
) -> Vec<(&'a str, Option<&'a str>)> {
    let origins = difference.rule_origins();
    let names = difference.before.rules.iter().enumerate().map(|(at, old)| {
        let same =
            origins.iter().position(|origin| *origin == Some(at)).map(|at| &wanted.rules[at]);
        let new = same.or_else(|| wanted.rules.iter().find(|rule| rule.name == old.name));
        (old.name.as_str(), new.map(|rule| rule.name.as_str()))
    });
    names.collect()
}

/// Shapes keep the order that they have in the file, which means nothing.
fn is_same(mut wanted: CameraSettings, found: &CameraSettings) -> bool {
    for (shapes, order) in [
        (&mut wanted.zones, &found.zones),
        (&mut wanted.masks, &found.masks),
        (&mut wanted.lines, &found.lines),
    ] {
        shapes.sort_by_key(|shape| order.iter().position(|known| known.name == shape.name));
    }
    wanted == *found
}

impl ConfigFile {
    fn is_named(&self, index: usize) -> bool {
        !self.table("camera", index)["name"].is_null()
    }

    fn with_source_of(&self, camera: &CameraConfig) -> Vec<usize> {
        let cameras = self.settings.cameras.iter().enumerate();
        let same = cameras.filter(|(_, other)| has_same_source(other, camera));
        same.map(|(index, _)| index).collect()
    }

    /// The file's table for a running camera. A name that the file does not spell out depends on
    /// the camera's place, so it counts for less than the source.
    fn find(&self, running: &Settings, camera: &CameraConfig) -> Option<usize> {
        let cameras = &self.settings.cameras;
        let mut alike = self.with_source_of(camera);
        let twins = running.cameras.iter().filter(|other| has_same_source(other, camera)).count();
        if let Some(index) = cameras.iter().position(|known| known.name == camera.name)
            && (self.is_named(index) || alike.contains(&index) && alike.len() == twins)
        {
            return Some(index);
        }
        let runs = |index: usize| running.cameras.iter().any(|it| it.name == cameras[index].name);
        alike.retain(|&index| !(self.is_named(index) && runs(index)));
        match alike[..] {
            [only] if twins == 1 || self.is_named(only) => Some(only),
            _ => None,
        }
    }

    /// What tells an unnamed camera from the one that has its name after another edit.
    fn anchor(&self, index: usize) -> String {
        let camera = &self.settings.cameras[index];
        match self.is_named(index) {
            true => String::new(),
            false => digest(&json!([source_id(camera), self.with_source_of(camera).len()])),
        }
    }

    fn editable(&self, index: usize) -> Editable {
        let camera = self.settings.cameras[index].clone();
        let draft = Draft::to_edit(&camera, self.table("camera", index));
        let revision = self.anchor(index) + &digest(&json!(draft));
        Editable { draft, revision, read_only: self.read_only(), camera }
    }

    /// The filters of the sinks follow the names of the rules, and so may differ too.
    fn differs_only_by(&self, before: &Self, index: usize, wanted: CameraSettings) -> bool {
        let Some(camera) = self.settings.cameras.get(index) else { return false };
        let mut expected = before.settings.clone();
        Arc::make_mut(&mut expected.cameras[index]).analysis = camera.analysis.clone();
        expected.outputs.sinks.clone_from(&self.settings.outputs.sinks);
        is_same(wanted, camera) && self.settings == expected
    }
}

/// A run finds its files from the path that it was given, and a save from the absolute one.
fn has_same_source(one: &CameraConfig, other: &CameraConfig) -> bool {
    match (&one.capture.source, &other.capture.source) {
        (one @ Source::File(_), other) => one.file_label() == other.file_label(),
        (Source::Url { url: one, .. }, Source::Url { url: other, .. }) => one == other,
        (one, other) => one == other,
    }
}
