#!/usr/bin/env bats
# How explain and report take logs as people pass them on, and what report writes.

load ../common/log_helpers

setup() {
    common_setup
    cd "$BATS_TEST_TMPDIR" || return
    GPUSHIM_LOG=log GPUSHIM_LIMIT=64M shimmed memory start 0 take linear 48M take linear 32M
    WANTED=$(gpushim explain --json log | jq -c 'del(.skipped_lines, .records)')
    assert_regex "$WANTED" '^\{"cause":"limit_reached"'
}

# reads_alike SKIPPED: standard input gets the same explanation as the log.
reads_alike() {
    cat >variant
    run -0 gpushim explain --json variant
    assert_equal "$(jq -c 'del(.skipped_lines, .records)' <<<"$output")" "$WANTED"
    assert_equal "$(jq .skipped_lines <<<"$output")" "$1"
}

@test "line ends, byte-order marks, UTF-16 and blank lines" {
    sed 's/$/\r/' log | reads_alike 0
    tr '\n' '\r' <log | reads_alike 0
    printf '\xef\xbb\xbf%s' "$(cat log)" | reads_alike 0
    printf '\xef\xbb\xbf\n \t\n%s\n\n' "$(sed G log)" | reads_alike 0
    sed 's/$/\r/' log | iconv -t UTF-16 | reads_alike 0
    (printf '\xfe\xff' && iconv -t UTF-16BE log) | reads_alike 0
}

@test "a cut UTF-16 log and one bad byte lose no other line, and no encoding is guessed" {
    iconv -t UTF-16 log | head -c -41 | reads_alike 1
    (printf '\xff\n' && cat log) | reads_alike 1
    iconv -t UTF-16LE log >unmarked
    run -2 gpushim explain unmarked
    assert_output --partial "save it as UTF-8"
}

@test "other output between and around the records" {
    sed 'i epoch 3 {"loss": 0.5} {' log | reads_alike 3
    sed 's/^/[rank0]: {x} 50%|#| /; s/$/ done/' log | reads_alike 0
    tr -d '\n' <log | reads_alike 0
    (head -c 3M /dev/zero | tr '\0' '{' && echo && head -c 100 /dev/zero && cat log) | reads_alike 1
    (yes '{"a":' | head -n 50000 | tr -d '\n' && echo && cat log) | reads_alike 1
}

@test "a cut line is counted, and does not take the next record with it" {
    head -c -40 log | reads_alike 1
    run -0 gpushim explain variant
    assert_line "Skipped 1 line with no whole record."
    run -0 gpushim report variant -o page.html
    assert_output "gpushim: Skipped 1 line with no whole record."
    (head -c 200 log && cat log) | reads_alike 0
}

@test "unknown fields and events, another order of keys, and a newer format" {
    jq -cS '.later = {"a": [1e300, null]}' log | sed 's/":/": /g' | reads_alike 0
    (cat log && tail -n 1 log | jq -c '.event = "later"' && tail -n 1 log | jq -c '.v = 2') | reads_alike 1
}

@test "any field may be missing or of another type" {
    jq -c '. as $record | paths as $path | (null, "x", -1, 1e30, [[]], {}) as $value | $record | setpath($path; $value)' \
        log "$ROOT/tests/log/log-v1.jsonl" >mangled
    run -0 gpushim explain --json mangled
    jq -e .cause <<<"$output"
    gpushim report mangled -o page.html
    gpushim report mangled -o trace.json
    jq -e .traceEvents trace.json >/dev/null
}

@test "standard input, a folder, and a file that is named twice" {
    mkdir -p logs/node1
    cp log logs/node1/
    echo "job 7 started" >logs/slurm.out
    gzip -c log >logs/old.gz
    assert_equal "$(gpushim explain --json - <log | jq -c '[.cause, .records]')" '["limit_reached",3]'
    assert_equal "$(gpushim explain --json logs logs/node1/log | jq -c '[.records, .skipped_lines]')" '[3,1]'
    run -0 gpushim explain logs
    assert_line --partial "Could not read 1 of the files."
}

@test "what is no log gets a clear error, and leaves an older report as it was" {
    : >empty
    mkdir folder
    gzip -c log >packed
    jq . log >pretty
    jq -c '.v = 2' log >newer
    cp "$SHIM" binary
    echo older >page.html
    while IFS=: read -r name message; do
        for command in explain "report -o page.html"; do
            # shellcheck disable=SC2086 # the words of a command
            run -2 --separate-stderr gpushim $command "$name"
            assert_output ""
            assert_regex "$stderr" "^gpushim: .*$message"
        done
    done <<-END
		absent:cannot read absent: No such file
		empty:empty is empty
		folder:there is no log in folder
		packed:it is compressed
		pretty:pretty is not a gpushim log.*jq -c
		newer:newer format
		binary:binary is not a gpushim log
	END
    assert_equal "$(cat page.html*)" older
}

@test "a log's text cannot steer the terminal" {
    jq -c 'walk(if type == "object" then with_entries(if (.key | test("^(program|host|call|status_name|name)$"))
        then .value += "\u001b]0;x\u0007\u009b2J\u202e\u2067\n" else . end) else . end)' log >hostile
    run -0 gpushim explain hostile
    assert_line --partial "memory?]0;x???2J??????? (pid"
    assert_equal "$(LC_ALL=C tr -d '[:print:]\n' <<<"$output")" ""
}

@test "report refuses a wrong name, its own input, and a place that cannot be written" {
    run -2 gpushim report log
    run -2 gpushim report log -o
    run -2 gpushim report log -o page.pdf
    assert_output --partial "-o FILE.html"
    cp log log.json
    run -2 gpushim report log.json -o ./log.json
    cmp log log.json
    run -1 gpushim report log -o absent/page.html
    assert_output "gpushim: cannot write absent/page.html: No such file or directory"
}

@test "the trace has the calls, the memory and the failure" {
    GPUSHIM_TRACE=on GPUSHIM_LIMIT=20M run -1 shimmed faults hold-and-plan 1M 1024
    gpushim report -o trace.json
    assert_equal "$(jq -c '.traceEvents | map(select(.ph == "X")) | (.[-1] as $plan | [$plan.name,
        any(.name == "cuMemAlloc_v2" and .args.status == 2 and .ts >= $plan.ts and .ts + .dur <= $plan.ts + $plan.dur)])' trace.json)" \
        '["cufftPlan1d",true]'
    assert_equal "$(jq -c '.traceEvents | [(map(.args.used // 0) | max >= 1048576), (map(.args.limit // 0) | max), (.[] | select(.cat == "failure") | .name)]' trace.json)" \
        "[true,$((20 * MIB)),\"cufftPlan1d C2C n=1024 batch=1 failed: CUFFT_INTERNAL_ERROR (5)\"]"
}

@test "among thousands of processes the first failure is still found" {
    jq -sc '. as $log | range(3000) as $n | $log[] | .pid = $n + 1 | .rank = $n |
        if $n == 1700 then .time = "2001" + .time[4:] else . end' log >many
    assert_equal "$(gpushim explain --json many | jq .failure.rank)" 1700
}
