# shellcheck shell=bash
# Runs job.py under real TensorFlow, JAX or ONNX Runtime, on the simulator and with no network.
#
# An ENV is the name of a requirements file here, and of its environment in the folder POOL_ENVS.
# These variables change one call:
#   IMPORTS=tf,jax   job.py's frameworks. ENV tensorflow has JAX, and borrows torch from FRAMEWORKS
#   LAUNCHER="..."   words that go before Python, such as those of `gpushim run`
# shellcheck source=tests/common/helpers.bash
source "$(dirname "${BASH_SOURCE[0]}")/../../common/helpers.bash"

POOL_ENVS=${POOL_ENVS:-$BUILD/pools}
FRAMEWORKS=${FRAMEWORKS:-$BUILD/frameworks}
POOLS=$ROOT/tests/frameworks/pools

pools_setup() {
    common_setup
    unset "${!TF_@}" "${!XLA_@}" "${!JAX_@}"
    export GPUSIM_MEMORY=8G
}

setup() {
    pools_setup
}

# A setup_file that runs cases for its tests to read calls this first.
pools_setup_file() {
    BATS_TEST_TMPDIR=$BATS_FILE_TMPDIR pools_setup
}

has_env() {
    [[ -x $POOL_ENVS/$1/bin/python ]]
}

# need_env ENV: a test of an older release begins with this, and has the bats tag `older`.
need_env() {
    has_env "$1" || skip "$1 is not in $POOL_ENVS"
}

# offline COMMAND...: `plain`, in a network of its own. These frameworks look for cloud metadata.
offline() {
    local isolate=(unshare --net)
    ((EUID == 0)) || isolate+=(--user --map-root-user)
    TIME_LIMIT=${TIME_LIMIT:-300} plain NO_GCE_CHECK=true TPU_SKIP_MDS_QUERY=1 "${isolate[@]}" "$@"
}

# pool_job PRELOAD ENV ARGUMENT...
pool_job() {
    local preload=$1 env=$2 imports variables=(OPENBLAS_NUM_THREADS=1) launcher
    case $env in
    tensorflow*) imports=${IMPORTS:-tf} ;;
    jax*) imports=${IMPORTS:-jax} ;;
    onnxruntime*) imports=${IMPORTS:-ort} ;;
    esac
    # These two are built for CUDA 13, and PyTorch finds its libraries by path.
    if [[ $imports == *ort* || $imports == *torch* ]]; then
        variables+=("GPUSIM_DRIVER_VERSION=${GPUSIM_DRIVER_VERSION:-13020}")
    fi
    if [[ $imports == *ort* ]]; then
        variables+=("LD_LIBRARY_PATH=$SIM:$SIM/blas")
    fi
    if [[ $imports == *torch* ]]; then
        preload+=" $SIM/libcudart.so.13 $SIM/libcufft.so.12 $SIM/libcudnn.so.9"
        variables+=("TORCH_PACKAGES=$(echo "$FRAMEWORKS"/lib/python*/site-packages)")
    fi
    # TensorFlow 2.1 has no code for later cards.
    if [[ $env == tensorflow-2.1 ]]; then
        variables+=("GPUSIM_CAPABILITY=${GPUSIM_CAPABILITY:-7.5}")
    fi
    read -ra launcher <<<"${LAUNCHER:-}"
    offline env "${variables[@]}" ${preload:+"LD_PRELOAD=$preload"} "${launcher[@]}" \
        "$POOL_ENVS/$env/bin/python" -B "$POOLS/job.py" "$imports" "${@:3}"
}

# pool_plain ENV WORD...: one ordinary process.
pool_plain() {
    pool_job "" "$@"
}

pool_shimmed() {
    pool_job "$SHIM" "$@"
}

# pool_cases PRELOAD ENV CASE...
pool_cases() {
    local case name cases=()
    for case in "${@:3}"; do
        name=${case%% *}
        rm -rf "$BATS_FILE_TMPDIR/cases/$name"
        cases+=("$name XDG_STATE_HOME={}/state GPUSIM_TRACE={}/trace ${case#* }")
    done
    pool_job "$1" "$2" --cases "$BATS_FILE_TMPDIR/cases" "${cases[@]}"
}

# cases_plain ENV "NAME WORD..."...: imports once, and runs each case with its own log and trace.
# It succeeds however the cases end. Their results last for the rest of the bats file.
cases_plain() {
    pool_cases "" "$@"
}

cases_shimmed() {
    pool_cases "$SHIM" "$@"
}

# use_case NAME [STATUS]: as if `run --separate-stderr` had just run that case, and as if its log
# and trace were the test's own. It fails unless the case ended with STATUS, if that is given.
# shellcheck disable=SC2034 # the variables are for the test, and for bats-assert
use_case() {
    local folder=$BATS_FILE_TMPDIR/cases/$1
    status=$(<"$folder/status") output=$(<"$folder/stdout") stderr=$(<"$folder/stderr")
    mapfile -t lines <"$folder/stdout"
    mapfile -t stderr_lines <"$folder/stderr"
    export XDG_STATE_HOME=$folder/state GPUSIM_TRACE=$folder/trace
    LOGS=$XDG_STATE_HOME/gpushim
    [[ $status == "${2:-$status}" ]] ||
        fail "case $1 ended with $status, not $2:"$'\n'"$output"$'\n'"$(tail -n 20 <<<"$stderr")"
}

# The frameworks have much to say on stderr, but gpushim has said and logged nothing.
assert_shim_silent() {
    assert_equal "$(grep '^gpushim' <<<"$stderr")" ""
    assert_no_log
}
