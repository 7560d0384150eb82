//! Turns a picture into the numbers that the health rules compare. See `docs/architecture.md`.

pub mod diagnosis;
mod filter;
mod memory;
mod reference;
mod shake;
mod stored;
#[cfg(test)]
mod tests;
mod view;

use std::time::Duration;

use self::filter::THUMBNAIL;
use self::memory::Memory;
use self::stored::Stored;
use self::view::Lens;
use super::outcome::Layout;
use crate::model::geometry::{Orientation, Size};
use crate::model::health::{HealthMeasurement, ReferenceView};
use crate::model::picture::{Depth, Luma};
use crate::model::plane::Image;
use crate::model::time::MediaTime;
use crate::model::zone::{Zone, watched_pixels};
use crate::ops::cpu::AreaResizer;
use crate::ops::pixel::Whole;

/// The media time between two inspections.
pub const INTERVAL: Duration = Duration::from_secs(1);

/// Looks at one camera, for as long as that lives.
pub struct Inspector {
    /// What the journal had, until the camera's name is known for a warning.
    unread: Option<ReferenceView>,
    stored: Option<Stored>,
    accept: bool,
    resizer: AreaResizer,
    setup: Option<Setup>,
}

/// All that depends on a layout.
struct Setup {
    size: Size,
    masks: Vec<Zone>,
    lens: Lens,
    memory: Memory,
}

impl Inspector {
    pub fn new(stored: Option<ReferenceView>) -> Self {
        let resizer = AreaResizer::default();
        Self { unread: stored, stored: None, accept: false, resizer, setup: None }
    }

    pub fn begin(&mut self, layout: &Layout) {
        let (camera, size, depth) = (&layout.camera, layout.grid.size, layout.depth);
        match self.unread.take().as_ref().map(Stored::decode) {
            Some(Ok(stored)) => self.stored = Some(stored),
            Some(Err(refusal)) => log::warn!(
                "camera {}: the stored reference view is not used, since {refusal}; \
                 the present view takes its place",
                camera.name
            ),
            None => {}
        }
        if self.setup.as_ref().is_some_and(|setup| {
            (setup.size, setup.lens.depth, &setup.masks) == (size, depth, &camera.masks)
        }) {
            return;
        }
        let lens = Lens::new(depth, hidden(&camera.masks, size));
        // A small picture has less detail to give, and must not count as blurred for that.
        let coarser = Size::new(size.width.min(THUMBNAIL.width), size.height.min(THUMBNAIL.height));
        let memory = match self.stored.as_ref().filter(|stored| stored.depth == depth) {
            Some(stored) => Memory::restored(stored.thumbnails.iter().map(|thumbnail| {
                let small = resized(&mut self.resizer, thumbnail, coarser);
                lens.view(resized(&mut self.resizer, &small, THUMBNAIL))
            })),
            None => Memory::default(),
        };
        self.setup = Some(Setup { size, masks: camera.masks.clone(), lens, memory });
    }

    /// The next picture becomes the reference, whatever it shows.
    pub fn accept_view(&mut self) {
        self.accept = true;
    }

    /// Measures a picture of the layout that `begin` was last given.
    pub fn inspect(&mut self, luma: &Luma, pts: MediaTime) -> HealthMeasurement {
        let Setup { size, lens, memory, .. } =
            self.setup.as_mut().expect("a run begins before its first picture");
        if lens.watched_cells() == 0 {
            return HealthMeasurement { detail: 1.0, ..HealthMeasurement::default() };
        }
        let (depth, thumbnail) = match luma {
            Luma::U8(image) => (Depth::U8, resized(&mut self.resizer, image, THUMBNAIL)),
            Luma::U16(image) => (Depth::U16, resized(&mut self.resizer, image, THUMBNAIL)),
        };
        let accept = std::mem::take(&mut self.accept);
        let (mut measurement, is_reference) =
            memory.measure(lens, lens.view(thumbnail), *size, pts, accept);
        if is_reference {
            let thumbnails = memory.references().map(|view| view.thumbnail.clone()).collect();
            let stored = self.stored.insert(Stored { depth, thumbnails });
            measurement.new_reference = Some(stored.encode());
        }
        measurement
    }
}

fn resized<T: Whole>(resizer: &mut AreaResizer, image: &Image<T>, size: Size) -> Image<u16> {
    let mut target = Image::new(size);
    resizer.resize(image.plane().into(), None, Orientation::Upright, target.plane_mut());
    target
}

/// Not 0 for each pixel of the thumbnail that a masked pixel of the picture has a part in.
fn hidden(masks: &[Zone], size: Size) -> Image<f32> {
    let Some(watched) = watched_pixels(None, masks, size) else { return Image::new(THUMBNAIL) };
    let data = watched.data.iter().map(|&pixel| if pixel == 0 { u16::MAX } else { 0 }).collect();
    filter::scaled(&resized(&mut AreaResizer::default(), &Image { data, size }, THUMBNAIL), 1.0)
}
