#!/usr/bin/env bats
# When a plan is split and when it is not, and how it behaves afterwards.
#
# The `fft` client plans and runs the transform that its words describe, and checks the result itself.
# A test then reads three things: `told`, the size of work area that the client was given; `execs` and
# `calls`, what reached the simulated cuFFT; and the log.
# shellcheck disable=SC2086 # a plan is a string of words

load helpers
load ../common/cost

# The lines of the trace that come from the program's own handle.
own_calls() {
    grep -E '^cufft' "$GPUSIM_TRACE" | grep -E 'plan=1 '
}

# All that was ever allocated on the card, which is at least what was held at one time.
bytes_allocated() {
    sed -n 's/^alloc linear.* bytes=\([0-9]*\).*/\1/p' "$GPUSIM_TRACE" | jq -s add
}

@test "a plan that stays whole makes the same calls, and under a set size one size query more" {
    for plan in "Xt R2C n=64 batch=20000 caller-area stream" "Many64 n=32x32 batch=400 padded" \
        "1d C2R n=128 batch=10" "n=1024 batch=4000 caller-area" "n=1024 batch=4000 one-step"; do
        run -0 plain fft run $plan unchecked
        local told_without=$output without
        without=$(grep ^cufft "$GPUSIM_TRACE")
        forget_log
        run -0 shimmed fft run $plan unchecked
        assert_output "$told_without"
        assert_equal "$(grep ^cufft "$GPUSIM_TRACE")" "$without"
        forget_log
        GPUSHIM_FFT_WORKSPACE=64M run -0 shimmed fft run $plan unchecked
        assert_output "$told_without"
        [[ $plan == *one-step ]] || assert_equal "$(own_calls)" "$without"
        assert [ "$(calls 'cufft(Xt)?GetSize[^ ]')" -le 1 ]
        assert_no_log
        forget_log
    done
}

@test "an exec within the threshold adds under 300 instructions and no system call" {
    not_sanitized "valgrind cannot run a sanitizer"
    command -v valgrind || skip "valgrind is not installed"
    [[ -z ${CFLAGS:-} ]] || skip "the figure is for the default CFLAGS"
    local instructions cuda_calls system_calls
    shimmed GPUSIM_TRACE= "${CALLGRIND[@]}" --toggle-collect='thousand_execs*' fft repeat n=8
    read -r instructions cuda_calls system_calls < <(shim_cost)
    echo "# $((instructions / 1000)) instructions" >&3
    assert [ "$instructions" -gt 0 ]
    assert [ "$instructions" -lt 300000 ]
    # The exec itself, and two questions that tell its context.
    assert_equal $((cuda_calls / 1000)) 3
    # The count of system calls takes in those of loading the library, and of finding the job's first process.
    assert [ "$system_calls" -lt 500 ]
}

@test "a plan is split only above the threshold, and never when observing" {
    local plan="n=128 batch=64 one-step"
    for setting in FFT_WORKSPACE={64K,unlimited} MODE={observe,off}; do
        run -0 shimmed GPUSHIM_FFT_WORKSPACE=1K "GPUSHIM_$setting" fft run $plan
        assert_equal "$(told) $(execs) $(calls cufftMakePlan)" "65536 1 1"
        assert_no_log
        forget_log
    done
    GPUSHIM_FFT_WORKSPACE=63K run -0 shimmed fft run $plan
    assert_equal "$(told) $(execs)" "64512 2"
}

split_through() {
    for major in 10 11 12; do
        forget_log
        CUFFT_MAJOR=$major GPUSHIM_FFT_WORKSPACE=8K run -0 shimmed "fft$1" run R2C n=99 batch=101 one-step
        assert_rescue '[.call, .slices]' '["cufftPlanMany",6]'
    done
}

@test "every entry point leads to the split" {
    each_entry_point split_through
}

@test "slices fit the threshold, and are at most twice the fewest, however sizes grow" {
    for growth in linear stepped erratic; do
        export GPUSIM_FFT_GROWTH=$growth
        for sizes in "37 9K" "255 100K" "499 7K"; do
            read -r batch threshold <<<"$sizes"
            local fewest
            fewest=$(plain fft fewest n=128 "batch=$batch" "threshold=$threshold" caller-area)
            forget_log
            GPUSHIM_FFT_WORKSPACE=$threshold run -0 shimmed fft run n=128 "batch=$batch" caller-area
            assert [ "$(told)" -le $((${threshold%K} * 1024)) ]
            assert [ "$(execs)" -le $((2 * fewest)) ]
        done
    done
}

@test "size queries grow with the logarithm of the batch" {
    export GPUSIM_MEMORY=16G GPUSIM_COMPUTE=off GPUSHIM_FFT_WORKSPACE=100K
    for growth in linear stepped erratic; do
        for bits in 10 20 30; do
            forget_log
            GPUSIM_FFT_GROWTH=$growth run -0 shimmed fft plan Many64 n=128 batch=$(((1 << bits) - 3))
            assert [ "$(told)" -le 102400 ]
            assert [ "$(calls cufftGetSizeMany64)" -le $((4 * bits)) ]
        done
    done
}

@test "a size that was told on a full card never grows, and every call agrees on it" {
    export GPUSIM_MEMORY=4G GPUSHIM_RESERVE=0
    for plan in "n=1024 batch=20000" "n=4096x4096"; do
        run -0 --separate-stderr shimmed fft sizes $plan caller-area leave=60M
        assert_equal "${#lines[@]}" 6
        assert_equal "$(sort -u <<<"$output")" "${lines[0]}"
        assert [ "${lines[0]}" -le $((30 * MIB)) ]

        GPUSIM_FFT_ESTIMATES=low run -0 --separate-stderr shimmed fft sizes $plan caller-area leave=60M
        assert_equal "$(sort -rn <<<"$output")" "$output"
    done
}

@test "every call tells the planned size of a split, even where cuFFT's own queries are off" {
    for error in low high; do
        # The first can get no smaller, and the others fit the threshold only by a query's figure.
        for plan in "n=1024 batch=3" "n=128 batch=64" "n=100x100"; do
            GPUSIM_FFT_ESTIMATES=$error GPUSHIM_FFT_WORKSPACE=7K \
                run -0 --separate-stderr shimmed fft sizes $plan caller-area leave=60M
            assert_equal "${#lines[@]} $(sort -u <<<"$output")" "6 ${lines[0]}"
            assert [ "${lines[0]}" -le 8192 ]
        done
    done
    assert_equal "$(calls cufftDestroy)" "$(calls cufftCreate)"
}

@test "a size call during a graph capture plans nothing" {
    GPUSHIM_FFT_WORKSPACE=8K run -0 shimmed fft size-in-capture n=128 batch=64
    assert_equal "$(told) $(calls cufftMakePlan)" "8192 0"
}

@test "auto splits one image by axis only if its work area cannot be had" {
    export GPUSIM_COMPUTE=off
    local image="2d n=4096x4096 caller-area in-place unchecked"
    GPUSIM_MEMORY=310M run -0 shimmed fft run $image
    assert_equal "$(told) $(execs)" "$((128 * MIB)) 1"
    assert_no_log

    export GPUSIM_MEMORY=290M
    fails_plain "cuMemAlloc failed with status OUT_OF_MEMORY" fft run $image
    run -0 shimmed fft run $image
    assert_rescue '[.by_axis, .slices]' '[true,6]'
}

# assert_passes PLAN RANKS EXECS: the rank of each pass, in the order of running, and all the execs.
assert_passes() {
    forget_log
    run -0 shimmed fft run $1
    assert_equal "$1: $(sed -nE 's/^cufft(Xt)?Exec.* (n=[^ ]*).*/\2/p' "$GPUSIM_TRACE" | uniq |
        awk -F '[x,]' '{ printf "%dD ", NF }')$(execs)" "$1: $2 $3"
    assert_rescue '[.by_axis, .slices]' "[true,$3]"
}

@test "a volume runs as slabs of planes and one more pass, whatever its type and layout" {
    export GPUSHIM_FFT_WORKSPACE=70K
    for layout in basic "basic in-place" packed "padded in-place"; do
        assert_passes "C2C n=66x20x24 $layout" "2D 1D" 8
        assert_passes "R2C n=66x21x45 $layout" "2D 1D" 8
        assert_passes "C2R n=66x21x45 $layout" "1D 2D" 8
        assert_passes "R2C double n=66x20x24 $layout" "2D 1D" 8
        assert_passes "Xt C2R half n=128x16x32 $layout" "1D 2D" 4
        assert_passes "C2C n=66x20x24 batch=3 $layout" "2D 1D" 23
    done
}

@test "a volume with gaps between its rows pairs its first two axes" {
    export GPUSHIM_FFT_WORKSPACE=70K
    assert_passes "C2C n=66x20x24 pitch=32 in-place" "1D 2D" 5
    assert_passes "R2C n=66x20x48 pitch=50" "1D 2D" 6
    assert_passes "C2R n=66x20x48 pitch=50" "2D 1D" 6
}

@test "interleaved volumes take a loop over the batch, and not over their planes" {
    GPUSHIM_FFT_WORKSPACE=70K assert_passes "C2C interleaved n=66x20x24 batch=3" "2D 1D" 23
}

@test "a volume whose planes are too large pairs its first two axes, or else none" {
    GPUSHIM_FFT_WORKSPACE=8K assert_passes "n=9x40x70" "1D 2D" 61
    GPUSHIM_FFT_WORKSPACE=2K assert_passes "n=9x40x70" "1D 1D 1D" 130
}

@test "a volume of 1024 cubed takes at most 64 execs in 1 GiB" {
    export GPUSIM_MEMORY=80G GPUSIM_COMPUTE=off GPUSHIM_FFT_WORKSPACE=1G
    local volume="n=1024x1024x1024 unchecked"
    assert_passes "3d C2C in-place $volume" "2D 1D" 16
    assert_passes "Many64 C2R double $volume" "1D 2D" 18
    assert_passes "Many64 C2C pitch=1040 in-place $volume" "1D 2D" 16
    assert_passes "Many64 C2C interleaved batch=3 in-place $volume" "2D 1D" 48
}

@test "a volume in slabs holds less of the card than the whole, and is told no less as its batch grows" {
    export GPUSIM_MEMORY=2G GPUSIM_COMPUTE=off
    for threshold in 1K 300K 12M 31M; do
        local previous=0
        for batch in 1 2 3 7; do
            local plan="n=128x131x64 batch=$batch unchecked" whole
            forget_log
            run -0 plain fft run $plan
            whole=$(bytes_allocated)
            forget_log
            GPUSHIM_FFT_WORKSPACE=$threshold run -0 shimmed fft run $plan
            assert_rescue .by_axis true
            assert [ "$(bytes_allocated)" -lt "$whole" ]
            assert [ "$(told)" -ge "$previous" ]
            previous=$(told)
        done
    done
}

@test "the smallest split is used even above the threshold, if it needs less than the whole" {
    GPUSHIM_FFT_WORKSPACE=1K run -0 shimmed fft run n=512 batch=3
    assert_rescue '[.new_workspace, .slices]' '[4096,3]'
}

@test "a stream and a property reach every sub-plan, and a graph holds every slice" {
    GPUSHIM_FFT_WORKSPACE=20K run -0 shimmed fft run R2C packed n=101x130 property captured caller-area
    assert_rescue .by_axis true
    local plans
    plans=$(awk '/^cufftMakePlan/ { print $2 }' "$GPUSIM_TRACE")
    assert [ "$(wc -l <<<"$plans")" -ge 4 ]
    assert_equal "$(awk '/^cufftCreate/ { set[$2] = 0 } /^cufftSetPlanProperty.* value=3/ { set[$2] = 1 }
        /^cufftMakePlan/ && set[$2] { print $2 }' "$GPUSIM_TRACE")" "$plans"
    # What was reset or replaced went only to the program's own handle.
    assert_equal "$(calls 'cufftSetPlanProperty.* value=[12] ')" 2
    assert_equal "$(calls 'cufftExec.* stream=created')" "$(execs)"
}

@test "destroying a plan destroys every handle, and frees its work areas" {
    GPUSHIM_FFT_WORKSPACE=20K run -0 shimmed fft run R2C packed n=101x130 in-place
    assert_equal "$(calls cufftDestroy)" "$(calls cufftCreate)"
    # What is left is the memory that cuFFT starts with.
    assert_equal "$(calls 'alloc linear')" "$(($(calls 'free linear') + 1))"
}

@test "a caller's work area replaces the automatic one, also while an exec is queued" {
    export GPUSHIM_FFT_WORKSPACE=2M GPUSIM_FREE_SYNC=off
    for when in "" queued; do
        forget_log
        run -0 shimmed fft swap-area n=8x8x8 batch=1024 $when
        assert_rescue .slices 2
    done
}

@test "the minimal policy reaches every sub-plan, and frees the automatic work area" {
    GPUSHIM_FFT_WORKSPACE=2M run -0 shimmed fft minimal-policy n=8x8x8 batch=1025
    assert_line --regexp '^work area 0, freed [1-9][0-9]{6}$'
    assert_equal "$(calls 'cufftExec.* work=0 ')" 3
}

@test "the minimal policy also reaches the whole plan that is kept for running in place" {
    GPUSHIM_FFT_WORKSPACE=8K run -0 shimmed fft minimal-policy packed odist=130 n=128 batch=64 in-place
    assert_equal "$(records notice 'map(.reason)')" '["ran_whole"]'
    assert_equal "$(execs) $(calls 'cufftExec.* work=0 ')" "1 1"
}

@test "slices that would overwrite each other run whole, in a work area of the shim's own" {
    export GPUSHIM_FFT_WORKSPACE=8K
    for plan in "R2C interleaved in-place" "R2C packed in-place captured" "R2C packed shifted"; do
        forget_log
        run -0 shimmed fft run $plan n=128 batch=64 caller-area
        assert [ "$(told)" -le 8192 ]
        assert_equal "$(execs) $(records notice 'map(.reason)')" '1 ["ran_whole"]'
    done
}

@test "buffers that overlap in part are sliced from a copy of the input, also in a graph" {
    export GPUSHIM_FFT_WORKSPACE=8K
    for plan in "C2C n=128 batch=64" "R2C n=99 batch=65 captured" "C2R n=66x70 captured"; do
        forget_log
        run -0 shimmed fft run $plan shifted caller-area
        assert_rescue .slices "$(execs)"
        assert_equal "$(records notice 'map(.reason)')" '["copied_input"]'
        assert_equal "$(calls 'alloc linear')" "$(($(calls 'free linear') + 1))"
    done
}

@test "execs on two streams never share the shim's own memory" {
    for plan in {"R2C interleaved in-place","C2C shifted"}{," green"}; do
        GPUSHIM_FFT_WORKSPACE=8K run -0 shimmed fft two-streams $plan n=128 batch=64 caller-area
    done
    assert_equal "$(records notice 'map(.reason) | unique')" '["copied_input","ran_whole"]'
}

@test "where the whole plan or the copy cannot be had, the exec fails before it writes" {
    export GPUSIM_MEMORY=200M GPUSIM_COMPUTE=off
    for plan in "R2C interleaved in-place batch=12000" "C2C shifted batch=5500"; do
        forget_log
        run -1 shimmed fft run $plan n=2048 caller-area unchecked
        assert_line --partial "exec failed with status ALLOC_FAILED"
        assert_equal "$(execs) $(records notice 'map(.reason)')" '0 ["no_room_for_whole"]'
    done
}

@test "planning that lacks memory is retried smaller, whichever status it gave" {
    export GPUSHIM_RESERVE=0
    local names=([2]=ALLOC_FAILED [5]=INTERNAL_ERROR)
    for code in "${!names[@]}"; do
        export GPUSIM_FFT_MEMORY_STATUS=$code
        for plan in "n=8x8x8 batch=2000" "R2C n=8x8x8 batch=3000 one-step" "3d n=96x96x96"; do
            fails_plain "planning failed with status ${names[code]}" fft run $plan leave=30M
            run -0 shimmed fft run $plan leave=30M
            assert_line --partial "could not be planned for lack of memory; running"
            assert_rescue '[.after_status, .nested[0].status]' "[$code,2]"
        done
    done
}

@test "a work area that the limit refuses is cut to fit it" {
    export GPUSHIM_LIMIT=46M
    GPUSHIM_FFT_WORKSPACE=unlimited run -1 shimmed fft run n=8x8x8 batch=2000
    forget_log
    run -0 shimmed fft run n=8x8x8 batch=2000
    assert_rescue '[.after_status, .nested[0].refused_by]' '[2,"limit"]'
}

@test "retries are few, each on a fresh handle, and leave nothing but the first status" {
    GPUSIM_MEMORY=36M run -1 shimmed fft plan Many64 n=64x64x64 batch=100000
    assert_line --partial "planning failed with status INTERNAL_ERROR"
    assert [ "$(calls cufftMakePlan)" -le 6 ]
    assert_equal "$(awk '/^cufftCreate/ { used[$2] = 0 } /^cufftMakePlan/ && used[$2]++' "$GPUSIM_TRACE")" ""
    assert_equal "$(calls cufftDestroy)" "$(($(calls cufftCreate) - 1))"
    assert_equal "$(records failure 'map(.status)') $(records rescue length)" "[5] 0"
}

@test "whichever allocation fails, a plan either covers its data or leaves nothing behind" {
    export GPUSIM_COMPUTE=off GPUSHIM_RESERVE=0
    # Bluestein tables are large enough to be the allocation that fails.
    for plan in "R2C packed n=70001x12" "interleaved n=70001 batch=7"; do
        run -0 plain fft squeeze $plan leave=40M unchecked
        local without
        without=$(grep -c status=SUCCESS <<<"$output")
        forget_log
        run -0 shimmed fft squeeze $plan leave=40M unchecked
        assert [ "$(grep -c status=SUCCESS <<<"$output")" -ge $((without + 20)) ]
        assert_line status=ALLOC_FAILED
        assert_line status=INTERNAL_ERROR
        assert_equal "$(calls cufftDestroy)" "$(calls cufftCreate)"
    done
}

@test "INTERNAL_ERROR with no shortage is not retried smaller" {
    export GPUSIM_FFT_NEWEST_ARCH=75
    run -1 shimmed fft plan n=1024 batch=1000
    assert_line --partial "planning failed with status INTERNAL_ERROR"
    assert_equal "$(calls cufftMakePlan)" 1

    # Above the threshold, the status must still be that of the program's own plan.
    forget_log
    GPUSHIM_FFT_WORKSPACE=64M run -1 shimmed fft plan n=1024 batch=100000
    assert_line --partial "planning failed with status INTERNAL_ERROR"
    assert_equal "$(calls cufftMakePlan) $(calls 'cufftMakePlan.* batch=100000 ')" "2 1"
}

@test "a handle that failed to plan can be planned again, whole or split" {
    export GPUSHIM_RESERVE=0
    local plan="n=128 batch=64 leave=4M"
    fails_plain "planning failed with status INTERNAL_ERROR" fft replan $plan
    run -0 shimmed fft replan $plan
    assert_line "first try: status=INTERNAL_ERROR"
    assert_equal "$(execs)" 1
    forget_log
    GPUSHIM_FFT_WORKSPACE=16K run -0 shimmed fft replan $plan
    assert_equal "$(execs)" 4
}

@test "a plan with a callback is not split, under either name of the call" {
    for name in cufftXtSetJITCallback __cufftXtSetJITCallback_12_7; do
        forget_log
        GPUSHIM_FFT_WORKSPACE=8K run -0 shimmed fft-dlopen run n=128 batch=64 "callback=$name"
        assert_equal "$(told)" 65536
        assert_declined "it has a callback"
    done
}

@test "a plan for several GPUs is not split, and keeps its array of sizes" {
    GPUSIM_DEVICES=2 GPUSHIM_FFT_WORKSPACE=8K run -0 shimmed fft several-gpus n=128 batch=64
    assert_lines "work areas: gpu0=32768 gpu1=32768" "work areas: gpu0=32768 gpu1=32768"
    assert_declined "several GPUs"
}

@test "cuFFT 10.3 keeps its Bluestein plans whole, and no others" {
    export CUFFT_MAJOR=10 GPUSHIM_FFT_WORKSPACE=8K
    for plan in "n=131 batch=16" "n=131x16"; do
        forget_log
        GPUSIM_FFT_VERSION=10300 run -0 shimmed fft-dlopen run $plan
        assert_declined Bluestein
        GPUSIM_FFT_VERSION=10400 run -0 shimmed fft-dlopen run $plan
        assert_rescue '.slices > 1' true
    done
    forget_log
    GPUSIM_FFT_VERSION=10300 run -0 shimmed fft-dlopen run n=127 batch=16
    assert_rescue .slices 2
}

# assert_not_split WORDS PLAN...
assert_not_split() {
    forget_log
    GPUSHIM_FFT_WORKSPACE=1K run -0 shimmed fft "${@:2}"
    assert_declined "$1"
}

@test "layouts that cannot be split safely pass through with the reason" {
    assert_not_split "single NULL embed" plan packed lone-embed n=128 batch=64
    assert_not_split "single NULL embed" plan packed lone-embed n=128 batch=64 one-step
    assert_not_split "output items may overlap" plan packed odist=100 n=128 batch=64
    assert_not_split "C2R overwrites its input" plan C2R overlapping n=128 batch=64
    assert_not_split "a single 1-D transform" run n=512
    assert_not_split "rows would be misaligned" run C2R packed odist=299 n=3x99 batch=2
}

@test "invalid calls get cuFFT's own status, and change nothing" {
    export GPUSIM_DEVICES=2 GPUSHIM_FFT_WORKSPACE=8K
    for plan in "C2C n=8x16 batch=33" {C2C,R2C,C2R}" n=66x70" "C2R n="{"8x16 batch=33",16x130}; do
        run -0 --separate-stderr plain fft invalid $plan packed caller-area
        local without=$output
        forget_log
        run -0 --separate-stderr shimmed fft invalid $plan packed caller-area
        assert_output "$without"
        assert_equal "$(records rescue 'map(.action) | unique')" '["fft_split"]'
    done
}

@test "a destroyed handle stays invalid when a sub-plan has its number" {
    run -0 plain fft stale-handles n=128 batch=65
    local without=$output
    GPUSHIM_FFT_WORKSPACE=16K run -0 --separate-stderr shimmed fft stale-handles n=128 batch=65
    assert_output "$without"
    assert_equal "$(records rescue 'map(.slices)')" '[5]'
}

@test "a plan that outlives its context frees nothing of the next" {
    for placement in apart shifted; do
        forget_log
        GPUSHIM_FFT_WORKSPACE=16K run -0 shimmed fft outlive-context n=128 batch=65 $placement
        assert_rescue .slices 5
    done
}

@test "a plan that outlives its green context frees its own memory" {
    GPUSHIM_FFT_WORKSPACE=16K run -0 shimmed fft outlive-green-context n=128 batch=65 shifted
    assert_rescue .slices 5
    # The simulated cuFFT leaves its start-up memory, and the two sub-plans' tables.
    assert_equal "$(calls 'alloc linear')" "$(($(calls 'free linear') + 3))"
}

@test "threads plan, run and destroy side by side" {
    GPUSHIM_FFT_WORKSPACE=4K run -0 shimmed fft threads R2C n=99 batch=21
    assert_equal "$(records rescue 'map(.args.batch) | unique | length')" 20
}
