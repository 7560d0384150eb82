//! What to compute from each of a camera's frames, worked out once for both back ends.

pub mod memory;

use std::convert::Infallible;
use std::ops::RangeInclusive;
use std::sync::Arc;

use bytemuck::cast_slice_mut;
use parking_lot::Mutex;

use super::pool::Pool;
use crate::analyzer::frame::{Colours, Format};
use crate::analyzer::outcome::Layout;
use crate::analyzer::rules::kind::Video;
use crate::analyzer::settings::CameraSettings;
use crate::model::geometry::{Grid, Orientation, PixelAspect, Size};
use crate::model::measurement::Request;
use crate::model::motion::{BackgroundSettings, CHANGING, FOREGROUND};
use crate::model::picture::{Depth, Luma, Picture};
use crate::model::plane::{Image, Plane};
use crate::model::zone::{Zone, watched_pixels};
use crate::ops::colour::ColourTable;
use crate::ops::cpu::count_tiles;
use crate::ops::crop::Planar;
use crate::ops::motion::chroma_size;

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
    pub backgrounds: Vec<BackgroundSettings>,
    /// One for each rule. Then one on the fine grid if patches are followed, and one for the model.
    pub steps: Vec<Step>,
    /// Following patches needs each frame's picture.
    pub follows_patches: bool,
    pub pictures: Pictures,
}

pub struct Step {
    pub mask: Option<usize>,
    pub task: Task,
    /// What it counts on.
    pub grid: Grid,
}

pub enum Task {
    Motion {
        background: usize,
        marks: RangeInclusive<u8>,
    },
    /// Both ends of `range` fit the picture's depth.
    Count {
        range: RangeInclusive<u16>,
        colours: Option<ColourTable>,
    },
    /// A range that no pixel of these frames can be in.
    CountNothing,
    Statistics,
    /// The track thread does the work.
    Tracks,
}

/// The Cb and Cr of grey, with room for a codec's errors and the cast of infrared light.
pub const NEUTRAL: RangeInclusive<u8> = 120..=136;
/// Tracking counts the foreground on about this many tiles along the longer side.
const FINE_TILES: u32 = 160;
/// The model is also shown what has only just changed, since a small object is confirmed late.
const EITHER: RangeInclusive<u8> = *FOREGROUND.start()..=*CHANGING.end();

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
        let video = Video { depth: shape.depth, colour: shape.colour, thermal: camera.thermal };
        let mut steps: Vec<Step> = (camera.rules.iter())
            .map(|rule| Step {
                mask: mask_of(camera.zone_of(rule)),
                grid,
                task: match rule.measure.request(video) {
                    Request::Foreground(settings) => Task::Motion {
                        background: index_of(&mut backgrounds, settings),
                        marks: FOREGROUND,
                    },
                    Request::Change(settings) => Task::Motion {
                        background: index_of(&mut backgrounds, settings),
                        marks: CHANGING,
                    },
                    Request::Count { luma, colour } => Task::Count {
                        range: luma,
                        colours: colour.map(|it| ColourTable::new(|cb, cr| it.contains(cb, cr))),
                    },
                    Request::CountNothing => Task::CountNothing,
                    Request::Statistics => Task::Statistics,
                    Request::Tracks => Task::Tracks,
                },
            })
            .collect();
        let tile = 4 * grid.size.width.max(grid.size.height).div_ceil(4 * FINE_TILES).min(32);
        let is_tracking = steps.iter().any(|step| matches!(step.task, Task::Tracks));
        let fine_grid = is_tracking.then_some(Grid { tile, ..grid });
        let follows_patches = camera.follows_patches();
        let wanted = [(follows_patches, FOREGROUND), (camera.needs_model(), EITHER)];
        for (grid, marks) in
            wanted.into_iter().filter(|it| it.0).filter_map(|it| Some((fine_grid?, it.1)))
        {
            let background = index_of(&mut backgrounds, BackgroundSettings::default());
            steps.push(Step {
                mask: mask_of(None),
                task: Task::Motion { background, marks },
                grid,
            });
        }
        let watched = if backgrounds.is_empty() { None } else { mask_of(None) };
        let unmasked = watched_pixels(None, &camera.masks, grid.size);
        let masks: Vec<_> = (zones.into_iter())
            .filter_map(|zone| match zone {
                Some(zone) => Some(zone.within(unmasked.as_ref(), grid.size)),
                None => unmasked.clone(),
            })
            .collect();
        let areas = steps[..camera.rules.len()]
            .iter()
            .map(|step| tile_areas(grid, step.mask.map(|mask| &masks[mask])))
            .collect();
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
            fine_grid,
            areas,
        });
        Self {
            shape,
            layout,
            masks,
            watched,
            backgrounds,
            steps,
            follows_patches,
            pictures: Pictures::default(),
        }
    }

    pub fn size(&self) -> Size {
        self.layout.grid.size
    }

    pub fn mask(&self, index: Option<usize>) -> Option<Plane<'_, u8>> {
        index.map(|index| self.masks[index].plane())
    }

    /// That of the frames which are kept for the model.
    pub fn full_format(&self) -> Planar {
        Planar { size: self.layout.full_size(), has_chroma: self.shape.colour }
    }

    /// The size of the coarse chroma that its backgrounds read, if they read any.
    pub fn coarse_chroma(&self) -> Option<Size> {
        (self.shape.colour && !self.backgrounds.is_empty()).then(|| chroma_size(self.size()))
    }

    /// Whether a rule reads chroma at the picture's size.
    pub fn reads_chroma(&self) -> bool {
        self.steps.iter().any(|step| matches!(step.task, Task::Count { colours: Some(_), .. }))
    }

    /// What is `learned` for each background of the `earlier` plan, moved to where this plan has
    /// the same one, so that a change of other settings does not blind the camera for a while.
    pub fn inherit<T>(
        &self,
        earlier: Option<(&Self, Vec<T>)>,
    ) -> impl Iterator<Item = (BackgroundSettings, Option<T>)> {
        let mut learned: Vec<(BackgroundSettings, T)> = match earlier {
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

fn tile_areas(grid: Grid, mask: Option<&Image<u8>>) -> Vec<u32> {
    let mut areas: Vec<u32> =
        (0..grid.tiles()).map(|tile| grid.rect(tile).size().area() as u32).collect();
    if let Some(mask) = mask {
        count_tiles(mask.plane(), None, 1..=u8::MAX, grid.tile, &mut areas);
    }
    areas
}

/// Those with chroma and those without are kept apart. Only one stage takes the lock.
#[derive(Default)]
pub struct Pictures([Mutex<Pool<Picture>>; 2]);

impl Plan {
    /// The planes are at analysis size, without padding.
    pub fn picture(&self, luma: &[u8], chroma: Option<[&[u8]; 2]>) -> Arc<Picture> {
        let blank = || Picture {
            luma: self.blank_luma(),
            chroma: chroma.map(|planes| planes.map(|_| Image::new(self.size()))),
        };
        let fill = |picture: &mut Picture| {
            match &mut picture.luma {
                Luma::U8(image) => image.data.copy_from_slice(luma),
                Luma::U16(image) => cast_slice_mut(&mut image.data).copy_from_slice(luma),
            }
            for (image, plane) in
                picture.chroma.iter_mut().flatten().zip(chroma.into_iter().flatten())
            {
                image.data.copy_from_slice(plane);
            }
        };
        let mut pool = self.pictures.0[usize::from(chroma.is_some())].lock();
        let Ok(picture) = pool.fill(|_| true, || Ok::<_, Infallible>(blank()), fill);
        picture
    }

    pub fn blank_luma(&self) -> Luma {
        match self.shape.depth {
            Depth::U8 => Luma::U8(Image::new(self.size())),
            Depth::U16 => Luma::U16(Image::new(self.size())),
        }
    }
}
