//! Releases in wheels and tarballs.

mod nightlies;
mod real;
mod refusals;
mod tarballs;
mod wheels;

use std::fs;
use std::io::{Cursor, Write};
use std::process::Command;

use flate2::Compression;
use flate2::write::GzEncoder;
use sha2::{Digest, Sha256};
use tar::{EntryType, Header};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::server::Server;
use crate::support::{Output, Project};

const RUNTIME: &str = "lib/libhsa-runtime64.so.1";

/// A kernel that is already built needs only a runtime. `fetch` loads neither, so both can be fakes.
const MATRIX: &str = r#"
[matrix]
rocm = ["next"]
target = ["gfx900"]
kernel = ["built"]

[kernel.built]
object = "built.hsaco"

[rocm.next]
"#;

/// A project with an empty store, and a server for its folder.
struct Site {
    project: Project,
    server: Server,
}

impl Site {
    fn new(table: &str) -> Self {
        let project = Project::new();
        let server = Server::start(&project.path("."));
        project.write("built.hsaco", "");
        let site = Self { project, server };
        site.define(table);
        site
    }

    /// Sets the content of `[rocm.next]`, in which `SERVER` stands for the host and port.
    fn define(&self, table: &str) {
        let host = self.server.address.trim_start_matches("http://");
        self.project.write("matrix.toml", MATRIX.to_owned() + &table.replace("SERVER", host));
    }

    /// Adds a wheel to the index at `index`. `attributes` follows the file's name in the link.
    fn publish(&self, index: &str, file: &str, content: &[u8], attributes: &str) {
        let project = file.split('-').next().unwrap().replace('_', "-");
        let page = format!("{index}/{project}/index.html");
        let links = fs::read_to_string(self.project.path(&page)).unwrap_or_default();
        let link = format!("<a href=\"../{file}{attributes}>{file}</a><br/>\n");
        self.project.write(&page, links + &link).write(&format!("{index}/{file}"), content);
    }

    fn command(&self, args: &str) -> Command {
        let mut command = self.project.command(args);
        command.env("ROCMATRIX_HOME", self.project.path("store"));
        command.env("PIP_INDEX_URL", format!("{}/simple", self.server.address));
        command
    }

    fn rocmatrix(&self, args: &str) -> Output {
        Output::of(&mut self.command(args))
    }

    /// The version that `fetch` reports.
    fn fetch(&self, args: &str) -> String {
        let stdout = self.rocmatrix(&format!("fetch {args}")).expect(0).stdout;
        stdout.trim().split_once(": ").unwrap().1.to_owned()
    }

    fn empty_the_store(&self) {
        fs::remove_dir_all(self.project.path("store")).unwrap();
    }

    #[track_caller]
    fn assert_nothing_is_stored(&self) {
        for area in ["store/releases", "store/scratch"] {
            assert_eq!(fs::read_dir(self.project.path(area)).into_iter().flatten().count(), 0);
        }
    }
}

fn sha256(content: &[u8]) -> String {
    hex::encode(Sha256::digest(content))
}

fn zip(files: &[(impl AsRef<str>, impl AsRef<[u8]>)]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    for (name, content) in files {
        zip.start_file(name.as_ref(), options.unix_permissions(0o755)).unwrap();
        zip.write_all(content.as_ref()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// A wheel that bundles a runtime of this version.
fn wheel(version: &str) -> Vec<u8> {
    zip(&[(format!("app/rocm/{RUNTIME}"), ""), ("app/rocm/.info/version".into(), version)])
}

/// A name, a type, and the content or the target of the link.
type TarEntry<'a> = (&'a str, EntryType, &'a str);

/// The headers are filled in directly, since the library refuses to write a name that leads out.
fn tar(entries: &[TarEntry]) -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for (name, kind, text) in entries {
        let mut header = Header::new_gnu();
        let (content, target) = if kind.is_file() { (*text, "") } else { ("", *text) };
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.as_old_mut().linkname[..target.len()].copy_from_slice(target.as_bytes());
        header.set_entry_type(*kind);
        header.set_mode(0o755);
        header.set_size(content.len() as u64);
        header.set_cksum();
        tar.append(&header, content.as_bytes()).unwrap();
    }
    tar.into_inner().unwrap()
}

/// A runtime of this version, with no top folder.
fn plain_tarball(version: &str) -> Vec<u8> {
    tar(&[
        ("./lib/libhsa-runtime64.so.1.21.0", EntryType::Regular, "runtime"),
        ("./lib/libhsa-runtime64.so.1", EntryType::Symlink, "libhsa-runtime64.so.1.21.0"),
        ("./lib/copy.so", EntryType::Link, "./lib/libhsa-runtime64.so.1.21.0"),
        ("./llvm", EntryType::Symlink, "lib/llvm"),
        ("./.info/version", EntryType::Regular, version),
    ])
}

fn tarball(version: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::none());
    encoder.write_all(&plain_tarball(version)).unwrap();
    encoder.finish().unwrap()
}
