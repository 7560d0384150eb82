//! The area resize, with steps, shifts, levels and orientations.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::{Layout, Padded, Prepared, layouts, run_together, seeded};
use crate::model::geometry::{Orientation, Size};
use crate::model::plane::Image;
use crate::ops::cpu::AreaResizer;
use crate::ops::cuda::{Region, ResizeJob, Stream, mock};
use crate::ops::pixel::Whole;
use crate::ops::reference;
use crate::ops::scaling::{Levels, Samples};

#[derive(Clone, Copy, Debug)]
struct Case {
    from: Size,
    to: Size,
    step: u32,
    /// The shift of 16-bit samples, and `None` for bytes.
    words: Option<u32>,
    levels: Option<(u8, u8)>,
    orientation: Orientation,
    /// All samples are the largest, which gives the largest sums.
    white: bool,
    layouts: [Layout; 2],
}

/// Source and target lengths: unrelated, or in a small ratio as a camera's usually are.
fn lengths(longest: u32) -> impl Strategy<Value = (u32, u32)> {
    let ratio = (1..22u32, 1..7u32, 1..longest / 6).prop_map(|(from, to, n)| (from * n, to * n));
    prop_oneof![(1..longest, 1..longest), (1..longest, 1..9u32), ratio]
}

prop_compose! {
    fn cases()(
        across in lengths(400), down in lengths(48), same in prop::bool::weighted(0.1),
        step in 1..4u32, words in prop::option::of(select(&[0, 0, 4, 6])),
        levels in any::<Option<(u8, u8)>>(), orientation in select(&Orientation::ALL),
        white in prop::bool::weighted(0.1), layouts in [layouts(), layouts()],
    ) -> Case {
        let from = Size::new(across.0, down.0);
        let to = if same { from } else { Size::new(across.1, down.1) };
        Case { from, to, step, words, levels, orientation, white, layouts }
    }
}

fn prepare(case: &Case, stream: &Stream) -> Prepared<ResizeJob> {
    check_cpu(case, Some(stream)).unwrap()
}

/// With a stream, it also prepares the kernel's job.
fn check_cpu(case: &Case, stream: Option<&Stream>) -> Option<Prepared<ResizeJob>> {
    match (case.words, case.levels) {
        (None, _) => prepare_typed::<u8, u8>(case, stream),
        (Some(_), Some(_)) => prepare_typed::<u16, u8>(case, stream),
        (Some(_), None) => prepare_typed::<u16, u16>(case, stream),
    }
}

fn prepare_typed<T: Whole, U: Whole>(
    case: &Case,
    stream: Option<&Stream>,
) -> Option<Prepared<ResizeJob>> {
    let Case { from, step, orientation, .. } = *case;
    let shift = case.words.unwrap_or(0);
    let levels = case.levels.map(|(a, b)| {
        let scale = ((T::MAX.widen() >> shift) / 255) as u16;
        let black = u16::from(a.min(b).min(254)) * scale;
        Levels { black, white: (u16::from(a.max(b)) * scale).max(black + 1) }
    });
    let interleaved = Size::new((from.width - 1) * step + 1, from.height);
    let source = Padded::new(interleaved, case.layouts[0], |random| {
        if case.white { T::MAX } else { T::truncate(random.u32(..)) }
    });
    let (data, stride) = (source.plane().data, source.stride);
    let samples = Samples { data, size: from, stride, step: step as usize, shift };
    let blank = Padded::new(orientation.turn(case.to), case.layouts[1], |_| U::truncate(77));

    let (mut expected, mut on_cpu) = (blank.clone(), blank.clone());
    reference::resize_area(samples, levels, orientation, expected.plane_mut());
    AreaResizer::default().resize(samples, levels, orientation, on_cpu.plane_mut());
    assert!(on_cpu == expected, "the CPU differs in {case:?}");

    let stream = stream?;
    let ((input, source), (output, target), case) =
        (source.upload(stream), blank.upload(stream), *case);
    Some(Prepared {
        job: ResizeJob::new(
            Region { size: from, ..source },
            step,
            shift,
            levels,
            orientation,
            target,
        ),
        _inputs: vec![input],
        check: Box::new(move |stream| {
            let found = mock::download::<U>(stream, &output);
            assert!(found == expected.buffer, "the kernel differs in {case:?}");
        }),
    })
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn every_back_end_gives_the_reference_and_leaves_the_padding(cases in vec(cases(), 1..5)) {
        run_together(&cases, prepare);
    }

    /// This one also runs under QEMU, where there is no mock.
    #[test]
    fn simd_gives_the_reference(case in cases(), factor in 1..5u32) {
        check_cpu(&case, None);
        let from = Size::new(case.to.width * factor, case.to.height * factor);
        check_cpu(&Case { from, step: 1, ..case }, None);
    }
}

#[test]
fn camera_sizes_and_the_longest_sides_give_the_reference() {
    let layouts = [Layout { offset: 0, padding: 0, aligned: true, seed: 1 }; 2];
    let sizes = [
        [1920, 1080, 640, 360],
        [1920, 1088, 640, 362],
        [2688, 1520, 640, 362],
        [1366, 768, 640, 360],
        [1021, 1019, 3, 2],
        [32_768, 3, 32_767, 2],
        [17, 32_768, 2, 32_767],
        [17, 32_767, 2, 1],
        [1, 1, 32_768, 2],
    ];
    for [width, height, to_width, to_height] in sizes {
        let (from, to) = (Size::new(width, height), Size::new(to_width, to_height));
        let (levels, orientation) = (Some((16, 235)), Orientation::Upright);
        let bytes =
            Case { from, to, step: 1, words: None, levels, orientation, white: false, layouts };
        run_together(
            &[bytes, Case { words: Some(0), levels: None, white: true, ..bytes }],
            prepare,
        );
    }
}

#[test]
fn the_reference_weighs_by_area_rounds_half_up_and_turns_clockwise() {
    let resize = |data: &[u8], from, levels, orientation, to| {
        let (source, mut target) =
            (Image { data: data.to_vec(), size: from }, Image::<u8>::new(to));
        reference::resize_area(source.plane().into(), levels, orientation, target.plane_mut());
        target.data
    };
    let (row, square) = (|width| Size::new(width, 1), Size::new(2, 2));
    assert_eq!(resize(&[0, 30, 90], row(3), None, Orientation::Upright, row(2)), [10, 70]);
    assert_eq!(resize(&[0, 1], row(2), None, Orientation::Upright, row(3)), [0, 1, 1]);
    assert_eq!(resize(&[1, 2, 3, 4], square, None, Orientation::Rotate90, square), [3, 1, 4, 2]);
    let transposed = resize(&[1, 2, 3, 4], square, None, Orientation::FlipRotate270, square);
    assert_eq!(transposed, [1, 3, 2, 4]);
    let limited = Some(Levels { black: 16, white: 235 });
    let levels = resize(&[0, 17, 126, 240], row(4), limited, Orientation::Upright, row(4));
    assert_eq!(levels, [0, 1, 128, 255]);
}
