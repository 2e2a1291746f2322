#!/usr/bin/env bash
# Usage: [KEEP=FOLDER] releases.sh BUILD RELEASE...
# Runs the tests of this folder that carry one of the bats tags below on each release of PyTorch,
# and ends with a table of the results. Each release is installed from PyPI, tested and deleted in
# turn. With KEEP it is installed in KEEP/RELEASE, and stays there for the next run.
set -euo pipefail

kinds=(allocator reclaim wait spill)
here=$(cd "$(dirname "$0")" && pwd)
BUILD=$(cd "${1:?give the build folder}" && pwd)
export BUILD
shift
: "${1:?give at least one release}"

# It is in the build folder, since /tmp is often too small for PyTorch.
scratch=$(mktemp -d "$BUILD/releases.XXXXXX")
trap 'rm -rf "$scratch"' EXIT
environments=$(realpath --canonicalize-missing "${KEEP:-$scratch/environments}")

# install RELEASE FOLDER: the other packages are those of `make test-frameworks`.
install() {
    [[ ! -e $2/ready ]] || return 0
    echo "Installing PyTorch $1 into $2"
    sed "s/^torch==.*/torch==$1/" "$here/requirements.txt" >"$scratch/requirements.txt" &&
        python3 -m venv "$2" &&
        TMPDIR=$scratch "$2/bin/pip" install --quiet --no-cache-dir -r "$scratch/requirements.txt" &&
        touch "$2/ready"
}

# run_kind RELEASE KIND: prints the tests' results, and adds a cell to $row. A kind passes only if
# it has tests, and every one of them ran and passed.
run_kind() {
    local report=$scratch/report.tap status=0 planned passed
    echo "# PyTorch $1: $2"
    FRAMEWORKS=$environments/$1 bats --tap --filter-tags "$2" "$here" </dev/null 2>&1 |
        tee "$report" || status=$?
    planned=$(sed -n 's/^1\.\.//p' "$report")
    passed=$(awk '/^ok / && !/ # skip/ { count++ } END { print count + 0 }' "$report")
    if ((status == 0 && passed > 0 && passed == ${planned:-0})); then
        row+=" $passed passed |"
    else
        row+=" **failed**: $passed of ${planned:-0} passed |"
        has_failed=1
    fi
}

has_failed=0
table=("| PyTorch |$(printf ' %s |' "${kinds[@]^}")" "|---|$(printf -- '---|%.0s' "${kinds[@]}")")
for release; do
    row="| $release |"
    if install "$release" "$environments/$release"; then
        for kind in "${kinds[@]}"; do
            run_kind "$release" "$kind"
        done
    else
        row+=$(printf ' **not installed** |%.0s' "${kinds[@]}")
        has_failed=1
    fi
    table+=("$row")
    rm -rf "$scratch/environments"
done

echo
printf '%s\n' "${table[@]}"
exit "$has_failed"
