# Jobs for GitLab pipelines to extend. docs/nightly.md lists their variables.

# Puts rocmatrix on PATH.
.rocmatrix-install:
  image: rust:bookworm
  variables:
    ROCMATRIX_JOB_DIR: $CI_PROJECT_DIR/.rocmatrix
  cache:
    - &program
      key: rocmatrix-program
      paths: [.rocmatrix/program]
      when: always
  before_script:
    - rm -rf "$ROCMATRIX_JOB_DIR/sources"
    - git clone --quiet --depth 1 --branch "$ROCMATRIX_REF" -- "$ROCMATRIX_GIT" "$ROCMATRIX_JOB_DIR/sources"
    - '"$ROCMATRIX_JOB_DIR/sources/packaging/job.sh" install'
    - export PATH="$ROCMATRIX_JOB_DIR/program/bin:$PATH"

# Runs the matrix, and compares it with the last run on the default branch.
.rocmatrix:
  extends: .rocmatrix-install
  variables:
    ROCMATRIX_HOME: $CI_PROJECT_DIR/.rocmatrix/store
    ROCMATRIX_BASELINE_POLICY: pull
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      variables:
        ROCMATRIX_BASELINE_POLICY: pull-push
  cache:
    - *program
    - key:
        prefix: rocmatrix-store-$CI_JOB_NAME_SLUG
        files: [matrix.toml, matrix.lock]
      paths: [.rocmatrix/store]
      when: always
    - key: rocmatrix-baseline-$CI_JOB_NAME_SLUG
      paths: [.rocmatrix/baseline.json]
      policy: $ROCMATRIX_BASELINE_POLICY
      when: always
      # Otherwise a merge request cannot read what a protected branch saved.
      unprotect: true
  script:
    - '"$ROCMATRIX_JOB_DIR/sources/packaging/job.sh" run'
  artifacts:
    when: always
    paths: [.rocmatrix/report]
    reports:
      junit: .rocmatrix/report/junit.xml
