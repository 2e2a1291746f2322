# The cuFFT and cuDNN stand-ins. Their objects are compiled once; a major differs from the others
# in its release*.c, and in which objects it links.

CLIENT_OBJECTS := $(call sim_objects,client)
SYMBOLIC := -Wl,-Bsymbolic

# $(call library_link,LIBRARIES): as sim_link, but the symbols' binding is left to BINDING.
define library_link
$(CC) $(CFLAGS) $(LDFLAGS) -shared -pthread $(BINDING) -Wl,-z,nodelete,-soname,$(@F) \
	-Wl,--version-script=$(filter %.map,$^) -o $@ $(filter %.o,$^) $(1)
endef

# A library's version node is its soname.
.PRECIOUS: $(SIM)/maps/%.map
$(SIM)/maps/%.map:
	@mkdir -p $(@D)
	echo '$* { global: cufft*; __cufft*; cudnn*; local: *; };' >$@

CUFFT := $(SIM)/core/cufft
CUFFT_LIBRARIES := $(addprefix $(SIM)/libcufft.so.,10 11 12)
CUFFT_OBJECTS := $(filter-out $(CUFFT)/release% $(CUFFT)/callbacks.o,$(call sim_objects,cufft))

$(SIM)/libcufft.so.10 $(SIM)/libcufft.so.11: BINDING := $(SYMBOLIC)
$(SIM)/libcufft.so.11 $(SIM)/libcufft.so.12: $(CUFFT)/callbacks.o
$(CUFFT_LIBRARIES): $(SIM)/libcufft.so.%: $(CUFFT)/release%.o $(CUFFT_OBJECTS) $(CLIENT_OBJECTS) \
		$(SIM)/stubs/cufft.o $(SIM)/maps/libcufft.so.%.map
	$(call library_link,-lfftw3_threads -lfftw3 -lm -ldl)

$(SIM)/libcufft.so: $(SIM)/libcufft.so.11
	ln -sf $(<F) $@

sim: $(CUFFT_LIBRARIES) $(SIM)/libcufft.so
