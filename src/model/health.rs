//! What the health checks are set to, measure and remember.

use std::fmt;
use std::sync::Arc;

use super::geometry::Size;
use super::record::Kind;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HealthSettings {
    /// The health kinds that are on.
    pub kinds: Vec<Kind>,
}

impl HealthSettings {
    pub const OFF: Self = Self { kinds: Vec::new() };
}

impl Default for HealthSettings {
    /// All but `frozen`, since a still scene can be coded as identical frames.
    fn default() -> Self {
        Self { kinds: vec![Kind::Covered, Kind::Blurred, Kind::Moved, Kind::Dark, Kind::Bright] }
    }
}

/// The view that a camera should have, in the versioned form that the journal keeps.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReferenceView(pub Arc<[u8]>);

/// A camera has moved when its picture has shifted by more than this share of the longer side.
pub const MOVED_ABOVE: f64 = 0.03;
/// A camera cannot see when less than this share of its detail is left.
pub const BLIND_BELOW: f64 = 0.2;

/// One inspection of a picture. Two counts of 16-bit video stand for one level.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HealthMeasurement {
    /// Set when this frame became the reference.
    pub new_reference: Option<ReferenceView>,
    /// It did so because the user accepted the view.
    pub accepted: bool,
    /// The median, in levels.
    pub brightness: f64,
    /// Levels from the darkest tenth of the picture to the brightest.
    pub contrast: f64,
    /// How much of the picture shows detail, as a share of how much of the reference does.
    pub detail: f64,
    /// The share of the picture that has sharp detail, whatever the reference has.
    pub sharp_detail: f64,
    /// The share of the picture that differs at all from the last inspection.
    pub change: Option<f64>,
    /// `None` while there is no reference with enough detail.
    pub comparison: Option<Comparison>,
}

impl fmt::Display for HealthMeasurement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { brightness, contrast, detail, sharp_detail, .. } = self;
        write!(
            f,
            "brightness {brightness:.0}, contrast {contrast:.0}, detail {detail:.2} ({sharp_detail:.2} sharp)"
        )?;
        if let Some(Comparison { outline, sharpness, recognised, shift }) = self.comparison {
            write!(f, ", outline {outline:.2}, recognised {recognised:.2}")?;
            sharpness.map(|sharpness| write!(f, ", sharpness {sharpness:.2}")).transpose()?;
            shift.map(|shift| write!(f, ", shift {shift:?}")).transpose()?;
        }
        if self.new_reference.is_some() { write!(f, ", the new reference") } else { Ok(()) }
    }
}

/// How a picture compares with the reference.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Comparison {
    /// The correlation of the large shapes, which outlast blur and dusk but not a cover.
    pub outline: f64,
    /// How steep the edges are, as a share of the reference's. `None` if too faint to tell.
    pub sharpness: Option<f64>,
    /// The share of the detail that is where the reference has it, allowing for `shift`.
    pub recognised: f64,
    /// Right and down, in analysis pixels. `None` if too little is recognised to tell.
    pub shift: Option<[i32; 2]>,
}

/// The length of `shift` as a share of the picture's longer side.
pub fn shift_share([x, y]: [i32; 2], size: Size) -> f64 {
    let (x, y) = (f64::from(x), f64::from(y));
    (x * x + y * y).sqrt() / f64::from(size.width.max(size.height))
}
