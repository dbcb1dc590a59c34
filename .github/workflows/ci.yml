name: CI

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    container:
      image: rust:1.95-bookworm
      # The tests start Docker, Podman and Slurm, whose overlays cannot lie on another overlay.
      options: --privileged --init --volume /tmp
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: rustup component add clippy rustfmt
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run

  # .ci/run checks the action's script. Only GitHub can run the steps around it.
  action:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: ./
        with:
          args: --locked
