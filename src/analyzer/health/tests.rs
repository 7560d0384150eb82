//! The references through a day, a night and a restart.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use super::Inspector;
use super::diagnosis::{Classifier, Diagnosis};
use crate::analyzer::outcome::Layout;
use crate::analyzer::settings::CameraSettings;
use crate::model::geometry::{Grid, Orientation, PixelAspect, Size};
use crate::model::health::ReferenceView;
use crate::model::picture::{Depth, Luma};
use crate::model::plane::Image;
use crate::model::record::Kind;
use crate::model::time::MediaTime;

const SIZE: Size = Size::new(160, 120);

/// From the day's view at 0 to the night's at 1, which has nothing in common with it.
fn view(night: f32, shift: u32) -> Luma {
    let patches = |seed: u64, x: u32, y: u32| {
        let at = |side: u32| {
            let mut hasher = DefaultHasher::new();
            (seed, side, x / side, y / side).hash(&mut hasher);
            f32::from(hasher.finish() as u8) / 255.0
        };
        at(11 + 5 * seed as u32) + at(3 + 2 * seed as u32) + at(2)
    };
    Luma::U8(Image::from_fn(SIZE, |x, y| {
        ((1.0 - night) * 80.0 * patches(1, x + shift, y) + night * 40.0 * patches(2, x + shift, y))
            as u8
    }))
}

/// Shows a picture a second. Returns the last diagnosis, and keeps what is to be stored.
fn run(
    stored: &mut Option<ReferenceView>,
    pictures: impl Iterator<Item = Luma>,
    accept: bool,
) -> Diagnosis {
    let layout = Layout {
        camera: Arc::new(CameraSettings::new("gate")),
        source: SIZE,
        orientation: Orientation::Upright,
        pixel_aspect: PixelAspect::SQUARE,
        depth: Depth::U8,
        colour: false,
        grid: Grid { size: SIZE, tile: 16 },
        fine_grid: None,
        areas: Vec::new(),
    };
    let (mut inspector, mut classifier) = (Inspector::new(stored.clone()), Classifier::default());
    inspector.begin(&layout);
    if accept {
        inspector.accept_view();
    }
    let diagnoses = (0..).zip(pictures).map(|(second, mut luma)| {
        // Or the picture would be frozen.
        if let Luma::U8(image) = &mut luma {
            image.data[..8].fill(second as u8);
        }
        let seen = inspector.inspect(&luma, MediaTime(Duration::from_secs(second)));
        *stored = seen.new_reference.clone().or(stored.take());
        classifier.diagnose(&seen, SIZE, Depth::U8)
    });
    Vec::from_iter(diagnoses).pop().unwrap()
}

fn restart(stored: &Option<ReferenceView>, night: f32, shift: u32) -> Diagnosis {
    run(&mut stored.clone(), (0..6).map(|_| view(night, shift)), false)
}

#[test]
fn after_one_night_a_restart_raises_nothing_at_any_hour_unless_the_camera_was_moved() {
    let mut stored = None;
    run(&mut stored, (0..6).map(|_| view(0.0, 0)), false);
    assert_eq!(restart(&stored, 1.0, 0), Diagnosis::Fault(Kind::Moved));

    let night = |second: u32| (1.5 - (second as f32 / 80.0 - 1.5).abs()).min(1.0);
    assert_eq!(run(&mut stored, (0..240).map(|it| view(night(it), 0)), false), Diagnosis::Sound);
    for night in [0.0, 0.7, 1.0] {
        assert_eq!(restart(&stored, night, 0), Diagnosis::Sound, "{night}");
        assert_eq!(restart(&stored, night, 16), Diagnosis::Fault(Kind::Moved), "{night}");
    }
}

#[test]
fn a_view_that_is_accepted_at_night_keeps_the_day_and_one_in_the_same_light_does_not() {
    let mut stored = None;
    run(&mut stored, (0..6).map(|_| view(0.0, 0)), false);
    run(&mut stored, (0..6).map(|_| view(1.0, 0)), true);
    assert_eq!([0.0, 1.0].map(|night| restart(&stored, night, 0)), [Diagnosis::Sound; 2]);
    run(&mut stored, (0..6).map(|_| view(0.0, 16)), true);
    assert_eq!(restart(&stored, 0.0, 0), Diagnosis::Fault(Kind::Moved));
}
