//! The catalogue's recipe for AMD's ROCm 4.0, against a signed repository on loopback.
//!
//! The packages have AMD's names, numbers and layout. What is in them is conda-forge's ROCm 6.3.

use std::fs;
use std::path::Path;

use super::{ENGINES, call};
use crate::releases::installed;
use crate::releases::server::Server;
use crate::support::{Project, assert_contains, assert_verdict};

/// The runtime with the libraries that it brings along, and the device libraries.
pub fn lay_out_rocm(prefix: &Path) {
    let conda = installed("releases/rocm-6.3-", "lib/libamd_comgr.so");
    let runtime = conda.join("lib/libhsa-runtime64.so.1");
    let needed = call(&format!("ldd '{}'", runtime.display()));
    let needed = needed.split_whitespace().map(Path::new).filter(|file| file.starts_with(&conda));
    fs::create_dir_all(prefix.join("lib")).unwrap();
    for library in needed.chain([runtime.as_path()]) {
        fs::copy(library, prefix.join("lib").join(library.file_name().unwrap())).unwrap();
    }
    let bitcode = installed("device-libs/rocm-6.3-", "ocml.bc");
    fs::create_dir(prefix.join("amdgcn")).unwrap();
    call(&format!("cp -r '{}' '{}/amdgcn/bitcode'", bitcode.display(), prefix.display()));
}

/// Debian has a `rocm-device-libs` with a higher number, which only pinning keeps out.
const PUBLISH: &str = r#"
set -eu
cd "$(dirname "$0")"
repository=served/rocm/apt/4.0.1
mkdir -p $repository/pool $repository/dists/xenial/main/binary-amd64 rocm-device-libs/opt/rocm-4.0.1
mv hsa-rocr-dev/opt/rocm-4.0.1/amdgcn rocm-device-libs/opt/rocm-4.0.1
for name in hsa-rocr-dev hsakmt-roct rocm-device-libs; do
    mkdir -p $name/DEBIAN
    printf 'Package: %s\nVersion: 1.0.0.40001-26\nArchitecture: amd64\n' $name >$name/DEBIAN/control
    printf 'Maintainer: none\nDescription: for a test\n' >>$name/DEBIAN/control
    dpkg-deb -Znone --build $name $repository/pool
done

export GNUPGHOME=$PWD/gnupg
mkdir -m 700 gnupg
trap 'gpgconf --kill all' EXIT
for owner in right wrong; do gpg --batch --passphrase '' --quick-generate-key $owner ed25519; done
gpg --armor --export right >served/rocm/rocm.gpg.key
gpg --export right >right.gpg
gpg --export wrong >wrong.gpg

cd $repository
apt-ftparchive packages pool >dists/xenial/main/binary-amd64/Packages
apt-ftparchive -o APT::FTPArchive::Release::Suite=xenial release dists/xenial |
    gpg --local-user right --clearsign >InRelease
mv InRelease dists/xenial
"#;

fn matrix(address: &str) -> String {
    let own = |key: &str| {
        format!(
            r#"[rocm.{key}.apt]
            base = "docker.io/library/debian:bookworm"
            repository = "{address}/rocm/apt/4.0.1"
            suite = "xenial"
            key = "{key}.gpg"
            packages = ["hsa-rocr-dev"]
            "#
        )
    };
    let (right, wrong) = (own("right"), own("wrong"));
    format!(
        r#"[matrix]
        rocm = ["4.0"]
        llvm = ["19"]
        target = ["gfx908"]
        kernel = ["math"]

        [settings.mirrors]
        "docker.io/library/ubuntu:20.04" = "docker.io/library/debian:bookworm"
        "https://repo.radeon.com" = "{address}"
        {right}{wrong}"#
    )
}

#[test]
#[ignore = "needs Podman, Docker, gpg and apt-ftparchive"]
fn a_third_partys_repository_is_trusted_by_its_key_alone() {
    let project = Project::new();
    lay_out_rocm(&project.path("hsa-rocr-dev/opt/rocm-4.0.1"));
    call(&format!("sh '{}'", project.write("publish.sh", PUBLISH).path("publish.sh").display()));
    let server = Server::start(&project.path("served"));
    project.write("matrix.toml", matrix(&server.address));

    for engine in ENGINES {
        let cell = project.run_one(&format!("--engine {engine}"));
        assert_verdict(&cell, "pass shutdown");
        let rocm = &cell["versions"]["rocm"];
        assert_eq!([&rocm["version"], &rocm["packager"]], ["4.0.1", "amd"]);
        assert_contains(&rocm["packages"].to_string(), "rocm-device-libs=1.0.0.40001=26");
        assert_contains(&cell["runtime"].to_string(), "/opt/rocm-4.0.1/lib/libhsa-runtime64");
    }

    let fetch =
        project.rocmatrix("fetch --engine podman --kernel saxpy --rocm right,wrong").expect(3);
    assert_contains(&fetch.stdout, "ROCm right: 4.0.1 (apt)");
    assert_contains(&fetch.stderr, "is not signed");
}
