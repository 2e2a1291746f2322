# shellcheck shell=bash

# portable_checks RUN: what must hold on each architecture and at each optimisation level.
portable_checks() {
    run -0 "$1" next
    run -0 "$1" absent
    run -0 "$1" default
    assert_output libgpushim.so
    GPUSHIM_LIMIT=32M run -0 --separate-stderr "$1" no-trace
    assert_output status=OUT_OF_MEMORY
    assert_equal "$(records failure 'map(.caller[:2])')" '[["libplugin.so","loader"]]'
}
