// Bilinear and nearest-neighbour resizing of bytes. A thread makes a few rows of one column.
#include "sampling.cuh"

// These mirror src/ops/cuda/interpolate.rs.
constexpr u32 THREADS = 128;
constexpr u32 ROWS = 4;

struct InterpolateJob {
    u64 source, target;
    u32 source_pitch, target_pitch;
    Sampling across, down;

    INLINE const u8* source_row(u32 y) const { return (const u8*)(source + (u64)y * source_pitch); }

    // Stores come after all loads, so that the loads are in flight together.
    INLINE void store(u32 x, u32 top, const u32 (&values)[ROWS]) const {
#pragma unroll
        for (u32 row = 0; row < ROWS; row++) {
            if (top + row < down.target_pixels) ((u8*)(target + (u64)(top + row) * target_pitch))[x] = values[row];
        }
    }
};

KERNEL __launch_bounds__(THREADS) resize_nearest(InterpolateJob job) {
    const u32 x = blockIdx.x * THREADS + threadIdx.x, top = blockIdx.y * ROWS;
    if (x >= job.across.target_pixels) return;
    u32 values[ROWS];
#pragma unroll
    for (u32 row = 0; row < ROWS; row++) {
        const u32 y = min(top + row, job.down.target_pixels - 1);
        values[row] = __ldg(job.source_row(job.down.nearest(y)) + job.across.nearest(x));
    }
    job.store(x, top, values);
}

KERNEL __launch_bounds__(THREADS) resize_bilinear(InterpolateJob job) {
    const u32 x = blockIdx.x * THREADS + threadIdx.x, top = blockIdx.y * ROWS;
    if (x >= job.across.target_pixels) return;
    const Between across = job.across.between(x);
    u32 values[ROWS];
#pragma unroll
    for (u32 row = 0; row < ROWS; row++) {
        const Between down = job.down.between(min(top + row, job.down.target_pixels - 1));
        values[row] = bilinear((const u8*)job.source, job.source_pitch, across, down);
    }
    job.store(x, top, values);
}
