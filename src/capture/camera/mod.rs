//! What outlives a camera's connections: its numbering, its state, and its frame sender.

pub mod loss;
pub mod opening;
pub mod outage;
pub mod rate;
pub mod sizes;
pub mod timeline;

use std::collections::HashSet;
use std::fmt;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;

use self::loss::LossMeter;
use self::opening::Opening;
use self::outage::{News, Outage};
use self::rate::{FrameDecimator, Pacer};
use self::sizes::FrameSizes;
use self::timeline::Timeline;
use super::fault::{Fault, Reason};
use super::settings::{CaptureSettings, Source};
use super::tap::Tap;
use crate::analyzer::engine::{FrameSender, Gpu};
use crate::model::geometry::Size;
use crate::model::record::{self, CameraState, EndReason, Record};

/// What a source delivers, and how.
#[derive(Clone, Debug)]
pub struct Stream {
    pub codec: String,
    pub size: Size,
    /// The frames a second that it declares.
    pub rate: Option<f64>,
    /// How it crosses the network, if it does.
    pub transport: Option<&'static str>,
    /// The decode path of its frames.
    pub path: &'static str,
    /// The frames never leave the GPU's memory.
    pub on_device: bool,
}

impl fmt::Display for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.codec, self.size)?;
        if let Some(rate) = self.rate {
            write!(f, " at {} fps", (rate * 100.0).round() / 100.0)?;
        }
        if let Some(transport) = self.transport {
            write!(f, " over {transport}")?;
        }
        write!(f, ", {}", self.path)
    }
}

pub struct Camera {
    pub name: String,
    pub settings: CaptureSettings,
    pub gpu: Option<Gpu>,
    /// Absent when the camera is only being tried.
    pub sender: Option<FrameSender>,
    pub tap: Mutex<Option<Tap>>,
    pub count: Mutex<Position>,
    pub loss: Mutex<LossMeter>,
    pub sizes: Mutex<FrameSizes>,
    pub opening: Mutex<Opening>,
    /// When a file says that it was made.
    pub recorded_at: Mutex<Option<SystemTime>>,
    /// A file's length, once it is known.
    pub length: Mutex<Option<Duration>>,
    /// Its file marks no frame as a keyframe, so the decoder gets all of them.
    pub lacks_keyframe_flags: AtomicBool,
    /// Its URL has turned out to be a file.
    pub is_file: AtomicBool,
    outage: Mutex<Outage>,
    warned: Mutex<HashSet<String>>,
}

/// How far the camera's frames have come.
pub struct Position {
    pub timeline: Timeline,
    pub decimator: FrameDecimator,
    pub pacer: Pacer,
    /// Frames before this one have been handed on, also if a file is now read again.
    pub next_frame: u64,
    /// Likewise for the tap.
    pub next_encoded: u64,
    /// The frames that were left out after the last one of a connection.
    pub skipped_at_end: u64,
}

impl Camera {
    pub fn new(
        name: &str,
        settings: CaptureSettings,
        sender: Option<FrameSender>,
        gpu: Option<Gpu>,
    ) -> Self {
        let count = Position {
            timeline: Timeline::default(),
            decimator: FrameDecimator::new(settings.fps),
            pacer: Pacer::default(),
            next_frame: 0,
            next_encoded: 0,
            skipped_at_end: 0,
        };
        let opening = if settings.judges_first_second { Opening::Watching } else { Opening::Over };
        Self {
            name: name.to_owned(),
            settings,
            gpu,
            sender,
            tap: Mutex::default(),
            count: Mutex::new(count),
            loss: Mutex::default(),
            sizes: Mutex::default(),
            opening: Mutex::new(opening),
            recorded_at: Mutex::default(),
            length: Mutex::default(),
            lacks_keyframe_flags: AtomicBool::new(false),
            is_file: AtomicBool::new(false),
            outage: Mutex::new(Outage::new()),
            warned: Mutex::default(),
        }
    }

    /// What messages call the source: a file's path, or else the camera's name.
    pub fn label(&self) -> String {
        match &self.settings.source {
            Source::File(path) => path.display().to_string(),
            _ if self.name.starts_with("camera") => self.name.clone(),
            _ => format!("camera {}", self.name),
        }
    }

    /// Readies the numbering for another connection.
    pub fn reconnect(&self, starts_over: bool) {
        let mut count = self.count.lock();
        if starts_over {
            count.timeline = Timeline::default();
            count.decimator = FrameDecimator::new(self.settings.fps);
        } else {
            count.timeline.interrupt();
            count.next_encoded = 0;
        }
    }

    /// Whether its file has so far been read only to learn a background.
    pub fn must_start_over(&self) -> bool {
        self.sender.as_ref().is_some_and(|sender| self.opening.lock().decide(sender))
    }

    /// Readies the analysis for the file's first frame once more.
    pub fn start_over(&self) {
        *self.opening.lock() = Opening::Over;
        self.count.lock().next_frame = 0;
        self.sender.iter().for_each(FrameSender::rewind);
    }

    /// Logs what each connection would otherwise say again. True the first time.
    pub fn warn_once(&self, message: String) -> bool {
        let is_new = self.warned.lock().insert(message.clone());
        if is_new {
            log::warn!("{}: {message}", self.label());
        }
        is_new
    }

    /// Says once why `decode = "on_change"` saves nothing.
    pub fn report_full_decoding(&self, cause: &str, live: bool) {
        let detail = format!("all frames are decoded, since {cause}");
        if self.warn_once(detail.clone()) {
            self.report(Record::Notice(record::Notice {
                camera: Some(self.name.clone()),
                time: live.then(SystemTime::now),
                reason: "decoding_all".to_owned(),
                detail,
            }));
        }
    }

    pub fn end_run(&self, reason: EndReason) {
        if let Some(sender) = &self.sender {
            sender.end_run(reason);
        }
    }

    pub fn close(&self, reason: EndReason) {
        if let Some(sender) = &self.sender {
            sender.close(reason);
        }
    }

    pub fn report_online(&self, stream: &Stream) {
        if self.sender.is_some() && self.outage.lock().connected(Instant::now()) {
            log::info!("{}: online: {stream}", self.label());
            self.report_state(CameraState::Online, "connected", stream.to_string());
        }
    }

    /// Video arrives, and has had no keyframe for a while. That is no reason to hang up, but a
    /// camera that cannot see is not online.
    pub fn report_wait_for_keyframe(&self) {
        const DETAIL: &str = "video arrives, and nothing can be seen until its next keyframe; \
                              shorten the keyframe interval in the camera's settings";
        let is_online = self.outage.lock().is_online();
        match is_online {
            true => _ = self.report_offline(&Reason::NoFrames.because(DETAIL)),
            false => _ = self.warn_once(DETAIL.to_owned()),
        }
    }

    /// Returns how long to wait before the next try.
    pub fn report_offline(&self, fault: &Fault) -> Duration {
        let (news, wait) = self.outage.lock().failed(fault.reason, Instant::now());
        match news {
            News::WentOffline => {
                log::warn!("{}: offline: {}", self.label(), fault.detail);
                self.end_run(EndReason::Offline);
                self.report_state(
                    CameraState::Offline,
                    fault.reason.as_str(),
                    fault.detail.clone(),
                );
            }
            News::OtherReason => log::warn!("{}: still offline: {}", self.label(), fault.detail),
            News::Nothing => log::debug!("{}: still offline: {}", self.label(), fault.detail),
        }
        wait
    }

    pub fn report_loss(&self, now: Instant) {
        let Some(report) = self.loss.lock().report(now) else { return };
        let seconds = report.duration.as_millis() as f64 / 1000.0;
        if report.lasting && !report.was_lasting {
            log::warn!("{}: its link keeps losing packets, so events may be missed", self.label());
        }
        self.report(Record::Loss(record::Loss {
            camera: self.name.clone(),
            time: Some(SystemTime::now()),
            packets: report.packets,
            frames: report.frames,
            seconds,
            lasting: report.lasting,
        }));
    }

    pub fn report_truncation(&self, reached: Duration, claim: &str, live: bool) {
        let reached = reached.as_secs_f64();
        let detail = format!("it is truncated: it ends after {reached:.1} s but claims {claim}");
        let detail = format!("{}: {detail}", self.label());
        log::warn!("{detail}");
        self.report(Record::Notice(record::Notice {
            camera: Some(self.name.clone()),
            time: live.then(SystemTime::now),
            reason: "truncated".to_owned(),
            detail,
        }));
    }

    fn report_state(&self, state: CameraState, reason: &str, detail: String) {
        let (camera, time) = (self.name.clone(), Some(SystemTime::now()));
        self.report(Record::Camera(record::Camera {
            camera,
            time,
            state,
            reason: reason.to_owned(),
            detail,
        }));
    }

    fn report(&self, record: Record) {
        if let Some(sender) = &self.sender {
            sender.report(record);
        }
    }
}
