# shellcheck shell=bash
# Unpacks Debian's comgr 3 with its own C library. conda-forge's releases all have comgr 2.
export ROCMATRIX_TEST_COMGR3=$CI_STATE/comgr3/tree

unpack_comgr3() {
    local work=$CI_STATE/comgr3 mirror package
    mkdir -p "$work"/{lists/partial,cache/archives/partial,none,tree}
    touch "$work/status"
    # shellcheck disable=SC2016 # apt expands it
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sort -u | sed -n 1p)
    echo "deb $mirror sid main" >"$work/sources.list"
    local apt=(apt-get -qq -o "Dir::Etc::SourceList=$work/sources.list"
        -o "Dir::Etc::SourceParts=$work/none" -o "Dir::State::Lists=$work/lists"
        -o "Dir::State::status=$work/status" -o "Dir::Cache=$work/cache" -o Debug::NoLocking=1)
    "${apt[@]}" update
    "${apt[@]}" install --download-only --no-install-recommends libamd-comgr3 >/dev/null
    for package in "$work"/cache/archives/*.deb; do dpkg-deb -x "$package" "$work/tree"; done
}
unpack_comgr3
