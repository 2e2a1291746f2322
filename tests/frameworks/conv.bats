#!/usr/bin/env bats
# Real, unmodified PyTorch: conv2d forward and backward, on both of cuDNN's APIs.

load helpers

# The convolutions that ran, as "PASS BATCH" lines.
executed() {
    sed -En 's/^cudnn(Convolution|BackendExecute)[A-Za-z]* pass=([a-z]+) batch=([0-9]+) .* status=0$/\2 \3/p' "$GPUSIM_TRACE"
}

# sliced ARGUMENT...: every pass of every shape ran only in slices, and gave the CPU's result.
sliced() {
    forget_log
    GPUSHIM_CONV_WORKSPACE=128K run -0 python_shimmed conv.py shapes "$@"
    assert_line "matches the CPU"
    assert_equal "$(records rescue 'map(select(.slices) | [.args.pass, .args.x[0]]) | unique | length')" 12
    assert_equal "$(executed | cut -d ' ' -f 1 | sort -u | xargs)" "data filter forward"
    assert_equal "$(executed | awk '$2 >= 23')" ""
    assert_equal "$(records failure length)" 0
    assert_no_kernel
}

@test "sliced conv2d matches the CPU on the backend API" {
    sliced heuristics
    sliced benchmark 1
    assert_equal "$(records rescue 'map(.call) | unique')" '["cudnnBackendFinalize"]'
}

@test "a benchmark of every sliced and whole plan matches the CPU" {
    GPUSHIM_CONV_WORKSPACE=128K run -0 python_shimmed conv.py shapes benchmark
    assert_line "matches the CPU"
    assert [ "$(records rescue 'map(.args.engine) | unique | length')" -ge 6 ]
    assert_no_kernel
}

@test "sliced conv2d matches the CPU on the legacy API" {
    export TORCH_CUDNN_V8_API_DISABLED=1
    sliced heuristics
    sliced benchmark
    assert grep -q '^cudnnFindConvolutionBackwardFilterAlgorithmEx' "$GPUSIM_TRACE"
}

@test "with no setting, a deterministic legacy step whose workspace cannot be had is sliced" {
    export GPUSIM_MEMORY=256M TORCH_CUDNN_V8_API_DISABLED=1
    run -1 python_plain conv.py large heuristics
    assert_output --partial "Unable to find a valid cuDNN algorithm"
    run -0 python_shimmed conv.py large heuristics
    assert_line "matches the CPU"
    assert_equal "$(records rescue 'map(.args.pass) | sort')" '["backward_data","backward_filter"]'
    assert_equal "$(records failure length)" 0
    assert_no_kernel
}

# bats test_tags=allocator
@test "on the backend API, the engine that follows a refused workspace is sliced, in silence but for that" {
    export GPUSIM_MEMORY=256M
    for option in expandable_segments:{False,True} backend:cudaMallocAsync; do
        export PYTORCH_CUDA_ALLOC_CONF=$option
        forget_log
        run -0 python_shimmed conv.py large heuristics
        assert_line "matches the CPU"
        refute_line --regexp '^gpushim: .* failed: '
        assert_equal "$(records rescue 'map([.action, .args.pass]) | .[-2:]')" \
            '[["conv_slice","backward_data"],["conv_slice","backward_filter"]]'
        assert_no_cause
        assert_no_kernel
    done
}

# bats test_tags=spill
@test "a workspace that PyTorch can do without is not spilled, even for a plan that it has cached" {
    export GPUSIM_MEMORY=256M GPUSIM_COMPUTE=off GPUSHIM_SPILL=1G GPUSHIM_RESERVE=0
    run -0 python_shimmed conv.py cached_plan heuristics
    refute_line --regexp '^gpushim: .* failed: '
    assert_equal "$(records rescue 'map(.action)')" '["conv_slice"]'
    # Once the tensors are gone, a new plan is whole again.
    assert_equal "$(executed | sed -n '1p;$p' | xargs)" "forward 61 forward 60"
}

@test "a benchmark that has to leave out the hungry methods is the same with the shim" {
    export GPUSIM_MEMORY=256M GPUSIM_COMPUTE=off
    for legacy in 0 1; do
        export TORCH_CUDNN_V8_API_DISABLED=$legacy
        forget_log
        run -0 python_plain conv.py unchecked benchmark
        local told=$output without
        without=$(grep -E '^cudnn(Find|Convolution|BackendExecute)' "$GPUSIM_TRACE")
        forget_log
        run -0 python_shimmed conv.py unchecked benchmark
        assert_output "$told"
        assert_equal "$(grep -E '^cudnn(Find|Convolution|BackendExecute)' "$GPUSIM_TRACE")" "$without"
    done
}

@test "a batch of one takes the engines that fit, which are listed first" {
    GPUSHIM_CONV_WORKSPACE=128K run -0 python_shimmed conv.py single heuristics
    assert_line "matches the CPU"
    assert_equal "$(records rescue 'map([.action, .new_workspace]) | unique')" '[["conv_algorithm",0]]'
    assert_equal "$(grep '^cudnnBackendExecute' "$GPUSIM_TRACE" | grep -c ' deterministic=1 notes=0 .* workspace=0 ')" 3
    assert_no_kernel
}
