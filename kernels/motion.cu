// Classifies and learns every cell of a background in one pass, after motion_global.cu. It mirrors
// src/ops/motion/reference.rs and what that calls. Eight lanes share a block, one row of cells each.
#include "motion.cuh"

constexpr u32 THREADS = 128;
constexpr i32 REACH = 5, SEED = 8, SEED_BESIDE_OBJECT = 5, EXTENSION = 6, CHANGE = 6, DRIFT = 4000;
constexpr i32 COLOUR_FLOOR = 10, FEWEST = 6, DEEPEST_SHADOW = 200, COLOURFUL = 14;

#define EACH_CELL _Pragma("unroll") for (u32 x = 0; x < SIDE; x++)
#define EACH_SAMPLE _Pragma("unroll") for (u32 x = 0; x < 4; x++)

// What the lanes of the rows above and below hold. A block's outer rows repeat.
template <class T> INLINE T above(T value) { return __shfl_up_sync(ALL_LANES, value, 1, SIDE); }
template <class T> INLINE T below(T value) { return __shfl_down_sync(ALL_LANES, value, 1, SIDE); }

INLINE i32 sum_block(const Row& row) {
    i32 sum = 0;
    EACH_CELL sum += row.cell[x];
    return sum_lanes<SIDE>(sum);
}

// What the lane holds that shares this one's samples of chroma.
template <class T> INLINE T partner(T value) { return __shfl_xor_sync(ALL_LANES, value, 1); }

INLINE i32 count_block(u32 set) { return sum_lanes<SIDE>(__popc(set)); }

template <class T> INLINE i32 block_gain(i32 values, i32 means) {
    return IS_COUNTS<T> ? (values - means) / (i32)CELLS : (values - means) * GAIN_ONE / (means + (i32)CELLS * LEVEL);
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
};

struct Update {
    u32 covered;
    i32 gain, mean_rate, deviation_rate;
    bool is_first, warming, guarded;

    INLINE i32 mean(i32 learned, i32 value, i32 lit, bool is_covered) const {
        return learned + (lit - (learned >> FRACTION)) * gain + (is_covered ? 0 : (value - lit) * mean_rate);
    }

    INLINE i32 deviation(i32 learned, i32 error, i32 limit, i32 floor) const {
        const i32 present = learned >> FRACTION, usual = guarded ? max(present, floor) : limit + (limit >> 1);
        const i32 cap = !warming ? usual : is_first ? floor >> 1 : LARGEST;
        return learned + (min(error, min(cap, LARGEST)) - present) * deviation_rate;
    }
};

// A lane's row of a block's chroma. Two lanes have the same.
struct Chroma {
    Samples seen[2], mean[2], deviation;

    INLINE i32 floor(u32 x, const GlobalStatistics& global, const Rates& rates) const {
        const i32 saturation = (abs(mean[0].sample[x]) + abs(mean[1].sample[x])) >> FRACTION;
        return (COLOUR_FLOOR * LEVEL * rates.floor >> 6) + (saturation >> 3) + 3 * global.colour_noise;
    }

    INLINE i32 limit(u32 x, const GlobalStatistics& global, const Rates& rates) const {
        return floor(x, global, rates) + ((deviation.sample[x] >> FRACTION) * rates.spread >> 4);
    }

    // The distance from the background's colour, which light may have scaled by up to `ratio` 256ths.
    INLINE i32 excess(u32 x, i32 ratio, const GlobalStatistics& global) const {
        i32 sum = 0;
#pragma unroll
        for (u32 plane = 0; plane < 2; plane++) {
            const i32 old = mean[plane].sample[x] >> FRACTION;
            sum += abs(excess_of<u8>(seen[plane].sample[x] - global.tint[plane], old, old * ratio >> 8));
        }
        return sum;
    }

    INLINE u32 recoloured(const Row& values, const Row& means, const GlobalStatistics& global, const Rates& rates) const {
        u32 set = 0;
        EACH_SAMPLE {
            i32 now = values.cell[2 * x] + values.cell[2 * x + 1] + 2 * LEVEL, then = means.cell[2 * x] + means.cell[2 * x + 1] + 2 * LEVEL;
            now += partner(now), then += partner(then);
            const i32 most = limit(x, global, rates);
            if (excess(x, 256, global) > most && excess(x, min(now * 256 / then, 1024), global) > most) set |= 3 << 2 * x;
        }
        return set;
    }

    INLINE void learn(const Update& update, u32 covered, const GlobalStatistics& global, const Rates& rates) {
        EACH_SAMPLE {
            deviation.sample[x] = update.deviation(deviation.sample[x], excess(x, 256, global), limit(x, global, rates), floor(x, global, rates));
#pragma unroll
            for (u32 plane = 0; plane < 2; plane++) {
                i32& learned = mean[plane].sample[x];
                const i32 balanced = clamp((learned >> FRACTION) + global.tint[plane], -128 * LEVEL, 127 * LEVEL);
                learned = update.mean(learned, seen[plane].sample[x], balanced, covered >> 2 * x & 3);
            }
        }
    }
};

// The sets are this lane's rows, and the sums the whole block's.
struct Evidence {
    u32 watched, unexplained, shifted, stark, recoloured;
    i32 own_error, fine_error, texture;
};

// A lane's copy of its `Block`, for this frame.
struct Standing {
    u32 foreground, changing;
    i32 reach, age, occupied, contrast, unrest, still, lost, solid, opacity;
    Look look;
    Verdict verdict;
    bool is_learned;

    INLINE void record(i32 new_reach, u32 cells, const Rates& rates) {
        age = min(age + rates.tick, OLD), lost = min(lost + rates.tick, OLD);
        reach = new_reach, foreground = reach > 0 ? cells : 0;
        verdict = BACKGROUND, is_learned = false;
        still += rates.tick - (still >= OLD ? DRIFT : 0);
        if (still >= STILL) changing = 0;
        // A block past `absorb` is copied, but goes through this too.
        occupied = max(min(occupied, rates.absorb) + (reach > 0 ? 1 : -2) * rates.elapsed, 0);
    }
};

INLINE Update decide(Standing& block, const Evidence& evidence, i32 nearby, const GlobalStatistics& global, const Rates& rates) {
    const i32 tick = block.age < WARM_UP ? rates.tick : rates.update;
    const bool warming = block.age + rates.tick < WARM_UP, is_learned = block.is_learned;
    const bool lighting = 2 * evidence.fine_error < min(evidence.texture, evidence.own_error);
    const u32 unexplained = evidence.unexplained | evidence.recoloured;
    const u32 odd = unexplained | (lighting ? 0 : evidence.shifted), stark = lighting ? 0 : evidence.stark;
    const Neighbours neighbours = Neighbours::of(odd | unexplained << 8 | stark << 16);
    const u32 four = neighbours.at_least_four(), strong = (four >> 8 | four >> 16) & 255;
    const u32 weak = neighbours.at_least_five() & evidence.watched;
    const i32 counts = sum_lanes<SIDE>(__popc(strong) | __popc(weak) << 8 | __popc(odd) << 16 | __popc(evidence.shifted) << 24);
    const bool seeded = (counts & 255) >= (nearby > 0 ? SEED_BESIDE_OBJECT : SEED);
    block.record(warming ? 0 : seeded ? REACH : (counts >> 8 & 255) >= EXTENSION ? max(nearby - 1, 0) : 0, weak, rates);
    if (block.reach == 0 && lighting && counts >> 24 >= (i32)CELLS / 2) block.verdict = LIGHT;

    const bool object = block.reach > 0 && !is_learned;
    const i32 young = tick * RATE_ONE / (block.age + tick);
    const i32 gain = min(max(rates.mean, young) * global.haste >> 10, RATE_ONE);
    const bool suspect = nearby == REACH && !warming && !is_learned && counts >> 16 & 255, guarded = object || suspect;
    const u32 covered = Neighbours::of(object ? block.foreground : 0).at_least_one() | (suspect ? odd : 0);
    const i32 deviation = guarded ? rates.deviation_under_object : max(rates.deviation, young);
    return {covered, gain, object ? rates.mean_beside_object : gain, deviation, global.is_new(), warming, guarded};
}

struct Sight {
    const Row &values, &means;
    const Chroma& chroma;
    bool has_colours;

    template <class Term> INLINE i32 sum(u32 set, Term term) const {
        i32 own = 0;
        EACH_CELL own += set >> x & 1 ? term(x) : 0;
        return sum_lanes<SIDE>(own);
    }

    INLINE Look look_of_patch(u32 patch) const {
        const u32 y = threadIdx.x % SIDE, inner = y == 0 || y == SIDE - 1 ? 0 : patch & 0x7e;
        if (count_block(inner) >= 2 * FEWEST) patch = inner;
        const i32 count = max(count_block(patch), 1);
        const i32 value_sum = sum(patch, [&](u32 x) { return values.cell[x]; });
        const i32 mean_sum = sum(patch, [&](u32 x) { return means.cell[x]; });
        const i32 gain = min((value_sum - mean_sum) * GAIN_ONE / (mean_sum + count * LEVEL), 8 * GAIN_ONE), usual = value_sum / count;
        const i32 residual = sum(patch, [&](u32 x) { return abs(values.cell[x] - relit<u8>(means.cell[x], gain)); });
        const i32 texture = sum(patch, [&](u32 x) { return abs(relit<u8>(means.cell[x], gain) - usual); });
        const i32 saturation = sum(patch, [&](u32 x) { return abs(chroma.seen[0].sample[x / 2]) + abs(chroma.seen[1].sample[x / 2]); });
        const bool is_textured = texture >= 2 * count * LEVEL;
        if (gain < DEEPEST_SHADOW - GAIN_ONE) return BODY;
        if (is_textured && 2 * residual < texture) return RELIT;
        if (residual > max(texture * 3 / 4, 4 * count * LEVEL + value_sum / 16)) return BODY;
        if (gain >= 0 || !has_colours) return UNKNOWN;
        return !is_textured && saturation >= COLOURFUL * LEVEL * count ? SHADED : DARK;
    }
};

template <class T> INLINE void describe(Standing& block, const Sight& sight, const Row& excess, u32 recoloured) {
    u32 brighter = 0, dazzling = 0;
    EACH_CELL brighter |= (excess.cell[x] > 0) << x, dazzling |= (IS_COUNTS<T> || excess.cell[x] >= 64 * LEVEL) << x;
    const u32 all = block.foreground, sides[2] = {all & brighter, all & ~brighter};
    const u32 inside = ~Neighbours::of(~(sides[0] | sides[1] << 8 | (all & recoloured) << 16 | all << 24)).at_least_one();
    const u32 solid = (inside | inside >> 8 | inside >> 16) & 255;
    block.solid = count_block(solid);
    block.opacity = sum_lanes<SIDE>(6 * __popc(solid & (recoloured | ~brighter)) + __popc(solid & dazzling));
    i32 look = -1, even = 0;
#pragma unroll
    for (u32 side = 0; side < 2; side++) {
        const u32 patch = inside >> 8 * side & 255;
        const i32 count = count_block(patch), loose = count_block(sides[side]);
        const i32 own = IS_COUNTS<T> ? UNKNOWN : sight.look_of_patch(patch);
        look = max(look, count >= FEWEST && !IS_COUNTS<T> ? own : loose >= 2 * FEWEST ? (i32)UNKNOWN : -1);
        even += count;
    }
    const i32 coloured = count_block(recoloured & all), inner = count_block(inside >> 24);
    block.look = coloured >= 8 || inner >= FEWEST + 2 * even ? BODY : look < 0 ? UNKNOWN : (Look)look;
}

// Notes the cells that have changed, and says whether they are to be compared from here on.
template <class T> INLINE bool note_change(Standing& block, const Row& seen, const Row& earlier, u32 watched, const Tolerance& tolerance, i32 grain, const Rates& rates) {
    const i32 gain = min(block_gain<T>(sum_block(seen), sum_block(earlier)), 8 * GAIN_ONE);
    u32 changed = 0;
    EACH_CELL {
        const i32 expected = relit<T>(earlier.cell[x], gain);
        const i32 error = min(abs(seen.cell[x] - expected), abs(seen.cell[x] - earlier.cell[x]));
        changed |= (error > tolerance.limits<T>(expected, 0, 0).floor + 4 * grain) << x;
    }
    changed &= watched;
    changed &= Neighbours::of(changed).at_least_four();
    if (count_block(changed) >= CHANGE) block.changing = changed, block.still = 0;
    return block.still == 0 || block.still % DRIFT < rates.update;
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
    // Spare lanes, and those of a block that is copied, go through the motions for the sake of the
    // shuffles. In the first frame the state may hold anything, and is not read.
    const bool spare = wanted >= blocks, is_known = !spare && job.rates.elapsed > 0;
    const u32 number = min(wanted, blocks - 1), y = threadIdx.x % SIDE;
    const u32 column = number % job.columns(), row = number / job.columns();
    const GlobalStatistics global = *job.global();
    const Rates& rates = job.rates;
    Block& block = job.blocks()[number];
    Cells& cells = job.cells()[number];

    const Strip strip = {column * PIXELS, row * PIXELS + 2 * y, min(job.width - column * PIXELS, PIXELS)};
    const Row seen = strip.values<T>(job);
    Evidence evidence = {strip.watched(job)};
    Row learned = {}, broad_deviation = {}, fine_deviation = {};
    Chroma chroma = {};
    Standing before = {};
    before.lost = OLD, before.look = UNKNOWN;
    i32 nearby = 0;
    u32 kept = 0;
    bool copies = global.age == 0, keeps = false;
    if (is_known) {
        learned = cells.mean[y], broad_deviation = cells.broad_deviation[y], fine_deviation = cells.fine_deviation[y];
        before = {block.foreground.row[y], block.changing.row[y], 0, block.age, block.occupied, block.contrast, block.unrest,
                  block.still, block.lost, block.solid, block.opacity, block.look, block.verdict, block.is_learned};
        nearby = greatest_reach(job, column, row);
        const bool is_absorbed = before.occupied > rates.absorb, was_there = copies && before.occupied > global.upset && block.has_arrived;
        const u64 set = is_absorbed ? 0 : before.verdict == GHOST ? block.unlike.all : was_there ? block.foreground.all : 0;
        kept = set >> SIDE * y & 255, keeps = set != 0, copies |= is_absorbed || before.verdict == GHOST;
    }
    if (job.chroma[0]) {
#pragma unroll
        for (u32 plane = 0; plane < 2; plane++) {
            EACH_SAMPLE chroma.seen[plane].sample[x] = job.colour(plane, column * SIDE + 2 * x, row * SIDE + y);
            if (is_known) chroma.mean[plane] = cells.chroma[plane][y / 2];
        }
        if (is_known) chroma.deviation = cells.chroma_deviation[y / 2];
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
    const i32 value_sum = sum_block(values), mean_sum = sum_block(means), gain = block_gain<T>(value_sum, mean_sum);
    Standing standing = before;
    const bool learns = rates.update > 0 || standing.age < WARM_UP, any_learns = __any_sync(ALL_LANES, learns);
    if (any_learns) {
        const i32 contrast = scatter(means, mean_sum) >> 6, unrest = sum_block(unrests) >> 6;
        if (learns) standing.contrast = contrast, standing.unrest = unrest;
    }
    const Tolerance tolerance = Tolerance::of(rates.floor * global.noise >> 6, rates.spread * global.noise >> 6,
                                              global.level, standing.contrast * global.shake >> 6, standing.unrest);

    Row own, broad, fine;
    EACH_CELL {
        own.cell[x] = abs(excess.cell[x]);
        broad.cell[x] = abs(columns.cell[x ? x - 1 : x] + columns.cell[x] + columns.cell[x + 1 < SIDE ? x + 1 : x]) * 57 >> 9;
        fine.cell[x] = abs(values.cell[x] - relit<T>(means.cell[x], gain));
        const Limits limits = tolerance.limits<T>(expected.cell[x], broad_deviation.cell[x] >> FRACTION, unrests.cell[x]);
        evidence.unexplained |= (min(own.cell[x], fine.cell[x]) > limits.fine) << x;
        evidence.shifted |= (broad.cell[x] > limits.broad && own.cell[x] > limits.floor) << x;
        evidence.stark |= (broad.cell[x] > 2 * limits.broad && own.cell[x] > limits.stark) << x;
    }
    evidence.own_error = sum_block(own), evidence.fine_error = sum_block(fine);
    evidence.texture = scatter(values, value_sum);
    const bool has_colours = job.chroma[0] && global.colourful;
    if (has_colours) evidence.recoloured = chroma.recoloured(seen, means, global, rates) & evidence.watched;
    const Update update = decide(standing, evidence, nearby, global, rates);
    if (__any_sync(ALL_LANES, standing.foreground)) {
        Standing described = standing;
        describe<T>(described, {values, means, chroma, has_colours}, excess, evidence.recoloured);
        if (count_block(standing.foreground)) standing = described;
    }
    bool renews = false;
    if (any_learns) {
        Standing noted = standing;
        renews = note_change<T>(noted, seen, is_known ? cells.earlier[y] : seen, evidence.watched, tolerance, global.grain, rates) && learns;
        if (learns) standing = noted;
    }
    const u32 covered_samples = update.covered | partner(update.covered), kept_samples = kept | partner(kept);
    if (spare) return;

    if (copies) {
        const bool relearns = global.is_new() || (before.occupied > rates.absorb && before.still < STILL);
        standing = before;
        standing.record(keeps ? REACH : 0, kept, rates);
        standing.age = relearns ? 0 : min(standing.age, WARM_UP);
        standing.occupied *= keeps;
        renews = relearns;
        EACH_CELL {
            learned.cell[x] = (kept >> x & 1 ? relit<T>(relearns ? seen.cell[x] : means.cell[x], global.gain) : seen.cell[x]) << FRACTION;
            if (relearns) broad_deviation.cell[x] = fine_deviation.cell[x] = 0;
        }
        EACH_SAMPLE {
            if (relearns) chroma.mean[0].sample[x] = chroma.mean[1].sample[x] = chroma.deviation.sample[x] = 0;
            if (kept_samples >> 2 * x & 3) continue;
            chroma.mean[0].sample[x] = chroma.seen[0].sample[x] * RATE_ONE, chroma.mean[1].sample[x] = chroma.seen[1].sample[x] * RATE_ONE;
        }
    } else if (learns) {
        if (job.chroma[0]) chroma.learn(update, covered_samples, global, rates);
        EACH_CELL {
            const Limits limits = tolerance.limits<T>(expected.cell[x], broad_deviation.cell[x] >> FRACTION, unrests.cell[x]);
            const i32 lit = own.cell[x] <= limits.floor ? values.cell[x] - excess.cell[x] : expected.cell[x];
            learned.cell[x] = update.mean(learned.cell[x], seen.cell[x], lit, update.covered >> x & 1);
            broad_deviation.cell[x] = update.deviation(broad_deviation.cell[x], broad.cell[x], limits.broad, limits.floor);
            fine_deviation.cell[x] = update.deviation(fine_deviation.cell[x], fine.cell[x], limits.fine, limits.floor);
        }
    }

    block.foreground.row[y] = standing.foreground, block.changing.row[y] = standing.changing;
    if (y == 0) {
        block.reach[rates.parity] = standing.reach, block.age = standing.age, block.occupied = standing.occupied;
        block.contrast = standing.contrast, block.unrest = standing.unrest, block.still = standing.still, block.lost = standing.lost;
        block.solid = standing.solid, block.opacity = standing.opacity, block.look = standing.look, block.verdict = standing.verdict;
        block.is_learned = block.has_arrived = false;
        if (!is_known) block.unlike.all = 0;
        ((u16*)job.reports)[number] = standing.verdict;
    }
    job.paint(strip.left, strip.top, 0, standing.changing);
    if (!learns && !copies) return;

    cells.mean[y] = learned, cells.broad_deviation[y] = broad_deviation, cells.fine_deviation[y] = fine_deviation;
    if (renews) cells.earlier[y] = seen;
    if (y % 2 == 0 && (job.chroma[0] || !is_known)) {
        cells.chroma[0][y / 2] = chroma.mean[0], cells.chroma[1][y / 2] = chroma.mean[1], cells.chroma_deviation[y / 2] = chroma.deviation;
    }
}

KERNEL __launch_bounds__(THREADS) motion(const MotionJob* table, MotionJob only) {
    const MotionJob job = job_of(table, only);
    job.kind == U8 ? step<u8>(job) : step<u16>(job);
}
