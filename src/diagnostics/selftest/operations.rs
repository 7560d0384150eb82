//! Holds each operation of a stream against the reference, on one random case a call.

use std::fmt::Debug;

use bytemuck::{cast_slice, cast_slice_mut, zeroed_vec};
use fastrand::Rng;

use crate::Error;
use crate::ops::{
    Correlation, Device, DevicePlane, Integer, Pixel, Rect, Scalar, Shift, Size, Statistics,
    Stream, Subtract, View, ViewMut,
};

/// Takes a seed, and the longest side that a region may have.
pub type Comparison = fn(&mut Stream, u64, u32) -> Result<(), Error>;

/// All but [`correlation`], which may run elsewhere than its stream does.
pub const COMPARISONS: [(&str, Comparison); 17] = [
    ("count, u8", count::<u8>),
    ("count, u16", count::<u16>),
    ("count, f32", count::<f32>),
    ("count_tiles, u8", count_tiles::<u8>),
    ("count_tiles, u16", count_tiles::<u16>),
    ("count_tiles, f32", count_tiles::<f32>),
    ("resize_area, u8", resize_area::<u8>),
    ("resize_area, u16", resize_area::<u16>),
    ("resize_bilinear, u8", |stream, seed, longest| {
        resize(stream, seed, longest, Stream::resize_bilinear)
    }),
    ("resize_nearest, u8", |stream, seed, longest| {
        resize(stream, seed, longest, Stream::resize_nearest)
    }),
    ("absolute_difference, u8", difference::<u8>),
    ("absolute_difference, 3 x u8", difference::<[u8; 3]>),
    ("absolute_difference, u16", difference::<u16>),
    ("statistics, u8", |stream, seed, longest| {
        statistics::<u8>(stream, seed, longest, |value| value)
    }),
    ("statistics, u16", |stream, seed, longest| {
        statistics::<u16>(stream, seed, longest, |value| value)
    }),
    ("statistics, f32", |stream, seed, longest| statistics(stream, seed, longest, moderate)),
    ("statistics, f32 of any size", |stream, seed, longest| {
        statistics::<f32>(stream, seed, longest, |value| value)
    }),
];

/// Draws the same case on any stream.
struct Case<'a> {
    stream: &'a mut Stream,
    random: Rng,
    longest: u32,
}

/// A region of a larger plane, all of it random.
struct Patch<P: Pixel> {
    plane: DevicePlane<P>,
    rect: Rect,
}

impl<P: Pixel> Patch<P> {
    fn view(&self) -> View<'_, P> {
        self.plane.region(self.rect).expect("the plane was made around it")
    }

    fn view_mut(&mut self) -> ViewMut<'_, P> {
        self.plane.region_mut(self.rect).expect("the plane was made around it")
    }
}

impl Case<'_> {
    /// Wide or tall more often than large, and now and then a sliver.
    fn size(&mut self) -> Size {
        let [long, short] = [1, self.random.u32(2..8).pow(2)]
            .map(|part| self.random.u32(1..=self.longest.div_ceil(part)));
        if self.random.u8(..4) == 0 { Size::new(short, long) } else { Size::new(long, short) }
    }

    /// Any bits, or so few that many values are equal.
    fn values<P: Pixel>(&mut self, count: usize) -> Vec<P> {
        let mut values = zeroed_vec(count);
        let (bytes, kept) =
            (cast_slice_mut(&mut values), [0xff, 0xff, 0x81][self.random.usize(..3)]);
        self.random.fill(bytes);
        bytes.iter_mut().for_each(|byte| *byte &= kept);
        values
    }

    fn patch<P: Pixel>(&mut self, size: Size, shape: impl Fn(P) -> P) -> Result<Patch<P>, Error> {
        // The fast paths need aligned regions.
        let widest = if self.random.bool() { 0 } else { 20 };
        let [x, y, right, below] = [widest, 2, widest, 2].map(|most| self.random.u32(..=most));
        let outer = Size::new(x + size.width + right, y + size.height + below);
        let pixels: Vec<P> = self.values(outer.area()).into_iter().map(shape).collect();
        Ok(Patch {
            plane: self.stream.plane_from(outer, &pixels)?,
            rect: Rect::new(x, y, size.width, size.height),
        })
    }

    fn noise<P: Pixel>(&mut self, size: Size) -> Result<Patch<P>, Error> {
        self.patch(size, |value| value)
    }

    /// None, or one that is empty, sparse, half set or nearly full.
    fn mask(&mut self, size: Size) -> Result<Option<Patch<u8>>, Error> {
        let highest = [0, 1, 128, 128, 255].get(self.random.usize(..7)).copied();
        highest
            .map(|highest| self.patch(size, |value| if value <= highest { value } else { 0 }))
            .transpose()
    }

    fn bounds<T: Scalar>(&mut self) -> (T, T) {
        loop {
            let bounds = self.values::<T>(2);
            if bounds[0] <= bounds[1] {
                return (bounds[0], bounds[1]);
            }
        }
    }

    /// All of a target's plane, so that a write outside the region shows.
    fn bytes<P: Pixel>(&mut self, target: &Patch<P>) -> Result<Vec<u8>, Error> {
        Ok(cast_slice(&self.stream.download(target.plane.view())?.wait()?).to_vec())
    }
}

/// Runs `work` on the reference and on `stream`.
fn compare<R: Debug>(
    (stream, seed, longest): (&mut Stream, u64, u32),
    agree: impl Fn(&R, &R) -> bool,
    work: impl Fn(&mut Case) -> Result<R, Error>,
) -> Result<(), Error> {
    let run =
        |stream: &mut Stream| work(&mut Case { stream, random: Rng::with_seed(seed), longest });
    let (expected, found) = (run(&mut Device::reference().stream()?)?, run(stream)?);
    if agree(&expected, &found) {
        return Ok(());
    }
    let [expected, found] = [expected, found].map(|result| format!("{result:?}"));
    let differs = expected.bytes().zip(found.bytes()).take_while(|(a, b)| a == b).count();
    let [expected, found] = [&expected, &found].map(|text| &text[differs.saturating_sub(30)..]);
    Err(Error::failed(format!(
        "case {seed} gave `{found:.80}` where the reference has `{expected:.80}`"
    )))
}

fn count<T: Scalar>(stream: &mut Stream, seed: u64, longest: u32) -> Result<(), Error> {
    compare((stream, seed, longest), u32::eq, |case| {
        let (size, (low, high)) = (case.size(), case.bounds::<T>());
        let (source, mask) = (case.noise(size)?, case.mask(size)?);
        case.stream.count(source.view(), mask.as_ref().map(Patch::view), low..=high)?.wait()
    })
}

fn count_tiles<T: Scalar>(stream: &mut Stream, seed: u64, longest: u32) -> Result<(), Error> {
    compare((stream, seed, longest), Vec::eq, |case| {
        let (low, high) = case.bounds::<T>();
        let tile = if case.random.bool() { 16 } else { case.random.u32(1..130) };
        let mut frames = Vec::new();
        for _ in 0..case.random.u8(1..4) {
            let size = case.size();
            let grid = Size::new(size.width.div_ceil(tile), size.height.div_ceil(tile));
            frames.push((case.noise(size)?, case.mask(size)?, case.noise(grid)?));
        }
        let views = frames.iter_mut().map(|(source, mask, counts)| {
            (source.view(), mask.as_ref().map(Patch::view), counts.view_mut())
        });
        case.stream.count_tiles_batch(views, low..=high, tile)?;
        frames.iter().map(|(_, _, counts)| case.bytes(counts)).collect::<Result<Vec<_>, _>>()
    })
}

fn resize_area<T: Integer>(stream: &mut Stream, seed: u64, longest: u32) -> Result<(), Error> {
    resize(stream, seed, longest, Stream::resize_area::<T>)
}

fn resize<T: Pixel>(
    stream: &mut Stream,
    seed: u64,
    longest: u32,
    operation: impl Fn(&mut Stream, View<T>, ViewMut<T>) -> Result<(), Error>,
) -> Result<(), Error> {
    compare((stream, seed, longest), Vec::eq, |case| {
        let (mut from, mut to) = (case.size(), case.size());
        // Cameras are scaled by small ratios, which have their own paths.
        if case.random.bool() {
            let (more, fewer) = (case.random.u32(1..=6), case.random.u32(1..=2));
            let unit = Size::new(from.width.div_ceil(more), from.height.div_ceil(more));
            [from, to] =
                [more, fewer].map(|times| Size::new(unit.width * times, unit.height * times));
        }
        let (source, mut target) = (case.noise(from)?, case.noise(to)?);
        operation(case.stream, source.view(), target.view_mut())?;
        case.bytes(&target)
    })
}

fn difference<P: Subtract>(stream: &mut Stream, seed: u64, longest: u32) -> Result<(), Error> {
    compare((stream, seed, longest), Vec::eq, |case| {
        let size = case.size();
        let (first, second, mut target) =
            (case.noise::<P>(size)?, case.noise(size)?, case.noise(size)?);
        case.stream.absolute_difference(first.view(), second.view(), target.view_mut())?;
        case.bytes(&target)
    })
}

/// Values from -1,000 to 7,192, and some NaN.
fn moderate(value: f32) -> f32 {
    if value.to_bits() % 64 == 1 {
        f32::NAN
    } else {
        (value.to_bits() >> 12) as f32 / 128.0 - 1000.0
    }
}

fn statistics<T: Scalar>(
    stream: &mut Stream,
    seed: u64,
    longest: u32,
    shape: fn(T) -> T,
) -> Result<(), Error> {
    let tolerance = if size_of::<T>() == size_of::<f32>() { 1e-10 } else { 0.0 };
    let agree = |expected: &Option<Statistics<T>>, found: &Option<Statistics<T>>| {
        let (Some(a), Some(b)) = (expected, found) else { return expected == found };
        let slack = tolerance * (a.mean.abs() + a.deviation);
        let near = |a: f64, b: f64| (a - b).abs() <= slack || (a.is_nan() && b.is_nan());
        let exact = |it: &Statistics<T>| Statistics { mean: 0.0, deviation: 0.0, ..*it };
        exact(a) == exact(b) && near(a.mean, b.mean) && near(a.deviation, b.deviation)
    };
    compare((stream, seed, longest), agree, |case| {
        let size = case.size();
        let (source, mask) = (case.patch(size, shape)?, case.mask(size)?);
        case.stream.statistics(source.view(), mask.as_ref().map(Patch::view))?.wait()
    })
}

/// Two regions of one noisy plane make a pair. The reference is slow, so keep `longest` small.
pub fn correlation(
    stream: &mut Stream,
    seed: u64,
    longest: u32,
    kind: Correlation,
) -> Result<(), Error> {
    type Found = Vec<Option<Shift>>;
    let agree = |expected: &Found, found: &Found| {
        let near = |(a, b): (&Option<Shift>, &Option<Shift>)| {
            a.zip(*b).is_some_and(|(a, b)| {
                (a.x, a.y) == (b.x, b.y) && (a.strength - b.strength).abs() < 1e-3
            })
        };
        expected.len() == found.len() && expected.iter().zip(found).all(near)
    };
    compare((stream, seed, longest), agree, |case| {
        let [width, height] = [(); 2].map(|()| case.random.u32(12..=longest));
        let outer = Size::new(width + 4, height + 4);
        let pixels: Vec<f32> = (0..outer.area()).map(|_| case.random.f32() * 255.0).collect();
        let plane = case.stream.plane_from(outer, &pixels)?;
        let count = case.random.usize(1..4);
        let mut region =
            || plane.region(Rect::new(case.random.u32(..=4), case.random.u32(..=4), width, height));
        let pairs =
            (0..count).map(|_| Ok([region()?, region()?])).collect::<Result<Vec<_>, Error>>()?;
        let mut plan = case.stream.correlator(Size::new(width, height), count)?;
        case.stream.correlate(&mut plan, kind, &pairs)?.wait()
    })
}
