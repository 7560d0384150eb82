//! Units of a rule's value, and the scale that turns a thermal camera's counts into degrees.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::schema::types::key_type;
use crate::schema::{Invalid, values};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// Levels, or the counts of 16-bit video.
    Raw,
    Celsius,
    Fahrenheit,
}

impl Unit {
    pub fn symbol(self) -> Option<&'static str> {
        match self {
            Self::Raw => None,
            Self::Celsius => Some("°C"),
            Self::Fahrenheit => Some("°F"),
        }
    }
}

key_type!(Scale: f64 = |text| values::within(text, 1e-6..=1000.0), { "type": ["number", "string"] });
key_type!(Offset: f64 = |text| values::within(text, -1e6..=1e6), { "type": ["number", "string"] });

/// Degrees Celsius are `counts * scale + offset`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
pub struct Thermal {
    #[serde(with = "Scale")]
    pub scale: f64,
    #[serde(with = "Offset")]
    pub offset: f64,
}

impl Thermal {
    pub fn celsius(self, counts: f64) -> f64 {
        counts * self.scale + self.offset
    }
}

pub fn split_unit(text: &str) -> (&str, Option<Unit>) {
    let number = text.trim_end_matches(|c: char| c.is_alphabetic() || " °℃℉".contains(c));
    let word = text[number.len()..].to_lowercase().replace([' ', '°', 'º'], "");
    match word.trim_start_matches("deg") {
        "c" | "℃" | "celsius" => (number, Some(Unit::Celsius)),
        "f" | "℉" | "fahrenheit" => (number, Some(Unit::Fahrenheit)),
        "counts" => (number, Some(Unit::Raw)),
        _ => (text, None),
    }
}

/// On a thermal camera a bare 80 could be degrees or counts, and guessing would hide a fire.
pub fn checked_unit(unit: Option<Unit>, thermal: Option<Thermal>) -> Result<Unit, Invalid> {
    match (unit, thermal) {
        (None, Some(_)) => Err("on a thermal camera, give the unit: °C, °F or counts".into()),
        (Some(Unit::Celsius | Unit::Fahrenheit), None) => Err("degrees need the camera's scale, \
             such as `thermal = { scale = 0.01, offset = -273.15 }` for hundredths of a kelvin"
            .into()),
        (unit, _) => Ok(unit.unwrap_or(Unit::Raw)),
    }
}
