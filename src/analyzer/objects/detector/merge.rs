//! Joins what was found in the regions of one frame into one box for each object.

use super::Detection;
use crate::analyzer::objects::bounds::{Bounds, both};
use crate::analyzer::objects::labels;
use crate::model::geometry::Size;
use crate::ops::crop::Crop;

/// Keeps the work on one look bounded, whatever a model gives.
const MOST_CANDIDATES: usize = 1024;
const MOST_DETECTIONS: usize = 128;
/// Boxes that overlap by more are one object, even if the model calls them unlike things.
const SAME_OBJECT: f32 = 0.7;
/// The same for boxes of one group.
const SAME_OF_A_GROUP: f32 = 0.45;
/// A box this close to a region's edge, in the model's pixels, is cut off by it.
const AT_THE_EDGE: f32 = 3.0;

/// `found` in the frame's pixels, unless the crop shows only a part of it.
pub fn place(found: Detection, crop: &Crop, frame: Size) -> Option<Detection> {
    let (region, whole) = (Bounds::from(crop.source), Bounds::whole(frame));
    let factor = both(|axis| region.size()[axis] / Bounds::whole(crop.scaled).high[axis]);
    let [low, high] = [found.bounds.low, found.bounds.high]
        .map(|at| both(|axis| region.low[axis] + at[axis] * factor[axis]));
    let is_cut = (0..2).any(|axis| {
        let near = AT_THE_EDGE * factor[axis];
        region.low[axis] > 0.0 && low[axis] < region.low[axis] + near
            || region.high[axis] < whole.high[axis] && high[axis] > region.high[axis] - near
    });
    let bounds = Bounds { low, high }.intersection(whole);
    (!is_cut && bounds.area() >= 4.0).then_some(Detection { bounds, ..found })
}

/// Non-maximum suppression. A box becomes the mean of those that agree with it, which is steadier.
pub fn suppress(mut candidates: Vec<Detection>, classes: &[String]) -> Vec<Detection> {
    candidates.sort_by(|a, b| b.score.total_cmp(&a.score));
    candidates.truncate(MOST_CANDIDATES);
    let group = |it: &Detection| labels::group(&classes[it.class]);
    let mut kept: Vec<(Detection, Bounds, f32)> = Vec::new();
    for candidate in candidates {
        let rival = kept.iter_mut().find(|(best, ..)| {
            let overlap = best.bounds.overlap(candidate.bounds);
            overlap > SAME_OBJECT || overlap > SAME_OF_A_GROUP && group(best) == group(&candidate)
        });
        match rival {
            None => kept.push((candidate, candidate.bounds, candidate.score)),
            Some((best, mean, weight)) if best.bounds.overlap(candidate.bounds) > SAME_OBJECT => {
                *weight += candidate.score;
                *mean = mean.towards(candidate.bounds, candidate.score / *weight);
            }
            Some(_) => {}
        }
    }
    let kept = kept.into_iter().take(MOST_DETECTIONS);
    kept.map(|(best, bounds, _)| Detection { bounds, ..best }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::geometry::Rect;
    use crate::ops::crop::Encoding;

    #[test]
    fn a_box_that_its_region_cuts_off_is_dropped_unless_the_frame_ends_there_too() {
        let (size, encoding) = (Size::new(100, 100), Encoding::RGB);
        let crop =
            Crop { source: Rect::new(0, 100, 200, 200), scaled: size, tensor: size, encoding };
        let placed = |centre| {
            let found = Detection::new(Bounds::around(centre, [20.0; 2]), 0, 1.0);
            place(found, &crop, Size::new(640, 360)).map(|it| it.bounds.centre())
        };
        let expected = [Some([100.0, 200.0]), Some([20.0, 200.0]), None, None];
        assert_eq!([[50.0, 50.0], [10.0, 50.0], [90.0, 50.0], [50.0, 10.0]].map(placed), expected);
    }

    #[test]
    fn one_object_keeps_one_box_and_a_rider_does_not_hide_the_motorcycle() {
        let classes = ["car", "truck", "person"].map(String::from);
        let at =
            |x, class, score| Detection::new(Bounds::around([x, 0.0], [100.0; 2]), class, score);
        let kept = suppress(vec![at(30.0, 1, 0.6), at(0.0, 0, 0.9), at(30.0, 2, 0.5)], &classes);
        assert_eq!(kept, [at(0.0, 0, 0.9), at(30.0, 2, 0.5)]);
    }
}
