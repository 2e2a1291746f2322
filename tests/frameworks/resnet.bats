#!/usr/bin/env bats
# torchvision's ResNet-50 with DataLoader workers, on cards that are too small for it. The leanest
# engines come first, so that what it needs does not depend on the card.

load helpers

RESERVE_MIB=256

setup() {
    common_setup
    STAND_INS+=" $BLAS_STAND_INS"
    unset GPUSIM_TRACE
    export GPUSIM_COMPUTE=off
}

# spills_its_shortfall ALLOCATOR: three large steps, and small ones around them.
spills_its_shortfall() {
    export PYTORCH_CUDA_ALLOC_CONF=$1 GPUSIM_DNN_ORDER=leanest
    local steps=(4 4 64 64 64 4 4 4 4 4 4 4 4 4 4 4 4) needed card on_host
    GPUSIM_MEMORY=40G run -0 --separate-stderr python_plain resnet.py train 64 64 64
    needed=$(values_of needed)
    GPUSIM_MEMORY=$((needed * 10 / 12))M run -1 python_plain resnet.py train 64
    assert_output --partial "out of memory"
    for tenths in 12 15; do
        forget_log
        card=$((needed * 10 / tenths))
        GPUSIM_MEMORY=${card}M GPUSHIM_SPILL=3G run -0 --separate-stderr python_shimmed resnet.py train "${steps[@]}"
        on_host=$(($(records summary '.[0].spilled') / MIB))
        echo "# $1: needs $needed MiB, card $card, most on the host $on_host; $(values_of on_host)" >&3
        assert [ "$on_host" -le $(((needed - card) * 11 / 10 + RESERVE_MIB)) ]
        assert_regex "$(values_of on_host)" ',0$'
    done
}

@test "ResNet-50 trains at 1.2 and 1.5 times the card with the native allocator, and regains its speed" {
    spills_its_shortfall expandable_segments:False
}

@test "ResNet-50 trains at 1.2 and 1.5 times the card with expandable segments" {
    spills_its_shortfall expandable_segments:True
}

@test "ResNet-50 trains at 1.2 and 1.5 times the card with the async allocator" {
    spills_its_shortfall backend:cudaMallocAsync
}

@test "a batch-size finder finds the same size as without the shim" {
    export GPUSIM_MEMORY=3G
    for option in expandable_segments:{False,True} backend:cudaMallocAsync; do
        export PYTORCH_CUDA_ALLOC_CONF=$option
        run -0 --separate-stderr python_plain resnet.py find
        local without=$output
        assert_regex "$without" '^largest=[1-5][0-9]$'
        run -0 --separate-stderr python_shimmed resnet.py find
        assert_output "$without"
    done
}
