# shellcheck shell=bash
# For the tests of the log and of the commands that read it.
# shellcheck source=tests/common/helpers.bash
source "$(dirname "${BASH_SOURCE[0]}")/helpers.bash"

gpushim() {
    "$BUILD/gpushim" "$@"
}

# The system's own Python is the one that has its packages.
check_schema() {
    /usr/bin/python3 -B "$ROOT/tests/log/check_schema.py" "$@"
}

# assert_verdict CAUSE: the first line of the explanation in $output gives it.
assert_verdict() {
    if [[ $1 == none ]]; then
        assert_line --index 0 "The job did not fail on the GPU."
    else
        assert_line --index 0 --partial "($1)."
    fi
}

# assert_cause CAUSE [WORDS...]: of the latest run, with each of WORDS in the explanation.
# The logs are kept, for a check against the schema.
assert_cause() {
    local words
    run -0 gpushim explain
    assert_verdict "$1"
    for words in "${@:2}"; do
        assert_output --partial "$words"
    done
    cat "$LOGS"/*.jsonl >>"$BATS_FILE_TMPDIR/every.jsonl"
    forget_log
}

# explained FILTER: jq over what explain says of the latest job.
explained() {
    gpushim explain --json | jq --compact-output --raw-output "$1"
}

# first_advice: sets ADVICE to the words that go before a command, to follow the first entry of `try`.
# shellcheck disable=SC2034 # it is for the caller
first_advice() {
    mapfile -t ADVICE < <(explained '.try[0] // empty |
        "env", (.env | to_entries[] | "\(.key)=\(.value)"), "'"$BUILD"'/gpushim", "run", .flags[], "--"')
}
