#!/usr/bin/env bash
# Usage: dependencies.sh FOLDER COMPILER JANSSON_FLAGS
#        dependencies.sh FOLDER --fetch DEBIAN_ARCHITECTURE
# Where the compiler lacks uthash or Jansson, it unpacks the system's own packages of them into
# FOLDER/include and FOLDER/lib. That needs no root.
set -euo pipefail

folder=$1
mkdir -p "$folder"/{include,lib}

# Lists of its own let apt fetch with no root, and for an architecture that dpkg has not been told of.
fetch() (
    cd "$folder" && rm -rf apt && mkdir -p apt/{lists/partial,cache} && cd apt || exit
    apt=(apt-get -qq -o Dir::State::Lists="$PWD/lists" -o Dir::Cache="$PWD/cache"
        -o Dir::State::status=/dev/null -o APT::Sandbox::User="$(id -un)"
        -o APT::Architecture="$1" -o APT::Architectures="$1")
    # The system's hooks after an update may need root, and the download shows whether it worked.
    "${apt[@]}" update 2>/dev/null || true
    "${apt[@]}" download libjansson-dev libjansson4 uthash-dev || exit
    for package in *.deb; do
        dpkg-deb --extract "$package" files || exit
    done
    cp files/usr/include/*.h ../include && cp files/usr/lib/*/libjansson.a ../lib &&
        cp files/usr/share/doc/libjansson4/copyright ../jansson-license && rm -rf ../apt
)

if [[ $2 == --fetch ]]; then
    fetch "$3"
    exit
fi

compiler=$2 jansson=$3

# builds SOURCE [FLAGS]
builds() {
    # shellcheck disable=SC2086 # several words each
    $compiler -idirafter "$folder/include" -xc - -xnone ${2:-} -o /dev/null <<<"$1" 2>/dev/null
}

has_both() {
    builds $'#include <jansson.h>\n#include <uthash.h>\nint main(void) { return !json_null(); }' "$jansson"
}

# give_up WHAT DEBIAN_PACKAGES FEDORA_PACKAGES
give_up() {
    local line="sudo apt-get install $2"
    command -v apt-get >/dev/null || line="sudo dnf install $3"
    echo "gpushim needs $1. Type: $line" >&2
    exit 1
}

builds $'#include <stdio.h>\nint main(void) { return 0; }' || give_up "a C compiler" "gcc libc6-dev" gcc
if ! has_both && command -v apt-get >/dev/null; then
    echo "Fetching uthash and Jansson into $folder"
    fetch "$(dpkg --print-architecture)" || true
fi
has_both || give_up "uthash and Jansson" "uthash-dev libjansson-dev" "uthash-devel jansson-devel"
touch "$folder/ready"
