# shellcheck shell=bash
# shellcheck source=tests/helpers.bash
source "$(dirname "${BASH_SOURCE[0]}")/../helpers.bash"

# sweep KINDS OUTPUT CLIENT ARGUMENT...: see sweep.c. $output has the healthy run's messages.
# shellcheck disable=SC2154 # `run` sets $output
sweep() {
    # A run costs several times as much under the sanitizers, so only allocations fail there.
    [[ -z ${SANITIZED:-} ]] || set -- malloc "${@:2}"
    TIME_LIMIT=900 run plain MALLOC_PERTURB_=165 GPUSIM_TRACE= LD_PRELOAD="$BUILD/faults/libgpushim.so" \
        SWEEP_KINDS="$1" SWEEP_OUTPUT="$2" "$BUILD/faults/$3" "${@:4}"
    assert_success
    echo "# ${*:3}: $(grep ' runs, ' <<<"$output" | paste -sd ';' | sed 's/;/; /g')" >&3
}
