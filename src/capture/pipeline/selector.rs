//! Chooses among the accelerators and the software decoders for one connection.

use std::sync::Arc;

use gstreamer as gst;
use gstreamer::glib;
use gstreamer::prelude::*;

use super::context::StreamContext;
use crate::analyzer::engine::Gpu;
use crate::capture::decode::accelerator::Accelerator;
use crate::capture::decode::nvdec::Nvdec;
use crate::capture::decode::{frames, jetson};
use crate::capture::elements;
use crate::capture::fault::{DecodeError, Fault, Reason};
use crate::capture::settings::{CaptureSettings, Decode, DecoderChoice};
use crate::capture::source::kind::Producer;

/// One core decodes a live stream of up to this many pixels a frame.
const PIXELS_PER_THREAD: usize = 1920 * 1088;
/// More threads than this cost a file's decoder memory and gain it little.
const MOST_THREADS: usize = 8;

pub struct DecoderSelector {
    usable: Vec<Arc<dyn Accelerator>>,
    /// The plainest of those that have failed. A source whose frames lie in its memory still needs it.
    last_resort: Option<Arc<dyn Accelerator>>,
    decodes: bool,
}

impl DecoderSelector {
    /// The machine's accelerators, but for those that have `failed` this camera.
    pub fn new(pipeline: &gst::Pipeline, failed: &[&str], context: &StreamContext) -> Self {
        let camera = &context.camera;
        let prepared = |accelerator: &Arc<dyn Accelerator>| {
            let refused = |cause: &DecodeError| {
                camera.warn_once(format!("not using {}: {cause}", accelerator.name()));
            };
            accelerator.prepare(pipeline).inspect_err(refused).is_ok()
        };
        let available = available(&camera.settings, camera.gpu.as_ref());
        let (mut tried, usable): (Vec<_>, _) = available
            .into_iter()
            .map(Arc::from)
            .filter(prepared)
            .partition(|accelerator| failed.contains(&accelerator.name()));
        // A pipe could not be read again if the hardware failed.
        let decodes = camera.settings.decoder == DecoderChoice::Auto
            && context.state().source_kind.producer != Producer::Pipe;
        Self { usable, last_resort: tried.pop(), decodes }
    }

    fn decoders(&self) -> &[Arc<dyn Accelerator>] {
        if self.decodes { &self.usable } else { &[] }
    }

    /// The elements that decode `caps`, the decoder first.
    pub fn decoder(
        &self,
        caps: &gst::Caps,
        context: &StreamContext,
    ) -> Result<Vec<gst::Element>, Fault> {
        if let Some(chain) =
            first_usable(self.decoders().iter(), context, |accelerator| accelerator.decoder(caps))
        {
            return Ok(chain);
        }
        context.state().accelerator = None;
        let decoder = elements::software_decoder(caps).ok_or_else(|| Fault::no_decoder(caps))?;
        set_threads(
            &decoder,
            context.camera.settings.decode,
            context.state().source_kind.is_live(),
        );
        Ok(vec![decoder])
    }

    /// What must follow raw frames that can lie in an accelerator's memory.
    pub fn adapter(
        &self,
        caps: &gst::Caps,
        context: &StreamContext,
    ) -> Result<Option<Vec<gst::Element>>, Fault> {
        let has_choice = caps.can_intersect(&frames::host_caps());
        let mut decoders =
            (self.usable.iter().chain(self.last_resort.iter().filter(|_| !has_choice)))
                .filter(|accelerator| elements::offers_memory(caps, accelerator.memory()))
                .peekable();
        let is_ours = decoders.peek().is_some();
        match first_usable(decoders, context, |accelerator| accelerator.adapter(caps)) {
            None if is_ours && !has_choice => {
                Err(Reason::NoDecoder.because(format!("cannot read frames of {caps}")))
            }
            chain => Ok(chain),
        }
    }

    /// Keeps a launch line's `decodebin` from hardware that this camera is not to use.
    pub fn limit_autoplugging(&self, decodebin: &gst::Element, context: &Arc<StreamContext>) {
        let answer = |nick| {
            glib::Type::from_name("GstAutoplugSelectResult")
                .and_then(glib::EnumClass::with_type)
                .and_then(|answers| answers.to_value_by_nick(nick))
        };
        let (accelerator, context) = (self.decoders().first().cloned(), context.clone());
        decodebin.connect("autoplug-select", false, move |values| {
            if values[3]
                .get::<gst::ElementFactory>()
                .is_ok_and(|factory| elements::is_hardware(&factory))
            {
                let Some(accelerator) = &accelerator else { return answer("skip") };
                context.state().accelerator = Some(accelerator.clone());
            }
            answer("try")
        });
    }
}

/// Sets a software decoder's threads each time that it learns the size of its frames.
fn set_threads(decoder: &gst::Element, decode: Decode, live: bool) {
    let Some(input) = decoder.static_pad("sink") else { return };
    input.add_probe(gst::PadProbeType::EVENT_DOWNSTREAM, move |pad, info| {
        if let Some(gst::EventView::Caps(caps)) = info.event().map(|event| event.view())
            && let Some(decoder) = pad.parent_element()
        {
            let wanted = match decode {
                // Each further thread holds one frame back, which would be one keyframe.
                Decode::Keyframes => 1,
                Decode::All if !live => MOST_THREADS,
                // A decoder that rests is drained at each keyframe, which more threads only slow down.
                Decode::All | Decode::OnChange => elements::size_of(caps.caps())
                    .map_or(1, |size| size.area().div_ceil(PIXELS_PER_THREAD)),
            };
            let cores = std::thread::available_parallelism().map_or(1, usize::from);
            let threads = wanted.clamp(1, cores.min(MOST_THREADS));
            elements::set_if_present(&decoder, "max-threads", threads);
            if threads > 1 && elements::factory_name(&decoder).starts_with("avdec_") {
                elements::set_if_present(&decoder, "thread-type", "frame+slice");
            }
        }
        gst::PadProbeReturn::Ok
    });
}

fn first_usable<'a>(
    mut decoders: impl Iterator<Item = &'a Arc<dyn Accelerator>>,
    context: &StreamContext,
    ask: impl Fn(&dyn Accelerator) -> Result<Vec<gst::Element>, DecodeError>,
) -> Option<Vec<gst::Element>> {
    decoders.find_map(|accelerator| {
        let refused =
            |cause| context.camera.warn_once(format!("not using {}: {cause}", accelerator.name()));
        let chain = ask(accelerator.as_ref()).map_err(refused).ok()?;
        context.state().accelerator = Some(accelerator.clone());
        Some(chain)
    })
}

/// The decode paths that this machine offers a camera, the best first. With `decoder = "software"` they
/// only adapt frames that a source leaves in their memory.
fn available(settings: &CaptureSettings, gpu: Option<&Gpu>) -> Vec<Box<dyn Accelerator>> {
    let mut decoders = jetson::decoders(settings, gpu);
    if let Some(gpu) = gpu.filter(|gpu| !gpu.is_integrated()) {
        decoders.push(Box::new(Nvdec::new(gpu)));
    }
    decoders
}
