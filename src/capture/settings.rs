//! Where a camera's frames come from, and how they are fetched.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::analyzer::settings::{AnalysisSize, CameraSettings};
use crate::model::geometry::Size;
use crate::model::secret::Secret;
use crate::schema::types::{Name, Switch, key_type};
use crate::schema::{Invalid, values};

key_type!(Fps: f64 = values::fps, { "type": ["number", "string"] });
key_type!(Timeout: seconds in Duration::from_millis(100)..=Duration::from_secs(3600));
key_type!(Frames: Decode, one of "all" => Decode::All, "on_change" => Decode::OnChange, "keyframes" => Decode::Keyframes);
key_type!(Decoder: DecoderChoice, one of "auto" => DecoderChoice::Auto, "software" => DecoderChoice::Software);
key_type!(Protocol: Transport, one of "tcp" => Transport::Tcp, "udp" => Transport::Udp);
key_type!(Sha256: Fingerprint = Fingerprint::parse, { "type": "string" });

/// A `[[camera]]`: its analysis, whose settings it lends, and its source.
#[derive(Clone, Debug, PartialEq)]
pub struct CameraConfig {
    pub analysis: Arc<CameraSettings>,
    /// A reload restarts the pipeline only when this changes.
    pub capture: CaptureSettings,
}

impl CameraConfig {
    pub fn new(name: impl Into<String>, capture: CaptureSettings) -> Self {
        Self { analysis: CameraSettings::new(name).into(), capture }
    }
}

impl Deref for CameraConfig {
    type Target = CameraSettings;

    fn deref(&self) -> &CameraSettings {
        &self.analysis
    }
}

impl DerefMut for CameraConfig {
    fn deref_mut(&mut self) -> &mut CameraSettings {
        Arc::make_mut(&mut self.analysis)
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default = "CaptureSettings::defaults")]
pub struct CaptureSettings {
    #[serde(skip)]
    pub source: Source,
    /// Overrides what the source says of itself.
    #[serde(with = "Switch")]
    pub live: Option<bool>,
    /// The most frames to analyse in a second.
    #[serde(with = "Fps")]
    pub fps: Option<f64>,
    /// Which frames are decoded: all by default. `on_change` decodes only keyframes while all is quiet.
    #[serde(with = "Frames")]
    pub decode: Decode,
    /// By default, the hardware decoder where there is one.
    #[serde(with = "Decoder")]
    pub decoder: DecoderChoice,
    /// Read a Jetson's NVMM buffers in place.
    #[serde(with = "Switch")]
    pub zero_copy: bool,
    /// How RTSP carries the video: TCP by default.
    #[serde(with = "Protocol")]
    pub transport: Transport,
    /// The ONVIF profile to play, by name or token. By default, the smallest that is large enough.
    #[serde(with = "Name")]
    pub profile: Option<String>,
    /// The analysis size of an ONVIF camera, which picks its profile.
    #[serde(skip)]
    pub wanted_size: AnalysisSize,
    #[serde(skip)]
    pub trust: Trust,
    /// The silence after which a camera is offline. 5 seconds by default.
    #[serde(with = "Timeout")]
    pub stall_timeout: Duration,
    /// How long the first frame may take. 15 seconds by default.
    #[serde(with = "Timeout")]
    pub first_frame_timeout: Duration,
    /// Whatever must be masked in messages about this camera.
    #[serde(skip)]
    pub secrets: Vec<Secret>,
    /// The camera is only being tried, so a launch line records and sends nothing.
    #[serde(skip)]
    pub dry_run: bool,
    /// A file in whose first second something changes is read twice, so that it is seen.
    #[serde(skip)]
    pub judges_first_second: bool,
}

impl CaptureSettings {
    fn defaults() -> Self {
        Self::new(Source::Launch(Vec::new()))
    }

    pub fn new(source: Source) -> Self {
        Self {
            source,
            live: None,
            fps: None,
            decode: Decode::All,
            decoder: DecoderChoice::Auto,
            zero_copy: false,
            transport: Transport::Tcp,
            profile: None,
            wanted_size: AnalysisSize::Default,
            trust: Trust::default(),
            stall_timeout: Duration::from_secs(5),
            first_frame_timeout: Duration::from_secs(15),
            dry_run: false,
            judges_first_second: false,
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
    /// A Jetson's CSI camera.
    Csi(Sensor),
    /// The words of a launch line, as a shell would hand them to `gst-launch-1.0`.
    Launch(Vec<Secret>),
}

/// Without a size or a rate, NVIDIA's element takes 1920x1080 at 30 frames a second.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sensor {
    pub number: u32,
    pub size: Option<Size>,
    pub rate: Option<u32>,
}

/// Which TLS certificates a camera may show. By default, those that the system trusts.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Trust {
    pub fingerprint: Option<Fingerprint>,
    pub ca_file: Option<PathBuf>,
}

/// The SHA-256 of a certificate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fingerprint(pub [u8; 32]);

impl Fingerprint {
    /// Takes it as browsers show it, and as `openssl x509 -fingerprint` does.
    fn parse(text: &str) -> Result<Self, Invalid> {
        let text = text.rsplit('=').next().unwrap_or(text).trim().to_ascii_lowercase();
        let digits =
            text.trim_start_matches("sha256").chars().filter(|&c| !c.is_whitespace() && c != ':');
        let digits: Option<Vec<_>> = digits.map(|digit| digit.to_digit(16)).collect();
        match digits.filter(|digits| digits.len() == 64) {
            Some(digits) => {
                Ok(Self(std::array::from_fn(|at| (digits[2 * at] << 4 | digits[2 * at + 1]) as u8)))
            }
            None => {
                Err("expected the certificate's SHA-256: 64 hex digits, with colons or without"
                    .into())
            }
        }
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl Source {
    pub fn is_onvif(&self) -> bool {
        matches!(self, Self::Url { url, .. } if url.expose().starts_with("onvif:"))
    }

    /// What records call the file, if the source is one.
    pub fn file_label(&self) -> Option<String> {
        let Self::File(path) = self else { return None };
        Some(std::path::absolute(path).as_ref().unwrap_or(path).to_string_lossy().into_owned())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decode {
    All,
    /// Keyframes while nothing happens, and all frames of the times when something does.
    OnChange,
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
