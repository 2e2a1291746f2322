#!/usr/bin/env bats
# What convolutions cost the shim, in memory, instructions and system calls.

load helpers
load ../common/cost

# in_small_environment COMMAND...: the simulator searches the environment at every call.
in_small_environment() {
    timeout 600 env -i GPUSIM_COMPUTE=off "LD_LIBRARY_PATH=$SIM" GPUSHIM_CONV_WORKSPACE=32K \
        "GPUSHIM_LOG=$LOGS/log.jsonl" "LD_PRELOAD=$SHIM" "$@"
}

@test "a million create, plan, execute and destroy rounds leave the heap flat" {
    run -0 in_small_environment "$CLIENTS/conv" rounds count=1000000 every=1000 engine=38 given=32K
    assert_actions conv_slice
    # 1,000 of the rounds are sliced, so one block lost in each would be 32,000 bytes or more.
    assert [ "$(values_of heap_growth)" -lt 16384 ]
}

@test "ever new shapes leave the heap flat, and an old one is told the same size" {
    run -0 in_small_environment "$CLIENTS/conv" shapes count=20000
    assert [ "$(values_of heap_growth)" -lt 16384 ]
}

# repeated API COUNT: the shim_cost of a run of small convolutions.
repeated() {
    in_small_environment "${CALLGRIND[@]}" "$CLIENTS/conv" repeats "api=$1" x=2x2x4x4 given=2K "count=$2" &>/dev/null
    shim_cost
}

@test "a convolution within its threshold adds under 300 instructions and no system call" {
    command -v valgrind || skip "valgrind is not installed"
    nm -D "$SHIM" | grep -q '__.*san_' && skip "a sanitizer adds its own"
    local count=2000 api short long
    for api in legacy backend; do
        read -ra short < <(repeated "$api" 1)
        read -ra long < <(repeated "$api" $((count + 1)))
        local instructions=$(((long[0] - short[0]) / count))
        echo "# $api: $instructions instructions" >&3
        assert [ "$instructions" -gt 0 ]
        assert [ "$instructions" -lt 300 ]
        # The convolution itself, and two questions that tell its context.
        assert_equal $(((long[1] - short[1]) / count)) 3
        assert [ "${short[2]}" -gt 0 ]
        assert [ $((long[2] - short[2])) -lt 20 ]
    done
}
