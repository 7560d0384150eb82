/* A mock of nvarguscamerasrc: a live moving ball, block-linear in NVMM. */
#include <gst/gst.h>

#include "surface.h"

#define FRAMES "video/x-raw(memory:NVMM),format=NV12"

typedef GstBin Camera;
typedef GstBinClass CameraClass;
G_DEFINE_TYPE(Camera, camera, GST_TYPE_BIN)

static void set_sensor(GObject *object, guint id, const GValue *value, GParamSpec *spec) {
    g_print("GST_ARGUS: Running with following settings:\n");
    note("sensor", g_value_get_int(value));
}

static void camera_class_init(CameraClass *class) {
    GstElementClass *element = GST_ELEMENT_CLASS(class);
    G_OBJECT_CLASS(class)->set_property = set_sensor;
    g_object_class_install_property(G_OBJECT_CLASS(class), 1,
                                    g_param_spec_int("sensor-id", NULL, NULL, 0, 255, 0, G_PARAM_WRITABLE));
    gst_element_class_add_pad_template(
        element, gst_pad_template_new("src", GST_PAD_SRC, GST_PAD_ALWAYS, gst_caps_from_string(FRAMES)));
    gst_element_class_set_static_metadata(element, "mock", "Video/Capture", "mock", "tilewatch");
}

static void camera_init(Camera *self) {
    GstElement *inner = gst_parse_bin_from_description(
        "videotestsrc is-live=true pattern=ball ! video/x-raw,format=NV12,width=160,height=120,framerate=10/1 "
        "! nvvidconv ! capsfilter caps=\"" FRAMES "\"",
        TRUE, NULL);
    gst_bin_add(self, inner);
    gst_element_add_pad(GST_ELEMENT(self), gst_ghost_pad_new("src", inner->srcpads->data));
}

static gboolean load(GstPlugin *plugin) {
    return gst_element_register(plugin, "nvarguscamerasrc", GST_RANK_PRIMARY, camera_get_type());
}

#define PACKAGE "tilewatch"
GST_PLUGIN_DEFINE(1, 14, nvarguscamerasrc, "mock", load, "1", "Proprietary", PACKAGE, PACKAGE)
