#!/usr/bin/env bats
# The parts of the convolution code that make no CUDA call.

load helpers

@test "overlap is never missed, and slices in place are allowed where they are safe" {
    "$BUILD/unit/conv" overlaps
}

@test "the step between slices is the least that keeps an alignment" {
    "$BUILD/unit/conv" steps
}

@test "odd layouts, types and sizes are obstacles to slicing" {
    "$BUILD/unit/conv" obstacles
}

@test "a substitute may lose no determinism or precision" {
    "$BUILD/unit/conv" fidelity
}

@test "a reordered list loses nothing, and has what fits first" {
    "$BUILD/unit/conv" ranking
}
