# shellcheck shell=bash
# What the convolution tests share. The client's default problem is 13x4x12x12 with 3x3 filters,
# whose first choice needs 88 KiB on the simulator.
# shellcheck source=tests/common/helpers.bash
source "$(dirname "${BASH_SOURCE[0]}")/../common/helpers.bash"

setup() {
    common_setup
    export GPUSHIM_CONV_WORKSPACE=32K
}

# printed WORD: the rest of the client's line that starts with WORD.
# shellcheck disable=SC2154 # `run` sets $output
printed() {
    sed -n "s/^$1 //p" <<<"$output"
}

# executed KEY: the values of a key in the trace of the convolutions that ran, on one line.
executed() {
    grep -E '^cudnn(Convolution|BackendExecute).* status=0$' "$GPUSIM_TRACE" |
        grep -o " $1=[^ ]*" | cut -d= -f2 | paste -sd ' '
}

attempts() {
    grep -Ec '^cudnn(Convolution|BackendExecute)' "$GPUSIM_TRACE"
}

# run_correctly COMMAND...: runs it under the shim, with a new log and trace. Its result must match
# the reference.
run_correctly() {
    forget_log
    run -0 shimmed "$@"
    assert_line right
}

# run_failing COMMAND...: the same, but one of its calls must fail.
run_failing() {
    forget_log
    run -1 shimmed "$@"
}

assert_actions() {
    assert_equal "$(records rescue 'map(.action) | join(" ")')" "$*"
}

assert_notice() {
    assert_regex "$(records notice 'map("\(.reason): \(.message)") | join("\n")')" "$1"
}

# random_run API MAJOR SEED COUNT: random convolutions, on a simulator whose workspaces grow in a way
# that depends on the seed. The first 80 choose only deterministic methods.
random_run() {
    local growths=(linear stepped erratic) orders=(speed hungriest)
    export CUDNN_MAJOR=$2 GPUSHIM_CONV_WORKSPACE=6K GPUSHIM_VERBOSITY=quiet
    export GPUSIM_DNN_GROWTH=${growths[$3 / 1000 % 3]} GPUSIM_DNN_ORDER=${orders[$3 / 1000 % 2]}
    local command=(conv-dlopen "random-$1" count=80) with without

    without=$(GPUSIM_TRACE='' plain "${command[@]}" "seed=$3" deterministic=1)
    rm -f "$GPUSIM_TRACE"
    with=$(shimmed "${command[@]}" "seed=$3" deterministic=1)
    assert_equal "$(executed deterministic | tr ' ' '\n' | sort -u)" 1
    # The library's deterministic first choice gives way only to a deterministic one.
    assert_equal "$(join --nocheck-order <(echo "$without") <(echo "$with") | awk '$2 && !$5')" ""
    assert [ "$(awk '$3 > 6144' <<<"$without" | wc -l)" -gt $((2 * $(awk '$3 > 6144' <<<"$with" | wc -l))) ]

    GPUSIM_TRACE='' shimmed "${command[@]}" "seed=$(($3 + 80))" "count=$(($4 - 80))" >/dev/null
}

# assert_spread FIELD VALUES: the sliced convolutions have had each of these values.
assert_spread() {
    assert_equal "$(records rescue "map(select(.slices) | $1) | unique")" "$2"
}
