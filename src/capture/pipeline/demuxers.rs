//! Works around what GStreamer's demuxers get wrong about ordinary files.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread::{self, ThreadId};
use std::time::Duration;

use gst::{PadProbeData, PadProbeReturn, PadProbeType};
use gstreamer as gst;
use gstreamer::prelude::*;
use gstreamer_video::{VideoColorRange, VideoColorimetry};
use parking_lot::{Condvar, Mutex};

use crate::capture::elements::{self, Content};
use crate::capture::source::pipes;

const H264: &str = "video/x-h264";
const H265: &str = "video/x-h265";
const MPEG4: &str = "video/mpeg,mpegversion=4,systemstream=false";
/// Codecs under tags that `avidemux` does not know, in lower case.
const AVI_TAGS: [(&[u8; 4], &str); 6] = [
    (b"hevc", H265),
    (b"hev1", H265),
    (b"x265", H265),
    (b"h265", H265),
    (b"vp90", "video/x-vp9"),
    (b"av01", "video/x-av1"),
];
/// A demuxer that has asked this often in a row for data past the end will never stop.
const MOST_EMPTY_READS: u32 = 1000;
const LONGEST_PLUGGING: Duration = Duration::from_secs(2);

/// `is_autoplugged` means that a parser will follow it.
pub fn prepare(demuxer: &gst::Element, is_autoplugged: bool) {
    let (name, input) = (elements::factory_name(demuxer), demuxer.static_pad("sink"));
    let codec = Arc::new(Mutex::new(None));
    match input {
        Some(input) if name == "mpegpsdemux" => {
            // With random access it guesses where the stream starts and ends, and cuts it there.
            pipes::forbid_random_access(&input);
            find_program_stream_codec(&input, codec.clone());
        }
        Some(input) if name.starts_with("avdemux_") => end_at_last_byte(&input),
        _ => {}
    }
    demuxer.connect_pad_added(move |_, pad| {
        let codec = codec.lock().flatten();
        let correct = move |caps: &gst::CapsRef| {
            corrected(caps, codec, is_autoplugged).map(|caps| gst::event::Caps::new(&caps))
        };
        // The next element is chosen by the caps that the pad has now.
        if let Some(event) = pad.current_caps().and_then(|caps| correct(&caps)) {
            let _ = pad.store_sticky_event(&event);
        }
        pad.add_probe(PadProbeType::EVENT_DOWNSTREAM, move |_, info| {
            if let Some(gst::EventView::Caps(caps)) = info.event().map(|event| event.view())
                && let Some(event) = correct(caps.caps())
            {
                info.data = Some(PadProbeData::Event(event));
            }
            PadProbeReturn::Ok
        });
    });
}

/// `parsebin` throws away the errors of a demuxer that it is still plugging, and then waits for
/// ever. This keeps data from the demuxer's own thread until that is over.
pub fn hold_data_while_plugging(typefind: &gst::Element) {
    let plugging = Arc::new((Mutex::new(None), Condvar::new()));
    for is_after in [false, true] {
        let plugging = plugging.clone();
        typefind.connect("have-type", is_after, move |_| {
            *plugging.0.lock() = (!is_after).then(|| thread::current().id());
            plugging.1.notify_all();
            None
        });
    }
    let Some(output) = typefind.static_pad("src") else { return };
    output.add_probe(PadProbeType::PULL | PadProbeType::BUFFER, move |_, _| {
        let is_other =
            |id: &mut Option<ThreadId>| id.is_some_and(|id| id != thread::current().id());
        plugging.1.wait_while_for(&mut plugging.0.lock(), is_other, LONGEST_PLUGGING);
        PadProbeReturn::Ok
    });
}

/// Parsers and decoders believe the container before the stream, so this leaves out what
/// containers get wrong. `None` if nothing changes.
fn corrected(caps: &gst::CapsRef, codec: Option<&str>, has_parser: bool) -> Option<gst::Caps> {
    let original = caps.structure(0).filter(|_| Content::of(caps) == Content::Encoded)?;
    let mut fields = original.to_owned();
    let tag = fields.get::<i32>("fourcc").ok().map(|tag| tag.to_le_bytes());
    let by_tag = AVI_TAGS.iter().find(|it| tag.is_some_and(|tag| tag.eq_ignore_ascii_case(it.0)));
    let true_codec = match fields.name().as_str() {
        "video/x-avi-unknown" => by_tag.map(|(_, codec)| *codec),
        "video/mpeg" => codec,
        _ => None,
    };
    if let Some(codec) = true_codec {
        fields = codec.parse().ok()?;
    }
    // `qtdemux` reads the wrong byte for the range, and calls every video limited.
    let colours = fields.get::<&str>("colorimetry").ok().and_then(|it| it.parse().ok());
    if colours.is_some_and(|it: VideoColorimetry| it.range() != VideoColorRange::Range0_255) {
        fields.remove_field("colorimetry");
    }
    if [H264, H265].contains(&fields.name().as_str()) {
        // In AVI these are often plain parameter sets, which the keyframes repeat. `h265parse`
        // takes them for MP4's record, and then finds no keyframe.
        let setup = fields.get::<&gst::BufferRef>("codec_data").ok();
        let is_bytes = setup
            .and_then(|it| it.map_readable().ok())
            .is_some_and(|it| it.starts_with(&[0, 0, 1]) || it.starts_with(&[0, 0, 0, 1]));
        if true_codec.is_some() || is_bytes && fields.name() == H265 {
            fields.remove_field("codec_data");
            fields.set("stream-format", "byte-stream");
        }
        // The limit on size must see the size that will be decoded.
        if has_parser {
            fields.remove_fields(["width", "height"]);
        }
    }
    (fields.as_ref() != original).then(|| fields.into())
}

/// Without a stream map, `mpegpsdemux` takes any video for MPEG-2. `found` gets the true codec, or
/// `Some(None)` if it is right.
fn find_program_stream_codec(input: &gst::Pad, found: Arc<Mutex<Option<Option<&'static str>>>>) {
    input.add_probe(PadProbeType::BUFFER, move |_, info| {
        let data = info.buffer().and_then(|buffer| buffer.map_readable().ok());
        let first_unit = data.as_ref().and_then(|data| {
            let packet = data.windows(4).position(|it| matches!(it, [0, 0, 1, 0xe0..=0xef]))?;
            data[packet + 4..].windows(5).find(|it| it.starts_with(&[0, 0, 1]))
        });
        let Some(unit) = first_unit else { return PadProbeReturn::Ok };
        // A delimiter, a message or a parameter set, with the byte that must follow it.
        *found.lock() = Some(match unit[3..] {
            [0x09, next] if next & 0x1f == 0x10 => Some(H264),
            [0x06, 0..=7] => Some(H264),
            [0x27 | 0x47 | 0x67, 66 | 77 | 88 | 100 | 110 | 122 | 244] => Some(H264),
            [0x40 | 0x46 | 0x4e, 0x01] => Some(H265),
            [0xb0, _] => Some(MPEG4),
            _ => None,
        });
        PadProbeReturn::Remove
    });
}

/// gst-libav 1.22 does not tell libav of the end of the file, so its demuxers read there for ever.
/// They do take a failed read for the end.
fn end_at_last_byte(input: &gst::Pad) {
    let empty_reads = AtomicU32::new(0);
    input.add_probe(
        PadProbeType::PULL | PadProbeType::BLOCK | PadProbeType::BUFFER,
        move |pad, info| {
            if info.buffer().is_some() {
                empty_reads.store(0, Ordering::Relaxed);
            } else if empty_reads.fetch_add(1, Ordering::Relaxed) == MOST_EMPTY_READS {
                pad.push_event(gst::event::FlushStart::new());
            }
            PadProbeReturn::Pass
        },
    );
}
