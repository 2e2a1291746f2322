#!/usr/bin/env bats
# The library as a guest in any process: before its constructor and after its destructor, when
# libraries are unloaded, across forks, and among many threads and processes.

load ../common/helpers

LOADER=$BUILD/loader

setup() {
    common_setup
    unset GPUSIM_TRACE
    export GPUSIM_COMPUTE=off GPUSHIM_GROUP=job GPUSHIM_VERBOSITY=quiet
}

@test "the limit and the log work before our constructor and after our destructor" {
    run -0 plain LD_PRELOAD="$LOADER/libearly.so" true
    assert_lines "constructor: first=SUCCESS second=SUCCESS" "destructor: first=SUCCESS second=SUCCESS"
    export GPUSHIM_LIMIT=64M
    run -0 --separate-stderr plain LD_DEBUG=files LD_PRELOAD="$SHIM $LOADER/libearly.so" true
    assert_lines "constructor: first=SUCCESS second=OUT_OF_MEMORY" \
        "destructor: first=SUCCESS second=OUT_OF_MEMORY"
    assert_equal "$(sed -En 's,.*calling (init|fini): .*/lib(early|gpushim)\.so.*,\1 \2,p' <<<"$stderr" | xargs)" \
        "init early init gpushim fini gpushim fini early"
    assert_equal "$(records failure 'map(.count // 1) | add')" 2
}

@test "a library that is unloaded and loaded again is still held to the limit" {
    local job=("$LOADER/loader" allocate-in-each libplugin.so{,,})
    run -0 plain "${job[@]}"
    assert_lines status=SUCCESS status=SUCCESS status=SUCCESS
    GPUSHIM_LIMIT=128M run -0 shimmed "${job[@]}"
    assert_lines status=SUCCESS status=SUCCESS status=OUT_OF_MEMORY
}

@test "the library itself outlives a dlclose" {
    not_sanitized "a sanitizer's runtime cannot be loaded late"
    run -0 plain "$LOADER/loader" reopen-shim "$SHIM"
    assert_output --regexp $'^[0-9.]+\n[0-9.]+$'
}

@test "children that are forked among busy threads never hang, and take nothing from the group" {
    GPUSHIM_LIMIT=256M run -0 shimmed concurrent forks 300 256M
    assert_output "300 children ended"
}

@test "64 threads that start CUDA together get exactly the limit" {
    run -0 plain concurrent threads 64
    assert_line granted_mib=1008
    for client in concurrent concurrent-dlopen; do
        GPUSHIM_LIMIT=300M run -0 shimmed $client threads 64
        assert_lines granted_mib=300 granted_mib=300 granted_mib=300
    done
}

@test "256 processes share one limit, and status shows them all" {
    GPUSHIM_LIMIT=512M run -0 shimmed concurrent processes 256 "$BUILD/gpushim status --json >$HOME/status"
    assert_lines "holders=256" "one more block: status=OUT_OF_MEMORY" \
        "all that they held, once they have ended: status=SUCCESS"
    assert_equal "$(jq -c '.processes | [length, (map(.used) | add)]' "$HOME/status")" "[256,$((512 * MIB))]"
}

@test "256 processes that race never pass it" {
    GPUSHIM_LIMIT=256M run -0 shimmed group races 256 2 4M
    assert_output --regexp 'most=([1-9]|[1-5][0-9]|6[0-4])$'
}
