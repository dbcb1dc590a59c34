# Scheduled pipelines: the whole matrix on GPU runners, compared with the night before.
#
# Add this to .gitlab-ci.yml. Tag each GPU runner with its chip, and list the chips under `nightly`.
# For GROUP, put the group that has your copy of rocmatrix. A runner with the shell executor needs
# Rust, unless you set ROCMATRIX_RELEASE_URL.
include:
  - project: GROUP/rocmatrix
    ref: main
    file: packaging/gitlab.yml

.scheduled:
  extends: .rocmatrix-install
  variables:
    ROCMATRIX_GIT: $CI_SERVER_URL/GROUP/rocmatrix.git
    ROCMATRIX_REF: main
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
      when: always

# With the shell executor, releases and builds stay in the runner's ~/.cache/rocmatrix.
# Other GPUs' cells are skipped rather than left out, so that a dead runner's cells count as lost.
nightly:
  extends: .scheduled
  parallel:
    matrix:
      - GPU: [gfx90a, gfx1151]
        SHARD: ["1", "2", "3"]
  tags: [$GPU]
  script:
    - rocmatrix cache prune --older-than 30d
    - >-
      rocmatrix run --device hardware --shard "$SHARD/3"
      --runner "$GPU" --retries 1 --out "shards/$GPU-$SHARD"
  artifacts:
    when: always
    paths: [shards]

pages:
  extends: .scheduled
  stage: deploy
  script:
    - rocmatrix report shards/*/results.json --out public/index.html
  artifacts:
    paths: [public]

# Only a job that succeeds saves its baseline, so a regression fails every night until it is mended.
# To accept one, change the key.
compare:
  extends: .scheduled
  stage: deploy
  cache:
    - key: rocmatrix-program
      paths: [.rocmatrix/program]
    - key: rocmatrix-nightly-baseline
      paths: [baseline.json]
  script:
    - rocmatrix report shards/*/results.json --out tonight.json
    - if [ -f baseline.json ]; then rocmatrix diff baseline.json tonight.json; fi
    - cp tonight.json baseline.json
