#!/usr/bin/env bats
# The path of one allocation stays short enough to read. The library is built with -O0, so that
# every inline function counts too. A module here is a compiled file, with what it inlines.

load ../common/helpers

# functions_in_allocation SIZE: "FILE FUNCTION" for each of ours that a cuMemAlloc runs.
functions_in_allocation() {
    local profile=$BATS_TEST_TMPDIR/profile library=$BUILD/unoptimised/libgpushim.so
    rm -f "$profile"*
    GPUSHIM_LIMIT=512M GPUSHIM_GROUP=job GPUSIM_COMPUTE=off plain LD_PRELOAD="$library" \
        valgrind --quiet --tool=callgrind --compress-strings=no --callgrind-out-file="$profile" \
        --zero-before=wrap_cuMemAlloc_v2 --dump-after=wrap_cuMemAlloc_v2 "$CLIENTS/memory" start 0 churn 12 linear "$1"
    # The shortest of them, since any one may also be the half-second's look at the group's file.
    for dump in "$profile".*; do
        awk -F= 'BEGIN { print "???", "cuMemAlloc_v2" } $1 == "ob" { ours = $2 ~ /libgpushim/ } $1 == "fl" { file = $2 }
                 $1 == "fn" && ours && $2 !~ /^0x/ { print file, $2 }' "$dump" | sort -u -k 2 >"$dump.ours"
        grep -q gs_blocks_add "$dump.ours" && wc -l "$dump.ours"
    done | sort -n | awk 'NR == 1 { print $2 }' | xargs cat
}

@test "one cuMemAlloc in a group passes through at most 25 functions in 6 modules" {
    not_sanitized "valgrind cannot run a sanitized program"
    for size in 4K 64M; do
        run -0 functions_in_allocation "$size"
        assert_line --partial "gs_group_claim"
        echo "# $size: ${#lines[@]} functions" >&3
        assert [ "${#lines[@]}" -le 25 ]
        assert [ "$(cut -d ' ' -f 1 <<<"$output" | grep -v '\.h$' | sort -u | wc -l)" -le 6 ]
    done
}
