//! Sources, decoders and reconnection. The only user of GStreamer.
//!
//! Each camera has a `supervisor` thread, which builds one `pipeline` after another. `source`
//! makes the pipeline's first elements, `network` feeds those of a URL, and `decode` makes its
//! hardware path. `camera` outlives the pipelines: it numbers the frames and hands them to the
//! analyzer. `discover` finds cameras and their streams when the user asks.

mod camera;
pub mod decode;
pub mod discover;
pub mod elements;
mod fault;
pub mod inventory;
mod logs;
mod network;
mod pipeline;
pub mod plugins;
pub mod settings;
mod source;
mod supervisor;
mod tap;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;
use std::time::{Duration, Instant, SystemTime};

use crossbeam::channel::{self, Receiver, RecvTimeoutError, Sender, TryRecvError};
use gstreamer as gst;
use parking_lot::Mutex;

use self::camera::Camera;
pub use self::camera::Stream;
pub use self::camera::opening::FIRST_SECOND;
pub use self::camera::rate::FrameDecimator;
pub use self::camera::timeline::{Tick, Timeline};
pub use self::decode::nvdec::NVDEC;
use self::fault::spawn;
pub use self::fault::{DecodeError, Fault, Reason};
use self::network::Target;
pub use self::pipeline::wait_for_pipelines;
use self::settings::{CaptureSettings, Source};
pub use self::source::folder::{begins_video, has_video_ending, name_order, sources_in};
use self::source::launch;
pub use self::source::{containers, identity};
use self::supervisor::Supervisor;
pub use self::tap::{Encoded, Tap};
use crate::analyzer::engine::{FrameSender, Gpu};
use crate::model::error::Error;
use crate::model::record::EndReason;
use crate::tls;

/// Set by the program, before [`init`]. A library leaves its host's log handlers alone.
pub static MASKS_LIBRARY_LOGS: AtomicBool = AtomicBool::new(false);

/// Starts GStreamer, the first time.
pub fn init() -> Result<(), Error> {
    static STARTED: OnceLock<Result<(), Error>> = OnceLock::new();
    let start = || {
        gst::init().map_err(|error| Error::failed(format!("cannot start GStreamer: {error}")))?;
        if MASKS_LIBRARY_LOGS.load(Ordering::Relaxed) {
            logs::guard_library_logs();
        }
        Ok(())
    };
    STARTED.get_or_init(start).clone()
}

pub fn is_element(name: &str) -> bool {
    init().is_ok() && gst::ElementFactory::find(name).is_some()
}

/// What can be told of a source without starting it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Checked {
    /// For an HTTP URL, this is a guess until its server answers.
    pub live: bool,
    /// False if it is sure to give the tap nothing.
    pub encoded: bool,
    /// It is a file that loses nothing by being opened later.
    pub can_wait: bool,
    /// Tells the recording that it reads from others.
    pub recording: Option<u64>,
}

/// A bad launch line or URL is bad usage; a file that cannot be read is a failure.
pub fn check(settings: &CaptureSettings) -> Result<Checked, Error> {
    prepare(settings)?;
    settings.trust.ca_file.as_deref().map(|file| tls::roots(Some(file))).transpose()?;
    let source_bin = || {
        source::build(settings).map_err(|fault| match settings.source {
            Source::File(_) => Error::failed(fault.detail),
            _ => Error::usage(fault.detail),
        })
    };
    let (live, encoded) = match &settings.source {
        // A config may be checked on another machine than the one with the camera.
        Source::Csi(_) => (settings.live.unwrap_or(true), false),
        Source::Launch(_) => source_bin().map(|source_bin| {
            (source_bin.source_kind.is_live(), launch::has_encoded_frames(&source_bin))
        })?,
        _ if Target::of(settings).is_some() => (settings.live.unwrap_or(true), true),
        _ => (source_bin()?.source_kind.is_live(), true),
    };
    let is_stored = match &settings.source {
        // A pipe's writer may be feeding another of the sources too.
        Source::File(path) => path.is_file() || path.is_dir(),
        Source::Url { url, .. } => url.expose().starts_with("http"),
        _ => false,
    };
    let recording = identity::recording(&settings.source);
    Ok(Checked { live, encoded, can_wait: is_stored && !live, recording })
}

/// Connects, waits for one frame, and disconnects.
pub fn probe(name: &str, settings: &CaptureSettings, gpu: Option<Gpu>) -> Result<Stream, Fault> {
    let settings = &CaptureSettings { dry_run: true, ..settings.clone() };
    prepare(settings).map_err(|error| Reason::Failed.because(error.to_string()))?;
    let (_running, stop) = channel::bounded(0);
    Supervisor::new(Arc::new(Camera::new(name, settings.clone(), None, gpu)), stop).probe()
}

fn prepare(settings: &CaptureSettings) -> Result<(), Error> {
    settings.secrets.iter().for_each(|secret| logs::remember(secret.expose()));
    init()
}

/// A running camera. Dropping it stops it.
pub struct Capture {
    camera: Arc<Camera>,
    running: Mutex<Option<Sender<()>>>,
    finished: Receiver<()>,
    thread: Option<Result<JoinHandle<Result<(), Error>>, Error>>,
}

impl Capture {
    /// Feeds `sender`, and closes it when the source ends or fails for good.
    pub fn start(
        name: &str,
        settings: CaptureSettings,
        sender: FrameSender,
        gpu: Option<Gpu>,
        tap: Option<Tap>,
    ) -> Self {
        let camera = Arc::new(Camera::new(name, settings, Some(sender), gpu));
        *camera.tap.lock() = tap;
        let ((running, stop), (working, finished)) = (channel::bounded(0), channel::bounded(0));
        let closer = Closer { camera: camera.clone(), _working: working };
        let thread = spawn("watch", move || {
            let closer = closer;
            prepare(&closer.camera.settings)?;
            Supervisor::new(closer.camera.clone(), stop)
                .run()
                .map_err(|fault| failure(&closer.camera, &fault))
        });
        let thread = Some(thread.map_err(|fault| failure(&camera, &fault)));
        Self { camera, running: Mutex::new(Some(running)), finished, thread }
    }

    pub fn set_tap(&self, tap: Option<Tap>) {
        *self.camera.tap.lock() = tap;
    }

    /// How much of a file has been read, and its length.
    pub fn progress(&self) -> Option<(Duration, Duration)> {
        let length = (*self.camera.length.lock())?;
        Some((self.camera.count.lock().timeline.end().min(length), length))
    }

    /// How far a file has been read, with the frames that were left out.
    pub fn time_read(&self) -> Duration {
        let count = self.camera.count.lock();
        count.timeline.end_after(count.skipped_at_end)
    }

    /// When a file says that it was made.
    pub fn recorded_at(&self) -> Option<SystemTime> {
        *self.camera.recorded_at.lock()
    }

    /// Whether a source that was taken for a camera has turned out to be a file.
    pub fn is_file(&self) -> bool {
        self.camera.is_file.load(Ordering::Relaxed)
    }

    /// Closes the sender and starts to take the pipeline down. Never blocks.
    pub fn stop(&self, reason: EndReason) {
        self.camera.close(reason);
        self.running.lock().take();
    }

    pub fn is_finished(&self) -> bool {
        self.finished.try_recv() == Err(TryRecvError::Disconnected)
    }

    /// Why the source failed, if it did. A camera that is still stopping at `deadline` is left to it.
    pub fn join(mut self, deadline: Instant) -> Result<(), Error> {
        let is_late = self.finished.recv_deadline(deadline) == Err(RecvTimeoutError::Timeout);
        let Some(thread) = self.thread.take().filter(|_| !is_late) else { return Ok(()) };
        thread?.join().unwrap_or_else(|_| {
            Err(failure(&self.camera, &Reason::Failed.because("its thread panicked")))
        })
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        self.stop(EndReason::Shutdown);
    }
}

fn failure(camera: &Camera, fault: &Fault) -> Error {
    Error::failed(format!("{}: {}", camera.label(), fault.detail))
}

/// Closes the sender however the camera's thread ends.
struct Closer {
    camera: Arc<Camera>,
    _working: Sender<()>,
}

impl Drop for Closer {
    fn drop(&mut self) {
        self.camera.close(EndReason::EndOfStream);
    }
}
