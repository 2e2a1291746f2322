#!/usr/bin/env bats
# The ways to begin a capture that came after CUDA 13.0. Reclaim, waiting and spilling all go by one
# list of open captures, and the client tests it by spilling.

load ../common/helpers

@test "nothing is rescued inside a recapture or a capture to CIG, and its end closes no other" {
    export GPUSIM_DRIVER_VERSION=13030 CUDA_VERSION_ASKED=13030 GPUSHIM_LIMIT=64M GPUSHIM_SPILL=256M
    check() {
        run -0 shimmed "captures$1" recapture
        run -0 shimmed "captures$1" to-cig
    }
    each_entry_point check
}
