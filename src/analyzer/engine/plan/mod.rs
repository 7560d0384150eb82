//! What to compute from each of a camera's frames, worked out once for both back ends.

pub mod memory;

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::pictures::Pictures;
use crate::analyzer::frame::{Colours, Format};
use crate::model::camera::CameraSettings;
use crate::model::geometry::{Grid, Orientation, PixelAspect, Size};
use crate::model::measurement::Layout;
use crate::model::motion::Motion;
use crate::model::picture::Depth;
use crate::model::plane::{Image, Plane};
use crate::model::rule::{Measure, PixelRange};
use crate::model::zone::{Zone, watched_pixels};
use crate::ops::colour::ColourTable;
use crate::ops::cpu::count_tiles;

/// What stays the same in all frames of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub size: Size,
    pub orientation: Orientation,
    pub pixel_aspect: PixelAspect,
    pub depth: Depth,
    pub colour: bool,
}

impl Shape {
    pub fn of(format: &Format) -> Self {
        let colour = !matches!(format.colours, Colours::Grey(_));
        let Format { orientation, pixel_aspect, .. } = *format;
        Self { size: format.size(), orientation, pixel_aspect, depth: format.depth(), colour }
    }
}

pub struct Plan {
    pub shape: Shape,
    pub layout: Arc<Layout>,
    /// The watched pixels of each zone in use, at analysis size.
    pub masks: Vec<Image<u8>>,
    /// The mask that leaves out only the camera's exclusions, for the backgrounds.
    pub watched: Option<usize>,
    /// No two are equal.
    pub backgrounds: Vec<Motion>,
    /// One for each rule.
    pub steps: Vec<Step>,
    pub pictures: Pictures,
}

pub struct Step {
    pub mask: Option<usize>,
    pub task: Task,
}

pub enum Task {
    Motion {
        background: usize,
    },
    /// Both ends of `range` fit the picture's depth.
    Count {
        range: RangeInclusive<u16>,
        colours: Option<ColourTable>,
    },
    /// A range that no pixel of these frames can be in.
    CountNothing,
    Statistics,
}

/// The range of a foreground plane that is motion.
pub const FOREGROUND: RangeInclusive<u8> = 1..=u8::MAX;

impl Plan {
    pub fn new(camera: Arc<CameraSettings>, shape: Shape) -> Self {
        let source = shape.orientation.turn(shape.size);
        let grid = Grid { size: camera.size.of(source), tile: camera.tile };
        let mut zones: Vec<Option<&Zone>> = Vec::new();
        let mut mask_of = |zone| {
            let is_masked = Option::is_some(&zone) || !camera.masks.is_empty();
            is_masked.then(|| index_of(&mut zones, zone))
        };
        let mut backgrounds = Vec::new();
        let steps: Vec<Step> = (camera.rules.iter())
            .map(|rule| Step {
                mask: mask_of(camera.zone_of(rule)),
                task: match &rule.measure {
                    Measure::Motion(motion) => {
                        Task::Motion { background: index_of(&mut backgrounds, *motion) }
                    }
                    Measure::Range(range) => count_task(range, shape),
                    Measure::Level(_) => Task::Statistics,
                },
            })
            .collect();
        let watched = if backgrounds.is_empty() { None } else { mask_of(None) };
        let unmasked = watched_pixels(None, &camera.masks, grid.size);
        let masks: Vec<_> = (zones.into_iter())
            .filter_map(|zone| match zone {
                Some(zone) => Some(zone.within(unmasked.as_ref(), grid.size)),
                None => unmasked.clone(),
            })
            .collect();
        let areas =
            steps.iter().map(|step| tile_areas(grid, step.mask.map(|mask| &masks[mask]))).collect();
        let Shape { orientation, depth, colour, .. } = shape;
        let pixel_aspect = shape.pixel_aspect.turned(orientation);
        let layout = Arc::new(Layout {
            camera,
            source,
            orientation,
            pixel_aspect,
            depth,
            colour,
            grid,
            areas,
        });
        Self { shape, layout, masks, watched, backgrounds, steps, pictures: Pictures::default() }
    }

    pub fn size(&self) -> Size {
        self.layout.grid.size
    }

    pub fn mask(&self, index: Option<usize>) -> Option<Plane<'_, u8>> {
        index.map(|index| self.masks[index].plane())
    }

    pub fn reads_chroma(&self) -> bool {
        self.steps.iter().any(|step| matches!(step.task, Task::Count { colours: Some(_), .. }))
    }

    /// What is `learned` for each background of the `earlier` plan, moved to where this plan has
    /// the same one, so that a change of other settings does not blind the camera for a while.
    pub fn inherit<T>(
        &self,
        earlier: Option<(&Self, Vec<T>)>,
    ) -> impl Iterator<Item = (Motion, Option<T>)> {
        let mut learned: Vec<(Motion, T)> = match earlier {
            Some((plan, learned)) if plan.size() == self.size() => {
                plan.backgrounds.iter().copied().zip(learned).collect()
            }
            _ => Vec::new(),
        };
        self.backgrounds.clone().into_iter().map(move |motion| {
            let same = learned.iter().position(|(known, _)| *known == motion);
            (motion, same.map(|index| learned.swap_remove(index).1))
        })
    }
}

fn index_of<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter().position(|known| *known == item).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}

fn count_task(range: &PixelRange, shape: Shape) -> Task {
    let largest = match shape.depth {
        Depth::U8 if range.thermal => return Task::CountNothing,
        Depth::U8 => u8::MAX.into(),
        Depth::U16 => u16::MAX,
    };
    let luma = *range.luma.start()..=largest.min(*range.luma.end());
    if luma.is_empty() || (range.colour.is_some() && !shape.colour) {
        return Task::CountNothing;
    }
    let colours =
        range.colour.as_ref().map(|colour| ColourTable::new(|cb, cr| colour.contains(cb, cr)));
    Task::Count { range: luma, colours }
}

fn tile_areas(grid: Grid, mask: Option<&Image<u8>>) -> Vec<u32> {
    let mut areas: Vec<u32> =
        (0..grid.tiles()).map(|tile| grid.rect(tile).size().area() as u32).collect();
    if let Some(mask) = mask {
        count_tiles(mask.plane(), None, 1..=u8::MAX, grid.tile, &mut areas);
    }
    areas
}
