# make                  build/libgpushim.so and build/gpushim
# make setup            install the system packages that are missing
# make install          under PREFIX (/usr/local) and DESTDIR; `make uninstall` undoes it
# make dist             a .tar.gz and a .deb in build/dist; `make dist-portable` adds wheels
# make demo             show jobs failing and being rescued, on the simulator
# make test             the bats suite and the unit tests
# make test-faults      fail each call in turn; `make test-sanitizers`, `test-fuzz` and `coverage`
# make test-reports     the report in Chromium and Perfetto, and logs at full size
# make test-frameworks  the newest PyTorch, TensorFlow and JAX on the simulator (10 GB of disk)
# make test-releases    the allocator, reclaim, wait and spill tests on each PyTorch from 2.10,
#                       and the tests of older TensorFlow and JAX, and of ONNX Runtime;
#                       RELEASES="2.13.0 ..." chooses them, and KEEP=FOLDER keeps and reuses them
# make test-gpu         the suite for a real card; `make gpu-kit` packs what it needs offline
# make test-dist        the packages, the installation and the examples in config/
# make bench            what the shim adds to each call; PEER=libvgpu.so adds HAMi-core
# make lint             clang-format, clang-tidy, shellcheck, ruff and mypy

BUILD ?= build
CFLAGS ?= -O2 -g
HOST_CC ?= cc
# CI sets WERROR=-Werror. A new warning in another compiler must not stop a user's build.
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 $(WERROR)
BASE_CFLAGS := -std=gnu11 -D_GNU_SOURCE $(WARNINGS) -MMD -MP

GENERATED := $(BUILD)/generated
DEPENDENCIES := $(BUILD)/dependencies
INCLUDES := -Iinclude -Ishim -I$(GENERATED) -idirafter $(DEPENDENCIES)/include
JANSSON ?= -L$(DEPENDENCIES)/lib -ljansson

.DELETE_ON_ERROR:
.PHONY: all setup clean
all: $(BUILD)/libgpushim.so $(BUILD)/gpushim

setup:
	@tools/setup.sh $(filter-out setup,$(MAKECMDGOALS))

# These goals build in a make of their own: on all cores, and only once `setup` has finished.
AFTER_SETUP := $(filter setup,$(MAKECMDGOALS))
BUILD_NOW = $(MAKE) --no-print-directory --silent $(if $(filter -j%,$(MAKEFLAGS)),,-j$$(nproc))

clean:
	rm -rf $(BUILD)

# uthash and Jansson, where the system lacks them. The library alone needs only the first.
$(DEPENDENCIES)/uthash $(DEPENDENCIES)/jansson:
	@tools/dependencies.sh $(@D) $(@F) "$(CC) $(CPPFLAGS) $(LDFLAGS)" "$(JANSSON)"
$(DEPENDENCIES)/jansson: | $(DEPENDENCIES)/uthash

# Code generated from the signature tables, and our Python as C strings.

TABLES := $(sort $(wildcard shim/vendor/*.table))
APIS := $(basename $(notdir $(TABLES)))
API_HEADERS := $(APIS:%=$(GENERATED)/%_api.h) \
	$(patsubst %,$(GENERATED)/%_py.h,watcher profiler enable restart)
GENERATED_SOURCES := $(APIS:%=$(GENERATED)/%_wrappers.c) $(APIS:%=$(GENERATED)/%_data.c) \
	$(GENERATED)/index.c
GENERATE := $(BUILD)/generate
.SECONDARY: $(API_HEADERS) $(GENERATED_SOURCES)

$(GENERATE): $(wildcard tools/generate/*) shim/vendor/api.h shim/vendor/stem.h | $(DEPENDENCIES)/uthash
	@mkdir -p $(GENERATED)
	$(HOST_CC) -std=gnu11 -D_GNU_SOURCE $(WARNINGS) -Ishim -o $@ $(filter %.c,$^)

$(GENERATED)/%_api.h: shim/vendor/%.table $(GENERATE)
	$(GENERATE) header $< >$@
$(GENERATED)/%_data.c: shim/vendor/%.table $(GENERATE)
	$(GENERATE) data $< >$@
$(GENERATED)/%_wrappers.c: shim/vendor/%.table $(GENERATE)
	$(GENERATE) wrappers $< >$@
$(GENERATED)/index.c: $(TABLES) $(GENERATE)
	$(GENERATE) index $(TABLES) >$@
vpath %.py shim/frameworks tools/python
$(GENERATED)/%_py.h: %.py $(GENERATE)
	sed 's/[\\"]/\\&/g; s/.*/"&\\n"/' $< >$@
$(GENERATED)/versions.map: $(TABLES) $(GENERATE)
	$(GENERATE) versions $(TABLES) >$@

# The library and the command.

OBJECTS := $(BUILD)/objects
objects_of = $(patsubst %,$(OBJECTS)/%.o,$(basename $(1)))
SHIM_OBJECTS := $(call objects_of,$(notdir $(GENERATED_SOURCES)) \
	$(wildcard shim/*/*.[cS] shim/*/*/*.c) $(EXTRA_SOURCES))
SHIM_CFLAGS = $(BASE_CFLAGS) $(INCLUDES) -fPIC -pthread -fvisibility=hidden \
	-fexceptions -fstack-usage -ftls-model=initial-exec $(CPPFLAGS) $(CFLAGS)

# A sanitizer calls dlsym before it is ready.
$(call objects_of,shim/entry/dlsym_route shim/entry/dlopen_route shim/base/loader): SHIM_CFLAGS += -fno-sanitize=all

# Link-time optimisation would part the wrappers from their .symver directives. Debug information
# for 1,500 of them would double the build's time.
$(APIS:%=$(OBJECTS)/%_wrappers.o): SHIM_CFLAGS += -fno-lto -g0

define compile
@mkdir -p $(@D)
$(CC) $(SHIM_CFLAGS) -c -o $@ $<
endef

$(OBJECTS)/%.o: %.c | $(API_HEADERS)
	$(compile)
$(OBJECTS)/%.o: %.S
	$(compile)
$(OBJECTS)/%.o: $(GENERATED)/%.c | $(API_HEADERS)
	$(compile)

# nodelete: callers keep pointers to our wrappers. static-libgcc: the library links only glibc.
# now: binding a function at its first call would take 3 KiB of a stack that may be small.
# noseparate-code: two mappings in place of four, which halves what each process pays at start.
link_library = $(CC) $(CFLAGS) $(LDFLAGS) -shared -pthread -static-libgcc -o $@ $(filter %.o,$^) -ldl \
	-Wl,-soname,$(@F),--version-script=$(GENERATED)/versions.map,-Bsymbolic-functions \
	-Wl,-z,nodelete,-z,relro,-z,now,-z,defs,-z,noseparate-code,--exclude-libs=ALL

$(BUILD)/libgpushim.so: $(SHIM_OBJECTS) $(GENERATED)/versions.map
	$(link_library)

# The lowest folders of shim/ serve the command too, which takes what it needs from this archive.
COMMON_SOURCES := $(wildcard $(patsubst %,shim/%/*.c,group logformat settings vendor base))

$(BUILD)/common.a: $(call objects_of,$(COMMON_SOURCES) $(APIS:%=%_data))
	rm -f $@ && $(AR) rcs $@ $^

COMMAND_SOURCES := $(wildcard tools/gpushim/*.c tools/gpushim/*/*.c)
COMMAND_OBJECTS := $(call objects_of,$(COMMAND_SOURCES))
$(COMMAND_OBJECTS): | $(DEPENDENCIES)/jansson

$(BUILD)/gpushim: $(COMMAND_OBJECTS) $(call objects_of,$(EXTRA_SOURCES)) $(BUILD)/common.a
	$(CC) $(CFLAGS) $(LDFLAGS) -pthread -static-libgcc -o $@ $^ $(JANSSON) -ldl -lm -lrt

-include $(SHIM_OBJECTS:.o=.d) $(COMMAND_OBJECTS:.o=.d)

# A Python environment in the build folder, from the requirements among the prerequisites.
define python_environment
@echo "Installing $< into $(@D)"
python3 -m venv $(@D)
$(@D)/bin/pip install --quiet --requirement $<
touch $@
endef

$(BUILD)/linters/ready: tools/lint-requirements.txt
	$(python_environment)

.PHONY: lint
lint: $(AFTER_SETUP)
	@+$(BUILD_NOW) $(BUILD)/linters/ready $(API_HEADERS)
	@tools/lint.sh $(BUILD)/linters/bin -std=gnu11 -D_GNU_SOURCE $(INCLUDES) -Itests/sim \
		-Itests/sim/include -Itests/common

include tests/tests.mk
include tests/bench/bench.mk
include tests/gpu/gpu.mk
include tools/dist/dist.mk
