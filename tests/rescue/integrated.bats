#!/usr/bin/env bats
# An integrated GPU of 1 GiB, of which CUDA's free figure leaves out 900 MiB of page cache. Its
# discrete twin has 900 MiB that is really taken. Both are said to have 108 MiB free.

load ../common/jobs

setup() {
    jobs_setup
    export GPUSIM_INTEGRATED=on GPUSIM_PAGE_CACHE=900M
    DISCRETE=(GPUSIM_INTEGRATED=off GPUSIM_CONTEXT=916M)
}

# host_has MIB: what /proc/meminfo calls available, to a command that begins with ${ON_HOST[@]}.
host_has() {
    need_namespaces
    printf 'MemTotal: 8388608 kB\nMemAvailable: %8d kB\n' $(($1 * 1024)) 1<>meminfo
    ON_HOST=(unshare --user --map-root-user --mount sh -c 'mount --bind meminfo /proc/meminfo && exec env "$@"' -)
}

on_host() {
    plain "${ON_HOST[@]}" LD_PRELOAD="$SHIM" "$@"
}

@test "a job on an integrated GPU is told what the driver says, and no spill is added" {
    local job=(memory start 0 info take linear 500M info) without
    without=$(plain "${job[@]}")
    assert_equal "${without%%$'\n'*}" "free_mib=108 total_mib=1024 device_mib=1024"
    for setting in GPUSHIM_MODE= GPUSHIM_SPILL=256M; do
        run -0 shimmed "$setting" "${job[@]}"
        assert_output "$without"
    done
    assert_no_log
    GPUSHIM_LIMIT=256M run -0 --separate-stderr shimmed memory start 0 info fill linear 64M
    assert_lines "free_mib=108 total_mib=256 device_mib=256" "granted=4 status=OUT_OF_MEMORY"
}

@test "the log has what the host has available, between CUDA's figure and the total" {
    for available_and_free in 700:700 50:108 4000:1024; do
        host_has "${available_and_free%:*}"
        run -0 on_host memory start 0 take linear 2G
        assert_equal "$(records failure '.[0].memory.free')" $((${available_and_free#*:} * MIB))
        assert_equal "$(log 'map(.devices[]?.integrated) | unique')" '[true]'
        forget_log
    done
    run -0 on_host "${DISCRETE[@]}" memory start 0 take linear 2G
    assert_equal "$(records failure '.[0].memory.free')" $((108 * MIB))
}

@test "need and --gpus go by what the host has available" {
    host_has 700
    run -0 on_host GPUSHIM_NEED=500M memory start 0 take linear 500M
    assert_output "take status=SUCCESS"
    run -0 on_host gpushim run --gpus 1 --need 500M -- true
    run -1 on_host "${DISCRETE[@]}" "$(without_nvml)" GPUSHIM_NEED=500M memory-dlopen start 0
    host_has 300
    run -1 on_host GPUSHIM_NEED=500M memory start 0
    assert_line --partial "device 0 has less than 500 MiB free (need)"
    run -125 on_host gpushim run --gpus 1 --need 500M -- true
}

@test "a job waits for its need until the host has it" {
    host_has 300
    launch waiter "${ON_HOST[@]}" LD_PRELOAD="$SHIM" GPUSHIM_NEED=500M GPUSHIM_WAIT=1m memory start 0
    waits waiter
    host_has 700
    ends waiter 0
}

@test "in mid-run a job waits for a neighbour that holds the host's memory" {
    host_has 400
    launch holder LD_PRELOAD="$SHIM" GPUSHIM_WAIT=1m memory start 0 take linear 600M shell "$(hold holder)"
    started holder
    launch waiter "${ON_HOST[@]}" LD_PRELOAD="$SHIM" GPUSHIM_WAIT=1m memory start 0 take linear 600M
    waits waiter
    let_go holder
    ends waiter 0
    assert_line "take status=SUCCESS"
}

@test "a workspace that the page cache has room for is left whole" {
    local job=(conv legacy x=60x16x96x96 check=0) without
    export GPUSIM_PAGE_CACHE=920M
    without=$(plain "${job[@]}")
    host_has 900
    run -0 on_host "${job[@]}"
    assert_output "$without"
    assert_no_log
    host_has 0
    run -0 on_host "${job[@]}"
    assert [ "$(records rescue length)" -gt 0 ]
}

@test "page cache does not make a card nearly full" {
    local job=(GPUSIM_CAPABILITY=8.9 GPUSIM_FFT_NEWEST_ARCH=86 faults hold-and-plan 1M 1000)
    for available_and_cause in 900:unknown 0:other_process; do
        host_has "${available_and_cause%:*}"
        run -1 on_host "${job[@]}"
        assert_equal "$(gpushim explain --json "$LOGS" | jq -r .cause)" "${available_and_cause#*:}"
        forget_log
    done
}

@test "nothing spills on an integrated GPU, the log says why, and explain does not advise it" {
    export GPUSHIM_LIMIT=64M
    for route in linear virtual; do
        run -0 --separate-stderr shimmed GPUSHIM_SPILL=256M memory start 0 take $route 128M
        assert_output "take status=OUT_OF_MEMORY"
        assert_regex "$(records notice 'map(select(.reason == "not_spilled"))[0].message')" "integrated GPU"
        forget_log
        run -0 --separate-stderr shimmed GPUSIM_INTEGRATED=off GPUSHIM_SPILL=256M memory start 0 take $route 128M
        assert_output "take status=SUCCESS"
        forget_log
    done
    for integrated_and_advised in on:0 off:1; do
        shimmed GPUSIM_INTEGRATED="${integrated_and_advised%:*}" memory start 0 take linear 128M
        assert_equal "$(gpushim explain "$LOGS" | grep -c -e --spill)" "${integrated_and_advised#*:}"
        forget_log
    done
}
