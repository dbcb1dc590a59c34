#!/usr/bin/env bash
# Installs rocmatrix, removes the sources, and runs the main job from an empty folder.
# Each argument is a way to install: `package` or `git`.
set -euo pipefail
cd "$(dirname "$0")/.."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# Debug builds in the tests' own target folder reuse the dependencies, which are most of the time.
install=(cargo install --quiet --locked --debug --target-dir "${CARGO_TARGET_DIR:-$PWD/target}")
# The default matrix is small enough for a slow virtual GPU.
export CARGO_PROFILE_GUEST_OPT_LEVEL=0

install_from_git() {
    git clone --quiet . "$scratch/source"
    "${install[@]}" --root "$scratch/git" --git "file://$scratch/source"
}

install_from_package() {
    cargo package --quiet --locked --no-verify --allow-dirty --target-dir "$scratch/packaged"
    mkdir "$scratch/source"
    tar --extract --touch --strip-components=1 --directory "$scratch/source" \
        --file "$scratch"/packaged/package/rocmatrix-*.crate
    "${install[@]}" --root "$scratch/package" --path "$scratch/source"
}

run_main_job() {
    rm -rf "$scratch/source"
    mkdir "$scratch/$1/empty"
    (cd "$scratch/$1/empty" && ../bin/rocmatrix run --engine host >/dev/null 2>../log) ||
        { cat "$scratch/$1/log"; exit 1; }
    local passed
    passed=$(grep -c '"outcome": *"pass"' "$scratch/$1/empty/reports/latest/results.json")
    echo "installed from $1: the default matrix ran, and $passed cells passed"
}

for way in "${@:?name package, git or both}"; do
    "install_from_$way"
    run_main_job "$way"
done
