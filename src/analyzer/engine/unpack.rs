//! The one copy of a host frame: the planes that are needed, in a form that a resize can read.

use crate::analyzer::frame::{Colours, Component, Format, HostMemory, LumaRange, Sample};

/// Rows and planes start where kernels can use their widest loads.
const ROW_ALIGNMENT: usize = 16;

/// The format of the copy of a frame: planar, little-endian, and grey or YUV.
pub fn unpacked(format: &Format) -> Format {
    let step = format.sample.bytes();
    let mut offset = 0;
    let mut place = |Component { size, .. }| {
        let stride = (size.width as usize * step).next_multiple_of(ROW_ALIGNMENT);
        let component = Component { plane: 0, offset, stride, step, size };
        offset = component.end().next_multiple_of(ROW_ALIGNMENT);
        component
    };
    let colours = match format.colours {
        Colours::Grey(grey) => Colours::Grey(place(grey)),
        Colours::Yuv { components, range } => {
            Colours::Yuv { components: components.map(place), range }
        }
        Colours::Rgb(components) => {
            Colours::Yuv { components: components.map(place), range: LumaRange::Full }
        }
    };
    let sample = match format.sample {
        Sample::Byte => Sample::Byte,
        Sample::Word { bits, shift, .. } => Sample::Word { bits, shift, big_endian: false },
    };
    Format { colours, sample, ..*format }
}

/// Writes `targets`, which are the first components of `unpacked(format)`. It never reads `copy`,
/// which may be write-combined.
pub fn unpack(format: &Format, memory: &dyn HostMemory, targets: &[Component], copy: &mut [u8]) {
    let row = |source: Component, y: usize| {
        &memory.plane(source.plane)[source.offset + y * source.stride..]
    };
    for (index, target) in targets.iter().enumerate() {
        for y in 0..target.size.height as usize {
            let out = &mut copy[target.offset + y * target.stride..]
                [..target.size.width as usize * target.step];
            let source = format.components()[index];
            match (format.colours, format.sample) {
                (Colours::Rgb(rgb), _) => {
                    mix(rgb.map(|colour| row(colour, y)), source.step, BT601[index], out)
                }
                (_, Sample::Word { big_endian: true, .. }) => {
                    gather(row(source, y), source.step, out, |[a, b]| [b, a])
                }
                _ if source.step == target.step => {
                    out.copy_from_slice(&row(source, y)[..out.len()])
                }
                (_, Sample::Word { .. }) => {
                    gather::<2>(row(source, y), source.step, out, |word| word)
                }
                (_, Sample::Byte) => gather::<1>(row(source, y), source.step, out, |byte| byte),
            }
        }
    }
}

/// Full-range Y, Cb and Cr, as the weights of red, green and blue and an offset, over 65,536.
const BT601: [[i32; 4]; 3] = [
    [19_595, 38_470, 7_471, 0],
    [-11_059, -21_709, 32_768, 128 << 16],
    [32_768, -27_439, -5_329, 128 << 16],
];

/// Calls `$body` with the usual steps as constants, which lets the compiler vectorise it.
macro_rules! with_constant_step {
    ($step:ident in [$($usual:literal),*], $body:expr) => {
        match $step {
            $($usual => {
                let $step = $usual;
                $body
            })*
            _ => $body,
        }
    };
}

#[multiversion::multiversion(targets("x86_64+avx2"))]
fn gather<const BYTES: usize>(
    row: &[u8],
    step: usize,
    out: &mut [u8],
    read: impl Fn([u8; BYTES]) -> [u8; BYTES],
) {
    // The last sample may be the end of the buffer, short of a whole step.
    let Some((last, out)) = out.as_chunks_mut().0.split_last_mut() else { return };
    let sample = |bytes: &[u8]| read(std::array::from_fn(|index| bytes[index]));
    *last = sample(&row[out.len() * step..]);
    with_constant_step!(step in [2, 4], {
        out.iter_mut().zip(row.chunks_exact(step)).for_each(|(out, bytes)| *out = sample(bytes));
    });
}

#[multiversion::multiversion(targets("x86_64+avx2"))]
fn mix(rgb: [&[u8]; 3], step: usize, weights: [i32; 4], out: &mut [u8]) {
    let Some((last, out)) = out.split_last_mut() else { return };
    let pixel = |red: u8, green: u8, blue: u8| {
        let sum = weights[0] * i32::from(red)
            + weights[1] * i32::from(green)
            + weights[2] * i32::from(blue);
        ((sum + weights[3] + (1 << 15)) >> 16).min(255) as u8
    };
    let [red, green, blue] = rgb.map(|row| row[out.len() * step]);
    *last = pixel(red, green, blue);
    with_constant_step!(step in [1, 3, 4], {
        let [red, green, blue] = rgb.map(|row| row.chunks_exact(step));
        for (((out, red), green), blue) in out.iter_mut().zip(red).zip(green).zip(blue) {
            *out = pixel(red[0], green[0], blue[0]);
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::geometry::Size;

    fn planes(colours: Colours, sample: Sample, bytes: Vec<u8>) -> Vec<Vec<u8>> {
        let format = Format::new(colours, sample);
        let targets = unpacked(&format).components().to_vec();
        let mut copy = vec![0; targets.last().unwrap().end()];
        unpack(&format, &bytes, &targets, &mut copy);
        targets.iter().map(|target| copy[target.offset..target.end()].to_vec()).collect()
    }

    fn row(offset: usize, step: usize, width: u32) -> Component {
        Component { plane: 0, offset, stride: 64, step, size: Size::new(width, 1) }
    }

    #[test]
    fn rgb_becomes_full_range_bt601() {
        let bgr = vec![0, 0, 255, 0, 255, 0, 255, 0, 0, 255, 255, 255, 0, 0, 0];
        let colours = Colours::Rgb([2, 1, 0].map(|offset| row(offset, 3, 5)));
        let expected = [[76, 150, 29, 255, 0], [85, 44, 255, 128, 128], [255, 21, 107, 128, 128]];
        assert_eq!(planes(colours, Sample::Byte, bgr), expected);
    }

    #[test]
    fn packed_yuv_becomes_planar() {
        let components = [row(1, 2, 4), row(0, 4, 2), row(2, 4, 2)];
        let colours = Colours::Yuv { components, range: LumaRange::Limited };
        let uyvy = vec![10, 1, 20, 2, 11, 3, 21, 4];
        assert_eq!(planes(colours, Sample::Byte, uyvy), [&[1, 2, 3, 4][..], &[10, 11], &[20, 21]]);
    }

    #[test]
    fn big_endian_words_are_swapped() {
        let sample = Sample::Word { bits: 16, shift: 0, big_endian: true };
        assert_eq!(planes(Colours::Grey(row(0, 2, 2)), sample, vec![1, 2, 3, 4]), [[2, 1, 4, 3]]);
    }
}
