#!/usr/bin/env bats
# The fault sweep of FFT splits, convolutions and reclaim. The clients check their own numbers.

load sweeping

# A failed call is repeated, which a handle that cuFFT has spoilt would not allow.
setup() {
    common_setup
    export GPUSIM_FFT_FAILED_PLAN=harmless
}

@test "an FFT in slices, in a work area of the library's or of the caller's" {
    export GPUSHIM_FFT_WORKSPACE=8K
    sweep "driver cufft malloc file" $'done\n' fft run R2C n=99 batch=41 one-step
    assert_output --partial slices
    sweep "driver cufft malloc" $'done\n' fft run Xt n=128 batch=20 caller-area stream
    assert_output --partial slices
}

@test "an FFT that is split by axis" {
    GPUSHIM_FFT_WORKSPACE=1K sweep "cufft malloc" $'done\n' fft run n=16x16 batch=1
    assert_output --partial axis
}

@test "a convolution in slices on the legacy API" {
    export GPUSHIM_CONV_WORKSPACE=4K
    sweep "driver cudnn malloc file" $'right\n' conv legacy x=5x2x8x8 ask=2
    assert_output --partial slices
    sweep "cudnn malloc" $'right\n' conv legacy x=5x2x8x8 pass=filter algorithm=1
    assert_output --partial slices
}

@test "a convolution in slices on the backend API" {
    export GPUSHIM_CONV_WORKSPACE=4K
    sweep "driver cudnn malloc" $'right\n' conv backend x=5x2x8x8 engine=38
    assert_output --partial slices
    # A list takes thousands of cuDNN calls, of which conv_backend.bats fails each once.
    sweep malloc $'right\n' conv backend x=5x2x8x8 ask=1
    assert_output --partial slices
}

@test "reclaim, on the caller's thread and on a helper" {
    sweep "driver cufft malloc file" $'reclaimed\n' reclaim plan holding-lock
    sweep "driver cudnn malloc file" $'reclaimed\n' reclaim handle released
}
