#!/usr/bin/env bats
# Stderr hears of the failure that a job dies of, and not of those that its caller gets over.

load ../common/helpers

setup() {
    common_setup
    allow_leaks # Python has its own
}

# A driver and an NVML in which each call gives $STATUS, and callers: a program, and programs
# whose main is in a library of the same name.
setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    cc -shared -fPIC -Wl,-soname,libcuda.so.1 -o libcuda.so.1 "$ROOT/tests/log/messages/failing.c"
    cc -shared -fPIC -Wl,-soname,libnvidia-ml.so.1 -o libnvidia-ml.so.1 "$ROOT/tests/log/messages/failing.c"
    cc -I"$ROOT/tests/sim/include" -o program "$ROOT/tests/log/messages/caller.c" -ldl
    mkdir libraries
    for name in libnccl.so.2 libggml-cuda.so; do
        cc -shared -fPIC -I"$ROOT/tests/sim/include" -o "libraries/$name" "$ROOT/tests/log/messages/caller.c" -ldl
        cc -o "$name" "$PWD/libraries/$name"
    done
}

# fails_in CALLER FUNCTION STATUS [WORD]
fails_in() {
    forget_log
    run -0 env LD_LIBRARY_PATH="$BATS_FILE_TMPDIR" LD_PRELOAD="$SHIM" STATUS="$3" \
        "$BATS_FILE_TMPDIR/$1" "$2" "${@:4}"
    assert_line "$3"
}

# is_probe CALLER FUNCTION STATUS [WORD]: nothing is printed, and it is counted only in a log that is kept anyway.
is_probe() {
    fails_in "$@"
    assert_output "$3"
    assert_no_log
    GPUSHIM_LOG=$LOGS/ fails_in "$@"
    assert_equal "$(log 'map(select(.event == "failure") | [.call, .status, .probe])')" "[[\"$2\",$3,true]]"
}

is_printed() {
    fails_in "$@"
    assert_line --regexp "^gpushim: $2 .*failed: .* \($3\)$"
}

@test "NCCL's lookup of a kernel for another card is a probe, but not its launch, nor another caller's lookup" {
    is_probe libnccl.so.2 cuKernelGetFunction 209
    is_probe libnccl.so.2 cuLibraryGetKernel 209
    is_printed libnccl.so.2 cuLaunchKernel 209
    is_printed program cuKernelGetFunction 209
}

@test "a request for a kind of memory that the caller can do without is a probe" {
    is_probe program cuMemCreate 1 host
    is_probe program cuMemCreate 101 host
    is_printed program cuMemCreate 2 host
    is_probe program cuMemGetAllocationGranularity 1
    is_probe program cuMemGetHandleForAddressRange 801
    is_probe program cuMemHostRegister_v2 1
    is_probe libggml-cuda.so cuMemHostRegister_v2 2
    is_probe program nvmlDeviceGetMemoryInfo 3
}

@test "a device's cuMemCreate that is invalid is a probe only if its size and arguments are right" {
    is_probe program cuMemCreate 1 device
    is_printed program cuMemCreate 1 odd-size
}

@test "no device is a probe only in a process that asked for none" {
    CUDA_VISIBLE_DEVICES='' is_probe program cuInit 100
    CUDA_VISIBLE_DEVICES=-1 is_probe program cuInit 100
    CUDA_VISIBLE_DEVICES=3 is_printed program cuInit 100
    is_printed program cuInit 100
}

# backing_off WORD...: the memory client, with ONNX Runtime on its stack.
backing_off() {
    shimmed memory start 0 through "$(library_named libonnxruntime.so)" "$@"
}

@test "the steps of a back-off are logged and not printed" {
    local steps=() size
    for size in $(seq 3000 -100 1100); do
        steps+=(take linear "${size}M")
    done
    run -0 --separate-stderr backing_off "${steps[@]}" take linear 1000M
    assert_equal "$stderr" ""
    assert_equal "$(records failure length)" 20
}

@test "a failure that was withheld is printed after all if the job dies of it" {
    run -1 shimmed python3 -B "$ROOT/tests/log/messages/dying.py" 20 dies
    assert_line --partial "more calls have failed"
    assert_line --index $((${#lines[@]} - 2)) "gpushim: cuMemAlloc_v2 21 GiB failed: CUDA_ERROR_OUT_OF_MEMORY (2)"
    run -0 shimmed python3 -B "$ROOT/tests/log/messages/dying.py" 20 finishes
    refute_line --partial "21 GiB"
    run -1 shimmed python3 -B "$ROOT/tests/log/messages/dying.py" 20 recovers-and-dies
    refute_line --partial "21 GiB"
}

@test "the failure that a job aborts on is printed, however many it has recovered from" {
    run -134 shimmed python3 -B "$ROOT/tests/log/messages/dying.py" 20 recovers-and-aborts
    assert_line --partial "cuMemAlloc_v2 99 GiB failed"
    # Nor is it withheld because JAX happens to be loaded.
    run -134 plain LD_PRELOAD="$SHIM $(library_named xla_cuda_plugin.so)" \
        python3 -B "$ROOT/tests/log/messages/dying.py" 0 recovers-and-aborts
    assert_line --partial "cuMemAlloc_v2 99 GiB failed"
}

@test "refused allocations never use up the lines of a library's failure" {
    run -0 shimmed python3 -B "$ROOT/tests/log/messages/dying.py" 20 starves
    assert_line --partial "more calls have failed"
    assert_line --partial "cudnnCreate failed"
}

@test "a request for a fabric handle gets the driver's verdict on that, and not the limit's or a spill" {
    run -0 plain python3 -B "$ROOT/tests/log/messages/dying.py" 0 fabric
    assert_output "fabric=NOT_PERMITTED file_descriptor=SUCCESS"
    GPUSHIM_LIMIT=4M run -0 --separate-stderr shimmed python3 -B "$ROOT/tests/log/messages/dying.py" 0 fabric
    assert_output "fabric=NOT_PERMITTED file_descriptor=OUT_OF_MEMORY"
    GPUSHIM_LIMIT=4M GPUSHIM_SPILL=1G run -0 --separate-stderr shimmed python3 -B "$ROOT/tests/log/messages/dying.py" 0 fabric
    assert_output "fabric=NOT_PERMITTED file_descriptor=SUCCESS"
}
