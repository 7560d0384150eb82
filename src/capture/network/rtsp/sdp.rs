//! Reads the first video track of a session description (RFC 8866).

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use gstreamer as gst;

use crate::capture::decode::parameter_sets;
use crate::model::geometry::Size;

/// The payload types that need no `rtpmap` (RFC 3551).
const STATIC_TYPES: [(u8, &str); 5] =
    [(26, "JPEG"), (31, "H261"), (32, "MPV"), (33, "MP2T"), (34, "H263")];

#[derive(Debug, PartialEq)]
pub struct Track {
    pub payload_type: u8,
    /// In upper case, as in `H264`.
    pub encoding: String,
    pub clock_rate: u32,
    /// Where SETUP goes.
    pub url: String,
    /// Where PLAY and later requests go.
    pub session_url: String,
    /// What a depayloader may need, under the names that it knows.
    parameters: Vec<(String, String)>,
}

impl Track {
    pub fn find(sdp: &str, base: &str) -> Option<Self> {
        let lines: Vec<_> = sdp.lines().map(str::trim).collect();
        let mut sections = lines.chunk_by(|_, line| !line.starts_with("m="));
        let session = sections.clone().next().filter(|it| !it[0].starts_with("m=")).unwrap_or(&[]);
        let video = sections.find(|section| section[0].starts_with("m=video"))?;
        let payload_type: u8 = video[0].split_whitespace().nth(3)?.parse().ok()?;
        let of_type = |name| {
            let mut values = attributes(video, name).filter_map(|it| it.split_once([' ', '\t']));
            values.find(|(number, _)| number.parse() == Ok(payload_type)).map(|(_, it)| it.trim())
        };
        let known = STATIC_TYPES.iter().find(|(number, _)| *number == payload_type);
        let mut map = of_type("rtpmap").or(known.map(|(_, name)| *name))?.split('/');
        let pairs = of_type("fmtp").unwrap_or_default().split(';');
        let mut parameters: Vec<_> = (pairs.filter_map(|pair| pair.split_once('=')))
            .map(|(key, value)| (key.trim().to_ascii_lowercase(), value.trim().to_owned()))
            .collect();
        for (key, value) in [
            ("a-framerate", attributes(video, "framerate").next()),
            ("a-framesize", of_type("framesize")),
            ("x-dimensions", attributes(video, "x-dimensions").next()),
        ] {
            parameters.extend(value.map(|value| (key.to_owned(), value.to_owned())));
        }
        let session_url =
            attributes(session, "control").find(|it| it.contains("://")).unwrap_or(base);
        Some(Self {
            payload_type,
            encoding: map.next()?.to_ascii_uppercase().replace("HEVC", "H265").replace('\0', ""),
            clock_rate: (map.next().and_then(|rate| rate.trim().parse().ok()))
                .filter(|rate| (1..1 << 31).contains(rate))
                .unwrap_or(90_000),
            url: join(session_url, attributes(video, "control").next().unwrap_or("*")),
            session_url: session_url.to_owned(),
            parameters,
        })
    }

    pub fn caps(&self) -> gst::Caps {
        let mut fields = gst::Structure::new_empty("application/x-rtp");
        for (key, value) in &self.parameters {
            let is_name = key.starts_with(|c: char| c.is_ascii_alphabetic())
                && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
            if is_name && !value.contains('\0') {
                fields.set(key.as_str(), value);
            }
        }
        fields.set("media", "video");
        fields.set("payload", i32::from(self.payload_type));
        fields.set("clock-rate", self.clock_rate as i32);
        fields.set("encoding-name", &self.encoding);
        fields.into()
    }

    /// The size that an H.264 track announces.
    pub fn size(&self) -> Option<Size> {
        let (_, sets) = self.parameters.iter().find(|(key, _)| key == "sprop-parameter-sets")?;
        let first = sets.split(',').next()?.trim_end_matches('=');
        let unit = BASE64_STANDARD_NO_PAD.decode(first).ok()?;
        let set = parameter_sets::h264(&unit)?;
        set.pixel_dimensions().ok().map(|(width, height)| Size::new(width, height))
    }
}

fn attributes<'a>(lines: &'a [&str], name: &'a str) -> impl Iterator<Item = &'a str> {
    let values = lines.iter().filter_map(move |line| line.strip_prefix("a=")?.strip_prefix(name));
    values.filter_map(|value| value.strip_prefix(':')).map(str::trim)
}

/// Cameras expect a relative control at the very end of the URL, even after a query.
fn join(base: &str, control: &str) -> String {
    match control {
        "*" | "" => base.to_owned(),
        _ if control.contains("://") => control.to_owned(),
        _ => format!("{}/{}", base.trim_end_matches('/'), control.trim_start_matches('/')),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_video_track_is_taken_with_its_own_attributes() {
        let sdp = "v=0\na=control:*\nm=audio 0 RTP/AVP 8\na=control:sound\n\
                   m=video 0 RTP/AVP 98 \r\na=rtpmap:97 VP8/90000\na=rtpmap:98 h264/90000\n\
                   a=fmtp:98 0 bad=1; Sprop-Parameter-Sets=Z2QACqzZQoR+XAW4CAgKAAADAAIAAAMAKB4kSyw=,aA==;\n\
                   a=control:trackID=1\nm=video 0 RTP/AVP 26\n";
        let track = Track::find(sdp, "rtsp://gate/live?channel=1/").unwrap();
        assert_eq!((track.payload_type, track.encoding.as_str()), (98, "H264"));
        assert_eq!(track.url, "rtsp://gate/live?channel=1/trackID=1");
        assert_eq!(track.size(), Some(Size::new(160, 120)));
        gst::init().unwrap();
        assert!(track.caps().structure(0).unwrap().has_field("sprop-parameter-sets"));
    }

    #[test]
    fn a_static_type_needs_no_map_and_sound_alone_is_no_track() {
        let track = Track::find("m=video 0 RTP/AVP 26", "rtsp://gate/a").unwrap();
        assert_eq!((track.encoding.as_str(), track.url.as_str()), ("JPEG", "rtsp://gate/a"));
        assert_eq!(Track::find("v=0\nm=audio 0 RTP/AVP 8", "rtsp://gate/a"), None);
    }
}
