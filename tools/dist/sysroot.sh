#!/usr/bin/env bash
# Usage: sysroot.sh x86_64|aarch64 FOLDER
# Makes FOLDER/sysroot hold conda-forge's glibc 2.17, with uthash and Debian's static Jansson.
# It needs no root. Outside FOLDER, micromamba only notes it in its own lists.
set -euo pipefail

architecture=$1
case $architecture in
x86_64) conda=linux-64 debian=amd64 ;;
aarch64) conda=linux-aarch64 debian=arm64 ;;
*) echo "sysroot: $architecture is neither x86_64 nor aarch64" >&2 && exit 1 ;;
esac
for tool in micromamba apt-get "$architecture-linux-gnu-gcc"; do
    if ! command -v "$tool" >/dev/null; then
        echo "sysroot: the portable build needs $tool; see docs/internals/packaging.md" >&2
        exit 1
    fi
done

rm -rf "$2"
"$(dirname "$0")/../dependencies.sh" "$2/apt" --fetch "$debian"
cd "$2"

echo "Fetching glibc 2.17 for $architecture into $2"
# A cache of its own, so that two of these at once do not wait on one lock.
CONDA_PKGS_DIRS=$PWD/cache XDG_CACHE_HOME=$PWD/cache \
    micromamba create --quiet --yes --root-prefix "$PWD/cache" --prefix "$PWD/conda" \
    --override-channels --channel conda-forge "sysroot_$conda=2.17"
ln -s "conda/$architecture-conda-linux-gnu/sysroot" sysroot

cp apt/include/*.h sysroot/usr/include/
cp apt/lib/libjansson.a sysroot/usr/lib64/
cp apt/jansson-license .
rm -rf apt cache
touch ready
