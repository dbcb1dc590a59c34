#!/bin/sh
# Builds the compiler against one LLVM. Usage: build.sh LLVM_PATH SETUP_DIR
set -eu
config="$1/bin/llvm-config"
libraries=$("$config" --libdir)
# LLVM's library brings its own C++ runtime, which the system's linker need not look into.
cc rpn.c -o "$2/rpn" -I"$("$config" --includedir)" -L"$libraries" -Wl,-rpath,"$libraries" \
  -Wl,--allow-shlib-undefined $("$config" --link-shared --libs)
