#!/usr/bin/env bats
# The kinds of location: CUDA 13.4's locality domains, and those that gpushim does not know.
# There are two cards of 1 GiB. Domain 1 of device 1 would read as device 257 if taken for an `id`.

load ../common/helpers

DEVICE=1 HOST_NUMA=3 DOMAIN=6 LATER=99
ROUTES="physical created-pool default-pool current-pool set-pool graph"

setup() {
    common_setup
    export GPUSIM_DEVICES=2 GPUSIM_DRIVER_VERSION=13040 CUDA_VERSION_ASKED=13040 GPUSIM_COMPUTE=off
}

@test "a locality domain is charged to its device on every route, through every entry point" {
    check() {
        for route in $ROUTES; do
            GPUSHIM_LIMIT=0=64M,1=256M run -0 --separate-stderr shimmed "locations$1" "$route" $DOMAIN 1 1
            assert_equal "$route $output" "$route granted=4 status=2 used_mib=256 left_mib=0"
        done
    }
    each_entry_point check
}

@test "with no limit a locality domain gives all that it gives without the shim" {
    for route in $ROUTES; do
        run -0 plain locations "$route" $DOMAIN 1 1
        assert_output "granted=16 status=2"
        run -0 --separate-stderr shimmed locations "$route" $DOMAIN 1 1
        assert_output "granted=16 status=2 used_mib=1024 left_mib=0"
    done
}

@test "a card's only domain is the whole device, and is charged once" {
    for route in $ROUTES; do
        for device in 0 1; do
            GPUSIM_LOCALITY_DOMAINS=1 GPUSHIM_LIMIT=256M run -0 --separate-stderr shimmed locations "$route" $DOMAIN $device 0
            assert_output "granted=4 status=2 used_mib=256 left_mib=0"
        done
    done
}

@test "a location that the driver rejects gets its answer, and the host's is free with no warning" {
    export GPUSHIM_LIMIT=256M GPUSHIM_LOG=$LOGS/
    for location in "$DOMAIN 1 3" "$DOMAIN 9 0" "$LATER 0 0" "$HOST_NUMA 0 0"; do
        read -ra words <<<"$location"
        run -0 --separate-stderr shimmed locations physical "${words[@]}"
        assert_output --partial "$(plain locations physical "${words[@]}")"
        refute_regex "$stderr" "MAY NOT HOLD"
    done
    assert_equal "$(records notice length)" 0
}

@test "an unknown kind of location is granted, and is loud once under a limit, and only then" {
    local later=$BATS_TEST_TMPDIR/liblater.so
    cc -D_GNU_SOURCE -shared -fPIC -I"$ROOT/tests/sim/include" -o "$later" "$ROOT/tests/memory/later_driver.c" -ldl
    for route in physical created-pool default-pool graph; do
        local type=$LATER
        [[ $route != graph ]] || type=$DEVICE
        run -0 plain LD_PRELOAD="$SHIM $later" locations $route $type 0 0
        assert_line --partial "granted=15 status=2"
        refute_output --partial "MAY NOT HOLD"
        forget_log
        GPUSHIM_LIMIT=256M run -0 plain LD_PRELOAD="$SHIM $later" locations $route $type 0 0
        assert_equal "$route $(grep -c "THE LIMIT MAY NOT HOLD: location type 99 is unknown" <<<"$output")" "$route 1"
        assert_equal "$(records notice 'map(.reason)')" '["unknown_location"]'
        forget_log
    done
}
