//! Turns pictures into RGB and JPEG, for snapshots and previews.

use std::ops::RangeInclusive;

use image::RgbImage;
use image::imageops::{self, FilterType};
use jpeg_encoder::{ColorType, Encoder, QuantizationTableType, SamplingFactor};

use crate::model::colour::from_ycbcr;
use crate::model::geometry::Size;
use crate::model::picture::{Luma, Picture};
use crate::model::plane::Image;

pub type Rgb = Image<[u8; 3]>;

/// Evenly spaced from cold to hot. Brightness rises throughout, so the order survives in grey.
pub const THERMAL_COLOURS: [[u8; 3]; 6] =
    [[6, 6, 24], [62, 18, 118], [158, 38, 112], [230, 88, 48], [250, 180, 34], [255, 252, 214]];

/// A scene that spans fewer counts is not stretched further, which would only show its noise.
const NARROWEST_SPAN: u16 = 64;
/// Snapshots are kept for months, so they are as small as still shows faces and clothes well.
const JPEG_QUALITY: u8 = 50;
/// It gives up less that the eye sees than the standard's example tables do.
const JPEG_TABLE: QuantizationTableType = QuantizationTableType::ImageMagick;

/// 16-bit counts get the thermal colours, spread over their [`thermal_span`].
pub fn to_rgb(picture: &Picture) -> Rgb {
    let data = match (&picture.luma, &picture.chroma) {
        (Luma::U16(counts), _) => {
            let span = thermal_span(counts);
            counts.data.iter().map(|&count| thermal_colour(count, &span)).collect()
        }
        (Luma::U8(luma), None) => luma.data.iter().map(|&level| [level; 3]).collect(),
        (Luma::U8(luma), Some([cb, cr])) => {
            let chroma = cb.data.iter().zip(&cr.data);
            luma.data.iter().zip(chroma).map(|(&y, (&cb, &cr))| from_ycbcr(y, cb, cr)).collect()
        }
    };
    Image { data, size: picture.size() }
}

/// The counts that the first and the last of [`THERMAL_COLOURS`] stand for in this picture.
pub fn thermal_span(counts: &Image<u16>) -> RangeInclusive<u16> {
    let (low, high) = counts
        .data
        .iter()
        .fold((u16::MAX, 0), |(low, high), &count| (count.min(low), count.max(high)));
    let low = low.min(u16::MAX - NARROWEST_SPAN);
    low..=high.max(low + NARROWEST_SPAN)
}

fn thermal_colour(count: u16, span: &RangeInclusive<u16>) -> [u8; 3] {
    let steps = THERMAL_COLOURS.len() as u32 - 1;
    let place =
        u32::from(count - span.start()) * steps * 256 / u32::from(span.end() - span.start());
    let step = (place / 256).min(steps - 1);
    let weight = place - step * 256;
    let (from, to) = (THERMAL_COLOURS[step as usize], THERMAL_COLOURS[step as usize + 1]);
    std::array::from_fn(|channel| {
        ((u32::from(from[channel]) * (256 - weight) + u32::from(to[channel]) * weight) / 256) as u8
    })
}

/// Averages square blocks of pixels, the largest that leave the picture at least `width` wide.
pub fn shrink(rgb: Rgb, width: u32) -> Rgb {
    let block = (rgb.size.width / width.max(1)).min(rgb.size.height);
    if block < 2 {
        return rgb;
    }
    let plane = rgb.plane();
    Image::from_fn(Size::new(rgb.size.width / block, rgb.size.height / block), |x, y| {
        let mut sums = [0u64; 3];
        for row in y * block..(y + 1) * block {
            for pixel in &plane.row(row)[(x * block) as usize..][..block as usize] {
                sums = std::array::from_fn(|channel| sums[channel] + u64::from(pixel[channel]));
            }
        }
        sums.map(|sum| (sum / u64::from(block * block)) as u8)
    })
}

/// Interpolates, since the edges of repeated pixels would cost a JPEG many bytes.
pub fn resize(rgb: Rgb, size: Size) -> Rgb {
    if size == rgb.size {
        return rgb;
    }
    let source = RgbImage::from_raw(rgb.size.width, rgb.size.height, rgb.data.into_flattened())
        .expect("an image has a pixel for each place");
    let resized = imageops::resize(&source, size.width, size.height, FilterType::Triangle);
    Image { data: resized.as_chunks().0.to_vec(), size }
}

pub fn to_jpeg(rgb: &Rgb) -> Vec<u8> {
    let mut jpeg = Vec::new();
    let Size { width, height } = rgb.size;
    let mut encoder = Encoder::new(&mut jpeg, JPEG_QUALITY);
    encoder.set_sampling_factor(SamplingFactor::R_4_2_0);
    encoder.set_quantization_tables(JPEG_TABLE, JPEG_TABLE);
    encoder.set_optimized_huffman_tables(true);
    encoder
        .encode(rgb.data.as_flattened(), width as u16, height as u16, ColorType::Rgb)
        .expect("a picture's sides are from 1 to MAX_SIDE, and writing to memory cannot fail");
    jpeg
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row<T: Copy>(data: &[T]) -> Image<T> {
        Image { data: data.to_vec(), size: Size::new(data.len() as u32, 1) }
    }

    fn thermal(counts: &[u16]) -> Vec<[u8; 3]> {
        to_rgb(&Picture { luma: Luma::U16(row(counts)), chroma: None }).data
    }

    #[test]
    fn colour_pictures_keep_their_colours() {
        let picture = Picture {
            luma: Luma::U8(row(&[76, 29, 200])),
            chroma: Some([row(&[85, 255, 128]), row(&[255, 107, 128])]),
        };
        assert_eq!(to_rgb(&picture).data, [[254, 0, 0], [0, 0, 254], [200, 200, 200]]);
    }

    #[test]
    fn counts_span_the_thermal_colours_from_coldest_to_hottest() {
        assert_eq!(thermal(&[29_000, 29_200, 29_400, 29_600, 29_800, 30_000]), THERMAL_COLOURS);
        assert_eq!(thermal(&[0, u16::MAX]), [THERMAL_COLOURS[0], THERMAL_COLOURS[5]]);
    }

    #[test]
    fn an_even_temperature_is_not_stretched_into_noise() {
        assert!(thermal(&[30_000, 30_001]).as_flattened().iter().all(|&channel| channel < 40));
        assert_eq!(thermal(&[u16::MAX]), [THERMAL_COLOURS[5]]);
    }

    #[test]
    fn shrinking_averages_and_never_goes_below_the_width_or_one_row() {
        let stripes = |size| Image::from_fn(size, |x, _| [(x % 2 * 100) as u8; 3]);
        let small = shrink(stripes(Size::new(9, 4)), 4);
        assert_eq!((small.size, small.data[0]), (Size::new(4, 2), [50; 3]));
        assert_eq!(shrink(stripes(Size::new(9, 4)), 5).size, Size::new(9, 4));
        assert_eq!(shrink(stripes(Size::new(400, 2)), 10).size, Size::new(200, 1));
    }
}
