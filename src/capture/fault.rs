//! Why a source gives no frames, in a fixed word and in prose.

use std::io;
use std::net::{TcpStream, ToSocketAddrs};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crate::model::geometry::{MAX_PIXELS, MAX_SIDE, Size};
use crate::model::redaction;

/// How long to wait when asking why a host could not be reached.
const TCP_PROBE_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{detail}")]
pub struct Fault {
    pub reason: Reason,
    /// Holds no secret.
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Refused,
    Unreachable,
    WrongPassword,
    BadCertificate,
    WrongPath,
    NoDevice,
    NoPermission,
    Busy,
    NoFrames,
    Stalled,
    Disconnected,
    NoVideo,
    NoDecoder,
    DecodeFailed,
    TooLarge,
    Failed,
}

/// Why a decode path cannot be set up, or cannot read a frame.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct DecodeError(String);

impl From<String> for DecodeError {
    fn from(cause: String) -> Self {
        Self(cause)
    }
}

impl From<&str> for DecodeError {
    fn from(cause: &str) -> Self {
        Self(cause.into())
    }
}

impl Reason {
    /// The word that stands in a record.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Refused => "refused",
            Self::Unreachable => "unreachable",
            Self::WrongPassword => "wrong_password",
            Self::BadCertificate => "bad_certificate",
            Self::WrongPath => "wrong_path",
            Self::NoDevice => "no_device",
            Self::NoPermission => "no_permission",
            Self::Busy => "busy",
            Self::NoFrames => "no_frames",
            Self::Stalled => "stalled",
            Self::Disconnected => "disconnected",
            Self::NoVideo => "no_video",
            Self::NoDecoder => "no_decoder",
            Self::DecodeFailed => "decode_failed",
            Self::TooLarge => "too_large",
            Self::Failed => "failed",
        }
    }

    pub fn because(self, detail: impl ToString) -> Fault {
        Fault { reason: self, detail: redaction::redact(&detail.to_string()) }
    }
}

impl Fault {
    pub fn no_video() -> Self {
        Reason::NoVideo.because("it has no video track")
    }

    /// Refuses frames past the limits.
    pub fn check_size(Size { width, height }: Size) -> Result<(), Self> {
        if width.max(height) <= MAX_SIDE
            && u64::from(width) * u64::from(height) <= MAX_PIXELS as u64
        {
            return Ok(());
        }
        Err(Reason::TooLarge.because(format!(
            "its frames are {width}x{height}; the limit is {MAX_SIDE} a side and {MAX_PIXELS} pixels"
        )))
    }

    /// GStreamer says only that it could not connect. Trying it ourselves tells why.
    pub fn from_tcp_probe(host: &str, port: u16) -> Option<Self> {
        connect(host, port, TCP_PROBE_TIMEOUT).err()
    }
}

/// Of a connection to a camera. A fault that had to pass through `Read` comes back as it was.
impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(|error| {
            Reason::Disconnected.because(format!("the connection broke: {error}"))
        })
    }
}

/// Tries the host's first addresses, each for `timeout`.
pub fn connect(host: &str, port: u16, timeout: Duration) -> Result<TcpStream, Fault> {
    let mut fault = Reason::Unreachable.because(format!("the host name {host} is not known"));
    for address in (host, port).to_socket_addrs().into_iter().flatten().take(4) {
        fault = match TcpStream::connect_timeout(&address, timeout) {
            Ok(socket) => return Ok(socket),
            Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => Reason::Refused.because(format!(
                "{host} refuses connections to port {port}; is the port right, and the stream turned on?"
            )),
            Err(error) => Reason::Unreachable.because(format!("{host} does not answer on port {port}: {error}")),
        };
    }
    Err(fault)
}

pub fn spawn<T: Send + 'static>(
    job: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<JoinHandle<T>, Fault> {
    let spawned = thread::Builder::new().name(format!("camera-{job}")).spawn(work);
    spawned.map_err(|error| Reason::Failed.because(format!("cannot start a thread: {error}")))
}
