// The absolute difference of two planes. A thread makes sixteen bytes.
#include "common.cuh"

constexpr u32 THREADS = 128;

// Mirrors `DifferenceJob` in src/ops/cuda/difference.rs. Each channel counts as a sample.
struct DifferenceJob {
    u64 first, second, target;
    u32 first_pitch, second_pitch, target_pitch, samples;
    Kind kind;
    u32 unused;
};

template <class T> INLINE void subtract(const DifferenceJob& job) {
    constexpr u32 samples = 16 / sizeof(T);
    const u32 x = (blockIdx.x * THREADS + threadIdx.x) * samples;
    if (x >= job.samples) return;
    const u64 y = blockIdx.y, target = job.target + y * job.target_pitch + x * sizeof(T);
    const u32 left = job.samples - x;
    const Packed<4> first = load<T, 4>(job.first + y * job.first_pitch + x * sizeof(T), left);
    const Packed<4> second = load<T, 4>(job.second + y * job.second_pitch + x * sizeof(T), left);
    Packed<4> result;
#pragma unroll
    for (u32 word = 0; word < 4; word++) {
        const u32 a = first.word[word], b = second.word[word];
        result.word[word] = sizeof(T) == 1 ? __vabsdiffu4(a, b) : __vabsdiffu2(a, b);
    }
    if (left >= samples && target % 16 == 0) {
        *(uint4*)target = {result.word[0], result.word[1], result.word[2], result.word[3]};
        return;
    }
#pragma unroll
    for (u32 index = 0; index < samples; index++) {
        if (index < left) ((T*)target)[index] = result.bits<T>(index);
    }
}

KERNEL __launch_bounds__(THREADS) absolute_difference(DifferenceJob job) {
    if (job.kind == U8) {
        subtract<u8>(job);
    } else {
        subtract<u16>(job);
    }
}
