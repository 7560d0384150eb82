/* What the mocks of the Jetson's libraries and elements share. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { CUDA_DEVICE = 2, SURFACE_ARRAY = 4, SYSTEM_MEMORY = 6 };
enum { PITCH_LINEAR, BLOCK_LINEAR };
enum { NV12 = 6, NV12_FULL_RANGE = 7 };

/* The fields of NvBufSurfaceParams that tilewatch reads, where NVIDIA's headers put them. */
typedef struct {
    uint32_t width, height, pitch, colour_format, layout;
    char unused_a[20];
    uint8_t *data;
    char unused_b[36];
    uint32_t pitches[4], offsets[4];
    char unused_c[196];
    void *egl_image;
} Entry;

/* An NvBufSurface, and behind it what only the mocks know. */
typedef struct {
    uint32_t gpu, batch_size, filled, contiguous, memory_type;
    Entry *entries;
    char reserved[32];

    Entry entry;
    int id;
    uint8_t *pixels;
    size_t size;
    bool registered;
} Surface;

enum { DESCRIPTOR_SIZE = 64 };

_Static_assert(offsetof(Surface, memory_type) == 16 && offsetof(Surface, entries) == 24, "batch");
_Static_assert(offsetof(Surface, entry) == DESCRIPTOR_SIZE, "batch size");
_Static_assert(offsetof(Entry, data) == 40 && offsetof(Entry, pitches) == 84, "entry");
_Static_assert(offsetof(Entry, offsets) == 100 && offsetof(Entry, egl_image) == 312, "entry");

Surface *surface_new(uint32_t width, uint32_t height, uint32_t layout);
void surface_free(Surface *surface);

/* Whether JETSON_MOCK_QUIRK names this way to misbehave. */
bool quirk(const char *name);
/* Appends a line to the file that JETSON_MOCK_LOG names. */
void note(const char *what, int number);
/* Ends the process where the real thing would crash sooner or later. */
void require(bool condition, const char *rule);
