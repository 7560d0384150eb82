// Classifies and learns every cell of a background in one pass, after motion_global.cu. It mirrors
// src/ops/motion/reference.rs. Eight lanes share a block, one row of cells each.
#include "motion.cuh"

constexpr u32 THREADS = 128;
constexpr i32 REACH = 5, SEED = 8, SEED_BESIDE_OBJECT = 5, EXTENSION = 6;

#define EACH_CELL _Pragma("unroll") for (u32 x = 0; x < SIDE; x++)

// What the lanes of the rows above and below hold. A block's outer rows repeat.
template <class T> INLINE T above(T value) { return __shfl_up_sync(ALL_LANES, value, 1, SIDE); }
template <class T> INLINE T below(T value) { return __shfl_down_sync(ALL_LANES, value, 1, SIDE); }

INLINE i32 sum_block(const Row& row) {
    i32 sum = 0;
    EACH_CELL sum += row.cell[x];
    return sum_lanes<SIDE>(sum);
}

// The sum of the distances of a block's values from their mean.
INLINE i32 scatter(const Row& row, i32 sum) {
    Row distances;
    EACH_CELL distances.cell[x] = abs(row.cell[x] - (sum >> 6));
    return sum_block(distances);
}

// Counts the members among the 3x3 cells around each cell, one binary digit to a word. Each byte
// of `sets` is this lane's row of another set.
struct Neighbours {
    u32 one, two, other_two, four;

    static INLINE u32 carry(u32 a, u32 b, u32 c) { return (a & b) | (c & (a ^ b)); }

    static INLINE Neighbours of(u32 sets) {
        constexpr u32 first = 0x01010101u, last = first << 7;
        const u32 up = above(sets), down = below(sets);
        const u32 ones = up ^ sets ^ down, twos = carry(up, sets, down);
        const auto left = [=](u32 set) { return (set << 1 & ~first) | (set & first); };
        const auto right = [=](u32 set) { return (set >> 1 & ~last) | (set & last); };
        return {left(ones) ^ ones ^ right(ones), carry(left(ones), ones, right(ones)),
                left(twos) ^ twos ^ right(twos), carry(left(twos), twos, right(twos))};
    }

    INLINE u32 at_least_one() const { return one | two | other_two | four; }
    INLINE u32 at_least_four() const { return four | (two & other_two); }
    INLINE u32 at_least_five() const { return (four & (one | two | other_two)) | (one & two & other_two); }
};

// The pixels under a lane's row of cells.
struct Strip {
    u32 left, top;
    // Those of its columns that lie in the picture.
    u32 width;

    // Calls `take(x, pixel)` for the four pixels of each cell. The picture's last row and column repeat.
    template <class T, class Take> INLINE void read(u64 plane, u64 pitch, u32 height, Take take) const {
#pragma unroll
        for (u32 line = 0; line < 2; line++) {
            const T* pixels = (const T*)(plane + min(top + line, height - 1) * pitch) + left;
            if (width == PIXELS) {
                constexpr u32 each = 16 / sizeof(T);
#pragma unroll
                for (u32 start = 0; start < PIXELS; start += each) {
                    const Packed<4> packed = load<T, 4>((u64)(pixels + start), each);
#pragma unroll
                    for (u32 at = 0; at < each; at++) take((start + at) / 2, packed.bits<T>(at));
                }
            } else {
#pragma unroll
                for (u32 at = 0; at < PIXELS; at++) take(at / 2, __ldg(pixels + min(at, width - 1)));
            }
        }
    }

    template <class T> INLINE Row values(const MotionJob& job) const {
        Row row = {};
        read<T>(job.picture, job.pitch, job.height, [&](u32 x, u32 pixel) { row.cell[x] += pixel; });
        EACH_CELL row.cell[x] = value_of<T>(row.cell[x]);
        return row;
    }

    INLINE u32 watched(const MotionJob& job) const {
        u32 set = top < job.height ? (1 << (width + 1) / 2) - 1 : 0;
        if (job.watched) read<u8>(job.watched, job.width, job.height, [&](u32 x, u32 on) { set &= ~((u32)!on << x); });
        return set;
    }

    INLINE void paint(const MotionJob& job, u32 set) const {
        const auto word = [=](u32 x) { return (set >> x & 1) * 0xffffu | (set >> x & 2) * 0x7fff8000u; };
        for (u64 y = top; y < min(top + 2, job.height); y++) {
            const u64 address = job.foreground + y * job.width + left;
            if (width == PIXELS && address % 16 == 0) {
                *(uint4*)address = make_uint4(word(0), word(2), word(4), word(6));
            } else {
                for (u32 at = 0; at < width; at++) ((u8*)address)[at] = set >> at / 2 & 1 ? 255 : 0;
            }
        }
    }
};

struct Update {
    u32 covered;
    i32 gain, mean_rate, deviation_rate;
    bool warming, guarded;

    INLINE i32 mean(i32 learned, i32 value, i32 lit, u32 x) const {
        return learned + (lit - (learned >> FRACTION)) * gain + (covered >> x & 1 ? 0 : (value - lit) * mean_rate);
    }

    INLINE i32 deviation(i32 learned, i32 error, i32 limit, i32 floor) const {
        const i32 present = learned >> FRACTION, cap = guarded ? max(present, floor) : limit + (limit >> 1);
        return learned + (min(error, warming ? LARGEST : min(cap, LARGEST)) - present) * deviation_rate;
    }
};

// The sets are this lane's rows, and the sums the whole block's.
struct Evidence {
    u32 watched, unexplained, shifted, stark;
    i32 own_error, fine_error, texture;
};

// A lane's copy of its `Block`, for this frame.
struct Standing {
    u32 foreground;
    i32 reach, age, occupied, contrast, unrest;
};

INLINE Update decide(Standing& block, const Evidence& evidence, i32 nearby, const GlobalStatistics& global, const Rates& rates) {
    const i32 tick = block.age < WARM_UP ? rates.tick : rates.update;
    block.age = min(block.age + rates.tick, OLD);
    const bool warming = block.age < WARM_UP;
    const bool lighting = 2 * evidence.fine_error < min(evidence.texture, evidence.own_error);
    const u32 odd = evidence.unexplained | (lighting ? 0 : evidence.shifted), stark = lighting ? 0 : evidence.stark;
    const Neighbours neighbours = Neighbours::of(odd | evidence.unexplained << 8 | stark << 16);
    const u32 four = neighbours.at_least_four(), strong = (four >> 8 | four >> 16) & 255;
    const u32 weak = neighbours.at_least_five() & evidence.watched;
    const i32 counts = sum_lanes<SIDE>(__popc(strong) | __popc(weak) << 8 | __popc(odd) << 16);
    const bool seeded = (counts & 255) >= (nearby > 0 ? SEED_BESIDE_OBJECT : SEED);
    block.reach = warming ? 0 : seeded ? REACH : (counts >> 8 & 255) >= EXTENSION ? max(nearby - 1, 0) : 0;
    const bool object = block.reach > 0;
    block.foreground = object ? weak : 0;
    block.occupied = max(block.occupied + (object ? 1 : -2) * rates.elapsed, 0);

    const i32 young = tick * RATE_ONE / (block.age + tick);
    const i32 gain = min(max(rates.mean, young) * global.haste >> 10, RATE_ONE);
    const bool suspect = nearby == REACH && !warming && counts >> 16, guarded = object || suspect;
    const u32 covered = Neighbours::of(block.foreground).at_least_one() | (suspect ? odd : 0);
    const i32 deviation = guarded ? rates.deviation_under_object : max(rates.deviation, young);
    return {covered, gain, object ? rates.mean_beside_object : gain, deviation, warming, guarded};
}

INLINE i32 greatest_reach(const MotionJob& job, u32 column, u32 row) {
    i32 greatest = 0;
#pragma unroll
    for (i32 step = 0; step < 9; step++) {
        const i32 x = clamp((i32)column + step % 3 - 1, 0, job.columns() - 1);
        const i32 y = clamp((i32)row + step / 3 - 1, 0, job.rows() - 1);
        greatest = max(greatest, job.blocks()[y * job.columns() + x].reach[!job.rates.parity]);
    }
    return greatest;
}

template <class T> INLINE void step(const MotionJob& job) {
    const u32 blocks = job.columns() * job.rows(), wanted = (blockIdx.x * THREADS + threadIdx.x) / SIDE;
    if (blockIdx.x * THREADS / SIDE >= blocks) return;
    // Spare lanes, and those of a block that starts afresh, go through the motions for the sake of
    // the shuffles. They read no state, which may hold anything.
    const bool spare = wanted >= blocks;
    const u32 number = min(wanted, blocks - 1), y = threadIdx.x % SIDE;
    const u32 column = number % job.columns(), row = number / job.columns();
    const GlobalStatistics global = *job.global();
    const Rates& rates = job.rates;
    Block& block = job.blocks()[number];
    Cells& cells = job.cells()[number];
    const bool fresh = spare || global.age == 0 || block.occupied > rates.absorb;

    const Strip strip = {column * PIXELS, row * PIXELS + 2 * y, min(job.width - column * PIXELS, PIXELS)};
    const Row seen = strip.values<T>(job);
    Evidence evidence = {strip.watched(job)};
    Row learned = {}, broad_deviation = {}, fine_deviation = {};
    Standing standing = {};
    i32 nearby = 0;
    if (!fresh) {
        learned = cells.mean[y], broad_deviation = cells.broad_deviation[y], fine_deviation = cells.fine_deviation[y];
        standing.age = block.age, standing.occupied = block.occupied;
        standing.contrast = block.contrast, standing.unrest = block.unrest;
        nearby = greatest_reach(job, column, row);
    }

    Row means, expected, values, excess, columns, unrests;
    EACH_CELL {
        means.cell[x] = learned.cell[x] >> FRACTION;
        expected.cell[x] = relit<T>(means.cell[x], global.gain);
        values.cell[x] = evidence.watched >> x & 1 ? seen.cell[x] : expected.cell[x];
        excess.cell[x] = excess_of<T>(values.cell[x], means.cell[x], expected.cell[x]);
        columns.cell[x] = above(excess.cell[x]) + excess.cell[x] + below(excess.cell[x]);
        unrests.cell[x] = fine_deviation.cell[x] >> FRACTION;
    }
    const i32 value_sum = sum_block(values), mean_sum = sum_block(means), change = value_sum - mean_sum;
    const i32 gain = IS_COUNTS<T> ? change / (i32)CELLS : change * GAIN_ONE / (mean_sum + (i32)CELLS * LEVEL);
    const bool learns = rates.update > 0 || standing.age < WARM_UP;
    if (__any_sync(ALL_LANES, learns)) {
        const i32 contrast = scatter(means, mean_sum) >> 6, unrest = sum_block(unrests) >> 6;
        if (learns) standing.contrast = contrast, standing.unrest = unrest;
    }
    const Tolerance tolerance = Tolerance::of(rates.floor * global.noise >> 6, rates.spread * global.noise >> 6,
                                              global.level, standing.contrast * global.shake >> 6, standing.unrest);

    Row own, broad, fine;
    Limits limits[SIDE];
    EACH_CELL {
        own.cell[x] = abs(excess.cell[x]);
        broad.cell[x] = abs(columns.cell[x ? x - 1 : x] + columns.cell[x] + columns.cell[x + 1 < SIDE ? x + 1 : x]) * 57 >> 9;
        fine.cell[x] = abs(values.cell[x] - relit<T>(means.cell[x], gain));
        limits[x] = tolerance.limits<T>(expected.cell[x], broad_deviation.cell[x] >> FRACTION, unrests.cell[x]);
        evidence.unexplained |= (min(own.cell[x], fine.cell[x]) > limits[x].fine) << x;
        evidence.shifted |= (broad.cell[x] > limits[x].broad && own.cell[x] > limits[x].floor) << x;
        evidence.stark |= (broad.cell[x] > 2 * limits[x].broad && own.cell[x] > limits[x].stark) << x;
    }
    evidence.own_error = sum_block(own), evidence.fine_error = sum_block(fine);
    evidence.texture = scatter(values, value_sum);
    const Update update = decide(standing, evidence, nearby, global, rates);
    if (spare) return;

    if (fresh) standing = {};
    block.foreground[y] = standing.foreground;
    if (y == 0) {
        block.reach[rates.parity] = standing.reach, block.age = standing.age, block.occupied = standing.occupied;
        block.contrast = standing.contrast, block.unrest = standing.unrest;
    }
    strip.paint(job, standing.foreground);
    if (!learns) return;

    EACH_CELL {
        const Limits& limit = limits[x];
        const i32 lit = own.cell[x] <= limit.floor ? values.cell[x] - excess.cell[x] : expected.cell[x];
        learned.cell[x] = fresh ? seen.cell[x] << FRACTION : update.mean(learned.cell[x], seen.cell[x], lit, x);
        broad_deviation.cell[x] = fresh ? 0 : update.deviation(broad_deviation.cell[x], broad.cell[x], limit.broad, limit.floor);
        fine_deviation.cell[x] = fresh ? 0 : update.deviation(fine_deviation.cell[x], fine.cell[x], limit.fine, limit.floor);
    }
    cells.mean[y] = learned, cells.broad_deviation[y] = broad_deviation, cells.fine_deviation[y] = fine_deviation;
}

KERNEL __launch_bounds__(THREADS) motion(const MotionJob* table, MotionJob only) {
    const MotionJob job = table ? table[blockIdx.y] : only;
    job.kind == U8 ? step<u8>(job) : step<u16>(job);
}
