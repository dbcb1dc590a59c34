//! Pinning, downloading and unpacking Debian's packages, from local servers with tiny stand-ins.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use itertools::Itertools;
use sha2::{Digest, Sha256};

use super::server::Server;
use crate::support::{Output, Project, assert_contains, verdict};

const MATRIX: &str = "[matrix]\nrocm = '7.2'\ntarget = 'gfx900'\n[kernel.a]\nobject = 'a.hsaco'\n";
const RUNTIME: &str = "usr/lib/x86_64-linux-gnu/libhsa-runtime64.so.1";
const IN_POOL: &str = "www/debian/pool/main/r/rocr-runtime/libhsa-runtime64-1_7.2.4-1_amd64.deb";

/// A project whose lock file pins two packages, and a server that is its mirror and its archive.
struct Site {
    project: Project,
    server: Server,
}

impl Site {
    fn with_runtime(runtime: &[u8]) -> Self {
        let project = Project::with_matrix(MATRIX);
        let glibc = package("lib/x86_64-linux-gnu/libc.so.6");
        let pin = |name: &str, content: &[u8]| {
            format!("{name} {} {}", content.len(), hex::encode(Sha256::digest(content)))
        };
        let pins = [
            pin("glibc/libc6_2.44-3_amd64", &glibc),
            pin("rocr-runtime/libhsa-runtime64-1_1:7.2.4-1_amd64", runtime),
        ];
        project
            .write("a.hsaco", "")
            .write("www/debian/pool/main/g/glibc/libc6_2.44-3_amd64.deb", &glibc)
            .write(IN_POOL, runtime)
            .write("matrix.lock", format!("format = 1\n[debian.'rocm-7.2']\nruntime = {pins:?}\n"));
        Self { server: Server::start(&project.path("www")), project }
    }

    fn new() -> Self {
        Self::with_runtime(&package(RUNTIME))
    }

    fn rocmatrix(&self, args: &str) -> Output {
        let address = self.server.address.replace("//", "//me:secret@");
        let mut command = self.project.command(args);
        command.env("ROCMATRIX_HOME", self.project.path("store"));
        command.env("ROCMATRIX_DEBIAN_MIRROR", format!("{address}/debian"));
        command.env("ROCMATRIX_DEBIAN_SNAPSHOT", format!("{address}/snapshot"));
        let output = Output::of(&mut command);
        assert!(!format!("{output:?}").contains("secret"), "{output:?}");
        output
    }

    #[track_caller]
    fn assert_refused(&self, reason: &str) {
        assert_contains(&self.rocmatrix("fetch").expect(3).stderr, reason);
        assert!(!self.project.path("store/releases").exists());
        assert_eq!(self.project.path("store/scratch").read_dir().unwrap().count(), 0);
    }
}

/// A package with one empty file. The name is written raw, since the tar crate refuses a bad one.
fn package(file: &str) -> Vec<u8> {
    let mut header = tar::Header::new_gnu();
    header.as_old_mut().name[..file.len()].copy_from_slice(file.as_bytes());
    header.set_size(0);
    header.set_mode(0o644);
    header.set_cksum();
    let mut files = tar::Builder::new(liblzma::write::XzEncoder::new(Vec::new(), 0));
    files.append(&header, &[][..]).unwrap();
    let data = files.into_inner().unwrap().finish().unwrap();
    let mut package = ar::Builder::new(Vec::new());
    package.append(&ar::Header::new(b"data.tar.xz".into(), data.len() as u64), &*data).unwrap();
    package.into_inner().unwrap()
}

#[test]
fn pinned_packages_are_downloaded_once_and_give_the_version() {
    let site = Site::new();
    let state = || site.rocmatrix("plan --format json").expect(0).json()["releases"][0].clone();
    assert_eq!(state()["state"], "download");
    assert_contains(&site.rocmatrix("fetch --offline").expect(3).stderr, "--offline forbids");
    assert_eq!(site.rocmatrix("fetch --locked").expect(0).stdout, "ROCm 7.2: 7.2.4 (debian)\n");
    assert_eq!(site.server.take_downloads().len(), 2);
    assert_eq!(state()["state"], "installed");
    site.rocmatrix("fetch --offline --locked").expect(0);
    assert_eq!(site.server.take_downloads(), [""; 0]);
}

#[test]
fn a_package_that_has_left_the_mirror_comes_from_the_snapshot_archive() {
    let site = Site::new();
    fs::remove_file(site.project.path(IN_POOL)).unwrap();
    site.assert_refused("no longer has it");

    let files = [("arm64", "aa"), ("amd64", "bb"), ("amd64", "cc")].map(
        |(architecture, hash)| serde_json::json!({ "architecture": architecture, "hash": hash }),
    );
    site.project
        .write(
            "www/snapshot/mr/binary/libhsa-runtime64-1/1:7.2.4-1/binfiles",
            serde_json::json!({ "result": files }).to_string(),
        )
        .write("www/snapshot/file/bb", "another build");
    site.assert_refused("does not have the pinned digest");

    site.project.write("www/snapshot/file/cc", package(RUNTIME));
    assert_contains(&site.rocmatrix("fetch --locked").expect(0).stdout, "7.2.4");
}

#[test]
fn a_bad_package_is_refused_and_leaves_nothing() {
    let site = Site::new();
    site.project.write(IN_POOL, &package(RUNTIME)[..40]);
    site.assert_refused("does not have the pinned digest");
    site.project.write(IN_POOL, vec![0; 100_000]);
    site.assert_refused("exceeds");
    Site::with_runtime(&package("../../../escaped")).assert_refused("outside its folder");
}

#[test]
fn bad_or_missing_pins_are_bad_input() {
    let site = Site::new();
    let lock = site.project.read("matrix.lock");
    site.project.write("matrix.lock", lock.replace("glibc/", "../"));
    assert_contains(&site.rocmatrix("fetch").expect(2).stderr, "[debian] in matrix.lock");
    site.project.write("matrix.lock", "format = 1");
    assert_contains(&site.rocmatrix("fetch --locked").expect(2).stderr, "lacks ROCm 7.2");
    site.project.write("matrix.lock", lock.replace("7.2.4", "7.3.0"));
    site.assert_refused("it now has 7.3.0");
}

#[test]
fn a_new_matrix_gets_the_built_in_pins() {
    let site = Site::new();
    fs::remove_file(site.project.path("matrix.lock")).unwrap();
    site.rocmatrix("fetch --offline").expect(3);
    let lock = site.project.read("matrix.lock");
    assert_contains(&lock, "rocr-runtime/libhsa-runtime64-1_7.2.4");
    assert!(!lock.contains("://"));
}

#[test]
fn plan_says_which_releases_need_an_engine() {
    let plan = Project::new().rocmatrix("plan --rocm 4.0,7.2 --llvm 24").expect(0).stdout;
    let unavailable = plan.lines().filter(|line| line.contains("unavailable")).collect_vec();
    assert_eq!(unavailable.len(), 2, "{plan}");
    for line in unavailable {
        assert_contains(line, "ROCm 4.0");
        assert_contains(line, "needs a container engine");
    }
}

#[test]
fn the_built_in_matrix_skips_rocm_7_2_if_it_cannot_be_had_unless_it_is_named() {
    const FLAGS: &str = "--llvm 19 --target gfx90a --kernel saxpy";
    let site = Site::new();
    fs::remove_file(site.project.path("matrix.toml")).unwrap();
    fs::remove_dir_all(site.project.path("www/debian")).unwrap();
    // The new store borrows the conda releases from the usual one.
    site.rocmatrix("cache").expect(0);
    let cells = site.project.run(&format!("--rocm 6.0,6.1,6.3 {FLAGS}"));
    let runtime = Path::new(cells[0]["runtime"]["file"].as_str().unwrap());
    let releases = runtime.ancestors().find(|dir| dir.ends_with("releases")).unwrap();
    let own_releases = site.project.path("store/releases");
    fs::create_dir(&own_releases).unwrap();
    for entry in releases.read_dir().unwrap().map(Result::unwrap) {
        if !entry.file_name().to_string_lossy().contains("debian") {
            symlink(entry.path(), own_releases.join(entry.file_name())).unwrap();
        }
    }

    site.rocmatrix(&format!("run --device virtual --strict {FLAGS}")).expect(0);
    let cells = site.project.cells();
    let verdicts = cells.iter().map(verdict).collect_vec();
    assert_eq!(verdicts, ["pass shutdown", "pass shutdown", "pass shutdown", "skip"]);
    assert_contains(cells[3]["message"].as_str().unwrap(), "cannot install ROCm 7.2");
    assert_contains(&site.rocmatrix(&format!("fetch {FLAGS}")).expect(0).stderr, "left out");

    site.rocmatrix(&format!("run --device virtual --rocm 7.2 {FLAGS}")).expect(3);
    assert_eq!(verdict(&site.project.cells()[0]), "error link");
}
