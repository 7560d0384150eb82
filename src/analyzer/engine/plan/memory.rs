//! How much memory a camera's plan takes, so that one that cannot fit is refused, and aborts nothing.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use rustix::process::{Resource, getrlimit};

use crate::model::camera::CameraSettings;
use crate::model::geometry::{Grid, Size};
use crate::model::rule::Measure;

/// For a pixel: the picture, its copies for the checks and the outputs, and its colour.
const PICTURE_BYTES: u64 = 6;
/// For a pixel: what a background has learned of it, and whether it moves.
const BACKGROUND_BYTES: u64 = 5;
/// For a tile of a rule: its area, and its counts on their way to the outputs.
const TILE_BYTES: u64 = 24;
const STACK_BYTES: u64 = 2 << 20;

/// About what the analysis of a camera takes, if its frames have this `source` size.
pub fn needed(camera: &CameraSettings, source: Size) -> u64 {
    let grid = Grid { size: camera.size.of(source), tile: camera.tile };
    let zones: HashSet<_> = camera.rules.iter().filter_map(|rule| rule.zone.as_ref()).collect();
    let masks = zones.len() as u64 + 2 * u64::from(!camera.masks.is_empty());
    let mut backgrounds = Vec::new();
    for rule in &camera.rules {
        if matches!(rule.measure, Measure::Motion(_)) && !backgrounds.contains(&&rule.measure) {
            backgrounds.push(&rule.measure);
        }
    }
    let per_pixel = PICTURE_BYTES + masks + BACKGROUND_BYTES * backgrounds.len() as u64;
    grid.size.area() as u64 * per_pixel + (grid.tiles() * camera.rules.len()) as u64 * TILE_BYTES
}

/// The most that this process can have: the machine's memory and swap, or a limit set for it.
/// Limits on its addresses also count the stacks of the `cameras`' threads, however little is used.
fn available(cameras: u64) -> u64 {
    let system = rustix::system::sysinfo();
    let machine = (system.totalram + system.totalswap) * u64::from(system.mem_unit);
    let limit = |resource| getrlimit(resource).current;
    // Each has a thread of ours, and at least one of GStreamer's.
    let stacks = cameras * (STACK_BYTES + limit(Resource::Stack).unwrap_or(STACK_BYTES));
    let limits = [Resource::As, Resource::Data].map(|it| Some(limit(it)?.saturating_sub(stacks)));
    limits.into_iter().chain([cgroup_limit(Path::new("/"))]).flatten().fold(machine, u64::min)
}

/// The lowest limit of this process's control group and of those above it, in either version.
fn cgroup_limit(root: &Path) -> Option<u64> {
    let groups = fs::read_to_string(root.join("proc/self/cgroup")).ok()?;
    let limits = groups.lines().filter_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        let (mount, file) = match controllers {
            "" => ("sys/fs/cgroup", "memory.max"),
            "memory" => ("sys/fs/cgroup/memory", "memory.limit_in_bytes"),
            _ => return None,
        };
        let limit = |group| fs::read_to_string(root.join(mount).join(group).join(file)).ok();
        Path::new(group).ancestors().filter_map(|group| limit(group)?.trim().parse().ok()).min()
    });
    limits.min()
}

#[derive(Debug, thiserror::Error)]
#[error(
    "the analysis needs about {} MB of memory, and {} MB are left for it; lower `size`, raise \
     `tile`, or use fewer cameras, zones or motion sensitivities",
    needed / 1_000_000,
    available / 1_000_000
)]
pub struct TooLarge {
    needed: u64,
    available: u64,
}

/// Whether `cameras` that together have this need can run.
pub fn check(needed: u64, cameras: usize) -> Result<(), TooLarge> {
    let available = available(cameras as u64);
    if needed > available { Err(TooLarge { needed, available }) } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_limit_of_a_control_group_and_its_parents_counts() {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in [
            ("proc/self/cgroup", "3:cpu:/other\n0::/a/b\n"),
            ("sys/fs/cgroup/a/b/memory.max", "max\n"),
            ("sys/fs/cgroup/a/memory.max", "500\n"),
            ("sys/fs/cgroup/memory.max", "900\n"),
        ] {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        assert_eq!(cgroup_limit(root.path()), Some(500));
    }
}
