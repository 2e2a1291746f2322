#!/usr/bin/env bats
# Convolutions on cuDNN's backend API.
#
# The `conv` client runs one convolution, by default of 13 samples, and checks the result itself;
# clients/conv/main.c explains its options and its output. `executed batch` gives the batch of each
# call that reached the simulated cuDNN, so "4 4 4 1" is four slices.

load helpers

@test "random convolutions on cuDNN 8 and 9 match the reference and stay deterministic" {
    random_run backend 8 3000 600
    random_run backend 9 4000 600
    random_run backend 9 5000 600
    assert [ "$(records rescue 'map(select(.slices)) | length')" -ge 500 ]
    assert_spread .args.pass '["backward_data","backward_filter","forward"]'
    assert_spread .args.type '["bfloat16","double","float","half"]'
    assert_spread '.args.padding | length' '[1,2,3]'
    assert_spread .args.groups '[1,2,3]'
    assert_spread '.args.dilation | max' '[1,2]'
    assert_spread '.args.x_strides[1] == 1' '[false,true]'
    assert_equal "$(records failure length)" 0
}

@test "each pass runs on a card that lacks its whole workspace, on the caller's own engine" {
    export GPUSIM_MEMORY=54M GPUSHIM_CONV_WORKSPACE=512K
    for major in 8 9; do
        for pass in forward:38 data:58 filter:30; do
            local job=("CUDNN_MAJOR=$major" conv-dlopen backend "pass=${pass%:*}" x=301x1x32x32 taps=1)
            run -1 plain "${job[@]}"
            assert_line --partial "cuMemAlloc failed"
            run_correctly "${job[@]}"
            assert_equal "$(executed engine | tr ' ' '\n' | uniq -c | xargs)" "8 ${pass#*:}"
        done
    done
}

@test "a sliced plan is announced and logged with its shapes" {
    run_correctly conv backend pass=filter alpha=2 beta=0.5
    assert_line "gpushim: convolution backward_filter x=13x4x12x12 w=4x4x3x3 engine=30 needs 90.6 KiB of workspace; running 4 slices of 4 (conv_workspace)"
    assert_equal "$(executed alpha), $(executed beta)" "2 2 2 2, 0.5 1 1 1"
    assert_equal "$(records rescue 'map([.call, .action, .args.engine, .workspace, .new_workspace, .slices])')" \
        "[[\"cudnnBackendFinalize\",\"conv_slice\",30,92752,$(printed told),4]]"
}

@test "the told size covers the later slices of a filter gradient, which need more" {
    run_correctly conv backend pass=filter
    assert_equal "$(executed workspace)" "29968 30544 30544 9808"
    assert_line "told 32768"
    # Here the first slice of four would fit, and the later ones would not.
    GPUSHIM_CONV_WORKSPACE=30000B run_correctly conv backend pass=filter
    assert_equal "$(executed batch)" "3 3 3 3 1"
}

@test "a plan within the threshold is the library's own" {
    unset GPUSHIM_CONV_WORKSPACE
    run -0 plain conv backend
    local without=$output
    for setting in GPUSHIM_CONV_WORKSPACE= GPUSHIM_CONV_WORKSPACE=unlimited "GPUSHIM_CONV_WORKSPACE=1K GPUSHIM_MODE=observe"; do
        # shellcheck disable=SC2086 # several settings
        run_correctly $setting conv backend
        assert_output "$without"
        assert_equal "$(attempts)" 1
        assert_no_log
    done
}

@test "slices keep the declared alignment, or 16 bytes where only that lets them fit" {
    GPUSHIM_CONV_WORKSPACE=12K run_correctly conv backend x=37x1x7x7 alignment=64
    assert_equal "$(executed batch)" "16 16 5"
    GPUSHIM_CONV_WORKSPACE=3K run_correctly conv backend x=37x1x7x7 alignment=64 engine=38
    assert_equal "$(executed x_offset | cut -d ' ' -f 2)" 784
    GPUSHIM_CONV_WORKSPACE=1K run_correctly conv backend x=37x3x7x7 type=half layout=nhwc engine=38
    assert_equal "$(executed batch)" "8 8 8 8 5"
}

@test "a sliced plan can be captured in a CUDA graph" {
    run_correctly conv backend capture=1
    assert_equal "$(executed batch)" "4 4 4 1"
}

@test "fused, dynamic and unfamiliar graphs pass through untouched" {
    for oddity in relu=1 "relu=1 singly=1" dynamic=1 "alignment=12 engine=38 check=0 x=13x3x12x12"; do
        # shellcheck disable=SC2086 # several options
        run plain conv backend $oddity
        local without=$output
        forget_log
        # shellcheck disable=SC2086
        GPUSHIM_VERBOSITY=quiet run "-$status" shimmed conv backend $oddity
        assert_output "$without"
        assert [ "$(printed told)" -gt 32768 ]
        assert_notice "not_sliced: its graph is fused, dynamic or unfamiliar"
    done
}

@test "what cannot be sliced keeps its whole size, and a notice says why" {
    run_correctly conv backend engine=30 pass=filter type=bfloat16
    assert_equal "$(executed batch)" 13
    assert_notice "summing a 16-bit filter gradient"
    run_correctly conv backend engine=38 layout=chwn
    assert_notice "its batch is not the outermost dimension"
    GPUSIM_DNN_LEAST_BATCH=13 run_correctly conv backend engine=38
    assert_line "told 90448"
    assert_notice "no aligned slices"
}

@test "whichever step of a rebuild fails, the caller gets a plan that is right, and nothing leaks" {
    run -0 --separate-stderr shimmed conv plan-faults pass=filter engine=30 count=250
    assert [ "$(grep -c '^workspace=92176$' <<<"$output")" -gt 200 ]
    assert_equal "$(sort -u <<<"$output" | xargs)" "workspace=32768 workspace=92176"
    assert_equal "${lines[-1]}" workspace=32768
    assert_equal "$(grep -c '^cudnnBackendCreate.*status=0' "$GPUSIM_TRACE")" "$(grep -c '^cudnnBackendDestroy' "$GPUSIM_TRACE")"
    assert_equal "$(records failure length)" 0
}

@test "a plan is sliced where the library will not give out its knobs" {
    GPUSIM_DNN_KNOBS=unreadable run_correctly conv backend
    assert_equal "$(executed batch)" "4 4 4 1"
}

@test "where slicing cannot fit, a configuration that fits is listed first, even if one is asked for" {
    export GPUSHIM_CONV_WORKSPACE=2K
    run -0 plain conv backend pass=data x=1x4x12x12
    assert_line "listed 58 8 46 25* 2 4"
    for major in 8 9; do
        # Engine 46 rounds its inputs, and 25 is not deterministic.
        run_correctly "CUDNN_MAJOR=$major" conv-dlopen backend pass=data x=1x4x12x12
        assert_line "listed 2 46 25* 58 8 4"
        assert_equal "$(records rescue 'map([.action, .args.engine, .new_engine, .less_exact])')" '[["conv_algorithm",58,2,null]]'
        run_correctly "CUDNN_MAJOR=$major" conv-dlopen backend pass=data x=1x4x12x12 ask=1
        assert_line "listed 2"
    done
}

@test "if all that fits is less exact, an engine comes from the fallback list" {
    export GPUSHIM_CONV_WORKSPACE=2K
    run -0 plain conv backend pass=filter x=1x4x12x12
    assert_line "listed 50 30 6 20* 4"
    run_correctly conv backend pass=filter x=1x4x12x12
    assert_line --regexp '^listed 0 20\* 50 30 6'
    run_correctly conv backend pass=filter x=1x4x12x12 ask=1
    assert_line "listed 0"
}

@test "reordering that leaves the first choice in place is no rescue" {
    GPUSHIM_CONV_WORKSPACE=8K run_correctly conv backend x=1x4x12x12
    assert_line "listed 38 46 28 13 2 4"
    assert_no_log
}

@test "whichever step of a reordering fails, the caller gets every configuration" {
    GPUSIM_TRACE='' GPUSHIM_CONV_WORKSPACE=1K run -0 --separate-stderr shimmed conv list-faults pass=filter x=1x4x12x12 count=500
    assert_equal "${#lines[@]}" 500
    assert_line --index 0 "0 20 50 30 6 4"
    assert_line "50 30 6 20 4"
    for engine in 50 30 6 20 4; do
        assert_equal "$(grep -cw "$engine" <<<"$output")" 500
    done
    refute_line --regexp '^20 '
}

@test "descriptors may be destroyed early, read back, and initialized for another use" {
    for major in 8 9; do
        CUDNN_MAJOR=$major run -0 --separate-stderr shimmed conv-dlopen lifetimes
        assert_lines "right with workspace=32768" "right with workspace=32768" "right with workspace=0"
    done
}

@test "threads plan at once, and share a sliced plan" {
    GPUSIM_TRACE='' run_correctly conv threads count=40 pass=filter
    assert_actions conv_slice
}

@test "a bad execute gets the library's kind of status, and a sliced plan is never run or exported whole" {
    run -0 plain conv misuse
    local bad=("${lines[@]:0:5}")
    assert_line "huge pack: SUCCESS"
    assert_line "json: SUCCESS"

    forget_log
    run -0 --separate-stderr shimmed conv misuse
    assert_lines "${bad[@]}" "huge pack: NOT_SUPPORTED" "json: NOT_SUPPORTED" "populate: NOT_SUPPORTED"
    assert_equal "$(executed batch)" ""
    assert_equal "$(records notice 'map([.reason, .call[12:]])')" \
        '[["sliced_plan","Execute"],["sliced_plan","GetAttribute"],["sliced_plan","PopulateCudaGraph"]]'

    run_failing conv backend in_place=1 filters=8
    assert_notice "its output overlaps an input"
}

@test "no plan needs more than its configuration has told" {
    run -0 shimmed conv promise
    assert_line "told 32768"
    assert_line "plan needs 32768"
    run_failing conv promise least=13
    assert_line "conv: cudnnBackendFinalize failed with status 3000"
    assert_notice "could not be built again"
}

@test "a plan whose configuration has told a sliced size is still sliced after one failed step" {
    GPUSIM_TRACE='' run -0 --separate-stderr shimmed conv plan-faults pass=filter engine=30 count=250 promised=1
    assert_equal "$(sort -u <<<"$output" | xargs)" workspace=32768
}

@test "a configuration that is read back from a plan tells no less than that plan needs" {
    run -0 shimmed conv read-back
    assert_line "plan needs 90448"
    assert_line "told 90448"
}

@test "a size that was told while memory was short never grows, on either API" {
    export GPUSHIM_CONV_WORKSPACE='' GPUSHIM_VERBOSITY=quiet GPUSIM_MEMORY=4G
    run -0 shimmed conv pressure x=128x64x112x112 held=3900M
    local before=${lines[0]} during=${lines[1]} after=${lines[2]}
    for api in legacy backend; do
        assert [ "$(values_of $api "$before")" -gt "$GIB" ]
        assert [ "$(values_of $api "$during")" -lt $((100 * MIB)) ]
    done
    assert_equal "$after" "$during"

    # A whole plan that is still alive could be given the second plan's workspace.
    run -0 shimmed conv pressure x=128x64x112x112 held=3900M keeps_plans=1
    assert_equal "${lines[1]#* }" "${lines[0]#* }"
}

@test "a malformed operation is a failure, and no probe" {
    run_failing conv mismatch
    assert_equal "$(records failure 'map([.call, .status, .args.x[0], .args.y[0]])')" \
        '[["cudnnBackendFinalize",2000,13,14]]'
}

@test "a failure is logged with its shapes, and one of a search as a probe" {
    GPUSIM_DNN_NEWEST_ARCH=75 run_failing conv backend relu=1
    assert_equal "$(records failure 'map([.call, .status, .args.x, .args.w, .args.engine])')" \
        '[["cudnnBackendExecute",5000,[13,4,12,12],[4,4,3,3],38]]'

    run_failing conv backend engine=13 taps=5
    assert_no_log
    GPUSHIM_LOG=$LOGS/named.jsonl run_failing conv backend engine=13 taps=5
    assert_equal "$(log 'map(select(.event == "failure") | [.call, .status, .probe, .args.w])')" \
        '[["cudnnBackendFinalize",3000,true,[4,4,5,5]]]'
}

@test "the program reads its own error text, and never that of the shim's probing" {
    export GPUSIM_DNN_LEAST_BATCH=13
    for client in conv conv-dlopen; do
        run -0 plain "$client" error-text
        local without=$output
        assert_line "after a failure and successes: cudnnSetStream: CUDNN_STATUS_BAD_PARAM"
        assert_line "after a read into nothing: "
        forget_log
        run -0 --separate-stderr shimmed "$client" error-text
        assert_output "$without"
        assert grep -q '^cudnnBackendFinalize.*status=3000' "$GPUSIM_TRACE"
    done
}
