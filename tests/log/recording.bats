#!/usr/bin/env bats
# The log's caps, history, trace and warnings, and its manners in awkward places.

load ../common/log_helpers
load ../common/cost

TIB=$((1 << 40))

setup() {
    common_setup
    export GPUSIM_COMPUTE=off GPUSIM_TRACE=
    cd "$BATS_TEST_TMPDIR" || return
}

# pad FILE PATTERN: repeats the file's first line that matches, until 64 MiB is 8 KiB away.
pad() {
    local line size
    size=$(stat -c %s "$1")
    line=$(grep -m 1 -e "$2" "$1")
    yes "$line" | head -n $(((64 * MIB - 8192 - size) / (${#line} + 1))) >>"$1"
}

# old_log DAY SIZE: a log of a process that ended on that day of January 2020.
old_log() {
    local path=$LOGS/2020-01-$1T000000Z-node-1.jsonl
    mkdir -p "$LOGS"
    truncate -s "$2" "$path"
    touch -d "2020-01-$1" "$path"
}

@test "a full file is trimmed to its first failure and its latest ones" {
    export GPUSHIM_LOG=shared.jsonl
    shimmed faults fail-many 2
    pad shared.jsonl $((TIB + 1))
    shimmed faults fail-many 100
    assert [ "$(stat -c %s shared.jsonl)" -lt $((9 * MIB)) ]
    assert_equal "$(head -n 2 shared.jsonl | jq -sc 'map([.event, .args.bytes])')" "[[\"start\",null],[\"failure\",$TIB]]"
    assert_equal "$(tail -n 103 shared.jsonl | jq -sc "[map(select(.reason) | .reason), map(.args.bytes // empty) == [range($TIB; $TIB + 100)]]")" \
        '[["log_trimmed"],true]'
    run -0 gpushim explain shared.jsonl
    assert_line --partial "older records were dropped"
    refute_line --partial Skipped
}

@test "a trace does not push the failures out of a full file" {
    export GPUSHIM_LOG=traced.jsonl GPUSHIM_TRACE=on
    shimmed faults fail-many 5
    pad traced.jsonl '"event":"call".*cuCtxSetCurrent'
    shimmed faults fail-among-calls 100
    assert [ "$(stat -c %s traced.jsonl)" -lt $((9 * MIB)) ]
    assert_equal "$(grep -c '"event":"failure"' traced.jsonl)" 7
}

@test "a full file that holds something else is left as it is" {
    echo "the results of a week" >results
    pad results week
    local before
    before=$(cksum <results)
    cp results original
    GPUSHIM_LOG=results run -0 shimmed faults fail-many 100
    assert_line --partial "cannot write the log $PWD/results: File too large"
    assert_equal "$(head -c "$(stat -c %s original)" results | cksum)" "$before"
    assert [ "$(stat -c %s results)" -le $((64 * MIB)) ]
}

@test "the default folder is pruned oldest first, of our own logs only" {
    for day in 01 02 03 04 05 06; do old_log $day 60M; done
    truncate -s 10M "$LOGS/notes.jsonl"
    touch -d 2019-01-01 "$LOGS/notes.jsonl"
    GPUSHIM_LOG=$LOGS shimmed faults fail-many 1
    assert [ -e "$LOGS/2020-01-01T000000Z-node-1.jsonl" ]

    shimmed faults fail-many 1
    assert_equal "$(cd "$LOGS" && echo 2020* | grep -o '01-..T' | tr -d '\n')" "01-03T01-04T01-05T01-06T"
    assert [ -e "$LOGS/notes.jsonl" ]
}

@test "a live process's log is never pruned, even if it has closed every descriptor" {
    old_log 01 1M
    local age_and_prune="truncate -s 300M $LOGS/*-\$PPID.jsonl; touch -d 2019-01-01 $LOGS/*-\$PPID.jsonl; faults fail-many 1"
    shimmed memory start 0 take linear 2G reuse-descriptors data shell "$age_and_prune" kill || true
    assert_equal "$(find "$LOGS" -size 300M | wc -l) $(find "$LOGS" -name '2020*' | wc -l)" "1 0"
    shimmed faults fail-many 1
    assert_equal "$(find "$LOGS" -size 300M | wc -l)" 0
}

@test "processes that share a file never mix their lines, or run into a cut one" {
    export GPUSHIM_LOG=shared.jsonl GPUSHIM_VERBOSITY=quiet
    printf '{"v":1,"time":"20' >shared.jsonl
    local pids=()
    for _ in {1..8}; do
        shimmed faults fail-many 500 &
        pids+=($!)
    done
    wait "${pids[@]}"
    assert_equal "$(tail -n +2 shared.jsonl | jq -Rnc '[inputs | fromjson | .pid] | group_by(.) | map(length)')" \
        "[502,502,502,502,502,502,502,502]"
}

@test "a record survives an abort" {
    run -134 shimmed faults abort
    assert_equal "$(log 'map(.event)')" '["start","failure"]'
}

@test "a program and a library folder with any bytes in their names give valid JSON" {
    local name=$'a"b\\c\n\e[31m\xff\xc3'
    cp "$CLIENTS/faults" "$name"
    ln -s "$SIM" "$name-lib"
    LD_LIBRARY_PATH=$PWD/$name-lib:$SIM/handles LD_PRELOAD=$SHIM "./$name" fail-many 1
    run -0 check_schema "$LOGS"/*
    assert_equal "$(records start '.[0] | [.program, any(.libraries[].path; contains("\u001b"))] | tojson')" \
        '["a\"b\\c\n\u001b[31m��",true]'
}

@test "a loop that fails and recovers costs a few records, and the log still shows how it ended" {
    shimmed faults back-off 5000
    assert_equal "$(records failure 'map(.count // 1) | add') $(log 'length < 30')" "5000 true"
    assert_cause none
    run -137 shimmed faults back-off 100 fatal
    assert_cause device_full
}

@test "a job that gets over many different refusals at once, and is killed, is blamed for none of them" {
    local steps=() size
    for size in {2..9}; do steps+=(take linear "${size}G" take linear 1M); done
    run -137 shimmed memory start 0 "${steps[@]}" shell 'kill -KILL $PPID'
    assert_cause killed "recovered from 8 failed calls"
}

@test "the first failure carries the history of memory use, with no trace of refused requests" {
    shimmed memory start 0 take linear 100M take async 32M give give take linear 300M take linear 2G give take linear 3G
    assert_equal "$(records failure 'map([.first, (.history | map(.used / 1048576))])')" \
        '[[true,[100,132,100,0,300]],[null,[0]]]'
}

@test "a long history stays short, and keeps its beginning, its peak and its end" {
    shimmed memory start 0 take linear 1M take linear 700M give churn 20000 linear 2M take linear 5M take linear 2G
    assert_equal "$(records failure '.[0].history | [length <= 64, (map(.peak // .used) | max / 1048576), .[-1].used / 1048576, (map(.time) | . == sort)]')" \
        '[true,702,8,true]'
}

@test "after a pause, a long history takes a new sample for each change" {
    local pause=(shell "sleep 0.2")
    shimmed memory start 0 churn 100 linear 2M take linear 100M "${pause[@]}" give "${pause[@]}" \
        take linear 5M "${pause[@]}" take linear 4K take linear 2G
    assert_equal "$(records failure '.[0].history[-4:] | map(.used / 1024)')" '[102400,0,6144,8192]'
}

@test "a forked child does not repeat its parent's history" {
    allow_leaks
    shimmed memory start 0 take linear 100M fork take linear 2G
    assert_equal "$(records failure 'map(.history | length) | sort')" '[0,1]'
}

@test "the first sticky error is told from its echoes, and anew after a reset" {
    run -0 shimmed faults poison 1
    assert_output "gpushim: cuCtxSynchronize failed: CUDA_ERROR_ILLEGAL_ADDRESS (700)
gpushim:   the context is now dead; the failures that follow go only to the log
gpushim:   run \`gpushim explain\` for the cause"
    assert_equal "$(records failure 'map([.call, .sticky, .echo])')" \
        '[["cuCtxSynchronize",true,null],["cuMemAlloc_v2",true,true],["cufftPlan1d",true,true]]'
    forget_log
    shimmed faults poison 2
    assert_equal "$(records failure 'map(select(.echo | not) | .count // 1) | add')" 2
}

@test "trace records every call through each entry point, with its duration" {
    traced() {
        GPUSHIM_TRACE=on run -0 shimmed "memory$1" start 0 take linear 3M give
        assert_output "take status=SUCCESS"
        assert_equal "$(records call 'map(select(.call | test("ProcAddress") | not) | [.call, .status, .args.bytes // empty])')" \
            "[[\"cuInit\",0],[\"cuDevicePrimaryCtxRetain\",0],[\"cuCtxSetCurrent\",0],[\"cuMemAlloc_v2\",0,$((3 * MIB))],[\"cuMemFree_v2\",0]]"
        assert_equal "$(records call 'all(.duration_ns > 0 and .began <= .time)')" true
        assert_equal "$(log 'map(.devices // empty)[-1][0].total')" "$GIB"
    }
    each_entry_point traced
    GPUSHIM_TRACE=on GPUSHIM_MODE=off shimmed memory start 0
    assert_no_log
}

@test "the runtime's routine failures are probes, and make no log of their own" {
    run -0 shimmed faults runtime
    assert_output ""
    assert_no_log
    GPUSHIM_LOG=$LOGS/ shimmed faults runtime
    assert_equal "$(log 'map(select(.event == "failure") | [.call, .probe]) | unique')" \
        '[["cuCtxGetDevice",true],["cuPointerGetAttribute",true]]'
}

@test "cuDNN 7 on Ampere is warned about before it could stall, and is no cause by itself" {
    local warning="gpushim: cuDNN 7.6.5 is too old for a card of capability 8.6: it can stall for minutes"
    for moment in loaded used; do
        CUDNN_MAJOR=7 GPUSIM_CAPABILITY=8.6 run -137 shimmed faults-dlopen die-early $moment
        assert_equal "$(grep -c "^$warning" <<<"$output")" 1
        assert_cause killed "Warning: cuDNN 7.6.5"
    done
    CUDNN_MAJOR=7 GPUSIM_CAPABILITY=7.5 run -137 shimmed faults-dlopen die-early used
    assert_no_log
}

@test "a cuFFT that fails on the card is warned about only when it is used" {
    export GPUSIM_FFT_VERSION=10702 GPUSIM_CAPABILITY=8.9
    run -0 shimmed faults back-off 0
    assert_output ""
    for job in "plan-first 8" "hold-and-plan 1M 8"; do
        # shellcheck disable=SC2086 # the words of a job
        run shimmed faults $job
        assert_line --index 0 --partial "cuFFT 10.7.2 is too old for a card of capability 8.9"
    done
    GPUSIM_CAPABILITY=8.6 run -0 shimmed faults hold-and-plan 1M 8
    assert_output ""
}

@test "a closed stderr does no harm, and a file that takes its number gets none of our bytes" {
    run -0 shimmed faults replace-stderr data
    assert [ ! -s data ]
    assert_equal "$(records failure length)" 2
    GPUSHIM_LOG=stderr run -0 shimmed faults replace-stderr data
    assert [ ! -s data ]
}

@test "a capture of stderr that begins after the first CUDA call gets our lines" {
    run -0 --separate-stderr shimmed faults capture-stderr
    assert_line --partial "gpushim: cuMemAlloc_v2 1 TiB failed"
}

@test "a library's failure after the driver has shut down is routine" {
    run -0 shimmed faults outlive-driver
    assert_output ""
    assert_no_log
    GPUSHIM_LOG=$LOGS/ shimmed faults outlive-driver
    assert_equal "$(log 'map(select(.probe) | .api) - ["driver"] | unique')" '["cublas","cudnn","cufft"]'
}

@test "a link that was put where our log will be is not written through" {
    mkdir logs
    echo mine >victim
    local plant='now=$EPOCHSECONDS; for s in {0..30}; do TZ=UTC printf -v time "%(%FT%H%M%SZ)T" $((now + s))
        ln $1 "$PWD/victim" "logs/$time-$HOSTNAME-$$.jsonl"; done; exec faults fail-many 1'
    for kind in -s -P; do
        GPUSHIM_LOG=logs run -0 shimmed bash -c "$plant" - $kind
        assert_line --partial "cannot write the log"
        assert_equal "$(cat victim)" mine
    done
}

@test "with a home that cannot be written, explain finds the log in the temporary folder" {
    not_sanitized "valgrind cannot run a sanitizer"
    export XDG_STATE_HOME=/proc/self/state HOME=/dev/null TMPDIR=$BATS_TEST_TMPDIR
    run -0 shimmed faults fail-many 1
    assert_equal "$(gpushim explain --json | jq -r .cause)" device_full
}

# cost_of_launches COUNT: the shim_cost of a run.
cost_of_launches() {
    env -i "LD_LIBRARY_PATH=$SIM:$SIM/handles" "LD_PRELOAD=$SHIM" "GPUSHIM_RUNTIME_DIR=$GPUSHIM_RUNTIME_DIR" \
        "${CALLGRIND[@]}" --toggle-collect=client_main "$CLIENTS/faults-dlopen" launch "$1" &>/dev/null
    shim_cost
}

@test "with no trace, a launch adds under 40 instructions and no system call" {
    [[ $(uname -m) == x86_64 ]] || skip "the figure is for x86-64"
    nm -D "$SHIM" | grep -q '__.*san_' && skip "a sanitizer adds its own"
    local count=10000 short long
    read -ra short < <(cost_of_launches 1)
    read -ra long < <(cost_of_launches $((count + 1)))
    local instructions=$(((long[0] - short[0]) / count))
    echo "# $instructions instructions" >&3
    assert [ "$instructions" -gt 0 ]
    assert [ "$instructions" -lt 40 ]
    assert_equal $(((long[1] - short[1]) / count)) 1
    assert [ $((long[2] - short[2])) -lt 20 ]
}

@test "no allocation, and no routine failure, waits for another thread's write to the log" {
    GPUSHIM_LIMIT=512M GPUSHIM_GROUP=job TIME_LIMIT=20 run -0 shimmed stalled
    assert_line "done"
    assert_equal "$(records failure 'map(.call)')" '["cuMemAlloc_v2","cuMemFree_v2"]'
}
