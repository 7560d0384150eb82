/* Adds the EGL calls to the mock of libcuda, whose device memory is host memory. */
#include <stdlib.h>
#include <string.h>

#include "surface.h"

enum { SUCCESS, NOT_SUPPORTED = 801 };

typedef struct {
    uint8_t *planes[3];
    uint32_t width, height, depth, pitch, plane_count, channels, frame_type, formats[2];
} EglFrame;

typedef struct {
    Surface *surface;
    /* With the quirk "stale", the pixels as they were when they were registered. */
    uint8_t *snapshot;
} Resource;

int cuCtxGetCurrent(void **context);

static void require_context(void) {
    void *context = NULL;
    require(cuCtxGetCurrent(&context) == SUCCESS && context, "a CUDA context is current");
}

int cuGraphicsEGLRegisterImage(Resource **resource, Surface *image, unsigned flags) {
    require_context();
    require(image && image->entry.egl_image && !image->registered, "a mapped image is registered once");
    /* "third-fails" lets frames flow first. */
    static int count;
    if (flags != 0 || quirk("no-register") || (quirk("third-fails") && ++count >= 3)) {
        return NOT_SUPPORTED;
    }
    note("register", image->id);
    image->registered = true;
    *resource = calloc(1, sizeof **resource);
    (*resource)->surface = image;
    if (quirk("stale")) {
        (*resource)->snapshot = memcpy(aligned_alloc(256, image->size), image->pixels, image->size);
    }
    return SUCCESS;
}

int cuGraphicsResourceGetMappedEglFrame(EglFrame *frame, Resource *resource, unsigned index, unsigned level) {
    require_context();
    Entry *entry = &resource->surface->entry;
    uint8_t *pixels = resource->snapshot ? resource->snapshot : resource->surface->pixels;
    *frame = (EglFrame){
        .planes = {pixels, pixels + entry->offsets[1] - (quirk("shifted-chroma") ? 2 : 0)},
        .width = entry->width,
        .height = entry->height,
        .pitch = entry->pitch,
        .plane_count = 2,
        .frame_type = entry->layout == PITCH_LINEAR && !quirk("array-frame"),
    };
    return SUCCESS;
}

int cuGraphicsUnregisterResource(Resource *resource) {
    require_context();
    require(resource->surface->registered, "a resource is unregistered once");
    note("unregister", resource->surface->id);
    resource->surface->registered = false;
    free(resource->snapshot);
    free(resource);
    return SUCCESS;
}
