#!/usr/bin/env bats
# When the settings are read: variables that are set late or dropped early, and HAMi's.

load ../common/log_helpers

TAKE=(start 0 take linear 512M)
REFUSED="take status=OUT_OF_MEMORY" GRANTED="take status=SUCCESS"

setup() {
    common_setup
    cd "$BATS_TEST_TMPDIR" || return
}

# cards [VARIABLE=VALUE...]: the size that each of three devices has under the shim, in MiB.
cards() {
    values_of device_mib "$(shimmed GPUSIM_DEVICES=3 "$@" memory start 0 info start 1 info start 2 info)" | xargs
}

@test "a variable that is dropped before cuInit still holds" {
    local drop
    for drop in clearenv overwrite-environment "unsetenv GPUSHIM_LIMIT" "import clearenv fork"; do
        # shellcheck disable=SC2086 # several words
        run -0 shimmed memory $drop "${TAKE[@]}"
        assert_line "$GRANTED"
        # shellcheck disable=SC2086
        GPUSHIM_LIMIT=100M GPUSHIM_TRAEC=on run -0 shimmed memory $drop "${TAKE[@]}"
        refute_line "$GRANTED"
        assert_line --partial "GPUSHIM_TRAEC is not a setting"
        assert_equal "$(records failure 'map(.refused_by) | unique')" '["limit"]'
        forget_log
    done
}

@test "so do HOME and XDG_*, and what a config file uses, even in a huge environment" {
    mkdir -p "$HOME/.config/gpushim" xdg/gpushim
    echo 'limit = $QUOTA' >"$HOME/.config/gpushim/gpushim.conf"
    echo 'limit = 200M' >xdg/gpushim/gpushim.conf
    run -0 shimmed QUOTA=100M XDG_STATE_HOME= memory clearenv "${TAKE[@]}" info
    assert_equal "$(values_of device_mib)" 100
    assert [ -s "$HOME"/.local/state/gpushim/*.jsonl ]
    run -0 shimmed BIG{1..140}="$(printf %01000d 0)" SMALL{1..200}=1 env -u XDG_CONFIG_HOME \
        XDG_CONFIG_HOME="$PWD/xdg" memory clearenv start 0 info
    assert_equal "$(values_of device_mib)" 200
}

@test "a variable that is changed or emptied before cuInit takes its new value, and later does not" {
    export GPUSHIM_LIMIT=100M
    run -0 shimmed memory import setenv GPUSHIM_LIMIT 600M "${TAKE[@]}"
    assert_output "$GRANTED"
    run -0 shimmed memory import setenv GPUSHIM_LIMIT "" "${TAKE[@]}"
    assert_output "$GRANTED"
    run -0 shimmed memory init setenv GPUSHIM_LIMIT 600M "${TAKE[@]}"
    assert_line "$REFUSED"
}

@test "a limit or a mode that is set after the lookups holds for what was looked up" {
    check() {
        local job=(start 0 take-as-imported 512M)
        run -0 shimmed "memory$1" import setenv GPUSHIM_LIMIT 100M "${job[@]}"
        assert_line "$REFUSED"
        forget_log
        export GPUSHIM_LIMIT=100M
        run -0 shimmed "memory$1" import setenv GPUSHIM_MODE off "${job[@]}"
        assert_output "$GRANTED"
        run -0 shimmed "memory$1" import setenv GPUSHIM_EXCLUDE "memory$1" "${job[@]}"
        assert_output "$GRANTED"
        GPUSHIM_MODE=off run -0 shimmed "memory$1" import "${job[@]}"
        assert_output "$GRANTED"
        assert_no_log
        GPUSHIM_MODE=off run -0 shimmed "memory$1" import setenv GPUSHIM_MODE on "${job[@]}"
        assert_line "$REFUSED"
        unset GPUSHIM_LIMIT
    }
    each_entry_point check
}

@test "NVML follows the settings of the moment, also in a forked child" {
    allow_leaks
    run -0 shimmed memory nvml 0 fork setenv GPUSHIM_LIMIT 100M nvml 0 setenv GPUSHIM_LIMIT 200M start 0 info
    assert_equal "$(values_of total_mib | xargs)" "1024 100 200 100 200"
}

@test "a group and a trace that are set late hold" {
    run -0 shimmed memory import setenv GPUSHIM_GROUP late setenv GPUSHIM_TRACE on "${TAKE[@]}" \
        shell "GPUSHIM_TRACE=off memory start 0 usage"
    assert_line "used_mib=0 group_mib=512"
    assert_equal "$(records call 'map(.call) | [.[0], any(. == "cuCtxSetCurrent")]')" '["cuInit",true]'
}

@test "a log that has begun follows the final settings" {
    export GPUSHIM_TRACE=on
    run -0 shimmed memory import setenv GPUSHIM_LOG late.jsonl "${TAKE[@]}"
    assert_equal "$(log 'map(.call // .event)')" '["start","cuDriverGetVersion"]'
    assert_equal "$(jq -sc '[.[0].event, .[1].call, .[-1].event]' late.jsonl)" '["start","cuInit","summary"]'
    forget_log
    run -0 shimmed memory import setenv UNRELATED 1 "${TAKE[@]}"
    assert_equal "$(records start length)" 1
    forget_log
    run -0 shimmed memory import setenv GPUSHIM_LIMIT 100M "${TAKE[@]}"
    assert_equal "$(records start 'map(.settings.limit) | sort')" '["100M","none"]'
    check_schema "$LOGS"/*.jsonl
    run -0 gpushim explain
    assert_line --index 0 --partial "limit"
}

@test "only the final settings can be bad" {
    GPUSHIM_LIMIT=lots run -0 shimmed memory import setenv GPUSHIM_LIMIT 1G init
    assert_output "init status=SUCCESS"
    run -0 shimmed memory import setenv GPUSHIM_LIMIT lots init
    assert_line "init status=INVALID_VALUE"
}

@test "a relative path keeps its meaning if the program changes its folder before cuInit" {
    echo "limit = 100M" >job.conf
    GPUSHIM_CONFIG=job.conf GPUSHIM_LOG=job.jsonl run -0 shimmed memory import chdir "$HOME" "${TAKE[@]}"
    assert_line "$REFUSED"
    assert [ -s job.jsonl ]
}

@test "HAMi's variables set the limit, and a device's own beats the common one unless it is 0" {
    local value
    assert_equal "$(cards)" "1024 1024 1024"
    for value in 512m 512M 524288k 536870912 0.5g; do
        assert_equal "$(cards CUDA_DEVICE_MEMORY_LIMIT=$value)" "512 512 512"
    done
    assert_equal "$(cards CUDA_DEVICE_MEMORY_LIMIT_1=100m)" "1024 100 1024"
    assert_equal "$(cards CUDA_DEVICE_MEMORY_LIMIT{=200m,_0=0m,_1=300m,_2=})" "200 300 200"
    assert_equal "$(cards CUDA_DEVICE_MEMORY_LIMIT=0)" "1024 1024 1024"
    CUDA_DEVICE_MEMORY_LIMIT_0=100m run -0 shimmed memory clearenv "${TAKE[@]}"
    assert_line "$REFUSED"
}

@test "any limit of gpushim's own beats HAMi's variables, which are then not read" {
    export CUDA_DEVICE_MEMORY_LIMIT=100m CUDA_DEVICE_MEMORY_LIMIT_1=lots
    echo "limit = 0=300M,*=400M & 2=35%" >job.conf
    assert_equal "$(cards GPUSHIM_LIMIT=none)" "1024 1024 1024"
    assert_equal "$(cards GPUSHIM_CONFIG=job.conf)" "300 400 358.4"
}

@test "a bad value of HAMi's is refused" {
    export CUDA_DEVICE_MEMORY_LIMIT_1=4096
    run -0 shimmed memory init
    assert_line --partial 'bad limit "4096" in the environment variable CUDA_DEVICE_MEMORY_LIMIT_1: a small'
    assert_line "init status=INVALID_VALUE"
    run -2 gpushim config --json
    run -125 gpushim run true
}

@test "gpushim config shows that a limit is HAMi's, in text and in JSON" {
    export CUDA_DEVICE_MEMORY_LIMIT=4g
    run -0 gpushim config
    assert_line --regexp '^limit += 4g +# the environment variable CUDA_DEVICE_MEMORY_LIMIT$'
    assert_equal "$(CUDA_DEVICE_MEMORY_LIMIT_1=2g gpushim config --json | jq -c .settings.limit)" \
        '{"value":"1=2g,*=4g","from":"the environment variables CUDA_DEVICE_MEMORY_LIMIT_1, CUDA_DEVICE_MEMORY_LIMIT"}'
    assert_equal "$(gpushim config --limit 1G --json --config /dev/null | jq -c '[.settings.limit, .files[-1]]')" \
        '[{"value":"1G","from":"the flag --limit"},{"path":"/dev/null","read":true}]'
}

@test "gpushim run treats HAMi's limit like any other" {
    export CUDA_DEVICE_MEMORY_LIMIT=600m PATH=$BUILD:$PATH
    run -0 plain gpushim run memory "${TAKE[@]}" shell "memory ${TAKE[*]}"
    assert_line --index 0 "$GRANTED"
    assert_line "$REFUSED"
    run -0 plain gpushim run gpushim run --limit 900M memory start 0 info
    assert_equal "$(values_of device_mib)" 600
    echo "mode = observe" >job.conf
    run -0 gpushim run --config job.conf true
    assert_output --partial "the limit 600m does not hold"
}
