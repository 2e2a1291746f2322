#!/usr/bin/env bats
# Every function of the tables fails through each entry point, in stand-ins that are made from the tables.

load ../common/helpers

# rows_of API: "NAME SINCE STATUS" for each watched function that returns a status.
rows_of() {
    awk -F '[ (]' '/^(watch|repeat|hook) [0-9]+ int / { print $4, $2, 70000 + NR }' "$ROOT/shim/vendor/$1.table"
}

sonames_of() {
    awk '$1 == "library" { print $3 }' "$ROOT/shim/vendor/$1.table"
}

build_stand_ins() {
    local api=$1 soname part versions=()
    rows_of "$api" | awk '{ printf "ROW(%s, %s, %s)\n", $1, $2, $3 }' >"$api.def"
    for part in failing caller; do
        cc -w -fPIC -I. -DROWS="\"$api.def\"" -c -o "$part.o" "$ROOT/tests/log/every_function/$part.c"
    done
    for soname in $(sonames_of "$api"); do
        ! grep -qx versioned "$ROOT/shim/vendor/$api.table" || versions=("-Wl,--default-symver")
        cc -shared -Wl,-Bsymbolic,-soname,"$soname" "${versions[@]}" -o "$soname" failing.o
        cc -o "call-$soname" caller.o "./$soname" -ldl
    done
}

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    for table in "$ROOT"/shim/vendor/*.table; do
        build_stand_ins "$(basename "$table" .table)"
    done
}

# caller SONAME ENTRY_POINT [FUNCTION]
caller() {
    env LD_LIBRARY_PATH="$BATS_FILE_TMPDIR" LD_PRELOAD="$SHIM" GPUSHIM_VERBOSITY=quiet \
        GPUSHIM_LOG="$LOGS/" "$BATS_FILE_TMPDIR/call-$1" "$@"
}

# sweep API LEAST_COUNT ENTRY_POINT...: the caller gets each status unchanged, and the log has it.
sweep() {
    local api=$1 soname entry_point wanted=$BATS_TEST_TMPDIR/wanted
    rows_of "$api" | cut -d ' ' -f 1,3 | sort >"$wanted"
    assert [ "$(wc -l <"$wanted")" -ge "$2" ]
    for soname in $(sonames_of "$api"); do
        for entry_point in "${@:3}"; do
            echo "$soname through $entry_point"
            caller "$soname" "$entry_point" | sort | diff "$wanted" -
            log ".[] | select(.event == \"failure\" and .api == \"$api\") | \"\(.call) \(.status)\"" |
                sort | diff "$wanted" -
            forget_log
        done
    done
}

@test "the driver, linked, by dlsym and by both forms of cuGetProcAddress" {
    sweep driver 600 linked dlsym proc proc_v2
}

@test "each major of cuFFT, linked and by dlsym" {
    sweep cufft 55 linked dlsym
}

@test "each major of cuDNN, linked and by dlsym" {
    sweep cudnn 200 linked dlsym
}

@test "NVML's memory queries, and each major's handle creation in cuBLAS and cuSOLVER" {
    sweep nvml 2 linked dlsym
    sweep cublas 1 linked dlsym
    sweep cusolver 1 linked dlsym
}

@test "a function newer than the tables passes through, and doctor lists it" {
    for entry_point in dlsym proc proc_v2; do
        run -0 caller libcuda.so.1 $entry_point cuBrandNew
        assert_output "cuBrandNew 999"
    done
    assert_no_log
    LD_LIBRARY_PATH=$BATS_FILE_TMPDIR run -1 "$BUILD/gpushim" doctor
    assert_line --regexp "^ +1 not in gpushim's tables, and passed through unwatched: cuBrandNew$"
}

@test "an allocation call that is newer than the tables is loud under a limit, and only then" {
    newest() {
        env LD_LIBRARY_PATH="$BATS_FILE_TMPDIR" LD_PRELOAD="$SHIM" "$CLIENTS/lookups-dlopen" "$1:90000:0"
    }
    run -0 newest cuMemAlloc
    assert_output "status=SUCCESS library=libcuda.so.1 symbol=cuBrandNew"
    export GPUSHIM_LIMIT=1G GPUSHIM_VERBOSITY=quiet
    run -0 newest cuLaunchKernel
    assert_output "status=SUCCESS library=libcuda.so.1 symbol=cuBrandNew"
    run -0 newest cuMemAlloc
    assert_line --partial "THE LIMIT MAY NOT HOLD: cuMemAlloc for CUDA 90.0 is newer than this gpushim"
    assert_equal "$(records notice 'map(.reason)')" '["unhooked"]'
}
