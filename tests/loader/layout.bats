#!/usr/bin/env bats
# The structure of the source: the folders of shim/ depend downward, and no includes form a circle.
# layout.py has the order of the folders.

load ../common/helpers

check_layout() {
    python3 -B "$ROOT/tests/loader/layout.py" "$1"
}

# source_file PATH [INCLUDE...]: adds to a file of the made-up tree.
source_file() {
    local path=$BATS_TEST_TMPDIR/tree/$1 name
    mkdir -p "${path%/*}"
    touch "$path"
    for name in "${@:2}"; do
        echo "#include \"$name\"" >>"$path"
    done
}

# A small tree that keeps every rule, made afresh.
good_tree() {
    rm -rf "$BATS_TEST_TMPDIR/tree"
    source_file shim/base/text.h
    source_file shim/vendor/driver.table
    source_file shim/memory/blocks.h base/text.h driver_api.h
    source_file shim/memory/blocks.c blocks.h account.h
    source_file shim/memory/account.h
    source_file shim/cufft/plans.h memory/blocks.h
    source_file shim/cudnn/geometry.h
    source_file shim/cudnn/legacy/run.h cudnn/geometry.h
    source_file shim/cudnn/backend/plans.h ../geometry.h
    source_file tools/gpushim/flags.h base/text.h
    source_file tools/gpushim/run/run.h ../flags.h
}

# assert_breach PATH INCLUDE MESSAGE: that one more include in the good tree gives only that message.
assert_breach() {
    good_tree
    source_file "$1" "$2"
    run -1 check_layout "$BATS_TEST_TMPDIR/tree"
    assert_output "$3"
}

@test "the folders of shim/ depend only downward, and no modules include each other in a circle" {
    run check_layout "$ROOT"
    assert_output ""
    assert_success
}

@test "the layout check passes a tree that keeps the rules" {
    good_tree
    run -0 check_layout "$BATS_TEST_TMPDIR/tree"
}

@test "the layout check catches an include that goes up or sideways" {
    local breach source include target
    for breach in \
        "base/lock.c memory/account.h memory/account.h" \
        "base/lock.c ../memory/account.h memory/account.h" \
        "base/lock.c driver_api.h vendor/driver.table" \
        "driver/linear.c cufft/plans.h cufft/plans.h" \
        "cudnn/legacy/lists.c cudnn/backend/plans.h cudnn/backend/plans.h" \
        "cudnn/report.c legacy/run.h cudnn/legacy/run.h"; do
        read -r source include target <<<"$breach"
        assert_breach "shim/$source" "$include" "shim/$source may not include shim/$target"
    done
    assert_breach shim/entry/public.c ../../tools/gpushim/flags.h \
        "shim/entry/public.c may not include tools/gpushim/flags.h"
}

@test "the layout check catches a circle, in the library or in the command" {
    assert_breach shim/memory/account.c blocks.h \
        "a circle of includes: shim/memory/account -> shim/memory/blocks -> shim/memory/account"
    assert_breach tools/gpushim/flags.c run/run.h \
        "a circle of includes: tools/gpushim/flags -> tools/gpushim/run/run -> tools/gpushim/flags"
}

@test "the layout check fails on a folder or an include that it cannot place" {
    assert_breach shim/extra/extra.c extra.c "shim/extra is in no layer"
    assert_breach shim/base/lock.c lost.h "shim/base/lock.c includes lost.h, which cannot be found"
}
