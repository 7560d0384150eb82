//! The specification of each operation: plain scalar code that the other back ends must match.

mod correlate;
mod count;
mod difference;
mod resize;
mod statistics;

pub use self::correlate::correlate;
pub use self::count::count_tiles;
pub use self::difference::absolute_difference;
pub use self::resize::{resize_area, resize_bilinear, resize_nearest};
pub use self::statistics::{moments, real_moments};

use crate::model::geometry::Point;
use crate::model::plane::Plane;

/// The pixels where `mask` is not 0, in row order.
fn watched<'a, T: Copy>(
    plane: Plane<'a, T>,
    mask: Option<Plane<'a, u8>>,
) -> impl Iterator<Item = (T, Point)> {
    (0..plane.size.height)
        .flat_map(move |y| (0..plane.size.width).map(move |x| Point { x, y }))
        .filter(move |at| mask.is_none_or(|mask| mask.row(at.y)[at.x as usize] != 0))
        .map(move |at| (plane.row(at.y)[at.x as usize], at))
}
