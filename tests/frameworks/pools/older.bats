#!/usr/bin/env bats
# bats file_tags=older
# The older releases, which `make test-releases` installs.

load helpers

@test "TensorFlow 2.1: starved-plan and greedy-pool fail alone, and finish in silence with LD_PRELOAD" {
    need_env tensorflow-2.1
    both_ways tensorflow-2.1 "starved-plan GPUSIM_FFT_STARTUP=600M rfft:480:2048" \
        "greedy-pool GPUSIM_DNN_HANDLE_MEMORY=600M attempt:cudnn"
    assert_rescued starved-plan 'failed to initialize batched cufft plan with customized allocator'
    assert_shim_silent
    use_case greedy-pool-alone
    assert_regex "$stderr" 'Could not create cudnn handle'
    use_case greedy-pool
    refute_regex "$stderr" 'Could not create cudnn handle'
    assert grep -q '^cudnnCreate.* status=0' "$GPUSIM_TRACE"
}

@test "TensorFlow 2.1: a job that needs the last tenth of its pool fails, and explain names the cure" {
    need_env tensorflow-2.1
    both_ways tensorflow-2.1 "whole hold:1 hold:7500" "most hold:1 hold:6980" "cured GPUSHIM_RESERVE=0 hold:1 hold:7500" \
        "fraction fraction:93 hold:1 hold:7500" "all fraction:100 hold:100 hold:7000"
    use_case whole-alone 0
    use_case whole 1
    assert_regex "$("$BUILD/gpushim" explain)" 'gpushim run --reserve 0'
    assert_as_alone most
    assert_as_alone cured
    assert_as_alone fraction
    assert_as_alone all
}

@test "TensorFlow 2.10: it is as alone, waits and spills" {
    need_env tensorflow-2.10
    common_cases
    both_ways tensorflow-2.10 "${CASES[@]}" "healthy GPUSIM_CAPABILITY=7.5 holdn:67:100 rfft:8:1024 pool"
    assert_as_alone healthy
    assert_spills
    assert_waits
    assert_exhaustion_is_logged TensorFlow
    assert_splits_rightly
}

@test "TensorFlow 2.1 and 2.10: a larger limit never gives a smaller pool" {
    need_env tensorflow-2.1
    need_env tensorflow-2.10
    for env in tensorflow-2.1 tensorflow-2.10; do
        GPUSIM_MEMORY=24G cases_shimmed $env "a GPUSHIM_LIMIT=2000M pool" "b GPUSHIM_LIMIT=2G pool" "c GPUSHIM_LIMIT=8G pool"
        for name_and_pool in a:1774 b:1822 c:7966; do
            use_case "${name_and_pool%:*}" 0
            assert [ $(($(values_of limit) - ${name_and_pool#*:})) -ge -1 ]
            assert [ "$(values_of limit)" -le "${name_and_pool#*:}" ]
        done
    done
}

@test "JAX 0.10: it is as alone, and spills" {
    need_env jax-0.10
    common_cases
    both_ways jax-0.10 "${CASES[@]:2}" "healthy $(beside 1200 end) hold:6000 pool" \
        "spill GPUSHIM_SPILL=6G holdn:20:500 data:8 where rfft:8:1024:check conv:4:8:16:3:check"
    assert_as_alone healthy
    assert_spills
    assert_exhaustion_is_logged JAX
    assert_splits_rightly
}
