// What the kernels share: integer names, and loads of sixteen bytes at any alignment.
#pragma once

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef int i32;
typedef long long i64;

#define KERNEL extern "C" __global__ void
#define INLINE __device__ __forceinline__

constexpr u32 WARP = 32;
constexpr u32 ALL_LANES = 0xffffffffu;

// Mirrors `Kind` in src/ops/pixel.rs.
enum Kind : u32 { U8, U16, F32 };

// Consecutive samples in registers.
template <u32 WORDS> struct Packed {
    u32 word[WORDS];

    // The bits of sample `index`, which must be a constant for this to stay in registers.
    template <class T> INLINE u32 bits(u32 index) const {
        constexpr u32 each = 4 / sizeof(T);
        return word[index / each] >> (index % each * 8 * sizeof(T)) & 0xffffffffu >> (32 - 8 * sizeof(T));
    }
};

// The first `count` samples at `address`, followed by zeros. Nothing beyond them is read.
template <class T, u32 WORDS> INLINE Packed<WORDS> load(u64 address, u32 count) {
    constexpr u32 each = 4 / sizeof(T);
    Packed<WORDS> packed;
    if constexpr (WORDS == 4) {
        if (count >= 4 * each && address % 16 == 0) {
            const uint4 all = __ldg((const uint4*)address);
            return {{all.x, all.y, all.z, all.w}};
        }
    }
#pragma unroll
    for (u32 word = 0; word < WORDS; word++) {
        packed.word[word] = 0;
        if (address % 4 == 0 && (word + 1) * each <= count) {
            packed.word[word] = __ldg((const u32*)address + word);
        } else if constexpr (each > 1) {
#pragma unroll
            for (u32 part = 0; part < each; part++) {
                if (word * each + part < count) {
                    packed.word[word] |= (u32)__ldg((const T*)address + word * each + part) << (part * 8 * sizeof(T));
                }
            }
        }
    }
    return packed;
}
