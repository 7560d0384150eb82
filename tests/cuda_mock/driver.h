// The mock's contexts, streams and events.
//
// The variable CUDA_MOCK holds options, separated by commas:
//   integrated       claims to share the host's memory, as a Jetson does
//   absent           has a driver but no GPU
//   no_cufft         is installed without its cuFFT, by tests/support/cuda_mock.rs
//   driver=N         claims this driver version, instead of 11040
//   fail_launch=N    the Nth kernel makes an illegal access when its turn comes, which ends the context
//   hang_launch=N    the call that launches the Nth kernel never returns
//   lose_launch=N    the Nth kernel does nothing, and no error tells
//   fail_call=N      the Nth call in a context fails at once, which ends the context too
//   memory=N         has N bytes of device memory
//   delay=N          holds a quarter of all operations back for up to N microseconds, instead of 200
//   seed=N           seeds the delays and the orders
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <string>

// The driver's own numbers.
enum Status {
    SUCCESS = 0,
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    NO_DEVICE = 100,
    INVALID_CONTEXT = 201,
    INVALID_HANDLE = 400,
    NOT_FOUND = 500,
    NOT_READY = 600,
    ILLEGAL_ADDRESS = 700,
    UNKNOWN = 999,
};

using Clock = std::chrono::steady_clock;
using Lock = std::unique_lock<std::mutex>;

// Those of the calling thread, if `mock_options` gave it any, and otherwise CUDA_MOCK's.
uint64_t option(const std::string& name, uint64_t otherwise = 0);

// Counts the device memory in use on the calling thread's GPU. Each call of `mock_options` with
// options gives the thread a GPU of its own, so that tests in one process do not see each other.
uint64_t* memory_counter();

struct Context {
    uint64_t* allocated = memory_counter();
    uint64_t calls_to_failure = option("fail_call"), launches_to_failure = option("fail_launch");
    uint64_t launches_to_loss = option("lose_launch");
    uint64_t longest_delay = option("delay", 200), memory = option("memory", 8ull << 30);
    std::minstd_rand random{(unsigned)option("seed", 1)};
    Status fault = SUCCESS;
    unsigned references = 1;
};

// One recording of an event.
struct Mark {
    bool reached = false;
    Clock::time_point when;
};

struct Operation {
    std::function<void()> work;
    std::shared_ptr<Mark> awaits, reaches;
    bool faults = false;
    Clock::time_point not_before;
};

struct Stream {
    Context* context;
    std::deque<Operation> queue;
};

// Guards all of the mock's state. It is not held while an operation runs.
std::mutex& state();

// For misuse that would be undefined with the real driver.
[[noreturn]] void die(const char* why);

// Runs a call that needs a current context without a fault.
Status in_context(const std::function<Status(Context&, Lock&)>& call);

// The current context, with or without a fault, or null.
Context* current_context();

Status enqueue(Context& context, Stream* stream, Operation operation);

// Waits until no operation of the context is running, or with `queued`, until none is left.
void settle(Context& context, Lock& lock, bool queued);

// Queues `work`, for the cuFFT mock.
extern "C" Status mock_enqueue(Stream* stream, const std::function<void()>& work);
