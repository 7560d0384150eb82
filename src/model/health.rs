//! What the health checks are set to, measure and remember.

use std::sync::Arc;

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

#[derive(Clone, Debug, Default, PartialEq)]
pub struct HealthMeasurement {
    /// Set when this frame became the reference.
    pub new_reference: Option<ReferenceView>,
}
