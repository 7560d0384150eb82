//! What an inspector remembers of a camera's views, and what a new view measures against that.
//!
//! The *anchor* is the reference proper, which trouble never changes. The *recent* view follows
//! dusk and the seasons while the camera stays in place, so that it is still recognised when the
//! anchor is not.

use std::time::Duration;

use super::filter::CELLS;
use super::reference::{
    Cells, FOUND, Placement, Reference, Search, count, median_fine, same_cells,
};
use super::view::{Lens, View};
use crate::model::geometry::Size;
use crate::model::health::{BLIND_BELOW, Comparison, HealthMeasurement, MOVED_ABOVE, shift_share};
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
    recent: Option<(Reference, MediaTime)>,
    previous: Option<View>,
    usual_fine: f32,
    search: Search,
}

impl Memory {
    /// Starts from an anchor that was stored.
    pub fn anchored(view: View) -> Self {
        // There is no second view to tell fine texture from noise.
        let detailed = view.cells.map(|cell| cell.shaped || cell.rough && cell.fine > 2.0);
        Self::around(Reference { view, detailed })
    }

    fn around(anchor: Reference) -> Self {
        Self { usual_fine: anchor.fine(), anchor: Some(anchor), ..Self::default() }
    }

    /// Measures `view`, from a picture of `size`. Returns it too if it has become the anchor.
    pub fn measure(
        &mut self,
        lens: &Lens,
        view: View,
        size: Size,
        pts: MediaTime,
        accept: bool,
    ) -> (HealthMeasurement, Option<&View>) {
        let change = self.previous.as_ref().map(|previous| lens.change(previous, &view));
        let sight = self.sight(lens, view);
        let mut anchored = accept || sight.steady && self.wants_anchor(lens, &sight);
        if anchored {
            *self = Self::around(sight.reference());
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
            }
        }

        let measurement = HealthMeasurement {
            new_reference: None,
            accepted: accept,
            brightness: sight.view.brightness.into(),
            contrast: sight.view.contrast.into(),
            detail,
            change,
            comparison,
        };
        let view = self.previous.insert(sight.view);
        (measurement, anchored.then_some(&*view))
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
        let in_recent = recent.map_or(in_anchor, |it| same_cells(&it.view, view, [0, 0]));
        let visible = count(&std::array::from_fn(|cell| {
            let known = view.cells[cell].rough && (in_anchor[cell] || in_recent[cell]);
            known || sight.detailed[cell] && view.cells[cell].fine >= WEAK * self.usual_fine
        }));

        let mut best: (&Reference, Placement) =
            (anchor, anchor.place(view, visible, &in_anchor, &mut self.search));
        // The anchor decides wherever it is found, so that no slow drift is learned.
        if let Some(recent) = recent.filter(|_| best.1.recognised < FOUND) {
            let placement = recent.place(view, visible, &in_recent, &mut self.search);
            if placement.recognised > best.1.recognised {
                best = (recent, placement);
            }
        }
        let (reference, Placement { offset, recognised }) = best;
        let shift = (recognised >= FOUND).then(|| match offset {
            [0, 0] => offset,
            _ => reference.shift(lens, view, offset, size),
        });
        let outlines = [anchor].into_iter().chain(recent).map(|it| it.view.outline_against(view));
        let comparison = Comparison {
            outline: outlines.fold(0.0, f32::max).into(),
            sharpness: anchor.sharpness(view, lens.depth).map(|it| f64::from(it).min(1.0)),
            recognised: recognised.into(),
            shift,
        };
        ((visible as f64 / count(&anchor.detailed) as f64).min(1.0), Some(comparison))
    }
}

/// Whether `sight` shows what `anchor` does, in the same place, and far better.
fn outdoes(sight: &Sight, anchor: &Reference) -> bool {
    median_fine(&sight.view, &anchor.detailed) > FAR_BETTER * anchor.fine()
        && anchor.view.outline_against(&sight.view) >= 0.6
}
