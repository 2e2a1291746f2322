include tests/sim/sim.mk

TEST_CFLAGS = $(BASE_CFLAGS) -pthread -Iinclude -Itests/sim/include -Itests/clients/common $(CFLAGS)

# Clients: each tests/clients/NAME.c, or folder NAME, gives NAME and NAME-dlopen.

CLIENTS := $(BUILD)/clients
CLIENT_NAMES := $(filter-out common,$(basename $(notdir $(wildcard tests/clients/*))))
client_sources = $(wildcard tests/clients/$(1).c tests/clients/$(1)/*.c tests/clients/common/*.c)
client_objects = $(patsubst tests/clients/%.c,$(CLIENTS)/$(2)/%.o,$(call client_sources,$(1)))

$(CLIENTS)/.linked/%.o: tests/clients/%.c
	@mkdir -p $(@D)
	$(CC) $(TEST_CFLAGS) -DCLIENT_LINKED -c -o $@ $<
$(CLIENTS)/.dlopen/%.o: tests/clients/%.c
	@mkdir -p $(@D)
	$(CC) $(TEST_CFLAGS) -c -o $@ $<

define client_rules
$(CLIENTS)/$(1): $(call client_objects,$(1),.linked) | sim
	$$(CC) $$(CFLAGS) $$(LDFLAGS) -pthread -o $$@ $$^ -L$(SIM) -L$(SIM)/handles -Wl,--as-needed \
		-lcufft -lcudnn -lcudart -lcublas -lcusolver -lnvidia-ml -lcuda -lm -ldl
$(CLIENTS)/$(1)-dlopen: $(call client_objects,$(1),.dlopen) | sim
	$$(CC) $$(CFLAGS) $$(LDFLAGS) -pthread -o $$@ $$^ -lm -ldl
endef
$(foreach name,$(CLIENT_NAMES),$(eval $(call client_rules,$(name))))

.PHONY: clients
clients: $(CLIENT_NAMES:%=$(CLIENTS)/%) $(CLIENT_NAMES:%=$(CLIENTS)/%-dlopen)

# Unit tests: each tests/unit/NAME.c links what it needs of the library's objects.

UNITS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/*.c))

$(BUILD)/unit/shim.a: $(filter-out %_wrappers.o $(OBJECTS)/shim/entry/%,$(SHIM_OBJECTS))
	@mkdir -p $(@D)
	rm -f $@ && $(AR) rcs $@ $^
$(UNITS): $(BUILD)/unit/%: tests/unit/%.c $(CLIENTS)/.dlopen/common/checks.o $(BUILD)/unit/shim.a
	$(CC) $(TEST_CFLAGS) $(INCLUDES) $(LDFLAGS) -o $@ $(filter-out %.h,$^) -lm -ldl

.PHONY: units
units: $(UNITS)

-include $(wildcard $(CLIENTS)/.[ld]*/*.d $(CLIENTS)/.[ld]*/*/*.d $(BUILD)/unit/*.d)
