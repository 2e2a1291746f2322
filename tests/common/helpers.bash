# shellcheck shell=bash
# What the bats files share. Each test gets its own home, log folder and simulated cards.
# shellcheck disable=SC2034 # the variables are for the files that load this one

bats_require_minimum_version 1.5.0

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
BUILD=${BUILD:-$ROOT/build}
SHIM=$BUILD/libgpushim.so
SIM=$BUILD/sim
CLIENTS=$BUILD/clients
NVIDIA_INCLUDE=$BUILD/nvidia/include
NVIDIA_LIB=$BUILD/nvidia/lib
MIB=$((1 << 20))
GIB=$((1 << 30))

common_setup() {
    bats_load_library bats-support
    bats_load_library bats-assert
    unset "${!GPUSHIM_@}" "${!GPUSIM_@}" "${!SLURM_@}" CUDA_VISIBLE_DEVICES RANK WSL_DISTRO_NAME \
        XDG_CONFIG_HOME "${!CUDA_DEVICE_MEMORY_LIMIT@}"
    ulimit -c 0
    export HOME=$BATS_TEST_TMPDIR/home XDG_STATE_HOME=$BATS_TEST_TMPDIR/state
    export GPUSHIM_RUNTIME_DIR=$BATS_TEST_TMPDIR/runtime
    export GPUSIM_TRACE=$BATS_TEST_TMPDIR/trace
    [[ -z ${SIM_DRIVER_VERSION:-} ]] || export GPUSIM_DRIVER_VERSION=$SIM_DRIVER_VERSION
    mkdir -p "$HOME"
    LOGS=$XDG_STATE_HOME/gpushim
}

setup() {
    common_setup
}

# plain COMMAND...: runs it on the simulator. A bare name is looked for among the clients first.
plain() {
    # cuDNN 7 on the default card is warned about.
    [[ ${CUDNN_MAJOR:-} != 7 ]] || local -x GPUSIM_CAPABILITY=${GPUSIM_CAPABILITY:-7.5}
    timeout --kill-after=5 "${TIME_LIMIT:-120}" \
        env PATH="$CLIENTS:$PATH" LD_LIBRARY_PATH="$SIM:$SIM/handles" "$@"
}

# shimmed COMMAND...: the same under libgpushim.so.
shimmed() {
    plain LD_PRELOAD="$SHIM" "$@"
}

# log FILTER: jq over the array of every record that this test's processes have logged.
log() {
    cat "$LOGS"/*.jsonl | jq --slurp --compact-output --raw-output "$1"
}

# records EVENT FILTER: the same over the records of one event, probes left out.
records() {
    log "map(select(.event == \"$1\" and (.probe | not))) | $2"
}

# assert_lines LINE...: the output of the last `run` is exactly these lines.
assert_lines() {
    assert_output "$(printf '%s\n' "$@")"
}

# values_of KEY [TEXT]: each value that is printed as KEY=VALUE, by default by the last `run`.
# shellcheck disable=SC2154 # `run` sets $output
values_of() {
    grep -oP "(^| )$1=\K\S+" <<<"${2-$output}"
}

assert_no_log() {
    [[ ! -e $LOGS ]] || fail "there is a log: $(cat "$LOGS"/*)"
}

forget_log() {
    rm -rf "$LOGS" "$GPUSIM_TRACE"
}

# not_sanitized REASON: the rest of the test does not run under `make test-sanitizers`.
not_sanitized() {
    [[ -z ${SANITIZED:-} ]] || skip "$1"
}

# A forked child drops its parent's tables without freeing them, so as not to copy their pages.
allow_leaks() {
    [[ -z ${SANITIZED:-} ]] || ASAN_OPTIONS+=:detect_leaks=0
}

need_namespaces() {
    not_sanitized "LeakSanitizer needs its own view of /proc"
    unshare --user --map-root-user --pid --mount --fork true 2>/dev/null || skip "no user namespaces here"
}

# each_entry_point FUNCTION: calls FUNCTION SUFFIX for each way that a program can reach the driver:
# linked, by dlsym, and by both forms of cuGetProcAddress. SUFFIX ends the name of a client.
each_entry_point() {
    local entry_point addresses
    echo "entry point: linked"
    "$1" ""
    forget_log
    echo "entry point: dlsym"
    ENTRY_POINT=dlsym "$1" -dlopen
    forget_log
    for entry_point in proc proc_v2; do
        for addresses in exported private; do
            echo "entry point: $entry_point, $addresses addresses"
            ENTRY_POINT=$entry_point GPUSIM_PROC_ADDRESS=$addresses "$1" -dlopen
            forget_log
        done
    done
}

# eventually COMMAND...: repeats it until it succeeds, for a minute at most.
eventually() {
    local deadline=$((SECONDS + 60))
    until "$@"; do
        ((SECONDS < deadline)) || fail "it never came true: $*" || return
        sleep 0.02
    done
}

# library_named PATH: makes a stand-in for a framework's library, and prints where it is.
library_named() {
    install -D "$BUILD/loader/libthrough.so" "$BATS_TEST_TMPDIR/$1"
    echo "$BATS_TEST_TMPDIR/$1"
}
