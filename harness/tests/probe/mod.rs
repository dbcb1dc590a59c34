//! The probe against real runtimes on the virtual GPU, and against one that misbehaves on demand.

mod comgr;
mod launch;
mod loaders;
mod misbehaviour;
mod races;

use serde_json::Value;

use crate::support::{Project, assert_verdict};

const MATRIX: &str = r#"
[matrix]
rocm = ["6.3"]
llvm = ["19"]
target = ["gfx90a"]
kernel = ["own"]
"#;

/// A project whose kernel `own` is this source, with these further keys.
fn project(file: &str, source: &str, keys: &str) -> Project {
    let project =
        Project::with_matrix(&format!("{MATRIX}[kernel.own]\nsource = \"{file}\"\n{keys}"));
    project.write(file, source);
    project
}

#[track_caller]
fn assert_all(cells: &[Value], count: usize, verdict: &str) {
    assert_eq!(cells.len(), count);
    cells.iter().for_each(|cell| assert_verdict(cell, verdict));
}
