//! Notices a node that runs on the CPU although its machine should have a GPU.

use std::fs;
use std::path::Path;

use crate::analyzer::engine::Gpu;

/// Jetson Linux of JetPack 5, the first whose driver runs the kernels.
const FIRST_RELEASE: u32 = 34;

/// For a node that has fallen back to the CPU: what to tell its owner, if anything.
pub fn missing() -> Option<String> {
    let cause = Gpu::open().err().map_or("it did not start".to_owned(), |error| error.to_string());
    is_expected(Path::new("/"), Gpu::has_driver()).then(|| {
        format!("the GPU cannot be used, so the CPU does the analysis until a restart: {cause}")
    })
}

fn is_expected(root: &Path, has_driver: bool) -> bool {
    let text = fs::read_to_string(root.join("etc/nv_tegra_release")).unwrap_or_default();
    let release = text.strip_prefix("# R").and_then(|it| it.split(' ').next()?.parse::<u32>().ok());
    release.map_or(has_driver, |release| release >= FIRST_RELEASE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gpu_is_expected_from_jetpack_5_on_and_wherever_else_there_is_a_driver() {
        let root = tempfile::tempdir().unwrap();
        assert!(is_expected(root.path(), true) && !is_expected(root.path(), false));
        fs::create_dir(root.path().join("etc")).unwrap();
        for (release, has_driver, expected) in [("# R32 (", true, false), ("# R36 (", false, true)]
        {
            fs::write(root.path().join("etc/nv_tegra_release"), release).unwrap();
            assert_eq!(is_expected(root.path(), has_driver), expected);
        }
    }
}
