// Runs a grid on one host thread. Each GPU thread is a fibre that runs until it has to wait.
// Blocks, warps and lanes go in a random order, so that a missing barrier gives wrong results.
#include <sys/mman.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "device.h"
#include "driver.h"

dim3 threadIdx, blockIdx, blockDim, gridDim;

// Saves the registers that a call preserves, and goes on with those saved on another stack.
// `swapcontext` would do, but makes a system call each time.
extern "C" __attribute__((visibility("hidden"))) void switch_stack(void*** from, void** to);
#if defined(__x86_64__)
asm(R"(.pushsection .text
switch_stack:
    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
    mov %rsp, (%rdi); mov %rsi, %rsp
    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
    pop %rax; jmp *%rax
.popsection)");
constexpr int FRAME_WORDS = 8, RETURN_WORD = 6;
#elif defined(__aarch64__)
asm(R"(.pushsection .text
.balign 4
switch_stack:
    stp x29, x30, [sp, -160]!; stp x19, x20, [sp, 16]; stp x21, x22, [sp, 32]; stp x23, x24, [sp, 48]
    stp x25, x26, [sp, 64]; stp x27, x28, [sp, 80]
    stp d8, d9, [sp, 96]; stp d10, d11, [sp, 112]; stp d12, d13, [sp, 128]; stp d14, d15, [sp, 144]
    mov x9, sp; str x9, [x0]; mov sp, x1
    ldp d8, d9, [sp, 96]; ldp d10, d11, [sp, 112]; ldp d12, d13, [sp, 128]; ldp d14, d15, [sp, 144]
    ldp x25, x26, [sp, 64]; ldp x27, x28, [sp, 80]
    ldp x19, x20, [sp, 16]; ldp x21, x22, [sp, 32]; ldp x23, x24, [sp, 48]; ldp x29, x30, [sp], 160
    ret
.popsection)");
constexpr int FRAME_WORDS = 20, RETURN_WORD = 1;
#endif

namespace emulated {
namespace {

constexpr unsigned WARP = 32, MOST_THREADS = 1024;
// Not a multiple of a page, so that the tops of the stacks do not share cache lines.
constexpr size_t STACK_BYTES = 65536 + 320;
// What a lane reads from one that takes no part in the shuffle.
constexpr uint64_t UNDEFINED = 0xdeadbeefdeadbeef;

enum class State { RUNNABLE, IN_EXCHANGE, AT_BARRIER, DONE };

struct Fibre {
    void** stack;
    State state;
    dim3 index;
    unsigned mask, source;
    uint64_t value;
    Exchanged result;
};

Fibre fibres[MOST_THREADS];
Fibre* running;
void** scheduler;
const std::function<void()>* kernel_body;
unsigned votes;

void suspend(State state) {
    running->state = state;
    switch_stack(&running->stack, scheduler);
}

// A fibre serves the same thread of one block after another.
void fibre_main() {
    for (;;) {
        (*kernel_body)();
        suspend(State::DONE);
    }
}

void start(Fibre& fibre) {
    static char* const stacks = (char*)mmap(nullptr, MOST_THREADS * STACK_BYTES, PROT_READ | PROT_WRITE,
                                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    fibre.stack = (void**)(stacks + (&fibre - fibres + 1) * STACK_BYTES) - FRAME_WORDS;
    fibre.stack[RETURN_WORD] = (void*)fibre_main;
}

// Completes the exchange that `lanes[first]` waits in, if all of its lanes have come.
bool complete_exchange(Fibre* lanes, unsigned count, unsigned first) {
    const unsigned mask = lanes[first].mask;
    unsigned present = 0, ballot = 0;
    for (unsigned lane = 0; lane < count; lane++) {
        if (!(mask >> lane & 1) || lanes[lane].state == State::DONE) continue;
        if (lanes[lane].state != State::IN_EXCHANGE || lanes[lane].mask != mask) return false;
        present |= 1u << lane;
        ballot |= unsigned(lanes[lane].value != 0) << lane;
    }
    if (!(present >> first & 1)) die("a lane is missing from the mask of its own shuffle");
    for (unsigned lane = 0; lane < count; lane++) {
        if (!(present >> lane & 1)) continue;
        const unsigned source = lanes[lane].source;
        lanes[lane].result = {present >> source & 1 ? lanes[source].value : UNDEFINED, ballot};
        lanes[lane].state = State::RUNNABLE;
    }
    return true;
}

// Runs a warp until each lane is done or at the barrier.
void run_warp(Fibre* lanes, unsigned count, unsigned scramble) {
    for (bool waiting = true; waiting;) {
        for (unsigned turn = 0; turn < WARP; turn++) {
            const unsigned lane = turn ^ scramble;
            if (lane >= count || lanes[lane].state != State::RUNNABLE) continue;
            running = &lanes[lane];
            threadIdx = running->index;
            switch_stack(&scheduler, running->stack);
        }
        bool progress = waiting = false;
        for (unsigned lane = 0; lane < count; lane++) {
            if (lanes[lane].state != State::IN_EXCHANGE) continue;
            waiting = true;
            progress |= complete_exchange(lanes, count, lane);
        }
        if (waiting && !progress) die("a shuffle waits for a lane that will never come");
    }
}

void run_block(unsigned threads, std::vector<unsigned>& warps, std::minstd_rand& random) {
    for (unsigned thread = 0; thread < threads; thread++) fibres[thread].state = State::RUNNABLE;
    for (bool again = true; again;) {
        std::shuffle(warps.begin(), warps.end(), random);
        for (unsigned warp : warps) run_warp(fibres + warp * WARP, min(WARP, threads - warp * WARP), random() % WARP);
        again = false;
        votes = 0;
        for (Fibre* fibre = fibres; fibre < fibres + threads; fibre++) {
            if (fibre->state != State::AT_BARRIER) continue;
            fibre->state = State::RUNNABLE;
            votes += fibre->value;
            again = true;
        }
    }
}

dim3 position(unsigned index, dim3 size) { return {index % size.x, index / size.x % size.y, index / size.x / size.y}; }

std::vector<unsigned> numbers_below(unsigned count) {
    std::vector<unsigned> numbers(count);
    std::iota(numbers.begin(), numbers.end(), 0);
    return numbers;
}

std::map<std::string, Kernel>& kernels() {
    static auto* all = new std::map<std::string, Kernel>;
    return *all;
}

}  // namespace

bool add_kernel(const char* name, Kernel kernel) { return kernels().emplace(name, kernel).second; }

const Kernel* find_kernel(const char* name) { return kernels().count(name) ? &kernels().at(name) : nullptr; }

unsigned lane() { return (running - fibres) % WARP; }

unsigned barrier(bool vote) {
    running->value = vote;
    suspend(State::AT_BARRIER);
    return votes;
}

Exchanged exchange(unsigned mask, uint64_t value, unsigned source) {
    running->mask = mask;
    running->value = value;
    running->source = source;
    suspend(State::IN_EXCHANGE);
    return running->result;
}

void run_grid(dim3 blocks, dim3 threads, unsigned seed, const std::function<void()>& body) {
    gridDim = blocks;
    blockDim = threads;
    kernel_body = &body;
    const unsigned count = threads.x * threads.y * threads.z;
    for (unsigned thread = 0; thread < count; thread++) {
        if (!fibres[thread].stack) start(fibres[thread]);
        fibres[thread].index = position(thread, threads);
    }
    std::minstd_rand random(seed);
    std::vector<unsigned> order = numbers_below(blocks.x * blocks.y * blocks.z), warps = numbers_below((count + WARP - 1) / WARP);
    std::shuffle(order.begin(), order.end(), random);
    for (unsigned block : order) {
        blockIdx = position(block, blocks);
        run_block(count, warps, random);
    }
}

}  // namespace emulated
