#!/usr/bin/env bats
# Seeded random plans. Each runs apart and in place, and some partly overlapping too. Each is
# checked for its numbers, the bytes around its items and its work area, the sizes that it was told,
# planning at exec, and leaks.

load helpers

# random_plans SEED COUNT VARIABLE...
random_plans() {
    local results=$BATS_TEST_TMPDIR/seed-$1
    rm -f "$GPUSIM_TRACE"
    shimmed "${@:3}" fft-dlopen random "$1" "$2" >"$results" 2>&1 ||
        fail "seed $1 with ${*:3}: $(tail -n 2 "$results")"
}

# How many plans of a sort really ran in pieces.
tally() {
    awk -v name="$1" '$1 == "tally" && $2 == name { sum += $3 } END { print sum + 0 }' \
        "$BATS_TEST_TMPDIR"/seed-*
}

@test "over 2,000 random split plans of every sort are right, on cuFFT 10, 11 and 12" {
    random_plans 1 300 CUFFT_MAJOR=10 GPUSHIM_FFT_WORKSPACE=0
    random_plans 2 500 CUFFT_MAJOR=11 GPUSHIM_FFT_WORKSPACE=4K
    random_plans 3 400 CUFFT_MAJOR=12 GPUSHIM_FFT_WORKSPACE=6K GPUSIM_FFT_GROWTH=erratic
    random_plans 4 400 CUFFT_MAJOR=10 GPUSHIM_FFT_WORKSPACE=8K GPUSIM_FFT_GROWTH=stepped
    random_plans 5 400 CUFFT_MAJOR=11 GPUSHIM_FFT_WORKSPACE=4K GPUSIM_FFT_ESTIMATES=low
    random_plans 6 400 CUFFT_MAJOR=12 GPUSHIM_FFT_WORKSPACE=5K GPUSIM_FFT_ESTIMATES=high
    random_plans 7 600 CUFFT_MAJOR=12 GPUSHIM_FFT_WORKSPACE=16K GPUSIM_FREE_SYNC=off
    echo "# $(tally split) of $(tally plans) plans were split" >&3
    assert [ "$(tally split)" -ge 2000 ]

    local sort
    for sort in Plan{1d,2d,3d,Many} MakePlan{1d,2d,3d,Many,Many64,Xt} \
        {single,double,XtExec}-{C2C,R2C,C2R} batch-rank{1,2,3} axis-rank{2,3} remainder \
        {inner,outer}-pair-{C2C,R2C,C2R} \
        {batch,axis}-{single,double,half,bfloat16,odd-real,caller-area,auto-area,captured} \
        {batch,axis}-{basic,packed,padded,gapped,interleaved,tiled,overlapping} \
        {batch,axis}-{apart,in-place}-{C2C,R2C,C2R} {,captured-}{whole-in-place,sliced-overlap}; do
        (($(tally "$sort") >= 20)) || fail "only $(tally "$sort") plans were of the sort $sort"
    done
    assert_equal "$(records failure length)" 0
}

@test "random plans are right without the shim, and none is split" {
    run -0 plain fft random 2 100
    assert_equal "$(grep '^tally' <<<"$output")" "tally plans 100"
}

@test "unit: schedules for arbitrary layouts give exactly what the whole transform does" {
    run -0 "$BUILD/unit/fft" schedules 30000
    # Of advanced layouts: a line for each pairing of the axes, and one for the split by batch.
    assert_equal "$(grep -cE '^apart=[0-9]{4,} in_place=[0-9]{3,}$' <<<"$output")" 4
    for case in large-offsets stops-at-failure bluestein; do
        run -0 "$BUILD/unit/fft" "$case"
    done
}

@test "unit: the search finds few slices with few queries, however sizes grow" {
    for case in few-slices few-queries nothing-fits most-items; do
        run -0 "$BUILD/unit/slices" "$case"
    done
}
