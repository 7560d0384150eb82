//! Reads a config file to change it, and replaces it in one step, so that a power cut leaves the
//! old text or the new.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};
use serde_json::Value;

use super::{Unsaved, tables};
use crate::config::settings::Settings;
use crate::config::{self, secrets};
use crate::model::error::Error;
use crate::schema::Invalid;
use crate::sinks::SinkSettings;

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
const PREFIX: &str = ".tilewatch-";
const SUFFIX: &str = ".saving";

/// A valid config's text, and what it means.
pub struct ConfigFile {
    pub path: PathBuf,
    pub text: String,
    /// Its keys, with their variables in place.
    pub typed: Value,
    pub settings: Settings,
}

impl ConfigFile {
    pub fn read(path: Option<&Path>) -> Result<Self, Error> {
        let path = path.ok_or_else(|| Error::usage("this run has no config file to write"))?;
        let read = || {
            let text = config::read_text(path)?;
            let (typed, settings) = (config::typed_keys(&text, path)?, config::parse(&text, path)?);
            Ok(Self { path: path.to_owned(), text, typed, settings })
        };
        read()
            .map_err(|error: Error| Error::usage(format!("the config file has a fault ({error})")))
    }

    /// What the file would be with another text. Nothing is written.
    pub fn with_text(&self, text: String) -> Result<Self, Invalid> {
        let path = self.path.clone();
        let settings = config::check(&text, &path)?;
        let typed = config::typed_keys(&text, &path).map_err(|error| error.to_string())?;
        Ok(Self { path, text, typed, settings })
    }

    /// One of the tables of a key at the top, or null.
    pub fn table(&self, key: &str, index: usize) -> &Value {
        tables(&self.typed[key]).get(index).unwrap_or(&&Value::Null)
    }

    pub fn alert_names(&self) -> impl Iterator<Item = String> {
        self.settings.outputs.sinks.iter().filter_map(|sink| match sink {
            SinkSettings::Alert(alert) => Some(alert.name.clone()),
            _ => None,
        })
    }

    /// Why it cannot be written.
    pub fn read_only(&self) -> Option<String> {
        writable(&self.path).err().map(|error| unwritable(&error))
    }

    pub fn replace_with(&self, changed: &Self) -> Result<(), Unsaved> {
        match replace(&self.path, &self.text, &changed.text) {
            Ok(true) => secrets::delete_unused(&self.path, &self.text, &changed.text),
            Ok(false) => return Err(Unsaved::Conflict),
            Err(error) => {
                return Err(Unsaved::ReadOnly {
                    reason: unwritable(&error),
                    toml: None,
                    advice: None,
                });
            }
        }
        Ok(())
    }
}

fn unwritable(error: &io::Error) -> String {
    format!("the config file cannot be written ({})", error.kind())
}

/// The file behind any links, if it and its folder may be written.
fn writable(path: &Path) -> io::Result<PathBuf> {
    let file = fs::canonicalize(path)?;
    let metadata = fs::metadata(&file)?;
    // Root may write anything, but a file that was made read-only is meant to stay as it is.
    if metadata.permissions().readonly() || !metadata.is_file() {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    access(&file, Access::WRITE_OK)?;
    access(folder(&file), Access::WRITE_OK)?;
    Ok(file)
}

/// Returns false, and changes nothing, if the file no longer holds `old`.
pub fn replace(path: &Path, old: &str, new: &str) -> io::Result<bool> {
    let file = writable(path)?;
    clear_leftovers(&file);
    let metadata = fs::metadata(&file)?;
    // It is made for its owner only, so the passwords in it are at no time open to others.
    let mut fresh =
        tempfile::Builder::new().prefix(PREFIX).suffix(SUFFIX).tempfile_in(folder(&file))?;
    // This tells it from a leftover. A file system without locks may still take the save.
    let _ = fresh.as_file().try_lock();
    let mut start = Vec::new();
    File::open(&file)?.take(BYTE_ORDER_MARK.len() as u64).read_to_end(&mut start)?;
    if start == BYTE_ORDER_MARK {
        fresh.write_all(BYTE_ORDER_MARK)?;
    }
    fresh.write_all(new.as_bytes())?;
    // Only root can give a file away, while any member of its group can keep that.
    let _ = fchown(&fresh, None, Some(metadata.gid()));
    let _ = fchown(&fresh, Some(metadata.uid()), None);
    fresh.as_file().set_permissions(metadata.permissions())?;
    fresh.as_file().sync_all()?;
    // Syncing can take seconds on an SD card, so this look comes after it.
    if config::read_text(&file).ok().as_deref() != Some(old) {
        return Ok(false);
    }
    fresh.persist(&file)?;
    // The new text is in place by now, whether or not the file system can sync a folder.
    let _ = File::open(folder(&file)).and_then(|folder| folder.sync_all());
    Ok(true)
}

/// Deletes the copies, passwords and all, that killed saves have left beside the config.
pub fn clear_leftovers(config: &Path) {
    let entries = fs::canonicalize(config).and_then(|file| fs::read_dir(folder(&file)));
    for entry in entries.into_iter().flatten().flatten() {
        let is_ours = entry.file_name().to_str().is_some_and(is_temporary_name)
            && entry.file_type().is_ok_and(|kind| kind.is_file());
        let is_in_use = |file: File| matches!(file.try_lock(), Err(TryLockError::WouldBlock));
        if is_ours
            && !File::open(entry.path()).is_ok_and(is_in_use)
            && let Err(error) = fs::remove_file(entry.path())
        {
            log::warn!("cannot delete {}, a copy of the config: {error}", entry.path().display());
        }
    }
}

/// Version 0.1 used no suffix. Its random letters, unlike a word such as `backup`, mix the cases.
fn is_temporary_name(name: &str) -> bool {
    let Some(rest) = name.strip_prefix(PREFIX) else { return false };
    let is_random = |text: &str| text.len() == 6 && text.chars().all(|c| c.is_ascii_alphanumeric());
    let mixes_cases =
        || rest[1..].contains(char::is_uppercase) && rest.contains(char::is_lowercase);
    rest.strip_suffix(SUFFIX).map_or_else(|| is_random(rest) && mixes_cases(), is_random)
}

fn folder(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_save_clears_the_copies_of_killed_saves_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        let left = [".tilewatch-abcdef.saving", ".tilewatch-x7Qp2k"];
        let kept = [".tilewatch-in0use.saving", ".tilewatch-backup", ".tilewatch-Backup", "a.toml"];
        left.iter().chain(&kept).for_each(|name| fs::write(path(name), "old").unwrap());
        let other_save = File::open(path(kept[0])).unwrap();
        other_save.lock().unwrap();

        assert!(replace(&path("a.toml"), "old", "new").unwrap());
        assert!(kept.iter().all(|name| path(name).exists()));
        assert_eq!(folder.path().read_dir().unwrap().count(), kept.len());
    }
}
