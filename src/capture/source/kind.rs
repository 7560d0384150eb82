//! What kind of thing a source is, and what follows from that.

use url::Url;

/// A URL with one of these endings is taken for a file until its server has answered.
const FILE_ENDINGS: [&str; 14] = [
    "mp4", "m4v", "mov", "mkv", "webm", "avi", "ts", "mpg", "flv", "ogv", "h264", "h265", "jpg",
    "png",
];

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
    pub fn of_url(url: &str) -> Self {
        let Ok(url) = Url::parse(url) else { return Self::Camera };
        let ending = url.path().rsplit_once('.').map(|(_, ending)| ending.to_ascii_lowercase());
        match url.scheme() {
            "file" => Self::File,
            "http" | "https" if ending.as_deref().is_some_and(|it| FILE_ENDINGS.contains(&it)) => {
                Self::File
            }
            _ => Self::Camera,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SourceKind {
    pub producer: Producer,
    /// The source stops after a set number of frames.
    pub counted: bool,
    /// The user's word on whether it is live.
    pub live: Option<bool>,
}

impl SourceKind {
    pub fn is_camera(self) -> bool {
        self.producer == Producer::Camera
    }

    /// Frames carry the time of day, and are dropped when analysis is behind.
    pub fn is_live(self) -> bool {
        self.live.unwrap_or(self.is_camera())
    }

    pub fn is_paced(self) -> bool {
        self.is_live() && !self.is_camera()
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_a_camera_unless_it_names_a_file() {
        for url in ["rtsp://gate/live.h264", "http://gate/video.mjpg", "http://gate/cgi?as=a.mp4"] {
            assert_eq!(Producer::of_url(url), Producer::Camera, "{url}");
        }
        assert_eq!(Producer::of_url("https://store/Clip.MP4?token=1"), Producer::File);
    }
}
