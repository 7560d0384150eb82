//! A CUDA graph of one kernel, which an idle GPU starts about 2 µs sooner than a launch.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use bytemuck::bytes_of;
use cudarc::driver::sys;

use super::{Gpu, Job, Stream};
use crate::Error;

pub struct KernelGraph {
    gpu: Gpu,
    graph: sys::CUgraph,
    node: sys::CUgraphNode,
    /// Null until the first job has given the kernel its arguments.
    executable: sys::CUgraphExec,
}

// SAFETY: a graph is not tied to the thread that made it.
unsafe impl Send for KernelGraph {}

impl KernelGraph {
    pub fn new(gpu: &Gpu) -> Result<Self, Error> {
        let mut graph = null_mut();
        // SAFETY: writes one handle.
        gpu.call("create a graph", || unsafe { sys::cuGraphCreate(&mut graph, 0) })?;
        Ok(Self { gpu: gpu.clone(), graph, node: null_mut(), executable: null_mut() })
    }

    /// # Safety
    ///
    /// [The promise](super), for every address in `job`. All of a graph's jobs are of one type.
    pub unsafe fn run<J: Job>(&mut self, stream: &Stream, job: &J) -> Result<(), Error> {
        let Self { gpu, graph, node, executable } = self;
        let no_table = 0u64;
        let mut arguments = [bytes_of(&no_table), bytes_of(job)]
            .map(|bytes| bytes.as_ptr().cast_mut().cast::<c_void>());
        let launch = sys::CUDA_KERNEL_NODE_PARAMS {
            func: gpu.kernel(J::KERNEL)?,
            gridDimX: job.blocks().max(1),
            gridDimY: 1,
            gridDimZ: 1,
            blockDimX: J::THREADS,
            blockDimY: 1,
            blockDimZ: 1,
            sharedMemBytes: 0,
            kernelParams: arguments.as_mut_ptr(),
            extra: null_mut(),
        };
        // SAFETY: the caller's promise. The driver copies the arguments before it returns, and
        // new ones do not reach a launch that is already queued.
        unsafe {
            if node.is_null() {
                gpu.call("fill a graph", || {
                    sys::cuGraphAddKernelNode(node, *graph, null(), 0, &launch)
                })?;
            }
            if executable.is_null() {
                gpu.call("prepare a graph", || {
                    sys::cuGraphInstantiate_v2(executable, *graph, null_mut(), null_mut(), 0)
                })?;
            }
            gpu.call("launch a kernel", || {
                match sys::cuGraphExecKernelNodeSetParams(*executable, *node, &launch) {
                    sys::CUresult::CUDA_SUCCESS => {
                        sys::cuGraphLaunch(*executable, stream.raw().cast())
                    }
                    failure => failure,
                }
            })
        }
    }
}

impl Drop for KernelGraph {
    fn drop(&mut self) {
        // SAFETY: neither handle is used again, and the driver lets a queued launch finish.
        let _ = self.gpu.call("end a graph", || unsafe {
            if !self.executable.is_null() {
                sys::cuGraphExecDestroy(self.executable);
            }
            sys::cuGraphDestroy(self.graph)
        });
    }
}
