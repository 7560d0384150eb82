//! Asks an ONVIF camera for its streams.

mod soap;
pub mod xml;

use std::net::IpAddr;

use quick_xml::escape::escape;
use url::{Position, Url};

use self::soap::{DEVICE, Soap};
use self::xml::Element;
use super::deadline::Deadline;
use super::{Target, link, printable};
use crate::analyzer::settings::AnalysisSize;
use crate::capture::fault::{Fault, Reason};
use crate::model::geometry::Size;

/// The one path that the standard fixes.
const DEVICE_PATH: &str = "/onvif/device_service";
const MEDIA: &str = "http://www.onvif.org/ver10/media/wsdl";
/// Only this service knows H.265.
const MEDIA2: &str = "http://www.onvif.org/ver20/media/wsdl";

/// One of a camera's streams.
#[derive(Clone, Debug, PartialEq)]
pub struct Profile {
    pub name: String,
    pub token: String,
    pub codec: String,
    pub size: Option<Size>,
    pub rate: Option<f64>,
}

pub struct Device {
    target: Target,
    soap: Soap,
    /// The media services that may work, the one in use last.
    media: Vec<(&'static str, Url)>,
}

impl Device {
    /// Takes an `onvif://` URL.
    pub fn connect(target: &Target, deadline: &Deadline) -> Result<Self, Fault> {
        let scheme = if matches!(target.url.port(), Some(443 | 8443)) { "https" } else { "http" };
        let path = Some(target.url.path()).filter(|path| path.len() > 1).unwrap_or(DEVICE_PATH);
        let url =
            format!("{scheme}://{}{path}", &target.url[Position::BeforeHost..Position::AfterPort]);
        let url =
            url.parse().map_err(|_| Reason::Unreachable.because("its address is not valid"))?;
        let target = Target { url, ..target.clone() };
        let mut device =
            Self { soap: Soap::connect(&target, deadline)?, target, media: Vec::new() };
        device.media = device.media_services()?;
        Ok(device)
    }

    /// Its maker and model, if it tells them.
    pub fn model(&mut self) -> Result<Option<String>, Fault> {
        let answer =
            optional(self.soap.call(&self.target.url, DEVICE, "GetDeviceInformation", ""))?;
        Ok(answer.and_then(|it| {
            Some(printable(&[it.text_of("Manufacturer")?, it.text_of("Model")?].join(" ")))
        }))
    }

    fn media_services(&mut self) -> Result<Vec<(&'static str, Url)>, Fault> {
        let arguments = "<m:IncludeCapability>false</m:IncludeCapability>";
        let answer = optional(self.soap.call(&self.target.url, DEVICE, "GetServices", arguments))?;
        let services = answer.as_ref().map(|it| it.all("Service")).unwrap_or_default();
        let listed = [MEDIA, MEDIA2].into_iter().filter_map(|name| {
            let service = services.iter().find(|it| it.text_of("Namespace") == Some(name))?;
            Some((name, self.service_url(service.text_of("XAddr")?)?))
        });
        let listed: Vec<_> = listed.collect();
        if !listed.is_empty() {
            return Ok(listed);
        }
        // Older cameras know only this call.
        let arguments = "<m:Category>All</m:Category>";
        let answer = self.soap.call(&self.target.url, DEVICE, "GetCapabilities", arguments)?;
        let url = answer.first("Media").and_then(|it| self.service_url(it.text_of("XAddr")?));
        Ok(Vec::from_iter(url.map(|url| (MEDIA, url))))
    }

    /// A camera behind a router names an address that only it can reach, so only the path counts.
    fn service_url(&self, named: &str) -> Option<Url> {
        let named = Url::parse(named.split_whitespace().next()?).ok()?;
        match self.target.shares_login_with(&named)
            && named.scheme() == self.target.url.scheme()
            && named.port().is_some()
        {
            true => Some(named),
            false => {
                let mut url = self.target.url.clone();
                url.set_path(named.path());
                url.set_query(named.query());
                Some(url)
            }
        }
    }

    /// Those with video. There is at least one.
    pub fn profiles(&mut self) -> Result<Vec<Profile>, Fault> {
        while let Some((service, url)) = self.media.last() {
            let arguments = if *service == MEDIA2 { "<m:Type>VideoEncoder</m:Type>" } else { "" };
            let answer = self.soap.call(url, service, "GetProfiles", arguments);
            let answer = if self.media.len() > 1 { optional(answer)? } else { Some(answer?) };
            let listed = answer.iter().flat_map(|answer| answer.all("Profiles"));
            let profiles: Vec<_> = listed.filter_map(profile).collect();
            if !profiles.is_empty() {
                return Ok(profiles);
            }
            self.media.pop();
        }
        Err(Reason::NoVideo.because("it lists no ONVIF profile with video"))
    }

    /// Where one of [`Device::profiles`] plays. Another host gets no login.
    pub fn stream(&mut self, profile: &Profile) -> Result<Target, Fault> {
        let (service, url) = self.media.last().ok_or_else(Fault::no_video)?;
        let setup = match *service {
            MEDIA2 => "<m:Protocol>RTSP</m:Protocol>",
            _ => {
                "<m:StreamSetup><tt:Stream>RTP-Unicast</tt:Stream>\
                  <tt:Transport><tt:Protocol>RTSP</tt:Protocol></tt:Transport></m:StreamSetup>"
            }
        };
        let arguments =
            format!("{setup}<m:ProfileToken>{}</m:ProfileToken>", escape(profile.token.as_str()));
        let answer = self.soap.call(url, service, "GetStreamUri", &arguments)?;
        let url = answer.text_of("Uri").and_then(|uri| Url::parse(uri).ok());
        let url = url.filter(|url| matches!(url.scheme(), "rtsp" | "rtsps") && url.has_host());
        let url =
            url.ok_or_else(|| Reason::NoVideo.because("it names no RTSP URL for its stream"))?;
        Ok(stream_target(&self.target, url, || {
            self.target
                .url
                .socket_addrs(|| None)
                .unwrap_or_default()
                .iter()
                .map(|it| it.ip())
                .collect()
        }))
    }
}

/// `addresses` are those of the camera's name, by which it may call itself.
fn stream_target(camera: &Target, mut url: Url, addresses: impl Fn() -> Vec<IpAddr>) -> Target {
    let _ = (url.set_username(""), url.set_password(None));
    let address = link::host(&url).parse::<IpAddr>().ok();
    if address.is_some_and(|address| address.is_unspecified()) {
        let _ = url.set_host(camera.url.host_str());
    }
    let is_same = link::host(&url).eq_ignore_ascii_case(link::host(&camera.url))
        || address.is_some_and(|address| addresses().contains(&address));
    Target { url, login: camera.login.clone().filter(|_| is_same), trust: camera.trust.clone() }
}

/// For a call that not every camera knows.
fn optional(answer: Result<Element, Fault>) -> Result<Option<Element>, Fault> {
    match answer {
        Err(fault) if matches!(fault.reason, Reason::Failed | Reason::WrongPath) => Ok(None),
        answer => answer.map(Some),
    }
}

fn profile(listed: &Element) -> Option<Profile> {
    let encoder = listed.first("VideoEncoderConfiguration").or(listed.first("VideoEncoder"))?;
    let token = listed.token.clone()?;
    let side =
        |name| encoder.first("Resolution")?.number(name).filter(|it| (1..1 << 16).contains(it));
    Some(Profile {
        name: printable(listed.child("Name").map_or(&token, |name| name.text())),
        token,
        codec: codec_name(encoder.text_of("Encoding").unwrap_or_default()),
        size: side("Width").zip(side("Height")).map(|(width, height)| Size::new(width, height)),
        rate: encoder.number("FrameRateLimit").filter(|rate| (0.001..=10_000.0).contains(rate)),
    })
}

/// Of an encoding as ONVIF and SDP name it.
pub fn codec_name(encoding: &str) -> String {
    printable(encoding).replace("H26", "H.26")
}

/// The profile with the `wanted` name or token, or else the smallest that is not below the
/// analysis size, or else the largest.
pub fn choose<'a>(
    profiles: &'a [Profile],
    wanted: Option<&str>,
    analysis: AnalysisSize,
) -> Result<&'a Profile, Fault> {
    if let Some(wanted) = wanted {
        let by_name = || profiles.iter().find(|it| it.name.eq_ignore_ascii_case(wanted));
        return profiles.iter().find(|it| it.token == wanted).or_else(by_name).ok_or_else(|| {
            let names: Vec<_> = profiles.iter().map(|it| it.name.as_str()).collect();
            Reason::WrongPath.because(format!(
                "it has no profile {wanted}, but {}",
                printable(&names.join(", "))
            ))
        });
    }
    let area = |profile: &Profile| profile.size.map_or(0, Size::area);
    let largest = profiles.iter().rev().max_by_key(|it| area(it)).ok_or_else(Fault::no_video)?;
    let Some(needed) = largest.size.map(|size| analysis.of(size)) else { return Ok(largest) };
    let is_enough = |size: Size| match analysis {
        // Substreams often have another shape, and this size follows the shape.
        AnalysisSize::Default => size.width.max(size.height) >= needed.width.max(needed.height),
        _ => size.width >= needed.width && size.height >= needed.height,
    };
    // JPEG takes many times the bandwidth.
    let enough = profiles.iter().filter(|it| it.size.is_some_and(is_enough));
    Ok(enough.min_by_key(|it| (area(it), it.codec == "JPEG")).unwrap_or(largest))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::capture::network::Login;
    use crate::model::secret::Secret;

    #[test]
    fn the_smallest_stream_that_is_large_enough_is_chosen_unless_one_is_named() {
        let profiles =
            [("tiny", 352, 288), ("main", 2560, 1440), ("sub", 640, 352), ("mid", 1280, 720)].map(
                |(name, width, height)| Profile {
                    name: name.into(),
                    token: format!("t{width}"),
                    codec: "H.264".into(),
                    size: Some(Size::new(width, height)),
                    rate: None,
                },
            );
        let exact = |width, height| AnalysisSize::Exact(Size::new(width, height));
        for (wanted, size, expected) in [
            (None, AnalysisSize::Default, "sub"),
            (None, AnalysisSize::Source, "main"),
            (None, exact(320, 180), "tiny"),
            (None, exact(640, 360), "mid"),
            (None, exact(4000, 3000), "main"),
            (Some("Main"), AnalysisSize::Default, "main"),
            (Some("t352"), AnalysisSize::Default, "tiny"),
        ] {
            assert_eq!(choose(&profiles, wanted, size).unwrap().name, expected);
        }
        let fault = choose(&profiles, Some("other"), AnalysisSize::Default).unwrap_err();
        assert!(fault.detail.ends_with("tiny, main, sub, mid"), "{fault}");
    }

    #[test]
    fn only_the_cameras_own_host_gets_the_login() {
        let login = Some(Login { user: "viewer".into(), password: Secret::new("secret-1") });
        let camera = Target {
            url: "http://gate.example/".parse().unwrap(),
            login,
            trust: Default::default(),
        };
        for (host, has_login) in [
            ("GATE.example", true),
            ("192.0.2.7", true),
            ("0.0.0.0", true),
            ("192.0.2.8", false),
            ("gate.example@other.example", false),
        ] {
            let url = format!("rtsp://{host}:554/live").parse().unwrap();
            let stream = stream_target(&camera, url, || vec![[192, 0, 2, 7].into()]);
            assert_eq!(stream.login.is_some(), has_login, "{host}");
        }
    }
}
