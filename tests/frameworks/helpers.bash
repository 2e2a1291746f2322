# shellcheck shell=bash
# Runs the scripts of this folder under real PyTorch, on the simulator.
# shellcheck source=tests/helpers.bash
source "$(dirname "${BASH_SOURCE[0]}")/../helpers.bash"

FRAMEWORKS=${FRAMEWORKS:-$BUILD/frameworks}
SCRIPTS=$ROOT/tests/frameworks
# The wheel finds its own libraries by path, so only a preload puts the stand-ins first.
STAND_INS="$SIM/libcudart.so.12 $SIM/libcufft.so.11 $SIM/libcudnn.so.9"

# python_plain SCRIPT ARGUMENT...
python_plain() {
    plain LD_PRELOAD="$STAND_INS" "$FRAMEWORKS/bin/python" -B "$SCRIPTS/$1" "${@:2}"
}

python_shimmed() {
    plain LD_PRELOAD="$SHIM $STAND_INS" "$FRAMEWORKS/bin/python" -B "$SCRIPTS/$1" "${@:2}"
}

# Whatever failed on the way was made good.
assert_no_cause() {
    assert_equal "$("$BUILD/gpushim" explain --json | jq -r .cause)" none
}

# The simulator drops kernels, so a result that needed one would mean nothing.
assert_no_kernel() {
    assert [ -s "$GPUSIM_TRACE" ]
    assert_equal "$(grep -c '^launch' "$GPUSIM_TRACE")" 0
}
