#!/usr/bin/env bash
# Makes the release files from a built wheel: that wheel with completions and man pages, an archive
# of the same files, and their checksums. It needs Python's `wheel` package.
#
# usage: packaging/assemble.sh WHEEL FOLDER
set -euo pipefail
wheel=${1:?name the wheel} out=${2:?name the folder for the release files}

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
python3 -m wheel unpack --dest "$scratch/wheel" "$wheel" >/dev/null
release=$(ls "$scratch/wheel")
data=$scratch/wheel/$release/$release.data
program=$data/scripts/rocmatrix

share=$data/data/share
"$program" man --out "$share/man/man1"
mkdir -p "$share"/{bash-completion/completions,zsh/site-functions,fish/vendor_completions.d}
"$program" completions bash >"$share/bash-completion/completions/rocmatrix"
"$program" completions zsh >"$share/zsh/site-functions/_rocmatrix"
"$program" completions fish >"$share/fish/vendor_completions.d/rocmatrix.fish"

files=$scratch/files
mkdir "$files"
python3 -m wheel pack --dest-dir "$files" "$scratch/wheel/$release" >/dev/null

# The archive is laid out as a prefix, such as ~/.local.
name=$release-x86_64-linux
install -D "$program" "$scratch/$name/bin/rocmatrix"
cp -r "$share" "$scratch/$name"
install -D --mode=644 --target-directory "$scratch/$name/share/doc/rocmatrix" \
    "$(dirname "$0")"/../{LICENSE,README.md}
tar --create --gzip --sort=name --owner=0 --group=0 --numeric-owner \
    --file "$files/$name.tar.gz" --directory "$scratch" "$name"

(cd "$files" && sha256sum -- *.whl *.tar.gz | tee SHA256SUMS)
mkdir -p "$out"
mv "$files"/* "$out"
