//! Turns a TOML file and the command line into validated settings.

mod address;
mod arguments;
mod camera;
mod document;
pub mod limits;
mod names;
mod outputs;
mod overrides;
mod rule;
mod source;
mod template;
#[cfg(test)]
mod tests;
pub mod values;
mod webhooks;
mod zones;

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

pub use self::arguments::{from_arguments, is_config};
pub use self::overrides::Overrides;
pub use self::source::is_gst_launch;

use self::document::{Document, Table};
use self::template::Environment;
use crate::model::error::Error;
use crate::model::settings::Settings;

const KEYS: &[&str] = &["node", "backend", "tiles", "camera", "journal", "mqtt", "webhook", "http"];

/// Settings, and where they were written.
#[derive(Clone, Debug)]
pub struct Loaded {
    pub settings: Settings,
    /// `file:line` of each camera's source, by name, for faults that only GStreamer can find.
    pub places: HashMap<String, String>,
}

/// Validates `text` as if it were the content of the file at `path`.
pub fn parse(text: &str, path: &Path) -> Result<Settings, Error> {
    Ok(parse_with(text, path, &Overrides::default())?.settings)
}

/// As [`parse`], with the flags of a run laid over it.
pub fn parse_with(text: &str, path: &Path, overrides: &Overrides) -> Result<Loaded, Error> {
    parse_in(text, path, overrides, &variable)
}

pub fn load(path: &Path, overrides: &Overrides) -> Result<Loaded, Error> {
    parse_with(&read_text(path)?, path, overrides)
}

/// The journal's folder in the config at `path`. The passwords of its cameras need not be set.
pub fn journal_dir(path: &Path) -> Result<Option<PathBuf>, Error> {
    let text = read_text(path)?;
    let document = Document::parse(&text, path, &variable)?;
    document.root().table("journal")?.map(|journal| journal.require("dir")?.path()).transpose()
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

/// The text of a config file, without its byte-order mark.
pub fn read_text(path: &Path) -> Result<String, Error> {
    let name = path.display();
    let bytes = read_limited(path, limits::CONFIG_BYTES)
        .map_err(|error| Error::usage(format!("{name}: cannot read the config: {error}")))?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed {
        let readable = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
        let line = readable.matches('\n').count() + 1;
        return Err(Error::usage(format!("{name}:{line}: not UTF-8; save the file as UTF-8")));
    }
    Ok(text.into_owned())
}

fn read_limited(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    match bytes.len() > limit {
        true => Err(io::Error::other(format!("it is larger than the limit of {limit} bytes"))),
        false => Ok(bytes),
    }
}

fn parse_in(
    text: &str,
    path: &Path,
    overrides: &Overrides,
    environment: Environment,
) -> Result<Loaded, Error> {
    let document = Document::parse(text, path, environment)?;
    let mut loaded = read(&document.root(), overrides)?;
    loaded.settings.file = Some(std::path::absolute(path).unwrap_or_else(|_| path.to_owned()));
    overrides.apply(&mut loaded)?;
    Ok(loaded)
}

fn read(root: &Table, overrides: &Overrides) -> Result<Loaded, Error> {
    root.only(KEYS)?;
    let mut settings = empty();
    if let Some(node) = root.parse("node", names::name)? {
        settings.node = node;
    }
    settings.backend = root.parse("backend", values::backend)?.unwrap_or_default();
    settings.tiles = root.parse("tiles", values::switch)?.unwrap_or(false);
    let mut places = HashMap::new();
    for (camera, place) in camera::read_all(root, overrides.replay.as_deref())? {
        places.insert(camera.name.clone(), place);
        settings.cameras.push(camera.into());
    }
    // Trying out one camera touches no output, so it needs none of their passwords.
    if !overrides.is_trial() {
        settings.outputs = outputs::read(root)?;
        settings.http = root.table("http")?.as_ref().map(outputs::http).transpose()?;
    }
    Ok(Loaded { settings, places })
}

/// No cameras, no outputs and every default.
pub fn empty() -> Settings {
    Settings {
        node: names::default_node(),
        backend: Default::default(),
        cameras: Vec::new(),
        tiles: false,
        outputs: Default::default(),
        http: None,
        file: None,
    }
}
