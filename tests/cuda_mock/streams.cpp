// The mock's streams. One thread stands for the GPU: it takes the next operation of a random
// stream, after a random delay, so work is done in any order that streams and events allow.
#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

#include "device.h"
#include "driver.h"

namespace {

struct Event {
    Context* context;
    bool timed;
    std::shared_ptr<Mark> mark;
};

// These are never destroyed, because the GPU's thread outlives `main`.
auto& streams = *new std::vector<Stream*>;
auto& work_arrived = *new std::condition_variable;
auto& work_done = *new std::condition_variable;
Context* busy_with;

// A random stream whose next operation may run now, or else the time at which one may.
Stream* choose(Clock::time_point& wake) {
    const Clock::time_point now = Clock::now();
    std::vector<Stream*> ready;
    for (Stream* stream : streams) {
        if (stream->queue.empty()) continue;
        const Operation& next = stream->queue.front();
        if (next.awaits && !next.awaits->reached) continue;
        if (next.not_before <= now) ready.push_back(stream);
        wake = std::min(wake, next.not_before);
    }
    return ready.empty() ? nullptr : ready[ready[0]->context->random() % ready.size()];
}

void run_gpu() {
    Lock lock(state());
    for (;;) {
        Clock::time_point wake = Clock::now() + std::chrono::hours(1);
        Stream* stream = choose(wake);
        if (!stream) {
            work_arrived.wait_until(lock, wake);
            continue;
        }
        const Operation next = stream->queue.front();
        if (next.faults) stream->context->fault = ILLEGAL_ADDRESS;
        if (next.work && !stream->context->fault) {
            busy_with = stream->context;
            lock.unlock();
            next.work();
            lock.lock();
            busy_with = nullptr;
        }
        if (next.reaches) *next.reaches = {true, Clock::now()};
        stream->queue.pop_front();
        work_done.notify_all();
    }
}

Status check(Context& context, Stream* stream) {
    if (!stream) die("the default stream was used");
    if (!std::count(streams.begin(), streams.end(), stream)) die("a stream was used after its end");
    return stream->context == &context ? SUCCESS : INVALID_HANDLE;
}

// A kernel with its grid and a copy of its arguments.
struct Launch {
    unsigned across, down, deep, x, y, z;
    std::function<void()> body;
};

// The driver's CUDA_KERNEL_NODE_PARAMS.
struct NodeParameters {
    const emulated::Kernel* kernel;
    unsigned across, down, deep, x, y, z, shared_bytes;
    void **arguments, **extra;

    Launch launch() const {
        if (shared_bytes) die("dynamic shared memory is not emulated");
        return {across, down, deep, x, y, z, (*kernel)(arguments)};
    }
};

Status start(const Launch& launch, Stream* stream) {
    static std::atomic<uint64_t> launches;
    if (++launches == option("hang_launch"))
        for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
    return in_context([&](Context& context, Lock&) {
        const unsigned threads = launch.x * launch.y * launch.z;
        const bool empty = !launch.across || !launch.down || !launch.deep || !threads;
        if (empty || launch.across >> 31 || launch.down > 65535 || launch.deep > 65535 || threads > 1024) return INVALID_VALUE;
        Operation operation;
        operation.work = [launch, seed = (unsigned)context.random()] {
            emulated::run_grid({launch.across, launch.down, launch.deep}, {launch.x, launch.y, launch.z}, seed, launch.body);
        };
        if (context.launches_to_loss && --context.launches_to_loss == 0) operation.work = nullptr;
        operation.faults = context.launches_to_failure && --context.launches_to_failure == 0;
        return enqueue(context, stream, operation);
    });
}

}  // namespace

Status enqueue(Context& context, Stream* stream, Operation operation) {
    if (Status status = check(context, stream)) return status;
    const uint64_t delay = context.random() % 4 ? 0 : context.random() % (context.longest_delay + 1);
    operation.not_before = Clock::now() + std::chrono::microseconds(delay);
    stream->queue.push_back(std::move(operation));
    static std::once_flag started;
    std::call_once(started, [] { std::thread(run_gpu).detach(); });
    work_arrived.notify_one();
    return SUCCESS;
}

void settle(Context& context, Lock& lock, bool queued) {
    const auto has_work = [&](Stream* stream) { return stream->context == &context && !stream->queue.empty(); };
    work_done.wait(lock, [&] {
        return busy_with != &context && !(queued && std::any_of(streams.begin(), streams.end(), has_work));
    });
}

extern "C" {

Status mock_enqueue(Stream* stream, const std::function<void()>& work) {
    return in_context([&](Context& context, Lock&) { return enqueue(context, stream, {work}); });
}

Status cuStreamCreate(Stream** stream, unsigned flags) {
    constexpr unsigned NON_BLOCKING = 1;
    if (flags != NON_BLOCKING) die("a stream would wait for the default stream");
    return in_context([&](Context& context, Lock&) {
        streams.push_back(*stream = new Stream{&context});
        return SUCCESS;
    });
}

Status cuStreamSynchronize(Stream* stream) {
    return in_context([&](Context& context, Lock& lock) {
        if (Status status = check(context, stream)) return status;
        work_done.wait(lock, [&] { return stream->queue.empty(); });
        return context.fault;
    });
}

Status cuStreamDestroy_v2(Stream* stream) {
    Lock lock(state());
    work_done.wait(lock, [&] { return stream->queue.empty(); });
    streams.erase(std::find(streams.begin(), streams.end(), stream));
    delete stream;
    return SUCCESS;
}

Status cuStreamWaitEvent(Stream* stream, Event* event, unsigned) {
    return in_context([&](Context& context, Lock&) { return enqueue(context, stream, {nullptr, event->mark}); });
}

Status cuEventCreate(Event** event, unsigned flags) {
    constexpr unsigned DISABLE_TIMING = 2;
    return in_context([&](Context& context, Lock&) {
        *event = new Event{&context, !(flags & DISABLE_TIMING)};
        return SUCCESS;
    });
}

Status cuEventDestroy_v2(Event* event) {
    delete event;
    return SUCCESS;
}

Status cuEventRecord(Event* event, Stream* stream) {
    return in_context([&](Context& context, Lock&) {
        if (event->context != &context) return INVALID_HANDLE;
        event->mark = std::make_shared<Mark>();
        return enqueue(context, stream, {nullptr, nullptr, event->mark});
    });
}

Status cuEventQuery(Event* event) {
    return in_context([&](Context&, Lock&) { return !event->mark || event->mark->reached ? SUCCESS : NOT_READY; });
}

Status cuEventSynchronize(Event* event) {
    return in_context([&](Context& context, Lock& lock) {
        const std::shared_ptr<Mark> mark = event->mark;
        work_done.wait(lock, [&] { return !mark || mark->reached; });
        return context.fault;
    });
}

Status cuEventElapsedTime(float* milliseconds, Event* start, Event* end) {
    return in_context([&](Context&, Lock&) {
        if (!start->timed || !end->timed || !start->mark || !end->mark) return INVALID_HANDLE;
        if (!start->mark->reached || !end->mark->reached) return NOT_READY;
        *milliseconds = std::chrono::duration<float, std::milli>(end->mark->when - start->mark->when).count();
        return SUCCESS;
    });
}

Status cuLaunchKernel(const emulated::Kernel* kernel, unsigned across, unsigned down, unsigned deep, unsigned x, unsigned y,
                      unsigned z, unsigned shared_bytes, Stream* stream, void** arguments, void** extra) {
    return start(NodeParameters{kernel, across, down, deep, x, y, z, shared_bytes, arguments, extra}.launch(), stream);
}

// A graph, its one node and its executable form are each a Launch.
Status cuGraphCreate(Launch** graph, unsigned) {
    *graph = new Launch{};
    return SUCCESS;
}

Status cuGraphAddKernelNode(Launch** node, Launch* graph, const void*, size_t, const NodeParameters* parameters) {
    if (graph->body) die("a graph of several nodes is not emulated");
    *graph = parameters->launch();
    *node = graph;
    return SUCCESS;
}

Status cuGraphInstantiate_v2(Launch** executable, const Launch* graph, void*, char*, size_t) {
    *executable = new Launch{*graph};
    return SUCCESS;
}

Status cuGraphExecKernelNodeSetParams(Launch* executable, const Launch*, const NodeParameters* parameters) {
    *executable = parameters->launch();
    return SUCCESS;
}

Status cuGraphLaunch(const Launch* executable, Stream* stream) { return start(*executable, stream); }

Status cuGraphDestroy(Launch* graph) {
    delete graph;
    return SUCCESS;
}

Status cuGraphExecDestroy(Launch* executable) { return cuGraphDestroy(executable); }

}  // extern "C"
