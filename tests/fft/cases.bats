#!/usr/bin/env bats
# Public failures at full size, with no setting. Nothing is computed: the simulator checks bounds,
# and the client that every line of every axis is transformed once.

load helpers

setup() {
    common_setup
    export GPUSIM_COMPUTE=off
}

@test "exojax 277: a work area of 8 GB is cut to below the framework's own limit" {
    local job=(fft-dlopen run Many64 R2C double packed n=100000000 batch=10 caller-area stream
        most-area=4G unchecked)
    export GPUSIM_MEMORY=40G
    fails_plain "work area 8000000160" "${job[@]}"
    run -0 plain LD_PRELOAD="$SHIM $(library_named libtensorflow_framework.so.2)" "${job[@]}"
    assert_line "gpushim: FFT D2Z n=100000000 batch=10 needs 7.45 GiB of work area; running 2 slices of 5 (fft_workspace)"
    assert_line "covered 10 lines"
    assert_rescue '[.call, .workspace, .new_workspace]' "[\"cufftMakePlanMany64\",8000000160,$((4 * GIB))]"
}

@test "pytorch 6511: a C2R of 25,088 rows in a work area that cuFFT allocates" {
    local pytorch=(fft run Xt C2R n=8000 batch=25088 stream unchecked)
    export GPUSIM_MEMORY=2G
    fails_plain "planning failed with status ALLOC_FAILED" "${pytorch[@]}"
    run -0 shimmed "${pytorch[@]}"
    assert_line "covered 25088 lines"
    assert_rescue '[.workspace, .slices]' '[803016704,4]'
}

@test "cupy 9229: slices of 35x35x35 doubles start on even items" {
    local cupy=(fft run Many R2C double packed n=35x35x35 batch=2010 stream unchecked)
    export GPUSIM_MEMORY=2G
    fails_plain "planning failed with status ALLOC_FAILED" "${cupy[@]}"
    run -0 shimmed "${cupy[@]}"
    assert_line "covered $((2010 * (35 * 35 + 2 * 35 * 18))) lines"
    assert_rescue '[.slices, .slice_batch % 2]' '[3,0]'
    forget_log
    # Even shares would be 335.
    GPUSHIM_FFT_WORKSPACE=128M run -0 shimmed "${cupy[@]}"
    assert_rescue '[.slices, .slice_batch]' '[6,336]'
}

@test "cupy 3777: a handle that failed to plan works once memory is freed" {
    local cupy=(fft replan 1d R2C n=100000007 caller-area leave=1G unchecked)
    export GPUSIM_MEMORY=8G GPUSIM_FFT_MEMORY_STATUS=2
    fails_plain "planning failed with status INTERNAL_ERROR" "${cupy[@]}"
    run -0 shimmed "${cupy[@]}"
    assert_line "first try: status=ALLOC_FAILED"
    assert_line "size query: status=SUCCESS"
    assert_line "covered 1 lines"
    assert_equal "$(records notice 'any(.reason == "fresh_handle")')" true
}

@test "relion 1080: one volume of 1440 cubed is split by axis, forwards and backwards" {
    export GPUSIM_MEMORY=32G
    for kind in R2C C2R; do
        local relion=(fft run Many one-step "$kind" n=1440x1440x1440 unchecked)
        fails_plain "planning failed with status ALLOC_FAILED" "${relion[@]}"
        run -0 shimmed "${relion[@]}"
        assert_line "covered $((1440 * (1440 + 2 * 721))) lines"
        assert_rescue '[.by_axis, .new_workspace < .workspace / 2]' '[true,true]'
    done
}

@test "relion 1080: where even the tables do not fit, the log has shape, status and free memory" {
    GPUSIM_MEMORY=22830M run -1 shimmed fft run Many one-step R2C n=1440x1440x1440 unchecked
    assert_equal "$(records failure "map([.args.n, .status, .memory.free < $((24 * MIB))])")" \
        '[[[1440,1440,1440],5,true]]'
}

@test "TensorFlowTTS 711: splitting is not claimed for a plan that cuFFT cannot start" {
    GPUSIM_MEMORY=40M run -1 shimmed fft-dlopen run Many R2C packed n=2048 batch=480 caller-area unchecked
    assert_line --partial "planning failed with status INTERNAL_ERROR"
    assert_equal "$(records rescue length)" 0
    assert_equal "$(records failure 'map([.status, .nested[].args.bytes])')" "[[5,$((24 * MIB))]]"
}

@test "pytorch 88038: INTERNAL_ERROR on an empty card is returned at once" {
    GPUSIM_CAPABILITY=8.9 GPUSIM_FFT_NEWEST_ARCH=86 run -1 shimmed fft run Xt R2C n=1000 caller-area unchecked
    assert_line --partial "planning failed with status INTERNAL_ERROR"
    assert_equal "$(calls cufftCreate) $(calls cufftXtMakePlanMany)" "1 1"
    assert_equal "$(records failure 'map([.status, .nested])')" '[[5,null]]'
}

@test "more than 2^32 elements: a batch, an interleaved batch, and one volume in place" {
    export GPUSIM_MEMORY=80G
    for plan in "Many64 n=4096 batch=1100001" "Xt interleaved n=4096 batch=1100001" \
        "Many64 R2C n=3000x2048x2025 in-place"; do
        # shellcheck disable=SC2086 # the words of a plan
        fails_plain "planning failed with status ALLOC_FAILED" fft run $plan unchecked
        # shellcheck disable=SC2086
        run -0 shimmed fft run $plan unchecked
        assert_line --regexp '^covered [0-9]{7,} lines$'
        assert_rescue '.new_workspace < .workspace / 2' true
    done
}
