#!/usr/bin/env bats
# The newest TensorFlow, with JAX installed beside it.

load helpers

LIMITS=(200M 256M 1G 2000M 2046M 2G 2050M 3001M 3G 6G)
SMALL_CARDS_LIMITS=(1G 2000M 2G 2500M 4G)

setup_file() {
    pools_setup_file
    common_cases
    both_ways tensorflow "${CASES[@]}" \
        "small-card GPUSIM_MEMORY=3G pool" \
        "healthy GPUSIM_CONTEXT=300M hold:6000 pool info" \
        "over-cap GPUSIM_MEMORY=24G GPUSIM_COMPUTE=off rfft:12:100000000" \
        "under-cap GPUSIM_MEMORY=24G GPUSIM_COMPUTE=off rfft:10:100000000" \
        "no-area GPUSIM_COMPUTE=off hold:6000 rfft:100:600000" \
        "direct TF_GPU_ALLOCATOR=cuda_malloc GPUSHIM_SPILL=4G holdn:3:3000 where" \
        "async TF_GPU_ALLOCATOR=cuda_malloc_async GPUSHIM_WAIT=1m $(beside 3072 waited) holdn:2:3000"
    local limit limited=()
    for limit in "${LIMITS[@]}"; do
        limited+=("limit-$limit GPUSIM_MEMORY=24G GPUSHIM_LIMIT=$limit pool")
    done
    for limit in "${SMALL_CARDS_LIMITS[@]}"; do
        limited+=("small-card-$limit GPUSIM_MEMORY=3G GPUSHIM_LIMIT=$limit pool")
    done
    cases_shimmed tensorflow "${limited[@]}" \
        "fits GPUSHIM_LIMIT=6G GPUSHIM_SPILL=1G hold:100 hold:5700 where" \
        "starved GPUSIM_FFT_STARTUP=600M limit:8000 hold:100 rfft:8:1024:check" \
        "own-exhausted limit:1000 hold:2000" \
        "reserve GPUSHIM_RESERVE=1G pool" "reserve-limit GPUSHIM_RESERVE=1G GPUSHIM_LIMIT=8000M pool" \
        "no-margin GPUSHIM_LIMIT=4G TF_DEVICE_MIN_SYS_MEMORY_IN_MB=0 pool" \
        "own-fraction GPUSHIM_LIMIT=6G fraction:25 pool" "own-limit GPUSHIM_LIMIT=6G limit:1000 pool" \
        "own-margin GPUSHIM_LIMIT=6G TF_DEVICE_MIN_SYS_MEMORY_IN_MB=1000 pool"
}

@test "a job that takes nearly all of its pool is as alone" {
    assert_as_alone healthy
}

@test "an FFT is split only over TensorFlow's cap" {
    assert_rescued over-cap 'Failed to create cuFFT batched plan with scratch allocator'
    assert_equal "$(records rescue 'map(.action)')" '["fft_split"]'
    assert_as_alone under-cap
}

@test "a plan that never got its work area is logged" {
    use_case no-area-alone 1
    use_case no-area 1
    assert_equal "$(records notice '.[0] | [.reason, .args.batch]')" '["no_work_area",100]'
    assert_equal "$("$BUILD/gpushim" explain --json | jq -r .cause)" pool_exhausted
}

@test "a larger limit never gives a smaller pool" {
    local limit pools=()
    for limit in "${LIMITS[@]}"; do
        use_case "limit-$limit" 0
        pools+=("$(values_of limit)")
    done
    assert_equal "${pools[*]}" "174 224 896 1774 1820 1822 1824 2774 2846 5918"
}

@test "on a small card the pool grows with the limit, up to its size without gpushim" {
    local limit pools=() alone
    use_case small-card-alone 0
    alone=$(values_of limit)
    for limit in "${SMALL_CARDS_LIMITS[@]}"; do
        use_case "small-card-$limit" 0
        pools+=("$(values_of limit)")
    done
    assert_equal "${pools[*]}" "896 $alone $alone $alone $alone"
}

@test "the pool is the same under gpushim run" {
    LAUNCHER="$BUILD/gpushim run --limit 2G --" GPUSIM_MEMORY=24G run -0 --separate-stderr pool_plain tensorflow pool
    assert_equal "$(values_of limit)" 1822
}

@test "a fraction, a limit or a margin that the program set is kept" {
    use_case own-fraction 0
    assert_equal "$(values_of limit)" 1536
    use_case own-limit 0
    assert_equal "$(values_of limit)" 1000
    use_case own-margin 0
    assert_equal "$(values_of limit)" 5144
    use_case no-margin 0
    assert_equal "$(values_of limit)" 4096
}

@test "a set reserve holds under a limit too" {
    for name in reserve reserve-limit; do
        use_case $name 0
        assert_equal "$(values_of limit)" 5616
    done
}

@test "a spill does not cut the first region short" {
    use_case fits 0
    assert_equal "$(values_of places)" dd
    assert_shim_silent
}

@test "a pool whose size the program has set is known too" {
    use_case starved 0
    assert_equal "$(records rescue 'map(.setting) | unique')" '["reserve"]'
    use_case own-exhausted 1
    assert_equal "$(records notice 'map(.reason)')" '["pool_exhausted"]'
}

@test "beside PyTorch, each of them spills" {
    IMPORTS=tf,torch both_ways tensorflow \
        "torch-first GPUSHIM_SPILL=4G use:torch holdn:3:3000 where" \
        "both GPUSHIM_SPILL=4G use:torch hold:3000 use:tf holdn:12:500 where rfft:8:1024:check"
    assert_rescued torch-first 'OutOfMemoryError'
    assert_equal "$(values_of places)" dd~
    assert_rescued both 'OOM'
    assert_regex "$(values_of places)" '^d+~?H[dH~]*$'
}

@test "beside JAX, each of them spills" {
    IMPORTS=tf,jax both_ways tensorflow \
        "jax-second GPUSHIM_SPILL=8G hold:3000 use:jax holdn:8:500 where rfft:8:1024:check" \
        "jax-first GPUSHIM_SPILL=8G use:jax hold:3000 use:tf holdn:8:500 where rfft:8:1024:check"
    assert_rescued jax-second 'RESOURCE_EXHAUSTED'
    assert_regex "$(values_of places)" '^d+~?H[dH~]*$'
    assert_rescued jax-first 'OOM'
    assert_regex "$(values_of places)" '^d+~?H[dH~]*$'
}

@test "with spill it goes on in host memory, with the first tensors on the card and right numbers" {
    assert_spills
}

@test "with wait it waits in mid-run for a neighbour, and finishes on the card" {
    assert_waits
}

@test "an error inside the pool is logged, with the release" {
    assert_exhaustion_is_logged TensorFlow
}

@test "split FFTs match NumPy" {
    assert_splits_rightly
}

@test "an allocator with no pool spills or waits at its only try" {
    assert_rescued_with_no_pool
}

@test "on each card it holds as many tensors of each size as it does alone" {
    # shellcheck disable=SC2086 # several words
    sweep_cases ${SWEEP_CARDS:-4G 11G}
    both_ways tensorflow "${CASES[@]}"
    assert_same_capacity
}
