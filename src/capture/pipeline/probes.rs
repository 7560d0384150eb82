//! Watches the pads that a camera's packets and frames pass, and feeds its [`StreamContext`].

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, UNIX_EPOCH};

use gst::{PadProbeData, PadProbeId, PadProbeReturn, PadProbeType};
use gstreamer as gst;
use gstreamer::prelude::*;
use gstreamer_video::VideoMeta;
use parking_lot::Mutex;

use super::context::{PadBuffer, StreamContext};
use crate::capture::camera::loss::{Packet, Sequence};
use crate::capture::decode::jpeg::JpegHeader;
use crate::capture::decode::parameter_sets;
use crate::capture::elements;
use crate::capture::fault::Fault;
use crate::capture::fault::Reason;
use crate::capture::source::kind::Producer;
use crate::capture::source::pictures::{self, decode};
use crate::model::geometry::Orientation;

const BUFFERS: PadProbeType = PadProbeType::BUFFER.union(PadProbeType::BUFFER_LIST);
const BUFFERS_AND_EVENTS: PadProbeType = BUFFERS.union(PadProbeType::EVENT_DOWNSTREAM);

/// On a depayloader's input. Decoders do not flag what they make of a frame that lacks a packet,
/// so gaps in the sequence numbers are the only sign.
pub fn count_packets(pad: &gst::Pad, context: &Arc<StreamContext>) {
    #[derive(Default)]
    struct Link {
        is_video: bool,
        sequence: Sequence,
        /// The RTP time of a frame whose last packet has not come.
        unfinished: Option<u32>,
    }
    let (context, link) = (context.clone(), Mutex::new(Link::default()));
    pad.add_probe(BUFFERS_AND_EVENTS, move |_, info| {
        let mut link = link.lock();
        let mut count = |buffer: &gst::BufferRef| {
            let mut header = [0; 12];
            if link.is_video
                && buffer.size() >= header.len()
                && buffer.copy_to_slice(0, &mut header).is_ok()
            {
                let packet = link.sequence.next(header);
                link.unfinished = (header[1] & 0x80 == 0).then_some(packet.rtp_time);
                context.packet(&packet, buffer.pts());
            }
        };
        match &info.data {
            Some(PadProbeData::Buffer(buffer)) => count(buffer),
            Some(PadProbeData::BufferList(list)) => list.iter().for_each(count),
            Some(PadProbeData::Event(event)) => match (event.view(), link.unfinished) {
                (gst::EventView::Caps(caps), _) => {
                    link.is_video = elements::is_rtp_video(caps.caps())
                }
                // The depayloader is about to let go of half a frame.
                (gst::EventView::Eos(_), Some(rtp_time)) => {
                    context.packet(&Packet { rtp_time, missing: Some(0) }, None);
                }
                _ => {}
            },
            _ => {}
        }
        PadProbeReturn::Ok
    });
}

/// On the input of a parser of H.264 or H.265. It passes nothing on before a parameter set, so this
/// sees the video that comes until then, and that set before a decoder is chosen.
pub fn watch_parser(pad: &gst::Pad, context: &Arc<StreamContext>) {
    let context = context.clone();
    pad.add_probe(PadProbeType::BUFFER, move |pad, info| {
        let data = info.buffer().and_then(|buffer| buffer.map_readable().ok());
        let mut state = context.state();
        state.watchdog.arrives(Instant::now());
        if let (None, Some(caps), Some(data)) = (state.may_reorder, pad.current_caps(), data) {
            state.may_reorder = parameter_sets::may_reorder(&caps, &data);
        }
        if state.delivering { PadProbeReturn::Remove } else { PadProbeReturn::Ok }
    });
}

/// On the output of GStreamer's own HTTP source. Only the answer shows whether a URL is a file.
pub fn learn_source_kind(pad: &gst::Pad, context: &Arc<StreamContext>) {
    let context = context.clone();
    pad.add_probe(PadProbeType::BUFFER, move |pad, info| {
        let has_length =
            pad.query_duration::<gst::format::Bytes>().is_some_and(|length| *length > 0);
        let data = info.buffer().and_then(|buffer| buffer.map_readable().ok());
        let text = String::from_utf8_lossy(data.as_deref().unwrap_or_default());
        let is_endless = text.starts_with("--")
            || text.starts_with("#EXTM3U") && !text.contains("#EXT-X-ENDLIST");
        let source_kind = &mut context.state().source_kind;
        if std::mem::take(&mut source_kind.is_presumed) && has_length && !is_endless {
            source_kind.producer = Producer::File;
        }
        PadProbeReturn::Remove
    });
}

/// Times the frames in a queue before the decoder.
pub fn time_queue(queue: &gst::Element, context: &Arc<StreamContext>) {
    let Some((input, output)) = queue.static_pad("sink").zip(queue.static_pad("src")) else {
        return;
    };
    let entered = Arc::new(Mutex::new(VecDeque::new()));
    let (times, listener) = (entered.clone(), context.clone());
    input.add_probe(PadProbeType::BUFFER, move |_, info| {
        let now = Instant::now();
        let is_delta = |buffer: &gst::Buffer| buffer.flags().contains(gst::BufferFlags::DELTA_UNIT);
        times.lock().push_back((now, !info.buffer().is_some_and(is_delta)));
        listener.state().watchdog.queued(now);
        PadProbeReturn::Ok
    });
    let context = context.clone();
    output.add_probe(PadProbeType::BUFFER, move |_, _| {
        let waited = {
            let mut queued = entered.lock();
            // The newest keyframe is never too late, or an overloaded machine would see nothing.
            let next = queued.pop_front();
            next.filter(|(_, is_key)| !is_key || queued.iter().any(|(_, is_key)| *is_key))
                .map(|(since, _)| since.elapsed())
        };
        let mut state = context.state();
        state.waited = waited.unwrap_or_default();
        state.watchdog.dequeued();
        PadProbeReturn::Ok
    });
}

/// On a decoder's input.
pub fn gate(pad: &gst::Pad, context: &Arc<StreamContext>) -> Option<PadProbeId> {
    let context = context.clone();
    pad.add_probe(PadProbeType::BUFFER, move |pad, info| {
        pass_if(passing(pad, info).is_none_or(|frame| context.encoded(frame)))
    })
}

/// Around a decoder of ours. With `skips_first`, its frames stand alone and leave it one by one,
/// so `fps` can skip them undecoded.
pub fn watch_decoder(
    input: &gst::Pad,
    output: &gst::Pad,
    context: &Arc<StreamContext>,
    skips_first: bool,
) {
    let is_stamped = Arc::new(AtomicBool::new(false));
    let (before, stamps) = (context.clone(), is_stamped.clone());
    input.add_probe(PadProbeType::BUFFER, move |pad, info| {
        // A buffer without a time may be any part of a frame.
        let frame = skips_first.then(|| passing(pad, info)).flatten();
        let frame = frame.filter(|frame| frame.running_time.is_some());
        stamps.store(frame.is_some(), Ordering::Relaxed);
        let passes = frame.is_none_or(|frame| before.stamp(frame));
        if passes {
            before.state().watchdog.fed_decoder();
        }
        pass_if(passes)
    });
    let context = context.clone();
    output.add_probe(PadProbeType::BUFFER, move |pad, info| {
        let is_stamped = is_stamped.load(Ordering::Relaxed);
        pass_if(is_stamped || passing(pad, info).is_none_or(|frame| context.decoded(frame)))
    });
}

/// Stops frames past the size limits before an element allocates memory for them.
pub fn limit_size(pad: &gst::Pad, context: &Arc<StreamContext>) {
    #[derive(Default)]
    struct Seen {
        jpeg: Option<JpegHeader>,
        is_picture: bool,
        too_large: bool,
    }
    let (context, seen) = (context.clone(), Mutex::new(Seen::default()));
    pad.add_probe(PadProbeType::BUFFER | PadProbeType::EVENT_DOWNSTREAM, move |_, info| {
        let mut seen = seen.lock();
        let mut size = None;
        if let Some(gst::EventView::Caps(caps)) = info.event().map(|event| event.view()) {
            seen.jpeg =
                (elements::media_type(caps.caps()) == "image/jpeg").then(JpegHeader::default);
            seen.is_picture = elements::media_type(caps.caps()).starts_with("image/");
            size = elements::size_of(caps.caps());
        } else if let Some((header, buffer)) = seen.jpeg.as_mut().zip(info.buffer()) {
            size = buffer.map_readable().ok().and_then(|data| header.feed(&data));
        } else if let Some(buffer) = info.buffer().filter(|_| seen.is_picture) {
            size = buffer.map_readable().ok().and_then(|data| pictures::size_in(&data));
        }
        if let Some(Err(fault)) = size.map(Fault::check_size) {
            seen.too_large = true;
            context.fail(fault);
        }
        pass_if(!seen.too_large)
    });
}

/// On the first pad with raw frames, so that `fps` skips them before any copy or conversion.
pub fn stamp(pad: &gst::Pad, context: &Arc<StreamContext>) {
    let context = context.clone();
    pad.add_probe(PadProbeType::BUFFER, move |pad, info| {
        pass_if(passing(pad, info).is_none_or(|frame| context.decoded(frame)))
    });
}

/// Follows the tag that says how a player turns or mirrors the picture.
pub fn read_orientation(pad: &gst::Pad, context: &Arc<StreamContext>) {
    let context = context.clone();
    pad.add_probe(PadProbeType::EVENT_DOWNSTREAM, move |_, info| {
        if let Some(gst::EventView::Tag(tags)) = info.event().map(|event| event.view())
            && let Some(orientation) = tags.tag().get::<gst::tags::ImageOrientation>()
        {
            context.state().orientation =
                Orientation::from_tag(orientation.get()).unwrap_or_default();
        }
        PadProbeReturn::Ok
    });
}

/// Follows the tag that says when a recording was made. A recorder without a clock writes 1970.
pub fn read_date(pad: &gst::Pad, context: &Arc<StreamContext>) {
    let context = context.clone();
    pad.add_probe(PadProbeType::EVENT_DOWNSTREAM, move |_, info| {
        if let Some(gst::EventView::Tag(tags)) = info.event().map(|event| event.view())
            && let Some(date) = tags.tag().get::<gst::tags::DateTime>().map(|it| it.get())
            && let Ok(time) = date.to_g_date_time()
            && time.year() >= 2000
        {
            let time = UNIX_EPOCH + Duration::from_secs(time.to_unix().unsigned_abs());
            context.camera.recorded_at.lock().get_or_insert(time);
        }
        PadProbeReturn::Ok
    });
}

/// Notes how far a track of a file has been read.
pub fn measure_track(pad: &gst::Pad, context: &Arc<StreamContext>) {
    let context = context.clone();
    pad.add_probe(PadProbeType::BUFFER, move |pad, info| {
        if let Some(buffer) = info.buffer()
            && let Some(stamp) = buffer.pts().or(buffer.dts())
        {
            // An edit list can put a track later in the file's timeline than its timestamps say.
            let in_timeline = pad.sticky_event::<gst::event::Segment>(0).and_then(|event| {
                event.segment().downcast_ref::<gst::ClockTime>()?.to_stream_time(stamp)
            });
            let start = in_timeline.map_or(stamp, |time| time.max(stamp));
            let end =
                Duration::from(start) + buffer.duration().map(Duration::from).unwrap_or_default();
            let mut state = context.state();
            state.reached = state.reached.max(end);
        }
        PadProbeReturn::Ok
    });
}

/// On the output of a file's source.
pub fn note_reads(pad: &gst::Pad, context: &Arc<StreamContext>) {
    let context = context.clone();
    pad.add_probe(PadProbeType::BUFFER, move |_, _| {
        context.state().watchdog.read(Instant::now());
        PadProbeReturn::Ok
    });
}

/// Swallows what an unlinked pad sends, so that it stops no other track.
pub fn discard(pad: &gst::Pad, ended: impl Fn() + Send + Sync + 'static) {
    pad.add_probe(BUFFERS_AND_EVENTS, move |_, info| {
        let event = info.event().map(|event| event.type_());
        if event == Some(gst::EventType::Eos) {
            ended();
        }
        pass_if(event.is_some_and(|event| event != gst::EventType::Eos))
    });
}

/// Tells decoders that any strides will do. Otherwise they copy each frame to remove its padding.
pub fn accept_any_strides(pad: &gst::Pad) {
    pad.add_probe(PadProbeType::QUERY_DOWNSTREAM | PadProbeType::PUSH, |_, info| {
        match info.query_mut().map(|query| query.view_mut()) {
            Some(gst::QueryViewMut::Allocation(query)) => {
                query.add_allocation_meta::<VideoMeta>(None);
                PadProbeReturn::Handled
            }
            _ => PadProbeReturn::Ok,
        }
    });
}

/// Makes each keyframe of a byte stream carry the parameter sets, so that decoding can begin at
/// any. Other formats have them in their caps, and `h265parse` 1.22 spoils those by repeating them.
pub fn repeat_parameters(parser: &gst::Element) {
    let Some(output) = parser.static_pad("src") else { return };
    output.add_probe(PadProbeType::EVENT_DOWNSTREAM, |pad, info| {
        if let Some(gst::EventView::Caps(caps)) = info.event().map(|event| event.view())
            && let Some(fields) = caps.caps().structure(0)
            && let Some(parser) = pad.parent_element()
        {
            let is_bytes = fields.get::<&str>("stream-format") == Ok("byte-stream");
            elements::set_if_present(&parser, "config-interval", if is_bytes { -1 } else { 0 });
        }
        PadProbeReturn::Ok
    });
}

/// Gives a camera's frames that have no time that of their arrival.
pub fn time_arrivals(pad: &gst::Pad, context: &Arc<StreamContext>) {
    let (context, started) = (context.clone(), Instant::now());
    pad.add_probe(PadProbeType::BUFFER, move |_, info| {
        if let Some(buffer) = info.buffer_mut().filter(|buffer| buffer.pts().is_none())
            && context.state().source_kind.is_camera()
        {
            buffer.make_mut().set_pts(gst::ClockTime::try_from(started.elapsed()).ok());
        }
        PadProbeReturn::Ok
    });
}

pub fn passing<'a>(pad: &gst::Pad, info: &'a gst::PadProbeInfo) -> Option<PadBuffer<'a>> {
    let buffer = info.buffer()?;
    let running_time = pad.sticky_event::<gst::event::Segment>(0).and_then(|event| {
        let segment = event.segment().downcast_ref::<gst::ClockTime>()?;
        segment.to_running_time(buffer.pts().or(buffer.dts())?)
    });
    Some(PadBuffer {
        buffer,
        caps: pad.current_caps()?,
        running_time: running_time.map(Duration::from),
    })
}

fn pass_if(passes: bool) -> PadProbeReturn {
    if passes { PadProbeReturn::Ok } else { PadProbeReturn::Drop }
}

/// On `pngdec`'s input. It swaps the bytes of 16-bit colours, so it is given 8-bit ones.
pub fn reduce_deep_pngs(pad: &gst::Pad, context: &Arc<StreamContext>) {
    let context = context.clone();
    pad.add_probe(gst::PadProbeType::BUFFER, move |_, info| {
        let Some(buffer) = info.buffer_mut() else { return gst::PadProbeReturn::Ok };
        let data = buffer.map_readable().ok().filter(|data| decode::is_deep_colour_png(data));
        match data.map(|data| decode::to_8_bit_png(&data)) {
            Some(Ok(png)) => buffer.make_mut().replace_all_memory(gst::Memory::from_mut_slice(png)),
            Some(Err(error)) => {
                context.fail(Reason::DecodeFailed.because(format!(
                    "a PNG with 16-bit colours is damaged, or did not come through pngparse: {error}"
                )));
                return gst::PadProbeReturn::Drop;
            }
            None => {}
        }
        gst::PadProbeReturn::Ok
    });
}
