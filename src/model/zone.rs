//! Named polygons, and the pixels that they cover.

use super::geometry::Size;
use super::plane::Image;

/// A polygon whose corners run from 0 to 1 across the upright picture.
#[derive(Clone, Debug, PartialEq)]
pub struct Zone {
    pub name: String,
    pub corners: Vec<[f64; 2]>,
}

/// It has two corners, and runs from the first to the second.
pub type Line = Zone;

impl Zone {
    /// By the even-odd rule. A place on the picture's edge is in a zone that reaches that edge.
    pub fn contains(&self, place: [f64; 2]) -> bool {
        let [x, y] = place.map(|it| it.clamp(1e-6, 1.0 - 1e-6));
        let edges = self.corners.iter().zip(self.corners.iter().cycle().skip(1));
        let level = edges.filter(|(a, b)| (a[1] <= y) != (b[1] <= y));
        level.filter(|(a, b)| a[0] + (y - a[1]) / (b[1] - a[1]) * (b[0] - a[0]) <= x).count() % 2
            == 1
    }

    /// Sets the pixels whose centres lie inside, by the even-odd rule.
    fn fill(&self, image: &mut Image<u8>, value: u8) {
        let (width, height) = (f64::from(image.size.width), f64::from(image.size.height));
        let mut plane = image.plane_mut();
        let next = self.corners.iter().skip(1).chain(self.corners.first());
        let edges: Vec<_> = self.corners.iter().zip(next).collect();
        // A bit for each place in a row that an odd number of edges cross, which saves sorting.
        let mut crossed = vec![0_u64; plane.size.width as usize / 64 + 1];
        for y in 0..plane.size.height {
            let centre = (f64::from(y) + 0.5) / height;
            for (a, b) in edges.iter().filter(|(a, b)| (a[1] <= centre) != (b[1] <= centre)) {
                let x = a[0] + (centre - a[1]) / (b[1] - a[1]) * (b[0] - a[0]);
                let x = (x * width - 0.5).ceil().clamp(0.0, width) as usize;
                crossed[x / 64] ^= 1 << (x % 64);
            }
            let (row, mut entered) = (plane.row(y), None);
            for (index, bits) in crossed.iter_mut().enumerate() {
                while *bits != 0 {
                    let x = 64 * index + bits.trailing_zeros() as usize;
                    *bits &= *bits - 1;
                    match entered.take() {
                        Some(start) => row[start..x].fill(value),
                        None => entered = Some(x),
                    }
                }
            }
        }
    }

    /// The pixels of `watched` that lie in this zone. Many zones can so share one drawing of masks.
    pub fn within(&self, watched: Option<&Image<u8>>, size: Size) -> Image<u8> {
        let mut image = Image::new(size);
        self.fill(&mut image, 255);
        if let Some(watched) = watched {
            image.data.iter_mut().zip(&watched.data).for_each(|(pixel, on)| *pixel &= on);
        }
        image
    }
}

/// 255 where a pixel is in `zone` (without one, anywhere) and in none of `masks`, else 0.
/// `None` stands for every pixel.
pub fn watched_pixels(zone: Option<&Zone>, masks: &[Zone], size: Size) -> Option<Image<u8>> {
    if zone.is_none() && masks.is_empty() {
        return None;
    }
    let mut image = Image::new(size);
    match zone {
        Some(zone) => zone.fill(&mut image, 255),
        None => image.data.fill(255),
    }
    for mask in masks {
        mask.fill(&mut image, 0);
    }
    Some(image)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The even-odd rule for one pixel.
    fn covers(zone: &Zone, size: Size, x: u32, y: u32) -> bool {
        let centre = (f64::from(y) + 0.5) / f64::from(size.height);
        let edges = zone.corners.iter().zip(zone.corners.iter().cycle().skip(1));
        let left = edges.filter(|(a, b)| (a[1] <= centre) != (b[1] <= centre)).filter(|(a, b)| {
            let crossing = a[0] + (centre - a[1]) / (b[1] - a[1]) * (b[0] - a[0]);
            crossing * f64::from(size.width) - 0.5 <= f64::from(x)
        });
        left.count() % 2 == 1
    }

    #[test]
    fn each_pixel_follows_the_even_odd_rule_however_the_masks_are_applied() {
        let mut random = fastrand::Rng::with_seed(1);
        for width in [1, 8, 63, 64, 65, 128, 200].repeat(10) {
            let size = Size::new(width, random.u32(1..20));
            let [zone, mask] = [(); 2].map(|()| {
                // Sixteenths put corners on borders, on pixel centres and on each other.
                let corners = (0..9).map(|_| [(); 2].map(|()| f64::from(random.u8(..=16)) / 16.0));
                Zone { name: String::new(), corners: corners.collect() }
            });
            let expected = Image::from_fn(size, |x, y| {
                255 * u8::from(covers(&zone, size, x, y) && !covers(&mask, size, x, y))
            });
            let masks = [mask];
            assert_eq!(zone.within(watched_pixels(None, &masks, size).as_ref(), size), expected);
            assert_eq!(watched_pixels(Some(&zone), &masks, size), Some(expected));
        }
    }
}
