#!/usr/bin/env bats
# Spilling to host memory. A card has 1 GiB, of which the context takes 16 MiB.

load ../common/helpers

setup() {
    common_setup
    export GPUSHIM_SPILL=256M
}

quietly() {
    run -0 --separate-stderr shimmed "$@"
}

@test "a refused request is served from the host up to the bound, by the card's refusal or the limit's" {
    export GPUSIM_COMPUTE=off
    for route in linear virtual; do
        run -0 plain memory start 0 fill $route 64M
        assert_output "granted=15 status=OUT_OF_MEMORY"
        quietly memory start 0 fill $route 64M usage give-all fill $route 64M
        assert_lines "granted=19 status=OUT_OF_MEMORY" "used_mib=960 group_mib=960" \
            "granted=19 status=OUT_OF_MEMORY"
        GPUSHIM_LIMIT=128M quietly memory start 0 fill $route 64M usage info
        assert_lines "granted=6 status=OUT_OF_MEMORY" "used_mib=128 group_mib=128" \
            "free_mib=0 total_mib=128 device_mib=384"
    done
    assert_equal "$(records notice 'map(select(.reason == "not_spilled") | .message) | unique | .[]')" \
        'spilling it would pass the bound that `spill` sets'
}

@test "the first spill warns, and the summary and status say how much" {
    GPUSHIM_LIMIT=64M run -0 shimmed memory start 0 repeat 3 linear 64M shell "$BUILD/gpushim status --json >$HOME/status" give-all
    assert_output "gpushim: 64 MiB did not fit the limit of device 0, and is in host memory (spill)
gpushim:   the GPU reaches host memory over the bus, so the job will be slower
gpushim: up to 128 MiB was spilled to host memory at a time"
    assert_equal "$(records rescue 'map(.action) | unique')" '["spill"]'
    assert_equal "$(records summary '.[0] | [.spilled, .rescues]')" "[$((128 * MIB)),2]"
    assert_equal "$(jq -c '.processes | map([.used, .spilled])' "$HOME/status")" "[[$((64 * MIB)),$((128 * MIB))]]"
}

@test "new allocations return to the device when it has room" {
    GPUSHIM_LIMIT=64M quietly memory start 0 take linear 60M take linear 64M take linear 4M
    assert_equal "$(awk '$1 == "alloc" { print $2 }' "$GPUSIM_TRACE" | xargs)" "linear pinned linear"
}

# The card's part of 80 MiB is what a limit of 64 MiB has beside the reserve, an eighth by default.
@test "only the shortfall goes to the host, and the block behaves as one of the device's" {
    export GPUSHIM_LIMIT=64M
    check() {
        quietly "spill$1" shortfall 24M
    }
    each_entry_point check
    GPUSHIM_RESERVE=0 GPUSIM_FREE_SYNC=off quietly spill shortfall 16M
    GPUSHIM_SPILL=18M GPUSIM_DEVICES=2 quietly spill shortfall 18M
    assert_regex "$stderr" "did not fit the limit of device 0, and 18 MiB of it is in host memory"
    assert_equal "$(grep -c '^alloc physical' "$GPUSIM_TRACE")" "$(grep -c '^free physical' "$GPUSIM_TRACE")"
    GPUSHIM_SPILL=14M run -1 shimmed spill shortfall 14M
}

@test "where a seam or host chunks do not work, the block spills whole" {
    export GPUSHIM_LIMIT=64M
    GPUSIM_SEAMS=refused quietly spill shortfall 80M
    GPUSIM_SEAMS=truncate quietly spill shortfall 80M
    NO_HOST_CHUNKS=1 GPUSIM_HOST_NUMA=refused GPUSIM_PLAIN_HOST=refused quietly spill shortfall 80M
    GPUSIM_HOST_NUMA=refused quietly spill shortfall 24M
    GPUSIM_PLAIN_HOST=refused quietly spill shortfall 24M
}

@test "copies and fills work across the seams that a program maps by itself, on any driver" {
    export GPUSHIM_LIMIT=64M
    for switch in GPUSIM_SEAMS={work,refused,truncate} GPUSIM_{HOST_NUMA,PLAIN_HOST}=refused; do
        quietly "$switch" spill own-seams
    done
    GPUSIM_HOST_NUMA=refused quietly spill virtual-memory
}

# with_nodes ONLINE WITH_MEMORY COMMAND...: prints the NUMA nodes that it asked the driver for.
with_nodes() {
    forget_log
    plain unshare --user --map-root-user --mount sh -c 'mount -t tmpfs none /sys/devices/system &&
        mkdir /sys/devices/system/node && cd /sys/devices/system/node &&
        echo $1 >online && echo $2 >has_memory && shift 2 && exec "$@"' sh "$1" "$2" \
        env LD_PRELOAD="$SHIM" GPUSHIM_LIMIT=64M "${@:3}" >/dev/null 2>&1
    sed -n 's/^numa node=//p' "$GPUSIM_TRACE" | uniq | xargs
}

@test "a NUMA node is asked only where it is safe or there is no other way, and never one with no memory" {
    need_namespaces
    assert_equal "$(with_nodes 0 0 spill own-seams)" ""
    assert_equal "$(with_nodes 0 0 spill virtual-memory)" 0
    assert_equal "$(with_nodes 0-1 0-1 spill virtual-memory)" ""
    export GPUSIM_PLAIN_HOST=refused
    assert_equal "$(with_nodes 0-1 0-1 spill virtual-memory)" 0
    assert_equal "$(with_nodes 0-3 1,3 spill virtual-memory)" 1
}

@test "a stream-ordered free does not wait for a busy stream, and some pools never spill" {
    GPUSHIM_LIMIT=64M quietly spill late-free
    GPUSHIM_LIMIT=64M quietly spill free-beside-work
    quietly spill other-pools
    assert_equal "$(records notice 'map(select(.reason == "not_spilled")) | length')" 2
}

@test "a capture of another thread, on another device or of a destroyed stream is no obstacle" {
    GPUSHIM_LIMIT=64M GPUSIM_DEVICES=2 quietly spill beside-a-capture
}

@test "one long FFT, which cannot be split, gets its work area from the spill" {
    export GPUSIM_MEMORY=64M GPUSIM_COMPUTE=off
    for form in "" one-step; do
        run -1 shimmed GPUSHIM_SPILL=0 fft plan C2C n=4194304 $form
        run -0 shimmed fft plan C2C n=4194304 $form
        assert_line --regexp "^gpushim: 32 MiB did not fit on device 0, and .* of it is in host memory"
    done
}

@test "spilled memory holds data, and whichever call frees it waits for the work that uses it" {
    for waits in on off; do
        GPUSIM_FREE_SYNC=$waits GPUSHIM_LIMIT=64M quietly spill every-free
    done
    assert_equal "$(grep -c '^alloc pinned' "$GPUSIM_TRACE") $(grep -c '^free pinned' "$GPUSIM_TRACE")" "8 8"
    GPUSHIM_LIMIT=64M quietly spill virtual-memory
}

@test "a stream-ordered free of spilled memory invalidates no other stream's capture" {
    GPUSHIM_LIMIT=64M quietly spill free-beside-a-capture
}

@test "an export of spilled memory is logged with that reason" {
    GPUSHIM_LIMIT=64M run -0 shimmed spill export
    assert_line --partial "the memory was spilled to the host"
    assert_equal "$(records failure 'map([.call, .args.spilled])')" '[["cuIpcGetMemHandle",null],["cuIpcGetMemHandle",true]]'
}

@test "nothing spills by default, when observing, during a capture, or on another route" {
    GPUSHIM_SPILL='' quietly memory start 0 take linear 1010M
    assert_output "take status=OUT_OF_MEMORY"
    GPUSHIM_SPILL=2G GPUSHIM_MODE=observe quietly memory start 0 take linear 1010M info
    assert_lines "take status=OUT_OF_MEMORY" "free_mib=1008 total_mib=1024 device_mib=1024"
    GPUSHIM_LIMIT=64M quietly spill during-a-capture
    assert_regex "$(records notice 'map(.message)')" "this thread is capturing a graph"
    GPUSHIM_LIMIT=64M quietly memory start 0 take array 128M
    assert_output "take status=OUT_OF_MEMORY"
}

@test "a host that gives no memory leaves the refusal as it was" {
    GPUSIM_HOST_MEMORY=16M GPUSHIM_LIMIT=64M quietly memory start 0 take linear 128M take virtual 128M
    assert_lines "take status=OUT_OF_MEMORY" "take status=OUT_OF_MEMORY"
    assert_equal "$(records summary '.[0].spilled // 0')" 0
}

# tries LIBRARY COUNT: the statuses of that many equal requests from inside that library.
tries() {
    local steps=()
    for _ in $(seq "$2"); do steps+=(take linear 128M); done
    GPUSHIM_LIMIT=64M GPUSHIM_VERBOSITY=quiet shimmed memory start 0 through "$(library_named "$1")" "${steps[@]}" |
        cut -d= -f2 | xargs
}

@test "only a caller's last try spills" {
    assert_equal "$(tries libanything.so 1)" "SUCCESS"
    assert_equal "$(tries libc10_cuda.so 4)" "OUT_OF_MEMORY SUCCESS OUT_OF_MEMORY SUCCESS"
    assert_equal "$(PYTORCH_NO_CUDA_MEMORY_CACHING=1 tries libc10_cuda.so 1)" "SUCCESS"
    assert_equal "$(tries cupy_backends/cuda/api/runtime.so 4)" "OUT_OF_MEMORY OUT_OF_MEMORY SUCCESS OUT_OF_MEMORY"
    assert_equal "$(tries libonnxruntime_providers_cuda.so 4)" "OUT_OF_MEMORY OUT_OF_MEMORY OUT_OF_MEMORY OUT_OF_MEMORY"
}

@test "NCCL's and MPI's own buffers never spill" {
    assert_equal "$(tries libnccl.so.2 2)" "OUT_OF_MEMORY OUT_OF_MEMORY"
    assert_equal "$(tries libmpi.so.40 2)" "OUT_OF_MEMORY OUT_OF_MEMORY"
    assert_equal "$(records notice 'map(select(.reason == "not_spilled")) | length')" 2
}

@test "small-card: tensors that do not fit finish with spill, and the result is right" {
    export GPUSIM_MEMORY=96M
    for job in large-fft large-convolution; do
        GPUSHIM_SPILL='' run -1 shimmed scenario $job
        run -0 shimmed scenario $job
        assert_line --partial "checked:"
    done
}

@test "a bound beyond the host's memory is refused" {
    GPUSHIM_SPILL=1000000G run -0 shimmed memory init
    assert_line --index 0 --regexp '^gpushim: bad spill "1000000G" .*: it is more than the .* of memory that this (host has|job.s cgroup allows)$'
    assert_line --index 1 "init status=INVALID_VALUE"
    run -125 "$BUILD/gpushim" run --spill 1000000G -- true
}

# in_cgroup USED CACHED COMMAND...: under a made-up cgroup of 128 MiB, of either version.
in_cgroup() {
    plain unshare --user --map-root-user --mount sh -c 'mount -t tmpfs none /sys/fs/cgroup &&
        cd /sys/fs/cgroup && mkdir memory &&
        echo 134217728 | tee memory/memory.limit_in_bytes >memory.max &&
        echo $1 | tee memory/memory.usage_in_bytes >memory.current &&
        printf "anon 0\nactive_file 0\ninactive_file $2\n" >memory.stat &&
        sed s/^/total_/ memory.stat >memory/memory.stat &&
        shift 2 && exec "$@"' sh "$(($1 * MIB))" "$(($2 * MIB))" "${@:3}"
}

@test "a bound beyond a cgroup's limit is refused, and nothing is spilled that would get the job killed" {
    need_namespaces
    unset GPUSHIM_SPILL
    run -125 in_cgroup 0 0 "$BUILD/gpushim" run --spill 129M -- true
    assert_output --partial "more than the 128 MiB of memory that this job's cgroup allows"
    local job=("$BUILD/gpushim" run --spill 128M --limit 32M -- memory start 0 take linear 64M)
    run -0 in_cgroup 100 0 "${job[@]}"
    assert_line "take status=OUT_OF_MEMORY"
    run -0 in_cgroup 100 50 "${job[@]}"
    assert_line "take status=SUCCESS"
}
