// Cuts a rectangle from a YCbCr frame, scales it, and writes it as a network's input. A thread makes one pixel.
#include "sampling.cuh"

// These mirror src/ops/crop.rs.
constexpr u32 THREADS = 256;

struct Window {
    const u8* first;
    Sampling across, down;
    u32 pitch, taps;

    INLINE i32 level(u32 x, u32 y) const {
        u32 sum = 0;
        for (u32 row = 0; row < taps; row++) {
            for (u32 column = 0; column < taps; column++) {
                sum += bilinear(first, pitch, across.between(x * taps + column), down.between(y * taps + row));
            }
        }
        return (sum + taps * taps / 2) / (taps * taps);
    }
};

struct CropJob {
    Window luma, cb, cr;
    float* target;
    u32 width, height, scaled_width, scaled_height;
    u32 plane[3];
    float mean[3], gain[3], padding;
};

KERNEL __launch_bounds__(THREADS) crop_to_tensor(const CropJob* table, CropJob only) {
    const CropJob job = table ? table[blockIdx.y] : only;
    const u32 at = blockIdx.x * THREADS + threadIdx.x, area = job.width * job.height;
    if (at >= area) return;
    const u32 x = at % job.width, y = at / job.width;
    float values[3] = {job.padding, job.padding, job.padding};
    if (x < job.scaled_width && y < job.scaled_height) {
        const i32 luma = job.luma.level(x, y);
        const i32 cb = job.cb.first ? job.cb.level(x, y) - 128 : 0, cr = job.cr.first ? job.cr.level(x, y) - 128 : 0;
        const i32 offsets[3] = {91881 * cr, -22553 * cb - 46802 * cr, 116130 * cb};
#pragma unroll
        for (u32 colour = 0; colour < 3; colour++) {
            const i32 level = min(max(luma + ((offsets[colour] + 32768) >> 16), 0), 255);
            values[colour] = ((float)level - job.mean[colour]) * job.gain[colour];
        }
    }
#pragma unroll
    for (u32 colour = 0; colour < 3; colour++) job.target[job.plane[colour] * area + at] = values[colour];
}
