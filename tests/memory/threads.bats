#!/usr/bin/env bats
# The threaded cases again, with the library and the clients built for ThreadSanitizer.

load ../common/helpers

setup() {
    common_setup
    unset GPUSIM_TRACE
    export GPUSIM_COMPUTE=off GPUSHIM_LIMIT=256M GPUSHIM_GROUP=job GPUSHIM_VERBOSITY=quiet
    export TSAN_OPTIONS=halt_on_error=1
}

# Older sanitizers cannot start under the address randomisation of newer kernels.
sanitized() {
    local built=$BUILD/thread-sanitizer fixed_addresses=(setarch -R)
    setarch -R true 2>/dev/null || fixed_addresses=()
    plain "${fixed_addresses[@]}" env LD_PRELOAD="$built/libgpushim.so" "$built/clients/$1-dlopen" "${@:2}"
}

@test "ThreadSanitizer is clean on every route, with refusals and their records" {
    run -0 nm -D "$BUILD/thread-sanitizer/libgpushim.so"
    assert_output --partial __tsan_write8
    local route steps=()
    for route in linear managed async async-per-thread pool virtual array graph; do
        steps+=(race "$route" 96M)
    done
    run -0 sanitized memory start 0 "${steps[@]}" take linear 256M
    assert_line "take status=SUCCESS"
    assert [ "$(records failure length)" -gt 0 ]
}

@test "ThreadSanitizer is clean while other members are killed" {
    run -0 sanitized group kills 10 256M
    assert_output "all of the limit came back 10 times"
}

@test "ThreadSanitizer is clean while 64 threads start CUDA and fill the limit" {
    run -0 sanitized concurrent threads 64
    assert_lines granted_mib=256 granted_mib=256 granted_mib=256
}

@test "ThreadSanitizer is clean while threads split FFTs and slice convolutions" {
    export GPUSIM_COMPUTE=on GPUSHIM_FFT_WORKSPACE=4K GPUSHIM_CONV_WORKSPACE=32K
    run -0 sanitized fft threads R2C n=99 batch=21
    run -0 sanitized conv threads count=5 pass=filter
    assert_equal "$(records rescue 'map(.action) | unique')" '["conv_slice","fft_split"]'
}
