# The simulator: `make sim` builds its libraries, and `make sim-checks` the programs that test it.

SIM := $(BUILD)/sim
SIM_CFLAGS = $(BASE_CFLAGS) -fPIC -pthread -Itests/sim -Itests/sim/include

# $(call sim_objects,FOLDER): an object for each C file of tests/sim/FOLDER.
sim_objects = $(patsubst tests/sim/%.c,$(SIM)/core/%.o,$(wildcard tests/sim/$(1)/*.c))

# Links the objects and the version script among the prerequisites, and adds the link-time name,
# which stays with CUDA 12.
# A stand-in is never unloaded, since its state must last as long as the process.
define sim_link
@mkdir -p $(@D)
$(CC) $(CFLAGS) $(LDFLAGS) -shared -pthread -Wl,-Bsymbolic,-z,nodelete,-soname,$(@F) \
	-Wl,--version-script=$(filter %.map,$^) -o $@ $(filter %.o,$^) -ldl
$(if $(filter $(SIM_OTHER_RUNTIMES),$@),,ln -sf $(@F) $(basename $@))
endef

$(SIM)/core/%.o: tests/sim/%.c
	@mkdir -p $(@D)
	$(CC) $(SIM_CFLAGS) $(CFLAGS) -c -o $@ $<

# $(SIM)/stubs/FOLDER.o exports each name of tests/sim/FOLDER/unsupported.txt: see common/stubs.c.
.PRECIOUS: $(SIM)/stubs/%.inc
$(SIM)/stubs/%.inc: tests/sim/%/unsupported.txt
	@mkdir -p $(@D)
	sed -n 's/^[A-Za-z_].*/STUB(&)/p' $< >$@

$(SIM)/stubs/%.o: $(SIM)/stubs/%.inc tests/sim/common/stubs.c
	$(CC) $(SIM_CFLAGS) $(CFLAGS) -O0 -DSTUB_LIST='"$(abspath $<)"' -c -o $@ tests/sim/common/stubs.c

SIM_COMMON := $(addprefix $(SIM)/core/common/,report.o settings.o)

$(SIM)/libcuda.so.1: $(call sim_objects,driver) $(SIM_COMMON) $(SIM)/core/common/cards.o \
		$(SIM)/stubs/driver.o tests/sim/driver/exports.map
	$(sim_link)

$(SIM)/core/driver/proc_address.o: $(SIM)/stubs/driver.inc
$(SIM)/core/driver/proc_address.o: SIM_CFLAGS += -DSTUB_LIST='"$(abspath $(SIM)/stubs/driver.inc)"'

# $(call sim_major,MAJOR,CUDART_VERSION): NAME-MAJOR.o is NAME.c as another major of CUDA has it.
define sim_major
$(SIM)/core/%-$(1).o: tests/sim/%.c
	@mkdir -p $$(@D)
	$$(CC) $$(SIM_CFLAGS) $$(CFLAGS) -DCUDART_VERSION=$(2) -c -o $$@ $$<
endef
$(eval $(call sim_major,10,10010))
$(eval $(call sim_major,11,11020))
$(eval $(call sim_major,13,13020))

# A library's version node is its soname.
.PRECIOUS: $(SIM)/maps/%.map
$(SIM)/maps/%.map:
	@mkdir -p $(@D)
	echo '$* { global: cuda*; __cuda*; cufft*; __cufft*; cudnn*; cublas*; cusparse*; cupti*;' \
		'local: *; };' >$@

SIM_OTHER_RUNTIMES := $(addprefix $(SIM)/libcudart.so.,10.1 11.0 13)
SIM_RUNTIMES := $(SIM)/libcudart.so.12 $(SIM_OTHER_RUNTIMES)
$(SIM)/libcudart.so.10.1: $(patsubst %.o,%-10.o,$(call sim_objects,runtime))
$(SIM)/libcudart.so.11.0: $(patsubst %.o,%-11.o,$(call sim_objects,runtime))
$(SIM)/libcudart.so.12: $(call sim_objects,runtime)
$(SIM)/libcudart.so.13: $(patsubst %.o,%-13.o,$(call sim_objects,runtime))
$(SIM_RUNTIMES): $(SIM)/%: $(SIM_COMMON) $(SIM)/stubs/runtime.o $(SIM)/maps/%.map
	$(sim_link)

$(SIM)/libnvidia-ml.so.1: $(call sim_objects,nvml) $(SIM_COMMON) $(SIM)/core/common/cards.o \
		$(SIM)/stubs/nvml.o tests/sim/nvml/exports.map
	$(sim_link)

# The handles alone, with the link-time names that the C clients use.
SIM_HANDLES := $(SIM)/handles/libcublas.so.12 $(SIM)/handles/libcusolver.so.11
$(SIM)/handles/libcublas.so.12: $(SIM)/core/handles/cublas.o tests/sim/handles/cublas.map
$(SIM)/handles/libcusolver.so.11: $(SIM)/core/handles/cusolver.o tests/sim/handles/cusolver.map
$(SIM_HANDLES): $(SIM)/core/handles/handle.o $(SIM_COMMON)
	$(sim_link)

SIM_CORE := $(SIM)/libcuda.so.1 $(SIM)/libnvidia-ml.so.1 $(SIM_HANDLES)

SIM_CORE_CHECKS := $(patsubst tests/sim/%.c,$(SIM)/%, \
	$(wildcard $(addprefix tests/sim/checks/,driver*.c runtime*.c nvml*.c)))

$(SIM_CORE_CHECKS): $(SIM)/libcudart.so.12
$(SIM)/checks/runtime-13: $(SIM)/libcudart.so.13
$(SIM_CORE_CHECKS) $(SIM)/checks/runtime-13: $(SIM)/%: $(SIM)/core/%.o $(SIM)/core/common/check.o \
		$(SIM_CORE)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -pthread -Wl,--as-needed,-rpath,'$$ORIGIN/..:$$ORIGIN/../handles' \
		-o $@ $^ -ldl

.PHONY: sim sim-checks
sim: $(SIM_CORE) $(SIM_RUNTIMES)
sim-checks: $(SIM_CORE_CHECKS) $(SIM)/checks/runtime-13

-include $(wildcard $(SIM)/core/*/*.d $(SIM)/core/*/*/*.d)
-include tests/sim/libraries.mk
