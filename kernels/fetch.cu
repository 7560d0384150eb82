// Brings a batch's job tables from mapped host memory. A copy would queue behind the next
// batch's frames, and hold this batch's kernels up until those had arrived.
#include "common.cuh"

KERNEL fetch_tables(u64* to, const u64* from, u32 words) {
    const u32 at = blockIdx.x * blockDim.x + threadIdx.x;
    if (at < words) to[at] = from[at];
}
