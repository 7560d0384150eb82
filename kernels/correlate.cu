// Multiplies the spectra of pairs of images, between the forward and the inverse FFT.
#include "common.cuh"

constexpr u32 THREADS = 128;
constexpr float LEAST_NORMAL = 1.17549435e-38f;

// Mirrors `SpectraJob` in src/ops/cuda/correlate.rs. The product replaces the first spectra.
struct SpectraJob {
    u64 first, second;
    u32 bins;
    float scale;
    u32 phase_only, unused;
};

INLINE float2 prepare(const SpectraJob& job, float2 bin) {
    const float real = bin.x * job.scale, imaginary = bin.y * job.scale;
    if (!job.phase_only) return {real, imaginary};
    const float square = real * real + imaginary * imaginary;
    if (!(square >= LEAST_NORMAL)) return {0, 0};
    return {real / sqrtf(square), imaginary / sqrtf(square)};
}

// A row of blocks for each pair.
KERNEL __launch_bounds__(THREADS) multiply_spectra(SpectraJob job) {
    const u32 bin = blockIdx.x * THREADS + threadIdx.x;
    if (bin >= job.bins) return;
    const u64 index = (u64)blockIdx.y * job.bins + bin;
    float2* product = (float2*)job.first + index;
    const float2 a = prepare(job, *product), b = prepare(job, ((const float2*)job.second)[index]);
    // The means say nothing about a shift.
    *product = bin == 0 ? float2{0, 0} : float2{a.x * b.x + a.y * b.y, a.x * b.y - a.y * b.x};
}
