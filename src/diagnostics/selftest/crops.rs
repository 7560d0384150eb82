//! Holds the crop kernel against the CPU, bit for bit, in one batch of unlike frames.
#![allow(unsafe_code, reason = "the kernel is launched on raw addresses")]

use bytemuck::cast_slice;

use super::Subject;
use crate::model::error::Error;
use crate::model::geometry::{Rect, Size};
use crate::ops::crop::{Crop, CropJob, Encoding, Planar};
use crate::ops::cuda::{Caching, PinnedBuffer, Stream};

const ENCODING: Encoding =
    Encoding { plane: [2, 0, 1], mean: [3.5; 3], gain: [0.017; 3], padding: 7.0 };

pub fn check(subject: &Subject) -> Result<(), Error> {
    let (gpu, (longest, tensor)) =
        (subject.gpu()?, subject.pick((2000, Size::new(416, 256)), (150, Size::new(21, 14))));
    let mapped = |bytes: &[u8]| {
        let mut buffer = PinnedBuffer::new(gpu, bytes.len(), Caching::Cached)?;
        buffer.bytes_mut().copy_from_slice(bytes);
        Ok::<_, Error>(buffer)
    };
    let mut random = fastrand::Rng::with_seed(3);
    let (mut jobs, mut cases) = (Vec::new(), Vec::new());
    for _ in 0..24 {
        let size = Size::new(random.u32(1..longest), random.u32(1..longest));
        let frame = Planar { size, has_chroma: random.bool() };
        let mut pixels = vec![0; frame.bytes()];
        random.fill(&mut pixels);
        let (x, y) = (random.u32(..size.width), random.u32(..size.height));
        let source =
            Rect::new(x, y, random.u32(1..=size.width - x), random.u32(1..=size.height - y));
        let scaled = Size::new(random.u32(1..=tensor.width), random.u32(1..=tensor.height));
        let crop = Crop { source, scaled, tensor, encoding: ENCODING };
        let mut expected = vec![f32::NAN; crop.floats()];
        let (from, to) = (mapped(&pixels)?, mapped(cast_slice(&expected))?);
        crop.write(frame, &pixels, &mut expected);
        jobs.push(CropJob::new(&crop, frame, from.address(), to.address()));
        cases.push((crop, from, to, expected));
    }
    let table = mapped(cast_slice(&jobs))?;
    // Declared last: dropping it waits for its work, before any of that work's memory is freed.
    let stream = Stream::new(gpu)?;
    // SAFETY: each job names its own buffers, which nothing touches until the wait.
    unsafe { stream.run(&jobs, table.address())? };
    stream.synchronize()?;
    match cases.iter().find(|(.., to, expected)| to.bytes() != cast_slice::<_, u8>(expected)) {
        Some((crop, ..)) => Err(Error::failed(format!(
            "{:?} differs from the CPU's at {}",
            crop.source, crop.scaled
        ))),
        None => Ok(()),
    }
}
