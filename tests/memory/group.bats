#!/usr/bin/env bats
# Processes that share a limit, through the group's roster: a file in runtime_dir.
#
# The card has 4 GiB and the limit is 1 GiB. Most tests run $FILL, which takes blocks of 128 MiB until
# one is refused, beside a member that holds 640 MiB. So granted=3 means that the limit is shared, and
# granted=8 that the other member is not counted. The `shell` step of the memory client runs a command
# while that client holds its memory.

load ../common/helpers

setup() {
    common_setup
    unset GPUSIM_TRACE
    export GPUSIM_MEMORY=4G GPUSIM_COMPUTE=off
    export GPUSHIM_LIMIT=1G GPUSHIM_GROUP=job GPUSHIM_RESERVE=0 GPUSHIM_VERBOSITY=quiet GPUSHIM_LOG=off
    export PATH=$BUILD:$PATH
    ROSTERS="$GPUSHIM_RUNTIME_DIR/*.roster2"
}

FILL="memory start 0 fill linear 128M"
# A member looks for its file at most twice a second.
UNTIL_NEXT_LOOK="sleep 0.6"

# beside_member COMMAND STEP...: runs the command while a member holds 640 MiB, and then has that
# member take the steps.
beside_member() {
    shimmed memory start 0 repeat 1 linear 640M shell "$@"
}

@test "members share the limit and see each other in the figures, and others do not" {
    run -0 beside_member "$FILL give-all info usage; memory nvml 0; GPUSHIM_GROUP=other $FILL; GPUSHIM_GROUP= $FILL"
    assert_output "granted=3 status=OUT_OF_MEMORY
free_mib=384 total_mib=1024 device_mib=1024
used_mib=0 group_mib=640
nvml free_mib=384 used_mib=640 total_mib=1024
granted=8 status=OUT_OF_MEMORY
granted=8 status=OUT_OF_MEMORY"
}

@test "a refusal's record and message have the group's total" {
    GPUSHIM_LOG='' GPUSHIM_VERBOSITY='' run -0 beside_member "$FILL"
    assert_line --partial "this process holds 384 MiB and its group 1 GiB of its limit of 1 GiB"
    assert_equal "$(records failure '.[0].memory | [.used, .group_used]')" "[$((384 * MIB)),$GIB]"
}

@test "each member is held to its own limit against the group's total" {
    run -0 beside_member "GPUSHIM_LIMIT=768M $FILL; GPUSHIM_LIMIT=2G $FILL; GPUSHIM_LIMIT=512M $FILL"
    assert_lines "granted=1 status=OUT_OF_MEMORY" "granted=11 status=OUT_OF_MEMORY" \
        "granted=0 status=OUT_OF_MEMORY"
}

@test "a device is known by its UUID, whatever its ordinal" {
    GPUSIM_DEVICES=2 run -0 beside_member "CUDA_VISIBLE_DEVICES=1,0 $FILL start 1 fill linear 128M"
    assert_lines "granted=8 status=OUT_OF_MEMORY" "granted=3 status=OUT_OF_MEMORY"
}

@test "what a member gives back on any route is free for the others at once" {
    local route steps=() wanted=()
    for route in $(plain memory routes); do
        steps+=(repeat 2 "$route" 256M shell "$FILL" give-all shell "$FILL")
        wanted+=("granted=4 status=OUT_OF_MEMORY" "granted=8 status=OUT_OF_MEMORY")
    done
    run -0 shimmed memory start 0 "${steps[@]}"
    assert_lines "${wanted[@]}"
}

@test "a member that churns blocks of any size claims nothing beyond what it holds" {
    run -0 shimmed memory start 0 churn 200 linear 2M shell "memory start 0 usage" \
        churn 200 linear 4096 shell "memory start 0 usage"
    assert_lines "used_mib=0 group_mib=0" "used_mib=0 group_mib=0"
}

@test "over 10,000 races the limit is never passed, and someone always wins" {
    GPUSHIM_GROUP='' run -0 shimmed group races 2 100 600M
    assert_output "granted in a round: fewest=2 most=2"
    run -0 shimmed group races 2 10000 600M
    assert_output "granted in a round: fewest=1 most=1"
    run -0 shimmed group races 256 4 100M
    assert_output "granted in a round: fewest=10 most=10"
}

# with_roster_locked COMMAND...: as if a member had been stopped while it had the roster's lock.
with_roster_locked() {
    shimmed memory start 0
    # shellcheck disable=SC2086 # a pattern
    shimmed python3 -c 'import fcntl, subprocess, sys
roster = open(sys.argv[1], "r+")
fcntl.lockf(roster, fcntl.LOCK_EX, 1)
sys.exit(subprocess.call(sys.argv[2:]))' $ROSTERS "$@"
}

@test "a stopped member delays the others, and the limit holds without its lock" {
    run -0 with_roster_locked group races 2 300 600M
    assert_output --regexp '^granted in a round: fewest=[01] most=1$'
}

@test "over 1,000 SIGKILLs in mid-allocation nobody hangs and nothing leaks" {
    not_sanitized "a thousand starts take too long"
    run -0 shimmed group kills 1000 1G
    assert_output "all of the limit came back 1000 times"
}

@test "a member's memory returns at exec, and at its death while a forked child lives" {
    run -0 shimmed memory start 0 repeat 1 linear 640M exec-shell "$FILL"
    assert_output "granted=8 status=OUT_OF_MEMORY"
    run -137 shimmed memory start 0 repeat 1 linear 640M fork-shell "$FILL" kill
    assert_output "granted=8 status=OUT_OF_MEMORY"
}

@test "a forked child that exits, and a close of every descriptor, leave the count alone" {
    allow_leaks
    run -0 shimmed memory start 0 repeat 1 linear 640M reuse-descriptors "$BATS_TEST_TMPDIR/own" fork shell "$FILL"
    assert_lines "granted=3 status=OUT_OF_MEMORY" "granted=3 status=OUT_OF_MEMORY"
    assert [ ! -s "$BATS_TEST_TMPDIR/own" ]
}

@test "members in separate PID namespaces, each with pid 1, count each other and are refunded" {
    need_namespaces
    local apart="unshare --user --map-root-user --pid --fork"
    # shellcheck disable=SC2086 # several words
    run -0 shimmed $apart memory start 0 repeat 1 linear 640M shell "$apart $FILL; $apart $FILL; gpushim status --json"
    assert_equal "${lines[*]:0:2}" "granted=3 status=OUT_OF_MEMORY granted=3 status=OUT_OF_MEMORY"
    assert_equal "$(jq -c '.processes | map([.pid, .used])' <<<"${lines[2]}")" "[[1,$((640 * MIB))]]"
}

@test "the files are private, and those of finished groups are swept away" {
    umask 0
    for name in one ../two "three four"; do
        GPUSHIM_GROUP=$name run -0 shimmed memory start 0
    done
    # shellcheck disable=SC2086 # a pattern
    run -0 stat -c %a "$GPUSHIM_RUNTIME_DIR" $ROSTERS
    assert_output $'700\n1600'
}

@test "a runtime_dir that others can write to gets a private folder inside it" {
    mkdir -m 1777 "$GPUSHIM_RUNTIME_DIR"
    run -0 beside_member "$FILL"
    assert_output "granted=3 status=OUT_OF_MEMORY"
    assert_equal "$(stat -c %a "$GPUSHIM_RUNTIME_DIR/gpushim-runtime-$EUID")" 700
}

refuses_to_start() {
    run -0 "$@" memory init
    assert_line --index 0 --regexp '^gpushim: cannot join group "job": .* Set GPUSHIM_RUNTIME_DIR'
    assert_line --index 1 "init status=INVALID_VALUE"
}

@test "the refusal to start without the group is logged" {
    touch "$GPUSHIM_RUNTIME_DIR"
    GPUSHIM_LOG=auto refuses_to_start shimmed
    assert_equal "$(records failure 'map([.call, .status])')" '[["cuInit",1]]'
}

@test "a planted link is never followed" {
    local target=$BATS_TEST_TMPDIR/target roster
    shimmed memory start 0
    roster=$(compgen -G "$ROSTERS")
    echo precious >"$target"
    for plant in "ln -sf $target" "ln -f $target" "ln -sf $target.new" mkfifo mkdir; do
        rm -r "$roster"
        $plant "$roster"
        refuses_to_start shimmed
    done
    assert_equal "$(cat "$target"*)" precious

    mkdir "$target.folder"
    ln -s "$target.folder" "$target.link"
    GPUSHIM_RUNTIME_DIR=$target.link/ refuses_to_start shimmed
    assert_equal "$(ls "$target.folder")" ""
}

@test "with no usable runtime_dir a named group fails clearly, and any other job runs" {
    export GPUSHIM_RUNTIME_DIR=/dev/null/runtime
    refuses_to_start shimmed
    assert_output --partial "Not a directory"
    GPUSHIM_GROUP='' run -0 shimmed sh -c "$FILL"
    assert_output "granted=8 status=OUT_OF_MEMORY"
    GPUSHIM_MODE=observe run -0 shimmed memory init
    assert_line "init status=SUCCESS"
}

@test "a roster that cannot be written fails clearly, with no signal" {
    not_sanitized "writing the counters for coverage passes a file size limit"
    refuses_to_start shimmed sh -c 'ulimit -f 0; exec "$@"' -
}

@test "a roster on a full file system fails clearly" {
    need_namespaces
    mkdir "$GPUSHIM_RUNTIME_DIR"
    refuses_to_start shimmed unshare --user --map-root-user --mount sh -c \
        'mount -t tmpfs -o size=4k,mode=700 none "$0" && head -c 4096 /dev/zero >"$0/filler" && exec "$@"' \
        "$GPUSHIM_RUNTIME_DIR"
    assert_output --partial "No space left on device"
}

@test "a damaged roster with no live member does no harm" {
    shimmed memory start 0
    head -c 3000000 /dev/urandom >"$(compgen -G "$ROSTERS")"
    run -0 beside_member "$FILL"
    assert_output "granted=3 status=OUT_OF_MEMORY"
}

# assert_damage_mends COMMAND: which damages the roster of a live member.
assert_damage_mends() {
    run -0 beside_member "$1; $FILL" repeat 1 linear 128M shell "$FILL"
    assert_line --index 0 --regexp '^gpushim: group "job": .* was damaged\.'
    assert_equal "$(grep -v '^gpushim: ' <<<"$output" | paste -s -d ' ')" \
        "granted=8 status=OUT_OF_MEMORY granted=2 status=OUT_OF_MEMORY"
}

@test "overwriting under a live member is announced, caps each process, and mends itself" {
    assert_damage_mends "shred -x -n 1 $ROSTERS"
    assert_damage_mends "shred -x -n 0 --zero $ROSTERS"
}

@test "a roster that is cut short under an idle member mends itself too" {
    assert_damage_mends "truncate -s 0 $ROSTERS; $UNTIL_NEXT_LOOK"
    assert_damage_mends "truncate -s 3 $ROSTERS; $UNTIL_NEXT_LOOK"
}

@test "a deleted roster or folder is announced, and each process stays capped" {
    for victim in "$ROSTERS" "$GPUSHIM_RUNTIME_DIR"; do
        run -0 beside_member "rm -r $victim; $UNTIL_NEXT_LOOK" repeat 1 linear 128M shell "$FILL"
        assert_line --index 0 --regexp '^gpushim: group "job": .* was deleted\.'
        assert_line --index 1 "granted=2 status=OUT_OF_MEMORY"
    done
    run -0 beside_member "rm -r $GPUSHIM_RUNTIME_DIR; touch $GPUSHIM_RUNTIME_DIR; $UNTIL_NEXT_LOOK" fill linear 128M
    assert_line --partial "The limit now holds for each process alone"
    assert_line "granted=3 status=OUT_OF_MEMORY"
}

@test "a member that only churns small blocks notices a deleted roster" {
    run -0 shimmed memory start 0 repeat 1 linear 640M churn 200 linear 4096 shell "rm $ROSTERS; $UNTIL_NEXT_LOOK" \
        churn 8 linear 4096 shell "$FILL"
    assert_line --index 0 --partial "was deleted"
    assert_line --index 1 "granted=3 status=OUT_OF_MEMORY"
}

# assert_gives_back_after COMMAND...: which starts a member that ends by leaving its files' reach.
assert_gives_back_after() {
    local line
    coproc member { shimmed "$@" pause holding take linear 512M give-all pause freed 2>&1; }
    local from=${member[0]} to=${member[1]}
    read -r line <&"$from"
    assert_equal "$line" holding
    run -0 shimmed sh -c "$FILL; $UNTIL_NEXT_LOOK"
    assert_output "granted=3 status=OUT_OF_MEMORY"
    echo >&"$to"
    read -r line <&"$from"
    assert_equal "$line" "take status=OUT_OF_MEMORY"
    read -r line <&"$from"
    run -0 shimmed sh -c "$FILL"
    echo >&"$to"
    assert_equal "$line" freed
    assert_output "granted=8 status=OUT_OF_MEMORY"
}

@test "a member that changes its root stays capped, and gives back what it frees" {
    need_namespaces
    assert_gives_back_after unshare --user --map-root-user \
        memory start 0 repeat 1 linear 640M change-root "$HOME"
}

@test "a member that changes its user stays capped, and gives back what it frees" {
    ((EUID == 0)) || skip "only root can change its user"
    not_sanitized "another user cannot write the counters for coverage"
    assert_gives_back_after memory start 0 repeat 1 linear 640M become-user 65534
}

@test "no file of the library's lands on a closed stdin, stdout or stderr" {
    not_sanitized "strace hinders LeakSanitizer"
    local trace=$BATS_TEST_TMPDIR/opens
    GPUSHIM_LOG='' plain strace -f -y -o "$trace" -e trace=open,openat \
        sh -c 'LD_PRELOAD=$0 exec memory start 0 take linear 64M take linear 2G <&- >&- 2>&-' "$SHIM"
    run -0 grep -E " = [0-9]+<$BATS_TEST_TMPDIR/" "$trace"
    assert_output --regexp 'roster2.*jsonl'
    refute_output --regexp ' = [012]<'
}

@test "a member outlives its file system's filling up, and a newcomer can still join it" {
    need_namespaces
    mkdir "$GPUSHIM_RUNTIME_DIR"
    run -0 shimmed unshare --user --map-root-user --mount sh -c \
        'mount -t tmpfs -o size=256k,mode=700 none "$0" && exec "$@"' "$GPUSHIM_RUNTIME_DIR" \
        memory start 0 shell "cat /dev/zero >$GPUSHIM_RUNTIME_DIR/filler 2>&-; $UNTIL_NEXT_LOOK" \
        churn 1000 linear 64M repeat 1 linear 640M shell "$FILL" give-all shell "$FILL"
    assert_lines "granted=3 status=OUT_OF_MEMORY" "granted=8 status=OUT_OF_MEMORY"
}

@test "a pool's cache gives way once another member has gone" {
    GPUSHIM_LIMIT=256M run -0 shimmed charges cache-yields-after-a-member "memory start 0 take linear 100M shell 'echo ready; sleep 0.3'"
}

@test "status shows the live processes, with a group or without, as JSON and as a table" {
    export GPUSIM_DEVICES=2
    local inner="memory start 1 repeat 1 async 32M shell 'gpushim status --json; gpushim status'"
    run -0 beside_member "GPUSHIM_GROUP= GPUSHIM_LIMIT= $inner"
    assert_equal "$(jq -c '.processes[] | [.program, .group, .device, .uuid[:12], .used, .group_used, .limit, .spilled, .waiting]' <<<"${lines[0]}")" \
        "[\"memory\",\"job\",0,\"GPU-a0d50a3f\",$((640 * MIB)),$((640 * MIB)),$GIB,0,false]
[\"memory\",null,1,\"GPU-a1d60b40\",$((32 * MIB)),$((32 * MIB)),null,0,false]"
    assert_line --index 1 --regexp '^ +PID +PROGRAM +DEVICE +USED +GROUP USED +LIMIT +SPILLED +WAITING +GROUP$'
    assert_line --index 2 --regexp '^ *[0-9]+ +memory +0 +GPU-a0d50a3f +640 MiB +640 MiB +1 GiB +- +no +job$'
    assert_line --index 3 --regexp '^ *[0-9]+ +memory +1 +GPU-a1d60b40 +32 MiB +- +- +- +no +-$'

    run -0 gpushim status --json
    assert_output '{"processes":[]}'
    run -0 gpushim status
    assert_output --partial "No process"
}

@test "status keeps a name from steering the terminal or breaking the JSON" {
    GPUSHIM_GROUP=$'é"\e[2J\xff' run -0 beside_member "gpushim status --json; gpushim status"
    assert_equal "$(jq -r '.processes[0].group' <<<"${lines[0]}")" 'é"?[2J?'
    refute_output --partial $'\e'
}

@test "status --watch repeats, and a wrong flag or folder is named" {
    run -0 timeout 20 sh -c 'gpushim status --watch --json | head -n 2'
    assert_output $'{"processes":[]}\n{"processes":[]}'
    run -2 gpushim status --jsno
    assert_line 'gpushim: status does not take "--jsno"'
    GPUSHIM_RUNTIME_DIR=/dev/null/runtime run -1 gpushim status
    assert_output "gpushim: cannot use the runtime_dir /dev/null/runtime: Not a directory"
}
