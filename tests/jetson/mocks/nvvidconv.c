/* A mock of nvvidconv: moves grey and 4:2:0 pictures between system memory and NVMM, from a fixed pool. */
#include <gst/base/gstbasetransform.h>
#include <gst/video/video.h>

#include "surface.h"

#define NVMM_CAPS GST_VIDEO_CAPS_MAKE_WITH_FEATURES("memory:NVMM", "{ NV12, GRAY8 }")

/* A pool whose buffers map to a descriptor. Each surface lives as long as its GstMemory. */
typedef struct {
    GstBufferPool parent;
    int width, height, layout;
} SurfacePool;
typedef GstBufferPoolClass SurfacePoolClass;
G_DEFINE_TYPE(SurfacePool, surface_pool, GST_TYPE_BUFFER_POOL)

static GstFlowReturn allocate(GstBufferPool *base, GstBuffer **buffer, GstBufferPoolAcquireParams *params) {
    SurfacePool *pool = (SurfacePool *)base;
    Surface *surface = surface_new(pool->width, pool->height, pool->layout);
    *buffer = gst_buffer_new_wrapped_full(GST_MEMORY_FLAG_NO_SHARE, surface, DESCRIPTOR_SIZE, 0, DESCRIPTOR_SIZE,
                                          surface, (GDestroyNotify)surface_free);
    return GST_FLOW_OK;
}

static void surface_pool_class_init(SurfacePoolClass *class) { class->alloc_buffer = allocate; }
static void surface_pool_init(SurfacePool *pool) {}

typedef struct {
    GstBaseTransform parent;
    guint output_buffers;
    gboolean block_linear, from_nvmm, to_nvmm, broken;
    GstVideoInfo from, to;
} Converter;
typedef GstBaseTransformClass ConverterClass;
G_DEFINE_TYPE(Converter, converter, GST_TYPE_BASE_TRANSFORM)

enum { OUTPUT_BUFFERS = 1, BL_OUTPUT };

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec) {
    Converter *self = (Converter *)object;
    if (id == OUTPUT_BUFFERS) {
        self->output_buffers = g_value_get_uint(value);
    } else {
        self->block_linear = g_value_get_boolean(value);
    }
}

static gboolean in_nvmm(GstCaps *caps) {
    return gst_caps_features_contains(gst_caps_get_features(caps, 0), "memory:NVMM");
}

/* Like the real element, it prefers NVMM and forgets the colorimetry. */
static GstCaps *transform_caps(GstBaseTransform *base, GstPadDirection direction, GstCaps *caps, GstCaps *filter) {
    GstCaps *result = gst_caps_new_empty();
    for (guint index = 0; index < 2 * gst_caps_get_size(caps); index++) {
        GstStructure *structure = gst_structure_copy(gst_caps_get_structure(caps, index / 2));
        gst_structure_remove_fields(structure, "format", "colorimetry", "chroma-site", NULL);
        gst_caps_append_structure_full(result, structure,
                                       index % 2 ? NULL : gst_caps_features_from_string("memory:NVMM"));
    }
    if (filter) {
        gst_caps_take(&result, gst_caps_intersect_full(filter, result, GST_CAPS_INTERSECT_FIRST));
    }
    return result;
}

static gboolean set_caps(GstBaseTransform *base, GstCaps *from, GstCaps *to) {
    Converter *self = (Converter *)base;
    int width = self->from.width;
    gst_video_info_from_caps(&self->from, from);
    gst_video_info_from_caps(&self->to, to);
    self->from_nvmm = in_nvmm(from);
    self->to_nvmm = in_nvmm(to);
    gboolean resized = width && width != self->from.width;
    self->broken = GST_VIDEO_INFO_IS_GRAY(&self->from) != GST_VIDEO_INFO_IS_GRAY(&self->to) ||
                   (self->from_nvmm && (quirk("converter-fails") || (resized && quirk("no-resize"))));
    gst_base_transform_set_passthrough(base, self->from_nvmm && self->to_nvmm && self->block_linear);
    return TRUE;
}

static gboolean transform_size(GstBaseTransform *base, GstPadDirection direction, GstCaps *caps, gsize size,
                               GstCaps *other, gsize *other_size) {
    *other_size = ((Converter *)base)->to.size;
    return TRUE;
}

static gboolean decide_allocation(GstBaseTransform *base, GstQuery *query) {
    Converter *self = (Converter *)base;
    while (gst_query_get_n_allocation_pools(query) > 0) {
        gst_query_remove_nth_allocation_pool(query, 0);
    }
    if (self->to_nvmm) {
        SurfacePool *pool = gst_object_ref_sink(g_object_new(surface_pool_get_type(), NULL));
        pool->width = self->to.width;
        pool->height = self->to.height;
        pool->layout = self->block_linear ? BLOCK_LINEAR : PITCH_LINEAR;
        note(self->block_linear ? "block-linear-pool" : "pitch-linear-pool", self->output_buffers);
        gst_query_add_allocation_pool(query, &pool->parent, DESCRIPTOR_SIZE, self->output_buffers,
                                      self->output_buffers);
        gst_object_unref(pool);
    }
    return GST_BASE_TRANSFORM_CLASS(converter_parent_class)->decide_allocation(base, query);
}

/* The three components of a mapped buffer. Block-linear is imitated by inverting every byte. */
typedef struct {
    GstVideoFrame frame;
    guint8 *start[3], invert;
    int stride[3], step[3];
} Picture;

static void open_picture(Picture *picture, GstBuffer *buffer, GstVideoInfo *info, gboolean nvmm, GstMapFlags flags) {
    if (nvmm) {
        GstMapInfo map;
        require(gst_buffer_map(buffer, &map, GST_MAP_READ), "a descriptor can be mapped");
        Surface *surface = (Surface *)map.data;
        gst_buffer_unmap(buffer, &map);
        Entry *entry = &surface->entry;
        guint8 *chroma = surface->pixels + entry->offsets[1];
        *picture = (Picture){
            .start = {surface->pixels, chroma, chroma + 1},
            .stride = {entry->pitches[0], entry->pitches[1], entry->pitches[1]},
            .step = {1, 2, 2},
            .invert = entry->layout == BLOCK_LINEAR ? 0xff : 0,
        };
        return;
    }
    *picture = (Picture){0};
    require(gst_video_frame_map(&picture->frame, info, buffer, flags), "a frame can be mapped");
    for (guint component = 0; component < GST_VIDEO_INFO_N_COMPONENTS(info); component++) {
        picture->start[component] = GST_VIDEO_FRAME_COMP_DATA(&picture->frame, component);
        picture->stride[component] = GST_VIDEO_FRAME_COMP_STRIDE(&picture->frame, component);
        picture->step[component] = GST_VIDEO_FRAME_COMP_PSTRIDE(&picture->frame, component);
    }
}

static GstFlowReturn transform(GstBaseTransform *base, GstBuffer *input, GstBuffer *output) {
    Converter *self = (Converter *)base;
    /* The real element posts no error either. */
    if (self->broken) return GST_FLOW_ERROR;
    Picture from, to;
    open_picture(&from, input, &self->from, self->from_nvmm, GST_MAP_READ);
    open_picture(&to, output, &self->to, self->to_nvmm, GST_MAP_WRITE);
    for (guint c = 0; c < GST_VIDEO_INFO_N_COMPONENTS(&self->to); c++) {
        int width = GST_VIDEO_INFO_COMP_WIDTH(&self->to, c), height = GST_VIDEO_INFO_COMP_HEIGHT(&self->to, c);
        for (int y = 0; y < height; y++) {
            for (int x = 0; x < width; x++) {
                guint8 sample = from.start[c][y * from.stride[c] + x * from.step[c]];
                to.start[c][y * to.stride[c] + x * to.step[c]] = sample ^ from.invert ^ to.invert;
            }
        }
    }
    if (!self->from_nvmm) gst_video_frame_unmap(&from.frame);
    if (!self->to_nvmm) gst_video_frame_unmap(&to.frame);
    if (self->from_nvmm && !self->to_nvmm) note("download", 0);
    return GST_FLOW_OK;
}

static void converter_class_init(ConverterClass *class) {
    GObjectClass *object = G_OBJECT_CLASS(class);
    GstElementClass *element = GST_ELEMENT_CLASS(class);
    GParamFlags flags = G_PARAM_WRITABLE | G_PARAM_CONSTRUCT;
    object->set_property = set_property;
    g_object_class_install_property(object, OUTPUT_BUFFERS,
                                    g_param_spec_uint("output-buffers", NULL, NULL, 1, G_MAXUINT, 4, flags));
    g_object_class_install_property(object, BL_OUTPUT, g_param_spec_boolean("bl-output", NULL, NULL, TRUE, flags));
    GstCaps *caps = gst_caps_from_string(NVMM_CAPS ";" GST_VIDEO_CAPS_MAKE("{ I420, NV12, GRAY8 }"));
    gst_element_class_add_pad_template(element, gst_pad_template_new("sink", GST_PAD_SINK, GST_PAD_ALWAYS, caps));
    gst_element_class_add_pad_template(element, gst_pad_template_new("src", GST_PAD_SRC, GST_PAD_ALWAYS, caps));
    gst_element_class_set_static_metadata(element, "mock", "Filter/Converter/Video/Scaler", "mock", "tilewatch");
    class->transform_caps = transform_caps;
    class->set_caps = set_caps;
    class->transform_size = transform_size;
    class->decide_allocation = decide_allocation;
    class->transform = transform;
}

static void converter_init(Converter *self) {}

static gboolean load(GstPlugin *plugin) {
    return gst_element_register(plugin, "nvvidconv", GST_RANK_PRIMARY, converter_get_type());
}

#define PACKAGE "tilewatch"
GST_PLUGIN_DEFINE(1, 14, nvvidconv, "mock", load, "1", "Proprietary", PACKAGE, PACKAGE)
