// Counts the pixels in a range, per tile. A tile is shared by 1 to 32 lanes, which take its rows in turn.
#include "common.cuh"
#include "dot.cuh"

// These mirror src/ops/cuda/count.rs.
constexpr u32 THREADS = 128;
constexpr u32 WHOLE_THREADS = 512;

constexpr u32 TOP_BITS = 0x80808080u;
constexpr u32 ONES = 0x01010101u;

// Mirrors `CountJob` in src/ops/cuda/count.rs.
struct CountJob {
    u64 pixels, mask, counts;
    u32 pitch, mask_pitch, width, height;
    u32 tile, columns, tiles, lane_bits;
    Kind kind;
    u32 low, high, counts_pitch;
};

// Compares four bytes at once. Each answer is the top bit of its byte.
struct ByteRange {
    u32 low, high;

    INLINE u32 inside(u32 bytes) const {
        // The subtractions compare the low seven bits, and never borrow from a neighbour.
        const u32 reaches = (bytes | TOP_BITS) - (low & ~TOP_BITS);
        const u32 exceeds = (bytes | TOP_BITS) - ((high & ~TOP_BITS) + ONES);
        const u32 at_least = (bytes & ~low) | (~(bytes ^ low) & reaches);
        const u32 above = (bytes & ~high) | (~(bytes ^ high) & exceeds);
        return at_least & ~above & TOP_BITS;
    }
};

INLINE u32 not_zero(u32 bytes) { return bytes | ((bytes & ~TOP_BITS) + ~TOP_BITS); }

// Tells the cache that these bytes are not read again, which makes a batch a tenth faster.
INLINE uint4 load_once(u64 address) {
#ifdef __CUDA_ARCH__
    uint4 all;
    asm("ld.global.cs.nc.v4.u32 {%0, %1, %2, %3}, [%4];" : "=r"(all.x), "=r"(all.y), "=r"(all.z), "=r"(all.w) : "l"(address));
    return all;
#else
    return *(const uint4*)address;
#endif
}

// The default tile, whole and aligned: all of a lane's loads are in flight at once.
template <bool MASKED, u32 LANES> INLINE u32 count_square(const CountJob& job, u64 pixels, u64 mask) {
    const ByteRange range = {job.low * ONES, job.high * ONES};
    u32 sum = 0;
#pragma unroll
    for (u32 y = 0; y < 16; y += LANES) {
        const uint4 row = load_once(pixels + (u64)y * job.pitch);
        uint4 on = {ONES, ONES, ONES, ONES};
        if (MASKED) on = __ldg((const uint4*)(mask + (u64)y * job.mask_pitch));
        sum = dot4(range.inside(row.x) & not_zero(on.x), ONES, sum);
        sum = dot4(range.inside(row.y) & not_zero(on.y), ONES, sum);
        sum = dot4(range.inside(row.z) & not_zero(on.z), ONES, sum);
        sum = dot4(range.inside(row.w) & not_zero(on.w), ONES, sum);
    }
    return sum >> 7;
}

// Up to sixteen bytes of a row, of which `left` pixels remain.
template <class T> INLINE u32 count_chunk(const CountJob& job, u64 pixels, u64 mask, u32 left) {
    constexpr u32 samples = 16 / sizeof(T);
    const Packed<4> chunk = load<T, 4>(pixels, left);
    Packed<samples / 4> on;
    if (job.mask) {
        on = load<u8, samples / 4>(mask, left);
    } else {
#pragma unroll
        for (u32 word = 0; word < samples / 4; word++) {
            on.word[word] = left >= 4 * word + 4 ? ONES : left > 4 * word ? ONES >> (8 * (4 * word + 4 - left)) : 0;
        }
    }
    u32 sum = 0;
    if constexpr (sizeof(T) == 1) {
        const ByteRange range = {job.low * ONES, job.high * ONES};
#pragma unroll
        for (u32 word = 0; word < 4; word++) sum += __popc(range.inside(chunk.word[word]) & not_zero(on.word[word]));
    } else {
#pragma unroll
        for (u32 index = 0; index < samples; index++) {
            const u32 bits = chunk.bits<T>(index);
            const float real = __uint_as_float(bits);
            const bool inside = sizeof(T) == 2 ? job.low <= bits && bits <= job.high
                                               : __uint_as_float(job.low) <= real && real <= __uint_as_float(job.high);
            sum += inside && on.template bits<u8>(index);
        }
    }
    return sum;
}

template <class T> INLINE u32 count_rows(const CountJob& job, u32 index, u32 lane) {
    const u32 left = index % job.columns * job.tile, top = index / job.columns * job.tile;
    const u32 width = min(job.tile, job.width - left), height = min(job.tile, job.height - top);
    const u64 pixels = job.pixels + (u64)top * job.pitch + left * sizeof(T);
    const u64 mask = job.mask + (u64)top * job.mask_pitch + left;
    if (sizeof(T) == 1 && width == 16 && height == 16 && (pixels | job.pitch | mask | job.mask_pitch) % 16 == 0) {
        if (job.lane_bits == 0) return job.mask ? count_square<true, 1>(job, pixels, mask) : count_square<false, 1>(job, pixels, mask);
        const u64 row = pixels + (u64)lane * job.pitch, mask_row = mask + (u64)lane * job.mask_pitch;
        if (job.lane_bits == 2) return job.mask ? count_square<true, 4>(job, row, mask_row) : count_square<false, 4>(job, row, mask_row);
    }
    u32 sum = 0;
    for (u32 y = lane; y < height; y += 1 << job.lane_bits) {
        for (u32 x = 0; x < width; x += 16 / sizeof(T)) {
            sum += count_chunk<T>(job, pixels + (u64)y * job.pitch + x * sizeof(T), mask + (u64)y * job.mask_pitch + x,
                                  width - x);
        }
    }
    return sum;
}

// A row of blocks for each job. Without a table there is only one. Asking for only four blocks to a
// multiprocessor leaves each thread the registers for all of its loads.
KERNEL __launch_bounds__(THREADS, 4) count_tiles(const CountJob* table, CountJob only) {
    const CountJob job = table ? table[blockIdx.y] : only;
    const u32 thread = blockIdx.x * THREADS + threadIdx.x;
    const u32 lanes = 1 << job.lane_bits, lane = thread & (lanes - 1), index = thread >> job.lane_bits;
    u32 sum = 0;
    if (index < job.tiles) {
        sum = job.kind == U8    ? count_rows<u8>(job, index, lane)
              : job.kind == U16 ? count_rows<u16>(job, index, lane)
                                : count_rows<u32>(job, index, lane);
    }
    for (u32 distance = 1; distance < lanes; distance *= 2) sum += __shfl_xor_sync(ALL_LANES, sum, distance);
    if (index < job.tiles && lane == 0) {
        ((u32*)(job.counts + (u64)(index / job.columns) * job.counts_pitch))[index % job.columns] = sum;
    }
}

template <class T> INLINE u32 count_share(const CountJob& job) {
    constexpr u32 samples = 16 / sizeof(T);
    const u32 across = (job.width + samples - 1) / samples;
    u32 sum = 0;
    for (u32 chunk = blockIdx.x * WHOLE_THREADS + threadIdx.x; chunk < across * job.height; chunk += gridDim.x * WHOLE_THREADS) {
        const u32 x = chunk % across * samples, y = chunk / across;
        sum += count_chunk<T>(job, job.pixels + (u64)y * job.pitch + x * sizeof(T), job.mask + (u64)y * job.mask_pitch + x,
                              job.width - x);
    }
    return sum;
}

INLINE u32 add_lanes(u32 sum) {
    for (u32 distance = 1; distance < WARP; distance *= 2) sum += __shfl_xor_sync(ALL_LANES, sum, distance);
    return sum;
}

// Takes no notice of tiles. Each block writes the count of its share of the plane, and the host adds them.
KERNEL __launch_bounds__(WHOLE_THREADS) count_whole(CountJob job) {
    __shared__ u32 of_warp[WHOLE_THREADS / WARP];
    u32 sum = add_lanes(job.kind == U8 ? count_share<u8>(job) : job.kind == U16 ? count_share<u16>(job) : count_share<u32>(job));
    if (threadIdx.x % WARP == 0) of_warp[threadIdx.x / WARP] = sum;
    __syncthreads();
    if (threadIdx.x >= WARP) return;
    sum = add_lanes(threadIdx.x < WHOLE_THREADS / WARP ? of_warp[threadIdx.x] : 0);
    if (threadIdx.x == 0) ((u32*)job.counts)[blockIdx.x] = sum;
}
