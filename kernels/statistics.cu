// Sums and extremes under a mask. Each block writes those of a band of rows, and the host merges the bands.
#include "common.cuh"

constexpr u32 THREADS = 256;
constexpr u64 NO_RANK = ~0ull;

// Mirrors `StatisticsJob` in src/ops/cuda/statistics.rs.
struct StatisticsJob {
    u64 pixels, mask, bands;
    u32 pitch, mask_pitch, width, height;
    u32 band_rows;
    Kind kind;
};

// Orders pixels by `key`, and then in row order.
INLINE u64 rank(u32 key, u32 x, u32 y) { return (u64)key << 32 | y << 16 | x; }

// Mirrors `Moments` in src/ops/moments.rs.
struct Moments {
    u64 count, sum, squares, lowest, highest;

    INLINE void merge(const Moments& other) {
        count += other.count;
        sum += other.sum;
        squares += other.squares;
        lowest = min(lowest, other.lowest);
        highest = min(highest, other.highest);
    }
};

// Mirrors `RealMoments` there. `spread` is the sum of the squared distances from the mean.
struct RealMoments {
    u64 count;
    double mean, spread;
    u64 lowest, highest;

    INLINE void merge(const RealMoments& other) {
        if (other.count == 0) return;
        const double distance = other.mean - mean, share = (double)other.count / (double)(count + other.count);
        mean += distance * share;
        spread += other.spread + distance * distance * share * (double)count;
        count += other.count;
        lowest = min(lowest, other.lowest);
        highest = min(highest, other.highest);
    }
};

template <class T> struct WholeSums {
    typedef T Sample;
    Moments moments = {0, 0, 0, NO_RANK, NO_RANK};

    template <class Mask> INLINE void add(const Packed<4>& chunk, const Mask& on, u32 x, u32 y) {
        // Within a chunk, a value and its index are ranked in one word.
        u32 count = 0, sum = 0, lowest = ~0u, highest = ~0u;
#pragma unroll
        for (u32 index = 0; index < 16 / sizeof(T); index++) {
            const bool watched = on.template bits<u8>(index);
            const u32 value = watched ? chunk.bits<T>(index) : 0;
            count += watched;
            sum += value;
            moments.squares += (u64)value * value;
            lowest = min(lowest, watched ? value << 4 | index : ~0u);
            highest = min(highest, watched ? (value ^ 0xffff) << 4 | index : ~0u);
        }
        if (count == 0) return;
        moments.merge({count, sum, 0, rank(lowest >> 4, x + lowest % 16, y),
                       rank(highest >> 4 | 0xffff0000u, x + highest % 16, y)});
    }

    INLINE Moments finish() const { return moments; }
};

// Sums distances from the first pixel, so that a large mean does not swamp a small deviation.
struct RealSums {
    typedef u32 Sample;
    u32 count = 0;
    double pivot = 0, sum = 0, squares = 0;
    u64 lowest = NO_RANK, highest = NO_RANK;

    INLINE void add(const Packed<4>& chunk, const Packed<1>& on, u32 x, u32 y) {
#pragma unroll
        for (u32 index = 0; index < 4; index++) {
            const float value = __uint_as_float(chunk.word[index]);
            if (!on.bits<u8>(index) || value != value) continue;
            if (count++ == 0) pivot = value;
            const double distance = value - pivot;
            sum += distance;
            squares += distance * distance;
            const u32 bits = value == 0 ? 0 : chunk.word[index];
            const u32 key = bits >> 31 ? ~bits : bits | 0x80000000u;
            lowest = min(lowest, rank(key, x + index, y));
            highest = min(highest, rank(~key, x + index, y));
        }
    }

    INLINE RealMoments finish() const {
        const double offset = count ? sum / count : 0;
        return {count, pivot + offset, squares - sum * offset, lowest, highest};
    }
};

// Lane 0 ends up with the first `lanes` lanes' moments merged.
template <class M> INLINE void merge_lanes(M& moments, u32 lanes) {
    for (u32 distance = lanes / 2; distance > 0; distance /= 2) {
        u64 words[5];
        M other;
        memcpy(words, &moments, sizeof words);
#pragma unroll
        for (u32 index = 0; index < 5; index++) words[index] = __shfl_down_sync(ALL_LANES, words[index], distance);
        memcpy(&other, words, sizeof words);
        moments.merge(other);
    }
}

template <class Sums> INLINE void measure_band(const StatisticsJob& job, u32 top) {
    typedef typename Sums::Sample T;
    constexpr u32 samples = 16 / sizeof(T), warps = THREADS / WARP;
    const u32 across = (job.width + samples - 1) / samples, chunks = across * min(job.band_rows, job.height - top);
    Sums sums;
    for (u32 chunk = threadIdx.x; chunk < chunks; chunk += THREADS) {
        const u32 x = chunk % across * samples, y = top + chunk / across, left = job.width - x;
        const Packed<4> pixels = load<T, 4>(job.pixels + (u64)y * job.pitch + x * sizeof(T), left);
        Packed<samples / 4> on;
        if (job.mask) {
            on = load<u8, samples / 4>(job.mask + (u64)y * job.mask_pitch + x, left);
        } else {
#pragma unroll
            for (u32 word = 0; word < samples / 4; word++) {
                on.word[word] = left >= 4 * word + 4 ? ~0u : left > 4 * word ? ~0u >> (8 * (4 * word + 4 - left)) : 0;
            }
        }
        sums.add(pixels, on, x, y);
    }
    auto moments = sums.finish();
    typedef decltype(moments) M;
    __shared__ M of_warp[warps];
    merge_lanes(moments, WARP);
    if (threadIdx.x % WARP == 0) of_warp[threadIdx.x / WARP] = moments;
    __syncthreads();
    if (threadIdx.x >= WARP) return;
    moments = of_warp[threadIdx.x % warps];
    merge_lanes(moments, warps);
    if (threadIdx.x == 0) ((M*)job.bands)[blockIdx.x] = moments;
}

// A row of blocks for each job. Without a table there is only one.
KERNEL __launch_bounds__(THREADS) statistics(const StatisticsJob* table, StatisticsJob only) {
    const StatisticsJob job = table ? table[blockIdx.y] : only;
    const u32 top = blockIdx.x * job.band_rows;
    if (top >= job.height) return;
    if (job.kind == U8) {
        measure_band<WholeSums<u8>>(job, top);
    } else if (job.kind == U16) {
        measure_band<WholeSums<u16>>(job, top);
    } else {
        measure_band<RealSums>(job, top);
    }
}
