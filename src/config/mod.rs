//! Turns a TOML file and the command line into validated settings.

mod arguments;
mod camera;
mod document;
pub mod objects;
mod outputs;
mod overrides;
pub mod secrets;
pub mod settings;
mod source;
#[cfg(test)]
mod tests;
pub mod text;

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

pub use self::arguments::{from_address, from_arguments, is_config};
use self::document::Document;
pub use self::overrides::Overrides;
use self::settings::{Loaded, Settings, empty};
pub use self::source::{default_name, is_bare_address, is_gst_launch};
use crate::analyzer::settings::{BackendChoice, BackendKey};
use crate::model::error::Error;
use crate::model::outputs::HttpSettings;
use crate::schema::address::Address;
use crate::schema::template::{self, Environment, Template};
use crate::schema::types::{Name, Switch, key_type};
use crate::schema::{self, Context, Invalid, Node, limits, read_limited, values};
use crate::sinks::alert::schedule::Position;
use crate::sinks::{self, sink::Site};

/// The JSON Schema of a config file.
pub static SCHEMA: LazyLock<Value> = LazyLock::new(schema::of::<Keys>);

#[derive(JsonSchema)]
#[schemars(title = "tilewatch config")]
#[allow(dead_code, reason = "only its schema is used")]
struct Keys {
    #[serde(flatten)]
    node: NodeKeys,
    #[schemars(length(max = limits::CAMERAS))]
    camera: Option<Vec<camera::Keys>>,
    objects: Option<objects::Keys>,
    journal: Option<outputs::JournalKeys>,
    #[serde(flatten)]
    sinks: sinks::Keys,
    http: Option<outputs::HttpKeys>,
}

key_type!(Latitude: f64 = |text| values::within(text, -90.0..=90.0), { "type": ["number", "string"] });
key_type!(Longitude: f64 = |text| values::within(text, -180.0..=180.0), { "type": ["number", "string"] });

#[derive(Deserialize, JsonSchema)]
struct NodeKeys {
    /// Names this machine in topics, metrics and ids. By default, its host name and machine id.
    #[serde(default, with = "Name")]
    node: Option<String>,
    /// Degrees north, for schedules that follow the sun. South is negative.
    #[serde(default, with = "Latitude")]
    latitude: Option<f64>,
    /// Degrees east. West is negative.
    #[serde(default, with = "Longitude")]
    longitude: Option<f64>,
    /// Where the pixels are counted. By default, on the GPU if there is one.
    #[serde(default, with = "BackendKey")]
    backend: BackendChoice,
    /// Write every frame's counts as records.
    #[serde(default, with = "Switch")]
    tiles: bool,
    /// Write every frame's objects as records.
    #[serde(default, with = "Switch")]
    tracks: bool,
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

/// Every camera of the config at `path`, for frames that come from elsewhere. Outputs are left
/// out, and a camera needs neither its source nor its password.
pub fn load_rules(path: &Path) -> Result<Loaded, Error> {
    let overrides = Overrides { replay: Some("camera".into()), ..Overrides::default() };
    read_keys(&read_text(path)?, path, &variable, |root, document| {
        let mut keys = root.value.clone();
        let cameras = match keys.get_mut("camera") {
            Some(Value::Array(cameras)) => &mut cameras[..],
            other => other.map(std::slice::from_mut).unwrap_or_default(),
        };
        for camera in cameras.iter_mut().filter_map(Value::as_object_mut) {
            camera.entry("source").or_insert("".into());
        }
        // The file has the camera's table where such a source was added.
        let type_at = &|path: &[_]| (root.context.type_at)(path).filter(|&it| it != "table");
        read(&Context { type_at, ..*root.context }.root(&keys), document, &overrides)
    })
}

/// As [`parse`], for a form: the error has the path of its key, in place of a line.
pub fn check(text: &str, path: &Path) -> Result<Settings, Invalid> {
    parse(text, path).map_err(|error| {
        let read = |root: &Node, it: &Document| Ok(read(root, it, &Overrides::default()).err());
        let invalid = read_keys(text, path, &variable, read).ok().flatten();
        invalid.unwrap_or_else(|| error.to_string().into())
    })
}

/// The tree of keys as it is typed, with its variables in place.
pub fn typed_keys(text: &str, path: &Path) -> Result<Value, Error> {
    Ok(Document::parse(text, path)?.keys())
}

/// The URL in `typed`, a value of the config at `path`, with its variables replaced.
pub fn address_in(typed: &str, path: &Path) -> Option<Address> {
    let environment = &|name: &str| variable_or_file(name, path, &variable);
    let template = Template::parse(typed, environment).ok()?;
    Address::parse(&template.open_leading(template.skeleton.trim()), &template).ok()
}

/// The journal's folder in the config at `path`. The passwords of its cameras need not be set.
pub fn journal_dir(path: &Path) -> Result<Option<PathBuf>, Error> {
    let text = read_text(path)?;
    read_keys(&text, path, &variable, |root, _| {
        root.get("journal").map(|journal| journal.require("dir")?.file_path()).transpose()
    })
}

/// The same for its `[http]`.
pub fn http_settings(path: &Path) -> Result<Option<HttpSettings>, Error> {
    read_keys(&read_text(path)?, path, &variable, |root, _| {
        let read = |table: Node| {
            let value = &table.check(&SCHEMA["properties"]["http"])?;
            outputs::http(&Node { value, ..table })
        };
        root.get("http").map(read).transpose()
    })
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

fn variable_or_file(name: &str, config: &Path, environment: Environment) -> Option<String> {
    match name.strip_prefix(template::FILE) {
        Some(file) => {
            Some(schema::first_line(&config.with_file_name(file)).ok()?.expose().to_owned())
        }
        None => environment(name),
    }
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

fn parse_in(
    text: &str,
    path: &Path,
    overrides: &Overrides,
    environment: Environment,
) -> Result<Loaded, Error> {
    let mut loaded = read_keys(text, path, environment, |root, it| read(root, it, overrides))?;
    loaded.settings.file = Some(std::path::absolute(path).unwrap_or_else(|_| path.to_owned()));
    overrides.apply(&mut loaded)?;
    Ok(loaded)
}

fn read_keys<T>(
    text: &str,
    path: &Path,
    environment: Environment,
    read: impl FnOnce(&Node, &Document) -> Result<T, Invalid>,
) -> Result<T, Error> {
    let document = Document::parse(text, path)?;
    let (typed, folder) = (&document.keys(), path.parent().unwrap_or(Path::new("")));
    let type_at = &|path: &[_]| Some(document.type_at(path));
    let environment = &|name: &str| variable_or_file(name, path, environment);
    let context = Context { typed, environment: Some(environment), folder, type_at };
    read(&context.root(typed), &document).map_err(|invalid| document.error(&invalid))
}

fn read(typed: &Node, document: &Document, overrides: &Overrides) -> Result<Loaded, Invalid> {
    let mut keys = Cow::Borrowed(typed.value);
    // A dry run touches no output, so it needs none of their passwords.
    if overrides.is_dry_run()
        && let Some(keys) = keys.to_mut().as_object_mut()
    {
        keys.retain(|key, _| !["journal", "http"].iter().chain(sinks::KEYS).any(|it| it == key));
    }
    let keys = typed.context.root(&keys).check(&SCHEMA)?;
    let root = typed.context.root(&keys);
    let NodeKeys { node, latitude, longitude, backend, tiles, tracks } = root.read()?;
    let defaults = empty();
    let settings =
        Settings { node: node.unwrap_or(defaults.node), backend, tiles, tracks, ..defaults };
    let mut loaded = Loaded { settings, places: Default::default() };
    let Loaded { settings, places } = &mut loaded;
    let tables = root.at("camera").items();
    for (table, camera) in
        tables.iter().zip(camera::read_all(&tables, overrides.replay.as_deref())?)
    {
        places.insert(camera.name.clone(), document.place(&table.at("source").path));
        settings.cameras.push(camera.into());
    }
    settings.objects = objects::read(&root.at("objects"))?;
    let (journal, evidence) =
        root.get("journal").as_ref().map(outputs::journal).transpose()?.unzip();
    settings.outputs.journal = journal;
    settings.outputs.evidence = evidence.filter(|it| it.snapshots || it.clips.is_some());
    let position = match (latitude, longitude) {
        (Some(_), None) => return Err(root.at("latitude").error("this needs `longitude` too")),
        (None, Some(_)) => return Err(root.at("longitude").error("this needs `latitude` too")),
        _ => latitude.zip(longitude).map(|(latitude, longitude)| Position { latitude, longitude }),
    };
    let page = root.at("http").get("public_url").as_ref().map(outputs::public_url).transpose()?;
    settings.outputs.sinks =
        sinks::read(&root, &Site { cameras: &settings.cameras, position, page })?;
    settings.http = root.get("http").as_ref().map(outputs::http).transpose()?;
    Ok(loaded)
}
