//! Makes a pipeline of a `gst-launch-1.0` line, and finds the place to take its video from.

mod line;
pub mod recording;
mod rewrite;
mod series;

use gstreamer as gst;
use gstreamer::prelude::*;
use gstreamer_app::gst_base::BaseSrc;
use gstreamer_app::gst_base::prelude::BaseSrcExt;

use self::rewrite::Rewritten;
use super::kind::{Producer, SourceKind};
use super::{Output, SourceBin, pipes};
use crate::capture::elements::{self, Content};
use crate::capture::fault::Fault;
use crate::capture::settings::CaptureSettings;
use crate::capture::{logs, source};
use crate::model::secret::Secret;
use crate::schema::Invalid;

/// Of several appsinks, the one with this name is analysed.
const CHOSEN: &str = "tilewatch";
/// Elements that show a line to be live although no source in it says so.
const LIVE: [&str; 9] = [
    "rtspsrc",
    "multipartdemux",
    "autovideosrc",
    "tcpclientsrc",
    "tcpserversrc",
    "rtmpsrc",
    "rtmp2src",
    "rtpsrc",
    "sdpdemux",
];
const READS_FILES: [&str; 4] = ["filesrc", "multifilesrc", "splitmuxsrc", "imagesequencesrc"];

pub fn build(words: &[Secret], settings: &CaptureSettings) -> Result<SourceBin, Invalid> {
    let build = || {
        let line = rewrite::rewrite(line::split(words.iter().map(Secret::expose)), settings)?;
        // Without this flag, the parser returns half a pipeline beside an error.
        let parsed = gst::parse::launch_full(&line.text, None, gst::ParseFlags::FATAL_ERRORS);
        let pipeline =
            parsed.map_err(|error| logs::redact(error.message()))?.downcast::<gst::Pipeline>();
        let pipeline = pipeline.map_err(|_| "it gives no video")?;
        if let Some(sink) =
            recording::recorders(pipeline.upcast_ref()).first().filter(|_| settings.dry_run)
        {
            let sink = elements::factory_name(sink);
            return Err(format!(
                "it cannot be tried without recording; write its {sink} as a word of its own"
            )
            .into());
        }
        restore_secrets(&pipeline, &line)?;
        let all = elements::all(&pipeline);
        for caps in all.iter().filter(|it| elements::factory_name(it) == "capsfilter") {
            let size = caps
                .property::<Option<gst::Caps>>("caps")
                .and_then(|caps| elements::size_of(&caps));
            size.map(Fault::check_size).transpose().map_err(|fault| fault.detail)?;
        }
        let (outputs, source_kind) = (outputs(&pipeline, &line)?, source_kind(&all, settings.live));
        let transport = source::rtsp_transport(&pipeline);
        Ok(SourceBin { pipeline, outputs, source_kind, transport, pump: None })
    };
    build().map_err(|cause: Invalid| format!("bad launch line: {cause}").into())
}

/// Whether there are encoded frames to tap: those of its one decoder, or those that it ends in.
pub fn has_encoded_frames(source_bin: &SourceBin) -> bool {
    let is_raw =
        |output: &Output| matches!(output, Output::Pad(pad) if content(pad) == Content::Raw);
    match elements::all(&source_bin.pipeline)
        .iter()
        .filter(|element| elements::decodes(element))
        .count()
    {
        1 => true,
        _ => !source_bin.outputs.iter().any(is_raw),
    }
}

fn restore_secrets(pipeline: &gst::Pipeline, line: &Rewritten) -> Result<(), Invalid> {
    for (name, property, value) in &line.secrets {
        let element = pipeline
            .by_name(name)
            .filter(|it| it.has_property_with_type(property, String::static_type()));
        element
            .ok_or_else(|| format!("{name} has no property {property}"))?
            .set_property(property, value);
    }
    for (name, user, password) in &line.logins {
        let Some(element) = pipeline.by_name(name) else { continue };
        source::log_in(&element, user, password);
        // A bin such as `uridecodebin` makes its source only when it starts.
        if let Some(bin) = element.downcast_ref::<gst::Bin>() {
            let (user, password) = (user.clone(), password.clone());
            bin.connect_element_added(move |_, source| source::log_in(source, &user, &password));
        }
    }
    Ok(())
}

fn content(pad: &gst::Pad) -> Content {
    Content::of(&pad.query_caps(None))
}

fn outputs(pipeline: &gst::Pipeline, line: &Rewritten) -> Result<Vec<Output>, Invalid> {
    let ends = line.outlets.iter().filter_map(|outlet| {
        let pad = pipeline.by_name(&outlet.name)?.static_pad("src")?;
        let content = content(&pad);
        Some((
            (content == Content::Other, outlet.name != CHOSEN, !outlet.was_appsink, content),
            pad,
        ))
    });
    let ends: Vec<_> = ends.collect();
    let best =
        ends.iter().map(|(rank, _)| *rank).min().filter(|(.., content)| *content != Content::Other);
    let is_unsure = best.is_some_and(|(.., content)| content == Content::Unknown);
    let mut outputs = Vec::new();
    let mut wanted = best;
    for (rank, pad) in ends {
        outputs.push(if Some(rank) == wanted { Output::Pad(pad) } else { Output::Unused(pad) });
        // Ends that may yet turn out to be sound all stay in the running.
        wanted.take_if(|best| *best == rank && !is_unsure);
    }
    let children = pipeline.children();
    if is_unsure {
        // A demuxer may hand such an end its sound, and leave its video unlinked.
        let adds_pads = |element: &gst::Element| {
            element
                .pad_template_list()
                .iter()
                .any(|pad| pad.presence() == gst::PadPresence::Sometimes)
        };
        outputs.extend(children.into_iter().filter(adds_pads).map(Output::LaterPads));
    } else if best.is_none() {
        let tee = children.iter().find(|element| elements::factory_name(element) == "tee");
        let branch = tee
            .and_then(|tee| new_branch(pipeline, tee))
            .filter(|pad| content(pad) != Content::Other);
        outputs.push(Output::Pad(branch.ok_or(
            "it leaves no video to analyse; end it with appsink, or add a tee with a branch that does",
        )?));
    }
    Ok(outputs)
}

fn new_branch(pipeline: &gst::Pipeline, tee: &gst::Element) -> Option<gst::Pad> {
    let queue = elements::make("queue").ok()?;
    pipeline.add(&queue).and_then(|()| tee.link(&queue)).ok()?;
    queue.static_pad("src")
}

fn source_kind(all: &[gst::Element], live: Option<bool>) -> SourceKind {
    let uses = |factories: &[&str]| {
        all.iter().any(|it| factories.contains(&elements::factory_name(it).as_str()))
    };
    let sources = || all.iter().filter_map(|element| element.downcast_ref::<BaseSrc>());
    let of_address = |element: &gst::Element| {
        let property = ["uri", "location"]
            .into_iter()
            .find(|it| element.has_property_with_type(it, String::static_type()));
        let address = element
            .property::<Option<String>>(property.filter(|_| element.sink_pads().is_empty())?)?;
        (address.contains("://") && !elements::is_a(element, "Sink"))
            .then(|| Producer::of_url(&address))
    };
    let addressed: Vec<Producer> = all.iter().filter_map(of_address).collect();
    let reads_files = uses(&READS_FILES) && !uses(&["sdpdemux"]);
    let kind = if sources().any(|source| source.is_live())
        || (!reads_files && (uses(&LIVE) || addressed.contains(&Producer::Camera)))
    {
        Producer::Camera
    } else if uses(&["fdsrc"]) || all.iter().any(pipes::reads_pipe) {
        Producer::Pipe
    } else if reads_files || addressed.contains(&Producer::File) {
        Producer::File
    } else {
        Producer::Generator
    };
    let counted = sources().any(|source| source.num_buffers() >= 0);
    SourceKind { counted, ..SourceKind::presumed(kind, live) }
}
