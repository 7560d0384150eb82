//! Named polygons, and the pixels that they cover.

use super::geometry::Size;
use super::plane::Image;

/// A polygon whose corners run from 0 to 1 across the upright picture.
#[derive(Clone, Debug, PartialEq)]
pub struct Zone {
    pub name: String,
    pub corners: Vec<[f64; 2]>,
}

impl Zone {
    /// Sets the pixels whose centres lie inside, by the even-odd rule.
    fn fill(&self, image: &mut Image<u8>, value: u8) {
        let (width, height) = (f64::from(image.size.width), f64::from(image.size.height));
        let mut plane = image.plane_mut();
        let mut crossings = Vec::new();
        for y in 0..plane.size.height {
            let centre = (f64::from(y) + 0.5) / height;
            let edges = self.corners.iter().zip(self.corners.iter().cycle().skip(1));
            crossings.clear();
            crossings.extend(edges.filter(|(a, b)| (a[1] <= centre) != (b[1] <= centre)).map(
                |(a, b)| {
                    let x = a[0] + (centre - a[1]) / (b[1] - a[1]) * (b[0] - a[0]);
                    (x * width - 0.5).ceil().clamp(0.0, width) as usize
                },
            ));
            crossings.sort_unstable();
            for span in crossings.chunks_exact(2) {
                plane.row(y)[span[0]..span[1]].fill(value);
            }
        }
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
