//! Whether this machine has an NVIDIA GPU, told without its driver's help.

use std::fs;
use std::path::Path;

use crate::diagnostics::doctor::board::Board;

const NVIDIA: &str = "0x10de";
/// How the PCI classes of display and 3D controllers begin.
const GRAPHICS: &str = "0x03";

/// What shows that there should be a GPU to use. JetPack 4 analyses on the CPU by design.
pub fn expected_gpu(root: &Path) -> Option<String> {
    if let Some(board) = Board::find(root) {
        return (board.jetpack() != Some(4)).then(|| board.to_string());
    }
    let devices = fs::read_dir(root.join("sys/bus/pci/devices")).into_iter().flatten().flatten();
    let mut cards = devices.filter(|device| {
        let read = |name| fs::read_to_string(device.path().join(name)).unwrap_or_default();
        read("vendor").trim() == NVIDIA && read("class").starts_with(GRAPHICS)
    });
    // A container may show the device files and no PCI bus.
    let files = ["dev/nvidiactl", "dev/nvidia0", "dev/nvhost-ctrl-gpu", "dev/nvgpu"];
    let file = || files.iter().find(|file| root.join(file).exists()).map(|it| format!("/{it}"));
    cards.next().map(|card| format!("PCI device {}", card.file_name().display())).or_else(file)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expects_gpu(files: &[(&str, &str)]) -> bool {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in files {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        expected_gpu(root.path()).is_some()
    }

    #[test]
    fn every_jetson_but_one_with_jetpack_4_must_have_a_gpu() {
        for (major, expected) in [(32, false), (35, true), (36, true), (45, true)] {
            let release = format!("# R{major} (release), REVISION: 4.3, GCID: 1\n");
            let files = [("etc/nv_tegra_release", &*release), ("dev/nvhost-ctrl-gpu", "")];
            assert_eq!(expects_gpu(&files), expected, "L4T {major}");
        }
        assert!(expects_gpu(&[("proc/device-tree/compatible", "nvidia,tegra234\0")]));
    }

    #[test]
    fn a_card_counts_without_its_driver_and_other_devices_do_not() {
        let with = |vendor, class| {
            let (a, b) = ("sys/bus/pci/devices/1/vendor", "sys/bus/pci/devices/1/class");
            expects_gpu(&[(a, vendor), (b, class)])
        };
        assert!(with("0x10de\n", "0x030200\n"));
        assert!(!with("0x10de\n", "0x060400\n") && !with("0x8086\n", "0x030000\n"));
        assert!(expects_gpu(&[("dev/nvidiactl", "")]) && !expects_gpu(&[]));
    }
}
