# Merge requests run on the virtual GPU, and scheduled pipelines on GPU runners.
#
# Copy this to .gitlab-ci.yml. Tag each GPU runner with its chip, list the chips under `nightly`,
# and set the CI/CD variable ROCMATRIX_GIT to the address of a rocmatrix repository.
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" || $CI_PIPELINE_SOURCE == "schedule"

stages: [build, test, deploy]

default:
  image: rust:bookworm

rocmatrix:
  stage: build
  cache:
    key: rocmatrix-tool
    paths: [tool]
  script:
    - cargo install --locked --git "$ROCMATRIX_GIT" --root tool rocmatrix
  artifacts:
    paths: [tool/bin]

merge-request:
  stage: test
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    ROCMATRIX_HOME: $CI_PROJECT_DIR/.rocmatrix
  cache:
    key:
      files: [matrix.toml, matrix.lock]
    paths: [.rocmatrix]
  script:
    - tool/bin/rocmatrix run --device virtual --locked
  after_script:
    - tool/bin/rocmatrix report reports/latest --format junit --out junit.xml
  artifacts:
    when: always
    paths: [reports/latest]
    reports:
      junit: junit.xml

# With the shell executor, releases and builds stay in the runner's ~/.cache/rocmatrix.
# Other GPUs' cells are skipped rather than left out, so that a dead runner's cells count as lost.
nightly:
  stage: test
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  parallel:
    matrix:
      - GPU: [gfx90a, gfx1151]
        SHARD: ["1", "2", "3"]
  tags: [$GPU]
  script:
    - >-
      tool/bin/rocmatrix run --device hardware --shard "$SHARD/3"
      --runner "$GPU" --retries 1 --out "shards/$GPU-$SHARD"
  after_script:
    - tool/bin/rocmatrix cache prune --older-than 30d
  artifacts:
    when: always
    paths: [shards]

pages:
  stage: deploy
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
      when: always
  script:
    - tool/bin/rocmatrix report shards/*/results.json --format html --out public/index.html
  artifacts:
    paths: [public]

# Only a job that succeeds saves its cache, so a regression fails every night until it is mended.
# To accept one, change the key.
compare:
  stage: deploy
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
      when: always
  cache:
    key: rocmatrix-baseline
    paths: [baseline.json]
  script:
    - tool/bin/rocmatrix report shards/*/results.json --format json --out tonight.json
    - if [ -f baseline.json ]; then tool/bin/rocmatrix diff baseline.json tonight.json; fi
    - cp tonight.json baseline.json
