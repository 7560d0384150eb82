//! Reads a known video as `run` would, and holds the pictures that the engine gets against it.

use std::io;
use std::iter::zip;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::{Subject, video};
use crate::capture::settings::{CaptureSettings, DecoderChoice, Source};
use crate::capture::{self, Capture};
use crate::diagnostics::parity;
use crate::model::error::Error;
use crate::model::picture::Luma;

const TIMEOUT: Duration = Duration::from_secs(120);
/// JPEG decoders may round differently.
const TOLERANCE: u8 = 1;

type Writer = fn(&Path) -> io::Result<PathBuf>;

pub fn check(subject: &Subject, write: Writer, decoder: DecoderChoice) -> Result<(), Error> {
    let unwritable = |error| Error::failed(format!("cannot write a temporary video: {error}"));
    let folder = tempfile::tempdir().map_err(unwritable)?;
    let source = Source::File(write(folder.path()).map_err(unwritable)?);
    let settings = CaptureSettings { decoder, ..CaptureSettings::new(source) };
    if decoder == DecoderChoice::Auto {
        // A run falls back to software, which would hide a broken decoder here.
        let stream = capture::probe("selftest", &settings, subject.device.gpu().cloned());
        if stream.map_err(|fault| Error::failed(fault.detail))?.path == "software" {
            return Err(Error::failed(
                "the hardware decoder gave no frame, and software took over",
            ));
        }
    }
    compare(&decode(subject, settings)?)
}

fn decode(subject: &Subject, settings: CaptureSettings) -> Result<Vec<Luma>, Error> {
    let (mut analyzer, sender) = parity::viewer(subject.engine()?);
    // Its watchdog ends a decoder that hangs.
    let capture = Capture::start("selftest", settings, sender, analyzer.engine.gpu(), None);
    let pictures = parity::pictures(&mut analyzer).map(|it| it.luma.clone()).collect();
    capture.join(Instant::now() + TIMEOUT)?;
    analyzer.finish().map(|_| pictures)
}

fn compare(pictures: &[Luma]) -> Result<(), Error> {
    if pictures.len() != video::FRAMES as usize {
        let (found, sent) = (pictures.len(), video::FRAMES);
        return Err(Error::failed(format!("{found} of {sent} frames were analysed")));
    }
    zip(0.., pictures).try_for_each(|(frame, found)| {
        let expected = video::picture(frame);
        let is_right = matches!(found, Luma::U8(found) if found.size == expected.size
            && zip(&found.data, &expected.data).all(|(a, &b)| a.abs_diff(b) <= TOLERANCE));
        match is_right {
            true => Ok(()),
            false => Err(Error::failed(format!("frame {frame} has wrong pixels"))),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn missing_repeated_and_wrong_frames_fail() {
        let right: Vec<_> = (0..video::FRAMES).map(|it| Luma::U8(video::picture(it))).collect();
        assert!(compare(&right).is_ok());
        assert!(compare(&[]).is_err() && compare(&right[1..]).is_err());
        assert!(compare(&vec![right[0].clone(); right.len()]).is_err());
    }
}
