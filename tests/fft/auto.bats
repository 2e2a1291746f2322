#!/usr/bin/env bats
# `auto` acts only on a workspace that cannot be had, and no size that was told is ever overrun.
# A "told" size is the one that the shim reports to the program, which may keep it and use it again.
#
# work_areas.py has the FFT programs. It prints execs=1 for a plan that ran whole, and more for one
# that was split. tests/frameworks has the same for real PyTorch.

load helpers

setup() {
    common_setup
    allow_leaks # Python has its own
    export GPUSIM_MEMORY=256M
}

PROGRAM=(python3 -B "$ROOT/tests/fft/work_areas.py")

# with_library LIBRARY COMMAND...: under the shim, in a process that has loaded a library of that name.
with_library() {
    plain LD_PRELOAD="$SHIM $(library_named "$1")" "${@:2}"
}

assert_never_falls() {
    assert_equal "$(sort -n <<<"$1")" "$1"
}

@test "an FFT whose work area the program holds already is left alone on a full card" {
    for where in sized pool stream-ordered; do
        run -0 shimmed "${PROGRAM[@]}" held $where
        assert_output execs=1
    done
    assert_no_log
    forget_log
    GPUSIM_COMPUTE=off run -0 shimmed "${PROGRAM[@]}" in_place_with_own_scratch
    assert_output execs=1
    forget_log
    run -0 with_library cupy_backends/cuda.so "${PROGRAM[@]}" held cache
    assert_output execs=1
    assert_no_log
    # The same memory counts for nothing where no framework's cache is known to hold it.
    run -0 shimmed "${PROGRAM[@]}" held cache
    assert_rescue '.slices > 1' true
}

@test "an FFT's told size never falls as its batch grows" {
    for setting in auto 12M; do
        for order in rising falling; do
            GPUSHIM_FFT_WORKSPACE=$setting run -0 --separate-stderr shimmed "${PROGRAM[@]}" sizes $order
            assert_never_falls "$output"
            assert [ "${lines[-1]}" -le $((20 * MIB)) ]
        done
    done
}

@test "a convolution's told size never falls as its batch grows, on either API" {
    export GPUSIM_MEMORY=100M
    for setting in auto 12M; do
        for order in rising falling; do
            GPUSHIM_CONV_WORKSPACE=$setting run -0 --separate-stderr shimmed conv batches x=60x16x96x96 "order=$order"
            for api in legacy backend; do
                assert_equal "$(values_of $api | wc -l)" 60
                assert_never_falls "$(values_of $api)"
                assert [ "$(values_of $api "${lines[-1]}")" -le $((52 * MIB)) ]
            done
        done
    done
}

@test "an area for the largest batch serves every smaller one, whichever was planned first" {
    for order in rising falling; do
        run -1 plain "${PROGRAM[@]}" one_area $order
        assert_output "cuMemAlloc_v2 failed with status OUT_OF_MEMORY"
        for setting in auto 16M; do
            GPUSHIM_FFT_WORKSPACE=$setting run -0 shimmed "${PROGRAM[@]}" one_area $order
        done
    done
}

@test "a plan that was made whole is split when it is given the smaller area of its twin" {
    run -0 --separate-stderr shimmed "${PROGRAM[@]}" same_plan_twice
    assert_lines "first: execs=3" "second: execs=3"
}

@test "after a shortage a new plan is whole, unless it is given an area of the size that was told" {
    GPUSIM_DEVICES=2 run -0 --separate-stderr shimmed "${PROGRAM[@]}" passing_shortage
    assert_output "in the shortage: execs=3
afterwards: execs=1
in the size that was kept: execs=3
on another device: execs=1"
}

@test "a plan that cannot be split refuses an area of the smaller size that was told" {
    for case in kept_size_with_callback twin_in_capture; do
        forget_log
        run -1 shimmed "${PROGRAM[@]}" $case
        assert_line "cufftSetWorkArea failed with status INVALID_VALUE"
        assert_equal "$(records notice 'any(.reason == "area_too_small")')" true
    done
}

@test "a size that was only asked for does not split a plan whose work area cuFFT allocates" {
    GPUSIM_COMPUTE=off run -0 shimmed "${PROGRAM[@]}" after_huge_estimate
    assert_output execs=1
}

@test "a backend plan that was never asked for its size runs in the size that another was told" {
    export GPUSIM_MEMORY=140M GPUSIM_DEVICES=2 GPUSIM_COMPUTE=off
    for other in batch={60,50} device=1; do
        forget_log
        run -1 plain conv unasked x=60x16x96x96 "$other"
        assert_line --partial "cuMemAlloc failed with status OUT_OF_MEMORY"
        run -0 shimmed conv unasked x=60x16x96x96 "$other"
        assert_line "both ran"
    done
}

@test "plans that share one work area hold no hidden ones" {
    GPUSIM_COMPUTE=off GPUSHIM_FFT_WORKSPACE=8M run -0 --separate-stderr shimmed "${PROGRAM[@]}" many_in_place
    assert_output hidden_bytes=0
    assert_equal "$(records notice 'map(select(.reason == "ran_whole")) | length')" 16
}

@test "TensorFlow's and JAX's FFTs are split only if they cannot fit the pool, or TensorFlow's cap" {
    for library in libtensorflow_framework.so.2 xla_cuda_plugin.so; do
        run -0 with_library $library "${PROGRAM[@]}" in_pool 200
        assert_output told_mib=64
        run -0 --separate-stderr with_library $library "${PROGRAM[@]}" in_pool 160
        assert_output told_mib=16
    done
    # JAX can grow its pool into the room, and TensorFlow's was taken at once.
    run -0 with_library xla_cuda_plugin.so "${PROGRAM[@]}" in_pool 140
    assert_output told_mib=64
    run -0 --separate-stderr with_library libtensorflow_framework.so.2 "${PROGRAM[@]}" in_pool 140
    assert_output told_mib=6
    TF_CUFFT_WORKSPACE_LIMIT_IN_MB=10 run -0 --separate-stderr with_library libtensorflow_framework.so.2 "${PROGRAM[@]}" in_pool 200
    assert_output told_mib=10
}

@test "TensorFlow and JAX are told a backend convolution's own size and list, even under a set size" {
    export GPUSIM_COMPUTE=off
    local job=(conv backend x=13x4x12x12 check=0) without
    without=$(plain "${job[@]}")
    for library in libtensorflow_cc.so.2 xla_cuda_plugin.so; do
        forget_log
        GPUSHIM_CONV_WORKSPACE=32K run -0 with_library $library "${job[@]}"
        assert_output "$without"
        assert_regex "$(records notice 'map(.message)[]')" "store a plan's size with their compiled code"
        for api in legacy backend; do
            run -0 shimmed conv $api x=64x16x96x96 check=0 filters=32
            assert_line --partial "slices of"
            run -1 with_library $library conv $api x=64x16x96x96 check=0 filters=32
            assert_line --partial "cuMemAlloc failed with status OUT_OF_MEMORY"
        done
    done
}

@test "a convolution that fits makes the same cuDNN calls as without the shim" {
    export GPUSIM_MEMORY=24G GPUSIM_COMPUTE=off
    for job in backend "backend pass=filter" "legacy by="{v7,find,findex} "legacy algorithm=1"; do
        read -ra job <<<"conv $job x=256x64x56x56 check=0"
        run -0 plain "${job[@]}"
        local told=$output without
        without=$(grep ^cudnn "$GPUSIM_TRACE")
        forget_log
        run -0 shimmed "${job[@]}"
        assert_output "$told"
        assert_equal "$(grep ^cudnn "$GPUSIM_TRACE")" "$without"
        assert_no_log
        forget_log
    done
}

@test "a caller that skips the first entry of a list is told when its engine or algorithm changes" {
    export GPUSHIM_CONV_WORKSPACE=64K
    for api in legacy backend; do
        local job=(conv "$api" x=1x16x16x16 filters=16) first second
        first=$(plain "${job[@]}" | sed -n 2p)
        second=$(plain "${job[@]}" take=1 | sed -n 2p)
        run -0 shimmed "${job[@]}"
        assert_line "$first"
        assert_no_log
        run -0 shimmed "${job[@]}" take=1
        assert_line right
        refute_line "$second"
        assert_equal "$(records rescue 'map([.action, .args.algorithm // .args.engine])')" \
            "[[\"conv_algorithm\",${second#* }]]"
        forget_log
    done
}

@test "cuFFT that cannot load its code, where no hook sees it, is cured by reclaim or explained" {
    export GPUSIM_FFT_CODE=unseen
    local job=(python3 -B "$ROOT/tests/rescue/reclaim.py" torch.cuda)
    run -0 plain "${job[@]}" plan
    assert_line status=INTERNAL_ERROR
    run -0 shimmed "${job[@]}" plan
    assert_line status=SUCCESS
    assert_equal "$(records rescue 'map([.action, .after_status, .nested])')" '[["reclaim",5,null]]'
    forget_log
    run -0 shimmed "${job[@]}" plan live
    assert_line status=INTERNAL_ERROR
    assert_line --partial "the card is nearly full"
    assert_equal "$(records rescue length) $("$BUILD/gpushim" explain --json | jq -r .cause)" "0 library_starved"

    forget_log
    GPUSIM_STATE=$BATS_TEST_TMPDIR/card run plain memory start 0 take linear 204M shell \
        "LD_PRELOAD=$SHIM GPUSHIM_LIMIT=32M fft plan R2C n=2048 batch=480"
    assert_line --partial "planning failed with status INTERNAL_ERROR"
    assert_equal "$("$BUILD/gpushim" explain --json | jq -r .cause)" other_process
}

@test "cuFFT that cannot load its code in a size call is cured by reclaim" {
    local job=(env LD_LIBRARY_PATH="$BATS_TEST_TMPDIR:$SIM" python3 -B "$ROOT/tests/rescue/reclaim.py" torch.cuda size)
    cc -shared -fPIC -I"$ROOT/tests/sim" -Wl,-soname,libcufft.so.11 -o "$BATS_TEST_TMPDIR/libcufft.so.11" \
        "$ROOT/tests/fft/starting_cufft.c" "$SIM/libcuda.so.1"
    run -0 plain "${job[@]}"
    assert_line status=INTERNAL_ERROR
    run -0 shimmed "${job[@]}"
    assert_line status=SUCCESS
    assert_equal "$(records rescue 'map([.action, .call])')" '[["reclaim","cufftEstimate1d"]]'
}
