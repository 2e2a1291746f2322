#!/usr/bin/env bats
# The packages of `make dist-portable`, with programs that were built for glibc 2.17 too.

load helpers
load ../loader/checks

# use ARCHITECTURE: unpacks its tarball.
use() {
    ARCHITECTURE=$1 PROBES=$BUILD/probes/$1 SYSROOT=$BUILD/sysroots/$1/sysroot
    unpack "$(portable_tarball "$1")" "$1"
}

# on_old_glibc PRELOAD PROGRAM ARGUMENT...
on_old_glibc() {
    local libraries=$SYSROOT/lib64:$PROBES/sim
    if [[ $ARCHITECTURE == "$(uname -m)" ]]; then
        plain LD_PRELOAD="$1" "$SYSROOT/lib64/ld-2.17.so" --library-path "$libraries" "${@:2}"
    else
        plain "qemu-$ARCHITECTURE" -L "$SYSROOT" -E LD_PRELOAD="$1" \
            -E LD_LIBRARY_PATH="$libraries" "${@:2}"
    fi
}

interposes() {
    use "$1"
    local library=$PWD/$1/lib/libgpushim.so
    LD_DEBUG=libs run -0 on_old_glibc "$library" "$PROBES/loader/loader" next
    assert_line --partial "calling init: $SYSROOT/lib64/libc.so.6"

    loader() { on_old_glibc "$library" "$PROBES/loader/loader" "$@"; }
    portable_checks loader

    printf 'limit = 64M\r\nverbosity = quiet\r\ngroup = old\r\n' >job.conf
    for entry_point in dlsym proc proc_v2; do
        local job=("$PROBES/clients/memory-dlopen" start 0 take linear 48M take linear 48M)
        ENTRY_POINT=$entry_point run -0 on_old_glibc "" "${job[@]}"
        assert_lines "take status=SUCCESS" "take status=SUCCESS"
        ENTRY_POINT=$entry_point GPUSHIM_CONFIG=job.conf run -0 on_old_glibc "$library" "${job[@]}"
        assert_lines "take status=SUCCESS" "take status=OUT_OF_MEMORY"
    done
}

command_works() {
    use "$1"
    run -0 on_old_glibc "" "$1/bin/gpushim" status --json
    assert_equal "$(jq type <<<"$output")" "$("$BUILD/gpushim" status --json | jq type)"
    # The static program is this machine's own, so that it runs after either command's exec.
    cc -static -xc - -o preload <<<'
        #include <stdio.h>
        #include <stdlib.h>
        int main(void) { puts(getenv("LD_PRELOAD")); }'
    run -0 --separate-stderr on_old_glibc "" "$1/bin/gpushim" run --limit 1G ./preload
    assert_output "$PWD/$1/lib/libgpushim.so"
}

@test "the x86-64 library interposes under glibc 2.17's own loader" {
    interposes x86_64
}

@test "the aarch64 library interposes under qemu, on glibc 2.17" {
    interposes aarch64
}

@test "the x86-64 command works there" {
    command_works x86_64
}

@test "the aarch64 command works there" {
    command_works aarch64
}

@test "they need only glibc 2.17, have no run path, and export what the usual build does" {
    exports() { readelf -W --dyn-syms "$1" | awk '$5 == "GLOBAL" && $7 != "UND" { print $8 }' | sort; }
    for architecture in x86_64 aarch64; do
        use $architecture
        run -0 readelf --dynamic --version-info $architecture/{bin/gpushim,lib/libgpushim.so}
        assert_equal "$(grep -o 'GLIBC_[0-9A-Z.]*' <<<"$output" | sort -V | tail -n 1)" GLIBC_2.17
        refute_line --regexp 'R(UN)?PATH'
        assert_equal "$(grep NEEDED <<<"$output" | grep -Ev '\[(lib(c|m|dl|rt|pthread)\.so|ld-linux)')" ""
        assert_equal "$(exports $architecture/lib/libgpushim.so)" "$(exports "$SHIM")"
        assert [ -s $architecture/share/doc/gpushim/jansson-license ]
    done
    for architecture in amd64 arm64; do
        run -0 dpkg-deb --field "$BUILD/dist/gpushim_$VERSION+glibc2.17_$architecture.deb" Architecture Depends
        assert_output "Architecture: $architecture"$'\nDepends: libc6 (>= 2.17)'
    done
}

@test "the main job runs from the portable tarball on today's glibc" {
    use "$(uname -m)"
    run_main_job 0 "$ARCHITECTURE/bin/gpushim" run --
    assert_rescued
}
