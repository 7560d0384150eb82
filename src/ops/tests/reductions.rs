//! Tile counts and masked statistics.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::{Layout, Padded, Prepared, layouts, run_together, seeded};
use crate::model::geometry::{Grid, Point, Size};
use crate::model::measurement::ZoneStatistics;
use crate::model::plane::Image;
use crate::ops::cuda::{CountJob, DeviceBuffer, Region, StatisticsJob, Stream, mock};
use crate::ops::pixel::{Kind, Sample, Whole};
use crate::ops::{cpu, reference};

#[derive(Clone, Copy, Debug)]
struct Case {
    size: Size,
    kind: Kind,
    /// Samples keep only these bits, so that some cases are full of ties.
    bits: u16,
    /// The share of the mask that is set.
    mask: Option<f32>,
    range: (u16, u16),
    tile: u32,
    layouts: [Layout; 2],
}

prop_compose! {
    fn cases()(
        (width, height) in prop_oneof![4 => (1..300u32, 1..100u32), 1 => (4000..9000u32, 1..5u32), 1 => (1..40u32, 250..700u32)],
        kind in select(&[Kind::U8, Kind::U8, Kind::U16, Kind::F32]),
        bits in select(&[0xffff, 0xffff, 0x8081, 0]),
        mask in prop::option::of(select(&[0.0, 0.001, 0.5, 0.5, 1.0])),
        range in prop_oneof![any::<(u16, u16)>(), (0..2u16, 0xfffeu16..), Just((0x7f, 0x80))],
        tile in prop_oneof![Just(16), 1..130u32, 250..5000u32],
        layouts in [layouts(), layouts()],
    ) -> Case {
        Case { size: Size::new(width, height), kind, bits, mask, range, tile, layouts }
    }
}

struct Planes<T> {
    pixels: Padded<T>,
    mask: Option<Padded<u8>>,
}

impl<T: Sample> Planes<T> {
    fn new(case: &Case, sample: fn(u16) -> T) -> Self {
        let [first, second] = case.layouts;
        let pixels = Padded::new(case.size, first, |random| sample(random.u16(..) & case.bits));
        let mask = case.mask.map(|share| {
            Padded::new(case.size, second, |random| random.u8(1..) * u8::from(random.f32() < share))
        });
        Self { pixels, mask }
    }

    fn upload(&self, stream: &Stream) -> (Vec<DeviceBuffer>, Region, Option<Region>) {
        let (buffer, pixels) = self.pixels.upload(stream);
        let (mask_buffer, mask) = self.mask.as_ref().map(|mask| mask.upload(stream)).unzip();
        (mask_buffer.into_iter().chain([buffer]).collect(), pixels, mask)
    }
}

fn count<T: Sample>(case: Case, stream: &Stream, sample: fn(u16) -> T) -> Prepared<CountJob> {
    let planes = Planes::new(&case, sample);
    let (pixels, mask) = (planes.pixels.plane(), planes.mask.as_ref().map(Padded::plane));
    let range = || sample(case.range.0)..=sample(case.range.1);
    let mut expected = vec![7; Grid { size: case.size, tile: case.tile }.tiles()];
    let mut on_cpu = expected.clone();
    reference::count_tiles(pixels, mask, range(), case.tile, &mut expected);
    cpu::count_tiles(pixels, mask, range(), case.tile, &mut on_cpu);
    assert_eq!(on_cpu, expected, "{case:?}");

    let (inputs, pixels, mask) = planes.upload(stream);
    let output = DeviceBuffer::new(stream.gpu(), size_of_val(&expected[..])).unwrap();
    Prepared {
        job: CountJob::new(pixels, mask, range(), case.tile, output.address()),
        _inputs: inputs,
        check: Box::new(move |stream| {
            assert_eq!(mock::download::<u32>(stream, &output), expected, "{case:?}");
        }),
    }
}

fn measure<T: Whole>(case: Case, stream: &Stream) -> Prepared<StatisticsJob> {
    let planes = Planes::new(&case, |bits| T::truncate(bits.into()));
    let (pixels, mask) = (planes.pixels.plane(), planes.mask.as_ref().map(Padded::plane));
    let expected = reference::moments(pixels, mask).statistics();
    assert_eq!(cpu::statistics(pixels, mask), expected, "{case:?}");

    let (inputs, pixels, mask) = planes.upload(stream);
    let output = DeviceBuffer::new(stream.gpu(), StatisticsJob::output_bytes(case.size)).unwrap();
    Prepared {
        job: StatisticsJob::new(pixels, mask, output.address()),
        _inputs: inputs,
        check: Box::new(move |stream| {
            assert_eq!(StatisticsJob::read(&mock::download(stream, &output)), expected, "{case:?}");
        }),
    }
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn every_back_end_counts_as_the_reference_does(cases in vec(cases(), 1..5)) {
        run_together(&cases, |&case, stream| match case.kind {
            Kind::U8 => count(case, stream, |bits| bits as u8),
            Kind::U16 => count(case, stream, |bits| bits),
            // These are of every sign and size, and include NaN and the infinities.
            Kind::F32 => count(case, stream, |bits| f32::from_bits(u32::from(bits) << 16)),
        });
    }

    #[test]
    fn every_back_end_gives_the_statistics_of_the_reference(cases in vec(cases(), 1..4)) {
        run_together(&cases, |&case, stream| match case.kind {
            Kind::U8 => measure::<u8>(case, stream),
            _ => measure::<u16>(case, stream),
        });
    }
}

#[test]
fn the_reference_includes_both_bounds_and_takes_the_first_extremes() {
    let size = Size::new(3, 2);
    let pixels = Image { data: vec![0u8, 6, 2, 2, 6, 9], size };
    let mask = Image { data: vec![0u8, 1, 2, 255, 1, 0], size };
    let mut counts = [0; 2];
    reference::count_tiles(pixels.plane(), None, 2..=6, 2, &mut counts);
    assert_eq!(counts, [3, 1]);
    let (minimum, maximum) = ((2, Point { x: 2, y: 0 }), (6, Point { x: 1, y: 0 }));
    let expected = ZoneStatistics { mean: 4.0, deviation: 2.0, minimum, maximum };
    assert_eq!(reference::moments(pixels.plane(), Some(mask.plane())).statistics(), Some(expected));
    assert_eq!(
        reference::moments(pixels.plane(), Some(Image::new(size).plane())).statistics(),
        None
    );
}
