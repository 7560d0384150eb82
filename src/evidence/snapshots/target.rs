//! Where snapshots are stored. None takes the place of another file.

use std::fs::Permissions;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::Access;

use crate::storage::journal::{EvidenceStore, has_content};

/// What a probe writes: about as much as a snapshot.
const PROBE_BYTES: usize = 32 << 10;

#[derive(Clone)]
pub enum Target {
    Journal(EvidenceStore),
    /// That of `--snapshots`, whose files are the user's.
    Folder(PathBuf),
    /// They are only published, for alerts.
    Nowhere,
}

/// An event's file name without its ending.
#[derive(Clone, Debug)]
pub struct Stem {
    /// What no other event has.
    pub unique: String,
    /// Easier to read, but another recording of the same name may have it.
    pub short: Option<String>,
}

impl Target {
    /// Gives its path within the folder. The file appears whole or not at all.
    pub fn store(&self, camera: &str, stem: &Stem, jpeg: &[u8]) -> Option<io::Result<String>> {
        Some(match self {
            Self::Nowhere => return None,
            // Retention frees names, and an old record must not come to name another's picture.
            Self::Journal(store) => store.store_snapshot(camera, &stem.unique, jpeg),
            Self::Folder(dir) => store_in(dir, stem, jpeg).map_err(|error| {
                let path = dir.join(stem.short.as_ref().unwrap_or(&stem.unique));
                io::Error::new(error.kind(), format!("{}.jpg: {error}", path.display()))
            }),
        })
    }

    /// Finds out whether snapshots, and clips, could be stored now, if they are `wanted`. Unless it
    /// `writes`, it only looks at room and permissions. It leaves no file. `None` while the journal
    /// is not open.
    pub fn probe(&self, wanted: [bool; 2], writes: bool) -> Option<io::Result<()>> {
        let folders = match self {
            Self::Journal(store) => store.prepare(wanted)?,
            Self::Folder(dir) => Ok(vec![dir.clone()]),
            Self::Nowhere => return None,
        };
        let write = |folder: &PathBuf| {
            if !writes {
                return Ok(rustix::fs::access(folder.join("."), Access::WRITE_OK)?);
            }
            let mut file = tempfile::tempfile_in(folder)?;
            file.write_all(&[0; PROBE_BYTES])?;
            file.sync_data()
        };
        Some(folders.and_then(|folders| folders.iter().try_for_each(write)))
    }
}

/// A file of the same name and content is the same snapshot, so a second run repeats its names.
fn store_in(dir: &Path, Stem { unique, short }: &Stem, jpeg: &[u8]) -> io::Result<String> {
    let mut builder = tempfile::Builder::new();
    let mut file =
        builder.suffix(".part").permissions(Permissions::from_mode(0o666)).tempfile_in(dir)?;
    file.write_all(jpeg)?;
    file.as_file().sync_data()?;
    let numbered = (2_u64..).map(|run| format!("{unique}.run{run}"));
    for stem in short.iter().chain([unique]).cloned().chain(numbered) {
        let name = stem + ".jpg";
        let path = dir.join(&name);
        match file.persist_noclobber(&path) {
            Ok(_) => return Ok(name),
            Err(failed) if failed.error.kind() != ErrorKind::AlreadyExists => {
                return Err(failed.error);
            }
            Err(_) if path.is_dir() => return Err(ErrorKind::IsADirectory.into()),
            Err(_) if has_content(&path, jpeg) => return Ok(name),
            Err(taken) => file = taken.file,
        }
    }
    unreachable!("the names have no end")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_picture_gets_another_name_and_the_same_one_its_own_again() {
        let dir = tempfile::tempdir().unwrap();
        let store = |unique: &str, jpeg: &str| {
            let stem = Stem { unique: unique.into(), short: Some("a".into()) };
            store_in(dir.path(), &stem, jpeg.as_bytes()).unwrap()
        };
        for _ in 0..2 {
            let pictures = [("a.1", "mon"), ("a.2", "tue"), ("a.2", "tue, with another zone")];
            let names = pictures.map(|(unique, jpeg)| store(unique, jpeg));
            assert_eq!(names, ["a.jpg", "a.2.jpg", "a.2.run2.jpg"]);
        }
        assert_eq!(std::fs::read(dir.path().join("a.jpg")).unwrap(), b"mon");
        assert_eq!(dir.path().read_dir().unwrap().count(), 3);
    }
}
