#!/usr/bin/env bash
set -euo pipefail
apt_install mypy python3-pytest
git ls-files -z '*.py' | xargs -0 mypy --strict --cache-dir=/dev/null
