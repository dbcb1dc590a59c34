# Publishes the release files of a tag such as v0.1.0. docs/installing.md says how to set it up.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: rustup default 1.95
      - run: packaging/release.sh dist
      - name: Check that the wheel is this tag's, and runs the default matrix
        run: |
          pipx install dist/*.whl
          test "$(rocmatrix --version)" = "rocmatrix ${GITHUB_REF_NAME#v}"
          cd "$RUNNER_TEMP" && rocmatrix run --engine host
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist

  github:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/*

  pypi:
    needs: build
    if: vars.PUBLISH_TO_PYPI == 'true'
    runs-on: ubuntu-24.04
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      - run: mkdir wheels && mv dist/*.whl wheels
      - uses: pypa/gh-action-pypi-publish@release/v1
        with:
          packages-dir: wheels
