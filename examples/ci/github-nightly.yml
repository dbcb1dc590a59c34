# Every night: the whole matrix on self-hosted GPU runners, compared with the night before.
#
# Copy this to .github/workflows/, and label each runner with its chip, such as gfx90a. For OWNER,
# put the account that has your copy of rocmatrix. The runners need Rust, unless a release's tag
# stands in place of `main`.
name: GPU matrix, nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency: rocmatrix-nightly

jobs:
  plan:
    runs-on: ubuntu-latest
    outputs:
      jobs: ${{ steps.plan.outputs.jobs }}
    steps:
      - uses: actions/checkout@v4
      - uses: OWNER/rocmatrix@main
        with:
          install-only: true
      - id: plan
        run: |
          jobs=$(rocmatrix plan --format github --shards 3 --per-gpu)
          echo "jobs=$jobs" >>"$GITHUB_OUTPUT"

  run:
    needs: plan
    name: ${{ matrix.name }}
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.jobs) }}
    runs-on: [self-hosted, linux, "${{ matrix.gpu }}"]
    timeout-minutes: 240
    steps:
      - uses: actions/checkout@v4
      - uses: OWNER/rocmatrix@main
        with:
          args: --device hardware --shard ${{ matrix.shard }} --runner ${{ matrix.gpu }} --retries 1
          name: shard-${{ matrix.name }}
          # Releases and builds stay in the runner's ~/.cache/rocmatrix from night to night.
          cache: false
      - if: ${{ !cancelled() }}
        run: rocmatrix cache prune --older-than 30d

  report:
    needs: [plan, run]
    if: ${{ !cancelled() && needs.plan.result == 'success' }}
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment: github-pages
    steps:
      - uses: OWNER/rocmatrix@main
        with:
          install-only: true
      - uses: actions/download-artifact@v4
      - run: |
          rocmatrix report shard-*/results.json --out tonight.json
          rocmatrix report tonight.json --format markdown >>"$GITHUB_STEP_SUMMARY"
          rocmatrix report tonight.json --out site/index.html
      - uses: actions/upload-pages-artifact@v3
        with:
          path: site
      - uses: actions/deploy-pages@v4

      # Only a job that succeeds saves its cache, so a regression fails every night until it is
      # mended. To accept one, delete the rocmatrix-baseline caches.
      - uses: actions/cache@v4
        with:
          path: baseline.json
          key: rocmatrix-baseline-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: rocmatrix-baseline-
      - name: Compare with the last good night
        run: |
          if [ -f baseline.json ]; then
            rocmatrix diff --format github baseline.json tonight.json
          fi
          cp tonight.json baseline.json
