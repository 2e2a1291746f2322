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

# For each of these tables, a program that calls every watched function of its newest library.
WATCHED := $(patsubst %,$(BENCH)/watched/%/calls,driver cufft cudnn)
NEWEST_SONAME = $(shell awk '$$1 == "library" { name = $$3 } END { print name }' $<)

$(WATCHED): $(BENCH)/watched/%/calls: shim/vendor/%.table tests/bench/watched.c \
		$(BENCH)/libcuda.so.1
	mkdir -p $(@D) && sed -n 's/^\(watch\|repeat\) [0-9]* int \([^(]*\).*/ROW(\2)/p' $< >$(@D)/rows.def
	$(CC) -shared -fPIC -I$(@D) -DROWS='"rows.def"' -DSTAND_IN -o $(@D)/$(NEWEST_SONAME) \
		$(word 2,$^) -Wl,-soname,$(NEWEST_SONAME) $$(grep -qx versioned $< && echo -Wl,--default-symver)
	$(BENCH_CC) -I$(@D) -DROWS='"rows.def"' $(word 2,$^) $(@D)/$(NEWEST_SONAME) \
		-Wl,--no-as-needed $(word 3,$^)

.PHONY: bench bench-programs
bench-programs: all sim $(CLIENTS)/fft $(CLIENTS)/conv $(WATCHED) \
	$(addprefix $(BENCH)/,calls libnvidia-ml.so.1 libempty.so)

bench: $(AFTER_SETUP)
	@+$(BUILD_NOW) bench-programs
	@python3 tests/bench/fft_passes.py $(BUILD)
	@PEER=$(PEER) python3 tests/bench/bench.py $(BUILD) $(BENCH_FLAGS)
	@$(if $(BENCH_FLAGS),,python3 tests/bench/waiters.py $(BUILD))
	@$(if $(BENCH_FLAGS),,python3 tests/bench/enable.py $(BUILD))
	@+$(if $(BENCH_FLAGS),,$(BUILD_NOW) bench-watching)

.PHONY: bench-watching
bench-watching: all sim $(BUILD)/frameworks/ready
	@GPUSIM_COMPUTE=off GPUSIM_DRIVER_VERSION=13020 LD_LIBRARY_PATH=$(abspath $(SIM)) \
		LD_PRELOAD="$(abspath $(BUILD)/libgpushim.so $(addprefix $(SIM)/,libcudart.so.13 \
		libcufft.so.12 libcudnn.so.9 blas/libcublas.so.13 blas/libcublasLt.so.13))" \
		$(BUILD)/frameworks/bin/python -B tests/bench/watching.py
