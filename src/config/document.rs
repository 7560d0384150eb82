//! Parses TOML into a tree of keys, and finds the line of any key in it.
//!
//! No error shows a line of the file, because any line may hold a password.

use std::path::Path;

use serde_json::Value;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::model::error::Error;
use crate::schema::{Invalid, Segment, limits};

pub struct Document<'a> {
    path: &'a Path,
    line_ends: Vec<usize>,
    root: Spanned<DeValue<'a>>,
}

impl<'a> Document<'a> {
    pub fn parse(text: &'a str, path: &'a Path) -> Result<Self, Error> {
        if text.len() > limits::CONFIG_BYTES {
            let (name, limit) = (path.display(), limits::CONFIG_BYTES);
            return Err(Error::usage(format!("{name}: larger than the limit of {limit} bytes")));
        }
        let line_ends = text.match_indices('\n').map(|(at, _)| at).collect();
        let root = |table| Spanned::new(0..0, DeValue::Table(table));
        let document = Self { path, line_ends, root: root(DeTable::new()) };
        match DeTable::parse(text) {
            Ok(table) => Ok(Self { root: root(table.into_inner()), ..document }),
            Err(error) => {
                let (at, cause) = (error.span().unwrap_or_default().start, error.message());
                let (place, hint) = (document.place_at(at), syntax_hint(text, at, cause));
                Err(Error::usage(format!("{place}: {cause}{hint}")))
            }
        }
    }

    pub fn keys(&self) -> Value {
        to_json(self.root.get_ref())
    }

    /// `file:line`.
    pub fn place(&self, path: &[Segment]) -> String {
        self.place_at(self.find(path).span().start)
    }

    pub fn type_at(&self, path: &[Segment]) -> &'static str {
        self.find(path).get_ref().type_str()
    }

    /// The value at `path`, or the nearest table or list around it.
    fn find(&self, path: &[Segment]) -> &Spanned<DeValue<'a>> {
        path.iter().fold(&self.root, |value, segment| {
            let inner = match segment {
                Segment::Key(key) => value.get_ref().get(key.as_str()),
                Segment::Index(index) => value.get_ref().get(*index),
            };
            inner.unwrap_or(value)
        })
    }

    fn place_at(&self, at: usize) -> String {
        format!("{}:{}", self.path.display(), self.line_ends.partition_point(|&end| end < at) + 1)
    }

    pub fn error(&self, invalid: &Invalid) -> Error {
        Error::usage(format!("{}: {invalid}", self.place(&invalid.path)))
    }
}

/// Tables keep the order of the file. A number that JSON would spell otherwise stays text.
fn to_json(value: &DeValue) -> Value {
    let number = |text: String| {
        text.parse()
            .ok()
            .filter(|it: &Value| format!("{it}") == text)
            .unwrap_or_else(|| text.into())
    };
    match value {
        DeValue::String(text) => text.as_ref().into(),
        DeValue::Integer(it) => number(
            i128::from_str_radix(it.as_str(), it.radix())
                .map_or(it.to_string(), |it| it.to_string()),
        ),
        DeValue::Float(it) => number(it.as_str().to_owned()),
        DeValue::Boolean(switch) => (*switch).into(),
        DeValue::Datetime(time) => time.to_string().into(),
        DeValue::Array(items) => items.iter().map(|item| to_json(item.get_ref())).collect(),
        DeValue::Table(table) => {
            let mut entries = Vec::from_iter(table);
            entries.sort_by_key(|(_, value)| value.span().start);
            entries
                .iter()
                .map(|(key, it)| (key.get_ref().as_ref(), to_json(it.get_ref())))
                .collect()
        }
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
