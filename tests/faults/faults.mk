# The library and the command under AddressSanitizer and UndefinedBehaviorSanitizer, with counters
# for coverage. The simulator and the clients' objects are the plain ones.

SANITIZED := $(BUILD)/sanitized
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all
MAKE_SANITIZED = $(MAKE) BUILD=$(SANITIZED) SIM=$(SIM) CLIENT_PARTS=$(CLIENT_PARTS) CFLAGS="-O0 -g" \
	CPPFLAGS="$(SANITIZERS) --coverage" LDFLAGS="$(SANITIZERS) --coverage"

.PHONY: sanitized
sanitized: clients loader-parts
	+$(MAKE_SANITIZED) all clients units swept

# The sweep: a copy of the library whose calls can be failed, and clients whose main is sweep.c's.

FAULTS := $(BUILD)/faults
fault_objects = $(patsubst tests/faults/%.c,$(FAULTS)/%.o,$(wildcard $(1:%=tests/faults/%.c)))
INJECTORS := $(call fault_objects,inject/* thunks)
SWEEPER := $(call fault_objects,sweep trial holder thunks)
SWEPT := $(addprefix $(FAULTS)/,memory fft conv reclaim)

$(FAULTS)/%.o: tests/faults/%.c | $(API_HEADERS)
	@mkdir -p $(@D)
	$(CC) $(TEST_CFLAGS) $(INCLUDES) -fPIC $(VISIBILITY) -c -o $@ $<
$(INJECTORS): VISIBILITY := -fvisibility=hidden

$(FAULTS)/libgpushim.so: $(SHIM_OBJECTS) $(INJECTORS) $(GENERATED)/versions.map
	$(link_library) $$(nm $(INJECTORS) | sed -n 's/.* T __wrap_/-Wl,--wrap=/p')

$(foreach name,memory fft conv,$(eval $(FAULTS)/$(name): $(call client_objects,$(name),.dlopen)))
$(FAULTS)/reclaim: $(FAULTS)/reclaim.o $(call client_objects,common,.dlopen)
$(SWEPT): $(SWEEPER)
	$(CC) $(CFLAGS) $(LDFLAGS) -pthread -rdynamic -Wl,--wrap=main,--wrap=client_find -o $@ $^ -lm -ldl

.PHONY: swept
swept: $(FAULTS)/libgpushim.so $(SWEPT)

# The other files test the simulator, the loader or other builds, or are too slow here.
SANITIZED_SUITE := $(patsubst %,tests/%.bats,config conv_arithmetic conv_backend conv_cases \
	conv_legacy doctor explain fft fft_cases group guest limit log readers reclaim recording reserve \
	routes settings spill wait faults/libraries faults/memory)

.PHONY: test-faults test-sanitizers coverage
test-faults: $(AFTER_SETUP)
	@+$(BUILD_NOW) sim $(CLIENTS)/memory swept
	@BUILD=$(abspath $(BUILD)) tests/run.sh $(wildcard tests/faults/*.bats)

test-sanitizers: $(AFTER_SETUP)
	@+$(BUILD_NOW) sanitized
	@tests/faults/sanitized.sh $(BUILD) $(SANITIZED_SUITE)

# Of whatever has run on the sanitized build.
coverage: $(AFTER_SETUP)
	@gcovr -j $$(nproc) --filter shim/ --filter tools/gpushim/ --print-summary \
		--output $(BUILD)/coverage.txt $(SANITIZED)/objects/shim $(SANITIZED)/objects/tools
	@echo "The lines that never ran are listed in $(BUILD)/coverage.txt"

-include $(wildcard $(FAULTS)/*.d $(FAULTS)/*/*.d)
