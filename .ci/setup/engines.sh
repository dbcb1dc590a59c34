# shellcheck shell=bash
# Starts Podman and Docker with private state, and gives them Debian base images made from this
# machine's apt mirror. No test uses an image registry.
apt_install podman runc docker.io mmdebstrap uidmap gnupg apt-utils procps

engines=$CI_STATE/engines
mkdir -p "$engines"
export CONTAINERS_CONF=$engines/containers.conf
export CONTAINERS_STORAGE_CONF=$engines/storage.conf
export CONTAINERS_REGISTRIES_CONF=$engines/registries.conf
export DOCKER_HOST=unix://$engines/docker.sock
# Debian 12's Docker has no buildx.
export DOCKER_BUILDKIT=0

# crun refuses hybrid cgroups, and a sandboxed machine cannot raise its limits to Podman's defaults.
cat >"$CONTAINERS_CONF" <<END
[containers]
default_ulimits = ["nofile=1024:1024", "nproc=4096:4096"]
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "none"
END
cat >"$CONTAINERS_STORAGE_CONF" <<END
[storage]
driver = "overlay"
graphroot = "$engines/podman"
runroot = "$engines/podman-run"
END
cat >"$CONTAINERS_REGISTRIES_CONF" <<END
[[registry]]
location = "docker.io"
blocked = true
END
on_exit "podman rm --all --force --time 0 >/dev/null; umount '$engines/podman/overlay' 2>/dev/null"

if ! docker version &>/dev/null; then
    dockerd --iptables=false --ip-forward=false --bridge=none --host "$DOCKER_HOST" \
        --data-root "$engines/docker" --exec-root "$engines/docker-run" \
        --pidfile "$engines/docker.pid" &>"$engines/docker.log" &
    on_exit "kill $!; wait $!; umount '$engines/docker-run/netns/default' 2>/dev/null"
fi

# Writes $engines/SUITE.tar, with this machine's own policy on the dates of Release files.
make_base() {
    local suite=$1 mirror
    [[ ! -e $engines/$suite.tar ]] || return 0
    # shellcheck disable=SC2016 # apt expands it
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sort -u | sed -n 1p)
    mmdebstrap --quiet --variant=apt --format=tar \
        --aptopt="$(apt-config dump | grep '^Acquire::Check-' || true) Acquire::Languages \"none\";" \
        --dpkgopt=force-unsafe-io --dpkgopt='path-exclude=/usr/share/doc/*' \
        --dpkgopt='path-exclude=/usr/share/locale/*' \
        "$suite" "$engines/$suite.part" "$mirror"
    mv "$engines/$suite.part" "$engines/$suite.tar"
}

import_base() {
    local engine=$1 suite=$2
    local image=docker.io/library/debian:$suite
    "$engine" image inspect "$image" &>/dev/null ||
        "$engine" import "$engines/$suite.tar" "$image" &>/dev/null
}

making=()
for suite in bullseye bookworm trixie; do
    make_base "$suite" && import_base podman "$suite" &
    making+=($!)
done

# The oldest system that the guests are linked for: its C library, and nothing else.
if ! podman image exists localhost/glibc:2.17; then
    micromamba create --yes --quiet --prefix "$engines/sysroot" --channel conda-forge --no-deps \
        sysroot_linux-64=2.17 >/dev/null
    tar --create --directory "$engines"/sysroot/*/sysroot lib64 |
        podman import --quiet - localhost/glibc:2.17 >/dev/null
fi
for job in "${making[@]}"; do wait "$job"; done

docker version >/dev/null || { cat "$engines/docker.log"; false; }
import_base docker bookworm
import_base docker trixie
