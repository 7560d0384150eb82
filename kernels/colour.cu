// Picks out the pixels whose chroma is among a set of colours. A thread makes one.
#include "common.cuh"

constexpr u32 THREADS = 256;

// Mirrors `ColourJob` in src/ops/colour.rs.
struct ColourJob {
    const u8 *table, *cb, *cr, *mask;
    u8* selected;
    u64 pixels;
};

KERNEL __launch_bounds__(THREADS) select_colours(const ColourJob* table, ColourJob only) {
    const ColourJob job = table ? table[blockIdx.y] : only;
    const u32 at = blockIdx.x * THREADS + threadIdx.x;
    if (at >= job.pixels) return;
    const u32 cb = job.cb[at], cr = job.cr[at];
    const bool watched = !job.mask || job.mask[at];
    job.selected[at] = watched && (job.table[cb * 32 + cr / 8] >> cr % 8 & 1);
}
