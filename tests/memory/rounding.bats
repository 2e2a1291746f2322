#!/usr/bin/env bats
# The limit counts what the card gives: whole pages of 2 MiB, which blocks of up to 1 MiB share.

load ../common/helpers

setup() {
    common_setup
    unset GPUSIM_TRACE
    export GPUSIM_COMPUTE=off GPUSIM_CONTEXT=0 GPUSHIM_VERBOSITY=quiet GPUSHIM_LOG=off
}

# assert_as_on_a_card_of LIMIT STEP...: the steps go under that limit as they do on a card of its size.
assert_as_on_a_card_of() {
    GPUSIM_MEMORY=$1 run -0 plain memory start 0 "${@:2}"
    local on_small_card=$output
    GPUSIM_MEMORY=8G GPUSHIM_LIMIT=$1 run -0 shimmed memory start 0 "${@:2}"
    assert_output "$on_small_card"
}

@test "a limit grants as many blocks of each size as a card of that size does" {
    for size in 40000 700K 1M 1048577 2M 2097153 5M; do
        assert_as_on_a_card_of 64M fill linear "$size" info give-all info
    done
    assert_as_on_a_card_of 64M fill pitched 3M info
}

@test "a page is charged until its last block goes, in whatever order, and a refused one leaves no pointer" {
    GPUSHIM_LIMIT=256M run -0 shimmed pages 20000 256M
    assert_output "the charge was right 20000 times"
}

@test "a full limit still grants a small block that fits a page already taken" {
    assert_as_on_a_card_of 8M take linear 4K take linear 6M take linear 1M take linear 1M info
    assert_line --index 2 "take status=SUCCESS"
    assert_line --index 3 "take status=OUT_OF_MEMORY"
}

@test "all that is told as free can be had, also under a limit that is no whole number of pages" {
    GPUSHIM_LIMIT=65M run -0 shimmed memory start 0 info take linear 64M info
    assert_lines "free_mib=64 total_mib=65 device_mib=65" "take status=SUCCESS" \
        "free_mib=0 total_mib=65 device_mib=65"
}

@test "the end of a context gives back its shared pages" {
    GPUSHIM_LIMIT=64M run -0 shimmed memory start 0 repeat 100 linear 100K usage reset 0 start 0 usage
    assert_lines "used_mib=10 group_mib=10" "used_mib=0 group_mib=0"
}
