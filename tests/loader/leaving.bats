#!/usr/bin/env bats
# A call that never returns leaves nothing behind: the limit holds, all of it can be had again, and
# later failures are logged as their own. leaving/program.cpp has the ways of leaving.

load ../common/helpers

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    cc -shared -fPIC -o libbeneath.so "$ROOT/tests/loader/leaving/beneath.c" -ldl
    c++ -D_Alignas=alignas -I"$ROOT/tests/sim/include" -o program "$ROOT/tests/loader/leaving/program.cpp" \
        -L"$SIM" -lcufft -lcuda -ldl -pthread
}

setup() {
    common_setup
    not_sanitized "AddressSanitizer cannot follow a C++ program that was built without it"
    export GPUSIM_MEMORY=8G GPUSIM_COMPUTE=off GPUSHIM_LIMIT=500M GPUSHIM_VERBOSITY=quiet
    export PATH=$BUILD:$PATH
    PROGRAM="env LD_PRELOAD=$SHIM:$BATS_FILE_TMPDIR/libbeneath.so $BATS_FILE_TMPDIR/program"
}

# assert_leaves_nothing MANNER CALL PLACE
assert_leaves_nothing() {
    echo "leaving: $*"
    forget_log
    # shellcheck disable=SC2086 # several words
    run -0 plain $PROGRAM "$@"
    assert_output "over=2 free_mib=500 bad_plan=8"
    assert_equal "$(records failure 'map(.call) | join(" ")')" "cuMemAlloc_v2 cufftPlan1d"
}

@test "a jump, an exception or a cancellation out of a hooked call leaves nothing behind" {
    for manner in jump throw cancel; do
        for call in allocate pool free map release-context synchronise plan record; do
            assert_leaves_nothing "$manner" "$call" above
            assert_leaves_nothing "$manner" "$call" below
        done
    done
}

@test "the same out of a call that is only watched" {
    for manner in jump throw cancel; do
        assert_leaves_nothing "$manner" watched above
        assert_leaves_nothing "$manner" watched below
    done
}

@test "the same out of a wait, which then ends as interrupted" {
    export GPUSHIM_GROUP=job GPUSHIM_WAIT=60s
    local held=$BATS_TEST_TMPDIR/held
    shimmed memory start 0 repeat 1 linear 300M shell "touch $held; while [ -e $held ]; do sleep 0.05; done" 3>&- &
    eventually test -e "$held"
    for leaving in "jump wait above" "jump wait below" "throw wait below" "cancel wait above"; do
        echo "leaving: $leaving"
        forget_log
        # shellcheck disable=SC2086 # several words
        run -0 plain $PROGRAM $leaving
        assert_output "over=2 free_mib=200 bad_plan=8"
        assert_equal "$(records notice 'map(.reason) | join(" ")')" "waiting wait_interrupted recovered"
    done
    rm "$held"
}
