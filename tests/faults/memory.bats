#!/usr/bin/env bats
# The fault sweep of the limit, groups, waiting and spilling.

load sweeping

@test "the limit, on each route" {
    export GPUSHIM_LIMIT=96M GPUSIM_COMPUTE=off
    for route in $(plain memory routes); do
        # The client finds these two functions by itself, so their errors cannot be repeated.
        [[ $route != linear-32-bit ]] || continue
        sweep "driver malloc" $'take 0\ntake 2\ntake 0\n' \
            memory start 0 take "$route" 64M take "$route" 64M give-all take linear 96M give-all
    done
}

@test "a limit from a config file, and the log of its refusal" {
    printf 'limit = 96M\nlimit = 96 MiB\n' >"$HOME/conf"
    export GPUSHIM_CONFIG=$HOME/conf SWEEP_REFUSAL="gpushim: cannot use the config file"
    sweep "malloc file" $'take 2\ntake 0\n' memory start 0 take linear 128M take linear 96M give-all
}

@test "a group" {
    export GPUSHIM_LIMIT=96M GPUSHIM_GROUP=job SWEEP_HOLDER=32M
    export SWEEP_REFUSAL='gpushim: cannot join group "job"' SWEEP_EXCUSE='gpushim: group "job"'
    sweep "driver malloc file" $'take 0\ntake 2\ntake 0\n' \
        memory start 0 take linear 48M take linear 32M give-all take linear 64M give-all
}

@test "a wait for another process's memory" {
    export GPUSIM_STATE=$BATS_TEST_TMPDIR/cards GPUSHIM_WAIT=1h SWEEP_HOLDER=600M
    sweep "driver malloc file" $'take 0\n' memory start 0 take linear 512M give-all
    assert_output --partial "waiting for 512 MiB"
}

@test "a wait at the start" {
    export GPUSIM_STATE=$BATS_TEST_TMPDIR/cards GPUSIM_COMPUTE_MODE=exclusive GPUSHIM_WAIT=1h SWEEP_HOLDER=2M
    sweep "driver malloc file" $'take 0\n' memory start 0 take linear 2M give-all
    assert_output --partial "waiting for"
}

@test "a spill" {
    export GPUSHIM_LIMIT=64M GPUSHIM_SPILL=64M
    for route in linear virtual; do
        sweep "driver malloc file" $'take 0\ntake 0\ntake 2\n' \
            memory start 0 take $route 64M take $route 64M take $route 64M give-all
        assert_output --partial "is in host memory"
    done
}
