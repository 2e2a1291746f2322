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
    assert_equal "$(records summary '.[0].spilled')" $((128 * MIB))
    assert_equal "$(jq -c '.processes | map([.used, .spilled])' "$HOME/status")" "[[$((64 * MIB)),$((128 * MIB))]]"
}

@test "new allocations return to the device when it has room" {
    GPUSHIM_LIMIT=64M quietly memory start 0 take linear 32M take linear 64M take linear 32M
    assert_equal "$(awk '$1 == "alloc" { print $2 }' "$GPUSIM_TRACE" | xargs)" "linear pinned linear"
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
    GPUSHIM_LIMIT=64M quietly memory start 0 take async 128M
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
