//! Tells one recording from another of the same name, for the ids of their events.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use sha2::{Digest, Sha256};

use super::folder::Contents;
use crate::capture::settings::Source;

/// Of each end of a file.
const SAMPLED_BYTES: u64 = 1 << 14;

/// A number that is the same each time for one recording. `None` if the source names none.
pub fn recording(source: &Source) -> Option<u64> {
    let mut digest = Sha256::new();
    match source {
        Source::File(path) => add_path(&mut digest, path),
        // The query stays out, since a weak password in it could be guessed from the digest.
        Source::Url { url, .. } => digest.update(url.expose().split('?').next()?),
        Source::Launch(words) => {
            let values = words.iter().filter_map(|word| word.expose().split_once('='));
            let mut paths = values.filter(|(key, _)| ["location", "uri"].contains(key));
            // The first is the source's. Any other may be a file that the line writes.
            let path = paths.next()?.1.trim_matches('"').trim_start_matches("file://");
            add_path(&mut digest, Some(Path::new(path)).filter(|path| path.exists())?);
        }
        Source::Device(_) | Source::Csi(_) => return None,
    }
    digest.finalize().first_chunk().copied().map(u64::from_be_bytes)
}

/// The place tells two copies apart, and the content two cards that were mounted at one place.
fn add_path(digest: &mut Sha256, path: &Path) {
    let place = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    digest.update(place.as_os_str().as_encoded_bytes());
    let first_picture = Contents::read(path).ok().and_then(|it| it.pictures.into_iter().next());
    let file = first_picture.as_deref().unwrap_or(path);
    match file.is_file().then(|| sample(file)) {
        Some(Ok(sample)) => digest.update(sample),
        // A pipe brings another recording each time.
        _ => digest.update(fastrand::u64(..).to_be_bytes()),
    }
}

fn sample(path: &Path) -> io::Result<Vec<u8>> {
    let mut file = File::open(path)?;
    let length = file.metadata()?.len();
    let mut sample = length.to_be_bytes().to_vec();
    for start in [0, length.saturating_sub(SAMPLED_BYTES)] {
        file.seek(SeekFrom::Start(start))?;
        (&file).take(SAMPLED_BYTES).read_to_end(&mut sample)?;
    }
    Ok(sample)
}
