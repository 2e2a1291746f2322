#!/usr/bin/env bats
# The simulated cuFFT, cuDNN and cuBLAS, held to their own manual: docs/internals/simulator-libraries.md.

setup() {
    bats_load_library bats-support
    bats_load_library bats-assert
    SIM=${BUILD:-$BATS_TEST_DIRNAME/../../build}/sim
    ulimit -c 0
}

simulate() {
    local program=$1
    shift
    LD_LIBRARY_PATH=$SIM:$SIM/blas run "$SIM/checks/$program" "$@"
}

# passes PROGRAM CASE...
passes() {
    local program=$1 name
    shift
    for name; do
        simulate "$program" "$name"
        assert_success
    done
}

passes_on_each_cudnn() {
    local program=$1 major
    shift
    for major in 7 8 9; do
        passes "$program$major" "$@"
    done
}

# violates PROGRAM CASE MESSAGE
violates() {
    simulate "$1" "$2"
    assert_failure 134
    assert_output --regexp "$3"
}

@test "cuFFT matches a naive DFT in every layout, and touches nothing else" {
    passes cufft_results random_plans threads sixteen_bits
}

@test "cuFFT callbacks index the whole batch, and plans spread over GPUs" {
    GPUSIM_DEVICES=2 passes cufft_results callback_sees_whole_batch two_gpus
}

@test "cuFFT's sizes and failures follow its memory model" {
    passes cufft_rules sizes starved_plan own_work_area context_reset
}

@test "cuFFT can take its start-up memory with no allocation that a hook could see" {
    GPUSIM_TRACE=$BATS_TEST_TMPDIR/trace passes cufft_rules unseen_code
    run grep "bytes=$((24 << 20))" "$BATS_TEST_TMPDIR/trace"
    assert_output "refuse device=0 bytes=$((24 << 20))
load-code device=0 bytes=$((24 << 20))"
}

@test "cuFFT refuses bad handles, plans and execs" {
    passes cufft_rules handles refused_execs lone_embed
}

@test "cuFFT runs late, on the plan's stream, and plans nothing during a capture" {
    passes cufft_rules streams_and_capture
}

@test "destroying a cuFFT plan waits for its work even where a free does not" {
    GPUSIM_FREE_SYNC=off passes cufft_results threads
}

@test "cuFFT uses its whole work area, and a bad one is a violation" {
    passes cufft_rules work_area_is_scribbled
    violates cufft_rules short_area "work area .* is not within one live allocation"
    violates cufft_rules freed_area "work area .* is not within one live allocation"
    violates cufft_rules overlapping_area "work area overlaps its data"
    violates cufft_rules other_context "outside the context"
}

@test "cuFFT's majors are separate, and only 12 calls its own exports through the PLT" {
    passes cufft_rules three_majors release_faults
    run readelf --relocs --wide "$SIM/libcufft.so.12"
    assert_output --partial "cufftMakePlan1d@@libcufft.so.12"
    run readelf --relocs --wide "$SIM/libcufft.so.10" "$SIM/libcufft.so.11"
    assert_success
    refute_output --partial "cufftMakePlan1d"
}

@test "without computing, cuFFT still checks bounds and traces offsets at full size" {
    export GPUSIM_COMPUTE=off GPUSIM_MEMORY=24G GPUSIM_TRACE=$BATS_TEST_TMPDIR/trace
    violates cufft_rules short_data "input .* is not within one live allocation"
    passes cufft_rules full_size
    run cat "$GPUSIM_TRACE"
    assert_line "cufftMakePlan1d plan=1 kind=R2C precision=double n=100000000 batch=1 work=800000016 status=0"
    assert_line --regexp "^cufftExecD2Z .* in_offset=7200000000 in_bytes=800000000 out_offset=7200000144 "
}

@test "a switch with a bad value is never ignored" {
    GPUSIM_FFT_GROWTH=wild violates cufft_rules sizes "GPUSIM_FFT_GROWTH=wild is not one of"
    GPUSIM_DNN_HANDLE_MEMORY=1Q violates cudnn_rules9 sizes "GPUSIM_DNN_HANDLE_MEMORY=1Q is not a number"
}

@test "cuDNN matches the definition of all three passes and the fused call" {
    passes_on_each_cudnn cudnn_results random_convolutions fused half_sums
}

@test "cuDNN's descriptors and statuses are those of each major" {
    passes_on_each_cudnn cudnn_rules descriptors errors choice_by_limit
}

@test "cuDNN's sizes, lists and failures follow its memory model" {
    passes_on_each_cudnn cudnn_rules starved_handle sizes lists trials_spoil_the_output
}

@test "cuDNN holds a call to its workspace, alignment and stream" {
    passes_on_each_cudnn cudnn_rules workspace_rules tensor_core_alignment runs_on_its_stream
    violates cudnn_rules9 overstated_workspace "workspace .* is not within one live allocation"
    violates cudnn_rules9 overlapping_workspace "workspace overlaps cuDNN's x"
    violates cudnn_rules9 short_tensor "y .* is not within one live allocation"
    violates cudnn_rules9 destroyed_descriptor "is not a live cuDNN tensor descriptor"
}

@test "cuDNN traces each convolution's shape, algorithm and offsets" {
    GPUSIM_TRACE=$BATS_TEST_TMPDIR/trace passes cudnn_rules9 tensor_core_alignment
    run cat "$BATS_TEST_TMPDIR/trace"
    assert_line --regexp "^cudnnConvolutionForward pass=forward batch=2 .* algo=1 .* x_offset=8 .* status=2003$"
    assert_line --regexp "^cudnnConvolutionForward .* x_offset=16 w_offset=0 y_offset=0 stream=default status=0$"
}

@test "cuDNN 8 and 9 forward to a sub-library that they open themselves" {
    local major
    for major in 8 9; do
        LD_DEBUG=files simulate "cudnn_rules$major" descriptors
        assert_line --regexp "libcudnn_cnn.so.$major .* dynamically loaded by"
    done
}

@test "cuDNN's backend API plans, runs and hides what it should" {
    local program
    for program in cudnn_backend8 cudnn_backend9; do
        passes "$program" agrees_with_legacy fused
        passes "$program" reading_back engine_lists alignment memory_stays_flat
        violates "$program" short_workspace "workspace .* is not within one live allocation"
    done
}

@test "products and batch norm compute nothing, and the trace shows them as launches" {
    GPUSIM_TRACE=$BATS_TEST_TMPDIR/trace passes no_ops blas_settings products lt_product batch_norm
    run grep ^launch "$BATS_TEST_TMPDIR/trace"
    assert_output "launch cublasSgemmStridedBatched
launch cublasLtMatmul
launch cudnnBatchNormalizationForwardTrainingEx"
}

@test "products and batch norm hold their operands to their allocations" {
    violates no_ops short_product "cublasSgemmStridedBatched .* is not within one live allocation"
    violates no_ops short_lt_product "cublasLtMatmul .* is not within one live allocation"
    violates no_ops short_batch_norm "ForwardTrainingEx .* is not within one live allocation"
}

@test "cuBLAS scales a vector, within its allocation" {
    passes no_ops scaling
    violates no_ops short_scaling "a vector to scale .* is not within one live allocation"
}

@test "the simulated cuBLASLt has the constants and structures of NVIDIA's header" {
    run python3 "$BATS_TEST_DIRNAME/../common/layouts.py" "$BATS_TEST_DIRNAME/include/cublasLt.h" \
        cublasLt.h "$SIM/../nvidia/include"
    assert_success
}
