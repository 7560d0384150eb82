// Measures each camera's frame as a whole, ahead of motion.cu. It mirrors global.rs and probe.rs
// in src/ops/motion/.
#include "motion.cuh"

constexpr u32 THREADS = 256, LATTICE = 32;
constexpr i32 PROBES = LATTICE * LATTICE, EACH = PROBES / THREADS;
constexpr i32 FEWEST = 32, SWITCH_GAIN = 51, SETTLED = 300, SCATTERED = 10, SCATTERED_FOR = 250;
constexpr i32 ANCHORED_FOR = 700, THING_MOVES = 100, MOST_SHAKE = 100, OCCLUDED = 250, SETTLE_TIMEOUT = 10000, FLASHES = 5000;
// Those of `Scene` in src/model/motion.rs.
constexpr i32 MOST = 500, SWITCHED = 70;

struct Probe {
    i32 value, mean, deviation, contrast, saturation, tint[2];
    bool watched, calm, busy, covered, changing;
};

struct Tally {
    i32 watched, differing, anywhere, unexplained, moving, tilt, changing, parts;
    bool anchored, occluded;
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
    const u32 number = job.block_of(column, row), x = column % SIDE, y = row % SIDE;
    const Block& block = job.blocks()[number];
    const Cells& cells = job.cells()[number];
    Probe probe = {job.value<T>(column, row), cells.mean[y].cell[x] >> FRACTION};
    probe.deviation = max(cells.broad_deviation[y].cell[x], cells.fine_deviation[y].cell[x]) >> FRACTION;
    probe.contrast = block.contrast;
#pragma unroll
    for (u32 plane = 0; plane < 2; plane++) {
        const i32 colour = job.colour(plane, column, row);
        probe.saturation += abs(colour);
        probe.tint[plane] = colour - (cells.chroma[plane][y / 2].sample[x / 2] >> FRACTION);
    }
    probe.watched = job.is_watched(column, row);
    probe.calm = probe.watched && !(block.foreground.row[y] >> x & 1);
    probe.busy = block.foreground.all != 0;
    probe.covered = block.verdict >= BRIEF && block.solid >= 12;
    probe.changing = block.still <= STILL / 2;
    return probe;
}

// A thread has one probe in each row of parts. A row's four counts share a word.
INLINE i32 busy_parts(Probes& probes) {
    static_assert(EACH == 4);
    i32 parts = 0;
#pragma unroll
    for (const Probe& probe : probes.probe) {
        const i32 counts = probes.adder.sum(probe.busy << threadIdx.x % LATTICE / 8 * 8);
        for (u32 shift = 0; shift < 32; shift += 8) parts += (counts >> shift & 255) != 0;
    }
    return parts;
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

// The counts for the top, bottom, left and right edge share a word.
template <class Test> INLINE bool is_anchored(Probes& probes, i32 level, Test is_same) {
    i32 same = 0, textured = 0;
#pragma unroll
    for (u32 at = 0; at < EACH; at++) {
        const u32 column = threadIdx.x % LATTICE, row = (at * THREADS + threadIdx.x) / LATTICE, last = LATTICE - 1;
        const i32 edges = is_same(probes.probe[at]) ? (row == 0) | (row == last) << 8 | (column == 0) << 16 | (column == last) << 24 : 0;
        same += edges, textured += probes.probe[at].contrast >= 3 * level ? edges : 0;
    }
    same = probes.adder.sum(same), textured = probes.adder.sum(textured);
    bool any = false;
    for (u32 shift = 0; shift < 32; shift += 8) any |= (same >> shift & 255) >= 28 && (textured >> shift & 255) >= 12;
    return any;
}

INLINE void measure_tint(GlobalStatistics& global, Probes& probes) {
#pragma unroll
    for (u32 plane = 0; plane < 2; plane++) {
        const auto change = [&](const Probe& probe) -> Weighted { return {probe.tint[plane] + 32 * LEVEL + LEVEL / 2, LEVEL, probe.calm}; };
        global.tint[plane] = (probes.quantile(2, 6, change) - 32) * LEVEL;
    }
    global.colour_noise = LEVEL * probes.quantile(3, 5, [&](const Probe& probe) -> Weighted {
        return {abs(probe.tint[0] - global.tint[0]) + abs(probe.tint[1] - global.tint[1]), LEVEL, probe.calm};
    });
}

template <class T> INLINE Tally measure(GlobalStatistics& global, Probes& probes, bool has_chroma, const Rates& rates) {
    const Tolerance tolerance = Tolerance::of(rates.floor, rates.spread, global.level, 0, 0);
    const auto under = [&](i32 gain, const Probe& probe) { return tolerance.limits<T>(relit<T>(probe.mean, gain), probe.deviation, 0); };
    const auto distance = [](i32 gain, const Probe& probe) { return abs(probe.value - relit<T>(probe.mean, gain)); };

    Tally tally;
    tally.watched = probes.sum([](const Probe& probe) { return probe.watched; });
    tally.changing = probes.sum([](const Probe& probe) { return probe.watched && probe.changing; });
    tally.parts = busy_parts(probes);
    tally.occluded = probes.sum([](const Probe& probe) { return probe.watched && probe.covered; }) * 1000 > OCCLUDED * tally.watched;
    tally.anchored = is_anchored(probes, global.level, [&](const Probe& probe) { return distance(global.gain, probe) <= under(global.gain, probe).floor; });

    const i32 gain = gain_of<T>(probes);
    const bool is_local = tally.anchored && abs(gain - global.gain) > (IS_COUNTS<T> ? 3 * global.level : SWITCH_GAIN);
    bool is_borne_out = true;
    if (tally.occluded) {
        const auto is_free = [](const Probe& probe) { return probe.watched && !probe.busy; };
        const i32 fitting = probes.sum([&](const Probe& probe) { return is_free(probe) && distance(gain, probe) <= under(gain, probe).broad; });
        const i32 free = probes.sum(is_free);
        is_borne_out = fitting >= PROBES / 16 && 4 * fitting >= 3 * free;
    }
    if (!is_local && is_borne_out) global.gain = gain;

    const auto excess = [&](const Probe& probe) { return excess_of<T>(probe.value, probe.mean, relit<T>(probe.mean, global.gain)); };
    const auto limits = [&](const Probe& probe) { return under(global.gain, probe); };
    i32 noise = probes.quantile(3, 8, [&](const Probe& probe) -> Weighted {
        return {abs(excess(probe)) * 64, limits(probe).broad, probe.calm};
    });
    i32 shake = probes.quantile(2, 8, [&](const Probe& probe) -> Weighted {
        const i32 weight = probe.calm * max(probe.contrast - 4 * global.level, 0);
        return {max(abs(excess(probe)) - probe.deviation, 0) * 128, probe.contrast + global.level, weight};
    });
    noise = clamp(noise * 5 / 2, 64, 128), shake = max(shake - 13, 0);
    if (tally.occluded || is_local) noise = min(noise, max(global.noise, 64)), shake = min(shake, global.shake);
    global.noise = noise, global.shake = shake;

    const auto differs = [&](const Probe& probe) { return abs(probe.value - probe.mean) > limits(probe).broad; };
    const auto beyond_shake = [&](const Probe& probe) { return abs(excess(probe)) - (probe.contrast * min(shake, MOST_SHAKE) >> 6); };
    tally.anywhere = probes.sum(differs);
    tally.differing = probes.sum([&](const Probe& probe) { return probe.watched && differs(probe); });
    tally.unexplained = probes.sum([&](const Probe& probe) { return probe.watched && beyond_shake(probe) > limits(probe).broad; });
    tally.moving = probes.sum([&](const Probe& probe) { return probe.watched && beyond_shake(probe) > 2 * limits(probe).floor; });
    tally.tilt = probes.sum([&](const Probe& probe) {
        return !probe.watched || beyond_shake(probe) <= limits(probe).broad ? 0 : IS_COUNTS<T> || excess(probe) > 0 ? 1 : -1;
    });
    if (has_chroma) {
        global.colourful = probes.sum([](const Probe& probe) { return probe.saturation > 4 * LEVEL; }) >= 4;
        if (!tally.occluded && !is_local) measure_tint(global, probes);
    }
    return tally;
}

INLINE bool follow_upset(GlobalStatistics& global, const Tally& tally, bool unexplained, i32 changing, const Rates& rates) {
    const i32 rise = (tally.parts << 8) - global.recent_parts;
    global.recent_parts += rise * rates.recent >> FRACTION;
    const bool scattered = rise > (SCATTERED << 8) - 128 && global.age >= 2 * WARM_UP && !tally.occluded;
    const bool lasts = global.upset > 0 && tally.parts >= SCATTERED;
    const bool is_thing = tally.anchored && global.upset >= ANCHORED_FOR - 300 && global.upset > rates.tick && changing > THING_MOVES;
    const bool is_upset = global.age >= WARM_UP && (scattered || unexplained || lasts) && !is_thing;
    global.upset = is_upset ? min(global.upset + rates.tick, OLD) : 0;
    return tally.anchored ? global.upset >= ANCHORED_FOR + rates.tick : global.upset >= SCATTERED_FOR || (is_upset && unexplained);
}

template <class T> INLINE i32 settle(GlobalStatistics& global, const Tally& tally, const Rates& rates) {
    const auto share = [&](i32 count) { return count * 1000 / max(tally.watched, 1); };
    const i32 gain = clamp(IS_COUNTS<T> ? global.gain * 16 / global.level : global.gain, -4 * GAIN_ONE, 4 * GAIN_ONE);
    const i32 jump = gain - (global.recent_gain >> 8), swing = share(tally.tilt) - (global.recent_tilt >> 8);

    const i32 along = IS_COUNTS<T> ? swing : swing * clamp(jump, -1, 1);
    const bool lamp = abs(jump) > SWITCH_GAIN && along > SWITCHED;
    const i32 now = GAIN_ONE + gain, before = now - jump;
    const bool leapt = !IS_COUNTS<T> && 5 * max(now, before) > 7 * min(now, before) && share(tally.differing) > MOST;
    const bool switched = (lamp || leapt) && !tally.occluded, unexplained = share(tally.unexplained) > MOST && !tally.occluded;
    const bool is_due = follow_upset(global, tally, unexplained, share(tally.changing), rates);
    bool restarts;
    if (global.age >= WARM_UP) {
        const bool flashing = (switched || is_due) && global.unsettled >= SETTLE_TIMEOUT;
        global.unsettled = flashing ? SETTLE_TIMEOUT + FLASHES : max(global.unsettled - rates.tick, 0);
        global.upset *= !flashing || unexplained;
        restarts = flashing ? is_due && unexplained && !switched : switched || is_due;
    } else {
        const i32 unsettled = global.unsettled + rates.tick;
        global.unsettled = unsettled < SETTLE_TIMEOUT ? unsettled : SETTLE_TIMEOUT + FLASHES;
        const bool moving = share(tally.moving) > SETTLED && !tally.anchored && !tally.occluded;
        restarts = global.unsettled < SETTLE_TIMEOUT && (switched || (moving && global.restarting));
    }
    const bool widely = 2 * tally.watched > PROBES || 4 * tally.anywhere > PROBES;
    global.upset *= widely;

    if (restarts && widely) {
        global.restarting |= global.age >= WARM_UP;
        global.restarted |= global.restarting;
        global.age = global.recent_gain = global.recent_tilt = 0;
        const i32 parts = global.upset > 0 ? tally.parts * 1000 / 16 : 0;
        return max(share(max(tally.differing, tally.unexplained)), max(min(along, 1000), parts));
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
        if (global.age == 0) global.gain = global.tint[0] = global.tint[1] = 0;
        global.frames = (global.frames + 1) & 0xffffff;
        Probes probes;
#pragma unroll
        for (i32 at = 0; at < EACH; at++) probes.probe[at] = probe_at<T>(job, at * THREADS + threadIdx.x);
        if (job.rates.update > 0 || global.age < WARM_UP) {
            global.grain = probes.quantile(2, 10, [](const Probe& probe) -> Weighted { return {probe.deviation, 1, probe.calm}; });
        }
        global.level = IS_COUNTS<T> ? max(global.grain, 8) : LEVEL;
        const Tally tally = measure<T>(global, probes, job.chroma[0] != 0, job.rates);
        changed = settle<T>(global, tally, job.rates);
    }
    if (threadIdx.x == 0) {
        *job.global() = global;
        *(SceneReport*)job.scene = {(u32)changed, (u16)global.restarting, global.is_new()};
    }
}

KERNEL __launch_bounds__(THREADS) motion_global(const MotionJob* table, MotionJob only) {
    const MotionJob job = job_of(table, only);
    job.kind == U8 ? take<u8>(job) : take<u16>(job);
}
