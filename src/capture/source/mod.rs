//! Builds the source bin of a pipeline for each kind of source.

pub mod containers;
pub mod folder;
pub mod identity;
pub mod kind;
pub mod launch;
pub mod pictures;
pub mod pipes;

use std::fs::File;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use gstreamer as gst;
use gstreamer::prelude::*;
use gstreamer_app::AppSrc;
use url::Url;

use self::kind::{Producer, SourceKind};
use super::decode::jetson::csi_source;
use super::elements::{self, make, set_if_present};
use super::fault::{Fault, Reason};
use super::logs;
use super::network::deadline::Deadline;
use super::network::{self, Feed, History, Opened, Pump, Target};
use super::settings::{CaptureSettings, Source, Transport};
use crate::model::secret::Secret;

/// How long an RTSP packet may be late before it counts as lost, in milliseconds.
const RTSP_LATENCY: u32 = 200;
/// JPEG comes first, as USB 2 carries large raw frames only a few times a second.
const DEVICE_CAPS: &str = "image/jpeg; video/x-raw; video/x-h264; video/x-h265; video/x-bayer";

/// A pipeline that has not started and lacks its sink.
pub struct SourceBin {
    pub pipeline: gst::Pipeline,
    pub outputs: Vec<Output>,
    pub source_kind: SourceKind,
    pub transport: Option<&'static str>,
    /// What feeds its `appsrc`.
    pub pump: Option<(AppSrc, Pump)>,
}

/// Where the video may come out.
pub enum Output {
    Pad(gst::Pad),
    LaterPads(gst::Element),
    /// A launch line's branch that nothing reads.
    Unused(gst::Pad),
}

/// Connects to a network camera. Any other source is opened when its pipeline starts.
pub fn open(
    settings: &CaptureSettings,
    history: &mut History,
    deadline: &Deadline,
) -> Result<SourceBin, Fault> {
    let Some(target) = Target::of(settings) else { return build(settings) };
    match network::open(&target, settings, history, deadline)? {
        Opened::LeftToGstreamer(source_kind) => Ok(SourceBin { source_kind, ..build(settings)? }),
        Opened::Feed(Feed { source, pump, transport, source_kind }) => {
            let source_bin = assemble(&[source.clone().upcast()], source_kind)?;
            Ok(SourceBin {
                transport: Some(transport),
                pump: pump.map(|pump| (source, pump)),
                ..source_bin
            })
        }
    }
}

/// Of GStreamer's own sources. Opens no camera.
pub fn build(settings: &CaptureSettings) -> Result<SourceBin, Fault> {
    let (chain, kind) = match &settings.source {
        Source::File(path) => file(path)?,
        Source::Url { url, user, password } => {
            let password = password.as_ref().map_or("", Secret::expose);
            let login = (user.is_some() || !password.is_empty())
                .then(|| (user.as_deref().unwrap_or(""), password));
            (vec![from_url(url.expose(), login, settings)?], Producer::of_url(url.expose()))
        }
        Source::Device(path) => (device(path)?, Producer::Camera),
        Source::Csi(sensor) => {
            (csi_source(sensor).map_err(|cause| Reason::NoDevice.because(cause))?, Producer::Camera)
        }
        Source::Launch(words) => {
            return launch::build(words, settings).map_err(|cause| Reason::Failed.because(cause));
        }
    };
    assemble(&chain, SourceKind::new(kind, settings.live))
}

fn assemble(chain: &[gst::Element], source_kind: SourceKind) -> Result<SourceBin, Fault> {
    let pipeline = gst::Pipeline::new();
    let linked = pipeline.add_many(chain).and_then(|()| gst::Element::link_many(chain));
    linked.map_err(|error| Reason::Failed.because(error.to_string()))?;
    let output = |last: &gst::Element| {
        last.static_pad("src").map_or_else(|| Output::LaterPads(last.clone()), Output::Pad)
    };
    let outputs = chain.last().map(output).into_iter().collect();
    Ok(SourceBin {
        transport: rtsp_transport(&pipeline),
        pipeline,
        outputs,
        source_kind,
        pump: None,
    })
}

/// That of an `rtspsrc` which has no choice.
fn rtsp_transport(pipeline: &gst::Pipeline) -> Option<&'static str> {
    let source =
        elements::all(pipeline).into_iter().find(|it| elements::factory_name(it) == "rtspsrc")?;
    let allowed = source.property_value("protocols").serialize().ok()?;
    match (allowed.contains("tcp"), allowed.contains("udp")) {
        (true, false) => Some("TCP"),
        (false, true) => Some("UDP"),
        _ => None,
    }
}

fn file(path: &Path) -> Result<(Vec<gst::Element>, Producer), Fault> {
    let unreadable = |error: std::io::Error| match error.kind() {
        ErrorKind::NotFound => Reason::WrongPath.because("no such file"),
        _ => Reason::Failed.because(format!("cannot read it: {error}")),
    };
    let metadata = path.metadata().map_err(unreadable)?;
    // Opening a pipe would wait for its writer.
    if metadata.is_file() {
        File::open(path).map_err(unreadable)?;
        if metadata.len() == 0 {
            return Err(Reason::NoVideo.because("the file is empty"));
        }
    }
    if let Some(source) = pictures::source(path)? {
        return Ok((vec![source], Producer::File));
    }
    let source = make("filesrc")?;
    // A URI can hold a name that is not UTF-8, which the `location` property cannot.
    let uri = gst::glib::filename_to_uri(std::path::absolute(path).map_err(unreadable)?, None);
    let handler = source.dynamic_cast_ref::<gst::URIHandler>().expect("filesrc takes URIs");
    uri.and_then(|uri| handler.set_uri(&uri))
        .map_err(|error| Reason::Failed.because(error.to_string()))?;
    Ok((vec![source], if metadata.is_file() { Producer::File } else { Producer::Pipe }))
}

fn device(path: &Path) -> Result<Vec<gst::Element>, Fault> {
    let (source, filter) = (make("v4l2src")?, make("capsfilter")?);
    source.set_property("device", path.to_string_lossy().as_ref());
    filter.set_property_from_str("caps", DEVICE_CAPS);
    Ok(vec![source, filter])
}

/// Why a device cannot be opened, in plainer words than GStreamer's.
fn device_fault(path: &Path) -> Option<Fault> {
    let (error, path) = (File::options().read(true).write(true).open(path).err()?, path.display());
    Some(match error.kind() {
        ErrorKind::PermissionDenied => Reason::NoPermission
            .because(format!("no permission to use {path}; add this user to the video group")),
        ErrorKind::ResourceBusy => Reason::Busy.because(format!("another program is using {path}")),
        _ => Reason::NoDevice.because(format!("{path} is not there; is the camera plugged in?")),
    })
}

/// Looks for the cause of a fault outside GStreamer. It may take a second or two.
pub fn diagnose(pipeline: &gst::Pipeline, connected: bool) -> Option<Fault> {
    let text = |element: &gst::Element, property| element.property::<Option<String>>(property);
    elements::all(pipeline).iter().find_map(|element| {
        match elements::factory_name(element).as_str() {
            "v4l2src" => device_fault(Path::new(&text(element, "device")?)),
            "rtspsrc" | "souphttpsrc" | "curlhttpsrc" if !connected => {
                let url = Url::parse(&text(element, "location")?).ok()?;
                let port = url
                    .port_or_known_default()
                    .unwrap_or(if url.scheme().starts_with("rtsps") { 322 } else { 554 });
                // Behind a proxy, the host need not be within our reach.
                let direct = text(element, "proxy").is_none_or(|proxy| proxy.is_empty());
                direct.then(|| {
                    Fault::from_tcp_probe(url.host_str()?.trim_matches(['[', ']']), port)
                })?
            }
            _ => None,
        }
    })
}

fn from_url(
    url: &str,
    login: Option<(&str, &str)>,
    settings: &CaptureSettings,
) -> Result<gst::Element, Fault> {
    let open = |url: &str| {
        gst::Element::make_from_uri(gst::URIType::Src, url, None)
            .map_err(|error| Reason::Failed.because(logs::redact(error.message())))
    };
    let mut source = open(url)?;
    match login {
        Some((user, password)) if source.find_property("user-pw").is_some() => {
            log_in(&source, user, password)
        }
        Some((user, password)) => {
            logs::remember_login(user, password);
            let encode = |text| percent_encoding::utf8_percent_encode(text, logs::RESERVED_IN_URLS);
            source = open(&url.replacen(
                "://",
                &format!("://{}:{}@", encode(user), encode(password)),
                1,
            ))?;
        }
        None => {}
    }
    match elements::factory_name(&source).as_str() {
        "rtspsrc" => {
            source.set_property("latency", RTSP_LATENCY);
            // The waits for an answer and for a first UDP packet must outlast ours.
            for property in ["tcp-timeout", "timeout"] {
                source.set_property(property, 2 * settings.first_frame_timeout.as_micros() as u64);
            }
            take_first_video(&source);
        }
        "souphttpsrc" => {
            // Silence and retries are our business.
            let longest = settings.first_frame_timeout.max(settings.stall_timeout).as_secs();
            source.set_property("timeout", (2 * longest as u32 + 15).min(3600));
            source.set_property("retries", 0_i32);
        }
        _ => {}
    }
    Ok(source)
}

pub fn protocols(transport: Transport) -> &'static str {
    match transport {
        Transport::Tcp => "tcp",
        Transport::Udp => "udp+udp-mcast",
    }
}

/// Keeps the password out of the URL, which sources repeat in their messages.
pub fn log_in(source: &gst::Element, user: &str, password: &str) {
    logs::remember_login(user, password);
    for (property, value) in [("user-id", user), ("user-pw", password)] {
        set_if_present(source, property, value);
    }
}

/// libsoup sends a Basic login in Latin-1 where it can, and most cameras expect UTF-8. This spells
/// the login so that it comes out as UTF-8, if `apply`. Returns whether that makes a difference.
pub fn respell_login(pipeline: &gst::Pipeline, apply: bool) -> bool {
    let mut differs = false;
    let all = elements::all(pipeline);
    for source in all.iter().filter(|it| elements::factory_name(it) == "souphttpsrc") {
        let [user, password] = ["user-id", "user-pw"].map(|property| {
            let typed = source.property::<Option<String>>(property).unwrap_or_default();
            typed.bytes().map(char::from).collect::<String>()
        });
        if !(user.is_ascii() && password.is_ascii()) {
            differs = true;
            if apply {
                log_in(source, &user, &password);
            }
        }
    }
    differs
}

/// Asks the camera for no sound and no metadata.
fn take_first_video(rtsp: &gst::Element) {
    let taken = AtomicBool::new(false);
    rtsp.connect("select-stream", false, move |values| {
        let is_video = values[2].get::<gst::Caps>().is_ok_and(|caps| elements::is_rtp_video(&caps));
        Some((is_video && !taken.swap(true, Ordering::Relaxed)).to_value())
    });
}
