//! The contract's pixel arithmetic, worked out here the slow way for every format.

use crate::analyzer::engine::Engine;
use crate::analyzer::frame::{Colours, Component, LumaRange, Sample};
use crate::analyzer::rules::Measure;
use crate::diagnostics::parity::{self, FORMATS, TestVideo};
use crate::diagnostics::preloaded::Place;
use crate::model::geometry::Size;
use crate::model::measurement::RuleMeasurement;
use crate::model::picture::Luma;
use crate::model::plane::Image;
use crate::model::zone::watched_pixels;
use crate::ops::reference;

fn sample(camera: &TestVideo, component: Component, x: u32, y: u32) -> f64 {
    let at = component.offset + y as usize * component.stride + x as usize * component.step;
    let bytes = &camera.frames[0][at..];
    match camera.format.sample {
        Sample::Byte => bytes[0].into(),
        Sample::Word { big_endian: true, .. } => u16::from_be_bytes([bytes[0], bytes[1]]).into(),
        Sample::Word { shift, .. } => (u16::from_le_bytes([bytes[0], bytes[1]]) >> shift).into(),
    }
}

fn expected_picture(camera: &TestVideo, size: Size) -> Image<u16> {
    let (format, source) = (camera.format, camera.format.size());
    let luma = |x, y| match format.colours {
        Colours::Rgb(colours) => {
            let [red, green, blue] = colours.map(|colour| sample(camera, colour, x, y));
            (19_595.0 * red + 38_470.0 * green + 7_471.0 * blue) / 65_536.0
        }
        _ => sample(camera, format.components()[0], x, y),
    };
    let rows = (0..source.height).flat_map(|y| (0..source.width).map(move |x| (x, y)));
    let frame =
        Image { data: rows.map(|(x, y)| luma(x, y).round() as u16).collect(), size: source };
    let mut picture = Image::<u16>::new(size);
    reference::resize_area(frame.plane().into(), None, format.orientation, picture.plane_mut());
    if let Colours::Yuv { range, .. } = format.colours {
        let (black, white) = match (range, format.sample) {
            (LumaRange::Limited, Sample::Byte) => (16.0, 235.0),
            (LumaRange::Limited, _) => (64.0, 940.0),
            (LumaRange::Full, Sample::Byte) => (0.0, 255.0),
            (LumaRange::Full, _) => (0.0, 1023.0),
        };
        for pixel in &mut picture.data {
            *pixel = ((f64::from(*pixel) - black) * 255.0 / (white - black))
                .round()
                .clamp(0.0, 255.0) as u16;
        }
    }
    picture
}

#[test]
fn pictures_and_counts_follow_the_contract_in_every_format() {
    let mut cameras = parity::cameras(7, 5 * FORMATS, 1, 90);
    cameras.iter_mut().for_each(|camera| camera.wants_pictures = true);
    let findings = parity::run(Engine::on_cpu().unwrap(), &cameras, Place::Host).unwrap();
    for (camera, findings) in cameras.iter().zip(findings) {
        let (settings, picture) = (&camera.settings, findings[0].picture.as_ref().unwrap());
        let expected = expected_picture(camera, picture.size());
        let found: Vec<u16> = match &picture.luma {
            Luma::U8(image) => image.data.iter().map(|&level| level.into()).collect(),
            Luma::U16(image) => image.data.clone(),
        };
        assert_eq!(found, expected.data, "{:?}", camera.format);

        for (rule, measured) in settings.rules.iter().zip(&findings[0].rules) {
            if let (Measure::Range(range), RuleMeasurement::Range { counts }) =
                (&rule.measure, measured)
                && range.colour.is_none()
            {
                let mask = watched_pixels(settings.zone_of(rule), &settings.masks, expected.size);
                let (mask, mut tiles) = (mask.as_ref().map(Image::plane), vec![0; counts.len()]);
                reference::count_tiles(
                    expected.plane(),
                    mask,
                    range.luma.clone(),
                    settings.tile,
                    &mut tiles,
                );
                assert_eq!(*counts, tiles);
            }
        }
    }
}
