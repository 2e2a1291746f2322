#!/usr/bin/env bash
# Usage: [DESTDIR=FOLDER] [PREFIX=FOLDER] [LIBDIR=FOLDER] install.sh install|uninstall BUILD_FOLDER
set -euo pipefail
umask 022

action=$1 build=$2
: "${PREFIX=/usr/local}" "${LIBDIR=$PREFIX/lib}"
# Not every shell expands the tilde of `make install PREFIX=~/.local`.
prefix=${DESTDIR:-}${PREFIX/#\~/${HOME:-}}
libdir=${DESTDIR:-}${LIBDIR/#\~/${HOME:-}}
docs=$prefix/share/doc/gpushim

# each_file FUNCTION: calls FUNCTION MODE SOURCE TARGET.
each_file() {
    local file
    "$1" 644 "$build/libgpushim.so" "$libdir/libgpushim.so"
    "$1" 755 "$build/gpushim" "$prefix/bin/gpushim"
    "$1" 644 include/gpushim.h "$prefix/include/gpushim.h"
    "$1" 644 "$build/gpushim.1" "$prefix/share/man/man1/gpushim.1"
    "$1" 644 "$build/completion.bash" "$prefix/share/bash-completion/completions/gpushim"
    for file in README.md CHANGELOG.md docs/* docs/*/* config/* config/*/*; do
        [[ ! -f $file ]] || "$1" "$([[ -x $file ]] && echo 755 || echo 644)" "$file" "$docs/$file"
    done
}

# A rename leaves running jobs their old library, and a starting job never sees half of the new.
put() {
    if ! install -D -m "$1" "$2" "$3.new"; then
        echo "Without root, try: make install PREFIX=~/.local" >&2
        exit 1
    fi
    mv -fT "$3.new" "$3"
}

remove() {
    rm -f "$3"
}

# The folders are those of tools/gpushim/launch.c.
command_finds_libdir() {
    case $(realpath -m --relative-to="$prefix" "$libdir") in
    bin | lib | lib64 | lib/x86_64-linux-gnu | lib/aarch64-linux-gnu) ;;
    *) return 1 ;;
    esac
}

loader_searches_libdir() {
    local folder
    while IFS=: read -r folder _; do
        [[ ! $folder -ef $libdir ]] || return 0
    done < <(ldconfig -vNX 2>/dev/null | grep ^/)
    return 1
}

refresh_loader_cache() {
    local PATH=$PATH:/sbin:/usr/sbin
    loader_searches_libdir && ldconfig
}

if [[ $action == install ]]; then
    each_file put
    if ! command_finds_libdir; then
        mkdir -p "$prefix/lib"
        ln -sfrT "$libdir/libgpushim.so" "$prefix/lib/libgpushim.so"
    fi
    [[ -z ${DESTDIR:-} ]] || exit 0
    refresh_loader_cache ||
        echo "The loader does not search $libdir: use \`gpushim run\`, or the library's full path."
    [[ $(command -v gpushim) -ef $prefix/bin/gpushim ]] || echo "Put $prefix/bin first in PATH."
    echo "Installed. Try: gpushim run --limit 6G -- python train.py"
else
    each_file remove
    command_finds_libdir || rm -f "$prefix/lib/libgpushim.so"
    [[ ! -d $docs ]] || find "$docs" -type d -empty -delete
    [[ -n ${DESTDIR:-} ]] || refresh_loader_cache || true
fi
