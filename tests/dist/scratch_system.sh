#!/usr/bin/env bash
# Usage: scratch_system.sh COMMAND...
# Runs it as root where writes to /etc, /usr and /var go to memory, and vanish when it ends.
set -euo pipefail

layers=$(mktemp -d)
trap 'rmdir "$layers"' EXIT

# shellcheck disable=SC2016 # the inner shell expands these
unshare --map-root-user --mount bash -euc '
    mount -t tmpfs none "$0"
    for folder in etc usr var; do
        mkdir "$0/$folder" "$0/$folder.work"
        mount -t overlay none "/$folder" \
            -o "lowerdir=/$folder,upperdir=$0/$folder,workdir=$0/$folder.work,userxattr"
    done
    PATH=$PATH:/usr/sbin:/sbin exec "$@"' "$layers" "$@"
