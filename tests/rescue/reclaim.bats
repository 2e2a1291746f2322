#!/usr/bin/env bats
# Reclaim: when a library's call lacks memory, the framework's cache is emptied and the call repeated.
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
