#!/usr/bin/env bats
# The newest JAX, whose pool starts at three quarters of the card and grows to all of it.

load helpers

setup_file() {
    pools_setup_file
    common_cases
    both_ways jax "${CASES[@]}" \
        "grown GPUSIM_CONTEXT=200M hold:5000 hold:1300 rfft:8:1024:check" \
        "nearly-all hold:6000 hold:1100 hold:700 pool" \
        "fraction XLA_PYTHON_CLIENT_MEM_FRACTION=.95 hold:7400 pool" \
        "small-neighbour $(beside 1200 end) hold:6000 pool" \
        "large-neighbour $(beside 5000 end) hold:100 pool" \
        "huge-fft GPUSIM_MEMORY=12G GPUSIM_COMPUTE=off rfft:12:100000000" \
        "fitting-fft GPUSIM_MEMORY=24G GPUSIM_COMPUTE=off rfft:12:100000000" \
        "direct XLA_PYTHON_CLIENT_ALLOCATOR=platform GPUSHIM_SPILL=4G holdn:3:3000 where" \
        "async XLA_PYTHON_CLIENT_ALLOCATOR=cuda_async GPUSHIM_WAIT=1m $(beside 3072 waited) holdn:2:3000"
    cases_shimmed jax \
        "limited GPUSIM_MEMORY=24G GPUSHIM_LIMIT=8G hold:5000 hold:1300 rfft:8:1024:check" \
        "no-reserve GPUSIM_CONTEXT=200M GPUSHIM_RESERVE=0 hold:5000 hold:1300 rfft:8:1024" \
        "share GPUSHIM_LIMIT=4G GPUSHIM_SPILL=4G XLA_PYTHON_CLIENT_MEM_FRACTION=.5 pool"
}

@test "cuFFT starts beside a pool that has grown to the whole card, or the whole limit" {
    assert_rescued grown 'cuFFT|cufft'
    assert_equal "$(values_of matches)" yes
    assert_equal "$(records rescue 'map(.setting) | unique')" '["reserve"]'
    use_case limited 0
    assert_equal "$(values_of matches)" yes
    use_case no-reserve 1
}

# Holding its second region back by a tenth would kill this job.
@test "a job that needs nearly all of a grown pool is as alone" {
    assert_as_alone nearly-all
}

@test "a fraction of the user's, and a pool that backs off beside a neighbour, are as alone" {
    assert_as_alone fraction
    assert_as_alone small-neighbour
    assert_as_alone large-neighbour
}

@test "the user's fraction is of the limit, with or without a spill" {
    use_case share 0
    assert_equal "$(values_of limit)" 2048
}

@test "an FFT is split only if the pool cannot hold it" {
    assert_rescued huge-fft 'cuFFT|cufft|RESOURCE_EXHAUSTED'
    assert_equal "$(records rescue 'map(.action)')" '["fft_split"]'
    assert_as_alone fitting-fft
}

@test "an error at a prompt is not what the job ended of" {
    run -0 offline env LD_PRELOAD="$SHIM" XLA_PYTHON_CLIENT_MEM_FRACTION=.1 "$POOL_ENVS/jax/bin/python" -B -i \
        "$POOLS/job.py" jax hold:2000 </dev/null
    assert_output --partial RESOURCE_EXHAUSTED
    refute_line --regexp '^gpushim'
    assert_no_log
}

@test "doctor names the release, and what its pool was told" {
    LAUNCHER="$BUILD/gpushim doctor --" GPUSHIM_LIMIT=4G run pool_plain jax hold:100
    assert_line --regexp '^framework +JAX [0-9.]+: its pool was told that 4 GiB of 4 GiB is free on device 0, where the driver says .* It is not held back$'
}

@test "with spill it goes on in host memory, with the first tensors on the card and right numbers" {
    assert_spills
}

@test "with wait it waits in mid-run for a neighbour, and finishes on the card" {
    assert_waits
}

@test "an error inside the pool is logged, with the release" {
    assert_exhaustion_is_logged JAX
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
    both_ways jax "${CASES[@]}"
    assert_same_capacity
}
