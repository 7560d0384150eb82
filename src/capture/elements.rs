//! Finds and makes GStreamer elements, and reads caps.

use gstreamer as gst;
use gstreamer::prelude::*;

use super::fault::{Fault, Reason};
use super::plugins::missing_element_hint;
use crate::model::geometry::Size;

/// Plugins of hardware decoders that do not say so in their class, as none did before 1.16.
const HARDWARE_PLUGINS: [&str; 8] =
    ["nvcodec", "nvdec", "nvjpeg", "nvvideo4linux2", "omx", "vaapi", "video4linux2", "msdk"];

pub fn make(name: &str) -> Result<gst::Element, Fault> {
    gst::ElementFactory::make(name).build().map_err(|_| Reason::Failed.because(missing(name)))
}

/// Says that there is no such element, and what may help.
pub fn missing(name: &str) -> String {
    let factories = gst::Registry::get().features(gst::ElementFactory::static_type());
    let distances =
        factories.iter().map(|known| (strsim::osa_distance(name, &known.name()), known.name()));
    let similar = distances.min().filter(|(distance, _)| (1..=2).contains(distance));
    let hint = missing_element_hint(name)
        .or(similar.map(|(_, similar)| format!("did you mean {similar}?")))
        .unwrap_or_else(|| "is the package with its plugin installed?".to_owned());
    format!("GStreamer has no element {name}; {hint}")
}

/// Sets a property that not every version or kind of the element has.
pub fn set_if_present(element: &gst::Element, property: &str, value: impl ToString) {
    if element.find_property(property).is_some() {
        element.set_property_from_str(property, &value.to_string());
    }
}

pub fn factory_name(element: &gst::Element) -> String {
    element.factory().map_or_else(|| element.name(), |factory| factory.name()).into()
}

/// Whether `class`, such as `Decoder`, is one of the element's classes.
pub fn is_a(element: &gst::Element, class: &str) -> bool {
    element.factory().is_some_and(|factory| has_class(&factory, class))
}

pub fn has_class(factory: &gst::ElementFactory, class: &str) -> bool {
    factory.klass().split('/').any(|part| part == class)
}

pub fn is_video_decoder(element: &gst::Element) -> bool {
    is_a(element, "Decoder") && handles_pictures(element) && !element.is::<gst::Bin>()
}

/// Whether it is a video decoder, or a bin that will plug one.
pub fn decodes(element: &gst::Element) -> bool {
    is_video_decoder(element) || factory_name(element).ends_with("decodebin")
}

pub fn handles_pictures(element: &gst::Element) -> bool {
    let passes_on = !is_a(element, "Source") && !is_a(element, "Sink");
    passes_on && (is_a(element, "Video") || is_a(element, "Image"))
}

pub fn is_hardware(factory: &gst::ElementFactory) -> bool {
    has_class(factory, "Hardware")
        || factory.plugin_name().is_some_and(|plugin| HARDWARE_PLUGINS.contains(&plugin.as_str()))
}

/// The best software decoder for `caps`, as they are or after a parser.
pub fn software_decoder(caps: &gst::CapsRef) -> Option<gst::Element> {
    let decoders = ranked(gst::ElementFactoryType::DECODER);
    let mut software = decoders.iter().filter(|factory| !is_hardware(factory));
    let codec = gst::Caps::new_empty_simple(caps.structure(0)?.name());
    let factory = software.clone().find(|factory| factory.can_sink_all_caps(caps)).or_else(|| {
        parser_factory(caps)
            .and_then(|_| software.find(|factory| factory.can_sink_any_caps(&codec)))
    });
    factory?.create().build().ok()
}

pub fn parser(caps: &gst::CapsRef) -> Option<gst::Element> {
    parser_factory(caps)?.create().build().ok()
}

fn parser_factory(caps: &gst::CapsRef) -> Option<gst::ElementFactory> {
    let parsers = ranked(gst::ElementFactoryType::PARSER);
    let ranked = parsers.into_iter().find(|factory| factory.can_sink_all_caps(caps));
    ranked.or_else(|| {
        gst::ElementFactory::find("jpegparse").filter(|_| media_type(caps) == "image/jpeg")
    })
}

fn ranked(kind: gst::ElementFactoryType) -> Vec<gst::ElementFactory> {
    let mut factories: Vec<_> =
        gst::ElementFactory::factories_with_type(kind, gst::Rank::MARGINAL).into_iter().collect();
    factories.sort_by_key(|factory| (std::cmp::Reverse(factory.rank()), factory.name()));
    factories
}

/// Adds `chain` to a pipeline that may be running, and feeds it from `pad`. Its last element may
/// be in the pipeline already.
pub fn attach(
    pipeline: &gst::Pipeline,
    pad: &gst::Pad,
    chain: &[gst::Element],
) -> Result<(), Fault> {
    let names = || chain.iter().map(factory_name).collect::<Vec<_>>().join(" ! ");
    let failed = |what: &str| Reason::DecodeFailed.because(format!("cannot {what} {}", names()));
    let new: Vec<_> = chain.iter().filter(|element| element.parent().is_none()).collect();
    pipeline.add_many(&new).map_err(|_| failed("add"))?;
    gst::Element::link_many(chain).map_err(|_| failed("link"))?;
    for element in new.iter().rev() {
        element.sync_state_with_parent().map_err(|_| failed("start"))?;
    }
    let input =
        chain.first().and_then(|first| first.static_pad("sink")).ok_or_else(|| failed("feed"))?;
    pad.link_maybe_ghosting_full(&input, gst::PadLinkCheck::HIERARCHY).map_err(|_| failed("feed"))
}

/// Calls `visit` for each element that the pipeline has, or will get.
pub fn for_each(pipeline: &gst::Pipeline, visit: impl Fn(&gst::Element) + Send + Sync + 'static) {
    all(pipeline).iter().for_each(&visit);
    pipeline.connect_deep_element_added(move |_, _, element| visit(element));
}

pub fn all(pipeline: &gst::Pipeline) -> Vec<gst::Element> {
    pipeline.iterate_recurse().into_iter().flatten().collect()
}

/// What a pad carries, from the most to the least welcome.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Content {
    Raw,
    /// It has yet to settle on one of several kinds.
    Unknown,
    Encoded,
    /// RTP or a container.
    Wrapped,
    /// Sound, subtitles or metadata.
    Other,
}

impl Content {
    pub fn of(caps: &gst::CapsRef) -> Self {
        let mut kinds =
            caps.iter().map(|fields| match fields.name().split_once('/').unwrap_or_default() {
                ("video", "x-raw" | "x-bayer") => Self::Raw,
                ("video" | "image", _) => Self::Encoded,
                ("application", "x-rtp")
                    if fields.get::<&str>("media").is_ok_and(|it| it != "video") =>
                {
                    Self::Other
                }
                ("application" | "multipart", _) => Self::Wrapped,
                _ => Self::Other,
            });
        kinds.next().filter(|&first| kinds.all(|kind| kind == first)).unwrap_or(Self::Unknown)
    }
}

pub fn is_rtp_video(caps: &gst::CapsRef) -> bool {
    caps.structure(0).is_some_and(|fields| fields.get::<&str>("media") == Ok("video"))
}

pub fn media_type(caps: &gst::CapsRef) -> &str {
    caps.structure(0).map_or("", |structure| structure.name().as_str())
}

/// Whether `caps` name this kind of memory, rather than merely allow any.
pub fn offers_memory(caps: &gst::CapsRef, feature: &str) -> bool {
    caps.iter_with_features().any(|(_, features)| !features.is_any() && features.contains(feature))
}

pub fn size_of(caps: &gst::CapsRef) -> Option<Size> {
    let side = |name| caps.structure(0)?.get::<i32>(name).ok().map(i32::unsigned_abs);
    Some(Size::new(side("width")?, side("height")?))
}

/// Frames a second, unless the rate is unknown or variable.
pub fn rate_of(caps: &gst::CapsRef) -> Option<f64> {
    let rate = caps.structure(0)?.get::<gst::Fraction>("framerate").ok()?;
    Some(f64::from(rate.numer()) / f64::from(rate.denom()))
        .filter(|rate| (0.001..=10_000.0).contains(rate))
}

pub fn codec_name(caps: &gst::CapsRef) -> String {
    let field = |name| caps.structure(0).and_then(|structure| structure.get::<&str>(name).ok());
    match media_type(caps) {
        "video/x-h264" => "H.264",
        "video/x-h265" => "H.265",
        "image/jpeg" => "JPEG",
        "video/x-raw" => field("format").unwrap_or("raw"),
        other => field("encoding-name").unwrap_or(other),
    }
    .to_owned()
}

/// Whether the element's plugin loads into this process, which the registry cannot know.
pub fn loads(element: &str) -> bool {
    gst::ElementFactory::find(element).is_some_and(|factory| factory.load().is_ok())
}
