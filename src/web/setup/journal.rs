//! A journal that is turned off and on again, which must not delete what it had stored.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::Entry;
use crate::config::{self, text};
use crate::web::edit::ConfigFile;

const TURNED_OFF: &str = "Turned off on the page:";

/// The service's own folder, or else one beside the config.
pub fn folder() -> PathBuf {
    let state = std::env::var("STATE_DIRECTORY").unwrap_or_default();
    state.split(':').next().filter(|it| it.starts_with('/')).unwrap_or("journal").into()
}

fn is_in_folder(table: &Value) -> bool {
    table["dir"].as_str().map(Path::new) == Some(&folder())
}

/// What stays of a journal's table, unless turning it on again would give the same.
pub fn comment(entry: Entry) -> Option<String> {
    let is_plain = entry.typed().as_object().is_some_and(|keys| keys.len() == 1);
    if is_plain && is_in_folder(entry.typed()) && last_limits(entry.file).is_empty() {
        return None;
    }
    Some(format!("{TURNED_OFF}\n{}", text::extract(&entry.file.text, &[entry.path()])?))
}

/// Those of the last journal in [`folder`] that was turned off, as typed.
pub fn last_limits(file: &ConfigFile) -> Map<String, Value> {
    let tables = file.text.split(TURNED_OFF).skip(1).filter_map(|rest| {
        let lines = rest.lines().skip(1).map_while(|line| line.strip_prefix('#'));
        let keys = config::typed_keys(&Vec::from_iter(lines).join("\n"), &file.path).ok()?;
        keys.get("journal").cloned()
    });
    let Some(Value::Object(mut keys)) = tables.filter(is_in_folder).last() else {
        return Map::new();
    };
    keys.retain(|key, _| ["max_age", "max_size"].contains(&key.as_str()));
    keys
}
