#!/usr/bin/env bats
# gpushim run.

load ../common/helpers

setup() {
    common_setup
    unset GPUSIM_TRACE LD_PRELOAD TF_DEVICE_MIN_SYS_MEMORY_IN_MB "${!PMI@}" "${!OMPI_@}"
    export PATH=$BUILD:$PATH GPUSIM_MEMORY=4G GPUSIM_COMPUTE=off GPUSHIM_RESERVE=0
    cd "$BATS_TEST_TMPDIR" || return
}

HOLD=(memory start 0 repeat 1 linear 640M shell)
FILL="GPUSHIM_VERBOSITY=quiet memory start 0 fill linear 128M"

# budget_is MIB COMMAND...: what a program at the end of the command is told of device 0.
budget_is() {
    run -0 --separate-stderr plain "${@:2}" memory start 0 info
    assert_output --regexp " device_mib=$1\$"
}

@test "a job that fails alone finishes under run" {
    export GPUSIM_MEMORY=256M GPUSIM_COMPUTE=on
    run -1 plain scenario large-fft
    run -0 plain gpushim run -- scenario large-fft
    assert_line --partial "checked:"
}

@test "every setting is a flag, in both forms" {
    local variable flag value count=0
    for variable in $(gpushim --help | grep -o '^  GPUSHIM_[A-Z_]*'); do
        flag=${variable#GPUSHIM_} && flag=${flag,,} && flag=--${flag//_/-}
        for value in /some/path 3G 3s observe quiet off; do
            gpushim config "$flag" "$value" &>/dev/null && break
        done
        assert_equal "$(gpushim run "$flag" "$value" printenv "$variable" 2>/dev/null)" "$value"
        assert_equal "$(gpushim run "$flag=$value" -- printenv "$variable" 2>/dev/null)" "$value"
        count=$((count + 1))
    done
    assert [ "$count" -ge 16 ]
}

@test "a flag beats the environment, a switch may stand alone, and the job's flags are its own" {
    GPUSHIM_LIMIT=1G budget_is 2048 gpushim run --limit 2G
    GPUSHIM_RECLAIM=off run -0 gpushim run --reclaim printenv GPUSHIM_RECLAIM
    assert_output on
    run -0 gpushim run printf '[%s]' --limit '' 'a b' -- --help
    assert_output '[--limit][][a b][--][--help]'
}

@test "a mistake exits 125 with its cause, and runs nothing" {
    refused() {
        run -125 --separate-stderr gpushim run "${@:2}"
        assert_output ""
        assert_equal "$stderr" "gpushim: $1"
    }
    refused 'bad limit "0.5" in the flag --limit: a small number with no unit is ambiguous; write 0.5M or 0.5G, or 50%' \
        --verbosity quiet --limit 0.5 echo ran
    GPUSHIM_MODE=of refused 'bad mode "of" in the environment variable GPUSHIM_MODE: it must be on, observe or off' echo ran
    refused 'bad reclaim "of" in the flag --reclaim: it must be on or off' --reclaim of --limit 1G -- echo ran
    refused '--lim is not a flag; did you mean --limit?' --lim=1G echo ran
    refused '--limit needs a value: --limit LIMIT' --limit '' echo ran
    refused '--group needs a value: --group NAME' --group -- echo ran
    refused '--log needs a value: --log PATH' --log
    refused 'run needs a command, as in: gpushim run --limit 6G -- python train.py' --limit 1G --
}

@test "a command that is missing exits 127, and one that cannot run 126" {
    run -127 gpushim run no-such-command
    assert_output "gpushim: no-such-command: command not found"
    printf '#!/bin/sh\r\ntrue\r\n' >windows
    printf '#!/no/python\n' >orphan
    run -126 gpushim run ./windows
    assert_output "gpushim: cannot run ./windows: Permission denied"
    run -126 gpushim run "$HOME"
    chmod +x windows orphan
    run -127 gpushim run ./windows
    assert_output "gpushim: cannot run ./windows: its lines end in CRLF, as on Windows"
    run -127 gpushim run ./orphan
    assert_output "gpushim: cannot run ./orphan: its interpreter /no/python is missing"
}

@test "a program for no known machine exits 126, and a script with no #! runs, as in a shell" {
    cp /bin/true foreign
    printf '\xff\xff' | dd of=foreign bs=1 seek=18 conv=notrunc status=none
    run -126 gpushim run ./foreign
    assert_output "gpushim: cannot run ./foreign: Exec format error"
    echo 'exit 7' >bare && chmod +x bare
    run -7 gpushim run ./bare
}

@test "a folder in PATH that may not be entered does not turn 127 into 126" {
    need_namespaces
    mkdir -m 0 shut && touch unusable
    # In a user namespace with no mapping, even root is held to a folder's mode.
    run -127 unshare --user env PATH="$PWD/shut:$PWD" "$BUILD/gpushim" run missing
    assert_output "gpushim: missing: command not found"
    run -126 unshare --user env PATH="$PWD/shut:$PWD" "$BUILD/gpushim" run unusable
}

@test "the pid, stdin, descriptors, signals and exit status are the program's own" {
    run -0 bash -c 'echo $$; exec gpushim run sh -c "echo \$\$"'
    assert_equal "${lines[1]}" "${lines[0]}"
    run -42 gpushim run sh -c 'cat; exit 42' <<<"typed"
    assert_output typed
    run -143 gpushim run sh -c 'kill -TERM $$'

    state() {
        env --ignore-signal=HUP --block-signal=USR1 "$@" grep -E '^(Sig[BIC]|Umask)' /proc/self/status
        "$@" ls /proc/self/fd
    }
    assert_equal "$(state gpushim run --config "$ROOT/tests/command/gpushim.conf")" "$(state)"
}

@test "in a container the program is PID 1, and each container has a group of its own" {
    need_namespaces
    contained() {
        unshare --map-root-user --pid --fork gpushim run sh -c 'echo $$ $GPUSHIM_GROUP'
    }
    run -0 contained
    assert_output --regexp '^1 auto:run-'
    refute_output "$(contained)"
}

@test "run needs no GPU, home, environment, /proc or writable folder" {
    not_sanitized "a sanitizer's options come from the environment"
    run -0 env -i "$BUILD/gpushim" run --limit 1G echo ran
    assert_output ran
    need_namespaces
    mkdir empty
    HOME=/no/home XDG_STATE_HOME='' GPUSHIM_RUNTIME_DIR=$PWD/empty/runtime run -0 plain \
        unshare --map-root-user --mount sh -c 'mount -t tmpfs -o ro none /proc &&
            mount -t tmpfs -o ro none empty && gpushim run memory start 0 take linear 1G'
    assert_output "take status=SUCCESS"
}

@test "an existing LD_PRELOAD is kept, behind one copy of ours" {
    local other=$BUILD/loader/libinterposer.so ours
    ours=$(realpath "$SHIM")
    cp "$SHIM" .
    for before in "$other" "$other $ours" "$PWD/libgpushim.so::$other"; do
        run -0 env LD_PRELOAD="$before" gpushim run gpushim run printenv LD_PRELOAD
        assert_output "$ours:$other"
    done
    run -0 plain LD_PRELOAD="$other" gpushim run --limit 64M memory start 0 take linear 48M take linear 32M
    assert_line --regexp "^interposer: $((48 * MIB))"
    assert_line "take status=OUT_OF_MEMORY"
}

@test "a preloaded cuFFT does not get round the library, and a sanitizer stays first" {
    GPUSIM_MEMORY=256M GPUSIM_COMPUTE=on run -0 plain LD_PRELOAD="$SIM/libcufft.so.11" \
        gpushim run scenario large-fft
    assert_line --partial "checked:"

    cc -shared -xc /dev/null -o libasan.so.8
    run -0 env LD_PRELOAD="$PWD/libasan.so.8 libm.so.6" gpushim run printenv LD_PRELOAD
    assert_output "$PWD/libasan.so.8:$(realpath "$SHIM"):libm.so.6"
}

@test "run finds its library in each layout, through a link, and with a space in the path" {
    local folder
    for folder in bin lib lib64 "lib/$(uname -m)-linux-gnu"; do
        rm -rf "my tools" && mkdir -p "my tools/bin" "my tools/$folder"
        cp "$BUILD/gpushim" "my tools/bin"
        cp "$SHIM" "my tools/$folder"
        ln -sf "my tools/bin/gpushim" link
        budget_is 1024 ./link run --limit 1G env --chdir=/
        assert_equal "$stderr" ""
    done
    LD_LIBRARY_PATH=/mine: run -0 ./link run ./link run printenv LD_LIBRARY_PATH LD_PRELOAD
    assert_output "/mine::$PWD/my tools/$folder"$'\nlibgpushim.so'
}

@test "a library that is missing, damaged or beyond the loader's reach stops the job" {
    mkdir a:b && cp "$BUILD/gpushim" "$SHIM" a:b
    run -125 a:b/gpushim run echo ran
    assert_output "gpushim: the loader cannot preload $PWD/a:b/libgpushim.so, because its path has a ':'. Move gpushim to a folder without one"

    mv a:b apart && echo damaged >apart/libgpushim.so
    run -125 apart/gpushim run echo ran
    assert_output --regexp "^gpushim: cannot load the library: $PWD/apart/libgpushim.so: "

    rm apart/libgpushim.so
    LD_LIBRARY_PATH=$BUILD run -0 apart/gpushim run printenv LD_PRELOAD
    assert_output "$(realpath "$SHIM")"
    ! PATH=$PATH:/sbin ldconfig -p | grep -q libgpushim || skip "gpushim is installed here"
    run -125 apart/gpushim run echo ran
    assert_output --partial "cannot find libgpushim.so"
}

@test "a static or set-uid program gets a warning, and runs" {
    cc -static -xc - -o static <<<'int main(void) { return 3; }'
    echo "#!$PWD/static" >script && chmod +x script
    for program in static script; do
        PATH=$PWD:$PATH run -3 gpushim run $program
        assert_output "gpushim: warning: $PWD/static is statically linked, so LD_PRELOAD cannot reach it and it is not protected"
    done
    run -3 gpushim run --exclude static ./static
    assert_output ""

    install -m 4755 /bin/true privileged
    run -0 gpushim run --limit 1G --verbosity quiet ./privileged
    assert_output --regexp '^gpushim: warning: ./privileged is set-uid'
}

@test "a job's processes share its limit, and two jobs do not" {
    run -0 plain gpushim run --limit 1G "${HOLD[@]}" "$FILL"
    assert_output "granted=3 status=OUT_OF_MEMORY"
    GPUSHIM_LIMIT=1G run -0 plain gpushim run "${HOLD[@]}" \
        "env -u GPUSHIM_GROUP -u GPUSHIM_OUTER_LIMIT gpushim run env $FILL"
    assert_output "granted=8 status=OUT_OF_MEMORY"
}

@test "the group is the inherited one, else the Slurm or MPI job's" {
    group() { env "$@" gpushim run printenv GPUSHIM_GROUP; }
    assert_equal "$(group GPUSHIM_GROUP=mine SLURM_JOB_ID=7)" mine
    assert_equal "$(group SLURM_JOB_ID=7 PMIX_NAMESPACE=x)" auto:slurm-7
    assert_equal "$(group PMIX_NAMESPACE=prterun-a-1@1)" auto:mpi-prterun-a-1@1
    refute [ "$(group PMIX_NAMESPACE="$(seq -s- 99)")" = "$(group PMIX_NAMESPACE="$(seq -s- 98)")" ]
    run -0 gpushim run sh -c 'echo $GPUSHIM_GROUP; gpushim run printenv GPUSHIM_GROUP'
    assert_equal "${lines[1]}" "${lines[0]}"
}

@test "ranks that have a socket to one proxy share a group" {
    run -0 python3 -c 'import os, socket, subprocess
print(f"auto:mpi-{os.getpid()}", flush=True)
for ours, theirs in socket.socketpair(), socket.socketpair():
    os.environ["PMI_FD"] = str(theirs.fileno())
    subprocess.run("gpushim run printenv GPUSHIM_GROUP".split(), pass_fds=[theirs.fileno()])'
    assert_equal "${lines[*]}" "${lines[0]} ${lines[0]} ${lines[0]}"
    PMI_FD=0 run -0 gpushim run printenv GPUSHIM_GROUP </dev/null
    assert_output --regexp '^auto:run-'
}

@test "with no usable runtime_dir the job runs, with a warning only under a limit" {
    export GPUSHIM_RUNTIME_DIR=/dev/null/runtime GPUSHIM_LOG=off GPUSHIM_VERBOSITY=quiet
    run -0 plain gpushim run memory start 0 take linear 640M take linear 640M
    assert_lines "take status=SUCCESS" "take status=SUCCESS"
    run -0 --separate-stderr plain gpushim run --limit 1G memory start 0 take linear 640M take linear 640M
    assert_lines "take status=SUCCESS" "take status=OUT_OF_MEMORY"
    assert_equal "${#stderr_lines[@]}" 1
    assert_regex "$stderr" 'The limit now holds for each process alone$'
    run -0 plain gpushim run --group mine memory init
    assert_line "init status=INVALID_VALUE"
}

@test "an inner run can only tighten the limit" {
    local outer=(gpushim run --limit 1G)
    echo 'limit = 1G' >outer.conf
    budget_is 512 "${outer[@]}" gpushim run --limit 512M
    assert_equal "$stderr" ""
    budget_is 1024 "${outer[@]}" gpushim run
    assert_equal "$stderr" ""
    budget_is 1024 "${outer[@]}" gpushim run --limit 2G
    assert_equal "$stderr" 'gpushim: limit "2G" is not used: an outer gpushim run has the limit 1G, and an inner one can only tighten it'
    budget_is 1024 "${outer[@]}" gpushim run --limit none
    budget_is 1024 "${outer[@]}" env GPUSHIM_LIMIT=2G gpushim run
    budget_is 1024 gpushim run --config outer.conf gpushim run --config /dev/null
    budget_is 1024 "${outer[@]}" gpushim run --limit 50%
    budget_is 512 "${outer[@]}" gpushim run --limit 12.5% gpushim run --limit 768M
    budget_is 1024 "${outer[@]}" gpushim run --limit 1=512M
    budget_is 2048 gpushim run gpushim run --limit 2G
    budget_is 2048 "${outer[@]}" --mode observe gpushim run --mode on --limit 2G
}

@test "an inner run cannot leave the outer one's limit by another setting" {
    for setting in group=other mode=off mode=observe exclude=memory runtime-dir=elsewhere; do
        echo "$setting" >inner.conf
        for way in "gpushim run --$setting" \
            "env -u GPUSHIM_GROUP -u GPUSHIM_RUNTIME_DIR gpushim run --config inner.conf"; do
            run -0 --separate-stderr plain gpushim run --limit 1G "${HOLD[@]}" "$way env $FILL"
            assert_output "granted=3 status=OUT_OF_MEMORY"
            assert_regex "$stderr" 'is not used: an outer gpushim run has the limit 1G'
        done
    done
    run -0 gpushim run gpushim run --group other printenv GPUSHIM_GROUP
    assert_output other
}

@test "an inner run's config file cannot move a runtime_dir that the outer one left at the default" {
    echo 'runtime_dir = elsewhere' >inner.conf
    run -0 env -u GPUSHIM_RUNTIME_DIR gpushim run --limit 1G gpushim run --config inner.conf \
        env -u GPUSHIM_OUTER_LIMIT gpushim config
    assert_line --regexp '^runtime_dir += auto '
}

@test "a limit that a file's mode undoes gets a warning, even when quiet" {
    printf 'mode = observe\nverbosity = quiet\nlimit = 2G\n' >site.conf
    export GPUSHIM_CONFIG=site.conf
    budget_is 4096 gpushim run --limit 1G
    assert_equal "$stderr" "gpushim: warning: the limit 1G does not hold, because mode is observe in $PWD/site.conf:1; add --mode on"
    budget_is 1024 gpushim run --limit 1G --mode on
    assert_equal "$stderr" ""
    for flags in "" "--limit=1G --mode=observe"; do
        # shellcheck disable=SC2086
        budget_is 4096 gpushim run $flags
        assert_equal "$stderr" ""
    done
}

@test "exclude knows a script by its own name" {
    printf '#!%s\n%s\n' "$(python3 -c 'import sys; print(sys.executable)')" "if True:
        import ctypes
        cuda, total = ctypes.CDLL('libcuda.so.1'), ctypes.c_size_t()
        cuda.cuInit(0)
        cuda.cuDeviceTotalMem_v2(ctypes.byref(total), 0)
        print(total.value >> 20)" >monitor
    chmod +x monitor
    run -0 plain gpushim run --limit 1G ./monitor
    assert_output 1024
    run -0 plain gpushim run --limit 1G --exclude monitor ./monitor
    assert_output 4096
}

@test "relative paths survive a change of folder" {
    echo 'limit = 1G' >job.conf
    mkdir elsewhere
    GPUSHIM_RUNTIME_DIR=groups run -0 plain gpushim run --config job.conf --log job.jsonl \
        "${HOLD[@]}" "cd elsewhere && $FILL"
    assert_output "granted=3 status=OUT_OF_MEMORY"
    assert [ -s job.jsonl ]
    assert_equal "$(ls elsewhere)" ""
}

@test "run changes no variable of the user's" {
    changes() {
        comm -13 <(env | sort) <(gpushim run env | sort) | grep -v '^GPUSHIM_OUTER\|^_=' |
            cut -d= -f1 | xargs
    }
    export TF_FORCE_GPU_ALLOW_GROWTH=true XLA_PYTHON_CLIENT_MEM_FRACTION=.5 LD_LIBRARY_PATH=/mine
    assert_equal "$(changes)" "GPUSHIM_GROUP LD_PRELOAD"
    export GPUSHIM_LIMIT=6G GPUSHIM_GROUP=mine
    assert_equal "$(changes)" LD_PRELOAD
}
