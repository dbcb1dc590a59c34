# Every night: the whole matrix on self-hosted GPU runners, compared with the night before.
#
# Copy this to .github/workflows/. Label each runner with its chip, such as gfx90a, and set the
# repository variable ROCMATRIX_GIT to the address of a rocmatrix repository.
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
    # The binary needs this image's glibc, 2.39, or a later one. For older GPU runners, give this
    # job a `container` with their system.
    runs-on: ubuntu-24.04
    outputs:
      jobs: ${{ steps.plan.outputs.jobs }}
    steps:
      - uses: actions/checkout@v4
      - name: Build rocmatrix
        env:
          SOURCE: ${{ vars.ROCMATRIX_GIT }}
        run: cargo install --locked --git "$SOURCE" --root tool rocmatrix
      - uses: actions/upload-artifact@v4
        with:
          name: rocmatrix
          path: tool/bin/rocmatrix
      - id: plan
        run: |
          jobs=$(tool/bin/rocmatrix plan --format github --shards 3 --per-gpu)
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
      - uses: actions/download-artifact@v4
        with:
          name: rocmatrix
          path: tool
      # Releases and builds stay in the runner's ~/.cache/rocmatrix from night to night.
      - name: Run the shard's cells for this GPU
        env:
          SHARD: ${{ matrix.shard }}
          GPU: ${{ matrix.gpu }}
        run: |
          chmod +x tool/rocmatrix
          tool/rocmatrix run --device hardware --shard "$SHARD" --runner "$GPU" --retries 1 --out shard
      - if: ${{ !cancelled() }}
        run: tool/rocmatrix cache prune --older-than 30d
      - if: ${{ always() }}
        uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.name }}
          path: shard

  report:
    needs: [plan, run]
    if: ${{ !cancelled() && needs.plan.result == 'success' }}
    runs-on: ubuntu-24.04
    permissions:
      pages: write
      id-token: write
    environment: github-pages
    steps:
      - uses: actions/download-artifact@v4
      - name: Merge the shards
        run: |
          chmod +x rocmatrix/rocmatrix
          echo "$PWD/rocmatrix" >>"$GITHUB_PATH"
          rocmatrix/rocmatrix report shard-*/results.json --format json --out tonight.json
      - run: |
          rocmatrix report tonight.json --format markdown >>"$GITHUB_STEP_SUMMARY"
          rocmatrix report tonight.json --format html --out site/index.html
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
            rocmatrix diff baseline.json tonight.json
          fi
          cp tonight.json baseline.json
