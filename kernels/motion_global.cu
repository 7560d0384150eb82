// Measures each camera's frame as a whole, ahead of motion.cu. It mirrors global.rs and probe.rs
// in src/ops/motion/.
#include "motion.cuh"

constexpr u32 THREADS = 256, LATTICE = 32;
constexpr i32 PROBES = LATTICE * LATTICE, EACH = PROBES / THREADS;
constexpr i32 FEWEST = 32, SWITCH_GAIN = 51, SETTLED = 300, SCATTERED = 10, SCATTERED_FOR = 250;
constexpr i32 PATIENCE = 10000, FLASHES = 5000;
// Those of `Scene` in src/model/motion.rs.
constexpr i32 MOST = 500, SWITCHED = 70;

struct Probe {
    i32 value, mean, deviation, contrast;
    bool watched, calm, busy;
};

struct Tally {
    i32 watched, differing, anywhere, unexplained, moving, tilt, regions;
};

struct Weighted {
    i32 dividend, divisor, weight;
};

// Sums over the thread block. Two buffers in turn let one barrier serve each sum.
struct Adder {
    u32 turn = 0;

    INLINE i32 sum(i32 value) {
        __shared__ i32 parts[2][THREADS / WARP];
        value = sum_lanes<WARP>(value);
        turn ^= 1;
        if (threadIdx.x % WARP == 0) parts[turn][threadIdx.x / WARP] = value;
        __syncthreads();
        i32 total = 0;
        for (u32 warp = 0; warp < THREADS / WARP; warp++) total += parts[turn][warp];
        return total;
    }
};

// One thread's share of the probes.
struct Probes {
    Probe probe[EACH];
    Adder adder;

    template <class Term> INLINE i32 sum(Term term) {
        i32 own = 0;
#pragma unroll
        for (i32 at = 0; at < EACH; at++) own += term(probe[at]);
        return adder.sum(own);
    }

    template <class Measure> INLINE i32 quantile(i32 quarters, i32 bits, Measure measure) {
        Weighted items[EACH];
        i32 weight = 0, found = 0;
#pragma unroll
        for (i32 at = 0; at < EACH; at++) {
            items[at] = measure(probe[at]);
            weight += items[at].weight;
        }
        const i32 wanted = adder.sum(weight) * quarters;
#pragma unroll 1
        for (i32 bit = bits - 1; bit >= 0; bit--) {
            const i32 trial = found | 1 << bit;
            i32 below = 0;
#pragma unroll
            for (i32 at = 0; at < EACH; at++) below += items[at].dividend < trial * items[at].divisor ? items[at].weight : 0;
            if (4 * adder.sum(below) < wanted) found = trial;
        }
        return found;
    }
};

template <class T> INLINE Probe probe_at(const MotionJob& job, u32 index) {
    const auto place = [](u32 step, u32 pixels) { return (2 * step + 1) * ((pixels + 1) / 2) / (2 * LATTICE); };
    const u32 column = place(index % LATTICE, job.width), row = place(index / LATTICE, job.height);
    u32 sum = 0;
    bool watched = true;
#pragma unroll
    for (u32 corner = 0; corner < 4; corner++) {
        const u64 x = min(2 * column + corner % 2, job.width - 1), y = min(2 * row + corner / 2, job.height - 1);
        sum += __ldg((const T*)(job.picture + y * job.pitch) + x);
        if (job.watched) watched &= __ldg((const u8*)job.watched + y * job.width + x) != 0;
    }
    const u32 number = row / SIDE * job.columns() + column / SIDE, x = column % SIDE, y = row % SIDE;
    const Block& block = job.blocks()[number];
    const Cells& cells = job.cells()[number];
    const i32 deviation = max(cells.broad_deviation[y].cell[x], cells.fine_deviation[y].cell[x]);
    const bool calm = watched && !(block.foreground[y] >> x & 1);
    bool busy = false;
    for (const u8 set : block.foreground) busy |= set != 0;
    return {value_of<T>(sum), cells.mean[y].cell[x] >> FRACTION, deviation >> FRACTION, block.contrast, watched, calm, busy};
}

// A thread has one probe in each row of regions. A row's four counts share a word.
INLINE i32 busy_regions(Probes& probes) {
    static_assert(EACH == 4);
    i32 regions = 0;
#pragma unroll
    for (const Probe& probe : probes.probe) {
        const i32 counts = probes.adder.sum(probe.busy << threadIdx.x % LATTICE / 8 * 8);
        for (u32 shift = 0; shift < 32; shift += 8) regions += (counts >> shift & 255) != 0;
    }
    return regions;
}

template <class T> INLINE i32 gain_of(Probes& probes) {
    const auto usable = [](const Probe& probe) -> i32 {
        return probe.calm && (IS_COUNTS<T> || (probe.mean >= 10 * LEVEL && probe.mean < 245 * LEVEL));
    };
    if (probes.sum(usable) < FEWEST) return 0;
    constexpr i32 none = IS_COUNTS<T> ? 1 << 18 : GAIN_ONE;
    const auto gain = [&](const Probe& probe) -> Weighted {
        if (IS_COUNTS<T>) return {probe.value - probe.mean + none, 1, usable(probe)};
        return {probe.value * GAIN_ONE + probe.mean / 2, probe.mean, usable(probe)};
    };
    return probes.quantile(2, IS_COUNTS<T> ? 19 : 12, gain) - none;
}

template <class T> INLINE i32 level_of(Probes& probes) {
    const auto noise = [](const Probe& probe) -> Weighted { return {probe.deviation, 1, probe.calm}; };
    return IS_COUNTS<T> ? max(probes.quantile(2, 10, noise), 8) : LEVEL;
}

template <class T> INLINE Tally compare(GlobalStatistics& global, Probes& probes, const Rates& rates) {
    const Tolerance tolerance = Tolerance::of(rates.floor, rates.spread, global.level, 0, 0);
    const auto expected = [&](const Probe& probe) { return relit<T>(probe.mean, global.gain); };
    const auto excess = [&](const Probe& probe) { return excess_of<T>(probe.value, probe.mean, expected(probe)); };
    const auto limits = [&](const Probe& probe) { return tolerance.limits<T>(expected(probe), probe.deviation, 0); };
    const auto differs = [&](const Probe& probe) { return abs(probe.value - probe.mean) > limits(probe).broad; };

    const i32 noise = probes.quantile(3, 8, [&](const Probe& probe) -> Weighted {
        return {abs(excess(probe)) * 64, limits(probe).broad, probe.calm};
    });
    const i32 shake = probes.quantile(2, 8, [&](const Probe& probe) -> Weighted {
        const i32 weight = probe.calm * max(probe.contrast - 4 * global.level, 0);
        return {abs(excess(probe)) * 128, probe.contrast + global.level, weight};
    });
    global.noise = clamp(noise * 5 / 2, 64, 128);
    global.shake = max(shake - 13, 0);

    Tally tally;
    tally.regions = busy_regions(probes);
    tally.anywhere = probes.sum(differs);
    tally.watched = probes.sum([](const Probe& probe) { return probe.watched; });
    tally.differing = probes.sum([&](const Probe& probe) { return probe.watched && differs(probe); });
    tally.unexplained = probes.sum([&](const Probe& probe) { return probe.watched && abs(excess(probe)) > limits(probe).broad; });
    tally.moving = probes.sum([&](const Probe& probe) { return probe.watched && abs(excess(probe)) > 2 * limits(probe).floor; });
    tally.tilt = probes.sum([&](const Probe& probe) {
        const bool beyond_shake = abs(excess(probe)) > limits(probe).broad + (probe.contrast * global.shake >> 6);
        return !probe.watched || !beyond_shake ? 0 : IS_COUNTS<T> || excess(probe) > 0 ? 1 : -1;
    });
    return tally;
}

INLINE bool is_scattered(GlobalStatistics& global, i32 regions, const Rates& rates) {
    const i32 rise = (regions << 8) - global.recent_regions;
    global.recent_regions += rise * rates.recent >> FRACTION;
    const bool sudden = rise > (SCATTERED << 8) - 128 && global.age >= 2 * WARM_UP;
    const bool lasting = global.scattered > 0 && regions >= SCATTERED && global.age >= WARM_UP;
    global.scattered = sudden || lasting ? min(global.scattered + rates.tick, OLD) : 0;
    return global.scattered >= SCATTERED_FOR;
}

template <class T> INLINE i32 settle(GlobalStatistics& global, const Tally& tally, const Rates& rates) {
    const auto share = [&](i32 count) { return count * 1000 / max(tally.watched, 1); };
    const i32 gain = clamp(IS_COUNTS<T> ? global.gain * 16 / global.level : global.gain, -4 * GAIN_ONE, 4 * GAIN_ONE);
    const i32 jump = gain - (global.recent_gain >> 8), swing = share(tally.tilt) - (global.recent_tilt >> 8);

    const i32 along = IS_COUNTS<T> ? swing : swing * clamp(jump, -1, 1);
    const bool switched = abs(jump) > SWITCH_GAIN && along > SWITCHED;
    const i32 now = GAIN_ONE + gain, before = now - jump;
    const bool leapt = !IS_COUNTS<T> && 5 * max(now, before) > 7 * min(now, before) && share(tally.differing) > MOST;
    const bool scattered = is_scattered(global, tally.regions, rates);
    bool upset;
    if (global.age >= WARM_UP) {
        const bool sudden = switched || leapt || scattered, flashing = sudden && global.unsettled >= PATIENCE;
        global.unsettled = flashing ? PATIENCE + FLASHES : max(global.unsettled - rates.tick, 0);
        upset = !flashing && (sudden || share(tally.unexplained) > MOST);
    } else {
        const i32 unsettled = global.unsettled + rates.tick;
        global.unsettled = unsettled < PATIENCE ? unsettled : PATIENCE + FLASHES;
        const bool moving = global.restarting && share(tally.moving) > SETTLED;
        upset = global.unsettled < PATIENCE && (switched || leapt || moving);
    }
    const bool widely = 2 * tally.watched > PROBES || 4 * tally.anywhere > PROBES;

    if (upset && widely) {
        global.restarting |= global.age >= WARM_UP;
        global.age = global.recent_gain = global.recent_tilt = 0;
        const i32 regions = scattered ? tally.regions * 1000 / 16 : 0;
        return max(share(max(tally.differing, tally.unexplained)), max(min(along, 1000), regions));
    }
    global.age = min(global.age + rates.tick, OLD);
    global.restarting &= global.age < WARM_UP;
    global.recent_gain += jump * rates.recent >> (FRACTION - 8);
    global.recent_tilt += swing * rates.recent >> (FRACTION - 8);
    global.haste = GAIN_ONE + 20 * abs(gain);
    return share(tally.unexplained);
}

template <class T> INLINE void take(const MotionJob& job) {
    GlobalStatistics global = {};
    i32 changed = 0;
    if (job.rates.elapsed > 0) {
        // Every thread has read this before it passes the first barrier.
        global = *job.global();
        Probes probes;
#pragma unroll
        for (i32 at = 0; at < EACH; at++) probes.probe[at] = probe_at<T>(job, at * THREADS + threadIdx.x);
        global.gain = gain_of<T>(probes);
        global.level = level_of<T>(probes);
        const Tally tally = compare<T>(global, probes, job.rates);
        changed = settle<T>(global, tally, job.rates);
    }
    if (threadIdx.x == 0) {
        *job.global() = global;
        *(SceneReport*)job.scene = {(u32)changed, (u32)global.restarting};
    }
}

KERNEL __launch_bounds__(THREADS) motion_global(const MotionJob* table, MotionJob only) {
    const MotionJob job = table ? table[blockIdx.y] : only;
    job.kind == U8 ? take<u8>(job) : take<u16>(job);
}
