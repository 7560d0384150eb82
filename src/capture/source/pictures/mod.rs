//! Reads a picture, an animation or a folder of numbered pictures as a video.

pub mod decode;
mod header;

use std::fs::File;
use std::io::{BufReader, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crossbeam::channel::{self, Receiver, Sender};
use gstreamer as gst;
use gstreamer::prelude::*;
use gstreamer_app::{AppSrc, AppSrcCallbacks};
use image::{ImageError, ImageFormat};

pub use self::header::size_in;
use super::folder::Contents;
use crate::capture::elements;
use crate::capture::fault::{Fault, Reason, spawn};
use crate::model::geometry::Orientation;

/// Pictures say nothing of their time, so they are given this rate.
const RATE: u32 = 25;

struct Picture {
    buffer: gst::Buffer,
    caps: gst::Caps,
    orientation: Orientation,
}

/// A source for the pictures at `path`. `None` for a file that `filesrc` is to read.
pub fn source(path: &Path) -> Result<Option<gst::Element>, Fault> {
    let files = if path.is_dir() { list(path)? } else { vec![path.to_owned()] };
    // Looking into a pipe would use up its data.
    let format = files[0].is_file().then(|| header::format_of(&files[0]).ok()).flatten().flatten();
    let Some(format) = format.or(ImageFormat::from_path(&files[0]).ok().filter(|_| path.is_dir()))
    else {
        return Ok(None);
    };
    let is_encoded = files[0].is_file() && suits_gstreamer(&files[0], format);
    if !path.is_dir() {
        check_size(path, format)?;
        // Such a file may hold many pictures, one after the other, which only a parser finds.
        let may_be_a_stream = is_encoded && format != ImageFormat::Tiff;
        if may_be_a_stream && header::orientation(path, format) == Orientation::Upright {
            return Ok(None);
        }
    }
    let source = elements::make("appsrc")?.downcast::<AppSrc>().expect("an appsrc");
    source.set_format(gst::Format::Time);
    if is_encoded {
        source.set_caps(Some(&with_rate(gst::Caps::new_empty_simple(format.to_mime_type()), RATE)));
    }
    if files.len() > 1 {
        source.set_duration(gst::ClockTime::SECOND * files.len() as u64 / u64::from(RATE));
    }
    let mut reader = Some(Reader { files, format, is_encoded, is_folder: path.is_dir() });
    let (mut pictures, mut orientation) = (None, Orientation::Upright);
    // A refusal means only that the pipeline is stopping.
    let feed = move |source: &AppSrc, _| {
        if let Some(reader) = reader.take() {
            pictures = Some(reader.start());
        }
        match pictures.as_ref().and_then(|pictures| pictures.recv().ok()) {
            Some(Ok(picture)) => {
                if std::mem::replace(&mut orientation, picture.orientation) != picture.orientation {
                    let mut tags = gst::TagList::new();
                    let (tag, mode) = (orientation.as_tag(), gst::TagMergeMode::Replace);
                    tags.make_mut().add::<gst::tags::ImageOrientation>(&tag, mode);
                    source.send_event(gst::event::Tag::new(tags));
                }
                source.set_caps(Some(&picture.caps));
                let _ = source.push_buffer(picture.buffer);
            }
            Some(Err(fault)) => {
                gst::element_error!(source, gst::ResourceError::Failed, ("{}", fault.detail));
            }
            None => drop(source.end_of_stream()),
        }
    };
    source.set_callbacks(AppSrcCallbacks::builder().need_data(feed).build());
    Ok(Some(source.upcast()))
}

/// Why nothing could be read of `path`, if it is a picture of a type without a decoder.
pub fn diagnose(path: &Path) -> Option<Fault> {
    let name = header::name_of(path)?;
    Some(Reason::NoDecoder.because(format!(
        "no installed library reads this {name} picture; convert it to PNG or JPEG"
    )))
}

fn list(folder: &Path) -> Result<Vec<PathBuf>, Fault> {
    let unreadable = |error| Reason::Failed.because(format!("cannot read the folder: {error}"));
    let Contents { videos, pictures } = Contents::read(folder).map_err(unreadable)?;
    match (pictures.is_empty(), videos.is_empty()) {
        (false, _) => Ok(pictures),
        (true, false) => Err(Reason::NoVideo.because(
            "it is a folder of videos, and a camera reads one; name a file, or give the folder to `tilewatch run`",
        )),
        (true, true) => Err(Reason::NoVideo.because(
            "it is a folder without PNG, JPEG or other pictures in a sequence, and without videos; \
             subfolders and unknown endings are left out, so name those files",
        )),
    }
}

/// Whether GStreamer's decoder is the better one for pictures like this.
fn suits_gstreamer(file: &Path, format: ImageFormat) -> bool {
    match format {
        ImageFormat::Jpeg => true,
        ImageFormat::Png => !matches!(decode::animation(file, format), Ok(Some(_))),
        // Only libav reads those with a palette or with subsampled chroma.
        ImageFormat::Tiff => matches!(
            decode::reader(file, format).and_then(|reader| reader.into_decoder().map(drop)),
            Err(ImageError::Unsupported(_))
        ),
        _ => false,
    }
}

fn check_size(file: &Path, format: ImageFormat) -> Result<(), Fault> {
    // A JPEG is checked on its way to the decoder, without being read whole.
    let is_checked_later = format == ImageFormat::Jpeg;
    let file = File::open(file).ok().filter(|_| !is_checked_later);
    file.and_then(|it| header::size(BufReader::new(it), format)).map_or(Ok(()), Fault::check_size)
}

fn with_rate(mut caps: gst::Caps, rate: u32) -> gst::Caps {
    caps.make_mut().set("framerate", gst::Fraction::new(rate as i32, 1));
    caps
}

/// Reads the files on a thread of its own, since an animation's decoder cannot change threads.
struct Reader {
    files: Vec<PathBuf>,
    format: ImageFormat,
    is_encoded: bool,
    is_folder: bool,
}

impl Reader {
    /// The thread ends with the files, or once the receiver is dropped.
    fn start(self) -> Receiver<Result<Picture, Fault>> {
        let (sender, receiver) = channel::bounded(1);
        let failures = sender.clone();
        if let Err(fault) = spawn("pictures", move || self.run(&sender)) {
            let _ = failures.send(Err(fault));
        }
        receiver
    }

    fn run(self, sender: &Sender<Result<Picture, Fault>>) {
        let mut time = Duration::ZERO;
        let mut send = |mut picture: Picture, lasts: Duration| {
            picture.buffer.make_mut().set_pts(gst::ClockTime::try_from(time).ok());
            time += lasts;
            sender.send(Ok(picture)).is_ok()
        };
        for file in &self.files {
            match self.read(file, &mut send) {
                Ok(true) => {}
                Ok(false) => return,
                Err(mut fault) => {
                    if self.is_folder {
                        fault.detail = format!("{}: {}", file.display(), fault.detail);
                    }
                    return drop(sender.send(Err(fault)));
                }
            }
        }
    }

    /// Returns whether more pictures are wanted.
    fn read(
        &self,
        file: &Path,
        send: &mut dyn FnMut(Picture, Duration) -> bool,
    ) -> Result<bool, Fault> {
        let (format, period) = (self.format, Duration::from_secs(1) / RATE);
        let unreadable = |error: ImageError| {
            Reason::DecodeFailed.because(format!("cannot read the picture: {error}"))
        };
        if !file.is_file() {
            return Err(Reason::Failed.because("it is gone, or not a regular file"));
        }
        if let Some(found) = header::format_of(file).ok().flatten().filter(|it| *it != format) {
            let cause = format!("it holds a {found:?} picture, and the first is a {format:?}");
            return Err(Reason::DecodeFailed.because(cause));
        }
        check_size(file, format)?;
        let orientation = header::orientation(file, format);
        let picture =
            |(buffer, caps), rate| Picture { buffer, caps: with_rate(caps, rate), orientation };
        if self.is_encoded {
            let bytes = std::fs::read(file).map_err(|error| unreadable(error.into()))?;
            let caps = gst::Caps::new_empty_simple(format.to_mime_type());
            return Ok(send(picture((gst::Buffer::from_mut_slice(bytes), caps), RATE), period));
        }
        let Some(frames) = decode::animation(file, format).map_err(unreadable)? else {
            let (still, has_more) = decode::still(file, format).map_err(unreadable)?;
            if has_more {
                return Err(Reason::NoDecoder.because(
                    "it holds several pictures, and no installed library reads past the first; \
                     split it into a folder of numbered pictures",
                ));
            }
            return Ok(send(picture(decode::to_frame(still), RATE), period));
        };
        for (index, frame) in frames.enumerate() {
            let frame = match frame {
                // Like a video, an animation whose end is cut off gives what it has.
                Err(ImageError::IoError(error))
                    if index > 0 && error.kind() == ErrorKind::UnexpectedEof =>
                {
                    break;
                }
                frame => frame.map_err(unreadable)?,
            };
            let (lasts, rate) =
                if self.is_folder { (period, RATE) } else { (decode::delay(&frame), 0) };
            if !send(picture(decode::to_frame(frame.into_buffer().into()), rate), lasts) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
