#!/usr/bin/env bash
# Checks GitHub's workflows with actionlint, the action and GitLab's files against their schemas,
# and the scripts of packaging with shellcheck.
set -euo pipefail
cd "$(dirname "$0")/.."

tools=${CI_STATE:-target}/workflow-linters
if [[ ! -d $tools ]]; then
    micromamba create --yes --quiet --prefix "$(realpath -m "$tools")" --channel conda-forge \
        actionlint shellcheck check-jsonschema
fi
PATH=$(realpath "$tools")/bin:$PATH

actionlint .github/workflows/*.yml
# actionlint checks the inputs of an action only if it is a local one.
for example in examples/ci/github-*.yml; do
    sed 's|OWNER/rocmatrix@main|./|' "$example" | actionlint -stdin-filename "$example" -
done
check-jsonschema --builtin-schema vendor.github-actions action.yml
check-jsonschema --builtin-schema vendor.gitlab-ci examples/ci/gitlab-*.yml packaging/gitlab.yml
shellcheck packaging/*.sh .ci/*.sh .ci/run
