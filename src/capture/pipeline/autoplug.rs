//! Finds a source's video, and leads it to the sink: demuxer, parser and decoder, as needed.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use gstreamer as gst;
use gstreamer::glib;
use gstreamer::prelude::*;
use gstreamer_app::{AppSink, AppSinkCallbacks};
use parking_lot::Mutex;

use super::context::{Signal, StreamContext};
use super::selector::DecoderSelector;
use super::{demuxers, on_change, probes};
use crate::capture::decode::accelerator::FRAMES_IN_SINK;
use crate::capture::decode::{frames, range};
use crate::capture::elements::{self, Content, set_if_present};
use crate::capture::fault::{Fault, Reason};
use crate::capture::settings::Decode;
use crate::capture::source::kind::Producer;
use crate::capture::source::{Output, containers, pipes};

const OUR_DECODER: &str = "tilewatch-decoder";
/// The most encoded video that waits for a live camera's decoder.
const BACKLOG_BYTES: u32 = 32 << 20;
/// Elements that bring frames from a kind of memory to system memory.
const DOWNLOADERS: [(&str, &str); 4] = [
    ("memory:CUDAMemory", "cudadownload"),
    ("memory:GLMemory", "gldownload"),
    ("memory:VAMemory", "vapostproc"),
    ("memory:VASurface", "vaapipostproc"),
];

pub struct Autoplugger {
    pipeline: glib::WeakRef<gst::Pipeline>,
    sink: AppSink,
    context: Arc<StreamContext>,
    selector: DecoderSelector,
    /// A video track has been found. Any other is thrown away.
    claimed: AtomicBool,
    /// The gate on a launch line's own decoder.
    own_gate: Mutex<Option<(glib::WeakRef<gst::Pad>, gst::PadProbeId)>>,
}

impl Autoplugger {
    /// Gives `pipeline` a sink, and leads the first video of `outputs` to it.
    pub fn install(
        pipeline: &gst::Pipeline,
        outputs: Vec<Output>,
        selector: DecoderSelector,
        context: &Arc<StreamContext>,
    ) -> Result<(), Fault> {
        let present = elements::all(pipeline);
        let decoders = present.iter().filter(|element| elements::decodes(element)).count();
        // Such an element may have turned the picture already, and leaves the tag as it was.
        let turns_itself =
            present.iter().any(|element| elements::factory_name(element) == "videoflip");
        // A stream that has a flag of its own overrules this.
        let is_full_range = context.stored_file().is_some_and(containers::is_full_range);
        context.is_full_range.store(is_full_range, Ordering::Relaxed);
        let this = Arc::new(Self {
            pipeline: pipeline.downgrade(),
            sink: sink(pipeline, context, !turns_itself)?,
            context: context.clone(),
            selector,
            claimed: AtomicBool::new(false),
            own_gate: Mutex::default(),
        });
        let watcher = this.clone();
        elements::for_each(pipeline, move |element| watcher.prepare(element, decoders == 1));
        for output in outputs {
            match output {
                Output::Pad(pad) => this.offer(&pad),
                Output::Unused(pad) => this.discard(&pad),
                Output::LaterPads(element) => {
                    let this = this.clone();
                    element.connect_pad_added(move |_, pad| this.offer(pad));
                }
            }
        }
        Ok(())
    }

    /// Sets up an element, whoever added it.
    fn prepare(self: &Arc<Self>, element: &gst::Element, gates_own_decoder: bool) {
        let input = element.static_pad("sink");
        if let Some(pad) = input.as_ref().filter(|_| elements::is_a(element, "Depayloader")) {
            probes::count_packets(pad, &self.context);
        }
        if let Some(pad) = input.filter(|_| elements::is_video_decoder(element)) {
            probes::limit_size(&pad, &self.context);
            if elements::factory_name(element) == "pngdec" {
                probes::reduce_deep_pngs(&pad, &self.context);
            }
            // libav keeps a directly rendered frame mapped, so GStreamer copies it to new memory.
            // The copy that it makes otherwise goes to a pool.
            set_if_present(element, "direct-rendering", false);
            if gates_own_decoder && element.name() != OUR_DECODER {
                let gate = probes::gate(&pad, &self.context);
                *self.own_gate.lock() = gate.map(|gate| (pad.downgrade(), gate));
            }
        }
        let is_autoplugged = element.parent().is_some_and(|parent| !parent.is::<gst::Pipeline>());
        if elements::is_a(element, "Demuxer") && !element.is::<gst::Bin>() {
            demuxers::prepare(element, is_autoplugged);
        }
        let is_tapped = self.context.camera.tap.lock().is_some();
        match elements::factory_name(element).as_str() {
            "decodebin" => self.selector.limit_autoplugging(element, &self.context),
            "filesrc" if pipes::reads_pipe(element) => pipes::open_once(element),
            "filesrc" | "appsrc" => {
                element.src_pads().iter().for_each(|pad| probes::note_reads(pad, &self.context));
            }
            "qtdemux" => {
                if let Some(orientation) =
                    self.context.stored_file().and_then(containers::orientation)
                {
                    self.context.state().orientation = orientation;
                }
            }
            "typefind" if is_autoplugged => demuxers::hold_data_while_plugging(element),
            "rtpjitterbuffer" => self.context.state().is_queued = true,
            "multipartdemux" => {
                // Otherwise it never says that there are no more tracks, and its bin waits for ever.
                if is_autoplugged {
                    set_if_present(element, "single-stream", true);
                }
                let context = self.context.clone();
                element.connect_pad_added(move |_, pad| probes::time_arrivals(pad, &context));
            }
            "h264parse" | "h265parse" => {
                element.sink_pads().iter().for_each(|pad| probes::watch_parser(pad, &self.context));
                // A clip begins at any keyframe, so it needs this of a launch line's own parser too.
                if is_autoplugged || is_tapped {
                    probes::repeat_parameters(element);
                }
            }
            "souphttpsrc" | "curlhttpsrc" => {
                element
                    .src_pads()
                    .iter()
                    .for_each(|pad| probes::learn_source_kind(pad, &self.context));
            }
            _ => {}
        }
    }

    /// Plugs `pad` as soon as it is clear what it carries.
    fn offer(self: &Arc<Self>, pad: &gst::Pad) {
        if pad.is_linked() || pad.direction() != gst::PadDirection::Src {
            return;
        }
        let caps = pad.current_caps().unwrap_or_else(|| pad.query_caps(None));
        if Content::of(&caps) != Content::Unknown || (caps.is_any() && is_plain_source(pad)) {
            return self.plug(pad, &caps, false);
        }
        let done = Arc::new(AtomicBool::new(false));
        let (this, plugged) = (self.clone(), done.clone());
        pad.connect_notify(Some("caps"), move |pad, _| {
            if let Some(caps) =
                pad.current_caps().filter(|_| !plugged.swap(true, Ordering::Relaxed))
            {
                this.plug(pad, &caps, false);
            }
        });
        // Plain bytes come with no caps at all.
        let (this, data) =
            (self.clone(), gst::PadProbeType::BUFFER | gst::PadProbeType::BUFFER_LIST);
        pad.add_probe(gst::PadProbeType::BLOCK | data, move |pad, _| {
            if !done.swap(true, Ordering::Relaxed) {
                this.plug(pad, &gst::Caps::new_any(), false);
            }
            gst::PadProbeReturn::Remove
        });
    }

    fn plug(self: &Arc<Self>, pad: &gst::Pad, caps: &gst::Caps, parsed: bool) {
        let Some(pipeline) = self.pipeline.upgrade() else { return };
        let claim = || !self.claimed.swap(true, Ordering::Relaxed);
        let fits = elements::size_of(caps).map_or(Ok(()), Fault::check_size);
        let plugged = match (Content::of(caps), parsed) {
            (Content::Raw, _) if claim() => fits.and_then(|()| self.plug_raw(&pipeline, pad, caps)),
            (Content::Encoded, true) if claim() => {
                fits.and_then(|()| self.plug_decoder(&pipeline, pad, caps))
            }
            (Content::Encoded | Content::Wrapped | Content::Unknown, false) => {
                self.unwrap(&pipeline, pad)
            }
            _ => return self.discard(pad),
        };
        plugged.unwrap_or_else(|fault| self.context.fail(fault));
    }

    /// Takes the tracks out of a container or RTP, and parses them.
    fn unwrap(self: &Arc<Self>, pipeline: &gst::Pipeline, pad: &gst::Pad) -> Result<(), Fault> {
        let tracks = elements::make("parsebin")?;
        let this = self.clone();
        tracks.connect_pad_added(move |_, pad| {
            if this.context.state().source_kind.producer == Producer::File {
                probes::measure_track(pad, &this.context);
            }
            this.plug(pad, &pad.current_caps().unwrap_or_else(|| pad.query_caps(None)), true);
        });
        let undecodable = Arc::new(Mutex::new(None));
        let (this, fault) = (self.clone(), undecodable.clone());
        tracks.connect_no_more_pads(move |_| {
            if !this.claimed.load(Ordering::Relaxed) {
                this.context.fail(fault.lock().take().unwrap_or_else(Fault::no_video));
            }
        });
        tracks.connect("unknown-type", false, move |values| {
            let caps = values[2].get::<gst::Caps>().ok()?;
            if Content::of(&caps) == Content::Encoded {
                *undecodable.lock() = Some(Fault::no_decoder(&caps));
            }
            None
        });
        elements::attach(pipeline, pad, &[tracks])
    }

    fn plug_decoder(
        &self,
        pipeline: &gst::Pipeline,
        pad: &gst::Pad,
        caps: &gst::Caps,
    ) -> Result<(), Fault> {
        if let Some((pad, gate)) = self.own_gate.lock().take() {
            pad.upgrade().inspect(|pad| pad.remove_probe(gate));
        }
        let decoding = self.selector.decoder(caps, &self.context)?;
        let decoder = &decoding[0];
        decoder.set_property("name", OUR_DECODER);
        let (input, output) = (decoder.static_pad("sink").zip(decoder.static_pad("src")))
            .ok_or_else(|| Reason::DecodeFailed.because("the decoder has no pads"))?;
        // A Jetson's decoder otherwise holds up to 12 frames back, to put B-frames in order.
        let (decode, may_reorder) =
            (self.context.camera.settings.decode, self.context.state().may_reorder);
        let is_prompt =
            may_reorder == Some(false) && decoder.find_property("disable-dpb").is_some();
        if is_prompt || decode == Decode::Keyframes {
            set_if_present(decoder, "disable-dpb", true);
        }
        let mut chain = Vec::new();
        let source_kind = self.context.state().source_kind;
        if source_kind.is_live() && !source_kind.is_paced() {
            chain.push(backlog(&self.context)?);
        }
        if !caps.is_subset(&input.pad_template_caps()) {
            chain.extend(elements::parser(caps).inspect(probes::repeat_parameters));
        }
        let is_h26x = matches!(elements::media_type(caps), "video/x-h264" | "video/x-h265");
        if is_h26x && self.context.state().accelerator.is_none() {
            range::follow(&input, self.context.is_full_range.clone());
        }
        let skips_first = self.context.camera.settings.fps.is_some()
            && elements::factory_name(decoder) == "jpegdec";
        let can_rest =
            decode == Decode::OnChange && !elements::media_type(caps).starts_with("image/");
        if let Some(sender) = self.context.camera.sender.clone().filter(|_| can_rest) {
            // A probe on the decoder's own pad would also see the frames that it feeds.
            let before = elements::make("identity")?;
            on_change::install(&before.src_pads()[0], &input, is_prompt, sender, &self.context);
            chain.push(before);
        } else {
            self.context.report_full_decoding("each of them is a keyframe");
            probes::gate(&input, &self.context);
        }
        probes::watch_decoder(&input, &output, &self.context, skips_first);
        chain.extend(decoding);
        self.finish(pipeline, pad, chain)
    }

    fn plug_raw(
        &self,
        pipeline: &gst::Pipeline,
        pad: &gst::Pad,
        caps: &gst::Caps,
    ) -> Result<(), Fault> {
        let chain = match self.selector.adapter(caps, &self.context)? {
            Some(chain) => chain,
            None if caps.can_intersect(&frames::host_caps()) => Vec::new(),
            None if elements::media_type(caps) == "video/x-bayer" => {
                vec![elements::make("bayer2rgb")?]
            }
            None => {
                let downloader =
                    DOWNLOADERS.iter().find(|(memory, _)| elements::offers_memory(caps, memory));
                let unreadable =
                    || Reason::NoDecoder.because(format!("cannot read frames of {caps}"));
                vec![elements::make(downloader.ok_or_else(unreadable)?.1)?]
            }
        };
        self.context.report_full_decoding("they arrive raw, or from a launch line's own decoder");
        probes::stamp(pad, &self.context);
        self.finish(pipeline, pad, chain)
    }

    fn finish(
        &self,
        pipeline: &gst::Pipeline,
        pad: &gst::Pad,
        mut chain: Vec<gst::Element>,
    ) -> Result<(), Fault> {
        let accelerator = self.context.state().accelerator.clone();
        let mut caps =
            accelerator.map_or_else(gst::Caps::new_empty, |accelerator| accelerator.caps());
        caps.make_mut().append(frames::host_caps());
        self.sink.set_caps(Some(&caps));
        chain.push(self.sink.clone().upcast());
        elements::attach(pipeline, pad, &chain)
    }

    fn discard(self: &Arc<Self>, pad: &gst::Pad) {
        let this = self.clone();
        probes::discard(pad, move || {
            if !this.claimed.load(Ordering::Relaxed) {
                this.context.signal(Signal::OtherTrackEnded);
            }
        });
    }
}

/// Linking such a source before it starts lets a demuxer seek in it.
fn is_plain_source(pad: &gst::Pad) -> bool {
    pad.parent_element().is_some_and(|element| match elements::factory_name(&element).as_str() {
        "identity" => element.sink_pads()[0].peer().is_some_and(|pad| is_plain_source(&pad)),
        _ => elements::is_a(&element, "Source") && !element.is::<gst::Bin>(),
    })
}

fn sink(
    pipeline: &gst::Pipeline,
    context: &Arc<StreamContext>,
    obeys_orientation: bool,
) -> Result<AppSink, Fault> {
    let element = elements::make("appsink")?;
    // Waiting for a first frame before playing would deadlock a tee that has no queues.
    for property in ["sync", "async", "enable-last-sample"] {
        element.set_property(property, false);
    }
    set_if_present(&element, "max-buffers", FRAMES_IN_SINK);
    pipeline.add(&element).map_err(|error| Reason::Failed.because(error.to_string()))?;
    for pad in element.sink_pads() {
        probes::accept_any_strides(&pad);
        probes::limit_size(&pad, context);
        probes::read_date(&pad, context);
        if obeys_orientation {
            probes::read_orientation(&pad, context);
        }
    }
    let (sink, context) = (element.downcast::<AppSink>().expect("an appsink"), context.clone());
    let deliver = move |sink: &AppSink| {
        context.deliver(&sink.pull_sample().map_err(|_| gst::FlowError::Flushing)?);
        Ok(gst::FlowSuccess::Ok)
    };
    sink.set_callbacks(AppSinkCallbacks::builder().new_sample(deliver).build());
    Ok(sink)
}

/// A queue that shows when the decoder is behind. Without one, the backlog would grow unseen in
/// the jitter buffer or the socket.
fn backlog(context: &Arc<StreamContext>) -> Result<gst::Element, Fault> {
    let queue = elements::make("queue")?;
    queue.set_property("max-size-bytes", BACKLOG_BYTES);
    queue.set_property("max-size-buffers", 0_u32);
    queue.set_property("max-size-time", 0_u64);
    queue.set_property("silent", true);
    probes::time_queue(&queue, context);
    context.state().is_queued = true;
    Ok(queue)
}
