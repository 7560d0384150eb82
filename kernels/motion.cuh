// The background model's memory and the arithmetic of one cell. It mirrors src/ops/motion/, where
// each name is explained.
#pragma once
#include "common.cuh"

constexpr u32 SIDE = 8, CELLS = SIDE * SIDE, PIXELS = 2 * SIDE;
constexpr i32 FRACTION = 12, RATE_ONE = 1 << FRACTION, GAIN_ONE = 1024, LEVEL = 64;
constexpr i32 LARGEST = (1 << 18) - 1;
constexpr i32 WARM_UP = 1000, OLD = 60000;

struct Rates {
    i32 parity, elapsed, tick, absorb;
    i32 update, mean, mean_beside_object, deviation, deviation_under_object, recent;
    i32 floor, spread;
};

struct alignas(16) GlobalStatistics {
    i32 gain, haste, level, noise, shake, age, unsettled, restarting, scattered;
    i32 recent_gain, recent_tilt, recent_regions;
};

struct alignas(16) Block {
    u8 foreground[SIDE];
    i32 reach[2], age, occupied, contrast, unrest;
};

struct alignas(16) Row {
    i32 cell[SIDE];
};

struct Cells {
    Row mean[SIDE], broad_deviation[SIDE], fine_deviation[SIDE];
};

struct SceneReport {
    u32 changed, restarting;
};

// The state is a `GlobalStatistics`, then every `Block`, then their `Cells`.
struct MotionJob {
    u64 picture, watched, state, foreground, scene;
    u32 width, height, pitch;
    Kind kind;
    Rates rates;

    INLINE u32 columns() const { return (width + PIXELS - 1) / PIXELS; }
    INLINE u32 rows() const { return (height + PIXELS - 1) / PIXELS; }
    INLINE GlobalStatistics* global() const { return (GlobalStatistics*)state; }
    INLINE Block* blocks() const { return (Block*)(state + 256); }
    INLINE Cells* cells() const { return (Cells*)(blocks() + columns() * rows()); }
};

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
