//! One camera's state in host memory, and the analysis of one of its frames.

use std::convert::Infallible;
use std::sync::Arc;

use bytemuck::cast_slice;

use crate::analyzer::engine::plan::{NEUTRAL, Plan, Task};
use crate::analyzer::engine::pool::Pool;
use crate::analyzer::engine::slot::Work;
use crate::analyzer::engine::staging::Pixels;
use crate::analyzer::frame::{Component, Memory, Sample};
use crate::analyzer::objects::{FrameStore, FullFrame};
use crate::model::measurement::RuleMeasurement;
use crate::model::motion::Scene;
use crate::model::picture::Luma;
use crate::model::plane::{Image, PlaneMut};
use crate::ops::cpu::{AreaResizer, count_tiles, statistics};
use crate::ops::motion::{Background, Frame, LearningRates};
use crate::ops::pixel::Whole;
use crate::ops::scaling::Samples;

pub struct CpuState {
    luma: Luma,
    analysis: Analysis,
    full_resizers: [AreaResizer; 3],
    full_frames: Pool<Vec<u8>>,
}

struct Analysis {
    plan: Arc<Plan>,
    resizers: [AreaResizer; 3],
    /// Empty until a frame brings chroma.
    chroma: [Image<u8>; 2],
    /// For the backgrounds. Empty if they read none.
    coarse: [(AreaResizer, Image<u8>); 2],
    /// The pixels of the right colour. Empty without a colour rule.
    selected: Image<u8>,
    models: Vec<Model>,
}

#[derive(Clone)]
struct Model {
    learning: LearningRates,
    background: Background,
    marks: Image<u8>,
    scene: Scene,
}

impl CpuState {
    pub fn new(plan: Arc<Plan>, earlier: Option<Self>) -> Self {
        let size = plan.size();
        let (earlier_plan, learned) =
            earlier.map(|camera| (camera.analysis.plan, camera.analysis.models)).unzip();
        let models = plan.inherit(earlier_plan.as_deref().zip(learned)).map(|(motion, learned)| {
            learned.unwrap_or_else(|| Model {
                learning: LearningRates::new(motion),
                background: Background::new(size),
                marks: Image::new(size),
                scene: Scene::default(),
            })
        });
        let analysis = Analysis {
            plan: plan.clone(),
            resizers: Default::default(),
            chroma: Default::default(),
            coarse: [(); 2].map(|()| {
                (AreaResizer::default(), Image::new(plan.coarse_chroma().unwrap_or_default()))
            }),
            selected: if plan.reads_chroma() { Image::new(size) } else { Image::default() },
            models: models.collect(),
        };
        Self {
            luma: plan.blank_luma(),
            analysis,
            full_resizers: Default::default(),
            full_frames: Pool::default(),
        }
    }

    pub fn follows(&self, plan: &Arc<Plan>) -> bool {
        Arc::ptr_eq(&self.analysis.plan, plan)
    }

    pub fn measure(&mut self, work: &mut Work) {
        let learned = work.purpose.is_comparison().then(|| self.analysis.models.clone());
        match &mut self.luma {
            Luma::U8(luma) => self.analysis.measure(luma, work),
            Luma::U16(luma) => self.analysis.measure(luma, work),
        }
        if let Some(learned) = learned {
            self.analysis.models = learned;
        }
        if work.needs_full_frame() {
            work.full_frame = Some(self.keep_full_frame(work).into());
        }
    }

    fn keep_full_frame(&mut self, work: &Work) -> FullFrame {
        let format = work.plan.full_format();
        let Ok(bytes) = self.full_frames.fill(
            |_| true,
            || Ok::<_, Infallible>(vec![0; format.bytes()]),
            |bytes| {
                for (plane, (start, size)) in format.planes().enumerate() {
                    let target =
                        PlaneMut { data: &mut bytes[start..], size, stride: size.width as usize };
                    resize(
                        &mut self.full_resizers[plane],
                        &work.pixels,
                        plane,
                        work.pixels.components()[plane],
                        target,
                    );
                }
            },
        );
        FullFrame { format, store: FrameStore::Host(bytes) }
    }
}

impl Analysis {
    fn measure<T: Whole>(&mut self, luma: &mut Image<T>, work: &mut Work) {
        let Self { plan, resizers, chroma, coarse, selected, models } = self;
        let pixels = &work.pixels;
        resize(&mut resizers[0], pixels, 0, pixels.components()[0], luma.plane_mut());
        for (plane, image) in (1..).zip(chroma.iter_mut()).filter(|_| work.needs_chroma()) {
            if image.size != luma.size {
                *image = Image::new(luma.size);
            }
            resize(
                &mut resizers[plane],
                pixels,
                plane,
                pixels.components()[plane],
                image.plane_mut(),
            );
        }
        let coarse = plan.coarse_chroma().map(|size| {
            for (plane, (resizer, image)) in (1..).zip(coarse.iter_mut()) {
                resize(resizer, pixels, plane, pixels.thinned(plane, size), image.plane_mut());
            }
            coarse.each_ref().map(|(_, image)| image.plane())
        });

        let frame = Frame { luma: luma.plane(), chroma: coarse, watched: plan.mask(plan.watched) };
        for model in models.iter_mut() {
            let rates = model.learning.step(work.stamp.pts);
            model.scene = model.background.step(&frame, &rates, model.marks.plane_mut());
        }

        let rules = plan.steps.iter().map(|step| {
            let (mut mask, grid) = (plan.mask(step.mask), step.grid);
            match &step.task {
                Task::Motion { background, marks } => {
                    let model = &models[*background];
                    let mut counts = vec![0; grid.tiles()];
                    count_tiles(model.marks.plane(), mask, marks.clone(), grid.tile, &mut counts);
                    let (scene, blocks) = (model.scene, model.background.reports().into());
                    RuleMeasurement::Motion { counts, scene, blocks }
                }
                Task::Count { range, colours } => {
                    if let Some(colours) = colours {
                        colours.select(
                            chroma.each_ref().map(Image::plane),
                            mask,
                            selected.plane_mut(),
                        );
                        mask = Some(selected.plane());
                    }
                    let [low, high] =
                        [*range.start(), *range.end()].map(|end| T::truncate(end.into()));
                    let mut counts = vec![0; grid.tiles()];
                    count_tiles(luma.plane(), mask, low..=high, grid.tile, &mut counts);
                    if colours.is_none() {
                        return RuleMeasurement::Range { counts };
                    }
                    let mut neutral = vec![0; grid.tiles()];
                    let [cb, cr] = chroma.each_ref().map(|image| {
                        count_tiles(image.plane(), None, NEUTRAL, grid.tile, &mut neutral);
                        neutral.iter().sum::<u32>()
                    });
                    let level = statistics(luma.plane(), plan.mask(step.mask));
                    RuleMeasurement::Colour { counts, grey: cb.min(cr), level }
                }
                Task::CountNothing => RuleMeasurement::Range { counts: vec![0; grid.tiles()] },
                Task::Tracks => RuleMeasurement::Tracks,
                Task::Statistics => RuleMeasurement::Level(statistics(luma.plane(), mask)),
            }
        });
        work.rules = rules.collect();

        if work.needs_picture() {
            let chroma =
                work.shows_chroma().then(|| chroma.each_ref().map(|image| &image.data[..]));
            work.picture = Some(plan.picture(cast_slice(&luma.data), chroma));
        }
    }
}

fn resize<U: Whole>(
    resizer: &mut AreaResizer,
    pixels: &Pixels,
    plane: usize,
    component: Component,
    target: PlaneMut<U>,
) {
    let (levels, orientation) = (pixels.levels(plane), pixels.format.orientation);
    match pixels.format.sample {
        Sample::Byte => {
            resizer.resize(samples::<u8>(pixels, component), levels, orientation, target)
        }
        Sample::Word { .. } => {
            resizer.resize(samples::<u16>(pixels, component), levels, orientation, target)
        }
    }
}

fn samples<T: Whole>(pixels: &Pixels, component: Component) -> Samples<'_, T> {
    let Memory::Host(memory) = &pixels.memory else {
        unreachable!("without a GPU, no source has other memory to deliver");
    };
    let width = size_of::<T>();
    let bytes = &memory.plane(component.plane)[component.offset..];
    Samples {
        data: cast_slice(&bytes[..bytes.len() / width * width]),
        size: component.size,
        stride: component.stride / width,
        step: component.step / width,
        shift: pixels.shift(),
    }
}
