#!/usr/bin/env bash
# Checks the report's script with `tsc --checkJs --strict`, and its layout with Prettier.
set -euo pipefail
cd "$(dirname "$0")/../reports"
[ -d node_modules ] || npm ci --no-audit --no-fund
npm run --silent check
