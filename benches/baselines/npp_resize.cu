// Prints the median microseconds for NPP's area resize of 1920x1080 to 640x360, queued back to back.
// nvcc -O3 -arch=native npp_resize.cu -lnppig -lnppc
#include <npp.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <vector>

int main() {
    constexpr int WIDTH = 1920, HEIGHT = 1080, FRAMES = 128, ROUNDS = 21;
    constexpr size_t FRAME = WIDTH * HEIGHT;
    cudaDeviceProp gpu;
    cudaStream_t stream;
    Npp8u *frames, *pictures;
    if (cudaGetDeviceProperties(&gpu, 0) || cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) ||
        cudaMalloc(&frames, FRAME * FRAMES) || cudaMalloc(&pictures, FRAME * FRAMES))
        return 1;
    const NppStreamContext context{stream, 0, gpu.multiProcessorCount, gpu.maxThreadsPerMultiProcessor,
                                   gpu.maxThreadsPerBlock, gpu.sharedMemPerBlock, gpu.major, gpu.minor,
                                   cudaStreamNonBlocking};
    std::vector<double> times;
    for (int round = 0; round < ROUNDS; round++) {
        const auto started = std::chrono::steady_clock::now();
        for (size_t at = 0; at < FRAME * FRAMES; at += FRAME) {
            if (nppiResize_8u_C1R_Ctx(frames + at, WIDTH, {WIDTH, HEIGHT}, {0, 0, WIDTH, HEIGHT}, pictures + at, 640,
                                      {640, 360}, {0, 0, 640, 360}, NPPI_INTER_SUPER, context))
                return 1;
        }
        if (cudaStreamSynchronize(stream)) return 1;
        times.push_back(std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - started).count());
    }
    std::sort(times.begin(), times.end());
    printf("%.3f\n", times[ROUNDS / 2] / FRAMES);
}
