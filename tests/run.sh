#!/usr/bin/env bash
# Usage: run.sh BATS_FILE...
# Runs the files side by side, prints each one's results and time, and ends with the totals. Many tests
# sleep, so there is one more file at a time than there are cores.
set -euo pipefail

results=$(mktemp -d)
trap 'rm -rf "$results"' EXIT

# shellcheck disable=SC2016 # the inner shell expands these
printf '%s\0' "$@" | xargs -0 -n 1 -P $(($(nproc) + 1)) bash -c '
    report=$(mktemp "$0/XXXXXX.tap")
    bats --tap --print-output-on-failure "$1" >"$report" 2>&1 </dev/null || grep -q "^not ok" "$report" ||
        echo "not ok: bats itself failed" >>"$report"
    flock "$0" sed "1i # $1, $SECONDS s" "$report"' "$results"

awk '/^ok .* # skip/ { skipped++; next }
     /^ok / { passed++ }
     /^not ok/ { failed++ }
     END {
         printf "%d passed, %d failed%s\n", passed, failed, skipped ? ", " skipped " skipped" : ""
         exit failed || !passed
     }' "$results"/*.tap
