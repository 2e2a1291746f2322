# The libcudnn.so.9 through which PyTorch reaches NVIDIA's real planner: see planner.c.

PLANNER := $(BUILD)/planner/libcudnn.so.9

$(PLANNER): $(wildcard tests/frameworks/planner/*.c) tests/sim/include/cudnn.h \
		$(SIM)/maps/libcudnn.so.9.map
	@mkdir -p $(@D)
	$(CC) $(filter-out -MMD -MP,$(TEST_CFLAGS)) $(LDFLAGS) -shared -fPIC -o $@ $(filter %.c,$^) -ldl \
		-Wl,-Bsymbolic,-soname,$(@F),--version-script=$(filter %.map,$^)

.PHONY: planner
planner: $(PLANNER)
