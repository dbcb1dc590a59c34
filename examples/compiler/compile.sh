#!/bin/sh
# Compiles and links one kernel. Usage: compile.sh SETUP_DIR TARGET EXPRESSION OUTPUT
set -eu
"$1/rpn" "$2" "$3" "$4.o"
# The cell's own lld is first on PATH.
ld.lld -shared --no-undefined "$4.o" -o "$4"
