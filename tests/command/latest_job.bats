#!/usr/bin/env bats
# explain speaks of the latest job, and of what that job ended of.

load ../common/log_helpers
load ../common/jobs

FAILS=(memory start 0 take linear 2G)
FITS=(memory start 0 take linear 100M)

setup() {
    jobs_setup
}

# job STATEMENT...: Python, with the driver at hand as `cuda`, and `take(MIB)` for its status.
job() {
    printf '%s\n' 'import ctypes, os, sys, time' 'cuda = ctypes.CDLL("libcuda.so.1")' \
        'def start():' ' c = ctypes.c_void_p(); cuda.cuInit(0)' \
        ' cuda.cuDevicePrimaryCtxRetain(ctypes.byref(c), 0); cuda.cuCtxSetCurrent(c)' \
        'def take(mib): return cuda.cuMemAlloc_v2(ctypes.byref(ctypes.c_size_t()), ctypes.c_size_t(mib << 20))' \
        "$@" >job.py
    shimmed python3 -B job.py
}

@test "a healthy job after a failed one did not fail, and has its peak but no log" {
    shimmed "${FAILS[@]}"
    assert_equal "$(explained .cause)" device_full
    shimmed "${FITS[@]}"
    assert_equal "$(explained '[.cause, .memory.peak, .try]')" "[\"none\",$((100 * MIB)),[]]"
    assert_equal "$(find "$LOGS" -type f | wc -l)" 1
    run -0 gpushim explain
    assert_line --partial "Its peak on device 0 was 100 MiB of 1 GiB"
}

@test "each command is a job, also in a shell that has the preload, and in one Slurm allocation" {
    allow_leaks
    for variable in A=1 SLURM_JOB_ID=7; do
        shimmed "$variable" bash -c "${FAILS[*]}; ${FITS[*]}; true"
        assert_equal "$(explained .cause)" none
        shimmed "$variable" bash -c "${FITS[*]}; ${FAILS[*]}; true"
        assert_equal "$(explained .cause)" device_full
    done
}

@test "a step of the clock does not make an old failure the latest" {
    shimmed "${FAILS[@]}"
    sed -i 's/"time":"20[0-9][0-9]/"time":"2099/g' "$LOGS"/*
    touch -d 2099-01-01 "$LOGS"/*
    shimmed "${FITS[@]}"
    assert_equal "$(explained .cause)" none
}

@test "a live job's latest failure is explained, though a later job has come and gone well" {
    launch notebook gpushim run -- memory start 0 shell "$(hold early)" take linear 2G shell "$(hold notebook)"
    started early
    shimmed "${FITS[@]}"
    touch go.early
    started notebook
    assert_equal "$(explained '[.cause, .failure.pid]')" "[\"device_full\",${PIDS[notebook]}]"
}

@test "a small allocation on the way out is no recovery" {
    run -1 job 'start()' 'take(900)' 'take(500)' 'take(1)' 'sys.exit(1)'
    assert_equal "$(explained '[.cause, .pattern]')" '["device_full","too_large"]'
}

@test "an early failure that the job outlived is not the cause" {
    run -0 job 'start()' 'cuda.cuMemFree_v2(ctypes.c_size_t(12345))' 'time.sleep(0.1)' 'take(100)'
    assert_equal "$(explained .cause)" none
    run -1 job 'start()' 'cuda.cuMemFree_v2(ctypes.c_size_t(12345))' 'take(900)' 'take(500)' 'sys.exit(1)'
    assert_equal "$(explained .cause)" device_full
}

@test "killed, but not a worker that leaves by _exit, nor one that its finished parent has ended" {
    run -137 shimmed "${FITS[@]}" kill
    assert_equal "$(explained '[.cause, .memory.peak, .try]')" "[\"killed\",$((100 * MIB)),[]]"
    run -0 job 'start()' 'os._exit(0)'
    assert_equal "$(explained .cause)" none
    run -0 job 'read, write = os.pipe()' 'child = os.fork()' \
        'if not child: start(); os.write(write, b"x"); time.sleep(60)' \
        'os.read(read, 1); start(); os.kill(child, 15); os.wait()'
    assert_equal "$(explained .cause)" none
}

@test "a pool that ends its workers, and never starts CUDA itself, was not killed" {
    run -0 job 'def work(_): start(); return take(10)' 'import multiprocessing' \
        'with multiprocessing.get_context("fork").Pool(1) as pool: pool.map(work, [0])'
    assert_equal "$(explained '[.cause, .memory.peak]')" "[\"none\",$((10 * MIB))]"
}

@test "an exception of a signal handler is never lost in the watching, and no tracer sees that" {
    run -0 job 'import signal' 'seen = []' \
        'def handle(_, frame): seen.append(frame.f_code.co_filename)' \
        'def trace(frame, *_): seen.append(frame.f_code.co_filename)' \
        'signal.signal(signal.SIGALRM, handle); signal.setitimer(signal.ITIMER_REAL, 0.0002, 0.0002)' \
        'sys.settrace(trace); start(); take(1); time.sleep(0.05); sys.settrace(None)' \
        'signal.setitimer(signal.ITIMER_REAL, 0); print({os.path.basename(name) for name in seen} - {"__init__.py"})'
    assert_output "{'job.py'}"
}

@test "library_missing, unless the job did without" {
    local load='exec("try: ctypes.CDLL(\"libcudnn.so.6\")\nexcept OSError: pass")'
    run -1 job 'start()' "$load" 'sys.exit(1)'
    assert_equal "$(explained .cause)" library_missing
    forget_log
    run -0 job 'start()' "$load"
    assert_equal "$(explained .cause)" none
    run -1 job 'start()' "$load" 'open("absent.csv")'
    assert_equal "$(explained .cause)" none
    run -1 job 'start()' "$load" 'ctypes.CDLL("libcudnn.so.9")' 'sys.exit(1)'
    assert_equal "$(explained .cause)" none
    assert_no_log
}

@test "the holders are named, and only one that can end is waited for" {
    launch neighbour memory start 0 take linear 900M shell "$(hold neighbour)"
    started neighbour
    shimmed memory start 0 take linear 500M
    assert_equal "$(explained '[.holders[] | .pid, .program, .user, .bytes, .relation] + .try[0].flags')" \
        "[${PIDS[neighbour]},\"memory\",\"$(id -un)\",$((916 * MIB)),\"other\",\"--wait\",\"30m\"]"
    let_go neighbour
    plain memory start 0 take linear 900M shell "gpushim run -- memory start 0 take linear 500M"
    assert_equal "$(explained '[.holders[].relation, any(.try[].flags[]; . == "--wait")]')" '["parent",false]'
}

@test "of a job that is waiting, it says for what" {
    launch neighbour memory start 0 take linear 900M shell "$(hold neighbour)"
    started neighbour
    launch waiter gpushim run --wait 1m -- memory start 0 take linear 500M
    waits waiter
    run -0 gpushim explain
    assert_line --partial "It is waiting for 500 MiB on device 0, which is held by memory (pid ${PIDS[neighbour]})"
    run -0 gpushim queue
    assert_line --partial "1 more waits for memory"
}

@test "advice names no setting that is on already" {
    launch neighbour memory start 0 take linear 900M shell "$(hold neighbour)"
    started neighbour
    GPUSHIM_WAIT=0.1s shimmed memory start 0 take linear 500M
    assert_equal "$(explained '[.cause, any(.try[].flags[]; . == "--wait")]')" '["other_process",false]'
}

@test "a log folder that is removed in mid-run is made again" {
    shimmed "${FAILS[@]}" take linear 1M shell "rm -r $LOGS" take linear 3G
    assert_equal "$(log 'map(.event)[0]')" start
    assert_cause device_full "cuMemAlloc_v2 3 GiB failed"
}

@test "a damaged or deleted record never turns a failure into none" {
    shimmed "${FAILS[@]}"
    sed -i '/"event":"failure"/s/.\{40\}$//' "$LOGS"/*
    assert_cause unknown "1 record is damaged"
    run -1 job 'start()' 'take(2000)' 'sys.exit(1)'
    forget_log
    assert_equal "$(explained .cause)" unknown
}

@test "an account of another format, or cut short, is passed over" {
    shimmed "${FAILS[@]}"
    shimmed "${FITS[@]}"
    shimmed "${FITS[@]}"
    local accounts=("$GPUSHIM_RUNTIME_DIR"/runs/*.run)
    sed -i '1s/^gpushim run 1/gpushim run 0/' "${accounts[1]}"
    truncate -s 100 "${accounts[2]}"
    assert_equal "$(explained .cause)" device_full
}

@test "only the last few hundred accounts are kept, and never is a live one deleted" {
    launch old gpushim run -- memory start 0 shell "$(hold old)"
    started old
    local live=("$GPUSHIM_RUNTIME_DIR"/runs/*.run)
    (cd "$GPUSHIM_RUNTIME_DIR/runs" && touch "$(basename "${live[0]}" .run)"-{100..600}.run)
    shimmed "${FITS[@]}"
    assert [ "$(find "$GPUSHIM_RUNTIME_DIR/runs" -type f | wc -l)" -le 302 ]
    assert [ -s "${live[0]}" ]
}

@test "the limit that profile prints does for a program with no cache, and one page less does not" {
    local job=(memory start 0 take linear 100M take linear 51M give take linear 20M)
    run -0 gpushim run --profile -- "${job[@]}"
    assert_line "gpushim:   this would do: --limit 152M"
    run -0 gpushim run --limit 152M -- "${job[@]}"
    refute_output --partial OUT_OF_MEMORY
    run -0 gpushim run --limit 150M -- "${job[@]}"
    assert_output --partial OUT_OF_MEMORY
}
