//! Where packagers and build systems put things. In each list the first match wins.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::Tool;

pub const ROCM_PREFIXES: &[&str] = &["opt/rocm", "opt/rocm-*", "opt/conda", "usr/local", "usr"];
pub const LLVM_PREFIXES: &[&str] =
    &["usr/local", "usr/lib/llvm-*", "opt/llvm*", "opt/rocm", "opt/rocm-*", "opt/conda", "usr"];

/// The prefix itself, an unpacked distribution package, a source tree, ROCm 7.9 and later, and a
/// folder that AMD's wheels are installed in.
const ROOTS: &[&str] = &["", "usr", "build", "core", "core-*", "_rocm_sdk_core"];

pub const LIBRARY_DIRS: &[&str] = &[
    "lib",
    "lib64",
    "lib/x86_64-linux-gnu",
    // ROCm 2 and 3 gave each component a folder.
    "hsa/lib",
    "hip/lib",
    // Build trees.
    "rocr/lib",
    "",
];

/// `lib/bitcode` is left out, since Triton's wheels keep the files of an older release there.
pub const BITCODE_DIRS: &[&str] = &[
    "amdgcn/bitcode",
    "lib/amdgcn/bitcode",
    "lib64/amdgcn/bitcode",
    "lib/x86_64-linux-gnu/amdgcn/bitcode",
    "lib/llvm/amdgcn/bitcode",
    "lib/llvm/lib/clang/*/lib/amdgcn/bitcode",
    "lib/llvm-*/lib/clang/*/amdgcn/bitcode",
    "lib/clang/*/amdgcn/bitcode",
    "lib/clang/*/lib/amdgcn/bitcode",
    "lib",
    "",
];

pub const TOOL_DIRS: &[&str] = &["llvm/bin", "lib/llvm/bin", "bin", "lib/llvm-*/bin", ""];

pub const RUNTIME: &[&str] = &["libhsa-runtime64.so"];
pub const THUNK: &[&str] = &["libhsakmt.so"];
pub const HIP: &[&str] = &["libamdhip64.so", "libhip_hcc.so"];
pub const COMGR: &[&str] = &["libamd_comgr.so"];

/// Until ROCm 3.9 the device libraries were named `ocml.amdgcn.bc`.
pub fn bitcode_file(dir: &Path, name: &str) -> Option<PathBuf> {
    let files = ["bc", "amdgcn.bc"].map(|extension| dir.join(format!("{name}.{extension}")));
    files.into_iter().find(|file| file.is_file())
}

pub fn expand_in_roots(prefix: &Path, patterns: &[&str]) -> Vec<PathBuf> {
    expand(prefix, ROOTS).iter().flat_map(|root| expand(root, patterns)).collect()
}

/// The folders that match. A name may end in `*`, and then the newest version comes first.
pub fn expand(root: &Path, patterns: &[&str]) -> Vec<PathBuf> {
    let mut matches = Vec::new();
    for pattern in patterns {
        let mut dirs = vec![root.to_owned()];
        for name in pattern.split_terminator('/') {
            dirs = dirs.iter().flat_map(|dir| subfolders_matching(dir, name)).collect();
        }
        matches.extend(dirs);
    }
    matches
}

fn subfolders_matching(dir: &Path, name: &str) -> Vec<PathBuf> {
    let names = match name.strip_suffix('*') {
        Some(start) => names_starting(dir, start),
        None => vec![name.to_owned()],
    };
    names.iter().map(|name| dir.join(name)).filter(|child| child.is_dir()).collect()
}

/// The names in a folder that start in this way, with the newest version first.
pub fn names_starting(dir: &Path, start: &str) -> Vec<String> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    let mut names: Vec<_> = names.filter(|name| name.starts_with(start)).collect();
    names.sort_by_cached_key(|name| std::cmp::Reverse((numbers_in(name), name.clone())));
    names
}

fn numbers_in(name: &str) -> Vec<u64> {
    name.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
}

/// Prefers the library's soname, which is what programs ask the loader for.
pub fn library(dirs: &[PathBuf], names: &[&str]) -> Option<PathBuf> {
    let in_dir = |dir: &PathBuf, name: &str| {
        let versions = names_starting(dir, name);
        let files = versions.iter().filter(|file| dir.join(file).is_file());
        // A soname has exactly one number after the name.
        let soname = files.min_by_key(|file| numbers_in(&file[name.len()..]).len().abs_diff(1));
        soname.map(|file| dir.join(file))
    };
    names.iter().find_map(|name| dirs.iter().find_map(|dir| in_dir(dir, name)))
}

/// A tool may be named `clang-19`. Only the highest suffix counts, so that releases are not mixed.
pub fn tools(dir: &Path) -> BTreeMap<Tool, PathBuf> {
    let majors = Tool::ALL.iter().flat_map(|tool| {
        let start = format!("{}-", tool.name());
        let names = names_starting(dir, &start).into_iter();
        names.filter_map(move |name| name[start.len()..].parse::<u32>().ok())
    });
    let suffix = majors.max().map(|major| format!("-{major}")).unwrap_or_default();
    let find = |tool: Tool| {
        let files = ["", &suffix].map(|suffix| dir.join(format!("{}{suffix}", tool.name())));
        Some((tool, files.into_iter().find(|file| file.is_file())?))
    };
    Tool::ALL.into_iter().filter_map(find).collect()
}
