# shellcheck shell=bash
# Installs Apptainer, and gives it the base image that engines.sh made, as a folder and as a file.
apt_install fakeroot

export ROCMATRIX_TEST_IMAGES=$CI_STATE/apptainer-images
micromamba create --yes --quiet --prefix "$CI_STATE/apptainer" --channel conda-forge apptainer >/dev/null
# It comes last, so that its helpers replace none of the machine's programs.
export PATH=$PATH:$CI_STATE/apptainer/bin

mkdir -p "$ROCMATRIX_TEST_IMAGES/trixie"
tar --extract --file "$CI_STATE/engines/trixie.tar" --exclude './dev/*' \
    --directory "$ROCMATRIX_TEST_IMAGES/trixie"
apptainer --quiet build "$ROCMATRIX_TEST_IMAGES"/{trixie.sif,trixie}
