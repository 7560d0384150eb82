//! Puts GStreamer's errors into a fixed word and plain prose.

use gstreamer as gst;
use gstreamer::prelude::*;
use gstreamer::{CoreError, ResourceError, StreamError};

use crate::capture::fault::{Fault, Reason};
use crate::capture::{elements, logs};

impl Fault {
    pub fn no_decoder(caps: &gst::CapsRef) -> Self {
        Reason::NoDecoder.because(format!(
            "no decoder for {} is installed; most are in the package gstreamer1.0-libav",
            elements::codec_name(caps)
        ))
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
}

/// The status in `souphttpsrc`'s "PHRASE (STATUS), URL: …".
fn http_status(cause: &str) -> Option<ureq::http::StatusCode> {
    cause.split_once("), URL: ")?.0.rsplit_once('(')?.1.parse().ok()
}
