// The exact area resize. A block makes 128 columns of some rows, and a thread walks down one column.
//
// At the usual ratios the block first copies its part of the source to shared memory in wide loads,
// so that a frame is read once even where the GPU does not cache it, as in a Jetson's mapped memory.
#include "common.cuh"
#include "dot.cuh"

constexpr u32 THREADS = 128;
// Mirrors `PATCH_CHUNKS` in src/ops/cuda/area.rs.
constexpr u32 PATCH_CHUNKS = 1280;
// Loads that a thread starts before it stores the first.
constexpr u32 IN_FLIGHT = 5;

// The lengths of a source and a target pixel, in the largest unit that divides both.
struct Axis {
    u32 source, target;
};

struct Divisor {
    u32 value, reciprocal;

    INLINE u32 divide(u32 number) const {
        const u32 estimate = __umulhi(number, reciprocal);
        return estimate + (number - estimate * value >= value);
    }
};

// Mirrors `ResizeJob` in src/ops/cuda/area.rs.
struct ResizeJob {
    u64 source, target;
    // Bytes from a pixel of the unturned picture to the next on its right, and to the one below.
    i32 right, below;
    u32 pitch, step, shift, source_width;
    Kind source_kind, target_kind;
    u32 width, height;
    Axis across, down;
    Divisor area;
    // Its value is 0 where levels are not mapped.
    Divisor span;
    u32 black;
    u32 block_columns, block_rows;
    // How many words of a source row hold a target pixel. 0: read straight from the source.
    u32 words;
};

INLINE void put(const ResizeJob& job, u64 address, u32 mean) {
    if (job.span.value) {
        const u32 above = min(max(mean, job.black) - job.black, job.span.value);
        mean = job.span.divide(above * 255 + job.span.value / 2);
    }
    if (job.target_kind == U8) {
        *(u8*)address = mean;
    } else {
        *(u16*)address = mean;
    }
}

INLINE u64 target_address(const ResizeJob& job, u32 x, u32 y) { return job.target + (i64)x * job.right + (i64)y * job.below; }

// The length that source pixel `pixel` shares with the target pixel that begins at `start`.
INLINE u32 overlap(Axis axis, u32 start, u32 pixel) {
    return min(start + axis.target, (pixel + 1) * axis.source) - max(start, pixel * axis.source);
}

template <class T> INLINE void resize_directly(const ResizeJob& job, u32 x, u32 top, u32 bottom) {
    if (x >= job.width) return;
    const u64 area = (u64)job.across.target * job.down.target;
    const u32 left = x * job.across.target, first = left / job.across.source;
    for (u32 y = top; y < bottom; y++) {
        const u32 start = y * job.down.target;
        u64 sum = area / 2;
        for (u32 row = start / job.down.source; row * job.down.source < start + job.down.target; row++) {
            const T* samples = (const T*)(job.source + (u64)row * job.pitch);
            u32 across = 0;
            for (u32 pixel = first; pixel * job.across.source < left + job.across.target; pixel++) {
                across += (__ldg(samples + pixel * job.step) >> job.shift) * overlap(job.across, left, pixel);
            }
            sum += (u64)across * overlap(job.down, start, row);
        }
        put(job, target_address(job, x, y), sum >> 32 ? sum / area : job.area.divide(sum));
    }
}

// Copies `chunks` times sixteen bytes of `rows` rows, in each of which `length` bytes may be read.
template <class T> INLINE void stage(uint4* patch, u64 source, u32 pitch, u32 length, u32 chunks, u32 rows) {
    const Divisor per_row = {chunks, ~0u / chunks};
    const u32 total = rows * chunks;
    if ((source | pitch) % 16 != 0 || 16 * chunks > length) {
        for (u32 index = threadIdx.x; index < total; index += THREADS) {
            const u32 row = per_row.divide(index), byte = 16 * (index - row * chunks);
            const Packed<4> some = load<T, 4>(source + (u64)row * pitch + byte, (length - byte) / sizeof(T));
            patch[index] = {some.word[0], some.word[1], some.word[2], some.word[3]};
        }
        return;
    }
    for (u32 first = threadIdx.x; first < total; first += IN_FLIGHT * THREADS) {
        uint4 loaded[IN_FLIGHT];
#pragma unroll
        for (u32 turn = 0; turn < IN_FLIGHT; turn++) {
            const u32 index = min(first + turn * THREADS, total - 1), row = per_row.divide(index);
            loaded[turn] = __ldg((const uint4*)(source + (u64)row * pitch) + (index - row * chunks));
        }
#pragma unroll
        for (u32 turn = 0; turn < IN_FLIGHT; turn++) {
            if (first + turn * THREADS < total) patch[first + turn * THREADS] = loaded[turn];
        }
    }
}

// The weights of one target column, a byte for each sample in `WORDS` words of a source row.
template <class T, u32 WORDS> struct Column {
    static constexpr u32 each = 4 / sizeof(T);
    u32 weights[WORDS] = {};
    u32 first_word, shift;

    INLINE Column(const ResizeJob& job, u32 x) : shift(job.shift) {
        const u32 start = x * job.across.target, first = start / job.across.source;
        first_word = first * job.step / each;
        for (u32 pixel = first; pixel * job.across.source < start + job.across.target; pixel++) {
            const u32 slot = pixel * job.step - first_word * each;
            const u32 weight = overlap(job.across, start, pixel) << (slot % each * 8);
#pragma unroll
            for (u32 word = 0; word < WORDS; word++) weights[word] |= slot / each == word ? weight : 0;
        }
    }

    INLINE u32 add(const u32* row, u32 sum) const {
#pragma unroll
        for (u32 word = 0; word < WORDS; word++) {
            sum = sizeof(T) == 1 ? dot4(row[word], weights[word], sum)
                                 : dot2(row[word] >> shift & (0xffffu >> shift) * 0x10001u, weights[word], sum);
        }
        return sum;
    }
};

template <class T, u32 WORDS> INLINE void resize_staged(const ResizeJob& job, uint4* patch, u32 left, u32 top, u32 bottom) {
    const Axis across = job.across, down = job.down;
    const u32 apart = job.step * sizeof(T), right = min(left + THREADS, job.width);
    const u32 first_byte = left * across.target / across.source * apart / 16 * 16;
    const u32 last_byte = (right * across.target - 1) / across.source * apart;
    const u32 chunks = (last_byte - first_byte) / 16 + 1;
    const u32 first_row = top * down.target / down.source, last_row = (bottom * down.target - 1) / down.source;
    stage<T>(patch, job.source + (u64)first_row * job.pitch + first_byte, job.pitch,
             (job.source_width - 1) * apart + sizeof(T) - first_byte, chunks, last_row - first_row + 1);
    const u32 x = left + threadIdx.x;
    const Column<T, WORDS> column(job, x);
    __syncthreads();
    if (x >= job.width) return;

    const u32* row = (const u32*)patch + (column.first_word - first_byte / 4);
    u64 address = target_address(job, x, top);
    if (down.source == 1) {
        // A whole ratio: every row counts once.
        for (u32 y = top; y < bottom; y++, address += job.below) {
            u32 sum = job.area.value / 2;
#pragma unroll 1
            for (u32 taken = 0; taken < down.target; taken++, row += 4 * chunks) sum = column.add(row, sum);
            put(job, address, job.area.divide(sum));
        }
        return;
    }
    u32 current = column.add(row, 0), unused = (first_row + 1) * down.source - top * down.target;
    for (u32 y = top; y < bottom; y++, address += job.below) {
        u32 sum = job.area.value / 2, needed = down.target;
#pragma unroll 1
        while (needed > unused) {
            sum += current * unused;
            needed -= unused;
            row += 4 * chunks;
            current = column.add(row, 0);
            unused = down.source;
        }
        unused -= needed;
        put(job, address, job.area.divide(sum + current * needed));
    }
}

template <class T> INLINE void resize_block(const ResizeJob& job, uint4* patch, u32 left, u32 top) {
    const u32 bottom = min(top + job.block_rows, job.height);
    if (job.words == 2) {
        resize_staged<T, 2>(job, patch, left, top, bottom);
    } else if (job.words == 4) {
        resize_staged<T, 4>(job, patch, left, top, bottom);
    } else {
        resize_directly<T>(job, left + threadIdx.x, top, bottom);
    }
}

// A row of blocks for each job. Without a table there is only one.
KERNEL __launch_bounds__(THREADS) resize_area(const ResizeJob* table, ResizeJob only) {
    // A column may read, with weights of 0, up to a chunk beyond the last row.
    __shared__ uint4 patch[PATCH_CHUNKS + 1];
    const ResizeJob job = table ? table[blockIdx.y] : only;
    const u32 left = blockIdx.x % job.block_columns * THREADS, top = blockIdx.x / job.block_columns * job.block_rows;
    if (top >= job.height) return;
    if (job.source_kind == U8) {
        resize_block<u8>(job, patch, left, top);
    } else {
        resize_block<u16>(job, patch, left, top);
    }
}
