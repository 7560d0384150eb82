# Builds the CUDA mock: stand-ins for libcuda and cuFFT that run the real kernel sources on the host.
# Usage: make -C tests/cuda_mock OUT=/absolute/folder [SANITIZE=1]
# Every .c and .cpp file here but cufft.cpp goes into libcuda, and so does every kernel.

KERNELS := ../../kernels
FLAGS := -O1 -g1 -fPIC -Wall -Wno-unknown-pragmas -fno-strict-aliasing -ffp-contract=off -fno-semantic-interposition
ifdef SANITIZE
FLAGS += -fsanitize=address,undefined -fno-sanitize-recover=all
endif

SOURCES := $(filter-out cufft.cpp,$(wildcard *.c *.cpp)) $(notdir $(wildcard $(KERNELS)/*.cu))
HEADERS := $(wildcard *.h) Makefile

all: $(OUT)/libcuda.so $(OUT)/cufft/libcufft.so $(OUT)/no-cufft/libcufft.so

# Libraries are renamed into place, because a running test may have the old ones loaded.
$(OUT)/libcuda.so: $(SOURCES:%=$(OUT)/%.o)
	$(CXX) $(FLAGS) -shared -pthread -Wl,-soname,libcuda.so,-z,nodelete -o $@.new $^ && mv $@.new $@

$(OUT)/cufft/libcufft.so: cufft.cpp $(HEADERS) $(OUT)/libcuda.so
	mkdir -p $(@D)
	$(CXX) $(FLAGS) -std=c++17 -shared -Wl,-soname,$(@F) -o $@.new $< $(OUT)/libcuda.so && mv $@.new $@

# It has no functions, and hides a cuFFT that is really installed.
$(OUT)/no-cufft/libcufft.so:
	mkdir -p $(@D)
	$(CC) -shared -o $@ -x c /dev/null

$(OUT)/%.c.o: %.c $(HEADERS) | $(OUT)
	$(CC) $(FLAGS) -c -o $@ $<

$(OUT)/%.cpp.o: %.cpp $(HEADERS) | $(OUT)
	$(CXX) $(FLAGS) -std=c++17 -c -o $@ $<

# The PTX lists a source's kernels, and changes whenever the source or one of its headers does.
# Each source gets a namespace, because on a GPU it is a program of its own.
$(OUT)/%.cu.o: $(KERNELS)/%.cu $(KERNELS)/ptx/%.ptx device.h Makefile | $(OUT)
	sed -n 's/^\.visible \.entry \(.*\)(.*/REGISTER_KERNEL(\1);/p' $(KERNELS)/ptx/$*.ptx > $(OUT)/$*.list
	printf '#include "device.h"\nnamespace file_$* {\n#include "%s"\n#include "%s"\n}\n' $< $(OUT)/$*.list | \
		$(CXX) $(FLAGS) -std=c++17 -I. -x c++ -c -o $@ -

$(OUT):
	mkdir -p $@
