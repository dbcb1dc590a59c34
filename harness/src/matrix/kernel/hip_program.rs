//! Ordinary HIP programs: `program`, and `compile` commands that call a HIP compiler.

use std::path::PathBuf;
use std::sync::LazyLock;

use anyhow::Result;
use itertools::Itertools;
use regex::Regex;

use super::source::{self, KernelSource, Language};
use super::template::{CommandTemplate, TemplateVariables};
use super::{KernelBuild, read_kernel_file};
use crate::util::document::{Table, TomlEntry};

/// hipcc compiles each of these as HIP.
const EXTENSIONS: [&str; 5] = ["hip", "cpp", "cc", "cxx", "cu"];
/// With one of these, a command says for itself where HIP's headers are, or does without.
const HEADER_OPTIONS: [&str; 5] =
    ["--rocm-path", "--hip-path", "-nogpuinc", "-nocudainc", "--no-offload-inc"];

pub fn read(table: &Table, node: TomlEntry, known: &TemplateVariables) -> Result<KernelBuild> {
    table.refuse(
        &["args", "entry", "grid", "workgroup", "dynamic_lds"],
        "launches a `source`; a `program` launches its own kernels, and gets arguments from `run`",
    )?;
    table.refuse(
        &["libraries", "compiler"],
        "is for a `source`; clang builds a `program`, and picks its device libraries",
    )?;
    let mut files = node.each(|item| read_file(table, item))?.into_iter().unique();
    let first = files.next().ok_or_else(|| node.error("`program` names no file"))?;
    let main = KernelSource::read(table, first, Language::Hip, known)?;
    Ok(KernelBuild::Program { main, others: files.collect() })
}

fn read_file(table: &Table, node: TomlEntry) -> Result<PathBuf> {
    let file = read_kernel_file(table, node)?;
    if EXTENSIONS.contains(&source::extension(&file).as_str()) {
        return Ok(file);
    }
    Err(node.error(
        "a file of a `program` ends in .hip, .cpp, .cc, .cxx or .cu; headers need no listing, a \
         finished program is a `run`, and anything else needs `compile`",
    ))
}

/// Whether the command's own words show that it needs the HIP of the cell's ROCm.
pub fn is_compiled_by(command: &CommandTemplate) -> bool {
    calls_hip_compiler(&command.text())
}

fn calls_hip_compiler(command: &str) -> bool {
    static CALL: LazyLock<Regex> = LazyLock::new(|| {
        let hipcc = r#"(^|[\s;&|("'=])hipcc([\s;"']|$)"#;
        let clang = r"clang(\+\+)?\s(.*\s)?(-x\s*hip|\S+\.hip)(\s|$)";
        Regex::new(&format!("{hipcc}|{clang}")).expect("it is ours")
    });
    CALL.is_match(command) && !HEADER_OPTIONS.iter().any(|option| command.contains(option))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_that_brings_its_own_hip_is_left_alone() {
        let cases = [
            ("hipcc app.cpp", true),
            ("sh -c cd src && hipcc app.cpp", true),
            ("make CXX=hipcc", true),
            ("clang++ -x hip app.cpp", true),
            ("{{ llvm_path }}/bin/clang -O2 app.hip -o app", true),
            ("/opt/rocm/bin/hipcc app.cpp", false),
            ("clang++ -x hip --rocm-path=/opt/rocm app.cpp", false),
            ("clang -x hip -nogpuinc fill.hip", false),
            ("./my-compiler app.hip", false),
        ];
        for (command, expected) in cases {
            assert_eq!(calls_hip_compiler(command), expected, "{command}");
        }
    }
}
