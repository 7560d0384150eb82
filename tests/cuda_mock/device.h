// What CUDA C offers a kernel, for compiling one for the host. One block runs at a time.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>
#include <tuple>
#include <type_traits>
#include <utility>

#define __global__
#define __device__
#define __host__
#define __constant__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes) alignas(bytes)
#define __shared__ static

struct dim3 { unsigned x, y, z; };
struct alignas(4) uchar4 { unsigned char x, y, z, w; };
struct alignas(8) ushort4 { unsigned short x, y, z, w; };
struct alignas(8) uint2 { unsigned x, y; };
struct alignas(16) uint4 { unsigned x, y, z, w; };
struct alignas(8) int2 { int x, y; };
struct alignas(16) int4 { int x, y, z, w; };
struct alignas(8) float2 { float x, y; };
struct alignas(16) float4 { float x, y, z, w; };

extern dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace emulated {

// Takes a copy of a launch's arguments, and gives what each of its threads runs.
using Kernel = std::function<std::function<void()>(void** arguments)>;
bool add_kernel(const char* name, Kernel kernel);
const Kernel* find_kernel(const char* name);
void run_grid(dim3 blocks, dim3 threads, unsigned seed, const std::function<void()>& body);

// Waits for the block's other threads, and counts those whose `vote` is true.
unsigned barrier(bool vote);

// Waits for the other lanes of `mask`, and gives `source`'s value and the lanes whose value is not 0.
struct Exchanged { uint64_t value; unsigned ballot; };
Exchanged exchange(unsigned mask, uint64_t value, unsigned source);
unsigned lane();

template <class... Parameters, size_t... Index>
std::function<void()> with_arguments(void (*kernel)(Parameters...), void** arguments, std::index_sequence<Index...>) {
    std::tuple<Parameters...> copy;
    (std::memcpy((void*)&std::get<Index>(copy), arguments[Index], sizeof(Parameters)), ...);
    return [=] { std::apply(kernel, copy); };
}

template <class... Parameters> Kernel wrap(void (*kernel)(Parameters...)) {
    return [=](void** arguments) { return with_arguments(kernel, arguments, std::index_sequence_for<Parameters...>()); };
}

template <class To, class From> To reinterpret(From from) {
    To to{};
    std::memcpy(&to, &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
    return to;
}

// A source outside the caller's group of `width` lanes gives the caller's own value.
template <class T> T shuffle(unsigned mask, T value, unsigned source, unsigned width) {
    if (source / width != lane() / width) source = lane();
    return reinterpret<T>(exchange(mask, reinterpret<uint64_t>(value), source).value);
}

template <unsigned BITS, class Operation> unsigned each_field(unsigned a, unsigned b, Operation operation) {
    constexpr unsigned field = (1u << BITS) - 1;
    unsigned result = 0;
    for (unsigned at = 0; at < 32; at += BITS) result |= (operation(a >> at & field, b >> at & field) & field) << at;
    return result;
}

inline unsigned distance(unsigned a, unsigned b) { return a > b ? a - b : b - a; }

}  // namespace emulated

#define REGISTER_KERNEL(name) static const bool registered_##name = emulated::add_kernel(#name, emulated::wrap(name))

inline void __syncthreads() { emulated::barrier(false); }
inline int __syncthreads_count(int vote) { return emulated::barrier(vote); }
inline int __syncthreads_or(int vote) { return emulated::barrier(vote) != 0; }
inline int __syncthreads_and(int vote) { return emulated::barrier(!vote) == 0; }
inline void __threadfence() {}
inline void __syncwarp(unsigned mask = ~0u) { emulated::exchange(mask, 0, emulated::lane()); }
inline unsigned __ballot_sync(unsigned mask, int vote) { return emulated::exchange(mask, vote != 0, emulated::lane()).ballot; }
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }

template <class T> T __shfl_sync(unsigned mask, T value, unsigned source, unsigned width = 32) {
    return emulated::shuffle(mask, value, emulated::lane() / width * width + source % width, width);
}
template <class T> T __shfl_up_sync(unsigned mask, T value, unsigned by, unsigned width = 32) {
    return emulated::shuffle(mask, value, emulated::lane() - by, width);
}
template <class T> T __shfl_down_sync(unsigned mask, T value, unsigned by, unsigned width = 32) {
    return emulated::shuffle(mask, value, emulated::lane() + by, width);
}
template <class T> T __shfl_xor_sync(unsigned mask, T value, unsigned bits, unsigned width = 32) {
    return emulated::shuffle(mask, value, emulated::lane() ^ bits, width);
}

template <class A, class B> std::common_type_t<A, B> min(A a, B b) {
    const std::common_type_t<A, B> first = a, second = b;
    return first < second ? first : second;
}
template <class A, class B> std::common_type_t<A, B> max(A a, B b) {
    const std::common_type_t<A, B> first = a, second = b;
    return first > second ? first : second;
}
using std::abs;

// Threads change over only at barriers and shuffles, so every access is atomic.
template <class T, class U> T atomicExch(T* address, U value) { return std::exchange(*address, (T)value); }
template <class T, class U> T atomicAdd(T* address, U value) { return atomicExch(address, *address + (T)value); }
template <class T, class U> T atomicOr(T* address, U value) { return atomicExch(address, *address | (T)value); }
template <class T, class U> T atomicMin(T* address, U value) { return atomicExch(address, min(*address, (T)value)); }
template <class T, class U> T atomicMax(T* address, U value) { return atomicExch(address, max(*address, (T)value)); }

template <class T> T __ldg(const T* address) { return *address; }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __ffs(unsigned bits) { return __builtin_ffs(bits); }
inline int __clz(unsigned bits) { return bits ? __builtin_clz(bits) : 32; }
inline unsigned __umulhi(unsigned a, unsigned b) { return (uint64_t)a * b >> 32; }
inline float __uint_as_float(unsigned bits) { return emulated::reinterpret<float>(bits); }
inline unsigned __float_as_uint(float value) { return emulated::reinterpret<unsigned>(value); }
inline unsigned __vabsdiffu4(unsigned a, unsigned b) { return emulated::each_field<8>(a, b, emulated::distance); }
inline unsigned __vabsdiffu2(unsigned a, unsigned b) { return emulated::each_field<16>(a, b, emulated::distance); }
inline uint2 make_uint2(unsigned x, unsigned y) { return {x, y}; }
inline uint4 make_uint4(unsigned x, unsigned y, unsigned z, unsigned w) { return {x, y, z, w}; }

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned picks) {
    const uint64_t bytes = (uint64_t)high << 32 | low;
    unsigned result = 0;
    for (unsigned byte = 0; byte < 4; byte++) result |= (bytes >> (picks >> 4 * byte & 7) * 8 & 255) << 8 * byte;
    return result;
}
