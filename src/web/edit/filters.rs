//! Keeps the filters of alerts and webhooks in step with the cameras and rules that they name.

use serde_json::Value;

use super::{ConfigFile, Refused, tables};
use crate::config::text::{Changes, join};
use crate::schema::{Segment, values};

/// One alert's or webhook's table.
struct Filter<'a> {
    path: Vec<Segment>,
    typed: &'a Value,
    label: String,
}

impl Filter<'_> {
    fn all(file: &ConfigFile) -> impl Iterator<Item = Filter<'_>> {
        ["alert", "webhook"].into_iter().flat_map(move |kind| {
            tables(&file.typed[kind]).into_iter().enumerate().map(move |(at, typed)| {
                let name = match kind {
                    "alert" => file.alert_names().nth(at),
                    _ => typed["name"].as_str().map(str::to_owned),
                };
                let name = name.unwrap_or_else(|| (at + 1).to_string());
                Filter {
                    path: vec![kind.into(), at.into()],
                    typed,
                    label: format!("{kind} {name}"),
                }
            })
        })
    }

    fn names(&self, key: &str) -> Vec<String> {
        let items = match &self.typed[key] {
            Value::Null => &[],
            Value::Array(items) => &items[..],
            one => std::slice::from_ref(one),
        };
        items.iter().map(|item| values::text_of(item).replace("$$", "$")).collect()
    }

    fn covers(&self, camera: &str) -> bool {
        let cameras = self.names("cameras");
        cameras.is_empty() || cameras.iter().any(|name| is_same(name, camera))
    }

    /// An empty list would let everything pass, so none is emptied.
    fn replace(
        &self,
        changes: &mut Changes,
        key: &str,
        successors: impl Fn(&String) -> Vec<String>,
    ) -> Result<(), Refused> {
        let old = self.names(key);
        let new = Vec::from_iter(old.iter().flat_map(successors));
        match &new[..] {
            _ if new == old => {}
            [] => {
                let (label, names) = (&self.label, old.join(", "));
                return Err(
                    format!("{label} is only for {names}; change or remove that first").into()
                );
            }
            [one] if !self.typed[key].is_array() => {
                changes.update(join(&self.path, key), Value::Null, one.as_str().into());
            }
            _ => changes.update(join(&self.path, key), old.into(), new.into()),
        }
        Ok(())
    }
}

/// Filters take names in any letter case.
fn is_same(typed: &str, name: &str) -> bool {
    typed.trim().to_lowercase() == name.to_lowercase()
}

/// For the camera at `index`, which gets a `new` name or is removed.
pub fn follow_camera(
    changes: &mut Changes,
    file: &ConfigFile,
    index: usize,
    new: Option<&str>,
) -> Result<(), Refused> {
    let camera = &file.settings.cameras[index];
    let is_another = |name: &String| {
        *name != camera.name && file.settings.cameras.iter().any(|other| other.name == *name)
    };
    for filter in Filter::all(file) {
        filter.replace(changes, "cameras", |name| {
            match is_same(name, &camera.name) && !is_another(name) {
                true => Vec::from_iter(new.map(str::to_owned)),
                false => vec![name.clone()],
            }
        })?;
    }
    let gone = Vec::from_iter(camera.rules.iter().map(|rule| (rule.name.as_str(), None)));
    if new.is_none() { follow_rules(changes, file, index, &gone) } else { Ok(()) }
}

/// `names` has each rule's name that the camera at `index` had, and its new one unless it is gone.
pub fn follow_rules(
    changes: &mut Changes,
    file: &ConfigFile,
    index: usize,
    names: &[(&str, Option<&str>)],
) -> Result<(), Refused> {
    let cameras = &file.settings.cameras;
    for filter in Filter::all(file).filter(|filter| filter.covers(&cameras[index].name)) {
        let others =
            cameras.iter().enumerate().filter(|(at, it)| *at != index && filter.covers(&it.name));
        let others = Vec::from_iter(others.flat_map(|(_, camera)| &camera.rules));
        filter.replace(changes, "rules", |name| {
            match names.iter().find(|(old, _)| is_same(name, old)) {
                Some(&(old, new)) if new != Some(old) => {
                    let is_shared = others.iter().any(|rule| is_same(name, &rule.name));
                    is_shared
                        .then(|| name.clone())
                        .into_iter()
                        .chain(new.map(str::to_owned))
                        .collect()
                }
                _ => vec![name.clone()],
            }
        })?;
    }
    Ok(())
}

/// A sentence for each filter whose rules differ, for a user who must change the file by hand.
pub fn advice(before: &ConfigFile, after: &ConfigFile) -> String {
    let pairs = Filter::all(before).zip(Filter::all(after));
    let changed = pairs.filter(|(old, new)| old.names("rules") != new.names("rules"));
    String::from_iter(changed.map(|(_, Filter { label, typed, .. })| {
        format!(" Before you reload, also give {label} `rules = {}`.", typed["rules"])
    }))
}
