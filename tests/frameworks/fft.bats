#!/usr/bin/env bats
# Real PyTorch's transforms on a card that holds their data but not their work area. No setting.

load helpers

# rescued CASE...: each fails without the shim, and matches the CPU with it.
rescued() {
    export GPUSIM_MEMORY=256M
    run -0 --separate-stderr python_plain fft.py "$@"
    assert_output "$(printf '%s OutOfMemoryError\n' "$@")"
    run -0 --separate-stderr python_shimmed fft.py "$@"
    assert_output "$(printf '%s matches the CPU\n' "$@")"
    assert_no_kernel
}

@test "batches of rfft, fft, ifft, stft, fft2 and rfftn are sliced, along either dimension" {
    rescued rfft rfft-double rfft-columns fft fft-columns ifft stft fft2-batch rfftn-batch
    assert_equal "$(records rescue 'map(.slices > 1 and (.by_axis | not)) | [length, all]')" '[9,true]'
}

@test "a single large image or volume is split by axis" {
    rescued fft2-image rfft2-stack-of-one irfft2-stack-of-one fftn-volume rfftn-stack-of-one
    assert_equal "$(records rescue 'map(select(.by_axis) | "\(.args.type) \(.args.n | length)")')" \
        '["C2C 2","R2C 2","C2R 2","C2C 3","R2C 3"]'
}

@test "a real image or volume that PyTorch runs as two plans has the one sliced that lacks memory" {
    rescued rfft2-image rfftn-volume
    assert_equal "$(records rescue 'map(.args.type)')" '["C2C","C2C"]'
}
