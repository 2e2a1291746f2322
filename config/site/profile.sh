# shellcheck shell=sh
# /etc/profile.d/gpushim.sh: preloads the installed library in every login shell.
# Prefer this to /etc/ld.so.preload, which no user can undo.

# This gives the library's full path. Of a bare name, the loader would complain at every sudo.
# Where gpushim is missing or a setting is bad, nothing is preloaded.
if command -v gpushim >/dev/null && gpushim_preload=$(gpushim run --mode on printenv LD_PRELOAD); then
    export LD_PRELOAD="$gpushim_preload"
fi
unset gpushim_preload
