//! The jobs of one batch, kernel by kernel, and how their results are read back.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{cast_slice, pod_collect_to_vec, pod_read_unaligned};

use super::buffers::{Arena, Buffers, reserve};
use super::camera::CudaState;
use crate::analyzer::engine::plan::{NEUTRAL, Task};
use crate::analyzer::engine::slot::Work;
use crate::analyzer::engine::staging::Pixels;
use crate::analyzer::frame::{Component, Memory, Sample};
use crate::analyzer::objects::{FrameStore, FullFrame};
use crate::model::error::Error;
use crate::model::geometry::{Grid, Size};
use crate::model::measurement::RuleMeasurement;
use crate::model::motion::{BLOCK, BlockReport, Scene};
use crate::model::picture::Depth;
use crate::ops::colour::ColourJob;
use crate::ops::cuda::{CountJob, Gpu, Region, ResizeJob, StatisticsJob, Stream};
use crate::ops::motion::cuda::{self as motion, MotionJob, Outputs, SceneReport};
use crate::ops::pixel::Kind;

const FETCH_THREADS: u32 = 256;

#[derive(Default)]
pub struct Batch {
    /// To and from: the backgrounds that a frame is only compared with.
    copies: Vec<[Region; 2]>,
    resizes: Vec<ResizeJob>,
    motions: Vec<MotionJob>,
    colours: Vec<ColourJob>,
    counts: Vec<CountJob>,
    statistics: Vec<StatisticsJob>,
    /// Where each of those tables lies in the slot's memory for them.
    tables: [u64; 5],
}

/// Hands out a slot's device memory, and notes which parts are results.
struct Space<'a> {
    scratch: &'a mut Arena,
    results: &'a mut Arena,
    parts: &'a mut Vec<Range<usize>>,
}

impl Space<'_> {
    fn result(&mut self, bytes: usize) -> u64 {
        let address = self.results.take(bytes);
        self.parts.push(self.results.used() - bytes..self.results.used());
        address
    }

    fn take(&mut self, bytes: usize, is_result: bool) -> u64 {
        if is_result { self.result(bytes) } else { self.scratch.take(bytes) }
    }
}

impl Batch {
    pub fn clear(&mut self, buffers: &mut Buffers) {
        self.copies.clear();
        self.resizes.clear();
        self.motions.clear();
        self.colours.clear();
        self.counts.clear();
        self.statistics.clear();
        buffers.scratch.clear();
        buffers.results.clear();
        buffers.parts.clear();
        buffers.first_parts.clear();
    }

    /// Adds the jobs of the slot's frame at `index`. [`read`] takes the results in the same order.
    pub fn add(&mut self, buffers: &mut Buffers, index: usize, camera: &CudaState, work: &Work) {
        buffers.first_parts.push(buffers.parts.len());
        let Buffers { scratch, results, parts, sources, .. } = buffers;
        let mut space = Space { scratch, results, parts };
        let (plan, pixels) = (&*work.plan, &work.pixels);
        let size = plan.size();
        let bytes = |address| Region::packed(address, size, Kind::U8);
        let kind = if plan.shape.depth == Depth::U16 { Kind::U16 } else { Kind::U8 };

        let luma = space.take(size.area() * kind.bytes() as usize, work.needs_picture());
        let luma = Region::packed(luma, size, kind);
        let mut add_resize = |plane: usize, component: Component, target: Region| {
            self.resizes.push(resize(pixels, sources[index], plane, component, target));
            target.address
        };
        add_resize(0, pixels.components()[0], luma);
        let chroma = work.needs_chroma().then(|| {
            [1, 2].map(|plane| {
                let target = bytes(space.take(size.area(), work.shows_chroma()));
                add_resize(plane, pixels.components()[plane], target)
            })
        });
        let coarse = plan.coarse_chroma().map(|size| {
            [1, 2].map(|plane| {
                let target = Region::packed(space.scratch.take(size.area()), size, Kind::U8);
                add_resize(plane, pixels.thinned(plane, size), target)
            })
        });
        if let Some(FullFrame { format, store: FrameStore::Device(_, buffer) }) =
            work.full_frame.as_deref()
        {
            for (plane, (start, size)) in format.planes().enumerate() {
                let target = Region::packed(buffer.address() + start as u64, size, Kind::U8);
                add_resize(plane, pixels.components()[plane], target);
            }
        }

        let first_motion = self.motions.len();
        for model in &camera.models {
            let mut state = model.state.address();
            if work.purpose.is_comparison() {
                let row = Size::new(model.state.size() as u32, 1);
                let ends = [space.scratch.take(row.area()), state];
                self.copies.push(ends.map(|address| Region::packed(address, row, Kind::U8)));
                state = ends[0];
            }
            let outputs = Outputs {
                state,
                marks: space.scratch.take(size.area()),
                scene: space.result(size_of::<SceneReport>()),
                reports: space
                    .result(Grid { size, tile: BLOCK }.tiles() * size_of::<BlockReport>()),
            };
            let watched = camera.mask(plan.watched);
            self.motions.push(MotionJob::new(luma, coarse, watched, outputs, model.rates));
        }

        for (rule, step) in plan.steps.iter().enumerate() {
            let (mut mask, grid) = (camera.mask(step.mask), step.grid);
            let count_bytes = grid.tiles() * size_of::<u32>();
            match &step.task {
                Task::Motion { background, marks } => {
                    let plane = self.motions[first_motion + background].outputs.marks;
                    let counts = space.result(count_bytes);
                    self.counts.push(CountJob::new(
                        bytes(plane),
                        mask.map(bytes),
                        marks.clone(),
                        grid.tile,
                        counts,
                    ));
                }
                Task::Count { range, colours } => {
                    if let Some(chroma) = chroma.filter(|_| colours.is_some()) {
                        for plane in chroma {
                            let counts = space.result(count_bytes);
                            self.counts.push(CountJob::new(
                                bytes(plane),
                                None,
                                NEUTRAL,
                                grid.tile,
                                counts,
                            ));
                        }
                        let output = space.result(StatisticsJob::output_bytes(size));
                        self.statistics.push(StatisticsJob::new(luma, mask.map(bytes), output));
                        let selected = space.scratch.take(size.area());
                        self.colours.push(ColourJob::new(
                            camera.colour_table(rule),
                            chroma,
                            mask,
                            selected,
                            size,
                        ));
                        mask = Some(selected);
                    }
                    let (mask, counts) = (mask.map(bytes), space.result(count_bytes));
                    let levels = *range.start() as u8..=*range.end() as u8;
                    self.counts.push(match plan.shape.depth {
                        Depth::U8 => CountJob::new(luma, mask, levels, grid.tile, counts),
                        Depth::U16 => CountJob::new(luma, mask, range.clone(), grid.tile, counts),
                    });
                }
                Task::CountNothing | Task::Tracks => {}
                Task::Statistics => {
                    let output = space.result(StatisticsJob::output_bytes(size));
                    self.statistics.push(StatisticsJob::new(luma, mask.map(bytes), output));
                }
            }
        }
    }

    /// Puts the job tables in the slot's pinned memory.
    pub fn write(&mut self, gpu: &Gpu, buffers: &mut Buffers) -> Result<(), Error> {
        let tables: [&[u8]; 5] = [
            cast_slice(&self.resizes),
            cast_slice(&self.motions),
            cast_slice(&self.colours),
            cast_slice(&self.counts),
            cast_slice(&self.statistics),
        ];
        let arena = &mut buffers.tables;
        arena.clear();
        self.tables = tables.map(|table| arena.take(table.len()) - arena.address());
        arena.grow(gpu)?;
        let written = reserve(&mut buffers.written_tables, gpu, arena.used())?;
        for (table, offset) in tables.into_iter().zip(self.tables) {
            written[offset as usize..][..table.len()].copy_from_slice(table);
        }
        Ok(())
    }

    /// One launch of each kernel that has jobs.
    ///
    /// # Safety
    ///
    /// The jobs were added to and written to `buffers`, whose arenas did not grow since. The slot
    /// and the cameras' memory outlast the work, and `stream` is the only one to use the latter.
    pub unsafe fn launch(&self, stream: &Stream, buffers: &Buffers) -> Result<(), Error> {
        let (to, from) = (buffers.tables.address(), buffers.written_tables.address());
        let [resizes, motions, colours, counts, statistics] = self.tables.map(|offset| to + offset);
        // SAFETY: the caller's promise. Each kernel reads only what those before it wrote.
        unsafe {
            // A kernel's only job is passed as an argument.
            let jobs = [
                self.resizes.len(),
                self.motions.len(),
                self.colours.len(),
                self.counts.len(),
                self.statistics.len(),
            ];
            if jobs.iter().any(|&jobs| jobs > 1) {
                let words = (buffers.tables.used() / size_of::<u64>()) as u32;
                let arguments = [&to.to_ne_bytes()[..], &from.to_ne_bytes(), &words.to_ne_bytes()];
                stream.launch(
                    "fetch_tables",
                    [words.div_ceil(FETCH_THREADS), 1],
                    FETCH_THREADS,
                    arguments,
                )?;
            }
            self.copies.iter().try_for_each(|&[to, from]| stream.copy(to, from))?;
            stream.run(&self.resizes, resizes)?;
            motion::launch(stream, &self.motions, motions)?;
            stream.run(&self.colours, colours)?;
            stream.run(&self.counts, counts)?;
            stream.run(&self.statistics, statistics)
        }
    }
}

/// `pinned` is where the GPU finds the frame, unless it was in device memory all along.
fn resize(
    pixels: &Pixels,
    pinned: u64,
    plane: usize,
    component: Component,
    target: Region,
) -> ResizeJob {
    let sample = pixels.format.sample;
    let address = match &pixels.memory {
        Memory::Device(memory) => memory.address(component),
        _ => pinned + component.offset as u64,
    };
    let kind = if sample == Sample::Byte { Kind::U8 } else { Kind::U16 };
    let source = Region { address, pitch: component.stride as u32, size: component.size, kind };
    let step = (component.step / sample.bytes()) as u32;
    ResizeJob::new(
        source,
        step,
        pixels.shift(),
        pixels.levels(plane),
        pixels.format.orientation,
        target,
    )
}

/// Fills in a frame's results from the next of the downloaded `parts`.
pub fn read<'a>(work: &mut Work, mut parts: impl Iterator<Item = &'a [u8]>) {
    let mut next = || parts.next().expect("a part for each result");
    if work.needs_picture() {
        let (luma, chroma) = (next(), work.shows_chroma().then(|| [next(), next()]));
        work.picture = Some(work.plan.picture(luma, chroma));
    }
    let model = |_| {
        let scene = Scene::from(pod_read_unaligned::<SceneReport>(next()));
        (scene, Arc::<[BlockReport]>::from(cast_slice(next())))
    };
    let models: Vec<_> = work.plan.backgrounds.iter().map(model).collect();
    let rules = work.plan.steps.iter().map(|step| match step.task {
        Task::Motion { background, .. } => {
            let (scene, blocks) = models[background].clone();
            RuleMeasurement::Motion { counts: pod_collect_to_vec(next()), scene, blocks }
        }
        Task::Count { colours: Some(_), .. } => {
            let [cb, cr] =
                [next(), next()].map(|part| cast_slice::<_, u32>(part).iter().sum::<u32>());
            let level = StatisticsJob::read(next());
            RuleMeasurement::Colour { counts: pod_collect_to_vec(next()), grey: cb.min(cr), level }
        }
        Task::Count { .. } => RuleMeasurement::Range { counts: pod_collect_to_vec(next()) },
        Task::CountNothing => {
            RuleMeasurement::Range { counts: vec![0; work.plan.layout.grid.tiles()] }
        }
        Task::Tracks => RuleMeasurement::Tracks,
        Task::Statistics => RuleMeasurement::Level(StatisticsJob::read(next())),
    });
    work.rules = rules.collect();
}
