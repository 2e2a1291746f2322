#!/usr/bin/env bats
# Real PyTorch runs ResNet-50, VGG-16, a 3-D U-Net and a diffusion VAE on NVIDIA's real planner,
# with and without gpushim. networks_compare.py has the jobs, and checks that they really ran.

load helpers

compare() {
    TIME_LIMIT=900 plain "$FRAMEWORKS/bin/python" -B "$SCRIPTS/networks_compare.py" "$@" \
        --build "$BUILD" --shim "$SHIM"
}

# left_alone OPTION...: the same plans, execs and memory figures on both sides, and no output.
left_alone() {
    run compare healthy "$@"
    assert_success
    assert_line "jobs=31 changed=0 execs_changed=0"
}

# never_dies_of_the_shim OPTION...: this also prints the sweep's counts among the results.
never_dies_of_the_shim() {
    run compare sweep "$@"
    assert_success
    assert_line --regexp '^runs=[0-9]+ .* die_only_with_shim=0 .* fit_but_changed=0 '
    echo "# ${lines[-1]}" >&3
}

@test "no network that fits is changed, and nothing is printed" {
    left_alone --exit-handlers
}

@test "no network that fits is changed in benchmark mode" {
    left_alone --benchmark
}

@test "no network that fits is changed when PyTorch's cache fills the card" {
    left_alone --full-cache
}

@test "no network that fits is changed beside a neighbour that holds the rest of the card" {
    left_alone --neighbour
}

@test "the comparison sees the slices that a set size asks for" {
    GPUSHIM_CONV_WORKSPACE=256M run -1 compare healthy --only vgg16,128
    assert_line "jobs=2 changed=2 execs_changed=2"
    assert_line --regexp '^ +execs: 76 became [0-9]{3,}; '
    assert_line --regexp '^ +stderr: 0 became .*gpushim'
}

@test "around each network's point of failure, no job dies only under gpushim" {
    never_dies_of_the_shim --step 500
}

@test "no job dies only under gpushim with expandable segments" {
    never_dies_of_the_shim --step 1000 --allocator expandable
}

@test "no job dies only under gpushim in benchmark mode" {
    never_dies_of_the_shim --step 2000 --benchmark
}

@test "the sweep sees a job that dies only under gpushim" {
    GPUSHIM_LIMIT=1G run -1 compare sweep --step 3000 --only vae,1,1024
    assert_line --partial "4000 MiB, vae,1,1024,half,infer: die_only_with_shim"
}
