// Preloaded into the program: reports each allocation that is large enough to hold pixels.
#include <unistd.h>

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t);

static void note(size_t bytes) {
    if (bytes >= 16384 && write(2, "large\n", 6) != 6) _exit(1);
}

void *malloc(size_t bytes) { return note(bytes), __libc_malloc(bytes); }
void *calloc(size_t count, size_t each) { return note(count * each), __libc_calloc(count, each); }
void *realloc(void *old, size_t bytes) { return note(bytes), __libc_realloc(old, bytes); }

int posix_memalign(void **block, size_t alignment, size_t bytes) {
    note(bytes);
    *block = __libc_memalign(alignment, bytes);
    return *block ? 0 : 12;
}
