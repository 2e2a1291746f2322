#!/usr/bin/env bats
# What all users see of each other: status --all and --prometheus, and a board that anybody can write.

load ../common/jobs

setup() {
    jobs_setup
    BOARD=$GPUSHIM_RUNTIME_DIR/queue
}

# Prints each sample as Prometheus's own client reads it.
parse_metrics() {
    gpushim status --prometheus | /usr/bin/python3 -c '
import json, sys
from prometheus_client.parser import text_string_to_metric_families as parse
print(json.dumps([sample[:3] for family in parse(sys.stdin.read()) for sample in family.samples]))'
}

@test "status --all has the peak, the promise and the idle time, and no group or limit" {
    launch job gpushim run --need 500M --group secret --limit 900M -- \
        memory start 0 take linear 300M give take linear 100M shell "$(hold job)"
    started job
    assert_equal "$(gpushim status --all --json | jq -c '.processes | map([.user, .pid, .program, .used, .peak, .promised, .waiting])')" \
        "[[\"$(id -un)\",${PIDS[job]},\"memory\",$((100 * MIB)),$((300 * MIB)),$((500 * MIB)),false]]"
    eventually eval "gpushim status --all | grep -E 'memory +GPU-a0d50a3f +100 MiB +300 MiB +500 MiB +[1-9]s  no'"
    run -1 grep -c secret "$BOARD"/*.post
    assert_equal "$(parse_metrics | jq -c 'map(select(.[0] == "gpushim_process_peak_bytes") | [.[1].pid, .[2]])')" \
        "[[\"${PIDS[job]}\",$((300 * MIB))]]"
    let_go job
    run -0 gpushim status --all
    assert_output "Nobody is using a GPU under gpushim."
}

@test "another user's job is listed under the file's owner" {
    ((EUID == 0)) || skip "only root can be another user"
    open_to_all
    launch job setpriv --reuid 65534 --regid 65534 --clear-groups gpushim run -- memory start 0 take linear 100M shell "$(hold job)"
    started job
    assert_equal "$(gpushim status --json) $(gpushim status --all --json | jq -c '.processes | map([.user, .used])')" \
        "{\"processes\":[]} [[\"nobody\",$((100 * MIB))]]"
}

@test "a program's name stays text in the terminal, in JSON and in Prometheus's labels" {
    local name=$'a"b\\c\n\e[2J\xc2\x9b\xff{x}'
    cp "$CLIENTS/memory" "$name"
    launch job gpushim run --gpus 1 --need 600M -- "./$name" start 0 shell "$(hold job)"
    started job
    { gpushim status --all; gpushim queue; gpushim run --need 600M --wait 0.1s -- memory start 0 || true; } >seen 2>&1
    LC_ALL=C run -1 grep -P '\x1b|\xc2\x9b' seen
    assert_equal "$(LC_ALL=C grep -ac '^[^ ].*a"b\\c.*{x}\|running.*a"b\\c.*{x}' seen)" 4
    assert_regex "$(gpushim status --all --json | jq -r '.processes[0].program')" '^a"b\\c\?\?\[2J\?+\{x\}$'
    assert_equal "$(parse_metrics | jq -r '.[0][1].program')" "$(gpushim queue --json | jq -r '.jobs[0].program')"
}

@test "two containers' processes with one pid are two series" {
    need_namespaces
    for name in one two; do
        launch $name GPUSIM_STATE= unshare --user --map-root-user --pid --fork --kill-child \
            gpushim run -- memory start 0 shell "$(hold $name)"
        started $name
    done
    assert_equal "$(parse_metrics | jq -c 'map(.[1].pid) | unique')" '["1","1.1"]'
}

@test "whatever is put on the board, its readers neither crash, hang nor write" {
    launch job gpushim run -- memory start 0 shell "$(hold job)"
    started job
    local sound=("$BOARD"/*.post) before
    echo precious >precious
    ln -s "$PWD/precious" "$BOARD/link.post"
    ln -s "$PWD/absent" "$BOARD/dangling.post"
    ln -s /dev/zero "$BOARD/endless.post"
    mkfifo "$BOARD/pipe.post"
    mkdir "$BOARD/folder.post"
    launch scribbler python3 "$ROOT/tests/command/scribble.py" "${sound[0]}" "$BOARD"
    started scribbler
    before=$(cat precious "${sound[0]}" | cksum)
    for _ in 1 2 3; do
        run -0 timeout 20 gpushim status --all
        timeout 20 gpushim status --all --json | jq -e .processes >/dev/null
        timeout 20 gpushim queue --json | jq -e .jobs >/dev/null
        run -0 timeout 20 gpushim queue
        parse_metrics >/dev/null
        run timeout 20 gpushim run --gpus 1 --need 10M --wait 0.1s -- memory start 0 take linear 2M
        assert_regex "$status" '^(0|1|125)$'
        run timeout 20 gpushim run --wait 0.1s -- memory start 0 take linear 2M
        assert_regex "$status" '^(0|1)$'
    done
    assert_equal "$(cat precious "${sound[0]}" | cksum)" "$before"
    assert [ ! -e absent ]
}

@test "a dead post is not revived by a reader's lock, and its user's next job clears it away" {
    gpushim run --need 900M -- memory start 0
    local dead=("$BOARD"/*.post)
    launch reader python3 -c 'import fcntl, os, sys; fcntl.lockf(os.open(sys.argv[1], 0), fcntl.LOCK_SH); os.system(sys.argv[2])' \
        "${dead[0]}" "$(hold reader)"
    started reader
    run -0 gpushim run --need 900M -- memory start 0
    assert [ ! -e "${dead[0]}" ]
}

@test "%u in a group is the user's name, so that it is one quota for all of that user's jobs" {
    export GPUSHIM_GROUP=user-%u GPUSHIM_LIMIT=500M
    launch first USER=somebody-else gpushim run -- memory start 0 take linear 400M shell "$(hold first)"
    started first
    assert_equal "$(gpushim status --json | jq -r '.processes[0].group')" "user-$(id -un)"
    run -0 shimmed memory start 0 take linear 200M
    assert_line "take status=OUT_OF_MEMORY"
}

@test "each flag that a file's mode=observe makes void gets a warning" {
    echo "mode = observe" >site.conf
    for flag in "need 1M" "wait 1m" "spill 1M" "give-back on" "reserve 1M" "fft-workspace 1M" "conv-workspace 1M"; do
        run -0 gpushim run --config site.conf "--${flag% *}" "${flag#* }" -- true
        assert_output --regexp "^gpushim: warning: the setting .* = ${flag#* } does not hold, because mode is observe in .*site.conf"
    done
    run -0 gpushim run --config site.conf --gpus 1 --wait 1m --trace on --reserve 0 -- true
    assert_output ""
}
