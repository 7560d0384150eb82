//! Turns a form's values into changes of its entry's keys.

use serde_json::{Map, Value};

use super::{Entry, Section, journal, urls};
use crate::config::secrets;
use crate::config::text::{self, Changes, Toml, join};
use crate::model::secret::Secret;
use crate::schema::address::Address;
use crate::schema::{Segment, limits, names, template, values};
use crate::web::edit::{Refused, Unsaved, filters};

/// Where new secrets go.
pub enum Storage {
    /// Into a text that is only tried.
    Inline,
    /// These have been written.
    Files(Vec<String>),
}

enum New {
    Absent,
    Plain(Value),
    /// Its variables are the file's own.
    Template(String),
    /// A password or a token, which has a key for its file.
    Secret(Secret),
    SecretUrl(Secret),
}

/// The keys that a form changes, in the order in which a new table has them.
pub struct Edit<'a> {
    entry: Entry<'a>,
    shown: Map<String, Value>,
    keys: Vec<(String, New)>,
}

impl<'a> Edit<'a> {
    pub fn new(entry: Entry<'a>, values: &Map<String, Value>) -> Result<Self, Refused> {
        let (section, known, shown) = (entry.section, entry.section.keys(), entry.values());
        let mut edit = Self { entry, shown, keys: Vec::new() };
        let mut given = Map::new();
        for (key, value) in values {
            if !known.contains_key(key) {
                let key = names::quoted(key);
                return Err(format!("{key} is no key that the page or the API can set").into());
            }
            let is_secret = Some(key.as_str()) == section.secret();
            let is_empty = value == "" || value.as_array().is_some_and(Vec::is_empty);
            let value = if is_empty { &Value::Null } else { value };
            // What comes back as it was shown is unchanged, with its variables and hidden parts.
            if if is_secret {
                !is_empty
            } else {
                edit.shown.get(key).unwrap_or(&Value::Null) != value
            } {
                given.insert(key.clone(), value.clone());
            }
        }
        edit.take_name(&mut given)?;
        edit.take_connection(&mut given)?;
        if section == Section::Journal && entry.index.is_none() {
            edit.put("dir", New::Plain(journal::folder().to_string_lossy().into()));
            let limits = journal::last_limits(entry.file);
            for (key, limit) in limits.into_iter().filter(|(key, _)| !given.contains_key(key)) {
                let template = limit.as_str().map(|text| New::Template(text.to_owned()));
                edit.put(&key, template.unwrap_or(New::Plain(limit)));
            }
        }
        for (key, value) in given {
            let new = match (&value, entry.typed()[&key].as_str()) {
                (Value::Null, _) => New::Absent,
                // The variables that it had were shown as text, and stay what they are.
                (Value::String(text), Some(typed)) if key == "message" => {
                    let keep = |text: String, it: String| text.replace(&format!("${it}"), &it);
                    New::Template(text::variables(typed).into_iter().fold(text::escape(text), keep))
                }
                _ => New::Plain(value),
            };
            edit.put(&key, new);
        }
        Ok(edit)
    }

    fn put(&mut self, key: &str, new: New) {
        self.keys.push((key.to_owned(), new));
    }

    fn take_name(&mut self, given: &mut Map<String, Value>) -> Result<(), Refused> {
        let Entry { file, section, index } = self.entry;
        let moves = section.url_keys().iter().any(|key| given.contains_key(*key));
        let name = match given.shift_remove("name") {
            Some(name) => {
                if name.is_null() {
                    String::new()
                } else {
                    values::text_of(&name)
                }
            }
            // A default name would change with the URL.
            None => match self
                .entry
                .name()
                .filter(|_| moves && section.is_list() && self.entry.typed()["name"].is_null())
            {
                Some(name) => name,
                None => return Ok(()),
            },
        };
        let name = names::name(&name).map_err(|cause| Refused::field("name", cause.message))?;
        if section.names(file).iter().enumerate().any(|(at, it)| Some(at) != index && *it == name) {
            return Err(Refused::field("name", format!("another {} has this name", section.key())));
        }
        self.put("name", New::Plain(name.into()));
        Ok(())
    }

    /// The URL, the user and the secret, which depend on each other.
    fn take_connection(&mut self, given: &mut Map<String, Value>) -> Result<(), Refused> {
        let (entry, section) = (self.entry, self.entry.section);
        let Some(secret_key) = section.secret() else { return Ok(()) };
        let mut text = |key: &str| match given.shift_remove(key) {
            None => Ok(None),
            Some(Value::Null) => Ok(Some(None)),
            Some(Value::String(text)) => Ok(Some(Some(text))),
            Some(_) => Err(Refused::field(key, "expected text")),
        };
        let (mut user, mut secret) =
            (text("user")?, text(secret_key)?.map(|it| it.map(Secret::new)));
        let mut new = None;
        for &key in section.url_keys() {
            match text(key)? {
                Some(Some(_)) if new.is_some() => {
                    return Err(Refused::field(key, "give one service"));
                }
                Some(Some(url)) => new = Some((key, urls::read(section, key, &url)?)),
                Some(None) => self.put(key, New::Absent),
                None => {}
            }
        }
        let old = entry.address();
        if let Some((_, address)) = new.as_ref().filter(|_| section != Section::Alert) {
            user = user.or(address.user.clone().map(Some));
            secret = secret.or(address.password.clone().map(Some));
        }
        if let Some((_, address)) = &new
            && secret.is_none()
            && entry.has_secret()
            && !old.as_ref().is_some_and(|(_, old)| urls::is_same_peer(old, address))
        {
            let cause =
                format!("the host has changed, so type the {secret_key} again, or remove it");
            return Err(Refused::field(secret_key, cause));
        }

        let has_new_login = user.is_some() || secret.is_some();
        match (&new, &old) {
            (Some((key, address)), _) if section == Section::Alert => {
                self.put(key, New::SecretUrl(Secret::new(address.with_credentials())));
            }
            (_, Some((key, old))) if old.user.is_some() && section != Section::Alert => {
                let address = new.as_ref().map(|(_, address)| address);
                let keeps_login = |address: &&Address| {
                    !has_new_login
                        && urls::is_same_peer(old, address)
                        && !urls::is_secret(section, address)
                };
                match address.filter(keeps_login).and_then(|it| entry.respell(key, it, Some(old))) {
                    Some(template) => self.put(key, New::Template(template)),
                    None if address.is_none() && !has_new_login => {}
                    // The login leaves the URL for keys of its own, so that no old password stays.
                    None => {
                        self.put_url_without_login(key, address, old)?;
                        if user.is_none() {
                            user = self.move_user(key, old).map(Some);
                        }
                        if secret.is_none() {
                            secret = self.move_password(key, old)?.map(Some);
                        }
                    }
                }
            }
            (Some((key, address)), _) => self.put_url(key, address),
            (None, _) => {}
        }
        // Or a picture's URL would be read once, and the node would end with its last camera.
        let asks_default = given
            .get("live")
            .map_or(new.is_some() && entry.typed()["live"].is_null(), Value::is_null);
        let is_http = new.or(old).is_some_and(|(_, address)| address.scheme.starts_with("http"));
        if section == Section::Camera && is_http && asks_default {
            given.insert("live".into(), true.into());
        }
        if let Some(user) = user {
            self.put("user", user.map_or(New::Absent, |user| New::Plain(user.trim().into())));
        }
        match secret {
            Some(Some(secret)) if secret.expose().contains(char::is_control) => {
                return Err(Refused::field(secret_key, "it cannot hold a control character"));
            }
            Some(Some(secret)) if !secret.expose().is_empty() => {
                self.put(secret_key, New::Secret(secret))
            }
            Some(_) => [secret_key, &format!("{secret_key}_file")]
                .iter()
                .for_each(|key| self.put(key, New::Absent)),
            None => {}
        }
        Ok(())
    }

    fn put_url(&mut self, key: &str, address: &Address) {
        let url = address.without_credentials();
        match urls::is_secret(self.entry.section, address) {
            true => self.put(key, New::SecretUrl(Secret::new(url))),
            false => {
                let template = self.entry.respell(key, address, None);
                self.put(key, template.map_or(New::Plain(url.into()), New::Template));
            }
        }
    }

    fn put_url_without_login(
        &mut self,
        key: &str,
        new: Option<&Address>,
        old: &Address,
    ) -> Result<(), Refused> {
        if let Some(address) = new {
            self.put_url(key, address);
            return Ok(());
        }
        let cause = "in the config file, one variable holds both the address and the login, so \
                     change it there";
        let rest = self.entry.respell(key, old, None).ok_or_else(|| Refused::field(key, cause))?;
        self.put(key, New::Template(rest));
        Ok(())
    }

    /// The user of the URL at `from`, if it has yet to get a key of its own.
    fn move_user(&mut self, from: &str, old: &Address) -> Option<String> {
        let user = old.user.clone().filter(|_| self.entry.typed()["user"].is_null())?;
        (!self.move_variable(from, "user", &user)).then_some(user)
    }

    /// The same for its password.
    fn move_password(&mut self, from: &str, old: &Address) -> Result<Option<Secret>, Refused> {
        let keys = self.entry.typed();
        let is_in_url = keys["password"].is_null() && keys["password_file"].is_null();
        let Some(password) = old.password.as_ref().filter(|_| is_in_url) else { return Ok(None) };
        if self.move_variable(from, "password", password.expose()) {
            return Ok(None);
        }
        // A password from a variable must not be copied to the disk.
        let typed = keys[from].as_str().unwrap_or_default();
        if !text::variables(typed).is_empty() && !typed.contains(password.expose()) {
            let cause =
                "a variable in the config file holds it, so type it again, or change the URL there";
            return Err(Refused::field("password", cause));
        }
        Ok(Some(password.clone()))
    }

    /// Gives `key` the variable that stands for `value` in the URL at `from`. False if none does.
    fn move_variable(&mut self, from: &str, key: &str, value: &str) -> bool {
        let Some(variable) = self.entry.variable_for(from, value) else { return false };
        self.put(key, New::Template(variable));
        true
    }

    pub fn changes(self, storage: &mut Storage) -> Result<Changes, Unsaved> {
        let Self { entry, shown, keys } = self;
        let (path, typed, mut changes) = (entry.path(), entry.typed(), Changes::default());
        let mut table = Vec::new();
        for (mut key, new) in keys {
            let place = join(&path, &*key);
            let value = match new {
                New::Absent => {
                    changes.remove(place);
                    continue;
                }
                New::Plain(value) if entry.index.is_some() => {
                    if let Some((index, name)) =
                        entry.index.zip(value.as_str()).filter(|_| key == "name")
                    {
                        entry.keep_default_names(&mut changes, false);
                        if entry.section == Section::Camera {
                            filters::follow_camera(&mut changes, entry.file, index, Some(name))?;
                        }
                    }
                    let old = shown.get(&key).filter(|old| old.is_array() || old.is_object());
                    update(&mut changes, place, old.unwrap_or(&Value::Null), value);
                    continue;
                }
                New::Plain(value) => Toml::plain(&value),
                New::Template(text) => Toml::template(&text),
                New::SecretUrl(url) => match storage.store(entry, &key, &url)? {
                    Some(file) => Toml::template(&format!("${{{}{file}}}", template::FILE)),
                    None => Toml::plain(&url.expose().into()),
                },
                New::Secret(secret) => {
                    let (file, mut other) =
                        (storage.store(entry, &key, &secret)?, format!("{key}_file"));
                    if file.is_some() {
                        std::mem::swap(&mut key, &mut other);
                    }
                    let value = Toml::plain(&file.as_deref().unwrap_or(secret.expose()).into());
                    if !typed[&other].is_null() {
                        changes.rename(join(&path, &*other), &key);
                        changes.set(join(&path, &*other), value);
                        continue;
                    }
                    value
                }
            };
            table.push((key, value));
        }
        if entry.index.is_none() && entry.section.is_list() {
            changes.append_tables(vec![entry.section.key().into()], vec![table]);
        } else {
            table.into_iter().for_each(|(key, value)| changes.set(join(&path, &*key), value));
        }
        Ok(changes)
    }
}

/// A table that stays a table is changed key by key.
fn update(changes: &mut Changes, path: Vec<Segment>, old: &Value, new: Value) {
    let (Value::Object(old), Value::Object(new)) = (old, &new) else {
        return changes.update(path, old.clone(), new);
    };
    old.keys()
        .filter(|key| !new.contains_key(*key))
        .for_each(|key| changes.remove(join(&path, &**key)));
    for (key, value) in new.iter().filter(|(key, value)| old.get(*key) != Some(value)) {
        changes.set(join(&path, &**key), Toml::plain(value));
    }
}

impl Storage {
    /// The path of the file that holds `secret` from now on.
    fn store(
        &mut self,
        entry: Entry,
        key: &str,
        secret: &Secret,
    ) -> Result<Option<String>, Unsaved> {
        if secret.expose().len() >= limits::SECRET_FILE_BYTES {
            let cause = format!("the limit is {} bytes", limits::SECRET_FILE_BYTES - 1);
            return Err(Refused::field(key, cause).into());
        }
        let Self::Files(written) = self else { return Ok(None) };
        let label = format!("{}-{key}", entry.section.key());
        let file = secrets::store(&entry.file.path, &label, secret).map_err(|error| {
            let reason =
                format!("no file for the {key} can be made beside the config ({})", error.kind());
            Unsaved::ReadOnly { reason, toml: None, advice: None }
        })?;
        written.push(file.clone());
        Ok(Some(file))
    }
}
