//! Which Jetson and which JetPack this is, if any.

use std::fmt;
use std::fs;
use std::path::Path;

#[derive(Debug, PartialEq)]
pub struct Board {
    model: Option<String>,
    /// Of Jetson Linux (L4T).
    release: Option<Release>,
}

#[derive(Debug, PartialEq)]
struct Release {
    major: u32,
    revision: String,
}

impl Board {
    /// `root` is the root of the file system. A container may show only one of the two files.
    pub fn find(root: &Path) -> Option<Self> {
        let read = |path: &str| fs::read_to_string(root.join(path)).unwrap_or_default();
        let release = Release::parse(&read("etc/nv_tegra_release"));
        if release.is_none() && !read("proc/device-tree/compatible").contains("nvidia,tegra") {
            return None;
        }
        let model = read("proc/device-tree/model").trim_end_matches(['\0', '\n']).to_owned();
        Some(Self { model: Some(model).filter(|model| !model.is_empty()), release })
    }

    pub fn jetpack(&self) -> Option<u32> {
        match self.release.as_ref()?.major {
            31 | 32 => Some(4),
            34 | 35 => Some(5),
            36 => Some(6),
            38 | 39 => Some(7),
            _ => None,
        }
    }
}

impl Release {
    /// From a line such as `# R36 (release), REVISION: 4.3, GCID: ...`.
    fn parse(text: &str) -> Option<Self> {
        let major = text.strip_prefix("# R")?.split(' ').next()?.parse().ok()?;
        let revision = text.split_once("REVISION: ")?.1.split(',').next()?.trim().to_owned();
        Some(Self { major, revision })
    }
}

impl fmt::Display for Board {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.model.as_deref().unwrap_or("a Jetson"))?;
        match self.jetpack() {
            Some(jetpack) => write!(f, ", JetPack {jetpack}")?,
            None => f.write_str(", JetPack unknown")?,
        }
        match &self.release {
            Some(Release { major, revision }) => write!(f, " (L4T {major}.{revision})"),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn described(files: &[(&str, &str)]) -> Option<String> {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in files {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        Board::find(root.path()).map(|board| board.to_string())
    }

    #[test]
    fn a_board_is_named_with_its_jetpack() {
        for (major, jetpack) in
            [(32, "4"), (35, "5"), (36, "6"), (38, "7"), (39, "7"), (45, "unknown")]
        {
            let release = format!("# R{major} (release), REVISION: 4.3, GCID: 1, BOARD: generic\n");
            let files = [("etc/nv_tegra_release", &*release), ("proc/device-tree/model", "Orin\0")];
            assert_eq!(
                described(&files),
                Some(format!("Orin, JetPack {jetpack} (L4T {major}.4.3)"))
            );
        }
    }

    #[test]
    fn the_device_tree_alone_tells_a_jetson_from_other_boards() {
        let tree = |text| described(&[("proc/device-tree/compatible", text)]);
        assert_eq!(tree("nvidia,p3767\0nvidia,tegra234\0").unwrap(), "a Jetson, JetPack unknown");
        assert_eq!(tree("raspberrypi,5-model-b\0brcm,bcm2712\0"), None);
        assert_eq!(described(&[]), None);
    }
}
