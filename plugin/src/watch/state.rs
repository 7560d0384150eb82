//! The element from PAUSED on: its camera in the engine, and what its reports have said.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use crossbeam::channel::{self, Receiver, select_biased};
use gstreamer as gst;
use gstreamer::prelude::*;
use tilewatch::Record;
use tilewatch::analyzer::Report;
use tilewatch::element::{Feed, Overlay, Setup, Upstream};
use tilewatch::record::{EndReason, EventState};

use super::records::{self, Location};
use crate::engine::Engine;

/// How long a state change waits for the last records.
const LAST_RECORDS: Duration = Duration::from_secs(10);

pub struct State {
    /// From the first buffer on, when the source is known. It goes before the engine.
    camera: Option<Camera>,
    engine: Arc<Engine>,
    setup: Box<Setup>,
    location: Option<Arc<Location>>,
    /// Gets a message when the streaming thread must stop waiting.
    interrupt: Receiver<()>,
    /// The ids of the events that have started and not ended.
    open: HashSet<String>,
    /// That of the last frame that was analysed.
    overlay: Option<Overlay>,
}

struct Camera {
    feed: Feed,
    reports: Receiver<Report>,
    /// One has started since the last buffer.
    has_new_stream: bool,
    /// No buffer has come since its summary was asked for.
    has_ended: bool,
    /// Those that were asked for, and have not come.
    summaries: usize,
}

pub struct Found {
    pub overlay: Option<Overlay>,
    pub has_event: bool,
}

pub enum Halt {
    Flushing,
    Failed(gst::ErrorMessage),
}

impl From<gst::ErrorMessage> for Halt {
    fn from(error: gst::ErrorMessage) -> Self {
        Self::Failed(error)
    }
}

impl State {
    pub fn new(
        engine: Arc<Engine>,
        setup: Box<Setup>,
        location: Option<Arc<Location>>,
        interrupt: Receiver<()>,
    ) -> Self {
        Self {
            camera: None,
            engine,
            setup,
            location,
            interrupt,
            open: HashSet::new(),
            overlay: None,
        }
    }

    pub fn set_setup(&mut self, setup: Box<Setup>) {
        if let Some(camera) = &mut self.camera {
            camera.summaries += usize::from(camera.feed.set_setup(&setup));
        }
        self.setup = setup;
    }

    pub fn start_stream(&mut self) {
        self.camera.iter_mut().for_each(|camera| camera.has_new_stream = true);
    }

    /// Waits for the frame's report, and gives out its records. A frame that `fps` skips is taken
    /// to be like the one before.
    pub fn analyse(
        &mut self,
        buffer: &gst::Buffer,
        pad: &gst::Pad,
        element: &gst::Element,
    ) -> Result<Found, Halt> {
        // As in a playlist, each file is a camera of its own.
        if let Some(camera) = &mut self.camera
            && std::mem::take(&mut camera.has_new_stream)
            && camera.feed.upstream().file() != Upstream::of(pad).file()
        {
            self.end(EndReason::EndOfStream, element).inspect_err(|_| self.start_stream())?;
            self.camera = None;
        }
        let camera = match &mut self.camera {
            Some(camera) => camera,
            none => {
                let upstream = Upstream::of(pad);
                self.location.iter().try_for_each(|location| location.begin(&upstream))?;
                let (feed, reports) = self.engine.open(&self.setup, upstream);
                none.insert(Camera {
                    feed,
                    reports,
                    has_new_stream: false,
                    has_ended: false,
                    summaries: 0,
                })
            }
        };
        camera.has_ended = false;
        let mut has_started = false;
        if let Some(frame) = camera.feed.push(buffer).map_err(|cause| self.failed(&cause))? {
            let report = self.wait(element, None, |_, report| report.frame() == Some(frame))?;
            // A crossing starts and ends in one frame.
            let is_start =
                |it: &Record| matches!(it, Record::Event(it) if it.state == EventState::Start);
            has_started = report.records.iter().any(is_start);
            self.overlay = Overlay::of(&report);
        }
        Ok(Found { overlay: self.overlay.clone(), has_event: has_started || !self.open.is_empty() })
    }

    pub fn flush(&mut self) {
        self.camera.iter_mut().for_each(|camera| camera.feed.flush());
        self.forget_boxes();
    }

    /// The frames that `fps` skips next are unlike the last one that was analysed.
    pub fn forget_boxes(&mut self) {
        self.overlay = None;
    }

    /// Ends the open events, and gives the summary.
    pub fn end(&mut self, reason: EndReason, element: &gst::Element) -> Result<(), Halt> {
        let Some(camera) = &mut self.camera else { return Ok(()) };
        if !std::mem::replace(&mut camera.has_ended, true) {
            camera.feed.end(reason);
            camera.summaries += 1;
        }
        if camera.summaries > 0 {
            let limit = (reason == EndReason::Shutdown).then_some(LAST_RECORDS);
            self.wait(element, limit, |camera, _| camera.summaries == 0)?;
        }
        Ok(())
    }

    /// Gives out the records of every report, up to the one that `is_last`.
    fn wait(
        &mut self,
        element: &gst::Element,
        limit: Option<Duration>,
        is_last: impl Fn(&Camera, &Report) -> bool,
    ) -> Result<Report, Halt> {
        let deadline = limit.map_or_else(channel::never, channel::after);
        loop {
            let camera = self.camera.as_mut().expect("only a camera has reports");
            let report = select_biased! {
                recv(camera.reports) -> report => report.ok(),
                recv(self.interrupt) -> _ => return Err(Halt::Flushing),
                recv(deadline) -> _ => None,
            };
            let Some(report) = report else { return Err(self.failed(&"the analysis has stopped")) };
            for record in &report.records {
                match record {
                    Record::Event(it) if it.state == EventState::Start => {
                        _ = self.open.insert(it.id.clone())
                    }
                    Record::Event(it) => _ = self.open.remove(&it.id),
                    Record::Summary(_) => camera.summaries -= 1,
                    _ => {}
                }
                let json = serde_json::to_string(record).expect("a record is plain data");
                // The line is there by the time that the program hears of it.
                self.location.iter().try_for_each(|location| location.write(&json))?;
                let message = gst::message::Element::builder(records::structure(record, &json));
                let _ = element.post_message(message.src(element).build());
            }
            if is_last(camera, &report) {
                return Ok(report);
            }
        }
    }

    fn failed(&self, cause: &dyn std::fmt::Display) -> Halt {
        let cause = self.engine.failure().map_or_else(|| cause.to_string(), |it| it.to_string());
        gst::error_msg!(gst::StreamError::Failed, ("{cause}")).into()
    }
}
