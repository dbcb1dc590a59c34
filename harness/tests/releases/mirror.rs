//! A project with an empty store, and a conda channel of tiny packages on loopback.

use std::fs::{self, File};
use std::process::Command;

use rattler_conda_types::compression_level::CompressionLevel;
use rattler_package_streaming::write::write_tar_bz2_package;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::server::Server;
use crate::support::{Output, Project};

const INDEX: &str = "channel/linux-64/repodata.json";

/// A kernel that is already built needs only a runtime. `fetch` loads neither, so both can be fakes.
pub const MATRIX: &str = r#"
[matrix]
rocm = ["6.3"]
target = ["gfx900"]
kernel = ["built"]

[kernel.built]
object = "built.hsaco"
"#;

pub struct Mirror {
    pub project: Project,
    pub server: Server,
}

impl Mirror {
    /// Has these versions of the runtime, each of which needs the one `libshared`.
    pub fn with_runtimes(versions: &[&str]) -> Self {
        let project = Project::new();
        let server = Server::start(&project.path("."));
        let channel = format!("[settings]\nconda_channel = \"{}/channel\"\n", server.address);
        project.write("matrix.toml", MATRIX.to_owned() + &channel).write("built.hsaco", "");
        for index in [INDEX, "channel/noarch/repodata.json"] {
            project.write(index, r#"{ "packages": {} }"#);
        }
        let mirror = Self { project, server };
        mirror.publish("libshared", "1.0", "lib/libshared.so", &[]);
        versions.iter().for_each(|version| mirror.publish_runtime(version));
        mirror
    }

    pub fn publish_runtime(&self, version: &str) {
        self.publish("rocr-runtime", version, "lib/libhsa-runtime64.so.1", &["libshared"]);
    }

    pub fn publish(&self, name: &str, version: &str, file: &str, depends: &[&str]) {
        let mut record = json!({
            "name": name, "version": version, "build": "0", "build_number": 0,
            "subdir": "linux-64", "depends": depends,
        });
        let paths =
            json!({ "paths_version": 1, "paths": [{ "_path": file, "path_type": "hardlink" }] });
        let tree = Project::new();
        tree.write("info/index.json", record.to_string())
            .write("info/paths.json", paths.to_string());
        tree.write(file, version.repeat(10_000));
        let files = ["info/index.json", "info/paths.json", file].map(|file| tree.path(file));

        let archive = format!("{name}-{version}-0.tar.bz2");
        let path = self.project.path(&format!("channel/linux-64/{archive}"));
        let output = File::create(&path).unwrap();
        let level = CompressionLevel::Lowest;
        write_tar_bz2_package(output, &tree.path(""), &files, level, None, None).unwrap();
        let bytes = fs::read(path).unwrap();
        record["sha256"] = hex::encode(Sha256::digest(&bytes)).into();
        record["size"] = bytes.len().into();
        self.edit_index(|packages| packages[archive] = record);
    }

    pub fn withdraw(&self, archive: &str) {
        fs::remove_file(self.project.path(&format!("channel/linux-64/{archive}"))).unwrap();
        self.edit_index(|packages| {
            packages.as_object_mut().unwrap().remove(archive);
        });
    }

    fn edit_index(&self, edit: impl FnOnce(&mut Value)) {
        let mut index: Value = serde_json::from_str(&self.project.read(INDEX)).unwrap();
        edit(&mut index["packages"]);
        self.project.write(INDEX, index.to_string());
    }

    /// The next command then starts as it would on another machine.
    pub fn empty_the_store(&self) {
        fs::remove_dir_all(self.project.path("store")).unwrap();
    }

    /// The names of the entries in one folder of the store.
    pub fn stored(&self, area: &str) -> Vec<String> {
        let entries = fs::read_dir(self.project.path("store").join(area)).into_iter().flatten();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub fn command(&self, args: &str) -> Command {
        let mut command = self.project.command(args);
        command
            .env("ROCMATRIX_HOME", self.project.path("store"))
            .env_remove("ROCMATRIX_CONDA_CHANNEL");
        command
    }

    pub fn rocmatrix(&self, args: &str) -> Output {
        Output::of(&mut self.command(args))
    }
}
