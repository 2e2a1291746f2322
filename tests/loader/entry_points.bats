#!/usr/bin/env bats
# The three entry points (linked symbols, dlsym and cuGetProcAddress) lead to our wrappers, and the
# dynamic loader otherwise behaves as it does without the shim. loader.c makes most of the checks, on
# the small libraries that loader.h describes.

load ../common/helpers
load checks

LOADER=$BUILD/loader

@test "the loader's checks hold without the shim" {
    for case in next absent default no-trace; do
        run -0 plain "$LOADER/loader" "$case"
    done
    assert_output status=SUCCESS
}

@test "RTLD_NEXT, RTLD_DEFAULT, dlerror and errno are as without the shim" {
    optimised() { shimmed "$LOADER/loader" "$@"; }
    portable_checks optimised
}

@test "the loader's checks hold under the shim at -O0" {
    not_sanitized "it is another build"
    unoptimised() { SHIM=$BUILD/unoptimised/libgpushim.so shimmed "$LOADER/loader" "$@"; }
    portable_checks unoptimised
}

@test "the loader's checks hold under the shim on aarch64" {
    not_sanitized "it is another build"
    [[ $(uname -m) == x86_64 ]] || skip "the other tests run on aarch64 here"
    emulated() {
        qemu-aarch64 -L /usr/aarch64-linux-gnu -E LD_PRELOAD="$BUILD/aarch64/libgpushim.so" \
            -E LD_LIBRARY_PATH="$BUILD/aarch64/sim" "$BUILD/aarch64/loader/loader" "$@"
    }
    portable_checks emulated
}

@test "dlsym gives our wrappers for the functions of the tables, in every major, and nothing else" {
    for known in libcuda.so.1:{cuMemAlloc_v2,cuLaunchKernel_ptsz} libcufft.so.{10,11,12}:cufftExecC2C \
        libcufft.so.11:__cufftXtSetJITCallback_12_7 libcudnn.so.{7,8,9}:cudnnConvolutionForward; do
        run -0 shimmed "$LOADER/loader" owner "${known%:*}" "${known#*:}"
        assert_output libgpushim.so
    done
    for other in libcuda.so.1:gpusim_resolve libcudart.so.12:cudaMalloc libcudnn.so.9:cudnnGetVersion \
        libcudnn_cnn.so.9:cudnnConvolutionForward; do
        run -0 shimmed "$LOADER/loader" owner "${other%:*}" "${other#*:}"
        assert_output "${other%:*}"
    done
}

@test "cuGetProcAddress gives the wrapper of the variant that the driver chose" {
    for addresses in exported private; do
        GPUSIM_PROC_ADDRESS=$addresses run -0 shimmed lookups cuMemAlloc:{2000,3020,12090}:0 \
            cuMemAlloc:12000:2 cuGetProcAddress:{11030,12000}:0 cuCtxCreate:{11030,11040,12050}:0 \
            cuMemAllocAsync:12000:{0,1,2} cuMemcpyHtoD:12000:2 cuNoSuchCall:12000:0 cuMemAlloc:99000:0
        assert_output "$(printf 'status=SUCCESS library=libgpushim.so symbol=%s\n' cuMemAlloc cuMemAlloc_v2{,,} \
            cuGetProcAddress{,_v2} cuCtxCreate_v{2,3,4} cuMemAllocAsync{,,_ptsz} cuMemcpyHtoD_v2_ptds)
status=SUCCESS library=nothing symbol=-
status=INVALID_VALUE library=nothing symbol=-"
    done
}

@test "a driver newer than the tables is hooked where it confirms the variant" {
    GPUSIM_DRIVER_VERSION=14000 GPUSIM_PROC_ADDRESS=private run -0 shimmed lookups cuMemAlloc:14000:0
    assert_output "status=SUCCESS library=libgpushim.so symbol=cuMemAlloc_v2"
}

@test "three cuFFT majors, each loaded RTLD_LOCAL, get their own library and their own plans" {
    run -0 plain "$LOADER/loader" side-by-side libfft{11,12,10}.so
    assert_lines "version=11401 work_area_mib=64" "version=12400 work_area_mib=64" \
        "version=10900 work_area_mib=64"
    GPUSHIM_FFT_WORKSPACE=16M run -0 --separate-stderr \
        shimmed "$LOADER/loader" side-by-side libfft{11,12,10}.so
    assert_lines "version=11401 work_area_mib=16" "version=12400 work_area_mib=16" \
        "version=10900 work_area_mib=16"
}

@test "cuDNN's lookups in its own sub-library do not loop, in any major" {
    for major in 7 8 9; do
        CUDNN_MAJOR=$major GPUSIM_MEMORY=256M run -0 shimmed scenario-dlopen large-convolution
        assert_line --partial "checked:"
    done
}

@test "another preload library sees each linked call once, before or after ours" {
    local other=$LOADER/libinterposer.so
    for order in "$SHIM $other" "$other $SHIM"; do
        for style in INTERPOSER_USES_NEXT=1 INTERPOSER_USES_HANDLE=1; do
            run -0 --separate-stderr plain LD_PRELOAD="$order" "$style" GPUSHIM_LIMIT=64M \
                memory start 0 take linear 48M take linear 32M
            assert_equal "$(grep -c "^interposer: $((48 * MIB))" <<<"$output")" 1
            assert_equal "$(grep take <<<"$output")" $'take status=SUCCESS\ntake status=OUT_OF_MEMORY'
        done
    done
}

@test "another preload library is not sent calls that it would never have had" {
    run -0 plain LD_PRELOAD="$SHIM $LOADER/libinterposer.so" INTERPOSER_USES_NEXT=1 \
        memory-dlopen start 0 take linear 48M
    assert_output "take status=SUCCESS"
}

@test "bash, git and python run as without the preload" {
    programs() {
        "$1" bash -c 'umask; trap; env | grep -v ^LD_PRELOAD= | sort; ls /proc/self/fd; grep -E "^(Sig[BIC]|Threads)" /proc/self/status; exit 7'
        echo "status $?"
        "$1" git -C "$ROOT" hash-object Makefile
        "$1" python3 -c 'import ctypes, ssl; print(ctypes.CDLL(None).abs(-3), hasattr(ctypes.CDLL(None), "cuInit"))'
    }
    run -0 programs plain
    local without=$output
    assert_line "status 7"
    assert_line "3 False"
    run -0 programs shimmed
    assert_output "$without"
    assert_no_log
}

@test "a child forked during another thread's lookup can still load libraries" {
    run -0 shimmed "$BUILD/loader/loader" fork
}

@test "functions are found in a library with either kind of hash table, and behind an ifunc" {
    cd "$BATS_TEST_TMPDIR"
    local names=(function_with_a_long_name_{1..40})
    printf 'void %s(void) {}\n' "${names[@]}" >many.c
    echo "static void *pick(void) { return ${names[0]}; }" \
        'void picked(void) __attribute__((ifunc("pick")));' >>many.c
    for style in sysv gnu; do
        cc -shared -fPIC -Wl,--hash-style=$style -o $style.so many.c
        run -0 "$BUILD/unit/symbols" ./$style.so "${names[@]}" picked absent
    done
}
