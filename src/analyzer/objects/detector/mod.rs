//! Runs a model on regions of full frames.

mod batch_size;
mod cropper;
mod decode;
mod merge;
mod model;
mod network;
pub mod runtime;

use std::sync::Arc;
use std::time::{Duration, Instant};

use self::cropper::Cropper;
pub use self::model::Model;
use self::network::{Network, Pixels};
use self::runtime::Provider;
pub use self::runtime::Runtime;
use super::FullFrame;
use super::bounds::Bounds;
use crate::model::error::Error;
use crate::model::geometry::{Rect, Size};
use crate::ops::crop::{Crop, Encoding};
use crate::ops::cuda::Gpu;

/// A GPU's sessions each take batches of one size, since a change of size makes them plan anew.
const BATCHES: [usize; 3] = [1, 4, 16];
/// The largest on a GPU that shares the host's memory. Files always use this one.
const SMALL_BATCH: usize = 4;
/// The cells whose colours tell one object from another.
const APPEARANCE: Size = Size::new(2, 6);

/// Red, green and blue levels across the middle of a box.
pub type Appearance = [f32; 3 * APPEARANCE.area()];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Detection {
    pub bounds: Bounds,
    /// An index into the model's classes.
    pub class: usize,
    pub score: f32,
    pub appearance: Appearance,
}

impl Detection {
    pub fn new(bounds: Bounds, class: usize, score: f32) -> Self {
        Self { bounds, class, score, appearance: [0.0; _] }
    }
}

/// One look's work for the detector.
pub struct Query {
    pub frame: Arc<FullFrame>,
    pub regions: Vec<Rect>,
    /// Those that a box may be given.
    pub classes: Arc<[usize]>,
}

pub struct Detector {
    pub model: Model,
    pub provider: Provider,
    /// Why faster providers that the library has could not be used.
    pub passed_over: Vec<String>,
    /// By rising batch size.
    networks: Vec<Network>,
    cropper: Cropper,
}

impl Detector {
    /// On the fastest provider that works. With TensorRT, the first time can take minutes.
    pub fn new(model: Model, gpu: Option<&Gpu>) -> Result<Self, Error> {
        gpu.map(Gpu::bind).transpose()?;
        let (networks, passed_over, cropper) = (Vec::new(), Vec::new(), Cropper::new(gpu)?);
        // The runtime works in the primary context, whichever one is current.
        let primary = gpu.filter(|gpu| gpu.is_primary());
        let on_gpu = primary.map(|_| model.loaded().runtime.gpu_providers()).unwrap_or_default();
        let mut detector = Self { model, provider: Provider::Cpu, passed_over, networks, cropper };
        for provider in on_gpu {
            detector.provider = provider;
            if let Err(cause) = detector.add_network(1) {
                detector.passed_over.push(format!("{} cannot be used: {cause}", provider.name()));
                continue;
            }
            let is_small = gpu.is_some_and(Gpu::is_integrated);
            for &batch in BATCHES[1..].iter().filter(|&&batch| !is_small || batch <= SMALL_BATCH) {
                if let Err(cause) = detector.add_network(batch) {
                    log::debug!("the model takes no batch of {batch}: {cause}");
                    break;
                }
            }
            return Ok(detector);
        }
        detector.provider = Provider::Cpu;
        detector.add_network(1).map(|()| detector)
    }

    pub fn largest_batch(&self) -> usize {
        self.networks.last().map_or(1, |network| network.batch)
    }

    /// Keeps it only if it gives a result for each picture of a batch.
    pub fn add_network(&mut self, batch: usize) -> Result<(), Error> {
        let loaded = self.model.loaded();
        let rewritten = (batch > 1).then(|| batch_size::with_batch_size(&loaded.graph, batch));
        let graph = rewritten.as_ref().and_then(Option::as_ref).unwrap_or(&loaded.graph);
        let name = format!("{}-{batch}", loaded.digest);
        let session = loaded.runtime.session(graph, &name, self.provider).map_err(failed)?;
        self.networks.push(Network::new(session, loaded.inputs.clone(), batch));
        let tried = self.infer(self.networks.len() - 1, &[], &vec![&[0][..]; batch]);
        tried.map(drop).inspect_err(|_| drop(self.networks.pop()))
    }

    /// Runs the network at `index` on `crops`, and decodes one picture for each of `classes`.
    fn infer(
        &mut self,
        index: usize,
        crops: &[(&FullFrame, Crop)],
        classes: &[&[usize]],
    ) -> Result<Vec<Vec<Detection>>, Error> {
        let (network, input, head) =
            (&mut self.networks[index], self.model.input(), self.model.loaded().head);
        let floats = network.batch * 3 * input.area();
        let pixels = self.cropper.crop(crops, floats, self.provider == Provider::Cpu)?;
        let found = network.run(pixels, |outputs| {
            let decode =
                |(at, classes): (usize, &&[usize])| head.decode(outputs, at, input, classes);
            classes.iter().enumerate().map(decode).collect::<Option<_>>()
        });
        found.map_err(failed)?.ok_or_else(|| Error::failed("its outputs changed their shape"))
    }

    /// What each query's regions show, best first. If it is to be `repeatable`, no result depends
    /// on the other queries: a GPU rounds differently in a batch of another size.
    pub fn detect(
        &mut self,
        queries: &[&Query],
        repeatable: bool,
    ) -> Result<Vec<Vec<Detection>>, Error> {
        let (input, encoding) = (self.model.input(), self.model.encoding());
        let (mut owners, mut crops) = (Vec::new(), Vec::new());
        for (owner, query) in queries.iter().enumerate() {
            for &source in &query.regions {
                owners.push(owner);
                let scaled = fit(source.size(), input);
                crops.push((&*query.frame, Crop { source, scaled, tensor: input, encoding }));
            }
        }
        let (mut candidates, mut done) = (vec![Vec::new(); queries.len()], 0);
        while done < crops.len() {
            let left = crops.len() - done;
            // On a GPU, a batch that is a third full costs less than its pictures do alone.
            let suits = |it: &Network| {
                if repeatable { it.batch <= SMALL_BATCH } else { it.batch <= 3 * left }
            };
            let index = self.networks.iter().rposition(suits).unwrap_or(0);
            let batch = done..done + left.min(self.networks[index].batch);
            let classes =
                Vec::from_iter(owners[batch.clone()].iter().map(|&it| &*queries[it].classes));
            for (at, found) in
                batch.clone().zip(self.infer(index, &crops[batch.clone()], &classes)?)
            {
                let (frame, crop) = &crops[at];
                let placed =
                    found.into_iter().filter_map(|it| merge::place(it, crop, frame.format.size));
                candidates[owners[at]].extend(placed);
            }
            done = batch.end;
        }
        let merged = candidates.into_iter().map(|it| merge::suppress(it, self.model.classes()));
        let mut found: Vec<_> = merged.collect();
        self.add_appearances(queries, &mut found)?;
        Ok(found)
    }

    fn add_appearances(
        &mut self,
        queries: &[&Query],
        found: &mut [Vec<Detection>],
    ) -> Result<(), Error> {
        let crops = Vec::from_iter(queries.iter().zip(&*found).flat_map(|(query, found)| {
            found.iter().map(|Detection { bounds, .. }| {
                // The sides of a box are mostly background.
                let [width, height] = bounds.size();
                let middle = Bounds::around(bounds.centre(), [0.5 * width, 0.85 * height]);
                let source = middle.pixels(query.frame.format.size);
                let crop = Crop {
                    source,
                    scaled: APPEARANCE,
                    tensor: APPEARANCE,
                    encoding: Encoding::RGB,
                };
                (&*query.frame, crop)
            })
        }));
        if !crops.is_empty()
            && let Pixels::Host(levels) =
                self.cropper.crop(&crops, crops.len() * crops[0].1.floats(), true)?
        {
            for (detection, levels) in found.iter_mut().flatten().zip(levels.as_chunks().0) {
                detection.appearance = *levels;
            }
        }
        Ok(())
    }

    /// Each batch size, and the median time of a few runs at that size.
    pub fn time(&mut self) -> Result<Vec<(usize, Duration)>, Error> {
        let mut medians = Vec::new();
        for index in 0..self.networks.len() {
            let mut times = [Duration::ZERO; 5];
            for time in &mut times {
                let started = Instant::now();
                self.infer(index, &[], &[])?;
                *time = started.elapsed();
            }
            times.sort();
            medians.push((self.networks[index].batch, times[times.len() / 2]));
        }
        Ok(medians)
    }
}

/// The largest size of the shape of `source` that lies within `room`.
fn fit(source: Size, room: Size) -> Size {
    let factor =
        (room.width as f32 / source.width as f32).min(room.height as f32 / source.height as f32);
    let side = |source: u32, room: u32| ((source as f32 * factor).round() as u32).clamp(1, room);
    Size::new(side(source.width, room.width), side(source.height, room.height))
}

fn failed(error: ort::Error) -> Error {
    // Before the cause, the runtime may name the place in its own source.
    let cause = error.message().rsplit("[ONNXRuntimeError] : ").next().unwrap_or_default();
    Error::failed(cause.split_whitespace().collect::<Vec<_>>().join(" "))
}
