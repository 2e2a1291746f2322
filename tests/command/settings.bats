#!/usr/bin/env bats
# Settings from the environment: their spellings, bad values, and the modes.

load ../common/helpers

@test "unit: every spelling of a size, a limit and a duration" {
    for case in sizes limits bad-limits durations readable; do
        run -0 "$BUILD/unit/values" "$case"
    done
}

@test "a bad value fails cuInit, with one line that names the setting, the value and its source" {
    check() {
        GPUSHIM_LIMIT=4096 run -0 --separate-stderr shimmed "memory$1" init init
        assert_lines "init status=INVALID_VALUE" "init status=INVALID_VALUE"
        assert_equal "$stderr" 'gpushim: bad limit "4096" in the environment variable GPUSHIM_LIMIT: a small number with no unit is ambiguous; write 4096M or 4096G'
    }
    each_entry_point check
}

@test "the refusal of a bad value is logged, and explain points to the settings" {
    GPUSHIM_LIMIT=4096 shimmed memory init
    assert_equal "$(records failure 'map([.call, .status])')" '[["cuInit",1]]'
    assert_equal "$(records notice 'map(.reason)')" '["init_refused"]'
    run -0 "$BUILD/gpushim" explain
    assert_line --partial "gpushim config"
}

@test "no setting ignores a bad value, even when quiet" {
    for setting in COUNT_CONTEXT RESERVE RECLAIM FFT_WORKSPACE CONV_WORKSPACE WAIT NEED SPILL MODE TRACE VERBOSITY; do
        run -0 shimmed GPUSHIM_VERBOSITY=quiet "GPUSHIM_$setting=lots" memory init
        assert_line --partial "bad ${setting,,} \"lots\" in the environment variable GPUSHIM_$setting"
        assert_line "init status=INVALID_VALUE"
    done
}

@test "a process that never touches CUDA ignores a bad value in silence" {
    GPUSHIM_LIMIT=lots GPUSHIM_LIMT=1G run -0 shimmed bash -c 'echo fine'
    assert_output fine
}

@test "an empty variable is unset" {
    GPUSHIM_LIMIT='' GPUSHIM_MODE='' GPUSHIM_LIMT='' run -0 shimmed memory start 0 take linear 900M
    assert_output "take status=SUCCESS"
}

@test "an unknown variable gets a warning with the nearest name" {
    GPUSHIM_LIMT=1G GPUSHIM_fft_workspace=1G run -0 shimmed memory init
    assert_line "gpushim: GPUSHIM_LIMT is not a setting; did you mean GPUSHIM_LIMIT?"
    assert_line "gpushim: GPUSHIM_fft_workspace is not a setting; did you mean GPUSHIM_FFT_WORKSPACE?"
    assert_line "init status=SUCCESS"
}

@test "mode=observe logs, and changes nothing" {
    GPUSHIM_MODE=observe GPUSHIM_LIMIT=64M run -0 --separate-stderr \
        shimmed memory start 0 take linear 512M info take linear 1G
    assert_lines "take status=SUCCESS" "free_mib=496 total_mib=1024 device_mib=1024" \
        "take status=OUT_OF_MEMORY"
    assert_equal "$(records failure 'map([.refused_by, .memory.used])')" "[[\"device\",$((512 * MIB))]]"
}

@test "mode=off and exclude do nothing at all" {
    check() {
        for setting in GPUSHIM_MODE=OFF "GPUSHIM_EXCLUDE=bash, memory$1"; do
            run -0 shimmed "$setting" GPUSHIM_LIMIT=64M GPUSHIM_RESERVE=lots \
                "memory$1" start 0 take linear 512M info take linear 1G
            assert_lines "take status=SUCCESS" "free_mib=496 total_mib=1024 device_mib=1024" \
                "take status=OUT_OF_MEMORY"
            assert_no_log
        done
    }
    each_entry_point check
    GPUSHIM_EXCLUDE=mem,memory2 GPUSHIM_LIMIT=64M run -0 shimmed memory start 0 take linear 512M
    assert_line "take status=OUT_OF_MEMORY"
}

@test "verbosity=quiet keeps stderr empty but still logs, and debug shows the settings" {
    GPUSHIM_VERBOSITY=quiet run -0 shimmed memory start 0 take linear 2G
    assert_output "take status=OUT_OF_MEMORY"
    assert_equal "$(records failure length)" 1

    GPUSHIM_VERBOSITY=debug GPUSHIM_LIMIT=50% run -0 shimmed memory init
    assert_line "gpushim: limit = 50%"
}

@test "the docs list the settings and defaults that --help does" {
    local from_help from_docs
    from_help=$("$BUILD/gpushim" --help | sed -nE 's/^  (GPUSHIM_[A-Z_]+) [^[]*(\[(.*)\])?$/\1 \3/p')
    # shellcheck disable=SC2016 # Markdown's backquotes
    from_docs=$(sed -nE 's/^\| `(GPUSHIM_[A-Z_]+)` \| (`([^`]*)`)?.*/\1 \3/p' "$ROOT/docs/settings.md")
    assert [ "$(wc -l <<<"$from_help")" -ge 8 ]
    assert_equal "$from_docs" "$from_help"
}
