#!/usr/bin/env bats
# What a failure leaves on stderr and in the log, and where the log goes.

load ../common/helpers

FAILS=(memory start 0 take linear 48M take linear 32M)

setup() {
    common_setup
    export GPUSHIM_LIMIT=64M
}

@test "unit: strings are valid JSON whatever their bytes, and times are right" {
    run -0 "$BUILD/unit/records" strings
    run -0 "$BUILD/unit/records" times
}

@test "a failure is on stderr and in the log, between a start and a summary" {
    RANK=3 run -0 --separate-stderr shimmed "${FAILS[@]}"
    assert_equal "$stderr" "gpushim: cuMemAlloc_v2 32 MiB failed: CUDA_ERROR_OUT_OF_MEMORY (2)
gpushim:   refused by the limit; 960 MiB of 1 GiB free, this process holds 48 MiB of its limit of 64 MiB
gpushim:   run \`gpushim explain\` for the cause"

    assert_equal "$(log 'map(.event)')" '["start","failure","summary"]'
    assert_equal "$(log 'map([.v, .rank, .pid == .tid, .host]) | unique')" "[[1,3,true,\"$HOSTNAME\"]]"
    assert_equal "$(log 'all(.time | test("^\\d{4}-\\d\\d-\\d\\dT\\d\\d:\\d\\d:\\d\\d\\.\\d{6}Z$"))')" true
    assert_equal "$(records start '.[0] | [.program, .settings.limit, .devices[0].total, .libraries[0].version]')" \
        "[\"memory\",\"64M\",$GIB,12090]"
    assert_equal "$(records failure '.[0] | [.api, .call, .status, .status_name, .args, .refused_by, .device, .caller[0]]')" \
        "[\"driver\",\"cuMemAlloc_v2\",2,\"CUDA_ERROR_OUT_OF_MEMORY\",{\"bytes\":$((32 * MIB))},\"limit\",0,\"memory\"]"
    assert_equal "$(records failure '.[0].memory | map_values(. / 1048576)')" \
        '{"used":48,"limit":64,"reserve":0,"free":960,"total":1024}'
}

@test "the sample of format version 1 has no field that today's log lacks" {
    export GPUSHIM_LOG=$LOGS/all.jsonl
    GPUSIM_MEMORY=256M GPUSHIM_LIMIT=none shimmed scenario large-fft
    GPUSIM_MEMORY=256M GPUSHIM_LIMIT=none shimmed scenario large-convolution
    GPUSHIM_LIMIT=20M shimmed scenario neighbour || true
    shimmed "${FAILS[@]}" take linear 1M probe
    local fields='map(.event as $event | paths(scalars) | [$event, (.[] | strings)] | join(".")) | unique | .[]'
    run -0 comm -13 <(log "$fields" | sort) <(jq -sr "$fields" "$ROOT/tests/log/log-v1.jsonl" | sort)
    assert_output ""
}

@test "a record survives a SIGKILL straight after the call" {
    run -137 shimmed "${FAILS[@]}" kill
    assert_equal "$(log 'map(.event)')" '["start","failure"]'
}

@test "a library's failure carries its arguments and the driver failure inside it" {
    GPUSHIM_MODE=observe GPUSIM_MEMORY=11G GPUSIM_DNN_HANDLE_MEMORY=550M \
        run -1 shimmed scenario-dlopen starved-plan tensorflow-2.1
    assert_line "gpushim: cufftMakePlanMany R2C n=2048 batch=480 failed: CUFFT_INTERNAL_ERROR (5)"
    assert_line --partial "gpushim:   inside it a 24 MiB allocation failed; "
    assert_equal "$(records failure 'map([.api, .args.n, .args.batch, .args.type, .args.onembed, (.nested[] | .call, .status, .refused_by)])')" \
        '[["cufft",[2048],480,"R2C",[1025],"cuMemAlloc_v2",2,"device"]]'
}

@test "a failure that kills the context is marked" {
    GPUSHIM_MODE=observe GPUSIM_MEMORY=8G GPUSIM_KERNEL_MEMORY=500M GPUSIM_KERNEL_STATUS=719 \
        run -1 shimmed scenario-dlopen greedy-pool tensorflow-2.1
    assert_equal "$(records failure 'map([.status_name, .sticky, .memory.used > 7 * 1073741824])')" \
        '[["CUDA_ERROR_LAUNCH_FAILED",true,true]]'
}

@test "a caller that then gets less has recovered" {
    run -0 shimmed "${FAILS[@]}" take linear 8M take linear 8M
    assert_equal "$(records notice 'map([.reason, .args.bytes])')" "[[\"recovered\",$((8 * MIB))]]"
}

@test "repeats are counted, and stderr is bounded" {
    run -0 shimmed memory start 0 repeat 100000 linear 1G
    assert_equal "$(records failure 'map(.count // 1) | [add, .[0], length < 100]')" '[100000,1,true]'
    assert_equal "${#lines[@]}" 3

    forget_log
    # shellcheck disable=SC2046 # the words are the steps
    run -0 --separate-stderr shimmed memory start 0 $(printf 'take linear %dM ' {100..199})
    assert_equal "$(records failure length)" 100
    assert_equal "${stderr_lines[-1]}" "gpushim: more calls have failed; they go only to the log"
    assert [ "${#stderr_lines[@]}" -lt 20 ]
}

@test "routine failures make no log, and are probes in one that exists or was named" {
    run -0 shimmed memory start 0 probe
    assert_output ""
    assert_no_log

    local probes='map(select(.probe) | [.call, .count // 1]) | sort'
    run -0 shimmed memory start 0 probe probe take linear 1G
    assert_equal "$(log "$probes")" '[["cuCtxGetDevice",2],["cuPointerGetAttribute",2]]'

    forget_log
    GPUSHIM_LOG=$LOGS/ run -137 shimmed memory start 0 probe kill
    assert_equal "$(log "$probes")" '[["cuCtxGetDevice",1],["cuPointerGetAttribute",1]]'
}

@test "the log goes to a file, a folder, stderr or nowhere" {
    cd "$BATS_TEST_TMPDIR"
    GPUSHIM_LOG=new/%h-%p.log shimmed "${FAILS[@]}"
    assert [ -f "new/$HOSTNAME-$(jq -s '.[0].pid' new/*).log" ]

    mkdir folder
    GPUSHIM_LOG=folder shimmed "${FAILS[@]}"
    assert_equal "$(jq -s length folder/*.jsonl)" 3

    GPUSHIM_LOG=stderr GPUSHIM_VERBOSITY=quiet run -0 --separate-stderr shimmed "${FAILS[@]}"
    assert_equal "$(jq -s length <<<"$stderr")" 3

    GPUSHIM_LOG=off run -0 shimmed "${FAILS[@]}"
    assert_line --partial "failed: CUDA_ERROR_OUT_OF_MEMORY"
    assert_no_log
}

@test "with no state folder it goes under the home, and then under the temporary folder" {
    XDG_STATE_HOME='' shimmed "${FAILS[@]}"
    assert_equal "$(jq -s length "$HOME"/.local/state/gpushim/*)" 3
    XDG_STATE_HOME='' HOME=/dev/null TMPDIR=$BATS_TEST_TMPDIR shimmed "${FAILS[@]}"
    assert_equal "$(jq -s length "$BATS_TEST_TMPDIR"/gpushim/*)" 3
}

@test "the processes of a job share a run, and a forked child has its own file" {
    allow_leaks
    shimmed python3 -c 'import subprocess, sys; subprocess.run(sys.argv[1:]); subprocess.run(sys.argv[1:])' "${FAILS[@]}"
    assert_equal "$(log '[(map(.pid) | unique | length), (map(.run) | unique | length)]')" '[2,1]'
    shimmed "${FAILS[@]}" fork take linear 32M
    assert_equal "$(log '[(map(.pid) | unique | length), (map(.run) | unique | length)]')" '[4,2]'
    assert_equal "$(records start length)" 4
    assert_equal "$(find "$LOGS" -type f | wc -l)" 4
}

@test "a log that cannot be written never harms the job" {
    not_sanitized "writing the counters for coverage passes a file size limit"
    mkfifo "$BATS_TEST_TMPDIR/pipe"
    for place in /dev/full /dev/null/log "$BATS_TEST_TMPDIR/pipe"; do
        GPUSHIM_LOG=$place run -0 shimmed "${FAILS[@]}" take linear 1M
        assert_line --partial "gpushim: cannot write the log $place: "
        assert_line "take status=SUCCESS"
    done
    GPUSIM_TRACE='' run -0 shimmed bash -c 'ulimit -f 0; exec "$@"' - "${FAILS[@]}"
    assert_line --partial "File too large"
}

@test "a stderr with no reader raises no SIGPIPE" {
    run -0 shimmed python3 -c 'if 1:
        import os, subprocess, sys
        reader, writer = os.pipe()
        os.close(reader)
        sys.exit(subprocess.call(sys.argv[1:], stderr=writer))' "${FAILS[@]}"
    assert_equal "$(records failure length)" 1
}

@test "a program that reuses every descriptor gets none of our bytes" {
    GPUSIM_TRACE='' run -0 shimmed "${FAILS[@]}" reuse-descriptors "$BATS_TEST_TMPDIR/data" take linear 33M
    assert [ ! -s "$BATS_TEST_TMPDIR/data" ]
    assert_equal "$(records failure length)" 2
}
