#!/usr/bin/env bats
# A CUDA call may come from a thread with the smallest stack that there is, 16 KiB.

load ../common/helpers

setup() {
    common_setup
    not_sanitized "a sanitizer's frames are far larger"
    [[ $(getconf PTHREAD_STACK_MIN) -le 16384 ]] || skip "no thread here has so small a stack"
    unset GPUSIM_TRACE
    export GPUSIM_COMPUTE=off GPUSHIM_GROUP=job
}

# on_small_stack EVIDENCE COMMAND...: the command succeeds, and prints that.
on_small_stack() {
    forget_log
    run -0 plain LD_PRELOAD="$SHIM $BUILD/loader/libsmall_stack.so" "${@:2}"
    assert_output --partial "$1"
    echo "# $(values_of stack_used) bytes: ${*:2}" >&3
}

@test "no function of the library has a frame of much over 1 KiB" {
    local frames
    frames=$(find "$BUILD/objects/shim" -name '*.su' -exec cat {} +)
    assert grep -q gs_allocate <<<"$frames"
    assert_equal "$(awk -F '\t' '$2 > 1152' <<<"$frames")" ""
}

@test "a refusal, a spill and a counted context fit a small stack, on every route" {
    export GPUSHIM_LIMIT=256M
    for route in $(plain memory routes); do
        on_small_stack "refused by the limit" memory start 0 take "$route" 512M 3>/dev/null
    done
    GPUSHIM_SPILL=1G on_small_stack "is in host memory" memory start 0 take linear 512M
    GPUSHIM_COUNT_CONTEXT=on on_small_stack "used_mib=16" memory start 0 usage
}

@test "a wait fits a small stack" {
    local held=$BATS_TEST_TMPDIR/held
    export GPUSIM_STATE=$BATS_TEST_TMPDIR/cards
    plain memory start 0 repeat 1 linear 700M shell "touch $held; while [ -e $held ]; do sleep 0.05; done" 3>&- &
    eventually test -e "$held"
    GPUSHIM_WAIT=300ms on_small_stack "gave up after waiting" memory start 0 take linear 700M
    rm "$held"
}

@test "a split FFT fits a small stack" {
    export GPUSHIM_FFT_WORKSPACE=1M
    on_small_stack "(fft_workspace)" fft plan n=4096 batch=256 one-step
    GPUSIM_TRACE=$BATS_TEST_TMPDIR/trace on_small_stack "(fft_workspace)" fft run R2C n=128x128x128 unchecked
    GPUSHIM_FFT_WORKSPACE='' GPUSHIM_LIMIT=100M on_small_stack "(fft_workspace)" fft plan n=4096 batch=4096
}

# The client and the simulated cuDNN nearly fill 16 KiB by themselves.
@test "slicing a convolution takes under 5 KiB more stack than running it whole" {
    export GPUSHIM_CONV_WORKSPACE=32K STACK_KIB=64
    for api in legacy backend; do
        run -0 plain LD_PRELOAD="$BUILD/loader/libsmall_stack.so" conv "$api" check=0
        local whole
        whole=$(values_of stack_used)
        on_small_stack "(conv_workspace)" conv "$api" check=0
        assert [ $(($(values_of stack_used) - whole)) -lt 5120 ]
    done
}
