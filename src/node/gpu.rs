//! Notices a node that runs on the CPU although its machine should have a GPU.

use std::fs;
use std::path::Path;

use super::dispatcher::Dispatcher;
use crate::Error;
use crate::analyzer::engine::Gpu;

/// Jetson Linux of JetPack 5, the first whose driver runs the kernels.
const FIRST_RELEASE: u32 = 34;

/// Says why the node has fallen back to the CPU. Where a GPU is expected, that is a notice.
pub fn report_fallback(cause: &Error, out: &mut Dispatcher) {
    if is_expected(Path::new("/"), Gpu::has_driver()) {
        let detail = format!(
            "the GPU cannot be used, so the CPU does the analysis until a restart: {cause}"
        );
        out.notify(log::Level::Warn, None, "gpu_unavailable", detail);
    } else {
        log::info!("using the CPU: {cause}");
    }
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
