#!/usr/bin/env bash
# Usage: package.sh BUILD_FOLDER OUTPUT_FOLDER MACHINE [EDITION]
# Writes a relocatable .tar.gz and a .deb. MACHINE is what `cc -dumpmachine` prints.
set -euo pipefail
umask 022

build=$1 output=$2 architecture=${3%%-*} edition=${4:-}
version=$(sed -n 's/^#define GPUSHIM_VERSION "\(.*\)"$/\1/p' include/gpushim.h)
: "${SOURCE_DATE_EPOCH:=$(git log -1 --format=%ct 2>/dev/null || date +%s)}"
export SOURCE_DATE_EPOCH

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p "$output"

# lay_out PREFIX LIBDIR
lay_out() {
    DESTDIR=$stage/ PREFIX=$1 LIBDIR=$2 tools/dist/install.sh install "$build"
    binaries=("$stage/$1/bin/gpushim" "$stage/$2/libgpushim.so")
    "${STRIP:-strip}" --strip-debug "${binaries[@]}"
    [[ -z ${JANSSON_LICENSE:-} ]] ||
        install -m 644 "$JANSSON_LICENSE" "$stage/$1/share/doc/gpushim/jansson-license"
}

make_tarball() {
    local name=gpushim-$version-linux-$architecture${edition:+-$edition}
    lay_out "$name" "$name/lib"
    tar --create --directory "$stage" --sort=name --owner=0 --group=0 --numeric-owner \
        --mtime="@$SOURCE_DATE_EPOCH" "$name" | gzip -9n >"$stage/tarball"
    mv -f "$stage/tarball" "$output/$name.tar.gz"
    echo "$output/$name.tar.gz"
}

dependencies() {
    local needs glibc
    needs=$(readelf --dynamic --version-info "${binaries[@]}")
    glibc=$(grep -o 'GLIBC_2[0-9.]*' <<<"$needs" | sort -V | tail -n 1)
    printf 'libc6 (>= %s)' "${glibc#GLIBC_}"
    [[ $needs != *libjansson.so.4* ]] || printf ', libjansson4'
}

make_deb() {
    local -A debian_name=([x86_64]=amd64 [aarch64]=arm64)
    local root=$stage/deb full_version=$version${edition:++$edition}
    local file=$output/gpushim_${full_version}_${debian_name[$architecture]}.deb
    lay_out deb/usr "deb/usr/lib/$architecture-linux-gnu"
    gzip -9n "$root/usr/share/man/man1/gpushim.1"
    mkdir "$root/DEBIAN"
    cat >"$root/DEBIAN/control" <<END
Package: gpushim
Version: $full_version
Architecture: ${debian_name[$architecture]}
Maintainer: ${MAINTAINER:-The gpushim project}
Installed-Size: $(du -sk --apparent-size "$root/usr" | cut -f1)
Depends: $(dependencies)
Section: utils
Priority: optional
Description: memory caps and rescues for unmodified CUDA programs
 A preload library that enforces GPU memory caps, splits oversized FFT plans
 and convolutions, and logs every failing call; and the gpushim command.
END
    echo "activate-noawait ldconfig" >"$root/DEBIAN/triggers"
    (cd "$root" && find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)
    # xz, because an old dpkg cannot read zstd.
    dpkg-deb --root-owner-group -Zxz --build "$root" "$file" >/dev/null
    echo "$file"
}

make_tarball
if command -v dpkg-deb >/dev/null; then
    make_deb
else
    echo "There is no dpkg-deb here, so there is no .deb." >&2
fi
