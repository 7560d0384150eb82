//! Why a source gives no frames, in a fixed word and in prose.

use std::io;
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use gstreamer as gst;
use gstreamer::prelude::*;
use gstreamer::{CoreError, ResourceError, StreamError};

use super::{elements, logs};
use crate::model::camera::{MAX_PIXELS, MAX_SIDE};
use crate::model::geometry::Size;
use crate::model::redaction;

/// How long to wait when asking why a host could not be reached.
const KNOCK: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, PartialEq, Eq)]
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

impl Reason {
    /// The word that stands in a record.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Refused => "refused",
            Self::Unreachable => "unreachable",
            Self::WrongPassword => "wrong_password",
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

    pub fn because(self, detail: impl Into<String>) -> Fault {
        Fault { reason: self, detail: redaction::redact(&detail.into()) }
    }
}

impl Fault {
    pub fn no_video() -> Self {
        Reason::NoVideo.because("it has no video track")
    }

    pub fn no_decoder(caps: &gst::CapsRef) -> Self {
        Reason::NoDecoder.because(format!(
            "no decoder for {} is installed; most are in the package gstreamer1.0-libav",
            elements::codec_name(caps)
        ))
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

    pub fn from_message(message: &gst::message::Error) -> Self {
        let (error, debug) = (message.error(), message.debug().unwrap_or_default());
        let element = message.src().and_then(|object| object.downcast_ref::<gst::Element>());
        let name = element.map(elements::factory_name).unwrap_or_default();
        let is_source = element.is_some_and(|element| elements::is_a(element, "Source"));
        // The first line of the debug text only says where in the library it happened.
        let cause = debug.split_once('\n').map_or("", |(_, cause)| cause);
        let said =
            [error.message(), cause].join(" ").split_whitespace().collect::<Vec<_>>().join(" ");
        // A server's own phrase, and the address that it redirects to, may echo a secret.
        let said = http_status(cause).map_or(said, |status| format!("it answers {status}"));
        let said = logs::redact(&format!("{name}: {said}"));

        let explained = |reason: Reason, what: &str| reason.because(format!("{what} ({said})"));
        match (error.kind::<ResourceError>(), error.kind::<StreamError>()) {
            (Some(ResourceError::NotAuthorized), _) if name != "v4l2src" => {
                explained(Reason::WrongPassword, "the user name or password is wrong or missing")
            }
            (Some(ResourceError::NotFound), _) if name == "v4l2src" => {
                Reason::NoDevice.because(said)
            }
            (Some(ResourceError::NotFound), _) if is_source => {
                explained(Reason::WrongPath, "there is nothing at this path")
            }
            (Some(ResourceError::Busy), _) if is_source => {
                explained(Reason::Busy, "another program is using it")
            }
            (Some(ResourceError::Read | ResourceError::Write), _)
                if is_source && name != "filesrc" =>
            {
                Reason::Disconnected.because(said)
            }
            (_, Some(StreamError::TypeNotFound | StreamError::WrongType)) => {
                explained(Reason::NoVideo, "it is not a video or a picture")
            }
            _ if name == "rtspsrc" && said.contains("No supported stream") => {
                explained(Reason::NoVideo, "it offers no video, or none over this transport")
            }
            _ if name == "qtdemux" && cause.contains("no known streams") => explained(
                Reason::NoVideo,
                "it has no index, as when its recorder stopped without finishing it",
            ),
            (_, Some(StreamError::CodecNotFound)) => Reason::NoDecoder.because(said),
            _ if error.matches(CoreError::MissingPlugin) => Reason::NoDecoder.because(said),
            _ if cause.contains("not-negotiated") => {
                explained(Reason::DecodeFailed, "two elements agree on no format or size")
            }
            // A Jetson's elements fail like this: they stop the stream and post no error.
            _ if cause.contains("reason error") => {
                explained(Reason::DecodeFailed, "an element failed without saying why")
            }
            _ if element.is_some_and(elements::handles_pictures) => {
                Reason::DecodeFailed.because(said)
            }
            _ => Reason::Failed.because(said),
        }
    }

    /// GStreamer says only that it could not connect. Trying it ourselves tells why.
    pub fn from_tcp_probe(host: &str, port: u16) -> Option<Self> {
        let Ok(addresses) = (host, port).to_socket_addrs() else {
            return Some(Reason::Unreachable.because(format!("the host name {host} is not known")));
        };
        let mut failure = None;
        for address in addresses.take(2) {
            failure = Some(TcpStream::connect_timeout(&address, KNOCK).err()?);
        }
        failure.map(|error| match error.kind() {
            io::ErrorKind::ConnectionRefused => Reason::Refused.because(format!(
                "{host} refuses connections to port {port}; is the port right, and the stream turned on?"
            )),
            _ => Reason::Unreachable.because(format!("{host} does not answer on port {port}: {error}")),
        })
    }
}

/// The status in `souphttpsrc`'s "PHRASE (STATUS), URL: …".
fn http_status(cause: &str) -> Option<ureq::http::StatusCode> {
    cause.split_once("), URL: ")?.0.rsplit_once('(')?.1.parse().ok()
}
