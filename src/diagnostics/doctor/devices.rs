//! Whether this user may open the devices of the GPU, the decoder and the cameras.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

use super::finding::Finding;

/// Those of all JetPacks and of desktop cards. A machine has only some of them.
const ACCELERATORS: [&str; 10] = [
    "nvmap",
    "nvhost-ctrl",
    "nvhost-ctrl-gpu",
    "nvhost-nvdec",
    "nvhost-vic",
    "nvgpu/igpu0/ctrl",
    "v4l2-nvdec",
    "nvidiactl",
    "nvidia0",
    "nvidia-uvm",
];

pub fn examine(root: &Path, jetson: bool) -> Vec<Finding> {
    check_access(root, jetson, |path| access(path, Access::READ_OK | Access::WRITE_OK).is_ok())
}

fn check_access(root: &Path, jetson: bool, may_open: impl Fn(&Path) -> bool) -> Vec<Finding> {
    let dev = root.join("dev");
    let mut devices = ACCELERATORS.map(|name| dev.join(name)).to_vec();
    devices.retain(|device| device.exists());
    let mut findings = Vec::new();
    if jetson && devices.is_empty() {
        let remedy =
            "in a container, start it with `--runtime nvidia`; in a unit, drop PrivateDevices";
        findings.push(Finding::problem("devices", "/dev has none of the Jetson's devices", remedy));
    }
    if jetson {
        devices.extend(starting_with(&dev.join("dri"), "renderD"));
    }
    devices.extend(starting_with(&dev, "video"));

    let (open, closed): (Vec<_>, Vec<_>) = devices.into_iter().partition(|device| may_open(device));
    match (open.is_empty(), closed.is_empty() && findings.is_empty()) {
        (false, _) => findings.push(Finding::ok("devices", list(&open))),
        (true, true) => findings.push(Finding::note("devices", "no GPU or camera in /dev")),
        (true, false) => {}
    }
    let mut by_remedy = BTreeMap::<_, Vec<_>>::new();
    for device in closed {
        by_remedy.entry(remedy(root, &device)).or_default().push(device);
    }
    findings.extend(by_remedy.into_iter().map(|(remedy, devices)| {
        Finding::problem("devices", format!("this user may not open {}", list(&devices)), remedy)
    }));
    findings
}

fn remedy(root: &Path, device: &Path) -> String {
    let shared = fs::metadata(device).ok().filter(|file| file.mode() & 0o060 == 0o060);
    match shared.and_then(|file| group_name(root, file.gid())).filter(|group| group != "root") {
        Some(group) => format!("sudo usermod -aG {group} $USER, then log in again"),
        None => "give them the group video and the mode 0660, in a udev rule".into(),
    }
}

fn group_name(root: &Path, id: u32) -> Option<String> {
    let groups = fs::read_to_string(root.join("etc/group")).ok()?;
    let line = groups.lines().find(|line| line.split(':').nth(2) == Some(&id.to_string()))?;
    line.split(':').next().map(str::to_owned)
}

fn starting_with(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let mut paths: Vec<_> = (fs::read_dir(folder).into_iter().flatten().flatten())
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix))
        .map(|entry| entry.path())
        .collect();
    paths.sort();
    paths
}

fn list(paths: &[PathBuf]) -> String {
    paths.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    fn report(devices: &[(&str, u32)], jetson: bool, may_open: impl Fn(&Path) -> bool) -> String {
        let root = tempfile::tempdir().unwrap();
        let root = root.path();
        fs::create_dir_all(root.join("dev/dri")).unwrap();
        fs::create_dir(root.join("etc")).unwrap();
        let group = fs::metadata(root).unwrap().gid();
        fs::write(root.join("etc/group"), format!("other:x:{}:\nvideo:x:{group}:\n", group + 1))
            .unwrap();
        for (name, mode) in devices {
            let file = fs::File::create(root.join("dev").join(name)).unwrap();
            file.set_permissions(fs::Permissions::from_mode(*mode)).unwrap();
        }
        let lines: Vec<_> =
            check_access(root, jetson, may_open).iter().map(Finding::to_string).collect();
        let words = lines.join(" ").replace(root.to_str().unwrap(), "");
        words.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_closed_device_names_the_group_to_join() {
        let devices = [("nvmap", 0o660), ("dri/renderD128", 0o660), ("video0", 0o666)];
        assert_eq!(
            report(&devices, true, |path| path.ends_with("video0")),
            "ok devices /dev/video0 PROBLEM devices this user may not open /dev/nvmap, \
             /dev/dri/renderD128 remedy sudo usermod -aG video $USER, then log in again"
        );
    }

    #[test]
    fn a_device_that_no_group_may_open_needs_a_udev_rule() {
        assert!(report(&[("nvmap", 0o600)], true, |_| false).ends_with("in a udev rule"));
    }

    #[test]
    fn missing_devices_are_a_problem_on_a_jetson_only() {
        assert!(report(&[], true, |_| true).starts_with("PROBLEM devices /dev has none"));
        assert_eq!(report(&[], false, |_| true), "note devices no GPU or camera in /dev");
    }
}
