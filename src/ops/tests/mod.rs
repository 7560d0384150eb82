//! Reference = SIMD = kernel source on the host, for the operations that the engine batches.

mod api;
mod area;
mod reductions;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::cuda::{DeviceBuffer, Job, Region, Stream, mock};
use super::pixel::Sample;
use crate::model::geometry::Size;
use crate::model::plane::{Plane, PlaneMut};

fn seeded(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(1);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

/// How a plane lies in its buffer, and what it is filled with.
#[derive(Clone, Copy, Debug)]
struct Layout {
    offset: usize,
    padding: usize,
    /// Rows start at multiples of 16 samples, as the fast paths need.
    aligned: bool,
    seed: u64,
}

fn layouts() -> impl Strategy<Value = Layout> {
    (0..20usize, 0..20usize, any::<bool>(), any::<u64>())
        .prop_map(|(offset, padding, aligned, seed)| Layout { offset, padding, aligned, seed })
}

/// A plane whose buffer ends with its last pixel, so that sanitizers see any read beyond.
#[derive(Clone, PartialEq)]
struct Padded<T> {
    buffer: Vec<T>,
    offset: usize,
    stride: usize,
    size: Size,
}

impl<T: Sample> Padded<T> {
    fn new(size: Size, layout: Layout, mut sample: impl FnMut(&mut fastrand::Rng) -> T) -> Self {
        let (offset, stride) = (layout.offset, size.width as usize + layout.padding);
        let (offset, stride) =
            if layout.aligned { (0, stride.next_multiple_of(16)) } else { (offset, stride) };
        let mut random = fastrand::Rng::with_seed(layout.seed);
        let length = offset + stride * (size.height as usize - 1) + size.width as usize;
        Self { buffer: (0..length).map(|_| sample(&mut random)).collect(), offset, stride, size }
    }

    fn plane(&self) -> Plane<'_, T> {
        Plane { data: &self.buffer[self.offset..], size: self.size, stride: self.stride }
    }

    fn plane_mut(&mut self) -> PlaneMut<'_, T> {
        PlaneMut { data: &mut self.buffer[self.offset..], size: self.size, stride: self.stride }
    }

    fn upload(&self, stream: &Stream) -> (DeviceBuffer, Region) {
        let buffer = mock::upload(stream, &self.buffer);
        let address = buffer.address() + (self.offset * size_of::<T>()) as u64;
        let pitch = (self.stride * size_of::<T>()) as u32;
        (buffer, Region { address, pitch, size: self.size, kind: T::KIND })
    }
}

/// A job with the buffers that it reads, and a check of the one that it writes.
struct Prepared<J> {
    job: J,
    _inputs: Vec<DeviceBuffer>,
    check: Box<dyn FnOnce(&Stream)>,
}

/// Runs all cases in one launch, and checks each.
#[allow(unsafe_code, reason = "launches a table of jobs")]
fn run_together<C, J: Job>(cases: &[C], prepare: impl Fn(&C, &Stream) -> Prepared<J>) {
    let stream = Stream::new(&mock::gpu("delay=0")).unwrap();
    let prepared: Vec<_> = cases.iter().map(|case| prepare(case, &stream)).collect();
    let jobs: Vec<J> = prepared.iter().map(|prepared| prepared.job).collect();
    let table = mock::upload(&stream, &jobs);
    // SAFETY: `prepared` holds every buffer until after the wait.
    unsafe { stream.run(&jobs, table.address()) }.unwrap();
    stream.synchronize().unwrap();
    prepared.into_iter().for_each(|prepared| (prepared.check)(&stream));
}
