//! The records of a run. Each is one line of JSON on standard output.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

/// Something that a run reports. Later releases add variants and fields.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
#[allow(clippy::large_enum_variant, reason = "callers match on an event in place")]
pub enum Record {
    /// One rule's counts for one frame.
    Tiles(Tiles),
    /// The objects of one frame.
    Tracks(Tracks),
    /// The start or the end of an event.
    Event(Event),
    /// What a rule measured or counted in one interval.
    Value(Value),
    /// A camera came online or went offline.
    Camera(Camera),
    /// Packets were lost on a camera's link.
    Loss(Loss),
    /// Something that the operator should know, such as a full disk.
    Notice(Notice),
    /// A camera's totals, at exit.
    Summary(Summary),
}

impl Record {
    /// Its `type` in JSON.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Tiles(_) => "tiles",
            Self::Tracks(_) => "tracks",
            Self::Event(_) => "event",
            Self::Value(_) => "value",
            Self::Camera(_) => "camera",
            Self::Loss(_) => "loss",
            Self::Notice(_) => "notice",
            Self::Summary(_) => "summary",
        }
    }

    /// The camera's name, or `None` for a record about the node.
    pub fn camera(&self) -> Option<&str> {
        match self {
            Self::Tiles(Tiles { camera, .. })
            | Self::Tracks(Tracks { camera, .. })
            | Self::Event(Event { camera, .. })
            | Self::Value(Value { camera, .. })
            | Self::Camera(Camera { camera, .. })
            | Self::Loss(Loss { camera, .. })
            | Self::Summary(Summary { camera, .. }) => Some(camera),
            Self::Notice(notice) => notice.camera.as_deref(),
        }
    }

    /// The wall-clock time, which the records of a recording lack.
    pub fn time(&self) -> Option<SystemTime> {
        match self {
            Self::Tiles(Tiles { time, .. })
            | Self::Tracks(Tracks { time, .. })
            | Self::Event(Event { time, .. })
            | Self::Value(Value { time, .. })
            | Self::Camera(Camera { time, .. })
            | Self::Loss(Loss { time, .. })
            | Self::Notice(Notice { time, .. })
            | Self::Summary(Summary { time, .. }) => *time,
        }
    }
}

/// One rule's counts for one frame.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Tiles {
    /// The camera's name.
    pub camera: String,
    /// The wall-clock time, for a live source.
    #[serde(default, with = "rfc3339", skip_serializing_if = "Option::is_none")]
    pub time: Option<SystemTime>,
    /// The frame's number, from 0, counting skipped frames too.
    pub frame: u64,
    /// Seconds since the camera's first frame.
    pub pts: f64,
    /// The rule's name.
    pub rule: String,
    /// The analysis width.
    pub width: u32,
    /// The analysis height.
    pub height: u32,
    /// The side of a tile.
    pub tile: u32,
    /// Tiles in a row.
    pub columns: u32,
    /// Rows of tiles.
    pub rows: u32,
    /// Pixels per tile, row by row.
    pub counts: Vec<u32>,
    /// The indices of the tiles that the rule takes as hit.
    pub active: Vec<u32>,
}

/// The objects of one frame.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Tracks {
    /// The camera's name.
    pub camera: String,
    /// The wall-clock time, for a live source.
    #[serde(default, with = "rfc3339", skip_serializing_if = "Option::is_none")]
    pub time: Option<SystemTime>,
    /// The frame's number, from 0, counting skipped frames too.
    pub frame: u64,
    /// Seconds since the camera's first frame.
    pub pts: f64,
    /// Those that a rule asks for, in or out of its zone.
    pub objects: Vec<TrackedObject>,
}

/// One object in one frame.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TrackedObject {
    /// Its number, counted from 1 for each camera.
    pub track: u64,
    /// The word that a rule asked for.
    pub label: String,
    /// How sure the model was when it last found it, from 0 to 1.
    pub score: f64,
    /// `[x, y, width, height]`, from 0 to 1.
    #[serde(rename = "box")]
    pub bounds: [f64; 4],
}

/// The start or the end of an event.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Event {
    /// The camera's name.
    pub camera: String,
    /// The wall-clock time, for a live source.
    #[serde(default, with = "rfc3339", skip_serializing_if = "Option::is_none")]
    pub time: Option<SystemTime>,
    /// The path of the file or folder of pictures that the camera reads.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// Opaque, and shared by a start and its end.
    pub id: String,
    /// The rule's name.
    pub rule: String,
    /// What kind of rule or health check raised it.
    pub kind: Kind,
    /// The zone's name, or `None` for the whole picture.
    pub zone: Option<String>,
    /// Start or end.
    pub state: EventState,
    /// The frame at which `hold` or `release` ran out.
    pub frame: u64,
    /// That frame's time in seconds.
    pub pts: f64,
    /// A share from 0 to 1, or in `unit`.
    pub value: f64,
    /// The limit that `value` crossed.
    pub threshold: f64,
    /// The value farthest past the limit so far.
    pub peak: f64,
    /// The unit of `value`, `threshold` and `peak`, if they have one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    /// `[x, y, width, height]`, from 0 to 1, around each object or group of connected tiles.
    pub boxes: Vec<[f64; 4]>,
    /// What the object is, in the rule's word.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// The number of the object's track.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub track: Option<u64>,
    /// How sure the model is of the object, from 0 to 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub score: Option<f64>,
    /// The object's box, which is also the only one of `boxes`.
    #[serde(default, rename = "box", skip_serializing_if = "Option::is_none")]
    pub bounds: Option<[f64; 4]>,
    /// The name of the line that was crossed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<String>,
    /// Which way it was crossed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub direction: Option<Direction>,
    /// For a minimum or maximum, where it lies: `[x, y]`, from 0 to 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub position: Option<[f64; 2]>,
    /// For `moved`, how far the picture has shifted right and down, in analysis pixels.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shift: Option<[i32; 2]>,
    /// Why it ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<EndReason>,
    /// The snapshot's path within the journal's folder, or that of `--snapshots`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub snapshot: Option<String>,
    /// The clip's path within the journal's folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clip: Option<String>,
    /// Seconds from the start of `clip` to the event's start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clip_offset: Option<f64>,
    /// On an end record, all of the event's clips, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub clips: Vec<String>,
}

/// What a rule with `report` measured or counted in one interval. An interval in which it could
/// measure nothing has no record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Value {
    /// The camera's name.
    pub camera: String,
    /// When the interval began, for a live source.
    #[serde(default, with = "rfc3339", skip_serializing_if = "Option::is_none")]
    pub time: Option<SystemTime>,
    /// The path of the file or folder of pictures that the camera reads.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// When the interval began, for a recording: in seconds since its first frame.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pts: Option<f64>,
    /// The rule's name.
    pub rule: String,
    /// The rule's kind.
    pub kind: Kind,
    /// The zone's name, or `None` for the whole picture.
    pub zone: Option<String>,
    /// The interval's length.
    pub seconds: f64,
    /// For how many of those seconds the rule was measuring.
    pub covered: f64,
    /// The frames that it measured.
    pub frames: u64,
    /// The least of their values. A crossing rule has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub minimum: Option<f64>,
    /// Their mean.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mean: Option<f64>,
    /// The greatest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub maximum: Option<f64>,
    /// The unit of these three, if they have one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    /// The crossings in the direction `in`, if the rule counts those.
    #[serde(default, rename = "in", skip_serializing_if = "Option::is_none")]
    pub inward: Option<u64>,
    /// The same for `out`.
    #[serde(default, rename = "out", skip_serializing_if = "Option::is_none")]
    pub outward: Option<u64>,
}

/// Declares an enum whose values are fixed words in a record.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$variant_doc])* #[serde(rename = $word)] $variant,)*
        }

        impl $name {
            /// The word that stands in a record.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)*
                }
            }
        }
    };
}

words! {
    /// What raised an event.
    Kind {
        /// Something differs from the learned background.
        Motion = "motion",
        /// The share of pixels in a range crossed a limit.
        Range = "range",
        /// A zone's mean, deviation, minimum or maximum crossed a limit.
        Level = "level",
        /// An object, or a number of them, is in a zone.
        Object = "object",
        /// Something passed over a line.
        Crossing = "crossing",
        /// The whole picture changed.
        SceneChange = "scene_change",
        /// The picture suddenly lost its detail.
        Covered = "covered",
        /// The picture is out of focus.
        Blurred = "blurred",
        /// The camera points elsewhere.
        Moved = "moved",
        /// The picture has faded to black.
        Dark = "dark",
        /// The picture has faded to white.
        Bright = "bright",
        /// The same picture keeps coming.
        Frozen = "frozen",
    }
}

words! {
    /// Which way a line is crossed, as seen by someone who walks from its first point to its second.
    Direction {
        /// To the right.
        In = "in",
        /// To the left.
        Out = "out",
    }
}

words! {
    /// Which end of an event a record marks.
    EventState {
        /// The condition has held for `hold`.
        Start = "start",
        /// The event is over.
        End = "end",
    }
}

words! {
    /// Why an event ended.
    EndReason {
        /// The condition has been gone for `release`.
        Released = "released",
        /// Something else has arrived, and the next event is about that too.
        Superseded = "superseded",
        /// The file or stream came to its end.
        EndOfStream = "end_of_stream",
        /// The camera went offline.
        Offline = "offline",
        /// The size or depth of the frames changed, or their time jumped.
        StreamChanged = "stream_changed",
        /// The rule or its camera was changed or removed.
        Reconfigured = "reconfigured",
        /// The camera was disarmed.
        Disarmed = "disarmed",
        /// The present view was accepted as the reference.
        Accepted = "accepted",
        /// The program was stopped.
        Shutdown = "shutdown",
        /// The program ended without closing the event.
        Crash = "crash",
    }
}

/// A camera came online or went offline.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Camera {
    /// The camera's name.
    pub camera: String,
    /// The wall-clock time, for a live source.
    #[serde(default, with = "rfc3339", skip_serializing_if = "Option::is_none")]
    pub time: Option<SystemTime>,
    /// Online or offline.
    pub state: CameraState,
    /// A fixed word for the cause.
    pub reason: String,
    /// The cause, for people.
    pub detail: String,
}

words! {
    /// Whether a camera delivers frames.
    CameraState {
        /// Frames arrive.
        Online = "online",
        /// No frames arrive.
        Offline = "offline",
    }
}

/// Packets were lost on a camera's link.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Loss {
    /// The camera's name.
    pub camera: String,
    /// The wall-clock time.
    #[serde(default, with = "rfc3339", skip_serializing_if = "Option::is_none")]
    pub time: Option<SystemTime>,
    /// Packets lost since the last such record.
    pub packets: u64,
    /// Frames left out since the last such record, because they may be damaged.
    pub frames: u64,
    /// For how many seconds the link has been losing packets.
    pub seconds: f64,
    /// The loss has gone on for so long that events may be missed.
    pub lasting: bool,
}

/// Something that the operator should know.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Notice {
    /// The camera's name, or `None` if it is about the node.
    pub camera: Option<String>,
    /// The wall-clock time.
    #[serde(default, with = "rfc3339", skip_serializing_if = "Option::is_none")]
    pub time: Option<SystemTime>,
    /// A fixed word for what happened.
    pub reason: String,
    /// What happened, for people.
    pub detail: String,
}

/// A camera's totals, at exit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// The camera's name.
    pub camera: String,
    /// The wall-clock time, for a live source.
    #[serde(default, with = "rfc3339", skip_serializing_if = "Option::is_none")]
    pub time: Option<SystemTime>,
    /// The path of the file or folder of pictures that the camera reads.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// Frames analysed.
    pub frames: u64,
    /// Frames dropped because analysis was behind. Those that `fps` skips do not count.
    pub dropped: u64,
    /// The detector's work, if a rule needed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub looks: Option<Looks>,
    /// `cuda` or `cpu`.
    pub backend: String,
}

/// The detector's work for one camera.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Looks {
    /// Frames that it was shown.
    pub done: u64,
    /// Frames that it was too busy for.
    pub skipped: u64,
    /// Regions that the model ran on.
    pub inferences: u64,
}

impl std::ops::Add for Looks {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            done: self.done + other.done,
            skipped: self.skipped + other.skipped,
            inferences: self.inferences + other.inferences,
        }
    }
}

mod rfc3339 {
    use std::time::{SystemTime, UNIX_EPOCH};

    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(time: &Option<SystemTime>, to: S) -> Result<S::Ok, S::Error> {
        match time {
            // A board without a battery can start with its clock before 1970.
            Some(time) => to.collect_str(&humantime::format_rfc3339_millis(UNIX_EPOCH.max(*time))),
            None => to.serialize_none(),
        }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<SystemTime>, D::Error> {
        let text = Option::<String>::deserialize(from)?;
        text.map(|text| humantime::parse_rfc3339(&text).map_err(D::Error::custom)).transpose()
    }
}
