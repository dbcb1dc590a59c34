#!/usr/bin/env bash
# Runs packaging/job.sh as the action does, with the release files in FOLDER.
#
# usage: .ci/check-job.sh FOLDER
set -euo pipefail
release=$(realpath "${1:?name the folder with the release files}")
job=$(realpath "$(dirname "$0")/../packaging/job.sh")

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/my project"
cd "$scratch/my project"
export GITHUB_ACTIONS=true GITHUB_OUTPUT=$scratch/output GITHUB_STEP_SUMMARY=$scratch/summary
export ROCMATRIX_JOB_DIR="$scratch/job folder" ROCMATRIX_ENGINE=host
log=$scratch/log

fail() {
    cat "$log"
    echo "line ${BASH_LINENO[1]}: $1" >&2
    exit 1
}

exits_with() {
    local status=0
    truncate --size 0 "$GITHUB_OUTPUT" "$GITHUB_STEP_SUMMARY"
    "$job" "$2" &>"$log" || status=$?
    ((status == $1)) || fail "\`$2\` exited with $status, not with $1"
}

has() { grep --quiet -- "$2" "$1" || fail "$1 lacks \`$2\`"; }
lacks() { ! grep --quiet -- "$2" "$1" || fail "$1 has \`$2\`"; }

# A damaged release file is refused, and a good one is installed once.
cp -r "$release" "$scratch/damaged"
truncate --size +1 "$scratch"/damaged/*.tar.gz
ROCMATRIX_RELEASE_URL=file://$scratch/damaged exits_with 3 install
has "$log" "does not match its checksum"
ROCMATRIX_RELEASE_URL=file://$release exits_with 0 install
exits_with 0 install
has "$log" "comes from the cache"

cat >matrix.toml <<'END'
[matrix]
rocm = "6.3"
target = "gfx900"

[kernel.script]
run = ["sh", "script.sh"]
END

# Another matrix has another store, but the same baseline.
"$job" prepare >"$scratch/keys"
echo "# A comment." >>matrix.toml
"$job" prepare | { diff "$scratch/keys" - || true; } >"$log"
has "$log" "^> store-key="
lacks "$log" "baseline-key="

# The first run leaves a baseline. Its flags are split, and never expanded.
echo "exit 0" >script.sh
# shellcheck disable=SC2016
ROCMATRIX_ARGS='--device virtual --runner "$(touch expanded) *"' exits_with 0 run
# shellcheck disable=SC2016
has "$ROCMATRIX_JOB_DIR/report/results.json" '"$(touch expanded) \*"'
has "$ROCMATRIX_JOB_DIR/report/index.html" "gfx900"
has "$GITHUB_STEP_SUMMARY" "There is no baseline"
has "$GITHUB_OUTPUT" "^report=$ROCMATRIX_JOB_DIR/report$"
has "$GITHUB_OUTPUT" "^finished=true$"
export ROCMATRIX_ARGS="--device virtual"
exits_with 0 run
cp "$ROCMATRIX_JOB_DIR/baseline.json" passing.json

# A cell that ends as an error is lost, and does not enter the baseline.
echo 'kill -KILL $$' >script.sh
exits_with 1 run
lacks "$GITHUB_OUTPUT" "^finished="
lacks "$ROCMATRIX_JOB_DIR/baseline.json" '"error"'

# A regression fails the job, and gets an annotation.
echo "exit 1" >script.sh
exits_with 1 run
has "$log" "^::error title=Regressions::rocm-6.3_gfx900_script: "
has "$GITHUB_STEP_SUMMARY" "Regressions"
ROCMATRIX_BASELINE=passing.json ROCMATRIX_FAIL_ON=none exits_with 0 run
has "$log" "^::warning title=Regressions::"

ROCMATRIX_ARGS='--runner "open' exits_with 2 run
has "$log" "a quote that is not closed"
ROCMATRIX_MATRIX=missing.toml exits_with 2 run
lacks "$GITHUB_OUTPUT" "^report="

echo "the job installed a release file, kept a baseline, and annotated a regression"
