#!/usr/bin/env bats
# The simulated driver, runtime and NVML. Each program of tests/sim/checks/ holds several cases.

setup() {
    bats_load_library bats-support
    bats_load_library bats-assert
    SIM="${BUILD:-$BATS_TEST_DIRNAME/../../build}/sim"
    unset "${!GPUSIM_@}" CUDA_VISIBLE_DEVICES
}

check() {
    run "$SIM/checks/$1" "${@:2}"
    assert_success
}

exports() {
    nm -D --defined-only "$SIM/$1" | awk '$2 != "A" { print $3 }'
}

@test "simulator: linear, host and array memory is finite, bounded and poisoned" {
    check driver_memory
}

@test "simulator: pools and graphs account for their memory" {
    check driver_pools
}

@test "simulator: virtual memory lasts as long as any handle, mapping or descriptor" {
    check driver_virtual
}

@test "simulator: work runs late, and captures enforce their rules" {
    check driver_streams
}

@test "simulator: modules have variables, and kernels have attributes" {
    check driver_modules
}

@test "simulator: processes share the cards" {
    check driver_processes
}

@test "simulator: cuGetProcAddress chooses by name, version and flags" {
    check driver_lookup
}

@test "simulator: the runtime and the library handles work through the driver" {
    check runtime
}

@test "simulator: CUDA 13's runtime works through the driver" {
    GPUSIM_DRIVER_VERSION=13020 check runtime-13
}

@test "simulator: CUDA 13's runtime has the constants and structures of NVIDIA's header" {
    local header=$BATS_TEST_TMPDIR/cuda_runtime_api.h
    grep -v '^#include' "$BATS_TEST_DIRNAME/include/cuda_runtime_api.h" |
        cc -E -P -dD -undef -DCUDART_VERSION=13000 - | grep -v '^#define _' >"$header"
    run python3 "$BATS_TEST_DIRNAME/../common/layouts.py" "$header" cuda_runtime_api.h \
        "$SIM/../nvidia/include"
    assert_success
    assert_output --regexp ': [0-9]{3} values compared$'
}

@test "simulator: NVML sees what the driver holds" {
    check nvml
}

@test "simulator: a process in another PID namespace holds memory until it ends" {
    local isolate=(unshare --user --map-root-user --pid --fork)
    "${isolate[@]}" true || skip "this machine does not allow PID namespaces"
    export GPUSIM_STATE="$BATS_TEST_TMPDIR/state"
    mkfifo "$BATS_TEST_TMPDIR/in" "$BATS_TEST_TMPDIR/out"
    CHECK_HOLD=1 "${isolate[@]}" "$SIM/checks/driver_processes" most_of_the_card_can_be_had \
        <"$BATS_TEST_TMPDIR/in" >"$BATS_TEST_TMPDIR/out" 3>&- &
    local holder=$! to_holder from_holder line
    exec {to_holder}>"$BATS_TEST_TMPDIR/in" {from_holder}<"$BATS_TEST_TMPDIR/out"
    read -r -u "$from_holder" line
    assert_equal "$line" holding

    run "$SIM/checks/driver_processes" most_of_the_card_can_be_had
    assert_failure
    assert_output --partial "cuMemAlloc_v2(&address, bytes) is 2"

    exec {to_holder}>&-
    wait "$holder"
    check driver_processes most_of_the_card_can_be_had
}

@test "simulator: a switch that makes no sense stops the process" {
    for setting in GPUSIM_MEMORY=1T GPUSIM_DEVICES=17 GPUSIM_PROC_ADDRESS=hidden \
        GPUSIM_COMPUTE_MODE=shared GPUSIM_CAPABILITY=86; do
        run env "$setting" "$SIM/checks/driver_processes" most_of_the_card_can_be_had
        assert_failure
        assert_line "gpusim: cannot understand $setting"
    done
}

@test "simulator: only the runtime's and the libraries' symbols have versions" {
    run exports libcuda.so.1
    assert_line cuMemAlloc_v2
    run exports libnvidia-ml.so.1
    assert_line nvmlInit_v2
    run exports libcudart.so.12
    assert_line cudaMalloc@@libcudart.so.12
    run exports libcudart.so.13
    assert_line cudaGetDeviceProperties@@libcudart.so.13
    refute_line --partial _v2
    run exports libcudart.so.11.0
    assert_line cudaGetDeviceProperties@@libcudart.so.11.0
    run exports handles/libcublas.so.12
    assert_line cublasCreate_v2@@libcublas.so.12
    run exports handles/libcusolver.so.11
    assert_line cusolverDnCreate@@libcusolver.so.11
}

@test "simulator: no stand-in links to the driver" {
    for library in libcudart.so.{10.1,11.0,12,13} libnvidia-ml.so.1 handles/libcublas.so.12 \
        handles/libcusolver.so.11; do
        run readelf --dynamic "$SIM/$library"
        assert_output --partial "soname: [${library#handles/}]"
        refute_output --partial "[libcuda.so.1]"
    done
}

@test "simulator: cuGetProcAddress knows every export of the driver" {
    local source="$BATS_TEST_DIRNAME/driver"
    run diff <(exports libcuda.so.1 | grep '^cu' | sort) \
        <(sed -n '/^cu/p; s/^ENTRY(\(.*\),.*/\1/p' "$source/entries.def" \
            "$source/unsupported.txt" | sort)
    assert_success
}
