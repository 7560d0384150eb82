//! How much memory this process can have.

use std::fs;
use std::path::Path;

use rustix::process::{Resource, getrlimit};

const STACK_BYTES: u64 = 2 << 20;

/// The most that this process can have: the machine's memory and swap, or a limit set for it.
/// Limits on its addresses also count the stacks of the `cameras`' threads, however little is used.
pub fn available(cameras: u64) -> u64 {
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
