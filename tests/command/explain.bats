#!/usr/bin/env bats
# Each cause, and each public case that ends in a failure, from a log that the library wrote.
# Wherever explain has something to try, its first entry is run, and the job must then finish.

load ../common/log_helpers

setup() {
    common_setup
    export GPUSIM_COMPUTE=off
    SCENARIO=$BATS_TEST_TMPDIR/scenario
}

# It also keeps the environment and the command, for running again.
shimmed() {
    env -0 >"$SCENARIO.variables"
    printf '%s\0' "$@" >"$SCENARIO.command"
    plain LD_PRELOAD="$SHIM" "$@"
}

# beside_neighbour HELD COMMAND...: runs it under the shim while a plain process holds that much of
# device 0. A job that waits for the neighbour sees it go.
beside_neighbour() {
    echo "$1" >"$SCENARIO.neighbour"
    local -x GPUSIM_STATE=$BATS_TEST_TMPDIR/cards
    with_neighbour shimmed "${@:2}" || true
}

with_neighbour() {
    [[ -e $SCENARIO.neighbour ]] || { "$@"; return; }
    local ending=0 here=$SCENARIO.here
    plain memory start 0 take linear "$(<"$SCENARIO.neighbour")" shell "touch $here
        while [ -e $here ] && ! grep -qs '\"waiting\"' $LOGS/*; do sleep 0.02; done" >/dev/null 3>&- &
    eventually test -e "$here"
    "$@" || ending=$?
    rm "$here"
    wait $!
    return $ending
}

# again WORD...: the last scenario, with these words before its command.
again() (
    mapfile -d '' variables <"$SCENARIO.variables"
    mapfile -d '' command <"$SCENARIO.command"
    for variable in "${variables[@]}"; do
        [[ $variable != @(GPUS|CU)* ]] || export "${variable?}"
    done
    # These check their numbers.
    [[ ${command[0]} != scenario* ]] || export GPUSIM_COMPUTE=on
    with_neighbour plain "$@" "${command[@]}"
)

# assert_explained CAUSE [WORDS...]: as assert_cause, and the advice works.
assert_explained() {
    first_advice
    assert_cause "$@"
    if ((${#ADVICE[@]})); then
        local explanation=$output
        echo "${ADVICE[*]}" >>"$BATS_FILE_TMPDIR/followed"
        run -0 again "${ADVICE[@]}"
        assert_equal "$(explained .cause)" none
        forget_log
        output=$explanation
    fi
    rm -f "$SCENARIO.neighbour"
}

@test "none: probes, a recovery, a rescue, and a device that was had at the second try" {
    GPUSHIM_LOG=$LOGS/ shimmed memory start 0 probe
    assert_explained none "2 routine failures"
    shimmed memory start 0 take linear 2G take linear 1500M take linear 900M
    assert_explained none "recovered from 2 failed calls"
    GPUSIM_MEMORY=256M GPUSIM_COMPUTE=on shimmed scenario large-fft
    assert_explained none "fft_split of cufftMakePlanMany R2C n=2048 batch=10001, workspace 78.2 MiB, now 27 MiB, in 3 slices"
    GPUSIM_DEVICES=2 GPUSIM_COMPUTE_MODE=exclusive beside_neighbour 1M faults try-each-device
    assert_explained none "CUDA_ERROR_DEVICE_UNAVAILABLE (46); the program went on"
}

@test "none: each public case that is rescued, by a split, slices, another algorithm, reclaim or a spill" {
    GPUSIM_MEMORY=20G shimmed fft run Many64 R2C double packed n=100000000 batch=10 unchecked
    assert_explained none "fft_split of cufftMakePlanMany64"
    GPUSIM_MEMORY=2G shimmed fft run Xt C2R n=8000 batch=25088 stream unchecked
    assert_explained none "fft_split of cufftXtMakePlanMany"
    GPUSIM_MEMORY=32G shimmed fft run Many one-step R2C n=1440x1440x1440 unchecked
    assert_explained none "fft_split of cufftPlanMany"
    for api in legacy backend; do
        GPUSIM_MEMORY=12G shimmed conv-dlopen $api check=0 x=1x128x768x1024 filters=64 taps=7
        assert_explained none conv_algorithm
        GPUSIM_MEMORY=6G shimmed conv-dlopen $api check=0 x=128x64x256x192
        assert_explained none conv_slice
    done
    for call in cudnn plan; do
        shimmed python3 -B "$ROOT/tests/rescue/reclaim.py" torch.cuda $call
        assert_explained none "reclaim of cu"
    done
    # PyTorch's first try fails each time, and only the first spill of a size has a record.
    GPUSHIM_LIMIT=64M GPUSHIM_SPILL=1G shimmed memory start 0 through "$(library_named libc10_cuda.so)" \
        repeat 6 linear 128M
    assert_explained none "spill of cuMemAlloc_v2 128 MiB"
}

@test "small-card: tensors that do not fit are device_full, and none when they spill" {
    export GPUSIM_MEMORY=6G
    local job=(conv-dlopen backend check=0 x=320x64x256x192)
    run -1 shimmed "${job[@]}"
    assert_explained device_full "--spill"
    GPUSIM_MEMORY=96M GPUSIM_COMPUTE=on GPUSHIM_SPILL=256M shimmed scenario large-convolution
    assert_explained none "spill of"
}

@test "limit_reached, and the limit that it advises lets the job finish" {
    local job=(memory start 0 take linear 48M take linear 32M)
    GPUSHIM_LIMIT=64M shimmed "${job[@]}"
    assert_equal "$(gpushim explain --json | jq -c '[.cause, (.evidence, .advice | type), .failure.call, .failure.status]')" \
        '["limit_reached","array","array","cuMemAlloc_v2",2]'
    assert_explained limit_reached "cuMemAlloc_v2 32 MiB failed" "held 48 MiB" "The limit of 64 MiB had 16 MiB left" \
        "gpushim run --limit 1008M -- COMMAND" "--spill"
}

@test "limit_reached in a group names what the others hold, and does not advise waiting for a parent" {
    GPUSHIM_LIMIT=64M GPUSHIM_GROUP=team shimmed memory start 0 take linear 48M shell "memory start 0 take linear 32M"
    assert_explained limit_reached "the rest of the group holding 48 MiB" "this job's own parent"
    refute_output --regexp "-wait"
}

@test "small-card: device_full, also for a request larger than the card" {
    GPUSIM_MEMORY=6G shimmed memory start 0 take linear 5G take linear 2G take linear 1500M
    assert_explained device_full "held 5 GiB, 83% of device 0's 6 GiB" "Before it, cuMemAlloc_v2 2 GiB failed" "--spill"
    shimmed memory start 0 take linear 18446744073709551615
    assert_explained device_full "16 EiB failed"
}

@test "other_process: an allocation, a context or a plan that a neighbour leaves no room for" {
    beside_neighbour 900M memory start 0 take linear 200M
    assert_explained other_process "other processes and contexts held 932 MiB" "--wait 30m"
    beside_neighbour 1000M memory start 0
    assert_explained other_process "no room for its context"
    beside_neighbour 970M scenario neighbour
    assert_explained other_process "cufftMakePlanMany R2C n=2048 batch=480 failed: CUFFT_INTERNAL_ERROR (5)"
}

@test "starved-plan: library_starved, and the reserve that it advises cures it" {
    export GPUSIM_MEMORY=11G GPUSIM_DNN_HANDLE_MEMORY=550M GPUSIM_COMPUTE=on
    GPUSHIM_RESERVE=0 run -1 shimmed scenario-dlopen starved-plan tensorflow-2.1
    assert_explained library_starved "Inside it the card refused an allocation of 24 MiB" "--reserve 2G"
    refute_output --regexp 'split|fft_workspace'
    GPUSHIM_RESERVE=2G run -0 shimmed scenario-dlopen starved-plan tensorflow-2.1
}

@test "tensorflow 24496 and pytorch 119420: a handle or a plan on a full card" {
    export GPUSHIM_MODE=observe
    GPUSIM_MEMORY=8G GPUSIM_DNN_HANDLE_MEMORY=600M run -1 shimmed scenario-dlopen greedy-pool tensorflow-2.1
    assert_explained library_starved "cudnnCreate failed: CUDNN_STATUS_INTERNAL_ERROR" "--mode on"
    run -1 shimmed faults hold-and-plan 1000M 1024
    assert_explained library_starved "CUFFT_INTERNAL_ERROR (5)"
    GPUSIM_HANDLE_STATUS=vague run -1 shimmed faults hold-and-create-blas 1004M
    assert_explained library_starved "CUBLAS_STATUS_NOT_INITIALIZED"
}

@test "a library that meets the limit has starved only if the process holds most of it" {
    GPUSHIM_LIMIT=64M run -1 shimmed faults hold-and-plan 60M 1024
    assert_explained library_starved "Inside it the limit refused"
    GPUSHIM_LIMIT=20M run -1 shimmed faults hold-and-plan 1M 1024
    assert_explained limit_reached
}

@test "tensorflow 104854: the refused 6 MiB and the four-element plan are linked" {
    run -1 shimmed faults refused-then-plan 1004M
    assert_explained library_starved "cufftPlan1d C2C n=4 batch=1 failed: CUFFT_INTERNAL_ERROR (5)" \
        "Before it, cuMemAlloc_v2 6 MiB failed"
}

@test "relion 1080 and pytorch 6511: the shape, the status and the free memory" {
    GPUSIM_MEMORY=22830M run -1 shimmed fft run Many one-step R2C n=1440x1440x1440 unchecked
    assert_explained library_starved "n=1440x1440x1440" "(5)" "MiB was free"
    GPUSIM_MEMORY=2G GPUSHIM_MODE=observe run -1 shimmed fft run Xt C2R n=8000 batch=25088 stream unchecked
    assert_explained library_starved "CUFFT_ALLOC_FAILED (2)"
}

@test "cupy 3777: a plan that worked at the second try is no cause" {
    GPUSIM_MEMORY=8G GPUSIM_FFT_MEMORY_STATUS=2 shimmed fft replan 1d R2C n=100000007 caller-area leave=1G unchecked
    assert_explained none
}

@test "the line is the user's, and not that of the Cython frames that CuPy adds to a traceback" {
    not_sanitized "Python is not built for it"
    cat >"$BATS_TEST_TMPDIR/job.py" <<'END'
import ctypes
ctypes.CDLL("libcuda.so.1").cuInit(0)
exec(compile("def malloc(): raise RuntimeError('Out of memory')", "cupy/cuda/memory.pyx", "exec"))
malloc()
END
    run -1 shimmed python3 "$BATS_TEST_TMPDIR/job.py"
    run -0 gpushim explain
    assert_output --partial "job.py:4, in <module>"
}

@test "a handle or a plan that the program gets by freeing memory itself is no cause" {
    for what in handle plan; do
        shimmed faults free-and-retry 1004M $what 1024
        assert_explained none "recovered from 1 failed call"
    done
    shimmed faults free-and-retry 1004M plan 512
    assert_explained library_starved "n=1024"
}

@test "greedy-pool: a launch that dies on a full card shows how full it was" {
    export GPUSHIM_MODE=observe GPUSIM_MEMORY=8G GPUSIM_KERNEL_MEMORY=500M
    GPUSIM_KERNEL_STATUS=719 run -1 shimmed scenario-dlopen greedy-pool tensorflow-2.1
    assert_explained context_poisoned "CUDA_ERROR_LAUNCH_FAILED" "95% of device 0's 8 GiB"
    run -1 shimmed scenario-dlopen greedy-pool tensorflow-2.1
    assert_explained device_full "cuLaunchKernel failed" "--mode on"
}

@test "host_memory, which device memory does not make good but less host memory does" {
    export GPUSIM_HOST_MEMORY=64M
    shimmed faults pin 128M
    assert_explained host_memory "cuMemHostAlloc 128 MiB failed"
    shimmed faults pin 128M 32M
    assert_explained none
}

@test "busy-devices, kaldi 4374 and nanoGPT 116: device_busy, by either status" {
    for status in 46 101; do
        GPUSIM_BUSY_STATUS=$status GPUSIM_COMPUTE_MODE=exclusive beside_neighbour 1M kaldi any true
        assert_explained device_busy "--wait 30m"
    done
    run -1 shimmed memory start 5
    assert_explained bad_argument CUDA_ERROR_INVALID_DEVICE
}

@test "a spill is a rescue, and a spill, a wait or a need that falls short is evidence" {
    GPUSHIM_SPILL=1G shimmed memory start 0 take linear 900M take linear 200M
    assert_explained none "spill of cuMemAlloc_v2 200 MiB" "up to 200 MiB spilled"
    GPUSHIM_SPILL=64M shimmed memory start 0 take linear 900M take linear 200M
    assert_explained device_full "would pass the bound"
    GPUSHIM_NEED=500M beside_neighbour 900M memory start 0
    assert_explained other_process "less than 500 MiB free"
}

@test "context_poisoned names the first sticky error, and not its echoes" {
    shimmed faults poison 1
    assert_explained context_poisoned "cuCtxSynchronize failed: CUDA_ERROR_ILLEGAL_ADDRESS" \
        "2 later failures are only the echo" CUDA_LAUNCH_BLOCKING
    refute_output --partial cufft
}

@test "wrong-arch: arch_mismatch, with no retry" {
    export GPUSIM_CAPABILITY=8.6 GPUSIM_DNN_NEWEST_ARCH=75
    CUDNN_MAJOR=7 run -1 shimmed scenario-dlopen greedy-pool vllm
    assert_equal "$(grep -c '^cudnnConvolutionForward' "$GPUSIM_TRACE")" 1
    assert_explained arch_mismatch CUDNN_STATUS_EXECUTION_FAILED "cuDNN 7.6.5 is too old for a card of capability 8.6" \
        "CUDA 11.1 or later"
}

@test "pytorch 88038: arch_mismatch, and a library that is too new gets the opposite advice" {
    GPUSIM_CAPABILITY=8.9 GPUSIM_FFT_NEWEST_ARCH=86 GPUSIM_FFT_VERSION=10702 CUFFT_MAJOR=10 \
        run -1 shimmed faults-dlopen hold-and-plan 1M 1000
    assert_explained arch_mismatch "cuFFT 10.7.2 is too old" "CUDA 11.8 or later"
    refute_output --partial memory
    GPUSIM_CAPABILITY=6.1 GPUSIM_FFT_NEWEST_ARCH=50 GPUSIM_DRIVER_VERSION=13000 CUFFT_MAJOR=12 \
        run -1 shimmed faults-dlopen hold-and-plan 1M 1000
    assert_explained arch_mismatch "is too new" "CUDA 12.9 or earlier"
}

@test "unknown: the same status from a pair that is not known to fail, unless the card is nearly full" {
    export GPUSIM_CAPABILITY=8.9 GPUSIM_FFT_NEWEST_ARCH=86
    GPUSIM_FFT_VERSION=10600 CUFFT_MAJOR=10 run -1 shimmed faults-dlopen hold-and-plan 1M 1000
    assert_explained unknown "gpushim doctor"
    run -1 shimmed faults hold-and-plan 950M 1000
    assert_explained library_starved "No allocation was seen to fail"
}

@test "driver_missing: no card, and NVIDIA's real cuFFT with no driver" {
    GPUSIM_DEVICES=0 run -1 shimmed memory start 0
    assert_explained driver_missing CUDA_VISIBLE_DEVICES
    ! ldconfig -p | grep -q libcuda.so.1 || skip "this machine has a driver"
    CUFFT_MAJOR=12 LD_LIBRARY_PATH=$NVIDIA_LIB LD_PRELOAD=$SHIM run -1 "$CLIENTS/faults-dlopen" plan-first 1024
    assert_explained driver_missing "had not loaded the driver"
}

@test "driver_too_old: for the runtime, which fails no call of the driver, and for a library" {
    GPUSIM_DRIVER_VERSION=11080 run -1 shimmed faults runtime
    assert_line "gpushim: the driver supports CUDA 11.8, which is too old for libcudart.so.12"
    assert_explained driver_too_old "Update the driver"
    GPUSIM_DRIVER_VERSION=12020 shimmed faults runtime
    assert_no_log
    GPUSIM_FFT_NEWEST_ARCH=50 CUFFT_MAJOR=12 run -1 shimmed faults-dlopen hold-and-plan 1M 1000
    assert_explained driver_too_old "supports CUDA 12.9" "needs CUDA 13"
}

@test "bad_argument, even on a full card" {
    run -1 shimmed faults hold-and-plan 980M -5
    assert_explained bad_argument "n=-5" CUFFT_INVALID_SIZE
}

@test "of many ranks, the first real failure is found, whatever the order of the files" {
    export GPUSHIM_LIMIT=64M SLURM_JOB_ID=7
    RANK=0 shimmed memory start 0 probe take linear 65M take linear 1M
    RANK=2 shimmed faults poison 1
    RANK=1 shimmed memory start 0 take linear 65M
    touch -d yesterday "$(grep -l '"rank":1' "$LOGS"/*)"
    assert_equal "$(gpushim explain --json "$LOGS" | jq -c '[.cause, .failure.rank]')" '["context_poisoned",2]'
    assert_explained context_poisoned "(rank 2, pid" "The next process to fail was memory (rank 1" "[limit_reached]"
}

@test "with no argument it takes the latest run, from wherever the setting puts the log" {
    shimmed faults poison 1
    shimmed memory start 0 take linear 2G
    run -0 gpushim explain "$LOGS"
    assert_line --partial "several runs"
    assert_explained device_full

    for place in one.log '%h-%p.log'; do
        export GPUSHIM_LOG=$BATS_TEST_TMPDIR/named/$place
        shimmed faults poison 1
        run -0 shimmed memory start 0 take linear 2G
        assert_line --regexp "run .gpushim explain $BATS_TEST_TMPDIR/named/.*\.log. for the cause"
        assert_equal "$(gpushim explain --json | jq -r .cause)" device_full
    done
}

@test "with no log it says so, and blames no setting" {
    run -2 --separate-stderr gpushim explain --json
    assert_equal "$(jq -r .cause <<<"$output")" unknown
    assert_regex "$stderr" "there is no log in $LOGS.*gpushim doctor"
    refute_regex "$stderr" reserve
}

@test "the scenarios above have followed each kind of advice" {
    for flag in --limit --spill --wait --reserve "--mode on"; do
        grep -q -- " $flag " "$BATS_FILE_TMPDIR/followed" || fail "none tried $flag"
    done
}

@test "every log above fits the schema, which refuses a wrong record" {
    cd "$BATS_TEST_TMPDIR"
    GPUSHIM_LOG=traced GPUSHIM_TRACE=on GPUSIM_COMPUTE=on GPUSIM_MEMORY=256M shimmed scenario large-convolution
    touch "$BATS_FILE_TMPDIR/every.jsonl"
    run -0 check_schema traced "$BATS_FILE_TMPDIR/every.jsonl" "$ROOT/tests/log/log-v1.jsonl"
    for mistake in 'del(.run)' '.status = "2"' 'del(.status_name)' '.memory.used = -1' '.surprise = 1'; do
        jq -c "select(.refused_by) | $mistake" "$ROOT/tests/log/log-v1.jsonl" >wrong
        run -1 check_schema wrong
    done
}

@test "the docs name every field, and every cause" {
    local name
    for name in $(jq -r '.properties | keys[]' "$ROOT/docs/log.schema.json"); do
        grep -qF "\`$name\`" "$ROOT/docs/internals/log-format.md" || fail "log-format.md lacks $name"
    done
    run -0 sed -n 's/^ *X(\([a-z_]*\),.*/\1/p' "$ROOT/tools/gpushim/explain/diagnosis.h"
    assert_line limit_reached
    for name in "${lines[@]}"; do
        grep -qx "### $name" "$ROOT/docs/troubleshooting.md" || fail "docs/troubleshooting.md lacks $name"
    done
}
