//! Turns a pad's buffers into one camera's frames.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use gstreamer as gst;
use gstreamer::prelude::*;

use super::reader::Reader;
use super::{Cuda, Setup, Upstream};
use crate::analyzer::engine::plan;
use crate::analyzer::events::Origin;
use crate::analyzer::settings::CameraSettings;
use crate::analyzer::{Analyzer, CameraId, Frame, FrameSender, WhenFull};
use crate::capture::{DecodeError, FrameDecimator, Tick, Timeline, elements};
use crate::model::error::Error;
use crate::model::measurement::{Stamp, Totals};
use crate::model::record::{EndReason, Looks, Record, Summary};
use crate::node::memory;

/// A camera whose frames come from a sink pad. It is for that pad's streaming thread, which should
/// wait for each frame's report before it pushes the next. Dropping it closes the camera.
pub struct Feed {
    upstream: Upstream,
    sender: FrameSender,
    settings: Arc<CameraSettings>,
    cuda: Option<Cuda>,
    reader: Option<Reader>,
    /// The analysis of these frames under these settings is known to fit in memory.
    fits: bool,
    fps: Option<f64>,
    decimator: FrameDecimator,
    timeline: Timeline,
    /// The position of a recording's first frame.
    first_position: Option<Duration>,
    /// How far after that the timeline began, once it has.
    offset: Option<Duration>,
    buffers: u64,
    analysed: u64,
    /// The part of the sender's totals that belongs to earlier names.
    earlier: Totals,
    /// That of the last buffer's segment.
    seqnum: Option<gst::Seqnum>,
}

impl Feed {
    /// Adds the camera to `analyzer`, which counts in `cuda`.
    pub fn open(
        analyzer: &mut Analyzer,
        cuda: Option<Cuda>,
        setup: &Setup,
        upstream: Upstream,
    ) -> Self {
        let settings = setup.settings(&upstream.default_name());
        let origin = Origin {
            file: upstream.file_label(),
            recording: upstream.recording,
            ..Origin::default()
        };
        analyzer.utc_offset = Some(|time| {
            jiff::tz::TimeZone::system().to_offset(time.try_into().unwrap_or_default()).seconds()
        });
        let sender = analyzer.add(settings.clone(), None, origin);
        sender.hurry();
        Self {
            upstream,
            sender,
            settings,
            cuda,
            reader: None,
            fits: false,
            fps: setup.fps,
            decimator: FrameDecimator::new(setup.fps),
            timeline: Timeline::default(),
            first_position: None,
            offset: None,
            buffers: 0,
            analysed: 0,
            earlier: Totals::default(),
            seqnum: None,
        }
    }

    /// The camera's number in each report.
    pub fn id(&self) -> CameraId {
        self.sender.id()
    }

    /// Where its frames come from.
    pub fn upstream(&self) -> &Upstream {
        &self.upstream
    }

    /// From the next frame on. The events of rules that have changed end. If the camera has another
    /// name, the old one is [ended](Self::end), and the result is true.
    pub fn set_setup(&mut self, setup: &Setup) -> bool {
        let settings = setup.settings(&self.upstream.default_name());
        let is_renamed = settings.name != self.settings.name;
        if is_renamed {
            self.end(EndReason::Reconfigured);
            (self.analysed, self.earlier) = (0, self.sender.totals());
        }
        if std::mem::replace(&mut self.fps, setup.fps) != setup.fps {
            self.decimator = FrameDecimator::new(self.fps);
        }
        self.sender.reconfigure(settings.clone());
        (self.settings, self.fits) = (settings, false);
        is_renamed
    }

    /// Gives the frame's number in its report, or `None` if `fps` skips it. The analyzer has let go
    /// of `buffer` when that report comes.
    ///
    /// # Errors
    ///
    /// If the frame cannot be read, or the analyzer has failed.
    pub fn push(&mut self, buffer: &gst::Buffer) -> Result<Option<u64>, Error> {
        let caps = self
            .upstream
            .pad
            .current_caps()
            .ok_or_else(|| Error::failed("a buffer has no caps"))?;
        let stamp = self.stamp(buffer, &caps);
        if !self.decimator.keeps(stamp.pts) {
            return Ok(None);
        }
        let name = &self.settings.name;
        let unreadable = |cause: DecodeError| Error::failed(format!("camera {name}: {cause}"));
        self.reader.take_if(|it| it.caps.as_ptr() != caps.as_ptr() && it.caps != caps);
        let reader = match &mut self.reader {
            Some(reader) => reader,
            none => {
                let coding = self.upstream.coding(&caps);
                self.fits = false;
                none.insert(Reader::new(caps, coding, self.cuda.as_ref()).map_err(unreadable)?)
            }
        };
        let (format, pixels) = reader.read(buffer, &self.upstream.pad).map_err(unreadable)?;
        // The analyzer's own limit would fail every camera that shares it.
        if !self.fits {
            plan::memory::check(
                plan::memory::needed(&self.settings, format.size()),
                memory::available(1),
            )
            .map_err(|cause| unreadable(cause.to_string().into()))?;
            self.fits = true;
        }
        let when_full = if stamp.live { WhenFull::DropOldest } else { WhenFull::Wait };
        let pushed = self.sender.push(Frame::stamped(stamp, format, pixels)?, when_full);
        pushed.map_err(|closed| Error::failed(closed.to_string()))?;
        self.analysed += 1;
        Ok(Some(stamp.frame))
    }

    fn stamp(&mut self, buffer: &gst::Buffer, caps: &gst::Caps) -> Stamp {
        let (live, arrived) = (self.upstream.is_live(), Instant::now());
        let segment = self.upstream.pad.sticky_event::<gst::event::Segment>(0);
        let seqnum = segment.as_ref().map(|event| event.seqnum());
        let has_new_segment = std::mem::replace(&mut self.seqnum, seqnum) != seqnum;
        let segment = segment.as_ref().and_then(|it| it.segment().downcast_ref::<gst::ClockTime>());
        // A recording's rules run on its own time, at whatever speed it is played.
        let timestamp = buffer.pts().or(buffer.dts()).and_then(|time| match segment {
            Some(segment) if live => segment.to_running_time(time),
            Some(segment) => segment.to_stream_time(time),
            None => Some(time),
        });
        let timestamp = timestamp.map(Duration::from);
        let (rate, position) = (elements::rate_of(caps), timestamp.unwrap_or_default());
        let first = *self.first_position.get_or_insert(position);
        let tick = Tick { timestamp, rate, skipped: 0, arrived: live.then_some(arrived) };
        let mut place = self.timeline.place(tick);
        if place.jumped && has_new_segment && !live {
            // A seek without a flush, as in a loop.
            self.flush();
            place = self.timeline.place(tick);
        } else if place.jumped {
            self.sender.end_run(EndReason::StreamChanged);
        }
        let offset = *self.offset.get_or_insert(position.saturating_sub(first));
        self.buffers += 1;
        let (frame, pts) = (self.buffers - 1, place.pts + offset);
        Stamp { frame, pts, live, time: live.then(SystemTime::now), arrived }
    }

    /// After a flush. Open events end, and a recording's `pts` follows its new position.
    pub fn flush(&mut self) {
        self.sender.end_run(EndReason::StreamChanged);
        if self.upstream.is_live() {
            self.timeline.interrupt();
        } else {
            (self.timeline, self.offset) = (Timeline::default(), None);
            self.decimator = FrameDecimator::new(self.fps);
        }
    }

    /// Ends the open events. Their reports are followed by one with the camera's summary. More
    /// frames may be pushed, as after a seek.
    pub fn end(&self, reason: EndReason) {
        self.sender.end_run(reason);
        let (now, then) = (self.sender.totals(), self.earlier);
        let dropped = now.dropped - then.dropped;
        let looks = Looks {
            done: now.looks.done - then.looks.done,
            skipped: now.looks.skipped - then.looks.skipped,
            inferences: now.looks.inferences - then.looks.inferences,
        };
        self.sender.report(Record::Summary(Summary {
            camera: self.settings.name.clone(),
            time: self.upstream.is_live().then(SystemTime::now),
            file: self.upstream.file_label(),
            frames: self.analysed - dropped,
            dropped,
            looks: self.settings.needs_model().then_some(looks),
            backend: if self.cuda.is_some() { "cuda" } else { "cpu" }.into(),
        }));
    }
}
