//! Walks parsed TOML, so that every error can name its file and line.
//!
//! No error shows a line of the file, because any line may hold a password.

use std::ops::Range;
use std::path::{Path, PathBuf};

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::template::{Environment, Template};
use super::{limits, names, read_limited};
use crate::model::error::Error;
use crate::model::secret::Secret;

pub struct Document<'a> {
    path: &'a Path,
    line_ends: Vec<usize>,
    root: DeTable<'a>,
    environment: Environment<'a>,
}

impl<'a> Document<'a> {
    pub fn parse(
        text: &'a str,
        path: &'a Path,
        environment: Environment<'a>,
    ) -> Result<Self, Error> {
        if text.len() > limits::CONFIG_BYTES {
            let (name, limit) = (path.display(), limits::CONFIG_BYTES);
            return Err(Error::usage(format!("{name}: larger than the limit of {limit} bytes")));
        }
        let line_ends = text.match_indices('\n').map(|(at, _)| at).collect();
        let mut document = Self { path, line_ends, root: DeTable::new(), environment };
        match DeTable::parse(text) {
            Ok(root) => document.root = root.into_inner(),
            Err(error) => {
                let span = error.span().unwrap_or_default();
                let hint = syntax_hint(text, span.start, error.message());
                return Err(document.error(&span, format!("{}{hint}", error.message())));
            }
        }
        Ok(document)
    }

    pub fn root(&'a self) -> Table<'a> {
        Table { document: self, name: "", span: 0..0, entries: &self.root }
    }

    fn place(&self, span: &Range<usize>) -> String {
        let line = self.line_ends.partition_point(|&end| end < span.start) + 1;
        format!("{}:{line}", self.path.display())
    }

    fn error(&self, span: &Range<usize>, cause: impl AsRef<str>) -> Error {
        Error::usage(format!("{}: {}", self.place(span), cause.as_ref()))
    }
}

/// What to do about the slips that people make when they type TOML.
fn syntax_hint(text: &str, at: usize, message: &str) -> &'static str {
    let start = text.get(..at).and_then(|before| before.rfind('\n')).map_or(0, |at| at + 1);
    let line = text[start..].lines().next().unwrap_or_default();
    if line.contains(['“', '”', '‘', '’']) {
        "; use straight quotes (\") in place of curly ones"
    } else if line.contains(['\u{a0}', '\u{200b}', '\u{202f}']) {
        "; the line holds an invisible character, such as a no-break space"
    } else if line.starts_with("```") {
        "; remove the ``` lines that were copied along with the config"
    } else if message.contains("escape") || message.contains("unicode") {
        "; put text that has backslashes in 'single quotes'"
    } else if message.contains("unquoted key") {
        "; put a name that has spaces or accents in quotes"
    } else if message.contains("duplicate") && line.trim_start().starts_with('[') {
        "; each camera, rule and webhook opens with double brackets, as in [[camera]]"
    } else if message.contains("number") || message.contains("float") {
        "; a value such as \"5s\" or \"640x360\" needs quotes"
    } else {
        ""
    }
}

#[derive(Clone)]
pub struct Table<'a> {
    document: &'a Document<'a>,
    name: &'a str,
    span: Range<usize>,
    entries: &'a DeTable<'a>,
}

impl<'a> Table<'a> {
    pub fn error(&self, cause: impl AsRef<str>) -> Error {
        self.document.error(&self.span, cause)
    }

    /// In the order of the file.
    pub fn fields(&self) -> Vec<Field<'a>> {
        let document = self.document;
        let mut fields: Vec<_> = (self.entries.iter())
            .map(|(key, value)| Field { document, key: key.get_ref(), value })
            .collect();
        fields.sort_by_key(|field| field.value.span().start);
        fields
    }

    /// Refuses every key but `known`.
    pub fn only(&self, known: &[&str]) -> Result<(), Error> {
        let Some(field) = self.fields().into_iter().find(|field| !known.contains(&field.key))
        else {
            return Ok(());
        };
        let hint = match field.key {
            "node" | "backend" => "it belongs at the top of the file, before any table".into(),
            "rule" if self.name.is_empty() => "a camera's rule opens with [[camera.rule]]".into(),
            "zones" | "masks" if self.name.is_empty() => format!("write [camera.{}]", field.key),
            key => names::suggest(key, known),
        };
        let within =
            if self.name.is_empty() { String::new() } else { format!(" in {}", self.name) };
        let key = names::quoted(field.key);
        Err(self.document.error(&field.value.span(), format!("unknown key {key}{within}; {hint}")))
    }

    pub fn get(&self, key: &str) -> Option<Field<'a>> {
        let (key, value) = self.entries.get_key_value(key)?;
        Some(Field { document: self.document, key: key.get_ref(), value })
    }

    pub fn require(&self, key: &str) -> Result<Field<'a>, Error> {
        self.get(key).ok_or_else(|| self.error(format!("this {} needs `{key}`", self.name)))
    }

    pub fn parse<T>(
        &self,
        key: &str,
        parser: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<Option<T>, Error> {
        self.get(key).map(|field| field.parse(parser)).transpose()
    }

    pub fn table(&self, key: &str) -> Result<Option<Table<'a>>, Error> {
        self.get(key).map(|field| field.table()).transpose()
    }

    /// The tables of `[[key]]`. A single `[key]` counts as one.
    pub fn tables(&self, key: &str, limit: usize) -> Result<Vec<Table<'a>>, Error> {
        let Some(field) = self.get(key) else { return Ok(Vec::new()) };
        let items = field.items().unwrap_or_else(|| vec![field]);
        if let Some(extra) = items.get(limit) {
            return Err(extra.error(format!("there are {}, and the limit is {limit}", items.len())));
        }
        items.iter().map(Field::table).collect()
    }

    pub fn existing_file(&self, key: &str, limit: u64) -> Result<Option<PathBuf>, Error> {
        let Some(field) = self.get(key) else { return Ok(None) };
        let path = field.path()?;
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
    pub fn secret(&self, key: &str) -> Result<Option<Secret>, Error> {
        match (self.get(key), self.get(&format!("{key}_file"))) {
            (Some(_), Some(file)) => Err(file.error(format!("give either this or `{key}`"))),
            (Some(field), None) => Ok(Some(Secret::new(field.string()?))),
            (None, Some(file)) => file.first_line().map(Some),
            (None, None) => Ok(None),
        }
    }
}

/// A key and its value.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    document: &'a Document<'a>,
    pub key: &'a str,
    value: &'a Spanned<DeValue<'a>>,
}

impl<'a> Field<'a> {
    pub fn place(&self) -> String {
        self.document.place(&self.value.span())
    }

    pub fn error(&self, cause: impl AsRef<str>) -> Error {
        let key = names::quoted(self.key);
        self.document.error(&self.value.span(), format!("{key}: {}", cause.as_ref()))
    }

    /// The folder that relative paths start from.
    pub fn folder(&self) -> &'a Path {
        self.document.path.parent().unwrap_or(Path::new(""))
    }

    pub fn table(&self) -> Result<Table<'a>, Error> {
        let kind = self.value.get_ref().type_str();
        let entries = self.value.get_ref().as_table();
        let entries =
            entries.ok_or_else(|| self.error(format!("expected a table, found {kind}")))?;
        Ok(Table { document: self.document, name: self.key, span: self.value.span(), entries })
    }

    /// `None` unless the value is an array.
    pub fn items(&self) -> Option<Vec<Field<'a>>> {
        let items = self.value.get_ref().as_array()?;
        Some(items.iter().map(|value| Field { value, ..*self }).collect())
    }

    pub fn template(&self) -> Result<Template, Error> {
        let kind = self.value.get_ref().type_str();
        let text = self.value.get_ref().as_str();
        let text = text.ok_or_else(|| self.error(format!("expected quoted text, found {kind}")))?;
        Template::parse(text, self.document.environment).map_err(|cause| self.error(cause))
    }

    /// A string with its variables replaced. No error repeats it.
    pub fn string(&self) -> Result<String, Error> {
        Ok(self.template()?.plain())
    }

    /// Reads a string, a number or a boolean alike, so that `5`, `"5"` and `"${N}"` all work.
    /// An error repeats the value as it was typed, so this is not for secrets.
    pub fn parse<T>(&self, parser: impl FnOnce(&str) -> Result<T, String>) -> Result<T, Error> {
        let typed = match self.value.get_ref() {
            DeValue::String(text) => text.to_string(),
            DeValue::Integer(number) => i128::from_str_radix(number.as_str(), number.radix())
                .map_or_else(|_| number.to_string(), |number| number.to_string()),
            DeValue::Float(number) => number.as_str().to_owned(),
            DeValue::Boolean(switch) => switch.to_string(),
            other => {
                return Err(self.error(format!("expected one value, found {}", other.type_str())));
            }
        };
        let text = if self.value.get_ref().is_str() { self.string()? } else { typed.clone() };
        parser(names::plain_spaces(&text).trim()).map_err(|cause| {
            let (key, value) = (names::quoted(self.key), names::quoted(&typed));
            self.document.error(&self.value.span(), format!("{key} is {value}: {cause}"))
        })
    }

    pub fn path(&self) -> Result<PathBuf, Error> {
        match self.string()?.trim() {
            "" => Err(self.error("the path is empty")),
            path if path.starts_with("~/") => Err(self.error("write ${HOME} in place of ~")),
            path => Ok(self.folder().join(path)),
        }
    }

    fn first_line(&self) -> Result<Secret, Error> {
        // The path is not shown: it is the password itself if the two keys were mixed up.
        let bytes = read_limited(&self.path()?, limits::SECRET_FILE_BYTES)
            .map_err(|error| self.error(format!("cannot read the file: {error}")))?;
        let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
        match text.lines().next() {
            _ if malformed || text.contains('\0') => Err(self.error("the file is not UTF-8 text")),
            None | Some("") => Err(self.error("the file's first line is empty")),
            Some(line) => Ok(Secret::new(line)),
        }
    }
}
