//! The health rules.

use super::alarm::Moment;
use crate::model::health::HealthMeasurement;
use crate::model::measurement::Layout;
use crate::model::observation::Reading;
use crate::model::record::EndReason;

#[derive(Default)]
pub struct HealthWatch {}

impl HealthWatch {
    pub fn close_obsolete(&mut self, _moment: &mut Moment, _next: &Layout) {}
    pub fn begin(&mut self, _layout: &Layout) {}
    pub fn observe(&mut self, _moment: &mut Moment, _health: &HealthMeasurement) {}
    pub fn close(&mut self, _moment: &mut Moment, _reason: EndReason) {}
    pub fn readings(&self) -> impl Iterator<Item = Reading> {
        std::iter::empty()
    }
}
