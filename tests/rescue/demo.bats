#!/usr/bin/env bats
# The jobs of `make demo`, which fail without the shim and are rescued with it.

load ../common/helpers

@test "each job of the demo fails without the shim, and finishes with a checked result" {
    run -0 "$ROOT/tests/rescue/demo.sh" "$BUILD"
    assert_line --index 0 --partial simulator
    assert_line --partial "cuCtxSynchronize failed with status LAUNCH_FAILED"
    assert_line --partial "cufftMakePlanMany failed with status INTERNAL_ERROR"
    for word in FAILED checked: FINISHED; do
        assert_equal "$(grep -cw "$word" <<<"$output")" 5
    done
    assert_equal "${lines[-1]}" "    LD_PRELOAD=$(printf %q "$(realpath "$SHIM")") python train.py"
}

@test "a starved plan is cured by the reserve, and no split is claimed" {
    export GPUSIM_MEMORY=11G GPUSIM_DNN_HANDLE_MEMORY=550M
    run -0 shimmed scenario-dlopen starved-plan tensorflow-2.1
    assert_no_log
    GPUSHIM_RESERVE=0 run -1 shimmed scenario-dlopen starved-plan tensorflow-2.1
    assert_line --partial "cufftMakePlanMany failed with status INTERNAL_ERROR"
    assert_equal "$(records rescue length)" 0
}

@test "a rescue is announced with its setting, which turns it off" {
    export GPUSIM_MEMORY=256M
    run -0 shimmed scenario large-fft
    assert_line "gpushim: FFT R2C n=2048 batch=10001 needs 78.2 MiB of work area; running 3 slices of 3334 (fft_workspace)"
    run -0 shimmed scenario large-convolution
    assert_line --regexp "^gpushim: convolution forward x=203x1x256x256 .* needs 152 MiB of workspace; running 4 slices of 64 \(conv_workspace\)$"
    assert_equal "$(records rescue 'map([.action, .new_workspace < .workspace / 2]) | sort')" '[["conv_slice",true],["fft_split",true]]'

    GPUSHIM_FFT_WORKSPACE=unlimited run -1 shimmed scenario large-fft
    GPUSHIM_CONV_WORKSPACE=unlimited run -1 shimmed scenario large-convolution
}
