#!/usr/bin/env bats
# Convolutions from public bug reports, at full size and with no setting. Nothing is computed.

load helpers

setup() {
    common_setup
    export GPUSIM_COMPUTE=off
}

# Each way in which a program gets its first choice: the major, then the client's arguments.
WAYS=("7 legacy by=preference" "7 legacy ask=1" "8 legacy" "9 legacy ask=1" "8 backend" "9 backend ask=1")

# rescued ACTION LEAST OPTION...: the first choice needs over LEAST bytes, and only the shim saves it.
rescued() {
    local way
    for way in "${WAYS[@]}"; do
        echo "$way"
        read -ra way <<<"$way"
        local job=("CUDNN_MAJOR=${way[0]}" conv-dlopen "${way[@]:1}" check=0 "${@:3}")
        run -1 plain "${job[@]}"
        assert_line --partial "cuMemAlloc failed with status OUT_OF_MEMORY"
        assert [ "$(printed told)" -gt "$2" ]

        forget_log
        run -0 shimmed "${job[@]}"
        assert_line ran
        assert_actions "$1"
        assert_equal "$(executed deterministic | tr ' ' '\n' | sort -u)" 1
        assert_equal "$(records failure length)" 0
    done
}

@test "pytorch 14614: 7x7 filters on one large image, whose first algorithm takes over 18 GiB" {
    GPUSIM_MEMORY=12G rescued conv_algorithm $((18 * GIB)) x=1x128x768x1024 filters=64 taps=7
}

@test "pytorch 22741: a half filter gradient that takes over 8 GB" {
    GPUSIM_MEMORY=8G rescued conv_algorithm 8000000000 pass=filter type=half x=1x128x168x64
}

@test "small-card: on 6 GiB the tensors fit and the workspace does not" {
    for pass in forward data filter; do
        GPUSIM_MEMORY=6G rescued conv_slice $((4 * GIB)) "pass=$pass" x=128x64x256x192
    done
}

@test "wrong-arch: an execution failure is logged and returned, never repeated" {
    export GPUSIM_DNN_NEWEST_ARCH=75
    for way in "7 legacy 8" "8 legacy 8" "9 legacy 5000" "8 backend 8" "9 backend 5000"; do
        read -r major api code <<<"$way"
        for batch in 2 256; do
            run_failing "CUDNN_MAJOR=$major" conv-dlopen "$api" "x=${batch}x16x64x64" check=0
            assert_line "conv-dlopen: the convolution failed with status $code"
            assert_equal "$(attempts)" 1
            assert_equal "$(records failure 'map([.status_name, .args.x])')" "[[\"CUDNN_STATUS_EXECUTION_FAILED\",[$batch,16,64,64]]]"
        done
    done
}
