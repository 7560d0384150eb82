// Bilinear and nearest-neighbour resizing of bytes. A thread makes a few rows of one column.
#include "common.cuh"

// These mirror src/ops/cuda/interpolate.rs, and `Sampling` in src/ops/scaling.rs.
constexpr u32 THREADS = 128;
constexpr u32 ROWS = 4;
constexpr u32 FRACTION_BITS = 11;
constexpr u32 ONE = 1 << FRACTION_BITS;

struct Between {
    u32 first, second, fraction;
};

struct Sampling {
    u64 half_step;
    u32 source_pixels, target_pixels;

    INLINE u32 nearest(u32 index) const { return (2 * index + 1) * half_step >> 32; }

    INLINE Between between(u32 index) const {
        const u32 centre = ((2 * index + 1) * half_step + (1 << (31 - FRACTION_BITS))) >> (32 - FRACTION_BITS);
        const u32 position = max(centre, ONE / 2) - ONE / 2, first = position >> FRACTION_BITS;
        return {first, min(first + 1, source_pixels - 1), position % ONE};
    }
};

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

INLINE u32 blend(const u8* row, Between at) {
    return __ldg(row + at.first) * (ONE - at.fraction) + __ldg(row + at.second) * at.fraction;
}

KERNEL __launch_bounds__(THREADS) resize_bilinear(InterpolateJob job) {
    const u32 x = blockIdx.x * THREADS + threadIdx.x, top = blockIdx.y * ROWS;
    if (x >= job.across.target_pixels) return;
    const Between across = job.across.between(x);
    u32 values[ROWS];
#pragma unroll
    for (u32 row = 0; row < ROWS; row++) {
        const Between down = job.down.between(min(top + row, job.down.target_pixels - 1));
        const u32 upper = blend(job.source_row(down.first), across), lower = blend(job.source_row(down.second), across);
        values[row] = (upper * (ONE - down.fraction) + lower * down.fraction + ONE * ONE / 2) >> (2 * FRACTION_BITS);
    }
    job.store(x, top, values);
}
