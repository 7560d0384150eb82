//! A seeded camera whose short story takes a background through all of its states.

use std::time::Duration;

use fastrand::Rng;

use crate::model::geometry::Size;
use crate::model::motion::BackgroundSettings;
use crate::model::plane::Image;
use crate::model::time::MediaTime;
use crate::ops::motion::chroma_size;
use crate::ops::pixel::Whole;

/// The story: calm, a parked car that drives off, a visitor with a shadow, drifting light and shake,
/// a switch, specks, a light that will not stop flashing, then extremes.
pub const FRAMES: u32 = 118;
const DEPARTURE: u32 = 12;
const VISIT: u32 = 24;
const UNREST: u32 = 42;
const SWITCH: u32 = 52;
const SPECKS: u32 = 65;
const FLASHES: u32 = 71;
const EXTREMES: u32 = 109;

pub struct SyntheticScene {
    pub size: Size,
    pub motion: BackgroundSettings,
    pub watched: Option<Image<u8>>,
    /// In 8-bit levels.
    view: Image<u8>,
    noise: i32,
    /// How far Cb and Cr are from grey, if there are any.
    saturation: Option<i32>,
    /// 16-bit pictures are `offset + scale * level`.
    offset: i32,
    scale: i32,
    pts: MediaTime,
    random: Rng,
}

impl SyntheticScene {
    pub fn new(size: Size, random: &mut Rng) -> Self {
        let (grain, patch) = (random.u8(1..60), random.u32(3..40));
        let view = Image::from_fn(size, |x, y| {
            ((x / patch * 5 + y / patch * 3) % 4 * 25) as u8 + 10 + random.u8(..grain)
        });
        let edge = random.u32(..=size.width / 2);
        let watched = random.bool().then(|| {
            Image::from_fn(size, |x, y| if x + y / 3 < edge { 0 } else { random.u8(1..) })
        });
        let absorb = Duration::from_secs([1, 2, 120][random.usize(..3)]);
        Self {
            size,
            motion: BackgroundSettings { sensitivity: f64::from(random.u8(..=4)) / 4.0, absorb },
            watched,
            view,
            noise: random.i32(0..6),
            saturation: [None, Some(0), Some(12), Some(45)][random.usize(..4)],
            offset: random.i32(0..30_000),
            scale: [2, 16, 128][random.usize(..3)],
            pts: MediaTime::default(),
            random: random.fork(),
        }
    }

    /// Frames must be asked for in order.
    pub fn frame<T: Whole>(
        &mut self,
        number: u32,
    ) -> (MediaTime, Image<T>, Option<[Image<u8>; 2]>) {
        let Self { size, view, noise, saturation, offset, scale, random, .. } = self;
        let pauses = match number {
            // Some frames follow too closely to be learned from.
            ..FLASHES => [30, 60, 350, 350],
            FLASHES..EXTREMES => [350; 4],
            _ => [0, 16, 400, 1 << 31],
        };
        let pause = pauses[random.usize(..4)];
        self.pts = self.pts + Duration::from_millis(pause);
        let (light, shake) = match number {
            UNREST..SWITCH => (random.i32(85..115), random.u32(..3)),
            FLASHES..EXTREMES if number.is_multiple_of(2) => (50, 0),
            _ => (100, 0),
        };
        let left = size.width / 4 + (number.clamp(VISIT, UNREST - 6) - VISIT) * size.width / 24;
        let is_visitor = |x: u32, y: u32| {
            number >= VISIT && (left..left + size.width / 4).contains(&x) && y > size.height / 3
        };
        let is_shaded =
            |x: u32, y: u32| is_visitor(x + size.width / 3, y) && y > size.height * 3 / 4;
        let gone = number.saturating_sub(DEPARTURE) * size.height / 12;
        let is_car = |x: u32, y: u32| {
            (size.width / 8..size.width / 2).contains(&x)
                && (size.height / 5..size.height / 2).contains(&(y + gone))
        };
        let extreme = if number < EXTREMES { None } else { Some(random.u8(..4)) };
        let most = T::MAX.widen() as i32;
        let picture = Image::from_fn(*size, |x, y| {
            let level = match view.plane().row(y)[((x + shake) % size.width) as usize] {
                _ if is_visitor(x, y) => 250 - 200 * (y / 6 % 2) as i32,
                _ if is_car(x, y) => 190,
                level if is_shaded(x, y) => i32::from(level) / 2,
                _ if number >= SPECKS && x % 32 < 8 && y % 16 < 8 => 0,
                level if number >= SWITCH => 255 - i32::from(level),
                level => i32::from(level),
            };
            let level = level * light / 100 + random.i32(-*noise..=*noise);
            let sample = match extreme {
                Some(0) => 0,
                Some(1) => most,
                Some(2) => most * i32::from((x / 2 + y / 2 + number).is_multiple_of(2)),
                _ if most == 255 => level,
                _ => *offset + *scale * level,
            };
            T::truncate(sample.clamp(0, most) as u32)
        });
        let colour = |plane: i32, saturation: i32, x: u32, y: u32, random: &mut Rng| {
            let own = match (x, y) {
                _ if extreme == Some(2) => 200 * plane,
                (x, y) if is_visitor(x, y) || is_car(x, y) => -saturation * plane,
                (x, y) if is_shaded(x, y) => saturation / 2,
                _ => saturation + (light - 100) / 4 * plane,
            };
            (128 + own + random.i32(-*noise..=*noise) / 2).clamp(0, 255) as u8
        };
        let chroma = saturation.filter(|_| most == 255).map(|saturation| {
            [-1, 1].map(|plane| {
                Image::from_fn(chroma_size(*size), |x, y| {
                    colour(plane, saturation, 4 * x, 4 * y, random)
                })
            })
        });
        (self.pts, picture, chroma)
    }
}
