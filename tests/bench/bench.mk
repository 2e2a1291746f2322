# make bench [PEER=path/to/libvgpu.so]: what the shim adds to each call, on a constant-time driver.

BENCH := $(BUILD)/bench
BENCH_CC = mkdir -p $(@D) && $(CC) $(filter-out -MMD -MP,$(BASE_CFLAGS)) -Itests/sim/include -O2 -o $@
BENCH_LIBRARY = $(BENCH_CC) -shared -fPIC -Wl,-soname,$(@F),-Bsymbolic-functions

$(BENCH)/libcuda.so.1: tests/bench/driver.c tests/bench/driver.h
	$(BENCH_LIBRARY) $<
$(BENCH)/libnvidia-ml.so.1: tests/bench/nvml.c $(BENCH)/libcuda.so.1
	$(BENCH_LIBRARY) $^
$(BENCH)/libempty.so:
	$(BENCH_LIBRARY) -xc /dev/null
$(BENCH)/calls: tests/bench/calls.c $(BENCH)/libcuda.so.1
	$(BENCH_CC) $^ -pthread -ldl

.PHONY: bench bench-programs
bench-programs: all sim $(CLIENTS)/fft $(CLIENTS)/conv \
	$(addprefix $(BENCH)/,calls libnvidia-ml.so.1 libempty.so)

bench: $(AFTER_SETUP)
	@+$(BUILD_NOW) bench-programs
	@PEER=$(PEER) python3 tests/bench/bench.py $(BUILD) $(BENCH_FLAGS)
