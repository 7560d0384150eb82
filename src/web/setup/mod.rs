//! Sets up cameras, alerts, MQTT and the journal from forms, in the config file. All of it blocks.
//!
//! A form can set no launch line, local path or command, and no variable. It can write secrets,
//! and never read them or send them to another host.

pub mod checks;
mod form;
mod journal;
mod section;
#[cfg(test)]
mod tests;
mod urls;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use self::form::{Edit, Storage};
pub use self::section::Section;
use super::edit::{ConfigFile, Refused, Unsaved, filters};
use crate::config::settings::Loaded;
use crate::config::text::{Changes, Toml, join};
use crate::config::{secrets, text};
use crate::model::error::Error;
use crate::model::redaction;
use crate::schema::{Invalid, Segment};

/// Finds the faults of a config that only a node can see.
pub type Validator = fn(&Loaded) -> Result<(), Error>;

/// Null removes a key, and keys that are left out stay as they are.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Form {
    pub revision: Option<String>,
    pub values: Map<String, Value>,
}

/// One table of a section. `index` is `None` for one that is yet to be added.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub file: &'a ConfigFile,
    pub section: Section,
    pub index: Option<usize>,
}

/// Every section's entries and keys.
pub fn show(file: Option<&ConfigFile>) -> Value {
    let show = |section: Section| {
        let entries = file.into_iter().flat_map(|file| {
            (0..section.names(file).len())
                .map(move |at| Entry { file, section, index: Some(at) }.show())
        });
        (section.key(), json!({ "keys": section.keys(), "entries": Vec::from_iter(entries) }))
    };
    Section::ALL.map(show).into_iter().collect()
}

impl<'a> Entry<'a> {
    /// Without a name, it is a new camera or alert, or the one table of another section. An entry
    /// that has changed since its `revision` is a conflict.
    pub fn find(
        file: &'a ConfigFile,
        section: Section,
        name: Option<&str>,
        revision: Option<&str>,
    ) -> Result<Self, Unsaved> {
        let names = section.names(file);
        let index = match name.filter(|_| section.is_list()) {
            Some(name) => {
                Some(names.iter().position(|known| known == name).ok_or(Unsaved::Conflict)?)
            }
            None => (!section.is_list() && !names.is_empty()).then_some(0),
        };
        let entry = Self { file, section, index };
        match index.map(|_| entry.revision()).as_deref() == revision {
            true => Ok(entry),
            false => Err(Unsaved::Conflict),
        }
    }

    /// The config as `form` would make it, and this entry's place in it. Nothing is written.
    pub fn try_out(self, form: &Form) -> Result<(ConfigFile, usize), Unsaved> {
        let edit = Edit::new(self, &form.values)?;
        let changed = self.changed_by(edit.changes(&mut Storage::Inline)?)?;
        Ok((changed, self.index.unwrap_or(self.section.names(self.file).len())))
    }

    /// Gives the entry's name.
    pub fn save(self, form: &Form, validate: Validator) -> Result<String, Unsaved> {
        let (tried, index) = self.try_out(form)?;
        let check = |file: &ConfigFile| {
            validate(&Loaded { settings: file.settings.clone(), places: Default::default() })
        };
        // Such a config would keep the node from starting. A fault that was there before is not this form's.
        if let Err(error) = check(&tried)
            && check(self.file).is_ok()
        {
            return Err(Refused::from(error.to_string()).into());
        }
        if let Some(reason) = self.file.read_only() {
            return Err(Unsaved::ReadOnly { reason, toml: None, advice: None });
        }
        let mut storage = Storage::Files(Vec::new());
        let saved = Edit::new(self, &form.values)?
            .changes(&mut storage)
            .and_then(|changes| self.file.replace_with(&self.changed_by(changes)?));
        if let (Err(_), Storage::Files(written)) = (&saved, storage) {
            secrets::delete_unused(&self.file.path, &written.join("\n"), "");
        }
        saved.map(|()| self.section.names(&tried).swap_remove(index))
    }

    pub fn remove(self) -> Result<(), Unsaved> {
        let Some(index) = self.index.filter(|_| self.section.can_be_removed()) else {
            return Err(Refused::from("there is nothing here to remove".to_owned()).into());
        };
        let mut changes = Changes::default();
        if self.section == Section::Camera {
            filters::follow_camera(&mut changes, self.file, index, None)?;
        }
        self.keep_default_names(&mut changes, true);
        changes.remove_table(self.path());
        if self.section == Section::Journal {
            changes.append_comment(&journal::comment(self).unwrap_or_default());
        }
        self.file.replace_with(&self.changed_by(changes)?)
    }

    /// The default name `camera2` depends on an entry's place, and `ntfy-2` on another `ntfy`.
    fn keep_default_names(self, changes: &mut Changes, is_removed: bool) {
        fn stem(name: &str) -> &str {
            let numbered = name.rsplit_once('-').filter(|(_, it)| it.parse::<usize>().is_ok());
            numbered.map_or(name, |(stem, _)| stem)
        }
        let Some(index) = self.index else { return };
        let (key, names) = (self.section.key(), self.section.names(self.file));
        for (at, name) in names.iter().enumerate().filter(|(at, _)| *at != index) {
            let is_namesake = stem(name) != name && stem(name) == stem(&names[index]);
            let moves_up = is_removed && at > index && stem(name) == format!("{key}{}", at + 1);
            if self.file.table(key, at)["name"].is_null() && (is_namesake || moves_up) {
                let name = Toml::plain(&name.as_str().into());
                changes.set(join(&[key.into(), at.into()], "name"), name);
            }
        }
    }

    fn changed_by(self, changes: Changes) -> Result<ConfigFile, Refused> {
        let text = changes.apply(&self.file.text);
        let text = text.ok_or_else(|| "the config file cannot take this change".to_owned())?;
        let changed = self.file.with_text(text).map_err(|invalid| self.explain(&invalid))?;
        redaction::remember_all(&changed.settings.secrets());
        Ok(changed)
    }

    /// Names the field, if the fault lies in this entry.
    fn explain(self, invalid: &Invalid) -> Refused {
        match invalid.path.strip_prefix(&self.path()[..]) {
            // A single table can be read as a list of one.
            Some([Segment::Key(key), ..] | [Segment::Index(0), Segment::Key(key), ..])
                if self.section.keys().contains_key(key) =>
            {
                Refused::field(key, invalid.cause())
            }
            Some([]) => invalid.to_string().into(),
            _ => {
                let is_listed = matches!(invalid.path.get(1), Some(Segment::Index(_)));
                let length = invalid.path.len().min(1 + usize::from(is_listed));
                let table = text::header(&invalid.path[..length], &Vec::new());
                format!("the config would have a fault in {}: {invalid}", table.trim()).into()
            }
        }
    }
}
