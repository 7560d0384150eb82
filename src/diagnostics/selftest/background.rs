//! Holds the SIMD path and the kernels against the reference, bit for bit.
#![allow(unsafe_code, reason = "kernels are launched on raw addresses")]

use bytemuck::{cast_slice, pod_read_unaligned};
use fastrand::Rng;

use super::synthetic_scene::{FRAMES, SyntheticScene};
use crate::Error;
use crate::model::geometry::{Grid, Size};
use crate::model::motion::{BLOCK, BlockReport, FOREGROUND, Scene};
use crate::model::plane::Image;
use crate::ops::cuda::{Caching, DeviceBuffer, Gpu, PinnedBuffer, Region, Stream};
use crate::ops::motion::cuda::{self, MotionJob, Outputs, SceneReport};
use crate::ops::motion::{Background, Frame, LearningRates, Rates, chroma_size};
use crate::ops::pixel::{Kind, Whole};

/// Plays a seeded scene to an 8-bit and a 16-bit camera of each of `sizes`, all in one batch.
/// One size must be at least 64x48, so that there is something to see.
pub fn check(gpu: Option<&Gpu>, sizes: &[Size], seed: u64) -> Result<(), Error> {
    let mut random = Rng::with_seed(seed);
    let mut cameras = Vec::new();
    for (&size, kind) in sizes.iter().flat_map(|size| [(size, Kind::U8), (size, Kind::U16)]) {
        cameras.push(SceneJob::new(SyntheticScene::new(size, &mut random), kind, gpu)?);
    }
    let table_bytes = cameras.len() * size_of::<MotionJob>();
    let table = gpu.map(|gpu| DeviceBuffer::new(gpu, table_bytes)).transpose()?;
    let mut jobs = Vec::new();
    // Declared last: dropping it waits for its work, before any of that work's memory is freed.
    let stream = gpu.map(Stream::new).transpose()?;

    let (mut objects, mut restarts) = (false, false);
    for number in 0..FRAMES {
        jobs.clear();
        for camera in &mut cameras {
            jobs.extend(match camera.kind {
                Kind::U8 => camera.play::<u8>(number)?,
                _ => camera.play::<u16>(number)?,
            });
            objects |= camera.marks.data.iter().any(|mark| FOREGROUND.contains(mark));
            restarts |= camera.scene.restarting;
        }
        if let (Some(stream), Some(table)) = (&stream, &table) {
            // SAFETY: the jobs name their cameras' own buffers, which nothing touches until the wait.
            unsafe {
                stream.upload(table.address(), cast_slice(&jobs))?;
                cuda::launch(stream, &jobs, table.address())?;
            }
            stream.synchronize()?;
            cameras.iter().try_for_each(|camera| camera.compare_device(number))?;
        }
    }
    if objects && restarts {
        Ok(())
    } else {
        Err(Error::failed("the background model saw no object or no change of scene"))
    }
}

struct SceneJob {
    synthetic: SyntheticScene,
    kind: Kind,
    learning: LearningRates,
    reference: Background,
    simd: Background,
    /// What the reference made of the latest frame.
    marks: Image<u8>,
    scene: Scene,
    device: Option<Mapped>,
}

/// A job's memory, where both sides can reach it.
struct Mapped {
    picture: PinnedBuffer,
    chroma: [PinnedBuffer; 2],
    watched: PinnedBuffer,
    state: PinnedBuffer,
    marks: PinnedBuffer,
    reports: PinnedBuffer,
    scene: PinnedBuffer,
}

impl SceneJob {
    fn new(synthetic: SyntheticScene, kind: Kind, gpu: Option<&Gpu>) -> Result<Self, Error> {
        let size = synthetic.size;
        let map = |gpu: &Gpu| -> Result<Mapped, Error> {
            let rubbish = |bytes: usize| {
                let mut buffer = PinnedBuffer::new(gpu, bytes, Caching::Cached)?;
                Rng::with_seed(0).fill(buffer.bytes_mut());
                Ok::<_, Error>(buffer)
            };
            Ok(Mapped {
                picture: rubbish(size.area() * kind.bytes() as usize)?,
                watched: rubbish(size.area())?,
                state: rubbish(cuda::state_bytes(size))?,
                chroma: [rubbish(chroma_size(size).area())?, rubbish(chroma_size(size).area())?],
                marks: rubbish(size.area())?,
                reports: rubbish(Grid { size, tile: BLOCK }.tiles() * size_of::<BlockReport>())?,
                scene: rubbish(size_of::<SceneReport>())?,
            })
        };
        Ok(Self {
            kind,
            learning: LearningRates::new(synthetic.motion),
            reference: Background::new(size),
            simd: Background::new(size),
            marks: Image::new(size),
            scene: Scene::default(),
            device: gpu.map(map).transpose()?,
            synthetic,
        })
    }

    /// Steps both CPU paths, and readies the GPU's job.
    fn play<T: Whole>(&mut self, number: u32) -> Result<Option<MotionJob>, Error> {
        let (pts, picture, chroma) = self.synthetic.frame::<T>(number);
        let rates = self.learning.step(pts);
        let frame = Frame {
            luma: picture.plane(),
            chroma: chroma.as_ref().map(|planes| planes.each_ref().map(Image::plane)),
            watched: self.synthetic.watched.as_ref().map(Image::plane),
        };
        self.scene = self.reference.step_reference(&frame, &rates, self.marks.plane_mut());
        let mut marks = Image::from_fn(picture.size, |_, _| 9);
        let scene = self.simd.step(&frame, &rates, marks.plane_mut());
        if (scene, &marks, &self.simd) != (self.scene, &self.marks, &self.reference) {
            return Err(Error::failed(self.mismatch("SIMD", number)));
        }
        Ok(self.device.as_mut().map(|device| device.job(&frame, rates)))
    }

    fn compare_device(&self, number: u32) -> Result<(), Error> {
        let Some(device) = &self.device else { return Ok(()) };
        let scene = Scene::from(pod_read_unaligned::<SceneReport>(device.scene.bytes()));
        let same = scene == self.scene
            && device.marks.bytes() == self.marks.data
            && device.reports.bytes() == cast_slice::<_, u8>(self.reference.reports())
            && device.state.bytes().ends_with(self.reference.learned());
        if same { Ok(()) } else { Err(Error::gpu(self.mismatch("GPU", number))) }
    }

    fn mismatch(&self, path: &str, number: u32) -> String {
        let (size, bits) = (self.synthetic.size, 8 * self.kind.bytes());
        format!(
            "the {path} background differs from the reference in frame {number} of {size} at {bits} bits"
        )
    }
}

impl Mapped {
    /// The planes of `frame` have no padding.
    fn job<T: Whole>(&mut self, frame: &Frame<T>, rates: Rates) -> MotionJob {
        let fill = |buffer: &mut PinnedBuffer, bytes: &[u8]| {
            buffer.bytes_mut().copy_from_slice(bytes);
            buffer.address()
        };
        let picture = fill(&mut self.picture, cast_slice(frame.luma.data));
        let chroma =
            frame.chroma.map(|planes| [0, 1].map(|it| fill(&mut self.chroma[it], planes[it].data)));
        let watched = frame.watched.map(|mask| fill(&mut self.watched, mask.data));
        let [state, marks, scene, reports] =
            [&self.state, &self.marks, &self.scene, &self.reports].map(PinnedBuffer::address);
        let picture = Region::packed(picture, frame.luma.size, T::KIND);
        MotionJob::new(picture, chroma, watched, Outputs { state, marks, scene, reports }, rates)
    }
}
