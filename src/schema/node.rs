//! A place in a tree of keys: checks it, reads it, and words its errors.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::template::{Environment, Template};
use super::values::{Invalid, Segment, text_of};
use super::{limits, names};
#[cfg(feature = "node")]
use crate::model::secret::Secret;

pub struct Context<'a> {
    /// The tree as it was typed. Errors quote it, so they never show a variable's value.
    pub typed: &'a Value,
    /// Without one, a dollar means nothing.
    pub environment: Option<Environment<'a>>,
    /// Where relative paths start.
    pub folder: &'a Path,
    /// The file's own type for a key. The tree holds dates and some numbers as text.
    pub type_at: &'a dyn Fn(&[Segment]) -> Option<&'static str>,
}

impl<'a> Context<'a> {
    /// For keys that come from no file.
    pub fn literal(typed: &'a Value) -> Self {
        Self { typed, environment: None, folder: Path::new(""), type_at: &|_| None }
    }

    pub fn root(&'a self, value: &'a Value) -> Node<'a> {
        Node { context: self, path: Vec::new(), value }
    }
}

#[derive(Clone)]
pub struct Node<'a> {
    pub context: &'a Context<'a>,
    pub path: Vec<Segment>,
    /// Null for a key that is not set.
    pub value: &'a Value,
}

fn step<'a>(value: &'a Value, segment: &Segment) -> &'a Value {
    match segment {
        Segment::Key(key) => &value[key],
        // A single `[table]` counts as a list of one.
        Segment::Index(_) if value.is_object() => value,
        Segment::Index(index) => &value[index],
    }
}

impl Node<'_> {
    fn child(&self, segment: Segment) -> Self {
        let value = step(self.value, &segment);
        Self { context: self.context, path: [&self.path[..], &[segment]].concat(), value }
    }

    pub fn at(&self, key: &str) -> Self {
        self.child(Segment::Key(key.into()))
    }

    /// `None` unless the key is set.
    pub fn get(&self, key: &str) -> Option<Self> {
        Some(self.at(key)).filter(|node| !node.value.is_null())
    }

    pub fn items(&self) -> Vec<Self> {
        let count = self.value.as_array().map_or(self.value.is_object().into(), Vec::len);
        (0..count).map(|index| self.child(Segment::Index(index))).collect()
    }

    /// Those that are set, in the order of the file.
    pub fn entries(&self) -> Vec<Self> {
        self.value.as_object().into_iter().flatten().filter_map(|(key, _)| self.get(key)).collect()
    }

    /// The key of this value, or of the list that holds it.
    pub fn key(&self) -> &str {
        let key = self.path.iter().rev().find_map(|segment| match segment {
            Segment::Key(key) => Some(key.as_str()),
            Segment::Index(_) => None,
        });
        key.unwrap_or_default()
    }

    /// An error about a table as a whole.
    pub fn table_error(&self, cause: impl ToString) -> Invalid {
        Invalid { path: self.path.clone(), message: cause.to_string() }
    }

    /// An error that names the key, and does not repeat its value.
    pub fn error(&self, cause: impl ToString) -> Invalid {
        self.table_error(format!("{}: {}", names::quoted(self.key()), cause.to_string()))
    }

    fn value_error(&self, cause: impl ToString) -> Invalid {
        let typed = text_of(self.path.iter().fold(self.context.typed, step));
        let (key, value) = (names::quoted(self.key()), names::quoted(&typed));
        self.table_error(format!("{key} is {value}: {}", cause.to_string()))
    }

    fn mismatch(&self, expected: &str) -> Invalid {
        self.error(format!("expected {expected}, found {}", self.type_name()))
    }

    fn type_name(&self) -> &'static str {
        match self.value {
            Value::Object(_) => "table",
            Value::Array(_) => "array",
            Value::String(_) => (self.context.type_at)(&self.path).unwrap_or("string"),
            Value::Bool(_) => "boolean",
            Value::Number(number) if number.is_f64() => "float",
            Value::Number(_) => "integer",
            Value::Null => "nothing",
        }
    }

    /// Refuses unknown keys, missing keys, wrong shapes and long lists. Gives the tree with its
    /// variables replaced, except in [text](super::types::Text).
    pub fn check(&self, schema: &Value) -> Result<Value, Invalid> {
        let types = &schema["type"];
        let allows = |name: &str| {
            types.is_null()
                || types == name
                || types.as_array().is_some_and(|it| it.contains(&name.into()))
        };
        let lists_tables = schema["items"]["properties"].is_object();
        match self.value {
            _ if schema["format"] == "template" => match self.type_name() {
                "string" => Ok(self.value.clone()),
                _ => Err(self.mismatch("quoted text")),
            },
            Value::Object(_) if allows("object") => self.check_table(schema),
            // Unlike `rule = []`, an empty `[camera.rule]` may follow the camera's other tables.
            Value::Object(keys) if keys.is_empty() && self.key() == "rule" => {
                Ok(Value::Array(Vec::new()))
            }
            Value::Array(_) | Value::Object(_) if lists_tables => self.check_list(schema),
            Value::Array(_) if allows("array") => self.check_list(schema),
            _ if !allows("string") => Err(self.mismatch("a table")),
            Value::Array(_) | Value::Object(_) => Err(self.mismatch("one value")),
            Value::String(_) => self.string().map(Value::from),
            value => Ok(value.clone()),
        }
    }

    fn check_list(&self, schema: &Value) -> Result<Value, Invalid> {
        let count = self.value.as_array().map_or(1, Vec::len);
        // Before anything is made for each item, so that a huge list costs no memory.
        let what = schema["x-items"].as_str();
        if let Some((limit, cause)) = excess(count, &schema["maxItems"], what) {
            return Err(self.child(Segment::Index(limit)).error(cause));
        }
        self.items().iter().map(|item| item.check(&schema["items"])).collect()
    }

    fn check_table(&self, schema: &Value) -> Result<Value, Invalid> {
        let (entries, known) = (self.entries(), schema["properties"].as_object());
        if let Some((limit, cause)) =
            excess(entries.len(), &schema["maxProperties"], Some(self.key()))
        {
            return Err(entries[limit].error(cause));
        }
        if let Some(known) = known
            && let Some(unknown) = entries.iter().find(|entry| !known.contains_key(entry.key()))
        {
            let hint = match (unknown.key(), self.key()) {
                ("node" | "backend" | "latitude" | "longitude", _) => {
                    "it belongs at the top of the file, before any table".into()
                }
                ("rule", "") => "a camera's rule opens with [[camera.rule]]".into(),
                (key @ ("zones" | "masks" | "lines"), "") => format!("write [camera.{key}]"),
                (key, _) => names::suggest(key, &Vec::from_iter(known.keys())),
            };
            let within = if self.path.is_empty() { "" } else { &format!(" in {}", self.key()) };
            let key = names::quoted(unknown.key());
            return Err(unknown.table_error(format!("unknown key {key}{within}; {hint}")));
        }
        for key in schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str) {
            self.require(key)?;
        }
        let check = |entry: &Self| {
            let schema = known.map_or(&schema["additionalProperties"], |it| &it[entry.key()]);
            Ok((entry.key().to_owned(), entry.check(schema)?))
        };
        entries.iter().map(check).collect()
    }

    pub fn require(&self, key: &str) -> Result<Self, Invalid> {
        self.get(key).ok_or_else(|| self.table_error(format!("this {} needs `{key}`", self.key())))
    }

    /// Reads the keys of a checked table that `T` has, and passes over the others.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T, Invalid> {
        serde_path_to_error::deserialize(self.value).map_err(|error| {
            let keys = error.path().iter().map(ToString::to_string);
            keys.fold(self.clone(), |node, key| node.at(&key)).value_error(error.inner())
        })
    }

    /// Reads one value. An error repeats it as it was typed, so this is not for secrets.
    pub fn parse<T>(&self, parser: impl FnOnce(&str) -> Result<T, Invalid>) -> Result<T, Invalid> {
        if self.value.is_array() || self.value.is_object() {
            return Err(self.mismatch("one value"));
        }
        parser(names::plain_spaces(&text_of(self.value)).trim()).map_err(|it| self.value_error(it))
    }

    pub fn template(&self) -> Result<Template, Invalid> {
        let text = self.value.as_str().ok_or_else(|| self.mismatch("quoted text"))?;
        let Some(environment) = self.context.environment else {
            return Ok(Template::literal(text));
        };
        Template::parse(text, environment).map_err(|cause| self.error(cause))
    }

    /// Text with its variables replaced. No error repeats it.
    pub fn string(&self) -> Result<String, Invalid> {
        Ok(self.template()?.plain())
    }
}

/// The keys that name files.
#[cfg(feature = "node")]
impl Node<'_> {
    pub fn file_path(&self) -> Result<PathBuf, Invalid> {
        match self.string()?.trim() {
            "" => Err(self.error("the path is empty")),
            path if path.starts_with("~/") => Err(self.error("write ${HOME} in place of ~")),
            path => Ok(self.context.folder.join(path)),
        }
    }

    pub fn existing_file(&self, key: &str, limit: u64) -> Result<Option<PathBuf>, Invalid> {
        let Some(field) = self.get(key) else { return Ok(None) };
        let path = field.file_path()?;
        let cause = match path.metadata() {
            Ok(file) if !file.is_file() => "it is not a regular file".to_owned(),
            Ok(file) if file.len() > limit => {
                format!("it is larger than the limit of {limit} bytes")
            }
            Ok(_) => return Ok(Some(path)),
            Err(error) => error.to_string(),
        };
        Err(field.error(format!("{}: {cause}", path.display())))
    }

    /// The text of `key`, or the first line of the file that `key_file` names.
    pub fn secret(&self, key: &str) -> Result<Option<Secret>, Invalid> {
        match (self.get(key), self.get(&format!("{key}_file"))) {
            (Some(_), Some(file)) => Err(file.error(format!("give either this or `{key}`"))),
            (Some(field), None) => Ok(Some(Secret::new(field.string()?))),
            (None, Some(file)) => file.first_line().map(Some),
            (None, None) => Ok(None),
        }
    }

    fn first_line(&self) -> Result<Secret, Invalid> {
        // The path is not shown: it is the password itself if the two keys were mixed up.
        first_line(&self.file_path()?).map_err(|cause| self.error(cause))
    }
}

/// No error shows the path.
#[cfg(feature = "node")]
pub fn first_line(path: &Path) -> Result<Secret, Invalid> {
    let bytes = read_limited(path, limits::SECRET_FILE_BYTES)
        .map_err(|error| format!("cannot read the file: {error}"))?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    match text.lines().next() {
        _ if malformed || text.contains('\0') => Err("the file is not UTF-8 text".into()),
        None | Some("") => Err("the file's first line is empty".into()),
        Some(line) => Ok(Secret::new(line)),
    }
}

/// The limit that `count` is past, and the cause in words.
fn excess(count: usize, limit: &Value, what: Option<&str>) -> Option<(usize, String)> {
    let limit = limit.as_u64().map(|it| it as usize).filter(|&limit| count > limit)?;
    let what = what.map_or(String::new(), |what| format!(" {what}"));
    Some((limit, format!("there are {count}{what}, and the limit is {limit}")))
}

pub fn read_limited(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    match bytes.len() > limit {
        true => Err(io::Error::other(format!("it is larger than the limit of {limit} bytes"))),
        false => Ok(bytes),
    }
}
