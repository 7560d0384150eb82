//! Range rules: the share of a zone's pixels that lie in a range of brightness, heat or colour.

use std::ops::RangeInclusive;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::greyness::Greyness;
use super::kind::{
    DEGREES_IN_8_BITS, Evaluation, Evaluator, Input, Limit, RuleKind, Sample, Video,
};
use super::units::{Thermal, Unit, checked_unit, split_unit};
use crate::model::colour::Colour;
use crate::model::measurement::{Request, RuleMeasurement};
use crate::model::picture::Depth;

use crate::schema::types::key_type;
use crate::schema::{Invalid, Node, values};

/// A pixel that is almost grey has a hue too, but only by chance.
const LEAST_SATURATION_OF_A_HUE: f64 = 0.2;
const TURNED_GREY: &str = "it looks for a colour, but the picture is grey, as in infrared light; it resumes with the colours";

key_type!(Levels: String = |text| Ok(text.into()), { "type": "string", "x-control": "levels" });
key_type!(Hue: [f64; 2] = hue, { "type": "string", "x-control": "span" });
key_type!(Saturation: RangeInclusive<f64> = saturation, { "type": "string", "x-control": "shares" });

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Keys {
    /// Levels, counts or degrees, such as "200..255" or "60.. °C".
    #[serde(with = "Levels")]
    range: Option<String>,
    /// Degrees of the colour circle, such as "340..20".
    #[serde(with = "Hue")]
    #[schemars(title = "Hue (0° red, 120° green, 240° blue)", extend("x-colour" = [340, 20]))]
    hue: Option<[f64; 2]>,
    /// Shares, such as "0.4..1". With a hue, the default is "0.2..1".
    #[serde(with = "Saturation")]
    #[schemars(title = "Saturation (%)", extend("x-colour" = [0.3, 1]))]
    saturation: Option<RangeInclusive<f64>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PixelRange {
    /// Levels, or the counts of 16-bit video. A temperature has been turned into counts.
    pub luma: RangeInclusive<u16>,
    /// The user gave `luma` in degrees, so it means nothing for 8-bit video.
    pub thermal: bool,
    pub colour: Option<Colour>,
}

impl RuleKind for PixelRange {
    type Keys = Keys;

    fn read(rule: &Node, thermal: Option<Thermal>) -> Result<Self, Invalid> {
        let Keys { range, hue, saturation } = rule.read()?;
        let colour = (hue.is_some() || saturation.is_some()).then(|| Colour {
            hue: hue.unwrap_or([0.0, 360.0]),
            saturation: saturation.unwrap_or(LEAST_SATURATION_OF_A_HUE..=1.0),
        });
        match range {
            Some(_) => Ok(Self { colour, ..rule.at("range").parse(|text| luma(text, thermal))? }),
            None if colour.is_some() => Ok(Self { luma: 0..=255, thermal: false, colour }),
            None => Err(rule.table_error("this rule needs `range`, `hue` or `saturation`")),
        }
    }

    fn example() -> Self {
        Self { luma: 200..=255, thermal: false, colour: None }
    }

    fn keys(&self, thermal: Option<Thermal>) -> Value {
        let (thermal, colour) = (thermal.filter(|_| self.thermal), self.colour.as_ref());
        // Rounded, so that 60 degrees do not come back from counts as 60.00000000000006.
        let end = |counts: u16| match thermal {
            Some(thermal) => (thermal.celsius(counts.into()) * 1e10).round() / 1e10,
            None => counts.into(),
        };
        json!({
            "unit": thermal.and(Unit::Celsius.symbol()),
            "range": [end(*self.luma.start()), end(*self.luma.end())],
            "hue": colour.map(|colour| colour.hue),
            "saturation": colour.map(|colour| colour.saturation.clone().into_inner()),
        })
    }

    fn describe(&self) -> String {
        let colour = self.colour.as_ref().map(|colour| {
            let ([from, to], (least, most)) = (colour.hue, colour.saturation.clone().into_inner());
            format!(" with hue {from}..{to} and saturation {least}..{most}")
        });
        format!("share in {}..{}{}", self.luma.start(), self.luma.end(), colour.unwrap_or_default())
    }

    fn request(&self, video: Video) -> Request {
        let luma = *self.luma.start()..=video.depth.white().min(*self.luma.end());
        match self.obstacle(video) {
            Some(_) => Request::CountNothing,
            None => Request::Count { luma, colour: self.colour.clone() },
        }
    }

    fn evaluator(&self) -> Evaluator {
        let mut greyness = Greyness::default();
        let seeks_grey = self.colour.as_ref().is_some_and(|colour| colour.contains(128, 128));
        Box::new(move |input, measurement| match measurement {
            RuleMeasurement::Range { counts } => evaluate(input, counts),
            RuleMeasurement::Colour { counts, grey, level } => {
                let colourful = 1.0 - f64::from(grey) / input.grid.size.area() as f64;
                let sees_colour = !seeks_grey && counts.iter().any(|&count| count > 0);
                let brightness = level.map_or(0.0, |level| level.mean);
                let is_grey = greyness.is_grey(input.pts, colourful, sees_colour, brightness);
                // A rule that looks for white does find it in a picture that has always been grey.
                match is_grey && (!seeks_grey || greyness.was_colourful) {
                    true => Evaluation { obstacle: Some(TURNED_GREY), ..Evaluation::default() },
                    false => evaluate(input, counts),
                }
            }
            _ => Evaluation::default(),
        })
    }

    fn obstacle(&self, video: Video) -> Option<&'static str> {
        if self.thermal && video.depth == Depth::U8 {
            Some(DEGREES_IN_8_BITS)
        } else if self.colour.is_some() && !video.colour {
            Some("it looks for a colour, but the video is grey; use a range of brightness")
        } else {
            let is_beyond = *self.luma.start() > video.depth.white();
            is_beyond.then_some("its range lies above 255, the brightest level of 8-bit video")
        }
    }
}

fn evaluate(input: &Input, counts: Vec<u32>) -> Evaluation {
    // A picture has at most 2^26 pixels.
    let hits: u32 = counts.iter().sum();
    let value = f64::from(hits) / input.pixels as f64;
    let active = if hits == 0 { Vec::new() } else { half_full(&counts, input.areas) };
    // A pilot flame fills no tile by half, and still deserves a box.
    let is_small = active.is_empty() && matches!(input.limit, Limit::Above(limit) if value > limit);
    let touched = (0..).zip(&counts).filter(|(_, count)| **count > 0).map(|(tile, _)| tile);
    let sample = Sample { value, tiles: is_small.then(|| touched.collect()), ..Sample::default() };
    Evaluation { samples: vec![(None, sample)], counts, active, ..Evaluation::default() }
}

/// The tiles in which at least half of the watched pixels count.
fn half_full(counts: &[u32], areas: &[u32]) -> Vec<u32> {
    // Without a branch, since hits are scattered and this runs for every frame.
    let mut tiles = vec![0; counts.len()];
    let mut found = 0;
    for (tile, (&count, &area)) in (0..).zip(counts.iter().zip(areas)) {
        tiles[found] = tile;
        found += usize::from(2 * count >= area.max(1));
    }
    tiles.truncate(found);
    tiles
}

fn hue(text: &str) -> Result<[f64; 2], Invalid> {
    let (from, to) = values::ends(text, "340..20")?;
    let degrees = |end: &str| values::within(end.trim_end_matches('°'), 0.0..=360.0);
    Ok([degrees(from)?, degrees(to)?])
}

fn saturation(text: &str) -> Result<RangeInclusive<f64>, Invalid> {
    values::range(values::ends(text, "0.4..1")?, 0.0..=1.0, values::share)
}

fn luma(text: &str, thermal: Option<Thermal>) -> Result<PixelRange, Invalid> {
    let (low, high) = values::ends(text, "200..255")?;
    let ((low, low_unit), (high, high_unit)) = (split_unit(low), split_unit(high));
    if low_unit.zip(high_unit).is_some_and(|(low, high)| low != high) {
        return Err("give both ends in one unit".into());
    }
    let (unit, Some(thermal)) = (checked_unit(high_unit.or(low_unit), thermal)?, thermal) else {
        let luma = values::levels(&format!("{low}..{high}"))?;
        return Ok(PixelRange { luma, thermal: false, colour: None });
    };
    let counts = values::range((low, high), f64::MIN..=f64::MAX, |end| {
        Ok(to_counts(values::number(end)?, unit, thermal))
    })?;
    // Both ends count, so the error of the division must not push one past a whole count.
    let first = (counts.start() - 1e-6).ceil().max(0.0);
    let last = (counts.end() + 1e-6).floor().min(u16::MAX.into());
    if first > last {
        return Err(format!("no pixel can lie in this range; {}", span(thermal)).into());
    }
    Ok(PixelRange { luma: first as u16..=last as u16, thermal: unit != Unit::Raw, colour: None })
}

fn to_counts(value: f64, unit: Unit, thermal: Thermal) -> f64 {
    match unit {
        Unit::Raw => value,
        Unit::Celsius => (value - thermal.offset) / thermal.scale,
        Unit::Fahrenheit => to_counts((value - 32.0) / 1.8, Unit::Celsius, thermal),
    }
}

fn span(thermal: Thermal) -> String {
    let (least, most) = (thermal.celsius(0.0), thermal.celsius(u16::MAX.into()));
    format!("the camera measures {least:.2} to {most:.2} °C in steps of {}", thermal.scale)
}
