//! What an inspector remembers of a camera's views, and what a new view measures against that.
//!
//! The *anchor* is the reference proper, which trouble never changes. The *recent* view follows
//! dusk and the seasons while the camera stays in place, so that it is still recognised when the
//! anchor is not. Of the recent views, that which is least like the anchor is kept as the *second*
//! reference, usually the night's. Both are stored, so that a restart finds the view in any light.

use std::time::Duration;

use super::filter::CELLS;
use super::reference::{
    Cells, FOUND, Placement, Reference, Search, count, median_fine, same_cells,
};
use super::view::{Lens, View};
use crate::model::geometry::Size;
use crate::model::health::{BLIND_BELOW, Comparison, HealthMeasurement, MOVED_ABOVE, shift_share};
use crate::model::picture::Depth;
use crate::model::time::MediaTime;

/// Whatever takes less than this to happen is sudden, and the recent view does not follow it.
const RENEWAL: Duration = Duration::from_secs(10);
/// Unrecognised texture below this share of the usual is a cover's own.
const WEAK: f32 = 0.2;
/// The usual texture falls to no less than this share with each inspection.
const USUAL_KEPT: f32 = 0.9;
/// The same view with this many times the fine texture makes a better anchor: it was taken at
/// dusk, or before the lens was focused.
const FAR_BETTER: f32 = 2.5;
/// A cover right at the lens has less fine texture than this for its slope.
const SOFT: f32 = 0.035;
/// Two views that differ in brightness by this factor are those of day and night.
const OTHER_LIGHT: f32 = 1.6;
/// With no reference, a slope of this many levels anywhere shows that the camera sees.
const PLAIN_SLOPE: f32 = 3.0;

/// A view, and the cells that show something other than noise.
struct Sight {
    view: View,
    detailed: Cells,
    /// It is rich, and much of it was there at the last inspection too.
    steady: bool,
}

impl Sight {
    fn reference(&self) -> Reference {
        Reference { view: self.view.clone(), detailed: self.detailed }
    }
}

#[derive(Default)]
pub struct Memory {
    anchor: Option<Reference>,
    second: Option<Reference>,
    recent: Option<(Reference, MediaTime)>,
    previous: Option<View>,
    usual_fine: f32,
    search: Search,
}

impl Memory {
    /// Starts from the references that were stored, the anchor first.
    pub fn restored(views: impl Iterator<Item = View>) -> Self {
        let mut references = views.map(|view| {
            // There is no later view to tell fine texture from noise.
            let detailed = view.cells.map(|cell| cell.shaped || cell.rough && cell.fine > 2.0);
            Reference { view, detailed }
        });
        let Some(anchor) = references.next() else { return Self::default() };
        Self { second: references.next(), ..Self::around(anchor) }
    }

    /// The anchor, and the second reference if there is one.
    pub fn references(&self) -> impl Iterator<Item = &View> {
        self.anchor.iter().chain(&self.second).map(|reference| &reference.view)
    }

    fn around(anchor: Reference) -> Self {
        Self { usual_fine: anchor.fine(), anchor: Some(anchor), ..Self::default() }
    }

    /// Measures `view`, from a picture of `size`. Also says whether it has become a reference.
    pub fn measure(
        &mut self,
        lens: &Lens,
        view: View,
        size: Size,
        pts: MediaTime,
        accept: bool,
    ) -> (HealthMeasurement, bool) {
        let change = self.previous.as_ref().map(|previous| lens.change(previous, &view));
        let sight = self.sight(lens, view);
        let mut anchored = accept || sight.steady && self.wants_anchor(lens, &sight);
        if anchored {
            // A camera whose night looks nothing like its day would else be moved again by morning.
            let in_other_light = |it: &Reference| {
                let (then, now) = (it.view.brightness, sight.view.brightness);
                lens.depth == Depth::U8 && then.max(now) > OTHER_LIGHT * then.min(now)
            };
            let anchor = self.anchor.take().filter(|_| accept);
            let second = anchor.into_iter().chain(self.second.take()).find(in_other_light);
            *self = Self { second, ..Self::around(sight.reference()) };
        }
        let (detail, comparison) = self.compare(lens, &sight, size);

        let in_place = (comparison.and_then(|it| it.shift))
            .is_some_and(|shift| shift_share(shift, size) < MOVED_ABOVE / 2.0);
        if detail >= 0.5 {
            let fine = median_fine(&sight.view, &sight.detailed);
            self.usual_fine = fine.max(USUAL_KEPT * self.usual_fine);
        }
        let due = self.recent.as_ref().is_none_or(|(_, taken)| pts.since(*taken) >= RENEWAL);
        if due && in_place && detail >= BLIND_BELOW {
            self.recent = Some((sight.reference(), pts));
            if sight.steady && self.anchor.as_ref().is_some_and(|it| outdoes(&sight, it)) {
                self.anchor = Some(sight.reference());
                anchored = true;
            } else if sight.steady && self.wants_second(&sight) {
                self.second = Some(sight.reference());
                anchored = true;
            }
        }

        let measurement = HealthMeasurement {
            new_reference: None,
            accepted: accept,
            brightness: sight.view.brightness.into(),
            contrast: sight.view.contrast.into(),
            detail,
            sharp_detail: sharp_cells(&sight) as f64 / lens.watched_cells() as f64,
            change,
            comparison,
        };
        self.previous = Some(sight.view);
        (measurement, anchored)
    }

    fn sight(&self, lens: &Lens, view: View) -> Sight {
        let lasting = match &self.previous {
            Some(previous) => same_cells(&view, previous, [0, 0]),
            None => [false; CELLS],
        };
        let detailed = std::array::from_fn(|cell| view.cells[cell].shaped || lasting[cell]);
        Sight { view, detailed, steady: lens.is_rich(count(&lasting)) }
    }

    /// Whether there is no anchor, or only one that was taken with the lens covered.
    fn wants_anchor(&self, lens: &Lens, sight: &Sight) -> bool {
        self.anchor.as_ref().is_none_or(|anchor| {
            let cells = anchor.view.cells.iter();
            let (fine, slope) = cells.fold((0.0, 0.0), |(f, s), it| (f + it.fine, s + it.slope));
            let featureless = fine < SOFT * slope || anchor.fine() < 0.2;
            !lens.is_rich(count(&anchor.detailed))
                || featureless
                    && median_fine(&sight.view, &sight.detailed) > 4.0 * anchor.fine().max(0.2)
        })
    }

    /// Whether neither reference would find `sight` again, and it is no nearer to the anchor than
    /// the second one is. So dawn does not replace the night.
    fn wants_second(&self, sight: &Sight) -> bool {
        let Some(anchor) = &self.anchor else { return false };
        let likeness = |reference: &Reference, view: &View| {
            count(&same_cells(&reference.view, view, [0, 0])) as f32
                / count(&reference.detailed).max(1) as f32
        };
        let own = likeness(anchor, &sight.view);
        own < 2.0 * FOUND
            && self.second.as_ref().is_none_or(|second| {
                likeness(second, &sight.view) < 2.0 * FOUND
                    && own <= likeness(anchor, &second.view) + 0.05
            })
    }

    /// The share of detail that is left, and the comparison if there is anything to compare with.
    fn compare(&mut self, lens: &Lens, sight: &Sight, size: Size) -> (f64, Option<Comparison>) {
        let view = &sight.view;
        let anchor = match &self.anchor {
            Some(anchor) if lens.is_rich(count(&anchor.detailed)) => anchor,
            // The user accepted a view with nothing in it.
            Some(_) => return (1.0, None),
            None => {
                let mut cells = view.cells.iter();
                let sees = lens.is_rich(count(&sight.detailed))
                    || cells
                        .any(|cell| cell.shaped && cell.slope >= PLAIN_SLOPE && cell.fine > 0.5);
                return (f64::from(sees), None);
            }
        };
        let recent = self.recent.as_ref().map(|(recent, _)| recent);
        let in_anchor = same_cells(&anchor.view, view, [0, 0]);
        let others =
            self.second.iter().chain(recent).map(|it| (it, same_cells(&it.view, view, [0, 0])));
        let others: Vec<_> = others.collect();
        let visible = count(&std::array::from_fn(|cell| {
            let known = view.cells[cell].rough
                && (in_anchor[cell] || others.iter().any(|(_, same)| same[cell]));
            known || sight.detailed[cell] && view.cells[cell].fine >= WEAK * self.usual_fine
        }));

        let mut best: (&Reference, Placement) =
            (anchor, anchor.place(view, visible, &in_anchor, &mut self.search));
        // The anchor decides wherever it is found, so that no slow drift is learned.
        for (other, in_place) in &others {
            if best.1.recognised < FOUND {
                let placement = other.place(view, visible, in_place, &mut self.search);
                if placement.recognised > best.1.recognised {
                    best = (other, placement);
                }
            }
        }
        let (reference, Placement { offset, recognised }) = best;
        let shift = (recognised >= FOUND).then(|| match offset {
            [0, 0] => offset,
            _ => reference.shift(lens, view, offset, size),
        });
        let outlines = [anchor]
            .into_iter()
            .chain(others.iter().map(|(it, _)| *it))
            .map(|it| it.view.outline_against(view));
        let comparison = Comparison {
            outline: outlines.fold(0.0, f32::max).into(),
            sharpness: anchor.sharpness(view, lens.depth).map(|it| f64::from(it).min(1.0)),
            recognised: recognised.into(),
            shift,
        };
        ((visible as f64 / count(&anchor.detailed) as f64).min(1.0), Some(comparison))
    }
}

/// How many cells show something that is in focus, as no cover at the lens is.
fn sharp_cells(sight: &Sight) -> usize {
    let cells = sight.view.cells.iter().zip(sight.detailed);
    cells
        .filter(|(cell, detailed)| *detailed && cell.fine >= (2.0 * SOFT * cell.slope).max(0.5))
        .count()
}

/// Whether `sight` shows what `anchor` does, in the same place, and far better.
fn outdoes(sight: &Sight, anchor: &Reference) -> bool {
    median_fine(&sight.view, &anchor.detailed) > FAR_BETTER * anchor.fine()
        && anchor.view.outline_against(&sight.view) >= 0.6
}
