# shellcheck shell=bash
# Runs the scripts of this folder under real PyTorch, on the simulator.
# shellcheck source=tests/common/helpers.bash
source "$(dirname "${BASH_SOURCE[0]}")/../common/helpers.bash"

FRAMEWORKS=${FRAMEWORKS:-$BUILD/frameworks}
SCRIPTS=$ROOT/tests/frameworks

# The wheel finds its own libraries by path, so only a preload puts the stand-ins first. They and
# the driver are those of the CUDA release that this PyTorch was built for. A job that multiplies
# matrices also needs BLAS_STAND_INS.
# shellcheck disable=SC2034 # these variables are for common_setup, and the files that load this one
if grep -qs "^cuda.* = '12\." "$FRAMEWORKS"/lib/python*/site-packages/torch/version.py; then
    STAND_INS="$SIM/libcudart.so.12 $SIM/libcufft.so.11 $SIM/libcudnn.so.9"
    BLAS_STAND_INS="$SIM/blas/libcublas.so.12 $SIM/blas/libcublasLt.so.12"
    SIM_DRIVER_VERSION=12090
else
    STAND_INS="$SIM/libcudart.so.13 $SIM/libcufft.so.12 $SIM/libcudnn.so.9"
    BLAS_STAND_INS="$SIM/blas/libcublas.so.13 $SIM/blas/libcublasLt.so.13"
    SIM_DRIVER_VERSION=13020
fi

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
