#!/usr/bin/env bats
# The parts of `make test-gpu` that are too slow for tests/gpu/on_simulator.bats.

load helpers

setup() {
    common_setup
    unset GPUSIM_TRACE
    export GPUSIM_STATE=$BATS_TEST_TMPDIR/card OUT=$BATS_TEST_TMPDIR/out
    SUITE=(-B "$ROOT/tests/gpu/run.py" --build "$BUILD" --prebuilt "$BUILD" --simulator)
}

@test "the suite's PyTorch jobs are left alone, and capped and rescued under each allocator" {
    GPUSIM_MEMORY=2G TIME_LIMIT=700 run -0 plain LD_PRELOAD="$STAND_INS" "$FRAMEWORKS/bin/python" \
        "${SUITE[@]}" healthy frameworks
    assert_line --regexp '^PASS .* torch is left alone: the same bits, and silent'
    assert_line --regexp '^SKIP .* nccl is left alone: it fails without gpushim'
    assert_equal "$(grep -c '^PASS .* frameworks: torch with' <<<"$output")" 9
    assert_line --regexp '^PASS .* torch is capped and split: .*conv_slice, fft_split'
    assert_line --regexp '^PASS .* full of cache: .* freed at cufft.*without gpushim, .*cuFFT error'
}

@test "a gpushim that slices a healthy job fails the suite" {
    GPUSIM_MEMORY=2G run -1 plain LD_PRELOAD="$STAND_INS" "$FRAMEWORKS/bin/python" -B -c '
import sys
sys.path.insert(0, sys.argv.pop(1))
import jobs, run
jobs.NEUTRAL["conv_workspace"] = "512K"
sys.exit(run.main())' "$ROOT/tests/gpu" "${SUITE[@]:2}" healthy
    assert_line --regexp '^FAIL .* torch is left alone: (it has changed|the same bits, but not silent)'
}

@test "the suite sizes its work from a card of 80 GiB" {
    GPUSIM_MEMORY=80G GPUSIM_DNN_HANDLE_MEMORY=290M GPUSIM_KERNEL_MEMORY=20M run -0 plain python3 -S \
        "${SUITE[@]}" limit scenarios waiting
    assert_line --regexp '^[0-9]+ passed, 0 failed, .* 0 skipped'
    assert_line --partial "waiting for 40 GiB on device 0"
}

# planned OPTION...: NVIDIA's planner on an H100's properties. A line ends in a workspace.
planned() {
    jq '. + {deviceVer: 900, multiProcessorCount: 132, maxSharedMemoryPerBlockOptin: 232448,
             l2CacheSize: 52428800}' "$ROOT/tests/conv/a100.json" >"$HOME/h100.json"
    env CUDA_VISIBLE_DEVICES=-1 LD_LIBRARY_PATH="$NVIDIA_LIB" LD_PRELOAD="${PRELOAD:-}" \
        "$CLIENTS/conv-dlopen" planner "device=$HOME/h100.json" "$@"
}

@test "on an H100's properties, the suite's backend convolutions get slices of their first choice" {
    shape=$(cd "$ROOT/tests/gpu" && python3 -B -c 'import split_checks; print(split_checks.CONV_SHAPE)')
    for option in pass=forward pass=data pass=filter type=half; do
        forget_log
        read -r engine _ _ whole < <(planned ask=1 "$shape" $option)
        threshold=$((whole / 3 / 1024))
        read -r same _ _ told < <(PRELOAD=$SHIM GPUSHIM_CONV_WORKSPACE=${threshold}K planned ask=1 "$shape" $option)
        assert_equal "$same $(records rescue 'map(.action) | unique')" "$engine [\"conv_slice\"]"
        assert [ "$told" -le $((threshold * 1024)) ]
    done
}

@test "on an H100's properties, selftest's convolution finds an engine that holds a copy of its images" {
    constant() { sed -n "s/^ *$1 = \([0-9]*\),.*/\1/p" "$ROOT/tools/gpushim/selftest/conv.c"; }
    shape=$(constant BATCH)x$(constant CHANNELS)x$(constant SIDE)x$(constant SIDE)
    read -r engine _ _ whole < <(planned "x=$shape" | awk -v least=$((4 * ${shape//x/*})) '$4 >= least')
    threshold=$((whole / 4 / 1024))
    read -r _ _ _ told < <(PRELOAD=$SHIM GPUSHIM_CONV_WORKSPACE=${threshold}K planned "x=$shape" | grep "^$engine ")
    assert [ "$told" -le $((threshold * 1024)) ]
}
