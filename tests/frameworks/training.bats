#!/usr/bin/env bats
# A real training loop that fits is left alone. Most of its arithmetic is not simulated, so the
# tests compare what it asks of the libraries and of the card, and not its numbers.

load helpers

setup() {
    common_setup
    STAND_INS+=" $BLAS_STAND_INS"
}

# Every allocation, library call and launch, in order. Addresses differ from run to run.
calls() {
    sed -E 's/ (address|handle)=0x[0-9a-f]+//' "$GPUSIM_TRACE"
}

# is_left_alone PRECISION CALL...: each CALL begins a line of the trace.
is_left_alone() {
    local precision=$1 call
    shift
    forget_log
    run -0 python_plain training.py "$precision"
    assert_equal "$(cut -d: -f1 <<<"$output" | paste -sd,)" "step 0,step 1,step 2,evaluation"
    local without=$output
    calls >"$BATS_TEST_TMPDIR/without"
    for call in "cudnnBackendExecute pass="{forward,data,filter} "launch cublasLtMatmul" "$@"; do
        assert grep -q "^$call" "$GPUSIM_TRACE"
    done
    refute grep -q ^unsupported "$GPUSIM_TRACE"

    forget_log
    run -0 python_shimmed training.py "$precision"
    assert_output "$without"
    run diff "$BATS_TEST_TMPDIR/without" <(calls)
    assert_success
    assert_no_log
}

BATCH_NORM=("launch cudnnBatchNormalization"{ForwardTrainingEx,BackwardEx,ForwardInference})

@test "a training loop makes the same calls and holds the same memory, and nothing is said" {
    is_left_alone float "${BATCH_NORM[@]}" "alloc linear"
}

@test "a training loop is left alone under autocast" {
    is_left_alone half "${BATCH_NORM[@]}"
    # For this type PyTorch normalises with kernels of its own.
    is_left_alone bfloat16
}

@test "a training loop is left alone with the other allocators" {
    PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True is_left_alone float "alloc physical"
    PYTORCH_CUDA_ALLOC_CONF=backend:cudaMallocAsync is_left_alone float "alloc pool"
}
