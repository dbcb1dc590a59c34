#!/usr/bin/env bash
# Checks the example workflows: GitHub's with actionlint, which also runs shellcheck on their
# scripts, and GitLab's against GitLab's schema.
set -euo pipefail
cd "$(dirname "$0")/.."

tools=${CI_STATE:-target}/workflow-linters
if [[ ! -d $tools ]]; then
    micromamba create --yes --quiet --prefix "$(realpath -m "$tools")" --channel conda-forge \
        actionlint shellcheck check-jsonschema
fi
PATH=$(realpath "$tools")/bin:$PATH

actionlint examples/ci/github-*.yml
check-jsonschema --builtin-schema vendor.gitlab-ci examples/ci/gitlab-ci.yml
