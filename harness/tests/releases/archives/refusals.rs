//! Tables and archives that must not be accepted.

use tar::EntryType::{Fifo, Link, Regular, Symlink};

use super::{RUNTIME, Site, TarEntry, plain_tarball, tar, tarball, wheel, zip};
use crate::support::assert_contains;

#[track_caller]
fn assert_refused(key: &str, archive: &[u8], complaint: &str) {
    let site = Site::new(&format!("{key} = 'archive.whl'"));
    site.project.write("archive.whl", archive);
    assert_contains(&site.rocmatrix("fetch").expect(3).stderr, complaint);
    site.assert_nothing_is_stored();
    assert!(!site.project.path("store/escaped").exists());
    assert!(!site.project.path("matrix.lock").exists());
}

#[test]
fn a_mistake_in_the_table_is_bad_input() {
    for (table, complaint) in [
        ("wheel = []", "at least one wheel"),
        ("wheel = 'rocm=10'", "is no requirement"),
        ("wheel = '../x'", "is no requirement"),
        ("wheel = 'rocm[libraries]'", "takes no extras"),
        ("wheel = 'x'\nindex = 'pypi'", "is no address"),
        ("wheel = 'x.whl'\nindex = 'http://SERVER'", "`wheel` has none"),
        ("wheel = 'x'\nsha256 = '00'", "does not go with `wheel`"),
        ("wheel = 'x'\ntarball = 'x'", "do not go together"),
        ("tarball = 'x'\nsha256 = '00'", "64 hexadecimal digits"),
        ("tarball = 'x'\npath = '../x'", "a folder inside the archive"),
    ] {
        assert_contains(&Site::new(table).rocmatrix("fetch").expect(2).stderr, complaint);
    }
}

#[test]
fn an_archive_that_is_cut_short_is_refused() {
    let (gzip, plain, wheel) = (tarball("10.2.0"), plain_tarball("10.2.0"), wheel("10.2.0"));
    // These end in the checksum, between two entries, in a file's content, and at once.
    for content in [&gzip[..gzip.len() - 4], &plain[..1024], &plain[..515], &[], b"<html>"] {
        assert_refused("tarball", content, "cut short");
    }
    assert_refused("wheel", &wheel[..wheel.len() / 2], "cut short");
}

#[test]
fn an_archive_cannot_leave_its_folder() {
    let out = "leads out of the archive's folder";
    let cases: &[(&[TarEntry], &str)] = &[
        (&[("../../escaped", Regular, "")], out),
        (&[("a", Symlink, "..")], out),
        (&[("a", Symlink, "/")], out),
        (&[("a", Link, "../../locks/store")], out),
        (&[("a", Symlink, "../.."), ("a/escaped", Regular, "")], out),
        // Each of these links looks harmless alone.
        (&[("x/y/up", Symlink, "../.."), ("a", Symlink, "x/y/up/..")], out),
        (&[("x/y/up", Symlink, "../.."), ("a", Link, "x/y/up")], out),
        (&[("a", Symlink, "."), ("a/b", Symlink, "c")], "has other entries below it"),
        (&[("a", Symlink, "b"), ("b", Symlink, "a")], "in a circle"),
        (&[("a", Fifo, "")], "no file, folder or link"),
    ];
    for (entries, complaint) in cases {
        assert_refused("tarball", &tar(&[&[(RUNTIME, Regular, "")], *entries].concat()), complaint);
    }
    assert_refused("wheel", &zip(&[("../../escaped", "")]), out);

    let elsewhere = tempfile::tempdir().unwrap();
    let absolute = elsewhere.path().join("escaped");
    assert_refused("tarball", &tar(&[(absolute.to_str().unwrap(), Regular, "")]), out);
    assert_refused("wheel", &zip(&[(absolute.to_str().unwrap(), "")]), out);
    assert!(!absolute.exists());
}

#[test]
fn an_archive_cannot_pass_a_stated_size() {
    let mut huge = tar::Header::new_gnu();
    huge.set_path("zeros").unwrap();
    huge.set_mode(0o644);
    huge.set_size(1 << 40);
    huge.set_cksum();
    assert_refused("tarball", huge.as_bytes(), "unpacks to more than 100.00 MB");

    // The size of an entry is 24 bytes into its record in the zip file's directory.
    let mut understated = zip(&[(RUNTIME, "0123456789")]);
    let record = understated.windows(4).position(|bytes| bytes == b"PK\x01\x02").unwrap();
    understated[record + 24] = 5;
    assert_refused("wheel", &understated, "the entry \"lib/libhsa-runtime64.so.1\"");
}
