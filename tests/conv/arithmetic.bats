#!/usr/bin/env bats
# The parts of the convolution code that make no CUDA call.

load ../common/helpers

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
    "$BUILD/unit/conv" exactness
}

@test "a reordered list loses nothing, and has what fits first" {
    "$BUILD/unit/conv" ranking
}

@test "a change of engine is known for whichever entry a caller takes, and tensor cores are kept" {
    run -0 "$BUILD/unit/conv" overtaking
}

@test "a graph that is given a second operation is no longer one convolution" {
    "$BUILD/unit/conv_descriptors" added-operation
}

@test "asking a kernel cache about a configuration leaves its promise standing" {
    "$BUILD/unit/conv_descriptors" cache-query
}

@test "slices keep their kernels for a CUDA graph as the plan was told to" {
    "$BUILD/unit/conv_descriptors" retention
}

@test "a vectorised or reordered tensor, a share of the card and a newer attribute are not rebuilt" {
    "$BUILD/unit/conv_attributes"
}
