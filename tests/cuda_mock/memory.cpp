// The mock's memory and copies. Device memory is host memory that starts as rubbish and ends at
// a guard page. Freeing does not wait for queued work, so freeing too early crashes the test.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "driver.h"

namespace {

constexpr size_t ALIGNMENT = 256;

struct Allocation {
    size_t bytes;
    bool on_device;
    uint64_t* counter;
};

auto& allocations = *new std::map<char*, Allocation>;

#ifdef __SANITIZE_ADDRESS__
char* take(size_t bytes) {
    void* address;
    return posix_memalign(&address, ALIGNMENT, bytes) ? nullptr : (char*)address;
}

void give_back(char* address, size_t) { std::free(address); }
#else
const size_t PAGE = sysconf(_SC_PAGESIZE);

size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

char* take(size_t bytes) {
    const size_t usable = round_up(bytes, PAGE);
    char* pages = (char*)mmap(nullptr, usable + PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) return nullptr;
    mprotect(pages + usable, PAGE, PROT_NONE);
    return pages + usable - round_up(bytes, ALIGNMENT);
}

void give_back(char* address, size_t bytes) { munmap(address - (uintptr_t)address % PAGE, round_up(bytes, PAGE) + PAGE); }
#endif

Status allocate(char** address, size_t bytes, bool on_device) {
    return in_context([&](Context& context, Lock&) {
        if (bytes == 0) return INVALID_VALUE;
        if (on_device && *context.allocated + bytes > context.memory) return OUT_OF_MEMORY;
        if (!(*address = take(bytes))) return OUT_OF_MEMORY;
        std::memset(*address, 0xa5, bytes);
        allocations[*address] = {bytes, on_device, context.allocated};
        if (on_device) *context.allocated += bytes;
        return SUCCESS;
    });
}

Status release(char* address, bool on_device) {
    Lock lock(state());
    Context* context = current_context();
    if (!context) return INVALID_CONTEXT;
    if (context->fault) settle(*context, lock, false);
    const auto found = allocations.find(address);
    if (found == allocations.end() || found->second.on_device != on_device) die("freeing what was not allocated");
    give_back(address, found->second.bytes);
    if (on_device) *found->second.counter -= found->second.bytes;
    allocations.erase(found);
    return context->fault;
}

struct Copy2D {
    struct Side {
        size_t x, y;
        int type;
        char *host, *device;
        void* array;
        size_t pitch;

        char* row(size_t index) const { return (type == 1 ? host : device) + (y + index) * pitch + x; }
    } from, to;
    size_t width, height;
};

}  // namespace

extern "C" {

Status cuMemAlloc_v2(char** address, size_t bytes) { return allocate(address, bytes, true); }
Status cuMemHostAlloc(char** address, size_t bytes, unsigned) { return allocate(address, bytes, false); }
Status cuMemFree_v2(char* address) { return release(address, true); }
Status cuMemFreeHost(char* address) { return release(address, false); }

Status cuMemHostGetDevicePointer_v2(char** device, char* host, unsigned) {
    return in_context([&](Context&, Lock&) { return allocations.count(*device = host) ? SUCCESS : INVALID_VALUE; });
}

Status cuMemGetInfo_v2(size_t* free, size_t* total) {
    return in_context([&](Context& context, Lock&) {
        *total = context.memory;
        *free = context.memory - std::min(context.memory, *context.allocated);
        return SUCCESS;
    });
}

Status cuMemcpyAsync(char* to, const char* from, size_t bytes, Stream* stream) {
    return mock_enqueue(stream, [=] { std::memcpy(to, from, bytes); });
}

Status cuMemcpyHtoDAsync_v2(char*, const char*, size_t, Stream*) __attribute__((alias("cuMemcpyAsync")));
Status cuMemcpyDtoHAsync_v2(char*, const char*, size_t, Stream*) __attribute__((alias("cuMemcpyAsync")));
Status cuMemcpyDtoDAsync_v2(char*, const char*, size_t, Stream*) __attribute__((alias("cuMemcpyAsync")));

Status cuMemcpy2DAsync_v2(const void* description, Stream* stream) {
    const Copy2D copy = *(const Copy2D*)description;
    if (copy.width > copy.from.pitch || copy.width > copy.to.pitch) return INVALID_VALUE;
    return mock_enqueue(stream, [copy] {
        for (size_t y = 0; y < copy.height; y++) std::memcpy(copy.to.row(y), copy.from.row(y), copy.width);
    });
}

Status cuMemsetD8Async(char* address, unsigned char value, size_t bytes, Stream* stream) {
    return mock_enqueue(stream, [=] { std::memset(address, value, bytes); });
}

}  // extern "C"
