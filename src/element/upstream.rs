//! Learns from the elements before a pad what `run` knows of a pipeline that it has built itself.

use std::iter;
use std::path::{Path, PathBuf};

use gstreamer as gst;
use gstreamer::prelude::*;

use crate::capture::decode::jetson::NVMM;
use crate::capture::decode::range;
use crate::capture::settings::Source;
use crate::capture::{containers, elements, identity};
use crate::model::geometry::Orientation;
use crate::schema::{limits, names};

/// A pipeline can have a loop.
const MOST_ELEMENTS: usize = 256;

/// Where the frames of a sink pad come from.
pub struct Upstream {
    pub(super) pad: gst::Pad,
    is_live: bool,
    file: Option<PathBuf>,
    pub(super) recording: Option<u64>,
}

/// What raw caps leave out.
pub(super) struct Coding {
    pub from_jpeg: bool,
    pub is_full_range: bool,
    /// Until a tag says otherwise. `None` if tags are not to be obeyed.
    pub orientation: Option<Orientation>,
}

impl Upstream {
    /// Asks the pipeline, which can answer once a buffer has come to `pad`.
    pub fn of(pad: &gst::Pad) -> Self {
        let mut latency = gst::query::Latency::new();
        let is_live = pad.peer_query(&mut latency) && latency.result().0;
        let file = file(pad);
        let recording = file.clone().and_then(|path| identity::recording(&Source::File(path)));
        Self { pad: pad.clone(), is_live, file, recording }
    }

    /// Whether it is a camera, whose records have the time of day.
    pub fn is_live(&self) -> bool {
        self.is_live
    }

    /// Whether it would give the same frames again, as a file does and a pipe does not.
    pub fn can_repeat(&self) -> bool {
        let mut seeking = gst::query::Seeking::new(gst::Format::Time);
        !self.is_live
            && (self.file.is_some() || self.pad.peer_query(&mut seeking) && seeking.result().0)
    }

    /// The file that is being played.
    pub fn file(&self) -> Option<&Path> {
        self.file.as_deref()
    }

    pub(super) fn file_label(&self) -> Option<String> {
        Source::File(self.file.clone()?).file_label()
    }

    pub(super) fn default_name(&self) -> String {
        let stem =
            self.file().and_then(Path::file_stem).map(|it| it.to_string_lossy().into_owned());
        let element = self.pad.parent().map(|element| element.name().to_string());
        let shortened =
            |text: String| String::from_iter(text.chars().take(limits::NAME_CHARACTERS));
        let name = stem.into_iter().chain(element).find_map(|it| names::name(&shortened(it)).ok());
        name.unwrap_or_else(|| "camera".into())
    }

    /// For frames of these `caps`.
    pub(super) fn coding(&self, caps: &gst::Caps) -> Coding {
        let links = Vec::from_iter(outputs(&self.pad).filter_map(|pad| pad.current_caps()));
        let is_raw = |caps: &&gst::Caps| elements::media_type(caps) == "video/x-raw";
        let colorimetry = |caps: &gst::Caps| caps.structure(0)?.get::<String>("colorimetry").ok();
        // An element that has converted the colours has also told the truth about them.
        let is_as_decoded = links.iter().filter(is_raw).all(|link| {
            colorimetry(link) == colorimetry(caps) && !elements::offers_memory(link, NVMM)
        });
        let encoded = || links.iter().skip_while(is_raw).filter(|_| is_as_decoded);
        let flag = encoded().find_map(|caps| range::is_full_by_caps(caps.structure(0)?));
        let by_container = || is_as_decoded && self.file().is_some_and(containers::is_full_range);
        let matrix = || self.file().and_then(containers::orientation).unwrap_or_default();
        Coding {
            from_jpeg: encoded().any(|caps| elements::media_type(caps) == "image/jpeg"),
            is_full_range: flag.unwrap_or_else(by_container),
            orientation: (!is_flipped(&self.pad)).then(matrix),
        }
    }
}

/// Such an element may have turned the picture already, and leaves the tag as it was.
pub(super) fn is_flipped(pad: &gst::Pad) -> bool {
    let mut before = outputs(pad).filter_map(|pad| pad.parent_element());
    let does_nothing = |flip: &gst::Element| {
        flip.property_value("method").serialize().is_ok_and(|it| it == "none")
    };
    before.any(|element| elements::factory_name(&element) == "videoflip" && !does_nothing(&element))
}

fn file(pad: &gst::Pad) -> Option<PathBuf> {
    let source = outputs(pad).last()?.parent_element().filter(|it| it.num_sink_pads() == 0)?;
    let uri = source.dynamic_cast_ref::<gst::URIHandler>()?.uri()?;
    Some(gst::glib::filename_from_uri(&uri).ok()?.0).filter(|path| path.is_file())
}

/// The source pads that lead to `input`, nearest first. They end where several streams are mixed.
fn outputs(input: &gst::Pad) -> impl Iterator<Item = gst::Pad> {
    let before = |output: &gst::Pad| {
        if let Some(ghost) = output.downcast_ref::<gst::GhostPad>() {
            return ghost.target();
        }
        // The inner side of a bin's input belongs to that pad.
        if let Some(outer) = output.parent().and_downcast::<gst::Pad>() {
            return outer.peer();
        }
        let element = output.parent_element()?;
        match &element.sink_pads()[..] {
            [only] => only.peer(),
            _ if element.find_property("active-pad").is_some() => {
                element.property_value("active-pad").get::<gst::Pad>().ok()?.peer()
            }
            // As `multiqueue` pairs them.
            _ => element
                .static_pad(&output.name().replacen("src_", "sink_", 1))
                .filter(|it| it != output)?
                .peer(),
        }
    };
    iter::successors(input.peer(), before).take(MOST_ELEMENTS)
}
