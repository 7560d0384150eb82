//! One camera's settings after validation.

use std::path::PathBuf;
use std::time::Duration;

use super::geometry::Size;
use super::health::HealthSettings;
use super::motion::Motion;
use super::record::Kind;
use super::rule::{Measure, Rule, Thermal};
use super::secret::Secret;
use super::zone::Zone;

/// The longest side of a frame or of the analysis size.
pub const MAX_SIDE: u32 = 16_384;
/// The most pixels in a frame or at the analysis size: twice those of 8K video.
pub const MAX_PIXELS: usize = 1 << 26;
const DEFAULT_LONGER_SIDE: u32 = 640;
const DEFAULT_TILE: u32 = 16;

#[derive(Clone, Debug, PartialEq)]
pub struct CameraSettings {
    /// Unique, and never holds credentials.
    pub name: String,
    /// A reload restarts the pipeline only when this changes.
    pub capture: CaptureSettings,
    pub size: AnalysisSize,
    pub tile: u32,
    pub zones: Vec<Zone>,
    /// Areas that no rule and no health check looks at.
    pub masks: Vec<Zone>,
    pub rules: Vec<Rule>,
    pub health: HealthSettings,
    pub thermal: Option<Thermal>,
}

impl CameraSettings {
    /// Motion over the whole picture and the usual health checks.
    pub fn new(name: impl Into<String>, capture: CaptureSettings) -> Self {
        Self {
            name: name.into(),
            capture,
            size: AnalysisSize::Default,
            tile: DEFAULT_TILE,
            zones: Vec::new(),
            masks: Vec::new(),
            rules: vec![Rule::new(Measure::Motion(Motion::default()))],
            health: HealthSettings::default(),
            thermal: None,
        }
    }

    /// The zone that `rule` names, or `None` for the whole picture.
    pub fn zone_of(&self, rule: &Rule) -> Option<&Zone> {
        self.zones.iter().find(|zone| Some(&zone.name) == rule.zone.as_ref())
    }

    /// The name in records of a health check or of scene change: its kind, unless one of the
    /// user's rules is called that.
    pub fn check_name(&self, kind: Kind) -> String {
        let mut name = kind.as_str().to_owned();
        while self.rules.iter().any(|rule| rule.name == name) {
            name.insert_str(0, "health_");
        }
        name
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct CaptureSettings {
    pub source: Source,
    /// Overrides what the source says of itself.
    pub live: Option<bool>,
    /// The most frames to analyse in a second.
    pub fps: Option<f64>,
    pub decode: Decode,
    pub decoder: DecoderChoice,
    /// Read a Jetson's NVMM buffers in place.
    pub zero_copy: bool,
    pub transport: Transport,
    /// The silence after which a camera is offline.
    pub stall_timeout: Duration,
    pub first_frame_timeout: Duration,
    /// The camera is only being tried, so a launch line records and sends nothing.
    pub dry_run: bool,
    /// Whatever must be struck from messages about this camera.
    pub secrets: Vec<Secret>,
}

impl CaptureSettings {
    pub fn new(source: Source) -> Self {
        Self {
            source,
            live: None,
            fps: None,
            decode: Decode::All,
            decoder: DecoderChoice::Auto,
            zero_copy: false,
            transport: Transport::Tcp,
            stall_timeout: Duration::from_secs(5),
            first_frame_timeout: Duration::from_secs(15),
            dry_run: false,
            secrets: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    /// A video, a picture, or a folder of numbered pictures.
    File(PathBuf),
    /// `url` has no user or password. Its query may still hold a token.
    Url { url: Secret, user: Option<String>, password: Option<Secret> },
    /// A V4L2 device.
    Device(PathBuf),
    /// A Jetson's CSI camera, by sensor number.
    Csi(u32),
    /// The words of a launch line, as a shell would hand them to `gst-launch-1.0`.
    Launch(Vec<Secret>),
}

impl Source {
    /// What records call the file, if the source is one.
    pub fn file_label(&self) -> Option<String> {
        let Self::File(path) = self else { return None };
        Some(std::path::absolute(path).as_ref().unwrap_or(path).to_string_lossy().into_owned())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decode {
    All,
    Keyframes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecoderChoice {
    /// The hardware decoder where there is one.
    Auto,
    Software,
}

/// How RTSP carries the video.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transport {
    Tcp,
    Udp,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum AnalysisSize {
    /// Longer side 640, shape kept, even, never enlarged.
    #[default]
    Default,
    Source,
    Exact(Size),
}

impl AnalysisSize {
    /// The size at which upright frames of `source` are analysed.
    pub fn of(self, source: Size) -> Size {
        match self {
            Self::Exact(size) => size,
            Self::Source => source,
            Self::Default => {
                let longer = source.width.max(source.height);
                let side = |side: u32| match longer > DEFAULT_LONGER_SIDE {
                    true => (side * DEFAULT_LONGER_SIDE + longer) / (2 * longer) * 2,
                    false => side & !1,
                };
                let fit = |length: u32| side(length).max(2).min(length);
                Size::new(fit(source.width), fit(source.height))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_size_keeps_the_shape_is_even_and_never_enlarges() {
        for ((width, height), expected) in [
            ((1920, 1080), (640, 360)),
            ((1920, 1088), (640, 362)),
            ((1080, 1920), (360, 640)),
            ((321, 241), (320, 240)),
            ((4000, 3), (640, 2)),
            ((1, 1), (1, 1)),
        ] {
            let size = AnalysisSize::Default.of(Size::new(width, height));
            assert_eq!((size.width, size.height), expected);
        }
    }
}
