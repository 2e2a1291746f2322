#!/usr/bin/env bats
# Logs at full size.

load ../../common/log_helpers

TIB=$((1 << 40))

setup() {
    common_setup
    cd "$BATS_TEST_TMPDIR" || return
    export GPUSIM_COMPUTE=off GPUSIM_TRACE='' GPUSHIM_VERBOSITY=quiet
}

@test "a million repeats cost a few records" {
    shimmed memory start 0 repeat 1000000 linear 2G
    assert_equal "$(records failure 'map(.count // 1) | [add, length < 10]')" '[1000000,true]'
}

@test "four processes overfill one file, which keeps each one's first failure and the very last" {
    local pids=()
    for _ in 1 2 3 4; do
        GPUSHIM_LOG=shared shimmed faults fail-many 50000 &
        pids+=($!)
    done
    wait "${pids[@]}"
    assert [ "$(stat -c %s shared)" -le $((64 * MIB)) ]
    assert_equal "$(jq -Rnc "[inputs | fromjson] | [any(.reason == \"log_trimmed\"),
        (map(select(.args.bytes == $TIB)) | length), (map(.args.bytes // empty)[-1] - $TIB)]" shared)" '[true,4,49999]'
}

@test "a log of 640 MiB and many processes is read in bounded memory, with progress on a terminal" {
    GPUSHIM_LOG=seed GPUSHIM_TRACE=on shimmed memory start 0 take linear 2G take linear 1M
    GPUSHIM_LOG=last shimmed faults poison 1
    awk -v wanted=$((640 * MIB)) '{ split($0, parts, /"pid":[0-9]+/); head[NR] = parts[1]; tail[NR] = parts[2] }
        END { for (pid = 1; size < wanted; pid++) for (i = 1; i <= NR; i++) {
            line = head[i] "\"pid\":" pid tail[i]; print line; size += length(line) + 1 } }' seed | cat - last >large

    run -0 script -qec "/usr/bin/time -o cost -f '%M %e' '$BUILD/gpushim' explain large" /dev/null
    assert_output --regexp 'gpushim: read [0-9.]+ MiB of 640 MiB \([0-9]+%\)'
    assert_output --partial "(context_poisoned)"
    read -r kib seconds <cost
    echo "# explain: $kib KiB, $seconds s" >&3
    assert [ "$kib" -lt $((64 << 10)) ]

    run -0 /usr/bin/time -o cost -f '%M %e' "$BUILD/gpushim" report large -o page.html
    assert_output ""
    read -r kib seconds <cost
    echo "# report: $kib KiB, $seconds s" >&3
    assert [ "$kib" -lt $((64 << 10)) ]
    assert [ "$(stat -c %s page.html)" -lt "$MIB" ]
}
