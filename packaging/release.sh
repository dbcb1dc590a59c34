#!/usr/bin/env bash
# Builds the release files for glibc 2.17. It needs Rust, a C compiler, and Python with venv.
#
# usage: packaging/release.sh [FOLDER]    The default is dist.
set -euo pipefail
out=$(realpath --canonicalize-missing "${1:-dist}")
cd "$(dirname "$0")/.."

tools=$(realpath --canonicalize-missing "${CARGO_TARGET_DIR:-target}/release-tools")
python3 -m venv "$tools"
PATH=$tools/bin:$PATH
pip install --quiet --requirement packaging/requirements.txt

built=$(mktemp -d)
trap 'rm -rf "$built"' EXIT
# The check fails if the program needs a newer glibc, or a library that some systems lack.
maturin build --release --strip --zig --compatibility manylinux2014 --auditwheel check \
    --out "$built"
packaging/assemble.sh "$built"/*.whl "$out"
