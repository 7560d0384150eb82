# Builds mocks of a Jetson's libraries and GStreamer plugins.
# Usage: make -C tests/jetson/mocks OUT=/absolute/folder CUDA=/folder/of/the/CUDA/mock

BUILD = mkdir -p $(@D) && $(CC) -shared -fPIC -O2 -Wall -Wl,-soname,$(@F) -o $@ $<
GSTREAMER = $(shell pkg-config --cflags --libs gstreamer-video-1.0)
SURFACE = $(OUT)/lib/libnvbufsurface.so.1.0.0
PLUGINS = nvvidconv nvvideo4linux2 nvarguscamerasrc

all: $(PLUGINS:%=$(OUT)/plugins/libgst%.so) $(OUT)/static-tls/libgstnvvidconv.so
all: $(OUT)/egl/libcuda.so.1 $(OUT)/no-egl/libcuda.so.1

$(SURFACE): nvbufsurface.c surface.h
	$(BUILD)

$(OUT)/egl/libcuda.so.1: cuda_egl.c $(SURFACE)
	$(BUILD) $(SURFACE) $(CUDA)/libcuda.so

$(OUT)/no-egl/libcuda.so.1:
	mkdir -p $(@D) && ln -sf $(CUDA)/libcuda.so $@

$(OUT)/plugins/libgst%.so: %.c $(SURFACE)
	$(BUILD) $(SURFACE) $(GSTREAMER)

# The same converter, but it needs a library that can only be preloaded.
$(OUT)/static-tls/libgstnvvidconv.so: nvvidconv.c $(SURFACE) $(OUT)/lib/libstatic_tls.so
	$(BUILD) $(SURFACE) $(GSTREAMER) -Wl,--no-as-needed $(OUT)/lib/libstatic_tls.so

$(OUT)/lib/libstatic_tls.so: static_tls.c
	$(BUILD)
