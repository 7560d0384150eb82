//! All that the API can change of a camera. A draft has no place for a source or a path.

use std::path::Path;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::document;
use crate::config;
use crate::model::camera::CameraSettings;
use crate::model::motion::Motion;
use crate::model::record::Kind;
use crate::model::rule::{self, Level, Limit, Measure, PixelRange, Statistic, Thermal, Unit};
use crate::model::zone::Zone;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Draft {
    pub zones: Vec<Shape>,
    pub masks: Vec<Shape>,
    pub rules: Vec<Rule>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Shape {
    pub name: String,
    pub corners: Vec<[f64; 2]>,
}

/// A rule in plain numbers, however the file spells them. What is left out has its default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub name: String,
    pub kind: Kind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub zone: Option<String>,
    pub limit: Side,
    pub threshold: f64,
    /// Of a level rule's threshold, or of a range rule's range.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hysteresis: Option<f64>,
    pub hold: Option<f64>,
    pub release: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sensitivity: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub absorb: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub range: Option<[f64; 2]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hue: Option<[f64; 2]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub saturation: Option<[f64; 2]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub statistic: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    Above,
    Below,
}

impl Draft {
    pub fn of(camera: &CameraSettings) -> Self {
        Self {
            zones: Shape::all(&camera.zones),
            masks: Shape::all(&camera.masks),
            rules: camera.rules.iter().map(|rule| Rule::of(rule, camera.thermal)).collect(),
        }
    }

    /// Changes whenever the draft does. It covers no secret, so it gives none away.
    pub fn revision(&self) -> String {
        let json = serde_json::to_vec(self).expect("a draft is plain data");
        BASE64_URL_SAFE_NO_PAD.encode(&Sha256::digest(json)[..12])
    }

    /// `camera` with this draft's zones, masks and rules, checked as the config file's are.
    pub fn lay_over(&self, camera: &CameraSettings) -> Result<CameraSettings, String> {
        for shapes in [&self.zones, &self.masks] {
            let mut names: Vec<_> = shapes.iter().map(|shape| &shape.name).collect();
            names.sort_unstable();
            if let Some(twice) = names.windows(2).find(|pair| pair[0] == pair[1]) {
                return Err(format!("the name {:?} is used twice", twice[0]));
            }
        }
        let thermal = camera.thermal.map_or(String::new(), |Thermal { scale, offset }| {
            format!("thermal = {{ scale = {scale:?}, offset = {offset:?} }}\n")
        });
        let part = document::to_paste(self, camera.thermal.is_some());
        let text = format!("[[camera]]\nsource = \"csi://0\"\n{thermal}{part}");
        let settings = config::parse(&text, Path::new("draft"))
            .map_err(|error| self.without_line(&error.to_string(), &text))?;
        let CameraSettings { zones, masks, rules, .. } = (*settings.cameras[0]).clone();
        Ok(CameraSettings { zones, masks, rules, ..camera.clone() })
    }

    /// The user never sees `text`, so an error names the rule in place of the line.
    fn without_line(&self, error: &str, text: &str) -> String {
        let (place, cause) = error.split_once(": ").unwrap_or(("", error));
        let line = place.split_once(':').and_then(|(_, line)| line.parse().ok()).unwrap_or(0);
        let opened = text.lines().take(line).filter(|line| *line == "[[camera.rule]]").count();
        match opened.checked_sub(1).and_then(|index| self.rules.get(index)) {
            Some(rule) => format!("rule {:?}: {cause}", rule.name),
            None => cause.to_owned(),
        }
    }
}

impl Shape {
    pub fn all(zones: &[Zone]) -> Vec<Self> {
        let shape = |zone: &Zone| Self { name: zone.name.clone(), corners: zone.corners.clone() };
        zones.iter().map(shape).collect()
    }
}

impl Rule {
    pub fn of(rule: &rule::Rule, thermal: Option<Thermal>) -> Self {
        let common = Self {
            name: rule.name.clone(),
            kind: rule.measure.kind(),
            zone: rule.zone.clone(),
            limit: if matches!(rule.limit, Limit::Above(_)) { Side::Above } else { Side::Below },
            threshold: rule.limit.threshold(),
            unit: rule.measure.unit().symbol().map(String::from),
            hysteresis: rule.hysteresis,
            hold: Some(rule.hold.as_secs_f64()),
            release: Some(rule.release.as_secs_f64()),
            sensitivity: None,
            absorb: None,
            range: None,
            hue: None,
            saturation: None,
            statistic: None,
        };
        match &rule.measure {
            Measure::Motion(motion) => Self {
                sensitivity: Some(motion.sensitivity),
                absorb: Some(motion.absorb.as_secs_f64()),
                ..common
            },
            Measure::Range(PixelRange { luma, thermal: in_degrees, colour }) => {
                let thermal = thermal.filter(|_| *in_degrees);
                // Rounded, so that 60 degrees do not come back from counts as 60.00000000000006.
                let end = |counts: u16| match thermal {
                    Some(thermal) => (thermal.celsius(counts.into()) * 1e10).round() / 1e10,
                    None => counts.into(),
                };
                Self {
                    range: Some([*luma.start(), *luma.end()].map(end)),
                    unit: thermal.and(Unit::Celsius.symbol()).map(String::from),
                    hue: colour.as_ref().map(|colour| colour.hue),
                    saturation: colour.as_ref().map(|it| it.saturation.clone().into_inner().into()),
                    ..common
                }
            }
            Measure::Level(level) => {
                let statistic = match level.statistic {
                    Statistic::Mean => "mean",
                    Statistic::Deviation => "deviation",
                    Statistic::Minimum => "minimum",
                    Statistic::Maximum => "maximum",
                };
                Self { statistic: Some(statistic.into()), ..common }
            }
        }
    }

    /// What a new rule starts from: the defaults, and a guess for the keys that have none.
    pub fn starting_point(kind: Kind) -> Self {
        let measure = match kind {
            Kind::Range => {
                Measure::Range(PixelRange { luma: 200..=255, thermal: false, colour: None })
            }
            Kind::Level => Measure::Level(Level { statistic: Statistic::Mean, unit: Unit::Raw }),
            _ => Measure::Motion(Motion::default()),
        };
        let rule = Self::of(&rule::Rule::new(measure), None);
        if kind == Kind::Level { Self { threshold: 128.0, ..rule } } else { rule }
    }
}
