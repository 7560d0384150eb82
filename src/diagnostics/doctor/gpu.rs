//! Whether there is a driver, and whether it loads the kernels.

use super::board::Board;
use super::finding::Finding;
use crate::ops::cuda::Gpu;

/// The first JetPack whose driver runs the kernels.
const FIRST_JETPACK: u32 = 5;

pub fn examine(board: Option<&Board>) -> (Vec<Finding>, Option<Gpu>) {
    // A private context compiles nothing yet, which tells a driver's failure from a kernel's.
    let driver = match Gpu::open_private() {
        Ok(gpu) => {
            let (major, minor) = (gpu.driver_version() / 1000, gpu.driver_version() % 1000 / 10);
            let memory = if gpu.is_integrated() { "shares the host's" } else { "has its own" };
            Finding::ok(
                "driver",
                format!("CUDA {major}.{minor} on {}, which {memory} memory", gpu.name()),
            )
        }
        Err(error) => return (vec![without_gpu(board, &error.to_string())], None),
    };
    match Gpu::open() {
        Ok(gpu) => (vec![driver, Finding::ok("kernels", "all of them load")], Some(gpu)),
        Err(error) => {
            let remedy = "free some memory; if that does not help, report it with this output";
            (vec![driver, Finding::problem("kernels", error.to_string(), remedy)], None)
        }
    }
}

fn without_gpu(board: Option<&Board>, reason: &str) -> Finding {
    let text = format!("{reason}; the CPU does the analysis");
    match board {
        Some(board) if board.jetpack().is_none_or(|jetpack| jetpack >= FIRST_JETPACK) => {
            let remedy = "install nvidia-l4t-cuda, and see that this user may open the devices";
            Finding::problem("driver", text, remedy)
        }
        _ => Finding::note("driver", text),
    }
}
