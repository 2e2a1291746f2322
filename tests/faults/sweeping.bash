# shellcheck shell=bash
# shellcheck source=tests/common/helpers.bash
source "$(dirname "${BASH_SOURCE[0]}")/../common/helpers.bash"

# The client's lines for a `take` step.
# shellcheck disable=SC2034 # for the files that load this one
GRANTED=$'take status=SUCCESS\n' REFUSED=$'take status=OUT_OF_MEMORY\n'

# sweep OUTPUT CLIENT ARGUMENT...: see sweep.c. It fails the calls of the driver, of the heap, of
# files, and of $LIBRARY if that is set. $output has the healthy run's messages.
# shellcheck disable=SC2154 # `run` sets $output
sweep() {
    # A run costs several times as much under the sanitizers.
    [[ -z ${SANITIZED:-} ]] || local -x SWEEP_MANNERS=once
    TIME_LIMIT=1800 run plain MALLOC_PERTURB_=165 GPUSIM_TRACE= HOME="$XDG_STATE_HOME" \
        SWEEP_KINDS="${SWEEP_KINDS:-driver malloc file ${LIBRARY:-}}" SWEEP_OUTPUT="$1" \
        LD_PRELOAD="$BUILD/faults/libgpushim.so" "$BUILD/faults/$2" "${@:3}"
    assert_success
    echo "# ${*:2}: $(grep ' runs, ' <<<"$output" | paste -sd ';' | sed 's/;/; /g')" >&3
}
