//! The way of one connection's frames, on GStreamer's threads: encoded, decoded, numbered.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use crossbeam::channel::Sender;
use gstreamer as gst;
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::gate::{Gate, Verdict};
use super::on_change::OnChange;
use super::replay::{Output, Replay};
use super::watchdog::Watchdog;
use crate::capture::camera::loss::Packet;
use crate::capture::camera::timeline::Tick;
use crate::capture::camera::{Camera, Position, Stream};
use crate::capture::decode::accelerator::Accelerator;
use crate::capture::decode::frames::HostReader;
use crate::capture::elements;
use crate::capture::fault::Fault;
use crate::capture::settings::{Decode, Source};
use crate::capture::source::kind::{Producer, SourceKind};
use crate::capture::tap::Encoded;
use crate::model::geometry::Orientation;
use crate::model::measurement::Stamp;
use crate::model::record::EndReason;

/// Bounds the lists of frames on their way through a decoder that loses some.
const MOST_IN_FLIGHT: usize = 64;
/// Bounds the encoded frames that wait for the tap while nothing is decoded.
const MOST_UNTAPPED: usize = 1024;
/// After this long without a whole picture, the light may have changed, and a new run starts.
const LONGEST_BLINDNESS: Duration = Duration::from_secs(10);

/// What the streaming threads tell the supervisor.
pub enum Signal {
    Delivering(Stream),
    Failed(Fault),
    /// A track that is not video has ended, and no video has been found.
    OtherTrackEnded,
    End,
    /// The engine takes no more frames.
    Unwanted,
}

/// A buffer with the caps and the time that its pad gives it.
pub struct PadBuffer<'a> {
    pub buffer: &'a gst::Buffer,
    pub caps: gst::Caps,
    pub running_time: Option<Duration>,
}

pub struct StreamContext {
    pub camera: Arc<Camera>,
    /// The encoded stream says so, whatever the caps of its software decoder say.
    pub is_full_range: Arc<AtomicBool>,
    signals: Sender<Signal>,
    state: Mutex<State>,
    /// The connection has closed, or a frame has left the decoder.
    pub(super) changed: Condvar,
    pub(super) reader: Mutex<Option<(gst::Caps, HostReader)>>,
}

pub struct State {
    pub source_kind: SourceKind,
    pub transport: Option<&'static str>,
    pub watchdog: Watchdog,
    /// Whether the stream's parameter set allows B-frames, once one has come.
    pub may_reorder: Option<bool>,
    /// The accelerator that the frames go through.
    pub accelerator: Option<Arc<dyn Accelerator>>,
    pub orientation: Orientation,
    /// A queue keeps the frames that come while one is held up. A driver would lose them unseen.
    pub is_queued: bool,
    /// How long the frame now at the gate has been queued.
    pub waited: Duration,
    /// How far into a file any of its tracks has been read.
    pub reached: Duration,
    pub delivering: bool,
    pub closed: bool,
    gate: Gate,
    pub(super) on_change: Weak<Mutex<OnChange>>,
    pub(super) replay: Replay,
    pub(super) codec: Option<gst::Caps>,
    /// Since when every frame has been left out as damaged.
    blind_since: Option<Instant>,
    /// Frames left out since the last one that went to the decoder.
    skipped: u64,
    /// Timestamps of frames in the decoder, with the number left out before each.
    skips: VecDeque<(Option<gst::ClockTime>, u64)>,
    pub(super) stamps: VecDeque<(Option<gst::ClockTime>, Stamp)>,
    /// Encoded frames wait here until a decoded one has fixed their media time.
    untapped: VecDeque<Untapped>,
    encoded: u64,
}

struct Untapped {
    index: u64,
    buffer: gst::Buffer,
    caps: gst::Caps,
    running_time: Option<Duration>,
    begins_run: bool,
}

impl StreamContext {
    pub fn new(camera: Arc<Camera>, source_kind: SourceKind, signals: Sender<Signal>) -> Self {
        let mut watchdog = Watchdog::new(&camera.settings, Instant::now());
        watchdog.allow_pauses(source_kind.longest_pause());
        let state = State {
            source_kind,
            transport: None,
            watchdog,
            may_reorder: None,
            accelerator: None,
            orientation: Orientation::Upright,
            is_queued: false,
            waited: Duration::ZERO,
            reached: Duration::ZERO,
            delivering: false,
            closed: false,
            gate: Gate::new(camera.settings.decode),
            on_change: Weak::new(),
            replay: Replay::default(),
            codec: None,
            blind_since: None,
            skipped: 0,
            skips: VecDeque::new(),
            stamps: VecDeque::new(),
            untapped: VecDeque::new(),
            encoded: 0,
        };
        Self {
            camera,
            is_full_range: Arc::default(),
            signals,
            state: Mutex::new(state),
            changed: Condvar::new(),
            reader: Mutex::default(),
        }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// The source's path, if it is a local file or folder and no pipe.
    pub fn stored_file(&self) -> Option<&Path> {
        match &self.camera.settings.source {
            Source::File(path) if self.state().source_kind.producer == Producer::File => Some(path),
            _ => None,
        }
    }

    pub fn signal(&self, signal: Signal) {
        let _ = self.signals.send(signal);
    }

    pub fn fail(&self, fault: Fault) {
        self.signal(Signal::Failed(fault));
        self.close();
    }

    /// From now on, frames are thrown away.
    pub fn close(&self) {
        let mut state = self.state();
        if !std::mem::replace(&mut state.closed, true) && state.delivering {
            let mut count = self.camera.count.lock();
            count.skipped_at_end = state.skipped;
            self.tap(&mut state, &mut count);
        }
        state.untapped.clear();
        self.changed.notify_all();
    }

    pub fn packet(&self, packet: &Packet, timestamp: Option<gst::ClockTime>) {
        let (mut state, now) = (self.state(), Instant::now());
        state.watchdog.arrives(now);
        state.gate.packet(packet.missing.is_some(), packet.rtp_time, timestamp.map(Duration::from));
        if let Some(missing) = packet.missing {
            state.watchdog.heard(now);
            self.camera.loss.lock().add(missing, 0, now);
        }
    }

    /// Returns whether the frame may go to the decoder.
    pub fn encoded(&self, PadBuffer { buffer, caps, running_time }: PadBuffer) -> bool {
        let (mut state, now) = (self.state(), Instant::now());
        if state.closed {
            return false;
        }
        state.watchdog.heard(now);
        let is_flagged = !buffer.flags().contains(gst::BufferFlags::DELTA_UNIT);
        let keyframe = is_flagged || self.camera.lacks_keyframe_flags.load(Ordering::Relaxed);
        let waited = state.replay.catching_up(now).map_or(state.waited, |_| Duration::ZERO);
        let verdict = state.gate.frame(keyframe, buffer.pts().map(Duration::from), waited);
        // With keyframes alone, the next one is never missed.
        let is_missed = matches!(verdict, Verdict::Damaged | Verdict::Late)
            && self.camera.settings.decode != Decode::Keyframes;
        state.watchdog.gated(keyframe, is_missed, now);
        match (verdict, &self.camera.sender) {
            (Verdict::Early, _) => return false,
            (Verdict::Damaged, _) => {
                state.blind_since.get_or_insert(now);
                self.camera.loss.lock().add(0, 1, now);
            }
            (Verdict::Late, Some(sender)) => sender.count_dropped(1),
            _ => {}
        }
        // A tap that is set while the camera runs need not wait for a keyframe to learn its codec.
        if self.camera.tap.lock().is_some() && (state.codec.is_some() || keyframe) {
            let (index, buffer, caps) = (state.encoded, buffer.clone(), caps.clone());
            let frame = Untapped { index, buffer, caps, running_time, begins_run: index == 0 };
            push_bounded(&mut state.untapped, frame, MOST_UNTAPPED);
            state.encoded += 1;
        }
        state.codec = Some(caps);
        if verdict != Verdict::Decode {
            state.skipped += 1;
            return false;
        }
        if state.blind_since.take().is_some_and(|since| now - since > LONGEST_BLINDNESS) {
            self.camera.count.lock().timeline.interrupt();
        }
        if state.skipped > 0 {
            let skip = (buffer.pts(), std::mem::take(&mut state.skipped));
            push_bounded(&mut state.skips, skip, MOST_IN_FLIGHT);
        }
        true
    }

    /// As [`StreamContext::stamp`], for a frame that also shows its decoder to work.
    pub fn decoded(&self, frame: PadBuffer) -> bool {
        let output =
            self.state().replay.decoded(frame.buffer.pts(), &frame.caps, frame.running_time);
        if self.camera.settings.decode == Decode::OnChange {
            self.changed.notify_all();
        }
        let is_wanted = output == Output::Ahead || output == Output::New && self.stamp(frame);
        if !is_wanted {
            self.state().watchdog.skipped(Instant::now());
        }
        is_wanted
    }

    /// Numbers a frame. Returns whether it is to be analysed.
    pub fn stamp(&self, PadBuffer { buffer, caps, running_time }: PadBuffer) -> bool {
        let (mut state, now) = (self.state(), Instant::now());
        if state.closed {
            return false;
        }
        let mut skipped = 0;
        while let Some((timestamp, count)) = state.skips.pop_front_if(|(at, _)| *at <= buffer.pts())
        {
            skipped += count;
            if timestamp.is_none() {
                break;
            }
        }
        let mut count = self.camera.count.lock();
        let place = count.timeline.place(Tick {
            timestamp: running_time.filter(|_| !state.replay.is_timeless),
            rate: elements::rate_of(&caps),
            skipped,
            arrived: (state.source_kind.is_camera())
                .then(|| state.replay.arrival(buffer.pts()).unwrap_or(now)),
        });
        let is_new = place.frame >= count.next_frame;
        if place.jumped && is_new {
            self.camera.end_run(EndReason::StreamChanged);
            state.begin_tapped_run(running_time);
        }
        self.tap(&mut state, &mut count);
        if !(count.decimator.keeps(place.pts) && is_new) {
            return false;
        }
        let stamp = Stamp::recorded(place.frame, place.pts);
        push_bounded(&mut state.stamps, (buffer.pts(), stamp), MOST_IN_FLIGHT);
        true
    }

    /// So many frames were left out before the one with this timestamp.
    pub fn skip_before(&self, pts: Option<gst::ClockTime>, count: u64) {
        if count > 0 {
            let mut state = self.state();
            state.replay.unnumbered = state.replay.unnumbered.saturating_sub(count);
            push_bounded(&mut state.skips, (pts, count), MOST_IN_FLIGHT);
        }
    }

    /// Does nothing unless the user has chosen `on_change`.
    pub fn report_full_decoding(&self, cause: &str) {
        if self.camera.settings.decode == Decode::OnChange {
            let live = self.state().source_kind.is_live();
            self.camera.report_full_decoding(cause, live);
        }
    }

    fn tap(&self, state: &mut State, count: &mut Position) {
        if state.untapped.is_empty() {
            return;
        }
        let tap = self.camera.tap.lock().clone();
        for Untapped { index, mut buffer, caps, running_time, begins_run } in
            state.untapped.drain(..)
        {
            let Some(tap) = tap.as_ref().filter(|_| index >= count.next_encoded) else { continue };
            count.next_encoded = index + 1;
            if buffer.flags().contains(gst::BufferFlags::DISCONT) != begins_run {
                let flags = buffer.flags() ^ gst::BufferFlags::DISCONT;
                let buffer = buffer.make_mut();
                buffer.unset_flags(gst::BufferFlags::DISCONT);
                buffer.set_flags(flags);
            }
            tap(Encoded { buffer, caps, pts: count.timeline.time_of(running_time) });
        }
    }
}

impl State {
    /// Whether frames came, and all of them were held back for want of a keyframe.
    pub fn awaits_keyframe(&self) -> bool {
        self.watchdog.has_heard() && self.codec.is_none() && !self.delivering
    }

    /// Forgets the waiting frames from before a jump, whose media time can no longer be told.
    fn begin_tapped_run(&mut self, running_time: Option<Duration>) {
        let first = self.untapped.iter().position(|frame| frame.running_time == running_time);
        self.untapped.drain(..first.unwrap_or(0));
        if let Some(frame) = self.untapped.front_mut() {
            frame.begins_run = true;
        }
    }
}

fn push_bounded<T>(list: &mut VecDeque<T>, item: T, most: usize) {
    if list.len() == most {
        list.pop_front();
    }
    list.push_back(item);
}
