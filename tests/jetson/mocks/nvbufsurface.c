/* A mock of libnvbufsurface. It logs each call and aborts on one that is out of order. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "surface.h"

bool quirk(const char *name) {
    const char *chosen = getenv("JETSON_MOCK_QUIRK");
    return chosen && strcmp(chosen, name) == 0;
}

void note(const char *what, int number) {
    const char *path = getenv("JETSON_MOCK_LOG");
    FILE *log = path ? fopen(path, "a") : NULL;
    if (log) {
        fprintf(log, "%s %d\n", what, number);
        fclose(log);
    }
}

void require(bool condition, const char *rule) {
    if (!condition) {
        fprintf(stderr, "the Jetson mock requires that %s\n", rule);
        abort();
    }
}

Surface *surface_new(uint32_t width, uint32_t height, uint32_t layout) {
    static atomic_int count;
    /* The planes differ in pitch and have a gap between them, to catch whoever assumes otherwise. */
    uint32_t luma = (width + 255) / 256 * 256, chroma = luma + 256, gap = 1024;
    Surface *surface = calloc(1, sizeof *surface);
    surface->id = count++;
    surface->size = luma * height + gap + chroma * ((height + 1) / 2);
    surface->pixels = memset(aligned_alloc(256, surface->size), 0xa5, surface->size);
    surface->batch_size = surface->filled = 1;
    surface->memory_type = quirk("cuda-memory")     ? CUDA_DEVICE
                           : quirk("system-memory") ? SYSTEM_MEMORY
                                                    : SURFACE_ARRAY;
    surface->entries = &surface->entry;
    surface->entry = (Entry){
        .width = width,
        .height = height,
        .pitch = luma,
        .colour_format = quirk("full-range") ? NV12_FULL_RANGE : NV12,
        .layout = quirk("block-linear") ? BLOCK_LINEAR : layout,
        .data = surface->memory_type == CUDA_DEVICE ? surface->pixels : (uint8_t *)8,
        .pitches = {luma, chroma},
        .offsets = {0, luma * height + gap},
    };
    if (quirk("other-descriptor")) {
        memset(surface, 0x5a, DESCRIPTOR_SIZE);
    }
    note("allocate", surface->id);
    return surface;
}

void surface_free(Surface *surface) {
    require(!surface->entry.egl_image, "a surface is unmapped before it is destroyed");
    note("destroy", surface->id);
    free(surface->pixels);
    free(surface);
}

int NvBufSurfaceMapEglImage(Surface *surface, int index) {
    require(index == 0 && !surface->entry.egl_image, "entry 0 is mapped once");
    if (getenv("DISPLAY") || quirk("no-egl")) {
        return -1;
    }
    note("map", surface->id);
    surface->entry.egl_image = surface;
    return 0;
}

int NvBufSurfaceUnMapEglImage(Surface *surface, int index) {
    require(index == 0 && surface->entry.egl_image, "only a mapped image is unmapped");
    require(!surface->registered, "an image is unregistered before it is unmapped");
    note("unmap", surface->id);
    surface->entry.egl_image = NULL;
    return 0;
}
