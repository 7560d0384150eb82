// Where target pixels lie in a source, and the bilinear value there. Mirrors `Sampling` in src/ops/scaling.rs.
#pragma once
#include "common.cuh"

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

INLINE u32 blend(const u8* row, Between at) {
    return __ldg(row + at.first) * (ONE - at.fraction) + __ldg(row + at.second) * at.fraction;
}

INLINE u32 bilinear(const u8* plane, u32 pitch, Between across, Between down) {
    const u32 upper = blend(plane + (u64)down.first * pitch, across), lower = blend(plane + (u64)down.second * pitch, across);
    return (upper * (ONE - down.fraction) + lower * down.fraction + ONE * ONE / 2) >> (2 * FRACTION_BITS);
}
