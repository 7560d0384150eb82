//! One camera's own thread: reads a file to its end, or keeps a camera connected for ever.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use crossbeam::channel::{Receiver, RecvTimeoutError, TryRecvError, select};

use super::camera::{Camera, Stream};
use super::decode::jetson;
use super::fault::{Fault, Reason};
use super::network::History;
use super::network::deadline::Deadline;
use super::pipeline::{Connection, Progress, Stop};
use super::settings::Source;
use super::source;
use super::source::kind::{Producer, SourceKind};
use super::source::launch::recording::Recordings;

/// How long a pipeline may take to stop before the next one starts regardless.
const TEARDOWN: Duration = Duration::from_secs(2);
/// With this many pipelines that never stopped, no more are made.
const MOST_STUCK: usize = 4;
/// An accelerator that has worked for this long may fail once more before it is given up.
const PROVEN: Duration = Duration::from_secs(60);

pub struct Supervisor {
    camera: Arc<Camera>,
    stop: Stop,
    /// The last attempt found nothing listening.
    was_refused: bool,
    /// Accelerators that this camera no longer uses.
    failed: Vec<&'static str>,
    /// The present accelerator has had its second try.
    retried: bool,
    /// For a login that has two spellings, whether the second is in use.
    respelled: Option<bool>,
    history: History,
    recordings: Recordings,
    stuck: Vec<Receiver<()>>,
}

/// How a connection went.
struct Attempt {
    /// A fault, or `None` at the source's end or when stopped.
    fault: Option<Fault>,
    source_kind: SourceKind,
    accelerator: Option<&'static str>,
    stream: Option<Stream>,
    lasted: Duration,
    found_no_keyframe: bool,
    /// It saw, lost a part of its video, and then waited in vain for a keyframe.
    went_blind: bool,
}

impl Supervisor {
    pub fn new(camera: Arc<Camera>, stop: Stop) -> Self {
        Self {
            camera,
            stop,
            was_refused: false,
            failed: Vec::new(),
            retried: false,
            respelled: None,
            history: History::default(),
            recordings: Recordings::default(),
            stuck: Vec::new(),
        }
    }

    /// Returns at the source's end, when stopped, or with a fault that no retry can mend.
    pub fn run(mut self) -> Result<(), Fault> {
        loop {
            let attempt = self.attempt(false);
            let Some(fault) = &attempt.fault else { return Ok(()) };
            if !attempt.source_kind.reconnects() {
                return Err(fault.clone());
            }
            self.was_refused = fault.reason == Reason::Refused;
            if attempt.lasted >= PROVEN {
                // What kept an accelerator from working, such as a lack of sessions, may be over.
                (self.failed, self.retried) = (Vec::new(), false);
            }
            if self.stop.recv_timeout(self.camera.report_offline(fault))
                != Err(RecvTimeoutError::Timeout)
            {
                return Ok(());
            }
        }
    }

    /// Connects once, up to the first frame.
    pub fn probe(mut self) -> Result<Stream, Fault> {
        let attempt = self.attempt(true);
        attempt.stream.ok_or_else(|| attempt.fault.unwrap_or_else(Fault::no_video))
    }

    /// Connects, and again at once for as long as a flag, an accelerator or a spelling is to
    /// blame. Most cameras greet a new client with a keyframe, so that also cures blindness.
    fn attempt(&mut self, first_frame_only: bool) -> Attempt {
        loop {
            let attempt = self.connect(first_frame_only);
            let tries_again = attempt.went_blind
                || self.ignores_flags(&attempt)
                || self.falls_back(&attempt)
                || self.respells(&attempt)
                || self.starts_over();
            // A file that is over keeps its position, which its progress shows.
            if tries_again || !attempt.source_kind.starts_over() {
                self.camera.reconnect(attempt.source_kind.starts_over());
            }
            if !tries_again {
                return attempt;
            }
        }
    }

    /// Whether a file was read only to learn its background, and is now to be judged.
    fn starts_over(&self) -> bool {
        let starts_over = !self.is_stopped() && self.camera.must_start_over();
        if starts_over {
            self.camera.start_over();
        }
        starts_over
    }

    /// Whether a file without a flagged keyframe has yet to be tried with all of its frames.
    fn ignores_flags(&self, attempt: &Attempt) -> bool {
        attempt.found_no_keyframe
            && attempt.source_kind.producer == Producer::File
            && attempt.fault.as_ref().is_some_and(|fault| fault.reason == Reason::NoVideo)
            && !self.camera.lacks_keyframe_flags.swap(true, Ordering::Relaxed)
    }

    /// Whether a refused login has another spelling to try.
    fn respells(&mut self, attempt: &Attempt) -> bool {
        let is_refused =
            attempt.fault.as_ref().is_some_and(|it| it.reason == Reason::WrongPassword);
        self.respelled = self.respelled.map(|respelled| respelled != is_refused);
        is_refused && self.respelled == Some(true)
    }

    fn falls_back(&mut self, attempt: &Attempt) -> bool {
        let Some((fault, accelerator)) = attempt.fault.as_ref().zip(attempt.accelerator) else {
            return false;
        };
        // With a file, reading it in software shows whose fault it was.
        let is_to_blame = fault.reason == Reason::DecodeFailed
            || (attempt.source_kind.starts_over() && fault.reason != Reason::TooLarge);
        if !is_to_blame || self.failed.contains(&accelerator) {
            return false;
        }
        // A change of resolution breaks some hardware only until it is set up again.
        let has_worked = attempt.stream.is_some() && !attempt.source_kind.starts_over();
        self.retried = has_worked && (!self.retried || attempt.lasted >= PROVEN);
        if self.retried {
            log::warn!(
                "{}: {accelerator} failed, starting it again: {}",
                self.camera.label(),
                fault.detail
            );
        } else {
            log::warn!(
                "{}: {accelerator} failed, falling back: {}",
                self.camera.label(),
                fault.detail
            );
            self.failed.push(accelerator);
        }
        true
    }

    fn connect(&mut self, first_frame_only: bool) -> Attempt {
        let started = Instant::now();
        let mut attempt = Attempt {
            fault: None,
            source_kind: self.presumed_source_kind(),
            accelerator: None,
            stream: None,
            lasted: Duration::ZERO,
            found_no_keyframe: false,
            went_blind: false,
        };
        let connection = match self.open(&mut attempt.source_kind) {
            Ok(connection) => connection,
            Err(fault) => {
                return Attempt { fault: Some(fault).filter(|_| !self.is_stopped()), ..attempt };
            }
        };
        attempt.fault = loop {
            match connection.next_progress(&self.stop) {
                Progress::Delivering(stream) => attempt.stream = Some(stream),
                Progress::Ended if self.camera.must_start_over() => break None,
                Progress::Ended => {
                    break self.end_of(&connection).map(|fault| connection.explain(fault));
                }
                Progress::Failed(fault) => break Some(connection.explain(fault)),
                Progress::Blind => {
                    attempt.went_blind = attempt.stream.is_some();
                    log::info!(
                        "{}: no keyframe follows a loss, connecting again",
                        self.camera.label()
                    );
                    break Some(
                        Reason::NoFrames
                            .because("its keyframe came damaged, and no other followed"),
                    );
                }
                Progress::Stopped => break None,
            }
            if first_frame_only {
                break None;
            }
        };
        attempt.lasted = started.elapsed();
        if attempt.fault.is_some() {
            connection.decode_kept_frames(&self.stop);
        }
        let context = connection.context.clone();
        let down = connection.close();
        // A frame that waits for room in the engine must get there before any of the next pipeline.
        let mut is_down = false;
        while !is_down && context.state().watchdog.is_holding() {
            is_down = select! { recv(down) -> _ => true, recv(self.stop) -> _ => break, default(TEARDOWN) => false };
        }
        if down.recv_timeout(TEARDOWN) == Err(RecvTimeoutError::Timeout) {
            self.stuck.push(down);
        }
        let (state, is_stopped) = (context.state(), self.is_stopped());
        self.camera.is_file.store(!state.source_kind.is_live(), Ordering::Relaxed);
        let fault = attempt.fault.filter(|_| !is_stopped);
        Attempt {
            went_blind: attempt.went_blind && !is_stopped,
            fault,
            found_no_keyframe: state.awaits_keyframe(),
            source_kind: state.source_kind,
            accelerator: state.accelerator.as_ref().map(|accelerator| accelerator.name()),
            ..attempt
        }
    }

    fn is_stopped(&self) -> bool {
        self.stop.try_recv() == Err(TryRecvError::Disconnected)
    }

    fn open(&mut self, source_kind: &mut SourceKind) -> Result<Connection, Fault> {
        let deadline = Deadline::new(self.stop.clone());
        let source_bin = source::open(&self.camera.settings, &mut self.history, &deadline)?;
        *source_kind = source_bin.source_kind;
        // A TCP probe costs far less than starting a pipeline to be refused again.
        if self.was_refused
            && let Some(fault) = source::diagnose(&source_bin.pipeline, false)
            && fault.reason == Reason::Refused
        {
            return Err(fault);
        }
        if source::respell_login(&source_bin.pipeline, self.respelled == Some(true)) {
            self.respelled.get_or_insert(false);
        }
        self.stuck.retain(|down| down.try_recv() == Err(TryRecvError::Empty));
        if self.stuck.len() >= MOST_STUCK {
            return Err(Reason::Busy.because("its driver hangs and does not let go of it"));
        }
        Connection::open(&self.camera, source_bin, deadline, &self.failed, &mut self.recordings)
    }

    /// For a source whose pipeline cannot even be built.
    fn presumed_source_kind(&self) -> SourceKind {
        let settings = &self.camera.settings;
        let kind = match settings.source {
            Source::Url { .. } | Source::Device(_) | Source::Csi(_) => Producer::Camera,
            _ => Producer::File,
        };
        SourceKind::new(kind, settings.live)
    }

    /// What is wrong with the stream's having ended, if anything.
    fn end_of(&self, connection: &Connection) -> Option<Fault> {
        let (source_kind, delivering) = {
            let state = connection.context.state();
            (state.source_kind, state.delivering)
        };
        if let Source::Csi(sensor) = &self.camera.settings.source
            && !delivering
        {
            return Some(Reason::NoDevice.because(jetson::why_no_frames(sensor)));
        }
        if !source_kind.has_an_end() {
            return Some(Reason::Disconnected.because("the camera ended the stream"));
        }
        if !delivering && self.camera.count.lock().next_frame == 0 {
            return Some(Reason::NoVideo.because("it has no frame that can be decoded"));
        }
        connection.check_length();
        None
    }
}
