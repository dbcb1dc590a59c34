//! `tarball = "…"`.

use std::io::Read;

use tar::EntryType::Regular;

use super::{RUNTIME, Site, plain_tarball, sha256, tar, tarball};
use crate::releases::server::Fault;
use crate::support::assert_contains;

const ON_THE_SERVER: &str = "tarball = 'http://SERVER/rocm.tar.gz'";

fn site(table: &str) -> Site {
    let site = Site::new(table);
    site.project.write("rocm.tar.gz", tarball("10.2.0"));
    site
}

#[test]
fn a_tarball_is_downloaded_once_and_pinned_without_its_address() {
    let site = site(ON_THE_SERVER);
    assert_contains(&site.rocmatrix("plan").expect(0).stdout, "to download from http://127.0.0.1");
    assert_contains(&site.rocmatrix("fetch --locked").expect(2).stderr, "lacks ROCm next");
    assert_contains(&site.rocmatrix("fetch --offline").expect(3).stderr, "--offline forbids");
    assert_eq!(site.server.take_downloads(), [""; 0]);

    let first = site.rocmatrix("fetch").expect(0);
    assert_eq!(first.stdout, "ROCm next: 10.2.0 (tarball)\n");
    assert_contains(&first.stderr, "Downloading rocm.tar.gz (");
    let lock = site.project.read("matrix.lock");
    assert_contains(&lock, &sha256(&tarball("10.2.0")));
    assert!(!lock.contains("127.0.0.1"), "{lock}");

    assert_eq!(site.rocmatrix("fetch --offline --locked").expect(0).stderr, "");
    assert_eq!(site.server.take_downloads(), ["/rocm.tar.gz"]);
    site.empty_the_store();
    assert_contains(&site.rocmatrix("fetch --locked").expect(0).stderr, "To download: ");
    assert_eq!(site.project.read("matrix.lock"), lock);
}

#[test]
fn a_tarball_that_changed_on_the_server_is_taken_only_by_an_update() {
    let site = site(ON_THE_SERVER);
    site.fetch("");
    let lock = site.project.read("matrix.lock");
    site.empty_the_store();
    let longer = [tarball("10.3.0"), tarball("10.3.0")].concat();
    for (content, complaint) in
        [(longer, "bytes that are pinned"), (tarball("10.3.0"), "matrix.lock pins")]
    {
        site.project.write("rocm.tar.gz", content);
        assert_contains(&site.rocmatrix("fetch").expect(3).stderr, complaint);
        site.assert_nothing_is_stored();
        assert_eq!(site.project.read("matrix.lock"), lock);
    }
    assert_eq!(site.fetch("--update"), "10.3.0 (tarball)");
    assert_eq!(site.fetch("--locked"), "10.3.0 (tarball)");
}

#[test]
fn a_pin_does_not_outlive_its_address_or_its_file() {
    let site = site(ON_THE_SERVER);
    site.fetch("");
    site.project.write("newer/rocm.tar.gz", tarball("10.3.0"));
    for table in ["tarball = 'http://SERVER/newer/rocm.tar.gz'", "tarball = 'newer/rocm.tar.gz'"] {
        site.define(table);
        assert_contains(&site.rocmatrix("fetch --locked").expect(2).stderr, "has changed");
        assert_eq!(site.fetch(""), "10.3.0 (tarball)");
    }
    site.project.write("newer/rocm.tar.gz", tarball("10.14.0"));
    site.rocmatrix("fetch --locked").expect(2);
    assert_eq!(site.fetch("--offline"), "10.14.0 (tarball)");
}

#[test]
fn a_stated_digest_is_checked_and_is_pin_enough() {
    for table in [ON_THE_SERVER, "tarball = 'rocm.tar.gz'"] {
        let site = site(&format!("{table}\nsha256 = '{}'", sha256(b"other")));
        assert_contains(&site.rocmatrix("fetch").expect(3).stderr, "and the matrix says");
        site.assert_nothing_is_stored();
        site.define(&format!("{table}\nsha256 = '{}'", sha256(&tarball("10.2.0")).to_uppercase()));
        site.fetch("--locked");
        assert!(!site.project.path("matrix.lock").exists());
    }
}

#[test]
fn a_download_is_tried_again_unless_the_file_is_missing() {
    let site = site(ON_THE_SERVER);
    for fault in [Fault::Status(404), Fault::Status(503), Fault::Disconnect] {
        site.server.fail_next_download(fault);
    }
    assert_contains(&site.rocmatrix("fetch").expect(3).stderr, "404");
    assert_eq!(site.server.take_downloads().len(), 1);
    assert_eq!(site.fetch(""), "10.2.0 (tarball)");
    assert_eq!(site.server.take_downloads().len(), 3);
}

#[test]
fn runs_that_share_a_store_download_once() {
    let site = site(ON_THE_SERVER);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| site.fetch(""));
        }
    });
    assert_eq!(site.server.take_downloads().len(), 1);
}

#[test]
fn the_compression_is_told_by_the_content() {
    let site = Site::new("tarball = 'archive'");
    let plain = plain_tarball("7.14.0");
    let mut bzip2 = Vec::new();
    bzip2::read::BzEncoder::new(&plain[..], Default::default()).read_to_end(&mut bzip2).unwrap();
    for content in [zstd::encode_all(&plain[..], 1).unwrap(), bzip2, plain] {
        site.project.write("archive", &content[..content.len() - 1024.min(content.len() / 4)]);
        assert_contains(&site.rocmatrix("fetch").expect(3).stderr, "cannot unpack archive");
        site.project.write("archive", content);
        assert_eq!(site.fetch(""), "7.14.0 (tarball)");
    }
}

#[test]
fn of_two_releases_in_one_archive_neither_is_guessed() {
    let site = Site::new("tarball = 'two.tar'");
    let names = ["rocm-6.1.0", "rocm-6.2.0"].map(|top| format!("opt/{top}/{RUNTIME}"));
    site.project.write("two.tar", tar(&[(&names[0], Regular, ""), (&names[1], Regular, "")]));
    assert_contains(&site.rocmatrix("fetch").expect(3).stderr, "`path` says which");
    site.define("tarball = 'two.tar'\npath = 'opt/rocm-6.2.0'");
    assert_eq!(site.fetch(""), "6.2.0 (tarball)");
}

#[test]
fn rocm_and_the_llvm_that_it_bundles_share_one_download() {
    let site = Site::new("");
    let tool = "#!/bin/sh\necho AMD clang version 24.0.0git";
    let entries = [
        (RUNTIME, Regular, ""),
        ("lib/llvm/bin/clang", Regular, tool),
        ("lib/llvm/bin/ld.lld", Regular, tool),
    ];
    let file = "therock-dist-linux-gfx1151-10.3.0a20261025.tar.gz";
    let table = format!("tarball = '{}/{file}'", site.server.address);
    let axes = "rocm = 'x'\nllvm = 'x'\ntarget = 'gfx900'\nkernel = 'saxpy'";
    let matrix = format!("[matrix]\n{axes}\n[rocm.x]\n{table}\n[llvm.x]\n{table}");
    site.project.write(file, tar(&entries)).write("matrix.toml", matrix);
    let stdout = site.rocmatrix("fetch").expect(0).stdout;
    assert_contains(&stdout, "ROCm x: 10.3.0a20261025 (tarball)\nLLVM x: 24.0.0git (tarball)");
    assert_eq!(site.server.take_downloads().len(), 1);
    site.rocmatrix("fetch --locked --offline").expect(0);
}
