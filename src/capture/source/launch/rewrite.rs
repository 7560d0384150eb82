//! Changes a pasted line so that its video can be taken: sinks become open ends, and passwords
//! leave the text, which GStreamer repeats in its messages.

use gstreamer as gst;
use percent_encoding::percent_decode_str;

use super::line::{Element, Part};
use super::recording;
use crate::capture::settings::{CaptureSettings, Transport};
use crate::capture::{elements, logs, source};
use crate::schema::Invalid;

/// Sinks that only show frames or drop them, besides those with the endings below.
const DISPLAYS: [&str; 10] = [
    "fakesink",
    "fpsdisplaysink",
    "gtksink",
    "gtkglsink",
    "kmssink",
    "nv3dsink",
    "nveglglessink",
    "nvoverlaysink",
    "waylandsink",
    "vaapisink",
];
const DISPLAY_ENDINGS: [&str; 2] = ["videosink", "imagesink"];
const SECRET_PROPERTIES: [&str; 4] = ["user-pw", "proxy-pw", "password", "passphrase"];

#[derive(Default)]
pub struct Rewritten {
    pub text: String,
    /// The elements that stand at the open ends, in the line's order.
    pub outlets: Vec<OpenEnd>,
    /// Element, property and value, to be set after parsing.
    pub secrets: Vec<(String, &'static str, String)>,
    /// Element, user and password.
    pub logins: Vec<(String, String, String)>,
}

pub struct OpenEnd {
    pub name: String,
    pub was_appsink: bool,
}

pub fn rewrite(mut parts: Vec<Part>, settings: &CaptureSettings) -> Result<Rewritten, Invalid> {
    let has_appsink =
        parts.iter().any(|part| matches!(part, Part::Element(it) if it.factory == "appsink"));
    if !has_appsink {
        // It makes frames that only a Jetson's display can read.
        while let Some(at) = parts
            .windows(2)
            .position(|pair| is(&pair[0], "nvegltransform") && pair[1] == Part::Link)
        {
            parts.drain(at..at + 2);
        }
    }
    let mut parts = close_branches(&parts);
    let mut rewritten = Rewritten::default();
    for (index, part) in parts.iter_mut().enumerate() {
        let Part::Element(element) = part else { continue };
        let name = element.get("name").unwrap_or_else(|| format!("{}-{index}", element.factory));
        let was_appsink = element.factory == "appsink";
        if was_appsink
            || element.factory == OPEN_END
            || (!has_appsink && is_display(&element.factory))
        {
            element.properties.retain(|(property, _)| property == "caps");
            // A filter fails on bytes without caps while nothing is linked to it.
            element.factory =
                if element.properties.is_empty() { "identity" } else { "capsfilter" }.to_owned();
            rewritten.outlets.push(OpenEnd { name: name.clone(), was_appsink });
        } else {
            adjust(element, settings.transport)?;
            take_secrets(element, &name, &mut rewritten);
        }
        element.set("name", &name);
    }
    check_inputs(&parts)?;
    if settings.dry_run {
        parts = discard_output(parts);
        rewritten.secrets.retain(|(name, ..)| !is_discarded(&parts, name));
    }
    rewritten.text = parts.iter().map(Part::to_string).collect::<Vec<_>>().join(" ");
    Ok(rewritten)
}

/// Takes any number of streams, as a muxing sink does.
const DISCARD: &str = "funnel";

/// Replaces every sink that records or sends, so that trying a camera disturbs no running service.
fn discard_output(parts: Vec<Part>) -> Vec<Part> {
    let is_sink =
        |name: &str| gst::ElementFactory::find(name).is_some_and(|it| recording::is_sink(&it));
    let replace = |part| match part {
        Part::Element(mut sink) if is_sink(&sink.factory) && is_display(&sink.factory) => {
            sink.take("video-sink");
            vec![Part::Element(sink)]
        }
        Part::Element(mut sink) if is_sink(&sink.factory) => {
            sink.properties.retain(|(property, _)| property == "name");
            sink.factory = DISCARD.to_owned();
            let mut end = Element::new("fakesink");
            end.set("async", "false");
            vec![Part::Element(sink), Part::Link, Part::Element(end)]
        }
        other => vec![other],
    };
    let parts: Vec<_> = parts.into_iter().flat_map(replace).collect();
    let without_pad = |part: &Part| match part {
        Part::Reference(text) => match text.split_once('.') {
            Some((name, pad)) if is_discarded(&parts, name) && pad != "src" => {
                Part::Reference(format!("{name}."))
            }
            _ => part.clone(),
        },
        _ => part.clone(),
    };
    parts.iter().map(without_pad).collect()
}

fn is_discarded(parts: &[Part], name: &str) -> bool {
    parts.iter().any(|part| {
        matches!(part, Part::Element(it) if it.factory == DISCARD && it.get("name").as_deref() == Some(name))
    })
}

/// Stands for an outlet until it has its name.
const OPEN_END: &str = "outlet";

/// Ends each branch that has no sink.
fn close_branches(parts: &[Part]) -> Vec<Part> {
    let mut closed = Vec::new();
    for (index, part) in parts.iter().enumerate() {
        closed.push(part.clone());
        let next = parts.get(index + 1);
        let is_open = match part {
            _ if next == Some(&Part::Link) => false,
            Part::Link => next.is_none(),
            Part::Reference(_) => false,
            Part::Other(text) => text.contains('/') && (index == 0 || !text.contains("://")),
            Part::Element(element) => {
                has_pad(element, gst::PadDirection::Src)
                    && !is_referenced(parts, element, |at| at + 1)
            }
        };
        if is_open {
            closed.extend((*part != Part::Link).then_some(Part::Link));
            closed.push(Part::Element(Element::new(OPEN_END)));
        }
    }
    closed
}

/// A forgotten `!` leaves an element waiting for ever.
fn check_inputs(parts: &[Part]) -> Result<(), Invalid> {
    for (index, part) in parts.iter().enumerate() {
        let Part::Element(element) = part else { continue };
        let is_fed = parts[..index].last() == Some(&Part::Link)
            || is_referenced(parts, element, |at| at.wrapping_sub(1));
        let is_source = gst::ElementFactory::find(&element.factory)
            .is_some_and(|it| elements::has_class(&it, "Source"));
        if !is_fed && !is_source && has_pad(element, gst::PadDirection::Sink) {
            return Err(format!(
                "nothing feeds {}; is a source or a ! missing before it?",
                element.factory
            )
            .into());
        }
    }
    Ok(())
}

/// Whether a `name.` of the element has a link at the place that `beside` gives.
fn is_referenced(parts: &[Part], element: &Element, beside: fn(usize) -> usize) -> bool {
    let Some(name) = element.get("name") else { return false };
    parts.iter().enumerate().any(|(index, part)| {
        matches!(part, Part::Reference(text) if text.split('.').next() == Some(&name))
            && parts.get(beside(index)) == Some(&Part::Link)
    })
}

fn has_pad(element: &Element, direction: gst::PadDirection) -> bool {
    let is_player = element.factory.starts_with("playbin") && direction == gst::PadDirection::Src;
    let templates =
        gst::ElementFactory::find(&element.factory).map(|factory| factory.static_pad_templates());
    is_player
        || templates
            .is_some_and(|templates| templates.iter().any(|pad| pad.direction() == direction))
}

fn is(part: &Part, factory: &str) -> bool {
    matches!(part, Part::Element(element) if element.factory == factory)
}

fn is_display(factory: &str) -> bool {
    DISPLAYS.contains(&factory) || DISPLAY_ENDINGS.iter().any(|ending| factory.ends_with(ending))
}

fn adjust(element: &mut Element, transport: Transport) -> Result<(), Invalid> {
    match element.factory.as_str() {
        // Only the older bins let us keep them from a hardware decoder.
        "decodebin3" | "uridecodebin3" | "playbin" | "playbin3" => {
            element.factory =
                if element.factory == "decodebin3" { "decodebin" } else { "uridecodebin" }
                    .to_owned();
            element.properties.retain(|(property, _)| property == "uri" || property == "caps");
        }
        "rtspsrc" if element.get("protocols").is_none() => {
            element.set("protocols", source::protocols(transport))
        }
        "appsrc" => {
            return Err(
                "appsrc needs a program to feed it; start the line with a camera or a file".into(),
            );
        }
        factory if gst::ElementFactory::find(factory).is_none() => {
            return Err(elements::missing(factory).into());
        }
        _ => {}
    }
    Ok(())
}

fn take_secrets(element: &mut Element, name: &str, rewritten: &mut Rewritten) {
    for property in SECRET_PROPERTIES {
        if let Some(value) = element.take(property) {
            logs::remember_login(&element.get("user-id").unwrap_or_default(), &value);
            rewritten.secrets.push((name.to_owned(), property, value));
        }
    }
    for property in ["location", "uri"] {
        let Some((url, user, password)) = element.get(property).as_deref().and_then(split_login)
        else {
            continue;
        };
        logs::remember_login(&user, &password);
        if url.starts_with("rtsp") || url.starts_with("http") {
            element.set(property, &url);
            rewritten.logins.push((name.to_owned(), user, password));
        }
    }
}

/// A URL without its user and password, and those two. They are percent-encoded by now.
fn split_login(url: &str) -> Option<(String, String, String)> {
    let (scheme, rest) = url.split_once("://")?;
    let at = rest.split(['/', '?']).next()?.rfind('@')?;
    let (user, password) = rest[..at].split_once(':')?;
    let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    Some((format!("{scheme}://{}", &rest[at + 1..]), decode(user), decode(password)))
}
