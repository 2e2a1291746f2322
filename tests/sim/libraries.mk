# The cuFFT, cuDNN and cuBLAS stand-ins. Their objects are compiled once; a major differs from the
# others in its release*.c, and in which objects it links.

CLIENT_OBJECTS := $(call sim_objects,client)
SYMBOLIC := -Wl,-Bsymbolic

# $(call library_link,LIBRARIES): as sim_link, but the symbols' binding is left to BINDING.
define library_link
$(CC) $(CFLAGS) $(LDFLAGS) -shared -pthread $(BINDING) -Wl,-z,nodelete,-soname,$(@F) \
	-Wl,--version-script=$(filter %.map,$^) -o $@ $(filter %.o,$^) $(1)
endef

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

CUDNN := $(SIM)/core/cudnn
CUDNN_FORWARDERS := $(SIM)/libcudnn.so.8 $(SIM)/libcudnn.so.9
CUDNN_SUB_LIBRARIES := $(SIM)/libcudnn_cnn.so.8 $(SIM)/libcudnn_cnn.so.9
CUDNN_SINCE_8 := $(filter $(CUDNN)/backend% $(CUDNN)/since8.o,$(call sim_objects,cudnn))
CUDNN_OBJECTS := $(CLIENT_OBJECTS) $(SIM)/stubs/cudnn.o $(filter-out $(CUDNN_SINCE_8) \
	$(CUDNN)/release% $(CUDNN)/version7.o $(CUDNN)/forwarder.o,$(call sim_objects,cudnn))

$(CUDNN)/compute.o $(SIM)/core/client/numbers.o: SIM_CFLAGS += -ftree-vectorize
$(SIM)/libcudnn.so.7 $(CUDNN_SUB_LIBRARIES) $(CUDNN_FORWARDERS): BINDING := $(SYMBOLIC)

$(SIM)/libcudnn.so.7: $(CUDNN)/release7.o $(CUDNN)/version7.o $(CUDNN_OBJECTS) \
		$(SIM)/maps/libcudnn.so.7.map
	$(call library_link,-lm -ldl)

$(CUDNN_SUB_LIBRARIES): $(SIM)/libcudnn_cnn.so.%: $(CUDNN)/release%.o $(CUDNN_OBJECTS) \
		$(CUDNN_SINCE_8) $(SIM)/maps/libcudnn_cnn.so.%.map
	$(call library_link,-lm -ldl)

$(CUDNN)/forwarded8.o: OMIT := cudnnGetLastErrorString
$(CUDNN)/forwarded8.o $(CUDNN)/forwarded9.o: tests/sim/cudnn/forwarders.awk tests/sim/include/cudnn.h
	@mkdir -p $(@D)
	awk -v omit=$(OMIT) -f $< tests/sim/include/cudnn.h >$(@:.o=.c)
	$(CC) $(SIM_CFLAGS) $(CFLAGS) -O0 -c -o $@ $(@:.o=.c)

$(CUDNN_FORWARDERS): $(SIM)/libcudnn.so.%: $(CUDNN)/release%.o $(CUDNN)/forwarded%.o \
		$(CUDNN)/forwarder.o $(SIM)/stubs/cudnn.o $(SIM)/maps/libcudnn.so.%.map \
		| $(SIM)/libcudnn_cnn.so.%
	$(call library_link,-ldl)

$(SIM)/libcudnn.so: $(SIM)/libcudnn.so.9
	ln -sf $(<F) $@

sim: $(SIM)/libcudnn.so.7 $(CUDNN_FORWARDERS) $(SIM)/libcudnn.so

# cuBLAS and cuBLASLt. They are in a folder of their own, so that only a preload or that folder puts
# CUDA 13's in place of the real libraries, which NVIDIA's cuDNN needs.
BLAS := $(SIM)/core/blas
CUBLAS_LIBRARIES := $(addprefix $(SIM)/blas/libcublas.so.,10 11 12 13)
CUBLASLT_LIBRARIES := $(addprefix $(SIM)/blas/libcublasLt.so.,11 12 13)
BLAS_LIBRARIES := $(CUBLAS_LIBRARIES) $(CUBLASLT_LIBRARIES)

$(SIM)/blas/libcublas.so.12: $(BLAS)/version.o
$(filter-out %.12,$(CUBLAS_LIBRARIES)): $(SIM)/blas/libcublas.so.%: $(BLAS)/version-%.o
$(CUBLAS_LIBRARIES): $(BLAS)/cublas.o $(BLAS)/scale.o $(SIM)/stubs/blas.o \
	$(addprefix $(SIM)/core/handles/,cublas.o handle.o)
$(CUBLASLT_LIBRARIES): $(BLAS)/lt/lt.o $(SIM)/stubs/blas/lt.o
$(BLAS_LIBRARIES): BINDING := $(SYMBOLIC)
$(BLAS_LIBRARIES): $(SIM)/blas/%: $(BLAS)/product.o $(CLIENT_OBJECTS) $(SIM_COMMON) $(SIM)/maps/%.map
	@mkdir -p $(@D)
	$(call library_link,-lm -ldl)

sim: $(BLAS_LIBRARIES)

# TensorFlow and JAX open their libraries by soname, and use no GPU unless all of them load. So the
# main folder has links to those above, and bare libraries that have at most a version to tell.
BLAS_LINKS := $(patsubst $(SIM)/blas/%,$(SIM)/%,$(filter-out %.13,$(BLAS_LIBRARIES)))
$(BLAS_LINKS): $(SIM)/%: $(SIM)/blas/%
	ln -sf blas/$* $@
$(SIM)/libcusolver.so.11: $(SIM)/handles/libcusolver.so.11
	ln -sf handles/$(@F) $@

BARE_LIBRARIES := $(addprefix $(SIM)/,libcupti.so.12 libcurand.so.10 libcusolver.so.10 \
	libcusparse.so.10 libcusparse.so.11 libcusparse.so.12)
$(SIM)/libcupti.so.12: $(SIM)/core/bare/cupti.o
$(SIM)/libcusparse.so.12: $(SIM)/core/bare/cusparse.o
$(BARE_LIBRARIES): $(SIM)/%: $(SIM)/maps/%.map
	$(call library_link,-xc /dev/null)

sim: $(BLAS_LINKS) $(SIM)/libcusolver.so.11 $(BARE_LIBRARIES)

# The self-tests. Those of cuDNN are linked against each major, whose number ends their names.
CUFFT_CHECKS := $(addprefix $(SIM)/checks/,cufft_results cufft_rules)
CUDNN_CHECKS := $(addprefix $(SIM)/checks/,cudnn_backend8 cudnn_backend9 \
	$(foreach major,7 8 9,cudnn_results$(major) cudnn_rules$(major)))

$(CUFFT_CHECKS): $(SIM)/checks/%: $(SIM)/core/checks/%.o $(SIM)/libcufft.so.11 | $(CUFFT_LIBRARIES)
$(filter %7,$(CUDNN_CHECKS)): $(SIM)/checks/%7: $(SIM)/core/checks/%.o $(SIM)/libcudnn.so.7
$(filter %8,$(CUDNN_CHECKS)): $(SIM)/checks/%8: $(SIM)/core/checks/%.o $(SIM)/libcudnn.so.8
$(filter %9,$(CUDNN_CHECKS)): $(SIM)/checks/%9: $(SIM)/core/checks/%.o $(SIM)/libcudnn.so.9
$(SIM)/checks/no_ops: $(SIM)/core/checks/no_ops.o $(SIM)/libcudnn.so.9 $(filter %.13,$(BLAS_LIBRARIES))
$(CUFFT_CHECKS) $(CUDNN_CHECKS) $(SIM)/checks/no_ops: $(SIM)/libcuda.so.1
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -pthread -o $@ $(filter %.o,$^) $(filter-out %.o,$^) -lm -ldl

sim-checks: $(CUFFT_CHECKS) $(CUDNN_CHECKS) $(SIM)/checks/no_ops
