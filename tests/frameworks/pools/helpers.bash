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
        cases+=("$name XDG_STATE_HOME={}/state GPUSHIM_RUNTIME_DIR={}/runtime GPUSIM_TRACE={}/trace ${case#* }")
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
    export XDG_STATE_HOME=$folder/state GPUSHIM_RUNTIME_DIR=$folder/runtime GPUSIM_TRACE=$folder/trace
    LOGS=$XDG_STATE_HOME/gpushim
    [[ $status == "${2:-$status}" ]] ||
        fail "case $1 ended with $status, not $2:"$'\n'"$output"$'\n'"$(tail -n 20 <<<"$stderr")"
}

# The frameworks have much to say on stderr, but gpushim has said and logged nothing.
assert_shim_silent() {
    assert_equal "$(grep '^gpushim' <<<"$stderr")" ""
    assert_no_log
}

# beside MIB UNTIL: a case's words that start a neighbour on its card. See neighbour.sh.
beside() {
    echo "GPUSIM_STATE={}/card 'sh:$POOLS/neighbour.sh $1 $2'"
}

# both_ways ENV "NAME WORD..."...: runs each case under the shim, and as NAME-alone without it.
both_ways() {
    local case alone=()
    for case in "${@:2}"; do
        alone+=("${case%% *}-alone ${case#* }")
    done
    cases_plain "$1" "${alone[@]}" &
    cases_shimmed "$@"
    wait $!
}

# assert_as_alone NAME: the case finished, printed what it does alone, and gpushim was silent.
assert_as_alone() {
    use_case "$1-alone" 0
    local without=$output
    use_case "$1" 0
    assert_output "$without"
    assert_shim_silent
}

# assert_rescued NAME ERROR: alone the case dies of that error, and under the shim it finishes.
assert_rescued() {
    use_case "$1-alone"
    assert [ "$status" -ne 0 ]
    assert_regex "$stderr" "$2"
    use_case "$1" 0
}

# What TensorFlow and JAX must both do. Pass these to both_ways, and call the assertions below.
common_cases() {
    CASES=(
        "spill GPUSHIM_SPILL=4G holdn:20:500 data:8 where rfft:8:1024:check conv:4:8:16:3:check"
        "wait GPUSHIM_WAIT=1m $(beside 3072 waited) holdn:12:500 where"
        "exhausted hold:5000 hold:1500 hold:2000"
        "split GPUSHIM_FFT_WORKSPACE=64K rfft:64:1000:check irfft:64:1000:check"
    )
}

assert_spills() {
    assert_rescued spill 'OOM|RESOURCE_EXHAUSTED'
    assert_regex "$(values_of places)" '^d{14}[d~]*H[dH~]+$'
    assert_equal "$(values_of matches | xargs)" "yes yes yes"
    assert_equal "$(records rescue 'map(.action) | unique')" '["spill"]'
    refute_regex "$stderr" 'gpushim: .* failed'
}

# The cases `direct` and `async` choose those allocators, each framework in its own way.
assert_rescued_with_no_pool() {
    assert_rescued direct 'OOM|RESOURCE_EXHAUSTED'
    # JAX asks for one handle, which spills whole.
    assert_regex "$(values_of places)" '^dd[~H]$'
    assert_rescued async 'OOM|RESOURCE_EXHAUSTED'
    assert_equal "$(records rescue 'map(.action) | unique')" '["wait"]'
}

assert_waits() {
    assert_rescued wait 'OOM|RESOURCE_EXHAUSTED'
    assert_equal "$(values_of places)" dddddddddddd
    assert_equal "$(records rescue 'map(.action) | unique')" '["wait"]'
}

# assert_exhaustion_is_logged FRAMEWORK
assert_exhaustion_is_logged() {
    use_case exhausted-alone 1
    use_case exhausted 1
    assert_regex "$stderr" "gpushim: the job ended of [A-Za-z]+: it ran out of memory in $1's own pool"
    assert_regex "$(records notice 'map(select(.reason == "pool_exhausted"))[0].framework')" "^$1 [0-9]+\.[0-9]+"
    assert_regex "$("$BUILD/gpushim" explain --json | jq -r '.cause + " " + .where.file')" \
        "^pool_exhausted $POOLS/(job|frameworks).py\$"
}

assert_splits_rightly() {
    use_case split 0
    assert_equal "$(values_of matches | xargs)" "yes yes"
    assert_equal "$(records rescue 'map(.args.type + " " + .action)')" '["R2C fft_split","C2R fft_split"]'
}

# sweep_cases CARD...: for each card, cases that fill it with tensors of one size.
sweep_cases() {
    local card size
    CASES=()
    for card; do
        for size in ${SWEEP_SIZES:-110 470 1300}; do
            CASES+=("fill-$card-$size GPUSIM_MEMORY=$card GPUSIM_CONTEXT=300M GPUSIM_COMPUTE=off fill:$size")
        done
    done
}

# assert_same_capacity: after both_ways has run the sweep's cases.
assert_same_capacity() {
    local case without
    for case in "${CASES[@]}"; do
        use_case "${case%% *}-alone" 0
        without=$(values_of count)
        use_case "${case%% *}" 0
        assert [ "$without" -gt 0 ]
        assert_equal "${case%% *} $(values_of count)" "${case%% *} $without"
    done
}
