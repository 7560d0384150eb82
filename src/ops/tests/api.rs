//! The public operations: equal on every back end, right on known cases, and clear on bad input.

use proptest::prelude::*;

use super::seeded;
use crate::Error;
use crate::diagnostics::selftest::operations::{COMPARISONS, correlation};
use crate::ops::cuda::mock;
use crate::ops::{Correlation, Device, Point, Rect, Size, Stream, View, ViewMut};

fn gpu(options: &str) -> Device {
    Device::on(mock::gpu(options))
}

fn streams() -> [Stream; 3] {
    [Device::reference(), Device::cpu(), gpu("")].map(|device| device.stream().unwrap())
}

fn gives_the_reference(device: &Device, seed: u64, longest: u32) {
    let mut stream = device.stream().unwrap();
    for (name, compare) in COMPARISONS {
        compare(&mut stream, seed, longest).unwrap_or_else(|error| panic!("{name}: {error}"));
    }
    for kind in [Correlation::Cross, Correlation::Phase] {
        correlation(&mut stream, seed, 24, kind)
            .unwrap_or_else(|error| panic!("{kind:?}: {error}"));
    }
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn simd_gives_the_reference(seed: u64, longest in 1..400u32) {
        gives_the_reference(&Device::cpu(), seed, longest);
    }

    #[test]
    fn the_kernels_give_the_reference(seed: u64, longest in 1..400u32) {
        gives_the_reference(&gpu("delay=0"), seed, longest);
    }

    #[test]
    fn bilinear_is_within_a_level_of_exact_arithmetic(row: [u8; 30], from in 1..=30usize, to in 1..200u32) {
        let mut stream = Device::reference().stream().unwrap();
        let found = resize_row(&mut stream, Stream::resize_bilinear, &row[..from], to);
        for (x, found) in found.into_iter().enumerate() {
            let at = ((x as f64 + 0.5) * from as f64 / f64::from(to) - 0.5).clamp(0.0, from as f64 - 1.0);
            let [left, right] = [at.floor(), at.ceil()].map(|index| f64::from(row[index as usize]));
            prop_assert!((left + (right - left) * at.fract() - f64::from(found)).abs() < 0.6);
        }
    }
}

type Resize = fn(&mut Stream, View<u8>, ViewMut<u8>) -> Result<(), Error>;

fn resize_row(stream: &mut Stream, resize: Resize, row: &[u8], width: u32) -> Vec<u8> {
    let source = stream.plane_from(Size::new(row.len() as u32, 1), row).unwrap();
    let mut target = stream.plane(Size::new(width, 1)).unwrap();
    resize(stream, source.view(), target.view_mut()).unwrap();
    stream.download(target.view()).unwrap().wait().unwrap()
}

#[test]
fn interpolation_samples_at_the_centres_of_pixels() {
    for stream in &mut streams() {
        assert_eq!(resize_row(stream, Stream::resize_bilinear, &[0, 100], 4), [0, 25, 75, 100]);
        assert_eq!(resize_row(stream, Stream::resize_nearest, &[1, 2, 3, 4, 5, 6], 2), [2, 5]);
        assert_eq!(resize_row(stream, Stream::resize_nearest, &[1, 2, 3, 4], 2), [2, 4]);
    }
}

#[test]
fn the_longest_rows_give_the_same_on_every_back_end() {
    let row: Vec<u8> = (0..32_768u32).map(|x| (x * 37) as u8).collect();
    for resize in [Stream::resize_bilinear as Resize, Stream::resize_nearest] {
        for (from, to) in [(32_768, 32_767), (32_767, 32_768), (32_768, 1), (1, 32_768)] {
            let [reference, cpu, cuda] =
                streams().map(|mut stream| resize_row(&mut stream, resize, &row[..from], to));
            assert!(cpu == reference && cuda == reference, "{from} to {to}");
        }
    }
}

#[test]
fn nan_is_left_out_and_an_empty_mask_gives_no_value() {
    let size = Size::new(6, 1);
    for mut stream in streams() {
        let pixels =
            stream.plane_from(size, &[f32::NAN, 0.0, -0.0, 3.0, 3.0, f32::INFINITY]).unwrap();
        let count = stream.count(pixels.view(), None, f32::NEG_INFINITY..=f32::INFINITY);
        assert_eq!(count.unwrap().wait().unwrap(), 5);

        let mut measure = |mask: [u8; 6]| {
            let mask = stream.plane_from(size, &mask).unwrap();
            stream.statistics(pixels.view(), Some(mask.view())).unwrap().wait().unwrap()
        };
        let found = measure([1, 1, 1, 1, 1, 0]).unwrap();
        assert_eq!((found.count, found.mean, found.deviation), (4, 1.5, 1.5));
        assert_eq!([found.minimum_at, found.maximum_at], [1, 3].map(|x| Point { x, y: 0 }));
        let found = measure([1; 6]).unwrap();
        assert!(found.mean.is_nan() && found.deviation.is_nan() && found.maximum == f32::INFINITY);
        assert_eq!([measure([0; 6]), measure([1, 0, 0, 0, 0, 0])], [None, None]);
    }
}

#[test]
fn a_flat_image_or_a_nan_has_no_shift_and_spares_the_other_pairs() {
    let size = Size::new(5, 3);
    for mut stream in streams() {
        let [flat, nan, before, after] =
            [(0, 0.1), (7, f32::NAN), (6, 9.0), (8, 9.0)].map(|(at, value)| {
                let mut pixels = [0.1; 15];
                pixels[at] = value;
                stream.plane_from(size, &pixels).unwrap()
            });
        let pairs = [[&flat, &after], [&before, &nan], [&before, &after]]
            .map(|pair| pair.map(|it| it.view()));
        let mut plan = stream.correlator(size, 3).unwrap();
        for kind in [Correlation::Cross, Correlation::Phase] {
            let shifts = stream.correlate(&mut plan, kind, &pairs).unwrap().wait().unwrap();
            let shifts: Vec<_> = shifts.iter().map(|shift| shift.map(|it| (it.x, it.y))).collect();
            assert_eq!(shifts, [None, None, Some((2, 0))]);
        }
    }
}

#[track_caller]
fn refused<T: std::fmt::Debug>(result: Result<T, Error>, words: &str) {
    let error = result.unwrap_err();
    assert!(error.to_string().contains(words) && error.exit_status() == 2, "{error}");
}

#[test]
#[allow(clippy::reversed_empty_ranges, reason = "one is refused")]
fn bad_arguments_are_errors_that_name_the_cause() {
    let size = Size::new(8, 4);
    for (mut stream, mut other) in streams().into_iter().zip(streams()) {
        let (plane, mut small) =
            (stream.plane::<u8>(size).unwrap(), stream.plane::<u8>(Size::new(4, 4)).unwrap());
        let (reals, mut counts) =
            (stream.plane::<f32>(size).unwrap(), stream.plane(Size::new(2, 2)).unwrap());
        let view = plane.view();
        for size in [Size::new(0, 4), Size::new(32_769, 1), Size::new(u32::MAX, u32::MAX)] {
            refused(stream.plane::<f32>(size), "its sides are 1 to 32768");
        }
        for rect in [Rect::new(0, 0, 0, 1), Rect::new(7, 0, 2, 1), Rect::new(0, u32::MAX, 1, 2)] {
            refused(plane.region(rect), "leaves its plane of 8x4");
        }
        refused(stream.plane_from(size, &[0u8; 33]), "has 32 pixels, not 33");
        for stride in [0, 3, 5, usize::MAX] {
            refused(stream.upload(&[0; 16], stride, small.view_mut()), "do not fill 4x4");
        }
        refused(stream.count(view, Some(small.view()), 0..=1), "the mask is 4x4, and must be 8x4");
        refused(stream.statistics(view, Some(small.view())), "the mask is 4x4");
        refused(stream.count(view, None, 2..=1), "the range 2..=1 holds no value");
        refused(stream.count(reals.view(), None, 0.0..=f32::NAN), "holds no value");
        refused(stream.count_tiles(view, None, 0..=1, 0, counts.view_mut()), "not 0");
        refused(stream.count_tiles(view, None, 0..=1, 3, counts.view_mut()), "must be 3x2");
        refused(stream.absolute_difference(view, view, small.view_mut()), "the target is 4x4");
        refused(stream.correlator(Size::new(1, 8), 1), "its sides are 2 to");
        for pairs in [0, usize::MAX] {
            refused(stream.correlator(size, pairs), "1 to 4096 pairs");
        }
        let (mut plan, pair) = (stream.correlator(Size::new(4, 4), 1).unwrap(), [reals.view(); 2]);
        refused(stream.correlate(&mut plan, Correlation::Phase, &[pair; 2]), "for 1 pairs, not 2");
        refused(
            stream.correlate(&mut plan, Correlation::Phase, &[pair]),
            "is 8x4, and must be 4x4",
        );
        refused(other.correlate(&mut plan, Correlation::Phase, &[pair]), "another stream");
    }
}

#[test]
fn a_plane_of_another_device_is_refused() {
    let mut streams = [Device::cpu(), gpu(""), gpu("")].map(|device| device.stream().unwrap());
    for (owner, user) in [(0, 1), (1, 0), (1, 2)] {
        let mut plane = streams[owner].plane::<u8>(Size::new(1, 1)).unwrap();
        refused(streams[user].download(plane.view()), "another device");
        refused(streams[user].upload(&[1], 1, plane.view_mut()), "another device");
    }
}

#[test]
fn a_device_that_is_out_of_memory_says_so_and_goes_on() {
    let mut stream = gpu("memory=1000000000").stream().unwrap();
    let error = stream.plane::<f32>(Size::new(32_768, 32_768)).unwrap_err();
    assert!(error.to_string().contains("out of memory") && error.exit_status() == 3, "{error}");
    assert_eq!(resize_row(&mut stream, Stream::resize_area, &[2, 4], 1), [3]);
}

#[test]
fn a_fault_at_any_call_is_an_error_and_never_a_wrong_result() {
    let run = |call: u32| {
        let mut stream = gpu(&format!("delay=0,fail_call={call}")).stream()?;
        COMPARISONS.iter().step_by(3).try_for_each(|(_, compare)| compare(&mut stream, 1, 8))?;
        correlation(&mut stream, 1, 12, Correlation::Phase)
    };
    let errors: Vec<Error> = (1..).map_while(|call| run(call).err()).collect();
    assert!(errors.len() > 50 && errors.iter().all(|error| error.exit_status() == 3), "{errors:?}");
}
