# Each pull request: the matrix on the virtual GPU, on GitHub's own runners.
#
# Copy this to .github/workflows/, and set the repository variable ROCMATRIX_GIT to the address of
# a rocmatrix repository. The job fails if a cell contradicts an [[expect]] of matrix.toml.
name: GPU matrix

on:
  pull_request:
  # A pull request can read only the caches of its base branch.
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  virtual-gpu:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/rocmatrix
            ~/rocmatrix
          key: rocmatrix-${{ hashFiles('matrix.toml', 'matrix.lock') }}
          restore-keys: rocmatrix-
      - name: Install rocmatrix, unless the cache has this revision
        env:
          SOURCE: ${{ vars.ROCMATRIX_GIT }}
        run: |
          cargo install --locked --git "$SOURCE" --root ~/rocmatrix rocmatrix
          echo "$HOME/rocmatrix/bin" >>"$GITHUB_PATH"
      - run: rocmatrix run --device virtual --locked
      - if: ${{ !cancelled() && hashFiles('reports/latest/results.json') != '' }}
        run: rocmatrix report reports/latest --format markdown >>"$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: gpu-matrix
          path: reports/latest
