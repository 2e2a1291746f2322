#!/usr/bin/env bats
# Reclaim: when a call lacks memory, the framework's cache is emptied and the call repeated.
#
# reclaim.py stands in for the framework. It fills the card with its cache, makes one call, and prints
# the status. Before that it prints `emptied`, if the shim has asked it to empty the cache.

load ../common/helpers

setup() {
    common_setup
    export GPUSIM_COMPUTE=off
}

# starved plain|shimmed FRAMEWORK CALL CIRCUMSTANCE...
starved() {
    run -0 --separate-stderr "$1" python3 -B "$ROOT/tests/rescue/reclaim.py" "${@:2}"
}

@test "each library's handle, and an FFT plan, is tried again after the cache is emptied" {
    for call in cudnn cublas cusolver plan; do
        starved plain torch.cuda $call
        assert_output --regexp '^status=(ALLOC_FAILED|INTERNAL_ERROR|[1-9])'
        for framework in torch.cuda cupy; do
            for lock in released holding-lock; do
                starved shimmed $framework $call $lock
                assert_lines "emptied" "status=SUCCESS"
            done
        done
    done
    assert_equal "$(records rescue 'map([.action, .call, .freed, .nested[-1].status]) | unique | .[]')" \
        "$(printf "[\"reclaim\",\"%s\",$((1008 * MIB)),2]\n" cublasCreate_v2 cudnnCreate cufftMakePlan1d cusolverDnCreate)"
    assert_equal "$(records failure 'map(.api) | unique')" '["driver"]'
    assert_regex "$stderr" "cufftMakePlan1d .* lacked memory; emptying the framework's cache freed 1008 MiB \(reclaim\)"
}

# is_reclaimed CALL FUNCTION: it fails without the shim, and with it that function is tried again.
is_reclaimed() {
    starved plain torch.cuda "$1"
    assert_output "status=2"
    forget_log
    starved shimmed torch.cuda "$1"
    assert_lines "emptied" "status=SUCCESS"
    assert_equal "$(records rescue 'map([.action, .call, .after_status])')" "[[\"reclaim\",\"$2\",2]]"
}

@test "so is each kind of driver call, whether the card or the limit refused it" {
    is_reclaimed allocate cuMemAlloc_v2
    is_reclaimed async cuMemAllocAsync
    is_reclaimed create cuMemCreate
    is_reclaimed context cuCtxCreate_v2
    is_reclaimed graph cuGraphLaunch
    GPUSIM_GRAPH_MEMORY=4M is_reclaimed graph cuGraphInstantiateWithFlags
    GPUSIM_MODULE_MEMORY=4M is_reclaimed launch cuModuleLoadData
    GPUSHIM_LIMIT=256M is_reclaimed allocate cuMemAlloc_v2
    GPUSHIM_LIMIT=256M is_reclaimed graph cuGraphLaunch
}

@test "a refused launch runs once, also when traced, and one that killed the context is not repeated" {
    for trace in off on; do
        GPUSHIM_TRACE=$trace is_reclaimed launch cuLaunchKernel
        assert_equal "$(grep -c '^launch scale' "$GPUSIM_TRACE")" 1
    done
    forget_log
    GPUSIM_KERNEL_STATUS=719 starved shimmed torch.cuda launch
    assert_output "status=719"
    assert_equal "$(grep -c '^launch scale' "$GPUSIM_TRACE")" 1
}

@test "a run whose code is loaded unseen is repeated, unless it reads what it writes" {
    export GPUSIM_FFT_RUN_CODE=8M GPUSIM_DNN_RUN_CODE=8M
    for call in fft convolution; do
        starved plain torch.cuda $call
        assert_output --regexp '^status=(6|5000)$'
        local without=$output
        starved shimmed torch.cuda $call
        assert_lines "emptied" "status=SUCCESS"
        starved shimmed torch.cuda $call in-place
        assert_output "$without"
    done
    GPUSIM_DNN_RUN_CODE=0 GPUSIM_DNN_CALL_MEMORY=4M starved shimmed torch.cuda convolution in-place
    assert_lines "emptied" "status=SUCCESS"
    # A failure inside the repeat must not wait for the reclaim that it is part of.
    TIME_LIMIT=30 GPUSIM_DNN_RUN_CODE=0 GPUSIM_DNN_CALL_MEMORY=32M starved shimmed torch.cuda convolution nearly-live
    assert_line "status=4004"
}

# through LIBRARY CIRCUMSTANCE...: an allocation that is made from inside a library of that name.
through() {
    THROUGH=$(library_named "$1") starved shimmed torch.cuda allocate "${@:2}"
}

@test "another library's request is reclaimed for, but not PyTorch's own, nor a try that is not the last" {
    for library in libnccl.so.2 libcublas.so.12 libonnxruntime_providers_cuda.so librmm.so; do
        through $library
        assert_lines "emptied" "status=SUCCESS"
    done
    for library in libc10_cuda.so cupy/cuda/memory.so jaxlib/xla_extension.so; do
        through $library
        assert_output "status=2"
    done
}

declined() {
    records notice 'map(select(.reason == "not_reclaimed") | .message) | .[-1]'
}

@test "inside a library's call that keeps the interpreter's lock, nothing is emptied" {
    through libnccl.so.2 holding-lock
    assert_output "status=2"
    assert_regex "$(declined)" "keeps the interpreter's lock"
    starved shimmed torch.cuda allocate holding-lock
    assert_lines "emptied" "status=SUCCESS"
}

@test "a cache is emptied in vain only once until it has grown, and never for a request that it cannot meet" {
    starved shimmed torch.cuda on-purpose live
    assert_lines "emptied" "failed 5" "emptied" "failed 5" "status=2"
    starved shimmed torch.cuda too-large
    assert_output "status=2"
}

@test "work in flight that waits for the failed call delays its error, and hangs nothing" {
    starved shimmed torch.cuda allocate in-flight
    assert_lines "status=2" "emptied" "status=SUCCESS"
    assert_regex "$(declined)" "collective in flight"
}

@test "another thread's capture is never spoilt, and stops a reclaim only while it is open on that device" {
    starved shimmed torch.cuda allocate short-capture
    assert_equal "$(sort <<<"$output" | xargs)" "capture 0 emptied status=SUCCESS"
    GPUSIM_DEVICES=2 starved shimmed torch.cuda allocate capture-elsewhere
    assert_lines "emptied" "status=SUCCESS" "capture 0"
    starved shimmed torch.cuda allocate destroyed-capture
    assert_lines "emptied" "status=SUCCESS"
    starved shimmed torch.cuda allocate long-capture
    assert_lines "status=2" "capture 0"
    assert_regex "$(declined)" "graph capture is open"
}

@test "reclaim cures a vague status, and a shortage that the limit made" {
    GPUSIM_HANDLE_STATUS=vague starved shimmed torch.cuda cusolver
    assert_line "status=SUCCESS"
    GPUSHIM_LIMIT=256M GPUSIM_DNN_CREATE_STATUS=not-initialized starved shimmed torch.cuda cudnn
    assert_line "status=SUCCESS"
}

@test "a handle that creates another library's inside is cured too, before anything is spilled" {
    export GPUSIM_SOLVER_HANDLE=cublas
    starved plain torch.cuda cusolver
    assert_output "status=INTERNAL_ERROR"
    GPUSHIM_LIMIT=256M starved shimmed torch.cuda cusolver
    assert_lines "emptied" "status=SUCCESS"
    run -0 "$BUILD/gpushim" explain --json
    assert_equal "$(jq -r .cause <<<"$output")" none

    export GPUSHIM_LIMIT=256M GPUSHIM_SPILL=8M
    for circumstance in cached live; do
        forget_log
        starved shimmed cupy cusolver $circumstance exactly
        assert_lines "emptied" "status=SUCCESS"
        assert_equal "$(records rescue 'map(.action)')" \
            "$([[ $circumstance == live ]] && echo '["spill"]' || echo '["reclaim"]')"
    done
}

@test "if the memory is live, or the framework raises, the call fails as it would have" {
    starved plain torch.cuda cublas
    local without=$output
    for circumstance in live raising; do
        starved shimmed torch.cuda cublas $circumstance
        assert_output $'emptied\n'"$without"
    done
    assert_equal "$(records rescue length)" 0
    assert_equal "$(records notice 'map(select(.reason == "reclaim_fell_short")) | length')" 1
    assert_equal "$(records failure 'map(select(.api == "cublas") | .status_name)')" \
        '["CUBLAS_STATUS_ALLOC_FAILED","CUBLAS_STATUS_ALLOC_FAILED"]'
}

@test "a plan that cannot move to a fresh handle keeps its first status, on which CuPy acts" {
    export GPUSIM_FFT_MEMORY_STATUS=2
    starved plain cupy plan callback
    assert_output "status=ALLOC_FAILED"
    starved shimmed cupy plan callback
    assert_lines "emptied" "status=ALLOC_FAILED"
    assert_equal "$(records failure 'map(select(.api == "cufft") | [.status, .nested[0].status])')" '[[2,2]]'
}

@test "nothing is emptied during a capture, at shutdown, or when it is turned off" {
    for circumstance in capturing shutting-down; do
        starved shimmed torch.cuda cublas $circumstance
        assert_output "status=ALLOC_FAILED"
    done
    for setting in GPUSHIM_RECLAIM=off GPUSHIM_MODE=observe; do
        export "${setting?}"
        starved shimmed torch.cuda cublas
        assert_output "status=ALLOC_FAILED"
        unset "${setting%=*}"
    done
    starved shimmed some_other_framework cublas
    assert_output "status=ALLOC_FAILED"
}
