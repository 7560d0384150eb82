//! One pipeline, from its start to its end. A broken one is never repaired.

pub mod autoplug;
pub mod context;
mod delivery;
pub mod demuxers;
mod errors;
pub mod gate;
mod on_change;
pub mod probes;
mod replay;
pub mod selector;
pub mod truncation;
pub mod watchdog;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam::channel::{self, Receiver, select};
use gstreamer as gst;
use gstreamer::prelude::*;
use gstreamer_app::AppSrc;

use self::autoplug::Autoplugger;
use self::context::{Signal, StreamContext};
use self::selector::DecoderSelector;
use super::camera::{Camera, Stream};
use super::fault::{Fault, Reason, spawn};
use super::logs;
use super::network::Pump;
use super::network::deadline::Deadline;
use super::source::launch::recording::{self, Recordings};
use super::source::{self, SourceBin, pictures};

/// The longest that the supervisor sleeps between checks of a connection.
const TICK: Duration = Duration::from_secs(1);
/// How long video may be in coming once another track has ended.
const VIDEO_GRACE: Duration = Duration::from_secs(3);

/// How long a camera that has gone gets to have its last kept frames decoded.
const LAST_FRAMES: Duration = Duration::from_secs(3);

/// Speaks by being disconnected.
pub type Stop = Receiver<()>;

pub enum Progress {
    Delivering(Stream),
    Ended,
    /// Frames arrive, and all are left out for want of a keyframe.
    Blind,
    Failed(Fault),
    Stopped,
}

pub struct Connection {
    pub context: Arc<StreamContext>,
    pipeline: gst::Pipeline,
    signals: Receiver<Signal>,
    ended: Receiver<()>,
    deadline: Deadline,
    /// It gives the thread that feeds the pipeline, if there is one.
    starter: JoinHandle<Option<JoinHandle<()>>>,
}

impl Connection {
    /// Starts the source without the accelerators that have `failed`.
    pub fn open(
        camera: &Arc<Camera>,
        source_bin: SourceBin,
        deadline: Deadline,
        failed: &[&str],
        recordings: &mut Recordings,
    ) -> Result<Self, Fault> {
        let SourceBin { pipeline, outputs, source_kind, transport, pump } = source_bin;
        recordings.continue_in(&pipeline, source_kind.starts_over());
        let (signal, signals) = channel::unbounded();
        let context = Arc::new(StreamContext::new(camera.clone(), source_kind, signal));
        context.state().transport = transport;
        let ended = listen(&pipeline, &context);
        Autoplugger::install(
            &pipeline,
            outputs,
            DecoderSelector::new(&pipeline, failed, &context),
            &context,
        )?;

        // Some sources connect or open within this call, and may never return from it.
        let (starting, listener) = (pipeline.clone(), context.clone());
        let starter = spawn("start", move || {
            if starting.set_state(gst::State::Playing).is_err() {
                listener
                    .signal(Signal::Failed(Reason::Failed.because("its pipeline does not start")));
                return None;
            }
            let ((source, pump), context) = (pump?, listener.clone());
            spawn("feed", move || feed(&source, pump, &context))
                .map_err(|fault| listener.fail(fault))
                .ok()
        })?;
        Ok(Self { context, pipeline, signals, ended, deadline, starter })
    }

    /// Watches the connection until something happens to it.
    pub fn next_progress(&self, stop: &Stop) -> Progress {
        let is_stored = self.context.stored_file().is_some();
        let mut video_due = None;
        let mut wait = Duration::ZERO;
        loop {
            let planned = Instant::now() + wait;
            let signal = select! {
                recv(stop) -> _ => return Progress::Stopped,
                recv(self.signals) -> signal => signal.ok(),
                default(wait) => None,
            };
            let now = Instant::now();
            match signal {
                Some(Signal::Delivering(stream)) => return Progress::Delivering(stream),
                Some(Signal::Failed(fault)) => return Progress::Failed(fault),
                Some(Signal::End) => return Progress::Ended,
                Some(Signal::Unwanted) => return Progress::Stopped,
                Some(Signal::OtherTrackEnded) => video_due = Some(now + VIDEO_GRACE),
                None => {}
            }
            self.context.camera.report_loss(now);
            if !self.context.state().source_kind.is_camera() {
                *self.context.camera.length.lock() = self.length();
            }
            let awaits_keyframe = {
                let state = self.context.state();
                state.source_kind.reconnects() && state.watchdog.awaits_keyframe()
            };
            if awaits_keyframe {
                self.context.camera.report_wait_for_keyframe();
            }
            let state = self.context.state();
            if state.source_kind.reconnects() && state.watchdog.is_blind(now) {
                return Progress::Blind;
            }
            // Hardware can hang without a word, also on a file.
            let verdict = match state.source_kind.must_keep_sending() || state.accelerator.is_some()
            {
                _ if video_due.is_some_and(|due| now > due) && !state.watchdog.has_heard() => {
                    Err(Fault::no_video())
                }
                true => state.watchdog.check(Instant::now()),
                false if is_stored => state.watchdog.check_file(Instant::now()),
                false => Ok(TICK),
            };
            wait = match verdict {
                Ok(left) => left.min(TICK),
                // The whole process stood still, so the camera's threads get time to catch up.
                Err(_) if now > planned + TICK => TICK,
                Err(fault) => return Progress::Failed(fault),
            };
        }
    }

    /// Somebody may have cut the camera off, and show only in the frames that `on_change` has kept.
    pub fn decode_kept_frames(&self, stop: &Stop) {
        let Some(on_change) = self.context.state().on_change.upgrade() else { return };
        let (done, decoded) = channel::bounded(1);
        // On a thread of its own, since a decoder can hang.
        if spawn("decode", move || done.send(on_change.lock().end_group()).is_ok()).is_ok() {
            select! { recv(decoded) -> _ => {}, recv(stop) -> _ => {}, default(LAST_FRAMES) => {} }
        }
    }

    /// Puts a cause in place of a symptom, where one can be found.
    pub fn explain(&self, fault: Fault) -> Fault {
        let has_started = self.context.state().delivering || fault.reason == Reason::TooLarge;
        let unread = self.context.stored_file().filter(|_| !has_started);
        if let Some(fault) = unread.and_then(pictures::diagnose) {
            return fault;
        }
        let is_plain =
            matches!(fault.reason, Reason::WrongPassword | Reason::TooLarge | Reason::NoDecoder);
        // Over UDP, a camera that has gone shows only as an error without a cause.
        let connected = self.context.state().watchdog.has_heard() && fault.reason != Reason::Failed;
        (!is_plain).then(|| source::diagnose(&self.pipeline, connected)).flatten().unwrap_or(fault)
    }

    /// Warns if the file, which has ended, claims to be longer.
    pub fn check_length(&self) {
        let camera = &self.context.camera;
        let (reached, live) = {
            let state = self.context.state();
            (state.reached, state.source_kind.is_live())
        };
        // Nothing is known of the tracks that a launch line demuxes itself.
        if !reached.is_zero() {
            let reached = reached.max(camera.count.lock().timeline.end());
            if let Some(claim) = truncation::claim(&self.pipeline, reached) {
                camera.report_truncation(reached, &claim, live);
            }
        }
    }

    fn length(&self) -> Option<Duration> {
        self.pipeline.query_duration::<gst::ClockTime>().map(Duration::from)
    }

    /// Takes the pipeline down on a thread of its own, since a driver can hang in that.
    /// The channel is disconnected once it is down.
    pub fn close(self) -> Receiver<()> {
        let Self { context, pipeline, ended, deadline, starter, .. } = self;
        context.close();
        deadline.cancel();
        let (done, down) = channel::bounded(0);
        let stopping = pipeline.clone();
        STOPPING.fetch_add(1, Ordering::Relaxed);
        let stopper = spawn("stop", move || {
            let feeder = starter.join().ok().flatten();
            if context.state().watchdog.has_heard() {
                recording::finish(&stopping, &ended);
            }
            tear_down(&stopping);
            feeder.map(JoinHandle::join);
            drop((stopping, context));
            STOPPING.fetch_sub(1, Ordering::Relaxed);
            drop(done);
        });
        if stopper.is_err() {
            tear_down(&pipeline);
            STOPPING.fetch_sub(1, Ordering::Relaxed);
        }
        down
    }
}

fn feed(source: &AppSrc, pump: Pump, context: &StreamContext) {
    if let Err(fault) = pump(source) {
        return context.signal(Signal::Failed(fault));
    }
    let state = context.state();
    // A camera's last picture may be cut off, and the end of the stream would flush it out.
    match state.delivering && state.source_kind.reconnects() && !state.source_kind.is_paced() {
        true => context.signal(Signal::End),
        false => _ = source.end_of_stream(),
    }
}

/// An element that cannot start fails the pipeline's way down too, which leads through the paused
/// state. The others would then be freed while their threads run, so they are stopped one by one.
fn tear_down(pipeline: &gst::Pipeline) {
    if pipeline.set_state(gst::State::Null).is_err() {
        for element in pipeline.iterate_sorted().into_iter().flatten() {
            element.set_locked_state(true);
            let _ = element.set_state(gst::State::Null);
        }
        let _ = pipeline.set_state(gst::State::Null);
    }
}

/// How many pipelines are being taken down.
static STOPPING: AtomicUsize = AtomicUsize::new(0);

/// Waits for the pipelines that a run has left stopping.
pub fn wait_for_pipelines(deadline: Instant) {
    while STOPPING.load(Ordering::Relaxed) > 0 && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Passes the pipeline's errors and its end on to the stream context, and its end also to the result.
fn listen(pipeline: &gst::Pipeline, context: &Arc<StreamContext>) -> Receiver<()> {
    let ((end, ended), context) = (channel::bounded(1), context.clone());
    pipeline.bus().expect("a pipeline has a bus").set_sync_handler(move |_, message| {
        match message.view() {
            gst::MessageView::Error(error) => {
                context.signal(Signal::Failed(Fault::from_message(error)))
            }
            gst::MessageView::Warning(warning) => {
                log::debug!(
                    "{}: {}",
                    context.camera.label(),
                    logs::redact(warning.error().message())
                );
            }
            gst::MessageView::Eos(_) => {
                let _ = end.try_send(());
                context.signal(Signal::End);
            }
            _ => {}
        }
        gst::BusSyncReply::Drop
    });
    ended
}
