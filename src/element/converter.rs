//! Runs one of GStreamer's converters outside any pipeline, for frames that only it can read.

use std::sync::Arc;

use gstreamer as gst;
use gstreamer::prelude::*;
use parking_lot::Mutex;

use crate::capture::{DecodeError, elements};

pub struct Converter {
    element: gst::Element,
    input: gst::Pad,
    output: gst::Pad,
    converted: Arc<Mutex<Option<gst::Buffer>>>,
}

impl Converter {
    /// It makes frames of the pixel `format` in system memory.
    pub fn new(name: &str, from: &gst::Caps, format: &str) -> Result<Self, DecodeError> {
        let element = elements::make(name).map_err(|fault| fault.detail)?;
        let to = gst::Caps::builder("video/x-raw").field("format", format).build();
        let template =
            gst::PadTemplate::new("sink", gst::PadDirection::Sink, gst::PadPresence::Always, &to);
        let converted = Arc::<Mutex<_>>::default();
        let result = converted.clone();
        let output = gst::Pad::builder_from_template(&template.map_err(|it| it.to_string())?)
            .event_function(|_, _, _| true)
            .chain_function(move |_, _, buffer| {
                *result.lock() = Some(buffer);
                Ok(gst::FlowSuccess::Ok)
            });
        let input = gst::Pad::new(gst::PadDirection::Src);
        let this = Self { element, input, output: output.build(), converted };
        this.start(from).ok_or_else(|| format!("{name} does not start"))?;
        Ok(this)
    }

    fn start(&self, caps: &gst::Caps) -> Option<()> {
        self.input.link(&self.element.static_pad("sink")?).ok()?;
        self.element.static_pad("src")?.link(&self.output).ok()?;
        self.output.set_active(true).ok()?;
        self.element.set_state(gst::State::Playing).ok()?;
        self.input.set_active(true).ok()?;
        self.input.push_event(gst::event::StreamStart::new("frames"));
        self.input.push_event(gst::event::Caps::new(caps));
        let segment = gst::FormattedSegment::<gst::ClockTime>::new();
        self.input.push_event(gst::event::Segment::new(&segment));
        Some(())
    }

    /// The work is done on this thread, and `buffer` is only read.
    pub fn convert(&self, buffer: gst::Buffer) -> Result<(gst::Buffer, gst::Caps), DecodeError> {
        let converted = self.input.push(buffer).ok().and_then(|_| self.converted.lock().take());
        converted.zip(self.output.current_caps()).ok_or_else(|| {
            format!("{} cannot convert these frames", elements::factory_name(&self.element)).into()
        })
    }
}

impl Drop for Converter {
    fn drop(&mut self) {
        let _ = self.element.set_state(gst::State::Null);
    }
}
