//! The clients for RTSP, HTTP and ONVIF cameras, which feed a pipeline through an `appsrc`.
//!
//! GStreamer's own sources repeat a refused login, know no SHA-256 Digest and cannot pin a
//! certificate, and those of a JetPack are never updated. `retina` has no TLS and does not reorder
//! UDP. So the protocols are spoken here, and GStreamer takes the video out of what arrives.

pub mod deadline;
mod digest;
mod http;
mod link;
mod login;
pub mod onvif;
pub mod rtsp;
mod trust;

use gstreamer as gst;
use gstreamer_app::AppSrc;
use url::Url;

use self::deadline::Deadline;
pub use self::login::Login;
use super::fault::{Fault, Reason};
use super::logs;
use super::settings::{CaptureSettings, Source, Transport, Trust};
use super::source::kind::SourceKind;
use crate::model::secret::Secret;

const USER_AGENT: &str = concat!("tilewatch/", env!("CARGO_PKG_VERSION"));
const MOST_REDIRECTS: usize = 8;
/// What waits in the `appsrc`. More stays in the socket.
const QUEUED_BYTES: u64 = 1 << 20;

/// A URL, with what it takes to be let in.
#[derive(Clone)]
pub struct Target {
    pub url: Url,
    pub login: Option<Login>,
    pub trust: Trust,
}

impl Target {
    /// `None` unless the source is a URL of a scheme that is spoken here.
    pub fn of(settings: &CaptureSettings) -> Option<Self> {
        let Source::Url { url, user, password } = &settings.source else { return None };
        let url = Url::parse(url.expose()).ok()?;
        let login = (user.is_some() || password.is_some()).then(|| Login {
            user: user.clone().unwrap_or_default(),
            password: password.clone().unwrap_or_else(|| Secret::new("")),
        });
        ["rtsp", "rtsps", "rtspt", "rtspu", "http", "https", "onvif"]
            .contains(&url.scheme())
            .then(|| Self { url, login, trust: settings.trust.clone() })
    }

    /// Whether the login may go to `url`, which the camera has named: it is on the same host, and
    /// is encrypted if this one is.
    fn shares_login_with(&self, url: &Url) -> bool {
        link::host(url).eq_ignore_ascii_case(link::host(&self.url))
            && (link::is_tls(url) || !link::is_tls(&self.url))
    }
}

/// Moves what the camera sends into the `appsrc`, until it ends or the deadline is cancelled.
pub type Pump = Box<dyn FnOnce(&AppSrc) -> Result<(), Fault> + Send>;

/// An open connection to a camera or a server.
pub struct Feed {
    pub source: AppSrc,
    /// Without one, the `appsrc` asks for its data.
    pub pump: Option<Pump>,
    pub transport: &'static str,
    pub source_kind: SourceKind,
}

pub enum Opened {
    Feed(Feed),
    /// Only GStreamer's own elements can read this.
    LeftToGstreamer(SourceKind),
}

/// What a camera's earlier connections have shown.
#[derive(Default)]
pub struct History {
    http: http::History,
}

/// Connects and logs in, within `first_frame_timeout`.
pub fn open(
    target: &Target,
    settings: &CaptureSettings,
    history: &mut History,
    deadline: &Deadline,
) -> Result<Opened, Fault> {
    deadline.set(settings.first_frame_timeout);
    let play = |target: &Target, transport| {
        rtsp::open(target, transport, settings.live, deadline).map(Opened::Feed)
    };
    match target.url.scheme() {
        "http" | "https" => http::open(target, settings, &mut history.http, deadline),
        "onvif" => {
            let mut device = onvif::Device::connect(target, deadline)?;
            let profiles = device.profiles()?;
            let profile =
                onvif::choose(&profiles, settings.profile.as_deref(), settings.wanted_size)?;
            let stream = device.stream(profile)?;
            deadline.set(settings.first_frame_timeout);
            play(&stream, settings.transport).map_err(|fault| match fault.reason {
                Reason::WrongPassword if stream.login.is_none() && target.login.is_some() => {
                    Reason::WrongPassword.because(format!(
                        "its stream is on another host, {}, which is not given the password; if \
                         that host is yours, make its rtsp:// URL the source",
                        link::host(&stream.url)
                    ))
                }
                _ => fault,
            })
        }
        "rtspt" => play(target, Transport::Tcp),
        "rtspu" => play(target, Transport::Udp),
        _ => play(target, settings.transport),
    }
}

/// Buffers have times if there are `caps`. Without, they are bytes whose type has yet to be found.
fn app_source(caps: Option<gst::Caps>) -> Result<AppSrc, Fault> {
    use gst::prelude::*;
    let source = super::elements::make("appsrc")?.downcast::<AppSrc>().expect("an appsrc");
    source.set_format(if caps.is_some() { gst::Format::Time } else { gst::Format::Bytes });
    source.set_property("is-live", caps.is_some());
    source.set_property("block", true);
    source.set_max_bytes(QUEUED_BYTES);
    source.set_caps(caps.as_ref());
    Ok(source)
}

fn push(source: &AppSrc, data: Vec<u8>, time: Option<std::time::Duration>) -> Result<(), Fault> {
    let mut buffer = gst::Buffer::from_mut_slice(data);
    buffer.make_mut().set_pts(time.and_then(|time| gst::ClockTime::try_from(time).ok()));
    source.push_buffer(buffer).map(drop).map_err(|_| Reason::Failed.because("its pipeline stopped"))
}

/// What a status of RTSP or HTTP means. The server's own phrase may echo a secret, and is left out.
fn refusal(status: u16) -> Fault {
    let (reason, what) = match status {
        401 => (Reason::WrongPassword, "the user name or password is wrong or missing"),
        403 => (Reason::WrongPassword, "this user is refused, or has been locked out"),
        404 | 410 => {
            (Reason::WrongPath, "there is nothing at this path; `tilewatch discover` finds paths")
        }
        453 | 503 => (Reason::Busy, "it is not ready, or has too many clients"),
        461 => (Reason::NoVideo, "it offers no video over this transport"),
        _ => (Reason::Failed, "it refuses the request"),
    };
    reason.because(format!("{what} (it answers {status})"))
}

/// Makes a device's own words fit to be shown on a terminal.
pub fn printable(text: &str) -> String {
    const MOST_CHARACTERS: usize = 200;
    let text = logs::redact(text.trim());
    text.chars().filter(|c| !c.is_control()).take(MOST_CHARACTERS).collect()
}
