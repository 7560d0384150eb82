//! Five ways in which programs that drive NPP and cuFFT from several threads are known to fail.

use std::iter::{repeat_with, zip};
use std::sync::Barrier;
use std::{mem, panic, thread};

use bytemuck::{cast_slice_mut, zeroed_vec};
use fastrand::Rng;

use super::Subject;
use crate::model::error::Error;
use crate::model::geometry::Grid;
use crate::model::plane::Image;
use crate::ops::{Correlation, Device, Pixel, Size, Stream, View, ViewMut, reference};

const THREADS: usize = 16;

fn ensure(holds: bool, problem: impl FnOnce() -> String) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(Error::failed(problem())) }
}

fn noise<P: Pixel>(size: Size, random: &mut Rng) -> Image<P> {
    let mut data = zeroed_vec(size.area());
    random.fill(cast_slice_mut(&mut data));
    Image { data, size }
}

/// Runs `work` on that many threads at once, each with its number and a stream of its own.
fn together(
    device: &Device,
    threads: usize,
    work: impl Fn(usize, &mut Stream) -> Result<(), Error> + Sync,
) -> Result<(), Error> {
    let start = Barrier::new(threads);
    let run = |number| {
        start.wait();
        work(number, &mut device.stream()?)
    };
    thread::scope(|scope| {
        let threads: Vec<_> = (0..threads).map(|number| scope.spawn(move || run(number))).collect();
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().unwrap_or_else(|why| panic::resume_unwind(why)))
    })
}

/// The threads share the tiles of one image out, and each also counts them all in one call.
pub fn tile_counts(subject: &Subject) -> Result<(), Error> {
    let grid = Grid { size: subject.pick(Size::new(1920, 1088), Size::new(192, 128)), tile: 16 };
    let mut random = Rng::with_seed(1);
    let image = Image::from_fn(grid.size, |_, _| random.u8(..) * random.u8(..2));
    let mut expected = vec![0; grid.tiles()];
    reference::count_tiles(image.plane(), None, 1..=255, grid.tile, &mut expected);
    // Its stream is kept and not waited for, so the others have to wait for the upload.
    let mut uploader = subject.device.stream()?;
    let plane = uploader.plane_from(grid.size, &image.data)?;
    together(&subject.device, THREADS, |number, stream| {
        let tiles: Vec<usize> = (number..grid.tiles()).step_by(THREADS).collect();
        for tiles in tiles.chunks(30) {
            let counts = tiles
                .iter()
                .map(|&tile| stream.count(plane.region(grid.rect(tile))?, None, 1..=255));
            for (&tile, count) in zip(tiles, counts.collect::<Result<Vec<_>, _>>()?) {
                let (count, expected) = (count.wait()?, expected[tile]);
                ensure(count == expected, || {
                    format!("tile {tile} has {expected} pixels, not {count}")
                })?;
            }
        }
        let mut counts = stream.plane(Size::new(grid.columns(), grid.rows()))?;
        stream.count_tiles(plane.view(), None, 1..=255, grid.tile, counts.view_mut())?;
        let counts = stream.download(counts.view())?.wait()?;
        ensure(counts == expected, || format!("thread {number} got wrong counts from one call"))
    })
}

/// Each round's context is created and destroyed, while the subject's own measures the memory.
pub fn new_contexts(subject: &Subject) -> Result<(), Error> {
    let (size, rounds) = subject.pick((Size::new(1024, 1024), 50), (Size::new(1024, 64), 3));
    let free_memory = || subject.gpu()?.free_memory();
    let mut random = Rng::with_seed(2);
    let mut losing_rounds = 0;
    for round in 1..=rounds {
        let image = noise::<u16>(size, &mut random);
        let mask = Image::from_fn(size, |_, _| random.u8(..2));
        let expected = reference::moments(image.plane(), Some(mask.plane())).summary();
        let before = free_memory()?;
        let found = {
            let mut stream = Device::cuda_private()?.stream()?;
            let (image, mask) =
                (stream.plane_from(size, &image.data)?, stream.plane_from(size, &mask.data)?);
            stream.statistics(image.view(), Some(mask.view()))?.wait()?
        };
        ensure(found == expected, || format!("round {round} gave {found:?}, not {expected:?}"))?;
        losing_rounds += u32::from(before.saturating_sub(free_memory()?) >= size.area());
    }
    // Other processes take and free memory too, but a leak loses some in nearly every round.
    ensure(4 * losing_rounds <= 3 * rounds, || {
        format!("free device memory fell in {losing_rounds} of {rounds} rounds")
    })
}

pub fn difference_after_upload(subject: &Subject) -> Result<(), Error> {
    let (size, rounds) = subject.pick((Size::new(1024, 1024), 20), (Size::new(101, 20), 4));
    let (mut stream, mut random) = (subject.device.stream()?, Rng::with_seed(3));
    let (mut first, mut second, mut target) =
        (stream.plane(size)?, stream.plane(size)?, stream.plane(size)?);
    for round in 1..=rounds {
        let [a, b] = [(); 2].map(|()| noise::<[u8; 3]>(size, &mut random).data);
        stream.upload(&a, size.width as usize, first.view_mut())?;
        stream.upload(&b, size.width as usize, second.view_mut())?;
        stream.absolute_difference(first.view(), second.view(), target.view_mut())?;
        let found = stream.download(target.view())?.wait()?;
        let expected = zip(a.as_flattened(), b.as_flattened()).map(|(a, &b)| a.abs_diff(b));
        ensure(expected.eq(found.into_flattened()), || format!("round {round} has a wrong byte"))?;
    }
    Ok(())
}

/// Each thread has sizes of its own, and goes round the three methods on one target.
pub fn resizes(subject: &Subject) -> Result<(), Error> {
    type Resize = fn(&mut Stream, View<u8>, ViewMut<u8>) -> Result<(), Error>;
    const METHODS: [Resize; 3] =
        [Stream::resize_area, Stream::resize_bilinear, Stream::resize_nearest];
    let (sides, rounds) = subject.pick((100..400, 1000), (10..60, 3));
    let work = |number: usize, stream: &mut Stream| {
        let mut random = Rng::with_seed(number as u64);
        let [from, to] =
            [(); 2].map(|()| Size::new(random.u32(sides.clone()), random.u32(sides.clone()) / 2));
        let image = noise::<u8>(from, &mut random);
        let planes = |stream: &mut Stream| {
            Ok::<_, Error>((stream.plane_from(from, &image.data)?, stream.plane(to)?))
        };
        let mut reference = Device::reference().stream()?;
        let (source, mut target) = planes(&mut reference)?;
        let mut expected = Vec::new();
        for resize in METHODS {
            resize(&mut reference, source.view(), target.view_mut())?;
            expected.push(reference.download(target.view())?.wait()?);
        }
        let (source, mut target) = planes(stream)?;
        for (round, (resize, expected)) in zip(1..=rounds, zip(METHODS, &expected).cycle()) {
            resize(stream, source.view(), target.view_mut())?;
            let found = stream.download(target.view())?.wait()?;
            ensure(found == *expected, || {
                format!("{from} to {to} has a wrong byte in round {round}")
            })?;
        }
        Ok(())
    };
    [2, THREADS].into_iter().try_for_each(|threads| together(&subject.device, threads, work))
}

pub fn mean_and_deviation(subject: &Subject) -> Result<(), Error> {
    let mut stream = subject.device.stream()?;
    let large = subject.pick(Size::new(1920, 1088), Size::new(200, 100));
    for (size, mean, deviation, tolerance) in
        [(Size::new(128, 16), 50.0, 0.0, 0.0), (large, 1e6, 0.5, 1e-6)]
    {
        let image = Image::from_fn(size, |x, y| {
            (mean + [deviation, -deviation][(x + y) as usize % 2]) as f32
        });
        let mask = Image::from_fn(size, |x, _| u8::from(deviation == 0.0 || x % 8 < 6));
        let (image, mask) =
            (stream.plane_from(size, &image.data)?, stream.plane_from(size, &mask.data)?);
        let found = stream
            .statistics(image.view(), Some(mask.view()))?
            .wait()?
            .map(|it| (it.mean, it.deviation));
        let near = found.is_some_and(|it| {
            (it.0 - mean).abs() <= tolerance && (it.1 - deviation).abs() <= tolerance
        });
        ensure(near, || {
            format!("a mean of {mean} and a deviation of {deviation} came out as {found:?}")
        })?;
    }
    Ok(())
}

/// Whatever safe code lets go of while work is queued, and however, the results stay right.
pub fn buffers_in_flight(subject: &Subject) -> Result<(), Error> {
    let (size, rounds) = subject.pick((Size::new(1920, 1088), 20), (Size::new(160, 90), 3));
    let all = size.area() as u32;
    let (mut writer, mut reader) = (subject.device.stream()?, subject.device.stream()?);
    let mut counts = Vec::new();
    for value in 1..=rounds {
        let mut pixels = vec![value; size.area()];
        let mut plane = writer.plane_from::<u8>(size, &pixels)?;
        pixels.fill(0);
        counts.push(reader.count(plane.view(), None, value..=value)?);
        mem::forget(reader.count(plane.view(), None, 0..=0)?);
        drop(reader.download(plane.view())?);
        writer.upload(&pixels, size.width as usize, plane.view_mut())?;
        counts.push(reader.count(plane.view(), None, 0..=0)?);
    }
    let plane = writer.plane_from(size, &vec![7u8; size.area()])?;
    counts.push(reader.count(plane.view(), None, 7..=7)?);
    mem::forget(reader);
    drop((writer, plane));
    counts.into_iter().try_for_each(|count| {
        let count = count.wait()?;
        ensure(count == all, || format!("{count} of {all} pixels were as they had been written"))
    })
}

/// Each plan correlates one batch, and is dropped before the result is waited for.
pub fn fft_plans(subject: &Subject) -> Result<(), Error> {
    let (plans, pairs) = subject.pick((250, 4), (THREADS, 2));
    let sides: &[u32] = subject.pick(&[32, 48, 64, 128], &[16]);
    together(&subject.device, THREADS, |number, stream| {
        for plan in (number..plans).step_by(THREADS) {
            let mut random = Rng::with_seed(plan as u64);
            let [width, height] = [(); 2].map(|()| sides[random.usize(..sides.len())]);
            let size = Size::new(width, height);
            let image = Image::from_fn(size, |_, _| random.f32());
            let mut offset = |side: u32| random.i32(1 - side as i32 / 2..side as i32 / 2);
            let shifts: Vec<_> =
                repeat_with(|| (offset(width), offset(height))).take(pairs).collect();
            let moved = shifts.iter().map(|&(right, down)| {
                let back =
                    |at: u32, by: i32, side: u32| (at as i32 - by).rem_euclid(side as i32) as u32;
                let pixel =
                    |x, y| image.plane().row(back(y, down, height))[back(x, right, width) as usize];
                stream.plane_from(size, &Image::from_fn(size, pixel).data)
            });
            let moved = moved.collect::<Result<Vec<_>, _>>()?;
            let original = stream.plane_from(size, &image.data)?;
            let views: Vec<_> = moved.iter().map(|moved| [original.view(), moved.view()]).collect();
            let mut correlator = stream.correlator(size, pairs)?;
            let found = stream.correlate(
                &mut correlator,
                [Correlation::Cross, Correlation::Phase][plan % 2],
                &views,
            )?;
            drop(correlator);
            for (found, &shift) in zip(found.wait()?, &shifts) {
                let right = found
                    .is_some_and(|it| (it.x, it.y) == shift && (it.strength - 1.0).abs() < 1e-3);
                ensure(right, || format!("a shift of {shift:?} in {size} came out as {found:?}"))?;
            }
        }
        Ok(())
    })
}
