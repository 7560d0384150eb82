//! What a background model is set to, and what it says of the whole picture.

use std::time::Duration;

/// Motion rules of one camera with equal settings share a background.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BackgroundSettings {
    /// From 0 to 1.
    pub sensitivity: f64,
    /// How long it takes for something that stays to become background.
    pub absorb: Duration,
}

impl Default for BackgroundSettings {
    fn default() -> Self {
        Self { sensitivity: 0.5, absorb: Duration::from_secs(120) }
    }
}

/// What a background model makes of one frame as a whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Scene {
    /// Thousandths of the watched picture that differ from the background.
    pub changed: u32,
    /// So much changed at once that the background is being learned again.
    pub restarting: bool,
}

impl Scene {
    /// More than this many thousandths restart the background, however they came to differ.
    pub const MOST: u32 = 500;
    /// More than this many do if the light jumped with them.
    pub const SWITCHED: u32 = 70;
}
