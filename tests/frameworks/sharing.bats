#!/usr/bin/env bats
# Sharing a machine with real programs: a notebook that gives back, monitors, and a busy lab.

load helpers
load ../common/jobs

setup() {
    jobs_setup
    open_to_all
    export GPUSIM_COMPUTE=on
}

# notebook SCENARIO
notebook() {
    run -0 plain KERNEL_PRELOAD="$SHIM $STAND_INS" "$FRAMEWORKS/bin/python" -B "$SCRIPTS/notebook.py" "$1"
}

@test "an idle Jupyter kernel lets another user's waiting job finish, and keeps its tensors" {
    GPUSHIM_GIVE_BACK=on notebook idle
    assert_line "threads=1"
    assert_line --regexp '^waiter: gpushim: asked python.* to give back idle memory on device 0'
    assert_line "waiter: take status=SUCCESS"
    assert_line "intact=True"
    assert_equal "$(records notice 'map(select(.reason == "gave_back") | .freed)')" "[$((800 * MIB))]"
    echo "# $(grep -o 'waited [0-9.]* s' <<<"$output")" >&3
}

@test "with give_back off it has no thread of ours, and the other job waits in vain" {
    notebook idle_briefly
    assert_line "threads=0"
    assert_line "waiter: take status=OUT_OF_MEMORY"
    assert_line "intact=True"
}

@test "a cache that could not be freed at one request is given at a later one" {
    GPUSHIM_GIVE_BACK=on notebook pinned_at_first
    assert_equal "$(grep -o 'take status=.*' <<<"$output" | xargs)" "take status=OUT_OF_MEMORY take status=SUCCESS"
}

@test "a kernel whose main thread is blocked gives back to a waiter in the queue" {
    GPUSHIM_GIVE_BACK=on notebook blocked
    assert_line --regexp '^waiter: gpushim: asked python.* to give back idle memory'
    assert_line "waiter: take status=SUCCESS"
    assert_line "intact=True"
}

@test "a busy job is asked again and again, and empties its cache seldom" {
    GPUSHIM_GIVE_BACK=on GPUSIM_COMPUTE=off notebook busy
    assert_regex "$(records notice 'map(select(.reason == "gave_back")) | length')" '^[12]$'
}

@test "a donor survives a capture, a fork and its own exit while it is asked" {
    GPUSHIM_GIVE_BACK=on GPUSIM_COMPUTE=off run -0 python_shimmed donor.py
    assert_line "kept during the capture=True"
    assert_line "gave afterwards=True"
    assert_line "child=0"
}

@test "gpustat and nvitop add up under a limit, and are unchanged with none" {
    export GPUSIM_MEMORY=24G GPUSIM_COMPUTE=off
    launch neighbour memory start 0 take linear 15000M shell "$(hold neighbour)"
    launch own gpushim run --group g -- memory start 0 take linear 1000M shell "$(hold own)"
    started neighbour
    started own
    local figures='.gpus[0] | [."memory.used", ."memory.total", (.processes | map(.gpu_memory_usage) | sort)]'
    gpustat() { gpushim run "$@" -- "$FRAMEWORKS/bin/gpustat" --json | jq -c "$figures"; }
    assert_equal "$(gpustat)" '[16032,24576,[1016,15016]]'
    assert_equal "$(gpustat --limit 6G)" '[0,6144,[]]'
    assert_equal "$(gpustat --limit 6G --group g)" '[1000,6144,[1000]]'
    assert_equal "$(gpustat --limit 12G --group g)" '[3744,12288,[1000,2744]]'
    run -0 gpushim run --limit 12G --group g -- "$FRAMEWORKS/bin/nvitop" --once --no-unicode
    assert_equal "$(grep -oP '[0-9]+(?=MiB)' <<<"$output" | sort -n | xargs)" "1000 2744 3744 12288"
    assert_no_log
}

@test "eight users run 100 jobs on four cards, some killed or stopped, and every promise holds" {
    GPUSIM_DEVICES=4 GPUSIM_COMPUTE=off GPUSHIM_LOG=off run -0 timeout 300 python3 -B "$SCRIPTS/lab.py"
    echo "# $output" >&3
}
