//! What a closed gate must know of the elements behind it.

use gstreamer as gst;
use gstreamer::prelude::*;

/// A pipeline can have a loop.
const MOST_PADS: usize = 256;

/// What a buffer would have been told by the pads that have refused an event.
pub fn flow_after(src: &gst::Pad) -> Result<gst::FlowSuccess, gst::FlowError> {
    let next = |pad: &gst::Pad| match pad.direction() {
        gst::PadDirection::Src => pad.peer(),
        _ => <[_; 1]>::try_from(pad.parent_element()?.src_pads()).ok().map(|[only]| only),
    };
    let refusal = std::iter::successors(Some(src.clone()), next).take(MOST_PADS).find_map(|pad| {
        match pad.pad_flags() {
            flags if flags.contains(gst::PadFlags::FLUSHING) => Some(gst::FlowError::Flushing),
            flags if flags.contains(gst::PadFlags::EOS) => Some(gst::FlowError::Eos),
            _ => (!pad.is_linked()).then_some(gst::FlowError::NotLinked),
        }
    });
    refusal.map_or(Ok(gst::FlowSuccess::Ok), Err)
}

/// Whether every way from `src` meets an encoder before a sink or a mixer, which need their gaps.
pub fn feeds_only_encoders(src: &gst::Pad) -> bool {
    let mut sources = vec![src.clone()];
    for _ in 0..MOST_PADS {
        let Some(source) = sources.pop() else { return true };
        let Some(sink) = source.peer() else { return false };
        // The pads of a bin lead on to its elements.
        let element = sink.parent_element().filter(|it| !it.is::<gst::Bin>());
        if element
            .as_ref()
            .and_then(|it| it.metadata("klass"))
            .is_some_and(|it| it.contains("Encoder"))
        {
            continue;
        }
        // Unlike `iterate_internal_links`, it takes a pad without a parent.
        let mut next = Vec::new();
        sink.forward(|pad| {
            next.push(pad.clone());
            false
        });
        if next.is_empty() || element.is_some_and(|it| it.num_sink_pads() > 1) {
            return false;
        }
        sources.extend(next);
    }
    false
}
