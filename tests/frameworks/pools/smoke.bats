#!/usr/bin/env bats
# The simulator carries each framework, and a small healthy job is the same under the shim.

load helpers

# is_healthy ENV STEP...: each step ends with a check against NumPy.
is_healthy() {
    local steps=("${@:2}") alone
    run -0 --separate-stderr pool_plain "$1" pool hold:100 "${steps[@]}"
    assert_equal "$(grep -c ' matches=yes$' <<<"$output")" "${#steps[@]}"
    alone=$(tail -n +2 <<<"$output")
    run -0 --separate-stderr pool_shimmed "$1" pool hold:100 "${steps[@]}"
    assert_equal "$(tail -n +2 <<<"$output")" "$alone"
    assert_shim_silent
}

EVERYTHING=(data:4 rfft:8:1024:check irfft:8:1024:check conv:2:4:16:3:check)

@test "TensorFlow: a healthy job is right alone, and silent under the shim" {
    is_healthy tensorflow "${EVERYTHING[@]}"
}

@test "JAX: a healthy job is right alone, and silent under the shim" {
    is_healthy jax "${EVERYTHING[@]}"
}

@test "TensorFlow shares a process with JAX and with PyTorch" {
    IMPORTS=tf,torch run -0 --separate-stderr pool_plain tensorflow \
        growth rfft:8:1024:check use:torch rfft:8:1024:check
    assert_equal "$(values_of matches | xargs)" "yes yes"
    IMPORTS=tf,jax run -0 --separate-stderr pool_plain tensorflow \
        growth rfft:8:1024:check use:jax rfft:8:1024:check
    assert_equal "$(values_of matches | xargs)" "yes yes"
}

@test "TensorFlow: cases have their own variables, limits and endings" {
    cases_plain tensorflow \
        "small GPUSIM_MEMORY=4G info" \
        "limited limit:1000 pool holdn:3:100 free:0:1 where drop where" \
        "fraction fraction:25 pool" \
        "no-card GPUSIM_DEVICES=0 rfft:8:1024:check" \
        "killed 'sh:kill -KILL \$PPID'"
    use_case small 0
    assert_equal "$(values_of total)" 4096
    use_case limited 0
    assert_line "pool limit=1000"
    assert_line "where places=dd"
    assert_line "where places="
    use_case fraction 0
    assert_line "pool limit=2048"
    use_case no-card 1
    assert_equal "${stderr_lines[-1]}" "AssertionError: TensorFlow found no GPU"
    use_case killed 137
}

@test "JAX: a case that raises ends as a script does" {
    mkdir "$BATS_TEST_TMPDIR/site"
    cat >"$BATS_TEST_TMPDIR/site/sitecustomize.py" <<'PYTHON'
import atexit, sys
atexit.register(lambda: print("at exit:", getattr(sys, "last_value", "nothing")))
PYTHON
    PYTHONPATH=$BATS_TEST_TMPDIR/site cases_plain jax \
        "too-large XLA_PYTHON_CLIENT_ALLOCATOR=platform attempt:hold:9000 hold:9000"
    use_case too-large 1
    assert_line --regexp '^attempt:hold:9000 caught=\w+Error$'
    assert_line --regexp '^at exit: RESOURCE_EXHAUSTED'
    assert_regex "$stderr" 'Traceback \(most recent call last\)'
}

@test "JAX: a job that falls back to the CPU fails" {
    JAX_PLATFORMS=cpu run -1 --separate-stderr pool_plain jax rfft:8:1024:check
    assert_regex "${stderr_lines[-1]}" '^AssertionError: an array is on .*(cpu|CPU)'
}

@test "JAX: each case gives the shim its own settings and log" {
    cases_shimmed jax "limited GPUSHIM_LIMIT=4G info" "failed GPUSIM_CONTEXT=9G info" "free info"
    use_case limited 0
    assert [ "$(values_of total)" -le 4096 ]
    use_case failed 1
    assert [ -d "$LOGS" ]
    use_case free 0
    assert [ "$(values_of total)" -gt 4096 ]
    assert_shim_silent
}

# bats test_tags=older
@test "TensorFlow 2.10: a healthy job is right alone, and silent under the shim" {
    need_env tensorflow-2.10
    is_healthy tensorflow-2.10 "${EVERYTHING[@]}"
}

# bats test_tags=older
@test "TensorFlow 2.1: a healthy job runs alone, and is silent under the shim" {
    need_env tensorflow-2.1
    # Its copies and kernels go through a static runtime, so it gives no numbers here.
    run -0 --separate-stderr pool_plain tensorflow-2.1 hold:100 rfft:8:1024
    assert_lines "hold:100 done" "rfft:8:1024 done"
    run -0 --separate-stderr pool_shimmed tensorflow-2.1 hold:100 rfft:8:1024
    assert_lines "hold:100 done" "rfft:8:1024 done"
    assert_shim_silent
}

# bats test_tags=older
@test "JAX 0.10: a healthy job is right alone, and silent under the shim" {
    need_env jax-0.10
    is_healthy jax-0.10 "${EVERYTHING[@]}"
}

# bats test_tags=older
@test "ONNX Runtime: a healthy job is right alone, and silent under the shim" {
    need_env onnxruntime
    is_healthy onnxruntime data:4 rfft:8:1024:check conv:2:4:16:3:check
}
