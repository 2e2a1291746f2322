#!/usr/bin/env bats
# `gpushim selftest` and `make test-gpu`, as far as the simulator can show them.

load ../common/helpers

setup() {
    common_setup
    [[ $BATS_TEST_DESCRIPTION == selftest* ]] || not_sanitized "test-gpu has programs of its own"
    unset GPUSIM_TRACE
    # Just above what selftest wants, since the suite sizes its work from the card.
    export GPUSIM_MEMORY=416M GPUSIM_STATE=$BATS_TEST_TMPDIR/card GPUSIM_FFT_STARTUP=2M
    export OUT=$BATS_TEST_TMPDIR/out
    FAULTY=$BUILD/gpu/faulty
    REPORT=$OUT/simulator-report.md
}

# A Python with -S has no wheels, so no real framework is started on the simulator.
suite() {
    plain python3 -B -S "$ROOT/tests/gpu/run.py" --build "$BUILD" --prebuilt "$BUILD" "$@"
}

# verdicts [GROUP]: how many lines of $output have each, as in "FAIL=2 PASS=5".
verdicts() {
    grep -E "^[A-Z]{4} (\(simulated\) )? ${1:-}" <<<"$output" | cut -c 1-4 | sort | uniq -c |
        awk '{ print $2 "=" $1 }' | xargs
}

@test "selftest passes from an installation, whatever the settings, in 192 MiB and with no log" {
    export GPUSIM_TRACE=$BATS_TEST_TMPDIR/trace
    install -D "$BUILD/gpushim" "$BATS_TEST_TMPDIR/a prefix/bin/gpushim"
    install -D "$SHIM" "$BATS_TEST_TMPDIR/a prefix/lib/libgpushim.so"
    run -0 shimmed GPUSHIM_LIMIT=32M GPUSHIM_SPILL=1G GPUSHIM_WAIT=forever GPUSHIM_TRACE=on \
        GPUSHIM_FFT_WORKSPACE=unlimited "$BATS_TEST_TMPDIR/a prefix/bin/gpushim" selftest
    assert_line --index 0 "On gpusim simulated GPU, with 400 MiB free"
    assert_line "PASS  cap on cuMemCreate: granted 128 MiB under a limit of 128 MiB, and 192 MiB without gpushim"
    assert_line "PASS  FFT split by batch: n=65536 batch=13 is right in 1.63 MiB of workspace, down from 6.5 MiB"
    assert_line "PASS  spilled block: 160 MiB is right with 32 MiB of it on the host"
    assert_line "8 passed, 0 failed, 0 skipped"
    assert_no_log
    peak=$(awk '$1 == "context-begin" { held = 0 }
                $1 == "alloc" || $1 == "free" { held += ($1 == "alloc" ? 1 : -1) * substr($4, 7) }
                held > peak { peak = held } END { print peak }' "$GPUSIM_TRACE")
    assert_equal "$peak" $((192 * MIB))
}

@test "selftest fails every check when the shim is off" {
    GPUSHIM_MODE=off run -1 plain "$BUILD/gpushim" selftest
    assert_equal "$(verdicts)" FAIL=8
    assert_line --partial "cuMemAlloc: granted 192 MiB under a limit of 128 MiB"
    assert_line --partial "by axis: n=12x65536 was not split"
    assert_line --partial "The setting mode is not on"
}

@test "selftest says so where a spilled block cannot be partly on the card" {
    GPUSIM_SEAMS=refused run -0 plain "$BUILD/gpushim" selftest
    assert_line --partial "PASS  spilled block: 160 MiB is right with 160 MiB of it on the host; this driver cannot"
}

@test "selftest fails each split whose numbers are wrong" {
    run -1 plain "$FAULTY/gpushim" selftest
    assert_equal "$(verdicts)" "FAIL=4 PASS=4"
    assert_equal "$(grep -c '^FAIL .* under gpushim, .* gave a wrong number' <<<"$output")" 4
}

@test "selftest skips, saying why, what a release lacks or what fails without the shim" {
    local wheel="$BATS_TEST_TMPDIR/env [1]/lib/python3.9/site-packages/nvidia/cudnn/lib"
    mkdir -p "$wheel" && cp "$SIM/libcudnn.so.7" "$wheel"
    CUDNN_MAJOR=7 run -0 plain "$BUILD/gpushim" selftest "$BATS_TEST_TMPDIR/env [1]"
    assert_line "With $wheel/libcudnn.so.7"
    assert_line --regexp '^SKIP  FFT split by batch: .*no libcufft could be loaded'
    assert_line --regexp '^PASS  convolution, legacy API'
    assert_line --regexp '^SKIP  convolution, backend API: .*has no cudnnBackend'

    GPUSIM_FFT_NEWEST_ARCH=75 GPUSIM_DNN_HANDLE_MEMORY=1G run -0 plain "$BUILD/gpushim" selftest
    assert_line "SKIP  FFT split by axis: without gpushim, cufftMakePlanMany failed: CUFFT_INTERNAL_ERROR (5)"
    assert_line --regexp '^SKIP  convolution, legacy API: .*cudnnCreate failed: CUDNN_STATUS_INTERNAL_ERROR'
}

@test "selftest checks nothing, and exits 3, with no card, a full card or a bad setting" {
    unset GPUSIM_STATE
    GPUSIM_DEVICES=0 run -3 plain "$BUILD/gpushim" selftest
    assert_output --regexp '^gpushim: nothing was checked.*CUDA_ERROR_NO_DEVICE'
    GPUSIM_MEMORY=256M run -3 plain "$BUILD/gpushim" selftest
    assert_output --partial "only 240 MiB is free"
    GPUSHIM_LIMIT=4096 run -3 plain "$BUILD/gpushim" selftest
    assert_output --partial 'bad limit "4096"'
    run -2 "$BUILD/gpushim" selftest "$BATS_TEST_TMPDIR/missing"
    assert_output --partial "missing is not a folder"
}

@test "make test-gpu fails with no card, and does not take the simulator for one" {
    GPUSIM_DEVICES=0 run -2 plain make -s -C "$ROOT" BUILD="$BUILD" test-gpu
    assert_line "test-gpu: there is no card that can be used: cuInit gives status 100"
    rm -f "$GPUSIM_STATE"
    run -2 plain make -s -C "$ROOT" BUILD="$BUILD" test-gpu
    assert_line --partial 'there is no card: "gpusim simulated GPU"'
    assert [ ! -e "$OUT" ]
}

@test "the whole suite passes on the simulator, and every line of its report says where" {
    run -0 suite --simulator
    assert_equal "$(for group in selftest limit fft conv speed rescue waiting assumptions; do
        verdicts $group
    done | xargs)" "PASS=1 PASS=19 PASS=14 PASS=14 PASS=10 PASS=3 PASS=3 PASS=9"
    assert_equal "$(verdicts scenarios)" "PASS=2 SKIP=2"
    assert_equal "$(verdicts questions)" SEEN=20
    refute_line --regexp 'questions: .*and then:'
    assert [ "$(sed -n '/^Summary$/,$p' <<<"$output" | wc -c)" -lt 10000 ]
    assert_line --regexp '^- PASS .* a refused launch can be repeated'
    assert_line --regexp 'planning on a full card.*refused inside: .*cuMemAlloc_v2\(134217728\) gives 2$'
    assert_equal "$(ls "$OUT")" simulator-report.md

    run -0 cat "$REPORT"
    assert_line --index 0 "# SIMULATED, NOT A REAL CARD"
    assert_line --index 1 --regexp '^Finished: [0-9]+ passed, 0 failed.*NOT A REAL CARD'
    refute_line --regexp '\| (PASS|SKIP|SEEN) \|'
    refute_output --partial "% of the speed"
    # The simulator's answers are known, so the questions must find them.
    assert_line "cuMemAlloc(513): one takes 2097152, two take 2097152 and lie 1024 apart"
    assert_line "cuMemAlloc_v2: status 0, the export"
    assert_line "cudnnCreate: takes 33554432, of which gpushim counts 33554432"
    assert_line "  the input's stride is ignored (sum 28), the output's ignored"
    assert_line "half R2C, input aligned to 2: exec 4, then synchronise 0"
    assert_line --regexp '^0 free, no work area: status 5; .* the same handle 5 and a fresh one 0$'
    assert_line --regexp '^pass=data algorithm 1: status 0 with [0-9]+ bytes, and 2[0-9]{3} with half$'
}

@test "the questions get other answers from another card" {
    GPUSIM_PROC_ADDRESS=private GPUSIM_FFT_LONE_EMBED=used GPUSIM_FFT_FAILED_PLAN=harmless \
        run -0 suite --simulator questions
    run -0 cat "$REPORT"
    assert_line "cuMemAlloc_v2: status 0, another address"
    assert_line "  the input's stride is used (sum 56), the output's ignored"
    assert_line "  the input's stride is ignored (sum 28), the output's used"
    assert_line --regexp 'the same handle 0 and a fresh one 0$'
}

@test "the assumptions fail, or are skipped, on a card of which they are not true" {
    GPUSIM_DNN_HANDLE_MEMORY=300M GPUSIM_KERNEL_STATUS=719 GPUSIM_SEAMS=truncate run -1 suite --simulator assumptions
    assert_line --regexp '^FAIL .*cuDNN 9.*takes 300 MiB to start'
    assert_line --regexp '^SKIP .* refused launch .* gives 0 and then 719, which is never repeated'
    assert_line --regexp '^SKIP .* seam.* spilled it whole'
}

@test "NVIDIA's assembler accepts the suite's kernels, and one has a stack of 8 KiB" {
    command -v ptxas || skip "there is no CUDA toolkit"
    "$BUILD/gpu/ask" ptx >"$HOME/kernels.ptx"
    run -0 ptxas --verbose --gpu-name sm_90 "$HOME/kernels.ptx" -o /dev/null
    assert_output --partial "8192 bytes stack frame"
}

@test "a card in exclusive mode fails nothing" {
    GPUSIM_COMPUTE_MODE=exclusive run -0 suite --simulator scenarios waiting assumptions
    assert_line --regexp '^SKIP .* hog .*exclusive mode'
    assert_equal "$(verdicts waiting)" PASS=3
}

@test "the suite passes nothing when the shim is off" {
    GPUSHIM_MODE=off run -1 suite --simulator limit fft conv waiting
    # The queue is the command's, and needs no shim.
    assert_equal "$(verdicts)" "FAIL=49 PASS=1"
    assert_line --regexp '^PASS .* gpushim run --gpus 1'
}

@test "the suite fails a shim that gives wrong numbers, small or large" {
    run -1 suite --simulator --prebuilt "$FAULTY" fft conv speed
    for check in "fft: run C2C n=131 batch=7 caller-area, linked" "conv: legacy algorithm=2" \
        "conv: backend pass=filter" "speed: n=10007" "speed: n=64x1024" \
        "speed: api=legacy pass=forward" "speed: api=backend pass=filter"; do
        assert_line --regexp "^FAIL \(simulated\)  $check.*under gpushim: .*wrong"
    done
    assert grep -q '^## FAIL (simulated) conv: backend' "$REPORT"
    assert grep -q '^log: .*"action": "conv_slice"' "$REPORT"
}

@test "a group that is skipped whole does not pass, nor do checks that time ran out for" {
    GPUSIM_FFT_NEWEST_ARCH=75 run -3 suite --simulator fft assumptions
    assert_equal "$(verdicts)" "PASS=8 SKIP=15"
    assert_line --regexp 'Nothing was checked of: fft$'
    assert_line --partial "it fails without gpushim: fft-dlopen: cufft planning failed with status INTERNAL_ERROR"
    run -1 suite --simulator --seconds 0 limit
    assert_equal "$(verdicts)" LATE=19
}

@test "split work must keep 95% of the speed, and a missing library is a skip" {
    cd "$ROOT/tests/gpu"
    run -0 python3 -B -c '
from run import Check, judge
from split_checks import judge_speed
print(*judge_speed(0.96, 1, "right"))
print(*judge_speed(0.94, 1, "right"))
print(*judge(Check("title", None, (None,)), None))'
    assert_output "PASS 96.0% of the speed (1000 ms against 960 ms); right
SLOW 94.0% of the speed (1000 ms against 940 ms); right
SKIP the library that it needs was not found"
}
