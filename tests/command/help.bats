#!/usr/bin/env bats
# --help, --version, the man page and the completion.

load ../common/helpers

setup() {
    common_setup
    export PATH=$BUILD:$PATH
    cd "$BATS_TEST_TMPDIR" || return
}

commands() {
    gpushim --help | sed -nE '/^Commands:/,/^$/s/^  ([a-z]+) .*/\1/p'
}

flags() {
    gpushim run --help | sed -nE 's/^  (--[a-z-]+) .*/\1/p'
}

# completed WORD...: what is offered for the last word.
completed() {
    # shellcheck source=/dev/null
    source "$BUILD/completion.bash"
    COMP_WORDS=(gpushim "$@") COMP_CWORD=$#
    _gpushim || true
    printf '%s\n' "${COMPREPLY[@]}" | sort -u | xargs
}

@test "--version is the header's" {
    run -0 gpushim --version
    assert_output "gpushim $(sed -n 's/^#define GPUSHIM_VERSION "\(.*\)"/\1/p' "$ROOT/include/gpushim.h")"
}

@test "every command has --help, with an example and the place of the logs" {
    for command in $(commands); do
        run -0 --separate-stderr gpushim "$command" --help
        assert_line --index 0 --regexp "^Usage: gpushim $command "
        assert_line --index 3 --regexp "^  gpushim $command ."
        assert_line --partial "Logs are in ~/.local/state/gpushim"
    done
    assert [ "$(commands | wc -l)" -ge 3 ]
}

@test "the examples in the help and the man page have valid flags" {
    local examples flags
    examples=$({ gpushim --help && gpushim run --help && sed 's/\\-/-/g' "$BUILD/gpushim.1"; } |
        sed -nE 's/^ *gpushim run (--[a-z].*) -- .*/\1/p' | grep -v -e --gpus)
    assert [ "$(wc -l <<<"$examples")" -ge 6 ]
    while read -ra flags; do
        run -0 gpushim run "${flags[@]}" -- true
        assert_output ""
    done <<<"$examples"
}

@test "the man page is clean roff, with every command, flag and variable" {
    run -0 --separate-stderr groff -man -ww -Tascii -P-cbou "$BUILD/gpushim.1"
    assert_equal "$stderr" ""
    for word in $(commands) $(flags) $(gpushim --help | grep -o '^  GPUSHIM_[A-Z_]*'); do
        [[ $output =~ ($'\n'" "+|", ")${word}[[:space:]] ]] || fail "$word is missing"
    done
}

@test "completion offers commands, flags, values, and then the job" {
    mkdir folder && touch file.conf "two words"
    assert_equal "$(completed '')" "$({ commands && printf -- '--%s\n' help version; } | sort | xargs)"
    assert_equal "$(completed run --)" "$({ flags && echo --help; } | sort | xargs)"
    assert_equal "$(completed status --j)" --json
    assert_equal "$(completed run --mode '')" "observe off on"
    assert_equal "$(completed run --mode =)" "observe off on"
    assert_equal "$(completed config --mode = ob)" observe
    assert_equal "$(completed run --reclaim o)" "off on"
    assert_equal "$(completed run --reclaim --li)" --limit
    assert_equal "$(completed run --reclaim printen)" printenv
    assert_equal "$(completed run --limit 0 = 6G,1 = 2G --verbosity q)" quiet
    assert_equal "$(completed run --config f)" "file.conf folder"
    assert_equal "$(completed run --runtime-dir f)" folder
    assert_equal "$(completed run --limit 6G printen)" printenv
    assert_equal "$(completed run --limit 6G -- printen)" printenv
    assert_equal "$(completed run -- cat --li)" ""
    assert_equal "$(completed run cat tw)" "two words"
}

@test "an unknown command is named, and output that cannot be written is an error" {
    run -2 --separate-stderr gpushim explian
    assert_equal "$output${stderr_lines[0]}" 'gpushim: unknown command "explian"'
    run -1 sh -c 'gpushim --version >/dev/full'
    assert_output "gpushim: cannot write the output: No space left on device"
}
