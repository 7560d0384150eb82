//! Hands the frames that reach a connection's sink to the engine.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant, SystemTime};

use gstreamer as gst;
use parking_lot::MutexGuard;

use super::context::{PadBuffer, Signal, State, StreamContext};
use super::replay::Keyframe;
use crate::analyzer::WhenFull;
use crate::analyzer::frame::{Colours, Format, Frame, LumaRange, Memory};
use crate::capture::camera::Stream;
use crate::capture::decode::accelerator::Accelerator;
use crate::capture::decode::frames::HostReader;
use crate::capture::elements;
use crate::capture::fault::{DecodeError, Reason};
use crate::model::measurement::Stamp;
use crate::model::time::MediaTime;

/// What a live frame does while the engine has no room for it.
#[derive(Clone, Copy)]
struct Patience {
    waits_out_burst: bool,
    catches_up_until: Option<Instant>,
}

impl StreamContext {
    pub fn deliver(&self, sample: &gst::Sample) {
        let Some(buffer) = sample.buffer() else { return };
        let mut state = self.state();
        if state.replay.keeps(sample) {
            self.changed.notify_all();
            return;
        }
        while state.stamps.len() > 1 && state.stamps[0].0 != buffer.pts() {
            state.stamps.pop_front();
        }
        let Some((_, stamp)) = state.stamps.pop_front().filter(|_| !state.closed) else { return };
        if state.source_kind.is_paced() {
            let due = self.camera.count.lock().pacer.due(stamp.pts, Instant::now());
            state.watchdog.holds();
            self.changed.wait_while_until(&mut state, |state| !state.closed, due);
            state.watchdog.released(Instant::now());
        }
        let (live, now) = (state.source_kind.is_live(), Instant::now());
        // A frame that was kept is dated by when it came.
        let came = state.replay.arrival(buffer.pts()).unwrap_or(now);
        let time = live.then(|| SystemTime::now() - (now - came));
        state.replay.delivered(now - came);

        let stamp = Stamp { live, time, arrived: now, ..stamp };
        let Some(frame) = self.frame_of(sample, stamp, &mut state) else { return };
        self.camera.count.lock().next_frame = stamp.frame + 1;
        let patience = live.then(|| Patience {
            waits_out_burst: state.is_queued || state.source_kind.is_paced(),
            catches_up_until: state.replay.catching_up(now),
        });
        drop(state);
        self.holding(|| self.push(frame, stamp.pts, patience));
    }

    /// Whether a keyframe that was decoded ahead shows that the frames before it are needed.
    pub fn differs(&self, keyframe: &Keyframe) -> bool {
        let mut state = self.state();
        let time = keyframe.running_time.filter(|_| !state.replay.is_timeless);
        let pts = self.camera.count.lock().timeline.time_of(time);
        let stamp = Stamp { live: state.source_kind.is_live(), ..Stamp::recorded(0, pts) };
        let frame = self.frame_of(&keyframe.sample, stamp, &mut state);
        drop(state);
        let answer = frame.zip(self.camera.sender.as_ref());
        answer.is_none_or(|(frame, sender)| self.holding(|| sender.differs(frame)).unwrap_or(true))
    }

    /// Has such a keyframe analysed, in place of the frames before it.
    pub fn deliver_ahead(&self, Keyframe { sample, caps, running_time }: Keyframe) {
        let Some(buffer) = sample.buffer_owned() else { return };
        let skipped = self.state().replay.unnumbered.saturating_sub(1);
        self.skip_before(buffer.pts(), skipped);
        self.state().replay.unnumbered = 0;
        if self.stamp(PadBuffer { buffer: &buffer, caps, running_time }) {
            self.deliver(&sample);
        }
    }

    /// Waits until the decoder has given what it was fed.
    pub fn wait_for_decoder(&self, longest: Duration) {
        let mut state = self.state();
        self.changed.wait_while_for(&mut state, |it| it.replay.is_busy() && !it.closed, longest);
        state.replay.held = 0;
    }

    /// For a wait on the engine, during which the source's silence means nothing.
    pub fn holding<T>(&self, wait: impl FnOnce() -> T) -> T {
        self.state().watchdog.holds();
        let result = wait();
        self.state().watchdog.released(Instant::now());
        result
    }

    /// `None` if the connection is closed, or has now failed.
    fn frame_of(
        &self,
        sample: &gst::Sample,
        stamp: Stamp,
        state: &mut MutexGuard<State>,
    ) -> Option<Frame> {
        let (buffer, caps) = sample.buffer_owned().zip(sample.caps_owned())?;
        let accelerator = state.accelerator.clone();
        let read = MutexGuard::unlocked(state, || {
            self.read(accelerator.as_deref(), sample, buffer, &caps)
        });
        if state.closed {
            return None;
        }
        let frame = read.map_err(|cause| cause.to_string()).and_then(|(mut format, memory)| {
            if let Colours::Yuv { range, .. } = &mut format.colours
                && self.is_full_range.load(Ordering::Relaxed)
            {
                *range = LumaRange::Full;
            }
            if !std::mem::replace(&mut state.delivering, true) {
                self.announce(state, &caps, &format, &memory);
            }
            let format = Format { orientation: state.orientation, ..format };
            Frame::stamped(stamp, format, memory).map_err(|error| error.to_string())
        });
        let fail =
            |cause| MutexGuard::unlocked(state, || self.fail(Reason::DecodeFailed.because(cause)));
        frame.map_err(fail).ok()
    }

    fn push(&self, frame: Frame, pts: MediaTime, live: Option<Patience>) {
        let Some(sender) = &self.camera.sender else { return };
        let when_full = match live {
            None => WhenFull::Wait,
            Some(Patience { catches_up_until: Some(until), .. }) if sender.wait_for_room(until) => {
                WhenFull::Wait
            }
            Some(Patience { waits_out_burst, .. }) => {
                waits_out_burst.then(|| sender.wait_out_burst());
                WhenFull::DropOldest
            }
        };
        let purpose = self.camera.opening.lock().purpose(pts, sender);
        if purpose.is_none_or(|purpose| sender.push_for(purpose, frame, when_full).is_err()) {
            self.signal(Signal::Unwanted);
        }
    }

    fn read(
        &self,
        accelerator: Option<&dyn Accelerator>,
        sample: &gst::Sample,
        buffer: gst::Buffer,
        caps: &gst::Caps,
    ) -> Result<(Format, Memory), DecodeError> {
        if let Some(accelerator) =
            accelerator.filter(|accelerator| elements::offers_memory(caps, accelerator.memory()))
        {
            return accelerator.read(sample);
        }
        let mut reader = self.reader.lock();
        reader.take_if(|(known, _)| known.as_ptr() != caps.as_ptr() && known != caps);
        match &*reader {
            Some((_, reader)) => reader.read(buffer),
            None => {
                let codec = self.state().codec.clone();
                let from_jpeg =
                    codec.is_some_and(|codec| elements::media_type(&codec) == "image/jpeg");
                reader.insert((caps.clone(), HostReader::new(caps, from_jpeg)?)).1.read(buffer)
            }
        }
    }

    fn announce(&self, state: &State, caps: &gst::Caps, format: &Format, memory: &Memory) {
        let stream = Stream {
            codec: elements::codec_name(state.codec.as_ref().unwrap_or(caps)),
            size: format.size(),
            rate: elements::rate_of(caps),
            transport: state.transport,
            path: state.accelerator.as_ref().map_or("software", |accelerator| accelerator.name()),
            on_device: matches!(memory, Memory::Device(_)),
        };
        match state.source_kind.is_live() {
            true => self.camera.report_online(&stream),
            false => log::debug!("{}: {stream}", self.camera.label()),
        }
        self.signal(Signal::Delivering(stream));
    }
}
