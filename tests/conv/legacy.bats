#!/usr/bin/env bats
# Convolutions on cuDNN's legacy API.
#
# The `conv` client runs one convolution, by default of 13 samples, and checks the result itself;
# clients/conv/main.c explains its options and its output. `executed batch` gives the batch of each
# call that reached the simulated cuDNN, so "4 4 4 1" is four slices.

load helpers

@test "random convolutions on cuDNN 7, 8 and 9 match the reference and stay deterministic" {
    random_run legacy 7 0 450
    random_run legacy 8 1000 450
    random_run legacy 9 2000 450
    assert [ "$(records rescue 'map(select(.slices)) | length')" -ge 500 ]
    assert [ "$(records rescue 'map(select(.new_algorithm and (.call | test("^cudnnConv")))) | length')" -ge 50 ]
    assert_spread '.call[16:]' '["BackwardData","BackwardFilter","BiasActivationForward","Forward"]'
    assert_spread .args.type '["double","float","half"]'
    assert_spread '.args.padding | length' '[1,2,3]'
    assert_spread .args.groups '[1,2,3]'
    assert_spread '.args.dilation | max' '[1,2]'
    assert_spread '.args.x_strides[1] == 1' '[false,true]'
}

@test "the size query, _v7, Find and FindEx tell one sliced size, and each pass runs in it" {
    for pass in forward fused data filter; do
        run_correctly conv legacy "pass=$pass" algorithm=1 alpha=0.5 beta=2
        local told
        told=$(printed told)
        assert [ "$told" -le 32768 ]
        assert_equal "$(executed batch)" "4 4 4 1"
        for by in v7 find findex; do
            run_correctly conv legacy "pass=$pass" "by=$by" ask=1
            assert_line "algorithm 1"
            assert_line "told $told"
        done
        run -1 plain conv legacy "pass=$pass" algorithm=1 "given=$told"
    done
}

@test "a sliced call is announced and logged with its shapes" {
    run_correctly conv legacy pass=filter beta=0.5
    assert_line "gpushim: convolution backward_filter x=13x4x12x12 w=4x4x3x3 algorithm=1 needs 90 KiB of workspace; running 4 slices of 4 (conv_workspace)"
    assert_equal "$(executed beta)" "0.5 1 1 1"
    assert_equal "$(records rescue 'map([.call, .action, .args.x, .workspace, .new_workspace, .slices, .slice_batch])')" \
        '[["cudnnConvolutionBackwardFilter","conv_slice",[13,4,12,12],92176,29968,4,4]]'
}

@test "Find lists an algorithm that the card has room for only in slices, but auto leaves it alone" {
    local find=(conv legacy x=512x16x64x64 by=find check=0)
    export GPUSIM_MEMORY=700M GPUSIM_COMPUTE=off GPUSHIM_CONV_WORKSPACE=
    run -0 plain "${find[@]}"
    refute_line "algorithm 1"
    local without=$output
    run -0 shimmed "${find[@]}"
    assert_output "$without"
    for ask in 1 8; do
        GPUSHIM_CONV_WORKSPACE=44M run -0 shimmed "${find[@]}" "ask=$ask"
        assert_line "algorithm 1"
    done
}

@test "a convolution within the threshold is the library's own" {
    unset GPUSHIM_CONV_WORKSPACE
    for by in v7 find findex; do
        run -0 plain conv legacy "by=$by"
        local without=$output
        run_correctly conv legacy "by=$by"
        assert_output "$without"
        assert_equal "$(attempts)" 1
        assert_no_log
    done
}

@test "observe mode and an unlimited threshold change nothing" {
    for setting in GPUSHIM_MODE=observe GPUSHIM_CONV_WORKSPACE=unlimited; do
        run_correctly "$setting" conv legacy
        assert_line "told 90448"
        run_failing "$setting" conv legacy algorithm=1 given=32K
        assert_equal "$(records failure 'map(.args.workspace)')" "[32768]"
    done
}

@test "a short workspace is sliced to fit, whatever status the library would give it" {
    unset GPUSHIM_CONV_WORKSPACE
    for major in 7 8 9; do
        for refusal in bad-param not-supported alloc-failed; do
            export CUDNN_MAJOR=$major GPUSIM_DNN_SHORT_WORKSPACE=$refusal
            run -1 plain conv-dlopen legacy algorithm=1 given=20K
            run_correctly conv-dlopen legacy algorithm=1 given=20K
            assert_equal "$(executed batch)" "2 2 2 2 2 2 1"
            assert_equal "$(records failure length)" 0
        done
    done
}

@test "a short call that could not be repeated never reaches the library whole" {
    unset GPUSHIM_CONV_WORKSPACE
    for options in beta=1 "beta=1 type=double" "pass=fused in_place=1"; do
        # shellcheck disable=SC2086 # several options
        run_correctly conv legacy algorithm=1 given=40K $options
        assert_equal "$(attempts)" "$(executed batch | wc -w)"
    done
}

@test "slices of tensor-core data keep 16-byte addresses" {
    run_correctly conv legacy algorithm=1 type=half layout=nhwc math=tensor x=37x3x7x7 given=10K
    assert_equal "$(executed batch)" "8 8 8 8 5"
}

@test "a short call that cannot be sliced gets another algorithm" {
    run -1 plain conv legacy x=1x4x12x12 algorithm=1 given=2K
    run_correctly conv legacy x=1x4x12x12 algorithm=1 given=2K
    assert_equal "$(executed algo)" 0
    assert_equal "$(records rescue 'map([.action, .args.algorithm, .new_algorithm])')" '[["conv_algorithm",1,0]]'

    run_correctly conv legacy layout=chwn algorithm=1 given=2K
    assert_equal "$(executed algo) $(executed batch)" "0 13"
}

@test "a substitute is as deterministic and as precise as the original" {
    # Only algorithm 0, which is not deterministic, needs no workspace.
    for pass in data filter; do
        run_failing conv legacy "pass=$pass" x=1x4x12x12 algorithm=1 given=0
        assert_notice "not_sliced: it has a batch of one"
    done
    run_correctly conv legacy pass=filter x=1x4x12x12 algorithm=3 given=0
    assert_equal "$(executed algo)" 0

    # Only the tiled FFT fits these, which will do for floats and not for 16-bit data.
    local tall=(conv legacy pass=data x=1x1x1024x8 taps=5 algorithm=1 given=24K)
    run_correctly "${tall[@]}"
    assert_equal "$(executed algo)" 3
    run_failing "${tall[@]}" type=half
    run -0 plain "${tall[@]}" type=half algorithm=3
}

@test "a fused call with no activation keeps its algorithm" {
    run_failing conv legacy pass=fused activation=identity x=1x4x12x12 algorithm=1 given=2K
    assert_equal "$(attempts)" 1
}

@test "a 16-bit filter gradient is never summed over slices" {
    for type in half bfloat16; do
        run_correctly conv legacy pass=filter "type=$type" algorithm=1
        assert_equal "$(executed batch)" 13
        assert_notice "not_sliced: summing a 16-bit filter gradient"
    done
}

@test "a float filter gradient that its math type converts is not summed over slices, whichever call tells its size" {
    for way in algorithm=1 "by=v7 keeps_math=1"; do
        # shellcheck disable=SC2086 # several options
        run_correctly conv legacy pass=filter math=converting $way
        assert_equal "$(executed batch)" 13
    done
    run_correctly conv legacy pass=filter math=converting algorithm=1
    assert_notice "not_sliced: summing a 16-bit filter gradient"
    run_correctly conv legacy pass=filter math=converting algorithm=1 type=double
    assert_actions conv_slice
    run_correctly conv legacy pass=data math=converting algorithm=1
    assert_actions conv_slice
}

@test "an output that would overwrite a later slice's input is refused" {
    run_correctly conv legacy in_place=1 algorithm=1
    assert_equal "$(executed batch)" "4 4 4 1"
    run_failing conv legacy in_place=1 filters=8 algorithm=1
    assert_equal "$(executed batch)" ""
    assert_notice "its output overlaps an input"
}

@test "where slicing cannot fit, an algorithm that fits is listed first, even if one is asked for" {
    export GPUSHIM_CONV_WORKSPACE=2K
    run -0 plain conv legacy x=1x4x12x12
    assert_line "listed 1 7 2 0 6 5 4"
    for by in v7 find; do
        run_correctly conv legacy x=1x4x12x12 "by=$by"
        assert_line "listed 0 6 1 7 2 5 4"
        assert_actions conv_algorithm
        run_correctly conv legacy x=1x4x12x12 "by=$by" ask=1
        assert_line "listed 0"
    done
}

@test "reordering that leaves the first choice in place is no rescue" {
    GPUSHIM_CONV_WORKSPACE=8K run_correctly conv legacy x=1x4x12x12
    assert_line "listed 1 0 6 7 2 5 4"
    assert_no_log
}

@test "entries that cannot run keep their places, and the first that can is the first choice" {
    export GPUSIM_DNN_UNUSABLE=first
    run -0 plain conv usable x=1x4x12x12
    assert_line "listed (3) 1 7 2 0 6 5 4"
    GPUSHIM_CONV_WORKSPACE='' run -0 shimmed conv usable x=1x4x12x12
    assert_line "listed (3) 1 7 2 0 6 5 4"
    assert_no_log

    export GPUSHIM_CONV_WORKSPACE=2K
    run -0 shimmed conv usable x=1x4x12x12
    assert_line "listed (3) 0 6 1 7 2 5 4"
    assert_equal "$(records rescue 'map([.args.algorithm, .new_algorithm])')" '[[1,0]]'
    # Only algorithms that are not deterministic fit this one.
    run -0 shimmed conv usable x=1x4x12x12 pass=filter
    assert_line --regexp '^listed( \([0-9]\))+ 1 '
}

@test "a deterministic first choice gives way to one that is not only if it could not run" {
    local gradient=(conv legacy pass=filter x=1x16x1024x1024 taps=5 check=0)
    export GPUSIM_COMPUTE=off GPUSHIM_CONV_WORKSPACE=16M
    run -0 shimmed "${gradient[@]}"
    assert_line --regexp '^listed 1 3\* 0\* '

    export GPUSIM_MEMORY=200M
    run -0 shimmed "${gradient[@]}"
    assert_line --regexp '^listed 3\* 0\* 1 '
    assert_line --partial "choosing algorithm 3, which is less deterministic or precise"
    assert_equal "$(records rescue 'map(.less_exact)')" '[true]'
    run_failing "${gradient[@]}" ask=1
    assert_line "listed 1"
}

@test "auto displaces an algorithm only if its workspace cannot be had" {
    local wide=(conv legacy x=1x16x1024x1024 check=0)
    export GPUSIM_COMPUTE=off GPUSHIM_CONV_WORKSPACE=
    GPUSIM_MEMORY=380M run -0 shimmed "${wide[@]}"
    assert_line "algorithm 1"
    GPUSIM_MEMORY=360M run -1 plain "${wide[@]}"
    GPUSIM_MEMORY=360M run -0 shimmed "${wide[@]}"
    assert_line "algorithm 0"
}

@test "cuDNN 7's Get*Algorithm gives one that fits, and never a less deterministic one" {
    export CUDNN_MAJOR=7 GPUSHIM_CONV_WORKSPACE=2K
    run_correctly conv-dlopen legacy by=preference x=1x4x12x12
    assert_line "algorithm 0"
    assert_actions conv_algorithm
    run_correctly conv-dlopen legacy by=preference x=1x4x12x12 pass=data within=1M
    assert_line "algorithm 4"
    run_correctly conv-dlopen legacy by=preference x=1x4x12x12 pass=filter
    assert_line "algorithm 1"
    assert_notice "not_sliced: it has a batch of one"

    GPUSHIM_CONV_WORKSPACE=32K run_correctly conv-dlopen legacy by=preference
    assert_line "algorithm 1"
    assert_actions conv_slice
}

@test "a call that is refused for memory is tried again in smaller slices" {
    export GPUSIM_MEMORY=128M GPUSIM_DNN_CALL_MEMORY=16M GPUSHIM_CONV_WORKSPACE=
    for major in 7 8 9; do
        for pass in forward fused data filter; do
            export CUDNN_MAJOR=$major
            run -1 plain conv-dlopen legacy "pass=$pass"
            run_correctly conv-dlopen legacy "pass=$pass"
            assert_equal "$(executed batch)" "4 4 4 1"
            assert_equal "$(records rescue 'map([.retried, (.nested | map(.args.bytes / 1048576))])')" '[[true,[208,112]]]'
        done
    done
}

@test "a call that is refused for memory is not tried again if beta is not 0, or its output is an input" {
    export GPUSIM_MEMORY=128M GPUSIM_DNN_CALL_MEMORY=16M GPUSHIM_CONV_WORKSPACE=
    for options in beta=1 "beta=1 type=double" in_place=1 "pass=fused in_place=1"; do
        # shellcheck disable=SC2086 # several options
        run_failing conv legacy $options
        assert_equal "$(attempts)" 1
        assert_notice not_repeated
        assert_equal "$(records failure 'map([.status, .nested[0].refused_by])')" '[[4004,"device"]]'
    done
}

@test "when even one sample is refused, the caller gets the library's status" {
    GPUSIM_MEMORY=128M GPUSIM_DNN_CALL_MEMORY=100M CUDNN_MAJOR=8 run_failing conv-dlopen legacy
    assert_line "conv-dlopen: the convolution failed with status 2"
    assert_equal "$(records failure 'map([.status_name, .args.x])')" '[["CUDNN_STATUS_ALLOC_FAILED",[13,4,12,12]]]'
    assert_actions ""
}
