//! Reads a folder of numbered pictures as a video.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use gstreamer as gst;
use gstreamer::prelude::*;
use gstreamer_app::{AppSrc, AppSrcCallbacks};

use super::elements;
use super::fault::{Fault, Reason};

/// Pictures say nothing of their time, so they are given this rate.
const RATE: i32 = 25;

/// A source for the folder at `path`, or for a single TIFF, whose decoder needs the whole file in
/// one buffer. `None` for any other file.
pub fn source(path: &Path) -> Result<Option<gst::Element>, Fault> {
    let (media_type, files) = match media_type(path) {
        _ if path.is_dir() => list(path)?,
        Some(tiff @ "image/tiff") => (tiff, vec![path.to_owned()]),
        _ => return Ok(None),
    };
    let source = elements::make("appsrc")?.downcast::<AppSrc>().expect("an appsrc");
    source.set_caps(Some(
        &gst::Caps::builder(media_type).field("framerate", gst::Fraction::new(RATE, 1)).build(),
    ));
    source.set_format(gst::Format::Time);
    let time = |index: u64| gst::ClockTime::SECOND * index / RATE as u64;
    source.set_duration(time(files.len() as u64));
    let mut files = (0..).zip(files);
    // A refusal means only that the pipeline is stopping.
    let feed = move |source: &AppSrc, _| match files
        .next()
        .map(|(index, file)| (index, std::fs::read(&file), file))
    {
        Some((index, Ok(bytes), _)) => {
            let mut buffer = gst::Buffer::from_mut_slice(bytes);
            buffer.make_mut().set_pts(time(index));
            let _ = source.push_buffer(buffer);
        }
        Some((_, Err(error), file)) => {
            gst::element_error!(
                source,
                gst::ResourceError::Failed,
                ("cannot read {}: {error}", file.display())
            );
        }
        None => drop(source.end_of_stream()),
    };
    source.set_callbacks(AppSrcCallbacks::builder().need_data(feed).build());
    Ok(Some(source.upcast()))
}

/// The pictures of the commonest type in `folder`, in the order of their numbers.
fn list(folder: &Path) -> Result<(&'static str, Vec<PathBuf>), Fault> {
    let unreadable = |error| Reason::Failed.because(format!("cannot read the folder: {error}"));
    let mut by_type = BTreeMap::<_, Vec<_>>::new();
    for entry in folder.read_dir().map_err(unreadable)? {
        let entry = entry.map_err(unreadable)?;
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        if let Some(media_type) = media_type(&entry.path()).filter(|_| !is_hidden) {
            by_type.entry(media_type).or_default().push(entry.path());
        }
    }
    let commonest = by_type.into_iter().max_by_key(|(_, files)| files.len());
    let (media_type, mut files) = commonest.ok_or_else(|| {
        Reason::NoVideo.because("it is a folder without PNG, JPEG or TIFF pictures")
    })?;
    files.sort_by_cached_key(|file| {
        (gst::glib::FilenameCollationKey::from(file.to_string_lossy()), file.clone())
    });
    Ok((media_type, files))
}

fn media_type(file: &Path) -> Option<&'static str> {
    match file.extension()?.to_ascii_lowercase().to_str()? {
        "png" => Some("image/png"),
        "jpg" | "jpeg" => Some("image/jpeg"),
        "tif" | "tiff" => Some("image/tiff"),
        _ => None,
    }
}
