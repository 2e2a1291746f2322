#!/usr/bin/env bats
# The fault sweep of waiting and spilling.

load sweeping

@test "a wait for another process's memory" {
    export GPUSIM_STATE=$BATS_TEST_TMPDIR/cards GPUSHIM_WAIT=1h SWEEP_HOLDER=600M
    sweep "$GRANTED" memory start 0 take linear 512M give-all
    assert_output --partial "waiting for 512 MiB"
}

@test "a wait at the start" {
    export GPUSIM_STATE=$BATS_TEST_TMPDIR/cards GPUSIM_COMPUTE_MODE=exclusive GPUSHIM_WAIT=1h SWEEP_HOLDER=2M
    sweep "$GRANTED" memory start 0 take linear 2M give-all
    assert_output --partial "waiting for"
}

# A fault can make any block a range. The simulator keeps a descriptor from its first cuMemCreate on.
@test "a spill" {
    export GPUSHIM_LIMIT=64M GPUSHIM_SPILL=64M
    for route in linear virtual async; do
        sweep "$GRANTED$GRANTED$REFUSED" \
            memory start 0 take virtual 2M give take $route 64M take $route 64M take $route 64M give-all
        assert_output --partial "is in host memory"
    done
}

# The second block fits only if the first has given back both of its parts.
@test "a spill of only the shortfall" {
    export GPUSHIM_LIMIT=64M GPUSHIM_SPILL=32M GPUSIM_COMPUTE=off
    sweep "$GRANTED$GRANTED" memory start 0 take linear 96M give take linear 96M end-context reset
    assert_output --partial "32 MiB of it is in host memory"
}
