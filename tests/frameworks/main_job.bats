#!/usr/bin/env bats
# Real, unmodified PyTorch, with no setting but GPUSHIM_LIMIT.

load helpers

@test "passing the limit raises OutOfMemoryError, the script recovers, and the log has it" {
    run -0 python_plain main_job.py recover
    assert_line granted

    for addresses in exported private; do
        forget_log
        GPUSIM_PROC_ADDRESS=$addresses GPUSHIM_LIMIT=256M run -0 python_shimmed main_job.py recover
        assert_line OutOfMemoryError
        assert_line recovered
        assert_equal "$(records failure '.[0] | [.call, .status, .refused_by, .args.bytes, .memory.limit]')" \
            "[\"cuMemAlloc_v2\",2,\"limit\",$((100 * MIB)),$((256 * MIB))]"
        assert_equal "$(records failure '.[0].caller[:2] | map(split(".")[0])')" '["libcudart","libc10_cuda"]'
        assert_equal "$(records notice 'map(.reason)')" '["out_of_memory","recovered"]'
        assert_no_kernel
    done
}

# rescued CASE MESSAGE ACTION: it fails on a small card, and is right with the shim, also under a
# limit on a large card.
rescued() {
    GPUSIM_MEMORY=256M run -1 python_plain main_job.py "$1"
    assert_output --partial "$2"

    GPUSIM_MEMORY=256M run -0 python_shimmed main_job.py "$1"
    assert_line "matches the CPU"
    assert_equal "$(records rescue 'map(.action)')" "[\"$3\"]"
    assert_equal "$(records failure length)" 0

    forget_log
    GPUSIM_MEMORY=8G GPUSHIM_LIMIT=240M run -0 python_shimmed main_job.py "$1"
    assert_line "matches the CPU"
    assert_equal "$(records rescue 'map([.action, .workspace > .memory.limit - .memory.used])')" \
        "[[\"$3\",true]]"
    assert_no_kernel
}

@test "a batched rfft whose work area does not fit is split" {
    rescued rfft torch.OutOfMemoryError fft_split
}

@test "a batched fft2 whose work area does not fit is split" {
    rescued fft2 torch.OutOfMemoryError fft_split
}

@test "a deterministic conv2d on the legacy API whose workspace does not fit is sliced" {
    TORCH_CUDNN_V8_API_DISABLED=1 rescued conv2d "Unable to find a valid cuDNN algorithm" conv_slice
}

@test "a healthy script gives the same bits, prints nothing and writes no log" {
    for legacy in 0 1; do
        export TORCH_CUDNN_V8_API_DISABLED=$legacy
        run -0 python_plain main_job.py healthy
        local without=$output
        assert_equal "${#lines[@]}" 3

        GPUSHIM_LIMIT=512M run -0 python_shimmed main_job.py healthy
        assert_output "$without"
        assert_no_log
        assert_no_kernel
    done
}

# bats test_tags=allocator
@test "a healthy script whose cache has filled the card is left alone, under each allocator" {
    export GPUSIM_MEMORY=384M TORCH_CUDNN_V8_API_DISABLED=1
    for option in expandable_segments:{False,True} backend:cudaMallocAsync; do
        export PYTORCH_CUDA_ALLOC_CONF=$option
        run -0 python_plain main_job.py warm_cache
        local without=$output
        run -0 python_shimmed main_job.py warm_cache
        assert_output "$without"
        assert_no_log
    done
}

# bats test_tags=allocator
@test "a cache that is idle only in pieces is not counted on for a work area" {
    GPUSIM_MEMORY=256M run -1 python_plain main_job.py fragmented_cache
    assert_output --partial torch.OutOfMemoryError
    GPUSIM_MEMORY=256M run -0 python_shimmed main_job.py fragmented_cache
    assert_line "matches the CPU"
    assert_equal "$(records rescue 'map(.action)')" '["fft_split"]'
}

@test "nothing is hidden from PyTorch because TensorFlow is loaded beside it" {
    export GPUSIM_MEMORY=8G
    STAND_INS+=" $(library_named libtensorflow_framework.so.2)"
    run -0 python_shimmed main_job.py free_memory
    assert_output "($((8176 * MIB)), $((8192 * MIB)))"
}
