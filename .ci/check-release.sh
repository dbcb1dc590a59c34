#!/usr/bin/env bash
# Makes the release files from the tests' own build, installs the wheel, and runs the action's script.
# An optimised build would take a third of the time that CI has.
set -euo pipefail
cd "$(dirname "$0")/.."

apt_install python3-venv
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
python3 -m venv "$scratch/tools"
tools=$scratch/tools/bin
"$tools/pip" install --quiet --constraint packaging/requirements.txt maturin wheel

"$tools/maturin" build --quiet --profile dev --auditwheel skip --out "$scratch/built"
PATH=$tools:$PATH packaging/assemble.sh "$scratch"/built/*.whl "$scratch/dist"
"$tools/pip" install --quiet "$scratch"/dist/*.whl
"$tools/rocmatrix" --version
bash .ci/check-job.sh "$scratch/dist"
