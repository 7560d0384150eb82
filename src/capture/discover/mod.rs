//! Finds cameras, and a camera's streams. Nothing here runs unless the user asks.

mod multicast;

use std::time::Duration;

use url::{Position, Url};

pub use self::multicast::{Announced, search};
use super::fault::{Fault, Reason};
use super::network::deadline::Deadline;
pub use super::network::onvif::Profile;
use super::network::onvif::{self, Device};
use super::network::{Target, printable, rtsp};
use super::settings::CaptureSettings;
use crate::analyzer::settings::AnalysisSize;

/// The standard's, then those of Reolink, TP-Link, Xiongmai and others.
const ONVIF_PORTS: [u16; 5] = [80, 8000, 2020, 8899, 8080];
/// For finding out whether a port speaks ONVIF or has a path.
const SHORT_WAIT: Duration = Duration::from_secs(4);
/// Each maker's main stream, and its substream.
const PATHS: [(&str, &[&str]); 14] = [
    ("Hikvision", &["/Streaming/Channels/101", "/Streaming/Channels/102"]),
    (
        "Dahua or Amcrest",
        &["/cam/realmonitor?channel=1&subtype=0", "/cam/realmonitor?channel=1&subtype=1"],
    ),
    ("Reolink", &["/h264Preview_01_main", "/h264Preview_01_sub"]),
    ("Reolink", &["/Preview_01_main", "/Preview_01_sub"]),
    ("TP-Link", &["/stream1", "/stream2"]),
    ("Axis", &["/axis-media/media.amp"]),
    ("Uniview", &["/media/video1", "/media/video2"]),
    ("Hanwha", &["/profile2/media.smp", "/profile3/media.smp"]),
    ("Foscam", &["/videoMain", "/videoSub"]),
    ("Vivotek", &["/live.sdp", "/live2.sdp"]),
    ("Panasonic", &["/MediaInput/h264"]),
    ("Eufy", &["/live0"]),
    ("HiSilicon", &["/11", "/12"]),
    ("its maker", &["/"]),
];

/// What a camera offers.
#[derive(Debug)]
pub struct Survey {
    /// Its maker and model, or whose paths it has.
    pub description: String,
    pub streams: Vec<Offer>,
    /// Which of them suits the default analysis size.
    pub best: usize,
}

#[derive(Debug)]
pub struct Offer {
    pub profile: Profile,
    /// The `source` that plays it, without a login. With `onvif://`, `profile` picks the stream.
    pub source: String,
    /// Its RTSP URL, fit to be shown.
    pub url: String,
}

/// Asks the camera at the host of `settings` for its streams: by ONVIF, or else at the makers'
/// paths. If the URL has a port, no other is tried. The first refused login ends it.
pub fn survey(settings: &CaptureSettings) -> Result<Survey, Fault> {
    let target = Target::of(settings).filter(|target| target.url.has_host());
    let target = target.ok_or_else(|| Reason::Failed.because("expected a camera's address"))?;
    let at = |scheme: &str, port: Option<u16>| {
        let host = &target.url[Position::BeforeHost..Position::AfterHost];
        let port = port.map(|port| format!(":{port}")).unwrap_or_default();
        let url = Url::parse(&format!("{scheme}://{host}{port}")).expect("a URL's own host");
        Target { url, ..target.clone() }
    };
    let (scheme, port) = (target.url.scheme(), target.url.port());
    let ports = match port {
        Some(_) if scheme.starts_with("rtsp") => Vec::new(),
        Some(port) => vec![port],
        None => ONVIF_PORTS.to_vec(),
    };
    let mut untrusted = None;
    for port in ports {
        let (camera, deadline) =
            (at("onvif", Some(port).filter(|&port| port != 80)), Deadline::after(SHORT_WAIT));
        let surveyed = Device::connect(&camera, &deadline).and_then(|device| {
            deadline.set(settings.first_frame_timeout);
            by_onvif(device, &camera, &deadline)
        });
        match surveyed {
            // It may be only the camera's web page that has moved to HTTPS.
            Err(fault) if fault.reason == Reason::BadCertificate => untrusted = Some(fault),
            Err(fault) if fault.reason != Reason::WrongPassword => {
                log::debug!("no ONVIF on port {port}: {fault}")
            }
            surveyed => return surveyed,
        }
    }
    by_paths(&at(if scheme == "rtsps" { scheme } else { "rtsp" }, port)).map_err(|fault| {
        untrusted.filter(|_| fault.reason != Reason::WrongPassword).unwrap_or(fault)
    })
}

fn by_onvif(mut device: Device, camera: &Target, deadline: &Deadline) -> Result<Survey, Fault> {
    let profiles = device.profiles()?;
    let (best, mut streams) = (best(&profiles)?, Vec::new());
    for (index, profile) in profiles.into_iter().enumerate() {
        let stream = device.stream(&profile)?;
        // Some cameras list their streams to anyone, so only RTSP shows that a login is needed.
        if index == best
            && camera.login.is_none()
            && stream.url.host_str() == camera.url.host_str()
            && let Err(fault) = rtsp::describe(&stream, &Deadline::after(SHORT_WAIT))
            && fault.reason == Reason::WrongPassword
        {
            return Err(fault);
        }
        // Some cameras put the login in the path.
        let url = stream.url.as_str();
        let shown = url
            .to_ascii_lowercase()
            .find("password")
            .map_or(url.to_owned(), |at| format!("{}***", &url[..at]));
        streams.push(Offer { profile, source: camera.url.to_string(), url: printable(&shown) });
    }
    deadline.set(SHORT_WAIT);
    // A viewer's account may not be allowed this.
    let model = device.model().ok().flatten();
    Ok(Survey {
        description: format!("{}, by ONVIF", model.as_deref().unwrap_or("A camera")),
        streams,
        best,
    })
}

fn by_paths(camera: &Target) -> Result<Survey, Fault> {
    for (maker, paths) in PATHS {
        let mut streams = Vec::new();
        for (path, name) in paths.iter().zip(["main", "sub"]) {
            let source = format!("{}{path}", camera.url);
            let stream =
                Target { url: source.parse().expect("a host and a path"), ..camera.clone() };
            match rtsp::describe(&stream, &Deadline::after(SHORT_WAIT)) {
                Ok(track) => {
                    let (codec, size) = (onvif::codec_name(&track.encoding), track.size());
                    let profile =
                        Profile { name: name.into(), token: name.into(), codec, size, rate: None };
                    streams.push(Offer { profile, url: source.clone(), source });
                }
                // These are some of the ways in which cameras say that a path is wrong.
                Err(fault)
                    if matches!(
                        fault.reason,
                        Reason::WrongPath | Reason::Failed | Reason::NoVideo | Reason::Disconnected
                    ) => {}
                Err(fault) => return Err(fault),
            }
        }
        if !streams.is_empty() {
            let best = best(&streams.iter().map(|it| it.profile.clone()).collect::<Vec<_>>())?;
            return Ok(Survey {
                description: format!("A camera without ONVIF, at the paths of {maker}"),
                streams,
                best,
            });
        }
    }
    Err(Reason::WrongPath.because(
        "it has no ONVIF and none of the well-known RTSP paths; turn ONVIF on in its settings, or \
         look up its RTSP URL in its manual",
    ))
}

fn best(profiles: &[Profile]) -> Result<usize, Fault> {
    let chosen = onvif::choose(profiles, None, AnalysisSize::Default)?;
    Ok(profiles.iter().position(|profile| profile == chosen).unwrap_or_default())
}
