// The mock's device, its options and its contexts.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <set>
#include <sstream>
#include <vector>

#include "device.h"
#include "driver.h"

namespace {

// Plain values, because Rust drops contexts while a thread's C++ objects are already gone.
constexpr int DEEPEST = 16;
thread_local Context* context_stack[DEEPEST];
thread_local int depth;
thread_local const char* thread_options;

// Never shrinks, since allocations point into it.
std::deque<uint64_t>& memory_counters = *new std::deque<uint64_t>(1);
thread_local size_t thread_gpu;

Context* primary;
std::set<Context*>& live = *new std::set<Context*>;

Context* create() { return *live.insert(new Context).first; }

void destroy(Context* context, Lock& lock) {
    settle(*context, lock, true);
    live.erase(context);
    delete context;
}

Status push(Context* context) {
    if (!live.count(context)) return INVALID_CONTEXT;
    if (depth == DEEPEST) die("contexts are pushed and not popped");
    context_stack[depth++] = context;
    return SUCCESS;
}

}  // namespace

std::mutex& state() {
    static auto* mutex = new std::mutex;
    return *mutex;
}

void die(const char* why) {
    std::fprintf(stderr, "CUDA mock: %s\n", why);
    std::abort();
}

uint64_t option(const std::string& name, uint64_t otherwise) {
    const char* text = thread_options ? thread_options : std::getenv("CUDA_MOCK");
    std::istringstream options(text ? text : "");
    for (std::string item; std::getline(options, item, ',');) {
        if (item == name) return 1;
        if (item.rfind(name + "=", 0) == 0) return std::stoull(item.substr(name.size() + 1));
    }
    return otherwise;
}

uint64_t* memory_counter() { return &memory_counters[thread_gpu]; }

Context* current_context() { return depth && live.count(context_stack[depth - 1]) ? context_stack[depth - 1] : nullptr; }

Status in_context(const std::function<Status(Context&, Lock&)>& call) {
    Lock lock(state());
    Context* context = current_context();
    if (!context) return INVALID_CONTEXT;
    if (context->calls_to_failure && --context->calls_to_failure == 0) {
        context->fault = UNKNOWN;
        settle(*context, lock, true);
    }
    return context->fault ? context->fault : call(*context, lock);
}

extern "C" {

// Lets tests in one process have different options. The text is kept until null is passed.
void mock_options(const char* options) {
    Lock lock(state());
    thread_options = options;
    if (!options) return;
    thread_gpu = memory_counters.size();
    memory_counters.push_back(0);
}

Status cuInit(unsigned) { return option("absent") ? NO_DEVICE : SUCCESS; }

Status cuDriverGetVersion(int* version) {
    *version = option("driver", 11040);
    return SUCCESS;
}

Status cuGetErrorString(Status status, const char** text) {
    *text = status == OUT_OF_MEMORY     ? "out of memory"
            : status == NO_DEVICE       ? "no CUDA-capable device is detected"
            : status == INVALID_VALUE   ? "invalid argument"
            : status == INVALID_CONTEXT ? "invalid device context"
            : status == INVALID_HANDLE  ? "invalid resource handle"
            : status == ILLEGAL_ADDRESS ? "an illegal memory access was encountered"
                                        : "unknown error";
    return SUCCESS;
}

Status cuDeviceGet(int* device, int ordinal) {
    *device = 0;
    return ordinal == 0 ? SUCCESS : INVALID_VALUE;
}

Status cuDeviceGetName(char* name, int length, int) {
    std::snprintf(name, length, "CUDA mock (not a GPU)");
    return SUCCESS;
}

Status cuDeviceGetAttribute(int* value, int attribute, int) {
    constexpr int INTEGRATED = 18, CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76;
    switch (attribute) {
        case INTEGRATED: *value = option("integrated"); return SUCCESS;
        case CAPABILITY_MAJOR: *value = 8; return SUCCESS;
        case CAPABILITY_MINOR: *value = 7; return SUCCESS;
        default: return INVALID_VALUE;
    }
}

Status cuDevicePrimaryCtxRetain(Context** context, int) {
    Lock lock(state());
    if (primary) primary->references++;
    *context = primary = primary ? primary : create();
    return SUCCESS;
}

Status cuDevicePrimaryCtxSetFlags_v2(int, unsigned) { return SUCCESS; }

Status cuDevicePrimaryCtxRelease_v2(int) {
    Lock lock(state());
    if (!primary) return INVALID_CONTEXT;
    if (--primary->references == 0) destroy(std::exchange(primary, nullptr), lock);
    return SUCCESS;
}

Status cuCtxCreate_v2(Context** context, unsigned, int) {
    Lock lock(state());
    return push(*context = create());
}

Status cuCtxDestroy_v2(Context* context) {
    Lock lock(state());
    if (!live.count(context) || context == primary) die("destroying a context that is gone or primary");
    destroy(context, lock);
    return SUCCESS;
}

Status cuCtxPushCurrent_v2(Context* context) {
    Lock lock(state());
    return push(context);
}

Status cuCtxPopCurrent_v2(Context** context) {
    if (depth == 0) return INVALID_CONTEXT;
    depth--;
    if (context) *context = context_stack[depth];
    return SUCCESS;
}

Status cuCtxSetCurrent(Context* context) {
    cuCtxPopCurrent_v2(nullptr);
    return context ? cuCtxPushCurrent_v2(context) : SUCCESS;
}

Status cuCtxGetCurrent(Context** context) {
    *context = depth ? context_stack[depth - 1] : nullptr;
    return SUCCESS;
}

// A module is its PTX, which only has to name the kernel that is asked for.
Status cuModuleLoadData(const char** module, const char* ptx) {
    return in_context([&](Context&, Lock&) { return *module = ptx, SUCCESS; });
}

Status cuModuleUnload(const char*) { return SUCCESS; }

Status cuModuleGetFunction(const emulated::Kernel** kernel, const char* module, const char* name) {
    *kernel = emulated::find_kernel(name);
    return *kernel && std::strstr(module, name) ? SUCCESS : NOT_FOUND;
}

}  // extern "C"
