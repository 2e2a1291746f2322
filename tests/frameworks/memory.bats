#!/usr/bin/env bats
# The limit, groups and reclaim under real frameworks, on a card of 1 GiB whose context takes 16 MiB.

load helpers

setup() {
    common_setup
    export GPUSIM_STATE=$BATS_TEST_TMPDIR/card GPUSIM_MANAGED=resident
}

# holds_limit CASE COUNT LINE: under 256 MiB it prints LINE so many times, and with no shim gets more.
holds_limit() {
    run -0 --separate-stderr python_plain memory.py "$1"
    assert [ "${lines[0]%% *}" -ge 24 ]
    GPUSHIM_LIMIT=256M run -0 --separate-stderr python_shimmed memory.py "$1"
    assert_output "$(yes "$3" | head -n "$2")"
    assert_equal "$(records failure 'map(.refused_by) | unique')" '["limit"]'
}

# bats test_tags=allocator
@test "PyTorch's native allocator holds the limit" {
    holds_limit pytorch 2 "6 blocks, card 256"
}

# bats test_tags=allocator
@test "PyTorch's expandable segments hold the limit" {
    PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True holds_limit pytorch 2 "6 blocks, card 256"
    assert_equal "$(records failure 'map(.call) | unique')" '["cuMemCreate"]'
}

# bats test_tags=allocator
@test "PyTorch's async allocator holds the limit" {
    PYTORCH_CUDA_ALLOC_CONF=backend:cudaMallocAsync holds_limit pytorch 2 "6 blocks, card 272"
    assert_equal "$(records failure 'map(.call) | unique')" '["cuMemAllocAsync"]'
}

# bats test_tags=allocator
@test "PyTorch's async allocator makes a second try from 2.14 on" {
    local minor
    minor=$(sed -n "s/^__version__ = '2\.\([0-9]*\).*/\1/p" "$FRAMEWORKS"/lib/python*/site-packages/torch/version.py)
    GPUSIM_MEMORY=256M GPUSHIM_MODE=observe GPUSHIM_TRACE=on PYTORCH_CUDA_ALLOC_CONF=backend:cudaMallocAsync \
        run -1 python_shimmed memory.py beyond_the_card
    assert_equal "$(records call 'map(select(.call == "cuMemAllocAsync")) | length')" $((minor < 14 ? 1 : 2))
}

@test "NVIDIA's cuda-bindings hold the limit" {
    holds_limit bindings 3 "8 blocks, card 272"
}

@test "Numba holds the limit" {
    holds_limit numba 2 "6 blocks, card 256"
}

# bats test_tags=allocator
@test "two ranks under torchrun share a group" {
    torchrun() {
        plain LD_PRELOAD="$SHIM $STAND_INS" GLOO_SOCKET_IFNAME=lo "$FRAMEWORKS/bin/python" -B \
            -m torch.distributed.run --nproc-per-node 2 --rdzv-backend c10d \
            --rdzv-endpoint 127.0.0.1:0 --local-addr 127.0.0.1 "$SCRIPTS/memory.py" ranks
    }
    GPUSHIM_LIMIT=256M run -0 --separate-stderr torchrun
    assert_line "12 blocks in all"
    forget_log
    GPUSHIM_LIMIT=256M GPUSHIM_GROUP=job run -0 --separate-stderr torchrun
    assert_line "6 blocks in all"
    assert_equal "$(records failure '[(map(.rank) | unique), (map(.run) | unique | length)]')" '[[0,1],1]'
}

# reclaimed CASE MESSAGE CALL
reclaimed() {
    run -1 python_plain memory.py "$1"
    assert_output --partial "$2"
    run -0 python_shimmed memory.py "$1"
    assert_line "matches the CPU"
    assert_equal "$(records rescue 'map([.action, .call])')" "[[\"reclaim\",\"$3\"]]"
    assert_no_cause
    assert_no_kernel
}

# bats test_tags=reclaim
@test "with the card full of dead cache, PyTorch can plan an FFT" {
    reclaimed starved_stft CUFFT_INTERNAL_ERROR cufftXtMakePlanMany
}

# bats test_tags=reclaim
@test "with the card full of dead cache, PyTorch can plan an FFT where cuFFT loads its code unseen" {
    GPUSIM_FFT_CODE=unseen reclaimed starved_stft CUFFT_INTERNAL_ERROR cufftXtMakePlanMany
}

# bats test_tags=reclaim
@test "with the card full of dead cache, PyTorch can create a cuDNN handle, also with expandable segments" {
    PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True reclaimed starved_forward CUDNN_STATUS_ cudnnCreate
}

# bats test_tags=reclaim
@test "with the card full of dead cache, PyTorch can create a cuDNN handle on the autograd thread" {
    reclaimed starved_backward CUDNN_STATUS_ cudnnCreate
}

# bats test_tags=reclaim
@test "a thread that sits on the interpreter's lock delays the error, and hangs nothing" {
    run -0 --separate-stderr python_shimmed memory.py lock_is_sat_on
    assert_output $'status 4000\nmatches the CPU'
    assert_equal "$(log 'map(select(.call == "cudnnCreate") | .reason // .event)')" '["not_reclaimed","failure","rescue"]'
}

# bats test_tags=allocator
@test "a job whose live tensors need 99% of the card runs as without the shim" {
    run -0 python_plain memory.py nearly_full
    local without=$output
    assert [ "${output%% *}" -ge $((1008 * MIB * 99 / 100)) ]
    run -0 python_shimmed memory.py nearly_full
    assert_output "$without"
    assert_no_log
}

# bats test_tags=spill
@test "PyTorch holds one and a half times the card with spill, under each allocator" {
    export GPUSIM_MEMORY=256M
    for option in expandable_segments:{False,True} backend:cudaMallocAsync; do
        export PYTORCH_CUDA_ALLOC_CONF=$option
        run -1 python_plain memory.py half_again
        assert_output --partial torch.OutOfMemoryError
        forget_log
        GPUSHIM_SPILL=1G run -0 --separate-stderr python_shimmed memory.py half_again
        assert_output "$(yes "matches the CPU" | head -n 3)"
        assert [ "$(records summary '.[0].spilled')" -ge $((128 * MIB)) ]
        assert_no_cause
        assert_no_kernel
    done
}

# bats test_tags=spill
@test "the async allocator's probe of the free memory is not spilled when the card refuses it" {
    export GPUSIM_MEMORY=1G GPUSHIM_SPILL=1G GPUSHIM_RESERVE=0 PYTORCH_CUDA_ALLOC_CONF=backend:cudaMallocAsync
    run -0 python_shimmed memory.py searches_engines
    assert_output "matches the CPU"
    assert_equal "$(records failure 'length > 0') $(records rescue length)" "true 0"
}

# bats test_tags=spill
@test "PyTorch empties its cache before anything spills, and Numba its late frees" {
    export GPUSIM_MEMORY=256M GPUSHIM_SPILL=1G
    run -0 python_shimmed memory.py cache_is_enough
    assert_equal "$(records failure 'length > 0') $(records rescue length)" "true 0"
    forget_log
    run -0 python_shimmed memory.py numba_frees_late
    assert_equal "$(records failure 'map(.args.bytes) | unique')" "[$((30 * MIB)),$((100 * MIB))]"
    assert_equal "$(records rescue 'map(.args.bytes)')" "[$((100 * MIB))]"
}

# bats test_tags=spill
@test "PyTorch empties its cache before a spill with expandable segments, where pieces succeed between the two tries" {
    export GPUSIM_MEMORY=256M GPUSHIM_SPILL=1G PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True
    run -0 python_shimmed memory.py cache_elsewhere
    assert_equal "$(records failure 'length > 0') $(records rescue length)" "true 0"
}

# bats test_tags=spill
@test "PyTorch empties its cache before each later spill, also with max_split_size_mb, and no request fails" {
    export GPUSIM_MEMORY=256M GPUSIM_COMPUTE=off GPUSHIM_SPILL=1G
    for option in expandable_segments:False expandable_segments:True max_split_size_mb:21; do
        PYTORCH_CUDA_ALLOC_CONF=$option GPUSHIM_LOG=$HOME/${option#*:}.jsonl \
            run -0 --separate-stderr python_shimmed memory.py churn
        assert_output "spilled: True early: 0"
    done
}

# bats test_tags=spill
@test "under use_mem_pool it spills only in the releases that empty their cache and retry there" {
    export GPUSIM_MEMORY=256M
    run -0 --separate-stderr python_plain memory.py private_pool
    local blocks=12
    [[ ${lines[-1]} != "retries 0" ]] || blocks=2
    GPUSHIM_SPILL=1G run -0 python_shimmed memory.py private_pool
    assert_equal "$(grep -c "^$blocks blocks$" <<<"$output")" 3
    assert_line --regexp '^gpushim: cuMemAlloc_v2 100 MiB failed'
}

# bats test_tags=spill
@test "first tries that PyTorch serves from a pool of its own are never taken for a retry" {
    export GPUSIM_MEMORY=256M GPUSHIM_SPILL=1G
    run -0 --separate-stderr python_plain memory.py overflow_pool
    # PyTorch 2.10 turns to that pool only after its retry.
    local retries=${output#4 tensors, retries }
    run -0 python_shimmed memory.py overflow_pool
    refute_line --regexp '^gpushim: .* failed: '
    assert_equal "$(records summary '.[0].spilled')" $((retries * 40 * MIB))
}

# bats test_tags=spill
@test "with no caching, a convolution's workspace is a last try, since PyTorch gives up on it" {
    export GPUSIM_MEMORY=256M GPUSIM_COMPUTE=off PYTORCH_NO_CUDA_MEMORY_CACHING=1
    run -1 python_shimmed conv.py cached_plan heuristics
    assert_line --regexp '^gpushim: cuMemAlloc_v2 .* failed'
    GPUSHIM_SPILL=1G run -0 python_shimmed conv.py cached_plan heuristics
}

# bats test_tags=allocator
@test "stderr hears of PyTorch's last try and not of its first, under each allocator" {
    export GPUSIM_MEMORY=256M
    for option in expandable_segments:{False,True} backend:cudaMallocAsync; do
        forget_log
        PYTORCH_CUDA_ALLOC_CONF=$option run -1 python_shimmed memory.py outgrow_card
        assert_equal "$(grep -Eo '^(goes on|gpushim: cuMem[^ ]* .* failed|Traceback)' <<<"$output" | cut -c 1-7 | xargs)" \
            "goes on gpushim Traceba"
        [[ $option == backend:* ]] || assert_equal "$(records notice 'any(.reason == "recovered")')" true
    done
}

# bats test_tags=allocator
@test "a refusal of the first request does not disable expandable segments" {
    PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True GPUSHIM_LIMIT=10M run -0 python_shimmed memory.py start_at_limit
    assert_line fits
    assert_equal "$(records failure 'map([.call, .refused_by]) | unique')" '[["cuMemCreate","limit"]]'
}
