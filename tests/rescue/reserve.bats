#!/usr/bin/env bats
# Programs that size their pools as the frameworks do, each through that framework's entry point.

load ../common/helpers

setup() {
    common_setup
    export GPUSIM_MEMORY=8G
}

# as_framework FRAMEWORK plain|shimmed CASE ARGUMENT...
# The shim knows a framework by its libraries.
as_framework() {
    local library client=scenario-dlopen entry_point=dlsym preload=
    case $1 in
    tensorflow-2.1) library=libtensorflow_framework.so.2 ;;
    tensorflow-2.14) library=libtensorflow_cc.so.2 ;;
    jax) library=xla_cuda_plugin.so ;;
    kaldi) library=libkaldi-cudamatrix.so client=scenario ;;
    vllm) library=libc10_cuda.so entry_point=proc_v2 ;;
    esac
    library=$(library_named $library)
    [[ $2 == plain ]] || preload=$SHIM
    plain ENTRY_POINT=$entry_point LD_PRELOAD="$preload $library" $client "$3" "$1" "${@:4}"
}

@test "unit: the reserve adds just what a framework's own margin lacks" {
    run -0 "$BUILD/unit/figures" margins
}

@test "each framework's pool stays within a limit, and is refused nothing" {
    export GPUSIM_STATE=$BATS_TEST_TMPDIR/card GPUSIM_CONTEXT=0
    local framework used look="env -u LD_PRELOAD memory nvml 0"
    for framework in tensorflow-2.1 tensorflow-2.14 jax kaldi vllm; do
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

@test "pools that starve the libraries finish with LD_PRELOAD alone" {
    export GPUSIM_DNN_HANDLE_MEMORY=550M GPUSIM_CAPABILITY=6.1
    for framework in tensorflow-2.1 tensorflow-2.14 jax; do
        [[ $framework != jax ]] || export XLA_PYTHON_CLIENT_MEM_FRACTION=.95
        run -1 as_framework $framework plain greedy-pool
        assert_line --partial "cudnnCreate failed"
        run -0 as_framework $framework shimmed greedy-pool
        assert_line --partial "checked:"
        assert_no_log
    done
}

@test "Kaldi's regions leave the libraries room under a set reserve" {
    export GPUSIM_DNN_HANDLE_MEMORY=200M
    run -1 as_framework kaldi plain greedy-pool
    assert_line --partial "cudnnCreate failed"
    GPUSHIM_RESERVE=1G run -0 as_framework kaldi shimmed greedy-pool
    assert_line --partial "checked:"
}

@test "a framework that leaves enough, and vLLM's cache, lose nothing to the reserve" {
    for card_and_framework in "8G tensorflow-2.14" "8G jax" "8G vllm" "8G kaldi" "40G tensorflow-2.1"; do
        read -r GPUSIM_MEMORY framework <<<"$card_and_framework"
        run -0 as_framework "$framework" plain pool
        local without=$output
        run -0 as_framework "$framework" shimmed pool
        assert_output "$without"
        GPUSHIM_RESERVE=1G run -0 as_framework "$framework" shimmed pool
        refute_output "$without"
    done
}
