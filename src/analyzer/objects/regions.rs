//! Chooses the parts of a frame that the model looks at.

use super::bounds::{Bounds, both};
use crate::model::geometry::{Rect, Size};

/// The most regions of one look. With more to see, each is made larger.
pub const MOST_REGIONS: usize = 4;
/// A thing is shown with this much of its longer side around it, and at least this many pixels.
const MARGIN: [f32; 2] = [0.25, 8.0];
/// A small model finds a thing well while it is this many pixels long.
const LEGIBLE: f32 = 80.0;
/// Where there is room, a region shows its things larger than they need be, by the inverse of the
/// first. It enlarges the frame by at most the inverse of the second.
const CLOSER: [f32; 2] = [0.6, 0.7];
/// Regions change in steps of this many pixels. Otherwise the last digit of a box would move the
/// next region, and one back end's tracks would drift away from another's.
const STEP: f32 = 16.0;

/// Things that one region is to show.
#[derive(Clone, Copy)]
struct Group {
    bounds: Bounds,
    /// By how much the region may be shrunk before the smallest of them gets too small.
    most_shrink: f32,
}

/// As few regions of `frame` as show all `subjects` large enough to a model whose input has the
/// size `input`. That is the whole frame if nothing is lost by it.
pub fn plan(subjects: &[Bounds], frame: Size, input: Size) -> Vec<Rect> {
    let (whole, input) = (Bounds::whole(frame), Bounds::whole(input).size());
    let shrink = |bounds: Bounds| (bounds.size()[0] / input[0]).max(bounds.size()[1] / input[1]);
    let mut groups: Vec<Group> = (subjects.iter())
        .map(|subject| {
            let margin = (MARGIN[0] * subject.longer_side()).max(MARGIN[1]);
            let Bounds { low, high } = subject.widened(margin);
            let low = low.map(|it| (it / STEP).floor() * STEP);
            let high = high.map(|it| (it / STEP).ceil() * STEP);
            let bounds = Bounds { low, high }.intersection(whole);
            let most_shrink = (subject.longer_side() / STEP).round() * STEP / LEGIBLE;
            Group { bounds, most_shrink: most_shrink.max(1.0).max(shrink(bounds)) }
        })
        .collect();
    // The pair that loses least is joined, until every pair would lose something.
    loop {
        let pairs = (0..groups.len()).flat_map(|a| (0..a).map(move |b| (a, b)));
        let joined = pairs.map(|(a, b)| {
            let (first, second) = (groups[a], groups[b]);
            let bounds = first.bounds.union(second.bounds);
            let most_shrink = first.most_shrink.min(second.most_shrink);
            (shrink(bounds) / most_shrink, a, b, Group { bounds, most_shrink })
        });
        match joined.min_by(|a, b| a.0.total_cmp(&b.0)) {
            Some((loss, a, b, group)) if loss <= 1.0 || groups.len() > MOST_REGIONS => {
                groups[b] = group;
                groups.swap_remove(a);
            }
            _ => break,
        }
    }
    let mut regions = Vec::new();
    for Group { bounds, most_shrink } in groups {
        let least = (most_shrink * CLOSER[0]).max(CLOSER[1]);
        let factor = shrink(bounds).max(least);
        let size = both(|axis| (input[axis] * factor).min(whole.high[axis]));
        let centre = both(|axis| {
            bounds.centre()[axis].min(whole.high[axis] - size[axis] / 2.0).max(size[axis] / 2.0)
        });
        let region = Bounds::around(centre, size).pixels(frame);
        regions.extend((!regions.contains(&region)).then_some(region));
    }
    regions
}

#[cfg(test)]
mod tests {
    use super::*;

    const HD: Size = Size::new(1920, 1080);
    const INPUT: Size = Size::new(416, 416);

    fn is_shown(subject: &Bounds, regions: &[Rect]) -> bool {
        regions.iter().any(|&region| subject.share_in(region.into()) > 0.999)
    }

    #[test]
    fn distant_things_are_shown_at_full_resolution_and_neighbours_share_a_region() {
        let subjects = [[100.0, 100.0], [300.0, 150.0], [1900.0, 1050.0]];
        let subjects = subjects.map(|at| Bounds::around(at, [15.0, 40.0]));
        let regions = plan(&subjects, HD, INPUT);
        assert_eq!(regions.len(), 2);
        assert!(regions.iter().all(|it| it.width.max(it.height) <= 418));
        assert!(subjects.iter().all(|subject| is_shown(subject, &regions)));
    }

    #[test]
    fn large_things_all_over_the_frame_cost_one_region() {
        let subjects = [150.0, 900.0, 1800.0].map(|x| Bounds::around([x, 500.0], [200.0, 500.0]));
        assert_eq!(plan(&subjects, HD, INPUT), [Rect::new(0, 0, 1920, 1080)]);
        assert_eq!(plan(&[], HD, INPUT), []);
    }

    #[test]
    fn any_number_of_things_is_shown_in_few_regions_within_the_frame() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..200 {
            let frame = Size::new(random.u32(1..4000), random.u32(1..2200));
            let whole = Bounds::whole(frame);
            let subjects = Vec::from_iter((0..random.u32(1..30)).map(|_| {
                let size = both(|_| 1.0 + random.f32() * 200.0);
                Bounds::around(whole.high.map(|it| it * random.f32()), size).intersection(whole)
            }));
            let regions = plan(&subjects, frame, INPUT);
            assert!(regions.len() <= MOST_REGIONS);
            assert!(regions.iter().all(|&it| Bounds::from(it).union(whole) == whole));
            assert!(subjects.iter().all(|subject| is_shown(subject, &regions)));
        }
    }
}
