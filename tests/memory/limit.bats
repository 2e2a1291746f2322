#!/usr/bin/env bats
# The limit and the figures, on a simulated card of 1 GiB whose context takes 16 MiB.
# clients/memory/main.c explains the steps of the `memory` client, and what each prints.

load ../common/helpers

@test "unit: the figures keep the frameworks' assertions" {
    run -0 "$BUILD/unit/figures" invariants
}

@test "the limit holds to the byte through every entry point, and a free refunds it" {
    check() {
        run -0 plain "memory$1" start 0 fill linear 16M
        assert_output "granted=63 status=OUT_OF_MEMORY"
        GPUSHIM_LIMIT=128M run -0 --separate-stderr \
            shimmed "memory$1" start 0 fill linear 16M take linear 1 give-all take linear 128M
        assert_lines "granted=8 status=OUT_OF_MEMORY" "take status=OUT_OF_MEMORY" "take status=SUCCESS"
        assert_equal "$(records failure 'map([.refused_by, .args.bytes])')" \
            "[[\"limit\",$((16 * MIB))],[\"limit\",1]]"
    }
    each_entry_point check
}

@test "the figures hide the reserve, which is still granted" {
    check() {
        GPUSHIM_LIMIT=512M GPUSHIM_RESERVE=64M run -0 shimmed "memory$1" start 0 info \
            take linear 256M info take linear 192M info take linear 64M info
        assert_output "free_mib=448 total_mib=448 device_mib=512
take status=SUCCESS
free_mib=192 total_mib=448 device_mib=512
take status=SUCCESS
free_mib=32 total_mib=480 device_mib=512
take status=SUCCESS
free_mib=0 total_mib=512 device_mib=512"
    }
    each_entry_point check
}

@test "by default nothing is hidden from a program" {
    run -0 shimmed memory start 0 info
    assert_output "free_mib=1008 total_mib=1024 device_mib=1024"
    for library in libkaldi-cudamatrix.so libggml-cuda.so libc10_cuda.so; do
        run -0 plain LD_PRELOAD="$SHIM $(library_named $library)" GPUSHIM_LIMIT=512M memory start 0 info
        assert_output "free_mib=512 total_mib=512 device_mib=512"
    done
    GPUSHIM_RESERVE=100M run -0 shimmed memory start 0 info
    assert_output "free_mib=908 total_mib=924 device_mib=1024"
}

@test "a limit above the card's size leaves the refusal to the card, which costs nothing" {
    GPUSHIM_LIMIT=4G GPUSHIM_RESERVE=0 run -0 --separate-stderr \
        shimmed memory start 0 repeat 8 linear 2G info
    assert_output "free_mib=1008 total_mib=1024 device_mib=1024"
    assert_equal "$(records failure 'map(.refused_by) | unique')" '["device"]'
}

@test "a bad call gets the driver's own answer" {
    run -0 plain memory start 0 bad-calls
    local without=$output
    for limit in none 64M; do
        GPUSHIM_LIMIT=$limit run -0 --separate-stderr shimmed memory start 0 bad-calls usage
        assert_lines "$without" "used_mib=0 group_mib=0"
    done
}

@test "threads never pass the limit together" {
    run -0 plain memory start 0 race linear 40M
    assert [ "$(values_of most_held_at_once)" -gt 2 ]
    GPUSHIM_LIMIT=100M GPUSHIM_LOG=off run -0 --separate-stderr \
        shimmed memory start 0 race linear 40M take linear 100M
    assert_lines "most_held_at_once=2" "take status=SUCCESS"
}

@test "the end of a context refunds what it held, and nothing else" {
    export GPUSHIM_LIMIT=256M GPUSHIM_RESERVE=0
    check() {
        run -0 shimmed "memory$1" start 0 take linear 64M create-context take linear 32M \
            end-context destroy start 0 info \
            end-context release info \
            end-context release start 0 info \
            take linear 16M end-context reset start 0 info
        assert_output "take status=SUCCESS
take status=SUCCESS
free_mib=192 total_mib=256 device_mib=256
free_mib=192 total_mib=256 device_mib=256
free_mib=256 total_mib=256 device_mib=256
take status=SUCCESS
free_mib=256 total_mib=256 device_mib=256"
    }
    each_entry_point check
}

@test "gpushim.h gives the version, refuses bad arguments, and fills a structure of any size" {
    run -0 shimmed api
}
