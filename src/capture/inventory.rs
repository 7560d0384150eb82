//! What this machine's GStreamer offers, for `tilewatch doctor`.

use gstreamer as gst;

use super::decode::jetson;
use super::elements::{self, loads};

const BASE: &str = "gstreamer1.0-plugins-base";
const GOOD: &str = "gstreamer1.0-plugins-good";
const BAD: &str = "gstreamer1.0-plugins-bad";
const LIBAV: &str = "gstreamer1.0-libav";

/// The elements that the usual sources need, each with its Debian package.
const USUAL: [(&str, &str); 7] = [
    ("appsink", BASE),
    ("decodebin", BASE),
    ("rtspsrc", GOOD),
    ("v4l2src", GOOD),
    ("qtdemux", GOOD),
    ("h264parse", BAD),
    ("h265parse", BAD),
];

pub struct Inventory {
    pub version: String,
    /// Each missing element with its package.
    pub missing: Vec<(&'static str, &'static str)>,
    pub codecs: Vec<Codec>,
    pub has_jetson_plugins: bool,
}

pub struct Codec {
    pub name: String,
    pub software_decoder: Option<String>,
    pub package: &'static str,
}

impl Inventory {
    pub fn take() -> Self {
        let codecs = [("video/x-h264", LIBAV), ("video/x-h265", LIBAV), ("image/jpeg", GOOD)];
        let codecs = codecs.map(|(media_type, package)| {
            let caps = gst::Caps::new_empty_simple(media_type);
            let software_decoder =
                elements::software_decoder(&caps).as_ref().map(elements::factory_name);
            Codec { name: elements::codec_name(&caps), software_decoder, package }
        });
        Self {
            version: gst::version_string().into(),
            missing: USUAL.into_iter().filter(|(element, _)| !loads(element)).collect(),
            codecs: codecs.into(),
            has_jetson_plugins: jetson::has_plugins(),
        }
    }
}
