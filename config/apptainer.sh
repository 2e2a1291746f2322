#!/usr/bin/env bash
# Usage: apptainer.sh IMAGE [FLAG...] -- COMMAND...
# Runs an unmodified image under the host's gpushim, with the flags of `gpushim run`. That gpushim
# must be the unpacked portable tarball, because the image's glibc may be older than the host's.
set -euo pipefail

gpushim=$(command -v gpushim) || { echo "gpushim is not in PATH" >&2 && exit 127; }
prefix=$(dirname "$(dirname "$(realpath "$gpushim")")")

# Apptainer passes LD_PRELOAD on, and the host's libraries are not in the image.
exec env -u LD_PRELOAD apptainer exec --nv --bind "$prefix:/opt/gpushim:ro" "$1" \
    /opt/gpushim/bin/gpushim run "${@:2}"
