//! `decode = "on_change"`: while a camera is quiet, only its keyframes reach the decoder.
//!
//! The frames since the last keyframe, its *group*, are kept. The next keyframe is decoded ahead of
//! them and compared with the background. If it differs, or the kept frames grow, they are decoded
//! after all. Every step waits for its answer, so a file gives the same frames each time.

use std::sync::Arc;
use std::time::{Duration, Instant};

use gstreamer as gst;
use gstreamer::prelude::*;
use gstreamer_video::StillFrameEvent;
use parking_lot::Mutex;

use super::context::{PadBuffer, StreamContext};
use super::probes;
use super::replay::{Keyframe, Repeated};
use crate::analyzer::engine::{Activity, FrameSender};
use crate::capture::camera::opening::Opening;
use crate::capture::camera::sizes::Content;
use crate::capture::decode::parameter_sets::is_clean_start;
use crate::capture::elements;

/// The most that is kept of one group. With more, the rest of it is decoded as it comes.
const MOST_BYTES: usize = 16 << 20;
const MOST_FRAMES: usize = 900;
/// Keyframes further apart than this could miss a whole visit, unless sizes show it. It is a
/// little more than four seconds, which many cameras have.
const FAR_APART: Duration = Duration::from_millis(4_300);
/// After a sign of change, decoding goes on until the analysis has had time to see it too.
const LEAST_AWAKE: Duration = Duration::from_millis(600);
/// A step back in the timestamps beyond this is no B-frame, and one ahead beyond the second is a cut.
const JUMPS: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(10)];
const USUAL_RATE: f64 = 25.0;
/// How long a decoder that holds nothing back may take for a frame.
const PROMPT: Duration = Duration::from_millis(500);
/// After this many useless keyframes in a row, the user is told.
const PATIENCE: u32 = 3;

type Flow = Result<(), gst::FlowError>;

pub struct OnChange {
    context: Arc<StreamContext>,
    sender: FrameSender,
    /// The decoder's input.
    input: gst::Pad,
    /// It gives each frame as soon as it has it, on a thread of its own, and needs no draining.
    is_prompt: bool,
    /// Empty if the present group cannot be decoded again.
    group: Vec<Kept>,
    bytes: usize,
    /// While resting: how many frames of the group have been decoded.
    resting: Option<usize>,
    /// The decoder still has all that the next of the kept frames builds on.
    can_resume: bool,
    /// The stream's time, which never goes back, and the timestamp that it stands for.
    now: Duration,
    latest: Option<Duration>,
    group_began: Option<Duration>,
    /// The length of the last whole group.
    interval: Duration,
    awake_until: Duration,
    /// Keyframes in a row that were no whole pictures, and that the decoder did not give.
    partial_keyframes: u32,
    lost_keyframes: u32,
}

#[derive(Clone)]
struct Kept {
    buffer: gst::Buffer,
    /// If it is a camera's.
    arrived: Option<Instant>,
}

/// Takes the place of the gate. `output` is linked to the decoder's `input`.
pub fn install(
    output: &gst::Pad,
    input: &gst::Pad,
    is_prompt: bool,
    sender: FrameSender,
    context: &Arc<StreamContext>,
) {
    let on_change = Arc::new(Mutex::new(OnChange {
        context: context.clone(),
        sender,
        input: input.clone(),
        is_prompt,
        group: Vec::new(),
        bytes: 0,
        resting: None,
        can_resume: true,
        now: Duration::ZERO,
        latest: None,
        group_began: None,
        interval: Duration::ZERO,
        awake_until: Duration::ZERO,
        partial_keyframes: 0,
        lost_keyframes: 0,
    }));
    context.state().on_change = Arc::downgrade(&on_change);
    let kinds = gst::PadProbeType::BUFFER | gst::PadProbeType::EVENT_DOWNSTREAM;
    output.add_probe(kinds, move |pad, info| {
        if let Some(event) = info.event() {
            // A failure shows again with the next frame, or on the bus.
            let _ = match event.type_() {
                gst::EventType::Eos => on_change.lock().end_group(),
                gst::EventType::Caps | gst::EventType::Segment => on_change.lock().forget_group(),
                _ => Ok(()),
            };
            return gst::PadProbeReturn::Ok;
        }
        let Some(frame) = probes::passing(pad, info) else { return gst::PadProbeReturn::Ok };
        info.flow_res = on_change.lock().take(frame).map(|()| gst::FlowSuccess::Ok);
        gst::PadProbeReturn::Handled
    });
}

impl OnChange {
    fn take(&mut self, frame: PadBuffer) -> Flow {
        self.advance(&frame);
        let (mut buffer, caps) = (frame.buffer.clone(), frame.caps.clone());
        if !self.context.encoded(frame) {
            return self.end_group();
        }
        let mut state = self.context.state();
        state.replay.is_timeless |= buffer.pts().is_none();
        state.replay.unnumbered += 1;
        let arrived = state.source_kind.is_camera().then(|| Instant::now() - state.waited);
        drop(state);
        if arrived.is_some() {
            // The buffer may be one of the few that a device or an encoder has.
            buffer = buffer.copy_deep().map_err(|_| gst::FlowError::Error)?;
        }
        match buffer.flags().contains(gst::BufferFlags::DELTA_UNIT) {
            true => self.delta(Kept { buffer, arrived }),
            false => {
                let is_clean = buffer.map_readable().is_ok_and(|it| is_clean_start(&caps, &it));
                self.keyframe(Kept { buffer, arrived }, is_clean)
            }
        }
    }

    fn advance(&mut self, frame: &PadBuffer) {
        let period = 1.0 / elements::rate_of(&frame.caps).unwrap_or(USUAL_RATE);
        let step = match self.latest.zip(frame.running_time) {
            Some((latest, time)) if time <= latest && time + JUMPS[0] > latest => return,
            Some((latest, time)) if time > latest && time < latest + JUMPS[1] => time - latest,
            _ => Duration::from_secs_f64(period),
        };
        (self.now, self.latest) = (self.now + step, frame.running_time);
    }

    fn delta(&mut self, frame: Kept) -> Flow {
        let offset = self.now - self.group_began.unwrap_or(self.now);
        let has_grown = self.context.camera.sizes.lock().add(offset, frame.buffer.size());
        let is_full =
            self.group.len() >= MOST_FRAMES || self.bytes + frame.buffer.size() > MOST_BYTES;
        if has_grown {
            self.wake("its frames have grown")?;
        } else if self.sender.wants_every_frame() {
            self.wake("somebody is watching")?;
        } else if self.resting.is_some() && self.is_too_far(offset) {
            self.wake("its next keyframe is late")?;
        }
        if is_full {
            self.say(format!(
                "it keeps at most {} MiB or {MOST_FRAMES} frames from one keyframe to the next; \
                 shorten the keyframe interval in the camera's settings",
                MOST_BYTES >> 20
            ));
            self.forget_group()?;
        }
        if self.resting.is_none() && self.may_rest(&frame, offset) {
            log::debug!("{}: resting at {:.3} s", self.context.camera.label(), self.seconds());
            (self.resting, self.can_resume) = (Some(self.group.len()), true);
        }
        if self.resting.is_none() {
            self.feed(&frame)?;
        }
        if !self.group.is_empty() {
            self.bytes += frame.buffer.size();
            self.group.push(frame);
        }
        Ok(())
    }

    fn may_rest(&mut self, next: &Kept, offset: Duration) -> bool {
        let camera = &self.context.camera;
        // B-frames that are shown before a decoded frame would leave a hole.
        let is_boundary = || {
            next.buffer
                .pts()
                .is_none_or(|pts| self.group.iter().all(|it| it.buffer.pts() <= Some(pts)))
        };
        let is_possible = !self.group.is_empty()
            && self.now >= self.awake_until
            && self.lost_keyframes < PATIENCE
            && camera.sizes.lock().is_ready()
            && *camera.opening.lock() == Opening::Over
            && is_boundary();
        if !is_possible || self.is_too_far(offset) {
            return false;
        }
        let Some(activity) = self.activity() else { return false };
        let remaining = activity.demanding_rule.map_or(activity.remaining, |_| FAR_APART);
        self.awake_until = self.now + remaining;
        remaining.is_zero()
    }

    fn is_too_far(&self, offset: Duration) -> bool {
        let is_too_far = self.interval.max(offset) > FAR_APART
            && !self.context.camera.sizes.lock().are_trusted();
        if is_too_far {
            self.say(
                "its keyframes are more than 4 s apart, and motion does not show in the sizes of \
                 the frames between; shorten the keyframe interval in the camera's settings, or \
                 choose a variable bit rate",
            );
        }
        is_too_far
    }

    fn keyframe(&mut self, frame: Kept, is_clean: bool) -> Flow {
        let camera = self.context.camera.clone();
        let is_whole = is_clean && camera.sizes.lock().is_whole_picture(frame.buffer.size());
        let length = self.group_began.replace(self.now).map(|began| self.now - began);
        self.interval = length.unwrap_or(self.interval);
        let was_resting = self.resting.is_some();
        let is_quiet = was_resting && is_whole && self.look_ahead(&frame)?;
        if was_resting && !is_quiet {
            self.wake("a keyframe differs")?;
        }
        let content = match length
            .filter(|_| !is_quiet)
            .and_then(|it| self.activity().zip(Some(it)))
        {
            _ if is_quiet => Content::Quiet,
            Some((activity, length)) if activity.still <= length => Content::Motion,
            Some((activity, length)) if activity.calm > length && !was_resting => Content::Quiet,
            _ => Content::Unclear,
        };
        let mut sizes = camera.sizes.lock();
        sizes.end_group(content);
        sizes.begin_group(frame.buffer.size());
        drop(sizes);

        self.partial_keyframes = if is_whole {
            0
        } else {
            self.partial_keyframes + u32::from(content == Content::Quiet)
        };
        if self.partial_keyframes >= PATIENCE {
            self.say(
                "decoding cannot begin at its keyframes, as with intra refresh or H.264's open \
                 groups, or they are hardly larger than its other frames",
            );
        }
        self.resting = is_quiet.then_some(1);
        if !is_quiet {
            self.feed(&frame)?;
        }
        self.bytes = frame.buffer.size();
        self.group.clear();
        self.group.extend(is_whole.then_some(frame));
        Ok(())
    }

    /// Decodes `frame` before the kept frames. If it shows nothing new, it is analysed in their
    /// place, and the result is true.
    fn look_ahead(&mut self, frame: &Kept) -> Result<bool, gst::FlowError> {
        self.drain();
        self.context.state().replay.look_ahead();
        self.can_resume = true;
        self.feed(frame)?;
        self.drain();
        let keyframe = self.context.state().replay.take_keyframe(frame.buffer.pts());
        self.lost_keyframes = if keyframe.is_some() { 0 } else { self.lost_keyframes + 1 };
        if self.lost_keyframes == PATIENCE {
            self.say("its decoder gives no picture for a keyframe by itself");
        }
        let is_same = |keyframe: &Keyframe| !self.context.differs(keyframe);
        let Some(keyframe) = keyframe.filter(is_same) else {
            self.can_resume = false;
            return Ok(false);
        };
        self.context.deliver_ahead(keyframe);
        Ok(true)
    }

    /// Returns once the decoder has given all that it holds.
    fn drain(&mut self) {
        if self.context.state().replay.is_busy() && !self.is_prompt {
            self.input.send_event(StillFrameEvent::builder(true).build());
            self.can_resume = false;
            self.context.state().replay.held = 0;
        }
        self.context.wait_for_decoder(PROMPT);
    }

    /// Decodes the kept frames, and then those that come.
    fn wake(&mut self, cause: &str) -> Flow {
        self.awake_until = self.awake_until.max(self.now + LEAST_AWAKE);
        let Some(decoded) = self.resting.take() else { return Ok(()) };
        let label = self.context.camera.label();
        log::debug!("{label}: waking at {:.3} s, since {cause}", self.seconds());
        let last = self.group[..decoded].iter().map(|it| it.buffer.pts()).max().flatten();
        let is_timed = self.group.iter().all(|it| it.buffer.pts().is_some());
        let repeated = last.filter(|_| is_timed).map_or(Repeated::First(decoded), Repeated::UpTo);
        if !self.can_resume {
            self.rewind();
        }
        let repeated = (!self.can_resume).then_some(repeated);
        self.context.state().replay.catch_up(repeated, Instant::now());

        // In an open group, those shown before the keyframe build on the group before.
        let first = self.group[0].buffer.pts();
        let is_leading = |it: &Kept| is_timed && it.buffer.pts() < first;
        let leading = self.group[decoded..].iter().filter(|it| is_leading(it)).count();
        self.context.skip_before(first, leading as u64);
        let frames = &self.group[if self.can_resume { decoded } else { 0 }..];
        frames.iter().filter(|it| !is_leading(it)).try_for_each(|it| self.feed(it))
    }

    /// Readies the decoder for timestamps that it has already passed.
    fn rewind(&self) {
        if !self.is_prompt {
            self.input.send_event(StillFrameEvent::builder(true).build());
        }
        if let Some(event) = self.input.sticky_event::<gst::event::Segment>(0) {
            self.input.send_event(gst::event::Segment::new(event.segment()));
        }
    }

    /// No keyframe will vouch for the kept frames, and their sizes may show a change only late.
    pub fn end_group(&mut self) -> Flow {
        self.group_began = None;
        self.forget_group()
    }

    fn forget_group(&mut self) -> Flow {
        let woken = if self.resting.is_some() { self.wake("its group is cut") } else { Ok(()) };
        (self.group, self.bytes) = (Vec::new(), 0);
        woken
    }

    fn feed(&self, frame: &Kept) -> Flow {
        let mut state = self.context.state();
        if state.closed {
            return Ok(());
        }
        state.replay.fed(frame.buffer.pts(), frame.arrived);
        drop(state);
        self.input.chain(frame.buffer.clone()).map(drop)
    }

    fn activity(&self) -> Option<Activity> {
        let activity = self.context.holding(|| self.sender.activity()).ok()?;
        if let Some(rule) = &activity.demanding_rule {
            self.say(format!("its rule \"{rule}\" needs them all"));
        }
        Some(activity)
    }

    fn say(&self, cause: impl AsRef<str>) {
        self.context.report_full_decoding(cause.as_ref());
    }

    fn seconds(&self) -> f64 {
        self.context.camera.count.lock().timeline.time_of(self.latest).seconds()
    }
}
