# shellcheck shell=bash
# For the tests of FFT splitting. tests/fft/clients/fft checks every result against its own reference.
# shellcheck source=tests/common/helpers.bash
source "$(dirname "${BASH_SOURCE[0]}")/../common/helpers.bash"

# calls PATTERN: how many lines of the simulator's trace begin with it.
calls() {
    grep -cE "^$1" "$GPUSIM_TRACE" || true
}

execs() {
    calls 'cufft(Xt)?Exec'
}

# The work area that the last `run` of the client was told.
told() {
    # shellcheck disable=SC2154 # bats sets it
    sed -n 's/^work area \([0-9]*\).*/\1/p' <<<"$output"
}

# assert_rescue FILTER VALUE: over the only rescue in a log that has no failure.
assert_rescue() {
    assert_equal "$(records rescue 'map(.action)')" '["fft_split"]'
    assert_equal "$(records rescue ".[0] | $1")" "$2"
    assert_equal "$(records failure length)" 0
}

# assert_declined WORDS: nothing was split, and a notice says why.
assert_declined() {
    assert_equal "$(records rescue length)" 0
    assert_regex "$(records notice 'map(select(.reason == "not_split") | .message) | unique[]')" "$1"
}

# fails_plain MESSAGE COMMAND...: the control of a rescue.
fails_plain() {
    run -1 plain "${@:2}"
    assert_output --partial "$1"
    forget_log
}
