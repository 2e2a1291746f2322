# shellcheck shell=bash
# For the tests of the packages and the examples. Each test starts in an empty folder.
# shellcheck source=tests/frameworks/helpers.bash
source "$(dirname "${BASH_SOURCE[0]}")/../frameworks/helpers.bash"

VERSION=$(sed -n 's/^#define GPUSHIM_VERSION "\(.*\)"/\1/p' "$ROOT/include/gpushim.h")

setup() {
    common_setup
    unset PREFIX LIBDIR DESTDIR LD_PRELOAD "${!MAKE@}" MFLAGS
    cd "$BATS_TEST_TMPDIR" || return
}

# unpack TARBALL FOLDER
unpack() {
    mkdir -p "$2"
    tar -xzf "$1" -C "$2" --strip-components=1
}

# portable_tarball ARCHITECTURE
portable_tarball() {
    echo "$BUILD/dist/gpushim-$VERSION-linux-$1-glibc2.17.tar.gz"
}

# PyTorch's FFT whose work area does not fit, as tests/frameworks/main_job.bats has it.
MAIN_JOB=("$FRAMEWORKS/bin/python" -B "$SCRIPTS/main_job.py" rfft)

# run_main_job STATUS [LAUNCHER...]
run_main_job() {
    run "-$1" plain GPUSIM_MEMORY=256M LD_PRELOAD="$STAND_INS" "${@:2}" "${MAIN_JOB[@]}"
}

assert_rescued() {
    assert_line "matches the CPU"
    refute_output --partial ld.so
    assert_equal "$(records rescue 'map(.action)')" '["fft_split"]'
}
