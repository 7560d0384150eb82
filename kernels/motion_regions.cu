// Joins each camera's blocks into regions, follows them and marks the objects, after motion.cu. It
// mirrors regions.rs, track.rs and ghost.rs in src/ops/motion/. One thread block serves a camera.
#include "motion.cuh"

constexpr u32 THREADS = 512, FRESH = 50;
constexpr i32 DENSE = 16, KEPT = 500, SLOW = 250, RESTLESS = 4000, CLUTTER_LASTS = 3000, TALLEST_SHADOW = 20, NUMBERS = 4095;
constexpr i32 STEP = 2, STEPS = 3, STRONG_TRAVELS = 180, WEAK_TRAVELS = 600, STRONG_STAYS = 450, MODEST_STAYS = 1000;
constexpr i32 LARGE = 800, LEAST_SOLID = 24, WEATHER = 5 << 8, TO_LIGHT = 300, FROM_LIGHT = 600, FIRST_SIGHT = WARM_UP + 200;
constexpr i32 MARGIN = 6, GAP = 5, FEWEST = 8;
constexpr u64 FIRST_COLUMN = 0x0101010101010101ull;

struct Bounds {
    i32 first[2], last[2];
};

struct Track {
    i32 number;
    bool is_object, has_travelled, is_piece;
    i32 age, mass, greatest;
    Bounds bounds;
    i32 heading[2], steps, rested, light;
};

struct Votes {
    i32 all, soft, ghost, thing, edge, outside, inside, old_inside;

    INLINE bool is_ghost() const {
        const bool was_plain = outside > 3 * old_inside + 8 * all && 2 * inside > outside && 2 * outside > inside;
        return edge <= 2 * outside + 3 * MARGIN * all && ((ghost >= FEWEST && ghost > 3 * thing) || (all >= 6 * FEWEST && was_plain));
    }
};

struct Setting {
    i32 extent[2];
    GlobalStatistics global;
    Rates rates;
    bool in_weather;
    i32 large;
};

struct Region {
    i32 area, solid, core, opacity, relit, shaded, body, restless;
    Bounds bounds;
    Votes votes;

    INLINE bool is_large(const Setting& setting) const {
        return setting.in_weather ? core >= 2 * setting.large && 2 * core > area : solid >= setting.large;
    }

    INLINE i32 mass() const { return solid + area / 4; }

    INLINE bool is_upright() const { return 2 * (bounds.last[1] - bounds.first[1] + 1) > 3 * (bounds.last[0] - bounds.first[0] + 1); }

    INLINE i32 ground(const Setting& setting) const {
        return relit + (bounds.first[0] > 0 && bounds.last[0] < setting.extent[0] - 1 && is_upright() ? 0 : shaded);
    }

    INLINE bool is_light(const Track& track, bool huge, const Setting& setting) const {
        const i32 shown = ground(setting);
        return (3 * shown > area && 8 * body < shown && body < 3 * setting.large) ||
               (((huge && relit > 0) || track.light > 0) && opacity <= solid && body == 0 && track.steps < STEPS - 1);
    }

    INLINE bool is_remnant(const Track& track) const {
        return restless == 0 && 2 * mass() < track.greatest && votes.ghost >= FEWEST && votes.ghost > votes.thing;
    }

    INLINE bool has_ghost(const Setting& setting) const {
        return (votes.is_ghost() && 8 * restless < setting.extent[0] * setting.extent[1]) ||
               (votes.soft >= FEWEST && 16 * votes.thing < votes.soft && restless == 0);
    }

    INLINE i32 shift(u32 axis, const Bounds& old, const Setting& setting) const {
        const i32 low = bounds.first[axis] - old.first[axis], high = bounds.last[axis] - old.last[axis];
        const bool at_start = min(bounds.first[axis], old.first[axis]) == 0;
        const bool at_end = max(bounds.last[axis], old.last[axis]) == setting.extent[axis] - 1;
        if (at_start != at_end && (!setting.global.restarted || setting.global.age >= 2 * WARM_UP)) return at_start ? high : low;
        return max(min(low, high), 0) + min(max(low, high), 0);
    }

    INLINE void advance(Track& track, const Setting& setting) const {
        const i32 tick = setting.rates.tick;
        track.age = min(track.age + tick, OLD), track.rested = min(track.rested + tick, OLD);
        track.mass = max(mass(), track.mass - track.mass / 16 * tick / 256 - min(setting.rates.update, 1));
        track.greatest = max(track.greatest, track.mass);
        const i32 x = shift(0, track.bounds, setting), y = shift(1, track.bounds, setting);
        if (max(abs(x), abs(y)) < STEP || restless == 0) return;
        const bool goes_on = x * track.heading[0] + y * track.heading[1] > 0;
        const bool is_fast = 250 * y > (bounds.last[1] - bounds.first[1] + 1) * track.rested;
        const bool falls = 2 * y > abs(x) && (setting.in_weather || is_fast) && !is_large(setting);
        track.steps = falls ? 0 : min(track.steps * goes_on + 1, STEPS);
        track.heading[0] = x, track.heading[1] = y, track.bounds = bounds, track.rested = 0;
    }

    INLINE Verdict follow(Track& track, const Track* before, bool is_fresh, i32 number, const Setting& setting) const {
        const GlobalStatistics& global = setting.global;
        const bool large = is_large(setting), huge = core >= 10 * setting.large && 2 * core > area;
        const bool strong = large && (4 * opacity >= 3 * solid || huge);
        track = {number, false, false, false, 0, mass(), 0, bounds};
        if (before && before->is_object && !strong && 4 * mass() < before->mass) {
            track.number = before->number, track.has_travelled = before->has_travelled, track.is_piece = true;
            return is_fresh && !setting.in_weather ? OBJECT : CLUTTER;
        }
        if (before) advance(track = *before, setting);
        track.light = clamp(track.light + (is_light(track, huge, setting) ? 1 : -1) * setting.rates.tick, -TO_LIGHT, FROM_LIGHT);
        if (track.light > 0) return track.is_object = false, LIGHT;
        if (setting.in_weather && core == 0) return track.is_object = false, track.steps = 0, CLUTTER;

        const bool travels = strong ? track.steps >= STEPS - 1 && track.age >= STRONG_TRAVELS : track.steps >= STEPS && track.age >= WEAK_TRAVELS;
        const bool is_later = global.age - track.age > FIRST_SIGHT || global.age == OLD, is_earlier = track.age > global.age && is_upright();
        const bool may_stay = ((is_later || is_earlier) && !setting.in_weather) || (huge && global.age >= WARM_UP);
        const bool stays = strong  ? track.age >= STRONG_STAYS
                           : large ? track.age >= WEAK_TRAVELS
                                   : !track.is_piece && track.age >= MODEST_STAYS && core >= max(setting.large / 3, LEAST_SOLID);
        track.is_object |= global.upset == 0 && (travels || (may_stay && stays));
        track.has_travelled |= travels && track.is_object;
        if (track.is_object) return travels && strong && track.rested < STRONG_STAYS ? TRAVELLING : OBJECT;
        return may_stay && strong && global.upset == 0 ? BRIEF : CLUTTER;
    }
};

// Only a block's track outlasts the frame. The rest but `root` is used in a region's lowest block.
struct Node {
    u64 best;
    Track track, next;
    Region region;
    u32 root;
    Verdict verdict;
    u8 padding[NODE_BYTES - 205];
};
static_assert(sizeof(Node) == NODE_BYTES);

INLINE i32 count(u64 set) { return __popc((u32)set) + __popc((u32)(set >> 32)); }
INLINE i32 lowest(u64 set) { return (u32)set ? __ffs((u32)set) - 1 : 31 + __ffs((u32)(set >> 32)); }
INLINE i32 highest(u64 set) { return set >> 32 ? 63 - __clz((u32)(set >> 32)) : 31 - __clz((u32)set); }

INLINE Bounds bounds_of(u64 set) {
    u64 columns = set | set >> 32;
    columns |= columns >> 16, columns = (columns | columns >> 8) & 255;
    return {{lowest(columns), lowest(set) / 8}, {highest(columns), highest(set) / 8}};
}

INLINE bool may_be_ghost(const Block& block) { return block.still >= STILL || block.occupied >= RESTLESS; }

// Left, right, up and down.
INLINE i32 across(u32 side) { return side == 0 ? -1 : side == 1; }
INLINE i32 down(u32 side) { return side == 2 ? -1 : side == 3; }

INLINE bool touches(const Block& block, u32 side) {
    return block.foreground.all & (side == 0 ? FIRST_COLUMN * 0x03 : side == 1 ? FIRST_COLUMN * 0xc0 : side == 2 ? 0xffffull : 0xffffull << 48);
}

template <class T> struct Camera {
    const MotionJob& job;
    Setting setting;
    Block* blocks;
    Node* nodes;
    u32 columns, rows;
    // The blocks with foreground, in any order. With more than `THREADS` of them it is of no use.
    const u32* list;
    u32 listed;

    // Calls `work(index)` for this thread's share of the blocks with foreground, and waits for the others.
    template <class Work> INLINE bool each(Work work) const {
        const bool is_listed = listed <= THREADS;
        // Neighbours go to different warps, since those of a warp wait for each other's branches.
        const u32 first = threadIdx.x % WARP * (THREADS / WARP) + threadIdx.x / WARP;
        bool any = false;
        for (u32 at = first; at < (is_listed ? listed : columns * rows); at += THREADS) {
            if (is_listed || blocks[at].foreground.all) any |= work(is_listed ? list[at] : at);
        }
        return __syncthreads_or(any);
    }

    // -1 outside the picture.
    INLINE i32 beside(u32 index, i32 dx, i32 dy) const {
        const u32 column = index % columns + dx, row = index / columns + dy;
        return column < columns && row < rows ? (i32)(row * columns + column) : -1;
    }

    // Roots only fall, and stay within the region, so it does not matter which of them a thread reads.
    INLINE bool join(u32 index) const {
        const auto root_of = [&](u32 block) { return *(volatile u32*)&nodes[block].root; };
        u32 root = root_of(index);
        const u32 before = root;
#pragma unroll
        for (u32 side = 0; side < 4; side++) {
            const i32 other = beside(index, across(side), down(side));
            if (other >= 0 && touches(blocks[index], side) && touches(blocks[other], side ^ 1)) root = min(root, root_of(other));
        }
        *(volatile u32*)&nodes[index].root = root = root_of(root);
        return root != before;
    }

    INLINE bool is_clear(u32 x, u32 y) const {
        return x < (u32)setting.extent[0] && y < (u32)setting.extent[1] && !(blocks[job.block_of(x, y)].foreground.row[y % SIDE] >> x % SIDE & 1);
    }

    // The distance between two cells in the picture, and in the background.
    INLINE void compare(u32 x, u32 y, u32 far_x, u32 far_y, i32& now, i32& then) const {
        const Cells &near = job.cells()[job.block_of(x, y)], &far = job.cells()[job.block_of(far_x, far_y)];
        const auto mean = [&](const Cells& cells, u32 x, u32 y) { return relit<T>(cells.mean[y % SIDE].cell[x % SIDE] >> FRACTION, setting.global.gain); };
        then = abs(mean(near, x, y) - mean(far, far_x, far_y)), now = abs(job.value<T>(x, y) - job.value<T>(far_x, far_y));
        for (u32 plane = 0; plane < 2 && job.chroma[0]; plane++) {
            const auto old = [&](const Cells& cells, u32 x, u32 y) { return cells.chroma[plane][y % SIDE / 2].sample[x % SIDE / 2] >> FRACTION; };
            then += abs(old(near, x, y) - old(far, far_x, far_y)), now += abs(job.colour(plane, x, y) - job.colour(plane, far_x, far_y));
        }
    }

    INLINE u64 vote(u32 index, Votes& votes) const {
        const u32 left = index % columns * SIDE, top = index / columns * SIDE;
        const u64 foreground = blocks[index].foreground.all;
        const i32 margin = MARGIN * setting.global.level;
        i32 least = 0x7fffffff, most = -1;
#pragma unroll 1
        for (u32 side = 0; side < 4; side++) {
            const i32 dx = across(side), dy = down(side);
            // Most cells have foreground right beside them in their own block.
            const u64 hidden = side == 0 ? foreground << 1 & ~FIRST_COLUMN : side == 1 ? foreground >> 1 & ~(FIRST_COLUMN << 7) : side == 2 ? foreground << 8 : foreground >> 8;
            for (u64 rest = foreground & ~hidden; rest; rest &= rest - 1) {
                const u32 x = left + lowest(rest) % SIDE, y = top + lowest(rest) / SIDE, far_x = x + 2 * dx, far_y = y + 2 * dy;
                i32 by = 1;
                while (by <= GAP && is_clear(x + by * dx, y + by * dy)) by++;
                if (by <= GAP || !job.is_watched(far_x, far_y)) continue;
                const auto between = [&](i32 first, i32 second, i32& now, i32& then) {
                    const auto column = [&](i32 by) { return clamp((i32)x + by * dx, 0, setting.extent[0] - 1); };
                    const auto row = [&](i32 by) { return clamp((i32)y + by * dy, 0, setting.extent[1] - 1); };
                    compare(column(first), row(first), column(second), row(second), now, then);
                };
                const auto levels = [&](i32 distance) { return min(distance / setting.global.level, 255); };
                i32 now, then, outside, inside, old_inside, value = job.value<T>(far_x, far_y);
                between(2, GAP, outside, then), between(-1, -4, inside, old_inside), between(0, 2, now, then);
                const bool is_edge = now > then + margin;
                votes.all++, votes.edge += levels(now), votes.outside += levels(outside);
                votes.inside += levels(inside), votes.old_inside += levels(old_inside);
                votes.soft += now <= 5 * margin, votes.ghost += then > 2 * now + margin, votes.thing += is_edge;
                if (!is_edge) least = min(least, value - margin), most = max(most, value + margin);
            }
        }
        u64 unlike = foreground;
        for (u64 rest = least <= most ? foreground : 0; rest; rest &= rest - 1) {
            const i32 at = lowest(rest), value = job.value<T>(left + at % SIDE, top + at / SIDE);
            if (value >= least && value <= most) unlike ^= 1ull << at;
        }
        return unlike;
    }

    INLINE void add(u32 index) const {
        Block& block = blocks[index];
        Region& region = nodes[nodes[index].root].region;
        const auto add_to = [](i32& sum, i32 amount) { if (amount) atomicAdd(&sum, amount); };
        const i32 area = count(block.foreground.all);
        add_to(region.area, area), add_to(region.solid, block.solid), add_to(region.opacity, block.opacity);
        add_to(region.core, block.solid * (block.solid >= DENSE)), add_to(region.restless, area * !may_be_ghost(block));
        add_to(region.relit, area * (block.look == RELIT)), add_to(region.shaded, area * (block.look == SHADED));
        add_to(region.body, area * (block.look == BODY));
        const Bounds bounds = bounds_of(block.foreground.all);
#pragma unroll
        for (u32 axis = 0; axis < 2; axis++) {
            const i32 corner = (axis ? index / columns : index % columns) * SIDE;
            atomicMin(&region.bounds.first[axis], corner + bounds.first[axis]), atomicMax(&region.bounds.last[axis], corner + bounds.last[axis]);
        }
        if (setting.rates.update > 0 && may_be_ghost(block)) {
            Votes votes = {};
            block.unlike.all = vote(index, votes);
            add_to(region.votes.soft, votes.soft), add_to(region.votes.ghost, votes.ghost), add_to(region.votes.thing, votes.thing);
            add_to(region.votes.all, votes.all), add_to(region.votes.edge, votes.edge), add_to(region.votes.outside, votes.outside);
            add_to(region.votes.inside, votes.inside), add_to(region.votes.old_inside, votes.old_inside);
        }
    }

    // A rank is packed above its block's number, and stored plus one so that 0 is none.
    INLINE void offer_track(u32 index) const {
        Node& root = nodes[nodes[index].root];
        const i32 reach = root.region.is_large(setting) || setting.rates.elapsed > SLOW ? 2 : 1;
        u64 best = 0;
        for (i32 dy = -reach; dy <= reach; dy++) {
            for (i32 dx = -reach; dx <= reach; dx++) {
                const i32 other = beside(index, dx, dy), nearness = 2 - max(abs(dx), abs(dy));
                if (other < 0 || blocks[other].lost > KEPT) continue;
                const Track& track = nodes[other].track;
                const bool is_fresh = blocks[other].lost <= setting.rates.tick;
                const u64 rank = track.is_object ? 1 << 19 | min(nearness, 1) << 16 | (0xffff - track.age) : nearness << 16 | track.age;
                if (track.is_object || is_fresh) best = max(best, (rank << 32 | (u64)is_fresh << FRESH | other) + 1);
            }
        }
        if (best) atomicMax(&root.best, best);
    }

    // Returns the bit of the picture's part if the region is clutter.
    INLINE u32 follow(u32 index) const {
        Node& node = nodes[index];
        const Region region = node.region;
        const u64 best = node.best - 1;
        const i32 number = (setting.global.frames * 31 + (i32)index) % NUMBERS + 1;
        Track track;
        node.verdict = region.follow(track, node.best ? &nodes[(u32)best].track : nullptr, node.best && best >> FRESH & 1, number, setting);
        node.next = track;
        const auto part = [&](u32 axis) { return 2 * (region.bounds.first[axis] + region.bounds.last[axis]) / setting.extent[axis]; };
        return (node.verdict == CLUTTER) << (4 * part(1) + part(0));
    }

    INLINE bool is_shadow(u32 index) const {
        i32 height = 0;
        bool is_dark = false;
        for (i32 dy = -1; dy <= 1; dy += 2) {
            for (i32 by = dy > 0; by < 4; by++) {
                const i32 other = beside(index, 0, by * dy);
                if (other < 0 || !blocks[other].foreground.all) break;
                if (blocks[other].look == BODY) return false;
                const Bounds bounds = bounds_of(blocks[other].foreground.all);
                is_dark |= blocks[other].look != UNKNOWN, height += bounds.last[1] - bounds.first[1] + 1;
            }
        }
        return is_dark && height <= TALLEST_SHADOW;
    }

    INLINE void judge(u32 index) const {
        const Node& root = nodes[nodes[index].root];
        const Region& region = root.region;
        const Track track = root.next;
        const GlobalStatistics& global = setting.global;
        Block& block = blocks[index];
        const bool is_residue = region.is_remnant(track) || (!global.restarted && global.age < 10 * WARM_UP && region.restless == 0 &&
                                                              block.still >= STILL && min(track.age, block.occupied) + FIRST_SIGHT >= global.age);
        if (!track.has_travelled || is_residue) block.unlike.all = 0;
        const bool is_ghost = region.has_ghost(setting) && may_be_ghost(block) && block.unlike.all != block.foreground.all;
        const bool is_lit = block.look < UNKNOWN && block.still >= STILL && 2 * region.ground(setting) > region.area;
        const Verdict verdict = is_residue                                                    ? GHOST
                                : root.verdict == LIGHT                                       ? LIGHT
                                : is_ghost                                                    ? GHOST
                                : is_lit                                                      ? LIGHT
                                : root.verdict >= BRIEF && region.body > 0 && is_shadow(index) ? SHADOW
                                                                                              : root.verdict;
        block.verdict = verdict, block.lost = 0;
        block.is_learned = verdict == LIGHT ? block.still >= 2 * STILL : verdict == CLUTTER && (track.age >= CLUTTER_LASTS || (setting.in_weather && region.core == 0));
        block.has_arrived = track.is_object || (verdict >= BRIEF && (track.steps > 0 || (track.age > 0 && region.is_upright())));
        nodes[index].track = track;
        ((u16*)job.reports)[index] = track.number << 4 | track.has_travelled << 3 | verdict;
        for (u32 y = 0; y < SIDE && verdict >= BRIEF; y++) {
            job.paint(index % columns * PIXELS, index / columns * PIXELS + 2 * y, block.foreground.row[y], block.changing.row[y]);
        }
    }
};

template <class T> INLINE void judge_regions(const MotionJob& job) {
    __shared__ u32 cluttered, list[THREADS];
    __shared__ i32 listed;
    if (threadIdx.x == 0) cluttered = listed = 0;
    __syncthreads();
    for (u32 index = threadIdx.x; index < job.columns() * job.rows(); index += THREADS) {
        const u32 at = job.blocks()[index].foreground.all ? atomicAdd(&listed, 1) : THREADS;
        if (at < THREADS) list[at] = index;
    }
    __syncthreads();
    Setting setting = {{(i32)(job.width + 1) / 2, (i32)(job.height + 1) / 2}, *job.global(), job.rates};
    setting.in_weather = setting.global.clutter >= WEATHER;
    setting.large = max(setting.extent[0] * setting.extent[1] / LARGE, LEAST_SOLID);
    const Camera<T> camera = {job, setting, job.blocks(), (Node*)job.nodes(), job.columns(), job.rows(), list, (u32)listed};

    const bool any = camera.each([&](u32 index) {
        Node& node = camera.nodes[index];
        node.root = index, node.best = 0, node.region = {};
        node.region.bounds = {{0x7fffffff, 0x7fffffff}, {-1, -1}};
        return true;
    });
    if (any) {
        while (camera.each([&](u32 index) { return camera.join(index); })) continue;
        camera.each([&](u32 index) { return camera.add(index), false; });
        camera.each([&](u32 index) { return camera.offer_track(index), false; });
        camera.each([&](u32 index) {
            if (camera.nodes[index].root == index) atomicOr(&cluttered, camera.follow(index));
            return false;
        });
        camera.each([&](u32 index) { return camera.judge(index), false; });
    }
    if (threadIdx.x == 0) {
        const i32 rise = __popc(cluttered) * 256 - setting.global.clutter;
        job.global()->clutter += rise * (rise > 0 ? job.rates.recent : job.rates.lasting) >> FRACTION;
    }
}

KERNEL __launch_bounds__(THREADS) motion_regions(const MotionJob* table, MotionJob only) {
    const MotionJob job = job_of(table, only);
    job.kind == U8 ? judge_regions<u8>(job) : judge_regions<u16>(job);
}
