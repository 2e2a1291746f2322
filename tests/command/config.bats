#!/usr/bin/env bats
# Config files, and `gpushim config`.

load ../common/helpers

SAMPLE=$ROOT/tests/command/gpushim.conf

setup() {
    common_setup
    export PATH=$BUILD:$PATH
    cd "$BATS_TEST_TMPDIR" || return
    FILE=$PWD/job.conf USER_FILE=$HOME/.config/gpushim/gpushim.conf
}

# values ARGUMENT...: what `gpushim config` shows, without the comments.
values() {
    gpushim config "$@" | sed -E '/^#/d; s/ +# [^#]*$//; s/ +=/ =/'
}

# reads LINE SHOWN
reads() {
    printf '%s\n' "$1" >"$FILE"
    run -0 --separate-stderr values --config "$FILE"
    assert_line "$2"
    assert_equal "$stderr" ""
}

# refuses TEXT MESSAGE: TEXT is a printf format.
refuses() {
    # shellcheck disable=SC2059
    printf "$1" >"$FILE"
    run -125 gpushim run --config "$FILE" -- echo ran
    assert_output "gpushim: $2"
}

@test "the sample reads as it is written" {
    run -0 values --config "$SAMPLE"
    assert_equal "$(grep -Fxf "$SAMPLE" <<<"$output")" "$(grep '^[a-z]' "$SAMPLE")"
}

@test "a file as people save it reads the same as a clean one" {
    local clean edit edits=(
        'sed "s/$/\r/"' 'tr "\n" "\r"' 'head -c -1' 'sed "1s/^/\xef\xbb\xbf/"'
        'sed "1d; 2s/^/\xef\xbb\xbf/"' 'sed "s/$/\r/" | iconv -f UTF-8 -t UTF-16'
        'sed "1s/^/\xef\xbb\xbf/" | iconv -f UTF-8 -t UTF-16BE'
        'sed -E "s/^[a-z_]+/\U&/"' 'sed -E "s/= (.*)/= \"\1\"/"'
        "sed -E \"s/= (.*)/= '\\1' # why/\"" 'sed -E "s/= (.*)/= “\1”/"' 'sed "s/ = /=/"'
        'sed "s/ = /\t=   /; s/.*/  & \t/"' 'sed "s/ = /\xc2\xa0=\xc2\xa0/"' 'sed "s/ = /: /"'
        'sed -E "s/^([a-z_]+) = (.*)/export GPUSHIM_\U\1\E=\"\2\"/"' 'sed s/_work/-work/'
        'sed -E "s/^([a-z_]+) = /GPUSHIM_\U\1=/"' 'sed "s/^[a-z]/--&/"' 'sed "s/$/ # a = b/"'
        'sed "s/$/\t; why/"' 'sed "s/$/;/"' 'sed "1i [GPUshim]"' 'sed p' 'sed "1s/$/ café/"'
    )
    clean=$(values --config "$SAMPLE")
    for edit in "${edits[@]}"; do
        echo "edit: $edit"
        eval "{ $edit; }" <"$SAMPLE" >"$FILE"
        refute cmp -s "$SAMPLE" "$FILE"
        assert_equal "$(values --config "$FILE" 2>&1)" "$clean"
    done
}

@test "the library reads such a file by every entry point" {
    printf 'export GPUSHIM_LIMIT="64 MIB" # é\r\nRESERVE = 0\r\nVerbosity = QUIET\r\n' |
        iconv -f UTF-8 -t UTF-16 >"$FILE"
    check() {
        GPUSHIM_CONFIG=$FILE run -0 shimmed "memory$1" start 0 info take linear 128M
        assert_lines "free_mib=64 total_mib=64 device_mib=64" "take status=OUT_OF_MEMORY"
    }
    each_entry_point check
}

@test "UTF-16 keeps characters of every width" {
    echo 'group = aé日🙂' | iconv -f UTF-8 -t UTF-16 >"$FILE"
    run -0 values --config "$FILE"
    assert_line 'group = aé日🙂'
}

@test "no encoding is guessed: without a byte-order mark a file must be UTF-8" {
    for encoding in UTF-16LE UTF-16BE ISO-8859-1; do
        echo 'limit = 6G # café' | iconv -f UTF-8 -t "$encoding" >"$FILE"
        run -2 gpushim config --config "$FILE"
        assert_output --partial "$FILE: it is not text in UTF-8; save it as UTF-8"
    done
}

@test "where iconv cannot convert UTF-16, the error says to save the file as UTF-8" {
    echo 'void *iconv_open(void) { return (void *)-1; }' | cc -shared -fPIC -xc - -o no-iconv.so
    echo 'limit = 6G' | iconv -t UTF-16 >"$FILE"
    LD_PRELOAD=$PWD/no-iconv.so run -2 "$BUILD/gpushim" config --config "$FILE"
    assert_output --partial "$FILE: its encoding cannot be converted here; save it as UTF-8"
}

@test "paths start beside the file, and ~ and variables are replaced" {
    reads 'log = logs/%p' "log = $PWD/logs/%p"
    reads 'log = ~/logs' "log = $HOME/logs"
    TEAM=speech reads 'export GPUSHIM_LOG="$HOME/${TEAM}s"' "log = $HOME/speechs"
    reads "log = '/a/\$b # c'" "log = '/a/\$b # c'"
    reads 'log = /a#b;c' "log = '/a#b;c'"
    reads 'log = STDERR' 'log = STDERR'
    reads 'limit = # unset' 'limit = none'

    echo 'runtime_dir = here' >"$FILE"
    cd /
    GPUSHIM_RUNTIME_DIR='' run -0 values --config "$FILE" --log there
    assert_line "runtime_dir = $BATS_TEST_TMPDIR/here"
    assert_line "log = /there"
}

@test "what is ambiguous gets a message with the file and the line" {
    refuses '# one\r\n\r\nlimit = 1,5G\r\n' \
        "bad limit \"1,5G\" in $FILE:3: a comma in a number is ambiguous; write 1.5G or 1500M"
    refuses 'limit = 4G\nmode = on\nexport GPUSHIM_LIMIT=6G\n' \
        "$FILE:3: limit is \"6G\" here and \"4G\" on line 1; keep one"
    refuses 'limit = 0=1G;1=2G' \
        "bad limit \"0=1G;1=2G\" in $FILE:1: it is not a size such as 512M, 1.5G or 4GiB"
    refuses 'log = stdout' "bad log \"stdout\" in $FILE:1: stdout is the program's own; write stderr, or a file"
    for list in '[a, b]' 'a;b' 'nvidia-*'; do
        refuses "exclude = $list" \
            "bad exclude \"$list\" in $FILE:1: it must be whole names with commas between, as in nvtop, Xorg"
    done
    refuses 'limit 6G' "$FILE:1: it must be key = value, as in limit = 6G"
    refuses 'limit 0=6G' "$FILE:1: it must be key = value, as in limit = 6G"
    refuses 'limit = "6G' "$FILE:1: a quote is not closed"
    refuses 'limit = "6" G' "$FILE:1: there is more after the closing quote"
    refuses '[python]\nlimit = 6G' "$FILE:1: there are no sections; every line holds for every program"
    refuses 'log = $NO_SUCH/x' "bad log \"\$NO_SUCH/x\" in $FILE:1: the variable NO_SUCH is not set"
    refuses 'limit = 6G\n\0\0\0' "cannot use the config file $FILE: it is not text in UTF-8; save it as UTF-8"
}

@test "none and auto undo a file's value, and are not taken for names" {
    printf '%s\n' 'group = site' 'exclude = memory' 'log = elsewhere' >"$FILE"
    ln -s "$CLIENTS/memory" none
    for program in memory ./none; do
        run -0 plain gpushim run --config "$FILE" --limit 64M --group none --exclude None --log auto \
            "$program" start 0 take linear 128M
        assert_line "take status=OUT_OF_MEMORY"
    done
    assert_equal "$(records start 'map(.settings.group[:9])')" '["auto:run-","auto:run-"]'
    reads 'queue_dir = AUTO' 'queue_dir = AUTO'
}

@test "a word for on or off is not taken for the name of a log" {
    mkdir job && cd job
    for word in none 0 no false; do
        GPUSHIM_LOG=$word run -0 shimmed memory start 0 take linear 100G
        assert_no_log
    done
    for word in on 1; do
        GPUSHIM_LOG=$word run -0 shimmed memory start 0 take linear 100G
    done
    assert_equal "$(records failure length)" 2
    assert_equal "$(ls)" ""
}

@test "a file's spill that is too much for this host can be overridden" {
    echo 'spill = 1000T' >"$FILE"
    run -125 gpushim run --config "$FILE" true
    assert_output --partial "bad spill \"1000T\" in $FILE:1: it is more than"
    run -0 gpushim run --config "$FILE" --spill 1M true
}

@test "config tells of an unknown key even where jobs are quiet" {
    printf 'verbosity = quiet\nlimt = 1G\n' >"$FILE"
    run -0 gpushim config --config "$FILE"
    assert_line "gpushim: $FILE:2: limt is not a setting; did you mean limit?"
    assert_line --regexp '^verbosity += quiet '
}

@test "a key given twice is fine if both values mean the same" {
    reads $'limit = 4G\nLIMIT = 4096 MiB' 'limit = 4096 MiB'
    reads $'reclaim = no\nreclaim = off' 'reclaim = off'
}

@test "a bad file fails cuInit, even under a good variable, and mode=off still gets past it" {
    echo 'limit = 4096' >"$FILE"
    GPUSHIM_CONFIG=$FILE GPUSHIM_LIMIT=1G run -0 shimmed memory init
    assert_output "gpushim: bad limit \"4096\" in $FILE:1: a small number with no unit is ambiguous; write 4096M or 4096G
init status=INVALID_VALUE"
    GPUSHIM_CONFIG=$FILE GPUSHIM_MODE=off run -0 shimmed memory init
    assert_output "init status=SUCCESS"
    run -2 gpushim config --config "$FILE"
}

@test "an unknown key gets a warning with the nearest name, and messages are bounded" {
    printf 'limt = 1G\nexport GPUSHIM_FFT_WORKSPCE=1G\n' >"$FILE"
    GPUSHIM_CONFIG=$FILE GPUSHIM_CONFG=x run -0 shimmed memory init
    assert_output "gpushim: $FILE:1: limt is not a setting; did you mean limit?
gpushim: $FILE:2: GPUSHIM_FFT_WORKSPCE is not a setting; did you mean fft_workspace?
gpushim: GPUSHIM_CONFG is not a setting; did you mean GPUSHIM_CONFIG?
init status=SUCCESS"

    seq 100 >"$FILE"
    run -2 gpushim config --config "$FILE"
    assert_equal "${#lines[@]}" 9
    assert_line "gpushim: errors not shown: 92"
}

@test "a file of 1 MiB is read, and a larger one, a pipe or a folder is refused unread" {
    { head -c $((MIB - 10)) /dev/zero | tr '\0' '#' && echo $'\nlimit=2G'; } >"$FILE"
    run -0 values --config "$FILE"
    assert_line "limit = 2G"

    truncate -s $((MIB + 1)) just-over
    truncate -s 1T huge
    mkfifo pipe
    for case in {"$PWD/just-over","$PWD/huge"}": it is larger than 1 MiB" "$HOME: it is a folder" \
        {"$PWD/pipe",/dev/zero}": it is not a plain file" "$PWD/absent: No such file or directory"; do
        run -125 plain gpushim run --config "${case%%:*}" -- echo ran
        assert_output "gpushim: cannot use the config file $case"
    done
    run -0 gpushim run --config /dev/null -- true
}

@test "each layer beats the one before, key by key, and config says which" {
    need_namespaces
    mkdir -p etc "${USER_FILE%/*}"
    printf '%s = 1G\n' limit reserve fft_workspace conv_workspace >etc/gpushim.conf
    echo 'group = site' >>etc/gpushim.conf
    printf '%s = 2G\n' limit reserve fft_workspace conv_workspace >"$USER_FILE"
    printf '%s = 3G\n' limit reserve fft_workspace >"$FILE"
    export GPUSHIM_CONFIG=job.conf GPUSHIM_LIMIT=4G GPUSHIM_RESERVE=4G GPUSHIM_FFT_WORKSPACE=
    with_etc() {
        plain unshare --map-root-user --mount sh -c 'mount --bind etc /etc && exec "$@"' - "$@"
    }

    run -0 with_etc gpushim config --limit 5G
    output=$(tr -s ' ' <<<"$output")
    assert_output --partial "limit = 5G # the flag --limit
group = site # /etc/gpushim.conf:5
count_context = off # the default
reserve = 4G # the environment variable GPUSHIM_RESERVE
reclaim = on # the default
fft_workspace = 3G # $FILE:3
conv_workspace = 2G # $USER_FILE:4"

    GPUSIM_MEMORY=8G run -0 with_etc gpushim run --limit 5G memory start 0 take linear 6G
    assert_equal "$(records start '.[0].settings | [.limit, .reserve, .fft_workspace, .conv_workspace, .group]')" \
        '["5G","4G","3G","2G","site"]'
}

@test "XDG_CONFIG_HOME moves the user's file, and no home is needed" {
    mkdir -p "${USER_FILE%/*}" xdg/gpushim
    echo 'limit = 1G' >"$USER_FILE"
    echo 'reserve = 2G' >xdg/gpushim/gpushim.conf
    XDG_CONFIG_HOME=$PWD/xdg run -0 values
    assert_line "limit = none"
    assert_line "reserve = 2G"
    run -0 env -u HOME gpushim config
}

@test "what config prints is a config file with the same values" {
    gpushim config --config "$SAMPLE" --log '/a/$b #c' >"$FILE"
    assert_equal "$(values --config "$FILE" 2>&1)" "$(values --config "$SAMPLE" --log '/a/$b #c')"
}

@test "only a process that uses CUDA looks for the files" {
    not_sanitized "a sanitizer opens files of its own"
    looks() {
        plain strace -e trace=%file -E LD_PRELOAD="$SHIM" -E GPUSHIM_CONFIG="$FILE" "$@" 2>&1 |
            grep -c '/gpushim\.conf\|job\.conf'
    }
    echo 'limit = lots' >"$FILE"
    assert_equal "$(looks "$BUILD/loader/loader" next)" 0
    assert_equal "$(looks ls /)" 0
    assert [ "$(looks "$CLIENTS/memory-dlopen" init)" -ge 3 ]
}

@test "config/gpushim.conf has every setting at its default, and changes nothing as it stands" {
    local example=$ROOT/config/gpushim.conf
    assert_equal "$(values --config "$example" 2>&1)" "$(values)"
    sed -nE 's/^#([a-z])/\1/p' "$example" >"$FILE"
    assert_equal "$(grep -Fxf <(GPUSHIM_RUNTIME_DIR='' values) "$FILE")" "$(GPUSHIM_RUNTIME_DIR='' values)"
    assert_equal "$(values --config "$FILE" 2>&1)" "$(values)"
}

@test "half a UTF-16 character, a shell's expansion and an overlong value are each refused by name" {
    refused() {
        run "$BUILD/gpushim" config --config "$BATS_TEST_TMPDIR/odd.conf"
        assert_failure
        assert_output --partial "$1"
    }
    printf '\xff\xfel\0i\0m' >"$BATS_TEST_TMPDIR/odd.conf"
    refused "starts as UTF-16 and does not end so"
    echo 'log = ${HOME:-/tmp}/log' >"$BATS_TEST_TMPDIR/odd.conf"
    refused 'only $NAME and ${NAME} are replaced'
    printf 'group = %0300d\n' 1 >"$BATS_TEST_TMPDIR/odd.conf"
    refused "longer than"
    printf 'limit = 0=%0300dG\n' 1 >"$BATS_TEST_TMPDIR/odd.conf"
    refused "too long"
}
