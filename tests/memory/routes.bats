#!/usr/bin/env bats
# The limit on every route and device, and NVML's figures. A route is one way to allocate, such as
# cuMemAlloc, a pool, an array or a graph.
#
# The limit is 256 MiB, on a card of 1 GiB whose context takes 16 MiB. Where a test only names cases
# of the `charges` client, their assertions are in clients/charges/.

load ../common/helpers

setup() {
    common_setup
    export GPUSHIM_LIMIT=256M GPUSHIM_RESERVE=0 GPUSHIM_VERBOSITY=quiet
}

# The card as another process sees it, with no shim.
LOOK_AT_CARD="env -u LD_PRELOAD memory nvml 0"

charges() {
    for case; do
        run -0 shimmed charges "$case"
    done
}

@test "each route is refused at the limit with OUT_OF_MEMORY, and fully refunded, through every entry point" {
    export GPUSIM_MANAGED=resident GPUSIM_STATE=$BATS_TEST_TMPDIR/card
    local route routes steps=() wanted=()
    routes=$(plain memory routes)
    for route in $routes; do
        steps+=(fill "$route" 32M usage shell "$LOOK_AT_CARD" give-all usage)
        wanted+=("granted=8 status=OUT_OF_MEMORY" "used_mib=256 group_mib=256")
        wanted+=("nvml free_mib=752 used_mib=272 total_mib=1024" "used_mib=0 group_mib=0")
        run -0 plain memory start 0 fill "$route" 32M
        assert_output "granted=31 status=OUT_OF_MEMORY"
    done
    check() {
        run -0 shimmed "memory$1" start 0 "${steps[@]}"
        assert_lines "${wanted[@]}"
        assert_equal "$(records failure 'map(select(.api == "driver")) | [(map(.count // 1) | add), (map([.refused_by, .args.bytes]) | unique)]')" \
            "[$(wc -w <<<"$routes"),[[\"limit\",$((32 * MIB))]]]"
    }
    each_entry_point check
}

@test "the routes share one limit" {
    run -0 shimmed memory start 0 take linear 32M take pitched 32M take managed 32M take async 32M \
        take pool 32M take virtual 32M take array 32M take graph 32M take linear 1 give-all usage
    assert_equal "${lines[*]: -3}" "take status=SUCCESS take status=OUT_OF_MEMORY used_mib=0 group_mib=0"
}

@test "threads never pass the limit together, on any route" {
    for route in pitched managed async async-per-thread pool virtual array graph; do
        GPUSHIM_LOG=off run -0 shimmed memory start 0 race "$route" 96M take linear 256M
        assert_line --index 0 --regexp '^most_held_at_once=[12]$'
        assert_line --index 1 "take status=SUCCESS"
    done
}

@test "with no limit each route is counted, and only the card refuses" {
    for route in $(plain memory routes); do
        GPUSIM_MANAGED=resident GPUSHIM_LIMIT='' run -0 shimmed memory start 0 fill "$route" 32M usage give-all usage
        assert_lines "granted=31 status=OUT_OF_MEMORY" "used_mib=992 group_mib=992" "used_mib=0 group_mib=0"
    done
    assert_equal "$(records failure 'map(.refused_by) | unique')" '["device"]'
}

@test "what a pool has cached is charged, can be reused, and gives way to other requests" {
    for yield in off on; do
        GPUSIM_POOL_YIELD=$yield charges cache-is-charged-and-reused cache-yields-to-other-routes \
            free-pending-on-another-stream
    done
}

@test "the pitched allocation and the queries of 32 bits keep the limit too" {
    charges variants-of-32-bits
}

@test "a pool's last step may pass the limit, but nothing beyond the limit is handed out" {
    charges last-step-is-not-handed-out
}

@test "neither making room nor asking for the free memory invalidates a capture" {
    charges room-during-a-capture sizes-during-a-capture
}

@test "making room waits only for the streams that have freed" {
    TIME_LIMIT=30 charges other-work-is-not-awaited
}

@test "memory whose free is still pending does not escape" {
    GPUSIM_MEMORY=400M charges pending-free-stays-charged
}

@test "threads whose requests just fit together are never refused" {
    charges threads-that-just-fit
}

@test "a destroyed pool is charged until its last allocation is freed" {
    charges destroyed-pool
}

@test "virtual memory is refunded only when it is both released and unmapped" {
    charges released-and-unmapped one-unmap-for-several
}

@test "memory is charged where it lies, and not at all on the host" {
    GPUSIM_DEVICES=2 charges host-is-not-charged owner-is-charged
    assert_equal "$(records failure 'map([.call, .device, .memory.used])')" "[[\"cuMemCreate\",1,$((256 * MIB))]]"
}

@test "a reset refunds arrays and managed memory, and leaves pools and virtual memory" {
    charges reset-frees-only-its-own
}

@test "mipmap levels and tiny arrays are charged, and an array with deferred backing is not" {
    charges array-shapes
}

@test "a graph is charged for its peak at launch, and refused before it runs" {
    charges graph-is-charged-for-its-peak
}

@test "an updated graph is held to its new needs, by either variant of the call" {
    charges updated-graph
}

@test "a managed pool is charged wherever it prefers to be, however the program came by it" {
    for managed in paged resident; do
        GPUSIM_DRIVER_VERSION=13000 GPUSIM_MANAGED=$managed charges managed-pools
    done
}

@test "a managed pool that names no device is charged to the device of each request" {
    GPUSIM_DRIVER_VERSION=13000 GPUSIM_DEVICES=2 charges managed-pool-of-no-device
}

@test "where the driver will not say what a pool holds, its allocations are counted" {
    GPUSIM_DRIVER_VERSION=11020 GPUSIM_DEVICES=2 GPUSIM_MEMORY=400M charges unreadable-pool
}

@test "only the last detach refunds a context" {
    charges last-detach
}

@test "a green context's memory is refunded when the primary context ends, and no sooner" {
    GPUSIM_DEVICES=2 charges green-context-ends green-context-is-reset
}

@test "a destroyed green context leaves no capture open, and its spilled memory can be freed" {
    GPUSHIM_SPILL=300M charges green-context-spills
}

@test "a green context's stream is charged to its own device, until its frees have run" {
    for version in 12080 13000; do
        GPUSIM_DRIVER_VERSION=$version GPUSIM_DEVICES=2 charges free-pending-on-a-green-stream
    done
}

@test "a limit is a size, a percentage or one for each ordinal, under any CUDA_VISIBLE_DEVICES" {
    export GPUSIM_DEVICES=3 GPUSIM_MEMORY=1G,2G,4G
    # totals LIMIT VISIBLE: how many 64 MiB blocks each of the first two ordinals gets.
    totals() {
        CUDA_VISIBLE_DEVICES=$2 GPUSHIM_LIMIT=$1 shimmed memory start 0 fill linear 64M start 1 fill virtual 64M |
            sed -n 's/^granted=\([0-9]*\) .*/\1/p' | xargs
    }
    assert_equal "$(totals 512M 0,1,2)" "8 8"
    assert_equal "$(totals 25% 0,1,2)" "4 8"
    assert_equal "$(totals 25% 2,0)" "16 4"
    assert_equal "$(totals 0=128M,1=50% GPU-a1d60b40,GPU-a0d50a3f)" "2 8"
    assert_equal "$(totals 1=128M 1,2)" "31 2"
}

@test "NVML tells the budget and the room in both forms, and hides no reserve" {
    export GPUSHIM_RESERVE=auto GPUSIM_NVML_RESERVED=64M
    for client in memory memory-dlopen; do
        run -0 shimmed $client nvml 0 start 0 take async 96M nvml 0
        assert_lines "nvml free_mib=256 used_mib=0 total_mib=256" "take status=SUCCESS" \
            "nvml free_mib=160 used_mib=96 total_mib=256"
        for setting in GPUSHIM_LIMIT= GPUSHIM_MODE=observe; do
            run -0 shimmed $setting $client start 0 nvml 0
            assert_output "nvml free_mib=1008 used_mib=80 total_mib=1088"
        done
    done
}

@test "NVML's cards are matched to ordinals by UUID, and asking it starts no CUDA" {
    allow_leaks
    export GPUSIM_DEVICES=2 GPUSHIM_LIMIT=0=128M CUDA_VISIBLE_DEVICES=1
    GPUSIM_NVML_ORDER=reversed run -0 shimmed memory start 0 take linear 32M nvml 0 nvml 1
    assert_lines "take status=SUCCESS" "nvml free_mib=96 used_mib=32 total_mib=128" \
        "nvml free_mib=1024 used_mib=0 total_mib=1024"

    for visible in 1 GPU-a1d6; do
        CUDA_VISIBLE_DEVICES=$visible run -0 shimmed memory nvml 0 nvml 1 fork init
        assert_lines "nvml free_mib=1024 used_mib=0 total_mib=1024" \
            "nvml free_mib=128 used_mib=0 total_mib=128" "init status=SUCCESS" "init status=SUCCESS"
    done
}

@test "the limit needs no NVML" {
    mkdir "$BATS_TEST_TMPDIR/driver"
    cp "$SIM/libcuda.so.1" "$BATS_TEST_TMPDIR/driver"
    run -0 shimmed LD_LIBRARY_PATH="$BATS_TEST_TMPDIR/driver" GPUSHIM_GROUP=g memory-dlopen start 0 fill linear 64M
    assert_output "granted=4 status=OUT_OF_MEMORY"
}

@test "gpushim.h is null without the shim, and says when it has nothing to tell" {
    run -0 plain memory start 0 usage
    assert_output "gpushim_get_usage is null"
    run -0 shimmed memory usage fork init
    assert_lines "usage status=INACTIVE" "init status=SUCCESS" "init status=SUCCESS"
    GPUSHIM_MODE=off run -0 shimmed memory start 0 usage
    assert_output "usage status=INACTIVE"
}

@test "under WSL2 a full card gets one warning, unless a limit keeps the job from it" {
    export WSL_DISTRO_NAME=Ubuntu GPUSHIM_VERBOSITY=normal GPUSHIM_LIMIT=
    run -0 shimmed memory start 0 take linear 512M
    assert_output "take status=SUCCESS"
    run -0 shimmed memory start 0 repeat 1008 linear 1M
    assert_output --regexp '^gpushim: the 1 GiB card is full\. Under WSL2 .* GPUSHIM_LIMIT=90% [a-z ]*$'
    assert_equal "$(records notice 'map(.reason)')" '["wsl"]'
    GPUSHIM_LIMIT=99% run -0 shimmed memory start 0 repeat 1008 linear 1M
    assert_output ""
    WSL_DISTRO_NAME='' run -0 shimmed env -u WSL_DISTRO_NAME memory start 0 repeat 1008 linear 1M
    [[ $(uname -r) == *[Mm]icrosoft* ]] || assert_output ""
}

@test "a graph's need includes its children's, and one that cannot be read is asked about" {
    "$BUILD/unit/graphs"
}
