//! Has a recording judged from its first frame, although a background takes a second to learn.
//!
//! If anything changes in that second, the first few seconds only teach the background, and the
//! file is then read again from its start.

use std::time::Duration;

use crate::analyzer::engine::{FrameSender, Purpose};
use crate::model::time::MediaTime;

/// No event of motion starts before this.
pub const FIRST_SECOND: Duration = Duration::from_secs(1);
/// By then, the place where somebody was at first has been found to be empty.
const LEARNING: Duration = Duration::from_millis(3_500);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opening {
    Watching,
    Learning,
    Over,
}

impl Opening {
    /// What the frame at `pts` is for. `None` if the file is to start again.
    pub fn purpose(&mut self, pts: MediaTime, sender: &FrameSender) -> Option<Purpose> {
        if pts.0 >= FIRST_SECOND {
            self.decide(sender);
        }
        match self {
            Self::Watching => Some(Purpose::Open),
            Self::Learning => (pts.0 < LEARNING).then_some(Purpose::Learn),
            Self::Over => Some(Purpose::Analyse),
        }
    }

    /// At the end of the first second, or of a shorter file. True if it has to be read again.
    pub fn decide(&mut self, sender: &FrameSender) -> bool {
        if *self == Self::Watching {
            let has_changed = sender.activity().is_ok_and(|it| it.changed_at_first);
            *self = if has_changed { Self::Learning } else { Self::Over };
        }
        *self == Self::Learning
    }
}
