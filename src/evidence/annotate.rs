//! `--annotate`: encodes a camera's frames, with the overlay on them, into an MP4 file.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use gstreamer as gst;
use gstreamer::prelude::*;
use gstreamer_app::AppSrc;
use gstreamer_video::prelude::*;
use gstreamer_video::{VideoFormat, VideoFrameRef, VideoInfo};
use parking_lot::Mutex;

use super::overlay::Marks;
use crate::analyzer::objects::FullFrame;
use crate::analyzer::outcome::Observation;
use crate::capture::elements::{self, set_if_present};
use crate::model::geometry::{Orientation, Size};

/// The first that is installed is used. Each has the parser that the muxer needs.
const ENCODERS: [[&str; 2]; 3] =
    [["x264enc", "h264parse"], ["openh264enc", "h264parse"], ["avenc_mpeg4", "mpeg4videoparse"]];
/// For the encoders that cannot aim at a quality: bits a second for each pixel of a frame.
const BITS_PER_PIXEL: usize = 4;
/// How many frames may wait for the encoder.
const WAITING_FRAMES: u64 = 4;
const FIRST_DURATION: gst::ClockTime = gst::ClockTime::from_mseconds(40);
/// No encoder here takes less.
const SHORTEST_SIDE: u32 = 16;
/// How long the encoder and the disk get to take one frame, or to end the file.
const TIMEOUT: gst::ClockTime = gst::ClockTime::from_seconds(10);

pub struct Annotator {
    file: File,
    encoder: [&'static str; 2],
    /// From the first frame on, whose size is the file's.
    running: Option<Running>,
    /// A live camera's frames that the encoder had no time for.
    pub dropped: u64,
}

struct Running {
    pipeline: gst::Pipeline,
    source: AppSrc,
    last: Option<gst::ClockTime>,
}

impl Annotator {
    /// Leaves what `file` holds until there is a frame.
    pub fn new(file: File) -> io::Result<Self> {
        let encoder = ENCODERS.into_iter().find(|[name, _]| elements::loads(name));
        let missing = "GStreamer has no H.264 or MPEG-4 encoder; install gstreamer1.0-plugins-ugly";
        Ok(Self {
            file,
            encoder: encoder.ok_or(io::Error::other(missing))?,
            running: None,
            dropped: 0,
        })
    }

    pub fn has_frames(&self) -> bool {
        self.running.is_some()
    }

    /// A recording waits for the encoder.
    pub fn write(&mut self, observation: &Observation) -> io::Result<()> {
        let is_live = observation.stamp.live;
        if is_live && self.running.as_ref().is_some_and(Running::is_full) {
            self.dropped += 1;
            return Ok(());
        }
        let Some((mut buffer, info)) = drawn(observation)? else { return Ok(()) };
        let running = match &mut self.running {
            Some(running) => running,
            none => none.insert(Running::start(&self.file, self.encoder, &info, is_live)?),
        };
        let pts = gst::ClockTime::try_from(observation.stamp.pts.0).map_err(io::Error::other)?;
        // Time must pass in a file, also where a source repeats a timestamp or starts again.
        let pts = running.last.map_or(pts, |last| pts.max(last + gst::ClockTime::MSECOND));
        running.last = Some(pts);
        buffer.make_mut().set_pts(pts);
        running.send(&buffer, &info.to_caps().map_err(io::Error::other)?)
    }

    pub fn finish(self) -> io::Result<()> {
        let Some(running) = self.running else { return Ok(()) };
        let _ = running.source.end_of_stream();
        running.result(TIMEOUT).unwrap_or_else(|| Err(io::ErrorKind::TimedOut.into()))
    }
}

impl Running {
    fn start(
        file: &File,
        encoder: [&str; 2],
        first: &VideoInfo,
        is_live: bool,
    ) -> io::Result<Self> {
        let make = |name| elements::make(name).map_err(|fault| io::Error::other(fault.detail));
        let names = ["appsrc", "videoconvert", "videoscale", "capsfilter"];
        let names = names.into_iter().chain(encoder).chain(["mp4mux", "fdsink"]);
        let chain = names.map(make).collect::<io::Result<Vec<_>>>()?;
        let [source, _, _, filter, encoder, parser, muxer, sink] = &chain[..] else {
            unreachable!()
        };

        let [width, height] =
            [first.width(), first.height()].map(|it| (it & !1).max(SHORTEST_SIDE));
        let caps =
            format!("video/x-raw,format=I420,width={width},height={height},pixel-aspect-ratio=1/1");
        filter.set_property_from_str("caps", &caps);
        if elements::factory_name(encoder) == "x264enc" {
            // Frames that it held back would have to be encoded in the two seconds after a signal.
            for (key, value) in
                [("pass", "qual"), ("speed-preset", "veryfast"), ("tune", "zerolatency")]
            {
                encoder.set_property_from_str(key, value);
            }
            encoder.set_property("vbv-buf-capacity", 0_u32);
        } else {
            set_if_present(encoder, "bitrate", BITS_PER_PIXEL * Size::new(width, height).area());
        }
        parser.src_pads().iter().for_each(give_durations);
        // A camera's file plays however it is cut off.
        muxer.set_property("fragment-duration", if is_live { 1000_u32 } else { 0 });
        muxer.set_property("trak-timescale", 1000_u32);
        sink.set_property("fd", file.as_raw_fd());
        sink.set_property("sync", false);
        let source = source.clone().downcast::<AppSrc>().expect("an appsrc");
        source.set_format(gst::Format::Time);
        source.set_max_bytes(WAITING_FRAMES * first.size() as u64);

        if file.metadata()?.is_file() {
            file.set_len(0)?;
        }
        let this = Self { pipeline: gst::Pipeline::new(), source, last: None };
        this.pipeline.add_many(&chain).map_err(io::Error::other)?;
        gst::Element::link_many(&chain).map_err(io::Error::other)?;
        this.pipeline.set_state(gst::State::Playing).map_err(io::Error::other)?;
        Ok(this)
    }

    fn is_full(&self) -> bool {
        self.source.current_level_bytes() >= self.source.max_bytes()
    }

    /// It waits on the bus, since an `appsrc` that blocks is not woken by an error.
    fn send(&self, buffer: &gst::Buffer, caps: &gst::Caps) -> io::Result<()> {
        let (step, mut waited) = (2 * gst::ClockTime::MSECOND, gst::ClockTime::ZERO);
        self.result(gst::ClockTime::ZERO).transpose()?;
        while self.is_full() {
            self.result(step).transpose()?;
            waited += step;
            if waited > TIMEOUT {
                return Err(io::ErrorKind::TimedOut.into());
            }
        }
        let sample = gst::Sample::builder().buffer(buffer).caps(caps).build();
        self.source.push_sample(&sample).map(drop).map_err(io::Error::other)
    }

    fn result(&self, patience: gst::ClockTime) -> Option<io::Result<()>> {
        let kinds = [gst::MessageType::Error, gst::MessageType::Eos];
        Some(match self.pipeline.bus()?.timed_pop_filtered(patience, &kinds)?.view() {
            gst::MessageView::Error(it) if it.error().matches(gst::ResourceError::NoSpaceLeft) => {
                Err(io::ErrorKind::StorageFull.into())
            }
            gst::MessageView::Error(message) => Err(io::Error::other(message.error())),
            _ => Ok(()),
        })
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.pipeline.set_state(gst::State::Null);
    }
}

/// A player drops a last frame that has no duration. Each is taken to last as long as the one before.
fn give_durations(pad: &gst::Pad) {
    let last = Mutex::new(None);
    pad.add_probe(gst::PadProbeType::BUFFER, move |_, probed| {
        if let Some(buffer) = probed.buffer_mut() {
            let before = std::mem::replace(&mut *last.lock(), buffer.pts());
            let duration = buffer.pts().zip(before).and_then(|(now, then)| now.checked_sub(then));
            buffer.make_mut().set_duration(duration.unwrap_or(FIRST_DURATION));
        }
        gst::PadProbeReturn::Ok
    });
}

/// The observation's frame with the overlay. 16-bit counts get the colours of their snapshots.
fn drawn(observation: &Observation) -> io::Result<Option<(gst::Buffer, VideoInfo)>> {
    let marks = Marks::of_frame(observation);
    Ok(match (&observation.frame, &observation.picture) {
        (Some(full), _) => Some(painted(VideoFormat::I420, full.format.size, |frame| {
            copy_as_limited(full, frame)?;
            marks.draw_on_frame(frame, Orientation::Upright);
            Ok(())
        })?),
        (None, Some(picture)) => {
            let rgb = marks.drawn_on(picture);
            Some(painted(VideoFormat::Rgb, rgb.size, |frame| {
                let rows = rgb.data.as_flattened().chunks(3 * rgb.size.width as usize);
                let stride = frame.plane_stride()[0] as usize;
                let [plane, ..] = frame.planes_data_mut();
                plane
                    .chunks_mut(stride)
                    .zip(rows)
                    .for_each(|(to, from)| to[..from.len()].copy_from_slice(from));
                Ok(())
            })?)
        }
        (None, None) => None,
    })
}

fn painted(
    format: VideoFormat,
    size: Size,
    paint: impl FnOnce(&mut VideoFrameRef<&mut gst::BufferRef>) -> io::Result<()>,
) -> io::Result<(gst::Buffer, VideoInfo)> {
    let info =
        VideoInfo::builder(format, size.width, size.height).build().map_err(io::Error::other)?;
    let mut buffer = gst::Buffer::from_mut_slice(vec![128; info.size()]);
    let frame = VideoFrameRef::from_buffer_ref_writable(buffer.make_mut(), &info);
    paint(&mut frame.map_err(io::Error::other)?)?;
    Ok((buffer, info))
}

/// The engine's frames have the full range, which many players get wrong.
fn copy_as_limited(
    full: &FullFrame,
    frame: &mut VideoFrameRef<&mut gst::BufferRef>,
) -> io::Result<()> {
    let (bytes, strides) = (full.bytes().map_err(io::Error::other)?, frame.plane_stride().to_vec());
    let planes = full.format.planes().zip(frame.planes_data_mut()).zip(strides);
    for ((((start, size), plane), stride), span) in planes.zip([219_u16, 224, 224]) {
        let rows = bytes[start..][..size.area()].chunks(size.width as usize);
        for (to, from) in plane.chunks_mut(stride as usize).zip(rows) {
            for (to, &from) in to.iter_mut().zip(from) {
                *to = 16 + ((u16::from(from) * span + 127) / 255) as u8;
            }
        }
    }
    Ok(())
}
