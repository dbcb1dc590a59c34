#!/usr/bin/env bash
# The steps of a CI job, for action.yml and packaging/gitlab.yml. docs/nightly.md describes the job.
#
# usage: job.sh prepare   Prints the keys of the caches, as NAME=VALUE lines.
#        job.sh install   Puts the program in $ROCMATRIX_JOB_DIR/program/bin.
#        job.sh run       Runs the matrix into $ROCMATRIX_JOB_DIR/report.
#
# Every input is a variable, so that no shell ever reads one as code.
set -euo pipefail

NO_BASELINE="There is no baseline, so this run cannot show a regression."

job_dir=$(realpath --canonicalize-missing "${ROCMATRIX_JOB_DIR:?name a folder for the job}")
matrix=${ROCMATRIX_MATRIX-}
args=${ROCMATRIX_ARGS-}
fail_on=${ROCMATRIX_FAIL_ON-}
given_baseline=${ROCMATRIX_BASELINE-}
# The address of the folder that holds this revision's release files, if it has any.
release_url=${ROCMATRIX_RELEASE_URL-}

sources=$(realpath "$(dirname "$0")/..")
version=$(sed -n '0,/^version = "\(.*\)"$/s//\1/p' "$sources/Cargo.toml")
program_dir=$job_dir/program
rocmatrix=$program_dir/bin/rocmatrix
report=$job_dir/report
cached_baseline=$job_dir/baseline.json
archive=rocmatrix-$version-x86_64-linux.tar.gz

fail() {
    echo "error: $1" >&2
    exit "$2"
}

digest() { sha256sum | cut -c 1-32; }

# A build runs only where glibc is at least as new as where it was made.
program_key() {
    {
        getconf GNU_LIBC_VERSION
        cd "$sources"
        find Cargo.{toml,lock} matrix.{toml,lock} harness kernels containers reports/templates \
            -type f -print0 | LC_ALL=C sort --zero-terminated | xargs --null sha256sum
    } | digest
}

prepare() {
    local file=${matrix:-matrix.toml} job
    job=$(printf '%s\0' "${ROCMATRIX_NAME-}" "$matrix" "$args" | digest)
    # A job may use the action twice.
    rm -rf "$report" "$cached_baseline"
    echo "folder=$job_dir"
    echo "store=${ROCMATRIX_HOME:-${XDG_CACHE_HOME:-$HOME/.cache}/rocmatrix}"
    echo "program-key=rocmatrix-program-$(program_key)"
    echo "baseline-key=rocmatrix-baseline-$job"
    echo "store-key=rocmatrix-store-$job-$version-$(
        cat -- "$file" "$(dirname -- "$file")/matrix.lock" 2>/dev/null | digest
    )"
}

install_program() {
    local key
    key=$(program_key)
    if [[ -x $rocmatrix && -e $program_dir/$key ]]; then
        echo "rocmatrix comes from the cache."
        return
    fi
    rm -rf "$program_dir"
    mkdir -p "$program_dir"
    if [[ -n $release_url ]] && download SHA256SUMS && download "$archive"; then
        unpack_release
    else
        build
    fi
    touch "$program_dir/$key"
}

download() {
    curl --fail --silent --show-error --location --retry 3 --globoff \
        --output "$program_dir/$1" --url "${release_url%/}/$1"
}

unpack_release() (
    cd "$program_dir"
    sha256sum --check --ignore-missing SHA256SUMS || fail "$archive does not match its checksum" 3
    tar --extract --no-same-owner --strip-components=1 --file "$archive"
    rm "$archive"
)

build() (
    echo "There is no release file for this revision, so rocmatrix is built from its sources."
    command -v cargo >/dev/null || fail "that needs Rust; install it, or use a release's tag" 3
    # The user's repository may ask rustup for another toolchain.
    cd "$sources"
    cargo install --locked --path . --root "$program_dir"
)

on_github() { [[ -n ${GITHUB_ACTIONS-} ]]; }

set_output() { ! on_github || echo "$1=$2" >>"$GITHUB_OUTPUT"; }

# GitHub obeys workflow commands in a step's output, which quotes the user's tests and logs.
without_workflow_commands() {
    local token status=0
    token=$(head --bytes 16 /dev/urandom | digest)
    ! on_github || echo "::stop-commands::$token"
    "$@" 2>&1 || status=$?
    ! on_github || echo "::$token::"
    return "$status"
}

run() {
    local flags=() comparison=() gate=() baseline=$given_baseline status=0
    [[ -n $baseline || ! -f $cached_baseline ]] || baseline=$cached_baseline
    if [[ -n $baseline ]]; then
        comparison=("--baseline=$baseline")
        [[ -z $fail_on ]] || gate=("--fail-on=$fail_on")
    else
        echo "$NO_BASELINE"
    fi

    # xargs splits at spaces and heeds quotes, but expands nothing.
    tr -d '\r' <<<"$args" | xargs --no-run-if-empty printf '%s\0' >"$job_dir/flags" ||
        fail "the flags for \`rocmatrix run\` have a quote that is not closed" 2
    mapfile -d '' flags <"$job_dir/flags"
    [[ -z $matrix ]] || flags+=("--matrix=$matrix")

    rm -rf "$report"
    without_workflow_commands \
        "$rocmatrix" run --out "$report" "${comparison[@]}" "${gate[@]}" "${flags[@]}" || status=$?
    [[ -f $report/results.json ]] || return "$status"
    set_output report "$report"
    "$rocmatrix" report "$report" --out "$report/junit.xml"

    if on_github; then
        write_summary "${comparison[@]}" >>"$GITHUB_STEP_SUMMARY"
        # Exit code 1 only repeats what the run has judged already.
        [[ -z $baseline ]] ||
            "$rocmatrix" diff --format github "${gate[@]}" -- "$baseline" "$report" || (($? == 1))
    fi
    # A regression that was merged is the new baseline, or it would fail every later pull request.
    # A run with errors is not, because those cells could then regress unseen.
    if ((status <= 1)) && grep --quiet '<testsuites .* errors="0"' "$report/junit.xml"; then
        cp "$report/results.json" "$cached_baseline"
        set_output finished true
    fi
    return "$status"
}

write_summary() {
    # A matrix that is too large for a table must not fail the job.
    "$rocmatrix" report "$report" --format markdown "$@" ||
        echo "The results are in the job's artifact."
    (($#)) || printf '\n%s\n' "$NO_BASELINE"
}

case ${1-} in
prepare | run) "$1" ;;
install) install_program ;;
*) fail "name a step: prepare, install or run" 2 ;;
esac
