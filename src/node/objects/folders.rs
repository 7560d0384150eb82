//! Where downloads are kept, by the XDG conventions, and how they are written.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::model::error::Error;

pub fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|it| !it.is_empty()).map(PathBuf::from)
}

fn base(name: &str, in_home: &str) -> Result<PathBuf, Error> {
    let folder = variable(name).or_else(|| Some(std::env::home_dir()?.join(in_home)));
    folder.ok_or_else(|| Error::usage(format!("there is no home folder for downloads; set {name}")))
}

pub fn cache() -> Result<PathBuf, Error> {
    base("XDG_CACHE_HOME", ".cache")
}

pub fn data() -> Result<PathBuf, Error> {
    base("XDG_DATA_HOME", ".local/share")
}

/// The file appears whole or not at all, and a process that has the old one open keeps that.
pub fn store(folder: &Path, name: &str, bytes: &[u8]) -> Result<(), Error> {
    let path = folder.join(name);
    let write = || -> io::Result<()> {
        fs::create_dir_all(folder)?;
        let readable = Permissions::from_mode(0o644);
        let mut file = tempfile::Builder::new().permissions(readable).tempfile_in(folder)?;
        file.write_all(bytes)?;
        file.as_file().sync_data()?;
        Ok(file.persist(&path).map(drop)?)
    };
    write().map_err(|error| Error::failed(format!("cannot write {}: {error}", path.display())))
}
