//! Each operation beside NPP's: its time, and whether both give the same on random frames.

use std::iter::zip;
use std::ops::RangeInclusive;

use tilewatch::Error;
use tilewatch::ops::{
    DevicePlane, Pending, Pixel, Rect, Scalar, Size, Stream, Subtract, View, ViewMut,
};

use crate::npp::{Buffer, Interpolation, Npp};
use crate::{FRAME, FRAMES, Noise, Outcome, Report, SMALL, blank_planes, median, median_turn};

const DOUBLE: Size = Size::new(2 * FRAME.width, 2 * FRAME.height);
const TURNS: usize = 15;

pub fn run(report: &mut Report, stream: &mut Stream, npp: &Npp) -> Outcome {
    let mut bench = Bench { report, stream, npp };
    let bytes = bench.frames::<u8>(1, |value| value)?;
    let words = bench.frames::<u16>(2, |value| value)?;
    let reals = bench.frames::<f32>(3, |value| (value.to_bits() >> 8) as f32 / 16_384.0)?;
    let masks = bench.frames::<u8>(4, |value| value & 1)?;

    bench.count("8u", &bytes, 64..=192)?;
    bench.count("32f", &reals, 256.0..=768.0)?;
    // NPP's weights are floats, which shows in the last bits of 16.
    for size in [SMALL, Size::new(960, 544)] {
        let targets =
            bench.resize("area", "8u", Interpolation::Super, &bytes, size, Stream::resize_area)?;
        bench.compare(&targets, "", 1.0)?;
        let targets =
            bench.resize("area", "16u", Interpolation::Super, &words, size, Stream::resize_area)?;
        bench.compare(&targets, "", 2.0)?;
    }
    bench.interpolate("bilinear", Interpolation::Linear, &bytes, Stream::resize_bilinear, 1.0)?;
    bench.interpolate("nearest", Interpolation::Nearest, &bytes, Stream::resize_nearest, 0.0)?;
    bench.difference("8u_C1", &bytes)?;
    let colours = bench.frames::<[u8; 3]>(5, |value| value)?;
    bench.difference("8u_C3", &colours)?;
    bench.difference("16u_C1", &words)?;
    bench.statistics("8u", &bytes, &masks)?;
    bench.statistics("16u", &words, &masks)?;
    bench.statistics("32f", &reals, &masks)
}

type Resize<T> = fn(&mut Stream, View<T>, ViewMut<T>) -> Result<(), Error>;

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

    /// Each side queues one call for each frame and then waits. They take turns, because the
    /// cost of a launch drifts.
    fn race(
        &mut self,
        (what, baseline, most): (&str, &str, f64),
        mut ours: impl FnMut(&mut Stream) -> Result<(), Error>,
        theirs: impl Fn(usize) -> Outcome,
    ) -> Outcome {
        let mut turns = Vec::new();
        for _ in 0..TURNS {
            let ours = median(1, FRAMES, || {
                Ok(ours(self.stream).and_then(|()| self.stream.synchronize())?)
            })?;
            let theirs = median(1, FRAMES, || {
                (0..FRAMES).try_for_each(&theirs).and_then(|()| self.npp.synchronize())
            })?;
            turns.push((ours, theirs));
        }
        let (ours, theirs) = median_turn(turns);
        self.report.time(what, ours, (baseline, theirs), Some(most));
        Ok(())
    }

    /// The last frame of each side.
    fn read<P: Pixel>(&mut self, frames: &Frames<P>) -> Outcome<(Vec<P>, Vec<P>)> {
        Ok((
            self.stream.download(frames.ours[FRAMES - 1].view())?.wait()?,
            frames.theirs[FRAMES - 1].read()?,
        ))
    }

    fn compare<T: Scalar>(&mut self, targets: &Frames<T>, how: &str, tolerance: f64) -> Outcome {
        let (ours, theirs) = self.read(targets)?;
        let largest =
            zip(ours, theirs).map(|(a, b)| (a.into() - b.into()).abs()).fold(0.0, f64::max);
        self.report.line(
            largest <= tolerance,
            &format!("  differs from NPP{how} by {largest} (at most {tolerance})"),
        );
        Ok(())
    }

    fn count<T: Scalar>(
        &mut self,
        kind: &str,
        frames: &Frames<T>,
        range: RangeInclusive<T>,
    ) -> Outcome {
        let (count, counts) = (
            self.npp.count(kind, range.clone())?,
            self.npp.blank::<u32>(Size::new(FRAMES as u32, 1))?,
        );
        let (whole, mut ours) = (Rect::new(0, 0, FRAME.width, FRAME.height), Vec::new());
        self.race(
            (&format!("count, {kind}"), "NPP", 1.1),
            |stream| {
                collect(&mut ours, |index| {
                    stream.count(frames.ours[index].view(), None, range.clone())
                })
            },
            |index| count(&frames.theirs[index], whole, &counts, index),
        )?;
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
        ours: Resize<T>,
    ) -> Outcome<Frames<T>> {
        let (mut targets, theirs) = (self.blanks::<T>(size)?, self.npp.resize(kind, mode)?);
        self.race(
            (&format!("resize_{method} to {size}, {kind}"), "NPP", 1.1),
            |stream| {
                zip(&frames.ours, &mut targets.ours)
                    .try_for_each(|(from, to)| ours(stream, from.view(), to.view_mut()))
            },
            |index| theirs(&frames.theirs[index], &targets.theirs[index]),
        )?;
        Ok(targets)
    }

    /// NPP samples where we do only when it doubles. At a third it samples one pixel further up
    /// and to the left, so it is given a source that is moved that far.
    fn interpolate(
        &mut self,
        method: &str,
        mode: Interpolation,
        frames: &Frames<u8>,
        ours: Resize<u8>,
        tolerance: f64,
    ) -> Outcome {
        let targets = self.resize(method, "8u", mode, frames, DOUBLE, ours)?;
        self.compare(&targets, "", tolerance)?;
        let mut targets = self.resize(method, "8u", mode, frames, SMALL, ours)?;
        let part = Rect::new(0, 0, 3 * SMALL.width, 3 * SMALL.height);
        ours(
            self.stream,
            frames.ours[FRAMES - 1].region(part)?,
            targets.ours[FRAMES - 1].view_mut(),
        )?;
        let (pixels, _) = self.read(frames)?;
        let moved = self
            .npp
            .upload(part.size(), &pixels[FRAME.width as usize + 1..][..part.size().area()])?;
        self.npp.resize("8u", mode)?(&moved, &targets.theirs[FRAMES - 1])?;
        self.compare(&targets, " on a moved source", tolerance)
    }

    fn difference<P: Subtract + PartialEq>(&mut self, kind: &str, frames: &Frames<P>) -> Outcome {
        let (mut targets, subtract) = (self.blanks::<P>(FRAME)?, self.npp.difference(kind)?);
        let other = |index: usize| (index + FRAMES / 2) % FRAMES;
        self.race(
            (&format!("absolute_difference, {kind}"), "NPP", 1.1),
            |stream| {
                targets.ours.iter_mut().enumerate().try_for_each(|(index, target)| {
                    let (first, second) =
                        (frames.ours[index].view(), frames.ours[other(index)].view());
                    stream.absolute_difference(first, second, target.view_mut())
                })
            },
            |index| {
                subtract(
                    &frames.theirs[index],
                    &frames.theirs[other(index)],
                    &targets.theirs[index],
                )
            },
        )?;
        let (ours, theirs) = self.read(&targets)?;
        self.report.line(ours == theirs, "  equals NPP");
        Ok(())
    }

    /// Our one operation is held against each of NPP's two.
    fn statistics<T: Scalar + From<u8>>(
        &mut self,
        kind: &str,
        frames: &Frames<T>,
        masks: &Frames<u8>,
    ) -> Outcome {
        let (name, mut ours) = (format!("statistics, masked, {kind}"), Vec::new());
        let mut measure = |stream: &mut Stream| {
            collect(&mut ours, |index| {
                stream.statistics(frames.ours[index].view(), Some(masks.ours[index].view()))
            })
        };
        let (means, extremes) = (
            self.blanks::<u32>(Size::new(4, 1))?.theirs,
            self.blanks::<u32>(Size::new(8, 1))?.theirs,
        );
        let (average, search) = (self.npp.mean_and_deviation(kind)?, self.npp.extremes(kind)?);
        self.race((&name, "Mean_StdDev", 0.5), &mut measure, |index| {
            average(&frames.theirs[index], &masks.theirs[index], &means[index])
        })?;
        self.race((&name, "MinMaxIndx", 0.5), &mut measure, |index| {
            search(&frames.theirs[index], &masks.theirs[index], &extremes[index])
        })?;

        let (mut near, mut same) = (true, true);
        for (ours, (means, extremes)) in zip(ours, zip(means, extremes)) {
            let (ours, values) = (ours.ok_or("a mask was taken as empty")?, extremes.read::<T>()?);
            near &= zip([ours.mean, ours.deviation], means.read::<f64>()?)
                .all(|(a, b)| (b / a - 1.0).abs() <= 1e-12);
            same &= (ours.minimum, ours.maximum) == (values[0], values[8 / size_of::<T>()]);
        }
        self.report.line(near, "  has NPP's mean and deviation, to 1e-12");
        self.report.line(same, "  has NPP's extremes");
        self.positions::<T>(kind)
    }

    /// Random frames are full of ties, so these have their extremes planted at random places.
    fn positions<T: Scalar + From<u8>>(&mut self, kind: &str) -> Outcome {
        let mut random = fastrand::Rng::with_seed(6);
        let (mut same, mut tie) = (true, String::new());
        let mask: Vec<u8> = (0..FRAME.area()).map(|_| random.u8(..2)).collect();
        let pixels: Vec<T> = (0..FRAME.area()).map(|_| random.u8(1..255).into()).collect();
        for round in 0..9 {
            let (mut pixels, mut mask) = (pixels.clone(), mask.clone());
            let mut plant = |value: u8, x: u32, y: u32| {
                let index = (y * FRAME.width + x) as usize;
                (pixels[index], mask[index]) = (value.into(), 1);
            };
            plant(255, random.u32(..FRAME.width), random.u32(..FRAME.height));
            let is_tie = round == 0;
            if is_tie {
                [(900, 5), (7, 600)].into_iter().for_each(|(x, y)| plant(0, x, y));
            } else {
                plant(0, random.u32(..FRAME.width), random.u32(..FRAME.height));
            }
            let result = self.npp.blank::<u32>(Size::new(8, 1))?;
            self.npp.extremes(kind)?(
                &self.npp.upload(FRAME, &pixels)?,
                &self.npp.upload(FRAME, &mask)?,
                &result,
            )?;
            let theirs = result.read::<u32>()?;
            let (pixels, mask) =
                (self.stream.plane_from(FRAME, &pixels)?, self.stream.plane_from(FRAME, &mask)?);
            let ours = self
                .stream
                .statistics(pixels.view(), Some(mask.view()))?
                .wait()?
                .ok_or("no pixels")?;
            let (lowest, highest) = (ours.minimum_at, ours.maximum_at);
            if is_tie {
                tie = format!(
                    "of 900,5 and 7,600 we name {},{} and NPP {},{}",
                    lowest.x, lowest.y, theirs[4], theirs[5]
                );
            } else {
                same &= theirs[4..] == [lowest.x, lowest.y, highest.x, highest.y];
            }
        }
        self.report.line(same, &format!("  has NPP's positions without a tie; {tie}"));
        Ok(())
    }
}

/// Queues a call for each frame, and reads the results on the host. NPP's stay on the device.
fn collect<R>(
    results: &mut Vec<R>,
    call: impl FnMut(usize) -> Result<Pending<R>, Error>,
) -> Result<(), Error> {
    let pending = (0..FRAMES).map(call).collect::<Result<Vec<_>, _>>()?;
    *results = pending.into_iter().map(Pending::wait).collect::<Result<_, _>>()?;
    Ok(())
}
