#!/usr/bin/env bats
# Real PyTorch waits for another process's memory, on a card of 1 GiB.
# bats file_tags=wait

load ../common/jobs
load helpers

setup() {
    jobs_setup
    launch holder memory start 0 take linear 600M shell "$(hold holder)"
    started holder
}

pytorch_waits() {
    rm -f out.waiter
    launch waiter "$@" GPUSHIM_WAIT=5m LD_PRELOAD="$SHIM $STAND_INS" \
        "$FRAMEWORKS/bin/python" -B "$SCRIPTS/memory.py" outgrow_cache
    waits waiter
}

@test "PyTorch waits once it has emptied its cache, and then goes on" {
    run -1 python_plain memory.py outgrow_cache
    assert_output --partial torch.OutOfMemoryError
    pytorch_waits
    assert_equal "$(gpushim status --json | jq -c '.processes | map([.waiting, .used])')" '[[true,0]]'
    let_go holder
    ends waiter 0
    assert_line fits
    assert_no_cause
}

# waits_and_goes_on OPTION
waits_and_goes_on() {
    export PYTORCH_CUDA_ALLOC_CONF=$1
    run -1 python_plain memory.py outgrow_cache
    assert_output --partial torch.OutOfMemoryError
    pytorch_waits
    let_go holder
    ends waiter 0
    assert_line fits
    refute_line --regexp '^gpushim: .* failed: '
}

@test "PyTorch waits and goes on with expandable segments" {
    waits_and_goes_on expandable_segments:True
}

@test "PyTorch waits and goes on with its async allocator" {
    waits_and_goes_on backend:cudaMallocAsync
}

@test "Ctrl-C ends PyTorch's wait, under either allocator" {
    for segments in False True; do
        pytorch_waits PYTORCH_CUDA_ALLOC_CONF=expandable_segments:$segments
        kill -INT "${PIDS[waiter]}"
        eventually has_ended waiter
        run cat out.waiter
        assert_line --partial "gave up after waiting"
        refute_line fits
    done
}
