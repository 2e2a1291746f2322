# libFuzzer targets: each tests/fuzz/NAME.c links what it needs of these sources.

FUZZ := $(BUILD)/fuzz
FUZZERS := $(patsubst tests/fuzz/%.c,$(FUZZ)/%,$(wildcard tests/fuzz/*.c))
FUZZ_CC = clang $(BASE_CFLAGS) $(INCLUDES) -O0 -gline-tables-only -fsanitize=address,undefined \
	-fno-sanitize-recover=all -Wno-missing-field-initializers -Wno-missing-braces
FUZZED := $(patsubst %.c,$(FUZZ)/objects/%.o,$(COMMON_SOURCES) \
	$(patsubst %,shim/%.c,slicing/search cudnn/geometry cufft/axes cufft/schedule cufft/shape) \
	$(wildcard $(patsubst %,tools/gpushim/%.c,output explain/* logs/* report/*)))

$(FUZZ)/objects/%.o: %.c | $(API_HEADERS)
	@mkdir -p $(@D)
	$(FUZZ_CC) -fsanitize=fuzzer-no-link -c -o $@ $<
$(FUZZ)/fuzzed.a: $(FUZZED) $(call objects_of,$(APIS:%=%_data))
	rm -f $@ && $(AR) rcs $@ $^
$(FUZZERS): $(FUZZ)/%: $(FUZZ)/objects/tests/fuzz/%.o $(FUZZ)/fuzzed.a
	$(FUZZ_CC) -fsanitize=fuzzer -o $@ $^ $(JANSSON)

.PHONY: fuzzers test-fuzz
fuzzers: $(FUZZERS)

test-fuzz: $(AFTER_SETUP)
	@+$(BUILD_NOW) fuzzers
	@BUILD=$(abspath $(BUILD)) tests/run.sh tests/fuzz/fuzz.bats

-include $(FUZZED:.o=.d) $(wildcard $(FUZZ)/objects/tests/fuzz/*.d)
