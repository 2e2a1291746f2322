#!/usr/bin/env bash
# Usage: setup.sh [GOAL...]
# Installs the Debian or Ubuntu packages that those make goals need and that are missing.
# With no goal it installs what all of them need.
set -euo pipefail

build=(gcc libc6-dev make uthash-dev libjansson-dev)
simulator=(libfftw3-dev)
suite=(bats bats-assert bats-support binutils g++ git groff-base jq strace systemd python3 python3-jsonschema python3-prometheus-client python3-venv valgrind)
aarch64=(gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user)
examples=(busybox libpython3-dev jupyter-client jupyter-core mpich openmpi-bin python3-ipykernel python3-yaml)
browser=(chromium chromium-driver fonts-dejavu-core python3-selenium time)
fuzzer=(clang libclang-rt-dev llvm)
lint=(clang-format clang-tidy shellcheck git python3 python3-venv)
[[ $(uname -m) == x86_64 ]] || aarch64=()

(($#)) || set -- test test-dist test-fuzz coverage lint
wanted=("${build[@]}")
for goal; do
    case $goal in
    demo | sim) wanted+=("${simulator[@]}") ;;
    test) wanted+=("${simulator[@]}" "${suite[@]}" "${aarch64[@]}") ;;
    test-frameworks | test-releases) wanted+=("${simulator[@]}" "${suite[@]}") ;;
    test-reports) wanted+=("${simulator[@]}" "${suite[@]}" "${browser[@]}") ;;
    test-faults | test-sanitizers) wanted+=("${simulator[@]}" "${suite[@]}") ;;
    test-fuzz) wanted+=("${suite[@]}" "${fuzzer[@]}") ;;
    coverage) wanted+=(gcovr) ;;
    dist-portable) wanted+=("${aarch64[@]}") ;;
    test-dist) wanted+=("${simulator[@]}" "${suite[@]}" "${aarch64[@]}" "${examples[@]}") ;;
    bench) wanted+=("${simulator[@]}" python3 strace valgrind) ;;
    lint) wanted+=("${simulator[@]}" "${lint[@]}") ;;
    esac
done

if ! command -v apt-get >/dev/null; then
    echo "setup: this is not Debian or Ubuntu. Install the equivalents of: ${wanted[*]}" >&2
    exit 1
fi

missing=()
for package in $(printf '%s\n' "${wanted[@]}" | sort -u); do
    [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) == installed* ]] ||
        missing+=("$package")
done
if ((${#missing[@]} == 0)); then
    echo "setup: the system packages are all installed"
    exit 0
fi

as_root=(env)
if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
        echo "setup: there is no sudo. As root, run: apt-get install ${missing[*]}" >&2
        exit 1
    fi
    as_root=(sudo env)
fi
echo "setup: installing these with apt-get, as root: ${missing[*]}"
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
    "${missing[@]}"
