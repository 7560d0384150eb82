// The background model's memory and the arithmetic of one cell. It mirrors src/ops/motion/, where
// each name is explained.
#pragma once
#include "common.cuh"

constexpr u32 SIDE = 8, CELLS = SIDE * SIDE, PIXELS = 2 * SIDE;
constexpr i32 FRACTION = 12, RATE_ONE = 1 << FRACTION, GAIN_ONE = 1024, LEVEL = 64;
constexpr i32 LARGEST = (1 << 18) - 1;
constexpr i32 WARM_UP = 1000, OLD = 60000, STILL = 400;

enum Look : u8 { RELIT, SHADED, UNKNOWN, DARK, BODY };
// Those of `Verdict` in src/model/motion.rs.
enum Verdict : u8 { BACKGROUND, LIGHT, SHADOW, GHOST, CLUTTER, BRIEF, OBJECT, TRAVELLING };

struct Rates {
    i32 parity, elapsed, tick, absorb;
    i32 update, mean, mean_beside_object, deviation, deviation_under_object, recent, lasting;
    i32 floor, spread, padding;
};

struct alignas(16) GlobalStatistics {
    i32 gain, haste, level, noise, shake, grain, tint[2], colour_noise, colourful;
    i32 age, unsettled, restarting, restarted, upset;
    i32 recent_gain, recent_tilt, recent_parts, clutter, frames;

    INLINE bool is_new() const { return age < WARM_UP && !restarting; }
};

// A set of a block's cells, a byte for each row.
union Set {
    u64 all;
    u8 row[SIDE];
};

struct alignas(16) Block {
    Set foreground, changing, unlike;
    i32 reach[2], age, occupied, contrast, unrest, still, lost;
    u16 solid, opacity;
    Look look;
    Verdict verdict;
    bool is_learned, has_arrived;
};

struct alignas(16) Row {
    i32 cell[SIDE];
};

struct alignas(16) Samples {
    i32 sample[4];
};

struct Cells {
    Row mean[SIDE], broad_deviation[SIDE], fine_deviation[SIDE], earlier[SIDE];
    Samples chroma[2][4], chroma_deviation[4];
};

struct SceneReport {
    u32 changed;
    u16 restarting, learning;
};

// What motion_regions.cu keeps for each block.
constexpr u32 NODE_BYTES = 208;
static_assert(sizeof(GlobalStatistics) <= 256 && sizeof(Block) == 64, "see src/ops/motion/cuda.rs");

// The state is a `GlobalStatistics`, then every `Block`, then their nodes, then their `Cells`.
struct MotionJob {
    u64 picture, chroma[2], watched, state, marks, scene, reports;
    u32 width, height, pitch;
    Kind kind;
    Rates rates;

    INLINE u32 columns() const { return (width + PIXELS - 1) / PIXELS; }
    INLINE u32 rows() const { return (height + PIXELS - 1) / PIXELS; }
    INLINE GlobalStatistics* global() const { return (GlobalStatistics*)state; }
    INLINE Block* blocks() const { return (Block*)(state + 256); }
    INLINE u8* nodes() const { return (u8*)(blocks() + columns() * rows()); }
    INLINE Cells* cells() const { return (Cells*)(nodes() + (u64)NODE_BYTES * columns() * rows()); }
    INLINE u32 block_of(u32 column, u32 row) const { return row / SIDE * columns() + column / SIDE; }

    // Cb or Cr over a cell, or 0 without colour.
    INLINE i32 colour(u32 plane, u32 column, u32 row) const {
        const u64 across = (width + 3) / 4, x = min(column / 2, (u32)across - 1), y = min(row / 2, (height + 3) / 4 - 1);
        return chroma[0] ? (__ldg((const u8*)chroma[plane] + y * across + x) - 128) * LEVEL : 0;
    }

    // Calls `take(x, y)` for the pixels of a cell. The picture's last row and column repeat.
    template <class Take> INLINE void each_pixel(u32 column, u32 row, Take take) const {
#pragma unroll
        for (u32 corner = 0; corner < 4; corner++) take((u64)min(2 * column + corner % 2, width - 1), (u64)min(2 * row + corner / 2, height - 1));
    }

    template <class T> INLINE i32 value(u32 column, u32 row) const {
        u32 sum = 0;
        each_pixel(column, row, [&](u64 x, u64 y) { sum += __ldg((const T*)(picture + y * pitch) + x); });
        return sizeof(T) == 2 ? sum : sum << 4;
    }

    INLINE bool is_watched(u32 column, u32 row) const {
        bool all = true;
        if (watched) each_pixel(column, row, [&](u64 x, u64 y) { all &= __ldg((const u8*)watched + y * width + x) != 0; });
        return all;
    }

    // Marks the two lines of pixels under a block's row of cells, which starts at `left` and `top`.
    INLINE void paint(u32 left, u32 top, u32 objects, u32 changing) const {
        const auto mark = [=](u32 x) { return (objects >> x & 1) ^ 3 * (changing >> x & 1); };
        const auto word = [=](u32 x) { return mark(x) * 0x101u | mark(x + 1) * 0x1010000u; };
        const u32 length = min(width - left, PIXELS);
        for (u64 y = top; y < min(top + 2, height); y++) {
            const u64 address = marks + y * width + left;
            if (length == PIXELS && address % 16 == 0) {
                *(uint4*)address = make_uint4(word(0), word(2), word(4), word(6));
            } else {
                for (u32 at = 0; at < length; at++) ((u8*)address)[at] = mark(at / 2);
            }
        }
    }
};

// With `?:`, NVRTC 11.3 reads a job's picture from `only` even when there is a table.
INLINE MotionJob job_of(const MotionJob* table, MotionJob job) {
    if (table) job = table[blockIdx.y];
    return job;
}

template <class T> constexpr bool IS_COUNTS = sizeof(T) == 2;

INLINE i32 clamp(i32 value, i32 low, i32 high) { return min(max(value, low), high); }

template <class T> INLINE i32 value_of(u32 sum) { return IS_COUNTS<T> ? sum : sum << 4; }

template <class T> INLINE i32 relit(i32 mean, i32 gain) {
    return clamp(mean + (IS_COUNTS<T> ? gain : mean * gain >> 10), 0, value_of<T>(4 * (T)~0u));
}

template <class T> INLINE i32 excess_of(i32 value, i32 mean, i32 expected) {
    return value - (IS_COUNTS<T> ? expected : clamp(value, min(mean, expected), max(mean, expected)));
}

struct Limits {
    i32 floor, broad, fine, stark;
};

struct Tolerance {
    i32 base, slope, broad, fine, unrest, level;

    static INLINE Tolerance of(i32 floor, i32 spread, i32 level, i32 slack, i32 unrest) {
        return {(5 * level * floor >> 6) + slack, 164 * floor >> 6, 7 * spread >> 1, 4 * spread, unrest * spread >> 6, level};
    }

    template <class T> INLINE Limits limits(i32 expected, i32 broad_deviation, i32 fine_deviation) const {
        const i32 brightness = IS_COUNTS<T> ? 64 * level : expected;
        const i32 floor = base + (brightness * slope >> 12);
        return {floor, floor + (broad_deviation * broad >> 6), floor + (fine_deviation * fine >> 6) + unrest,
                max(floor, brightness >> 2)};
    }
};

// The sum over each group of `LANES` lanes, for all of them. The whole warp must call it.
template <u32 LANES> INLINE i32 sum_lanes(i32 value) {
#pragma unroll
    for (u32 step = 1; step < LANES; step *= 2) value += __shfl_xor_sync(ALL_LANES, value, step);
    return value;
}
