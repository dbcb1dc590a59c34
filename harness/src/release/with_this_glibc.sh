#!/bin/sh
# Runs a command in a user and mount namespace in which the loader beside this script replaces the
# machine's. The command keeps its user, and gets ROCMATRIX_LIBRARY_PATH as its LD_LIBRARY_PATH.

# A shell gives 126 for a file that it cannot run, which would read as the command's own failure.
case $1 in
*/*) [ -f "$1" ] && [ -x "$1" ] ;;
*) command -v "$1" >/dev/null ;;
esac || { echo "$1: not found, or not executable" >&2; exit 127; }

# The command's own PATH may lack the system's folders.
system() { PATH=$PATH:/usr/bin:/bin command -v "$1" || echo "$1"; }

# shellcheck disable=SC2016 # The inner shell expands these.
exec "$(system unshare)" --user --map-current-user --keep-caps --mount /bin/sh -c '
    "$1" --bind "$2" /lib64/ld-linux-x86-64.so.2 || exit
    shift 2
    export LD_LIBRARY_PATH="$ROCMATRIX_LIBRARY_PATH"
    exec "$@"
' sh "$(system mount)" "${0%/*}/ld-linux-x86-64.so.2" "$@"
