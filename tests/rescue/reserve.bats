#!/usr/bin/env bats
# The reserve, under models of Kaldi, vLLM and TensorFlow 2.1. frameworks/pools/ has the real
# TensorFlow and JAX.

load ../common/helpers

setup() {
    common_setup
    export GPUSIM_MEMORY=8G
}

# as_framework FRAMEWORK plain|shimmed CASE ARGUMENT...: through that framework's entry point.
as_framework() {
    local library='' client=scenario-dlopen entry_point=dlsym preload=
    case $1 in
    kaldi) library=$(library_named libkaldi-cudamatrix.so) client=scenario ;;
    vllm) library=$(library_named libc10_cuda.so) entry_point=proc_v2 ;;
    esac
    [[ $2 == plain ]] || preload=$SHIM
    plain ENTRY_POINT=$entry_point LD_PRELOAD="$preload $library" $client "$3" "$1" "${@:4}"
}

@test "each framework's pool stays within a limit, and is refused nothing" {
    export GPUSIM_STATE=$BATS_TEST_TMPDIR/card GPUSIM_CONTEXT=0
    local framework used look="env -u LD_PRELOAD memory nvml 0"
    for framework in tensorflow-2.1 kaldi vllm; do
        run -0 as_framework $framework plain pool "$look"
        used=$(values_of used_mib)
        assert [ "${used%.*}" -gt 4096 ]
        GPUSHIM_LIMIT=4G run -0 as_framework $framework shimmed pool "$look"
        used=$(values_of used_mib)
        assert [ "${used%.*}" -lt 4096 ]
        assert [ "${used%.*}" -gt 2048 ]
        assert_no_log
    done
}

@test "a greedy pool is held back in silence, and only under reserve=auto" {
    export GPUSIM_DNN_HANDLE_MEMORY=550M
    run -1 as_framework tensorflow-2.1 plain greedy-pool
    assert_line "the pool takes 7767 MiB"
    assert_line --partial "cudnnCreate failed"
    run -0 as_framework tensorflow-2.1 shimmed greedy-pool
    assert_line "the pool takes 6990 MiB"
    assert_line --partial "checked:"
    refute_output --partial gpushim
    assert_no_log
    GPUSHIM_RESERVE=0 run -1 as_framework tensorflow-2.1 shimmed greedy-pool
    assert_line "the pool takes 7767 MiB"
}

@test "a library that a pool has starved of the limit gets host memory, and only under reserve=auto" {
    export GPUSIM_DNN_HANDLE_MEMORY=550M GPUSHIM_LIMIT=4G
    run -0 as_framework tensorflow-2.1 shimmed greedy-pool
    assert_line "gpushim: 550 MiB did not fit the limit of device 0, and is in host memory (reserve)"
    assert_line --partial "checked:"
    assert_equal "$(records rescue '.[0] | [.action, .setting]')" '["spill","reserve"]'
    GPUSHIM_RESERVE=0 run -1 as_framework tensorflow-2.1 shimmed greedy-pool
    GPUSIM_DNN_HANDLE_MEMORY=1400M run -1 as_framework tensorflow-2.1 shimmed greedy-pool
    assert_line --partial "cudnnCreate failed"
}

@test "Kaldi's regions leave the libraries room under a set reserve" {
    export GPUSIM_DNN_HANDLE_MEMORY=200M
    run -1 as_framework kaldi plain greedy-pool
    assert_line --partial "cudnnCreate failed"
    run -1 as_framework kaldi shimmed greedy-pool
    GPUSHIM_RESERVE=1G run -0 as_framework kaldi shimmed greedy-pool
    assert_line --partial "checked:"
}

@test "a framework that leaves enough, and vLLM's cache, lose nothing to the reserve" {
    for card_and_framework in "8G vllm" "8G kaldi" "40G tensorflow-2.1"; do
        read -r GPUSIM_MEMORY framework <<<"$card_and_framework"
        run -0 as_framework "$framework" plain pool
        local without=$output
        run -0 as_framework "$framework" shimmed pool
        assert_output "$without"
        GPUSHIM_RESERVE=1G run -0 as_framework "$framework" shimmed pool
        refute_output "$without"
    done
}
