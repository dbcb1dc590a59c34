# Each pull request: the matrix on the virtual GPU, on GitHub's own runners. The job fails if a cell
# is worse than on main, or contradicts an [[expect]] of matrix.toml.
#
# Copy this to .github/workflows/. For OWNER, put the account that has your copy of rocmatrix.
name: GPU matrix

on:
  pull_request:
  # These runs leave the baseline and the caches for pull requests.
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  virtual-gpu:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: OWNER/rocmatrix@main
        with:
          args: --locked
