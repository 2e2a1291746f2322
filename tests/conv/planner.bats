#!/usr/bin/env bats
# NVIDIA's real cuDNN planner, given an A100's properties in place of a card. Nothing is executed.

load helpers

setup() {
    common_setup
    allow_leaks # NVIDIA's libraries have their own
    export GPUSHIM_CONV_WORKSPACE=16M GPUSHIM_VERBOSITY=quiet
}

# The client prints "engine=38 notes=1 knobs=2:4,13:0, BYTES" for each listed configuration.
planned() {
    env CUDA_VISIBLE_DEVICES=-1 LD_LIBRARY_PATH="$NVIDIA_LIB" LD_PRELOAD="${PRELOAD:-}" \
        "$CLIENTS/conv-dlopen" planner "device=$ROOT/tests/conv/a100.json" x=64x64x56x56 "$@"
}

planned_with_shim() {
    PRELOAD=$SHIM planned "$@"
}

# sliced WHOLE OPTION...: the first choice needs WHOLE bytes. Under the shim every configuration is
# the same but for its size, which is the threshold, and its slices as built by hand fit in that.
sliced() {
    local without with samples by_hand
    forget_log
    without=$(planned "${@:2}")
    with=$(planned_with_shim "${@:2}")
    assert_equal "$(awk 'NR == 1 { print $4 }' <<<"$without")" "$1"
    assert_equal "$(cut -d ' ' -f 1-3 <<<"$with")" "$(cut -d ' ' -f 1-3 <<<"$without")"
    assert_equal "$(awk -v most=$((16 * MIB)) '$4 > most' <<<"$with")" ""
    assert_equal "$(paste <(echo "$without") <(echo "$with") | awk -v most=$((16 * MIB)) '$4 <= most && $4 != $8')" ""

    samples=$(records rescue '.[0].slice_batch')
    by_hand=$(planned "${@:2}" ask=1 "slice=$samples")
    assert_equal "${by_hand% *} $((16 * MIB))" "$(head -n 1 <<<"$with")"
    assert [ "${by_hand##* }" -le $((16 * MIB)) ]
    assert [ "${by_hand##* }" -gt $((8 * MIB)) ]
}

@test "all three passes come in under 16 MiB, on the same engines and knobs" {
    sliced 51527696 pass=forward
    sliced 102907920 pass=data
    sliced 112739699 pass=filter
}

@test "half data with too little alignment for the fast engines comes in under 16 MiB" {
    sliced 154338479 type=half layout=nhwc alignment=2
    sliced 154338479 type=half layout=nhwc alignment=8
}

@test "a plan with a kernel cache keeps the sliced size that its configuration told" {
    sliced 51527696 cached=1
}

@test "a float filter gradient stays whole on an engine that keeps it in 16 bits" {
    # With one pixel, the workspace is little but the gradient's copy, of two bytes a weight.
    run -0 planned pass=filter layout=nhwc engine=9 x=1x1024x1x1
    assert_output --regexp '^engine=9 notes=3 '
    assert_equal $((${output##* } / (1024 * 1024 * 9))) 2

    run -0 planned pass=filter layout=nhwc engine=9
    assert [ "${output##* }" -gt $((16 * MIB)) ]
    assert_equal "$(planned_with_shim pass=filter layout=nhwc engine=9)" "$output"
    assert_notice "not_sliced: summing a 16-bit filter gradient"
}

@test "plans within the threshold are unchanged" {
    for row in "0 pass=forward" "2458079 pass=filter" "2531823 pass=filter beta=1"; do
        read -ra row <<<"$row"
        run -0 planned type=half layout=nhwc ask=1 "${row[@]:1}"
        assert_output --regexp " ${row[0]}$"
        assert_equal "$(planned_with_shim type=half layout=nhwc ask=1 "${row[@]:1}")" "$output"
    done
    assert_equal "$(planned_with_shim x=4x64x56x56)" "$(planned x=4x64x56x56)"
    assert_no_log
}

@test "with no device, auto leaves every plan whole" {
    assert_equal "$(GPUSHIM_CONV_WORKSPACE='' planned_with_shim)" "$(planned)"
    assert_no_log
}

@test "for one large image a configuration that fits, and is as exact, is listed first" {
    for pass in forward data filter; do
        local image=("pass=$pass" x=1x64x512x512) without with
        without=$(planned "${image[@]}")
        with=$(planned_with_shim "${image[@]}")
        assert [ "$(awk 'NR == 1 { print $4 }' <<<"$without")" -gt $((16 * MIB)) ]
        assert [ "$(awk 'NR == 1 { print $4 }' <<<"$with")" -le $((16 * MIB)) ]
        assert_regex "$with" '^engine=[0-9]+ notes=(0|1|512) '
        # Nothing that fits has left the list.
        assert_equal "$(comm -23 <(sort <<<"$without") <(sort <<<"$with") | awk -v most=$((16 * MIB)) '$4 <= most')" ""
        assert_equal "$(planned_with_shim "${image[@]}" ask=1)" "$(head -n 1 <<<"$with")"
    done
}
