#!/usr/bin/env bash
# Usage: [KEEP=FOLDER] releases.sh BUILD RELEASE...
# Tests each release, and ends with tables of the results. Each is installed from PyPI, tested and
# deleted in turn. With KEEP it is installed in KEEP/RELEASE, and stays there for the next run.
#   A number is a release of PyTorch, for the tests of this folder with one of the bats tags below.
#   A name is a requirements file of pools/, for the tests there with the tag `older`.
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

# install RELEASE FOLDER: the other packages are those of `make test-frameworks`, but for
# torchvision, which goes with one release.
install() {
    [[ ! -e $2/ready ]] || return 0
    echo "Installing PyTorch $1 into $2"
    sed "s/^torch==.*/torch==$1/; /^torchvision/d" "$here/requirements.txt" >"$scratch/requirements.txt" &&
        python3 -m venv "$2" &&
        TMPDIR=$scratch "$2/bin/pip" install --quiet --no-cache-dir -r "$scratch/requirements.txt" &&
        touch "$2/ready"
}

# run_tests SKIPS BATS_ARGUMENT...: prints the tests' results, and adds a cell to $row. They pass
# only if some ran, and all passed but those whose reason to skip matches the pattern SKIPS, if any.
run_tests() {
    local report=$scratch/report.tap status=0 planned excused=0 passed
    bats --tap "${@:2}" </dev/null 2>&1 | tee "$report" || status=$?
    planned=$(sed -n 's/^1\.\.//p' "$report")
    [[ -z $1 ]] || excused=$(grep -c "^ok .* # skip $1" "$report" || true)
    planned=$((${planned:-0} - excused))
    passed=$(awk '/^ok / && !/ # skip/ { count++ } END { print count + 0 }' "$report")
    if ((status == 0 && passed > 0 && passed == planned)); then
        row+=" $passed passed |"
    else
        row+=" **failed**: $passed of $planned passed |"
        has_failed=1
    fi
}

test_pytorch() {
    local kind
    if install "$1" "$environments/$1"; then
        for kind in "${kinds[@]}"; do
            echo "# PyTorch $1: $kind"
            FRAMEWORKS=$environments/$1 run_tests "" --filter-tags "$kind" "$here"
        done
    else
        row+=$(printf ' **not installed** |%.0s' "${kinds[@]}")
        has_failed=1
    fi
    pytorch_rows+=("$row")
}

# The tests see this environment alone, so those of the other releases skip.
test_other() {
    local alone=$scratch/environments/alone
    if TMPDIR=$scratch "$here/pools/install.sh" "$environments" "$1"; then
        echo "# $1"
        mkdir -p "$alone"
        ln -s "$environments/$1" "$alone/$1"
        POOL_ENVS=$alone run_tests ".* is not in $alone" --filter-tags older "$here/pools"
    else
        row+=" **not installed** |"
        has_failed=1
    fi
    other_rows+=("$row")
}

# print_table ROWS_VARIABLE HEADING...
print_table() {
    local -n rows=$1
    ((${#rows[@]})) || return 0
    printf '\n|%s\n|%s\n' "$(printf ' %s |' "${@:2}")" "$(printf -- '---|%.0s' "${@:2}")"
    printf '%s\n' "${rows[@]}"
}

has_failed=0
pytorch_rows=()
other_rows=()
for release; do
    row="| $release |"
    if [[ $release == [0-9]* ]]; then
        test_pytorch "$release"
    else
        test_other "$release"
    fi
    rm -rf "$scratch/environments"
done

print_table pytorch_rows PyTorch "${kinds[@]^}"
print_table other_rows Release Tests
exit "$has_failed"
