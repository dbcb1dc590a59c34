# Each merge request: the matrix on the virtual GPU. The job fails if a cell is worse than on the
# default branch, or contradicts an [[expect]] of matrix.toml.
#
# Copy this to .gitlab-ci.yml. For GROUP, put the group that has your copy of rocmatrix.
include:
  - project: GROUP/rocmatrix
    ref: main
    file: packaging/gitlab.yml

gpu-matrix:
  extends: .rocmatrix
  variables:
    ROCMATRIX_GIT: $CI_SERVER_URL/GROUP/rocmatrix.git
    ROCMATRIX_REF: main
    ROCMATRIX_ARGS: --locked
