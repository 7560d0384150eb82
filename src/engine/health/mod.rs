//! Turns a picture into the numbers that the health rules judge.

use std::time::Duration;

use crate::model::health::{HealthMeasurement, ReferenceView};
use crate::model::measurement::Layout;
use crate::model::picture::Luma;
use crate::model::time::MediaTime;

/// The media time between two inspections.
pub const INTERVAL: Duration = Duration::from_secs(1);

/// Looks at one camera, for as long as that lives.
pub struct Inspector {}

impl Inspector {
    pub fn new(_stored: Option<ReferenceView>) -> Self {
        Self {}
    }

    pub fn begin(&mut self, _layout: &Layout) {}

    pub fn accept_view(&mut self) {}

    pub fn inspect(&mut self, _luma: &Luma, _pts: MediaTime) -> HealthMeasurement {
        HealthMeasurement::default()
    }
}
