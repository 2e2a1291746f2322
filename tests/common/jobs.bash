# shellcheck shell=bash
# Jobs in the background, which hold what they have until a test lets them go.
# shellcheck source=tests/common/helpers.bash
source "$(dirname "${BASH_SOURCE[0]}")/helpers.bash"

jobs_setup() {
    common_setup
    unset GPUSIM_TRACE
    cd "$BATS_TEST_TMPDIR" || return
    export GPUSIM_STATE=$BATS_TEST_TMPDIR/cards GPUSIM_COMPUTE=off
    export PATH=$BUILD:$CLIENTS:$PATH LD_LIBRARY_PATH=$SIM:$SIM/handles
    declare -gA PIDS=()
    OPEN_FOLDER= # one outside the test's own, for teardown to remove
}

teardown() {
    touch "$BATS_TEST_TMPDIR/go.all"
    ((${#PIDS[@]} == 0)) || kill_jobs "${!PIDS[@]}"
    [[ -z ${OPEN_FOLDER:-} ]] || rm -rf "$OPEN_FOLDER"
}

# Moves the test to a folder that every user can reach, with copies of the programs and one board.
open_to_all() {
    OPEN_FOLDER=$(mktemp -d)
    chmod 1777 "$OPEN_FOLDER"
    cp "$BUILD/gpushim" "$SHIM" "$SIM"/lib{cuda,nvidia-ml}.so.1 "$OPEN_FOLDER"
    cp "$CLIENTS/memory-dlopen" "$OPEN_FOLDER/memory"
    cd "$OPEN_FOLDER" || return
    install -m 666 /dev/null cards
    export PATH=$PWD:$PATH LD_LIBRARY_PATH=$PWD HOME=$PWD GPUSIM_STATE=$PWD/cards
    export GPUSHIM_QUEUE_DIR=$PWD/queue GPUSHIM_RUNTIME_DIR=$PWD
}

# Prints a setting under which only the driver is found.
without_nvml() {
    mkdir -p driver
    cp "$SIM/libcuda.so.1" driver
    echo LD_LIBRARY_PATH="$PWD/driver"
}

# kill_jobs NAME...: SIGKILL, with no message from bash.
kill_jobs() {
    local name
    for name; do
        { kill -KILL "${PIDS[$name]}" && wait "${PIDS[$name]}"; } 2>/dev/null || true
    done
}

# hold NAME: a shell command that says that it has started, and where, and lasts until `let_go NAME`.
hold() {
    echo "echo \$DEVICE/\$CUDA_VISIBLE_DEVICES >new.$1; mv new.$1 started.$1;" \
        "until [ -e go.$1 ] || [ -e go.all ] || [ ! -e started.$1 ]; do sleep 0.05; done"
}

# launch NAME [VARIABLE=VALUE...] COMMAND...: its output goes to out.NAME.
launch() {
    env --default-signal=INT "${@:2}" >"out.$1" 2>&1 3>&- &
    PIDS[$1]=$!
}

started() {
    eventually test -e "started.$1"
}

waits() {
    eventually grep -qs "gpushim: waiting for" "out.$1"
}

has_ended() {
    ! kill -0 "${PIDS[$1]}" 2>/dev/null
}

# ends NAME STATUS: leaves its output in $output.
ends() {
    local ending=0
    eventually has_ended "$1"
    wait "${PIDS[$1]}" || ending=$?
    unset "PIDS[$1]"
    run cat "out.$1"
    assert_equal "$ending" "$2"
}

let_go() {
    touch "go.$1"
    ends "$1" 0
}

are_started() {
    [[ $(compgen -G 'started.*' | wc -l) == "$1" ]]
}

are_waiting() {
    [[ $(gpushim status --json | jq '.processes | map(select(.waiting)) | length') == "$1" ]]
}

# Five jobs, named 1 to 5, are on two devices. Whichever device comes free must be taken at once.
serve_five_on_two() {
    local count name
    for count in 2 3 4 5; do
        eventually are_started $count
        eventually are_waiting $((5 - count))
        for name in "${!PIDS[@]}"; do
            [[ ! -e started.$name ]] || cat "started.$name"
        done | sort >places
        assert_equal "$(uniq places | wc -l)" 2
        for name in "${!PIDS[@]}"; do
            if [[ -e started.$name && $(<"started.$name") == "$(sed -n "$((count % 2 + 1))p" places)" ]]; then
                let_go "$name"
                break
            fi
        done
    done
    let_go "${!PIDS[@]}"
    rm started.* go.*
}
