//! Packs encoded frames into a fragmented MP4 file, which plays however it is cut off.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use gstreamer as gst;
use gstreamer::prelude::*;

use super::NoClip;
use super::dts::Times;
use super::orientation::Matrix;
use crate::capture::elements;
use crate::model::geometry::Size;

const FRAGMENT_MILLISECONDS: u32 = 1000;
/// Media time is in milliseconds.
const TIMESCALE: u32 = 1000;
/// How long the muxer gets to write the end of a file.
const TIMEOUT: gst::ClockTime = gst::ClockTime::from_seconds(30);

/// The frames of a clip, and the elements that pack them.
pub struct Format {
    caps: gst::Caps,
    elements: &'static [&'static str],
    matrix: Option<Matrix>,
}

impl Format {
    pub fn of(mut caps: gst::Caps, size: Size, matrix: Option<Matrix>) -> Result<Self, NoClip> {
        let version = caps.structure(0).and_then(|fields| fields.get::<i32>("mpegversion").ok());
        let elements: &[&str] = match elements::media_type(&caps) {
            "video/x-h264" => &["h264parse", "mp4mux"],
            "video/x-h265" => &["h265parse", "mp4mux"],
            "video/mpeg" if version == Some(4) => &["mpeg4videoparse", "mp4mux"],
            // The same boxes, under QuickTime's brand. mp4mux takes no JPEG.
            "image/jpeg" => &["qtmux"],
            _ => return Err(NoClip::Codec(elements::codec_name(&caps))),
        };
        // JPEG from a web server comes without them.
        if elements.len() == 1 && elements::size_of(&caps).is_none() {
            caps.make_mut().set("width", size.width as i32);
            caps.make_mut().set("height", size.height as i32);
        }
        if elements::rate_of(&caps).is_none() {
            caps.make_mut().set("framerate", gst::Fraction::new(0, 1));
        }
        Ok(Self { caps, elements, matrix })
    }
}

pub struct Muxer<'a> {
    pipeline: gst::Pipeline,
    input: gst::Pad,
    /// The pipeline writes to its descriptor.
    _file: &'a File,
}

impl<'a> Muxer<'a> {
    pub fn start(format: &Format, file: &'a File) -> io::Result<Self> {
        let names = format.elements.iter().chain(&["fdsink"]);
        let chain: Result<Vec<_>, _> = names.map(|name| elements::make(name)).collect();
        let chain = chain.map_err(|fault| io::Error::other(fault.detail))?;
        let [.., muxer, sink] = &chain[..] else { unreachable!("a format has a muxer") };
        muxer.set_property("fragment-duration", FRAGMENT_MILLISECONDS);
        muxer.set_property("trak-timescale", TIMESCALE);
        sink.set_property("fd", file.as_raw_fd());
        sink.set_property("sync", false);
        sink.set_property("async", false);
        if let Some((matrix, pad)) = format.matrix.zip(sink.static_pad("sink")) {
            pad.add_probe(gst::PadProbeType::BUFFER, move |_, probed| {
                probed.buffer_mut().map(|buffer| turn_header(buffer, matrix));
                gst::PadProbeReturn::Ok
            });
        }

        let input = gst::Pad::builder(gst::PadDirection::Src).query_function(answer).build();
        let this = Self { pipeline: gst::Pipeline::new(), input, _file: file };
        this.pipeline.add_many(&chain).map_err(io::Error::other)?;
        gst::Element::link_many(&chain).map_err(io::Error::other)?;
        let first = chain[0].static_pad("sink").or_else(|| muxer.request_pad_simple("video_%u"));
        this.input
            .link(&first.ok_or(io::Error::other("the muxer takes no video"))?)
            .map_err(io::Error::other)?;
        this.pipeline.set_state(gst::State::Playing).map_err(|_| this.failure())?;
        this.input.set_active(true).map_err(io::Error::other)?;
        this.input.push_event(gst::event::StreamStart::new("clip"));
        this.input.push_event(gst::event::Caps::new(&format.caps));
        let segment = gst::FormattedSegment::<gst::ClockTime>::new();
        this.input.push_event(gst::event::Segment::new(&segment));
        Ok(this)
    }

    /// Blocks while the disk does.
    pub fn write(&self, mut buffer: gst::Buffer, times: Times) -> io::Result<()> {
        let frame = buffer.make_mut();
        frame.set_pts(gst::ClockTime::try_from(times.shown).ok());
        frame.set_dts(gst::ClockTime::try_from(times.decoded).ok());
        frame.set_duration(gst::ClockTime::try_from(times.lasts).ok());
        frame.unset_flags(gst::BufferFlags::DISCONT);
        self.input.push(buffer).map(drop).map_err(|_| self.failure())
    }

    pub fn finish(self) -> io::Result<()> {
        self.input.push_event(gst::event::Eos::new());
        match self.result(TIMEOUT) {
            Some(result) => result,
            None => Err(io::Error::other("the disk does not answer")),
        }
    }

    fn failure(&self) -> io::Error {
        let cause = self.result(gst::ClockTime::SECOND).and_then(Result::err);
        cause.unwrap_or_else(|| io::Error::other("the muxer refuses the camera's frames"))
    }

    fn result(&self, patience: gst::ClockTime) -> Option<io::Result<()>> {
        let kinds = [gst::MessageType::Error, gst::MessageType::Eos];
        Some(match self.pipeline.bus()?.timed_pop_filtered(patience, &kinds)?.view() {
            gst::MessageView::Error(message) => Err(io::Error::other(message.error())),
            _ => Ok(()),
        })
    }
}

/// The muxer sends the `moov` box as one buffer, at the start and again at the end.
fn turn_header(buffer: &mut gst::Buffer, matrix: Matrix) -> Option<()> {
    let mut header = [0; 8];
    buffer.copy_to_slice(0, &mut header).ok()?;
    let [a, b, c, d, kind @ ..] = header;
    if kind != *b"moov" || u32::from_be_bytes([a, b, c, d]) as usize != buffer.size() {
        return None;
    }
    matrix.write(&mut buffer.make_mut().map_writable().ok()?)
}

/// The muxer asks again for every frame until it hears that its input is not live.
fn answer(pad: &gst::Pad, parent: Option<&gst::Object>, query: &mut gst::QueryRef) -> bool {
    match query.view_mut() {
        gst::QueryViewMut::Latency(latency) => {
            latency.set(false, gst::ClockTime::ZERO, gst::ClockTime::NONE);
            true
        }
        _ => gst::Pad::query_default(pad, parent, query),
    }
}

impl Drop for Muxer<'_> {
    fn drop(&mut self) {
        let _ = self.pipeline.set_state(gst::State::Null);
    }
}
