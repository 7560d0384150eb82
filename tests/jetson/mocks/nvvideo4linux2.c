/* A mock of nvv4l2decoder: software H.264 that comes out block-linear in NVMM. */
#include <gst/gst.h>

#include "surface.h"

#define ENCODED "video/x-h264,stream-format=byte-stream,alignment=au"
#define DECODED "video/x-raw(memory:NVMM),format=NV12"

typedef GstBin Decoder;
typedef GstBinClass DecoderClass;
G_DEFINE_TYPE(Decoder, decoder, GST_TYPE_BIN)

static GstStateChangeReturn change_state(GstElement *element, GstStateChange change) {
    if (change == GST_STATE_CHANGE_NULL_TO_READY) {
        /* The real one talks on standard output too. */
        g_print("Opening in BLOCKING MODE\n");
        if (quirk("no-decoder-device")) {
            GST_ELEMENT_ERROR(element, RESOURCE, OPEN_READ_WRITE, ("Could not open /dev/nvhost-nvdec"), (NULL));
            return GST_STATE_CHANGE_FAILURE;
        }
        note("decoder", 0);
    }
    return GST_ELEMENT_CLASS(decoder_parent_class)->change_state(element, change);
}

static void set_disable_dpb(GObject *object, guint id, const GValue *value, GParamSpec *spec) {
    note("disable-dpb", g_value_get_boolean(value));
}

static void decoder_class_init(DecoderClass *class) {
    GstElementClass *element = GST_ELEMENT_CLASS(class);
    G_OBJECT_CLASS(class)->set_property = set_disable_dpb;
    g_object_class_install_property(G_OBJECT_CLASS(class), 1,
                                    g_param_spec_boolean("disable-dpb", NULL, NULL, FALSE, G_PARAM_WRITABLE));
    gst_element_class_add_pad_template(
        element, gst_pad_template_new("sink", GST_PAD_SINK, GST_PAD_ALWAYS, gst_caps_from_string(ENCODED)));
    gst_element_class_add_pad_template(
        element, gst_pad_template_new("src", GST_PAD_SRC, GST_PAD_ALWAYS, gst_caps_from_string(DECODED)));
    gst_element_class_set_static_metadata(element, "mock", "Codec/Decoder/Video", "mock", "tilewatch");
    element->change_state = change_state;
}

static void decoder_init(Decoder *self) {
    gchar *line = g_strdup_printf("capsfilter caps=\"" ENCODED "\" ! identity error-after=%d ! avdec_h264 "
                                  "! nvvidconv ! capsfilter caps=\"" DECODED "\"",
                                  quirk("decoder-fails") ? 1 : -1);
    GstElement *inner = gst_parse_bin_from_description(line, TRUE, NULL);
    g_free(line);
    gst_bin_add(self, inner);
    for (GList *pad = inner->pads; pad; pad = pad->next) {
        gst_element_add_pad(GST_ELEMENT(self), gst_ghost_pad_new(GST_PAD_NAME(pad->data), pad->data));
    }
}

static gboolean load(GstPlugin *plugin) {
    /* The real rank, with which it wins wherever a decoder is chosen by rank. */
    return gst_element_register(plugin, "nvv4l2decoder", GST_RANK_PRIMARY + 11, decoder_get_type());
}

#define PACKAGE "tilewatch"
GST_PLUGIN_DEFINE(1, 14, nvvideo4linux2, "mock", load, "1", "Proprietary", PACKAGE, PACKAGE)
