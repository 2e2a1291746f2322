# shellcheck shell=sh
# /etc/profile.d/gpushim.sh: preloads the installed library in every login shell.
# A bare name lets the loader find it. Prefer this to /etc/ld.so.preload, which no user can undo.

case ${LD_PRELOAD:-} in
*libgpushim.so*) ;;
*) export LD_PRELOAD="${LD_PRELOAD:+$LD_PRELOAD:}libgpushim.so" ;;
esac
