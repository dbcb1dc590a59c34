//! `audit`, on real code objects in containers that the tests put together.

mod answers;
mod formats;
mod loading;
mod wheels;

use std::collections::HashMap;
use std::io::{Cursor, Write};
use std::sync::LazyLock;

use itertools::Itertools;
use serde_json::Value;

use crate::diagnose::objects::{built, bundle, host_file};
use crate::support::Project;

/// saxpy, as code object v5 or, for the generic target, v6.
fn code(target: &str) -> &'static [u8] {
    static CODE: LazyLock<HashMap<&str, Vec<u8>>> = LazyLock::new(|| {
        let build = |target: &'static str| {
            let version = if target.contains("generic") { 6 } else { 5 };
            let flags = format!("--target {target} --code-object {version}");
            (
                target,
                built(&Project::new(), &format!("--rocm 6.3 --llvm 19 --kernel saxpy {flags}")),
            )
        };
        ["gfx90a", "gfx90a:xnack+", "gfx1030", "gfx1100", "gfx11-generic"].map(build).into()
    });
    &CODE[target]
}

fn bundle_for(targets: &[&str]) -> Vec<u8> {
    bundle(&targets.iter().map(|target| (*target, code(target))).collect_vec())
}

/// A library of the host with one bundle.
fn library(targets: &[&str]) -> Vec<u8> {
    host_file(&[(".hip_fatbin", &bundle_for(targets))])
}

pub fn zip(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in members {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn audit(project: &Project, args: &str, code: i32) -> Value {
    project.rocmatrix(&format!("audit --format json {args}")).expect(code).json()
}

/// Such as `gfx90a covered, gfx1102 missing 11.0.0`.
fn statuses(audit: &Value) -> String {
    let words = |gpu: &Value| {
        ["gpu", "status", "override"].iter().flat_map(|it| gpu[it].as_str()).join(" ")
    };
    audit["gpus"].as_array().unwrap().iter().map(words).join(", ")
}

pub use loading::after_an_audit;
