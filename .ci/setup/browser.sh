# shellcheck shell=bash
# Chromium and Playwright, for the tests that drive the HTML report.
apt_install chromium fonts-dejavu-core
command -v npm >/dev/null || apt_install npm
npm ci --no-audit --no-fund --prefix "$(dirname "${BASH_SOURCE[0]}")/../../reports"
