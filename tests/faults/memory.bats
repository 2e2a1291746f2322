#!/usr/bin/env bats
# The fault sweep of the limit, groups and the log.

load sweeping

# The first block is never freed, so that a refund too many has something to take from.
@test "the limit, on each route" {
    export GPUSHIM_LIMIT=98M GPUSIM_COMPUTE=off
    # Every route makes the same file calls, which the other scenarios make too.
    export SWEEP_KINDS="driver malloc"
    for route in $(plain memory routes); do
        sweep "$GRANTED$GRANTED$REFUSED$GRANTED" memory start 0 take linear 2M \
            take "$route" 64M take "$route" 64M give take linear 96M give
    done
}

# A driver that will never say which card it is leaves the card's own figures standing.
@test "the figures that a program is told" {
    export GPUSHIM_LIMIT=96M GPUSHIM_RESERVE=0 SWEEP_MANNERS="once otherwise"
    sweep $'free_mib=64 total_mib=96 device_mib=96\nnvml free_mib=64 used_mib=32 total_mib=96\n' \
        memory start 0 take linear 32M info nvml 0
}

@test "a context that is reset while it holds memory" {
    GPUSHIM_LIMIT=96M sweep "$GRANTED$GRANTED$REFUSED" \
        memory start 0 take linear 64M end-context reset start 0 take linear 64M take linear 64M
}

@test "a limit from a config file, and the log of its refusal" {
    printf 'limit = 96M\nlimit = 96 MiB\n' >"$HOME/conf"
    export GPUSHIM_CONFIG=$HOME/conf SWEEP_REFUSAL="gpushim: cannot use the config file"
    sweep "$REFUSED$GRANTED" memory start 0 take linear 128M take linear 96M give-all
}

@test "a group" {
    export GPUSHIM_LIMIT=96M GPUSHIM_GROUP=job SWEEP_HOLDER=32M
    export SWEEP_REFUSAL='gpushim: cannot join group "job"' SWEEP_EXCUSE='gpushim: group "job"'
    sweep "$GRANTED$REFUSED$GRANTED" \
        memory start 0 take linear 48M take linear 32M give-all take linear 64M give-all
}

@test "a trace, in a file that the user has named" {
    GPUSHIM_LOG=$LOGS/named.jsonl GPUSHIM_TRACE=on sweep "$GRANTED$REFUSED" \
        memory start 0 take linear 2M take linear 2G give
}

@test "a log in a folder that must be pruned" {
    SWEEP_BEFORE="mkdir -p $LOGS && truncate -s 150M $LOGS/1999-01-01T000000Z-host-{1,2}.jsonl"
    SWEEP_BEFORE="bash -c '$SWEEP_BEFORE'" SWEEP_KINDS="malloc file" \
        sweep "$REFUSED" memory start 0 take linear 2G
    assert_equal "$(find "$LOGS" -name '1999*' | wc -l)" 1
}
