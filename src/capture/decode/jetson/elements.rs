//! Makes NVIDIA's elements, set up for tilewatch.

use gstreamer as gst;
use gstreamer::prelude::*;

use super::NVMM;
use crate::capture::elements::{self, codec_name, media_type};
use crate::capture::fault::DecodeError;
use crate::capture::settings::Sensor;
use crate::model::geometry::Size;

/// The most that `nvarguscamerasrc` takes.
const LAST_SENSOR: u32 = 255;

/// The elements that deliver a CSI camera's frames, in NVMM memory.
pub fn csi_source(
    &Sensor { number: sensor, size, rate }: &Sensor,
) -> Result<Vec<gst::Element>, DecodeError> {
    if sensor > LAST_SENSOR {
        return Err(
            format!("there is no CSI sensor {sensor}; their numbers end at {LAST_SENSOR}").into()
        );
    }
    let mut caps = nvmm_caps();
    if let Some(size) = size {
        caps.make_mut().set("width", size.width as i32);
        caps.make_mut().set("height", size.height as i32);
    }
    if let Some(rate) = rate {
        caps.make_mut().set("framerate", gst::Fraction::from(rate as i32));
    }
    Ok(vec![make("nvarguscamerasrc", &[("sensor-id", &sensor.to_string())])?, filter(caps)?])
}

/// `nvarguscamerasrc` ends its stream without an error when it cannot open a sensor.
pub fn why_no_frames(&Sensor { number, size, rate }: &Sensor) -> String {
    let (size, rate) = (size.unwrap_or(Size::new(1920, 1080)), rate.unwrap_or(30));
    format!(
        "CSI sensor {number} gave no frame: it is not connected, is in use, or has no mode for \
         {size} at {rate} fps (choose one as in csi://{number}?size=1280x720&rate=30); \
         `journalctl -u nvargus-daemon` says which"
    )
}

pub fn decoder(encoded: &gst::CapsRef) -> Result<gst::Element, DecodeError> {
    let decoder = make("nvv4l2decoder", &[])?;
    let codec = gst::Caps::new_empty_simple(media_type(encoded));
    let listed = decoder.factory().is_some_and(|factory| factory.can_sink_any_caps(&codec));
    match refusal(encoded) {
        Some(reason) => Err(reason.into()),
        None if listed => {
            decoder.sink_pads().iter().for_each(refuse_later_profiles);
            Ok(decoder)
        }
        None => Err(format!("nvv4l2decoder does not decode {}", codec_name(encoded)).into()),
    }
}

/// A parser may name the profile only once frames flow, and a camera may change it.
fn refuse_later_profiles(input: &gst::Pad) {
    input.add_probe(gst::PadProbeType::EVENT_DOWNSTREAM, |input, info| {
        if let Some(gst::EventView::Caps(event)) = info.event().map(|event| event.view())
            && let Some((reason, decoder)) = refusal(event.caps()).zip(input.parent_element())
        {
            gst::element_error!(decoder, gst::StreamError::Decode, ("{}", reason));
        }
        gst::PadProbeReturn::Ok
    });
}

/// The decoder's caps take every profile, but not every board's hardware does.
fn refusal(encoded: &gst::CapsRef) -> Option<String> {
    let profiles: &[&str] = match media_type(encoded) {
        // JPEG is full range, and what `nvvidconv` makes of that is not known.
        "image/jpeg" => return Some("JPEG is left to the CPU".into()),
        "video/x-h264" => &[
            "constrained-baseline",
            "baseline",
            "main",
            "high",
            "progressive-high",
            "constrained-high",
        ],
        "video/x-h265" => &["main", "main-10", "main-still-picture"],
        _ => return None,
    };
    let profile = encoded.structure(0)?.get::<&str>("profile").ok()?;
    let codec = codec_name(encoded);
    (!profiles.contains(&profile))
        .then(|| format!("not every Jetson decodes {codec} of profile {profile}"))
}

/// Whether `raw` frames can only be grey. `nvvidconv` does not turn those into NV12.
pub fn is_grey(raw: &gst::CapsRef) -> bool {
    !raw.is_any() && raw.iter().all(|fields| fields.get::<&str>("format") == Ok("GRAY8"))
}

pub fn to_system_memory(format: &str) -> Result<Vec<gst::Element>, DecodeError> {
    let caps = gst::Caps::builder("video/x-raw").field("format", format).build();
    Ok(vec![make("nvvidconv", &[])?, filter(caps)?])
}

/// Left to itself, `nvvidconv` would pass the decoder's block-linear buffers through.
pub fn to_pitch_linear(pool_size: usize) -> Result<Vec<gst::Element>, DecodeError> {
    let settings = [("bl-output", "false"), ("output-buffers", &pool_size.to_string())];
    Ok(vec![make("nvvidconv", &settings)?, filter(nvmm_caps())?])
}

pub fn nvmm_caps() -> gst::Caps {
    gst::Caps::builder("video/x-raw").features([NVMM]).field("format", "NV12").build()
}

fn filter(caps: gst::Caps) -> Result<gst::Element, DecodeError> {
    make("capsfilter", &[]).inspect(|filter| filter.set_property("caps", caps))
}

fn make(name: &str, settings: &[(&str, &str)]) -> Result<gst::Element, DecodeError> {
    let element = elements::make(name).map_err(|fault| fault.detail)?;
    for (property, value) in settings {
        element.find_property(property).ok_or_else(|| format!("this {name} has no {property}"))?;
        element.set_property_from_str(property, value);
    }
    Ok(element)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_profiles_that_every_board_decodes_go_to_the_hardware() {
        gst::init().unwrap();
        for (caps, refused) in [
            ("video/x-h264", false),
            ("video/x-h264,profile=high", false),
            ("video/x-h264,profile=high-10", true),
            ("video/x-h264,profile=high-4:2:2", true),
            ("video/x-h265,profile=main-10", false),
            ("video/x-h265,profile=main-444", true),
            ("video/x-vp9", false),
            ("image/jpeg", true),
        ] {
            assert_eq!(refusal(&caps.parse::<gst::Caps>().unwrap()).is_some(), refused, "{caps}");
        }
    }
}
