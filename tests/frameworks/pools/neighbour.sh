#!/usr/bin/env bash
# Usage: neighbour.sh MIB UNTIL
# Starts a process outside gpushim that holds that much of the card in GPUSIM_STATE, and returns once
# it does. UNTIL is "waited", for a second after the job has begun to wait, or "end" for the job's end.
set -euo pipefail

folder=$(dirname "$GPUSIM_STATE")
until="[ -e $folder/status ]"
[[ $2 == end ]] || until+=" || { grep -q 'gpushim: waiting' $folder/stderr && sleep 1; }"
env -u LD_PRELOAD memory start 0 repeat 1 linear "$1M" \
    shell "touch $folder/held; until $until || [ ! -d $folder ]; do sleep 0.1; done" >/dev/null 2>&1 3>&- &
until [[ -e $folder/held ]]; do sleep 0.05; done
