# Installing and packaging.

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
STRIP ?= strip
DIST ?= $(BUILD)/dist

# The man page and the completion are filled in from the tables of commands, flags and settings.

FILL := $(BUILD)/fill
FILL_SOURCES := tools/dist/fill.c tools/gpushim/flags.c $(wildcard shim/settings/*.c) \
	$(addprefix shim/base/,files.c host_memory.c lock.c text.c)
FILLED := $(BUILD)/gpushim.1 $(BUILD)/completion.bash
all: $(FILLED)

$(FILL): $(FILL_SOURCES) $(wildcard shim/settings/*.h) include/gpushim.h \
		$(addprefix tools/gpushim/,commands.h flags.h output.h)
	@mkdir -p $(@D)
	$(HOST_CC) -std=gnu11 -D_GNU_SOURCE $(WARNINGS) -Iinclude -Ishim -pthread -o $@ $(FILL_SOURCES)
$(BUILD)/gpushim.1: tools/dist/gpushim.1.in $(FILL)
	$(FILL) <$< >$@
$(BUILD)/completion.bash: tools/dist/completion.bash $(FILL)
	$(FILL) <$< >$@

.PHONY: install uninstall dist packages dist-portable

# Through the environment, so that a folder's name may hold any character.
install uninstall: export DESTDIR := $(DESTDIR)
install uninstall: export PREFIX := $(PREFIX)
install uninstall: export LIBDIR := $(LIBDIR)

install: $(AFTER_SETUP)
	@+$(BUILD_NOW) all
	@tools/dist/install.sh install $(BUILD)
uninstall:
	@tools/dist/install.sh uninstall $(BUILD)

dist: $(AFTER_SETUP)
	@+$(BUILD_NOW) packages
packages: all
	STRIP=$(STRIP) tools/dist/package.sh $(BUILD) $(DIST) "$$($(CC) -dumpmachine)" $(EDITION)

# The portable edition: the system's compilers, against the headers and libraries of glibc 2.17.

ARCHITECTURES ?= x86_64 aarch64
sysroot = $(abspath $(BUILD))/sysroots/$(1)/sysroot

$(BUILD)/sysroots/%/ready: tools/dist/sysroot.sh
	$< $* $(@D)
.PRECIOUS: $(BUILD)/sysroots/%/ready

# $(call for_old_glibc,ARCHITECTURE): make's variables. Debian's compilers pay --sysroot little
# heed, and without the other flags they take their own glibc in silence.
for_old_glibc = STRIP=$(1)-linux-gnu-strip JANSSON=-l:libjansson.a \
	EXTRA_SOURCES=tools/dist/old_glibc.c \
	LDFLAGS="-Wl,--push-state,--no-as-needed,-ldl,-lrt,--pop-state" \
	CC="$(1)-linux-gnu-gcc --sysroot=$(sysroot) -B$(sysroot)/usr/lib64 -L$(sysroot)/lib64 \
	-L$(sysroot)/usr/lib64 -Wl,-rpath-link,$(sysroot)/lib64 -nostdinc \
	-isystem $$($(1)-linux-gnu-gcc -print-file-name=include) -isystem $(sysroot)/usr/include \
	-include tools/dist/old_glibc.h"

dist-portable: $(AFTER_SETUP)
	@+$(BUILD_NOW) $(ARCHITECTURES:%=wheel-for-%)
packages-for-%: $(BUILD)/sysroots/%/ready
	$(MAKE) $(call for_old_glibc,$*) BUILD=$(BUILD)/portable/$* DIST=$(DIST) EDITION=glibc2.17 \
		JANSSON_LICENSE=$(BUILD)/sysroots/$*/jansson-license packages

$(BUILD)/packaging/ready: tools/dist/requirements.txt
	$(python_environment)

wheel-for-%: packages-for-% $(BUILD)/packaging/ready
	mkdir -p $(BUILD)/portable/$*/wheel
	for file in gpushim libgpushim.so; do \
		$*-linux-gnu-strip --strip-debug -o $(BUILD)/portable/$*/wheel/$$file $(BUILD)/portable/$*/$$file; done
	cp $(BUILD)/sysroots/$*/jansson-license $(BUILD)/portable/$*/wheel
	WHEEL_BINARIES=$(BUILD)/portable/$*/wheel WHEEL_PLATFORM=manylinux2014_$* \
		$(BUILD)/packaging/bin/hatchling build --target wheel --directory $(DIST)

# The tests of all this, which are too slow for `make test`.

.PHONY: test-dist
test-dist: $(AFTER_SETUP)
	@+$(BUILD_NOW) all sim $(CLIENTS)/memory $(NVIDIA)/ready $(BUILD)/frameworks/ready \
		$(ARCHITECTURES:%=wheel-for-%) $(ARCHITECTURES:%=probes-for-%)
	@BUILD=$(abspath $(BUILD)) tests/run.sh $(wildcard tests/dist/*.bats)

# -fPIC: run by name, the old loader botches the copy relocations of a PIE.
probes-for-%: $(BUILD)/sysroots/%/ready
	$(MAKE) $(call for_old_glibc,$*) BUILD=$(BUILD)/probes/$* CFLAGS="-O0 -fPIC" \
		$(addprefix $(BUILD)/probes/$*/,loader/loader loader/libplugin.so clients/memory-dlopen)
