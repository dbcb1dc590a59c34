name: rocmatrix
description: Find out which combinations of ROCm, LLVM/lld and AMD GPU target really work
branding:
  icon: grid
  color: red

inputs:
  args:
    description: Flags for `rocmatrix run`. Quotes group words, and nothing is expanded.
  matrix:
    description: The matrix file. The default is matrix.toml, or else the built-in matrix.
  baseline:
    description: Results to compare with. The default is the last run on the base branch.
  fail-on:
    description: The kinds of change that fail the job. The default is `regressions,lost`.
  name:
    description: The name of the artifact that holds the report. Each job needs its own.
    default: gpu-matrix
  cache:
    description: With `false`, neither the store nor a baseline is kept in GitHub's cache.
    default: "true"
  install-only:
    description: With `true`, rocmatrix is put on PATH and nothing is run.
    default: "false"

outputs:
  report:
    description: The folder with results.json, index.html and junit.xml
    value: ${{ steps.run.outputs.report }}

runs:
  using: composite
  steps:
    - id: job
      shell: bash
      env:
        ROCMATRIX_JOB_DIR: ${{ runner.temp }}/rocmatrix
        ROCMATRIX_NAME: ${{ inputs.name }}
        ROCMATRIX_MATRIX: ${{ inputs.matrix }}
        ROCMATRIX_ARGS: ${{ inputs.args }}
        # The steps of other actions, below, change these two.
        REPOSITORY: ${{ github.action_repository }}
        REF: ${{ github.action_ref }}
      run: |
        "$GITHUB_ACTION_PATH/packaging/job.sh" prepare >>"$GITHUB_OUTPUT"
        if [[ $REF == v* ]]; then
          echo "release-url=$GITHUB_SERVER_URL/$REPOSITORY/releases/download/$REF" >>"$GITHUB_OUTPUT"
        fi

    # Each cache is saved in a step of its own, since actions/cache saves nothing if a gate fails.
    - id: program
      uses: actions/cache/restore@v4
      with:
        path: ${{ steps.job.outputs.folder }}/program
        key: ${{ steps.job.outputs.program-key }}
    - shell: bash
      env:
        ROCMATRIX_JOB_DIR: ${{ steps.job.outputs.folder }}
        ROCMATRIX_RELEASE_URL: ${{ steps.job.outputs.release-url }}
      run: |
        "$GITHUB_ACTION_PATH/packaging/job.sh" install
        echo "$ROCMATRIX_JOB_DIR/program/bin" >>"$GITHUB_PATH"
    - if: steps.program.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ steps.job.outputs.folder }}/program
        key: ${{ steps.job.outputs.program-key }}

    - id: store
      if: inputs.install-only != 'true' && inputs.cache == 'true'
      uses: actions/cache/restore@v4
      with:
        path: ${{ steps.job.outputs.store }}
        key: ${{ steps.job.outputs.store-key }}
    - id: baseline
      if: inputs.install-only != 'true' && inputs.cache == 'true' && inputs.baseline == ''
      uses: actions/cache/restore@v4
      with:
        path: ${{ steps.job.outputs.folder }}/baseline.json
        key: ${{ steps.job.outputs.baseline-key }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: ${{ steps.job.outputs.baseline-key }}-

    - id: run
      if: inputs.install-only != 'true'
      shell: bash
      env:
        ROCMATRIX_JOB_DIR: ${{ steps.job.outputs.folder }}
        ROCMATRIX_MATRIX: ${{ inputs.matrix }}
        ROCMATRIX_ARGS: ${{ inputs.args }}
        ROCMATRIX_BASELINE: ${{ inputs.baseline }}
        ROCMATRIX_FAIL_ON: ${{ inputs.fail-on }}
      run: '"$GITHUB_ACTION_PATH/packaging/job.sh" run'

    - if: always() && steps.run.outputs.report != ''
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.name }}
        path: ${{ steps.run.outputs.report }}
    - if: >-
        !cancelled() && steps.run.outputs.finished == 'true' &&
        steps.store.outcome == 'success' && steps.store.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ steps.job.outputs.store }}
        key: ${{ steps.job.outputs.store-key }}
    # A pull request that saved its results would be compared with itself the next time.
    - if: >-
        !cancelled() && steps.run.outputs.finished == 'true' &&
        steps.baseline.outcome == 'success' && !github.event.pull_request
      uses: actions/cache/save@v4
      with:
        path: ${{ steps.job.outputs.folder }}/baseline.json
        key: ${{ steps.baseline.outputs.cache-primary-key }}
