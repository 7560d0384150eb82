// Integer dot products. NVRTC 11.3 declares `__dp4a` and `__dp2a_lo`, but does not define them.
#pragma once

// `sum` plus the products of the four bytes of `a` and `b`.
__device__ __forceinline__ unsigned dot4(unsigned a, unsigned b, unsigned sum) {
#ifdef __CUDA_ARCH__
    asm("dp4a.u32.u32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
#else
    for (unsigned at = 0; at < 32; at += 8) sum += (a >> at & 255) * (b >> at & 255);
#endif
    return sum;
}

// `sum` plus the products of the two halves of `halves` and the two low bytes of `bytes`.
__device__ __forceinline__ unsigned dot2(unsigned halves, unsigned bytes, unsigned sum) {
#ifdef __CUDA_ARCH__
    asm("dp2a.lo.u32.u32 %0, %1, %2, %0;" : "+r"(sum) : "r"(halves), "r"(bytes));
#else
    sum += (halves & 0xffff) * (bytes & 255) + (halves >> 16) * (bytes >> 8 & 255);
#endif
    return sum;
}
