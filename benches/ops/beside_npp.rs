//! Each operation beside NPP's: its time, and whether both give the same on random frames.

use std::iter::zip;
use std::ops::RangeInclusive;

use tilewatch::Error;
use tilewatch::ops::{
    DevicePlane, Pending, Pixel, Point, Rect, Scalar, Size, Stream, Subtract, View, ViewMut,
};

use crate::npp::{Buffer, Interpolation, Npp};
use crate::{FRAME, FRAMES, Noise, Outcome, Report, SMALL, blank_planes, median};

const LARGE: Size = Size::new(2560, 1440);
const ROUNDS: usize = 9;

pub fn run(report: &mut Report, stream: &mut Stream, npp: &Npp) -> Outcome {
    let mut bench = Bench { report, stream, npp };
    let bytes = bench.frames::<u8>(1, |value| value)?;
    let words = bench.frames::<u16>(2, |value| value)?;
    let reals = bench.frames::<f32>(3, |value| (value.to_bits() >> 8) as f32 / 16_384.0)?;
    let masks = bench.frames::<u8>(4, |value| value & 1)?;

    bench.count("8u", &bytes, 64..=192)?;
    bench.count("32f", &reals, 256.0..=768.0)?;
    for size in [SMALL, Size::new(960, 544)] {
        bench.resize("area", "8u", Interpolation::Super, &bytes, size, Stream::resize_area)?;
        bench.resize("area", "16u", Interpolation::Super, &words, size, Stream::resize_area)?;
    }
    for size in [SMALL, LARGE] {
        bench.resize(
            "bilinear",
            "8u",
            Interpolation::Linear,
            &bytes,
            size,
            Stream::resize_bilinear,
        )?;
        bench.resize(
            "nearest",
            "8u",
            Interpolation::Nearest,
            &bytes,
            size,
            Stream::resize_nearest,
        )?;
    }
    bench.difference("8u_C1", &bytes)?;
    let colours = bench.frames::<[u8; 3]>(5, |value| value)?;
    bench.difference("8u_C3", &colours)?;
    bench.difference("16u_C1", &words)?;
    bench.statistics("8u", &bytes, &masks)?;
    bench.statistics("16u", &words, &masks)?;
    bench.statistics("32f", &reals, &masks)
}

struct Bench<'a> {
    report: &'a mut Report,
    stream: &'a mut Stream,
    npp: &'a Npp,
}

/// The same frames for both sides.
struct Frames<P: Pixel> {
    ours: Vec<DevicePlane<P>>,
    theirs: Vec<Buffer>,
}

impl Bench<'_> {
    fn frames<P: Pixel>(&mut self, seed: u64, shape: fn(P) -> P) -> Outcome<Frames<P>> {
        let noise = Noise::new(FRAME, seed, shape);
        let theirs =
            noise.frames().map(|frame| self.npp.upload(FRAME, frame)).collect::<Outcome<_>>()?;
        Ok(Frames { ours: noise.planes(self.stream)?, theirs })
    }

    fn blanks<P: Pixel>(&mut self, size: Size) -> Outcome<Frames<P>> {
        let theirs = (0..FRAMES).map(|_| self.npp.blank::<P>(size)).collect::<Outcome<_>>()?;
        Ok(Frames { ours: blank_planes(self.stream, size)?, theirs })
    }

    /// Queues one call for each frame, and then waits.
    fn time_ours(
        &mut self,
        mut call: impl FnMut(&mut Stream, usize) -> Result<(), Error>,
    ) -> Outcome<f64> {
        median(ROUNDS, FRAMES, || {
            (0..FRAMES).try_for_each(|index| call(self.stream, index))?;
            Ok(self.stream.synchronize()?)
        })
    }

    /// The same, except that results are read on the host as well. NPP's stay on the device.
    fn time_results<R>(
        &mut self,
        call: impl Fn(&mut Stream, usize) -> Result<Pending<R>, Error>,
    ) -> Outcome<(f64, Vec<R>)> {
        let mut results = Vec::new();
        let time = median(ROUNDS, FRAMES, || {
            let pending =
                (0..FRAMES).map(|index| call(self.stream, index)).collect::<Result<Vec<_>, _>>()?;
            results = pending.into_iter().map(Pending::wait).collect::<Result<_, _>>()?;
            Ok(())
        })?;
        Ok((time, results))
    }

    fn time_theirs(&self, call: impl Fn(usize) -> Outcome) -> Outcome<(&'static str, f64)> {
        let time = median(ROUNDS, FRAMES, || {
            (0..FRAMES).try_for_each(&call)?;
            self.npp.synchronize()
        })?;
        Ok(("NPP", time))
    }

    /// The last frame of each side.
    fn read<P: Pixel>(&mut self, frames: &Frames<P>) -> Outcome<(Vec<P>, Vec<P>)> {
        Ok((
            self.stream.download(frames.ours[FRAMES - 1].view())?.wait()?,
            frames.theirs[FRAMES - 1].read()?,
        ))
    }

    fn count<T: Scalar>(
        &mut self,
        kind: &str,
        frames: &Frames<T>,
        range: RangeInclusive<T>,
    ) -> Outcome {
        let (time, ours) = self.time_results(|stream, index| {
            stream.count(frames.ours[index].view(), None, range.clone())
        })?;
        let (count, counts) =
            (self.npp.count(kind, range)?, self.npp.blank::<u32>(Size::new(FRAMES as u32, 1))?);
        let whole = Rect::new(0, 0, FRAME.width, FRAME.height);
        let theirs =
            self.time_theirs(|index| count(&frames.theirs[index], whole, &counts, index))?;
        self.report.time(&format!("count, {kind}"), time, theirs, Some(1.1));
        self.report.line(ours == counts.read::<u32>()?, "  equals NPP");
        Ok(())
    }

    fn resize<T: Scalar>(
        &mut self,
        method: &str,
        kind: &str,
        mode: Interpolation,
        frames: &Frames<T>,
        size: Size,
        ours: impl Fn(&mut Stream, View<T>, ViewMut<T>) -> Result<(), Error>,
    ) -> Outcome {
        let (mut targets, resize) = (self.blanks::<T>(size)?, self.npp.resize(kind, mode)?);
        let time = self.time_ours(|stream, index| {
            ours(stream, frames.ours[index].view(), targets.ours[index].view_mut())
        })?;
        let theirs =
            self.time_theirs(|index| resize(&frames.theirs[index], &targets.theirs[index]))?;
        self.report.time(&format!("resize_{method} to {size}, {kind}"), time, theirs, Some(1.1));
        let (ours, theirs) = self.read(&targets)?;
        let distances: Vec<f64> =
            zip(ours, theirs).map(|(a, b)| (a.into() - b.into()).abs()).collect();
        let largest = distances.iter().copied().fold(0.0, f64::max);
        let share = distances.iter().filter(|&&distance| distance > 0.0).count() as f64
            / size.area() as f64;
        let text = format!(
            "  differs from NPP in {:.1}% of the pixels, by {largest} at most",
            100.0 * share
        );
        self.report.line(largest <= 1.0, &text);
        Ok(())
    }

    fn difference<P: Subtract + PartialEq>(&mut self, kind: &str, frames: &Frames<P>) -> Outcome {
        let (mut targets, subtract) = (self.blanks::<P>(FRAME)?, self.npp.difference(kind)?);
        let other = |index: usize| (index + FRAMES / 2) % FRAMES;
        let time = self.time_ours(|stream, index| {
            let (first, second) = (frames.ours[index].view(), frames.ours[other(index)].view());
            stream.absolute_difference(first, second, targets.ours[index].view_mut())
        })?;
        let theirs = self.time_theirs(|index| {
            subtract(&frames.theirs[index], &frames.theirs[other(index)], &targets.theirs[index])
        })?;
        self.report.time(&format!("absolute_difference, {kind}"), time, theirs, Some(1.1));
        let (ours, theirs) = self.read(&targets)?;
        self.report.line(ours == theirs, "  equals NPP");
        Ok(())
    }

    /// Our one operation is held against each of NPP's two.
    fn statistics<T: Scalar>(
        &mut self,
        kind: &str,
        frames: &Frames<T>,
        masks: &Frames<u8>,
    ) -> Outcome {
        let (time, ours) = self.time_results(|stream, index| {
            stream.statistics(frames.ours[index].view(), Some(masks.ours[index].view()))
        })?;
        let ours =
            ours.into_iter().collect::<Option<Vec<_>>>().ok_or("a mask was taken as empty")?;
        let results = self.blanks::<u32>(Size::new(8, 1))?.theirs;
        let (name, inputs) = (format!("statistics, masked, {kind}"), |index: usize| {
            (&frames.theirs[index], &masks.theirs[index])
        });

        let measure = self.npp.mean_and_deviation(kind)?;
        let (_, theirs) =
            self.time_theirs(|index| measure(inputs(index).0, inputs(index).1, &results[index]))?;
        self.report.time(&name, time, ("Mean_StdDev", theirs), Some(0.5));
        let mut largest = 0.0f64;
        for (ours, theirs) in zip(&ours, &results) {
            let errors = zip([ours.mean, ours.deviation], theirs.read::<f64>()?)
                .map(|(a, b)| (b / a - 1.0).abs());
            largest = errors.chain([largest]).max_by(f64::total_cmp).unwrap_or(largest);
        }
        self.report.line(
            largest <= 1e-6,
            &format!("  differs from NPP by {largest:.1e} of the value at most"),
        );

        let search = self.npp.extremes(kind)?;
        let (_, theirs) =
            self.time_theirs(|index| search(inputs(index).0, inputs(index).1, &results[index]))?;
        self.report.time(&name, time, ("MinMaxIndx", theirs), Some(0.5));
        let (mut same_values, mut same_points) = (true, true);
        for (ours, theirs) in zip(&ours, &results) {
            let (values, numbers) = (theirs.read::<T>()?, theirs.read::<u32>()?);
            let point = |at: usize| Point { x: numbers[at], y: numbers[at + 1] };
            same_values &= (ours.minimum, ours.maximum) == (values[0], values[8 / size_of::<T>()]);
            same_points &= (ours.minimum_at, ours.maximum_at) == (point(4), point(6));
        }
        self.report.line(same_values, "  has NPP's extremes");
        self.report.line(same_points, "  has NPP's positions");
        Ok(())
    }
}
