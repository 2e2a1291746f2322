#!/usr/bin/env bash
# Usage: mpirun.sh RANKS LIMIT COMMAND...
# gpushim goes inside mpirun, which does not pass LD_PRELOAD on to other hosts. The ranks on one
# host share LIMIT on each card. gpushim must be at the same path on every host.
set -euo pipefail

gpushim=$(command -v gpushim) || { echo "gpushim is not in PATH" >&2 && exit 127; }

exec mpirun -n "$1" "$gpushim" run --limit "$2" -- "${@:3}"
