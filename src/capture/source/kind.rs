//! What kind of thing a source is, and what follows from that.

use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Producer {
    /// Sends frames at its own pace.
    Camera,
    /// Stored, and gives the same frames each time.
    File,
    /// Can be read once only.
    Pipe,
    /// Any other launch line. It makes frames as fast as they are taken.
    Generator,
}

impl Producer {
    /// A URL is a camera until its server's answer shows a file.
    pub fn of_url(url: &str) -> Self {
        if url.to_ascii_lowercase().starts_with("file:") { Self::File } else { Self::Camera }
    }
}

/// How a camera's frames arrive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    Steady,
    /// One is asked for at this interval.
    Polled(Duration),
    /// Up to this much video comes at once.
    Segments(Duration),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SourceKind {
    pub producer: Producer,
    /// A web server's answer may yet change `producer`.
    pub is_presumed: bool,
    pub delivery: Delivery,
    /// The source stops after a set number of frames.
    pub counted: bool,
    /// The user's word on whether it is live.
    pub live: Option<bool>,
}

impl SourceKind {
    pub fn new(producer: Producer, live: Option<bool>) -> Self {
        Self { producer, is_presumed: false, delivery: Delivery::Steady, counted: false, live }
    }

    pub fn presumed(producer: Producer, live: Option<bool>) -> Self {
        Self { is_presumed: true, ..Self::new(producer, live) }
    }

    /// How long a sound camera may send nothing.
    pub fn longest_pause(self) -> Duration {
        match self.delivery {
            Delivery::Steady => Duration::ZERO,
            Delivery::Polled(period) => period,
            // The playlist is read twice in that time.
            Delivery::Segments(duration) => duration * 3 / 2,
        }
    }

    pub fn is_camera(self) -> bool {
        self.producer == Producer::Camera
    }

    /// Frames carry the time of day, and are dropped when analysis is behind.
    pub fn is_live(self) -> bool {
        self.live.unwrap_or(self.is_camera())
    }

    pub fn is_paced(self) -> bool {
        self.is_live() && (!self.is_camera() || matches!(self.delivery, Delivery::Segments(_)))
    }

    pub fn reconnects(self) -> bool {
        self.is_live() && matches!(self.producer, Producer::Camera | Producer::Generator)
    }

    pub fn has_an_end(self) -> bool {
        self.counted || !self.reconnects()
    }

    /// Whether silence is a fault.
    pub fn must_keep_sending(self) -> bool {
        self.is_camera() || self.reconnects()
    }

    /// Whether a new pipeline gives the frames of the old one again.
    pub fn starts_over(self) -> bool {
        !self.must_keep_sending()
    }
}
