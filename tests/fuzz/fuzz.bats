#!/usr/bin/env bats
# Each fuzzer from its seeds, for a fixed number of inputs. FUZZ_SECONDS runs each for that long
# instead, from a new random seed, and keeps what it learns in build/fuzz/corpus.

load ../common/helpers

# fuzz NAME RUNS LONGEST SEED_FILE...
fuzz() {
    local corpus=$BATS_TEST_TMPDIR/corpus length=(-seed=1 "-runs=$2" -reload=0) fixed_addresses=(setarch -R)
    if [[ ${FUZZ_SECONDS:-} ]]; then
        corpus=$BUILD/fuzz/corpus/$1 length=("-max_total_time=$FUZZ_SECONDS" -len_control=0)
    fi
    mkdir -p "$corpus"
    cp --backup=numbered "${@:4}" "$corpus"
    cd "$BATS_TEST_TMPDIR" || return
    setarch -R true 2>/dev/null || fixed_addresses=()
    "${fixed_addresses[@]}" "$BUILD/fuzz/$1" "${length[@]}" "-max_len=$3" -timeout=60 -close_fd_mask="${QUIET:-1}" \
        -artifact_prefix="$BUILD/fuzz/$1-" "$corpus" 2>fuzzer.log || fail "$(tail -n 50 fuzzer.log)"
    echo "# $(grep -E 'DONE' fuzzer.log)" >&3
}

@test "sizes, durations and limits" {
    fuzz sizes 100000 64 "$BATS_TEST_DIRNAME"/seeds/sizes/*
}

@test "config files" {
    iconv -t UTF-16 "$ROOT/tests/command/gpushim.conf" >"$HOME/wide.conf"
    fuzz config 5000 6000 "$ROOT"/{tests/command,config/site}/gpushim.conf "$HOME/wide.conf"
}

@test "a group's file" {
    fuzz roster 20000 128 "$BATS_TEST_DIRNAME"/seeds/roster/*
}

@test "FFT schedules" {
    fuzz fft 50000 160 "$BATS_TEST_DIRNAME"/seeds/fft/*
}

@test "convolution slices" {
    fuzz conv 100000 256 "$BATS_TEST_DIRNAME"/seeds/conv/*
}

@test "the log's readers" {
    QUIET=3 fuzz log 1500 16384 "$ROOT/tests/log/log-v1.jsonl"
}
