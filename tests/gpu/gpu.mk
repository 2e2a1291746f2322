# The suite for a real card. Its programs link no CUDA library, so they need no toolkit to build.

GPU := $(BUILD)/gpu
GPU_CLIENTS := memory fft conv scenario spill
client_parts = $(patsubst %,$(CLIENTS)/.dlopen/tests/%.o,$(1) $(addprefix common/,checks device lookup taking))
CONV_PARTS := $(addprefix conv/clients/conv/,backend data legacy options problem reference)

$(GPU)/%.o: tests/gpu/%.c
	@mkdir -p $(@D)
	$(CC) $(TEST_CFLAGS) -c -o $@ $<

$(GPU)/large_fft: $(GPU)/large_fft.o $(call client_parts,fft/clients/fft/problem fft/clients/fft/calls)
$(GPU)/large_conv: $(GPU)/large_conv.o $(call client_parts,$(CONV_PARTS))
$(GPU)/ask: $(patsubst tests/gpu/%.c,$(GPU)/%.o,$(wildcard tests/gpu/facts/*.c)) \
	$(call client_parts,$(CONV_PARTS))
$(GPU)/large_fft $(GPU)/large_conv $(GPU)/ask: $(GPU)/card.o
	$(CC) $(CFLAGS) $(LDFLAGS) -pthread -o $@ $^ -lm -ldl

# The runner links these, once it has found the card's libraries.
$(GPU)/%-linked.a: tests/gpu/gpu.mk
	@mkdir -p $(@D)
	rm -f $@ && $(AR) rcs $@ $(filter %.o,$^)
$(GPU)/fft-linked.a: $(call client_objects,fft,.linked)
$(GPU)/conv-linked.a: $(call client_objects,conv,.linked)

.PHONY: gpu-programs gpu-programs-with-kit gpu-kit test-gpu
gpu-programs: $(BUILD)/libgpushim.so $(GPU_CLIENTS:%=$(CLIENTS)/%-dlopen) \
	$(addprefix $(GPU)/,large_fft large_conv ask fft-linked.a conv-linked.a)

# It builds what it needs itself, after it has seen a card.
test-gpu:
	@python3 -B tests/gpu/run.py --build $(BUILD) $(ONLY)

# For a machine with a compiler, but no network and no make: the headers and the library that the
# build needs, and its commands. They hold for this state of the source.
KIT := $(BUILD)/gpu-kit
WITH_KIT = CPPFLAGS=-I$(KIT) JANSSON=$(KIT)/libjansson.a

gpu-kit: $(DEPENDENCIES)/jansson
	mkdir -p $(KIT)
	cp $$($(CC) $(INCLUDES) -M -include uthash.h -include jansson.h -xc /dev/null | \
		grep -Eo '[^ ]*/(uthash|jansson|jansson_config)\.h') \
		"$$($(CC) -B$(DEPENDENCIES)/lib -print-file-name=libjansson.a)" $(KIT)
	MAKEFLAGS= WERROR= make --dry-run --always-make --no-print-directory BUILD=$(BUILD) $(WITH_KIT) \
		gpu-programs $(BUILD)/gpushim >$(KIT)/commands

gpu-programs-with-kit:
	@$(MAKE) $(if $(wildcard $(KIT)/libjansson.a),$(WITH_KIT)) gpu-programs $(BUILD)/gpushim

# For tests/gpu/on_simulator.bats: a gpushim whose results are wrong.

FAULTY_HOOKS := cufftExecC2C cudnnConvolutionForward cudnnBackendExecute
FAULTY_OBJECT := $(call objects_of,tests/gpu/wrong_numbers)

$(GPU)/faulty/libgpushim.so: $(SHIM_OBJECTS) $(FAULTY_OBJECT) $(GENERATED)/versions.map
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -pthread -o $@ $(filter %.o,$^) -ldl \
		-Wl,--version-script=$(GENERATED)/versions.map,-Bsymbolic-functions,-z,nodelete \
		$(FAULTY_HOOKS:%=-Wl,--wrap=gs_hook_%)
$(GPU)/faulty/gpushim: $(BUILD)/gpushim $(GPU)/faulty/libgpushim.so
	cp $< $@

test-programs: gpu-programs $(GPU)/faulty/gpushim

-include $(wildcard $(GPU)/*.d $(GPU)/*/*.d $(FAULTY_OBJECT:.o=.d))
