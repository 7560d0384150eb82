//! The folder beside a config that holds its passwords, a file each, for the node's user alone.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ring::rand::{SystemRandom, generate};

use crate::model::secret::Secret;

const SUFFIX: &str = ".secret";

/// `yard.secrets` for `yard.toml`.
pub fn folder(config: &Path) -> PathBuf {
    // The name is written inside `${file:…}`.
    let stem = config.file_stem().unwrap_or_default().to_string_lossy();
    config.with_file_name(stem.trim().replace(['$', '}'], "_") + ".secrets")
}

/// Writes a new file for one line of text, and gives its path from the config's folder.
pub fn store(config: &Path, label: &str, secret: &Secret) -> io::Result<String> {
    let folder = folder(config);
    let name = format!("{label}-{:08x}{SUFFIX}", fastrand::u32(..));
    write_private(&folder.join(&name), &format!("{}\n", secret.expose()))?;
    Ok(format!("{}/{name}", folder.file_name().unwrap_or_default().display()))
}

/// Makes the folder if it is missing. After a power cut, the file is whole or absent.
pub fn write_private(path: &Path, text: &str) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    DirBuilder::new().mode(0o700).recursive(true).create(folder)?;
    // It is made for its owner only.
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
    Ok(())
}

/// Deletes the files of [`store`] that the text `before` names, and `after` does not.
pub fn delete_unused(config: &Path, before: &str, after: &str) {
    for entry in fs::read_dir(folder(config)).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.ends_with(SUFFIX)
            && before.contains(&name)
            && !after.contains(&name)
            && let Err(error) = fs::remove_file(entry.path())
        {
            log::warn!("cannot delete the unused {}: {error}", entry.path().display());
        }
    }
}

/// Text that nobody can guess.
pub fn random() -> Secret {
    let bytes: [u8; 18] = generate(&SystemRandom::new()).expect("Linux has getrandom").expose();
    Secret::new(BASE64_URL_SAFE_NO_PAD.encode(bytes))
}
