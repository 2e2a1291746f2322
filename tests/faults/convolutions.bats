#!/usr/bin/env bats
# The fault sweep of convolutions. The client checks its own numbers.

load sweeping

export LIBRARY=cudnn

# Every scenario makes the same file calls, so only the first fails them.
setup() {
    common_setup
    export GPUSHIM_CONV_WORKSPACE=4K SWEEP_KINDS="driver malloc cudnn"
}

@test "slices on the legacy API" {
    SWEEP_KINDS="$SWEEP_KINDS file" sweep $'right\n' conv legacy x=5x2x8x8 ask=2
    assert_output --partial slices
    sweep $'right\n' conv legacy x=5x2x8x8 pass=filter algorithm=1
    assert_output --partial slices
}

@test "another algorithm on the legacy API, for a call that comes with too little workspace" {
    sweep $'right\n' conv legacy x=1x2x8x8 algorithm=2 given=0
    assert_output --partial algorithm
}

@test "slices on the backend API" {
    sweep $'right\n' conv backend x=5x2x8x8 engine=38
    assert_output --partial slices
}

@test "a list of engines, whose first is sliced" {
    # Its two thousand cuDNN calls would take minutes under the sanitizers.
    [[ -z ${SANITIZED:-} ]] || export SWEEP_KINDS="driver malloc"
    sweep $'right\n' conv backend x=5x2x8x8 ask=1
    assert_output --partial slices
}

@test "a list of engines, whose first is displaced" {
    GPUSHIM_CONV_WORKSPACE=1K sweep $'right\n' conv backend x=1x2x8x8 ask=2
    assert_output --partial engine
}
