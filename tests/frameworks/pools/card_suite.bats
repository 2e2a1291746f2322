#!/usr/bin/env bats
# The JAX jobs of `make test-gpu`, under the newest JAX.

load helpers

@test "the suite's JAX jobs are left alone, and are capped, split, spill and wait" {
    # JAX does not try CUDA on a machine that has none of NVIDIA's device files.
    mkdir "$HOME/site"
    echo 'import sys
if sys.orig_argv[1].endswith("framework_job.py"):
    from jax._src import hardware_utils
    hardware_utils._NVIDIA_GPU_DEVICES.append("/dev/null")' >"$HOME/site/sitecustomize.py"
    unset GPUSIM_TRACE
    GPUSIM_STATE=$HOME/card OUT=$HOME/out run -0 offline env PYTHONPATH="$HOME/site" \
        "$POOL_ENVS/jax/bin/python" -B "$ROOT/tests/gpu/run.py" --build "$BUILD" --prebuilt "$BUILD" --simulator \
        healthy frameworks
    assert_line --regexp '^4 passed, 0 failed, .* 0 skipped'
}
